"""Bad nights, the history, rollbacks and forgetting."""

import re
import shutil
from types import SimpleNamespace

import pandas as pd
import pytest

import rulerec
from pipeline import LoadData, Refresh, RunAll, command
from pipeline.checks import worse_model
from rulerec.apps.cli import main
from rulerec.apps.server.reloading import ModelFolder
from rulerec.workflow.output.versions import Versions
from tests.pipeline.shop import DAY, LAST_TIME
from tests.pipeline.test_refresh import lists_of, sell


@pytest.fixture(scope="module")
def refreshed(finished, tmp_path_factory):
    shop = finished.copy(tmp_path_factory.mktemp("nights") / "shop")
    sell(shop, [("u1", "2"), ("u77", "3")])
    shop.build(Refresh)
    return shop


@pytest.fixture
def later(refreshed, tmp_path):
    return refreshed.copy(tmp_path / "later")


def test_an_export_cut_short_is_refused_until_it_is_accepted(shop, capsys):
    before = shop.published()
    orders = shop.root / "data" / "interactions.csv"
    pd.read_csv(orders).head(432).to_csv(orders, index=False)
    for task in (RunAll, Refresh):
        message = shop.fail(task)
        assert "of the 719 purchases (40%)" in message and "Its last day is" in message
        assert shop.published() == before
    assert shop.pending(RunAll).count("SplitData") == 1  # nothing was trained first

    shop.build(Refresh, accept_changes=True)
    lost = int(shop.history()["lost_purchases"].iloc[-1])
    assert 280 < lost <= 288 and f"purchases +0 -{lost}," in capsys.readouterr().out
    assert list(shop.history()["outcome"]) == ["published", "refused", "refused", "accepted"]


def test_after_a_bad_night_was_published_the_corrected_export_is_taken_and_a_stale_one_is_not(shop):
    items = shop.root / "data" / "items.csv"
    orders = shop.root / "data" / "interactions.csv"
    right = pd.read_csv(items)
    right.assign(title=right["title"][::-1].array).to_csv(items, index=False)
    assert "another item's" in shop.fail(Refresh)
    shop.build(Refresh, accept_changes=True)
    right.to_csv(items, index=False)
    stale = orders.read_bytes()
    sell(shop, [("u1", "2"), ("u2", "3")])
    shop.build(Refresh)
    assert list(shop.history()["outcome"]) == ["published", "refused", "accepted", "published"]
    orders.write_bytes(stale)
    assert "Its last day is" in shop.fail(Refresh)


@pytest.mark.parametrize(
    ("score", "baseline", "users", "is_refused"),
    [(0.108, 0.323, 900, True), (0.29, 0.323, 900, False), (0.108, 0.1, 900, False), (0.108, 0.323, 12, False)],
    ids=["collapsed", "a little worse", "harder days", "too few customers"],
)
def test_a_model_is_clearly_worse_only_beside_its_baseline_and_beyond_noise(score, baseline, users, is_refused):
    published = {"ndcg@10": 0.319, "baseline": 0.3, "users": users}
    assert bool(worse_model(published, {"ndcg@10": score, "baseline": baseline, "users": users})) == is_refused


def test_a_clearly_worse_model_is_refused_until_it_is_accepted(finished, two_runs, tmp_path):
    shop = two_runs.copy(tmp_path / "shop")
    versions = Versions(shop.output)
    versions.current.about["test"] |= {"ndcg@10": 0.99, "baseline": 0.1}
    versions.point(versions.current, versions.previous)
    assert "The published one had 0.990" in shop.fail(RunAll) and shop.published() == two_runs.published()
    assert "The published one had" in shop.fail(LoadData)  # which would publish the cached model too
    assert shop.build(RunAll, accept_changes=True) == [] and shop.published() == finished.published()
    assert list(shop.history()["outcome"][-3:]) == ["refused", "refused", "accepted"]


def test_the_history_has_each_nights_counts_and_scores(refreshed):
    full, night = refreshed.history().to_dict("records")
    metrics = pd.read_json(refreshed.output / "metrics.json", typ="series")
    assert (full["task"], full["purchases"], full["customers"], full["on_sale"]) == ("RunAll", 719, 120, 96)
    assert full["model"] == round(metrics["test"]["ndcg@10"], 4)
    assert full["buy_again"] == round(metrics["baselines"]["buy_again"]["ndcg@10"], 4)
    assert (night["task"], night["new_purchases"], night["measured_customers"]) == ("Refresh", 2, 2)
    assert night["last_day"] == "2023-11-15" and 0 <= night["recent_bestsellers"] <= 1


@pytest.mark.parametrize("dataset", ["data", "data/interactions.csv"])
def test_a_file_that_is_not_read_is_named_though_the_stage_is_cached(shop, capsys, dataset):
    shop.build(LoadData, dataset=shop.root / dataset)
    shutil.copy(shop.root / "data" / "interactions.csv", shop.root / "data" / "interactions (1).csv")
    for _ in range(2):
        capsys.readouterr()
        ran = shop.build(LoadData, dataset=shop.root / dataset)
        assert "Not read: interactions (1).csv\n" in capsys.readouterr().out
    assert ran == []


def test_refresh_reads_the_models_settings_once_it_has_the_lock(shop, monkeypatch):
    def wait_for_a_full_run(*_):
        model = rulerec.load(shop.output / "model")
        model.settings = model.settings.changed({"data": {"ignore_columns": ["brand"]}})
        model.save(shop.output / "model")

    for name in ("stop_plainly_on_ctrl_c", "collect_seldom"):
        monkeypatch.setattr(command, name, lambda: None)
    monkeypatch.setattr(command, "CmdlineParser", SimpleNamespace(get_instance=lambda: "a command line"))
    monkeypatch.setattr(command, "take_lock", wait_for_a_full_run)
    task = Refresh(dataset=shop.root / "data", output_dir=shop.output)
    task.complete()
    assert list(task.job.settings.data.ignore_columns) == ["brand"]


