"""Finds the column that plays each role, by the words of its header and by its values."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from itertools import chain

import numpy as np
import pandas as pd

from rulerec.ingest.readers.advice import UNKNOWN, Advice
from rulerec.ingest.readers.vocabulary import VOCABULARY
from rulerec.support.errors import InputError

SAMPLED_CELLS = 5_000
_AMAZON_PRODUCT = r"B0\w{8}|\d{9}X|0\d{9}"
_ENGLISH = {word: english for english, foreign in VOCABULARY["translations"].items() for word in foreign.split()}


def without_type(header: str) -> str:
    """`user_id` for RecBole's `user_id:token`."""
    return re.sub(r":(token|float)(_seq)?$", "", header.strip())


@lru_cache(4096)
def words(header: str) -> str:
    """`UserID`, `userId` and `user_id:token` are all `user id`."""
    parted = re.sub(r"(?<=[a-z])(?=[A-Z\d])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", without_type(header))
    return " ".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", parted).casefold()))


def plain(header: str) -> str:
    return words(header).replace(" ", "")


@lru_cache(4096)
def in_english(header: str) -> str:
    """`date delivery` for `Fecha de entrega`."""
    bare = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", words(header)))
    return " ".join(filter(None, (_ENGLISH.get(word, word) for word in bare.split()))) or bare


@lru_cache(2**16)
def says(header: str, pattern: str) -> bool:
    """Whether the header's words are the pattern. A space in the pattern is optional, since many headers have none."""
    return any(
        map(re.compile(pattern.replace(" ", " ?")).fullmatch, {words(header), plain(header), in_english(header)})
    )


def saying(headers: Iterable[str], pattern: str) -> list[str]:
    return [header for header in headers if says(header, pattern)]


