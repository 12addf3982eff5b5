"""patterns.csv: the pairs of items, or of attribute values, that customers buy together far more than by chance."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import zip_longest

import numpy as np
import pandas as pd
from scipy import sparse

from rulerec.data.assortment import Assortment
from rulerec.data.families import title_words
from rulerec.data.histories import Histories
from rulerec.explain.names import printable
from rulerec.explain.sentences import Sentences
from rulerec.explain.wording import Wording
from rulerec.graph.graph import Step
from rulerec.graph.together import Link, Together
from rulerec.rules.rule import CO_PURCHASE, Rule
from rulerec.support.words import STOP_WORDS, singular

COLUMNS = ["from", "to", "rule", "customers", "lift", "strength", "about", "description", "example"]
PATTERNS = 100
"""The most patterns about items. There may be as many again about values."""
BESTSELLERS = 1_500
"""Pairs are sought among this many of the bestselling items, and of each relation's bestselling values."""
PAIRS_COUNTED = 2_000
"""Of each group of things, only this many of the most promising pairs are counted exactly, in both directions."""
MOST_RELATIONS = 12
LEAST_LIFT = 1.2
LEAST_DEVIATIONS = 3
"""A pair's count must be this many standard deviations above chance."""
MOST_APPEARANCES = 3
"""How many patterns may name one thing or its variants."""
OVERLAP = 0.5
"""A value stands for one family if that has more than this share of its sales."""
NOUN_SHARE = 0.3
"""A word is taken for a noun if it ends more than this share of the titles that have it, as English nouns do."""
PHRASE_SHARE = 0.6
FEWEST_OF_A_KIND = 4
_PARTICIPLE = re.compile(r"\w{3,}[^e]ed")
"""Such as "assorted", which often ends a title but names no thing."""
_MEASURE = re.compile(r"\W*\d")


@dataclass(frozen=True)
class Things:
    """What a pattern may pair up: the items, or the values of one relation."""

    about: str
    """"item", or the relation's noun."""
    names: list[str]
    members: sparse.csr_array
    """Items by things."""
    template: str = "pattern.name"

    def bestseller(self, thing: int, sales: np.ndarray) -> int:
        items = self.members[:, [thing]].nonzero()[0]
        return int(items[sales[items].argmax()])


def find_patterns(assortment: Assortment, rules: Iterable[Rule], sentences: Sentences) -> pd.DataFrame:
    """The rows of patterns.csv, the strongest first. The relations that `rules` walk are searched before others."""
    wording = sentences.wording
    histories = sentences.known
    steps = dict.fromkeys(Step(step.relation) for rule in rules for step in rule.steps)
    names = [*wording.graph.named("same_order"), *wording.graph.named("next")]
    links: dict[Link, str] = {link: name for name in names if (link := wording.link((Step(name),)))}
    links = links or {"same_customer": str(CO_PURCHASE)}
    groups = [*_named_things(assortment, wording, steps, histories.popularity)]
    found = [
        _strong_pairs(things, histories, links, sentences.min_customers).assign(group=number)
        for number, things in enumerate(groups)
    ]
    variants = _variants(assortment)
    nouns = assortment.kinds.nouns
    # That one thing is bought in two colours is no news.
    firsts, seconds = (groups[0].members.tocsc().indices[found[0][end]] for end in ("first", "second"))
    found[0] = found[0][(variants[firsts] != variants[seconds]) | (nouns[firsts] != nouns[seconds])]
    pairs = pd.concat(found).sort_values("strength", ascending=False, kind="stable")

    rows = []
    for pair in _distinct(pairs, groups, variants, histories.popularity):
        things = groups[pair.group]
        first = things.names[pair.first]
        second = things.names[pair.second]
        key = f"pattern.{wording.link_key(pair.link)}"
        lift = f"{pair.lift:.0f}" if pair.lift >= 10 else f"{pair.lift:.2g}"
        names = [wording.say(things.template, name=printable(name), relation=things.about) for name in (first, second)]
        told = wording.say(key, first=names[0], second=names[1], count=pair.customers, lift=lift)
        ends = (pair.first, pair.second) if pair.group else ()
        example = "; ".join(wording.name(things.bestseller(end, histories.popularity)) for end in ends)
        figures = pair.customers, pair.lift, pair.strength
        rows.append((first, second, links[pair.link], *figures, things.about, told, example))
    numbers = {"customers": np.int64, "lift": float, "strength": float}
    return pd.DataFrame(rows, columns=COLUMNS).astype({**dict.fromkeys(COLUMNS, "str"), **numbers})


