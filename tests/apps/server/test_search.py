import httpx
import pandas as pd
import pytest
from playwright.sync_api import expect

from rulerec.apps.server import create_app
from tests.browser import chromium, visit
from tests.hostile_shop import run_on
from tests.serving import served_here

BEST_SELLING_FIRST = [
    ("B6", "iPhone 5 case", "red"),
    ("B1", "iPhone 5, 16GB", "red"),
    ("B2", "Pack of 6 iPhone batteries", "red"),
    ("B3", "Case for iPhone 6", "red"),
    ("50", "Les Misérables", "red"),
    ("51", "Les Misérables", "blue"),
    ("B4", "Lucy’s 50 First Dates", "blue"),
    ("B5", "Smørrebrød 東京物語", "blue"),
]


@pytest.fixture(scope="module")
def client():
    items = pd.DataFrame(BEST_SELLING_FIRST, columns=["item_id", "title", "colour"])
    items = items.assign(supplier=items["colour"] + " mill", gp=range(len(items)))  # private, so never a detail
    rows = [(f"u{user}", item) for place, item in enumerate(items["item_id"]) for user in range(12 - place)]
    tables = {"items": items, "interactions": pd.DataFrame(rows, columns=["user_id", "item_id"])}
    model = run_on(tables, model="ease", training={"variant": "none"}).trained.model
    with (
        served_here(create_app(model)) as address,
        httpx.Client(base_url=address, trust_env=False, timeout=60) as client,
    ):
        yield client


@pytest.mark.parametrize(
    ("text", "ids"),
    [
        ("iphone 6", ["B3", "B2"]),
        ("IPH", ["B6", "B1", "B2", "B3"]),
        ("miserables", ["50", "51"]),
        ("MISÉRABLES, les", ["50", "51"]),
        ("iphone cases", ["B6", "B3"]),
        ("smorrebrod", ["B5"]),
        ("物語", ["B5"]),
        ("50", ["B4", "50"]),
        ("iphones cases", ["B6", "B3"]),
        ("lucy's", ["B4"]),
        ("LUCY’S date", ["B4"]),
        ("lucy‘s", ["B4"]),
        ("battery", ["B2"]),
        ("b6", ["B6"]),
        ("(", []),
        ("", [item for item, *_ in BEST_SELLING_FIRST]),
    ],
)
def test_titles_come_first_and_accents_are_folded(client, text, ids):
    assert [item["item_id"] for item in client.get("/items", params={"search": text}).json()["items"]] == ids


def test_items_with_one_title_are_told_apart(client):
    found = client.get("/items", params={"id": ["50", "gone", "51", "B4"]}).json()["items"]
    assert {item["item_id"]: item["detail"] for item in found} == {"50": "colour red", "51": "colour blue", "B4": ""}


def test_the_page_shows_what_was_found(client):
    with chromium() as browser, visit(browser, str(client.base_url)) as page:
        page.fill("#search", "iphone 6")
        expect(page.locator("#found .title")).to_have_text(["Case for iPhone 6", "Pack of 6 iPhone batteries"])
        page.fill("#search", "cases")
        expect(page.locator("#found .title")).to_have_text(["iPhone 5 case", "Case for iPhone 6"])
        page.fill("#search", "miserables")
        expect(page.locator("#found li small")).to_have_text(["50 · colour red", "51 · colour blue"])
        expect(page.locator("#search")).to_be_focused()


@pytest.mark.parametrize("number", [50, 50.0])
def test_a_number_is_the_id_that_it_spells(client, number):
    answer = client.post("/recommend", json={"history": [number], "items": [51.0]})
    assert answer.json() == client.post("/recommend", json={"history": ["50"], "items": ["51"]}).json()
    assert [item["item_id"] for item in answer.json()["items"]] == ["51"]
