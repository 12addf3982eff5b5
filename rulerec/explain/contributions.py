"""Takes one score apart into its terms, each with its paths."""

from dataclasses import replace

import numpy as np

from rulerec.data.histories import Histories
from rulerec.explain.explanation import Contribution, Explanation, Path
from rulerec.explain.reasons import Reasons
from rulerec.explain.witnesses import Asked, Formula, WalkedRule
from rulerec.explain.wording import Steps, without_detours
from rulerec.rules.rule import CO_PURCHASE
from rulerec.rules.walks.grounding import ground

PATHS_PER_RULE = 3
PATHS_TRIED = 12
"""More paths are tried than shown, since some of a rule's strongest may be private."""
PRIVATE = "private"
"""The name of the one contribution that stands for all the rules about private columns."""


def explain(reasons: Reasons, history: Histories, listed: np.ndarray, user_id: str | None, title: str) -> Explanation:
    """Explain the last of the items `listed` for the one row of `history`.

    The other items are those ranked above it. They matter because a list avoids repeating a reason. `user_id` and
    `title` are only copied into the result.
    """
    item = int(listed[-1])
    parts = reasons.scorer.parts(history, listed[None])
    values = reasons.contributions(history, parts)
    reason, witness, nodes = (column[0, -1] for column in reasons.of(history, listed[None], parts))
    contributions = _contributions(reasons, history, item, values[0, -1])
    reason_path = _reason_path(
        reasons, history, reasons.witnesses[witness].position, nodes[nodes >= 0].tolist(), reason
    )

    item_id = reasons.sentences.wording.graph.ids[item]
    base = float((parts - values)[0, -1].sum(dtype=float))
    score = base + sum(contribution.value for contribution in contributions)
    return Explanation(user_id, item_id, title, score, base, contributions, reason, reason_path)


def _contributions(reasons: Reasons, history: Histories, item: int, values: np.ndarray) -> list[Contribution]:
    """A contribution for each term whose entry in `values` is not 0, the largest first."""
    contributions: list[Contribution] = []
    private = []
    withheld = reasons.sentences.wording.say("withheld")
    for position in sorted(np.flatnonzero(values).tolist(), key=lambda position: -values[position]):
        value = float(values[position])
        if _is_private(reasons, position):
            private.append(value)
            continue
        part = _contribution(reasons, history, item, position, value)
        # Two terms may give one sentence, as one rule in two views does. The smaller then shows its description.
        is_said = part.text != withheld and any(part.text == larger.text for larger in contributions)
        contributions.append(replace(part, text=f"{part.description}.") if is_said or not part.text else part)
    if private:
        description = reasons.sentences.wording.say("private")
        contributions.append(Contribution(PRIVATE, sum(private), f"{description}.", [], description, ""))
    return sorted(contributions, key=lambda part: -part.value)


def _is_private(reasons: Reasons, position: int) -> bool:
    privacy = reasons.sentences.wording.privacy
    term = reasons.scorer.terms[position]
    if term.family == "formula":
        return privacy.hides_formula(term.name.removeprefix("formula:"))
    return term.rule is not None and privacy.hides_steps(term.rule.steps)


def _contribution(reasons: Reasons, history: Histories, item: int, position: int, value: float) -> Contribution:
    sentences = reasons.sentences
    term = reasons.scorer.terms[position]
    first = np.zeros(1, int)
    if term.family == "formula":
        rule = term.name.removeprefix("formula:")
        asked = Asked(history, np.array([[item]]), first, first, history)
        (text,) = Formula(reasons.scorer, sentences, position).testify(asked, first, first)[1]
        return Contribution(
            rule,
            value,
            text,
            [],
            reasons.scorer.snapshot.backbone.own_rules().set_index("rule")["description"][rule],
            "",
        )

    paths = []
    if term.rule:
        paths = _strongest_paths(reasons, reasons.walked_rules[position], history, item)
        text = paths[0].text if paths else sentences.wording.say("withheld")
    elif term.family == "trend":
        text = sentences.of_trend(term.name, item, item in history.bought.indices)
    else:
        in_words = sentences.of_repeats if term.family == "buy_again" else sentences.of_views
        text = in_words(history, first, np.array([item]))[0]
        paths = [_path(reasons, history, (), [item], 1, text)]
    description = sentences.wording.describe(term, reasons.scorer.task.name)
    return Contribution(term.name, value, text, paths, description, term.view if term.rule else "")


def _strongest_paths(reasons: Reasons, walked: WalkedRule, history: Histories, item: int) -> list[Path]:
    """The best path that may be shown from each of the purchases that give most."""
    weights = walked.sources(history, reasons.sentences.unquotable(history))
    singly = _one_row_each(history, weights.indices)
    chances = _chances(walked, singly, item)
    strengths = chances * weights.data
    best = np.argsort(-strengths, kind="stable")[: min(PATHS_TRIED, np.count_nonzero(strengths))]
    paths = ground(walked.walks, singly, best, np.full(len(best), item))
    may_show = reasons.sentences.may_show(walked.steps, history, np.zeros(len(best), int), paths)
    shown = np.flatnonzero(may_show)[:PATHS_PER_RULE]
    texts = reasons.sentences.of_paths(walked.term, history, np.zeros(len(shown), int), paths[shown])
    return [
        _path(reasons, history, walked.steps, nodes, chance, text)
        for nodes, chance, text in zip(paths[shown].tolist(), chances[best[shown]], texts, strict=True)
    ]


def _reason_path(reasons: Reasons, history: Histories, part: int, nodes: list[int], reason: str) -> Path | None:
    """The path that the reason spells out. A count of customers who bought both items is a co-purchase path."""
    if len(nodes) < 2:
        return None
    walked = reasons.walked_rules.get(part)
    is_co_purchase = len(nodes) == 3 and nodes[1] >= reasons.sentences.wording.graph.first_user
    if walked is None or (is_co_purchase and walked.steps != CO_PURCHASE.steps):
        return _path(reasons, history, CO_PURCHASE.steps, nodes, 0, reason)
    chance = _chances(walked, _one_row_each(history, np.array(nodes[:1])), nodes[-1]).item()
    return _path(reasons, history, *without_detours(walked.steps, nodes), chance, reason)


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
        if max(head, tail) < graph.n_items
        else int(graph.weights(graph.patterns, "customers")[head, tail])
        for link, head, tail in ends
    ]
    return Path(
        nodes=[graph.ids[node] if node < graph.first_user else None for node in nodes],
        labels=[graph.labels[node] if node < graph.first_user else None for node in nodes],
        kinds=[graph.kinds[node] if node < graph.first_user else "customers" for node in nodes],
        steps=[*map(str, steps)],
        probability=float(probability),
        customers=min(counts, default=0),
        text=text,
    )
