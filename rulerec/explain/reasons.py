"""Chooses the one part of each score that its reason puts into words.

A part's strength is its value times how much its sentence would mean to a reader, and the strongest gives the reason.
In a cart and on a product page every sentence means the same, so the reason names the part that gave most.

Arrays are rows by ranks unless they say otherwise: a row for each query, and a column for each item of its list.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rulerec.data.histories import Histories
from rulerec.explain.sentences import Sentences
from rulerec.explain.witnesses import PATH_LENGTH, Asked, WalkedRule, Witness, witnesses_of
from rulerec.ranking.scorer import Scorer

FEW_ITEMS = 640
RUNNERS_UP = 3
"""For so few items, calling a witness costs more than its sentences. It then speaks wherever it is among the first."""
MOST_ALIKE = 2
VARIED_RANKS = 10
RETRIES = 2
"""Within the first `VARIED_RANKS`, a sentence is used at most `MOST_ALIKE` times if there is another to use.

The next strongest part then gives the reason, and this is tried `RETRIES` times.
"""


class Chosen(NamedTuple):
    """The reason of each listed item."""

    sentences: np.ndarray
    witnesses: np.ndarray
    """The position among `Reasons.witnesses` of the one that gave it."""
    nodes: np.ndarray
    """Rows by ranks by nodes: the path that it spells out, padded with -1. A plain match has only the purchase."""


@dataclass(frozen=True)
class Reasons:
    """Gives the reasons for one task's lists."""

    scorer: Scorer
    sentences: Sentences

    def contributions(self, histories: Histories, parts: np.ndarray) -> np.ndarray:
        """`Scorer.parts` without the base score. What a trend gives the median item sets none apart, so it is base."""
        ordinary = np.zeros((len(histories), 1, parts.shape[2]), np.float32)
        ordinary[:, 0, : len(self.scorer.weights.known)] = self.scorer.known.ordinary(self.scorer.context(histories))
        return (parts - np.minimum(parts, ordinary) * (ordinary > 0)) * self._is_named

    def of(self, histories: Histories, items: np.ndarray, parts: np.ndarray) -> Chosen:
        """A reason for each of the rows' `items`, from the `parts` of its score. An item of -1 is padding.

        A reason depends on no item that is ranked below it, so a short list has the first reasons of a long one.
        """
        contributions = self.contributions(histories, parts)
        is_own = histories.holds(items)
        asked = Asked(histories, items, parts, contributions, is_own, self.sentences.unquotable(histories))
        values = np.stack([witness.values(asked) * (items >= 0) for witness in self.witnesses], axis=2)
        # A sentence is costly, so each strength starts at the most that it could be, and is put right once it leads.
        strengths = values * [witness.most_meaning for witness in self.witnesses]
        is_heard = strengths <= 0
        texts = np.full(values.shape, "", object)
        nodes = np.full((*values.shape, PATH_LENGTH), -1, np.int32)
        retries = RETRIES if self.scorer.task.prefers_telling_reasons else 0
        places = np.indices(items.shape)
        while True:
            best = (*places, strengths.argmax(axis=2))
            if len(unheard := best[2][~is_heard[best]]):
                number = np.bincount(unheard).argmax()
                is_asked = best[2] == number
                if items.size <= FEW_ITEMS:
                    is_asked |= (strengths > strengths[..., number, None]).sum(axis=2) < RUNNERS_UP
                rows, ranks = np.nonzero(is_asked & ~is_heard[..., number])
                at = rows, ranks, number
                meanings, texts[at], nodes[at] = self.witnesses[number].testify(asked, rows, ranks)
                strengths[at] = values[at] * meanings * (texts[at] != "")
                is_heard[at] = True
            elif retries and (is_worn := repeated_too_often(texts[best])).any():
                strengths[best] = np.where(is_worn, 1e-12 * retries, strengths[best])  # a last resort from now on
                retries -= 1
            else:
                return Chosen(texts[best], best[2], nodes[best])

    @cached_property
    def witnesses(self) -> list[Witness]:
        return witnesses_of(self.scorer, self.sentences)

    @cached_property
    def walked_rules(self) -> dict[int, WalkedRule]:
        """The witnesses of the terms that walk a rule, by the term's position."""
        return {witness.position: witness for witness in self.witnesses if isinstance(witness, WalkedRule)}

    @cached_property
    def evidence(self) -> np.ndarray:
        """By witness: what its reasons rest on."""
        return np.array([witness.evidence for witness in self.witnesses], object)

    @cached_property
    def _is_named(self) -> np.ndarray:
        return np.array([term.family != "base" for term in self.scorer.terms])


def repeated_too_often(sentences: np.ndarray) -> np.ndarray:
    """A mask of the sentences that their list has had `MOST_ALIKE` times already."""
    first = sentences[:, :VARIED_RANKS]
    hashes = np.fromiter(map(hash, first.ravel()), np.int64, first.size).reshape(first.shape)
    earlier_uses = np.tril(hashes[:, :, None] == hashes[:, None, :], -1).sum(axis=2)
    is_worn = np.zeros(sentences.shape, bool)
    is_worn[:, :VARIED_RANKS] = (earlier_uses >= MOST_ALIKE) & (hashes != hash(""))
    return is_worn
