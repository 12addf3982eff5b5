"""Finds the variants of one thing by their titles, without comparing every title with every other."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator

import numpy as np
import pandas as pd

from rulerec.support.words import FUNCTION_WORDS, words_of

MOST_DIFFERENT_WORDS = 2
LARGE_FAMILY = 30
MOST_WORDS = 16
"""The rest of a long title is sales talk, and reading it would only cost time."""

_MEASURE = re.compile(r"(?<![\w.])\d+(?:[.,]\d+)? ?(?:(?:[kmgt]b|inch|[cm]m|k?g|[mc]?l|oz|lbs?|pack|pcs)\b|[\"”])")
_PASSED_OVER = FUNCTION_WORDS.union(
    """black white grey gray silver gold red blue green yellow orange pink purple brown beige navy teal ivory cream
    turquoise lilac small medium large xs s m l xl xxl size design pattern set sets assorted asstd pack""".split()  # noqa: SIM905
)


def title_words(title: str) -> list[str]:
    """The words that say what the item is: those that are no colour, size or measure."""
    if not title:
        return []
    words = words_of(_MEASURE.sub(" ", title.casefold()))
    return [word for word in words if word not in _PASSED_OVER][:MOST_WORDS]


def title_families(titles: Iterable[str], nouns: Iterable[str], categories: Iterable[Hashable]) -> np.ndarray:
    """A number for each title. A family's titles are equal but for a word or two in a row.

    They also have the same entry in `nouns` and in `categories`, so whole milk and whole almonds are no family. Each
    title joins the stem that most titles share. Joining all near titles instead would chain a whole shop into one.
    """
    stems = [
        [(noun, category, stem) for stem in dict.fromkeys(_stems(title_words(title)))]
        for title, noun, category in zip(titles, nouns, categories, strict=True)
    ]
    sharers = Counter(stem for own in stems for stem in own)
    most = max(len(stems) // 2, LARGE_FAMILY)  # words that most titles have are the shop's, and name no product
    usable = [[stem for stem in own if sharers[stem] <= most] for own in stems]
    chosen = [max(own, key=sharers.__getitem__, default=item) for item, own in enumerate(usable)]
    return pd.factorize(pd.Series(chosen, dtype=object))[0]


def _stems(words: list[str]) -> Iterator[str]:
    """The title, and what is left of it without each run of words, if that is two words or more."""
    if words:
        yield " ".join(words)
    for run in range(1, min(MOST_DIFFERENT_WORDS, len(words) - 2) + 1):
        for start in reversed(range(len(words) - run + 1)):
            yield " ".join(words[:start] + words[start + run :])
