"""patterns.csv: the strongest edges of the counted relations, between two items or two values of one relation."""

from collections import Counter

import numpy as np
import pandas as pd

from rulerec.data.assortment import Assortment
from rulerec.explain.wording import Wording
from rulerec.graph.evidence import LEAST_LIFT
from rulerec.graph.graph import KIND_WORD, Step

COLUMNS = ["from", "to", "rule", "customers", "lift", "strength", "about", "description", "example"]
PATTERNS = 100
"""The most patterns about items. There may be as many again about values."""
MOST_APPEARANCES = 3
"""How many patterns may name one thing or its variants."""
MOST_TRIED = 5_000


def find_patterns(assortment: Assortment, wording: Wording, sales: np.ndarray) -> pd.DataFrame:
    """The rows of patterns.csv, the strongest first. `sales` is by item."""
    graph = wording.graph
    things = _things(assortment, wording, sales)
    names = [*graph.named("same_order"), *graph.named("next")] or graph.named("same_customer")
    edges = pd.concat([graph.edges[graph.edges_of(name)].assign(rule=name) for name in names or [""]])
    edges = (
        edges.query(f"lift >= {LEAST_LIFT}")
        .join(things, on="head", how="inner")
        .join(things, on="tail", how="inner", rsuffix="_to")
    )
    # That one thing is bought in two colours is no news.
    edges = edges.query("about == about_to and variant != variant_to")
    edges = edges.assign(strength=edges["customers"] * np.log(edges["lift"]) ** 2)
    edges = edges.sort_values("strength", ascending=False, kind="stable").groupby("about").head(MOST_TRIED)

    rows = []
    seen: dict[bool, set[frozenset[int]]] = {True: set(), False: set()}
    appearances: Counter[tuple[bool, int]] = Counter()
    for edge in edges.itertuples():
        of_items = edge.about == "item"
        ends = {(of_items, edge.variant), (of_items, edge.variant_to)}
        pair = frozenset((edge.variant, edge.variant_to))
        if (
            len(seen[of_items]) == PATTERNS
            or pair in seen[of_items]
            or max(map(appearances.__getitem__, ends)) == MOST_APPEARANCES
        ):
            continue
        if not of_items and {wording.node(node)[0] for node in (edge.head, edge.tail)} != {"named"}:
            continue
        seen[of_items].add(pair)
        appearances.update(ends)
        template = "pattern.name" if of_items or edge.is_kind else "pattern.value"
        first, second = (
            wording.say(template, name=wording.name(node), relation=edge.about) for node in (edge.head, edge.tail)
        )
        key = f"pattern.{wording.link_key(graph.relations[edge.rule].kind)}"  # type: ignore[arg-type]
        told = wording.say(
            key, first=first, second=second, count=edge.customers, lift=f"{edge.lift:.{int(edge.lift < 10)}f}"
        )
        example = "" if of_items else f"{wording.name(edge.bestseller)}; {wording.name(edge.bestseller_to)}"
        labels = graph.labels[[edge.head, edge.tail]]
        rows.append((*labels, edge.rule, edge.customers, edge.lift, edge.strength, edge.about, told, example))
    numbers = {"customers": np.int64, "lift": float, "strength": float}
    return pd.DataFrame(rows, columns=COLUMNS).astype({**dict.fromkeys(COLUMNS, "str"), **numbers})


def subjects(wording: Wording) -> dict[str, str]:
    """By relation whose values a pattern may name, what the column `about` calls it."""
    graph = wording.graph
    nouns = {name: wording.noun(name) for name in (*graph.named("attribute"), *graph.named("fact"))}
    return nouns | dict.fromkeys({KIND_WORD} & {*graph.relations}, "kind of item")


def _things(assortment: Assortment, wording: Wording, sales: np.ndarray) -> pd.DataFrame:
    """By node, what a pattern may name: `about`, `is_kind`, its `bestseller`, and a `variant` that near duplicates share.

    Two values are near duplicates if they have the same bestseller.
    """
    graph = wording.graph
    tables = [
        pd.DataFrame(
            {"about": "item", "is_kind": False, "bestseller": np.arange(graph.n_items), "variant": assortment.families}
        )
    ]
    for name, about in subjects(wording).items():
        if not (assortment.is_measure(name) or wording.privacy.hides_steps([Step(name)])):
            held = pd.DataFrame(dict(zip(("bestseller", "node"), graph.ends(Step(name)), strict=True)))
            held = held.query(f"bestseller < {graph.n_items} <= node")
            best = (
                held.iloc[np.argsort(-sales[held["bestseller"]], kind="stable")]
                .drop_duplicates("node")
                .set_index("node")
            )
            tables.append(
                best.assign(
                    about=about, is_kind=name == KIND_WORD or assortment.is_category(name), variant=best["bestseller"]
                )
            )
    things = pd.concat(tables)
    return things[~things.index.duplicated()]
