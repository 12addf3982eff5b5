"""Says whether two items are the same kind of thing, from their categories, titles and prices."""

import re
from functools import cached_property
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy import sparse

from rulerec.data.families import title_words
from rulerec.support.compiling import kernel
from rulerec.support.matrices import Rows, as_rows
from rulerec.support.words import STOP_WORDS, singular

SAME_CATEGORY = 0.5
"""Two items' categories agree above this cosine. A shared department alone stays under it: rarer values weigh more."""
SAME_WORDS = 0.4
"""The same for their titles, which seldom share all their words."""
PRIOR_TITLES = 3
"""Each word is judged as if this many more titles had it and said nothing, so that a rare word cannot win by luck."""
FEWEST_PRICES = 100
"""In a smaller catalogue too few items share a word for their prices to say much."""
LEAST_AGREEMENT = -0.3
"""If a word's two signs of being the noun correlate below this, the titles do not end in their nouns."""
SHARPNESS = 2
"""A word's weight is raised to this power, so that a title's best word outweighs its others together."""
LEAST_SHARE = 0.1
"""A word with less than this share of the weight of its title's best word is dropped."""
_PURPOSE = re.compile(r"\s(?:for|with|fits|compatible)\s|[(\[]|\s[-–—]\s", re.IGNORECASE)
"""What follows it names another thing, as in "Case for Nova Phone"."""


