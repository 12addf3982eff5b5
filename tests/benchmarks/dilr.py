"""DILR on simulated multi-hop questions, and on Amazon's gift cards with some items' associations hidden."""

import argparse
import os
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer

from rulerec import Run, Settings, read_dataset
from rulerec.data.labelled import LabelledQueries
from rulerec.evaluation.metrics import paired_gain
from rulerec.logic.dilr import Dilr, infer_associations
from rulerec.logic.dilr.catalogue import NEIGHBOURS
from rulerec.settings.data import DataSettings
from rulerec.settings.dilr import DilrSettings
from tests.benchmarks.accuracy import ndcg_of
from tests.logic.dilr.stories import accuracy, make_questions, overlap_accuracy

TOP = 10


def stories(seeds, encoder):
    print("Accuracy on 1,000 new simulated questions, after training on 2,000; chance is 0.2")
    for needed in (1, 2, 3):
        train = make_questions(needed, 2000, seed=0)
        test = make_questions(needed, 1000, seed=2)
        print(f"{needed}-hop questions, word overlap: {overlap_accuracy(test):.3f}")
        for hops in range(1, needed + 1):
            start = time.process_time()
            models = [Dilr.fit(train, DilrSettings(hops=hops, encoder=encoder), seed) for seed in range(seeds)]
            figures = " ".join(f"{accuracy(model, test):.3f}" for model in models)
            print(f"{needed}-hop questions, hops = {hops}: {figures} ({(time.process_time() - start) / seeds:.0f} s)")


def read_gift_cards():
    folder = Path(os.environ["RULEREC_BENCH_DATA"]) / "amazon-giftcards-raw"
    return read_dataset(folder, DataSettings(unreviewed_products=True))


