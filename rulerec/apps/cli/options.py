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


Words = list[str] | None
"""What follows an option, as `ListsOfIds` reads it. None if the option was not given."""
Dataset = Annotated[str, Argument(metavar="DATASET", help="The dataset's folder, its one file, or a database's URL.")]
Model = Annotated[Path, Argument(metavar="MODEL", help="A model folder, such as output/model.")]
Results = Annotated[Path, Argument(metavar="OUTPUT", help="The pipeline's output folder.")]
Config = Annotated[Path | None, Option(metavar="FILE.toml", help="A settings file.")]
Length = Annotated[int, Option("--k", "-k", min=1, metavar="N", help="How many items to list.")]
History = Annotated[Words, Option(metavar="ID ...", help="A visitor's items, oldest first.")]
Allowed = Annotated[Words, Option(metavar="ID ...", help="List only these items.")]
Blocked = Annotated[Words, Option(metavar="ID ...", help="Never list these items.")]
Cart = Annotated[Words, Option(metavar="ID ...", help="What is in the cart now.")]
Viewed = Annotated[Words, Option(metavar="ID ...", help="What is being looked at now.")]
Where = Annotated[
    Words,
    Option(metavar="NAME=VALUE ...", help="List only items with these values, or in a range such as price=2..5."),
]
WhereNot = Annotated[Words, Option(metavar="NAME=VALUE ...", help="Never list items with these values.")]
Boost = Annotated[
    Words,
    Option(metavar="NAME=VALUE:AMOUNT ...", help="Add to the scores by a value, or by a measure: price=0.3."),
]
MaxPer = Annotated[Words, Option(metavar="NAME=N ...", help="At most N items with one value of NAME.")]
Fallback = Annotated[
    bool, Option("--fallback", help="Give an unknown user or page popular items, and pass over other unknowns.")
]
Output = Annotated[Format, Option("--format", help="How to print the result.")]


def settings_in(config: Path | None) -> "Settings":
    from rulerec.settings import Settings

    return Settings.from_file(config) if config else Settings()


def listed(ids: Words) -> Words:
    """The ids after an option: perhaps none of them, or None if the option was not given."""
    return None if ids is None else [*filter(None, ids)]


def library_arguments(options: dict[str, Any]) -> dict[str, Any]:
    """The arguments of a model's method, from a command's `locals()`. An option has the name of its argument."""
    arguments = {name: listed(value) if isinstance(value, list) else value for name, value in options.items()}
    for name, read in {"where": _filter, "where_not": _filter, "boost": _boost, "max_per": _limit}.items():
        if arguments.get(name) is not None:
            given = values_by_name(arguments[name], "--" + name.replace("_", "-"))
            arguments[name] = {key: read(values) for key, values in given.items()}
    if arguments.pop("fallback", False):
        arguments["unknown"] = "fallback"
    if arguments.pop("only_repeats", False):
        arguments["repeats"] = "only"
    return {name: value for name, value in arguments.items() if name not in ("model", "form", "all_users")}


def values_by_name(pairs: Words, option: str) -> dict[str, list[str]]:
    """`brand=Orvo brand=Vela` as `{"brand": ["Orvo", "Vela"]}`."""
    values: dict[str, list[str]] = {}
    for pair in listed(pairs) or []:
        name, equals, value = pair.partition("=")
        if not equals:
            raise InputError(f"{option} has {pair!r}, with no =. Write each as NAME=VALUE, in quotes if it has spaces.")
        values.setdefault(name, []).append(value)
    return values


def _filter(values: list[str]) -> list[str] | dict[str, float]:
    """The values, or for `2..5` the range. Either end may be left out."""
    for bounds in filter(None, map(_RANGE.fullmatch, values)):
        if len(values) > 1:
            raise InputError(f"A filter has both {bounds[0]} and more. Give one range, as in price=2..5.")
        return {end: float(number) for end, number in bounds.groupdict().items() if number}
    return values


def _boost(texts: list[str]) -> dict[str, float] | float:
    """`Orvo:0.5` as `{"Orvo": 0.5}`. A number alone is the weight of a measure."""
    amounts = {}
    for text in texts:
        value, _, amount = text.rpartition(":")
        try:
            amounts[value] = float(amount)
        except ValueError as error:
            raise InputError(f"--boost has no amount after {text!r}. Write it as brand=Orvo:0.5.") from error
    return amounts[""] if [*amounts] == [""] else amounts


def _limit(counts: list[str]) -> int:
    if not all(map(str.isdecimal, counts)):
        raise InputError("--max-per takes whole numbers, as in --max-per family=2.")
    return min(map(int, counts))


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
