"""Names as the linker compares them: one key for all the usual spellings, and their brackets, years and numbers."""

import re
from collections.abc import Iterable

from rulerec.support.words import ARTICLES, FUNCTION_WORDS, is_ordinary, words_of

_SAME_WORD = {
    word: spelling
    for words, spellings in [
        ("one two three four five six seven eight nine ten eleven twelve thirteen", "1 2 3 4 5 6 7 8 9 10 11 12 13"),
        ("twenty thirty forty fifty sixty seventy eighty ninety", "20 30 40 50 60 70 80 90"),
        ("ii iii iv vi vii viii ix", "2 3 4 6 7 8 9"),  # I, V and X are letters as often.
        ("first second third fourth fifth sixth seventh eighth ninth", "1st 2nd 3rd 4th 5th 6th 7th 8th 9th"),
        ("doctor mister saint street boulevard brothers versus volume generation", "dr mr st st blvd bros vs vol gen"),
    ]
    for word, spelling in zip(words.split(), spellings.split(), strict=True)
}
_MOVED_ARTICLE = re.compile(r"(.+), ?(the|an?|l[aeo]s?|l'|il|i|el|une?|una|d(?:er|ie|as|et?|en)|eine?|het|os?)", re.I)
_LAST_BRACKET = re.compile(r"(.*\S)\s*[(\[]([^()\[\]]*)[)\]]")
_YEAR = re.compile(r"(?<!\w)(?:1[5-9]|20)\d\d(?!\w)")
_DIGITS = re.compile(r"\d+")


def content_of(text: str) -> set[str]:
    return set(words_of(text)) - FUNCTION_WORDS


def extend_key(key: str, word: str) -> str:
    """Keys have no spaces, so that "Galaxy S 4" is "Galaxy S4". Only two numbers are kept apart."""
    if word in ("the", "and"):
        return key
    word = _SAME_WORD.get(word, word)
    return f"{key}.{word}" if key[-1:].isdigit() and word[:1].isdigit() else key + word


def key_of(text: str) -> str:
    words = words_of(article_first(text))
    key = ""
    for word in words[1:] if len(words) > 1 and words[0] in ARTICLES and len(words[1]) > 2 else words:
        key = extend_key(key, word)
    return key or "".join(words) or text.strip()  # "The The" and "!!!" are names too.


def article_first(text: str) -> str:
    """ "Postino, Il" becomes "Il Postino"."""
    moved = "," in text and _MOVED_ARTICLE.fullmatch(text)
    return f"{moved[2]} {moved[1]}" if moved else text


def split_brackets(text: str) -> tuple[str, list[str]]:
    """ "Seven (Se7en) (1995)" becomes "Seven" and ["Se7en", "1995"]."""
    text = text.strip()
    brackets: list[str] = []
    while text.endswith((")", "]")) and (found := _LAST_BRACKET.fullmatch(text)):
        text = found[1]
        brackets.insert(0, found[2])
    return text, brackets


def years_in(texts: Iterable[str]) -> set[int]:
    return {int(year) for text in texts for year in _YEAR.findall(text)}


def numbers_in(text: str) -> list[str]:
    return _DIGITS.findall(text)


def is_model_name(text: str) -> bool:
    """Letters with numbers, as in "Lumia 920", seldom meet by chance."""
    key = key_of(text)
    return bool(numbers_in(key)) and sum(map(str.isalpha, key)) > 2 and not is_ordinary_phrase(text)


def is_ordinary_phrase(text: str) -> bool:
    return all(map(is_ordinary, words_of(text)))
