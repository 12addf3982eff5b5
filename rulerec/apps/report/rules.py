"""The rows of rules.csv as the report lists them."""

from typing import Any

import pandas as pd

from rulerec.rules.terms import Term

USES = {"next_order": "customers' lists", "cart": "carts", "complement": "goes with", "alternative": "alternatives"}
LEAST_SHARE = 0.0005
"""A smaller share would be shown as 0.0%."""


def rule_row(row: dict[Any, Any], mined: bool) -> dict[str, Any]:
    """The row, with its `steps` and its `uses`. A figure that does not apply is None."""
    shown = {column: None if pd.isna(value) else value for column, value in row.items()}
    if not mined:
        return {**shown, "steps": [], "uses": []}
    # `share` and `weight` are about the customers' lists alone. A 0 would make a rule for carts or pages look unused.
    if (shown["share"] or 0) < LEAST_SHARE:
        shown |= {"share": None, "weight": None}
    rule = Term(row["rule"]).rule
    uses = [USES.get(task, task) for task in row["used_for"].split(", ") if task]
    return {**shown, "steps": [*map(str, rule.steps)] if rule else [], "uses": uses}
