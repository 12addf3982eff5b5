"""The parts of a score that can give a reason. Each knows its value, its sentence, and how much that would mean."""

from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

from rulerec.backbones.frozen import LATEST_PURCHASES
from rulerec.data.assortment import CATEGORY
from rulerec.data.histories import Histories
from rulerec.explain.sentences import Sentences
from rulerec.ranking.scorer import Scorer
from rulerec.rules.rule import MAX_HOPS, Rule
from rulerec.rules.terms import BACKBONE, Term
from rulerec.rules.walks.grounding import ground
from rulerec.rules.walks.walks import Walks
from rulerec.support.matrices import entries
from rulerec.tasks.task import PINNED_TIER

PATH_LENGTH = MAX_HOPS + 1
# How much a sentence means to a reader, where a count of customers means 1.
OWN_PURCHASE = 1e15
"""Nothing is told before it, however little it added."""
RARE_FACT = 4.0
OWN_VIEW = 4.0
COMMON_FACT = 0.4
"""Also for a shared category, genre or range of numbers, and for a path such as "is bought with the same things as"."""
PLAIN_MATCH = 0.15
"""For evidence that is private or too vague to spell out, so that the sentence names only the purchase."""
EACH_FURTHER_CLAUSE = 0.3
TREND = 0.3
"""Trends mean little, since they say nothing about the customer."""
TINY = 1e-9
LEAST_LIKENESS = 0.3
"""Two titles that are less alike than this are not said to be alike."""

Testimony = tuple[np.ndarray | float, list[str] | np.ndarray, np.ndarray | int]
"""For each item: how much the sentence means, the sentence or empty text, and the nodes that it names."""


class Asked(NamedTuple):
    """Some lists. `parts` and `contributions` are rows by ranks by terms."""

    histories: Histories
    items: np.ndarray
    parts: np.ndarray
    contributions: np.ndarray
    is_own: np.ndarray
    """Rows by ranks: whether the row has the item already."""
    unquotable: Histories


@dataclass(frozen=True)
class Witness:
    scorer: Scorer
    sentences: Sentences
    position: int = -1
    """That of its term among the scorer's, if it has one."""

    evidence = "popular"
    """What a product page says that its reasons rest on."""
    meaning = 1.0

    @property
    def most_meaning(self) -> float:
        return self.meaning if self.scorer.task.prefers_telling_reasons else 1.0

    @property
    def term(self) -> Term:
        return self.scorer.terms[self.position]

    def values(self, asked: Asked) -> np.ndarray:
        """Rows by ranks: what it gave to each score."""
        return asked.contributions[..., self.position]

    def testify(self, asked: Asked, rows: np.ndarray, ranks: np.ndarray) -> Testimony:
        raise NotImplementedError

    def _sum(self, asked: Asked, family: str) -> np.ndarray:
        return asked.contributions[..., [term.family == family for term in self.scorer.terms]].sum(axis=2)


class Popularity(Witness):
    """Says something true of an item for which no other part speaks."""

    def values(self, asked: Asked) -> np.ndarray:
        """A low tier marks the items that only fill a page. What little their rules gave is no reason."""
        is_filler = (asked.parts[..., -1] < 0) & self.scorer.task.is_page
        return np.where(is_filler, 1 / TINY, TINY**2)

    def testify(self, asked: Asked, rows: np.ndarray, ranks: np.ndarray) -> Testimony:
        items = asked.items[rows, ranks]
        cases = items, self.scorer.snapshot.is_bestseller[items], asked.is_own[rows, ranks]
        return 1.0, [*map(cache(self.sentences.of_popularity), *(case.tolist() for case in cases))], -1


class Pinned(Witness):
    evidence = "pinned"

    def values(self, asked: Asked) -> np.ndarray:
        return (asked.parts[..., -1] == PINNED_TIER) / TINY**2

    def testify(self, asked: Asked, rows: np.ndarray, ranks: np.ndarray) -> Testimony:
        assert self.scorer.overrides is not None
        sources = self.scorer.overrides.pinned_to(asked.histories, rows, asked.items[rows, ranks])
        others = self.sentences.as_purchases(asked.histories, rows, sources)
        texts = [self.sentences.wording.say("pinned", other=other) for other in others]
        return 1.0, np.where(entries(asked.unquotable.bought, rows, sources) > 0, "", np.array(texts, object)), -1


