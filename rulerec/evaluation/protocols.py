"""Who is tested, on which items, against which candidates. Validation and the test both use this."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from rulerec.data.histories import Histories
from rulerec.evaluation.metrics import ndcg
from rulerec.graph.together import entries
from rulerec.model.caps import Caps
from rulerec.ranking.ranking import Ranker, Repeats, Scoring, rank_candidates, top_k
from rulerec.shards import slices

K = 10
ROWS_AT_ONCE = 256


@dataclass(frozen=True)
class EvaluationSet:
    """Queries with known answers, a row each, and the limits on what may be listed for them."""

    histories: Histories
    """What the model knows of each tested user."""
    relevant: Histories
    """What each of them bought in the held-out rows."""
    repeats: Repeats = False
    allowed: np.ndarray | None = None
    """A mask over the items."""
    candidates: np.ndarray | None = None
    """Each row's own items to rank, in place of the catalogue."""
    caps: Caps | None = None

    @classmethod
    def of(cls, known: Histories, held_out: Histories, repeats: Repeats, allowed: np.ndarray | None = None) -> Self:
        """Every user with a held-out purchase that could be listed for them."""
        wanted = held_out.liked if allowed is None else held_out.liked & allowed[held_out.items]
        if repeats is not True:
            wanted = wanted & (is_repeat(known, held_out) == (repeats == "only"))
        relevant = held_out.keep(wanted)
        rows = np.flatnonzero(relevant.lengths)
        return cls(known.take(rows), relevant.take(rows), repeats, allowed)

    @classmethod
    def for_training(cls, known: Histories, held_out: Histories, repeats: bool, most_users: int, seed: int) -> Self:
        """A sample of the returning customers, in a random sequence, choosing among the items sold or viewed."""
        everyone = cls.of(known, held_out, repeats, known.popularity + known.looks.popularity > 0)
        rows = np.random.default_rng(seed).permutation(np.flatnonzero(everyone.histories.is_known))
        return everyone.take(rows[:most_users])

    def __len__(self) -> int:
        return len(self.histories)

    def take(self, rows: np.ndarray | slice) -> Self:
        candidates = None if self.candidates is None else self.candidates[rows]
        return replace(
            self, histories=self.histories.take(rows), relevant=self.relevant.take(rows), candidates=candidates
        )

    def sampled(self, size: int, rng: np.random.Generator) -> Self:
        """Each user's last held-out item against `size` items that they have no event with."""
        every = self.relevant
        last = every.keep(np.arange(len(every.items)) + 1 == every.starts[every.rows + 1])
        blocks = [np.empty((0, size), np.int32)]
        for at in slices(len(self), ROWS_AT_ONCE):
            order = rng.random((at.stop - at.start, every.n_items), np.float32)
            for events in (self.histories.take(at), every.take(at)):
                order[events.rows, events.items] = -np.inf
            blocks.append(top_k(order, size).items)
        return replace(self, relevant=last, candidates=np.column_stack([last.items, np.concatenate(blocks)]))

    def lists(self, scoring: Scoring, description: str = "Ranking") -> np.ndarray:
        """Each row's top ten, with ties going against the relevant items."""
        if self.candidates is None:
            ranker = Ranker(scoring, K, self.allowed, self.repeats, self.caps)
            return ranker.rank_in_shards(self.histories, self.relevant, description).items
        blocks = slices(len(self), ROWS_AT_ONCE)
        scores = [scoring.scores(self.histories.take(at), self.candidates[at].clip(0)) for at in blocks]
        return rank_candidates(np.concatenate(scores), self.candidates, K, self.relevant).items

    def ndcg(self, scoring: Scoring) -> float:
        """The mean NDCG@10; 0 if there is nobody to test."""
        return float(ndcg(self.lists(scoring), self.relevant).mean()) if len(self) else 0.0


def is_repeat(known: Histories, later: Histories) -> np.ndarray:
    """For each event of `later`, whether the same row of `known` bought its item."""
    return entries(known.bought, later.rows, later.items) > 0
