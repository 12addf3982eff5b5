"""Chooses the one part of each score that its reason puts into words.

Every part competes: buying again, having looked at the item, the base score, each rule's strongest path and each trend.
A part's strength is its value times how much its sentence would mean to a reader, and the strongest wins. In a cart and
on a product page every sentence that can be spelt out means the same, so the reason names the part that gave most.

Arrays are rows by ranks unless they say otherwise: a row for each history, and a column for each item of its list.
"""

from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

from rulerec.data.dataset import low_ratings
from rulerec.data.histories import Histories
from rulerec.explain.sentences import Sentences
from rulerec.explain.wording import Steps
from rulerec.ranking.scorer import Scorer
from rulerec.rules.rule import CO_PURCHASE, MAX_HOPS
from rulerec.rules.signals import VIEWED
from rulerec.rules.terms import Term
from rulerec.rules.walks.grounding import ground
from rulerec.rules.walks.walks import Walks

# How much a sentence means to a reader, where a count of customers means 1.
RARE_FACT = 4.0
OWN_VIEW = 4.0
COMMON_FACT = 0.4
"""Also for a shared range of numbers, and for a path such as "is bought with the same things as"."""
PLAIN_MATCH = 0.15
"""For evidence that is private or too vague to spell out, so that the sentence names only the purchase."""
EACH_FURTHER_CLAUSE = 0.3
TREND = 0.3
RISING = 0.6
"""Trends mean little, since they say nothing about the customer. A rise in sales means more than high sales."""
UNDIVIDED_BASE = 0.1
"""For a base score that cannot be traced to a purchase, in a model that has mined rules to quote instead."""

MOST_ALIKE = 2
VARIED_RANKS = 10
RETRIES = 2
"""Within the first `VARIED_RANKS`, a sentence is used at most `MOST_ALIKE` times if there is another to use.

The next strongest part then gives the reason, and this is tried `RETRIES` times.
"""
TYPICAL_ITEMS = 4
ORDINARY_ITEMS = 255

NO_PART, BASE, BOUGHT_BEFORE, BOUGHT_LIKE_OTHERS, VIEWED_BEFORE = -1, -2, -3, -4, -5
"""The numbers of the parts that are not terms. A term's number is its position in the model."""


class Chosen(NamedTuple):
    """The reason of each listed item."""

    sentences: np.ndarray
    parts: np.ndarray
    """The part of the score that the sentence is about."""
    nodes: np.ndarray
    """Rows by ranks by nodes: the path that it spells out, padded with -1. A plain match has only the purchase.

    Where the sentence counts the customers who bought both, the path goes through a customer, whatever the part.
    """


class WalkedTerm(NamedTuple):
    """A term that walks a rule, ready to find its paths."""

    term: Term
    steps: Steps
    position: int
    """Among the model's terms."""
    walks: Walks
    """Of its rule alone."""
    targets: np.ndarray
    """A mask of the items that it scores."""
    ends_in_fact: bool
    most_meaning: float
    """How much the best of its sentences could mean."""


class Contest:
    """The strongest part so far for each listed item. What one round has found out is kept for the next."""

    def __init__(self, histories: Histories, items: np.ndarray, unquotable: Histories) -> None:
        self.histories = histories
        self.unquotable = unquotable
        self.largest_base_parts: tuple[np.ndarray, np.ndarray] | None = None
        self.paths: dict[int, tuple[np.ndarray, np.ndarray]] = {}
        """For each of `Reasons.walked_terms`: what its path to each item means (NaN until sought), and the nodes."""
        self._barred: list[np.ndarray] = []
        self._open(items)

    def reopen(self, items: np.ndarray) -> None:
        """Start another round for `items`, in which no part may win what it has won before."""
        self._barred.append(self.chosen.parts.copy())
        self._open(items)

    def _open(self, items: np.ndarray) -> None:
        self.items = items
        self._strengths = np.where(items < 0, np.inf, 0)
        nodes = np.full((*items.shape, MAX_HOPS + 1), -1)
        self.chosen = Chosen(np.full(items.shape, "", object), np.full(items.shape, NO_PART), nodes)

    def would_win(self, part: int, strengths: np.ndarray) -> np.ndarray:
        wins = strengths > self._strengths
        for winners in self._barred:
            wins &= winners != part
        return wins

    def enter(self, part: int, strengths: np.ndarray) -> np.ndarray:
        """Let a part take the items for which it is the strongest so far, and return a mask of them."""
        wins = self.would_win(part, strengths)
        self._strengths[wins] = strengths[wins]
        self.chosen.sentences[wins] = ""
        self.chosen.parts[wins] = part
        self.chosen.nodes[wins] = -1
        return wins


