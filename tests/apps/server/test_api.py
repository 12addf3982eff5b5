import asyncio
import json
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from threading import Event
from unittest.mock import ANY, Mock

import numpy as np
import pandas as pd
import pytest
from fastapi.testclient import TestClient
from prometheus_client.parser import text_string_to_metric_families

from rulerec.apps.server import create_app
from rulerec.apps.server.batches import FULL_BATCH, Batches
from rulerec.apps.server.guard import MOST_BODY_BYTES
from rulerec.apps.server.schemas import MOST_HISTORY, MOST_K
from rulerec.model.queries import Query
from rulerec.model.recommender import Recommender
from tests.hostile_shop import LAST_DAY, USER

JSON = {"Content-Type": "application/json"}
BRAND = "<img src=b2.png>"


def rows_of(lists):
    rows = lists.drop(columns="user_id", errors="ignore").to_dict("records")
    return [pytest.approx(row, abs=1e-4) for row in rows]


def librarys_list(model, query):
    return rows_of(model.recommend(**{"users" if name == "user" else name: value for name, value in query.items()}))


@pytest.mark.parametrize(
    "query",
    [
        {"user": USER, "k": 3},
        {"history": ["i00", "i06"], "exclude": ["i12"], "reasons": False},
        {"history": ["i00"], "items": ["i00", "i01"], "repeats": True},
        {"history": []},
        {"history": ["i00"], "items": []},
        {"history": ["i00", 42], "unknown": "fallback"},
        {"user": "nobody", "unknown": "fallback"},
        {"user": USER, "cart": ["i02"]},
        {"cart": ["i02", "i08"]},
        {"user": USER, "repeats": "only"},
        {"user": USER, "repeats": False, "max_per": {"family": 1}},
        {"user": USER, "where": {"brand": [BRAND]}},
        {"user": USER, "where": {"price": {"max": 900}}, "where_not": {"brand": BRAND}, "boost": {"family": {"p1": 9}}},
        {"user": USER, "where": {"brand": BRAND}, "items": ["i02", "i03", "gone"], "exclude": ["gone"]},
    ],
)
def test_recommend_gives_the_librarys_list(client, model, query):
    assert client.post("/recommend", json=query).json()["items"] == librarys_list(model, query)


@pytest.mark.parametrize(
    "options",
    [
        {"k": 4, "exclude": ["gone"]},
        {"fill": False},
        {"where_not": {"price": {"min": 900.5}}, "boost": {"brand": {BRAND: 9, "gone": 1}}, "unknown": "fallback"},
        {"kind": "complement", "max_per": {"family": 1}},
        {"kind": "alternative", "where": {"brand": ["<img src=b0.png>"]}},
    ],
)
def test_similar_gives_the_librarys_list(client, model, options):
    answer = client.post("/similar", json={"item": "i00", **options}).json()["items"]
    assert answer == rows_of(model.similar("i00", **options)) != []


@pytest.mark.parametrize("options", [{}, {"cart": ["i13"]}, {"boost": {"family": {"p1": -0.5}}}])
def test_explain_gives_the_librarys_explanation(client, model, options):
    answer = client.post("/explain", json={"user": USER, "item": "i01", **options}).json()
    assert answer == model.explain(USER, "i01", **options).to_dict() | {"model_id": ANY}


@pytest.mark.parametrize("options", [{}, {"k": 3, "repeats": "only", "reasons": False}])
def test_audience_gives_the_librarys_customers(client, model, options):
    answer = client.post("/audience", json={"item": "i01", **options}).json()["users"]
    assert answer == [pytest.approx(row) for row in model.audience("i01", **options).to_dict("records")] != []


def test_an_unknown_page_falls_back_on_bestsellers(client, model):
    filters = {"k": 3, "where": {"brand": [BRAND]}}
    answer = client.post("/similar", json={"item": "new", "kind": "alternative", "unknown": "fallback", **filters})
    marked = model.recommend(history=[], **filters).assign(kind="alternative", evidence="popular")
    assert answer.json()["items"] == rows_of(marked) != []


@pytest.mark.parametrize(("bounds", "message"), [({"max": "5"}, "number"), ({"mx": 5}, "max")])
def test_a_mistyped_range_gets_one_error(client, bounds, message):
    (problem,) = client.post("/recommend", json={"user": USER, "where": {"price": bounds}}).json()["detail"]
    assert message in problem["msg"]


def test_an_audience_holds_up_no_other_request(model, monkeypatch):
    started, answered = Event(), Event()

    def slow_audience(**query):
        started.set()
        assert answered.wait(30)
        return pd.DataFrame()

    monkeypatch.setattr(model, "audience", slow_audience)
    with TestClient(create_app(model, None)) as in_process, ThreadPoolExecutor() as pool:
        audience = pool.submit(in_process.post, "/audience", json={"item": "i01"})
        assert started.wait(30)
        assert in_process.post("/recommend", json={"user": USER}).json()["items"]
        answered.set()
        assert audience.result().status_code == 200


