"""The routes. They are all `async`, so one thread answers them and the model is never shared."""

from collections.abc import Iterable
from typing import Annotated, Any

import numpy as np
from fastapi import FastAPI, HTTPException, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse
from pydantic import BaseModel

from rulerec.errors import InputError
from rulerec.model.explanation import Explanation
from rulerec.model.recommender import Recommender
from rulerec.report.pages import render
from rulerec.server import schemas
from rulerec.server.batches import Batches, records
from rulerec.server.guard import LOOPBACK_NAMES, Guard, refusal

FOUND_ITEMS = 20


def create_app(model: Recommender, hosts: Iterable[str] | None = LOOPBACK_NAMES) -> FastAPI:
    """Warm the model up and serve it. `hosts` are the Host headers to answer to; None means any."""
    app = FastAPI(title="rulerec", docs_url=None, redoc_url=None, responses={"4XX": {"model": schemas.Refusal}})
    app.add_middleware(Guard, hosts=hosts)
    by_sales = np.argsort(-model.scorer.histories.popularity, kind="stable")
    catalogue = model.facts.items[["item_id", "title"]].iloc[by_sales]
    searchable = (catalogue["title"] + " " + catalogue["item_id"]).str.lower()
    counts = {"users": len(model.users), "items": len(model.items), "rules": len(model.scorer.term_table)}
    page = render("rulerec.server", "shop", model=model.settings.model, counts=counts)
    batches = Batches(model)
    _warm_up(model, catalogue["item_id"].iloc[0])

    @app.post("/recommend", response_model=schemas.RankedItems, response_model_exclude_none=True)
    async def recommend(query: schemas.RecommendQuery) -> Any:
        """The best items for a user or for a visitor's history, with reasons."""
        arguments = _arguments(model, query)
        if query.items is None and not query.exclude:
            return {"items": await batches.recommend(query)}
        return {"items": records(model.recommend(query.user, **arguments))}

    @app.post("/explain")
    async def explain(query: schemas.ExplainQuery) -> Explanation:
        """Any item's score as the base score plus each rule's contribution, with paths."""
        return model.explain(query.user, **_arguments(model, query))

    @app.post("/similar", response_model=schemas.RankedItems)
    async def similar(query: schemas.SimilarQuery) -> Any:
        """The items most related to one item, with reasons."""
        return {"items": records(model.similar(**_arguments(model, query)))}

    @app.get("/items", response_model=schemas.FoundItems)
    async def items(search: Annotated[str, Query(max_length=100)] = "") -> Any:
        """The best-selling items whose title or id holds every word of `search`."""
        found = searchable
        for word in set(search.lower().split()):
            found = found[found.str.contains(word, regex=False)]
        return {"items": records(catalogue.loc[found.index[:FOUND_ITEMS]])}

    @app.get("/health")
    async def health() -> schemas.Health:
        return schemas.Health.model_validate({"model": model.settings.model, **counts})

    @app.get("/", include_in_schema=False)
    async def shop() -> HTMLResponse:
        return HTMLResponse(page)

    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> Response:
        return refusal(422, list(error.errors()))

    @app.exception_handler(400)
    async def unreadable(request: Request, error: Exception) -> Response:
        return refusal(400, [{"loc": ["body"], "msg": "The body cannot be read as JSON."}])

    return app


def _warm_up(model: Recommender, item: str) -> None:
    """Build the rules' factors, load the kernels and fill every cache before the first request."""
    for other in [*model.recommend(history=[item])["item_id"], *model.similar(item)["item_id"]]:
        model.explain(None, other, history=[item])


def _arguments(model: Recommender, query: BaseModel) -> dict[str, Any]:
    """The query's fields but `user`. Ids are checked here, where the field that holds them is known."""
    values = dict(query)
    for field in ["item"] if values.get("unknown") == "fallback" else ["user", "item", "history", "items", "exclude"]:
        if (ids := values.get(field)) is not None:
            try:
                (model.users if field == "user" else model.items).require([ids] if isinstance(ids, str) else ids)
            except InputError as error:
                raise HTTPException(404, [{"loc": ["body", field], "msg": str(error)}]) from error
    return {field: value for field, value in values.items() if field != "user"}
