"""The trained object. It takes and gives the shop's own ids; the models below it see only integers."""

import datetime
from collections.abc import Hashable, Mapping, Sequence
from copy import copy
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from rulerec.data.histories import Histories
from rulerec.data.labelled import Repeats
from rulerec.data.vocabulary import Vocabulary
from rulerec.explain.contributions import explain
from rulerec.explain.explanation import Explanation
from rulerec.explain.privacy import Privacy, marked_items, sensitive_items
from rulerec.explain.reasons import VARIED_RANKS, Reasons
from rulerec.explain.sentences import Sentences
from rulerec.explain.wording import Wording
from rulerec.graph.graph import Graph
from rulerec.model.answers import answer, as_frame, list_columns, of_pages
from rulerec.model.audience import audience
from rulerec.model.experiment import in_holdout
from rulerec.model.folder import MANIFEST
from rulerec.model.lists import CustomerLists, Listed, ProductPages
from rulerec.model.pair_features import pair_features
from rulerec.model.queries import Id, Ids, Listing, PageRequest, Query, QueryError, Request, Resolver, remembered
from rulerec.model.shop_data import ShopData
from rulerec.model.storage import Stored, TrainedOn, load_model, save_model
from rulerec.ranking.baselines import Baselines
from rulerec.ranking.overrides import Overrides
from rulerec.ranking.ranker import Filters
from rulerec.ranking.scorer import Scorer
from rulerec.rules.snapshot import Snapshot
from rulerec.rules.weights import TaskWeights
from rulerec.settings import Settings
from rulerec.settings.data import TableName
from rulerec.settings.experiment import ExperimentSettings
from rulerec.shards import send_once
from rulerec.support.files import latest_whole, sha256
from rulerec.tasks import MAIN_TASK, PAGES, TASKS, alternative

GROUPS = np.array(["model", "holdout"], object)


