"""Reads a rules.csv that a person has edited."""

import difflib
from dataclasses import dataclass
from pathlib import Path

from rulerec.data.columns import Columns
from rulerec.data.histories import View
from rulerec.data.table_files import read_table
from rulerec.data.tables import Table
from rulerec.graph.graph import BOUGHT, Graph, Step
from rulerec.rules.factors import arrivals, narrowest_cut
from rulerec.rules.rule import MAX_HOPS, Rule
from rulerec.rules.signals import SIGNALS
from rulerec.rules.terms import Term
from rulerec.text import from_spreadsheet

MOST_ENTRIES = 100_000_000
# Spreadsheets save TRUE and FALSE in the user's language.
_ON = {"", "true", "yes", "y", "on", "1", "1.0", "x", "wahr", "vrai", "verdadero", "vero", "waar", "verdadeiro"}
_OFF = {"false", "no", "n", "off", "0", "0.0", "falsch", "faux", "falso", "onwaar"}


@dataclass(frozen=True)
class EditedRules:
    table: Table
    enabled: dict[int, str]
    """Rules as written, by line."""
    disabled: list[str]
    views: dict[int, View]
    """Of the enabled rules, by line."""

    def terms(self, graph: Graph) -> list[Term]:
        """The enabled rules in their views, and the enabled signals. `graph_rules` has checked them."""
        names = {
            line: text if text in SIGNALS else str(_with_own_names(Rule.parse(text), graph))
            for line, text in self.enabled.items()
        }
        return sorted({Term(name, self.views[line]) for line, name in names.items()})

    def graph_rules(self, graph: Graph) -> list[Rule]:
        """The enabled rules, checked against a graph with purchases, in an order that the file's does not change."""
        rules = {
            self._checked(line, Rule.parse(text), graph) for line, text in self.enabled.items() if text not in SIGNALS
        }
        return sorted(rules)

    def left_out_of(self, learned: list[str]) -> set[str]:
        """For a model that learns its own rules: those that the file disables or no longer lists."""
        for line, text in self.enabled.items():
            if text not in learned:
                raise self.table.error(
                    line, "rule", "is not a rule that this model learned. Its rules can only be disabled."
                )
        return set(learned) - set(self.enabled.values())

    def _checked(self, line: int, written: Rule, graph: Graph) -> Rule:
        rule = _with_own_names(written, graph)
        if problem := _problem(rule, graph):
            raise self.table.error(line, "rule", problem)
        return rule


def read_rules(path: str | Path) -> EditedRules:
    """Only `rule` and `enabled` are read. A blank `enabled` is true."""
    table = read_table(Path(path), Columns(["rule"], ["enabled", "view"]))
    enabled, disabled = {}, []
    for line, rule, flag in table.rows.reindex(columns=["rule", "enabled"], fill_value="").itertuples():
        if not rule:
            continue
        if flag.casefold() in _ON:
            enabled[line] = from_spreadsheet(rule)
        elif flag.casefold() in _OFF:
            disabled.append(from_spreadsheet(rule))
        else:
            raise table.error(line, "enabled", "is neither true nor false. Write one of the two.")
    views = table.rows.reindex(columns=["view"], fill_value="")["view"].replace("", "all")
    off = {(from_spreadsheet(table.rows["rule"][line]), views[line]) for line in views.index.difference([*enabled])}
    enabled = {line: rule for line, rule in enabled.items() if (rule, views[line]) not in off}
    return EditedRules(table, enabled, disabled, views.to_dict())


def _with_own_names(rule: Rule, graph: Graph) -> Rule:
    """A relation that was merged into its mirror is that one walked backwards."""
    mirrors = {relation.mirrors: name for name, relation in graph.relations.items() if relation.mirrors}
    return Rule(tuple(Step(mirrors[s.relation], not s.backward) if s.relation in mirrors else s for s in rule.steps))


def _problem(rule: Rule, graph: Graph) -> str:
    for name in (step.relation for step in rule.steps):
        if name not in graph.relations:
            nearest = difflib.get_close_matches(name, graph.relations, cutoff=0)
            return f"names the relation {name!r}, which the graph lacks. Nearest: {', '.join(nearest)}."
    if len(rule) > MAX_HOPS:
        return f"has {len(rule)} hops. A rule has at most {MAX_HOPS}."
    purchases = [(at, step.backward) for at, step in enumerate(rule.steps) if step.relation == BOUGHT]
    if purchases and purchases != [(purchases[0][0], True), (purchases[0][0] + 1, False)]:
        return f"must pass through customers at most once, as ^{BOUGHT}/{BOUGHT}."
    *_, ends = arrivals(graph, rule.steps)
    if not ends[: graph.n_items].any():
        return "leads from no item to an item. Check each hop's direction: ^ walks a relation backwards."
    if narrowest_cut(graph, rule)[1] > MOST_ENTRIES:
        return "joins nearly every item to every other, too widely to hold in memory. Use a narrower relation."
    return ""
