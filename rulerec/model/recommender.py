"""The trained object. It takes and gives the shop's own ids; the models below it see only integers."""

import datetime
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from rulerec.data.histories import Histories
from rulerec.data.labelled import Repeats
from rulerec.data.vocabulary import Vocabulary
from rulerec.explain.contributions import explain
from rulerec.explain.explanation import Contribution, Explanation
from rulerec.explain.privacy import Privacy, marked_items, sensitive_items
from rulerec.explain.reasons import VARIED_RANKS, Reasons
from rulerec.explain.sentences import Sentences
from rulerec.explain.wording import Wording
from rulerec.graph.graph import Graph
from rulerec.model.audience import audience
from rulerec.model.lists import Listed, ProductPages, lists_for
from rulerec.model.pair_features import pair_features
from rulerec.model.queries import (
    Boost,
    Id,
    Ids,
    PageRequest,
    Query,
    QueryError,
    Request,
    Resolver,
    Unknown,
    Where,
)
from rulerec.model.shop_data import ShopData
from rulerec.model.storage import Stored, TrainedOn, load_model, save_model
from rulerec.ranking.ranker import Filters
from rulerec.ranking.scorer import Scorer
from rulerec.rules.snapshot import Snapshot
from rulerec.rules.weights import CONTEXT, TaskWeights, Weights
from rulerec.settings import Settings
from rulerec.settings.data import TableName
from rulerec.tasks import PAGES, TASKS

MOST_BORROWED_WEIGHT = 5.0