class Recommender:
    """A trained model. Get one from `rulerec.fit` or `rulerec.load`."""

    model_id: str | None
    """The start of the SHA-256 of model.json, while the model is as it was loaded or saved."""

    def __init__(
        self,
        data: ShopData,
        snapshot: Snapshot,
        weights: dict[str, TaskWeights],
        figures: pd.DataFrame,
        settings: Settings,
        trained_on: TrainedOn,
        overrides: pd.DataFrame | None = None,
    ) -> None:
        self.weights = weights
        self.figures = figures
        self.settings = settings
        self.trained_on = trained_on
        self.overrides = overrides
        self._adopt(data, snapshot)

    def __repr__(self) -> str:
        n_rules = len({term.name for own in self.weights.values() for term in own.terms if term.family != "base"})
        sizes = f"{n_rules} rules, {len(self.users):,} users, {len(self.items):,} items"
        return f"<Recommender: {self.settings.model}, {sizes}>"

    def recommend(
        self, users: Ids | None = None, k: int = 10, items: Ids | None = None, exclude: Ids | None = None, **query: Any
    ) -> pd.DataFrame:
        """The top `k` for known `users`, for a visitor's `history` (oldest first), or else for every user.

        `cart` and `viewed` are what one of them, or a visitor with no history, has in the cart and is looking at now.
        `items`, `exclude`, `where`, `where_not`, `boost` and `max_per` apply before the top is taken. `repeats` admits
        items already bought, or "only" those. With `unknown="fallback"`, an unknown user gets popular items, and an
        unknown item of a history, cart or view, or a value that no item has, is passed over.
        """
        request = self.resolve(Query(users=users, k=k, items=items, exclude=exclude, **query))
        return as_frame(list_columns(self, request, self.lists(request)))

    def resolve(self, query: Query) -> Request:
        """Check a query, for `answer`."""
        return self.resolver.request(query)

    def answer(self, requests: Sequence[Request | PageRequest]) -> list[list[dict[str, Any]]]:
        """The rows of `recommend` or `similar` for each request. A batch shares the fixed costs of a list."""
        return answer(self, requests)

    def similar(
        self,
        item: Id,
        k: int = 10,
        items: Ids | None = None,
        exclude: Ids | None = None,
        *,
        kind: str | None = None,
        fill: bool = True,
        **listing: Any,
    ) -> pd.DataFrame:
        """An item's complements, its alternatives, or with no `kind` both, each with its reason and its evidence.

        It takes the filters of `recommend`. Without `fill`, no bestseller fills a list that lacks evidence.
        """
        asked = Listing(k=k, items=items, exclude=exclude, **listing)
        return as_frame(of_pages(self, [self.resolver.page_request(item, kind, asked, fill)])[1])

    def explain_similar(self, item: Id, other: Id, kind: str, *, boost: Mapping[str, Any] | None = None) -> Explanation:
        """Why `other` has its score among the complements, or the alternatives, of `item`."""
        request = self.resolver.page_request(item, str(kind), Listing(boost=boost))
        page = Histories.of_visitors([[request.item]], len(self.items))
        return explain(self.reasons(kind), page, np.array([self.resolver.item(other)]), None, request.filters.boost)

    def explain(self, user: Id | None, item: Id, **query: Any) -> Explanation:
        """Why any item has its score for a known user or, with `user=None`, for a visitor. See `recommend`."""
        asked = Query(**{"k": VARIED_RANKS, **query, "users": user, "reasons": False})
        if all(given is None for given in (user, asked.history, asked.cart, asked.viewed)):
            raise QueryError("Say whom to explain the item for: give a user, a history, a cart or views.", "users")
        request = self.resolve(asked)
        ids = request.user_ids
        if len(ids) != 1:
            raise QueryError(f"An explanation is for one user, but {len(ids)} were given.", "users")
        position = self.resolver.item(item)
        # A list does not repeat itself, so an item's reason depends on the items above it.
        lists = self.lists_like(request)
        top = lists.of(request.histories).items[0].tolist()
        listed = top[: top.index(position) + 1] if position in top else [position]
        return explain(lists.reasons, request.histories, np.array(listed), ids[0], request.filters.boost)

    def audience(self, item: Id, k: int = 100, *, repeats: Repeats = False, reasons: bool = True) -> pd.DataFrame:
        """The `k` customers most likely to buy an item: `user_id`, `rank`, `score`, `reason`.

        `repeats` admits the customers who have bought it already, or "only" those.
        """
        request = self.resolve(Query(k=k, repeats=repeats, reasons=reasons))
        position = self.resolver.item(item)
        return as_frame(audience(self.reasons(), request, position, k, self.resolver.marked[position]))

    def reword(self, templates: Mapping[str, Any]) -> Self:
        """Use these templates, as in the setting `wording`, in place of any given before. No score changes."""
        self.settings = self.settings.model_copy(update={"wording": Settings(wording=templates).wording})
        self._adopt(self.data, self.snapshot)
        return self

    def override(self, overrides: pd.DataFrame | str | Path) -> Self:
        """Pin and block pairs, as a frame or a file says, in place of any overrides given before."""
        from rulerec.model.overriding import read_overrides

        self.overrides = read_overrides(overrides, self.snapshot, self.wording, self.settings.data.day_first)
        self._adopt(self.data, self.snapshot)
        return self

    def under(self, settings: Settings) -> Self:
        """The same model with the wording, the experiment and the filters of `settings`, and what training chose."""
        chosen = self.settings.recommend.model_dump(include={"repeats", "family_cap"})
        recommend = settings.recommend.model_copy(update=chosen)
        return type(self)(*self.stored._replace(settings=settings.model_copy(update={"recommend": recommend})))

    def without_experiment(self) -> Self:
        """The same model, which holds nobody out."""
        other = copy(self)
        other.settings = self.settings.model_copy(update={"experiment": ExperimentSettings()})
        return other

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
        return Stored(
            self.data, self.snapshot, self.weights, self.figures, self.settings, self.trained_on, self.overrides
        )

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
        self._stored_in(Path(folder))

    @classmethod
    def load(cls, folder: str | Path, device: str = "cpu") -> Self:
        return cls(*load_model(Path(folder), device))._stored_in(Path(folder))

    def send_to_workers(self) -> None:
        """On a cluster, each worker then gets the model's data once, however many rankings follow."""
        send_once(self.histories, self.graph, self.assortment, self.snapshot.backbone, self.snapshot)

    def groups(self, request: Request) -> np.ndarray | None:
        """In an experiment, the group of each row: `model` or `holdout`."""
        experiment = self.settings.experiment
        return GROUPS.take(in_holdout(request.user_ids, experiment)) if experiment.holdout else None

    def lists(self, request: Request) -> Listed:
        """The list of each row: the model's, or the baseline's for those whom an experiment holds out."""
        lists = self.lists_like(request).of(request.histories)
        if len(held := np.flatnonzero(self.groups(request) == "holdout")):
            plain = self.lists_like(request, is_held=True).of(request.histories.take(held))
            for column, own in zip(lists[:3], plain, strict=False):
                column[held] = own
        return lists

    @cached_property
    def wording(self) -> Wording:
        sensitive = sensitive_items(self.data.items, self.data.item_attributes, self.settings.privacy)
        privacy = Privacy(self.graph, self.settings.privacy.public_columns, sensitive)
        return Wording(self.graph, self.settings.wording, "order_id" in self.data.events, privacy)

    @cached_property
    def sentences(self) -> Sentences:
        return Sentences(self.histories, self.wording, self.settings.privacy.min_customers, self.resolver.guests)

    def reasons(self, task: str = MAIN_TASK, is_looking: bool = False, fills: bool = True) -> Reasons:
        """A task's scorer and its reasons. `is_looking` is for a query that says what is being viewed now."""
        key = task, is_looking, fills
        if key not in self._reasons:
            weights = self.weights[task]
            if is_looking:
                weights = alternative.reading_views(weights, self.weights[alternative.TASK.name].known)
            sentences = self.sentences.for_page() if task in PAGES else self.sentences
            overrides = None if self.overrides is None else Overrides.of(self.overrides, TASKS[task], self.snapshot)
            self._reasons[key] = Reasons(Scorer(TASKS[task], weights, self.snapshot, overrides, fills), sentences)
        return self._reasons[key]

    def pages(self, filters: Filters, fill: bool = True) -> ProductPages:
        reasons = {page: self.reasons(page, fills=fill) for page in PAGES}
        return remembered(self._lists, (filters.key, fill), lambda: ProductPages(reasons, filters))

    @cached_property
    def baselines(self) -> Baselines:
        return Baselines(self.histories)

    def lists_like(self, request: Request, is_held: bool = False) -> CustomerLists:
        """What ranks any histories with the options of `request`. With `is_held`, as for the holdout."""

        def make() -> CustomerLists:
            baseline = getattr(self.baselines, self.trained_on.baseline) if is_held else None
            reasons = self.reasons(request.task, request.is_looking)
            return CustomerLists(reasons, request.filters, request.variety, request.reasons, baseline)

        return remembered(self._lists, (request.options, is_held), make)

    def _stored_in(self, folder: Path) -> Self:
        self.model_id = sha256(latest_whole(folder) / MANIFEST)[:12]
        return self

    def _adopt(self, data: ShopData, snapshot: Snapshot) -> None:
        self.data = data
        self.snapshot = snapshot
        self.model_id = None
        self._lists: dict[Hashable, Any] = {}
        self._reasons: dict[Hashable, Reasons] = {}
        self.users = Vocabulary(data.users["user_id"], "user")
        self.assortment = snapshot.assortment
        self.items = self.assortment.items
        self.titles = self.assortment.titles
        guests = data.users["guest"].to_numpy(bool)
        marked = marked_items(self.assortment, self.settings.privacy)
        self.resolver = Resolver(
            self.users, self.assortment, snapshot.histories, guests, self.settings.recommend, marked
        )
        for derived in ("wording", "sentences", "rules", "baselines"):
            vars(self).pop(derived, None)
