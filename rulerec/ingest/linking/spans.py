"""Finds the names inside a text."""

from collections.abc import Iterator
from typing import NamedTuple

from rulerec.ingest.linking.names import Name, NameIndex
from rulerec.ingest.linking.words import extend_key
from rulerec.support.words import FUNCTION_WORDS, find_words, fold, words_of


class Span(NamedTuple):
    start: int
    end: int
    text: str
    key: str
    names: list[Name]


def spans_in(text: str, index: NameIndex) -> Iterator[Span]:
    """Yield the longest name at each place, from the left and without overlaps."""
    found = find_words(text)
    words = [fold(word[0]) for word in found]
    first = 0
    while first < len(words):
        longest = _longest_name(words, first, index)
        if longest is None:
            first += 1
            continue
        after, key, names = longest
        start = found[first].start()
        end = found[after - 1].end()
        yield Span(start, end, text[start:end], key, names)
        first = after


def _longest_name(words: list[str], first: int, index: NameIndex) -> tuple[int, str, list[Name]] | None:
    key = ""
    longest = None
    for last in range(first, len(words)):
        shorter = key
        key = extend_key(key, words[last])
        if not key or not index.has_prefix(key):
            break
        if key != shorter and (names := index.named(key)):
            # Keys have no spaces, but "for a" is not "Fora".
            if small_words := FUNCTION_WORDS.intersection(words[first : last + 1]) - {"and"}:
                names = [name for name in names if small_words.issubset(words_of(name.text))]
            longest = (last + 1, key, names) if names else longest
    return longest