class Recommender:
    """A trained model. Get one from `rulerec.fit` or `rulerec.load`."""

    def __init__(
        self,
        data: ShopData,
        snapshot: Snapshot,
        weights: dict[str, TaskWeights],
        figures: pd.DataFrame,
        settings: Settings,
        trained_on: TrainedOn,
    ) -> None:
        self.weights = weights
        self.figures = figures
        self.settings = settings
        self.trained_on = trained_on
        self._adopt(data, snapshot)

    def __repr__(self) -> str:
        n_rules = len({term.name for own in self.weights.values() for term in own.terms if term.family != "base"})
        sizes = f"{n_rules} rules, {len(self.users):,} users, {len(self.items):,} items"
        return f"<Recommender: {self.settings.model}, {sizes}>"

    def recommend(
        self,
        users: Ids | None = None,
        k: int = 10,
        items: Ids | None = None,
        exclude: Ids | None = None,
        *,
        history: Ids | None = None,
        cart: Ids | None = None,
        viewed: Ids | None = None,
        repeats: Repeats | None = None,
        where: Where | None = None,
        where_not: Where | None = None,
        boost: Boost | None = None,
        max_per: Mapping[str, int] | None = None,
        unknown: Unknown = "error",
        reasons: bool = True,
    ) -> pd.DataFrame:
        """The top `k` for known `users`, for a visitor's `history` (oldest first), or else for every user.

        `cart` and `viewed` are what one of them, or a visitor with no history, has in the cart and is looking at now.
        `items`, `exclude`, `where`, `where_not`, `boost` and `max_per` apply before the top is taken. `repeats` admits
        items already bought, or "only" those. With `unknown="fallback"`, an unknown user gets popular items, and an
        unknown item of a history, cart or view, or a value that no item has, is passed over.
        """
        query = Query(users, history, cart, k, items, exclude, repeats, where, where_not, boost, max_per, unknown)
        request = self.resolve(replace(query, reasons=reasons, viewed=viewed))
        return self.frame(request, lists_for(self._reasons_for(request), request))

    def resolve(self, query: Query) -> Request:
        """Check a query, for `answer`."""
        return self.resolver.request(query)

    def answer(self, requests: Sequence[Request | PageRequest]) -> list[list[dict[str, Any]]]:
        """The rows of `recommend` or `similar` for each request. A batch shares the fixed costs of a list."""
        batches: dict[Hashable, list[int]] = defaultdict(list)
        for number, request in enumerate(requests):
            batches[request.options].append(number)

        answers: list[list[dict[str, Any]]] = [[] for _ in requests]
        for numbers in batches.values():
            parts: list[Any] = [requests[number] for number in numbers]
            owners, columns = self._answer_pages(parts) if isinstance(parts[0], PageRequest) else self._answer(parts)
            for owner, *cells in zip(owners.tolist(), *(column.tolist() for column in columns.values()), strict=True):
                answers[numbers[owner]].append(dict(zip(columns, cells, strict=True)))
        return answers

    def similar(
        self,
        item: Id,
        k: int = 10,
        items: Ids | None = None,
        exclude: Ids | None = None,
        *,
        kind: str | None = None,
        where: Where | None = None,
        where_not: Where | None = None,
        boost: Boost | None = None,
        max_per: Mapping[str, int] | None = None,
        unknown: Unknown = "error",
        fill: bool = True,
    ) -> pd.DataFrame:
        """An item's complements, its alternatives, or with no `kind` both, each with its reason and its evidence.

        Without `fill`, no bestseller fills a list that has too few items with evidence.
        """
        query = Query(
            k=k,
            items=items,
            exclude=exclude,
            where=where,
            where_not=where_not,
            boost=boost,
            max_per=max_per,
            unknown=unknown,
        )
        return _frame(self._answer_pages([self.resolver.page_request(item, kind, query, fill)])[1])

    def explain_similar(self, item: Id, other: Id, kind: str, *, boost: Boost | None = None) -> Explanation:
        """Why `other` has its score among the complements, or the alternatives, of `item`."""
        if kind not in PAGES:
            raise QueryError(f'kind is {kind!r}. It must be "complement" or "alternative".', "kind")
        page = Histories.of_visitors([[self.resolver.item(item)]], len(self.items))
        position = self.resolver.item(other)
        why = explain(self.reasons(kind), page, np.array([position]), None, self.titles[position])
        boosts = self.resolver.boost(Query(boost=boost))
        return why if boosts is None else _boosted(why, float(boosts[position]))

    def explain(
        self,
        user: Id | None,
        item: Id,
        *,
        history: Ids | None = None,
        cart: Ids | None = None,
        viewed: Ids | None = None,
        boost: Boost | None = None,
        unknown: Unknown = "error",
    ) -> Explanation:
        """Why any item has its score for a known user or, with `user=None`, for a visitor. See `recommend`."""
        if all(given is None for given in (user, history, cart, viewed)):
            raise QueryError("Say whom to explain the item for: give a user, a history, a cart or views.", "users")
        query = Query(user, history, cart, VARIED_RANKS, boost=boost, unknown=unknown, reasons=False, viewed=viewed)
        request = self.resolve(query)
        ids = request.user_ids
        if len(ids) != 1:
            raise QueryError(f"An explanation is for one user, but {len(ids)} were given.", "users")
        position = self.resolver.item(item)
        # A list does not repeat itself, so an item's reason depends on the items above it.
        reasons = self._reasons_for(request)
        top = lists_for(reasons, request).items[0].tolist()
        listed = top[: top.index(position) + 1] if position in top else [position]
        why = explain(reasons, request.histories, np.array(listed), ids[0], self.titles[position])
        boosts = request.filters.boost
        return why if boosts is None else _boosted(why, float(boosts[position]))

    def audience(self, item: Id, k: int = 100, *, repeats: Repeats = False, reasons: bool = True) -> pd.DataFrame:
        """The `k` customers most likely to buy an item: `user_id`, `rank`, `score`, `reason`.

        `repeats` admits the customers who have bought it already, or "only" those.
        """
        request = self.resolve(Query(k=k, repeats=repeats, reasons=reasons))
        position = self.resolver.item(item)
        return _frame(audience(self.reasons(), request, position, k, self.resolver.marked[position]))

    def reword(self, templates: Mapping[str, Any]) -> Self:
        """Use these templates, as in the setting `wording`, in place of any given before. No score changes."""
        self.settings = self.settings.model_copy(update={"wording": Settings(wording=templates).wording})
        self._adopt(self.data, self.snapshot)
        return self

    def history(self, user: Id) -> pd.DataFrame:
        """What the model knows that a user bought, oldest first: `item_id`, `title`."""
        _, events = self.resolver.whom(Query(users=[user]))
        bought = pd.unique(events.items[events.liked])
        return self.data.items.iloc[bought][["item_id", "title"]].reset_index(drop=True)

    def pair_features(self, pairs: pd.DataFrame, rules: Sequence[str] | None = None) -> pd.DataFrame:
        """A row for each of `pairs`, and a column of walk probabilities for each of `rules`, by default the model's.

        `pairs` has `item_id` and `other_item_id`, or `user_id` and `item_id`. A user stands for all their purchases.
        """
        return pair_features(self, pairs, rules)

    @cached_property
    def rules(self) -> pd.DataFrame:
        """The enabled rows of rules.csv. In a large shop, the weights and shares are those of a sample of the lists."""
        from rulerec.model.rule_sheet import rule_sheet  # a model that only answers does without it

        return rule_sheet(self, {})

    @property
    def histories(self) -> Histories:
        return self.snapshot.histories

    @property
    def graph(self) -> Graph:
        return self.snapshot.graph

    @property
    def attributes(self) -> list[str]:
        """The names that `where`, `where_not`, `boost` and `max_per` take."""
        return self.assortment.attributes

    @property
    def last_day(self) -> datetime.date | None:
        """The day of the latest order or view, as of which queries are answered. None without dates."""
        time = self.histories.now
        return None if np.isnan(time) else pd.Timestamp(time, unit="s").date()

    @property
    def stored(self) -> Stored:
        return Stored(self.data, self.snapshot, self.weights, self.figures, self.settings, self.trained_on)

    def add_items(
        self,
        items: pd.DataFrame | str | Path,
        links: pd.DataFrame | str | Path | None = None,
        associations: pd.DataFrame | str | Path | None = None,
    ) -> Self:
        """An update of new items alone: frames or files like the dataset's. Without `links`, their text links them."""
        from rulerec.model.updating import with_update  # the readers, which a model that only answers does without

        given: dict[TableName, Any] = {"items": items, "links": links, "associations": associations}
        self._adopt(*with_update(self.stored, given, only_new_items=True)[:2])
        return self

    def update(self, orders: pd.DataFrame | str | Path | None, items: pd.DataFrame | str | Path | None = None) -> Self:
        """Take in new orders, returns and browsing, and new or changed rows of `items`. The rules and weights stay."""
        from rulerec.model.updating import with_update

        self._adopt(*with_update(self.stored, {"interactions": orders, "items": items})[:2])
        return self

    def save(self, folder: str | Path) -> None:
        save_model(Path(folder), self.stored)

    @classmethod
    def load(cls, folder: str | Path, device: str = "cpu") -> Self:
        return cls(*load_model(Path(folder), device))

    def frame(self, request: Request, ranked: Listed) -> pd.DataFrame:
        """The lists as `recommend` gives them."""
        return _frame(self._columns(request, ranked))

    @cached_property
    def wording(self) -> Wording:
        sensitive = sensitive_items(self.data.items, self.data.item_attributes, self.settings.privacy)
        privacy = Privacy(self.graph, self.settings.privacy.public_columns, sensitive)
        return Wording(self.graph, self.settings.wording, "order_id" in self.data.events, privacy)

    @cached_property
    def sentences(self) -> Sentences:
        return Sentences(self.histories, self.wording, self.settings.privacy.min_customers, self.resolver.guests)

    def reasons(self, task: str = "next_order", is_looking: bool = False) -> Reasons:
        """A task's scorer and its reasons. `is_looking` is for a query that says what is being viewed now."""
        if (task, is_looking) not in self._reasons:
            weights = (
                _reading_views(self.weights[task], self.weights["alternative"].known)
                if is_looking
                else self.weights[task]
            )
            sentences = self.sentences.for_page() if task in PAGES else self.sentences
            self._reasons[task, is_looking] = Reasons(Scorer(TASKS[task], weights, self.snapshot), sentences)
        return self._reasons[task, is_looking]

    def pages(self, filters: Filters) -> ProductPages:
        return ProductPages({page: self.reasons(page) for page in PAGES}, filters)

    def _reasons_for(self, request: Request) -> Reasons:
        return self.reasons(request.task, request.is_looking)

    def _answer(self, parts: list[Request]) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """For requests with equal options: which of them each listed item answers, and the columns."""
        user_ids = np.concatenate([part.user_ids for part in parts])
        batch = replace(parts[0], user_ids=user_ids, histories=Histories.stacked([part.histories for part in parts]))
        ranked = lists_for(self._reasons_for(batch), batch)
        owners = np.repeat(np.arange(len(parts)), [len(part.user_ids) for part in parts])
        return owners[np.nonzero(ranked.items >= 0)[0]], self._columns(batch, ranked)

    def _answer_pages(self, parts: list[PageRequest]) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """As `_answer`."""
        _, pages, filters, fill = vars(parts[0]).values()
        lists = self.pages(filters).of(np.array([part.item for part in parts]), pages).values()
        # The lists take turns, since their scores are on scales of their own.
        others, scores, reasons, evidence = (
            np.dstack(columns).reshape(len(parts), -1) for columns in zip(*(own[:4] for own in lists), strict=True)
        )
        is_listed = (others >= 0) & (fill | (evidence != "popular"))
        is_listed &= is_listed.cumsum(axis=1) <= filters.k
        owners, turns = np.nonzero(is_listed)
        return owners, {
            "rank": is_listed.cumsum(axis=1)[is_listed],
            "item_id": self.items.ids[others[is_listed]],
            "title": self.titles[others[is_listed]],
            "score": scores[is_listed],
            "reason": reasons[is_listed],
            "kind": np.array(pages, object)[turns % len(pages)],
            "evidence": evidence[is_listed],
        }

    def _columns(self, request: Request, ranked: Listed) -> dict[str, np.ndarray]:
        rows, places = np.nonzero(ranked.items >= 0)
        items = ranked.items[rows, places]
        columns = {
            "user_id": request.user_ids[rows],
            "rank": places + 1,
            "item_id": self.items.ids[items],
            "title": self.titles[items],
            "score": ranked.scores[rows, places],
        }
        if request.reasons:
            columns["reason"] = ranked.reasons[rows, places]
        return columns

    def _adopt(self, data: ShopData, snapshot: Snapshot) -> None:
        self.data = data
        self.snapshot = snapshot
        self._reasons: dict[tuple[str, bool], Reasons] = {}
        self.users = Vocabulary(data.users["user_id"], "user")
        self.assortment = snapshot.assortment
        self.items = self.assortment.items
        self.titles = self.assortment.titles
        guests = data.users["guest"].to_numpy(bool)
        marked = marked_items(self.assortment, self.settings.privacy)
        self.resolver = Resolver(
            self.users, self.assortment, snapshot.histories, guests, self.settings.recommend, marked
        )
        for derived in ("wording", "sentences", "rules"):
            vars(self).pop(derived, None)