def test_metrics_count_requests_errors_and_time_and_name_no_one(client):
    def scrape():
        text = client.get("/metrics").text
        assert "shopper" not in text and "nobody" not in text
        samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
        return Counter({(sample.name, *sample.labels.values()): sample.value for sample in samples})

    before = scrape()
    for user in (USER, USER, "nobody"):
        client.post("/recommend", json={"user": user})
    client.get("/nobody")
    added = scrape() - before
    assert [added["rulerec_requests_total", "/recommend", status] for status in ("200", "404")] == [2, 1]
    assert added["rulerec_request_seconds_count", "/recommend"] == 3
    assert 0 < added["rulerec_request_seconds_sum", "/recommend"] < added[("rulerec_model_age_seconds",)] < 60


def test_every_answer_names_its_model(client):
    queries = {"recommend": {"user": USER}, "explain": {"user": USER, "item": "i01"}}
    queries |= {"similar": {"item": "i01"}, "audience": {"item": "i01"}}
    answers = [client.post(f"/{route}", json=query) for route, query in queries.items()]
    (model_id,) = {answer.json()["model_id"] for answer in [*answers, client.get("/items"), client.get("/health")]}
    assert len(model_id) == 12


def test_no_route_tells_of_a_guest(model):
    data = replace(model.data, users=model.data.users.assign(guest=model.users.ids == USER))
    in_process = TestClient(create_app(Recommender(*model.stored._replace(data=data)), None))

    def answer(route, **query):
        return in_process.post(f"/{route}", json=query).json()

    for route, query in [("recommend", {}), ("recommend", {"cart": ["i02"]}), ("explain", {"item": "i01"})]:
        assert answer(route, user=USER, **query)["detail"][0]["msg"].endswith("The model has 149 users.")
        as_guest, as_nobody = (answer(route, user=user, unknown="fallback", **query) for user in (USER, "nobody"))
        assert as_guest | {"user_id": None} == as_nobody | {"user_id": None}
    everyone = {row["user_id"] for row in answer("audience", item="i01", k=200, repeats=True)["users"]}
    assert everyone == set(model.users.ids) - {USER}


def test_an_unknown_field_in_the_address_is_refused(client):
    answer = client.get("/items", params={"serach": "cup"})
    assert (answer.status_code, answer.json()["detail"][0]["loc"]) == (422, ["query", "serach"])


def test_health_says_what_is_served(client):
    expected = {"status": "ok", "users": 150, "items": 60, "last_day": str(LAST_DAY.date())}
    assert client.get("/health").json().items() >= expected.items()


def answered_together(model, queries):
    async def ask():
        batches = Batches(model)
        answers = [batches.answer(model.resolve(Query(**query))) for query in queries]
        return await asyncio.wait_for(asyncio.gather(*answers, return_exceptions=True), 60)

    return asyncio.run(ask())


def test_requests_ranked_together_each_get_their_own_list(model):
    askers = [{"users": user} for user in [model.users.ids[0], USER, USER, "nobody"]]
    askers += [{"history": items} for items in ([], ["i07", "i01", "i07"], ["nothing", "i02"], [*model.items.ids])]
    options = [{}, {"k": MOST_K}, {"repeats": "only"}, {"reasons": False}, {"cart": ["i03"]}, {"exclude": ["i13"]}]
    queries = [{**asker, **option, "unknown": "fallback"} for asker in askers for option in options]
    for query, rows in zip(queries, answered_together(model, queries), strict=True):
        assert [{name: row[name] for name in row.keys() - {"user_id"}} for row in rows] == librarys_list(model, query)


def test_pages_answered_together_each_take_turns_between_their_own_two_lists(model):
    asked = [(item, kind) for item in model.items.ids[:6] for kind in (None, "complement", "alternative")]
    requests = [model.resolver.page_request(item, kind, Query(k=5)) for item, kind in asked]
    for request, rows in zip(requests, model.answer(requests), strict=True):
        alone = model.pages(request.filters).of(np.array([request.item]), request.pages)
        expected = [
            (page, model.items.ids[ranked.items[0, rank]], ranked.reasons[0, rank])
            for rank in range(5)
            for page, ranked in alone.items()
            if ranked.items[0, rank] >= 0
        ]
        assert [(row["kind"], row["item_id"], row["reason"]) for row in rows] == expected[:5]
        assert [row["rank"] for row in rows] == list(range(1, len(rows) + 1))


def test_requests_that_keep_arriving_share_batches_of_a_bounded_size(model, monkeypatch):
    answer = Mock(side_effect=lambda requests: [[] for _ in requests])
    monkeypatch.setattr(model, "answer", answer)

    async def ask():
        batches = Batches(model)
        answers = []
        for _ in range(FULL_BATCH + 5):
            answers.append(batches.answer(model.resolve(Query(users=USER))))
            await asyncio.sleep(0)
        await asyncio.wait_for(asyncio.gather(*answers), 60)

    asyncio.run(ask())
    assert [len(call.args[0]) for call in answer.call_args_list] == [FULL_BATCH, 5]


