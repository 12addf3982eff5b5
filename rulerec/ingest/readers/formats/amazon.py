"""McAuley Lab's Amazon reviews and product metadata, in the editions of 2014, 2018 and 2023."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rulerec.data.cells import as_text, plain_text
from rulerec.ingest.readers.formats.plain import rows_table
from rulerec.ingest.readers.layout import Files, files_named
from rulerec.ingest.readers.tables.records import parse_lines, parse_record
from rulerec.ingest.readers.tables.streams import stem, stream_lines
from rulerec.ingest.readers.tables.table import Table, Tables, counted
from rulerec.settings.data import DataSettings
from rulerec.support.errors import InputError
from rulerec.support.progress import track

Record = dict[str, Any]
_ASSOCIATIONS = ("also_buy", "also_view", "bought_together")
_REVIEW_FIELDS = ("user_id reviewerID", "parent_asin asin", "rating overall", "timestamp unixReviewTime")
"""The names that each has had."""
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
        wanted = None if settings.unreviewed_products else set(tables["interactions"]["item_id"])
    if path := files.get("Amazon products"):
        tables["items"], tables["associations"] = _products(path, wanted)
    return tables


def clean_text(value: object) -> str:
    """Scraped text without its tags, character references and runs of spaces."""
    return plain_text(" ".join(map(as_text, value)) if isinstance(value, list) else as_text(value))


def _reviews(path: Path) -> Table:
    reviews = (review for _, review in parse_lines(track(stream_lines(path), f"Reading {path.name}"), path))
    rows = ([_field(review, *names.split()) for names in _REVIEW_FIELDS] for review in reviews)
    return rows_table(rows, "interactions", path, "rating", "timestamp")


def _products(path: Path, wanted: set[str] | None) -> tuple[Table, Table]:
    products = []
    pairs: list[tuple[str, object, str]] = []
    skipped = 0
    for line, text in track(stream_lines(path), f"Reading {path.name}"):
        # Parsing is slow and most products have no review, so the id is looked at first.
        if wanted is not None and (ids := _PRODUCT_ID.findall(text)) and wanted.isdisjoint(ids):
            skipped += 1
            continue
        product = parse_record(text, f"{path}, line {line}")
        products.append(_product_row(product))
        pairs.extend(_associations(product))
    if skipped and not products:
        raise InputError(f"{path} describes none of the reviewed products. Use files of one category and edition.")
    items = rows_table(products, "items", path, "title", "description", "brand", "category", "price")
    if skipped:
        items.note(f"left out {counted(skipped, 'product')} with no review; data.unreviewed_products keeps them")
    return items, rows_table(pairs, "associations", path, "type")


def _field(record: Record, *names: str) -> str:
    """The first of these that the record has."""
    return next(filter(None, (as_text(record.get(name)) for name in names)), "")


def _product_row(product: Record) -> tuple[str, ...]:
    details = product.get("details")
    brand = product.get("brand") or (details.get("Brand") if isinstance(details, dict) else "") or product.get("store")
    title = _field(product, "title")
    return (
        _field(product, "parent_asin", "asin"),
        "" if "getTime()" in title else clean_text(title),  # in 2018 some titles are a page's script
        clean_text(product.get("description")),
        clean_text(as_text(brand).removeprefix("by\n")),
        "|".join(_categories(product)),
        _field(product, "price"),
    )


def _categories(product: Record) -> Iterator[str]:
    for category in _field(product, "categories", "category", "main_category").split("|"):
        # In 2018 the list runs on into the page's markup and selling points.
        if "</span>" in category or (category.endswith(".") and category.count(" ") > 2):
            return
        yield clean_text(category)


def _associations(product: Record) -> Iterator[tuple[str, object, str]]:
    related = product.get("related")
    lists = related if isinstance(related, dict) else {name: product.get(name) for name in _ASSOCIATIONS}
    item = _field(product, "parent_asin", "asin")
    for name, others in lists.items():
        if isinstance(others, list):
            yield from ((item, other, name) for other in others)