def _named_things(
    assortment: Assortment, wording: Wording, steps: Iterable[Step], sales: np.ndarray
) -> Iterator[Things]:
    """The items; the values of the categories, of the rules' relations and of others; the titles' nouns."""
    graph = wording.graph
    titles = np.where(assortment.titles != "", assortment.titles, assortment.items.ids)
    yield _bestselling("item", titles.tolist(), sparse.eye_array(len(titles), dtype=np.float32, format="csr"), sales)

    relations = [*assortment.categories, *(step.relation for step in steps), *graph.named("attribute")]
    relations = [name for name in dict.fromkeys(relations) if name in graph.relations]
    for name in [name for name in relations if graph.relations[name].kind in ("attribute", "fact")][:MOST_RELATIONS]:
        items, nodes = graph.ends(Step(name))
        is_value = (items < graph.n_items) & (nodes >= graph.n_items)
        values, columns = np.unique(nodes[is_value], return_inverse=True)
        entries = np.ones(len(columns), np.float32), (items[is_value], columns)
        members = sparse.csr_array(entries, shape=(graph.n_items, len(values)))
        names = [graph.labels[node] if wording.node(node)[0] == "named" else "" for node in values.tolist()]
        if _are_measures(names):
            continue
        things = _bestselling(wording.noun(name), names, _without_one_item_values(members, sales), sales)
        yield things if name in assortment.categories else replace(things, template="pattern.value")
    kinds = _kind_names(assortment)
    items = np.flatnonzero(kinds != "")
    columns, nouns = pd.factorize(kinds[items])
    members = sparse.csr_array((np.ones(len(items), np.float32), (items, columns)), shape=(graph.n_items, len(nouns)))
    yield _bestselling("kind of item", [*nouns], _without_one_item_values(members, sales), sales)


def _are_measures(names: list[str]) -> bool:
    """Whether the values are mostly sizes or prices, such as ".14 OZ". Two of those make no pattern."""
    return 2 * sum(bool(_MEASURE.match(name)) for name in names) > sum(map(bool, names))


def _kind_names(assortment: Assortment) -> np.ndarray:
    """For each item with no category, what its kind is called, such as "Hand warmer". Empty if that is no noun."""
    kinds = assortment.kinds
    titles = [[singular(word) for word in title_words(title) if word.isalpha()] for title in assortment.titles]
    uses = Counter(word for words in titles for word in set(words))
    endings = Counter(words[-1] for words in titles if words)
    items = pd.Series(np.flatnonzero(kinds.has_words & ~kinds.has_category))
    groups = {word: members for word, members in items.groupby(kinds.nouns[items]) if len(members) >= FEWEST_OF_A_KIND}
    names = np.full(len(titles), "", object)
    for word, members in groups.items():
        *qualifiers, noun = _usual_phrase(str(word), [titles[item] for item in members])
        if endings[noun] > NOUN_SHARE * uses[noun] and not _PARTICIPLE.fullmatch(noun):
            # Where magnets are a kind, fridge magnets join it, or the two would pass for a pattern.
            names[members] = (noun if noun != word and noun in groups else " ".join([*qualifiers, noun])).capitalize()
    return names


def _usual_phrase(word: str, titles: list[list[str]]) -> list[str]:
    """The word, and those around it in nearly all of the titles: "water" gives "hot water bottle"."""

    def usual(rests: list[list[str]]) -> Iterator[str]:
        for neighbours in zip_longest(*rests, fillvalue=""):
            ((commonest, count),) = Counter(neighbours).most_common(1)
            if not commonest or commonest in STOP_WORDS or count < PHRASE_SHARE * len(titles):
                break
            yield commonest

    places = [(words, words.index(word)) for words in titles if word in words]
    before = [*usual([words[:at][::-1] for words, at in places])]
    return [*before[::-1], word, *usual([words[at + 1 :] for words, at in places])]


def _without_one_item_values(members: sparse.csr_array, sales: np.ndarray) -> sparse.csr_array:
    """Drop the values whose sales are mostly one item's, since that item's own patterns say the same."""
    sold = sparse.csr_array(members * sales[:, None])
    if not sold.nnz:
        return sold
    return sparse.csr_array(members * (sold.max(axis=0).toarray() <= 0.7 * sold.sum(axis=0)))


def _bestselling(about: str, names: list[str], members: sparse.csr_array, sales: np.ndarray) -> Things:
    sold = (members.T @ sales) * np.array([name != "" for name in names], bool)
    best = np.argsort(-sold, kind="stable")[: min(BESTSELLERS, np.count_nonzero(sold))]
    return Things(about, [names[thing] for thing in best], members[:, best])


