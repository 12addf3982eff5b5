"""Keeps users' text inert in spreadsheets and terminals."""

import re

_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def for_spreadsheet(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return f"'{text}" if _FORMULA.match(text) else text


def from_spreadsheet(text: str) -> str:
    """Undo `for_spreadsheet`."""
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def for_terminal(text: str) -> str:
    """Replace the control characters that could move the cursor or restyle a terminal."""
    return _CONTROL.sub("\N{REPLACEMENT CHARACTER}", text)