@dataclass(frozen=True)
class BoughtBefore(Witness):
    with_others: bool = False
    meaning = OWN_PURCHASE

    def values(self, asked: Asked) -> np.ndarray:
        is_repeat = asked.is_own & ~self.sentences.rated_low(asked.histories).holds(asked.items)
        return is_repeat * (self._sum(asked, "buy_again") + TINY)

    def testify(self, asked: Asked, rows: np.ndarray, ranks: np.ndarray) -> Testimony:
        texts = self.sentences.of_repeats(asked.histories, rows, asked.items[rows, ranks], self.with_others)
        return self.most_meaning, texts, -1


class ViewedBefore(Witness):
    meaning = OWN_VIEW

    def values(self, asked: Asked) -> np.ndarray:
        """That the customer has looked at a sensitive item is never its reason."""
        return self._sum(asked, "viewed") * ~self.sentences.wording.privacy.hidden_nodes[asked.items]

    def testify(self, asked: Asked, rows: np.ndarray, ranks: np.ndarray) -> Testimony:
        return self.most_meaning, self.sentences.of_views(asked.histories, rows, asked.items[rows, ranks]), -1


class Trend(Witness):
    meaning = TREND

    def testify(self, asked: Asked, rows: np.ndarray, ranks: np.ndarray) -> Testimony:
        sentence = cache(partial(self.sentences.of_trend, self.term.name))
        texts = map(sentence, asked.items[rows, ranks].tolist(), asked.is_own[rows, ranks].tolist())
        return self.most_meaning, [*texts], -1


class Formula(Witness):
    """A rule that a logic model learned by itself is told by the conditions that make it hold."""

    def testify(self, asked: Asked, rows: np.ndarray, ranks: np.ndarray) -> Testimony:
        return 1.0, self.texts(asked.histories, rows, asked.items[rows, ranks]), -1

    def texts(self, histories: Histories, rows: np.ndarray, items: np.ndarray) -> list[str]:
        base = self.scorer.snapshot.base
        number = self.scorer.known.features.formulas.tolist().index(self.position)
        found = base.backbone.own_conditions(number, base.shown(histories).users[rows], items)
        return [*map(self.sentences.of_conditions, found)]


class Collaborative(Witness):
    """The backbone's score is traced to the purchase that gave most of it, where the backbone can say."""

    evidence = "customers"

    def values(self, asked: Asked) -> np.ndarray:
        """What it gives above the score of someone with no history, to an item that has sold."""
        snapshot = self.scorer.snapshot
        part = asked.parts[..., self.position]
        factors = self.scorer.known.factor(self.scorer.context(asked.histories), self.position)
        lift = part - factors * snapshot.base.impersonal[asked.items]
        may_quote = asked.histories.lengths > asked.unquotable.lengths
        has_sold = snapshot.histories.popularity[asked.items] > 0
        return lift * ((lift > 1e-4) & (part != 0) & has_sold & may_quote[:, None])

    def testify(self, asked: Asked, rows: np.ndarray, ranks: np.ndarray) -> Testimony:
        purchases = asked.histories.purchases
        ends = purchases.starts[rows + 1]
        begins = np.maximum(purchases.starts[rows], ends - LATEST_PURCHASES)
        histories = purchases.spans(purchases.users[rows], begins, ends)
        items = asked.items[rows, ranks]
        by_purchase = self.scorer.snapshot.base.by_purchase(histories, items)
        if by_purchase is None:
            meaning = PLAIN_MATCH if self.scorer.weights.known.are("rule").any() else 1.0
            return meaning, [self.sentences.wording.say("base.history")] * len(rows), -1
        by_purchase[entries(asked.unquotable.bought, rows[histories.rows], histories.items) > 0] = 0
        best = np.lexsort((by_purchase, histories.rows))[histories.starts[1:] - 1]
        texts, nodes = self.sentences.of_purchases(asked.histories, rows, histories.items[best], items)
        most = by_purchase[best].clip(0)
        share = most / np.bincount(histories.rows, by_purchase).clip(most + TINY)
        return share * np.where(nodes[:, 1] >= 0, 1, PLAIN_MATCH), texts, _padded(nodes)


