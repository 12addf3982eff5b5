"""Which items are on sale. Two facts decide it, and are kept apart: whether the shop lists an item, and its stock."""

from dataclasses import replace

import numpy as np
import pandas as pd

from rulerec.data.cells import among, stated
from rulerec.ingest.readers.columns.meanings import NO, NO_VALUE, YES, are
from rulerec.ingest.readers.headers import saying, says
from rulerec.ingest.readers.tables.numbers import bare_numbers, parse_numbers
from rulerec.ingest.readers.tables.table import Table, counted

SALE_FACTS = ["listing_status", "sold_out"]

_SHOWN = (
    "(is )?(published|active|enabled|visible|online|live|aktiv)|visibility.*|(product |item |post |listing )?status"
    "|product online|(published|visible|active|available|shown?) (on|in|to) (the )?(online )?"
    "(store( front)?|shop|web( site| shop)?|site|catalog(ue)?)"
)
_WITHDRAWN = "(is )?(discontinued|hidden|draft|archived|deleted|disabled|inactive|withdrawn|retired)( parent)?"
_SOLD_OUT = "(is )?(sold out|out of stock)"
_IN_STOCK = "available|is available|available for sale|availability|(is )?in stock|stock( status| availability)?"
_STOCK_COUNT = (
    "(variant |total |current )?(stock|inventory)( qty| quantity| level| count| on hand)?|qty|quantity|(lager )?bestand"
    "|((qty|quantity|units) )?(in stock|on hand|available)|(available|on hand) (qty|quantity|stock|units)"
)
_OVERSOLD = "(variant )?inventory policy|(allow )?back orders( allowed)?|continue selling.*"
_BOUNDS = "+<>= "
"""A feed may keep exact stock to itself, as `10+` or `<5`."""
_TRACKED = "(variant )?inventory tracker|manage stock|track (inventory|quantity)"

_ON = (
    f"{YES}|active|publish(ed)?|enabled|visible|live|catalog|(catalog)?search|instock|available|(on)?backorder|preorder"
    "|lowstock|limitedavailability|online|ja|aktiv"
)
_OFF_WORDS = (
    "draft|hidden|private|archived|disabled|inactive|unpublished|unlisted|offline|trash|deleted|removed|withdrawn"
    "|retired|obsolete|delisted|discontinued|outofstock|soldout|not(stocked|instock|available|visible(individually)?)"
    "|unavailable|entwurf|inaktiv|archiviert|ausverkauft"
)
"""Words that can only mean "not on sale", so that one of them shows what its column is about."""
_OFF = f"{NO}|{_OFF_WORDS}|-1|pending|nein"


def is_about_sale(header: str) -> bool:
    return says(header, "|".join([_SHOWN, _WITHDRAWN, _SOLD_OUT, _IN_STOCK, _STOCK_COUNT, _OVERSOLD, _TRACKED]))


