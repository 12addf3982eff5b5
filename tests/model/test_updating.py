"""`model.update`, beside a count of the same rows made in one go."""

import os
import stat

import numpy as np
import pandas as pd
import pytest

import rulerec
from rulerec.apps.cli import models
from rulerec.data.histories import Histories
from rulerec.graph.graph import Step
from rulerec.model.storage import coefficients
from rulerec.model.updating import refreshed
from tests.shops import QUICK, neighbours_of, shop_frames

START = 1_700_000_000
DAY = 86_400


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    frames = shop_frames(users=60)
    frames["interactions"] = frames["interactions"].drop(columns="split")
    frames["users"]["surname"] = "Zebedee"
    settings = QUICK.changed({"training": {"epochs": 1}, "data": {"columns": {"interactions": {"item_id": "item_id"}}}})
    folder = tmp_path_factory.mktemp("updating") / "model"
    rulerec.fit(rulerec.Dataset.from_frames(**frames), settings).save(folder)
    return folder


@pytest.fixture
def model(folder):
    return rulerec.load(folder)


def orders(day, pairs, **columns):
    return pd.DataFrame(pairs, columns=["user_id", "item_id"]).assign(timestamp=START + day * DAY, **columns)


def test_daily_updates_that_overlap_give_what_one_update_gives(model, folder):
    rng = np.random.default_rng(0)
    days = [
        orders(day, [(f"u{rng.integers(60):03}", f"i{rng.integers(64):03}") for _ in range(20)]) for day in (1, 2, 3)
    ]
    before = model.recommend()
    for day in range(3):
        model.update(pd.concat(days[max(day - 1, 0) : day + 1]))
    at_once = rulerec.load(folder).update(pd.concat(days))
    pd.testing.assert_frame_equal(model.recommend(), at_once.recommend())
    assert not model.recommend().equals(before)
    pd.testing.assert_frame_equal(coefficients(model.weights), coefficients(rulerec.load(folder).weights))


def test_new_customers_and_items_follow_the_old_and_their_orders_make_edges(model, tmp_path):
    users = list(model.users.ids)
    items = list(model.items.ids)
    bought = [(f"a{user}", item) for user in range(3) for item in ("fresh", "i000")]
    model.update(orders(1, bought), pd.DataFrame({"item_id": ["fresh"], "title": ["Fresh"], "brand": ["Brand 3"]}))
    model.save(tmp_path / "model")
    loaded = rulerec.load(tmp_path / "model")
    assert list(loaded.users.ids) == [*users, "a0", "a1", "a2"] and list(loaded.items.ids) == [*items, "fresh"]
    assert set(neighbours_of(loaded.graph)[len(items), Step("same_order")]) - {len(items)} == {0}
    assert loaded.explain("u003", "fresh").score == pytest.approx(model.explain("u003", "fresh").score)
    assert set(loaded.history("a1")["item_id"]) == {"fresh", "i000"}


def test_a_return_undoes_its_purchase_and_stock_is_followed(model):
    returned = model.history("u001")["item_id"].iloc[-1]
    sold_out = model.recommend()["item_id"].mode()[0]
    model.update(orders(1, [("u001", returned)], quantity=-1), pd.DataFrame({"item_id": [sold_out], "available": "no"}))
    assert returned not in set(model.history("u001")["item_id"])
    assert sold_out not in set(model.recommend()["item_id"])


def test_refused_orders_leave_the_model_as_it_was(model):
    before = model.recommend()
    with pytest.raises(rulerec.InputError, match="teleported"):
        model.update(orders(1, [("u001", "i002"), ("u002", "i003")], status=["complete", "teleported"]))
    pd.testing.assert_frame_equal(model.recommend(), before)


def test_the_folder_keeps_how_the_data_was_read_and_nothing_of_the_users_table(model, folder):
    assert model.settings.data.columns == {"interactions": {"item_id": "item_id"}}
    tables = [pd.read_parquet(path).to_csv() for path in folder.rglob("*.parquet")]
    assert any("u001" in text for text in tables)
    assert not any(word in text for text in tables for word in ("Zebedee", "club"))


