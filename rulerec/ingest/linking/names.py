"""The entities' names, indexed for exact, prefix and near look-ups."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from functools import cached_property, lru_cache
from typing import NamedTuple
from urllib.parse import unquote

import pandas as pd
from rapidfuzz import process
from rapidfuzz.distance import OSA, Indel

from rulerec.ingest.linking.words import is_model_name, key_of, numbers_in, split_brackets
from rulerec.support.progress import track
from rulerec.support.words import is_ordinary

NAME, ALIAS, SHORTENED = range(3)
NEIGHBOURS_IN_ORDER = 12
LETTERS_FOR_TWO_SLIPS = 20
_ESCAPES = re.compile(r"(?:%[0-9A-F]{2})+")
_COMPANY = re.compile(
    r"(.+?)(?:[ ,&]+(?:inc|ltd|limited|corp|corporation|co|company|llc|plc|gmbh|ag|group|holdings|electronics)\.?)+",
    re.IGNORECASE,
)


class Name(NamedTuple):
    entity: str
    label: str
    text: str
    """The part of the label that is indexed."""
    qualifier: str
    """What the label says in brackets."""
    rank: int


class NameIndex:
    def __init__(self, names: pd.DataFrame, brands: set[str]) -> None:
        """`brands` are the keys of the catalogue's brands, which people leave out of a product's name."""
        self._by_key: dict[str, list[Name]] = {}
        self._brands = brands
        self.labels: dict[str, list[str]] = {}
        rows = zip(names["entity_id"].tolist(), names["label"].tolist(), strict=True)
        for entity, label in track(rows, "Indexing names", len(names)):
            self._add(entity, readable(label))
        for name in list(self._without_maker()):
            self._by_key.setdefault(key_of(name.text), []).append(name)
        self._keys = sorted(self._by_key)
        self.has_prefix = lru_cache(maxsize=2**16)(self._has_prefix)

    def named(self, key: str) -> list[Name]:
        return self._by_key.get(key, [])

    def _has_prefix(self, key: str) -> bool:
        position = bisect_left(self._keys, key)
        return position < len(self._keys) and self._keys[position].startswith(key)

    def nearest(self, key: str) -> list[Name]:
        """The names that are a slip or two away."""
        slips = 2 if len(key) >= LETTERS_FOR_TWO_SLIPS else 1
        found = process.extract(key, self._beside(key), scorer=OSA.distance, score_cutoff=slips, limit=None)
        return [name for other, distance, _ in found if distance == found[0][1] for name in self._by_key[other]]

    def overlapping(self, key: str) -> list[Name]:
        """The names that begin or end with the key, or have most of its letters."""
        return [
            name
            for other in self._beside(key)
            if other.startswith(key) or other.endswith(key) or Indel.normalized_similarity(key, other) >= 0.7
            for name in self._by_key[other]
        ]

    def _beside(self, key: str) -> list[str]:
        """The keys that sort near this one, forwards or backwards.

        One typo leaves the start or the end of a key intact.
        """
        backwards = (other[::-1] for other in _around(self._reversed_keys, key[::-1]))
        return sorted({*_around(self._keys, key), *backwards} - {key})

    @cached_property
    def _reversed_keys(self) -> list[str]:
        return sorted(key[::-1] for key in self._keys)

    def _add(self, entity: str, label: str) -> None:
        text, brackets = split_brackets(label)
        name = Name(entity, label, text, " ".join(brackets), ALIAS if entity in self.labels else NAME)
        self.labels.setdefault(entity, []).append(label)
        forms = [name]
        if brackets:
            forms.append(name._replace(text=label))
        if company := _COMPANY.fullmatch(text):
            forms.append(name._replace(text=company[1], rank=SHORTENED))
        for form in forms:
            self._by_key.setdefault(key_of(form.text), []).append(form)

    def _without_maker(self) -> Iterator[Name]:
        """ "Samsung Galaxy S4" is also "Galaxy S4"."""
        for key, names in self._by_key.items():
            if not (self._brands or numbers_in(key)):
                continue
            for name in names:
                first, _, rest = name.text.partition(" ")
                if name.rank == SHORTENED or len(rest) < 5 or not rest[0].isalpha():
                    continue
                maker = key_of(first)
                is_brand = maker in self._brands
                may_be_brand = is_brand or maker in self._by_key or (maker.isalpha() and not is_ordinary(maker))
                if (is_brand and " " in rest) or (may_be_brand and is_model_name(rest)):
                    yield name._replace(text=rest, rank=SHORTENED)


def readable(label: str) -> str:
    """Labels cut from an IRI keep its escapes: "Bj%C3%B6rk"."""
    return _ESCAPES.sub(lambda escapes: unquote(escapes[0]), label) if "%" in label else label


def _around(keys: list[str], key: str) -> list[str]:
    position = bisect_left(keys, key)
    return keys[max(0, position - NEIGHBOURS_IN_ORDER) : position + NEIGHBOURS_IN_ORDER]
