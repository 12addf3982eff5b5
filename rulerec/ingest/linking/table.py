"""The table of links: its columns and its counts."""

from collections.abc import Iterable
from typing import NamedTuple

import pandas as pd

from rulerec.data.dataset import Dataset

SAME = "same"
MENTIONS = "mentions"
NO_NAMES = "There are no names to link items to. Add an `entities` table, or a `kg` with labels."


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


def coverage_in_words(dataset: Dataset, links: pd.DataFrame) -> str:
    counts = coverage(dataset, links)
    share = f"{counts['linked']:,} of {counts['items']:,} items ({counts['linked'] / max(counts['items'], 1):.0%})"
    if dataset.names.empty and dataset.links.empty:
        return f"{share}. {NO_NAMES}"
    source = "by their text" if dataset.links.empty else "by the dataset's own links"
    return f"{share}, {source}: {counts['same']:,} are an entity and {counts['mentions']:,} mention one"
