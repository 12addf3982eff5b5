"""A model's rules.csv, and the sheet as far as mining can fill it in."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import cycle
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from rulerec.data.splits import Split
from rulerec.explain.privacy import Privacy
from rulerec.explain.sentences import Sentences
from rulerec.explain.sheet import CANDIDATE_COLUMNS, as_sheet, descriptions_of, example
from rulerec.explain.wording import Wording
from rulerec.graph.evidence import with_events
from rulerec.graph.graph import Graph
from rulerec.model.queries import Query
from rulerec.rules.features import RULES_PER_SHARD
from rulerec.rules.figures import headline_figures
from rulerec.rules.mining.search import MinedRules
from rulerec.rules.rule import Rule
from rulerec.rules.terms import Term
from rulerec.rules.walks.walks import Walks
from rulerec.settings import Settings
from rulerec.shards import slices
from rulerec.tasks import MAIN_TASK, PAGES, TASKS

if TYPE_CHECKING:
    from rulerec.model.recommender import Recommender

SAMPLED_LISTS = 3_000
SAMPLED_CARTS = 500


@dataclass(frozen=True)
class MinedSheets:
    """rules.csv and mined_rules.csv before anything is selected or trained."""

    rules: pd.DataFrame
    mined_rules: pd.DataFrame


def mined_sheets(mined: MinedRules, graph: Graph, split: Split, settings: Settings) -> MinedSheets:
    graph = with_events(graph, split.train, settings.privacy.min_customers)
    privacy = Privacy(graph, settings.privacy.public_columns)
    wording = Wording(graph, settings.wording, "order_id" in split.events, privacy)
    table = _candidates(headline_figures(mined.table, graph, mined.table["rule"].unique()), wording)
    examples = _examples(graph, mined.rules, Sentences(split.train, wording, settings.privacy.min_customers))
    return MinedSheets(as_sheet(table.assign(example=table["rule"].map(examples))), table)


def candidate_sheet(
    mined: MinedRules,
    selected: pd.DataFrame,
    screened_out: Mapping[str, list[str]],
    sheet: pd.DataFrame,
    wording: Wording,
) -> pd.DataFrame:
    """mined_rules.csv: every mined or typed rule, and what became of it. `sheet` is the model's rules.csv."""
    untyped = headline_figures(mined.table, wording.graph, sorted({*mined.table["rule"]} - {*selected["rule"]}))
    table = pd.concat([selected, untyped.assign(why="Not enabled in your rules")], ignore_index=True)
    table["used_for"] = table["rule"].map(sheet.set_index("rule")["used_for"].to_dict()).fillna("").astype(str)
    table["kept"] = table["used_for"] != ""
    table["why"] = list(map(partial(_why, screened_out), table["rule"], table["why"], table["used_for"]))
    return _candidates(table, wording).sort_values("kept", ascending=False, kind="stable", ignore_index=True)


def _why(screened_out: Mapping[str, list[str]], rule: str, by_selection: str, used_for: str) -> str:
    sentences = [by_selection]
    if used_for and by_selection.startswith("Not"):
        sentences.append("Carts and pages try the plainest rules all the same")
    if tasks := [task for task, rules in screened_out.items() if rule in rules and task not in used_for]:
        sentences.append(f"Screened out of {', '.join(tasks)}: it adds too little to their other terms")
    elif not used_for and by_selection.startswith("Selected"):
        sentences.append("Training gave it no weight")
    return ". ".join(sentences) + "."


def _candidates(table: pd.DataFrame, wording: Wording) -> pd.DataFrame:
    descriptions = descriptions_of(dict.fromkeys(map(Term, table["rule"]), MAIN_TASK), wording)
    table = table.assign(description=descriptions).reindex(columns=CANDIDATE_COLUMNS)
    return table.sort_values("chi_square", ascending=False, kind="stable", ignore_index=True)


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
    """The lists are made as the published ones are, so for a small shop the result is the same."""
    request = model.resolve(Query(k=model.settings.recommend.k, reasons=False))
    if task in PAGES:
        items = np.arange(0, len(model.items), len(model.items) // SAMPLED_LISTS + 1)
        lists = model.pages(model.resolver.filters(Query(k=request.filters.k))).of(items, (task,))[task]
    else:
        known = request.histories if task == MAIN_TASK else model.histories
        most = SAMPLED_LISTS if task == MAIN_TASK else SAMPLED_CARTS
        histories = TASKS[task].as_queries(known.take(np.arange(0, len(known), len(known) // most + 1)))
        lists = model.lists_like(replace(request, task=task)).of(histories)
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
