"""The ways in which a graph may write a title or an identifier. An endpoint finds exact text quickly, and no other."""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import combinations

from rulerec.ingest.linking.words import article_first, split_brackets, years_in
from rulerec.support.words import FUNCTION_WORDS

MOST_QUALIFIERS = 12
_ANY_YEAR = "\0"
_ISBN = re.compile(r"(97[89])?(\d{9})([\dX])")
_CUTS = list(combinations(range(1, 9), 2))
"""An ISBN's nine middle digits are a group, a publisher and a title, each of no fixed length."""


def names_for(title: str) -> set[str]:
    """The title as written, and as a name: "POSTINO, IL (1994)" also gives "Il Postino"."""
    name = _bare_name(title)
    return {title, name, _in_title_case(name)}


def common_qualifiers(labels: Iterable[str]) -> list[str]:
    """What the graph most often adds in brackets to tell namesakes apart, such as "novel" or "1996 film"."""
    brackets = (bracket for label in labels for bracket in split_brackets(label)[1][-1:])
    counts = Counter(re.sub(r"^\d{4} ", f"{_ANY_YEAR} ", bracket) for bracket in brackets)
    repeated = sorted((-count, qualifier) for qualifier, count in counts.items() if count > 1)
    return [qualifier for _, qualifier in repeated[:MOST_QUALIFIERS]]


def qualified_names_for(title: str, qualifiers: list[str]) -> set[str]:
    """The title with each of `common_qualifiers`. One that holds a year takes the title's own, if it has one."""
    name = _bare_name(title)
    if name.isupper() or name.islower():
        name = _in_title_case(name)
    years = years_in(split_brackets(title)[1])
    dated = [qualifier.replace(_ANY_YEAR, str(year)) for qualifier in qualifiers for year in years]
    return {f"{name} ({qualifier})" for qualifier in [*qualifiers, *dated] if _ANY_YEAR not in qualifier}


def identifier_spellings(identifier: str) -> set[str]:
    """The identifier as written. An ISBN also comes in both lengths, with hyphens wherever they can be, and none."""
    identifier = re.sub(r"""^['=]"?|"$|\.0$""", "", identifier)  # what spreadsheets put around a long number
    compact = re.sub(r"[- ]", "", identifier).upper()
    if not (isbn := _ISBN.fullmatch(compact)):
        return {identifier}
    prefix, body, _ = isbn.groups()
    digits = f"{prefix or 978}{body}"
    long = (digits[:3], str(-sum(int(digit) * (3 if at % 2 else 1) for at, digit in enumerate(digits)) % 10))
    short = ("", "0123456789X"[sum(int(digit) * at for at, digit in enumerate(body, 1)) % 11])
    forms = [long, short] if digits.startswith("978") else [long]
    if compact not in [start + body + check for start, check in forms]:  # by its check digit, it is no ISBN
        return {identifier, compact}
    hyphenated = {
        "-".join(filter(None, [start, body[:first], body[first:second], body[second:], check]))
        for start, check in forms
        for first, second in _CUTS
    }
    return {identifier, compact, *hyphenated, *(form.replace("-", "") for form in hyphenated)}


def _bare_name(title: str) -> str:
    return re.sub(r"^([Ll]') ", r"\1", article_first(split_brackets(title)[0]))


def _in_title_case(name: str) -> str:
    first, *others = name.lower().split()
    return " ".join([first.capitalize(), *(word if word in FUNCTION_WORDS else word.capitalize() for word in others)])
