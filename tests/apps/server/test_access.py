"""Who may ask, and what no client may learn."""

from dataclasses import replace
from unittest.mock import MagicMock

import pandas as pd
import pytest
from fastapi import FastAPI
from fastapi.testclient import TestClient

from rulerec import InputError, Recommender
from rulerec.apps import server
from rulerec.data.assortment import Assortment
from tests.hostile_shop import USER

STORED = {"where_not": {"Supplier": ["Acme 0", "Gone Ltd"]}, "boost": {"Supplier": {"Acme 1": 0.75}, "Buy price": 0.1}}


@pytest.fixture(scope="module")
def with_secrets(model):
    """All items have one title, so the search must tell them apart by their columns."""
    items = model.data.items.assign(title="Cup")
    costs = items[["item_id"]].assign(attribute="Buy price", value="1 to 60", number=items.index + 1.0)
    suppliers = items[["item_id"]].assign(attribute="Supplier", value=[f"Acme {n % 3}" for n in items.index])
    attributes = pd.concat([suppliers, costs, model.data.item_attributes], ignore_index=True)
    data = replace(model.data, items=items, item_attributes=attributes)
    snapshot = replace(model.snapshot, assortment=Assortment(items, attributes))
    settings = model.settings.changed({"recommend": STORED})
    return Recommender(*model.stored._replace(data=data, snapshot=snapshot, settings=settings))


@pytest.fixture(scope="module")
def outsider(with_secrets):
    return TestClient(server.create_app(with_secrets, None))


@pytest.mark.parametrize(
    ("route", "field", "name", "value"),
    [
        ("recommend", "where", "Buy price", {"max": 5}),
        ("recommend", "where_not", "buy_price", {"min": 5}),
        ("recommend", "max_per", "supplier", 1),
        ("recommend", "boost", "Buy price", 0.3),
        ("similar", "where", "Supplier", ["Acm"]),
        ("explain", "boost", "Supplier", {"Acme 1": 1}),
    ],
)
def test_a_private_column_is_refused_like_one_that_does_not_exist(outsider, route, field, name, value):
    asked = {"recommend": {"user": USER}, "similar": {"item": "i01"}, "explain": {"user": USER, "item": "i01"}}[route]
    private, unknown = (outsider.post(f"/{route}", json={**asked, field: {key: value}}) for key in (name, "nothing"))
    assert (private.status_code, private.text.replace(name, "nothing")) == (422, unknown.text)
    assert unknown.json()["detail"][0]["msg"].endswith("They have: brand, category, family, price.")


def test_the_stored_use_of_a_private_column_holds_and_cannot_be_seen(outsider, with_secrets):
    expected = with_secrets.recommend(USER, 60)
    for lifted in ({}, {"where_not": {}, "boost": {}}):
        rows = outsider.post("/recommend", json={"user": USER, "k": 60, **lifted}).json()["items"]
        assert {row["item_id"]: row["score"] for row in rows} == pytest.approx(
            dict(zip(expected["item_id"], expected["score"], strict=True)), abs=1e-4
        )
        why = outsider.post("/explain", json={"user": USER, "item": "i01", "boost": lifted.get("boost")}).json()
        assert "boost" not in {part["rule"] for part in why["contributions"]}
        assert why["score"] == pytest.approx(with_secrets.explain(USER, "i01").score)
        assert why["score"] == pytest.approx(why["base"] + sum(part["value"] for part in why["contributions"]))
    refused = outsider.post("/recommend", json={"user": USER, "where_not": {"category": ["Cusp"]}})
    assert refused.status_code == 422 and "Acme" not in refused.text
    found = outsider.get("/items", params={"search": "cup"}).text
    assert "brand" in found and "Acme" not in found and "Buy price" not in found


@pytest.mark.parametrize("prefix", ["", "/mounted"])
def test_with_a_token_only_what_holds_no_data_is_open(model, monkeypatch, prefix):
    monkeypatch.setenv("RULEREC_TOKEN", "s3cret\n")
    site = FastAPI()
    site.mount(prefix, server.create_app(model, None))
    visitor = TestClient(site, base_url=f"http://testserver{prefix}")
    for headers in ({}, {"Authorization": "Bearer s3cre"}, {"Authorization": "Bearer é".encode()}):
        answers = [visitor.post(route, json={}, headers=headers) for route in ("/recommend", "/audience")]
        answers += [visitor.get(route, headers=headers) for route in ("/items", "/metrics")]
        assert {(answer.status_code, answer.headers["WWW-Authenticate"]) for answer in answers} == {(401, "Bearer")}
    assert visitor.get("/").status_code == 200
    assert visitor.get("/health").json() == {"status": "ok"}
    visitor.headers["Authorization"] = "Bearer s3cret"
    assert visitor.get("/health").json()["items"] == 60
    assert visitor.post("/recommend", json={"user": USER}).json()["items"]


@pytest.mark.parametrize(("token", "behind_proxy"), [("", False), ("s3cret", False), ("", True)])
def test_beyond_loopback_it_needs_a_token_or_a_proxy(monkeypatch, tmp_path, token, behind_proxy):
    listener = MagicMock()  # no socket is opened
    listener.__enter__().getsockname.return_value = ("0.0.0.0", 8000)
    monkeypatch.setattr(server, "_listen", lambda host, port: listener)
    monkeypatch.setenv("RULEREC_TOKEN", token)
    with pytest.raises(InputError, match="not a model folder" if token or behind_proxy else "RULEREC_TOKEN"):
        server.run(tmp_path, "0.0.0.0", 8000, [], 1, behind_proxy)
