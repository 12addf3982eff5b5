"""Finds the tables that describe the items, whatever their names, and joins them to the items.

The functions that join take the sources that they have used out of the list `free`.
"""

import re
from dataclasses import replace

import pandas as pd

from rulerec.ingest.readers.columns.headers import plain, says, words
from rulerec.ingest.readers.columns.joins import as_keys, item_columns_of, listing_key, share_listed
from rulerec.ingest.readers.columns.roles import COLUMNS, THING
from rulerec.ingest.readers.columns.shapes import from_properties, property_columns
from rulerec.ingest.readers.finding.keys import ID, OWN_ID, aligned, is_about_more, naming_of, noun_of, references
from rulerec.ingest.readers.finding.lookups import look_up_names
from rulerec.ingest.readers.finding.sources import Source
from rulerec.ingest.readers.tables.table import Table, join_tables
from rulerec.settings.data import DataSettings

_BOOKKEEPING = f"{OWN_ID}|position|sort.*|(created|updated|modified).*|date (add|upd).*"
_STOCK_COUNT = "(?!.*(id|code)$).*(qty|quantity|stock|on hand|available).*"


def describing(
    orders: Table | None, items: Table | None, free: list[Source], settings: DataSettings
) -> list[tuple[Source, str, str]]:
    """The sources that describe the items, the fullest first, each with its key and the column that the key matches.

    That column is in `items` or, if there is no such table, in `orders`.
    """
    if items is not None:
        keys = [header for group in COLUMNS["items"].candidates("item_id", items.rows) for header in group]
        known = items.rows[list(dict.fromkeys([*items.headers.values(), *keys]))]
    else:
        known = orders.rows[item_columns_of(orders, settings)].drop_duplicates() if orders else pd.DataFrame()
    # A table that another column of the orders refers to, such as the stores, lists no items.
    referred = references(orders.rows.head(), free) if orders and items is None else ()
    others = {source for column, source, _ in referred if column not in known}
    found = []
    for source in free:
        rows = source.sample
        if rows.empty or is_about_more(rows) or source in others:
            continue
        may_repeat = {key: _is_repeated_by_design(source, key) or _has_titles(rows, items) for key in rows}
        keys = [key for key in rows if may_repeat[key] or rows[key].is_unique]
        pairs = [(key, column) for key in keys for column in known if _may_match(source, key, known[column], items)]
        shares = {pair: _overlap(source.whole.rows[pair[0]], known[pair[1]]) for pair in pairs}
        ranked = sorted(shares, key=lambda pair: (plain(pair[0]) == plain(pair[1]), shares[pair]), reverse=True)
        for key, column in [pair for pair in ranked if shares[pair] >= 0.5][:1]:
            if may_repeat[key] or source.whole.rows[key].is_unique:
                found.append((source, key, column))
    return sorted(found, key=lambda fit: (not _has_titles(fit[0].sample), -len(fit[0].sample.columns), fit[0].name))


def with_parent_products(items: Table, orders: Table | None, free: list[Source], settings: DataSettings) -> Table:
    """Variants that refer to a table of products take its columns, and it is their parent."""
    own_key = items.headers.get("item_id") or (orders and listing_key(orders, items, settings))
    for column, source, key in references(items.rows, free):
        if own_key and column != own_key and says(noun_of(column), "product|parent"):
            added = aligned(items.rows[column], source.whole.rows, key)
            rows = items.rows.copy()
            title = COLUMNS["items"].likeliest("title", added)
            if title and (option := COLUMNS["items"].likeliest("title", rows)):
                added[title] = (added[title] + " - " + rows.pop(option)).str.removesuffix(" - ")
            rows = rows.join(added.drop(columns=rows.columns, errors="ignore"))
            free.remove(source)
            headers = {"item_id": own_key, "parent_id": column}
            return replace(items, rows=rows, headers=headers, joined=[*items.joined, source.name])
    return items


