"""The bodies of requests and answers, and their limits. What the fields mean is for the model to judge."""

from dataclasses import dataclass
from datetime import date
from typing import Annotated, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, StrictBool, StrictFloat, StrictInt, model_validator

from rulerec.data.cells import as_text
from rulerec.explain.explanation import Explanation

MOST_K = 100
MOST_AUDIENCE = 10_000
MOST_HISTORY = 500
MOST_FILTERED = 50_000
LONGEST_ID = 500


def _number_as_text(value: object) -> object:
    return as_text(value) if type(value) in (int, float) else value


Text = Annotated[str, Field(max_length=LONGEST_ID), BeforeValidator(_number_as_text)]
Where = dict[Text, list[Text] | Text | dict[Literal["min", "max"], StrictFloat]]


class _Query(BaseModel):
    model_config = ConfigDict(extra="forbid")


class _Scored(_Query):
    boost: dict[Text, dict[Text, StrictFloat] | StrictFloat] | None = Field(
        None, description="What to add to the scores, by attribute and value, or by a measure."
    )
    unknown: Literal["error", "fallback"] = Field(
        "error",
        description="With `fallback`, an unknown user or page gets popular items. Other unknowns are passed over.",
    )


class _ForSomeone(_Scored):
    user: Text | None = Field(None, description="A user that the model knows.")
    history: list[Text] | None = Field(None, max_length=MOST_HISTORY, description="A visitor's items, oldest first.")
    cart: list[Text] | None = Field(None, max_length=MOST_HISTORY, description="What is in the cart now.")
    viewed: list[Text] | None = Field(None, max_length=MOST_HISTORY, description="What is being looked at now.")

    @model_validator(mode="after")
    def _names_someone(self) -> Self:
        """The library would answer for every user."""
        if all(given is None for given in (self.user, self.history, self.cart, self.viewed)):
            raise ValueError("give `user`, `history`, `cart` or `viewed`")
        return self


class _ForList(_Scored):
    k: int = Field(10, ge=1, le=MOST_K, strict=True)
    items: list[Text] | None = Field(None, max_length=MOST_FILTERED, description="List only these items.")
    exclude: list[Text] | None = Field(None, max_length=MOST_FILTERED, description="Never list these items.")
    where: Where | None = Field(None, description="The values allowed, or a range, by attribute.")
    where_not: Where | None = Field(None, description="The values left out, or a range, by attribute.")
    max_per: dict[Text, StrictInt] | None = Field(None, description="The most items with one value, by attribute.")


class RecommendQuery(_ForSomeone, _ForList):
    repeats: StrictBool | Literal["only"] | None = Field(
        None, description="Whether items already bought are listed. By default, as the data suggests."
    )
    reasons: StrictBool = True


class ExplainQuery(_ForSomeone):
    item: Text


class SimilarQuery(_ForList):
    item: Text
    kind: Literal["complement", "alternative"] | None = Field(None, description="By default, both.")


class AudienceQuery(_Query):
    item: Text
    k: int = Field(100, ge=1, le=MOST_AUDIENCE, strict=True)
    repeats: StrictBool | Literal["only"] = Field(False, description="Whether those who have the item are listed.")
    reasons: StrictBool = True


class ItemsQuery(_Query):
    search: str = Field("", max_length=100, description="Words of a title, or the start of an id.")
    id: list[Text] = Field([], max_length=MOST_HISTORY, description="Items to look up in place of a search.")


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
