"""Rules and paths in words, from the templates in `rulerec/settings/languages`.

A path is an array of nodes, from an item of the customer's to the item recommended. Its sentence reads the other way,
with a clause for each leg: one hop, or a hop to something shared and back.
"""

import datetime
import re
from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from rulerec.explain.names import (
    BOOKKEEPING,
    CAST,
    HEADING,
    OPPOSITES,
    TEXT_FIELDS,
    Form,
    RelationName,
    name_from_words,
    node_name,
    relation_name,
    relation_words,
    shared_phrase,
)
from rulerec.explain.privacy import Privacy
from rulerec.graph.associations import association_type
from rulerec.graph.graph import COUNTED_KINDS, KIND_WORD, Graph, Step
from rulerec.graph.together import Link
from rulerec.rules.terms import Term
from rulerec.settings.wording import RELATION, filled_templates
from rulerec.tasks import MAIN_TASK, TASKS

Steps = tuple[Step, ...]
RARE_SHARE = 0.02
RARE_COUNT = 20
"""A fact is rare if no more than that share of the items have it, or no more than this many."""
SEVERAL = 1.2
"""If items have more values than this on average, a sentence says "a writer" in place of "the writer"."""
_WORD_LEGS = {
    (False, False): "unnamed_word",
    (True, True): "kind",
    (False, True): "own_kind",
    (True, False): "others_kind",
}
"""The template of a shared title word, by whether it says the kind of the earlier item, and that of the later one."""
_CATEGORY = re.compile(r"(.* )?(sub)?(category|type|kind|class|group|department|aisle|genre)")
_ITS = re.compile(r"^It has a (\w+) that ")
_WHICH_IS = re.compile(r"(?:(, )which|something that) is (the|an?) (?!good )")
"""These two patterns shorten English sentences, and match nothing in another language."""


