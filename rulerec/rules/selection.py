"""Chooses, for each association type, the rules that go into the model."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import optimize, special

from rulerec.graph.graph import Graph
from rulerec.rules.features import PairFeatures
from rulerec.rules.figures import figures_by_association, headline_figures
from rulerec.rules.mining.pairs import SAME_CUSTOMER
from rulerec.rules.rule import CO_PURCHASE, Rule
from rulerec.settings import Settings
from rulerec.settings.method import SelectionSettings

LEAST_CHI_SQUARE = 10.83
"""The chi-square of p = 0.001."""
DISCOUNT_PER_HOP = 0.6
"""Of two rules that say nearly the same, the shorter is taken."""
RIDGE = 1e-3
ALIKE = 0.7
CORRELATED_PAIRS = 5_000
"""A dropped rule is reported as redundant if it has that correlation with a kept one, on about this many pairs."""


@dataclass(frozen=True)
class SelectedRules:
    table: pd.DataFrame
    """A row per candidate: the figures of rules.csv, its `scale`, its `selection_weight`, and what it is used for.

    `tasks` lists the associations whose loss reads the rule; `for_known` and `for_new` say which items it scores.
    `why` says in words why it was selected or dropped.
    """


def select_rules(graph: Graph, features: PairFeatures, settings: Settings, keep_all: bool = False) -> SelectedRules:
    """Pick from the rules that have features. `keep_all` is for rules that a person has chosen already."""
    keep_all = keep_all or settings.selection.soft
    texts = features.values.columns
    rules = [Rule.parse(text) for text in texts]
    scales = features.scales(settings.features).to_numpy()
    # New items' weights are fitted on hidden items, whose own sales a pattern has counted and would give away.
    by_facts = np.array([rule.reaches_new_items(graph) and not rule.ends_in_pattern(graph) for rule in rules], bool)
    all_facts = [rule.is_all_facts(graph) for rule in rules]
    figures = figures_by_association(features)
    scores = {}
    weights = {}
    for_new = by_facts & keep_all
    for association, pairs in features.pairs.groupby("association"):
        x = features.values.to_numpy()[pairs.index] / scales
        x = np.log1p(x, out=x) if settings.features.g == "log" else x
        y = pairs["label"].to_numpy(float)
        own = figures[figures["association"] == association].assign(all_facts=all_facts)
        scores[association] = _score(x, y, own, settings.selection, keep_all)
        chosen = (scores[association] > 0) | keep_all
        weights[association] = np.zeros(len(rules))
        weights[association][chosen] = fit_weights(x[:, chosen], y, settings.selection.method != "linear")
        if association == SAME_CUSTOMER or SAME_CUSTOMER not in figures["association"].array:
            for_new[by_facts] |= _score(x[:, by_facts], y, own[by_facts], settings.selection, keep_all) > 0
            # A new item may have only one of two facts that say much the same, so only a copy is redundant for it.
            is_clear = own.eval(f"all_facts and hops <= 2 and lift > 1 and chi_square >= {LEAST_CHI_SQUARE}")
            for_new |= (is_clear & ~own.duplicated(["hops", "lift", "chi_square"], keep=False)).to_numpy() & by_facts

    score = pd.DataFrame(scores, index=texts, dtype=float)
    if not for_new.any():  # a small shop has too few pairs of purchases to judge by
        for_new = by_facts & (score > 0).any(axis=1).to_numpy()
    unjudged = [rule == CO_PURCHASE or (len(rule) == 1 and not rule.is_all_facts(graph)) for rule in rules]
    table = pd.DataFrame(
        {
            "selection_score": score.max(axis=1).fillna(0).to_numpy(),
            "scale": scales,
            "selection_weight": sum(weights.values(), np.zeros(len(rules))) / max(len(weights), 1),
            "tasks": [list(score.columns[(row > 0) | keep_all]) for row in score.to_numpy()],
            "for_known": (score > 0).any(axis=1).to_numpy() | np.array(unjudged, bool) | keep_all,
            "for_new": for_new & settings.training.new_item_weights,
        }
    )
    is_kept = table["for_known"] | table["for_new"]
    table["why"] = _why_dropped(features, figures, scales, is_kept.to_numpy())
    table["why"] = table["why"].mask(is_kept, "Selected for new items").mask(table["for_known"], "Selected")
    for_readers = figures_by_association(features, strongest_only=True)
    table = headline_figures(for_readers, graph, texts).join(table)
    return SelectedRules(table.sort_values("selection_score", ascending=False, kind="stable", ignore_index=True))


def _why_dropped(features: PairFeatures, figures: pd.DataFrame, scales: np.ndarray, is_kept: np.ndarray) -> list[str]:
    """For each rule, what would explain its not being selected."""
    clear = set(figures.query(f"lift > 1 and chi_square >= {LEAST_CHI_SQUARE}")["rule"]) if len(figures) else ()
    sample = features.values[:: len(features.values) // CORRELATED_PAIRS + 1]
    x = np.log1p(sample.to_numpy() / scales)
    x -= x.sum(axis=0) / max(len(x), 1)
    x /= np.linalg.norm(x, axis=0) + 1e-12
    return [
        "Not selected: no better than chance on the pairs"
        if rule not in clear
        else f"Not selected: says much the same as {sample.columns[alike.argmax()]}"
        if alike.max() > ALIKE
        else "Not selected: other rules predict the pairs better"
        for rule, alike in zip(sample.columns, x.T @ x * is_kept, strict=True)
    ]


def fit_weights(x: np.ndarray, y: np.ndarray, sigmoid: bool) -> np.ndarray:
    """Non-negative `w` for the log loss of `sigmoid(w.x + b)`, or for the squared error of `w.x + b`.

    `x` has the shape (pairs, rules), and `y` has each pair's label.
    """
    spread = x.std(axis=0) + 1e-12
    x = np.column_stack([(x - x.mean(axis=0)) / spread, np.ones(len(x))])

    def loss_and_gradient(w: np.ndarray) -> tuple[float, np.ndarray]:
        z = x @ w
        loss = np.logaddexp(0, z) - y * z if sigmoid else (z - y) ** 2
        slope = special.expit(z) - y if sigmoid else 2 * (z - y)
        return loss.mean() + RIDGE * w[:-1] @ w[:-1], x.T @ slope / len(y) + 2 * RIDGE * np.append(w[:-1], 0)

    bounds = [(0, None)] * len(spread) + [(None, None)]
    return optimize.minimize(loss_and_gradient, np.zeros(x.shape[1]), jac=True, bounds=bounds).x[:-1] / spread


def _score(x: np.ndarray, y: np.ndarray, figures: pd.DataFrame, settings: SelectionSettings, keep: bool) -> np.ndarray:
    """Each rule's selection score, or 0 if it is not selected."""
    if settings.method != "chi_square":
        scores = fit_weights(x, y, settings.method == "sigmoid") * x.std(axis=0)
    elif settings.skip_redundant and not keep:
        scores = _stepwise_chi_square(x, y, figures, settings.rules)
    else:
        scores = figures["chi_square"].where(figures["lift"] > 1, 0).to_numpy()
    return scores if keep else np.where(np.argsort(np.argsort(-scores, kind="stable")) < settings.rules, scores, 0)


