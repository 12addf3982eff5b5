"""Finds the purchases among a dataset's tables: one table, or a table of lines and a table of their orders."""

import re
from itertools import chain

import pandas as pd

from rulerec.ingest.readers.columns.headers import Columns, says
from rulerec.ingest.readers.columns.roles import COLUMNS
from rulerec.ingest.readers.finding.keys import references
from rulerec.ingest.readers.finding.sources import Source
from rulerec.ingest.readers.finding.table_names import (
    LINES,
    LOGS,
    LOOSE_NAMES,
    are_parts,
    by_name,
    is_named_as_lines,
    name_words,
)


def likely_purchases(sources: list[Source], columns: Columns, needed: bool) -> list[Source]:
    """The sources that may be the interactions: by their names, or if they are `needed` by their columns too."""
    others = [source for source in sources if source.stem.lower() not in COLUMNS]
    if needed and others == sources and are_parts(others):
        return others
    lines = list(filter(is_named_as_lines, others))
    tiers = by_name([source for source in others if source not in lines], "interactions")
    if lines:  # they say more than a log of events or reviews does
        tiers = [tier for tier in tiers if not re.fullmatch(LOGS, name_words(tier[0]))]
    for tier in tiers:
        if len(tiers) == 1 and are_parts(tier) and not lines:
            return tier
        if able := [source for source in tier if _holds_purchases(source, sources, columns)]:
            return able
        # The columns may just be under unknown headers. But an order id with no item marks a table such as payments.
        if are_parts(tier) and not any(says(header, ".*order id") for header in tier[0].sample):
            return tier
    if not needed:
        return next(iter(tiers), [])
    able = [
        source for source in sources if source.has("item_id", columns) and _holds_purchases(source, sources, columns)
    ]
    able = [source for source in able if source in lines] or able
    able = [source for source in able if source.has("quantity", columns)] or able
    named = [source for table in LOOSE_NAMES for tier in by_name(others, table) for source in tier]
    unnamed = [source for source in others if source not in named]
    unnamed = [source for source in unnamed if not source.name.endswith(".txt")] or unnamed
    return able or next(iter(tiers), []) or lines or (unnamed if are_parts(unnamed) else [])


def lines_of(orders: Source, sources: list[Source], columns: Columns) -> list[Source]:
    """The tables with items that refer to `orders`. Those named as its lines come before refunds and the like."""
    lines = [
        source for source in sources if source.has("item_id", columns) and orders_of(source.sample, [orders], columns)
    ]
    for pattern in (LINES, rf"{LINES}\b.*", r"(?!.*(refund|return|review|ship)).*"):
        if named := [source for source in lines if re.fullmatch(pattern, name_words(source))]:
            header = list(named[0].sample)
            return [
                source
                for source in lines
                if source in named or (is_named_as_lines(source) and list(source.sample) == header)
            ]
    return []


def orders_of(lines: pd.DataFrame, sources: list[Source], columns: Columns) -> tuple[str, Source, str] | None:
    """The column of `lines` that names each one's order, the table of those orders, and its key."""
    has_customers = bool(columns.candidates("user_id", lines))
    if has_customers and not columns.candidates("order_id", lines):
        return None
    with_customers = [source for source in sources if source.has("user_id", columns)]
    with_times = [source for source in sources if source.has("timestamp", columns)]
    for column, source, key in chain(references(lines, with_customers), references(lines, with_times)):
        roles = [role for role in ("order_id", "user_id", "item_id") if columns.candidates(role, lines[[column]])]
        # Under a header such as `RentalId`, it is the order if it leads to the customer that the lines lack.
        if roles[:1] == ["order_id"] or (not roles and source in with_customers and not has_customers):
            return column, source, key
    return None


def _holds_purchases(source: Source, sources: list[Source], columns: Columns) -> bool:
    """Whether it has a customer and an item, by itself or with the table that it is joined to."""
    others = [other for other in sources if other is not source]
    if source.has("item_id", columns):
        return source.has("user_id", columns) or bool(orders_of(source.sample, others, columns))
    return source.has("user_id", columns) and bool(lines_of(source, others, columns))