class Kinds:
    """`categories` is items by category values, with 1 where the item has the value. An unknown price is NaN."""

    def __init__(self, titles: np.ndarray, prices: np.ndarray, categories: sparse.csr_array) -> None:
        weighed = weigh_words(titles, prices)
        best = weighed[~weighed["word"].str.contains(" ")].drop_duplicates("item").set_index("item")["word"]
        self.nouns = best.reindex(range(len(titles)), fill_value="").to_numpy(object)
        """Each title's best single word, such as "doormat", or empty text."""
        self.words = _strongest(weighed)
        """`item`, `word` and `weight`: the words that say what kind of thing each title is.

        The squares of a title's weights add up to 1.
        """
        n_items = len(titles)
        holders = np.bincount(categories.indices, minlength=categories.shape[1])
        self._categories = unit_rows(sparse.csr_array(categories * np.log((n_items + 1) / np.maximum(holders, 1))))
        self.has_category = np.diff(self._categories.indptr) > 0

        numbers, distinct = pd.factorize(self.words["word"])
        entries = self.words["weight"].to_numpy(), (self.words["item"].to_numpy(), numbers)
        self.by_word = sparse.csr_array(entries, shape=(n_items, len(distinct)), dtype=np.float32)
        # A shop's titles repeat a few nouns. Those of films or books do not, and say nothing of a kind.
        is_shared = pd.Series(self.nouns).duplicated(keep=False).to_numpy() & (self.nouns != "")
        self.has_words = (self.nouns != "") & (2 * is_shared.sum() > (self.nouns != "").sum())

    @cached_property
    def numbers(self) -> np.ndarray:
        """A number for each item, shared by those with one rarest category or, without a category, one noun."""
        entries = self._categories.tocoo()
        order = np.lexsort((-entries.col, entries.data))
        numbers = pd.factorize(self.nouns)[0] + self._categories.shape[1]
        numbers[entries.row[order]] = entries.col[order]
        return numbers

    def compare(self, items: np.ndarray, others: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Two masks: which pairs are clearly of one kind, and which are clearly not. Both are false if nothing tells.

        Each of `items` is compared with its row of `others`, or with all of them if that is one list. A category
        or noun that most of the catalogue shares makes no kind alone. Both are true of like titles in two categories,
        as of a new and a second-hand monitor, which neither go together nor replace each other.
        """
        have_categories = self.has_category[items, None] & self.has_category[others]
        have_words = self.has_words[items, None] & self.has_words[others]
        same_category = have_categories.any() and cosines(self._categories, items, others) > SAME_CATEGORY
        same_words = have_words.any() and (cosines(self.by_word, items, others) > SAME_WORDS) & have_words
        is_narrow, has_rare_noun = (mask[items, None] for mask in self._narrow)
        by_category = same_category & (is_narrow | same_words | ~have_words)
        same = np.where(have_categories, by_category | (same_words & has_rare_noun), same_words)
        return same, np.where(have_categories, np.logical_not(same_category), have_words & np.logical_not(same_words))

    @cached_property
    def _narrow(self) -> list[np.ndarray]:
        """Which items have a kind, and which a noun, that at most half of the catalogue shares."""
        return [2 * np.bincount(own)[own] <= len(own) for own in (self.numbers, pd.factorize(self.nouns)[0])]


def weigh_words(titles: np.ndarray, prices: np.ndarray) -> pd.DataFrame:
    """Weighs each word of each title by two signs that it is the noun, which need no list of nouns.

    Items that share the noun have similar prices, as those with DOORMAT do and those with RETROSPOT do not. And it
    often ends a title, as English nouns do. Two words in a row, such as EGG CUP, count as a word too.
    The result has `item`, `word` and `weight`, with each title's best word first.
    """
    rows = []
    for item in np.flatnonzero(titles != "").tolist():
        title = titles[item]
        words = _phrase(_PURPOSE.split(title, 1)[0]) or _phrase(title)
        for runs in (words, [*map(" ".join, pairwise(words))]):
            rows += [(item, run, len(runs) - 1 - at) for at, run in enumerate(runs)]
    table = pd.DataFrame(rows, columns=["item", "word", "from_end"]).astype({"item": np.int32, "word": "str"})
    is_last = table["from_end"].eq(0).groupby(table["word"])
    weights = is_last.transform("sum") / (is_last.transform("size") + PRIOR_TITLES)
    log_prices = pd.Series(np.log(np.where(prices > 0, prices, np.nan)))
    if log_prices.count() >= FEWEST_PRICES and log_prices.var() > 0:
        of_word = pd.Series(log_prices.to_numpy()[table["item"]]).groupby(table["word"])
        others = of_word.transform("count") - 1
        explained = (1 - of_word.transform("var") / log_prices.var()).clip(0)
        fixing = (explained * others / (others + PRIOR_TITLES)).fillna(0)
        # Where the two signs clearly disagree, the titles put the noun first, and only the prices tell.
        agreement = np.mean((weights - weights.mean()) * (fixing - fixing.mean())) / (
            weights.std() * fixing.std() + 1e-9
        )
        weights = fixing if agreement < LEAST_AGREEMENT else fixing + weights

    table["weight"] = weights.astype(float) ** SHARPNESS + 1e-6
    return table.sort_values(["item", "weight", "from_end"], ascending=[True, False, True])


def _strongest(table: pd.DataFrame) -> pd.DataFrame:
    is_strong = table["weight"] >= LEAST_SHARE * table.groupby("item")["weight"].transform("max")
    table = table.loc[is_strong, ["item", "word", "weight"]]
    lengths = np.sqrt(np.square(table["weight"]).groupby(table["item"]).transform("sum"))
    return table.assign(weight=table["weight"] / lengths)


def _phrase(text: str) -> list[str]:
    words = [
        singular(word) for word in title_words(text) if word.isalpha() and len(word) > 2 and word not in STOP_WORDS
    ]
    return list(dict.fromkeys(words))


def unit_rows(matrix: sparse.csr_array) -> sparse.csr_array:
    lengths = np.sqrt((matrix * matrix).sum(axis=1))
    return sparse.csr_array(matrix * (1 / np.maximum(lengths, 1e-12))[:, None], dtype=np.float32)


def cosines(vectors: sparse.csr_array, items: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Of the unit `vectors` of each of `items` with its row of `others`, or with all of them if that is one list."""
    if others.ndim == 1:
        return (vectors[items] @ vectors[others].T).toarray()
    return _cosines(as_rows(vectors), items.astype(int), others.astype(int))


@kernel()
def _cosines(vectors: Rows, items: np.ndarray, others: np.ndarray) -> np.ndarray:
    starts, columns, values = vectors
    cosines = np.zeros(others.shape, np.float32)
    for row, item in enumerate(items):
        for own in range(starts[item], starts[item + 1]):
            for place, other in enumerate(others[row]):
                for at in range(starts[other], starts[other + 1]):
                    cosines[row, place] += values[own] * values[at] * np.float32(columns[own] == columns[at])
    return cosines
