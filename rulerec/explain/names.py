"""What relations and nodes are called in a sentence."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Literal, NamedTuple

from rulerec.data.assortment import CATEGORY
from rulerec.support.words import STOP_WORDS, find_words, fold, relation_words, singular, words_of

LONGEST_NAME = 80
Form = Literal["named", "range", "unnamed"]
"""How a node reads: as a name, as "5 to 9", or not at all."""
HEADING = "Category:"
"""The prefix of a Wikipedia category's name."""

_PREPOSITIONS = {"by", "in", "of", "with", "to", "for", "on", "from", "at", "as"}
_NOUNS = {
    "directed by": "director",
    "written by": "writer",
    "produced by": "producer",
    "made by": "maker",
    "published by": "publisher",
    "edited by": "editor",
    "editing": "editor",
    "designed by": "designer",
    "music by": "composer",
    "music": "composer",
    "music composer": "composer",
    "screenplay": "screenwriter",
    "cinematography": "cinematographer",
    "starring": "star",
    "cast member": "actor",
    "award won": "award",
    "literary genre": "genre",
    "subsequent work": "successor",
    "followed by": "successor",
    "previous work": "predecessor",
    "preceded by": "predecessor",
}
OPPOSITES = {"predecessor": "successor", **dict.fromkeys(["sequel", "successor", "follow up"], "predecessor")}
"""The nouns of these relations when walked backwards."""
CAST = {"actor", "actress", "star"}
BOOKKEEPING = re.compile(r"wiki page.*|same as|see also|extra|title|name|rev\d*|caption|image")
"""Relations that an encyclopedia keeps about its own pages. They may predict well, but explain nothing."""
TEXT_FIELDS = {"title", "name", "description", "text", "summary", "body", "body html", "note", "feature", "detail"}
"""The fields that mention an entity in passing. In any other, such as `brand`, the entity is the field's value."""

_RANGE = re.compile(r"-?[\d.]+ to -?[\d.]+")
_GRAPH_ID = re.compile(r"[mg]\.[01]\w+|Q\d{4,}|https?://\S+")
"""An id from Freebase, Wikidata or RDF. Other values with digits, such as "4K", are names."""
_CODE = re.compile(r"\S*[\d/:]\S*")
_CATEGORY_CODE = re.compile(r"[A-Za-z]{1,3}[_-]?\d{3,}\S*")
_WIKI_QUALIFIER = re.compile(r" \([a-z ]+\)$")


class RelationName(NamedTuple):
    noun: str
    """As in "has the same director". Empty where the name is a verb with no known noun."""
    verb: str
    """As in "is directed by". Empty where the name is a noun."""


def relation_name(relation: str, relations: Iterable[str]) -> RelationName:
    """What a relation is called. If another of `relations` would read alike, it is qualified, as in "film genre"."""
    words = relation_words(relation)
    name = name_from_words(words)
    if name.noun and "." in relation and any(relation_words(other) == words for other in set(relations) - {relation}):
        return name._replace(noun=f"{relation_words(relation.rsplit('.', 1)[0])} {name.noun}")
    return name


def split_name(name: str) -> list[str]:
    """The words of a header or an identifier: `costPrice` and `Cost (price)` both give "cost" and "price"."""
    return words_of(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))


def holds_ids(column: str) -> bool:
    return split_name(column)[-1:] == ["id"]


def is_category_code(column: str, value: str) -> bool:
    """Whether it is a code such as "t8696" in a column of categories. It is never quoted, so it betrays no number."""
    return bool(_CATEGORY_CODE.fullmatch(value) and CATEGORY.search(" ".join(split_name(column))))


def name_from_words(words: str) -> RelationName:
    """The noun and the verb of a relation, from its `relation_words`."""
    first, *rest = words.split() or [""]
    if rest and (first in ("is", "has") or rest[-1] in _PREPOSITIONS):
        verb = words if first.endswith("s") and not first.endswith("ss") else f"is {words}"
        if first == "has" and rest[-1] not in _PREPOSITIONS:
            return RelationName(" ".join(rest), "")
        return RelationName(_NOUNS.get(words, ""), verb)
    *qualifiers, noun = words.removesuffix(" id").split() or [""]
    return RelationName(_NOUNS.get(words) or " ".join([*qualifiers, singular(noun)]), "")


def node_name(kind: str, node_id: str, label: str) -> tuple[Form, str]:
    """A node's form, and its name fit to print. One that has only a code, such as `m.02x5m_`, is unnamed."""
    if kind == "value":
        if _RANGE.fullmatch(label):
            return "range", label
        column = node_id.partition("=")[0]
        is_code = holds_ids(column) or is_category_code(column, label) or _GRAPH_ID.fullmatch(label)
        return "unnamed" if is_code else "named", label
    if kind == "entity" and label.startswith(HEADING):
        return "named", label.removeprefix(HEADING).replace("_", " ")
    if label == node_id and (kind != "entity" or _CODE.fullmatch(label)):
        return "unnamed", label
    name = label.replace("_", " ") if label == node_id else label
    return "named", printable(_WIKI_QUALIFIER.sub("", name) if kind == "entity" else name)


def printable(name: str) -> str:
    """On one line, short, and in quotes if it has a comma of its own."""
    name = " ".join(name.split())
    if len(name) > LONGEST_NAME:
        name = name[:LONGEST_NAME].rsplit(" ", 1)[0].rstrip(",") + "…"
    return f"“{name}”" if ", " in name else name


@lru_cache(maxsize=2**16)
def shared_phrase(word: str, title: str, other_title: str, fewest_words: int = 2) -> str:
    """The run of words around `word` that both titles have, cut from `title`: "Regency Teacup" for "teacup".

    It is empty if they share under `fewest_words`. One shared word is often chance, as "hand" is in a towel and a
    warmer.
    """
    words, spans = _words_and_spans(title)
    other = f" {' '.join(_words_and_spans(other_title)[0])} "
    # The graph has the word in the singular, whose last letter a plural may change.
    stem = fold(word.split()[0])[:-1]
    at = next((at for at, own in enumerate(words) if own.startswith(stem) and f" {own} " in other), None)
    if at is None:
        return ""
    begin = at
    end = at + 1
    while end < len(words) and f" {' '.join(words[begin : end + 1])} " in other:
        end += 1
    while begin and f" {' '.join(words[begin - 1 : end])} " in other:
        begin -= 1
    kept = [at for at in range(begin, end) if words[at] not in STOP_WORDS]
    if sum(len(words[at]) > 2 and not words[at].isdecimal() for at in kept) < fewest_words:
        return ""
    return title[spans[kept[0]][0] : spans[kept[-1]][1]]


@lru_cache(maxsize=2**16)
def _words_and_spans(title: str) -> tuple[list[str], list[tuple[int, int]]]:
    """The folded words, and where each begins and ends."""
    found = find_words(title)
    return [fold(match[0]) for match in found], [match.span() for match in found]
