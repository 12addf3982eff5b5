"""The carts and product pages of docs/results.md: `python -m tests.benchmarks.slots [--seeds N] [CASE ...]`.

A folder holds `past/`, which is all that a model sees, and the files that score it.
"""

import argparse
import zlib
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd

import rulerec
from rulerec.evaluation.metrics import ideal_gain
from rulerec.model.queries import Listing, Query
from rulerec.ranking.ranker import Filters, Ranker
from tests.benchmarks.accuracy import PHONES, folder, read


def table(name, file):
    return pd.read_csv(folder(name) / file, dtype=str)


def mean_ndcg(lists, wanted):
    """`wanted` has a set of ids for each list."""
    gains = [
        sum(1 / np.log2(rank + 2) for rank, item in enumerate(listed[:10]) if item in labels)
        for listed, labels in zip(lists, wanted, strict=True)
    ]
    return gains / ideal_gain(np.array([*map(len, wanted)]), 10)


def answered(model, requests):
    return [[row["item_id"] for row in rows] for rows in model.answer(requests)]


def pages(model, items, kind, k=10, fill=True):
    return answered(model, [model.resolver.page_request(item, kind, Listing(k=k), fill) for item in items])


def by_confidence(model, carts):
    """The textbook rule, with no limit on kinds and no privacy."""
    ranker = Ranker(model.baselines.confidence, Filters())
    histories = (model.resolve(Query(cart=cart, unknown="fallback")).histories for cart in carts)
    return [[*model.items.ids[ranker.rank(history).items[0]]] for history in histories]


def carts(name, model):
    """A later order is cut into a cart and the rest."""
    lines = table(name, "carts.csv.gz")
    cart, rest = (
        lines[lines["in_cart"] == side].groupby("order_id")["item_id"].agg(list) for side in ("True", "False")
    )
    wanted = rest.map(set).tolist()
    users = lines.groupby("order_id")["user_id"].first()

    def asked(whom):
        queries = (Query(users=user, cart=items, unknown="fallback", reasons=False) for user, items in whom)
        return mean_ndcg(answered(model, [*map(model.resolve, queries)]), wanted).mean()

    return {
        "a visitor's cart": asked((None, items) for items in cart),
        "a customer's cart": asked(zip([None if pd.isna(user) else user for user in users], cart, strict=True)),
        "carts by confidence": mean_ndcg(by_confidence(model, cart), wanted).mean(),
    }


def complements(name, model):
    """Against what each item's later orders held in other categories. Each item counts once."""
    lines = table(name, "carts.csv.gz")[["order_id", "item_id"]].merge(table(name, "categories.csv.gz"))
    pairs = lines.merge(lines, on="order_id", suffixes=("", "_mate")).query("category != category_mate")
    mates = pairs.groupby(["item_id", "order_id"])["item_id_mate"].agg(set).droplevel("order_id")
    items = mates.index.unique()

    def scored(lists):
        lists = pd.Series(lists, items)[mates.index]
        return pd.Series(mean_ndcg(lists, mates), mates.index).groupby("item_id").mean().mean()

    figures = {}
    for label, fill in ("complements", True), ("complements without fill", False):
        lists = pages(model, items, "complement", fill=fill)
        commonest = pd.Series([listed[:4] for listed in lists]).explode().value_counts().max()
        figures |= {label: scored(lists), f"{label}, pages of the commonest": commonest / len(items)}
    return figures


def share_alike(model, groups, items, kind):
    lists = pages(model, items, kind, k=5)
    alike = [sum(groups.get(other) == groups[item] for other in own) for item, own in zip(items, lists, strict=True)]
    return np.mean(alike) / 5


def categories(name, model):
    groups = table(name, "categories.csv.gz").set_index("item_id")["category"]
    return {"alternatives in the category": share_alike(model, dict(groups), groups.index, "alternative")}


def kinds(name, model):
    labels = table(name, "kinds.csv")
    groups = dict(labels[["item_id", "kind"]].to_numpy())
    asked = labels["item_id"][labels["asked"] == "True"]
    return {f"{kind}s of its kind": share_alike(model, groups, asked, kind) for kind in ("alternative", "complement")}


def is_hidden(ids):
    return ids.map(lambda item: zlib.crc32(item.encode()) % 10 == 0)


def without_some_lists():
    """One item in ten, by a checksum of its id, loses all its associations."""
    pairs = read(PHONES).associations
    return replace(read(PHONES), associations=pairs[~is_hidden(pairs["item_id"]) & ~is_hidden(pairs["other_item_id"])])


def hidden_lists(name, model):
    pairs = read(name).associations
    pairs = pairs[is_hidden(pairs["item_id"]) & pairs[["item_id", "other_item_id"]].isin(model.items.ids).all(axis=1)]
    figures = {}
    for kind, listing in ("alternative", "also_viewed"), ("complement", "bought_together"):
        wanted = pairs[pairs["type"] == listing].groupby("item_id")["other_item_id"].agg(set)
        figures[f"{kind}s against {listing}"] = mean_ndcg(pages(model, wanted.index, kind), wanted).mean()
    return figures


def past(name, *ignored):
    return rulerec.read_dataset(folder(name) / "past", rulerec.Settings(data={"ignore_columns": [*ignored]}).data)


CASES = {
    "retail": ("online-retail", past, (carts, kinds)),
    "apple": ("apple-reseller", past, (carts, complements)),
    "bakery": ("bakery", past, (carts,)),
    "coop": ("coop-supermarket", past, (carts, complements)),
    "apple-titles": ("apple-reseller", lambda name: past(name, "type"), (categories,)),
    "instacart-titles": ("instacart", lambda name: past(name, "aisle", "department"), (categories,)),
    "phones": (PHONES, lambda _: without_some_lists(), (hidden_lists,)),
}


def report(case, seeds):
    name, load, measures = CASES[case]
    dataset = load(name)
    rows = []
    firsts = []
    for seed in range(seeds):
        model = rulerec.fit(dataset, rulerec.Settings(seed=seed))
        rows.append({label: figure for measure in measures for label, figure in measure(name, model).items()})
        firsts.append(pages(model, model.items.ids[model.histories.popularity > 0], "complement", k=4))
    for label, figures in pd.DataFrame(rows).items():
        print(f"{case:18}{label:52}{figures.mean():.4f}  ({' '.join(f'{one:.4f}' for one in figures)})", flush=True)
    kept = [len({*a} & {*b}) / len(a) for two in combinations(firsts, 2) for a, b in zip(*two, strict=True) if a]
    if kept:
        print(f"{case:18}{'first four complements that another seed keeps':52}{np.mean(kept):.4f}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("cases", nargs="*", default=list(CASES))
    options = parser.parse_args()
    for case in options.cases:
        report(case, options.seeds)


if __name__ == "__main__":
    main()
