"""Whether the catalogue of a new export agrees with the published one."""

from collections.abc import Callable, Iterator

import pandas as pd

from rulerec.data.cells import among
from rulerec.data.dataset import Dataset

MOST_CHANGED_ITEMS = 0.3
MANY_ITEMS = 5
MOST_REPRICING = 8
"""No sale multiplies or divides a price by more."""
_COUNTS: dict[str, tuple[Callable[[Dataset], int], float]] = {
    "items on sale": (lambda data: data.items["available"].sum(), MOST_CHANGED_ITEMS),
    "items on sale that anyone has bought": (lambda data: on_sale(data).index.isin(data.ordered_items).sum(), 0.9),
    "associations": (lambda data: len(data.associations), 0.5),
    "triples": (lambda data: len(data.triples), 0.5),
    "browsing events": (lambda data: len(data.browsing), 0.5),
}
"""How each is counted, and the share of it that may go."""


def catalogue_changes(published: Dataset, new: Dataset) -> Iterator[str]:
    """A season's new range replaces items, so those that stay are compared one by one and the rest by their number."""
    for noun, (counted, most_lost) in _COUNTS.items():
        count, new_count = counted(published), counted(new)
        if count - new_count > max(most_lost * count, min(MANY_ITEMS, count) - 1):
            yield f"Its {noun} fell from {count:,} to {new_count:,}."

    old, now = on_sale(published).align(on_sale(new), join="inner", axis=0)
    ids = old.index.to_series()
    attributes = published.item_attributes.dropna(subset="number").merge(
        new.item_attributes, on=["item_id", "attribute"]
    )
    ratios = attributes["number_y"] / attributes["number_x"]
    changes = {
        "are in no products file": (old["listing_status"] == "active") & (now["listing_status"] == ""),
        "have lost their titles, or have another item's": (now["title"] != old["title"])
        & ((now["title"] == "") | among(now["title"], old["title"][old["title"] != ""])),
        "have lost their attributes": among(ids, published.item_attributes["item_id"])
        & ~among(ids, new.item_attributes["item_id"]),
        f"have a price or another measure that changed over {MOST_REPRICING}-fold": among(
            ids, attributes["item_id"][(ratios > MOST_REPRICING) | (ratios < 1 / MOST_REPRICING)]
        ),
    }
    for change, marks in changes.items():
        if marks.sum() > max(MOST_CHANGED_ITEMS * len(ids), min(MANY_ITEMS, len(ids)) - 1, 0):
            yield f"{marks.sum():,} of {len(ids):,} items on sale {change}."


def on_sale(dataset: Dataset) -> pd.DataFrame:
    return dataset.items[dataset.items["available"]].set_index("item_id")