@dataclass(frozen=True)
class Reasons:
    """Gives the reasons for one task's lists: call `parts`, and pass its result to `of`."""

    scorer: Scorer
    sentences: Sentences

    def parts(self, histories: Histories, items: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The base scores, and the contributions as rows by ranks by terms.

        What a trend gives an ordinary item sets no item apart, so it is moved into the base score.
        """
        base, contributions = self.scorer.parts(histories, items)
        ordinary = np.minimum(contributions, self._ordinary_parts) * (self._ordinary_parts > 0)
        return base + ordinary.sum(axis=2), contributions - ordinary

    def of(self, histories: Histories, items: np.ndarray, base: np.ndarray, contributions: np.ndarray) -> Chosen:
        """A reason for each of the rows' `items`, from the `parts` of its score. An item of -1 is padding.

        A reason depends on no item that is ranked below it, so a short list has the first reasons of a long one.
        """
        contest = Contest(histories, items, self.unquotable(histories))
        chosen = self._strongest(contest, base, contributions)
        for _ in range(0 if self._by_value_alone else RETRIES):
            is_worn = _worn_out(chosen.sentences)
            if not is_worn.any():
                break
            contest.reopen(np.where(is_worn, items, -1))
            retried = self._strongest(contest, base, contributions)
            found = retried.parts != NO_PART
            for column, new in zip(chosen, retried, strict=True):
                column[found] = new[found]
        return chosen

    def of_own_rule(self, position: int, histories: Histories, rows: np.ndarray, items: np.ndarray) -> list[str]:
        """For each row and item that meet a rule which the backbone learned, the conditions by which they do."""
        users = self.scorer.base.shown(histories).users[rows]
        found = self.scorer.backbone.own_conditions(position, users, items) if len(rows) else []
        return [*map(self.sentences.of_conditions, found)]

    def unquotable(self, histories: Histories) -> Histories:
        """The purchases that count in the score but are never a reason: the sensitive, and those rated low."""
        is_sensitive = self.sentences.wording.privacy.hidden_nodes[histories.items]
        return histories.keep(self._is_rated_low(histories) | is_sensitive)

    def sources(self, histories: Histories, unquotable: Histories, term: Term) -> sparse.csr_array:
        """Rows by items: the weight of each purchase or view from which a path of the term may start."""
        weights = histories.weights(term.view)
        if term.view == "viewed":
            weights = weights.copy()
            weights.data[self.sentences.wording.privacy.hidden_nodes[weights.indices]] = 0
            weights.eliminate_zeros()
        return weights - weights * unquotable.bought if len(unquotable.items) else weights

    def _strongest(self, contest: Contest, base: np.ndarray, contributions: np.ndarray) -> Chosen:
        self._enter_repeats(contest, contributions)
        self._enter_base(contest, base)
        if self.scorer.rules is None:
            self._enter_own_rules(contest, contributions)
        else:
            self._enter_views(contest, contributions)
            self._enter_paths(contest, contributions)
            self._enter_trends(contest, contributions)
        self._word_paths(contest)
        self._word_the_rest(contest)
        return contest.chosen

    def _enter_repeats(self, contest: Contest, contributions: np.ndarray) -> None:
        """For the next order, that the customer has bought the item beats any other reason."""
        histories, items = contest.histories, contest.items
        is_repeat = histories.holds(items)
        if not is_repeat.any():
            return
        strengths = np.full(items.shape, np.inf)
        if self.scorer.rules is not None and self._by_value_alone:
            strengths = contributions[..., [term.buys_again for term in self.scorer.rules.terms]].sum(axis=2) + 1e-9
        if (is_low := self._is_rated_low(histories)).any():
            is_repeat &= ~histories.keep(is_low).holds(items)
        for part in (BOUGHT_BEFORE, BOUGHT_LIKE_OTHERS):
            if (wins := contest.enter(part, np.where(is_repeat, strengths, 0))).any():
                rows = np.nonzero(wins)[0]
                texts = self.sentences.of_repeats(histories, rows, items[wins], part == BOUGHT_LIKE_OTHERS)
                contest.chosen.sentences[wins] = texts

    def _enter_views(self, contest: Contest, contributions: np.ndarray) -> None:
        """That the customer has looked at a sensitive item is never its reason."""
        assert self.scorer.rules is not None
        if contest.histories.browsing is None:
            return
        strengths = contributions[..., [term.name in VIEWED for term in self.scorer.rules.terms]].sum(axis=2)
        strengths *= ~self.sentences.wording.privacy.hidden_nodes[contest.items]
        wins = contest.enter(VIEWED_BEFORE, strengths * (1 if self._by_value_alone else OWN_VIEW))
        rows = np.nonzero(wins)[0]
        contest.chosen.sentences[wins] = self.sentences.of_views(contest.histories, rows, contest.items[wins])

    def _enter_base(self, contest: Contest, base: np.ndarray) -> None:
        scorer = self.scorer
        unquotable = contest.unquotable
        histories, items = contest.histories, contest.items
        has_sold = scorer.histories.popularity[items] > 0
        if contest.largest_base_parts is None:
            by_purchase = scorer.base_by_purchase(histories, items.clip(0))
            if by_purchase is not None:
                if len(unquotable.items):
                    by_purchase[unquotable.bought[histories.rows, histories.items] > 0] = 0
                contest.largest_base_parts = _largest_parts(by_purchase, histories)
        if contest.largest_base_parts is not None:
            values, sources = contest.largest_base_parts
            strengths = values * has_sold
            asked = contest.would_win(BASE, strengths)
            rows = np.nonzero(asked)[0]
            is_counted = self.sentences.are_bought_together(histories, rows, sources[asked], items[asked])
            strengths[asked] *= np.where(is_counted, 1, PLAIN_MATCH)
            wins = contest.enter(BASE, strengths)
            contest.chosen.nodes[wins, 0] = sources[wins]
            return
        typical = scorer.parts(histories, np.tile(self._typical_items, (len(histories), 1)))[0]
        is_personal = (scorer.base.shown(histories).lengths > unquotable.lengths)[:, None]
        lift = (base - typical.mean(axis=1, keepdims=True)) * is_personal * has_sold
        wins = contest.enter(BASE, lift * (1 if scorer.rules is None else UNDIVIDED_BASE))
        contest.chosen.sentences[wins] = self.sentences.wording.say("base.history")

    def _enter_own_rules(self, contest: Contest, contributions: np.ndarray) -> None:
        wording = self.sentences.wording
        for position, rule in enumerate(self.scorer.term_table["description"]):
            if not wording.privacy.hides_formula(rule):
                wins = contest.enter(position, contributions[..., position])
                rows = np.nonzero(wins)[0]
                contest.chosen.sentences[wins] = self.of_own_rule(
                    position, contest.histories, rows, contest.items[wins]
                )

    def _enter_paths(self, contest: Contest, contributions: np.ndarray) -> None:
        """A path is sought only where it could win, so the likeliest winners go first."""
        items = contest.items
        totals = contributions[items >= 0].sum(axis=0)
        listed = items[items >= 0]
        terms = [pair for pair in enumerate(self.walked_terms) if totals[pair[1].position] > 0]
        terms = [pair for pair in terms if pair[1].targets[listed].any()]
        for number, walked in sorted(terms, key=lambda pair: -totals[pair[1].position] * pair[1].most_meaning):
            values = contributions[..., walked.position]
            asked = contest.would_win(walked.position, values * walked.most_meaning) & walked.targets[items]
            if not asked.any():
                continue
            if number not in contest.paths:
                contest.paths[number] = np.full(items.shape, np.nan), np.full((*items.shape, len(walked.steps) + 1), -1)
            meanings, paths = contest.paths[number]
            if (sought := asked & np.isnan(meanings)).any():
                meanings[sought], paths[sought] = self._seek(walked, contest, np.nonzero(sought)[0], items[sought])
            wins = contest.enter(walked.position, np.where(asked, values * meanings, 0))
            contest.chosen.nodes[wins, : paths.shape[2]] = paths[wins]

    def _seek(
        self, walked: WalkedTerm, contest: Contest, rows: np.ndarray, items: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """For each row and item, what the strongest path means (0 with none), and the nodes that may be named."""
        histories = contest.histories
        paths = ground(walked.walks, histories, rows, items, self.sources(histories, contest.unquotable, walked.term))
        found = np.flatnonzero(paths[:, 0] >= 0)
        is_clear = self._is_clear(walked.steps, histories, rows[found], paths[found], contest.unquotable)
        meanings = np.zeros(len(rows))
        meanings[found] = self._meaning(walked, histories, rows[found], paths[found], is_clear)
        paths[found[~is_clear], 1:] = -1
        return meanings, paths

    def _is_clear(
        self, steps: Steps, histories: Histories, rows: np.ndarray, paths: np.ndarray, unquotable: Histories
    ) -> np.ndarray:
        """For each path, whether a reason may spell it out."""
        wording = self.sentences.wording
        if any(link == "previous" for link, _ in wording.links(steps)):
            return np.zeros(len(paths), bool)  # that others bought it first is no reason to buy it afterwards
        is_clear = self.sentences.may_show(steps, histories, rows, paths) & ~wording.is_vague(steps, paths)
        if len(unquotable.items) and len(steps) > 1:
            between = np.where(paths[:, 1:-1] < unquotable.n_items, paths[:, 1:-1], -1)
            is_clear &= ~unquotable.take(rows).holds(between).any(axis=1)
        return is_clear

    def _meaning(
        self, walked: WalkedTerm, histories: Histories, rows: np.ndarray, paths: np.ndarray, is_clear: np.ndarray
    ) -> np.ndarray:
        """How much the sentence of each path would mean. A shared fact means more the fewer items have it."""
        wording = self.sentences.wording
        if wording.link(walked.steps) == "previous":
            is_clear = self.sentences.are_bought_together(histories, rows, paths[:, 0], paths[:, -1])
        minds_rarity = walked.ends_in_fact and not self._by_value_alone
        rarity = wording.rarity(paths[:, -2]).clip(COMMON_FACT / RARE_FACT) if minds_rarity else 1
        return np.where(is_clear, walked.most_meaning * rarity, min(PLAIN_MATCH, walked.most_meaning))

    def _enter_trends(self, contest: Contest, contributions: np.ndarray) -> None:
        assert self.scorer.rules is not None
        items = contest.items
        for position, term in enumerate(self.scorer.rules.terms):
            if term.name.startswith("trend:"):
                meaning = RISING if term.name == "trend:rising" else TREND
                strengths = contributions[..., position] * (1 if self._by_value_alone else meaning)
                asked = contest.would_win(position, strengths)
                sentence = cache(partial(self.sentences.of_trend, term.name))
                texts = np.full(items.shape, "", object)
                texts[asked] = [*map(sentence, items[asked].tolist(), contest.histories.holds(items)[asked].tolist())]
                wins = contest.enter(position, strengths * (texts != ""))
                contest.chosen.sentences[wins] = texts[wins]

    def _word_paths(self, contest: Contest) -> None:
        """Paths and purchases are worded last, as most that are found do not win."""
        sentences = self.sentences
        histories, items = contest.histories, contest.items
        texts, parts, nodes = contest.chosen
        has_path = nodes[..., 1] >= 0
        for position in np.unique(parts[has_path]).tolist():
            assert self.scorer.rules is not None
            term = self.scorer.rules.terms[position]
            wins = has_path & (parts == position)
            texts[wins] = sentences.of_paths(term, histories, np.nonzero(wins)[0], nodes[wins, : term.hops + 1])

        rows, ranks = np.nonzero(~has_path & (nodes[..., 0] >= 0))
        if len(rows):
            sources, targets = nodes[rows, ranks, 0], items[rows, ranks]
            texts[rows, ranks], counts = sentences.of_purchases(histories, rows, sources, targets)
            counted = np.column_stack([sources, np.full(len(rows), sentences.wording.graph.first_user), targets])
            nodes[rows[counts > 0], ranks[counts > 0], : len(CO_PURCHASE) + 1] = counted[counts > 0]

    def _word_the_rest(self, contest: Contest) -> None:
        """Say something true of the items for which no part speaks."""
        histories, items = contest.histories, contest.items
        texts = contest.chosen.sentences
        say = self.sentences.wording.say

        @cache
        def sentence(item: int, has_history: bool, is_own: bool) -> str:
            buyers = self.scorer.histories.popularity[item]
            if not has_history:
                return say(
                    "popular.counted" if buyers >= self.sentences.min_customers else "popular.plain", count=buyers
                )
            return self.sentences.of_popularity(item, is_own) or say("sales.few" if buyers else "sales.none")

        rows, ranks = np.nonzero((texts == "") & (items >= 0))
        if len(rows):
            cases = items[rows, ranks], histories.lengths[rows] > 0, histories.holds(items)[rows, ranks]
            texts[rows, ranks] = [*map(sentence, *(column.tolist() for column in cases))]

    @property
    def _by_value_alone(self) -> bool:
        return self.scorer.rules is not None and self.scorer.rules.task != "next_order"

    def _is_rated_low(self, histories: Histories) -> np.ndarray:
        return low_ratings(np.append(histories.ratings, self._highest_rating))[:-1]

    @cached_property
    def walked_terms(self) -> list[WalkedTerm]:
        """The terms that walk a rule, once for the known items and once for the new ones."""
        wording = self.sentences.wording
        paths = []
        for terms in self.scorer.term_scores:
            for at, term in enumerate(terms.features.terms):
                if term.rule:
                    steps = term.rule.steps
                    ends_in_fact = term.rule.reaches_new_items(wording.graph)
                    legs = wording.legs(steps)
                    is_direct = term.hops == 1 or wording.link(steps) or len(legs) > 1
                    most = RARE_FACT if ends_in_fact else 1 if is_direct else COMMON_FACT
                    most = 1 if self._by_value_alone else most * EACH_FURTHER_CLAUSE ** (len(legs) - 1)
                    walks = terms.features.walks.only(terms.features.walked.index(at))
                    position = int(terms.positions[at])
                    paths.append(WalkedTerm(term, steps, position, walks, terms.targets, ends_in_fact, most))
        return paths

    @cached_property
    def _highest_rating(self) -> float:
        return np.nanmax(self.scorer.histories.ratings, initial=0)

    @cached_property
    def _ordinary_parts(self) -> np.ndarray:
        """What each term adds to the median item whoever asks. Only a trend adds anything."""
        known = self.scorer.histories
        sold = np.flatnonzero(known.popularity)
        spread = sold[:: len(sold) // ORDINARY_ITEMS + 1]
        return np.median(self.scorer.parts(Histories.of_visitors([[]], known.n_items), spread[None])[1][0], axis=0)

    @cached_property
    def _typical_items(self) -> np.ndarray:
        """A few items that stand for a typical purchase, evenly spread from the rarest sale to the commonest."""
        popularity = self.scorer.histories.popularity
        sales = np.sort(popularity).cumsum()
        positions = np.searchsorted(sales, sales[-1] * (np.arange(TYPICAL_ITEMS) + 0.5) / TYPICAL_ITEMS)
        return np.argsort(popularity, kind="stable")[positions]


def _worn_out(sentences: np.ndarray) -> np.ndarray:
    """A mask of the sentences that their list has had `MOST_ALIKE` times already."""
    first = sentences[:, :VARIED_RANKS]
    hashes = np.fromiter(map(hash, first.ravel()), np.int64, first.size).reshape(first.shape)
    earlier_uses = np.tril(hashes[:, :, None] == hashes[:, None, :], -1).sum(axis=2)
    is_worn = np.zeros(sentences.shape, bool)
    is_worn[:, :VARIED_RANKS] = (earlier_uses >= MOST_ALIKE) & (hashes != hash(""))
    return is_worn


def _largest_parts(by_purchase: np.ndarray, histories: Histories) -> tuple[np.ndarray, np.ndarray]:
    """From events by ranks: the largest value among each row's events, and that event's item."""
    values = np.zeros((len(histories), by_purchase.shape[1]), by_purchase.dtype)
    filled = np.flatnonzero(np.diff(histories.starts))
    values[filled] = np.maximum.reduceat(by_purchase, histories.starts[filled])
    events, ranks = np.nonzero(by_purchase == values[histories.rows])
    sources = np.full(values.shape, -1)
    sources[histories.rows[events], ranks] = histories.items[events]
    return values, sources
