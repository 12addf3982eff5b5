"""Splits text into words, and says what an English dictionary knows of a word."""

import re
import unicodedata
from collections.abc import Mapping
from functools import cache, lru_cache

ARTICLES = {"the", "a", "an"}
FUNCTION_WORDS = ARTICLES | {"and", "or", "of", "for", "with", "to", "in", "on", "at", "by", "from", "is", "it", "my"}
"""They join the words of a name, and are often left out of it."""
STOP_WORDS = FUNCTION_WORDS | {"you", "your", "our", "not", "but", "are", "that", "this"}
"""They say nothing of what an item is, though they may tell one name from another."""

_LETTERS = r"[\w\u0300-\u036f\u0900-\u0e4e]+"  # \w leaves out accents and Indic and Thai vowel signs.
# A word runs on through the marks in "don't", "Ke$ha", "P!nk" and "1,000", and may end in a plus. "'s" is its own word.
_WORD = re.compile(rf"{_LETTERS}(?:(?:['’`´](?![sS]\b)|\$|!(?=[a-z])|(?<=\d),(?=\d\d\d)){_LETTERS})*(?:\+(?!\w))?")
_ACCENTS = dict.fromkeys(range(0x300, 0x370))
_VOCABULARY = re.compile(r"^(ontology|property|(dc )?terms|dcterms|dct?|db[op]|schema|foaf|skos|wdt) ")
"""The prefixes that an RDF relation's name may have kept from its IRI."""
_SPELT = {"ø": "o", "ł": "l", "đ": "d", "ð": "d", "ı": "i", "æ": "ae", "œ": "oe", "þ": "th", "$": "s", "!": "i"}
_FOLDING = _ACCENTS | str.maketrans(_SPELT | {"+": "plus"} | dict.fromkeys("'’`´, ", ""))


def find_words(text: str) -> list[re.Match[str]]:
    """The words as they are spelt, with their positions in `text`."""
    return list(_WORD.finditer(text.replace("_", " ")))


@lru_cache(maxsize=2**18)
def fold(word: str) -> str:
    """The word in lower case, with no accent or apostrophe, so that its spellings compare equal."""
    return unicodedata.normalize("NFKD", word).casefold().translate(_FOLDING)


def words_of(text: str) -> list[str]:
    """The folded words."""
    return list(map(fold, _WORD.findall(text.replace("_", " "))))


@lru_cache(maxsize=2**16)
def singular(word: str) -> str:
    """A folded word without its plural ending: "box" for "boxes". A word that the dictionary lacks is unchanged."""
    if len(word) < 4 or not word.endswith("s") or word.endswith("ss"):
        return word
    return _dictionary().get(word, word).lower()


@cache
def relation_words(relation: str) -> str:
    """`film.film.directed_by`, `directedBy` and `ontology_directedBy` all read "directed by"."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[_-]+", " ", relation.rsplit(".", 1)[-1]).lower()
    return words if words == "property type" else _VOCABULARY.sub("", words)


def is_ordinary(word: str) -> bool:
    """Whether the dictionary has the folded word in lower case: "case" and "apple", but not "samsung"."""
    return word.isalpha() and (len(word) < 2 or word in _dictionary())


def is_proper(word: str) -> bool:
    """Whether the dictionary has the folded word with a capital: "amazon" and "sony", but not "leather"."""
    return word.title() in _dictionary()


@cache
def _dictionary() -> Mapping[str, str]:
    """Each English word's base form. It takes a quarter of a second to load, which most queries never spend."""
    from simplemma.strategies import DefaultDictionaryFactory

    return DefaultDictionaryFactory().get_dictionary("en")
