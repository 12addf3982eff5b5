"""Paths in words. A path is an array of nodes, from an item of the customer's to the item recommended."""

import re
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from rulerec.data.assortment import CATEGORY
from rulerec.explain.clauses import Clauses, Steps
from rulerec.explain.names import (
    BOOKKEEPING,
    Form,
    relation_words,
    shared_phrase,
)
from rulerec.graph.graph import KIND_WORD, Step

MOST_GENRES = 3
_ITS = re.compile(r"^It has a (\w+) that ")
"""It shortens English sentences, and matches nothing in another language."""


class Wording(Clauses):
    """Words the paths of one graph, by filling the gaps of their rules' clauses."""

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

    def _goods(self, node: int) -> str:
        """What people buy when they buy a node: an item or a category by its name, or else the items that have it."""
        node_id = self.graph.ids[node]
        if node < self.graph.n_items or CATEGORY.search(node_id.rpartition("=")[0].lower()):
            return self.name(node)
        return self.say("pattern.word" if node_id.startswith("title word:") else "pattern.things", name=self.name(node))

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

    @cached_property
    def _formats(self) -> dict[tuple[Steps, tuple[Form, ...], str], list[str]]:
        return {}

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

    def _phrase(self, nodes: list[int], fewest_words: int) -> str:
        item, word, other_item = nodes
        labels = self.graph.labels
        return shared_phrase(labels[word], labels[other_item], labels[item], fewest_words)


def without_detours(steps: Steps, nodes: list[int]) -> tuple[Steps, list[int]]:
    """A path that comes back to a node, without the loop."""
    while len(set(nodes)) < len(nodes):
        back = next(at for at, node in enumerate(nodes) if node in nodes[:at])
        away = nodes.index(nodes[back])
        steps = steps[:away] + steps[back:]
        nodes = nodes[:away] + nodes[back:]
    return steps, nodes
