"""Shops with no next order to learn from, and a task that the package does not have."""

import sys

import pytest

import rulerec
from rulerec import tasks
from tests.shops import BRIEF, order_lines, rerun, terms_of

FIFTH = """
from rulerec.tasks.next_order import NextOrder
from rulerec.tasks.task import Task


class LastItem(NextOrder):
    name = "last_item"
    place = 4
    title = "The order after the last"
    baselines = Task.baselines

    def pose(self, snapshot, draw):
        posed = super().pose(snapshot, draw)
        return posed._replace(queries=posed.queries[:1])


TASK = LastItem()
"""


@pytest.mark.parametrize("shop", ["one order each", "all guests", "a till"])
def test_a_shop_where_nobody_came_back_is_trained_and_measured(shop):
    rows = order_lines(lambda rng, customer, *_: [customer % 20, customer % 20 ^ 1, rng.integers(20)], 400, orders=1)
    rows = {"one order each": rows, "all guests": rows.assign(user_id=""), "a till": rows.drop(columns="user_id")}[shop]
    run = rulerec.Run(rulerec.Dataset.from_frames(rows), BRIEF)
    metrics = run.evaluation.metrics
    assert metrics["verdict"].startswith("The next order was not measured: no customer has a second order")
    assert "Carts score NDCG@10" in metrics["verdict"]
    for task in ("cart", "complement"):
        assert metrics["tasks"][task]["ndcg@10_gain_over"]["bestsellers"]["low"] > 0
        assert terms_of(run.trained.model, task)["popularity_power"].any()  # a first guess has none
    assert run.split.by_time
    if shop != "a till":  # whose orders are read as its customers
        assert run.recommendations.lists["user_id"].nunique() == (0 if shop == "all guests" else 400)
    assert run.trained.model.recommend(cart=["i004"], k=1)["item_id"].item() == "i005"


def test_one_new_file_adds_a_task_that_is_trained_stored_and_measured(dated_run, tmp_path, monkeypatch):
    (tmp_path / "last_item.py").write_text(FIFTH)
    monkeypatch.setattr(tasks, "__path__", [*tasks.__path__, str(tmp_path)])
    found = {"__name__": tasks.__name__, "__path__": tasks.__path__}
    exec(tasks.__loader__.get_code(tasks.__name__), found)  # the package's own search, as at the next start
    del sys.modules["rulerec.tasks.last_item"]
    assert [*found["TASKS"]] == [*tasks.TASKS, "last_item"]
    monkeypatch.setitem(tasks.TASKS, "last_item", found["TASKS"]["last_item"])

    run = rerun(dated_run, {})
    run.trained.model.save(tmp_path / "model")
    learned = terms_of(rulerec.load(tmp_path / "model"), "last_item")
    assert learned["popularity_power"].any() and learned.equals(terms_of(run.trained.model, "last_item"))
    assert run.evaluation.metrics["tasks"]["last_item"]["ndcg@10_gain_over"]["bestsellers"]["mean"] > 0
    assert run.recommendations.rules["used_for"].str.contains("last_item").any()
