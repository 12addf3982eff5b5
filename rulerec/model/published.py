"""What a run publishes from a model: every customer's list, every item's related items, the rules and patterns."""

from dataclasses import dataclass, field, replace
from itertools import cycle
from typing import TYPE_CHECKING, get_args

import numpy as np
import pandas as pd

from rulerec.data.dataset import Dataset
from rulerec.data.splits import Split
from rulerec.explain.patterns import find_patterns
from rulerec.explain.privacy import Privacy
from rulerec.explain.sentences import Sentences
from rulerec.explain.sheet import as_sheet, example, in_words
from rulerec.explain.wording import Wording
from rulerec.graph.graph import Graph
from rulerec.graph.orders import with_events
from rulerec.model.lists import ProductPages, ranked_lists
from rulerec.model.queries import Filters, Query, Request
from rulerec.model.recommender import Recommender
from rulerec.model.tasks import Tasks
from rulerec.rules.features import RULES_PER_SHARD
from rulerec.rules.figures import headline_figures
from rulerec.rules.mining.search import MinedRules
from rulerec.rules.rule import Rule
from rulerec.rules.rule_set import PAGES, Task, Weights
from rulerec.rules.signals import TRENDS, VIEWED, VIEWS_TREND, Signals
from rulerec.rules.terms import Term
from rulerec.rules.walks.walks import Walks
from rulerec.settings import Settings
from rulerec.shards import map_shards, slices

if TYPE_CHECKING:
    from rulerec.explain.curation import EditedRules

CUSTOMERS_PER_BLOCK = 2**17
ITEMS_PER_BLOCK = 1024


@dataclass(frozen=True)
class Recommendations:
    lists: pd.DataFrame = field(metadata={"file": "recommendations"})
    rules: pd.DataFrame
    """The rows of rules.csv."""
    related: pd.DataFrame
    patterns: pd.DataFrame


def mined_sheet(mined: MinedRules, graph: Graph, split: Split, settings: Settings) -> pd.DataFrame:
    """The rows of rules.csv before anything is selected or trained."""
    graph = with_events(graph, split.train, settings.privacy.min_customers)
    figures = headline_figures(mined.table, graph, mined.table["rule"].unique())
    figures = figures.sort_values("chi_square", ascending=False, kind="stable")
    terms: dict[Term, Task] = {Term(rule): "next_order" for rule in figures["rule"]}
    privacy = Privacy(graph, settings.privacy.public_columns)
    wording = Wording(graph, settings.wording, "order_id" in split.events, privacy)
    sentences = Sentences(split.train, wording, settings.privacy.min_customers)
    examples = _examples(graph, [*map(Rule.parse, figures["rule"])], sentences)
    return as_sheet(in_words(figures, terms, examples, wording))


def recommend(model: Recommender, settings: Settings, edited: "EditedRules | None" = None) -> Recommendations:
    """All that a run publishes from `model`. The rules that `edited` disables stay in the sheet."""
    request = model.resolve(Query(**settings.recommend.model_dump(exclude={"family_cap"})))
    terms = model.scorer.rules.terms if model.scorer.rules else ()
    patterns = find_patterns(model.assortment, [term.rule for term in terms if term.rule], model.reasons.sentences)
    related = related_items(model, request.filters.k)
    # The lists are the largest result, so they come last. Reasons take far less memory in a table than as Python's
    # strings, so a table is made of each block.
    blocks = [_lists_of(model, request, rows) for rows in slices(max(len(request.user_ids), 1), CUSTOMERS_PER_BLOCK)]
    tables, added, applied = zip(*blocks, strict=True)
    rules = _rule_table(model, np.sum(added, axis=0), np.sum(applied, axis=0))
    sheet = as_sheet(rules, edited.disabled_rows(model.scorer.rules is not None) if edited else ())
    return Recommendations(pd.concat(tables, ignore_index=True), sheet, related, patterns)


def _lists_of(model: Recommender, request: Request, rows: slice) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
    """The lists of some of the request's customers, and the sums of their `Ranked.added` and `Ranked.applied`."""
    request = replace(request, user_ids=request.user_ids[rows], histories=request.histories.take(rows))
    ranked = ranked_lists(model.reasons, request)
    return model.frame(request, ranked), ranked.added.sum(axis=0, dtype=float), ranked.applied.sum(axis=0)


