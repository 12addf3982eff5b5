"""The figures of docs/results.md: `python -m tests.benchmarks.accuracy [--seeds N] [CASE[:RIVAL,...] ...]`.

A case is a dataset and a way to test on it. A rival is the same model with one thing changed.
"""

import argparse
import os
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd

import rulerec
from rulerec.data.labelled import LabelledQueries
from rulerec.evaluation.metrics import ideal_gain, ndcg, paired_gain
from rulerec.evaluation.tasks import measure_tasks
from rulerec.ranking.baselines import Baselines
from rulerec.ranking.ranker import Filters, Ranker
from rulerec.settings.method import PrivacySettings

PHONES = "amazon-cellphones"
FILMS = "movielens-freebase"
RARE = 20
FEW_USERS = 50


def folder(name):
    return Path(os.environ["RULEREC_BENCH_DATA"]) / name


@cache
def read(name):
    return rulerec.read_dataset(folder(name))


def with_new_items(dataset):
    """One item in five, by a checksum of its id, has only test rows and no associations."""
    rows = dataset.interactions
    pairs = dataset.associations
    new = [item for item in rows["item_id"].unique() if zlib.crc32(item.encode()) % 5 == 0]
    rows = rows.assign(split=rows["split"].replace("test", "train").mask(rows["item_id"].isin(new), "test"))
    rows = rows[rows["user_id"].isin(rows["user_id"][rows["split"] == "train"])]
    touches_new = pairs[["item_id", "other_item_id"]].isin(new).any(axis=1)
    return replace(dataset, interactions=rows, associations=pairs[~touches_new])


def without_split(dataset):
    return replace(dataset, interactions=dataset.interactions.drop(columns="split"))


