"""A dataset after reading: tidy tables with text ids, whatever the files looked like."""

from dataclasses import dataclass, field, fields, replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd

BROWSING_KINDS = ("view", "cart", "wish")
PAIR = ["user_id", "item_id"]


def no_rows(*columns: str) -> pd.DataFrame:
    return pd.DataFrame(columns=columns, dtype="str")


@dataclass(frozen=True, kw_only=True)
class Facts:
    """The part of a dataset that a model stores as it is. What must never be stored belongs in `Dataset`."""

    items: pd.DataFrame
    """`item_id`, `title`, `description`, `parent_id` (empty text if unknown) and `available`: the whole catalogue,
    sorted by id. Items that an update brings come after the others. `available` follows from two more columns:
    `sold_out`, and `listing_status`, which is `active`, `withdrawn` (a draft, hidden or archived), `removed` (missing
    from the products file) or empty (never listed)."""
    item_attributes: pd.DataFrame
    """`item_id`, `attribute`, `value`, `number`: a row per value. A measure has its bin in `value`, else NaN."""
    associations: pd.DataFrame
    """`item_id`, `other_item_id`, `type`. Either end may lie outside the catalogue."""
    triples: pd.DataFrame
    """`head`, `relation`, `tail`."""
    names: pd.DataFrame
    """`entity_id`, `label`. An entity's first row is its name and the others are aliases."""
    links: pd.DataFrame
    """`item_id`, `entity_id`, `kind`, `field`, as the user gave them. Empty: link the items by their text."""
    returns: pd.DataFrame = field(default_factory=partial(no_rows, *PAIR))
    """Every line of the pairs that had a return, with `units` negative for the return, and the cancelled lines, with
    `units` 0. An update needs them to count each return once, and to keep a cancelled order cancelled."""
    not_products: list[str] = field(default_factory=list)
    """The ids of postage, fees and discounts."""
    conventions: dict[str, dict[str, str]] = field(default_factory=dict)
    """For each table, what its cells showed of how they are written, such as the order of day and month. One night's
    rows may be too few to show it, so an update falls back on these."""

    def facts(self) -> dict[str, Any]:
        """These fields by name, without those of a subclass."""
        return {fact.name: getattr(self, fact.name) for fact in fields(Facts)}

    def with_links(self, links: pd.DataFrame | None) -> Self:
        """With the links that a model uses. A model without mined rules has None, and keeps no graph either."""
        if links is not None:
            return replace(self, links=links)
        graph = ("associations", "triples", "names", "links")
        return replace(self, **{name: getattr(self, name)[:0] for name in graph})


@dataclass(frozen=True, kw_only=True)
class Dataset(Facts):
    """Every table is present, perhaps empty, and sorted, so the order of the input's rows changes nothing."""

    interactions: pd.DataFrame
    """A row per purchase, repeats included: `user_id`, `item_id`, and only where the data has them `timestamp`
    (seconds), `order_id`, `position`, `quantity`, `rating`, `split`, `guest` and `utc_offset` (the seconds by which
    the order's own time zone is ahead). A guest's `user_id` is made up."""
    dislikes: pd.DataFrame
    """Rows rated as disliked, with the columns of `interactions`. Their items are in the catalogue."""
    browsing: pd.DataFrame
    """A row per view, cart event or wish, repeats included: `user_id`, `item_id`, `kind` (one of `BROWSING_KINDS`),
    and `timestamp`, `position` and `split` where the data has them. Their items are in the catalogue."""
    user_attributes: pd.DataFrame
    """`user_id`, `attribute`, `value`, `number`, as for items."""
    notes: list[str] = field(default_factory=list)
    """What was dropped or changed while reading, a sentence each."""
    sources: list[str] = field(default_factory=list)
    """Where each table came from, a line each."""
    unread: list[str] = field(default_factory=list)
    """The names of the dataset's files or tables that were not read."""
    prices: pd.DataFrame = field(default_factory=partial(no_rows, "item_id"))
    """`item_id`, `timestamp`, `number`: an item's usual price from that time on, if dated order lines give it."""
    queries: dict[str, str] = field(default_factory=dict)
    """For each table that reading joined from several, the query that it arrived at, as `data.sql` takes it."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "items", with_item_defaults(self.items))

    def __repr__(self) -> str:
        parts = {"interactions": self.interactions} | vars(self)
        tables = {name: table for name, table in parts.items() if isinstance(table, pd.DataFrame) and len(table)}
        return f"<Dataset: {', '.join(f'{len(table):,} {name}' for name, table in tables.items())}>"

    @property
    def ordered_items(self) -> pd.Series:
        """The distinct ids of the items that were bought or disliked."""
        return pd.concat([self.interactions["item_id"], self.dislikes["item_id"]]).drop_duplicates()


def low_rating(ratings: np.ndarray) -> float:
    """Two stars of five, on the scale of 5, 10 or 100 that the ratings are on. 0 if they are on none."""
    highest = np.nanmax(ratings, initial=0)
    return 0.4 * next((top for top in (5, 10, 100) if 2 < highest <= top), 0)


def low_ratings(ratings: np.ndarray) -> np.ndarray:
    """Which of all the ratings are `low_rating` or worse. 0 means "not rated"."""
    return (ratings > 0) & (ratings <= low_rating(ratings))


def with_item_defaults(items: pd.DataFrame) -> pd.DataFrame:
    """A catalogue with all the columns of `Dataset.items`. That of an older model lacks some."""
    defaults = {
        "parent_id": "",
        "available": True,
        "listing_status": lambda rows: rows["title"].mask(rows["title"] != "", "active"),
        "sold_out": lambda rows: ~rows["available"],
    }
    return items.assign(**{name: value for name, value in defaults.items() if name not in items})