def take_sale_facts(items: Table, decimal: str | None) -> None:
    """Replace the shop's columns of status, visibility and stock with the two `SALE_FACTS`.

    `listing_status` is `active` or `withdrawn`, and `sold_out` is `true` or `false`. Each is the same in all the rows
    of an item, and empty where they do not say.
    """
    rows = items.rows
    hiding = _hiding_columns(rows)
    flags = [column for column in saying(rows, f"{_IN_STOCK}|{_SOLD_OUT}") if _is_flag(rows[column], "")]
    counts = [c for c in saying(rows, _STOCK_COUNT) if c not in flags and _share_of_numbers(rows[c]) >= 0.5]
    if "available" not in flags + counts:
        unknown = ~_say(items["available"], f"{_ON}|{_OFF}|")
        items.refuse(unknown, "available", "is neither true nor false. Write one of the two.")

    def of_item(cells: pd.Series, how: str = "any") -> pd.Series:
        """An item may have a row for each warehouse."""
        return cells.groupby(rows["item_id"]).transform(how)

    withdrawn = of_item(hidden_items(rows))
    sold_out = pd.Series(False, index=rows.index)
    for column in flags:
        lacking = _say(rows[column], YES if says(column, _SOLD_OUT) else _OFF)
        sold_out |= of_item(lacking) & ~of_item(~lacking & (rows[column] != ""))
    # A column that says "in stock" allows for back orders, so a count is used only if there is none.
    for column in [] if set(flags) - {"available"} else counts:
        bare = replace(items, rows=rows[column].str.strip(_BOUNDS).to_frame())
        units = parse_numbers(bare, column, decimal, counts=True).mask(_say(rows[column], _OFF_WORDS), 0.0)
        sold_out |= of_item(units.notna()) & (of_item(units, "sum") <= 0) & ~of_item(_sells_without_stock(rows))

    used = hiding + flags + counts
    if off := rows["item_id"][withdrawn | sold_out].nunique():
        items.note(f"will not recommend {counted(off, 'item')} draft, hidden or sold out, by {', '.join(used)}")
    items.remove(*used, *saying(rows, f"{_OVERSOLD}|{_TRACKED}"), *SALE_FACTS)
    for fact, columns, cells in (
        ("listing_status", hiding, np.where(withdrawn, "withdrawn", "active")),
        ("sold_out", flags + counts, np.where(sold_out, "true", "false")),
    ):
        if columns:
            items[fact] = np.where(of_item(rows[columns].ne("").any(axis="columns")), cells, "")


def with_availability(items: pd.DataFrame, ordered: pd.Series) -> pd.DataFrame:
    """`Dataset.items` with `available` worked out from the `SALE_FACTS`. `ordered` are the ids that were bought."""
    ids = items["item_id"]
    hidden = items["listing_status"].isin(["withdrawn", "removed"])
    hidden |= among(items["parent_id"], ids[items["listing_status"] == "withdrawn"])
    # Where customers order variants, a parent that nobody orders is only a heading for them.
    if among(ordered, ids[items["parent_id"] != ""]).any():
        hidden |= among(ids, items["parent_id"]) & ~among(ids, ordered)
    return items.assign(available=np.asarray(~hidden & ~items["sold_out"]))


def hidden_items(rows: pd.DataFrame) -> pd.Series:
    """A mask of the rows that are drafts, hidden or withdrawn, whatever their stock."""
    hidden = pd.Series(False, index=rows.index)
    for column in _hiding_columns(rows):
        # To Magento, 2 is "disabled", and a variant is shown on its parent's page.
        is_variant = _say(rows[column], "notvisibleindividually") & (rows.get("parent_id", "") != "")
        hidden |= _say(rows[column], YES if says(column, _WITHDRAWN) else f"{_OFF}|2") & ~is_variant
    return hidden


def _hiding_columns(rows: pd.DataFrame) -> list[str]:
    return [column for column in saying(rows, f"{_SHOWN}|{_WITHDRAWN}") if _is_flag(rows[column], "2")]


def _say(cells: pd.Series, pattern: str) -> pd.Series:
    """Which cells say one of these words. A feed may write `https://schema.org/InStock`, and an exporter `'-1`."""
    return cells.str.lower().str.replace(r"^.*schema\.org/|[^\pL\d.-]|(\pL)[.-]", r"\1", regex=True).pipe(are, pattern)


def _is_flag(cells: pd.Series, also: str) -> bool:
    """Whether the cells say yes or no. `published` may instead hold a year, and `status` that a film is released."""
    known = _say(stated(cells), f"{_ON}|{_OFF}|{also}")
    return bool(
        known.all() if _share_of_numbers(cells) >= 0.9 else known.mean() >= 0.5 or _say(cells, _OFF_WORDS).any()
    )


def _share_of_numbers(cells: pd.Series) -> float:
    filled = cells[~are(cells, NO_VALUE) & ~_say(cells, _OFF_WORDS)]
    return bare_numbers(filled.str.strip(_BOUNDS)).ne("").mean()


def _sells_without_stock(rows: pd.DataFrame) -> pd.Series:
    oversold = rows[saying(rows, _OVERSOLD)].apply(_say, args=(f"{YES}|continue|notify",))
    return oversold.any(axis="columns") | rows[saying(rows, _TRACKED)].apply(_say, args=(f"{NO}|",)).any(axis="columns")
