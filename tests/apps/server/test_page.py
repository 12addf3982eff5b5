import re
import signal
from datetime import datetime, timedelta
from urllib.parse import urlencode

import pandas as pd
import pytest
from playwright.sync_api import expect

from rulerec.apps.server import create_app
from rulerec.apps.server.shop import Shop
from rulerec.model.recommender import Recommender
from tests.browser import chromium, visit
from tests.hostile_shop import USER
from tests.serving import served_here


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def address(server):
    return server[1]


def expect_list(page, slot, rows):
    expect(page.locator(f"{slot} li small")).to_have_text([re.compile(f"^{item}") for item in rows["item_id"]])
    expect(page.locator(f"{slot} .reason")).to_have_text(list(rows["reason"]))
    expect(page.locator(slot)).to_have_attribute("data-state", "current")
    assert page.locator(f"{slot} .title").all_text_contents() == list(rows["title"])


def picked(page, name):
    return page.locator(f"#{name} .picks button").evaluate_all("buttons => buttons.map(button => button.value)")


def test_the_slots_hold_the_librarys_lists(browser, address, model):
    with visit(browser, address) as page:
        page.fill("#user", "nobody")
        page.press("#user", "Enter")
        expect(page.locator("#new .status")).to_contain_text("Unknown user")
        expect(page.locator("#new li")).to_have_count(0)
        page.fill("#user", USER)
        page.press("#user", "Enter")
        expect_list(page, "#again", model.recommend(USER, 5, repeats="only"))
        expect_list(page, "#new", model.recommend(USER, 5, repeats=False))
        page.fill("#search", "i02")
        expect(page.locator("#found li")).to_have_count(1)
        page.click("#found .title")
        expect(page.locator("#product h2")).to_be_focused()
        expect_list(page, "#complements", model.similar("i02", 5, kind="complement"))
        expect_list(page, "#alternatives", model.similar("i02", 5, kind="alternative"))
        page.click("#product > .card [name=cart]")
        expect_list(page, "#for-cart", model.recommend(USER, 5, cart=["i02"]))
        page.check("#varied")
        expect_list(page, "#for-cart", model.recommend(USER, 5, cart=["i02"], max_per={"family": 1}))

        boxes = [button.bounding_box() for button in page.locator("button, a, label").filter(visible=True).all()]
        assert min(min(box["width"], box["height"]) for box in boxes) >= 44
        page.get_by_role("button", name="Close").click()
        expect(page.locator("#product")).to_be_hidden()
        expect(page.locator("#search")).to_be_focused()
        expect(page.locator("#search")).to_be_in_viewport()


def test_picks_survive_a_reload_and_go_back(browser, address, model):
    with visit(browser, address, width=1280) as page:
        page.fill("#search", "i1")
        page.press("#found [name=bought][value=i17]", "Enter")
        page.press("#found [name=bought][value=i11]", "Enter")
        page.reload()
        expect(page.locator("#bought .picks button")).to_have_text(list(model.titles[model.items.find(["i17", "i11"])]))
        expect(page.locator("#search")).to_have_value("i1")
        expect_list(page, "#new", model.recommend(history=["i17", "i11"], k=5, repeats=False))
        page.go_back()
        expect_list(page, "#new", model.recommend(history=["i17"], k=5, repeats=False))
        assert picked(page, "bought") == ["i17"]


@pytest.mark.parametrize("device", ["mouse", "touchscreen"])
def test_a_double_tap_removes_one_pick(browser, address, device):
    with visit(browser, f"{address}#bought=i01&bought=i02&bought=i03") as page:
        first = page.locator("#bought .picks button").first
        expect(first).to_contain_text("=1+1")
        box = first.bounding_box()
        page.clock.pause_at(datetime.now() + timedelta(minutes=1))  # a busy machine would tap too slowly
        if device == "mouse":
            page.mouse.dblclick(box["x"] + 9, box["y"] + 9)
        else:
            page.touchscreen.tap(box["x"] + 9, box["y"] + 9)
            page.touchscreen.tap(box["x"] + 11, box["y"] + 10)
        assert picked(page, "bought") == ["i02", "i03"]


def test_the_keyboard_keeps_its_place(browser, address, model):
    with visit(browser, f"{address}#bought=i01&bought=i02") as page:
        page.locator("#new [name=cart]").nth(1).press("Enter")
        (added,) = picked(page, "cart")
        expect_list(page, "#new", model.recommend(history=["i01", "i02"], k=5, exclude=[added], repeats=False))
        expect(page.locator("#new [name=cart]").nth(1)).to_be_focused()
        page.press("#bought [value=i01]", "Enter")
        expect(page.locator("#bought [value=i02]")).to_be_focused()
        page.keyboard.press("Enter")
        expect(page.locator("#bought h4")).to_be_focused()


