"""Finds catalogue items by their titles, for a person who types."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from rulerec.model.recommender import Recommender
from rulerec.support.words import singular, words_of

MOST_FOUND = 20
MOST_DIFFERENCES = 3


class ItemSearch:
    def __init__(self, model: Recommender, public_columns: list[str]) -> None:
        self.model = model
        self.attributes = model.data.item_attributes[lambda rows: rows["attribute"].isin(public_columns)]
        by_sales = np.argsort(-model.histories.popularity, kind="stable")
        # A space at each end lets a plain search find whole words.
        self.titles = pd.Series([f" {_folded(title)} " for title in model.titles[by_sales]], by_sales, dtype="str")
        self.singular_titles = self.titles.map(_in_singular).astype("str")
        self.ids = pd.Series(model.items.ids[by_sales], by_sales, dtype="str").str.lower()

    def find(self, text: str) -> list[dict[str, str]]:
        """Matches of the title, the closest and the best-selling first, and then items whose id starts with `text`."""
        text = text.strip().lower()
        words = _folded(text)
        matches = _matches(self.titles, words.split()) + _matches(self.singular_titles, _in_singular(words).split())
        by_title = [*dict.fromkeys(matches)]
        by_id = self.ids[self.ids.str.startswith(text)]
        exact = by_id.index[by_id == text].tolist()
        found = [*by_title[: MOST_FOUND - len(exact)], *exact, *by_id.index[:MOST_FOUND]]
        return self.described([*dict.fromkeys(found)][:MOST_FOUND])

    def described(self, items: Iterable[int]) -> list[dict[str, str]]:
        model = self.model
        return [{"item_id": model.items.ids[at], "title": model.titles[at], "detail": self._detail(at)} for at in items]

    def _detail(self, item: int) -> str:
        """The public attribute values that tell an item from the others with its title."""
        twins = self.ids.index[self.titles == self.titles[item]]
        if len(twins) == 1 or not self.model.titles[item]:
            return ""
        rows = self.attributes[self.attributes["item_id"].isin(self.model.items.ids[twins])]
        differs = rows.groupby(["attribute", "value"])["item_id"].transform("size") < len(twins)
        own = rows[differs & (rows["item_id"] == self.model.items.ids[item])]
        return ", ".join((own["attribute"] + " " + own["value"])[:MOST_DIFFERENCES])


def _matches(titles: pd.Series, words: list[str]) -> list[int]:
    """The items whose titles hold all the words, the closest match first."""
    if not words:
        return []
    inside_words = _holding(titles, words)
    word_starts = _holding(inside_words, [f" {word}" for word in words])
    if word_starts.empty:  # as in scripts that put no spaces between words
        return inside_words.index.tolist()
    phrase = f" {' '.join(words)} "
    closest_first = [
        word_starts[word_starts == phrase],
        _holding(word_starts, [phrase]),
        _holding(word_starts, [f" {word} " for word in words]),
        word_starts,
    ]
    return pd.concat(closest_first).index.unique().tolist()


def _in_singular(folded: str) -> str:
    """A word that the dictionary lacks, such as "iphones", loses its s too. Titles and searches are treated alike."""
    return " ".join(singular(word).removesuffix("s") if len(word) > 3 else word for word in folded.split(" "))


def _folded(text: str) -> str:
    """Lower case, with no accents or punctuation. "Cath's" is one word, since people type it without the apostrophe."""
    return " ".join(words_of(re.sub("['’‘ʼ`´]", "", text)))


def _holding(titles: pd.Series, parts: list[str]) -> pd.Series:
    for part in parts:
        titles = titles[titles.str.contains(part, regex=False)]
    return titles
