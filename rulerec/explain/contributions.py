"""Takes one score apart into its terms, each with its paths."""

from dataclasses import replace

import numpy as np

from rulerec.data.histories import Histories
from rulerec.explain.clauses import Steps
from rulerec.explain.explanation import Contribution, Explanation, Path
from rulerec.explain.reasons import Reasons
from rulerec.explain.witnesses import Formula, WalkedRule
from rulerec.explain.wording import Wording, without_detours
from rulerec.rules.rule import CO_PURCHASE
from rulerec.rules.walks.grounding import ground
from rulerec.tasks.task import BARRED_TIER, PINNED_TIER

PATHS_PER_RULE = 3
PATHS_TRIED = 12
"""More paths are tried than shown, since some of a rule's strongest may be private."""
PRIVATE = "private"
"""The name of the one contribution that stands for all the rules about private columns."""


def explain(
    reasons: Reasons, history: Histories, listed: np.ndarray, user_id: str | None, boost: np.ndarray | None
) -> Explanation:
    """Explain the last of the items `listed` for the one row of `history`.

    The other items are those ranked above it. They matter because a list avoids repeating a reason. `user_id` is
    only copied into the result. The shop's override and its `boost`, by item, are contributions of their own.
    """
    item = int(listed[-1])
    parts = reasons.scorer.parts(history, listed[None])
    values = reasons.contributions(history, parts)
    reason, witness, nodes = (column[0, -1] for column in reasons.of(history, listed[None], parts))
    contributions = _contributions(reasons, history, item, values[0, -1])
    walked = reasons.walked_rules.get(reasons.witnesses[witness].position)
    reason_path = _reason_path(reasons, history, walked, nodes[nodes >= 0].tolist(), reason)

    wording = reasons.sentences.wording
    assortment = reasons.scorer.snapshot.assortment
    base = float((parts - values)[0, -1].sum(dtype=float))
    if (overrides := reasons.scorer.overrides) and (net := overrides.at(history, np.array([item])).item()):
        rule, tier = ("pinned", PINNED_TIER) if net > 0 else ("blocked", BARRED_TIER)
        base -= tier
        contributions.append(_set_by_the_shop(wording, rule, "override", tier))
    if boost is not None and boost[item]:
        contributions.append(_set_by_the_shop(wording, "boost", "boost", float(boost[item])))
    contributions.sort(key=lambda part: -part.value)
    score = base + sum(contribution.value for contribution in contributions)
    item_id, title = assortment.items.ids[item], assortment.titles[item]
    return Explanation(user_id, item_id, title, score, base, contributions, reason, reason_path)


def _set_by_the_shop(wording: Wording, rule: str, templates: str, amount: float) -> Contribution:
    """It never gives the reason, since the amount says nothing about the customer."""
    text = wording.say(f"{templates}.{'raised' if amount > 0 else 'lowered'}")
    return Contribution(rule, amount, text, [], wording.say(f"{templates}.description"), "")


def _contributions(reasons: Reasons, history: Histories, item: int, values: np.ndarray) -> list[Contribution]:
    """A contribution for each term whose entry in `values` is not 0."""
    contributions: list[Contribution] = []
    private = []
    wording = reasons.sentences.wording
    for position in sorted(np.flatnonzero(values).tolist(), key=lambda position: -values[position]):
        term = reasons.scorer.terms[position]
        value = float(values[position])
        if wording.privacy.hides_steps(term.rule.steps) if term.rule else wording.privacy.hides_formula(term.name):
            private.append(value)
            continue
        part = _contribution(reasons, history, item, position, value)
        # Two terms may give one sentence, as one rule in two views does. The smaller then shows its description.
        is_said = part.text != wording.say("withheld") and any(part.text == larger.text for larger in contributions)
        contributions.append(replace(part, text=f"{part.description}.") if is_said or not part.text else part)
    if private:
        description = wording.say("private")
        contributions.append(Contribution(PRIVATE, sum(private), f"{description}.", [], description, ""))
    return contributions


