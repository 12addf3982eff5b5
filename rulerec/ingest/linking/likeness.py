"""The ways in which a title and a name that differ may still be one."""

import re

from rulerec.ingest.linking.words import article_first, content_of, is_ordinary_phrase, key_of, numbers_in
from rulerec.support.words import is_ordinary, is_proper, words_of

SHORTEST_MISSPELT_WORD = 5
SHORTEST_MISSPELT_TITLE = 8
FEWEST_SHARED_WORDS = 3
LEAST_SHARED = 0.6
_SUBTITLE = re.compile(r",? or: |: | [-–—] |, or ")
_CREDIT = re.compile(r"\w \w+['’]s ")
_COMPANIONS = re.compile(r" (?:and|&) (?:the|his|her) ", re.IGNORECASE)


def is_one_ordinary_word(text: str) -> bool:
    return len(content_of(text)) < 2 and is_ordinary_phrase(text)


def differs_by_article(title: str, name: str) -> bool:
    """Whether an article sets two texts with one key apart.

    "Beatles" is "The Beatles", but "Edge" need not be "The Edge".
    """
    return is_one_ordinary_word(title) and _spelling(title) != _spelling(name)


def is_slip(title: str, name: str) -> bool:
    """Whether two texts that are a letter or two apart may be one.

    "Xperia Z" is not a slip for "Xperia S", nor "Lumia 925" for "Lumia 920".
    """
    changed = set(words_of(title)) ^ set(words_of(name))
    return (
        numbers_in(key_of(title)) == numbers_in(key_of(name))
        and all(map(str.isalpha, changed))
        and max(map(len, changed), default=0) >= SHORTEST_MISSPELT_WORD
    )


def is_typo(title: str, name: str) -> bool:
    """Whether a slip is a misspelling. A real word, such as "Aliens" beside "Alien", was probably meant."""
    changed = set(words_of(title)) - set(words_of(name))
    unknown = any(not is_ordinary(word) and not is_proper(word) for word in changed)
    return unknown and len(key_of(title)) >= SHORTEST_MISSPELT_TITLE


def short_forms(text: str) -> list[str]:
    """The text without its subtitle, its series, a credit ("Mary Shelley's") or companions ("and the Wailers")."""
    forms = []
    for pattern, ends in (_SUBTITLE, (0, -1)), (_CREDIT, (-1,)), (_COMPANIONS, (0,)):
        if len(parts := pattern.split(text)) > 1:
            forms += [parts[end] for end in ends]
    return sorted((form for form in forms if not is_one_ordinary_word(form)), key=len, reverse=True)


def is_reworded(title: str, name: str, leniently: bool) -> bool:
    """Whether one has all the other's words, and few more. A number at the end makes a sequel or another model.

    `leniently`, two words are enough if one is rare: "Jimi Hendrix", but not "Dead Man".
    """
    fewer, more = sorted(({key_of(word) for word in content_of(text)} for text in (title, name)), key=len)
    telling = len(fewer) + (leniently and not is_ordinary_phrase(min(title, name, key=len)))
    if not fewer <= more or telling < FEWEST_SHARED_WORDS or len(fewer) < LEAST_SHARED * len(more):
        return False
    return key_of(title)[-3:] == key_of(name)[-3:] or not any(map(numbers_in, more - fewer))


def _spelling(text: str) -> str:
    return "".join(words_of(article_first(text)))
