"""Records written as JSON or as Python literals, which are parsed and never run."""

import ast
import json
import re
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from rulerec.support.errors import InputError

MAX_NESTING = 20


def python_literal(text: str) -> object:
    with warnings.catch_warnings(action="ignore"):  # unknown escapes such as \/ stay as written
        return ast.literal_eval(text.strip())


def parse_record(text: str, where: str) -> dict[Any, Any]:
    """JSON has its keys in double quotes. Python printed the older datasets with single ones."""
    parse = json.loads if re.match(r'\s*\{\s*"', text) else python_literal
    try:
        record = parse(text)
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        record = None
    if not isinstance(record, dict) or _is_too_deep(text, record):
        fix = f"Write one {{...}} per line, nested at most {MAX_NESTING} deep."
        raise InputError(f"{where}: {text[:60]!r} is not a whole record. {fix}")
    return record


def parse_lines(lines: Iterable[tuple[int, str]], path: Path) -> Iterator[tuple[int, dict[Any, Any]]]:
    return ((number, parse_record(line, f"{path}, line {number}")) for number, line in lines if line.strip())


def records_in(text: str, path: Path) -> dict[int, dict[Any, Any]]:
    """The records of a file by their number: one on each line, or a JSON list, alone or as in `{"orders": [...]}`."""
    try:
        document = json.loads(text)
    except (ValueError, RecursionError):
        document = None
    if isinstance(document, dict) and len(document) == 1:
        document = next(iter(document.values()))
    is_list = isinstance(document, list) and all(isinstance(record, dict) for record in document)
    if is_list and not _is_too_deep(text, document):
        return dict(enumerate(document, 1))
    return dict(parse_lines(enumerate(text.split("\n"), 1), path))


def _is_too_deep(text: str, record: Any) -> bool:
    layer = [record] if sum(map(text.count, "{[(")) > MAX_NESTING else []
    for _ in range(MAX_NESTING):
        nests = (nest.values() if isinstance(nest, dict) else nest for nest in layer)
        layer = [inner for nest in nests for inner in nest if isinstance(inner, dict | list | tuple)]
    return bool(layer)