def cut_to(length):
    def cut(dataset):
        """Every user keeps so many rows besides their test rows, a fifth of them or one for validation."""
        rows = dataset.interactions
        known = rows[rows["split"] != "test"].sample(frac=1, random_state=0).groupby("user_id").head(length)
        known["split"] = np.where(known.groupby("user_id").cumcount() < max(length // 5, 1), "valid", "train")
        return replace(dataset, interactions=pd.concat([known, rows[rows["split"] == "test"]]).sort_index())

    return cut


def with_few_validation_users(dataset):
    rows = dataset.interactions
    is_valid = rows["split"] == "valid"
    few = rows["user_id"][is_valid].drop_duplicates().sample(FEW_USERS, random_state=0)
    split = rows["split"].mask(is_valid & ~rows["user_id"].isin(few), "train")
    return replace(dataset, interactions=rows.assign(split=split))


def without_associations(dataset):
    return replace(dataset, associations=dataset.associations[:0])


def without_graph(dataset):
    return replace(dataset, triples=dataset.triples[:0], links=dataset.links[:0], names=dataset.names[:0])


def ndcg_of(model, queries):
    lists = Ranker(model.reasons().scorer, Filters(10, queries.allowed, queries.repeats)).lists(queries)
    return ndcg(lists, queries.labels)


def on_test_rows(run):
    """NDCG@10 by user, as metrics.json counts it, among all items and among the rare and the new ones."""
    split = run.split = replace(run.split, given=True)  # no fit to publish
    known = split.train_and_valid
    tested = split.test.keep(((known.lengths > 0) & ~split.customers["guest"].to_numpy())[split.test.rows])
    sales = known.popularity
    figures = {}
    for name, allowed in {"all": None, "rare": (sales > 0) & (sales < RARE), "new": sales == 0}.items():
        queries = replace(LabelledQueries.of(known, tested, True, allowed), repeats=split.repeats(None))
        if len(queries):
            figures[name] = pd.Series(ndcg_of(run.trained.measured, queries), queries.histories.users)
    return figures


def on_every_task(run):
    """As `on_test_rows`, with the carts and pages of metrics.json. Each of those gives one figure for a seed."""
    figures = {"all": on_test_rows(run)["all"]}
    tasks = measure_tasks(run.trained.measured, run.split, Baselines(run.split.train_and_valid), run.settings.seed)
    return figures | {task: pd.Series([own["ndcg@10"]]) for task, own in tasks.items()}


def with_shortcuts(run):
    """As `on_test_rows`, with every shortcut of a large shop. A twentieth of the items are its bestsellers."""
    with (
        patch("rulerec.training.tuning.MOST_LINES_FOR_TRIALS", 0),
        patch("rulerec.data.folds.LINES_IN_ALL_FOLDS", 0),
        patch("rulerec.graph.evidence.PURCHASES_WALKED", 0),
        patch("rulerec.ranking.scorer.LARGEST_WHOLE_CATALOGUE", 0),
        patch("rulerec.ranking.scorer.BESTSELLERS", len(run.dataset.items) // 20),
    ):
        return on_test_rows(run)


def on_future(name):
    def measure(run):
        """NDCG@10 of the published lists, for every customer who bought later."""
        future = pd.read_csv(folder(name) / "future.csv.gz", dtype={"user_id": str, "item_id": str})
        model = run.trained.model
        figures = {"all": by_user(model.recommend(reasons=False), future)}
        if future["repeat"].any():
            figures["not repeats"] = by_user(model.recommend(repeats=False, reasons=False), future[~future["repeat"]])
        return figures

    return measure


def by_user(lists, bought):
    bought = bought[["user_id", "item_id"]].drop_duplicates()
    hits = lists.merge(bought)
    counts = bought.groupby("user_id").size()
    gains = (1 / np.log2(hits["rank"] + 1)).groupby(hits["user_id"]).sum()
    return gains.reindex(counts.index, fill_value=0) / ideal_gain(counts.to_numpy(), 10)


@dataclass(frozen=True)
class Case:
    dataset: str
    rivals: tuple[str, ...] = ()
    change: Callable = lambda dataset: dataset
    settings: dict = field(default_factory=dict)
    measure: Callable = on_test_rows


def tasks_apart(run):
    two = rulerec.Run(run.dataset, run.settings.changed({"training": {"variant": "two"}}))
    for stage in ("split", "links", "graph", "features", "selected", "tuned"):
        setattr(two, stage, getattr(run, stage))
    return two


def without_privacy(run):
    """No setting allows this."""
    privacy = PrivacySettings.model_construct(min_customers=1)
    return rulerec.Run(run.dataset, run.settings.model_copy(update={"privacy": privacy}))


RIVALS = {
    "two": tasks_apart,
    "no-graph": lambda run: rulerec.Run(without_graph(run.dataset), run.settings),
    "no-associations": lambda run: rulerec.Run(without_associations(run.dataset), run.settings),
    "no-browsing": lambda run: rulerec.Run(replace(run.dataset, browsing=run.dataset.browsing[:0]), run.settings),
    "no-privacy": without_privacy,
    "paper": lambda run: rulerec.Run(run.dataset, run.settings.changed({"preset": "paper"})),
}
BOTH = ("two", "no-graph")
CASES = {
    "retail-future": Case("online-retail/past", measure=on_future("online-retail")),
    "toys-future": Case("amazon-toys/past", measure=on_future("amazon-toys")),
    "grocery-future": Case("amazon-grocery/past", measure=on_future("amazon-grocery")),
    "coop-future": Case("coop-supermarket/past", measure=on_future("coop-supermarket")),
    "instacart-future": Case("instacart/past", measure=on_future("instacart")),
    "tmall-future": Case("tmall-browsing/past", ("no-browsing",), measure=on_future("tmall-browsing")),
    "grocery": Case("amazon-grocery/past", ("no-privacy",)),
    "grocery-shortcuts": Case("amazon-grocery/past", measure=with_shortcuts),
    "retail": Case("online-retail/past"),
    "retail-shortcuts": Case("online-retail/past", measure=with_shortcuts),
    "phones": Case(PHONES, ("two", "no-associations", "no-privacy")),
    "phones-few": Case(PHONES, ("two",), with_few_validation_users),
    "phones-new": Case(PHONES, (), with_new_items),
    "films": Case(FILMS, (*BOTH, "no-privacy", "paper")),
    "films-few": Case(FILMS, ("two",), with_few_validation_users),
    "films-next": Case(FILMS, BOTH, without_split, {"split": {"method": "leave_one_out"}}),
    "films-3": Case(FILMS, BOTH, cut_to(3)),
    "films-10": Case(FILMS, BOTH, cut_to(10)),
    "films-new": Case(FILMS, BOTH, with_new_items),
    "retail-tasks": Case("online-retail/past", ("two",), measure=on_every_task),
    "phones-tasks": Case(PHONES, ("two",), measure=on_every_task),
    "films-tasks": Case(FILMS, ("two",), measure=on_every_task),
    "steam": Case("steam-reviews"),
    "books": Case("facebook-books", ("no-graph",)),
    "yahoo": Case("yahoo-movies", ("no-graph",)),
}


def report(name, rivals, seeds):
    case = CASES[name]
    rivals = [rival for rival in rivals.split(",") if rival != "default"] if rivals else case.rivals
    results = {}
    for seed in range(seeds):
        run = rulerec.Run(case.change(read(case.dataset)), rulerec.Settings(seed=seed, **case.settings))
        for rival in ("default", *rivals):
            for items, users in case.measure(run if rival == "default" else RIVALS[rival](run)).items():
                results.setdefault((items, rival), []).append(users)

    by_seed = {key: pd.concat(users, axis=1) for key, users in results.items()}
    for (items, rival), table in sorted(by_seed.items()):
        line = f"{name:18}{items:12}{rival:16}{len(table):6} users  {table.mean().mean():.4f}"
        if seeds > 1:
            line += f" (SD between seeds {table.mean().std():.4f})"
        if rival != "default" and len(table) == 1:
            gains = by_seed[items, "default"].iloc[0].to_numpy() - table.iloc[0].to_numpy()
            line += f"  the default's gain {gains.mean():+.4f} (SD between seeds {gains.std(ddof=1):.4f})"
        elif rival != "default":
            differences = by_seed[items, "default"].mean(axis=1) - table.mean(axis=1)
            gain = paired_gain(differences.dropna().to_numpy(), seed=0)
            line += f"  the default's gain {gain.mean:+.4f} ({gain.low:+.4f} to {gain.high:+.4f})"
        print(line, flush=True)


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("cases", nargs="*", default=list(CASES))
    options = parser.parse_args(arguments)
    for case in options.cases:
        name, _, rivals = case.partition(":")
        report(name, rivals, options.seeds)


if __name__ == "__main__":
    main()
