"""KGAT's files, also used by LightGCN and KGIN: a line per user, and a graph in which entity n is item n."""

import re
from pathlib import Path

import pandas as pd

from rulerec.ingest.readers.columns.roles import COLUMNS, Columns
from rulerec.ingest.readers.formats import split_files
from rulerec.ingest.readers.formats.split_files import read_splits
from rulerec.ingest.readers.layout import Files, files_named
from rulerec.ingest.readers.tables.streams import first_lines, format_suffix, read_text
from rulerec.ingest.readers.tables.table import Table, Tables
from rulerec.ingest.readers.tables.table_files import read_table
from rulerec.settings.data import DataSettings


def find(paths: list[Path]) -> Files:
    files = split_files.find(paths)
    train = files.get("train")
    if not (train and format_suffix(train) == ".txt" and re.match(r"(?m)\s*\d[\d \t]*$", first_lines(train))):
        return {}
    return files | files_named(paths, {"kg_final": "kg_finalTABLE", "relation_list": "relation_listTABLE"})


def read(files: Files, settings: DataSettings) -> Tables:
    tables = read_splits(files, lambda path: read_lists(path, settings, "user_id", "item_id"))
    if "kg_final" in files:
        tables["kg"] = kg = read_table(files["kg_final"], COLUMNS["kg"], headers=COLUMNS["kg"].required)
        if "relation_list" in files:
            kg["relation"] = kg["relation"].map(_relation_names(files)).fillna(kg["relation"])
        items = tables["interactions"]["item_id"].unique()
        tables["links"] = Table(kg.source, pd.DataFrame({"item_id": items, "entity_id": items}))
    return tables


def read_lists(path: Path, settings: DataSettings, owner: str, member: str) -> Table:
    """Lines of an id and then its members, between spaces or tabs, as a row per member."""
    lines = pd.Series(["", *read_text(path, settings.encoding).split("\n")], dtype="str").str.strip()
    words = lines[lines != ""].str.split()
    table = Table(str(path), pd.DataFrame({owner: words.str[0].astype("str"), member: words.str[1:]}))
    lengths = words.str.len() - 1
    if lengths.nunique() == 1:
        problem = "starts several lines, so they are not lists of its items. Add a header that names the columns."
        table.refuse(table[owner][lengths > 1].duplicated(), owner, problem)
    table.drop(lengths == 0, "with no items")
    table.rows = table.rows.explode(member).astype("str")
    return table


def _relation_names(files: Files) -> pd.Series:
    """Each relation's number and the end of its IRI."""
    relations = read_table(files["relation_list"], Columns(["org_id", "remap_id"])).rows.drop_duplicates("remap_id")
    names = relations["org_id"].str.replace("^<?https?://.*[/#]|>$", "", regex=True)
    return names.mask(names.duplicated(keep=False), relations["org_id"]).set_axis(relations["remap_id"])
