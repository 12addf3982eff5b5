"""To a client, a private column does not exist. The shop's stored settings may still use it."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

from rulerec.explain.explanation import Explanation
from rulerec.explain.privacy import why_private
from rulerec.model.queries import QueryError
from rulerec.model.recommender import Recommender

BY_ATTRIBUTE = ("where", "where_not", "boost", "max_per")
T = TypeVar("T")


class Columns:
    def __init__(self, model: Recommender) -> None:
        values = model.data.item_attributes.groupby("attribute")["value"].unique()
        allowed = model.settings.privacy.public_columns
        self.public = [name for name in model.attributes if not why_private(name, values.get(name, []), allowed)]
        self._attribute = model.assortment.attribute
        self._stored = {field: self._private(getattr(model.settings.recommend, field)) for field in BY_ATTRIBUTE}

    def ask(self, call: Callable[..., T], **fields: Any) -> T:
        """`call(**fields)` for a client. A private name is refused in the same words as one that no item has.

        The client's filters replace the stored ones, but not those on private columns: two answers, with and without
        them, would differ by an item's margin.
        """
        kept = {}
        for field, stored in self._stored.items():
            for name in self._private(fields.get(field)):
                choices = ", ".join(self.public)
                raise QueryError(f"{field} names {name!r}, which the items do not have. They have: {choices}.", field)
            if stored and fields.get(field) is not None:
                kept[field] = fields[field] | stored
        answer = call(**fields)
        # Only the client's own part may be refused. A refusal of a stored value would name the nearest suppliers.
        return call(**fields | kept | {"unknown": "fallback"}) if kept else answer

    def veiled(self, why: Explanation) -> Explanation:
        """A boost by a private column becomes part of the base score, since its size gives the value away."""
        if not self._stored["boost"]:
            return why
        shown = [part for part in why.contributions if part.rule != "boost"]
        return replace(why, base=why.score - sum(part.value for part in shown), contributions=shown)

    def _private(self, entries: dict[str, Any] | None) -> dict[str, Any]:
        return {name: entry for name, entry in (entries or {}).items() if self._attribute(name) not in self.public}
