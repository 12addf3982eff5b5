"""The arguments that several subcommands share."""

import re
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option
from typer.core import TyperCommand

from rulerec.support.errors import InputError

if TYPE_CHECKING:
    from rulerec.settings import Settings

_RANGE = re.compile(r"(?P<min>-?\d*\.?\d+)?\.\.(?P<max>-?\d*\.?\d+)?")


class Format(StrEnum):
    text = "text"
    json = "json"
    csv = "csv"


class Kind(StrEnum):
    complement = "complement"
    alternative = "alternative"


Dataset = Annotated[str, Argument(metavar="DATASET", help="The dataset's folder, its one file, or a database's URL.")]
Model = Annotated[Path, Argument(metavar="MODEL", help="A model folder, such as output/model.")]
Config = Annotated[Path | None, Option(metavar="FILE.toml", help="A settings file.")]
Length = Annotated[int, Option("--k", "-k", min=1, metavar="N", help="How many items to list.")]
History = Annotated[list[str] | None, Option(metavar="ID ...", help="A visitor's items, oldest first.")]
Allowed = Annotated[list[str] | None, Option(metavar="ID ...", help="List only these items.")]
Blocked = Annotated[list[str] | None, Option(metavar="ID ...", help="Never list these items.")]
Cart = Annotated[list[str] | None, Option(metavar="ID ...", help="What is in the cart now.")]
Viewed = Annotated[list[str] | None, Option(metavar="ID ...", help="What is being looked at now.")]
Where = Annotated[
    list[str] | None,
    Option(metavar="NAME=VALUE ...", help="List only items with these values, or in a range such as price=2..5."),
]
WhereNot = Annotated[list[str] | None, Option(metavar="NAME=VALUE ...", help="Never list items with these values.")]
Boost = Annotated[
    list[str] | None, Option(metavar="NAME=VALUE:AMOUNT ...", help="Add to the scores of the items with a value.")
]
MaxPer = Annotated[list[str] | None, Option(metavar="NAME=N ...", help="At most N items with one value of NAME.")]
Fallback = Annotated[
    bool, Option("--fallback", help="Give an unknown user popular items, and pass over unknown items and values.")
]
Output = Annotated[Format, Option("--format", help="How to print the result.")]


def settings_in(config: Path | None) -> "Settings":
    from rulerec.settings import Settings

    return Settings.from_file(config) if config else Settings.from_values({})


def listed(ids: list[str] | None) -> list[str] | None:
    """The ids after an option: perhaps none of them, or None if the option was not given."""
    return None if ids is None else [*filter(None, ids)]


def values_by_name(pairs: list[str] | None, option: str) -> dict[str, list[str]] | None:
    """`brand=Orvo brand=Vela` as `{"brand": ["Orvo", "Vela"]}`, or None if the option was not given."""
    if pairs is None:
        return None
    values: dict[str, list[str]] = {}
    for pair in filter(None, pairs):
        name, equals, value = pair.partition("=")
        if not equals:
            raise InputError(f"{option} has {pair!r}, with no =. Write each as NAME=VALUE, in quotes if it has spaces.")
        values.setdefault(name, []).append(value)
    return values


def filters_by_name(pairs: list[str] | None, option: str) -> dict[str, Any] | None:
    """As `values_by_name`, with `price=2..5` as `{"price": {"min": 2, "max": 5}}`. Either end may be left out."""
    given = values_by_name(pairs, option)
    if given is None:
        return None
    filters: dict[str, Any] = dict(given)
    for name, values in given.items():
        if ranges := [*filter(None, map(_RANGE.fullmatch, values))]:
            if len(values) > 1:
                raise InputError(f"{option} has a range and more for {name}. Give one range, as in {name}=2..5.")
            filters[name] = {end: float(number) for end, number in ranges[0].groupdict().items() if number}
    return filters


def boosts_by_name(pairs: list[str] | None) -> dict[str, dict[str, float]] | None:
    """`brand=Orvo:0.5` as `{"brand": {"Orvo": 0.5}}`, or None if `--boost` was not given."""
    given = values_by_name(pairs, "--boost")
    if given is None:
        return None
    boosts: dict[str, dict[str, float]] = {name: {} for name in given}
    for name, texts in given.items():
        for text in texts:
            try:
                value, amount = text.rsplit(":", 1)
                boosts[name][value] = float(amount)
            except ValueError as error:
                raise InputError(f"--boost has no amount after {text!r}. Write it as brand=Orvo:0.5.") from error
    return boosts


def limits_by_name(pairs: list[str] | None) -> dict[str, int] | None:
    """`family=2` as `{"family": 2}`, or None if `--max-per` was not given."""
    limits = values_by_name(pairs, "--max-per")
    try:
        return None if limits is None else {name: min(map(int, counts)) for name, counts in limits.items()}
    except ValueError as error:
        raise InputError("--max-per takes whole numbers, as in --max-per family=2.") from error


class ListsOfIds(TyperCommand):
    """Reads `--history A B` as `--history= --history=A --history=B`, since typer gives an option one value."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if args and args[0].startswith("-"):  # MODEL comes last, and must not pass for an id
            return super().parse_args(ctx, args)
        lists = {name for param in self.params if param.multiple for name in param.opts}
        spread = []
        option = None
        for arg in args:
            if arg.startswith("-"):
                option = arg if arg in lists else None
                spread.append(f"{arg}=" if option else arg)
            else:
                spread.append(f"{option}={arg}" if option else arg)
        return super().parse_args(ctx, spread)
