"""What every model in the registry must do."""

from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest
import torch

import rulerec
from rulerec.settings import MODELS
from tests.shops import BRIEF, shop_frames

CASES = [{"model": name} for name in MODELS]
CASES += [{"model": name, "training": {"variant": "multi"}} for name, rules in MODELS.items() if rules == "optional"]
PRIVATE = "nickname"


def frames_of_the_shop():
    frames = shop_frames(users=40)
    frames["users"]["known_as"] = PRIVATE + frames["users"]["user_id"]
    return frames


@pytest.fixture(scope="module", params=CASES, ids=lambda case: case["model"] + "+rules" * ("training" in case))
def run(request):
    return rulerec.Run(rulerec.Dataset.from_frames(**frames_of_the_shop()), BRIEF.changed(request.param))


@pytest.fixture
def model(run):
    return run.trained.model


@contextmanager
def untouched_torch_seed():
    before = torch.manual_seed(12345).get_state()
    yield
    assert torch.equal(torch.get_rng_state(), before)


def test_lists_are_ranked_and_hold_nothing_bought(run):
    lists = run.recommendations.lists
    assert (lists.groupby("user_id")["rank"].agg(tuple) == tuple(range(1, 11))).all()
    assert lists.groupby("user_id")["score"].is_monotonic_decreasing.all()
    assert lists.merge(run.dataset.interactions.query("split != 'test'"), on=["user_id", "item_id"]).empty
    assert lists["reason"].str.endswith(".").all()


def test_an_explanation_adds_up_to_the_score_that_ranked_any_item(model):
    for asker in ({"user": "u007"}, {"user": None, "history": ["i001", "i011"]}):
        lists = model.recommend(asker["user"], k=100, history=asker.get("history"), repeats=True)
        assert len(lists) == 64
        for row in lists[::4].itertuples():
            why = model.explain(item=row.item_id, **asker)
            assert why.base + sum(part.value for part in why.contributions) == pytest.approx(row.score, abs=1e-4)
            assert why.score == pytest.approx(row.score, abs=1e-4)


def test_filters_apply_before_the_top_is_taken(model):
    ranked = model.recommend("u001", k=100)["item_id"].tolist()
    assert model.recommend("u001", k=3, items=ranked[-6:], exclude=ranked[-5:-4])["item_id"].tolist() == [
        ranked[-6],
        ranked[-4],
        ranked[-3],
    ]
    assert model.recommend("u001", items=[]).empty and model.recommend([]).empty


def test_unknown_ids_and_empty_histories(model, run):
    for query, name in [({"users": ["nobody"]}, "nobody"), ({"history": ["x"]}, "x")]:
        with pytest.raises(rulerec.InputError, match=f"Unknown .* '{name}'"):
            model.recommend(**query)
    sales = run.dataset.interactions.query("split != 'test'")["item_id"].value_counts()
    for lists in (model.recommend(history=[]), model.recommend("nobody", unknown="fallback")):
        assert sales[lists["item_id"]].tolist() == sales.head(10).tolist()
        assert lists["reason"].str.contains(r"\d+ customers (?:have )?bought it").all()


def test_a_saved_model_gives_the_same_lists(model, tmp_path):
    model.save(tmp_path / "model")
    with untouched_torch_seed():
        loaded = rulerec.load(tmp_path / "model")
    pd.testing.assert_frame_equal(loaded.recommend(), model.recommend())
    pd.testing.assert_frame_equal(loaded.recommend(history=["i003"]), model.recommend(history=["i003"]))
    pd.testing.assert_frame_equal(loaded.similar("i003"), model.similar("i003"))


def test_nothing_of_the_users_table_is_saved(model, tmp_path):
    model.save(tmp_path / "model")
    for path in (tmp_path / "model").rglob("*.*"):
        text = pd.read_parquet(path).to_csv() if path.suffix == ".parquet" else path.read_text("latin-1")
        assert PRIVATE not in text and "known_as" not in text, path.name


def test_scrambled_test_rows_and_shuffled_input_change_no_list(run):
    rows = run.dataset.interactions.copy()
    test, owned = rows["split"] == "test", rows.groupby("user_id")["item_id"].agg(set)
    rng, items = np.random.default_rng(1), set(run.dataset.items["item_id"])
    rows.loc[test, "item_id"] = [rng.choice(sorted(items - owned[user])) for user in rows["user_id"][test]]
    rows.loc[test, "timestamp"] = rng.integers(1_600_000_000, 1_800_000_000, test.sum())
    frames = {
        name: frame.sample(frac=1, random_state=1)
        for name, frame in (frames_of_the_shop() | {"interactions": rows}).items()
    }
    again = rulerec.Run(rulerec.Dataset.from_frames(**frames), run.settings)
    with untouched_torch_seed():
        lists = again.trained.model.recommend()
    pd.testing.assert_frame_equal(lists, run.trained.model.recommend())


def test_a_catalogue_of_three_and_a_user_who_has_it_all(run):
    rows = pd.DataFrame({"user_id": list("uuuvvw"), "item_id": list("abcaba"), "timestamp": range(6)})
    items = pd.DataFrame({"item_id": list("abc"), "brand": list("xxy")})
    tiny = rulerec.Run(rulerec.Dataset.from_frames(rows, items), run.settings)
    assert tiny.recommendations.lists.groupby("user_id")["item_id"].agg(set).to_dict() == {"v": {"c"}, "w": {"b", "c"}}
    assert tiny.evaluation.metrics["users"] == 2
