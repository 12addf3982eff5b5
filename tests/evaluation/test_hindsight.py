import datetime

import numpy as np
import pandas as pd
import pytest
import pytrec_eval

import rulerec
from rulerec.apps.cli import main
from rulerec.evaluation.hindsight import LISTS, score_lists
from rulerec.ingest.readers.lists import read_lists

SINCE = datetime.date(2025, 3, 1)


@pytest.fixture(scope="module")
def orders():
    rng = np.random.default_rng(0)
    days = pd.Timestamp("2025-01-01") + pd.to_timedelta(rng.integers(75, size=700), unit="D")
    rows = {"user_id": rng.integers(90, size=700).astype(str), "item_id": rng.integers(30, size=700).astype(str)}
    return pd.DataFrame(rows).assign(timestamp=days)


@pytest.fixture(scope="module")
def lists():
    """Twelve items each, some of which the shop lacks, for all but ten customers."""
    rng = np.random.default_rng(1)
    rows = [(str(user), str(item), rank) for user in range(80) for rank, item in enumerate(rng.permutation(33)[:12], 1)]
    return pd.DataFrame(rows, columns=["user_id", "item_id", "rank"])


def trec_ndcg(orders, lists):
    later = orders["timestamp"] >= str(SINCE)
    returning = orders[later & orders["user_id"].isin(orders["user_id"][~later])]
    truth = {user: dict.fromkeys(rows["item_id"], 1) for user, rows in returning.groupby("user_id")}
    run = {
        user: dict(zip(rows["item_id"], -rows["rank"] * 1.0, strict=True)) for user, rows in lists.groupby("user_id")
    }
    found = pytrec_eval.RelevanceEvaluator(truth, {"ndcg_cut.10"}).evaluate(run)
    return np.array([found.get(user, {}).get("ndcg_cut_10", 0) for user in truth])


def test_with_no_date_the_test_rows_are_the_answers(orders, lists, shop_run, tmp_path, capsys):
    orders = orders.drop_duplicates(["user_id", "item_id"])
    later = orders["timestamp"] >= str(SINCE)
    marked = orders.assign(split=np.where(later, "test", "train"))[orders["user_id"].isin(orders["user_id"][~later])]
    marked.drop(columns="timestamp").to_csv(tmp_path / "orders.csv", index=False)
    lists.to_csv(tmp_path / "lists.csv", index=False)
    with pytest.raises(SystemExit):
        main(["evaluate", str(tmp_path / "orders.csv"), str(tmp_path / "lists.csv")])
    assert f"{trec_ndcg(orders, lists).mean():.4f}" in capsys.readouterr().out
    with pytest.raises(rulerec.InputError, match="marks no rows as test"):
        score_lists(rulerec.Dataset.from_frames(orders), lists, None, None)
    with pytest.raises(rulerec.InputError, match="may have seen the answers"):
        score_lists(rulerec.Dataset.from_frames(marked), lists, None, shop_run.trained.model)


def test_the_figures_are_trec_evals_and_the_model_is_scored_alike(orders, lists):
    past = rulerec.Dataset.from_frames(orders[orders["timestamp"] < str(SINCE)])
    model = rulerec.fit(past, rulerec.Settings(model="ease", training={"variant": "none", "search": False}))
    found = score_lists(rulerec.Dataset.from_frames(orders), lists, SINCE, model)
    own, models = trec_ndcg(orders, lists), trec_ndcg(orders, model.recommend())
    assert found.customers == len(own) and found.unknown_items == 3 and found.without_a_list[LISTS] > 0
    assert found.figures[LISTS]["ndcg@10"] == pytest.approx(own.mean())
    assert found.figures["model"]["ndcg@10"] == pytest.approx(models.mean())
    gain = found.gains["model"]
    assert gain.mean == pytest.approx((own - models).mean())
    assert gain.high - gain.low == pytest.approx(2 * 1.96 * (own - models).std() / len(own) ** 0.5, rel=0.15)
    with pytest.raises(rulerec.InputError, match="may have seen the answers"):
        score_lists(rulerec.Dataset.from_frames(orders), lists, datetime.date(2025, 2, 28), model)


@pytest.mark.parametrize(
    "saved",
    [
        lambda rows: rows.sample(frac=1, random_state=0).set_axis(["Customer ID", "SKU", "Position"], axis="columns"),
        lambda rows: rows.assign(score=1 / rows["rank"]).drop(columns="rank")[::-1],
        lambda rows: rows.drop(columns="rank").astype({"user_id": float}),
    ],
    ids=["ranks", "scores", "in order"],
)
def test_lists_are_read_however_they_are_ordered(lists, tmp_path, saved):
    saved(lists).to_csv(tmp_path / "lists.csv", index=False, sep=";", decimal="," if "score" in saved(lists) else ".")
    read = read_lists(tmp_path / "lists.csv")
    assert read.groupby("user_id")["item_id"].agg(list).equals(lists.groupby("user_id")["item_id"].agg(list))


@pytest.mark.parametrize(
    ("prefix", "since", "said"), [("", SINCE, None), ("C-", SINCE, "'C-0'"), ("", "2026-01-01", "to 2025-03-16")]
)
def test_the_command_prints_the_table_or_the_cause(orders, lists, tmp_path, capsys, prefix, since, said):
    orders.to_csv(tmp_path / "orders.csv", index=False)
    lists.assign(user_id=prefix + lists["user_id"]).to_csv(tmp_path / "lists.csv", index=False)
    with pytest.raises(SystemExit) as stopped:
        main(["evaluate", str(tmp_path / "orders.csv"), str(tmp_path / "lists.csv"), "--since", str(since)])
    if said:
        assert said in stopped.value.code
    else:
        lines = [line.split() for line in capsys.readouterr().out.splitlines()]
        assert ["your", "lists", f"{trec_ndcg(orders, lists).mean():.4f}"] in [line[:3] for line in lines]
        assert {"buy", "recent", "item-kNN"} <= {line[0] for line in lines}
