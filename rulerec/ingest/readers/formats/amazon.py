"""McAuley Lab's Amazon reviews and product metadata, in the editions of 2014, 2018 and 2023."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from rulerec.data.cells import as_text, plain_text
from rulerec.ingest.readers.columns.roles import COLUMNS
from rulerec.ingest.readers.layout import Files, files_named
from rulerec.ingest.readers.tables.records import parse_lines, parse_record
from rulerec.ingest.readers.tables.streams import stem, stream_lines
from rulerec.ingest.readers.tables.table import Table, Tables, as_cells, counted, with_roles
from rulerec.settings.data import DataSettings, TableName
from rulerec.support.errors import InputError
from rulerec.support.progress import track

Record = dict[str, Any]
_ASSOCIATIONS = ("also_buy", "also_view", "bought_together")
_PRODUCT_ID = re.compile(r"""["'](?:parent_)?asin["']: *["']([^"']*)""")


def find(paths: list[Path]) -> Files:
    files = files_named(paths, {"Amazon products": r"meta_.*\.jsonl?"})
    category = "".join(re.escape(stem(path).removeprefix("meta_")) for path in files.values())
    reviews = files_named(paths, {"Amazon reviews": r"(?!meta_).*_5\.jsonl?"})
    return files | (reviews or files_named(paths, {"Amazon reviews": rf"(reviews_.*|{category})\.jsonl?"}))


def read(files: Files, settings: DataSettings) -> Tables:
    tables: Tables = {}
    wanted = None
    if path := files.get("Amazon reviews"):
        tables["interactions"] = _reviews(path)
        wanted = None if settings.unreviewed_products else set(tables["interactions"].rows["item_id"])
    if path := files.get("Amazon products"):
        tables["items"], tables["associations"] = _products(path, wanted)
    return tables


def clean_text(value: object) -> str:
    """Scraped text without its tags, character references and runs of spaces."""
    text = " ".join(map(as_text, value)) if isinstance(value, list) else as_text(value)
    return plain_text(text)


def _reviews(path: Path) -> Table:
    fields = {"user_id": "reviewerID", "rating": "overall", "timestamp": "unixReviewTime"}
    reviews = {
        line: (_product_id(review), *(review.get(name, review.get(older)) for name, older in fields.items()))
        for line, review in parse_lines(track(stream_lines(path), f"Reading {path.name}"), path)
    }
    rows = pd.DataFrame(reviews.values(), list(reviews), ["item_id", *fields], dtype=object)
    return _table(path, rows, "interactions")


def _products(path: Path, wanted: set[str] | None) -> tuple[Table, Table]:
    products: dict[int, tuple[str, ...]] = {}
    pairs: list[tuple[str, object, str]] = []
    skipped = 0
    for line, text in track(stream_lines(path), f"Reading {path.name}"):
        # Parsing is slow and most products have no review, so the id is looked at first.
        if wanted is not None and (ids := _PRODUCT_ID.findall(text)) and wanted.isdisjoint(ids):
            skipped += 1
            continue
        product = parse_record(text, f"{path}, line {line}")
        products[line] = _product_row(product)
        pairs.extend(_associations(product))
    if skipped and not products:
        raise InputError(f"{path} describes none of the reviewed products. Use files of one category and edition.")
    columns = ["item_id", "title", "description", "brand", "category", "price"]
    items = _table(path, pd.DataFrame(products.values(), list(products), columns), "items")
    if skipped:
        items.note(f"left out {counted(skipped, 'product')} with no review; data.unreviewed_products keeps them")
    associations = pd.DataFrame(pairs, columns=["item_id", "other_item_id", "type"])
    return items, _table(path, associations, "associations")


def _table(path: Path, rows: pd.DataFrame, name: TableName) -> Table:
    return with_roles(as_cells(Table(str(path), rows)), COLUMNS[name])


def _product_id(record: Record) -> str:
    return as_text(record.get("parent_asin") or record.get("asin"))


def _product_row(product: Record) -> tuple[str, ...]:
    details = product.get("details")
    brand = product.get("brand") or (details.get("Brand") if isinstance(details, dict) else "") or product.get("store")
    title = as_text(product.get("title"))
    return (
        _product_id(product),
        "" if "getTime()" in title else clean_text(title),  # in 2018 some titles are a page's script
        clean_text(product.get("description")),
        clean_text(as_text(brand).removeprefix("by\n")),
        "|".join(_categories(product)),
        as_text(product.get("price")),
    )


def _categories(product: Record) -> Iterator[str]:
    listed = product.get("categories") or product.get("category") or product.get("main_category")
    for category in as_text(listed).split("|"):
        # In 2018 the list runs on into the page's markup and selling points.
        if "</span>" in category or (category.endswith(".") and category.count(" ") > 2):
            return
        yield clean_text(category)


def _associations(product: Record) -> Iterator[tuple[str, object, str]]:
    related = product.get("related")
    lists = related if isinstance(related, dict) else {name: product.get(name) for name in _ASSOCIATIONS}
    item = _product_id(product)
    for name, others in lists.items():
        if isinstance(others, list):
            yield from ((item, other, name) for other in others)
