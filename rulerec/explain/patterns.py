"""patterns.csv: the strongest edges of the counted relations, between two items or two values of one relation."""

import numpy as np
import pandas as pd

from rulerec.data.assortment import Assortment
from rulerec.data.histories import Histories
from rulerec.explain.privacy import NUMBER
from rulerec.explain.wording import Wording
from rulerec.graph.evidence import LEAST_LIFT
from rulerec.graph.graph import KIND_WORD, Step, pair_keys

COLUMNS = {
    **dict.fromkeys(["from", "to", "rule"], "str"),
    "customers": "int64",
    **dict.fromkeys(["lift", "strength"], "float64"),
    **dict.fromkeys(["about", "description", "example"], "str"),
}
PATTERNS = 100
"""The most patterns about items. There may be as many again about values."""
MOST_APPEARANCES = 2
"""How many patterns may start with one thing or its variants, and how many may end with it."""


def find_patterns(assortment: Assortment, wording: Wording, known: Histories) -> pd.DataFrame:
    """The rows of patterns.csv, the strongest first. `known` has the rows that the edges were counted from."""
    graph = wording.graph
    sales = known.popularity
    things = _things(assortment, wording, sales)
    edges = graph.edges[graph.edges["lift"] >= LEAST_LIFT]
    edges = edges.assign(rule=np.array([*graph.relations])[edges["relation"]])
    edges = edges.join(things, on="head", how="inner").join(things.add_suffix("_to"), on="tail", how="inner")
    # That one thing is bought in two colours is no news.
    edges = edges.query("about == about_to and variant != variant_to and rule != 'same_visit'")
    pairs = pair_keys(*edges[["variant", "variant_to"]].to_numpy().T)
    edges = edges.assign(of_items=edges["about"] == "item", pair=pairs)
    # An edge's lift is drawn towards 1. For two items, a plain one follows from the counts of their buyers.
    by_chance = sales[edges["bestseller"]] / np.count_nonzero(known.lengths) * sales[edges["bestseller_to"]]
    edges["lift"] = edges["lift"].astype(float).mask(edges["of_items"], edges["customers"] / by_chance)
    edges["strength"] = edges["customers"] * np.log(edges["lift"]) ** 2
    edges = edges[edges["lift"] >= LEAST_LIFT]
    edges = edges.sort_values("strength", ascending=False, kind="stable").drop_duplicates(["of_items", "pair"])
    for end in ("variant", "variant_to"):
        edges = edges.groupby(["of_items", end]).head(MOST_APPEARANCES)

    rows = []
    for edge in edges.groupby("of_items").head(PATTERNS).itertuples():
        ends = [edge.head, edge.tail]
        first, second = (wording.say(edge.template, name=wording.name(node), relation=edge.about) for node in ends)
        lift = f"{edge.lift:.1f}" if edge.lift < 10 else round(edge.lift)
        key = f"pattern.{wording.link_key(graph.relations[edge.rule].kind)}"
        told = wording.say(key, first=first, second=second, count=edge.customers, lift=lift)
        example = "" if edge.of_items else f"{wording.name(edge.bestseller)}; {wording.name(edge.bestseller_to)}"
        rows.append(
            (*graph.labels[ends], edge.rule, edge.customers, edge.lift, edge.strength, edge.about, told, example)
        )
    return pd.DataFrame(rows, columns=[*COLUMNS]).astype(COLUMNS)


def subjects(wording: Wording) -> dict[str, str]:
    """By relation whose values a pattern may name, what the column `about` calls it."""
    graph = wording.graph
    nouns = {name: wording.noun(name) for name in (*graph.named("attribute"), *graph.named("fact"))}
    return nouns | dict.fromkeys({KIND_WORD} & {*graph.relations}, "kind of item")


def _things(assortment: Assortment, wording: Wording, sales: np.ndarray) -> pd.DataFrame:
    """By node, what a pattern may name: `about`, its `template` and `bestseller`, and a `variant` for near duplicates.

    Two values are near duplicates if their bestsellers are.
    """
    graph = wording.graph
    tables = [pd.DataFrame({"about": "item", "template": "pattern.name", "bestseller": range(graph.n_items)})]
    for name, about in subjects(wording).items():
        if wording.privacy.hides_steps([Step(name)]):
            continue
        is_kind = name == KIND_WORD
        items, nodes = graph.ends(Step(name))
        held = pd.DataFrame({"bestseller": items}, nodes)[(items < graph.n_items) & (nodes >= graph.n_items)]
        if is_kind:  # a word names a kind if it is the noun of most titles that have it
            is_noun = pd.Series(assortment.kinds.nouns[held["bestseller"]] == graph.labels[held.index], held.index)
            held = held[is_noun & (is_noun.groupby(level=0).transform("mean") > 0.5)]
        held = held.sort_values("bestseller", key=lambda items: -sales[items], kind="stable")
        template = "pattern.name" if is_kind or assortment.is_category(name) else "pattern.value"
        tables.append(held.assign(about=about, template=template))
    things = pd.concat(tables).groupby(level=0).first()
    is_name = [form == "named" and not NUMBER.fullmatch(name) for form, name in map(wording.node, things.index)]
    things = things[(things["about"] == "item") | np.array(is_name)]
    return things.assign(variant=assortment.families[things["bestseller"]])
