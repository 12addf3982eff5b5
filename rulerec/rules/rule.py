"""A rule: the relations that lead from an item the user has to an item to recommend."""

import difflib
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from rulerec.graph.graph import BOUGHT, COUNTED_KINDS, Graph, Step

MAX_HOPS = 4
_GRAMMAR = re.compile(r"\^?[\w.-]+(/\^?[\w.-]+)*")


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

    def with_own_names(self, graph: Graph) -> "Rule":
        """A relation that was merged is its twin, or its mirror walked backwards."""
        mirrors = {relation.mirrors: name for name, relation in graph.relations.items() if relation.mirrors}
        steps = (Step(graph.twins.get(name, name), backward) for name, backward in self.steps)
        return Rule(tuple(Step(mirrors[s.relation], not s.backward) if s.relation in mirrors else s for s in steps))

    def problem(self, graph: Graph, other_names: Iterable[str] = ()) -> str:
        """Why a typed rule cannot be walked, as the rest of a sentence that starts with it. Empty if it can."""
        if not _GRAMMAR.fullmatch(str(self).replace(":", "")):
            return (
                "is no rule. Its grammar is ^?RELATION(/^?RELATION)*: write the relations' names with / between them, "
                "and ^ before one that is walked backwards, as in brand/^brand."
            )
        for name, _ in self.steps:
            if name not in graph.relations:
                nearest = difflib.get_close_matches(name, [*graph.relations, *other_names], cutoff=0)
                return f"names the relation {name!r}, which the graph lacks. Nearest: {', '.join(nearest)}."
        if len(self) > MAX_HOPS:
            return f"has {len(self)} hops. A rule has at most {MAX_HOPS}."
        purchases = [(at, step.backward) for at, step in enumerate(self.steps) if step.relation == BOUGHT]
        if purchases and purchases != [(purchases[0][0], True), (purchases[0][0] + 1, False)]:
            return f"must pass through customers at most once, as ^{BOUGHT}/{BOUGHT}."
        if not self.sources(graph).any():
            return "leads from no item to an item. Check each hop's direction: ^ walks a relation backwards."
        return ""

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

    def ends_in_pattern(self, graph: Graph) -> bool:
        """Whether a pattern leads it to a value of the last item, as in `same_order/^category`."""
        return [step.relation for step in self.steps[-2:-1]] == [graph.patterns] and self.steps[-1].backward

    def is_all_facts(self, graph: Graph) -> bool:
        return not any(graph.relations[step.relation].is_behaviour for step in self.steps)

    def reaches_new_items(self, graph: Graph) -> bool:
        """Whether the last hop needs only the item's facts, and neither its sales nor its associations."""
        return not graph.relations[self.steps[-1].relation].is_behaviour


CO_PURCHASE = Rule.parse(f"^{BOUGHT}/{BOUGHT}")
