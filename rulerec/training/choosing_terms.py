"""Which terms the joint fit starts from, and with what weights."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from rulerec.data.assortment import Assortment
from rulerec.data.histories import View
from rulerec.data.splits import Split
from rulerec.graph.graph import Graph
from rulerec.rules import signals
from rulerec.rules.rule import MAX_HOPS, Rule
from rulerec.rules.rule_set import FIGURES, RuleSet, Weights
from rulerec.rules.starting_terms import Curation, borrowed_lists
from rulerec.rules.terms import Term
from rulerec.settings import Settings
from rulerec.training.candidates import Candidates
from rulerec.training.examples import Examples
from rulerec.training.hyperparameters import JOINT, SCREENING
from rulerec.training.screening import screen


def learns_weights(settings: Settings) -> bool:
    """Whether the variant trains the rules' weights. The others fix them, or use no rules."""
    return settings.variant in ("two", "multi")


def first_guess(selected: pd.DataFrame, split: Split, settings: Settings, curation: Curation) -> RuleSet:
    """The next order's starting terms: each `selected` rule in each view, and the signals that the data allows.

    `selected` is `SelectedRules.table`. The terms of an edited rules.csv, in `curation`, replace all of these. Only the
    short rules, in one view, start with a weight above 0.
    """
    typed = curation.typed
    rules = selected.set_index("rule")
    known = rules.index[rules["for_known"]]
    timed = settings.features.time and learns_weights(settings)
    views: list[View] = ["all", "recent", "last"] if timed and split.sequential else ["all"]
    if timed and split.train.browsing is not None:
        views.append("viewed")
    usual_view = "recent" if "recent" in views else "all"
    terms = [Term(name, view) for name in known for view in views]
    terms += map(Term, available_signals(split, split.repeats(settings.recommend.repeats)) if timed else ())
    terms = terms if typed is None else list(typed)

    names = [term.name for term in terms]
    by_selection = rules["selection_weight"].reindex(names, fill_value=0).to_numpy()
    equal = np.full(len(terms), 1 / max(len(known), 1))
    weights = {"equal": equal, "hard": equal, "selection": by_selection}.get(settings.variant)
    if weights is None:
        longest = max(min((term.hops for term in terms if term.rule), default=0), 2)
        guessed = [
            term.hops <= longest and (typed is not None or term.rule is None or term.view == usual_view)
            for term in terms
        ]
        weights = (by_selection + equal) * guessed
        weights[np.isin(names, ["buy_again:ever", "buy_again:recent", "viewed:often"])] = JOINT.buy_again_start
    scales = rules["scale"].reindex(names, fill_value=1).to_numpy(np.float32)
    return RuleSet(
        terms=tuple(terms),
        known=Weights(weights.astype(np.float32), scales, np.zeros(len(terms), np.float32)),
        new=Weights.zeros(len(terms)),
        figures=selected[FIGURES],
        concave=settings.features.g == "log",
        indicator=settings.features.last_step == "indicator",
        filters=settings.variant == "hard" and bool(terms),
    )


def with_every_rule(start: RuleSet, every: RuleSet, graph: Graph) -> RuleSet:
    """`start`, a cart's or a page's terms, with the rules of the next order, `every`, added at a weight of 0.

    The added rules have the view "last", which reads the cart or the page's item.
    """
    terms = [Term(term.name, "last") for term in every.terms if term.rule and _fits_a_reason(term.rule, graph)]
    if start.task == "cart":  # a page has no customer, and its reasons must be about its item
        terms += [term for term in every.terms if term.rule is None]
    else:
        terms += [Term(str(rule), "last") for rule in borrowed_lists(graph, start.task)]
    added = [term for term in dict.fromkeys(terms) if term not in start.terms]
    weights = Weights.zeros(len(added))._replace(scale=np.full(len(added), 1 / graph.n_items, np.float32))
    return replace(start.with_terms(added, weights), concave=every.concave, indicator=every.indicator)


def without_measures(rules: RuleSet, assortment: Assortment) -> RuleSet:
    """For the complements: without the rules that walk a measure, such as a price or a year.

    They predict a little, but a thing does not go with another because it costs the same. They would fill the pages
    of items with few sales.
    """

    def is_measure(relation: str) -> bool:
        attribute = assortment.attribute(relation)
        return attribute is not None and len(assortment.numbers(attribute)[0]) > 0

    walked = [term.rule.steps if term.rule else () for term in rules.terms]
    return rules.take(np.flatnonzero([not any(is_measure(step.relation) for step in steps) for steps in walked]))


def _fits_a_reason(rule: Rule, graph: Graph) -> bool:
    """The reasons of carts and pages name the rule that gave most, so each of their rules must read well."""
    return len(rule) <= (1 if rule.walks_orders(graph) else MAX_HOPS - 1)


def available_signals(split: Split, repeats: bool) -> list[str]:
    """The signals that the data can give and the validation rows can judge. `repeats` allows those for buying again."""
    browsing = split.train.browsing
    needs = {
        signals.BUY_AGAIN: repeats,
        signals.BUY_AGAIN_IN_ORDER: repeats and split.sequential,
        signals.BUY_AGAIN_BY_DATE: repeats and split.by_time,
        signals.SALES_TRENDS: split.by_time,
        signals.VIEWED_IN_ANY_LOG: browsing is not None,
        signals.VIEWED_WITHOUT_DATES: browsing is not None and np.isnan(browsing.last_time),
        (signals.VIEWS_TREND,): browsing is not None and split.by_time,
    }
    return [name for names, met in needs.items() if met for name in names]


def screened(rules: RuleSet, found: Sequence[Candidates], settings: Settings, keep_all: bool) -> RuleSet:
    """`rules` with scales and starting weights that suit a sample of the queries `found`.

    Unless `keep_all`, the terms that add too little to the others are dropped.
    """
    if not learns_weights(settings) or not rules.terms:
        return rules
    sample = Examples.of([part.take(slice(SCREENING.users // len(found))) for part in found], rules)
    if not rules.concave:  # raw features differ by orders of magnitude, so each is learned in units of its spread
        spreads = sample.features.std(axis=(0, 1), dtype=float) if len(sample) else np.zeros(len(rules))
        return replace(rules, known=Weights.zeros(len(rules))._replace(scale=np.where(spreads > 0, spreads, 1)))

    typical = sample.typical_features()
    scales = np.where(np.isnan(typical), rules.known.scale, typical)
    if len(sample) < SCREENING.fewest_users:
        base_weight = 1.0
        start = rules.known._replace(weight=rules.known.weight.clip(max=JOINT.most_start_weight), scale=scales)
    else:
        # The rule that found every candidate seems to tell none apart, yet a page of alternatives is empty without it.
        hops = np.array([term.hops for term in rules.terms])
        base_weight, start = screen(sample, scales, hops, not keep_all, keep_strongest=rules.task == "alternative")
        base_weight = max(base_weight, JOINT.least_base_weight) / sample.base_spread
    kept = np.flatnonzero((start.weight > 0) | keep_all | [term.name in signals.ALWAYS_KEPT for term in rules.terms])
    return replace(rules, known=start, base_weight=base_weight).take(kept)