def _stepwise_chi_square(x: np.ndarray, y: np.ndarray, figures: pd.DataFrame, most: int) -> np.ndarray:
    """Take rules one at a time, each by its chi-square against what the rules before it leave unexplained.

    Chi-square favours common rules, though a rare fact can be nearly always right. So every third rule is the one of
    facts with the highest lift. `x` is pairs by rules, `y` has the labels, and a rule that is not taken scores 0.
    """
    covariance = np.atleast_2d(np.cov(np.column_stack([x, y]), rowvar=False))
    variances = covariance.diagonal()[:-1] + 1e-12
    alone = figures["chi_square"].to_numpy()
    discount = DISCOUNT_PER_HOP ** figures["hops"].to_numpy()
    may_go_by_lift = figures["all_facts"].to_numpy(bool) & (alone >= LEAST_CHI_SQUARE / 2)
    log_lift = np.log(figures["lift"].to_numpy()).clip(0) * may_go_by_lift
    scores = np.zeros(x.shape[1])
    for place in range(min(most, x.shape[1])):
        unexplained = covariance.diagonal()[:-1]
        novelty = unexplained / variances
        chi_square = len(y) * covariance[-1, :-1].clip(0) ** 2 / (unexplained * covariance[-1, -1]).clip(1e-12)
        by_chi_square = chi_square * discount * ((chi_square >= LEAST_CHI_SQUARE) & (novelty > 0.01))
        by_lift = log_lift * discount * novelty * (novelty > 0.3)
        merit = by_lift if by_lift.any() and (place % 3 == 2 or not by_chi_square.any()) else by_chi_square
        if not merit.any():
            break
        best = merit.argmax()
        scores[best] = chi_square[best] if merit is by_chi_square else alone[best]
        covariance = covariance - np.outer(covariance[best], covariance[best]) / unexplained[best]
    return scores
