"""NCR and NS-ICF, each under its paper's protocol."""

import argparse
import os
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from scipy import sparse, stats
from sklearn.linear_model import LogisticRegression

import rulerec
from rulerec.backbones.logic.examples import draw_unbought
from rulerec.backbones.logic.nsicf.conditions import binarise
from rulerec.backbones.loop import Fit
from rulerec.backbones.registry import backbone_class, create_backbone
from rulerec.data.splits import split_dataset
from rulerec.evaluation.metrics import paired_gain, user_metrics
from rulerec.support.matrices import top_k
from rulerec.training.tuning import backbone_inputs
from tests.backbones.logic.planted import is_recovered, planted_frames
from tests.backbones.logic.training import trained

NCR_VARIANTS = {
    "default": {},
    "weight 0.1": {"logic_weight": 0.1},
    "weight 0": {"logic_weight": 0},
    "implicit": {"feedback": "implicit"},
    "equivalent": {"clause": "equivalent"},
    "reversed": {"clause": "reversed"},
}
TEST_DRAWS = 5


def read(name):
    return rulerec.read_dataset(Path(os.environ["RULEREC_BENCH_DATA"]) / name)


def fitted(dataset, split, changes, validate):
    """A model trained on the train rows alone and stopped by `validate`, with a note of what that took."""
    start = time.process_time()
    settings = rulerec.Settings.from_values(changes)
    model = create_backbone(backbone_inputs(dataset, split), settings, backbone_class(settings).l2_choices[0])
    model.prepare(split.train, np.random.default_rng(settings.seed))
    epochs = settings.training.epochs or model.epochs
    curve = Fit(model, settings.model, settings.seed).run(epochs, lambda: validate(model.frozen()))
    return model.frozen(), f"epoch {curve.best[0]}, valid {curve.best[1]:.4f}, {time.process_time() - start:.0f} CPU s"


def ncr(variants=("default",)):
    """The authors' protocol: one liked item against 100 that the user never liked, after the events before it."""
    dataset = read("ncr-ml100k")
    split = split_dataset(dataset, rulerec.Settings().split, 0)
    ever_liked = (split.train_and_valid.bought + split.test.bought).toarray() > 0

    def sampled(model, known, held, seed):
        rows = np.flatnonzero(held.lengths)
        known = known.take(rows)
        held = held.take(rows)
        order = np.where(ever_liked[rows], -np.inf, np.random.default_rng(seed).random(ever_liked[rows].shape))
        items = np.column_stack([top_k(order, 100).items, held.bought.indices])  # the last loses a tie
        return user_metrics(np.take_along_axis(items, top_k(model.scores(known, items), 10).items, axis=1), held)

    def validate(model):
        return sampled(model, split.train, split.valid, TEST_DRAWS)["ndcg@5"].mean()

    laws = {}
    purchases = np.flatnonzero(split.train.liked)[::20]
    negatives = draw_unbought(split.train, split.train.rows[purchases], 1, np.random.default_rng(0))
    for name in variants:
        model, note = fitted(dataset, split, {"model": "ncr", "ncr": NCR_VARIANTS[name]}, validate)
        users = sum(sampled(model, split.train_and_valid, split.test, seed) for seed in range(TEST_DRAWS)) / TEST_DRAWS
        columns = ["ndcg@5", "ndcg@10", "hit_rate@5", "hit_rate@10"]
        figures = ", ".join(f"{key} {users[key].mean():.3f} ± {users[key].sem():.3f}" for key in columns)
        print(f"{name}: {figures} ({note})", flush=True)
        model.module.learn_from(split.train)
        vectors = torch.cat(model.module.examples(purchases, purchases, negatives)[1], dim=1)
        laws[name] = {law: cosine.item() for law, cosine in model.module.logic.laws(vectors).items()}
    print(pd.DataFrame(laws).round(2).to_string())


def ncr_variants():
    ncr(NCR_VARIANTS)


