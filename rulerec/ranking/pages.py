"""Ranks the two lists of a product page. The asker is one item, as a history of one purchase."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse

from rulerec.data.assortment import Assortment
from rulerec.data.histories import Histories
from rulerec.graph.associations import association_rank
from rulerec.ranking.ranking import Lists, Ranker, Repeats, distinct
from rulerec.ranking.scorer import Scorer
from rulerec.rules.rule_set import PAGES, Page
from rulerec.rules.starting_terms import catalogue_pairs, list_relations

RETRIEVED_PER_PLACE = {"complement": 3, "alternative": 2}
"""In a large catalogue a page retrieves this many times the usual candidates, since some are of the wrong kind."""


@dataclass(frozen=True)
class PageScoring:
    """A page's scorer, with minus infinity for the items that the page may not list."""

    scorer: Scorer
    assortment: Assortment
    page: Page

    def scores(self, histories: Histories, items: np.ndarray | None = None, own: bool = True) -> np.ndarray:
        scores = self.scorer.scores(histories, items, own)
        barred = self.barred(histories.items, items)
        # An alternative needs a rule behind it. Popularity alone may fill the complements, but not this list.
        if self.page == "alternative":
            barred |= scores <= self.scorer.item_scores[slice(None) if items is None else items]
        scores[barred] = -np.inf
        return scores

    def retrieve(
        self,
        histories: Histories,
        k: int,
        allowed: np.ndarray | None,
        repeats: Repeats,
        boost: np.ndarray | None = None,
    ) -> np.ndarray | None:
        found = self.scorer.retrieve(histories, RETRIEVED_PER_PLACE[self.page] * k, allowed, repeats, boost)
        if found is None or self.page == "complement":
            return found
        # The search does not follow the edges of a very large category, which may be all that an item has.
        ranked = self.scorer.bestsellers
        peers = self.assortment.kinds.peers(histories.items, ranked if allowed is None else ranked[allowed[ranked]], k)
        return distinct(np.hstack([found, np.where(peers == histories.items[:, None], -1, peers)]))

    @property
    def by_kind(self) -> bool:
        return self.scorer.rules is not None and self.scorer.rules.by_kind

    def barred(self, askers: np.ndarray, items: np.ndarray | None) -> np.ndarray:
        """A mask of the items that may not be on each page: the twins of its item, and those of the wrong kind.

        `askers` has each page's item. `items` has the shape (pages, candidates), or is None for the whole catalogue.
        """
        barred = self.twins[askers, None] == self.twins[slice(None) if items is None else items]
        wrong = np.zeros_like(barred)
        if self.by_kind:
            same, different = self.assortment.kinds.compare(askers, items)
            wrong = different if self.page == "alternative" else same
        if self._listed.nnz:  # where the shop's own lists name a pair, they decide in place of the kinds
            listed = (self._listed[askers] if items is None else self._listed[askers[:, None], items]).toarray()
            wrong = np.where(listed == 0, wrong, listed < 0)
        return barred | wrong

    @cached_property
    def twins(self) -> np.ndarray:
        """A number for each item, shared by those with one title. A customer cannot tell them apart."""
        titles = (
            pd.Series(self.assortment.titles, dtype="str")
            .str.casefold()
            .str.replace(r"[\s,.]+", " ", regex=True)
            .str.strip()
        )
        return np.where(titles == "", -1 - np.arange(len(titles)), pd.factorize(titles)[0]).astype(np.int32)

    @cached_property
    def _listed(self) -> sparse.csr_array:
        """Items by items: above 0 where the shop lists a pair for this page, and below 0 where for the other page.

        A pair that is listed for both is above 0 only if this page's list is a direct one, which "also bought" is not.
        """
        graph = self.scorer.walked_graph
        own = list_relations(graph, self.page)
        # "Also bought" holds substitutes too, so it keeps nothing from the alternatives.
        others = [name for page in PAGES for name in list_relations(graph, page) if not association_rank(name)]

        def marks(relations: list[str]) -> sparse.csr_array:
            pairs = catalogue_pairs(graph, relations)
            return sparse.csr_array((np.ones(pairs.shape[1], np.int8), tuple(pairs)), (graph.n_items,) * 2).sign()

        direct = [name for name in own if name in others]
        return 2 * marks(direct) + marks(own) - 2 * marks([name for name in others if name not in own])


def rank_pages(
    scorings: Mapping[Page, PageScoring],
    askers: Histories,
    k: int,
    allowed: np.ndarray | None = None,
    caps: Callable[[Lists, int], Lists] | None = None,
    boost: np.ndarray | None = None,
) -> dict[Page, Lists]:
    """Both lists of each asker's page, with no item in both. The last four arguments are those of a `Ranker`."""
    rankings = {page: Ranker(scorings[page], 2 * k, allowed, False, caps, boost).rank(askers) for page in PAGES}
    # An item has few things of its kind, so the alternatives pick first, unless the shop's lists taught the others.
    turns = PAGES if scorings["complement"].by_kind else PAGES[::-1]
    return _in_turns({page: rankings[page] for page in turns}, scorings["complement"].twins, k)


def _in_turns(rankings: Mapping[Page, Lists], twins: np.ndarray, k: int) -> dict[Page, Lists]:
    """Make each page's list of `k` from its longer ranking, so that no item is in both.

    The pages take turns to pick their best item that is left. Picking an item also removes its twins.
    """
    n_rows = len(rankings[PAGES[0]].items)
    rows = np.arange(n_rows)
    is_left = {page: rankings[page].items >= 0 for page in PAGES}
    lists = {
        page: Lists(np.full((n_rows, k), -1, np.int32), np.full((n_rows, k), -np.inf, np.float32)) for page in PAGES
    }
    for rank in range(k):
        for page in rankings:
            best = is_left[page].argmax(axis=1)
            found = is_left[page][rows, best]
            lists[page].items[found, rank] = rankings[page].items[rows, best][found]
            lists[page].scores[found, rank] = rankings[page].scores[rows, best][found]
            for other in PAGES:
                is_left[other] &= ~found[:, None] | (
                    twins[rankings[other].items] != twins[lists[page].items[:, rank, None]]
                )
    return lists
