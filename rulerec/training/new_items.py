"""Weights for items with no sales, fitted on known items that are hidden for the purpose."""

from dataclasses import replace
from functools import reduce

import numpy as np
import pandas as pd
from scipy import sparse

from rulerec.data.histories import Histories
from rulerec.graph.graph import ORDER_KINDS, Graph
from rulerec.ranking.new_items import NewItems, expected_popularity
from rulerec.ranking.ranking import FEWEST_ROWS_PER_BLOCK, top_k
from rulerec.ranking.retrieval import is_large
from rulerec.ranking.scorer import Scorer
from rulerec.ranking.term_scores import TermScores
from rulerec.rules.rule_set import RuleSet, Weights
from rulerec.rules.signals import VIEWED
from rulerec.rules.terms import Term, TermFeatures
from rulerec.shards import slices
from rulerec.training.examples import Examples
from rulerec.training.hyperparameters import NEW_ITEMS
from rulerec.training.joint import JointObjective
from rulerec.training.loop import Fit
from rulerec.training.losses import TermWeights


def fit_new_items(scorer: Scorer, selected: pd.DataFrame, epochs: int, seed: int) -> RuleSet:
    """The `selected` rules that end in a fact, weighted against an item's expected log popularity as the base score.

    The result's `known` weights are those for new items, and its base weight is 1.
    """
    assert scorer.rules is not None
    rules = selected[selected["for_new"]]
    terms = tuple(map(Term, rules["rule"]))
    zeros = Weights.zeros(len(terms))
    weights = zeros._replace(weight=zeros.weight + NEW_ITEMS.start_weight, scale=rules["scale"].to_numpy(np.float32))
    start = replace(scorer.rules, terms=terms, known=weights, new=zeros, base_weight=1.0)
    if not terms:
        return start
    hidden = _hidden_items(scorer, start, np.random.default_rng(seed))
    if not len(hidden):
        return start
    base_weight = NEW_ITEMS.start_base_weight / max(hidden.base_spread, NEW_ITEMS.least_spread)
    trainable = TermWeights(replace(start, base_weight=base_weight), float(hidden.log_popularity.mean()))
    objective = JointObjective(None, {"next_order": trainable}, {"next_order": hidden}, 0.0, epochs)
    Fit(objective, "new items", seed).run(epochs)
    fitted = trainable.fitted(start)
    weight = np.where(fitted.known.weight < NEW_ITEMS.least_weight, 0, fitted.known.weight / fitted.base_weight)
    return replace(start, known=fitted.known._replace(weight=weight)) if weight.any() else start


def with_new_item_weights(scorer: Scorer, for_new: RuleSet, seed: int) -> Scorer:
    """The scorer with the result of `fit_new_items`, put on the scale of the known items' scores."""
    assert scorer.graph is not None and scorer.rules is not None
    popularity = scorer.histories.popularity
    # The backbone learns nothing of an item with so few buyers. In a tiny shop that may be every item.
    is_new = popularity < min(scorer.min_customers, popularity.max())
    new_items = NewItems.of(scorer.graph, popularity, is_new)
    expected = new_items.log_popularity
    for_new = for_new.take(np.flatnonzero(for_new.known.weight))
    by_facts = TermScores(scorer.walked_graph, scorer.histories, for_new, for_new.known, expected)
    slope, per_length, constant = calibration(*_evidence_and_scores(scorer, by_facts, expected, seed))

    added = [term for term in for_new.terms if term not in scorer.rules.terms]
    rules = scorer.rules.with_terms(added, Weights.zeros(len(added)))
    # A new item's own associations and views count as a known item's do.
    relations = scorer.graph.relations
    last_hops = [term.rule and relations[term.rule.steps[-1].relation].kind for term in rules.terms]
    listed = [at for at, kind in enumerate(last_hops) if kind in ("association", "same_visit")]
    listed += [at for at, term in enumerate(rules.terms) if term.name in VIEWED]
    new = Weights.zeros(len(rules)).put(listed, rules.known.take(listed))
    new = new.put([*map(rules.terms.index, for_new.terms)], for_new.known._replace(weight=slope * for_new.known.weight))
    rules = replace(rules, new=new, new_base=(slope, per_length, constant))
    return replace(scorer, rules=rules, new_items=new_items)