def sample_of(cells: pd.Series) -> pd.Series:
    """Filled cells from all over the column."""
    filled = np.flatnonzero(cells.array != "")
    return cells.iloc[filled[:: 1 + len(filled) // SAMPLED_CELLS]]


def share_of(cells: pd.Series, pattern: str) -> float:
    """The share of the filled cells that fit the pattern, or NaN if none is filled."""
    return sample_of(cells).str.fullmatch(pattern).mean()


@dataclass(frozen=True)
class Clue:
    """vocabulary.toml explains the fields."""

    header: str
    values: str = ""
    beside: str = ".*"
    last_resort: bool = False
    test: Callable[[pd.Series], bool] | None = None
    """The test that `values` names, if it is no pattern."""

    def fits(self, cells: pd.Series) -> bool:
        return self.test(sample_of(cells)) if self.test else not self.values or share_of(cells, self.values) >= 0.9


@dataclass(frozen=True)
class Columns:
    """The columns that a reader looks for."""

    required: Sequence[str]
    optional: Sequence[str] = ()
    clues: Mapping[str, Sequence[Clue]] = field(default_factory=dict)
    """For each role, the surest clue first. A role with none goes by its own name."""
    table: str = ""
    """The table's name in the settings, if it has one."""
    chosen: Mapping[str, str] = field(default_factory=dict)
    """The headers, or the positions from 1, that the settings name."""
    ignored: Sequence[str] = ()
    misfits: Sequence[str] = ()
    """Headers that fit a clue, though their values do not."""

    @property
    def roles(self) -> list[str]:
        return [*self.required, *self.optional]

    def choosing(self, **headers: str) -> "Columns":
        return replace(self, chosen={**self.chosen, **headers})

    def lacks_header(self, first_row: Sequence[str]) -> bool:
        """Whether the first row is data, so that the columns go by their positions."""
        if not self.table or self.count_in(first_row):
            return False
        if self._has_positions:
            return first_row != list(map(str, range(len(first_row))))  # as pandas numbers them
        is_numbered = saying(first_row, r"(line )?(item|product) 2")
        return not is_numbered and any(re.search(r"^\W*\d|\d\d|^.\d", cell) for cell in first_row)

    def require_positions(self, rows: pd.DataFrame, source: str) -> None:
        """Refuse a table that has no header, unless the settings give its columns by position."""
        if not self._has_positions:
            cells = ", ".join(f"{position}: {cell:.40}" for position, cell in rows.iloc[0].head(20).items())
            raise Advice(
                f"{source}: the header is missing, since the first row holds data ({cells}). Add a header, or check "
                "which column is which, and name them by position",
                {"columns": {self.table: self._positions(rows)}},
            )

    def count_in(self, cells: Iterable[str]) -> int:
        """How many roles these cells name by their words alone: the header is the row that names most."""
        short = [cell for cell in cells if len(cell) < 80]
        known = saying(short, "|".join(self._header_patterns))
        count = sum(any(saying(known, pattern)) for pattern in self._header_patterns)
        count += sum(
            plain(header) in map(plain, short) for header in self.chosen.values() if header.strip("0123456789")
        )
        # In a table of unknown kind, a data row with "Book" could outscore the header. So the first row with any wins.
        return count if self.required else min(count, 1)

    def candidates(self, role: str, rows: pd.DataFrame) -> list[list[str]]:
        """The headers that fit each of the role's clues, the surest first, and mostly blank columns after others."""
        if role in self.chosen:
            return [[header] for header in _chosen_headers(self.chosen[role], list(rows))[:1]]
        groups = []
        left = [header for header in rows if header not in self.misfits]
        for clue in self._clues(role):
            fitting = [header for header in saying(left, clue.header) if clue.fits(rows[header])]
            if fitting and saying(rows, clue.beside):
                left = [header for header in left if header not in fitting]
                counts = {header: np.count_nonzero(rows[header].array != "") for header in fitting}
                most = max(counts.values())
                rank = (not most, clue.last_resort, most < len(rows) / 2)
                groups.append((rank, list(filter(counts.get, fitting)) or fitting[:1]))
        return [fits for _, fits in sorted(groups, key=lambda group: group[0])]

    def fitting(self, role: str, rows: pd.DataFrame) -> list[str]:
        """All the role's candidates, the likeliest first."""
        return list(chain(*self.candidates(role, rows)))

    def tied(self, role: str, rows: pd.DataFrame) -> list[str]:
        """The candidates that are as likely as any."""
        return next(iter(self.candidates(role, rows)), [])

    def likeliest(self, role: str, rows: pd.DataFrame) -> str:
        """The first of the role's candidates, or empty text."""
        return next(iter(self.fitting(role, rows)), "")

    def find(self, rows: pd.DataFrame, source: str) -> dict[str, str]:
        """The header of each role that the table has."""
        found: dict[str, str] = {}
        problems = []
        guesses = {}
        for role in sorted(self.roles, key=lambda role: role not in self.chosen):
            # A name may serve as the item's id too, and an order's number as its position.
            taken = () if role in (*self.chosen, "title", "position") else found.values()
            groups = ([header for header in group if header not in taken] for group in self.candidates(role, rows))
            fits = next(filter(None, groups), [])
            if len(fits) > 1 and role in (*self.required, "timestamp", "rating"):
                problems.append(f"{' and '.join(map(repr, fits))} could each be {role}")
                guesses[role] = fits[0]
            if fits:
                found[role] = fits[0]
            elif (named := self.chosen.get(role)) or role in self.required:
                problems.append(f"there is no column {named!r}" if named else f"no column looks like {role}")
                guesses[role] = UNKNOWN
        if not problems:
            return {role: found[role] for role in self.roles if role in found}
        problems += [f"the values of {header} do not fit that header" for header in self.misfits]
        problem = (
            f"{source}: {'; '.join(problems)}. The columns are {', '.join(f'{h[:40]!r}' for h in rows.columns[:40])}."
        )
        if not self.table:
            raise InputError(f"{problem} Use the header {' and '.join(guesses)}.")
        if "order_id" in self.optional:  # without a quantity or a status, returns would count as purchases
            problem += (
                " Where they are not recognised, name the order_id, timestamp, quantity, status and title too. "
                "With no customers, the order may be the user_id."
            )
        raise Advice(f"{problem} Name the right one", {"columns": {self.table: guesses}})

    def _positions(self, rows: pd.DataFrame) -> dict[str, object]:
        """What the values show. The columns that are left are taken in the order of the required ones."""
        left = [position for position in rows if rows[position].ne("").any()]
        ids: list[str] = []
        found: dict[str, str] = {}
        for form, role in VOCABULARY["positions"].items():
            if role == "rating":  # numbers may be ids, so those are set aside first
                ids, left = left[: len(self.required)], left[len(self.required) :]
            fits = [position for position in left if share_of(rows[position], form) > (role != "event") * 0.9]
            # Numbers beside an event may be hours or units.
            if fits and role in self.optional and (role != "rating" or "event" not in found):
                found.setdefault(role, fits[0])
                left.remove(fits[0])
        if ids and "user_id" in self.required and share_of(rows[ids[0]], _AMAZON_PRODUCT) == 1:
            ids.reverse()
        if self.table != "kg":  # whose columns stand in every order
            found |= zip(self.required, ids, strict=False)
        return dict.fromkeys(self.required, UNKNOWN) | {role: int(position) for role, position in found.items()}

    @property
    def _has_positions(self) -> bool:
        return any(map(str.isdecimal, self.chosen.values()))

    @cached_property
    def _header_patterns(self) -> list[str]:
        """For each role, one pattern for all the headers that name it whatever their values."""
        patterns = ("|".join(clue.header for clue in self._clues(role) if not clue.values) for role in self.roles)
        return list(filter(None, patterns))

    def _clues(self, role: str) -> Sequence[Clue]:
        return self.clues.get(role) or [Clue(words(role))]


def _chosen_headers(chosen: str, headers: list[str]) -> list[str]:
    if chosen in headers:
        return [chosen]
    if chosen.isdecimal():
        return headers[int(chosen) - 1 :]
    return [header for header in headers if chosen and plain(header) == plain(chosen)]
