"""The part of a query that the settings can give too, so that both are written and checked alike."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Discriminator, Field, Tag

from rulerec.settings.section import Section

LARGEST_BOOST = 1_000
"""Far above any score. Beside a larger one, 32-bit scores could not keep their order."""


def as_list(given: Any) -> list[Any]:
    """One value may stand for a list of it."""
    return [*given] if isinstance(given, Iterable) and not isinstance(given, str | bytes) else [given]


def _number(given: Any) -> Any:
    if isinstance(given, bool | str):
        raise ValueError("Input should be a number")
    return given


def _in_order(ends: dict[str, float]) -> dict[str, float]:
    if len(ends) == 2 and ends["min"] > ends["max"]:
        raise ValueError("Input should have a min that is not above its max")
    return ends


# A field with two forms is checked as the one that was meant, so that a mistake gets one message.
_BY_FORM = Discriminator(lambda given: "table" if isinstance(given, Mapping) else "plain")
Count = Annotated[int, Field(ge=1), BeforeValidator(_number)]
Amount = Annotated[float, Field(ge=-LARGEST_BOOST, le=LARGEST_BOOST), BeforeValidator(_number)]
Range = dict[Literal["min", "max"], Annotated[float, BeforeValidator(_number)]]
Values = Annotated[
    Annotated[Range, Field(min_length=1), AfterValidator(_in_order), Tag("table")]
    | Annotated[list[Any], BeforeValidator(as_list), Tag("plain")],
    _BY_FORM,
]
Boost = dict[str, Annotated[Annotated[dict[Any, Amount], Tag("table")] | Annotated[Amount, Tag("plain")], _BY_FORM]]


class Merchandising(Section):
    k: Count = 10
    where: dict[str, Values] | None = Field(None, description="The values allowed, or a range, by attribute.")
    where_not: dict[str, Values] | None = Field(None, description="The values left out, or a range, by attribute.")
    boost: Boost | None = Field(None, description="Added to the scores, by value or times a measure's logarithm.")
    max_per: dict[str, Count] | None = Field(None, description="The most items with one value, by attribute.")


def place_of(problem: Mapping[str, Any]) -> tuple[Any, ...]:
    """The way to the field in which pydantic found a problem, such as `where`, `price`, `max`."""
    return tuple(part for part in problem["loc"] if part not in ("table", "plain", "[key]"))
