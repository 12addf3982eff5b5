"""Rules and paths in words, from the templates in `rulerec/settings/languages`.

A path is an array of nodes, from an item of the customer's to the item recommended. Its sentence reads the other way,
with a clause for each leg: one hop, or a hop to something shared and back.
"""

import datetime
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

import numpy as np

from rulerec.data.assortment import CATEGORY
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
MOST_GENRES = 3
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
        return np.minimum(rarity, 1) * self.have_form(nodes, "named")

    def is_private(self, steps: Steps, paths: np.ndarray) -> np.ndarray:
        """For each path, whether it walks a private relation, or a hidden node before its last."""
        is_hidden = self.privacy.hidden_nodes.take(paths[:, :-1], mode="clip")
        return np.logical_or(is_hidden.any(axis=1), self.privacy.hides_steps(steps))

    def is_vague(self, steps: Steps, paths: np.ndarray) -> np.ndarray:
        """For each path, whether its sentence would leave a reader asking which actor, which word or which item."""
        vague = np.full(len(paths), any(BOOKKEEPING.fullmatch(relation_words(step.relation)) for step in steps))
        pairs = {leg.start for leg in self.legs(steps) if len(leg) == 2}
        for at, step in enumerate(steps[:-1]):
            if self._shares_word(steps, at):
                fewest = 1 if step.relation == KIND_WORD else 2
                unworded = [not self._phrase(nodes, fewest) for nodes in paths[:, at : at + 3].tolist()]
                vague |= np.array(unworded, bool)
            elif self._pattern_key(steps):
                # A category that has only a code can still be spoken of, as "the same category as".
                is_code = self.have_form(paths[:, at + 1], "unnamed") & bool(self._pattern_of_columns(steps))
                vague |= ~(self.have_form(paths[:, at + 1], "named") | is_code)
            elif not (at in pairs and self._is_behaviour(step)):  # such a clause needs no name for what is between
                vague |= self.have_form(paths[:, at + 1], "unnamed")
        return vague

    def sentences(self, steps: Steps, paths: np.ndarray, firsts: Sequence[str]) -> list[str]:
        """A sentence for each path that is not private. `firsts` has what each path's first item is called."""
        return self.clauses(steps, paths, firsts, self.templates["sentence"])

    def clauses(self, steps: Steps, paths: np.ndarray, firsts: Sequence[str], frame: str = "{clause}") -> list[str]:
        """What each path says of its last item, such as "has the same brand (Orvo) as A", within the template `frame`.

        `firsts` has each A. Many paths differ only in their ends, so the words around A are put together once for all.
        """
        depends_on_ends = steps in self._shared_genres or any(step in self._word_steps for step in steps[:-1])
        around: dict[tuple[int, ...], list[str]] = {}
        clauses = []
        for path, first in zip(paths.tolist(), firsts, strict=True):
            if len(set(path)) < len(path):
                short_steps, short = without_detours(steps, path)
                clauses += self.clauses(short_steps, np.array([short]), [first], frame)
                continue
            key = tuple(path if depends_on_ends else path[1:-1])
            if key not in around:
                around[key] = self._around_first(steps, path, frame)
            clauses.append(first.join(around[key]))
        return clauses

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

    def pattern_ends(self, steps: Steps, paths: np.ndarray) -> np.ndarray:
        """For each path, the two named nodes that a pattern joins, or -1 twice. Each is an end, or a value of one."""
        if not self._pattern_key(steps):
            return np.full((len(paths), 2), -1)
        at = int(steps[0].relation != self.graph.patterns)
        between = paths[:, 1:-1]
        is_named = (between >= self.graph.n_items) & self.have_form(between.ravel(), "named").reshape(between.shape)
        return np.where(is_named.all(axis=1, keepdims=True), paths[:, at : at + 2], -1)

    def of_pattern(self, source: int, target: int) -> str:
        """The sentence for a row of `pattern_ends`, which is empty for -1."""
        if source < 0:
            return ""
        key = "pattern.same" if source == target else "pattern.values"
        return self.say(key, source=self._goods(source), target=self._goods(target))

    def have_form(self, nodes: np.ndarray, form: Form) -> np.ndarray:
        return np.array([self.node(node)[0] == form for node in nodes.tolist()], bool)

    def _goods(self, node: int) -> str:
        """What people buy when they buy a node: an item or a category by its name, or else the items that have it."""
        node_id = self.graph.ids[node]
        if node < self.graph.n_items or CATEGORY.search(node_id.rpartition("=")[0].lower()):
            return self.name(node)
        return self.say("pattern.word" if node_id.startswith("title word:") else "pattern.things", name=self.name(node))

    def _pattern_key(self, steps: Steps) -> str | None:
        return _PATTERNS.get(tuple(step.relation == self.graph.patterns for step in steps))

    def _pattern_of_columns(self, steps: Steps) -> str | None:
        """As `_pattern_key`, if the values are those of the items' own columns or titles."""
        kinds = {self.graph.relations[step.relation].kind for step in steps}
        return self._pattern_key(steps) if kinds <= {*_PATTERN_KINDS} else None

    def _shares_word(self, steps: Steps, at: int) -> bool:
        """Whether that step leads to a word of a title, and the next one back to a title."""
        return steps[at] in self._word_steps and not self._is_behaviour(steps[at + 1])

    def _around_first(self, steps: Steps, path: list[int], frame: str) -> list[str]:
        """The text of one path, cut where its first item is named."""
        between = [*map(self.node, path[1:-1])]
        for at in range(len(between) if self._word_steps else 0):
            if self._shares_word(steps, at):
                phrase = self._phrase(path[at : at + 3], 1)
                between[at] = "named" if phrase else "unnamed", phrase
        if steps in self._shared_genres:
            between = [("named", self._genres_of(steps[0], path)) if between[0][0] == "named" else between[0]]
        key = steps, tuple([form for form, _ in between]), frame
        if key not in self._formats:
            self._formats[key] = _ITS.sub(r"Its \1 ", frame.format(clause=self._format(*key[:2])), 1).split("{0}")
        names = [name for _, name in between]
        return [piece.format("", *names) for piece in self._formats[key]]

    def _genres_of(self, step: Step, path: list[int]) -> str:
        """The rarest few values that the path's ends share. One alone, such as War, would misstate why they match."""
        own, others = (self._shared_genres[step, step.inverse].get(end, ()) for end in path[::2])
        return ", ".join([self.name(value) for value in own if value in others][:MOST_GENRES])

    @cached_property
    def _shared_genres(self) -> dict[Steps, dict[int, list[int]]]:
        """For each rule that joins items by one of their several genres: each item's named ones, the rarest first."""
        genres: dict[Steps, dict[int, list[int]]] = {}
        for step in map(Step, self.graph.named("attribute")):
            if CATEGORY.search(step.relation.lower()) and self._has_several(step):
                items, values = self.graph.ends(step)
                by_item = genres[step, step.inverse] = {}
                for at in np.argsort(self._holders[values], kind="stable").tolist():
                    if self.node(value := int(values[at]))[0] == "named":
                        by_item.setdefault(int(items[at]), []).append(value)
        return genres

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

    def _phrase(self, nodes: list[int], fewest_words: int) -> str:
        item, word, other_item = nodes
        labels = self.graph.labels
        return shared_phrase(labels[word], labels[other_item], labels[item], fewest_words)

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

    def _usual_form(self, step: Step) -> Form:
        """For a rule in general: "range" if the step leads to the bins of a measure."""
        return "range" if self.have_form(self.graph.ends(step)[1][:100], "range").any() else "unnamed"


def _field(mentions: str) -> str:
    """The field that a relation of mentions was read from."""
    return relation_words(mentions).removesuffix("mentions").strip() or "text"


def without_detours(steps: Steps, nodes: list[int]) -> tuple[Steps, list[int]]:
    """A path that comes back to a node, without the loop."""
    while len(set(nodes)) < len(nodes):
        back = next(at for at, node in enumerate(nodes) if node in nodes[:at])
        away = nodes.index(nodes[back])
        steps = steps[:away] + steps[back:]
        nodes = nodes[:away] + nodes[back:]
    return steps, nodes
