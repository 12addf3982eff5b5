"""A model with all that the routes need from it, so that it can be replaced in one step."""

from typing import Any

import numpy as np

from rulerec.apps.html import render
from rulerec.apps.server.batches import Batches
from rulerec.apps.server.schemas import Health
from rulerec.apps.server.search import ItemSearch
from rulerec.data.assortment import FAMILY
from rulerec.model.queries import PageRequest, Query, Request
from rulerec.model.recommender import Recommender

WARMING_ITEMS = 16
NAMED_ITEMS = 30_000
"""The names of this many bestsellers are prepared before the first request, and others when they are needed."""


class Shop:
    def __init__(self, model: Recommender, model_id: str | None = None) -> None:
        self.model = model
        self.batches = Batches(model)
        self.search = ItemSearch(model)
        self.health = Health(
            model=model.settings.model,
            model_id=model_id,
            last_day=model.last_day,
            users=int((~model.resolver.guests).sum()),
            items=len(model.items),
            rules=len(model.scorer.term_table),
        )
        self.page = render("rulerec.apps.server", "shop")
        self._warm_up()

    def answer(self, **fields: Any) -> dict[str, Any]:
        """An answer's body. It names its model, so that the shop can join what it showed to what it sold."""
        return {"model_id": self.health.model_id, **fields}

    def _warm_up(self) -> None:
        """Ask every kind of question once, so that no request waits for hops, kinds, families, kernels or names."""
        model = self.model
        bestsellers = np.argsort(-model.scorer.histories.popularity, kind="stable")
        for item in bestsellers[:NAMED_ITEMS].tolist():
            model.wording.name(item)
        ids = model.items.ids[bestsellers[:WARMING_ITEMS]]
        requests: list[Request | PageRequest] = [model.resolver.page_request(item, None, Query()) for item in ids]
        for item in ids:
            requests += map(model.resolve, [Query(history=item), Query(cart=item), Query(viewed=item)])
        requests += [model.resolve(Query(users=user)) for user in model.users.ids[~model.resolver.guests][: len(ids)]]
        requests.append(model.resolve(Query(history=ids[:1], max_per={FAMILY: 1})))
        for row in model.answer(requests)[-1][:3]:
            model.explain(None, row["item_id"], history=ids[:1])