def test_a_batch_that_fails_leaves_no_request_waiting(model, monkeypatch):
    monkeypatch.setattr(model, "answer", Mock(side_effect=MemoryError))
    assert [*map(type, answered_together(model, [{"users": USER}, {"history": []}]))] == [MemoryError] * 2


@pytest.mark.parametrize(
    ("route", "query", "status", "field"),
    [
        ("recommend", {"user": USER, "k": 0}, 422, "k"),
        ("recommend", {"user": USER, "k": MOST_K + 1}, 422, "k"),
        ("recommend", {"user": USER, "k": float("nan")}, 422, "k"),
        ("recommend", {"user": USER, "k": True}, 422, "k"),
        ("recommend", {"user": USER, "exlude": []}, 422, "exlude"),
        ("recommend", {"user": "\ud800"}, 422, "user"),
        ("recommend", {"history": "i00"}, 422, "history"),
        ("recommend", {"history": ["i00"] * (MOST_HISTORY + 1)}, 422, "history"),
        ("recommend", {"history": [None]}, 422, "history"),
        ("recommend", {"user": "nobody"}, 404, "user"),
        ("recommend", {"history": ["i00", "nothing"]}, 404, "history"),
        ("recommend", {"user": USER, "cart": ["nothing"]}, 404, "cart"),
        ("recommend", {"user": USER, "history": []}, 422, "history"),
        ("recommend", {"user": USER, "repeats": "yes"}, 422, "repeats"),
        ("recommend", {"user": USER, "where": {"brnad": ["x"]}}, 422, "where"),
        ("recommend", {"user": USER, "max_per": {"family": 0}}, 422, "max_per"),
        ("recommend", {"user": USER, "where": {"brand": ["img b"]}}, 422, "where"),
        ("recommend", {"user": USER, "where_not": {"price": {"max": float("nan")}}}, 422, "where_not"),
        ("recommend", {"user": USER, "boost": {"brand": {BRAND: "much"}}}, 422, "boost"),
        ("audience", {"item": "nothing"}, 404, "item"),
        ("explain", {"user": "nobody", "item": "i00"}, 404, "user"),
        ("explain", {"user": USER}, 422, "item"),
        ("explain", {"user": USER, "item": "nothing", "unknown": "fallback"}, 404, "item"),
        ("similar", {"item": "nothing"}, 404, "item"),
        ("similar", {"item": "i00", "kind": "twin"}, 422, "kind"),
    ],
)
def test_a_bad_request_names_its_field(client, route, query, status, field):
    answer = client.post(f"/{route}", content=json.dumps(query), headers=JSON)
    assert (answer.status_code, answer.json()["detail"][0]["loc"][:2]) == (status, ["body", field])


@pytest.mark.parametrize(
    ("body", "headers", "status"),
    [
        (b"{", JSON, 400),
        (b"{'history': []}", JSON, 400),
        (b"\xff\xfe{", JSON, 400),
        pytest.param(b"[" * 50_000, JSON, 400, id="deeply nested"),
        (b'{"history": []}', {"Content-Type": "application/x-www-form-urlencoded"}, 400),
        (b"", JSON, 400),
        (b"null", JSON, 422),
        (b"[]", JSON, 422),
        (b"{}", JSON, 422),
    ],
)
def test_a_body_that_is_no_query_is_refused(client, body, headers, status):
    answer = client.post("/recommend", content=body, headers=headers)
    assert (answer.status_code, answer.json()["detail"][0]["loc"]) == (status, ["body"])


@pytest.mark.parametrize("send", [b"".join, iter], ids=["with its length", "in chunks"])
def test_a_large_body_is_refused(client, send):
    answer = client.post("/recommend", content=send([b'{"history": []}', b" " * MOST_BODY_BYTES]), headers=JSON)
    assert (answer.status_code, answer.json()["detail"][0]["loc"]) == (413, ["body"])


@pytest.mark.parametrize(
    ("host", "status"), [("LocalHost:1", 200), ("[::1]:1", 200), ("shop.example", 400), ("localhost.example", 400)]
)
def test_by_default_only_loopback_names_are_answered(client, host, status):
    assert client.get("/health", headers={"Host": host}).status_code == status


@pytest.mark.parametrize(
    ("allowed", "host"),
    [
        ("Shop.example", "shop.example:443"),
        ("shop.example:8443", "shop.example:8443"),
        ("https://shop.example/", "shop.example"),
        ("[fd00::1]:8443", "[fd00::1]:8443"),
        ("fd00::1", "[fd00::1]"),
    ],
)
def test_another_host_name_can_be_allowed(model, allowed, host):
    in_process = TestClient(create_app(model, [allowed]))
    assert in_process.get("/health", headers={"Host": host}).status_code == 200
    assert in_process.get("/health", headers={"Host": "other.example"}).status_code == 400


def test_openapi_gives_the_routes_and_limits(client):
    api = client.get("/openapi.json").json()
    assert set(api["paths"]) == {"/recommend", "/explain", "/similar", "/audience", "/items", "/health"}
    assert api["components"]["schemas"]["RecommendQuery"]["properties"]["k"]["maximum"] == MOST_K
