"""A rule in words, with gaps for the nodes of a path.

The words read from the item recommended back to the customer's own, with a clause for each leg: one hop, or a hop to
something shared and back.
"""

import re
from collections.abc import Mapping
from functools import cached_property

import numpy as np

from rulerec.explain.names import (
    CAST,
    HEADING,
    OPPOSITES,
    TEXT_FIELDS,
    Form,
    RelationName,
    name_from_words,
    relation_name,
    relation_words,
)
from rulerec.explain.node_names import NodeNames
from rulerec.explain.privacy import Privacy
from rulerec.graph.associations import association_type
from rulerec.graph.graph import COUNTED_KINDS, KIND_WORD, Graph, Step
from rulerec.graph.together import Link
from rulerec.rules.terms import Term
from rulerec.settings.wording import RELATION
from rulerec.tasks import MAIN_TASK, TASKS

Steps = tuple[Step, ...]
SEVERAL = 1.2
"""If items have more values than this on average, a sentence says "a writer" in place of "the writer"."""
_WORD_LEGS = {
    (False, False): "unnamed_word",
    (True, True): "kind",
    (False, True): "own_kind",
    (True, False): "others_kind",
}
"""The template of a shared title word, by whether it says the kind of the earlier item, and that of the later one."""
_PATTERNS = {(False, True, False): "pattern.both", (False, True): "pattern.from", (True, False): "pattern.to"}
"""The templates of the rules that go to a value, or from one, by a pattern. The key marks the step that is counted."""
_PATTERN_KINDS = ("attribute", "word", *COUNTED_KINDS)
_WHICH_IS = re.compile(r"(?:(, )which|something that) is (the|an?) (?!good )")
"""It shortens English sentences, and matches nothing in another language."""