def related_items(model: Recommender, k: int) -> pd.DataFrame:
    """The rows of related.parquet: `k` of each kind for every item, under the filters of the model's settings."""
    blocks = [np.arange(block.start, block.stop) for block in slices(len(model.items), ITEMS_PER_BLOCK)]
    pages = Tasks(model.reasons, model.assortment).pages  # not the model's own, so that their memory is freed after
    job = pages, model.resolver.filters(Query(k=k))
    table = pd.concat(map_shards(_related_block, job, blocks, "Product pages"), ignore_index=True)
    ids = pd.array(model.items.ids, dtype="str")
    return table.assign(**{column: ids.take(table[column].to_numpy()) for column in ("item_id", "other_item_id")})


def _related_block(job: tuple[ProductPages, Filters], items: np.ndarray) -> pd.DataFrame:
    """With positions in place of ids."""
    pages, filters = job
    tables = []
    for page, ranked in pages.of(items, filters, PAGES).items():
        rows, ranks = np.nonzero(ranked.items >= 0)
        columns = {
            "item_id": items[rows],
            "kind": page,
            "rank": ranks + 1,
            "other_item_id": ranked.items[rows, ranks],
            "score": ranked.scores[rows, ranks],
            "reason": ranked.reasons[rows, ranks],
        }
        tables.append(pd.DataFrame(columns).astype({"kind": "str", "reason": "str"}))
    return pd.concat(tables).sort_values(["item_id", "kind", "rank"], ascending=[True, False, True])


def _rule_table(model: Recommender, added: np.ndarray, applied: np.ndarray) -> pd.DataFrame:
    """A row for each term of any task. In the customers' lists it `added` so much, and `applied` to so many items."""
    scorer = model.scorer
    shares = added / (added.sum() or 1)
    if scorer.rules is None:
        return scorer.term_table.assign(share=shares)

    first_tasks: dict[Term, Task] = dict.fromkeys(scorer.rules.terms, "next_order")
    for task, rules in scorer.other_tasks.items():
        first_tasks |= {term: task for term in rules.terms if term not in first_tasks}
    others = [*first_tasks][len(scorer.rules) :]
    every = scorer.rules.with_terms(others, Weights.zeros(len(others)))
    table = replace(scorer, rules=every).term_table
    table["coefficient"] = table["weight"]
    table["weight"] = np.pad(added / np.maximum(applied, 1), (0, len(others)))
    table["share"] = np.pad(shares, (0, len(others)))
    for task in get_args(Task)[1:]:
        rules = scorer.other_tasks.get(task, scorer.rules)
        weights = dict(zip(rules.terms, rules.known.weight * (not rules.filters), strict=True))
        table[f"{task}_weight"] = [weights.get(term, 0.0) for term in every.terms]

    sentences = model.reasons.sentences
    in_use = {walked.term.name: walked for walked in reversed(model.reasons.walked_terms)}
    examples = {name: example(walked.walks, sentences) for name, walked in in_use.items()}
    lacking = {term.rule: None for term in every.terms if term.rule and not examples.get(term.name)}
    examples |= _examples(scorer.walked_graph, [*lacking], sentences)
    examples |= _signal_examples(model, [term.name for term in every.terms if term.rule is None])
    return in_words(table, first_tasks, examples, model.wording)


def _examples(graph: Graph, rules: list[Rule], sentences: Sentences) -> dict[str, str]:
    groups = (Walks(graph, rules[shard]) for shard in slices(len(rules), RULES_PER_SHARD))
    each = (walks.only(at) for walks in groups for at in range(len(walks.rules)))
    return {str(walks.rules[0]): example(walks, sentences) for walks in each}


def _signal_examples(model: Recommender, names: list[str]) -> dict[str, str]:
    """A trend by the item that it favours most, and the others by the items that most customers view or buy again."""
    sentences = model.reasons.sentences
    examples = {}
    staples = cycle(np.argsort(-sentences.repeaters, kind="stable")[: len(names)].tolist())
    for name in names:
        if name in TRENDS or name in VIEWED:
            trend = name if name in TRENDS else VIEWS_TREND
            item = int(Signals(sentences.known).of_items(trend).argmax())
            text = sentences.of_trend(trend, item, is_own=False)
        else:
            item = next(staples)
            count = sentences.repeaters[item]
            text = model.wording.say("sales.repeated", count=count) if count else ""
        examples[name] = text and f"{model.wording.name(item)}: {text}"
    return examples


def with_test_purchases_marked(lists: pd.DataFrame, dataset: Dataset) -> pd.DataFrame:
    """If the data came with its split, the lists gain `held_out`: whether the customer bought it in the test rows."""
    rows = dataset.interactions
    if "split" not in rows:
        return lists
    tested = rows.loc[rows["split"] == "test", ["user_id", "item_id"]].drop_duplicates()
    found = lists[["user_id", "item_id"]].merge(tested, how="left", indicator=True)["_merge"]
    return lists.assign(held_out=(found == "both").to_numpy())
