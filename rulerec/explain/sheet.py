"""rules.csv: the rules as a person reads them in a spreadsheet."""

from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from rulerec.data.histories import Histories
from rulerec.explain.sentences import Sentences
from rulerec.explain.wording import Wording
from rulerec.rules.figures import FIGURES
from rulerec.rules.terms import Term
from rulerec.rules.walks.grounding import ground
from rulerec.rules.walks.kernels import RuleWeights
from rulerec.rules.walks.walks import Walks
from rulerec.shards import slices
from rulerec.support.files import write_csv
from rulerec.tasks import MAIN_TASK, TASKS

COLUMN_HELP = {
    "rule": "The path from an item of the customer's to the item recommended. ^ walks a relation backwards.",
    "description": "The rule in words, of the item recommended (B) and the customer's own, or the page's (A).",
    "hops": "How many relations the rule walks. Buying again, having viewed the item and trends walk none.",
    "association": "The kind of item pairs that the rule predicts best. The next three figures are for these pairs.",
    "support": "The share of those pairs that the rule finds.",
    "confidence": "The share of its finds that are real, among as many real as random pairs. 0.5 is chance.",
    "lift": "How many times as often it finds a real pair as a random pair of equally popular items.",
    "selection_score": "The figure by which selection ranked it.",
    "weight": "The score that it adds, on average, to an item of the customers' lists.",
    "share": "Its part of all that the rules add to the customers' lists.",
    "used_for": "The lists whose scores it is part of.",
    "example": "A real case, in titles and names.",
    "enabled": "Set it to false, and run with this file, to train without the rule.",
    **{
        f"{name}_weight": f"The score that it adds, on average, to a listed item: {task.title.lower()}."
        for name, task in TASKS.items()
        if name != MAIN_TASK
    },
}
COLUMNS = [*COLUMN_HELP]
CANDIDATE_COLUMNS = ["rule", "description", "kept", "why", "used_for", *FIGURES[1:]]
"""Those of mined_rules.csv."""
EXAMPLE_SOURCES = 40
EXAMPLE_BATCHES = 5
"""An example is sought from `EXAMPLE_SOURCES` bestsellers at a time, in at most this many rounds."""


def descriptions_of(terms: Mapping[Term, str], wording: Wording) -> list[str]:
    """Each term in words, as the task that it maps to reads it."""
    texts = pd.Series([wording.describe(term, task) for term, task in terms.items()], dtype="str")
    # A shop may have two relations of one meaning, such as `also_buy` and `also_bought`.
    return texts.mask(
        texts.duplicated(keep=False), texts + " (" + pd.Series([term.name for term in terms], dtype="str") + ")"
    ).tolist()


def as_sheet(table: pd.DataFrame, disabled: Iterable[str] = ()) -> pd.DataFrame:
    """The columns of rules.csv, most used rule first, with the user's `disabled` rules kept at the end."""
    texts = dict.fromkeys(["rule", "description", "association", "example", "used_for"], "str")
    sheet = table.assign(enabled=True).reindex(columns=COLUMNS)
    sheet = sheet.sort_values(
        ["share", *COLUMNS[COLUMNS.index("enabled") + 1 :], "selection_score"], ascending=False, kind="stable"
    )
    off = pd.DataFrame({"rule": sorted(set(disabled) - set(sheet["rule"]))}, dtype="str").assign(
        enabled=False, weight=0.0, share=0.0
    )
    sheet = pd.concat([sheet, off], ignore_index=True)
    return sheet.astype({**texts, "hops": "Int64", "enabled": bool}).fillna(dict.fromkeys(texts, ""))


def write_sheet(sheet: pd.DataFrame, path: Path) -> None:
    """A table that a person reads: with short numbers, and with true and false as they are typed."""
    flags = {name: cells.map({True: "true", False: "false"}) for name, cells in sheet.select_dtypes(bool).items()}
    write_csv(sheet.assign(**flags), path, float_format="%.5g")


def example(walks: Walks, sentences: Sentences) -> str:
    """A strong path of the one rule of `walks` between popular items, in words. Empty if none may be shown.

    A path that repeats no node and names all of them is preferred.
    """
    wording = sentences.wording
    popularity = sentences.known.popularity
    n_items = walks.graph.n_items
    (rule,) = walks.rules
    if wording.privacy.hides_steps(rule.steps):
        return ""
    sources = np.flatnonzero(rule.sources(walks.graph))
    sources = sources[np.argsort(-popularity[sources], kind="stable")]
    gains = (1 + popularity[None].astype(np.float32)) * ~wording.privacy.hidden_nodes[:n_items]
    for batch in slices(min(len(sources), EXAMPLE_BATCHES * EXAMPLE_SOURCES), EXAMPLE_SOURCES):
        asked = Histories.of_visitors(sources[batch, None], n_items)
        rows = np.arange(len(asked))
        scores = np.zeros((len(asked), n_items), np.float32)
        weights = RuleWeights(np.ones((1, len(asked)), np.float32), gains, *np.zeros((2, 1), bool))
        walks.add_scores(asked, weights, scores, np.arange(n_items), np.ones((1, 1), bool))
        scores[rows, sources[batch]] = 0
        paths = ground(walks, asked, rows, scores.argmax(axis=1))
        found = paths[:, 0] >= 0
        paths = paths[found][sentences.may_show(rule.steps, asked, rows[found], paths[found])]
        if len(paths):
            ranks = [
                (-len(set(path)), vague) for path, vague in zip(paths, wording.is_vague(rule.steps, paths), strict=True)
            ]
            best = paths[ranks.index(min(ranks))]
            source, target = wording.pattern_ends(rule.steps, best[None])[0].tolist()
            if source >= 0:
                return wording.of_pattern(source, target)
            clause = wording.clauses(rule.steps, best[None], [wording.name(best[0])])[0]
            return wording.say("statement", name=wording.name(best[-1]), clause=clause)
    return ""
