"""The templates of every sentence: a file for each language in `languages/`, and the setting `wording` over it."""

import difflib
import re
import tomllib
import warnings
from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from typing import Any

from rulerec.support.words import is_ordinary, words_of

LANGUAGES = ("en", "de", "es", "fr")
WORDS = ("bought", "ordered", "customers")
"""Every template may use these."""
RELATION = "relation."
"""`relation.brand = "label"` gives a relation another name."""
_FIELD = re.compile(r"\{(\w+)\}")


@cache
def shipped(language: str = "en") -> dict[str, str]:
    """Our templates in a language, or the English ones if we have none."""
    path = files(__package__) / "languages" / f"{language if language in LANGUAGES else 'en'}.toml"
    return _flattened(tomllib.loads(path.read_text(encoding="utf-8")))


def checked_templates(given: Any) -> dict[str, str]:
    """A user's templates by their full keys. They may hold only the plain fields of the ones that they replace."""
    if not isinstance(given, Mapping):
        raise ValueError("give a table of templates")
    templates = _flattened(given)
    for key, text in templates.items():
        if key not in shipped() and not key.startswith(RELATION):
            nearest = difflib.get_close_matches(key, shipped(), cutoff=0)
            raise ValueError(f"there is no template {key}. Nearest: {', '.join(nearest)}")
        if not isinstance(text, str) or not text.strip():
            raise ValueError(f"{key} must be text")
        is_word = key in WORDS or key.startswith(RELATION)
        fields = [] if is_word else [*dict.fromkeys([*_FIELD.findall(shipped()[key]), *WORDS])]
        if set(_FIELD.findall(text)) - set(fields) or re.search("[{}]", _FIELD.sub("", text)):
            allowed = ", ".join(f"{{{field}}}" for field in fields)
            raise ValueError(f"{key} may have braces only in {allowed}" if fields else f"{key} may have no braces")
        if key == "date.months" and text.count("|") != 11:
            raise ValueError("date.months must have twelve names with | between them")
    if lacking := ", ".join(key for key in shipped() if key not in templates and key != "language"):
        advice = f"Set wording.language to one of {', '.join(LANGUAGES)}, or add: {lacking}"
        if templates.get("language", "en") not in LANGUAGES:
            raise ValueError(f"another language needs every template. {advice}")
        if _has_foreign_words(templates):
            warnings.warn(f"The wording is translated in part, so the rest stays English. {advice}", stacklevel=1)
    return templates


def upgraded_templates(stored: Mapping[str, str]) -> dict[str, str]:
    """A model's templates, without those that have been retired since, and with ours for those that are new."""
    added = {} if stored.get("language", "en") in LANGUAGES else filled_templates({})
    return added | {key: text for key, text in stored.items() if key in shipped() or key.startswith(RELATION)}


def filled_templates(given: Mapping[str, str]) -> dict[str, str]:
    """Every template, with the user's in place of ours and the `WORDS` written in."""
    ours = shipped(given.get("language", "en"))
    words = {**ours, "ordered": given.get("bought", ours["ordered"]), **given}
    return _with_words(ours, ours if _has_foreign_words(given) else words) | _with_words(given, words)


def _has_foreign_words(given: Mapping[str, str]) -> bool:
    """Whether the `WORDS` would put another language into English sentences."""
    words = words_of(" ".join(given.get(word, "") for word in WORDS))
    return "language" not in given and not all(map(is_ordinary, words))


def _with_words(templates: Mapping[str, str], words: Mapping[str, str]) -> dict[str, str]:
    return {
        key: _FIELD.sub(lambda field: words[field[1]] if field[1] in WORDS else field[0], text)
        for key, text in templates.items()
    }


def _flattened(table: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """TOML reads a dotted key as nested tables."""
    flat: dict[str, Any] = {}
    for key, value in table.items():
        flat |= _flattened(value, f"{prefix}{key}.") if isinstance(value, Mapping) else {f"{prefix}{key}": value}
    return flat
