"""The bodies of requests and answers, and their limits. What the fields mean is for the model to judge."""

from dataclasses import dataclass
from datetime import date
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, create_model, model_validator

from rulerec.explain.explanation import Explanation
from rulerec.model.queries import NUMBER_AS_TEXT, Listing, Query
from rulerec.settings.section import Section
from rulerec.tasks import PAGES

MOST_K = 100
MOST_AUDIENCE = 10_000
MOST_HISTORY = 500
MOST_FILTERED = 50_000
LIMITS = {
    "k": Field(le=MOST_K),
    **dict.fromkeys(["history", "cart", "viewed"], Field(max_length=MOST_HISTORY)),
    **dict.fromkeys(["items", "exclude"], Field(max_length=MOST_FILTERED)),
}
Id = Annotated[str, Field(max_length=500), NUMBER_AS_TEXT]


class _Body(Section):
    model_config = ConfigDict(defer_build=False)  # FastAPI warns of a model that is built late


def _of_query(*names: str) -> Any:
    """A base class with these fields of the library's query, within the server's `LIMITS`."""
    own = Query.model_fields
    fields: Any = {
        name: (Annotated[own[name].annotation, LIMITS.get(name), own[name]], own[name].default) for name in names
    }
    return create_model("Fields", __base__=_Body, **fields)


class _ForSomeone(_of_query("history", "cart", "viewed", "boost", "unknown")):  # type: ignore[misc]
    user: Id | None = Field(None, description="A user that the model knows.")

    @model_validator(mode="after")
    def _names_someone(self) -> Self:
        """The library would answer for every user."""
        if all(given is None for given in (self.user, self.history, self.cart, self.viewed)):
            raise ValueError("give `user`, `history`, `cart` or `viewed`")
        return self


class RecommendQuery(_ForSomeone, _of_query(*Listing.model_fields, "repeats", "reasons")):  # type: ignore[misc]
    pass


class ExplainQuery(_ForSomeone):
    item: Id


class SimilarQuery(_of_query(*Listing.model_fields)):  # type: ignore[misc]
    item: Id
    kind: str | None = Field(None, description=f"One of: {', '.join(PAGES)}. By default, each in turn.")
    fill: bool = Field(True, description="Whether bestsellers fill a list that has too few items with evidence.")


class AudienceQuery(_of_query("reasons")):  # type: ignore[misc]
    item: Id
    k: int = Field(100, ge=1, le=MOST_AUDIENCE, strict=True)
    repeats: Literal[True, False, "only"] = Field(False, description="Whether those who have the item are listed.")


class ItemsQuery(_Body):
    search: str = Field("", max_length=100, description="Words of a title, or the start of an id.")
    id: list[Id] = Field([], max_length=MOST_HISTORY, description="Items to look up in place of a search.")


class Item(BaseModel):
    item_id: str
    title: str


class _Ranked(BaseModel):
    rank: int
    score: float
    reason: str | None = None


class RankedItem(_Ranked, Item):
    group: str | None = Field(None, description="In an experiment, `model` or `holdout`.")


class RelatedItem(_Ranked, Item):
    kind: str
    evidence: str | None = None


class FoundItem(Item):
    detail: str = Field(description="Where other items have the same title, the values that tell this one apart.")


class RankedUser(_Ranked):
    user_id: str


class _Answer(BaseModel):
    model_id: str | None = Field(description="The start of the SHA-256 of the folder's model.json.")


class RankedItems(_Answer):
    group: str | None = Field(None, description="As in each item, for an empty list too.")
    items: list[RankedItem]


class RelatedItems(_Answer):
    items: list[RelatedItem]


class FoundItems(_Answer):
    items: list[FoundItem]


class RankedUsers(_Answer):
    users: list[RankedUser]


@dataclass(frozen=True)
class Explained(Explanation):
    """`score` is `base` plus every contribution's `value`."""

    model_id: str | None


class Health(_Answer):
    status: Literal["ok"] = "ok"
    model: str
    last_day: date | None = Field(description="The last day of the model's data, if it has dates.")
    users: int
    items: int
    rules: int


class Problem(BaseModel):
    loc: list[str | int] = Field(description="The way to the field at fault.")
    msg: str


class Refusal(BaseModel):
    detail: list[Problem]
