from dataclasses import dataclass
from typing import Self

import numpy as np

from rulerec.data.histories import Histories
from rulerec.evaluation.metrics import ndcg
from rulerec.model.ranking import Ranker, Scoring


@dataclass(frozen=True)
class Validation:
    """A sample of users, with their training histories and the validation items that should be found."""

    histories: Histories
    relevant: Histories
    allowed: np.ndarray
    """The items that have a training history."""

    @classmethod
    def sample(cls, train: Histories, valid: Histories, most_users: int, seed: int) -> Self:
        allowed = train.popularity > 0
        valid = valid.keep(valid.liked & allowed[valid.items])
        rows = np.random.default_rng(seed).permutation(np.flatnonzero(train.lengths * valid.lengths))[:most_users]
        return cls(train.take(rows), valid.take(rows), allowed)

    def __len__(self) -> int:
        return len(self.histories)

    def ndcg(self, scoring: Scoring) -> float:
        """NDCG@10 over the whole catalogue; 0 if there is nobody to validate on."""
        lists = Ranker(scoring, allowed=self.allowed).rank(self.histories, self.relevant)
        return float(ndcg(lists.items, self.relevant).mean()) if len(self) else 0.0
