"""Which customers an experiment holds out, and the baseline whose lists they get."""

from collections.abc import Iterable
from hashlib import sha256

import numpy as np

from rulerec.data.histories import Histories
from rulerec.explain.reasons import Reasons
from rulerec.ranking.baselines import Baseline
from rulerec.settings.experiment import ExperimentSettings
from rulerec.support.matrices import entries


def in_holdout(user_ids: Iterable[str | None], experiment: ExperimentSettings) -> np.ndarray:
    """A mask that depends on the name and the id alone, so that every run, server and read-out agrees on it.

    A visitor, None, is never held out.
    """
    digests = (
        b"\xff" * 4 if user is None else sha256(f"{experiment.name}:{user}".encode()).digest() for user in user_ids
    )
    return np.array([int.from_bytes(digest[:4]) for digest in digests]) < experiment.holdout * 2**32


def plain_reasons(reasons: Reasons, baseline: Baseline, histories: Histories, items: np.ndarray) -> np.ndarray:
    """Why a plain baseline lists `items`, rows by ranks: the customer bought it or looked at it, or else it sells."""
    sentences = reasons.sentences
    is_own = histories.holds(items)
    of_sales = np.vectorize(sentences.of_popularity, [object])
    texts = of_sales(items, reasons.scorer.snapshot.is_bestseller[items], is_own)
    is_personal = entries(baseline.reached(histories), np.c_[: len(items)], items) > 0
    is_viewed = is_personal & ~is_own & ~sentences.wording.privacy.hidden_nodes[items]
    for chosen, in_words in (is_personal & is_own, sentences.of_repeats), (is_viewed, sentences.of_views):
        texts[chosen] = in_words(histories, np.nonzero(chosen)[0], items[chosen])
    return texts
