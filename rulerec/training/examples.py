"""Training examples: the candidates of some queries, with the features and base scores that the losses read."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Self

import numpy as np

from rulerec.data.histories import Histories
from rulerec.evaluation.protocols import EvaluationSet
from rulerec.ranking.scorer import Scorer
from rulerec.ranking.term_scores import features_for
from rulerec.rules.rule_set import RuleSet
from rulerec.shards import slices
from rulerec.training.candidates import Candidates


@dataclass(frozen=True)
class Examples:
    """The arrays have the shape (queries, candidates), unless they say otherwise."""

    histories: Histories
    """Each query's history, without the items that the backbone may not read."""
    items: np.ndarray
    """-1 is padding."""
    is_answer: np.ndarray
    n_answers: np.ndarray
    """Shape (queries,): all of a query's answers, among the candidates or not."""
    base: np.ndarray
    """The base scores before their weight: those of a backbone that has not met the answers, or a page's popularity."""
    log_popularity: np.ndarray
    features: np.ndarray
    """Shape (queries, candidates, terms)."""

    @classmethod
    def of(cls, parts: Sequence[Candidates], rules: RuleSet) -> Self:
        """With the features of the terms of `rules`."""
        return reduce(cls.joined, (cls._of_one(*part, rules) for part in parts))

    @classmethod
    def _of_one(cls, scorer: Scorer, queries: EvaluationSet, items: np.ndarray, rules: RuleSet) -> Self:
        histories = queries.histories
        base = scorer.log_popularity[items]
        for at in () if scorer.is_page else slices(len(items), 512):
            base[at] = scorer.base.scores(histories.take(at), items[at].clip(0))
        only_browsed = histories.lengths == 0
        base[only_browsed] = scorer.log_popularity[items[only_browsed]]
        return cls(
            histories=scorer.base.shown(histories),
            items=items,
            is_answer=queries.relevant.holds(items),
            n_answers=queries.relevant.lengths,
            base=base,
            log_popularity=scorer.log_popularity[items],
            features=features_for(scorer.walked_graph, scorer.histories, rules).of(histories, items),
        )

    def __len__(self) -> int:
        return len(self.items)

    def joined(self, other: Self) -> Self:
        names = ("items", "is_answer", "n_answers", "base", "log_popularity", "features")
        arrays = {name: np.concatenate([getattr(self, name), getattr(other, name)]) for name in names}
        return replace(self, histories=Histories.stacked([self.histories, other.histories]), **arrays)

    @cached_property
    def base_spread(self) -> float:
        """The mean standard deviation of a query's base scores, or 1 if there is none."""
        return float(self.base.std(axis=1).mean()) or 1.0 if len(self) else 1.0

    def typical_features(self) -> np.ndarray:
        """Each term's median over the candidates that it reaches, or NaN."""
        sample = self.features[:: len(self) // 500 + 1].reshape(-1, self.features.shape[2]).T
        return np.array([np.median(x[x > 0]) if x.any() else np.nan for x in sample], np.float32)
