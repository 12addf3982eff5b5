"""Who is tested, on which items, against which candidates."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from rulerec.data.histories import Histories
from rulerec.data.splits import Split
from rulerec.model.ranking import Ranker, Scoring, rank_candidates, top_k
from rulerec.settings import Settings
from rulerec.shards import slices

K = 10
ROWS_AT_ONCE = 256


@dataclass(frozen=True)
class Protocol:
    name: str
    histories: Histories
    """What the model knows of each tested user."""
    relevant: Histories
    allowed: np.ndarray | None = None
    candidates: np.ndarray | None = None
    """Each row's own items to rank, in place of the catalogue."""
    repeats: bool = False

    @classmethod
    def of(cls, split: Split, candidates: str, settings: Settings) -> Self:
        """`candidates` is "all", "sampled" or "new"."""
        known, rng = split.train_and_valid, np.random.default_rng(settings.seed)
        new = known.popularity == 0
        test = split.test.keep(split.test.liked & (new[split.test.items] | (candidates != "new")))
        rows, note = np.flatnonzero(test.lengths), ""
        if len(rows) > settings.evaluation.max_users:
            note = f"; {settings.evaluation.max_users:,} of {len(rows):,} users, drawn at random"
            rows = np.sort(rng.choice(rows, settings.evaluation.max_users, replace=False))
        whole = cls(f"whole catalogue; {split.description}{note}", known.take(rows), test.take(rows))
        if candidates == "new":
            return replace(
                whole, name=f"only the {new.sum():,} items with no history; {split.description}{note}", allowed=new
            )
        if candidates == "all":
            return replace(whole, repeats=settings.recommend.repeats)
        size, every = settings.evaluation.sampled, whole.relevant
        last = every.keep(np.arange(len(every.items)) + 1 == every.starts[every.rows + 1])
        negatives = _untouched_items([whole.histories, every], size, rng)
        name = f"one test item against {size} sampled items; {split.description}{note}"
        return cls(name, whole.histories, last, candidates=np.column_stack([last.items, negatives]))

    def __len__(self) -> int:
        return len(self.histories)

    def lists(self, scoring: Scoring, description: str) -> np.ndarray:
        """Each row's top ten, with ties going against the relevant items."""
        if self.candidates is None:
            ranker = Ranker(scoring, K, self.allowed, self.repeats)
            return ranker.rank_in_shards(self.histories, self.relevant, description).items
        blocks = slices(len(self), ROWS_AT_ONCE)
        scores = [scoring.scores(self.histories.take(at), self.candidates[at].clip(0)) for at in blocks]
        return rank_candidates(np.concatenate(scores), self.candidates, K, self.relevant).items


def _untouched_items(events: list[Histories], size: int, rng: np.random.Generator) -> np.ndarray:
    """For each row, `size` distinct items drawn uniformly from those that it has no event with."""
    blocks = [np.empty((0, size), np.int32)]
    for at in slices(len(events[0]), ROWS_AT_ONCE):
        order = rng.random((at.stop - at.start, events[0].n_items), np.float32)
        for histories in (histories.take(at) for histories in events):
            order[histories.rows, histories.items] = -np.inf
        blocks.append(top_k(order, size).items)
    return np.concatenate(blocks)