def test_a_list_is_marked_out_of_date_while_the_server_is_paused(browser, server, address, model):
    with visit(browser, f"{address}#bought=i01&bought=i02") as page:
        page.clock.install()
        page.reload()
        expect(page.locator("#new li")).to_have_count(5)
        server[0].send_signal(signal.SIGSTOP)
        try:
            page.press("#bought [value=i01]", "Enter")
            expect(page.locator("#new")).to_have_attribute("data-state", "waiting")
            page.clock.fast_forward(3000)
            expect(page.locator("#new .status")).to_contain_text("Out of date")
            page.locator("#new li").last.evaluate("row => row.scrollIntoView({block: 'end'})")
            expect(page.locator("#new .status button")).to_be_in_viewport()
        finally:
            server[0].send_signal(signal.SIGCONT)
        expect_list(page, "#new", model.recommend(history=["i02"], k=5, repeats=False))


def test_a_list_that_could_not_be_fetched_can_be_tried_again(browser, address, model):
    with visit(browser, f"{address}#bought=i01&bought=i02") as page:
        expect(page.locator("#new li")).to_have_count(5)
        page.route("**/recommend", lambda route: route.abort("connectionrefused"))
        page.route("**/health", lambda route: route.abort("connectionrefused"))  # or the page tries again by itself
        page.press("#bought [value=i01]", "Enter")
        page.fill("#search", "i17")
        expect(page.locator("#found li")).to_have_count(1)  # another list's answer wipes no mark
        expect(page.locator("#new .status")).to_contain_text("Out of date")
        page.unroute("**/recommend")
        page.press("#new .status button", "Enter")
        expect_list(page, "#new", model.recommend(history=["i02"], k=5, repeats=False))
        expect(page.locator("#new h3")).to_be_focused()


def test_a_customers_lists_are_never_left_on_show_for_the_next(browser, address):
    with visit(browser, f"{address}#{urlencode({'user': USER, 'cart': 'i02'})}") as page:
        expect(page.locator("#again")).to_have_attribute("data-state", "current")
        expect(page.locator("#for-cart li")).to_have_count(5)
        page.route("**/recommend", lambda route: route.abort("connectionrefused"))
        page.fill("#user", "<img>shopper001")
        page.press("#user", "Enter")
        expect(page.locator("#again .status")).to_contain_text("Out of date")
        expect(page.locator("#again li, #new li, #for-cart li")).to_have_count(0)


def test_an_open_page_takes_up_a_replaced_model_and_drops_the_picks_that_are_gone(browser, model):
    larger = Recommender(*model.stored).add_items(pd.DataFrame({"item_id": ["new"], "title": ["Oak tray"]}))
    app = create_app(Shop(larger, "before"))
    with served_here(app) as address, visit(browser, f"{address}#bought=i01&bought=new&cart=new&item=new") as page:
        expect(page.locator("#model")).to_contain_text("61 items")
        expect(page.locator("#product h2")).to_have_text("Oak tray")
        page.clock.install()
        page.reload()
        page.fill("#search", "trays")
        expect(page.locator("#found li")).to_have_count(1)
        page.wait_for_function("() => !document.querySelector('[data-state=waiting]')")

        app.state.shop = Shop(model, "after")
        page.clock.fast_forward(5000)
        expect(page.locator("#model")).to_contain_text("60 items")
        expect(page.locator("#notice")).to_contain_text("taken out of your picks: new")
        expect(page.locator("#found li")).to_have_count(0)
        expect(page.locator("#product")).to_be_hidden()
        assert (picked(page, "bought"), picked(page, "cart")) == (["i01"], [])
        expect_list(page, "#new", model.recommend(history=["i01"], k=5, repeats=False))


def test_a_bookmark_with_a_pick_that_is_gone_still_gets_its_lists(browser, address, model):
    with visit(browser, f"{address}#bought=gone&bought=i01") as page:
        expect(page.locator("#notice")).to_contain_text("gone")
        expect_list(page, "#new", model.recommend(history=["i01"], k=5, repeats=False))


def test_the_lists_come_back_by_themselves_with_the_server(browser, address, model):
    with visit(browser, f"{address}#bought=i01&bought=i02") as page:
        page.clock.install()
        page.reload()
        expect(page.locator("#new li")).to_have_count(5)
        page.route("**/recommend", lambda route: route.abort("connectionrefused"))
        page.press("#bought [value=i01]", "Enter")
        expect(page.locator("#new .status")).to_contain_text("Out of date")
        page.unroute("**/recommend")
        page.clock.fast_forward(5000)
        expect_list(page, "#new", model.recommend(history=["i02"], k=5, repeats=False))


def test_the_page_asks_for_the_token_and_keeps_it_out_of_the_address(browser, model, monkeypatch):
    monkeypatch.setenv("RULEREC_TOKEN", "s3cret")
    with served_here(create_app(model)) as address, visit(browser, f"{address}#bought=i01") as page:
        for token in ("wrong", "s3cret"):
            expect(page.locator("#new .status")).to_contain_text("token")
            page.fill("#token", token)
            page.press("#token", "Enter")
        expect_list(page, "#new", model.recommend(history=["i01"], k=5, repeats=False))
        expect(page.locator("#unlock")).to_be_hidden()
        page.reload()
        expect(page.locator("#model")).to_contain_text("60 items")
        assert "s3cret" not in page.url
