"""The routes. One thread answers them all but audiences, which take long and have a thread of their own."""

import asyncio
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, Any

from fastapi import FastAPI, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse
from prometheus_client import CONTENT_TYPE_LATEST

from rulerec.apps.html import render
from rulerec.apps.server import schemas
from rulerec.apps.server.guard import LOOPBACK_NAMES, Guard, refusal
from rulerec.apps.server.metrics import exposition, measured
from rulerec.apps.server.shop import Shop
from rulerec.model import queries
from rulerec.model.recommender import Recommender
from rulerec.settings.merchandising import place_of


def create_app(model: Recommender | Shop, hosts: Iterable[str] | None = LOOPBACK_NAMES) -> FastAPI:
    """Warm the model up and serve it. `hosts` are the Host headers to answer to; None means any.

    Each route reads `app.state.shop` once, so that another thread may replace it at any time.
    """
    app = FastAPI(title="rulerec", docs_url=None, redoc_url=None, responses={"4XX": {"model": schemas.Refusal}})
    app.add_middleware(Guard, hosts=hosts)
    app.add_middleware(measured)
    slow_lane = ThreadPoolExecutor(1)
    shop_page = render("rulerec.apps.server", "shop")
    app.state.shop = model if isinstance(model, Shop) else Shop(model)

    @app.post("/recommend", response_model=schemas.RankedItems, response_model_exclude_unset=True)
    async def recommend(query: schemas.RecommendQuery) -> Any:
        """The best items for a user, a visitor's history, a cart or what is being viewed, with reasons."""
        shop: Shop = app.state.shop
        request = shop.columns.ask(shop.request, **dict(query))
        groups = shop.model.groups(request)
        return shop.answer(items=await shop.batches.answer(request), **{} if groups is None else {"group": groups[0]})

    @app.post("/explain", response_model=schemas.Explained)
    async def explain(query: schemas.ExplainQuery) -> Any:
        """Any item's score as the base score plus each rule's contribution, with paths."""
        shop: Shop = app.state.shop
        return shop.answer(**vars(shop.columns.veiled(shop.columns.ask(shop.model.explain, **dict(query)))))

    @app.post("/similar", response_model=schemas.RelatedItems, response_model_exclude_unset=True)
    async def similar(query: schemas.SimilarQuery) -> Any:
        """The items that go with one item or could replace it, with reasons."""
        shop: Shop = app.state.shop
        request = shop.columns.ask(shop.page_request, **dict(query))
        return shop.answer(items=await shop.batches.answer(request))

    @app.post("/audience", response_model=schemas.RankedUsers, response_model_exclude_unset=True)
    async def audience(query: schemas.AudienceQuery) -> Any:
        """The customers most likely to buy an item, with reasons."""
        shop: Shop = app.state.shop
        users = slow_lane.submit(lambda: shop.model.audience(**dict(query)).to_dict("records"))
        return shop.answer(users=await asyncio.wrap_future(users))

    @app.get("/items", response_model=schemas.FoundItems)
    async def items(query: Annotated[schemas.ItemsQuery, Query()]) -> Any:
        """The items that match `search`, or the known items among the ids given."""
        shop: Shop = app.state.shop
        if query.id:
            positions = shop.model.items.find(query.id)
            return shop.answer(items=shop.search.described(positions[positions >= 0]))
        return shop.answer(items=shop.search.find(query.search))

    @app.get("/health")
    async def health() -> schemas.Health:
        """Which model is being served."""
        return app.state.shop.health

    @app.get("/metrics", include_in_schema=False)
    async def metrics() -> Response:
        return Response(exposition(app.state.shop.saved_at), media_type=CONTENT_TYPE_LATEST)

    @app.get("/", include_in_schema=False)
    async def page() -> HTMLResponse:
        return HTMLResponse(shop_page)

    app.exception_handler(queries.QueryError)(_refused_query)
    app.exception_handler(RequestValidationError)(_invalid_request)
    app.exception_handler(400)(_unreadable_body)
    return app


async def _refused_query(request: Request, error: queries.QueryError) -> Response:
    field = "user" if error.field == "users" else error.field
    return refusal(404 if isinstance(error, queries.UnknownId) else 422, {("body", field): str(error)})


async def _invalid_request(request: Request, error: RequestValidationError) -> Response:
    is_empty = request.method == "POST" and not await request.body()
    is_other_type = isinstance(error.body, bytes)  # FastAPI hands on as bytes a body that was not sent as JSON
    if is_empty or is_other_type or error.errors()[0]["type"] == "json_invalid":
        return await _unreadable_body(request, error)
    return refusal(422, {place_of(problem): problem["msg"] for problem in error.errors()})


async def _unreadable_body(request: Request, error: Exception) -> Response:
    message = "The body cannot be read. Send valid JSON, with the header Content-Type: application/json."
    return refusal(400, {("body",): message})
