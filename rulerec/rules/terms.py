"""The terms that a score is the sum of."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, get_args

from rulerec.data.histories import View
from rulerec.rules.rule import Rule
from rulerec.rules.signals import SIGNALS

VIEWS: tuple[View, ...] = get_args(View)
Family = Literal["base", "rule", "trend", "buy_again", "viewed", "formula"]
"""`base` is what an explanation does not take apart. A `formula` is a rule that a logic model learned by itself."""


@dataclass(frozen=True, order=True)
class Term:
    """A rule read through a view of the history, a signal, or a part of the base score."""

    name: str
    """The rule's path, or `family:name`."""
    view: View = "all"

    @cached_property
    def family(self) -> Family:
        family = self.name.partition(":")[0]
        return family if self.name in SIGNALS or family in ("base", "formula") else "rule"  # type: ignore[return-value]

    @cached_property
    def rule(self) -> Rule | None:
        return Rule.parse(self.name) if self.family == "rule" else None

    @property
    def hops(self) -> int:
        return len(self.rule) if self.rule else 0


BACKBONE = Term("base:backbone")
POPULARITY = Term("base:popularity")
"""The logarithm of one plus the item's buyers. For a new item, as its facts predict it."""
RECENT_SALES = Term("base:recent_sales")
"""The logarithm of one plus its sales, fading over a month."""
STOPPED = Term("base:stopped")
CONSTANT = Term("base:constant")
