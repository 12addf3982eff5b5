"""The data that the RuleRec authors released. Items go by their Amazon ids."""

import mmap
import re
from collections.abc import Iterator
from pathlib import Path

from rulerec.data.cells import as_text
from rulerec.ingest.readers.columns.roles import COLUMNS, Columns
from rulerec.ingest.readers.formats import split_files
from rulerec.ingest.readers.formats.amazon import clean_text
from rulerec.ingest.readers.formats.kgat import read_lists
from rulerec.ingest.readers.formats.plain import rows_table
from rulerec.ingest.readers.formats.split_files import read_splits
from rulerec.ingest.readers.layout import Files, files_named, other_half_of_release
from rulerec.ingest.readers.tables.records import parse_record
from rulerec.ingest.readers.tables.streams import first_lines, read_text, stem
from rulerec.ingest.readers.tables.table import Table, Tables, join_tables
from rulerec.ingest.readers.tables.table_files import read_table
from rulerec.settings.data import DataSettings
from rulerec.support.errors import InputError

RELEASE_TEXTS = ("title", "brand", "description")
_PARTS = (
    "item_dic rule_score title brand description title_entities brand_entities description_entities also_buy also_view "
    "buy_after_view buy_together"
)
_KEY_OR_END = re.compile(rb"""(['"])(.{0,2000}?)\1: *(\{?)|\}""")


def find(paths: list[Path]) -> Files:
    if not files_named(paths, {"item_dic": "item_dicTABLE"}):
        return {}
    paths = paths + other_half_of_release(paths[0].parent)
    return split_files.find(paths) | files_named(paths, {part: f"{part}TABLE" for part in _PARTS.split()})


def read(files: Files, settings: DataSettings) -> Tables:
    numbers = parse_record(read_text(files["item_dic"], settings.encoding), str(files["item_dic"]))
    asins = {as_text(number): as_text(asin) for asin, number in numbers.items()}
    tables = read_splits(files, lambda path: _pairs(path, asins, settings))
    tables["items"] = _items(files, set(asins.values()), settings)
    if lists := [_associations(files[name], name, settings) for name in files if re.match("also|buy", name)]:
        tables["associations"] = join_tables(lists)
    if mentions := [_mentions(files[name], settings) for name in files if name.endswith("_entities")]:
        tables |= {"links": join_tables(mentions), "entities": join_tables(mentions)}
    if path := files.get("rule_score"):
        tables["kg"] = rows_table(_paths(path), "kg", path)
        tables["kg"].note("took each recorded path between two entities as one edge")
    return tables


def _pairs(path: Path, asins: dict[str, str], settings: DataSettings) -> Table:
    table = read_table(path, COLUMNS["interactions"], encoding=settings.encoding, headers=["user_id", "item_id"])
    items = table["item_id"].map(asins)
    table.refuse(items.isna(), "item_id", "is not in item_dic.txt. Use the files of one dataset.")
    table["item_id"] = items
    return table


def _items(files: Files, asins: set[str], settings: DataSettings) -> Table:
    texts = {}
    for text in files.keys() & RELEASE_TEXTS:
        cells = (line.partition("\t") for line in sorted(read_text(files[text], settings.encoding).split("\n")))
        texts[text] = {asin: clean_text(value) for asin, _, value in cells if asin in asins}
    rows = ([asin, *(texts.get(text, {}).get(asin) for text in RELEASE_TEXTS)] for asin in sorted(asins))
    return rows_table(rows, "items", files["item_dic"], *RELEASE_TEXTS)


def _associations(path: Path, name: str, settings: DataSettings) -> Table:
    table = read_lists(path, settings, "item_id", "other_item_id")
    table["type"] = name
    return table


def _mentions(path: Path, settings: DataSettings) -> Table:
    headers = ["item_id", "label", "entity_id"]
    table = read_table(path, Columns(headers), encoding=settings.encoding, headers=headers)
    table.rows = table.rows.assign(kind="mentions", field=stem(path).removesuffix("_entities"))
    return table


def _paths(path: Path) -> Iterator[tuple[str, str, str]]:
    """Scan `{head: {tail: {path: chance}}}`, one line that is too long to parse whole."""
    if not first_lines(path).startswith("{"):
        raise InputError(f"{path} is not the release's dictionary of paths. Unpack it from the release again.")
    keys = [""]
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        for _, key, opens in map(re.Match.groups, _KEY_OR_END.finditer(content)):
            if key is None:
                keys = keys[:-1]
            elif opens:
                keys.append(as_text(key))
            elif len(keys) == 3:
                yield keys[1], as_text(key), keys[2]
    if keys:
        raise InputError(f"{path} is cut off. Unpack it from the release again.")
