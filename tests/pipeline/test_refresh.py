import json
import shutil

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import ndcg_score

import rulerec
from pipeline import Refresh, RunAll
from rulerec.model.storage import coefficients
from rulerec.workflow.output.publishing import SERVED
from tests.pipeline.shop import DAY, LAST_TIME

REDONE = ["LinkItems", "LoadData", "RefreshModel"]


def sell(shop, purchases, days_later=1):
    rows = pd.DataFrame(purchases).assign(timestamp=LAST_TIME + days_later * DAY)
    rows.to_csv(shop.root / "data" / "interactions.csv", mode="a", header=False, index=False)


def lists_of(shop):
    return pd.read_parquet(shop.output / "recommendations.parquet")


def test_it_takes_in_orders_customers_items_and_stock_and_keeps_the_rules(shop, capsys):
    before = shop.published()
    previous = rulerec.load(shop.output / "model")
    old = lists_of(shop)
    sold_out = old["item_id"].mode()[0]
    items = pd.read_csv(shop.root / "data" / "items.csv", dtype=str)
    items.loc[len(items)] = ["new", "Acme novelty", "Acme"]
    items.assign(available=items["item_id"] != sold_out).to_csv(shop.root / "data" / "items.csv", index=False)
    hits = old[old["rank"] == old["user_id"].str[1:].astype(int) + 1]
    sell(shop, [*zip(hits["user_id"], hits["item_id"], strict=True), ("u50", "new"), ("a newcomer", "3")])

    assert shop.build(Refresh) == REDONE
    model = rulerec.load(shop.output / "model")
    lists = lists_of(shop)
    pd.testing.assert_frame_equal(lists, model.recommend())
    pd.testing.assert_frame_equal(coefficients(model.weights), coefficients(previous.weights))
    assert model.settings == previous.settings and (model.last_day - previous.last_day).days == 1
    assert model.history("u50")["item_id"].iloc[-1] == "new" and "a newcomer" in set(lists["user_id"])
    assert sold_out not in set(lists["item_id"])
    related = pd.read_parquet(shop.output / "related.parquet")
    assert "new" in set(related["item_id"]) and sold_out not in set(related["other_item_id"])
    changed = {name for name, digest in shop.published().items() if digest != before[name]}
    assert changed == {*SERVED, "links.parquet"}

    # Ten customers bought the first, second, ... tenth item of their list, and one bought an item on no list.
    expected = ndcg_score(np.eye(11), np.tile(-np.arange(11), (11, 1)), k=10)
    summary = capsys.readouterr().out
    assert ["model", f"{expected:.4f}"] in [line.split()[:2] for line in summary.splitlines()]
    for words in (
        "12 new purchases",
        "of 11 customers",
        "A full run is due after",
        "From the last full run: rules.csv",
    ):
        assert words in summary

    after = shop.published()
    assert shop.build(Refresh) == [] and shop.published() == after
    assert "12 new purchases" in capsys.readouterr().out


def test_a_new_habit_shows_in_the_related_items_and_the_library_gives_the_same_lists(shop):
    model = rulerec.load(shop.output / "model")
    items = shop.root / "data" / "items.csv"  # one gadget is no complement of another
    items.write_text(items.read_text().replace("Bolt gadget 1,", "Bolt charger,"))
    sell(shop, [(f"u{user}", item) for user in range(2, 120, 8) for item in ("0", "1")])
    shop.build(Refresh)
    related = pd.read_parquet(shop.output / "related.parquet")
    (reason,) = related.query("item_id == '0' and other_item_id == '1'")["reason"]
    assert reason.startswith("15 ")
    model.update(pd.read_csv(shop.root / "data" / "interactions.csv").tail(50), items)
    pd.testing.assert_frame_equal(model.recommend(), lists_of(shop))


def test_night_after_night_it_keeps_one_refresh_and_a_full_run_takes_over(shop, capsys):
    first = shop.published()
    full_run = shop.finished()
    orders = (shop.root / "data" / "interactions.csv").read_bytes()
    for days_later in (1, 15):
        sell(shop, [("u1", "2")], days_later)
        assert shop.build(Refresh) == REDONE
        assert "1 new purchase," in (summary := capsys.readouterr().out)
        assert ("A full run is due now" in summary) == (days_later == 15)
        assert shop.finished() >= full_run and len(shop.finished()) == len(full_run) + len(REDONE)

    (shop.root / "data" / "interactions.csv").write_bytes(orders)
    assert shop.build(RunAll, accept_changes=True) == [] and shop.published() == first