def with_descriptions(items: Table, orders: Table | None, free: list[Source], settings: DataSettings) -> Table:
    """`items` with the columns of the tables that describe them: prices, stock, tags, properties as rows."""
    found = describing(orders, items, free, settings)
    for source, key, column in found:
        if source not in free:
            continue
        parts = [other for other, _, _ in found if list(other.sample) == list(source.sample)]
        side = join_tables([part.whole for part in parts])
        side.rows = side.rows.drop(columns=[h for h in side.rows if h != key and says(h, OWN_ID)])
        new = [header for header in side.rows if plain(header) not in map(plain, items.rows) and header != key]
        if not new or len(new) < (len(side.rows.columns) - 1) / 2:
            continue  # another edition of the same table
        free[:] = [other for other in free if other not in parts]
        look_up_names(side, "items", free, settings, skipped=key)
        rows = from_properties(side).rows
        rows = rows[[header for header in rows if header == key or plain(header) not in map(plain, items.rows)]]
        rows = rows.drop(columns=[header for header in rows if header != key and says(header, _BOOKKEEPING)])
        counts = [header for header in rows if says(header, _STOCK_COUNT)]
        if _is_stock(source) and counts and not rows[key].is_unique:
            rows = rows[[key, *counts]]  # the item then has a row for each warehouse, and its stock is their sum
        elif not rows[key].is_unique:
            rows = rows.sort_values(list(rows)).groupby(key).agg("|".join).reset_index()
        added = rows.drop(columns=key).set_axis(pd.Index(as_keys(rows[key])))
        wider = items.rows.join(added[added.index != ""], on=as_keys(items.rows[column]).to_numpy())
        wider = wider[[*items.rows, *added]].fillna("")
        items.notes += side.notes
        items.note(f"took {', '.join(added.columns[:20])} from {side.file_names()}")
        items = join_tables([replace(items, rows=wider, joined=[*items.joined, side.file_names()])])
    return items


def _may_match(source: Source, key: str, ids: pd.Series, items: Table | None) -> bool:
    """Whether a column of the source is worth reading in full, to compare it with the items' `ids`."""
    cells = source.sample[key]
    is_bare = says(key, OWN_ID)
    if not is_bare and (plain(key) == plain(str(ids.name)) or says(key, f"{THING} id|id {THING}|sku")):
        return True
    # Under a header such as `AlbumId`, numbers are the ids of something else, however long they are.
    is_foreign = not is_bare and says(key, f".* {ID}|id .*")
    if not as_keys(cells).str.fullmatch(r"\d*" if is_foreign else r"\d{0,4}").all():
        return bool(cells.is_unique or key == source.sample.columns[0]) and share_listed(cells, ids) > 0
    if items is None and is_bare:
        lists_all = _has_titles(source.sample) and share_listed(ids, source.whole.rows[key]) == 1
        is_lookup = says(source.stem, ".*(categor|brand|store|countr|status|type|tag|user|customer|employee).*")
        return naming_of(source, noun_of(str(ids.name))) > 0 or (lists_all and not is_lookup)
    return items is not None and not is_bare and _naming_of_table(items, noun_of(key))


def _naming_of_table(items: Table, noun: str) -> bool:
    """Whether `film_id` would refer to these items, because their table is called `films`."""
    return bool(noun and re.match(rf"(\w+ )?{re.escape(noun)}s?\b", words(items.file_names())))


def _is_repeated_by_design(source: Source, key: str) -> bool:
    """Properties as rows, stock by warehouse, or a row for each of an item's tags."""
    rows = source.sample
    values = [header for header in rows if header != key and not says(header, _BOOKKEEPING)]
    is_tags = len(values) == 1 and (says(values[0], f".*{ID}") or not rows[values[0]].str.match(r"[\d.-]+").all())
    return is_tags or _is_stock(source) or property_columns(rows) is not None


def _is_stock(source: Source) -> bool:
    is_log = says(source.stem, ".*(history|log|snapshot|movement|transaction|adjustment).*")
    names = [source.stem, *source.sample]
    return not is_log and any(says(name, ".*(stock(?! ?code)|inventor|warehouse|on hand).*") for name in names)


def _has_titles(rows: pd.DataFrame, items: Table | None = None) -> bool:
    return items is None and bool(COLUMNS["items"].candidates("title", rows))


def _overlap(keys: pd.Series, ids: pd.Series) -> float:
    """A feed may list far more items than were sold, and a side table only a few of them."""
    return max(share_listed(keys, ids), share_listed(ids, keys))