def calibration(evidence: np.ndarray, scores: np.ndarray, lengths: np.ndarray) -> tuple[float, float, float]:
    """Fit `score = slope * evidence + per_length * log(1 + length) + constant`, and return those three numbers.

    `evidence` is what known items would score as new ones, and `scores` what they do score. Both have the shape
    (askers, items), and `lengths` has each asker's number of purchases. The slope compares items within each asker. The
    other two are fitted on the first half of the items, which have the most evidence, since only such items get listed.
    """
    centred = evidence - evidence.mean(axis=1, keepdims=True)
    least = 0.1 * (scores.std(axis=1).mean() + 1e-6) / (centred.std() + 1e-2)  # keeps the slope positive
    slope = float(max((centred * scores).sum() / (np.square(centred).sum() + 1e-9), least))
    offsets = (scores - slope * evidence)[:, : evidence.shape[1] // 2].mean(axis=1)
    logs = np.log1p(lengths)
    per_length = float(np.mean((logs - logs.mean()) * offsets) / (logs.var() + 1e-3))
    return slope, per_length, float(np.mean(offsets - per_length * logs))


def _evidence_and_scores(
    scorer: Scorer, by_facts: TermScores, expected: np.ndarray, seed: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The arguments of `calibration`: for some askers, the ten known items with most evidence, and ten at random."""
    rng = np.random.default_rng(seed)
    known = scorer.histories.purchases
    most_users = NEW_ITEMS.calibration_users // (4 if is_large(known.n_items) else 1)  # each scores every item
    rows = rng.permutation(np.flatnonzero(known.lengths))[:most_users]
    # Visitors bring far shorter histories than customers have, so every length down to one is asked.
    ends = known.starts[rows + 1]
    sizes = np.round((ends - known.starts[rows]) ** rng.random(len(rows))).astype(int)
    askers = Histories.stacked([known.take(rows[::2]), known.spans(np.full(len(rows), -1), ends - sizes, ends)])

    blocks = []
    for at in slices(len(askers), FEWEST_ROWS_PER_BLOCK):
        some = askers.take(at)
        evidence = np.tile(expected, (len(some), 1))
        by_facts.add_to(evidence, some, own=False)
        excluded = np.tile(np.where(known.popularity > 0, np.float32(0), np.float32(-np.inf)), (len(some), 1))
        excluded[some.bought.nonzero()] = -np.inf
        best = top_k(excluded + evidence, 10).items
        drawn = top_k(excluded + rng.random(evidence.shape, np.float32), 10).items
        items = np.hstack([best, drawn]).clip(0)
        blocks.append((np.take_along_axis(evidence, items, axis=1), items))
    evidence, items = map(np.concatenate, zip(*blocks, strict=True))
    return evidence, scorer.scores(askers, items), askers.lengths


def _hidden_items(scorer: Scorer, rules: RuleSet, rng: np.random.Generator) -> Examples:
    """Hide each fold of items in turn, with its sales and associations, and let its buyers choose among it."""
    assert scorer.graph is not None
    graph = scorer.graph
    histories = scorer.histories
    facts = graph.without("association", *ORDER_KINDS)
    walked = {step.relation for term in rules.terms if term.rule for step in term.rule.steps}
    graph = graph.without(*{*ORDER_KINDS} - {graph.relations[name].kind for name in walked})
    folds = rng.permutation(graph.n_items) % NEW_ITEMS.folds
    parts = []
    for fold in range(NEW_ITEMS.folds):
        hidden = (folds == fold) & (histories.popularity > 0)
        n_hidden = histories.bought @ hidden.astype(np.float32)
        rows = rng.permutation(np.flatnonzero(n_hidden * (histories.lengths - n_hidden)))[: NEW_ITEMS.users_per_fold]
        asked = histories.take(rows)
        seen = asked.keep(~hidden[asked.items])
        relevant = asked.keep(hidden[asked.items])
        popularity = histories.popularity * ~hidden
        expected = np.zeros(graph.n_items, np.float32)
        if len(rows):
            expected = expected_popularity(facts, popularity, popularity == 0)
        pool = np.flatnonzero(hidden)
        items = np.append(pool, -1)[_bought_and_others(relevant.bought[:, pool], rng)]
        purchases = histories.bought_among(popularity >= scorer.min_customers)
        hiding = _without_behaviour(graph, hidden).with_purchases(purchases)
        features = TermFeatures(hiding, seen, rules.terms, rules.indicator, hidden).of(seen, items)
        base = expected[items]
        nobody = Histories.of_visitors([()] * len(rows), graph.n_items)  # no backbone reads the histories here
        parts.append(Examples(nobody, items, relevant.holds(items), relevant.lengths, base, base, features))
    return reduce(Examples.joined, parts)


def _bought_and_others(bought: sparse.csr_array, rng: np.random.Generator) -> np.ndarray:
    """Each row's candidates among the columns of `bought`: those that it marks, and then others at random."""
    order = rng.random(bought.shape, np.float32)
    order[bought.nonzero()] += 1
    return top_k(order, NEW_ITEMS.candidates).items


def _without_behaviour(graph: Graph, hidden: np.ndarray) -> Graph:
    edges = graph.edges
    is_behaviour = np.array([relation.is_behaviour for relation in graph.relations.values()])[edges["relation"]]
    is_hidden = np.pad(hidden, (0, graph.n_nodes - graph.n_items))
    is_kept = ~(is_behaviour & (is_hidden[edges["head"]] | is_hidden[edges["tail"]]))
    return replace(graph, edges=edges[is_kept].reset_index(drop=True))
