"""What a shop with many lines does without. The limit is lowered here, so that a small shop counts as large."""

from dataclasses import replace

import pytest

import rulerec
from rulerec.training import candidates, fitting, tuning
from rulerec.training.hyperparameters import CANDIDATES, LARGE_SHOP
from tests.shops import QUICK, dated_frames


@pytest.fixture(scope="module")
def large():
    with pytest.MonkeyPatch.context() as patch:
        for module in (candidates, fitting, tuning):
            patch.setattr(module, "LARGE_SHOP", replace(LARGE_SHOP, lines=0, most_buyers=5))
        settings = QUICK.changed({"training": {"l2": None, "search": True}})
        run = rulerec.Run(rulerec.Dataset.from_frames(**dated_frames()), settings)
        assert run.trained
        yield run


def test_it_tries_one_l2_and_still_beats_the_bestsellers(large):
    assert len(large.tuned.curves) == 1
    assert large.evaluation.metrics["ndcg@10_gain_over"]["recent_bestsellers"]["low"] > 0


def test_the_bound_on_buyers_outlasts_saving(large, tmp_path):
    large.trained.model.save(tmp_path / "model")
    loaded = rulerec.load(tmp_path / "model")
    assert loaded.scorer.walked_graph.most_buyers == 5
    assert loaded.recommend().equals(large.trained.model.recommend())


def test_it_asks_about_the_first_part_of_a_window_alone(large, monkeypatch):
    monkeypatch.setattr(candidates, "CANDIDATES", replace(CANDIDATES, days_per_cut=2))
    split = large.split
    scorer = candidates.knowing(large.trained.measured.scorer, split.train)
    window = candidates.HeldOut("", split.valid, split.train_and_valid, by_time=True, repeats=True)
    (part,) = candidates.for_next_order(scorer, window, 0)
    assert split.train.last_time < part.queries.relevant.last_time < split.valid.times.mean()
