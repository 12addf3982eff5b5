"""A model's rules.csv, and the sheet as far as mining can fill it in."""

from collections.abc import Iterable, Mapping
from itertools import cycle
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from rulerec.data.splits import Split
from rulerec.explain.privacy import Privacy
from rulerec.explain.sentences import Sentences
from rulerec.explain.sheet import as_sheet, descriptions_of, example
from rulerec.explain.wording import Wording
from rulerec.graph.evidence import with_events
from rulerec.graph.graph import Graph
from rulerec.model.lists import listed
from rulerec.ranking.ranker import Filters, Ranker
from rulerec.rules.features import RULES_PER_SHARD
from rulerec.rules.figures import headline_figures
from rulerec.rules.mining.search import MinedRules
from rulerec.rules.rule import Rule
from rulerec.rules.terms import Term
from rulerec.rules.walks.walks import Walks
from rulerec.settings import Settings
from rulerec.shards import slices
from rulerec.tasks import TASKS

if TYPE_CHECKING:
    from rulerec.model.recommender import Recommender

SAMPLED_QUERIES = 500


def mined_sheet(mined: MinedRules, graph: Graph, split: Split, settings: Settings) -> pd.DataFrame:
    """The rows of rules.csv before anything is selected or trained."""
    graph = with_events(graph, split.train, settings.privacy.min_customers)
    table = headline_figures(mined.table, graph, mined.table["rule"].unique())
    table = table.sort_values("chi_square", ascending=False, kind="stable")
    wording = Wording(
        graph, settings.wording, "order_id" in split.events, Privacy(graph, settings.privacy.public_columns)
    )
    examples = _examples(
        graph, [*map(Rule.parse, table["rule"])], Sentences(split.train, wording, settings.privacy.min_customers)
    )
    descriptions = descriptions_of(dict.fromkeys(map(Term, table["rule"]), "next_order"), wording)
    return as_sheet(table.assign(description=descriptions, example=table["rule"].map(examples)))


def rule_sheet(model: "Recommender", added: Mapping[str, np.ndarray], disabled: Iterable[str] = ()) -> pd.DataFrame:
    """A row for each rule of any task. `added` has, by task and term, what it adds to a listed item on average.

    A task that `added` lacks is asked a sample of queries.
    """
    uses = []
    for task in TASKS:
        amounts = added[task] if task in added else _added_to_a_sample(model, task)
        uses += [
            (term.name, term, task, amount)
            for term, amount in zip(model.reasons(task).scorer.terms, amounts, strict=True)
            if term.family != "base"
        ]
    table = pd.DataFrame(uses, columns=["rule", "term", "task", "added"])
    weights = table.pivot_table("added", "rule", "task", "sum").reindex(columns=[*TASKS]).fillna(0)
    weights.columns = pd.Index(["weight", *(f"{task}_weight" for task in [*TASKS][1:])])
    first = table.drop_duplicates("rule").set_index("rule")
    sheet = weights.reindex(first.index).assign(
        share=weights["weight"] / (weights["weight"].sum() or 1),
        used_for=table.drop_duplicates(["rule", "task"]).groupby("rule")["task"].agg(", ".join),
        hops=[term.hops for term in first["term"]],
    )
    is_formula = sheet.index.astype("str").str.startswith("formula:")
    formulas = sheet[is_formula].rename(index=lambda name: name.removeprefix("formula:")).reset_index()
    formulas = formulas.merge(model.snapshot.backbone.own_rules()[["rule", "description"]].astype("str"))

    first = first[~is_formula]
    terms = dict(zip(first["term"], first["task"], strict=True))
    examples = _examples(model.snapshot.walked_graph, [term.rule for term in terms if term.rule], model.sentences)
    examples |= _signal_examples(model, [term for term in terms if not term.rule])
    sheet = sheet[~is_formula].assign(
        description=descriptions_of(terms, model.wording), example=first.index.map(examples)
    )
    sheet = sheet.join(model.figures.drop(columns="hops").set_index("rule")).reset_index()
    return as_sheet(pd.concat([sheet, formulas]), disabled)


def _added_to_a_sample(model: "Recommender", task: str) -> np.ndarray:
    known = model.histories
    rows = np.flatnonzero(known.lengths)
    histories = TASKS[task].as_queries(known.take(rows[:: len(rows) // SAMPLED_QUERIES + 1]))
    reasons = model.reasons(task)
    filters = Filters(allowed=model.assortment.available, repeats=bool(model.settings.recommend.repeats))
    lists = listed(reasons, histories, Ranker(reasons.scorer, filters, reasons.scorer.barred).rank(histories), False)
    return lists.added.sum(axis=0) / max(np.count_nonzero(lists.items >= 0), 1)


def _examples(graph: Graph, rules: list[Rule], sentences: Sentences) -> dict[str, str]:
    groups = (Walks(graph, rules[shard]) for shard in slices(len(rules), RULES_PER_SHARD))
    each = (walks.only(at) for walks in groups for at in range(len(walks.rules)))
    return {str(walks.rules[0]): example(walks, sentences) for walks in each}


def _signal_examples(model: "Recommender", terms: list[Term]) -> dict[str, str]:
    """A trend by the item that it favours most, and the others by the items that most customers view or buy again."""
    sentences = model.sentences
    examples = {}
    staples = cycle(np.argsort(-sentences.repeaters, kind="stable")[: len(terms)].tolist())
    for term in terms:
        if term.family == "buy_again":
            item = next(staples)
            count = sentences.repeaters[item]
            text = model.wording.say("sales.repeated", count=count) if count else ""
        else:
            trend = term.name if term.family == "trend" else "trend:views"
            item = int(model.snapshot.signals.of_items(trend).argmax())
            text = sentences.of_trend(trend, item, is_own=False)
        examples[term.name] = text and f"{model.wording.name(item)}: {text}"
    return examples
