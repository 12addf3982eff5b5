"""Takes new orders, browsing, items and stock into a dataset that was read earlier."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from rulerec.data.cells import among, decoded
from rulerec.data.dataset import Dataset
from rulerec.ingest.readers.columns.joins import with_matching_ids
from rulerec.ingest.readers.columns.roles import COLUMNS, columns_of
from rulerec.ingest.readers.knowledge import associations_of, given_links
from rulerec.ingest.readers.layout import without_password
from rulerec.ingest.readers.shop.new_items import with_items
from rulerec.ingest.readers.shop.new_orders import with_browsing, with_lines
from rulerec.ingest.readers.shop.sales import Sales, read_sales
from rulerec.ingest.readers.shop.stock import SALE_FACTS
from rulerec.ingest.readers.tables.ids import check_ids
from rulerec.ingest.readers.tables.table import Table, Tables, empty_table, frame_cells, samples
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
    tables = _tables(known, given, settings)
    sources = [f"{name}: {table.origin()}" for name, table in tables.items()]
    tables = {name: tables.get(name) or empty_table(name, columns) for name, columns in COLUMNS.items()}
    for name, table in tables.items():
        table.conventions = dict(known.conventions.get(name, {}))
    sold, listed = tables["interactions"], tables["items"]
    if only_new_items:
        _refuse_rows_without_id(listed)
    is_product = dict.fromkeys(known.not_products, False) | settings.is_product
    settings = settings.model_copy(update={"is_product": is_product})
    sales = read_sales(sold, listed, settings, known)
    if only_new_items:
        _refuse_known_items(known, listed)
    else:
        _refuse_other_ids(known, sales, sold, listed)

    feedback = with_lines(known, sales.lines.apply(decoded), sold, settings.min_rating)
    dataset = replace(
        known,
        interactions=feedback.interactions,
        dislikes=feedback.dislikes,
        returns=feedback.returns,
        browsing=with_browsing(known, sales.browsing),
        not_products=sales.not_products,
    )
    dataset = with_items(dataset, sales.items, listed.rows["item_id"], settings)
    if known.items["available"].any() and not dataset.items["available"].any():
        raise InputError(f"{listed.source} marks every item as draft, hidden or sold out. Export it again.")
    new_ids = dataset.items["item_id"][len(known.items) :]
    associations = _associations(tables["associations"], new_ids)
    return replace(
        dataset,
        links=_links(known, tables["links"], new_ids),
        associations=pd.concat([known.associations, associations]).drop_duplicates(ignore_index=True),
        notes=[*chain.from_iterable(table.notes for table in tables.values()), *feedback.notes],
        sources=sources,
        conventions={name: table.conventions for name, table in tables.items() if table.conventions},
    )


def _tables(known: Dataset, given: Mapping[TableName, Source], settings: DataSettings) -> Tables:
    tables: Tables = {}
    for name, source in given.items():
        if isinstance(source, str | Path):
            tables |= _read(source, name, settings)
        elif source is not None:
            tables[name] = frame_cells(source, f"The new {name}", COLUMNS[name])
    chosen = {
        name: dict(columns_of(name, settings).fitted_to(list(table.rows)).chosen) for name, table in tables.items()
    }
    return with_matching_ids(tables, settings.model_copy(update={"columns": chosen}), known.items["item_id"])


def _read(path: str | Path, name: TableName, settings: DataSettings) -> Tables:
    from rulerec.ingest.readers.finding.search import find_tables  # which needs DuckDB, as frames do not
    from rulerec.ingest.readers.formats.plain import plain_cells

    if name not in ("interactions", "items"):
        return {name: plain_cells(Path(path), columns_of(name, settings), settings.encoding)}
    # The settings came with the model, whose queries are never run.
    beside = {table: file for table, file in settings.files.items() if Path(path, file).exists()}
    found = find_tables(path, settings.model_copy(update={"files": beside, "sql": {}}), name == "interactions")
    if name not in found.own:
        raise InputError(f"{without_password(str(path))} holds no table of new {name}. Give the file itself.")
    return {table: found.own[table] for table in (name, "items") if table in found.own}


def _refuse_rows_without_id(items: Table) -> None:
    unnamed = items.rows["item_id"] == ""
    if "parent_id" in items.rows:  # a further row of a listed product, as for another photo, has no id of its own
        unnamed &= items.rows["parent_id"] == ""
    if unnamed.any():
        raise items.error(unnamed.idxmax(), "item_id", "is empty. Give each new item an id.")


def _refuse_known_items(known: Dataset, items: Table) -> None:
    ids = items.rows["item_id"]
    if len(repeated := ids[among(ids, known.items["item_id"])]):
        raise InputError(f"The model has these items already: {samples(repeated)}. Add only new ones.")


def _refuse_other_ids(known: Dataset, sales: Sales, sold: Table, listed: Table) -> None:
    """An export that names its items by another kind of id would double the catalogue."""
    ordered = decoded(sales.lines["item_id"].drop_duplicates())
    stocked = listed.rows["item_id"]
    is_stock_feed = set(listed.rows) - set(SALE_FACTS) == {"item_id"} and len(listed.rows.columns) > 1
    for table, ids, others, is_checked in (
        (sold, ordered, stocked, len(ordered) >= ENOUGH_IDS),
        (listed, stocked, ordered, is_stock_feed),
    ):
        if is_checked and not among(ids, pd.concat([known.items["item_id"], others])).any():
            raise InputError(
                f"{table.source} names none of the model's items. Its ids are such as {samples(ids)}; the model's are "
                f"such as {samples(known.items['item_id'])}. Use the same ids, or give new items with their titles."
            )


def _links(known: Dataset, table: Table, new_ids: pd.Series) -> pd.DataFrame:
    check_ids(table, "entity_id")
    links = given_links(table, new_ids)
    entities = pd.concat(
        [known.triples["head"], known.triples["tail"], known.names["entity_id"], known.links["entity_id"]]
    )
    unknown = ~among(table.rows["entity_id"], entities)
    if unknown.any():
        examples = f"Its ids are such as {samples(entities)}." if len(entities) else "It has no entities."
        raise table.error(unknown.idxmax(), "entity_id", f"is not an entity of the model's graph. {examples}")
    return links


def _associations(table: Table, new_ids: pd.Series) -> pd.DataFrame:
    for column in ("item_id", "other_item_id"):
        check_ids(table, column)
    unrelated = ~among(table.rows["item_id"], new_ids) & ~among(table.rows["other_item_id"], new_ids)
    if unrelated.any():
        raise table.error(unrelated.idxmax(), "item_id", "is not a new item, and neither is the other item of its row.")
    return associations_of(table)
