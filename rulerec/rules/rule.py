"""A rule: the relations that lead from an item the user has to an item to recommend."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from rulerec.graph.graph import BOUGHT, COUNTED_KINDS, Graph, Step

MAX_HOPS = 4


@dataclass(frozen=True, order=True)
class Rule:
    steps: tuple[Step, ...]

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read a SPARQL property path such as `brand/^brand`."""
        hops = [hop.strip() for hop in text.split("/")]
        return cls(tuple(Step(hop.removeprefix("^").strip(), hop.startswith("^")) for hop in hops))

    def __str__(self) -> str:
        return "/".join(map(str, self.steps))

    def __len__(self) -> int:
        return len(self.steps)

    @property
    def user_position(self) -> int | None:
        """After how many hops the walk stands on a user, if it ever does."""
        to_user = Step(BOUGHT, backward=True)
        return self.steps.index(to_user) + 1 if to_user in self.steps else None

    def sources(self, graph: Graph) -> np.ndarray:
        """A mask of the items from which it leads to an item."""
        leads_on = np.arange(graph.n_nodes) < graph.n_items
        for step in reversed(self.steps):
            left, entered = graph.ends(step)
            leads_on = np.bincount(left[leads_on[entered]], minlength=graph.n_nodes) > 0
        return leads_on[: graph.n_items]

    def is_association(self, graph: Graph) -> bool:
        """Whether it is one association's own edge, either way."""
        return len(self) == 1 and graph.relations[self.steps[0].relation].kind == "association"

    def n_counted(self, graph: Graph) -> int:
        """How many of its hops follow a counted relation."""
        return sum(graph.relations[step.relation].kind in COUNTED_KINDS for step in self.steps)

    def fits_a_reason(self, graph: Graph) -> bool:
        """Whether one plain sentence can tell it. A cart's or a page's reason names the rule that gave most."""
        is_backward = any(step.backward and graph.relations[step.relation].kind in COUNTED_KINDS for step in self.steps)
        return len(self) < MAX_HOPS and not is_backward

    def is_all_facts(self, graph: Graph) -> bool:
        return not any(graph.relations[step.relation].is_behaviour for step in self.steps)

    def reaches_new_items(self, graph: Graph) -> bool:
        """Whether the last hop needs only the item's facts, and neither its sales nor its associations."""
        return not graph.relations[self.steps[-1].relation].is_behaviour


CO_PURCHASE = Rule.parse(f"^{BOUGHT}/{BOUGHT}")
