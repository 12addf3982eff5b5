"""Measures carts and product pages on held-out data, beside the textbook rules."""

from dataclasses import replace
from typing import Any

import numpy as np

from rulerec.data.splits import Split
from rulerec.evaluation.metrics import K, paired_gain, user_metrics
from rulerec.model.recommender import Recommender
from rulerec.ranking.baselines import Baselines
from rulerec.ranking.pages import page_rankers, rank_pages
from rulerec.ranking.ranker import Filters, Ranker
from rulerec.ranking.scorer import Scorer
from rulerec.tasks import PAGES, TASKS
from rulerec.tasks.task import FEWEST_QUERIES, Draw, Task

MOST_QUERIES = 1_000
RAREST_SHARE = 0.25


def measure_tasks(model: Recommender, split: Split, baselines: Baselines, seed: int) -> dict[str, dict[str, Any]]:
    """The `tasks` of metrics.json, for a model that has not seen the test rows. Each needs enough queries."""
    tasks = {name: _measure(model, task, split, baselines, seed) for name, task in TASKS.items() if task.baselines}
    return {name: figures for name, figures in tasks.items() if figures}


def _measure(model: Recommender, task: Task, split: Split, baselines: Baselines, seed: int) -> dict[str, Any]:
    draw = Draw(split.test, MOST_QUERIES, bool(model.settings.recommend.repeats), np.random.default_rng(seed), "test")
    (queries,), snapshot, _, protocol = task.pose(replace(model.snapshot), draw)
    if len(queries) < FEWEST_QUERIES:
        return {}
    filters = Filters(K, None, queries.repeats)
    scorers = {name: Scorer(own, model.weights[name], snapshot) for name, own in TASKS.items()}
    barred = scorers[task.name].barred
    if task.is_page:
        rankers = page_rankers({name: scorers[name] for name in PAGES}, filters)
        lists = rank_pages(rankers, model.assortment.twins, queries.histories, queries.labels)[task.name].items
    else:
        lists = Ranker(scorers[task.name], filters, barred).lists(queries)
    ours = user_metrics(lists, queries.labels)
    # The baselines obey the same limits on kinds, or the comparison would measure only those.
    theirs = {
        name: user_metrics(Ranker(getattr(baselines, name), filters, barred).lists(queries), queries.labels)
        for name in task.baselines
    }
    buyers = queries.histories.weights("last") @ snapshot.histories.popularity
    is_rare = buyers <= np.quantile(buyers, RAREST_SHARE)
    return {
        "protocol": protocol,
        "queries": len(queries),
        **ours.mean().to_dict(),
        "baselines": {name: figures.mean().to_dict() for name, figures in theirs.items()},
        "best_baseline": max(theirs, key=lambda name: theirs[name]["ndcg@10"].mean()),
        "ndcg@10_gain_over": {
            name: paired_gain((ours - figures)["ndcg@10"].to_numpy(), seed)._asdict()
            for name, figures in theirs.items()
        },
        "rarest_items": {
            name: float(figures["ndcg@10"][is_rare].mean()) for name, figures in {"model": ours, **theirs}.items()
        },
    }
