"""Finds the table of purchases, and the keys that lead from it to its orders and its items."""

import re
from dataclasses import dataclass

from rulerec.ingest.readers.columns.roles import COLUMNS
from rulerec.ingest.readers.finding.keys import Key, is_about_more, keys_from
from rulerec.ingest.readers.finding.sources import Source
from rulerec.ingest.readers.finding.table_names import UNNAMED, browsing_kind, name_words, rank_of
from rulerec.ingest.readers.headers import Columns

_NO_SALES = "refund|return|review|ship|credit|cart|wish"
"""Tables with such names refer to orders and items too."""


@dataclass(frozen=True)
class Purchases:
    lines: Source
    order: Key | None
    """To the table of the lines' orders."""
    bridge: Key | None
    """To a table of copies or stock, if that names the item and the lines do not."""
    is_whole: bool
    """Whether all this gives a customer and an item."""


def likely_purchases(sources: list[Source], given: Source | None, columns: Columns, needed: bool) -> list[Purchases]:
    """The likeliest, by their names and then by their columns. Several are equally likely.

    `given` is the table that the user named, which may be that of the orders. Unless `needed`, only names count.
    """
    roles = ("user_id", "item_id", "timestamp", "quantity")
    has = {role: [source for source in sources if source.column_for(role, columns)] for role in roles}
    dated = list(dict.fromkeys(has["user_id"] + has["timestamp"]))
    bridges = [source for source in has["item_id"] if not is_about_more(source)]

    def joined(lines: Source) -> Purchases:
        if lines in has["item_id"]:
            order = _order_key(lines, dated, has["user_id"], columns)
            return Purchases(lines, order, None, bool(order) or lines in has["user_id"])
        keys = keys_from(lines, lines.sample, bridges if lines in has["user_id"] else [])
        bridge = next((key for key in keys if _leads_to_item(key, columns)), None)
        return Purchases(lines, None, bridge, bool(bridge))

    def name_rank(source: Source) -> int:
        return -1 if source is given else rank_of(source.stem, "interactions")

    def rank(found: Purchases) -> tuple[int, ...]:
        lines = found.lines
        is_lines = found.order and found.order.parent not in has["item_id"]
        first = min(name_rank(lines), name_rank(found.order.parent) if found.order and is_lines else UNNAMED)
        aside = bool(found.bridge or browsing_kind(lines.stem))
        return first, not found.is_whole, aside, name_rank(lines), lines not in has["quantity"]

    found = [joined(source) for source in sources]
    # A table that is named for purchases may just have unknown headers. Beside order lines, it holds payments.
    has_lines = any(one.order for one in found) and not given
    ranks = {one: rank(one) for one in found if one.is_whole or (name_rank(one.lines) < UNNAMED and not has_lines)}
    best = [one for one in ranks if ranks[one] == min(ranks.values()) and (needed or ranks[one][0] < UNNAMED)]
    if best or not needed:
        return best
    others = [one for one in found if not _is_named_otherwise(one.lines.stem)]
    others = [one for one in others if not one.lines.name.endswith(".txt")] or others
    return others if len(others) == 1 else []


def _order_key(lines: Source, parents: list[Source], with_customers: list[Source], columns: Columns) -> Key | None:
    if re.search(_NO_SALES, name_words(lines.stem)):
        return None
    roles = {lines.column_for(role, columns): role for role in ("item_id", "user_id", "order_id")}
    # Under a header such as `RentalId`, it is the order if it leads to the customer that the lines lack.
    keys = [
        key
        for key in keys_from(lines, lines.sample, parents)
        if roles.get(key.column) == "order_id"
        or (key.column not in roles and key.parent in with_customers and lines not in with_customers)
    ]
    return max(keys, key=lambda key: (key.parent in with_customers, key.column in roles, key.naming), default=None)


def _leads_to_item(key: Key, columns: Columns) -> bool:
    """Every line has such a key, as few have a coupon for an item."""
    is_filled = key.source.sample[key.column].ne("").all()
    return bool(is_filled and key.parent.column_for("item_id", columns) != key.key)


def _is_named_otherwise(stem: str) -> bool:
    return stem.lower() in COLUMNS or any(rank_of(stem, name) < UNNAMED for name in ("items", "users", "kg"))
