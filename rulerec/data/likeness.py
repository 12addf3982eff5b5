"""Finds each item's nearest titles, by their telling words and by their whole spelling."""

import numpy as np
import pandas as pd
from scipy import sparse

from rulerec.data.families import title_words
from rulerec.data.kinds import Kinds, cosines, unit_rows
from rulerec.support.matrices import strongest_products

NEAREST = 30
WORD_SHARE = 0.5
"""The telling words count this much beside the spelling. Each mends what the other gets wrong."""
LEAST_SPELLING = 0.1
"""The least cosine of two titles' spellings, so that one short word in two long titles does not make them alike."""
RUN_LENGTHS = (3, 4, 5)
MOST_PAIRS = 3e8
"""The commonest runs of letters are passed over, until the others join no more pairs of titles than this."""


def similar_titles(titles: np.ndarray, kinds: Kinds) -> sparse.csr_array:
    """Items by items: how alike each item's nearest titles are."""
    words = kinds.by_word * kinds.has_words[:, None].astype(np.float32)
    vectors = sparse.hstack([unit_rows(_letter_runs(titles)), WORD_SHARE**0.5 * words], "csr", np.float32)
    holders = np.bincount(vectors.indices, minlength=vectors.shape[1])
    ascending = np.sort(holders)
    most = ascending[np.cumsum(ascending**2) <= MOST_PAIRS].max(initial=0)
    vectors = vectors[:, np.flatnonzero((holders > 1) & (holders <= most))]
    nearest = strongest_products(vectors, vectors.T.tocsr(), NEAREST).tocoo()
    by_words = WORD_SHARE * cosines(sparse.csr_array(words), nearest.row, nearest.col[:, None])[:, 0]
    nearest.data[nearest.data - by_words < LEAST_SPELLING] = 0
    nearest.eliminate_zeros()
    return nearest.tocsr()


def _letter_runs(titles: np.ndarray) -> sparse.csr_array:
    """Items by the runs of letters within their titles' words, but for colours and the like, weighted by rarity."""
    words = pd.Series([*map(title_words, titles)], dtype=object).explode().dropna()
    word_numbers, distinct = pd.factorize(words)
    spelt = [f" {word} " for word in distinct]
    runs = pd.Series([[word[at : at + n] for n in RUN_LENGTHS for at in range(len(word) - n + 1)] for word in spelt])
    runs = runs.explode()
    run_numbers, known_runs = pd.factorize(runs)
    by_word = sparse.csr_array((np.ones(len(words)), (words.index, word_numbers)), (len(titles), len(distinct)))
    in_word = sparse.csr_array((np.ones(len(runs)), (runs.index, run_numbers)), (len(distinct), len(known_runs)))
    held = (by_word @ in_word).sign()
    return sparse.csr_array(held * np.log((len(titles) + 1) / (held.sum(axis=0) + 1)))