def gift_cards(seeds, encoder):
    dataset = read_gift_cards()
    ids = dataset.items["item_id"]
    known = dataset.associations
    hidden = np.random.default_rng(0).permutation(ids.to_numpy())[: len(ids) // 5]
    touched = known["item_id"].isin(hidden) | known["other_item_id"].isin(hidden)
    visible = replace(dataset, associations=known[~touched])
    asked = known[known["item_id"].isin(hidden) & known["other_item_id"].isin(ids)]
    truth = asked.groupby(["item_id", "type"])["other_item_id"].agg(set)
    print(f"{len(hidden)} of {len(ids)} items hidden; {len(truth)} lists to rank")

    for name, rankings in baselines(visible, truth.index).items():
        print(f"{name}: {measure(rankings, truth)}")
    for hops, runs in ((1, 1), (2, seeds)):
        for seed in range(runs):
            start = time.process_time()
            settings = DilrSettings(hops=hops, encoder=encoder, per_item=TOP, min_score=0)
            inferred = infer_associations(visible, settings, seed)
            figures = measure(inferred.groupby(["item_id", "type"])["other_item_id"].agg(list), truth)
            print(f"DILR, hops = {hops}, seed {seed}: {figures} ({time.process_time() - start:.0f} s)")


def baselines(dataset, asked):
    ids = pd.Index(dataset.items["item_id"])
    vectors = TfidfVectorizer().fit_transform(dataset.items["title"] + " " + dataset.items["description"])
    likeness = (vectors @ vectors.T).toarray()
    edges = {}
    for kind, pairs in dataset.associations.groupby("type"):
        ends = np.stack([ids.get_indexer(pairs["item_id"]), ids.get_indexer(pairs["other_item_id"])])
        ends = ends[:, (ends >= 0).all(0)]
        edges[kind] = sparse.csr_array((np.ones(ends.shape[1]), tuple(ends)), shape=likeness.shape)

    def votes(item, kind):
        guides = np.flatnonzero(edges[kind].sum(1))
        nearest = guides[np.argsort(-likeness[item, guides], kind="stable")[:NEIGHBOURS]]
        return likeness[item, nearest] @ edges[kind][nearest]

    def ranking(score, item_id, kind):
        order = ids[np.argsort(-score(ids.get_loc(item_id), kind), kind="stable")]
        return order.drop(item_id)[:TOP].tolist()

    scorers = {
        "TF-IDF similarity": lambda item, kind: likeness[item],
        "Popularity": lambda item, kind: edges[kind].sum(0),
        "Votes of TF-IDF neighbours": votes,
    }
    return {name: {key: ranking(score, *key) for key in asked} for name, score in scorers.items()}


def measure(rankings, truth):
    """Means over every hidden list, with their standard errors. A list with no ranking counts as 0."""
    discounts = 1 / np.log2(np.arange(TOP) + 2)
    rows = []
    for key, right in truth.items():
        hits = [place for place, other in enumerate(rankings.get(key, [])) if other in right]
        rows.append((discounts[hits].sum() / discounts[: len(right)].sum(), len(hits) / len(right)))
    table = pd.DataFrame(rows, columns=[f"NDCG@{TOP}", f"recall@{TOP}"])
    return ", ".join(f"{name} {column.mean():.3f} ± {column.sem():.3f}" for name, column in table.items())


def recommendations(seeds, encoder):
    """Half of the gift cards lose their associations, and half of those their purchases too. Each is new once."""
    dataset = read_gift_cards()
    ids = np.random.default_rng(0).permutation(dataset.items["item_id"].to_numpy())
    known = dataset.associations
    rows = dataset.interactions
    is_last = rows["timestamp"] == rows.groupby("user_id")["timestamp"].transform("max")
    is_last &= rows.groupby("user_id")["timestamp"].transform("nunique") > 1
    figures = []
    for hidden in np.array_split(ids, 2):
        touched = known["item_id"].isin(hidden) | known["other_item_id"].isin(hidden)
        inferred = infer_associations(replace(dataset, associations=known[~touched]), DilrSettings(encoder=encoder), 0)
        for new in np.array_split(hidden, 2):
            is_test = rows["item_id"].isin(new) | is_last
            marked = replace(dataset, interactions=rows.assign(split=np.where(is_test, "test", "train")))
            without = replace(marked, associations=known[~touched])
            runs = {
                "title words": Run(without),
                "with DILR": Run(without, Settings(graph={"inferred_associations": True})),
                "with the true associations": Run(marked),
            }
            runs["with DILR"].inferred = inferred
            for name, run in runs.items():
                run.tuned = runs["title words"].tuned
                for group, items in (("new", new), ("sold", np.setdiff1d(hidden, new))):
                    figures.append(ndcg_among(run, items).assign(group=group, arm=name))
            rules = runs["with DILR"].recommendations.rules
            print("Inferred rules:", rules["rule"][rules["rule"].str.contains("inferred")].tolist(), flush=True)

    for group, found in pd.concat(figures).groupby("group"):
        by_user = found.pivot_table("ndcg", "user", "arm")
        for name, values in by_user.items():
            gain = paired_gain((values - by_user["title words"]).to_numpy(), 0)
            interval = f"{gain.mean:+.3f} ({gain.low:+.3f} to {gain.high:+.3f})"
            print(f"{group} cards, {name}: NDCG@10 {values.mean():.3f}, gain {interval}, {len(values)} users")


def ndcg_among(run, items):
    """For each customer with a history and a test purchase among `items`, ranking those of them that anyone bought."""
    split = run.split
    allowed = np.isin(split.items.ids, items) & (split.everything.popularity > 0)
    protocol = LabelledQueries.of(split.train_and_valid, split.test, repeats=False, allowed=allowed)
    protocol = protocol.take(np.flatnonzero(protocol.histories.lengths))
    figures = ndcg_of(run.trained.measured, protocol)
    return pd.DataFrame({"user": protocol.histories.users, "ndcg": figures})


def main():
    parts = {"stories": stories, "gift-cards": gift_cards, "recommendations": recommendations}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--encoder")
    arguments = parser.parse_args()
    for name, run in parts.items():
        if arguments.only in (None, name):
            run(arguments.seeds, arguments.encoder)


if __name__ == "__main__":
    main()