def test_a_saved_model_keeps_its_preset_and_any_account_can_read_it(model, tmp_path):
    model.settings = model.settings.changed({"preset": "paper"})
    usual = os.umask(0o022)
    try:
        model.save(tmp_path / "model")
    finally:
        os.umask(usual)
    assert rulerec.load(tmp_path / "model").settings.preset == "paper"
    assert all(path.stat().st_mode & stat.S_IROTH for path in (tmp_path / "model").rglob("*"))


def test_an_order_dated_far_ahead_is_refused_however_many_lines_it_has(model):
    lines = [(f"u{user:03}", "i002") for user in range(40)]
    with pytest.raises(rulerec.InputError, match=r"40 of .* dated 2081"):
        model.update(orders(21_000, lines))


def test_browsing_is_stored_once_without_its_test_rows(model, tmp_path):
    seen = orders(1, [("u001", "i002"), ("walker", "unsold"), ("u001", "i003")], event=["view", "cart", "view"])
    seen["split"] = ["train", "train", "test"]
    model.update(seen).save(tmp_path / "model")
    data = rulerec.load(tmp_path / "model").update(seen).data
    assert list(data.users["user_id"][data.browsing["user"]]) == ["u001", "walker"]
    assert list(data.items["item_id"][data.browsing["item"]]) == ["i002", "unsold"]
    assert list(data.browsing["kind"]) == ["view", "cart"]


def test_an_item_that_leaves_the_products_file_stays_off_sale_until_it_is_listed_again(model):
    frames = shop_frames(users=60)
    title = model.data.items["title"][0]

    def after_a_night(stored, items):
        dataset = rulerec.Dataset.from_frames(frames["interactions"][["user_id", "item_id", "timestamp"]], items)
        return refreshed(stored, dataset, stored.data.links)

    stored = model.stored
    for _ in range(2):
        stored = after_a_night(stored, frames["items"][1:])
        assert stored.data.items.query("not available")[["item_id", "title"]].values.tolist() == [["i000", title]]
    assert after_a_night(stored, frames["items"]).data.items["available"].all()


def test_nightly_commands_keep_each_nights_orders_even_when_their_model_is_replaced(model, tmp_path):
    source, current = tmp_path / "source", tmp_path / "current"
    model.save(source)
    for night, user in enumerate(["ann", "bob", "cy"], 1):
        orders(night, [(user, "i002")]).to_csv(tmp_path / "tonight.csv", index=False)
        models.update(source, tmp_path / "tonight.csv", current)
        if user == "ann":
            (tmp_path / "arrivals.csv").write_text("item_id,brand\nfresh,Brand 3")
            models.add_items(source, tmp_path / "arrivals.csv", current)
            assert "fresh" in rulerec.load(current).items.ids
        if user == "bob":
            model.update(orders(1, [("ann", "i002"), ("dee", "i004")])).save(source)
    events = rulerec.load(current).data.dataset().interactions
    assert sorted(events["user_id"][events["timestamp"] >= START + DAY]) == ["ann", "bob", "cy", "dee"]


def test_a_reason_names_the_day_in_the_orders_own_time_zone(model, tmp_path):
    times = {"west": "2023-12-02 17:30 -0700", "east": "2023-12-03 01:30 +0100"}  # the same moment
    model.update(pd.DataFrame({"user_id": list(times), "item_id": "i002", "date": list(times.values())}))
    model.save(tmp_path / "model")
    loaded = rulerec.load(tmp_path / "model")
    customers = loaded.histories.take(loaded.users.find(list(times)))
    visitor = Histories.of_visitors([[2]], len(loaded.items))
    askers = Histories.stacked([customers, visitor]).with_carts(Histories.of_visitors([[5]] * 3, len(loaded.items)))
    west, east = loaded.sentences.of_repeats(askers, np.arange(2), np.full(2, 2))
    assert "2 December" in west and "3 December" in east