def _strong_pairs(things: Things, histories: Histories, links: Iterable[Link], min_customers: int) -> pd.DataFrame:
    together = Together(histories, things.members)
    both = (together.customers.T @ together.customers).tocoo()
    firsts, seconds = (ends.astype(np.int64) for ends in both.coords)
    promise = _strength(both.data, together.by_chance(firsts, seconds))
    # Values that are often on one item, such as two genres, are bought "together" for that reason alone.
    shared = (things.members.T @ things.members).toarray()
    is_apart = shared[firsts, seconds] <= 0.05 * np.minimum(shared[firsts, firsts], shared[seconds, seconds])
    promising = np.flatnonzero(is_apart & (both.data >= min_customers))
    if len(promising) > 2 * PAIRS_COUNTED:  # most need no sorting
        floor = np.partition(promise[promising], -2 * PAIRS_COUNTED)[-2 * PAIRS_COUNTED]
        promising = promising[promise[promising] >= floor]
    promising = promising[np.argsort(-promise[promising], kind="stable")[: 2 * PAIRS_COUNTED]]

    tables = []
    for link in links:
        chosen = promising if link == "next" else promising[firsts[promising] < seconds[promising]]
        customers = together.count(link, firsts[chosen], seconds[chosen])
        by_chance = together.by_chance(firsts[chosen], seconds[chosen])
        least = np.maximum(LEAST_LIFT * by_chance, by_chance + LEAST_DEVIATIONS * np.sqrt(by_chance))
        columns = {
            "first": firsts[chosen],
            "second": seconds[chosen],
            "customers": customers,
            "lift": customers / by_chance,
        }
        table = pd.DataFrame(columns).assign(link=link, strength=_strength(customers, by_chance))
        tables.append(table[customers >= least.clip(min_customers)])
    return pd.concat(tables)


def _strength(customers: np.ndarray, by_chance: np.ndarray) -> np.ndarray:
    """Grows with the customers and the lift. One is added to the expected count, so that a rare pair cannot lead."""
    return customers * np.log((customers / (by_chance + 1)).clip(1)) ** 2


def _distinct(pairs: pd.DataFrame, groups: list[Things], families: np.ndarray, sales: np.ndarray) -> Iterator:
    """The pairs that repeat no stronger one: reversed, under another rule, or in variants of the same things."""
    members = sparse.hstack([things.members for things in groups], "csc")
    offsets = np.cumsum([0, *(len(things.names) for things in groups)])
    stand_ins = _stand_ins(members, families, sales)
    seen: dict[bool, set[frozenset[int]]] = {True: set(), False: set()}
    appearances: Counter[tuple[bool, int]] = Counter()
    for pair in pairs.itertuples():
        of_items = pair.group == 0
        ends = frozenset(stand_ins[offsets[pair.group] + thing] for thing in (pair.first, pair.second))
        is_fresh = ends not in seen[of_items] and all(appearances[of_items, end] < MOST_APPEARANCES for end in ends)
        if is_fresh and len(seen[of_items]) < PATTERNS:
            seen[of_items].add(ends)
            appearances.update((of_items, end) for end in ends)
            yield pair


def _variants(assortment: Assortment) -> np.ndarray:
    """A number for each item, shared within a family unless the numbers in the titles differ.

    Two colours of one thing make no pattern, but the first and second part of a series do.
    """
    numbers = [" ".join(word for word in title_words(title) if not word.isalpha()) for title in assortment.titles]
    return pd.MultiIndex.from_arrays([assortment.families, numbers]).factorize()[0]


def _stand_ins(members: sparse.csc_array, families: np.ndarray, sales: np.ndarray) -> list[int]:
    """For each thing, a number that it shares with near duplicates.

    Two things are near duplicates if one family has most of the sales of both, or if their three bestsellers are the
    same.
    """
    stand_ins = []
    by_bestsellers: dict[tuple[int, ...], int] = {}
    for thing in range(members.shape[1]):
        items = members.indices[members.indptr[thing] : members.indptr[thing + 1]]
        items = items[np.argsort(-sales[items], kind="stable")]
        in_family = families[items] == families[items[0]]
        if sales[items[in_family]].sum() > OVERLAP * sales[items].sum():
            stand_ins.append(int(families[items[0]]))
        else:
            stand_ins.append(by_bestsellers.setdefault(tuple(items[:3].tolist()), -1 - thing))
    return stand_ins
