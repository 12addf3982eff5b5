"""The table of links: its columns and its counts."""

from collections.abc import Iterable
from typing import NamedTuple

import pandas as pd

from rulerec.data.dataset import Dataset

SAME = "same"
MENTIONS = "mentions"


class ItemLink(NamedTuple):
    item_id: str
    entity_id: str
    kind: str
    field: str
    mention: str
    confidence: float
    evidence: str


def link_table(links: Iterable[ItemLink]) -> pd.DataFrame:
    return pd.DataFrame(sorted(links), columns=ItemLink._fields).astype(ItemLink.__annotations__)


def coverage(dataset: Dataset, links: pd.DataFrame) -> dict[str, int]:
    """Count the catalogue's items: all, those with any link, and those with a link of each kind."""
    items = {"items": dataset.items, "linked": links} | {
        kind: links[links["kind"] == kind] for kind in (SAME, MENTIONS)
    }
    return {name: rows["item_id"].nunique() for name, rows in items.items()}