class Wording:
    """Words the paths of one graph. It never names what `privacy` hides.

    `templates` replace ours. Without `order_ids`, an order is only what was bought at one time.
    """

    def __init__(
        self,
        graph: Graph,
        templates: Mapping[str, str] | None = None,
        order_ids: bool = True,
        privacy: Privacy | None = None,
    ) -> None:
        self.graph = graph
        self.templates = filled_templates(templates or {})
        self.privacy = privacy or Privacy(graph)
        self._order_ids = order_ids
        self._word_steps = {Step(name) for name in graph.named("word")}
        self._nodes: dict[int, tuple[Form, str]] = {}
        self._legs: dict[Steps, list[range]] = {}
        self._formats: dict[tuple[Steps, tuple[Form, ...], str], list[str]] = {}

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

    def noun(self, relation: str) -> str:
        return self._translated(self._relation(relation).noun or relation_words(relation))

    def date(self, day: datetime.date, today: datetime.date) -> str:
        month = self.templates["date.months"].split("|")[day.month - 1]
        key = "date.this_year" if day.year == today.year else "date.other_year"
        return self.say(key, day=day.day, month=month, year=day.year)

    def rarity(self, nodes: np.ndarray) -> np.ndarray:
        """How much each node says about an item: 1 for a rare fact, less for a common one, 0 with no name."""
        nodes = np.maximum(nodes, 0)
        rarity = max(RARE_SHARE * self.graph.n_items, RARE_COUNT) / np.maximum(self._holders[nodes], 1)
        return np.minimum(rarity, 1) * self._have_form(nodes, "named")

    def is_private(self, steps: Steps, paths: np.ndarray) -> np.ndarray:
        """For each path, whether it walks a private relation, or a hidden node before its last."""
        nodes = np.minimum(np.maximum(paths[:, : len(steps)], 0), self.graph.first_user)  # `clip` is slow to call
        return self.privacy.hidden_nodes[nodes].any(axis=1) | self.privacy.hides_steps(steps)

    def is_vague(self, steps: Steps, paths: np.ndarray) -> np.ndarray:
        """For each path, whether its sentence would leave a reader asking which actor, which word or which item."""
        vague = np.full(len(paths), any(BOOKKEEPING.fullmatch(relation_words(step.relation)) for step in steps))
        pairs = {leg.start for leg in self.legs(steps) if len(leg) == 2}
        for at, step in enumerate(steps[:-1]):
            if step in self._word_steps and not self._is_behaviour(steps[at + 1]):
                vague |= np.array([not self._phrase(step, *nodes) for nodes in paths[:, at : at + 3].tolist()], bool)
            elif not (at in pairs and self._is_behaviour(step)):  # such a clause needs no name for what is between
                vague |= self._have_form(paths[:, at + 1], "unnamed")
        values = self.pattern_ends(steps, paths).max(axis=1), self.pattern_ends(steps, paths).min(axis=1)
        return vague | np.any(
            [(ends >= self.graph.n_items) & ~self._have_form(ends.clip(0), "named") for ends in values], axis=0
        )

    def sentences(self, steps: Steps, paths: np.ndarray, firsts: Sequence[str]) -> list[str]:
        """A sentence for each path. `firsts` has what each path's first item is called."""
        sentences = self.clauses(steps, paths, firsts, self.templates["sentence"])
        for row in np.flatnonzero(self.is_private(steps, paths)).tolist():
            sentences[row] = self.say("base.purchase", other=firsts[row])
        return sentences

    def clauses(self, steps: Steps, paths: np.ndarray, firsts: Sequence[str], frame: str = "{clause}") -> list[str]:
        """What each path says of its last item, such as "has the same brand (Orvo) as A", within the template `frame`.

        `firsts` has each A. Many paths differ only in their ends, so the words around A are put together once for all.
        """
        has_words = any(step in self._word_steps for step in steps[:-1])
        around: dict[tuple[int, ...], list[str]] = {}
        clauses = []
        for path, first in zip(paths.tolist(), firsts, strict=True):
            if len(set(path)) < len(path):
                short_steps, short = without_detours(steps, path)
                clauses += self.clauses(short_steps, np.array([short]), [first], frame)
                continue
            key = tuple(path if has_words else path[1:-1])
            if key not in around:
                around[key] = self._around_first(steps, path, frame)
            clauses.append(first.join(around[key]))
        return clauses

    def describe(self, term: Term, task: str = MAIN_TASK) -> str:
        """The term in general words, of the item recommended (B) and the customer's own, or the page's (A)."""
        if term.rule is None:
            return self.templates[f"signal.{term.name.replace(':', '.')}"]
        steps = term.rule.steps
        forms = tuple(self._usual_form(step) for step in steps[:-1])
        key = {"all": "own.bought", "last": TASKS[task].last_order}.get(term.view, f"own.{term.view}")
        first = "A" if TASKS[task].is_page else self.say(key, item="A")
        clause = self._pattern(steps, first) or self._format(steps, forms, general=True).format(first)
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

    def link_key(self, link: Link) -> str:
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

    def pattern_ends(self, steps: Steps, paths: np.ndarray) -> np.ndarray:
        """For each path, the two nodes that it joins by a pattern, of which one is a value. -1 twice if it has none."""
        ends = np.full((len(paths), 2), -1)
        for at in [at for at, step in enumerate(steps) if step.relation == self.graph.patterns]:
            ends = np.where(
                paths[:, at : at + 2].max(axis=1, keepdims=True) >= self.graph.n_items, paths[:, at : at + 2], ends
            )
        return ends

    def of_pattern(self, source: int, target: int) -> str:
        if source < self.graph.n_items:
            return self.say("pattern.item", other=self.name(source), target=self.name(target))
        return self.say("pattern.values", source=self.name(source), target=self.name(target))

    def _pattern(self, steps: Steps, first: str) -> str:
        """The general clause of a rule that goes from a value, or to one, by a pattern. Empty for any other rule."""
        kinds = [
            "value" if self.graph.relations[step.relation].kind in ("attribute", "word") else step.relation
            for step in steps
        ]
        shapes = {
            "both": ["value", self.graph.patterns, "value"],
            "from": ["value", self.graph.patterns],
            "to": [self.graph.patterns, "value"],
        }
        nouns = {"source": self.noun(steps[0].relation), "target": self.noun(steps[-1].relation)}
        return next(
            (self.say(f"pattern.{key}", other=first, **nouns) for key, shape in shapes.items() if shape == kinds), ""
        )

    def _around_first(self, steps: Steps, path: list[int], frame: str) -> list[str]:
        """The text of one path, cut where its first item is named."""
        between = [*map(self.node, path[1:-1])]
        for at in range(len(between) if self._word_steps else 0):
            if steps[at] in self._word_steps and not self._is_behaviour(steps[at + 1]):
                phrase = self._phrase(steps[at], *path[at : at + 3])
                between[at] = "named" if phrase else "unnamed", phrase
        key = steps, tuple([form for form, _ in between]), frame
        if key not in self._formats:
            self._formats[key] = _ITS.sub(r"Its \1 ", frame.format(clause=self._format(*key[:2])), 1).split("{0}")
        names = [name for _, name in between]
        return [piece.format("", *names) for piece in self._formats[key]]

    def _have_form(self, nodes: np.ndarray, form: Form) -> np.ndarray:
        listed = nodes.tolist()
        have = {node: self.node(node)[0] == form for node in set(listed)}
        return np.array([*map(have.__getitem__, listed)], bool)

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

    def _phrase(self, step: Step, item: int, word: int, other_item: int) -> str:
        labels = self.graph.labels
        return shared_phrase(labels[word], labels[other_item], labels[item], 1 if step.relation == KIND_WORD else 2)

    def _format(self, steps: Steps, forms: tuple[Form, ...], general: bool = False) -> str:
        """A format string with `{0}` for the first item, and `{1}`, `{2}`... for the nodes that follow.

        `forms` are those of the nodes between the ends. A `general` clause names none of them.
        """
        other = "{0}"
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
        if kind == "word" or step.relation in self._text_mentions or form == "range":
            key = ("" if is_named else "unnamed_") + ("range" if form == "range" else kind)
        elif not is_named:
            key = "unnamed"
        elif step.relation in self._heading_relations:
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
        if step.relation in self._text_mentions:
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
            return name_from_words(relation_words(relation).removesuffix("mentions").strip() or "text")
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

    @cached_property
    def _heading_relations(self) -> set[str]:
        """The relations that lead to Wikipedia's categories, judged by their first edge."""
        firsts = {name: self.graph.labels[self.graph.ends(Step(name))[1][:1]] for name in self.graph.named("fact")}
        return {name for name, labels in firsts.items() if any(label.startswith(HEADING) for label in labels)}

    @cached_property
    def _text_mentions(self) -> set[str]:
        fields = {name: relation_words(name).removesuffix("mentions").strip() for name in self.graph.named("mention")}
        return {name for name, field in fields.items() if not field or field.removesuffix("s") in TEXT_FIELDS}

    def _has_several(self, step: Step) -> bool:
        holders = self.graph.ends(step)[0]
        return len(holders) > SEVERAL * len(np.unique(holders))

    @cached_property
    def _holders(self) -> np.ndarray:
        """For each node, how many items have a fact that leads to it."""
        graph = self.graph
        facts = [
            graph.ends(Step(name))
            for name, relation in graph.relations.items()
            if not relation.is_behaviour and relation.kind != "likeness"
        ]
        heads, tails = np.hstack([np.empty((2, 0), np.int32), *facts])
        return np.bincount(tails[heads < graph.n_items], minlength=graph.first_user)

    def _untitled(self, item: int) -> str:
        category = self._narrowest_categories[item]
        if category < 0:
            return self.say("item.id", id=self.graph.ids[item])
        return self.say("item.category", category=self.name(int(category)))

    @cached_property
    def _narrowest_categories(self) -> np.ndarray:
        """For each item, the node of its narrowest category that has a name, or -1."""
        graph = self.graph
        names = [name for name in graph.named("attribute") if _CATEGORY.fullmatch(self.noun(name))]
        items, values = np.hstack([np.empty((2, 0), np.int32), *(graph.ends(Step(name)) for name in names)])
        named = np.flatnonzero(self._have_form(values, "named"))
        named = named[np.argsort(self._holders[values[named]], kind="stable")]
        holders, firsts = np.unique(items[named], return_index=True)
        narrowest = np.full(graph.n_items, -1)
        narrowest[holders] = values[named[firsts]]
        return narrowest

    def _usual_form(self, step: Step) -> Form:
        """For a rule in general: "range" if the step leads to the bins of a measure."""
        graph = self.graph
        if graph.relations[step.relation].kind != "attribute" or step.backward:
            return "unnamed"
        values = np.unique(graph.ends(step)[1])[:20].tolist()
        forms = {node_name("value", graph.ids[value], graph.labels[value])[0] for value in values}
        return "range" if "range" in forms else "unnamed"


def without_detours(steps: Steps, nodes: list[int]) -> tuple[Steps, list[int]]:
    """A path that comes back to a node, without the loop."""
    while len(set(nodes)) < len(nodes):
        back = next(at for at, node in enumerate(nodes) if node in nodes[:at])
        away = nodes.index(nodes[back])
        steps = steps[:away] + steps[back:]
        nodes = nodes[:away] + nodes[back:]
    return steps, nodes
