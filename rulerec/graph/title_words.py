"""The words that tell what an item is, for a catalogue that has little but titles."""

import numpy as np
import pandas as pd

COMMON_SHARE = 0.1
COMMON_COUNT = 20
"""A word says little if more than that share of the titles have it, and more than this many."""
_WORD = r"[^\W\d_]{3,}"
_FUNCTION_WORDS = ["the", "and", "for", "with", "from", "you", "your", "our", "not", "but", "are", "that", "this"]


def title_words(items: pd.DataFrame) -> pd.DataFrame:
    """`item` (its position), `word` and `weight`, which is higher for a rarer word."""
    words = items["title"].reset_index(drop=True).astype(object).str.lower().str.findall(_WORD).explode().dropna()
    words = words[~words.isin(_FUNCTION_WORDS)].astype(str)
    singulars = words.str.removesuffix("s")
    words = singulars.where(singulars.isin(words.unique()), words)
    table = pd.DataFrame({"item": words.index.to_numpy(np.int32), "word": words.array}).drop_duplicates()
    counts = table.groupby("word")["word"].transform("size")
    table["weight"] = np.log1p(len(items) / counts)
    return table[(counts > 1) & (counts <= max(COMMON_SHARE * len(items), COMMON_COUNT))]
