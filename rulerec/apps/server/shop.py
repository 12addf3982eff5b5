"""A model with all that the routes need from it, so that it can be replaced in one step."""

import time
from typing import Any

import numpy as np

from rulerec.apps.server.batches import Batches
from rulerec.apps.server.columns import Columns
from rulerec.apps.server.schemas import Health
from rulerec.apps.server.search import ItemSearch
from rulerec.data.assortment import FAMILY
from rulerec.model.queries import Listing, PageRequest, Query, Request
from rulerec.model.recommender import Recommender
from rulerec.tasks import MAIN_TASK

WARMING_ITEMS = 16
NAMED_ITEMS = 30_000
"""The names of this many bestsellers are prepared before the first request, and others when they are needed."""


class Shop:
    def __init__(self, model: Recommender, saved_at: float | None = None) -> None:
        self.model = model
        self.batches = Batches(model)
        self.saved_at = saved_at or time.time()
        self.columns = Columns(model)
        self.search = ItemSearch(model, self.columns.public)
        customers = model.users.ids[~model.resolver.guests]
        self.health = Health(
            model=model.settings.model,
            model_id=model.model_id,
            last_day=model.last_day,
            users=len(customers),
            items=len(model.items),
            rules=len({term.name for term in model.weights[MAIN_TASK].terms if term.family != "base"}),
        )
        self._warm_up(customers)

    def answer(self, **fields: Any) -> dict[str, Any]:
        """An answer's body. It names its model, so that the shop can join what it showed to what it sold."""
        return {"model_id": self.health.model_id, **fields}

    def request(self, user: str | None = None, **fields: Any) -> Request:
        return self.model.resolve(Query(users=user, **fields))

    def page_request(self, item: str, kind: str | None = None, fill: bool = True, **fields: Any) -> PageRequest:
        return self.model.resolver.page_request(item, kind, Listing(**fields), fill)

    def _warm_up(self, customers: np.ndarray) -> None:
        """Ask every kind of question once, so that no request waits for hops, kinds, families, kernels or names."""
        model = self.model
        bestsellers = np.argsort(-model.histories.popularity, kind="stable")
        for item in bestsellers[:NAMED_ITEMS].tolist():
            model.wording.name(item)
        ids = model.items.ids[bestsellers[:WARMING_ITEMS]]
        requests: list[Request | PageRequest] = [*map(self.page_request, ids)]
        requests += [self.request(**{field: item}) for item in ids for field in ("history", "cart", "viewed")]
        requests += map(self.request, customers[: len(ids)])
        requests.append(self.request(history=ids[:1], max_per={FAMILY: 1}))
        for row in model.answer(requests)[-1][:3]:
            model.explain(None, row["item_id"], history=ids[:1])