def _contribution(reasons: Reasons, history: Histories, item: int, position: int, value: float) -> Contribution:
    sentences = reasons.sentences
    scorer = reasons.scorer
    term = scorer.terms[position]
    asked = history, np.zeros(1, int), np.array([item])
    if term.family == "formula":
        rule = term.name.removeprefix("formula:")
        (text,) = Formula(scorer, sentences, position).texts(*asked)
        descriptions = scorer.snapshot.backbone.own_rules().set_index("rule")["description"]
        return Contribution(rule, value, text, [], descriptions[rule], "")

    paths = []
    if term.rule:
        paths = _strongest_paths(reasons, reasons.walked_rules[position], history, item)
        text = paths[0].text if paths else sentences.wording.say("withheld")
    elif term.family == "trend":
        text = sentences.of_trend(term.name, item, item in history.bought.indices)
    else:
        (text,) = sentences.of_repeats(*asked) if term.family == "buy_again" else sentences.of_views(*asked)
        paths = [_path(reasons, history, (), [item], 1, text)]
    description = sentences.wording.describe(term, scorer.task.name)
    return Contribution(term.name, value, text, paths, description, term.view if term.rule else "")


def _strongest_paths(reasons: Reasons, walked: WalkedRule, history: Histories, item: int) -> list[Path]:
    """The best path that may be shown from each of the purchases that give most."""
    weights = walked.sources(history, reasons.sentences.unquotable(history))
    singly = _one_row_each(history, weights.indices)
    chances = _chances(walked, singly, item)
    strengths = chances * weights.data
    best = np.argsort(-strengths, kind="stable")[: min(PATHS_TRIED, np.count_nonzero(strengths))]
    paths = ground(walked.walks, singly, best, np.full(len(best), item))
    steps = walked.rule.steps
    rows = np.zeros(len(best), int)
    shown = np.flatnonzero(reasons.sentences.may_show(steps, history, rows, paths))[:PATHS_PER_RULE]
    texts = reasons.sentences.of_paths(steps, walked.term.view, history, rows[shown], paths[shown])
    return [
        _path(reasons, history, steps, nodes, chance, text)
        for nodes, chance, text in zip(paths[shown].tolist(), chances[best[shown]], texts, strict=True)
    ]


def _reason_path(
    reasons: Reasons, history: Histories, walked: WalkedRule | None, nodes: list[int], reason: str
) -> Path | None:
    """The path that the reason spells out. A plain match has only its purchase, and a count of buyers goes by them."""
    if len(nodes) < 2:
        return _path(reasons, history, (), nodes, 0, reason) if nodes else None
    is_co_purchase = len(nodes) == 3 and nodes[1] >= reasons.sentences.wording.graph.first_user
    if walked is None or (is_co_purchase and walked.rule != CO_PURCHASE):
        return _path(reasons, history, CO_PURCHASE.steps, nodes, 0, reason)
    chance = _chances(walked, _one_row_each(history, np.array(nodes[:1])), nodes[-1]).item()
    return _path(reasons, history, *without_detours(walked.rule.steps, nodes), chance, reason)


def _one_row_each(history: Histories, items: np.ndarray) -> Histories:
    """The same customer with each of the items alone."""
    return Histories.of_single_items(items, history.users.repeat(len(items)), history.n_items)


def _chances(walked: WalkedRule, singly: Histories, item: int) -> np.ndarray:
    """For each row, the chance that the rule's walk ends in the item."""
    return walked.walks.features(singly, np.full((len(singly), 1), item))[:, 0, 0]


def _path(reasons: Reasons, history: Histories, steps: Steps, nodes: list[int], probability: float, text: str) -> Path:
    sentences = reasons.sentences
    graph = sentences.wording.graph
    ends = [(link, nodes[leg.start], nodes[leg.stop]) for link, leg in sentences.wording.links(steps)]
    counts = [
        sentences.customers(link, history, *np.array([[0], [head], [tail]])).item()
        for link, head, tail in ends
        if max(head, tail) < graph.n_items
    ]
    ids, labels, kinds = (
        [column[node] if node < graph.first_user else None for node in nodes]
        for column in (graph.ids, graph.labels, graph.kinds)
    )
    return Path(
        nodes=ids,
        labels=labels,
        kinds=[kind or "customers" for kind in kinds],
        steps=[*map(str, steps)],
        probability=float(probability),
        customers=min(counts, default=0),
        text=text,
    )
