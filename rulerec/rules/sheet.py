"""rules.csv: the rules as a person reads them in a spreadsheet."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from rulerec.data.histories import Histories
from rulerec.files import write_csv
from rulerec.graph.graph import Graph
from rulerec.rules.features import RULES_PER_SHARD
from rulerec.rules.grounding import ground
from rulerec.rules.rule import Rule
from rulerec.rules.terms import Term
from rulerec.rules.walks import Walks
from rulerec.rules.wording import describe, tell
from rulerec.shards import slices

COLUMNS = ["rule", "description", "hops", "association", "support", "confidence", "lift", "selection_score"]
COLUMNS += ["weight", "share", "example", "enabled", "role", "new_item_weight", "view"]
EXAMPLE_SOURCES = 40


def in_words(table: pd.DataFrame, graph: Graph, histories: Histories) -> pd.DataFrame:
    """Add a `description` and a real `example` to each mined rule."""
    names = [name for name in table["rule"].unique() if Term(name).rule]
    rules = [*map(Rule.parse, names)]
    groups = (Walks(graph, rules[at]) for at in slices(len(rules), RULES_PER_SHARD))
    examples = [_example(walks, rule, histories.popularity) for walks in groups for rule in range(len(walks.rules))]
    descriptions = dict(zip(names, (describe(rule, graph.relations) for rule in rules), strict=True))
    example = table["rule"].map(dict(zip(names, examples, strict=True)))
    return table.assign(description=[descriptions.get(name, name) for name in table["rule"]], example=example)


def as_sheet(table: pd.DataFrame, disabled: Iterable[str] = ()) -> pd.DataFrame:
    """The columns of rules.csv, most used rule first, with the user's disabled rules kept at the end."""
    sheet = table.assign(enabled=True).reindex(columns=COLUMNS)
    sheet = sheet.sort_values(["share", "selection_score"], ascending=False, kind="stable")
    off = pd.DataFrame({"rule": pd.array([*disabled], dtype="str")}).assign(enabled=False, weight=0.0, share=0.0)
    sheet = pd.concat([sheet, off], ignore_index=True).drop_duplicates(["rule", "view"], keep="last")
    texts = dict.fromkeys(["rule", "description", "association", "example", "role", "view"], "str")
    return sheet.astype({**texts, "hops": "Int64", "enabled": bool}).fillna(dict.fromkeys(texts, ""))


def write_sheet(sheet: pd.DataFrame, path: Path) -> None:
    write_csv(sheet.assign(enabled=np.where(sheet["enabled"], "true", "false")), path, float_format="%.4g")


def _example(walks: Walks, rule: int, popularity: np.ndarray) -> str:
    """A strong path from a popular item, preferring one that repeats no node and has names throughout."""
    graph, sources = walks.graph, np.flatnonzero(np.diff(walks.factors.left.starts)[rule :: len(walks.rules)])
    sources = sources[np.argsort(-popularity[sources], kind="stable")]
    alone = (np.arange(len(walks.rules)) == rule).astype(np.float32)
    gains = np.ones((len(alone), graph.n_items), np.float32)
    for batch in slices(len(sources), EXAMPLE_SOURCES):
        asked = Histories.of_visitors(sources[batch, None], graph.n_items)
        scores = np.zeros((len(asked), graph.n_items), np.float32)
        walks.add_scores(asked, alone, gains, False, graph.n_items, scores)
        scores[np.arange(len(asked)), sources[batch]] = 0
        nodes, _, customers = ground(walks, rule, asked, np.arange(len(asked)), scores.argmax(axis=1))
        if len(found := np.flatnonzero(nodes[:, 0] >= 0)):
            stored = np.where(nodes < graph.first_user, nodes, 0)
            named = (graph.labels[stored] != graph.ids[stored]).sum(axis=1)
            best = max(found, key=lambda at: (len(set(nodes[at])), named[at]))
            return tell(graph, walks.rules[rule], nodes[[best]], customers[[best]])[0]
    return ""
