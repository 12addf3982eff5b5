"""Measures carts and product pages on held-out data, beside the cosine of co-purchases."""

from typing import Any

import numpy as np

from rulerec.data.histories import Histories
from rulerec.data.splits import Split
from rulerec.evaluation.baselines import CoPurchase
from rulerec.evaluation.metrics import paired_gain, user_metrics
from rulerec.evaluation.protocols import K
from rulerec.evaluation.task_queries import FEWEST_QUERIES, cart_queries, page_queries
from rulerec.model.recommender import Recommender
from rulerec.ranking.pages import PageScoring, rank_pages
from rulerec.ranking.ranking import rank_candidates
from rulerec.rules.rule_set import PAGES, Page
from rulerec.rules.starting_terms import label_relations

MOST_QUERIES = 1_000
FROM_PURCHASES = {
    "complement": "things of another kind that were bought with the item, or after it, in the test rows",
    "alternative": "things of the item's own kind that its buyers went on to, in the test rows",
}
FROM_VISITS = "things that were viewed in the same visit as the item, in the test rows"


def measure_tasks(model: Recommender, split: Split, seed: int) -> dict[str, dict[str, Any]]:
    """The `tasks` of metrics.json, for a model that has not seen the test rows.

    A task with too few queries is left out.
    """
    baseline = CoPurchase(split.train_and_valid)
    tasks = {"cart": _measure_cart(model, split, baseline, seed)}
    for page in reversed(PAGES):
        tasks[page] = _measure_page(model, page, split, baseline, seed)
    return {task: figures for task, figures in tasks.items() if figures}


def _measure_cart(model: Recommender, split: Split, baseline: CoPurchase, seed: int) -> dict[str, Any]:
    if not split.test.has_baskets:
        return {}
    repeats = bool(model.settings.recommend.repeats)
    queries = cart_queries(split.train_and_valid, split.test, repeats, MOST_QUERIES, np.random.default_rng(seed))
    if len(queries) < FEWEST_QUERIES:
        return {}
    protocol = "the rest of a test order, given one to four of its items; half of them as a visitor's cart"
    lists = queries.lists(model.tasks.scorer("cart"))
    return _figures(protocol, lists, queries.lists(baseline), queries.relevant, seed)


def _measure_page(model: Recommender, page: Page, split: Split, baseline: CoPurchase, seed: int) -> dict[str, Any]:
    assortment = model.assortment
    queries, hiding = page_queries(
        model.tasks.scorer(page), page, split.test, assortment.kinds, "test", MOST_QUERIES, seed
    )
    if len(queries) < FEWEST_QUERIES:
        return {}
    scorings = {}
    for kind in PAGES:
        rules = model.tasks.scorer(kind).rules
        assert rules is not None
        scorings[kind] = PageScoring(hiding.with_rules(rules), assortment, kind)
    lists = rank_pages(scorings, queries.histories, K)[page].items

    # The baseline obeys the same limits on kinds, or the comparison would measure only those.
    near, cosines = baseline.neighbours(queries.histories.items)
    near = np.where(scorings[page].barred(queries.histories.items, near.clip(0)), -1, near)
    by_cosine = rank_candidates(cosines, near, K, queries.relevant).items

    protocol = FROM_VISITS if page == "alternative" and split.test.visits.has_baskets else FROM_PURCHASES[page]
    if hiding.rules is not None and not hiding.rules.by_kind:
        names = ", ".join(label_relations(hiding.walked_graph, page))
        protocol = f"the shop's own lists ({names}), hidden, for items whose lists were not trained on"
    return _figures(protocol, lists, by_cosine, queries.relevant, seed)


def _figures(protocol: str, lists: np.ndarray, by_cosine: np.ndarray, answers: Histories, seed: int) -> dict[str, Any]:
    ours = user_metrics(lists, answers)
    theirs = user_metrics(by_cosine, answers)
    return {
        "protocol": protocol,
        "queries": len(answers),
        **ours.mean().to_dict(),
        "baselines": {"co_purchase": theirs.mean().to_dict()},
        "ndcg@10_gain_over": {"co_purchase": paired_gain((ours - theirs)["ndcg@10"].to_numpy(), seed)._asdict()},
    }