def test_with_nothing_new_the_lists_stay_and_no_settings_file_or_stage_is_needed(shop):
    before = lists_of(shop)
    shutil.rmtree(shop.output / "stages")
    shop.build(Refresh, config="")
    pd.testing.assert_frame_equal(lists_of(shop), before)
    assert not list(shop.output.glob("*.yours*"))


def test_an_erased_customer_leaves_the_model_and_a_renamed_header_is_remembered(shop):
    orders = shop.root / "data" / "interactions.csv"
    pd.read_csv(orders).query("user_id != 'u7'").rename(columns={"user_id": "Who"}).to_csv(orders, index=False)
    shop.configure("data.columns.interactions.user_id = 'Who'")
    shop.build(Refresh)
    model = rulerec.load(shop.output / "model")
    assert set(lists_of(shop)["user_id"]) == {f"u{user}" for user in range(120)} - {"u7"}
    assert "u7" not in model.users.ids and model.settings.data.columns["interactions"] == {"user_id": "Who"}


def test_overrides_wording_filters_and_an_experiment_go_live_without_training_and_stay(shop):
    def check(with_holdout):
        lists = lists_of(shop)
        model = rulerec.load(shop.output / "model")
        pd.testing.assert_frame_equal(lists, model.recommend())
        assert ("group" in lists and set(lists["group"]) == {"model", "holdout"}) == with_holdout
        assert not lists["title"].str.startswith("Bolt").any() and not lists["reason"].str.contains("bought").any()
        first = (
            pd.read_parquet(shop.output / "related.parquet").query("item_id == '0' and kind == 'complement'").iloc[0]
        )
        assert [*first[["other_item_id", "evidence"]]] == ["2", "pinned"]

    overrides = shop.root / "data" / "overrides.csv"
    overrides.write_text("from,to,action\n0,2,pin\n")
    shop.configure("wording.language = 'de'\nexperiment.holdout = 0.3\nrecommend.where_not.brand = 'Bolt'")
    assert shop.build(RunAll, overrides=overrides) == ["ApplySettings", "Recommend", "Report"]
    check(with_holdout=True)
    overrides.write_text("from,to,action\n0,gone,pin\n")
    assert "line 2, column to: 'gone'" in shop.fail(Refresh, overrides=overrides)
    overrides.unlink()
    sell(shop, [("u1", "2")])
    shop.build(Refresh, config="")
    check(with_holdout=True)
    shop.configure("experiment.holdout = 0")
    assert shop.build(Refresh) == ["RefreshModel"]
    check(with_holdout=False)


def test_the_new_orders_alone_are_refused(shop):
    before = shop.published()
    (shop.root / "data" / "interactions.csv").write_text("user_id,item_id,timestamp\n")
    sell(shop, [("u1", "2"), ("u2", "3")])
    assert "rulerec update" in shop.fail(Refresh) and shop.published() == before


@pytest.mark.parametrize(
    ("flags", "message"), [({"model": "ease"}, "differ in model"), ({"output_dir": "empty"}, "Run RunAll first")]
)
def test_what_needs_a_full_run_is_refused(shop, monkeypatch, flags, message):
    monkeypatch.chdir(shop.root)
    with pytest.raises(rulerec.InputError, match=message):
        Refresh(**{"dataset": "data", "output_dir": "out", **flags}).complete()


def test_test_rows_stay_unseen_and_are_marked_in_the_lists(shop, capsys):
    orders = shop.root / "data" / "interactions.csv"
    rows = pd.read_csv(orders, dtype=str).drop_duplicates(["user_id", "item_id"])
    rows["split"] = np.where(rows.duplicated("user_id", keep="last"), "train", "test")
    rows.to_csv(orders, index=False)
    tested = set(rows.query("split == 'test'")[["user_id", "item_id"]].itertuples(index=False))
    shop.train_quickly()
    for task in (RunAll, Refresh):
        shop.build(task, accept_changes=True)
        lists = lists_of(shop)
        expected = [pair in tested for pair in lists[["user_id", "item_id"]].itertuples(index=False)]
        assert any(expected) and list(lists["held_out"]) == expected
        assert f"{sum(expected)} of the {len(lists):,} listed items" in capsys.readouterr().out
        manifest = json.loads((shop.output / "model" / "model.json").read_text())
        assert len(rulerec.load(shop.output / "model").data.events) == manifest["trained_purchases"]