def user_aucs(scores, positive, negative):
    """The AUC of each user who has both kinds of item. A tie counts as half."""
    ranks = stats.rankdata(np.where(positive | negative, scores, np.inf), axis=1)
    right = positive.sum(axis=1)
    wrong = negative.sum(axis=1)
    both = right * wrong > 0
    return ((ranks * positive).sum(axis=1) - right * (right + 1) / 2)[both] / (right * wrong)[both]


def regression_scores(conditions, histories, negatives, with_ids, strength):
    """Logistic regression on the conditions that NS-ICF's rules are made of, and on the same kind of rows."""
    unbought = draw_unbought(histories, histories.rows, negatives, np.random.default_rng(0))
    items = np.column_stack([histories.items, unbought]).ravel()
    labels = np.pad(histories.liked[:, None], ((0, 0), (0, negatives))).ravel()
    sides = [sparse.csr_array(side.holds[:-1].numpy().astype(float)) for side in conditions]
    if with_ids:
        sides = [sparse.hstack([side, sparse.eye_array(side.shape[0])], format="csr") for side in sides]
    features = sparse.hstack([sides[0][histories.rows.repeat(1 + negatives)], sides[1][items]], format="csr")
    weights = LogisticRegression(C=strength, max_iter=1000).fit(features, labels).coef_[0]
    return (sides[0] @ weights[: sides[0].shape[1]])[:, None] + sides[1] @ weights[sides[0].shape[1] :]


def nsicf():
    dataset = read("movielens-freebase")
    print("Purchases against the items that the user has no row with")
    compare_aucs(dataset, negatives=3)
    print("Ratings of 4 and 5 against lower ones, among the user's own rows")
    rows = dataset.interactions
    compare_aucs(replace(dataset, interactions=rows.query("rating >= 4"), dislikes=rows.query("rating < 4")), 0)


def planted():
    for seed in range(10):
        frames = planted_frames(seed)
        model, _ = trained({"model": "nsicf", "seed": seed}, 6, **frames)
        rules = model.own_rules().sort_values("weight", ascending=False)
        recovered = is_recovered(rules, frames["users"].merge(frames["items"], how="cross"))
        print(f"seed {seed}: {recovered=}", *(f"{r.weight:+.1f} {r.rule}" for r in rules.itertuples()), sep="\n    ")


def compare_aucs(dataset, negatives):
    split = split_dataset(dataset, rulerec.Settings().split, 0)

    def events(histories):
        return replace(histories, liked=np.ones_like(histories.liked)).bought.toarray() > 0

    def aucs(scores, held, known):
        liked = held.bought.toarray() > 0
        return user_aucs(scores, liked, ~(events(known) | liked) if negatives else events(held) & ~liked)

    def valid(scores):
        return aucs(scores, split.valid, split.train).mean()

    scores = {}
    catalogue = np.arange(len(split.items))
    changes = {"model": "nsicf", "nsicf": {"negatives": negatives}}
    model, note = fitted(dataset, split, changes, lambda model: valid(model.scores(split.train, catalogue)))
    print(f"{len(model.own_rules())} rules, {note}")
    scores["nsicf"] = model.scores(split.train, catalogue)
    common = (model.own_contributions(split.train.take([row]), catalogue[None]) for row in range(len(split.train)))
    scores["its rules alone"] = np.concatenate([parts.sum(axis=2) for parts in common])
    conditions = [
        binarise(dataset.user_attributes, split.users, set()),
        binarise(dataset.item_attributes, split.items, set()),
    ]
    for name, with_ids in (("regression", False), ("regression with ids", True)):
        trials = (regression_scores(conditions, split.train, negatives, with_ids, c) for c in (0.01, 0.1, 1))
        scores[name] = max(trials, key=valid)
    tested = {name: aucs(values, split.test, split.train_and_valid) for name, values in scores.items()}
    for name, values in tested.items():
        gain = paired_gain(values - tested["regression"], 0)
        figures = f"valid AUC {valid(scores[name]):.3f}, test AUC {values.mean():.3f}"
        print(f"{name}: {figures}, gain {gain.low:+.3f} to {gain.high:+.3f}, {len(values)} users")


def main():
    parts = {part.__name__: part for part in (ncr, ncr_variants, nsicf, planted)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parts[parser.parse_args().part]()


if __name__ == "__main__":
    main()
