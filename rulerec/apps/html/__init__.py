"""Renders a self-contained page. Every value is escaped, and the page's policy lets only its own script run."""

import base64
import hashlib
from functools import cache
from importlib.resources import files
from typing import Any

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined


def render(package: str, name: str, **values: Any) -> str:
    """Fill the package's `templates/NAME.html`, with `NAME.css` and `NAME.js` inside it."""
    script = (files(package) / "templates" / f"{name}.js").read_text(encoding="utf-8")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    template = _templates(package).get_template(f"{name}.html")
    return template.render(page=name, script=script, script_digest=digest, **values)


@cache
def _templates(package: str) -> Environment:
    """Compiling the templates takes longer than filling them."""
    templates = Environment(
        loader=ChoiceLoader([PackageLoader(package), PackageLoader(__name__)]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["number"] = lambda value, form=",": "–" if value is None else format(value, form)
    return templates
