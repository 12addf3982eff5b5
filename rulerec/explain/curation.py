"""Reads a rules.csv that a person has edited."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from rulerec.data.histories import View
from rulerec.graph.graph import Graph
from rulerec.ingest.readers.columns.roles import Columns
from rulerec.ingest.readers.tables.table import Table, frame_table
from rulerec.ingest.readers.tables.table_files import read_table
from rulerec.rules.rule import Rule
from rulerec.rules.signals import SIGNALS
from rulerec.rules.terms import VIEWS, Term
from rulerec.rules.weights import Weights
from rulerec.support.escaping import from_spreadsheet
from rulerec.tasks import MAIN_TASK, Task

# Spreadsheets save TRUE and FALSE in the user's language.
_ON = {"", "true", "yes", "y", "on", "1", "1.0", "x", "wahr", "vrai", "verdadero", "vero", "waar", "verdadeiro"}
_OFF = {"false", "no", "n", "off", "0", "0.0", "falsch", "faux", "falso", "onwaar"}

Rules: TypeAlias = str | Path | pd.DataFrame | Iterable[str]
"""The path of an edited rules.csv, its rows, or the rules alone."""
VIEW_WORDS = ("all orders", "recent orders", "last order", "viewed items")


@dataclass(frozen=True)
class Curation:
    """What an edited rules.csv says. It applies to every task."""

    typed: Sequence[Term] | None = None
    """The enabled terms, or None without such a file."""
    disabled: Sequence[Term] = ()
    has_views: bool = False
    """Whether the file has a column `view`. The next order then reads each rule only in the views that it names."""
    predates: Callable[[Term], bool] = lambda term: False
    """Whether the release that wrote the file could not list a term of a cart or page, so that nobody removed it."""

    def of(self, task: Task, weights: Weights) -> Weights:
        """A task's `weights`, without the terms that the file leaves out."""
        if self.typed is None:
            return weights
        typed = self.typed
        is_main = task.name == MAIN_TASK
        names = {term.name for term in typed}
        off = {term.name for term in self.disabled}

        def is_kept(term: Term) -> bool:
            if term.family in ("base", "formula") or term in typed:
                return True
            if term.name in names:
                return not self.has_views or (not is_main and term not in self.disabled)
            return not is_main and term.name not in off and self.predates(term)

        return weights.keep([*map(is_kept, weights.terms)])


@dataclass(frozen=True)
class EditedRules:
    """The terms of an edited rules.csv. `table` is the file, for errors that name a line."""

    table: Table
    enabled: dict[int, Term]
    """The enabled terms as they were typed, by their line in the file."""
    disabled: list[Term]

    def terms(self, graph: Graph) -> list[Term]:
        """The enabled terms, under the graph's own names, in an order that the file's does not change."""
        off = {_in_graph(term, graph) for term in self.disabled}
        return sorted({_in_graph(term, graph) for term in self.enabled.values()} - off)

    def curation(self, graph: Graph) -> Curation:
        disabled = [_in_graph(term, graph) for term in self.disabled]
        columns = self.table.rows.columns
        is_older = "share" in columns and "used_for" not in columns
        new_relations = {*graph.named("likeness"), *graph.named("same_customer")}

        def predates(term: Term) -> bool:
            is_new = term.rule is not None and any(step.relation in new_relations for step in term.rule.steps)
            return is_older and (is_new or "cart_weight" not in columns)

        return Curation(self.terms(graph), disabled, "view" in columns, predates)

    def graph_rules(self, graph: Graph) -> list[Rule]:
        """The rules of `terms`. Every enabled row is checked against the graph, which has its events."""
        for line, written in self.enabled.items():
            rule = _in_graph(written, graph).rule
            if rule and (problem := rule.problem(graph, SIGNALS)):
                raise self.table.error(line, "rule", problem)
        return sorted({term.rule for term in self.terms(graph) if term.rule})

    def left_out_of(self, learned: list[str]) -> set[str]:
        """Those of the `learned` rules, which a logic model found itself, that the file disables or no longer lists."""
        for line, term in self.enabled.items():
            if term.name not in learned:
                raise self.table.error(
                    line, "rule", "is not a rule that this model learned. Its rules can only be disabled."
                )
        return set(learned) - {term.name for term in self.enabled.values()}


def read_rules(source: Rules) -> EditedRules:
    """Only `rule`, `enabled` and `view` count. A blank `enabled` is true, and a blank `view` is all orders."""
    columns = Columns(["rule"], ["enabled", "view", "share", "cart_weight", "used_for"])
    if isinstance(source, str | Path):
        table = read_table(Path(source), columns)
    else:
        rows = source if isinstance(source, pd.DataFrame) else pd.DataFrame({"rule": [*source]})
        table = frame_table(rows, columns, "rules")
    enabled = {}
    disabled = []
    for line, rule, flag, view in table.rows.reindex(columns=["rule", "enabled", "view"], fill_value="").itertuples():
        if not rule:
            continue
        name = from_spreadsheet(rule)
        signal = re.sub(r"\s*:\s*", ":", name.casefold())
        term = Term(signal) if signal in SIGNALS else Term(name, _view(table, line, view))
        if flag.casefold() in _ON:
            enabled[line] = term
        elif flag.casefold() in _OFF:
            disabled.append(term)
        else:
            raise table.error(line, "enabled", "is neither true nor false. Write one of the two.")
    return EditedRules(table, {line: term for line, term in enabled.items() if term not in disabled}, disabled)


def _view(table: Table, line: int, cell: str) -> View:
    """The view that a cell names, by its key or in words: "last", "Last order" and "the last order" are the same."""
    words = set(re.findall(r"[^\W_]+", cell.casefold())) - {"the", "order", "orders", "item", "items"}
    for view in VIEWS:
        if words == {view} or (not cell and view == "all"):
            return view
    raise table.error(line, "view", f"is not a view. Write one of: {', '.join(VIEW_WORDS)}.")


def _in_graph(term: Term, graph: Graph) -> Term:
    return Term(str(term.rule.with_own_names(graph)), term.view) if term.rule else term
