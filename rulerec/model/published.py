"""What a run publishes from a model: every customer's list, every item's related items, the rules and patterns."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from rulerec.data.dataset import Dataset
from rulerec.explain.patterns import find_patterns
from rulerec.model.answers import as_frame, list_columns
from rulerec.model.lists import ProductPages
from rulerec.model.queries import Query, Request
from rulerec.model.recommender import Recommender
from rulerec.model.rule_sheet import rule_sheet
from rulerec.model.storage import coefficients
from rulerec.shards import map_shards, slices
from rulerec.tasks import PAGES

CUSTOMERS_PER_BLOCK = 2**17
ITEMS_PER_BLOCK = 1024


@dataclass(frozen=True)
class Recommendations:
    lists: pd.DataFrame = field(metadata={"file": "recommendations"})
    rules: pd.DataFrame
    """The rows of rules.csv."""
    related: pd.DataFrame
    patterns: pd.DataFrame
    coefficients: pd.DataFrame
    mined_rules: pd.DataFrame = field(default_factory=pd.DataFrame)
    """The rows of mined_rules.csv. A model alone does not know them."""


def recommend(model: Recommender, disabled: Iterable[str] = ()) -> Recommendations:
    """All that a run publishes from `model`. The user's `disabled` rules stay in the sheet."""
    patterns = find_patterns(model.assortment, model.wording, model.histories)
    lists, related, added = lists_and_related(model)
    return Recommendations(lists, rule_sheet(model, added, disabled), related, patterns, coefficients(model.weights))


def lists_and_related(model: Recommender) -> tuple[pd.DataFrame, pd.DataFrame, dict[str, np.ndarray]]:
    """The rows of recommendations.parquet and of related.parquet, and by task what each term adds to a listed item."""
    model.send_to_workers()
    request = model.resolve(Query(k=model.settings.recommend.k))
    related, added = _related_items(model, request.filters.k)
    # The lists are the largest result, so they come last. Reasons take far less memory in a table than as Python's
    # strings, so a table is made of each block.
    blocks = [_lists_of(model, request, rows) for rows in slices(max(len(request.user_ids), 1), CUSTOMERS_PER_BLOCK)]
    tables, sums = zip(*blocks, strict=True)
    lists = pd.concat(tables, ignore_index=True)
    return lists, related, added | {request.task: np.sum(sums, axis=0) / max(len(lists), 1)}


def _lists_of(model: Recommender, request: Request, rows: slice) -> tuple[pd.DataFrame, np.ndarray]:
    """The lists of some of the request's customers, and the sum of their `Listed.added`."""
    request = replace(request, user_ids=request.user_ids[rows], histories=request.histories.take(rows))
    lists = model.lists(request)
    return as_frame(list_columns(model, request, lists)), lists.added.sum(axis=0, dtype=float)


def _related_items(model: Recommender, k: int) -> tuple[pd.DataFrame, dict[str, np.ndarray]]:
    blocks = [np.arange(block.start, block.stop) for block in slices(len(model.items), ITEMS_PER_BLOCK)]
    # A copy ranks them, so that its memory is freed afterwards.
    pages = Recommender(*model.stored).pages(model.resolver.filters(Query(k=k)))
    tables, sums = zip(*map_shards(_related_block, pages, blocks, "Product pages"), strict=True)
    table = pd.concat(tables, ignore_index=True)
    for column in "item_id", "other_item_id":
        table[column] = model.items.named(table[column])
    sizes = table["kind"].value_counts()
    return table, {page: sum(block[page] for block in sums) / sizes.get(page, 1) for page in PAGES}


def _related_block(pages: ProductPages, items: np.ndarray) -> tuple[pd.DataFrame, dict[str, np.ndarray]]:
    """With positions in place of ids."""
    tables = []
    lists = pages.of(items, tuple(PAGES))
    for page, own in lists.items():
        rows, ranks = np.nonzero(own.items >= 0)
        columns = {
            "item_id": items[rows],
            "kind": page,
            "rank": ranks + 1,
            "other_item_id": own.items[rows, ranks],
            "score": own.scores[rows, ranks],
            "reason": own.reasons[rows, ranks],
            "evidence": own.evidence[rows, ranks],
        }
        tables.append(pd.DataFrame(columns).astype(dict.fromkeys(["kind", "reason", "evidence"], "str")))
    added = {page: own.added.sum(axis=0) for page, own in lists.items()}
    return pd.concat(tables).sort_values("item_id", kind="stable"), added


def with_test_purchases_marked(lists: pd.DataFrame, dataset: Dataset) -> pd.DataFrame:
    """If the data came with its split, the lists gain `held_out`: whether the customer bought it in the test rows."""
    rows = dataset.interactions
    if "split" not in rows:
        return lists
    tested = rows.loc[rows["split"] == "test", ["user_id", "item_id"]].drop_duplicates()
    found = lists[["user_id", "item_id"]].merge(tested, how="left", indicator=True)["_merge"]
    return lists.assign(held_out=(found == "both").to_numpy())
