"""The shortest rule through each kind of evidence. They are candidates whatever the counts of pairs say."""

import numpy as np

from rulerec.data.assortment import CATEGORY
from rulerec.graph.graph import COUNTED_KINDS, Graph, Step
from rulerec.rules.rule import CO_PURCHASE, Rule

MOST_FACTS = 10
"""How many relations of facts get a plain rule, those of the most items first. Mining may bring more."""
MOST_LEADING = 3
"""Of those, how many also lead on to a pattern or to the lists of similar items, and how many such lists."""


def plain_rules(graph: Graph, through_behaviour: bool = True) -> list[Rule]:
    def n_holders(name: str) -> int:
        return (np.unique(graph.ends(Step(name))[0]) < graph.n_items).sum()

    entities = sorted(filter(n_holders, graph.named("fact") + graph.named("mention")), key=n_holders, reverse=True)
    facts = (graph.named("attribute") + entities)[:MOST_FACTS] + graph.named("word")
    alike = [f"{name}/^{name}" for name in facts]
    texts = alike + graph.named("likeness")
    if through_behaviour:
        texts += [str(CO_PURCHASE), *(name for kind in COUNTED_KINDS for name in graph.named(kind))]
        categories_first = sorted(facts, key=lambda name: not CATEGORY.search(name.lower()))
        leading = [*dict.fromkeys(categories_first[:MOST_LEADING] + graph.named("word")[:1])]
        links = [graph.patterns] if graph.patterns else []
        texts += [text for link in links for name in leading for text in (f"{name}/{link}/^{name}", f"{name}/{link}")]
        texts += [f"{link}/^{name}" for link in links for name in leading[:1]]
        # These serve the items that have no evidence of their own, which selection does not judge on.
        lists = sorted(graph.named("association"), key=n_holders, reverse=True)[:MOST_LEADING]
        texts += [f"{name}/{onward}" for name in graph.named("likeness") for onward in links + lists]
        like_items = [str(CO_PURCHASE), *links, *(f"{name}/^{name}" for name in leading)]
        texts += [f"{rule}/{name}" for rule in like_items for name in lists]
    return [*map(Rule.parse, texts)]
