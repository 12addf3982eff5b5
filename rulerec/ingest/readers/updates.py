"""Takes new orders, browsing, items and stock into a dataset that was read earlier."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from rulerec.data.cells import among
from rulerec.data.dataset import Dataset
from rulerec.ingest.readers.assembly import assemble
from rulerec.ingest.readers.columns.matching import with_matching_ids
from rulerec.ingest.readers.columns.roles import COLUMNS
from rulerec.ingest.readers.knowledge import entity_ids
from rulerec.ingest.readers.shop.stock import is_about_sale
from rulerec.ingest.readers.tables.ids import bare_ids
from rulerec.ingest.readers.tables.table import Tables, frame_cells, samples
from rulerec.settings.data import DataSettings, TableName
from rulerec.support.errors import InputError

Source: TypeAlias = pd.DataFrame | str | Path | None
"""A frame, or the path of an export."""
ENOUGH_IDS = 10
"""If the orders name this many items and none is known, they hold another kind of id."""


def updated(
    known: Dataset, given: Mapping[TableName, Source], settings: DataSettings, only_new_items: bool = False
) -> Dataset:
    """`known` with the `given` rows of `interactions` and `items`, and the new items' `links` and `associations`.

    New items come after the known ones. The links, the notes and the sources are those of this update.
    With `only_new_items`, a row of `items` that has a known id or none is an error.
    """
    tables = with_matching_ids(_tables(given, settings), settings, known.items["item_id"])
    _check_ids(known, tables, only_new_items)
    is_product = dict.fromkeys(known.not_products, False) | settings.is_product
    new = assemble(tables, settings.model_copy(update={"is_product": is_product}), known=known)
    if links := tables.get("links"):
        entities = pd.concat([entity_ids(known), known.links["entity_id"]])
        problem = f"is not an entity of the model's graph. Its ids are such as {samples(entities) or 'none'}."
        links.refuse(~among(links["entity_id"], entities), "entity_id", problem)
    if pairs := tables.get("associations"):
        added = new.items["item_id"][len(known.items) :]
        unrelated = ~among(pairs["item_id"], added) & ~among(pairs["other_item_id"], added)
        pairs.refuse(unrelated, "item_id", "is not a new item, and neither is the other item of its row.")
    associations = pd.concat([known.associations, new.associations]).drop_duplicates(ignore_index=True)
    return replace(
        new, associations=associations, triples=known.triples, names=known.names, user_attributes=known.user_attributes
    )


def _tables(given: Mapping[TableName, Source], settings: DataSettings) -> Tables:
    tables: Tables = {}
    for name, source in given.items():
        if isinstance(source, str | Path):
            from rulerec.ingest.readers.finding.search import find_tables  # which needs DuckDB, as frames do not

            # The settings came with the model, whose queries are never run.
            beside = {table: file for table, file in settings.files.items() if Path(source, file).exists()}
            found = find_tables(source, settings.model_copy(update={"files": beside, "sql": {}}), name).own
            tables |= {table: found[table] for table in found.keys() & {name, "items", "browsing"}}
        elif source is not None:
            tables[name] = frame_cells(source, f"The new {name}", COLUMNS[name])
    return tables


def _check_ids(known: Dataset, tables: Tables, only_new_items: bool) -> None:
    """An export that names its items by another kind of id would double the catalogue."""
    ids = {name: bare_ids(tables[name]["item_id"]) for name in ("interactions", "items") if name in tables}
    for name, own in ids.items():
        table = tables[name]
        if only_new_items:
            # A further row of a listed product, as for another photo, has no id of its own.
            table.refuse(
                (own == "") & (table.rows.get("parent_id", own) == ""), "item_id", "is empty. Give each new item an id."
            )
            if len(repeated := own[among(own, known.items["item_id"])]):
                raise InputError(f"The model has these items already: {samples(repeated)}. Add only new ones.")
        else:
            is_stock_feed = len(table.rows.columns) > 1 and all(map(is_about_sale, table.rows.columns.drop("item_id")))
            others = pd.concat([known.items["item_id"], *(other for other in ids.values() if other is not own)])
            if is_stock_feed if name == "items" else own.nunique() >= ENOUGH_IDS:
                table.require_some(own, others, "it names none of the model's items, and no new ones with titles")