def _reading_views(weights: TaskWeights, alternatives: Weights) -> TaskWeights:
    """For someone who is looking at items now. If no rule has learned to start from those, they lead to their alternatives."""
    if any(term.view == "viewed" for term in weights.terms):
        return weights
    rules = alternatives.keep(alternatives.are("rule"))
    # The shop's lists count like any rule here, since the customer's history has a say too.
    borrowed = rules.changed(
        view="viewed", weight=rules["weight"].clip(max=MOST_BORROWED_WEIGHT), **dict.fromkeys(CONTEXT, 0.0)
    )
    return replace(weights, known=weights.known | borrowed, new=weights.new and weights.new | borrowed)


def _boosted(why: Explanation, amount: float) -> Explanation:
    """With the shop's boost as a contribution. The reason stays, since a boost says nothing about the customer."""
    if not amount:
        return why
    text = f"The shop has {'raised' if amount > 0 else 'lowered'} this item."
    boost = Contribution("boost", amount, text, [], "The shop's boost", "")
    contributions = sorted([*why.contributions, boost], key=lambda part: -part.value)
    return replace(why, score=why.score + amount, contributions=contributions)


def _frame(columns: Mapping[str, np.ndarray]) -> pd.DataFrame:
    texts = {name: pd.array(cells, dtype="str") for name, cells in columns.items() if cells.dtype == object}
    return pd.DataFrame({**columns, **texts})