@dataclass(frozen=True, kw_only=True)
class WalkedRule(Witness):
    rule: Rule
    walks: Walks
    """Of its rule alone."""

    @cached_property
    def meaning(self) -> float:  # type: ignore[override]
        wording = self.sentences.wording
        n_legs = len(wording.legs(self.rule.steps))
        is_direct = len(self.rule) == 1 or wording.link(self.rule.steps) or n_legs > 1
        most = RARE_FACT if self._ends_in_fact else 1 if is_direct else COMMON_FACT
        return most * EACH_FURTHER_CLAUSE ** (n_legs - 1)

    @property
    def evidence(self) -> str:  # type: ignore[override]
        wording = self.sentences.wording
        if self.rule.is_association(wording.graph):
            return "listed"
        if wording.link(self.rule.steps):
            return "customers"
        return "facts" if self.rule.is_all_facts(wording.graph) else "pattern"

    def sources(self, histories: Histories, unquotable: Histories) -> sparse.csr_array:
        """Rows by items: the weight of each purchase or view from which a path may start."""
        weights = histories.weights(self.term.view)
        if self.term.view == "viewed":
            weights = weights.copy()
            weights.data[self.sentences.wording.privacy.hidden_nodes[weights.indices]] = 0
            weights.eliminate_zeros()
        return weights - weights * unquotable.bought if len(unquotable.items) else weights

    def testify(self, asked: Asked, rows: np.ndarray, ranks: np.ndarray) -> Testimony:
        """The strongest path is spelt out if it may be. Otherwise the sentence names only the purchase."""
        histories = asked.histories
        sentences = self.sentences
        is_telling = self.scorer.task.prefers_telling_reasons
        items = asked.items[rows, ranks]
        paths = ground(self.walks, histories, rows, items, self.sources(histories, asked.unquotable))
        is_clear = paths[:, 0] >= 0
        is_clear[is_clear] = self._is_clear(asked, rows[is_clear], paths[is_clear])
        is_plain = (paths[:, 0] >= 0) & ~is_clear
        nodes = _padded(paths)
        texts = np.full(len(rows), "", object)
        texts[is_clear] = sentences.of_paths(
            self.rule.steps, self.term.view, histories, rows[is_clear], paths[is_clear]
        )
        if is_plain.any():
            sources = paths[is_plain, 0]
            texts[is_plain], plain = sentences.of_purchases(
                histories, rows[is_plain], sources, items[is_plain], is_telling
            )
            nodes[is_plain] = _padded(plain)
        if not is_telling:
            return 1.0, texts, nodes
        rarity = sentences.wording.rarity(paths[:, -2]).clip(COMMON_FACT / RARE_FACT) if self._ends_in_fact else 1
        return np.where(is_clear, self.meaning * rarity, min(PLAIN_MATCH, self.meaning)), texts, nodes

    def _is_clear(self, asked: Asked, rows: np.ndarray, paths: np.ndarray) -> np.ndarray:
        wording = self.sentences.wording
        steps = self.rule.steps
        if "previous" in dict(wording.links(steps)):
            return np.zeros(len(paths), bool)  # that others bought it first is no reason to buy it afterwards
        is_clear = self.sentences.may_show(steps, asked.histories, rows, paths)
        if self.scorer.task.prefers_telling_reasons or self.evidence != "facts":
            is_clear &= ~wording.is_vague(steps, paths)
        for at, step in enumerate(steps):
            if step.relation in wording.graph.named("likeness"):
                ends = paths[:, at : at + 2].T[:: -1 if step.backward else 1]
                is_clear &= entries(wording.graph.joined([step.relation]), *ends) >= LEAST_LIKENESS
        between = np.where(paths[:, 1:-1] < asked.histories.n_items, paths[:, 1:-1], -1)
        return is_clear & ~entries(asked.unquotable.bought, rows[:, None], between).any(axis=1)

    @cached_property
    def _ends_in_fact(self) -> bool:
        """A category or a genre is no such fact. However few items it holds, it says little of any one."""
        name = self.rule.steps[-1].relation
        return self.sentences.wording.graph.relations[name].is_fact and not CATEGORY.search(name.lower())


def witnesses_of(scorer: Scorer, sentences: Sentences) -> list[Witness]:
    witnesses: list[Witness] = [kind(scorer, sentences) for kind in (Popularity, BoughtBefore, ViewedBefore)]
    witnesses.append(BoughtBefore(scorer, sentences, with_others=True))
    if scorer.overrides:
        witnesses.append(Pinned(scorer, sentences))
    for first, weighted in ((0, scorer.known), (len(scorer.weights.known), scorer.new)):
        if weighted is None:
            continue
        features = weighted.features
        for at, term in enumerate(features.terms):
            shared = scorer, sentences, first + at
            if term.rule:
                walks = features.walks.only(features.walked.tolist().index(at))
                witnesses.append(WalkedRule(*shared, rule=term.rule, walks=walks))
            elif term == BACKBONE:
                witnesses.append(Collaborative(*shared))
            elif term.family == "trend":
                witnesses.append(Trend(*shared))
            elif term.family == "formula" and not sentences.wording.privacy.hides_formula(term.name):
                witnesses.append(Formula(*shared))
    return witnesses


def _padded(paths: np.ndarray) -> np.ndarray:
    nodes = np.full((len(paths), PATH_LENGTH), -1)
    nodes[:, : paths.shape[1]] = paths
    return nodes
