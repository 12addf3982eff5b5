"""What the nodes of one graph are called, from the templates in `rulerec/settings/languages`."""

import datetime
from collections.abc import Iterable, Mapping
from functools import cached_property

import numpy as np

from rulerec.data.assortment import CATEGORY
from rulerec.explain.names import (
    Form,
    node_name,
)
from rulerec.explain.privacy import Privacy
from rulerec.graph.graph import Graph, Step
from rulerec.settings.wording import filled_templates

RARE_SHARE = 0.02
RARE_COUNT = 20
"""A fact is rare if no more than that share of the items have it, or no more than this many."""


class NodeNames:
    """It never names what `privacy` hides. `templates` replace ours."""

    def __init__(self, graph: Graph, templates: Mapping[str, str] | None, privacy: Privacy | None) -> None:
        self.graph = graph
        self.templates = filled_templates(templates or {})
        self.privacy = privacy or Privacy(graph)
        self._nodes: dict[int, tuple[Form, str]] = {}

    def say(self, key: str, **fields: object) -> str:
        """Fill in a template. Only templates are ever parsed, so braces in a title stay text."""
        return self.templates[key].format(**fields)

    def node(self, node: int) -> tuple[Form, str]:
        """How a node reads, and its name."""
        if node not in self._nodes:
            graph = self.graph
            if node >= graph.first_user:
                return "unnamed", ""
            form, name = node_name(graph.kinds[node], graph.ids[node], graph.labels[node])
            if self.privacy.hidden_nodes[node]:
                form, name = "unnamed", self.say("item.hidden")
            elif form == "unnamed" and node < graph.n_items:
                name = self._untitled(node)
            elif form == "range":
                low, high = name.split(" to ")
                name = self.say("range", low=low, high=high)
            self._nodes[node] = form, name
        return self._nodes[node]

    def name(self, item: int) -> str:
        """An item's title. One with none is called by its category, or failing that by its id."""
        return self.node(item)[1]

    def date(self, day: datetime.date, today: datetime.date) -> str:
        month = self.templates["date.months"].split("|")[day.month - 1]
        key = "date.this_year" if day.year == today.year else "date.other_year"
        return self.say(key, day=day.day, month=month, year=day.year)

    def rarity(self, nodes: np.ndarray) -> np.ndarray:
        """How much each node says about an item: 1 for a rare fact, less for a common one, 0 with no name."""
        nodes = np.maximum(nodes, 0)
        rarity = max(RARE_SHARE * self.graph.n_items, RARE_COUNT) / np.maximum(self._holders[nodes], 1)
        return np.minimum(rarity, 1) * self.have_form(nodes, "named")

    def have_form(self, nodes: np.ndarray, form: Form) -> np.ndarray:
        return np.array([self.node(node)[0] == form for node in nodes.tolist()], bool)

    @cached_property
    def _holders(self) -> np.ndarray:
        """For each node, how many items have a fact that leads to it."""
        heads, tails = self._ends(name for name, relation in self.graph.relations.items() if relation.is_fact)
        return np.bincount(tails[heads < self.graph.n_items], minlength=self.graph.first_user)

    def _ends(self, relations: Iterable[str]) -> np.ndarray:
        return np.hstack([np.empty((2, 0), np.int32), *(self.graph.ends(Step(name)) for name in relations)])

    def _untitled(self, item: int) -> str:
        if item in self._narrowest_categories:
            return self.say("item.category", category=self.name(self._narrowest_categories[item]))
        return self.say("item.id", id=self.graph.ids[item])

    @cached_property
    def _narrowest_categories(self) -> dict[int, int]:
        """By item, the node of its narrowest category that has a name."""
        edges = self._ends(name for name in self.graph.named("attribute") if CATEGORY.search(name.lower()))
        named = edges[:, self.have_form(edges[1], "named")]
        broadest_first = np.argsort(self._holders[named[1]], kind="stable")[::-1]
        return dict(named.T[broadest_first].tolist())