class Clauses(NodeNames):
    """Without `order_ids`, an order is only what was bought at one time."""

    def __init__(
        self,
        graph: Graph,
        templates: Mapping[str, str] | None = None,
        order_ids: bool = True,
        privacy: Privacy | None = None,
    ) -> None:
        super().__init__(graph, templates, privacy)
        self._order_ids = order_ids
        self._word_steps = {Step(name) for name in graph.named("word")}
        self._legs: dict[Steps, list[range]] = {}

    def noun(self, relation: str) -> str:
        return self._translated(self._relation(relation).noun or relation_words(relation))

    def describe(self, term: Term, task: str = MAIN_TASK) -> str:
        """The term in general words, of the item recommended (B) and the customer's own, or the page's (A)."""
        if term.rule is None:
            return self.templates[f"signal.{term.name.replace(':', '.')}"]
        steps = term.rule.steps
        key = {"all": "own.bought", "last": TASKS[task].last_order}.get(term.view, f"own.{term.view}")
        first = "A" if TASKS[task].is_page else self.say(key, item="A")
        clause = self._format(steps, tuple(map(self._usual_form, steps[:-1])), general=True).format(first)
        return self.say("statement", name="B", clause=clause)

    def link(self, steps: Steps) -> Link | None:
        """The kind of link, if the steps are one link through customers, such as being in the same order. Else None."""
        kind = self.graph.relations[steps[0].relation].kind
        if kind == "purchase" and len(steps) == 2:
            return "same_customer"
        if kind == "next" and len(steps) == 1:
            return "previous" if steps[0].backward else "next"
        return kind if kind in COUNTED_KINDS and len(steps) == 1 else None  # type: ignore[return-value]

    def links(self, steps: Steps) -> list[tuple[Link, range]]:
        """The legs that go through customers, each with its link."""
        return [(link, leg) for leg in self.legs(steps) if (link := self.link(steps[leg.start : leg.stop]))]

    def link_key(self, link: str) -> str:
        """The link's name among the templates."""
        return "same_time" if link == "same_order" and not self._order_ids else link

    def legs(self, steps: Steps) -> list[range]:
        """The positions of the steps of each leg. A leg joins the path's nodes `leg.start` and `leg.stop`."""
        if steps in self._legs:
            return self._legs[steps]
        legs = []
        at = 0
        while at < len(steps):
            is_pair = at + 1 < len(steps) and self._is_there_and_back(steps[at], steps[at + 1])
            legs.append(range(at, at + 1 + is_pair))
            at = legs[-1].stop
        self._legs[steps] = legs
        return legs

    def _pattern_key(self, steps: Steps) -> str | None:
        return _PATTERNS.get(tuple(step.relation == self.graph.patterns for step in steps))

    def _pattern_of_columns(self, steps: Steps) -> str | None:
        """As `_pattern_key`, if the values are those of the items' own columns or titles."""
        kinds = {self.graph.relations[step.relation].kind for step in steps}
        return self._pattern_key(steps) if kinds <= {*_PATTERN_KINDS} else None

    def _is_there_and_back(self, there: Step, back: Step) -> bool:
        kind = self.graph.relations[there.relation].kind
        if kind == "purchase":
            return True
        if self._is_backward(there) or not self._is_backward(back):
            return False
        if kind == "word":
            return self.graph.relations[back.relation].kind == kind
        if self._is_behaviour(there):
            return back == there.inverse and f"{association_type(there.relation)}.both" in self.templates
        # A graph may have two relations of one meaning, as DBpedia has two for an author.
        is_alike = self.graph.relations[back.relation].kind == kind
        return back == there.inverse or (is_alike and self._relation(there.relation) == self._relation(back.relation))

    def _is_behaviour(self, step: Step) -> bool:
        return self.graph.relations[step.relation].is_behaviour

    def _is_backward(self, step: Step) -> bool:
        """Whether the step goes from a value to its holder, as from an actor to a film."""
        return step.backward != (step.relation in self._inward_relations)

    def _format(self, steps: Steps, forms: tuple[Form, ...], general: bool = False) -> str:
        """A format string with `{0}` for the first item, and `{1}`, `{2}`... for the nodes that follow.

        `forms` are those of the nodes between the ends. A `general` clause names none of them.
        """
        other = "{0}"
        if pattern := self._pattern_of_columns(steps):
            source, target = self.noun(steps[0].relation), self.noun(steps[-1].relation)
            return self.say(pattern, other=other, source=source, target=target)
        for leg in self.legs(steps):
            step = steps[leg.start]
            if link := self.link(steps[leg.start : leg.stop]):
                clause = self.say(self.link_key(link), other=other)
            elif step in self._word_steps and len(leg) == 2 and (general or forms[leg.start] == "unnamed"):
                are_kinds = step.relation == KIND_WORD, steps[leg.stop - 1].relation == KIND_WORD
                clause = self.say(f"shared.{_WORD_LEGS[are_kinds]}", other=other)
            elif len(leg) == 2:
                clause = self._shared(step, forms[leg.start], None if general else f"{{{leg.start + 1}}}", other)
            else:
                clause = self._hop(step, other)
            if leg.stop < len(steps):
                is_named = forms[leg.stop - 1] != "unnamed" and not general
                other = self.say("named" if is_named else "unnamed", name=f"{{{leg.stop}}}", clause=clause)
        return _WHICH_IS.sub(r"\1\2 ", clause)

    def _shared(self, step: Step, form: Form, value: str | None, other: str) -> str:
        """The clause of a leg that goes to a shared value and back."""
        kind = self.graph.relations[step.relation].kind
        if kind == "association":
            return self.say(f"{association_type(step.relation)}.both", other=other)
        noun, verb = self._relation(step.relation)
        is_named = form != "unnamed" and value is not None
        if kind == "word" or self._mentions_in_text(step) or form == "range":
            key = ("" if is_named else "unnamed_") + ("range" if form == "range" else kind)
        elif not is_named:
            key = "unnamed"
        elif self.graph.labels[self.graph.ends(step)[1][0]].startswith(HEADING):  # one of Wikipedia's categories
            key = "heading"
        else:
            key = "value" if noun else "verb"
        relation = verb if key == "verb" else self._translated(noun) or f"“{relation_words(step.relation)}”"
        return self.say(f"shared.{key}", relation=relation, value=value, other=other)

    def _hop(self, step: Step, other: str) -> str:
        """The clause of a leg of one hop."""
        noun, verb = self._relation(step.relation)
        words = self.templates.get(RELATION + step.relation, relation_words(step.relation))
        way = "backward" if self._is_backward(step) else "forward"
        if self.graph.relations[step.relation].kind == "association":
            return self.say(f"{association_type(step.relation) or 'link'}.{way}", relation=words, other=other)
        if self.graph.relations[step.relation].kind == "likeness":
            return self.say("likeness", other=other)
        if self._mentions_in_text(step):
            return self.say(f"mention.{way}", relation=self._translated(noun), other=other)
        if words.startswith("inferred "):
            return self.say(f"inferred.{way}", relation=words.removeprefix("inferred "), other=other)
        if noun in OPPOSITES:
            noun = OPPOSITES[noun] if way == "backward" else noun
            return self.say("fact.forward", relation=self._translated(noun), other=other)
        if verb and way == "backward":
            return self.say("fact.verb", relation=verb, other=other)
        if not noun:
            return self.say(f"link.{way}", relation=words, other=other)
        key = "cast" if noun in CAST else "one_of" if way == "forward" and self._has_several(step) else "fact"
        return self.say(
            f"{key}.{way}", a="an" if noun[0] in "aeio" else "a", relation=self._translated(noun), other=other
        )

    def _translated(self, noun: str) -> str:
        return self.templates.get(RELATION + noun, noun)

    def _relation(self, relation: str) -> RelationName:
        if RELATION + relation in self.templates:
            return RelationName(self.templates[RELATION + relation], "")
        if self.graph.relations[relation].kind == "mention":
            return name_from_words(_field(relation))
        if relation in self._inward_relations:
            return name_from_words(relation_words(relation.rsplit(".", 1)[0]))
        return relation_name(relation, self.graph.relations)

    @cached_property
    def _inward_relations(self) -> set[str]:
        """Freebase's relations that point at the items, and name their subject: `film.actor.film` is an actor's."""
        graph = self.graph
        heads = {name: graph.ends(Step(name))[0] for name in graph.named("fact") if name.count(".") > 1}
        return {
            name
            for name, nodes in heads.items()
            if len(nodes) and nodes.min() >= graph.n_items > graph.ends(Step(name))[1].min()
        }

    def _mentions_in_text(self, step: Step) -> bool:
        is_mention = self.graph.relations[step.relation].kind == "mention"
        return is_mention and _field(step.relation).removesuffix("s") in TEXT_FIELDS

    def _has_several(self, step: Step) -> bool:
        holders = self.graph.ends(step)[0]
        return len(holders) > SEVERAL * len(np.unique(holders))

    def _usual_form(self, step: Step) -> Form:
        """For a rule in general: "range" if the step leads to the bins of a measure."""
        return "range" if self.have_form(self.graph.ends(step)[1][:100], "range").any() else "unnamed"


def _field(mentions: str) -> str:
    """The field that a relation of mentions was read from."""
    return relation_words(mentions).removesuffix("mentions").strip() or "text"
