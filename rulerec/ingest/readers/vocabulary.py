"""The tables of vocabulary.toml, with its terms written out."""

import tomllib
from pathlib import Path
from string import Template
from typing import Any


def _written_out(text: str) -> dict[str, Any]:
    for _ in ("terms", "terms within terms"):
        text = Template(text).safe_substitute(tomllib.loads(text)["terms"])
    return tomllib.loads(text)


VOCABULARY = _written_out(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
THING: str = VOCABULARY["terms"]["THING"]
DATE: str = VOCABULARY["terms"]["DATE"]
