"""A refusal that ends in the settings that settle it."""

import json
import re
from collections.abc import Mapping
from typing import Any

from rulerec.support.errors import InputError

UNKNOWN = "..."
"""Stands in a suggested setting for what only the user can know."""


class Advice(InputError):
    def __init__(self, problem: str, settings: Mapping[str, Any]) -> None:
        """`problem` says what to write, and `settings` are those of the section `data`."""
        super().__init__(problem, settings)

    def __str__(self) -> str:
        problem, settings = self.args
        return f"{problem} in the settings file:{_as_toml('data', settings)}"


def written(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _as_toml(section: str, values: Mapping[str, Any]) -> str:
    lines = "".join(
        f"\n{written(key)} = {written(value)}" for key, value in values.items() if not isinstance(value, dict)
    )
    inner = "".join(_as_toml(f"{section}.{key}", value) for key, value in values.items() if isinstance(value, dict))
    return (lines and f"\n\n[{section}]") + re.sub(r'\n"([a-z_]+)"', r"\n\1", lines) + inner
