"""Joins the tables of any format into one checked `Dataset`."""

from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from rulerec.data.cells import among
from rulerec.data.dataset import Dataset, no_rows
from rulerec.ingest.readers.advice import Advice
from rulerec.ingest.readers.columns.attributes import attributes_of
from rulerec.ingest.readers.columns.roles import COLUMNS
from rulerec.ingest.readers.headers import plain
from rulerec.ingest.readers.knowledge import (
    associations_of,
    check_linked_entities,
    given_links,
    merged,
    table_knowledge,
)
from rulerec.ingest.readers.shop.catalogue import as_listed, catalogue_of
from rulerec.ingest.readers.shop.feedback import settle
from rulerec.ingest.readers.shop.new_items import with_items
from rulerec.ingest.readers.shop.new_orders import with_browsing, with_lines
from rulerec.ingest.readers.shop.sales import read_sales
from rulerec.ingest.readers.tables.ids import check_ids, drop_rounded_ids, refuse_rounded_ids
from rulerec.ingest.readers.tables.table import Table, Tables
from rulerec.settings.data import DataSettings
from rulerec.support.errors import InputError

if TYPE_CHECKING:
    from rdflib import Graph


def assemble(
    given: Tables, settings: DataSettings, rdf: "Sequence[Path | Graph]" = (), known: Dataset | None = None
) -> Dataset:
    """`rdf` is RDF files, of which dumps are cut down to the items' neighbourhood, or rdflib graphs.

    If the tables are an update of a `known` dataset, they are read in its terms, and the result has its events and
    its catalogue too.
    """
    sources = [f"{name}: {given[name].origin()}" for name in COLUMNS if name in given]
    tables = {name: Table(name, no_rows(*COLUMNS[name].required)) for name in COLUMNS} | given
    for name, table in tables.items():
        table.conventions |= known.conventions.get(name, {}) if known else {}
        for column in COLUMNS[name].required if name in given.keys() - {"interactions", "items"} else ():
            if column != "label":
                check_ids(table, column)
            if column.endswith("_id") and name != "users":
                refuse_rounded_ids(table, column)

    orders, listing = tables["interactions"], tables["items"]
    sales = read_sales(orders, listing, tables["browsing"], settings, known)
    feedback = (
        with_lines(known, sales.lines, orders, settings.min_rating)
        if known
        else settle(sales.lines, settings.min_rating)
    )
    ordered = pd.concat([feedback.interactions["item_id"], feedback.dislikes["item_id"]]).drop_duplicates()
    browsing = with_browsing(known, sales.browsing) if known else sales.browsing
    if known:
        items, item_attributes = with_items(known, sales.items, listing["item_id"], ordered, browsing, settings)
    else:
        _check_ignored(given, settings)
        if "interactions" in given and feedback.interactions.empty:
            causes = " ".join([*orders.notes, *feedback.notes])
            raise InputError(f"{orders.source} has no row with a user, an item and a purchase. {causes}".strip())
        items = as_listed(
            catalogue_of(sales.items, ordered, browsing["item_id"]), listing, ordered, sales.is_shop, settings
        )
        item_attributes = attributes_of(sales.items, "item_id", settings)
    if len(ordered) and not items["available"].any():
        raise Advice(
            f"{sales.items.source} marks every item as draft, hidden or sold out, so none could be recommended. "
            "If its stock is not kept up, say so",
            {"columns": {"items": {"available": ""}}},
        )
    drop_rounded_ids(tables["users"], "user_id", feedback.interactions["user_id"])
    user_attributes = attributes_of(tables["users"], "user_id", settings)
    associations = associations_of(tables["associations"])
    _note_if_unrelated(tables["users"], "user_id", feedback.interactions["user_id"])
    _note_if_unrelated(tables["associations"], "item_id", items["item_id"])

    links = given_links(tables["links"], items["item_id"][len(known.items) if known else 0 :])
    knowledge = table_knowledge(tables["kg"], tables["entities"], needs_names=links.empty and not rdf)
    if tables["kg"].notes and knowledge.triples.empty:
        raise InputError(f"{tables['kg'].source} has no triple left. {' '.join(tables['kg'].notes)}")
    if rdf:
        from rulerec.ingest.readers.rdf import read_rdf  # which needs rdflib, as an update does not

        texts = chain(items["title"], item_attributes["value"].unique(), items["description"])
        from_rdf = read_rdf(rdf, language=settings.language, linked=set(links["entity_id"]), texts=texts)
        knowledge = merged(knowledge, from_rdf)
    if not known:
        check_linked_entities(tables["links"], knowledge)
    feedback.notes[:0] = chain.from_iterable(table.notes for table in tables.values())
    feedback.notes.extend(knowledge.notes)
    return Dataset(
        **vars(feedback),
        items=items,
        item_attributes=item_attributes,
        user_attributes=user_attributes,
        associations=associations,
        triples=knowledge.triples,
        names=knowledge.names,
        links=links,
        sources=sources,
        not_products=sales.not_products,
        browsing=browsing,
        prices=sales.prices,
        conventions={name: table.conventions for name, table in tables.items() if table.conventions},
        queries={name: table.query for name, table in tables.items() if table.query},
    )


def _check_ignored(tables: Tables, settings: DataSettings) -> None:
    """A misspelt header would let through the very column that was to be kept out."""
    ignored = {plain(header) for table in tables.values() for header in table.ignored}
    for header in settings.ignore_columns:
        if plain(header) not in ignored:
            others = ", ".join(repr(column) for table in tables.values() for column in table)
            raise InputError(f"data.ignore_columns names {header!r}, but no table has it. They have {others}.")


def _note_if_unrelated(table: Table, column: str, known: pd.Series) -> None:
    ids = table[column]
    if len(ids) and len(known) and not among(ids, known).any():
        table.note(f"no {column} is one that the other tables have")
