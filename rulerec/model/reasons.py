"""Turns a score's parts into sentences and paths."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rulerec.data.histories import Histories
from rulerec.model.explanation import Contribution, Path
from rulerec.model.scorer import Scorer
from rulerec.model.term_scores import TermScores
from rulerec.rules.grounding import ground
from rulerec.rules.walks import Walks
from rulerec.rules.wording import tell

THIS_ITEM = "this item"
POPULAR = "Popularity alone ranks it: there is no history to go by."
NEW = "It is new, so it is judged by its attributes"
UNSOLD = "It has no sales to go by"
REPEAT = "You have bought it before"
ALONE = "No buyer of your items has bought anything else, so there is little to go by"
UNFAVOURED = "Your history does not favour it over a typical purchase"
NO_PATH = "No rule leads to it from your purchases."
ROLES = {"substitute": " It is a likely alternative.", "complement": " It is a likely companion."}
PATHS_PER_RULE = 3
LEAST_LIFT = 1e-4
"""Less is rounding."""


def reasons_for(scorer: Scorer, histories: Histories, items: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Rows by places of sentences, and of contributions by rule. An item of -1 is padding.

    The base score is named as the main reason where it, more than the rules, sets the item above a typical purchase.
    """
    places, typical = items.shape[1], _typical_items(scorer.histories.popularity)
    base, contributions = scorer.parts(histories, np.hstack([items.clip(0), np.tile(typical, (len(items), 1))]))
    base_lift, rule_lift = (
        part[:, :places] - part[:, places:].mean(axis=1, keepdims=True) for part in (base, contributions.sum(axis=2))
    )
    by_base = base_lift > rule_lift.clip(LEAST_LIFT)
    contributions = contributions[:, :places] * (items >= 0)[..., None]

    clauses = _rule_clauses(scorer, histories, items, contributions)
    own = _base_reasons(scorer, histories, items, base_lift + rule_lift.clip(0) > LEAST_LIFT)
    walked = np.any([head.targets[items] for head in scorer.heads], axis=0)
    no_rule = np.where(walked & (not (scorer.rules and scorer.rules.filters)), f". {NO_PATH}", ".").astype(object)
    reasons = np.where(clauses == "", own + no_rule, np.where(by_base, own + ". Also, ", "Because ") + clauses)
    reasons[histories.lengths == 0] = POPULAR
    return reasons, contributions


def top_clauses(
    head: TermScores, roles: Sequence[str], histories: Histories, items: np.ndarray, best: np.ndarray
) -> np.ndarray:
    """Rows by places: the strongest path in words, for the rule of the head that `best` gives, or "" for -1."""
    clauses = np.full(items.shape, "", object)
    for rule in np.unique(best[best >= 0]):
        rows, places = np.nonzero(best == rule)
        if head.features.terms[rule].rule is None:
            continue
        walks, position = head.features.walks_of(rule)
        nodes, _, customers = ground(walks, position, histories, rows, items[rows, places])
        told = tell(walks.graph, walks.rules[position], nodes, customers, THIS_ITEM)
        clauses[rows, places] = np.array(told, object) + f".{ROLES.get(roles[rule], '')}"
    return clauses


def contributions_to(scorer: Scorer, history: Histories, item: int, values: np.ndarray) -> list[Contribution]:
    """One row's contributions to one item, the largest first, each with its paths."""
    contributions, table = [], scorer.term_table
    for rule in sorted(np.flatnonzero(values), key=lambda rule: -values[rule]):
        paths = [
            path
            for head in scorer.heads
            for position in np.flatnonzero(head.positions == rule).tolist()
            if head.features.terms[position].rule
            for path in strongest_paths(*head.features.walks_of(position), history, item)
        ]
        text = paths[0].text if paths else f"This rule holds: {table.get('description', table['rule']).iloc[rule]}."
        contributions.append(Contribution(table["rule"].iloc[rule], float(values[rule]), text, paths))
    return contributions


def strongest_paths(walks: Walks, rule: int, history: Histories, item: int) -> list[Path]:
    graph, sources = walks.graph, history.weights(walks.view).indices
    singly = replace(Histories.of_visitors(sources[:, None], graph.n_items), users=history.users.repeat(len(sources)))
    found = ground(walks, rule, singly, np.arange(len(sources)), np.full(len(sources), item))
    best = np.argsort(-found.probabilities, kind="stable")[: min(PATHS_PER_RULE, (found.probabilities > 0).sum())]
    steps, paths = [*map(str, walks.rules[rule].steps)], []
    told = tell(graph, walks.rules[rule], found.nodes[best], found.customers[best], THIS_ITEM)
    for at, clause in zip(best, told, strict=True):
        ids, labels, kinds = (
            [column[node] if node < graph.first_user else stand_in for node in found.nodes[at]]
            for column, stand_in in ((graph.ids, None), (graph.labels, None), (graph.kinds, "customers"))
        )
        chance, customers = float(found.probabilities[at]), int(found.customers[at])
        paths.append(Path(ids, labels, [*map(str, kinds)], steps, chance, customers, f"Because you bought {clause}."))
    return paths


def _typical_items(popularity: np.ndarray, count: int = 4) -> np.ndarray:
    """A few items that stand for a typical purchase, evenly spread from the rarest sale to the commonest."""
    sales = np.sort(popularity).cumsum()
    return np.argsort(popularity, kind="stable")[np.searchsorted(sales, sales[-1] * (np.arange(count) + 0.5) / count)]


def _base_reasons(scorer: Scorer, histories: Histories, items: np.ndarray, favoured: np.ndarray) -> np.ndarray:
    """The backbone's own sentence speaks of other customers' choices, so it stands only where those are the cause."""
    known = scorer.histories
    own_pairs = (histories.users >= 0) * histories.lengths * (histories.lengths - 1.0)
    cases = {
        REPEAT: histories.holds(items),
        NEW: scorer.is_new[items],
        UNSOLD: scorer.histories.popularity[items] == 0,
        ALONE: (histories.bought @ (known.bought.T @ (known.lengths - 1.0)) <= own_pairs)[:, None],
        UNFAVOURED: ~favoured,
    }
    sentences = np.array([*cases, scorer.backbone.base_reason], object)
    return sentences[np.select([*cases.values()], [*range(len(cases))], len(cases))]


def _rule_clauses(scorer: Scorer, histories: Histories, items: np.ndarray, contributions: np.ndarray) -> np.ndarray:
    """What follows "Because": the largest contribution in words, or "" where there is none."""
    clauses = np.full(items.shape, "", object)
    if not contributions.size:
        return clauses
    best = np.where(contributions.max(axis=2) > 0, contributions.argmax(axis=2), -1)
    if scorer.rules is None:
        descriptions = scorer.term_table["description"].to_numpy(object)
        return np.where(best >= 0, "this rule holds: " + descriptions[best] + ".", clauses)
    for head in scorer.heads:
        own = np.where(head.targets[items] & (best >= 0), np.searchsorted(head.positions, best), -1)
        clauses += top_clauses(head, scorer.term_table["role"].to_numpy()[head.positions], histories, items, own)
    return np.where(clauses == "", clauses, "you bought " + clauses)
