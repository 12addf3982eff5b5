"""A dataset after reading: tidy tables with text ids, whatever the files looked like."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

BROWSING_KINDS = ("view", "cart", "wish")


def no_browsing() -> pd.DataFrame:
    return pd.DataFrame(columns=["user_id", "item_id", "kind"], dtype="str")


def no_prices() -> pd.DataFrame:
    return pd.DataFrame(columns=["item_id"], dtype="str")


@dataclass(frozen=True)
class Dataset:
    """Every table is present, perhaps empty, and sorted, so the order of the input's rows changes nothing."""

    interactions: pd.DataFrame
    """A row per purchase, repeats included: `user_id`, `item_id`, and only where the data has them `timestamp`
    (seconds), `order_id`, `position`, `quantity`, `rating`, `split`, `guest` and `utc_offset` (the seconds by which
    the order's own time zone is ahead). A guest's `user_id` is made up."""
    items: pd.DataFrame
    """`item_id`, `title`, `description`, `parent_id` (empty text if unknown) and `available`: the whole catalogue,
    sorted by id. Items that an update brings come after the others. `available` follows from two more columns:
    `sold_out`, and `listing_status`, which is `active`, `withdrawn` (a draft, hidden or archived), `removed` (missing
    from the products file) or empty (never listed)."""
    item_attributes: pd.DataFrame
    """`item_id`, `attribute`, `value`, `number`: a row per value. A measure has its bin in `value`, else NaN."""
    user_attributes: pd.DataFrame
    """`user_id`, `attribute`, `value`, `number`, as for items."""
    associations: pd.DataFrame
    """`item_id`, `other_item_id`, `type`. Either end may lie outside the catalogue."""
    triples: pd.DataFrame
    """`head`, `relation`, `tail`."""
    names: pd.DataFrame
    """`entity_id`, `label`. An entity's first row is its name and the others are aliases."""
    links: pd.DataFrame
    """`item_id`, `entity_id`, `kind`, `field`, as the user gave them. Empty: link the items by their text."""
    notes: list[str] = field(default_factory=list)
    """What was dropped or changed while reading, a sentence each."""
    dislikes: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=["user_id", "item_id"], dtype="str"))
    """Rows rated as disliked, with the columns of `interactions`. Their items are in the catalogue."""
    sources: list[str] = field(default_factory=list)
    """Where each table came from, a line each."""
    returns: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=["user_id", "item_id"], dtype="str"))
    """Every line of the pairs that had a return, with `units` negative for the return, and the cancelled lines, with
    `units` 0. An update needs them to count each return once, and to keep a cancelled order cancelled."""
    not_products: list[str] = field(default_factory=list)
    """The ids of postage, fees and discounts."""
    unread: list[str] = field(default_factory=list)
    """The names of the dataset's files or tables that were not read."""
    browsing: pd.DataFrame = field(default_factory=no_browsing)
    """A row per view, cart event or wish, repeats included: `user_id`, `item_id`, `kind` (one of `BROWSING_KINDS`),
    and `timestamp`, `position` and `split` where the data has them. Their items are in the catalogue."""
    conventions: dict[str, dict[str, str]] = field(default_factory=dict)
    """For each table, what its cells showed of how they are written, such as the order of day and month. One night's
    rows may be too few to show it, so an update falls back on these."""
    prices: pd.DataFrame = field(default_factory=no_prices)
    """`item_id`, `timestamp`, `number`: an item's usual price from that time on, if dated order lines give it."""
    queries: dict[str, str] = field(default_factory=dict)
    """For each table that reading joined from several, the query that it arrived at, as `data.sql` takes it."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "items", with_item_defaults(self.items))

    def __repr__(self) -> str:
        tables = {name: table for name, table in vars(self).items() if isinstance(table, pd.DataFrame) and len(table)}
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