def run(*words):
    with pytest.raises(SystemExit) as stopped:
        main([*map(str, words)])
    return stopped.value.code


def test_a_rollback_restores_all_results_without_the_stages_and_a_server_takes_them_up(finished, two_runs, tmp_path):
    shop = two_runs.copy(tmp_path / "shop")
    shutil.rmtree(shop.output / "stages")
    served = ModelFolder(shop.output / "model")
    served.open()
    assert run("rollback", shop.output) == 0 and shop.published() == finished.published()
    pd.testing.assert_frame_equal(served.replacement().model.recommend(), lists_of(finished))
    assert run("rollback", shop.output) == 0 and shop.published() == two_runs.published()
    assert list(shop.history()["outcome"][-2:]) == ["rolled back"] * 2


def test_with_nothing_to_roll_back_or_forget_nothing_changes(shop):
    before = shop.published(), shop.finished()
    assert "no earlier results" in run("rollback", shop.output)
    assert "not an output folder" in run("rollback", shop.root / "data")
    assert "'nobody'" in run("forget", shop.output, "--user", "nobody")
    assert (shop.published(), shop.finished()) == before


def holders(folder, user):
    def text(path):
        return pd.read_parquet(path).to_csv() if path.suffix == ".parquet" else path.read_text(errors="replace")

    return [path for path in folder.rglob("*") if path.is_file() and user in text(path)]


def test_a_forgotten_customer_is_in_no_file_and_no_rollback(later, capsys):
    shutil.copytree(later.output / "model", later.output / "model.yours")
    shutil.copytree(later.output / "model", later.output / ".model.0123abcd.draft" / "model")
    before = rulerec.load(later.output / "model")
    assert len(holders(later.output, "u77")) >= 8 and 'class="user' in (later.output / "report.html").read_text()

    assert run("forget", later.output, "--user", "u77", "nobody") == 0
    assert holders(later.output, "u77") == []
    assert 'class="user' not in (later.output / "report.html").read_text()
    said = capsys.readouterr().out
    assert all(words in said for words in ("In no file: nobody", "vectors", "salted hash"))
    model = rulerec.load(later.output / "model")
    assert len(model.data.events) == len(before.data.events) - 7
    assert lists_of(later)["user_id"].nunique() == model.recommend()["user_id"].nunique() == 119

    assert run("rollback", later.output) == 0 and holders(later.output, "u77") == []
    later.build(Refresh)  # on an export that still has them
    assert holders(later.output, "u77") == [] and len(list(later.output.glob("*.yours*"))) == 1
    assert "Forgotten customers whose rows were dropped: 1" in capsys.readouterr().out

    later.configure("experiment.holdout = 0.5")
    config = later.root / "settings.toml"
    assert run("read-out", later.root / "data", later.output, "--since", "2023-11-10", "--config", config) == 0
    assert sum(map(int, re.search(r"(\d+) customers got .* and (\d+)", capsys.readouterr().out).groups())) == 119
    later.configure("")

    assert run("forget", later.output, "--user", "u77", "--lift") == 0
    later.build(Refresh)
    assert "u77" in set(lists_of(later)["user_id"])


@pytest.mark.parametrize(("updated", "named"), [("current", "out"), ("out/current", "out"), ("current", "current")])
def test_forgetting_reaches_an_update_s_folder_and_keeps_everyone_else_s_updates(shop, updated, named):
    def update(rows, *more):
        (shop.root / "today.csv").write_text("user_id,item_id,timestamp\n" + rows.replace("NOW", str(LAST_TIME + DAY)))
        assert run("update", shop.output / "model", shop.root / "today.csv", "--output", updated, *more) == 0

    updated = shop.root / updated
    (shop.root / "stock.csv").write_text("item_id,available\n9,false\n")
    update("u77,1,NOW\nann,2,NOW\n", "--items", shop.root / "stock.csv")
    assert run("forget", shop.root / named, "--user", "u77") == 0 and holders(updated, "u77") == []
    update("u77,3,NOW\nbob,4,NOW\n")
    model = rulerec.load(updated)
    assert holders(updated, "u77") == []
    assert [*model.history("ann")["item_id"], *model.history("bob")["item_id"]] == ["2", "4"]
    assert "9" not in set(model.recommend("ann", k=96)["item_id"])


def test_what_they_browsed_and_returned_is_forgotten_too(tmp_path):
    rows = [(f"u{user}", f"i{(user + n) % 7}", n, "purchase", 1) for user in range(70, 80) for n in range(4)]
    rows += [("u77", "i6", 5, "view", 1), ("u70", "i6", 5, "view", 1), ("lurker", "i2", 5, "view", 1)]
    rows += [("u77", "i0", 6, "purchase", -1)]
    orders = pd.DataFrame(rows, columns=["user_id", "item_id", "timestamp", "event", "quantity"])
    dataset = rulerec.Dataset.from_frames(orders.assign(timestamp=LAST_TIME + DAY * orders["timestamp"]))
    model = rulerec.fit(dataset, rulerec.Settings(model="ease", training={"variant": "none", "search": False}))
    assert len(model.data.browsing) == 3 and "u77" in set(model.data.returns["user_id"])
    model.save(tmp_path / "model")
    assert run("forget", tmp_path, "--user", "u77", "lurker") == 0
    assert holders(tmp_path, "u77") == holders(tmp_path, "lurker") == []
    assert list(rulerec.load(tmp_path / "model").data.dataset().browsing["user_id"]) == ["u70"]
