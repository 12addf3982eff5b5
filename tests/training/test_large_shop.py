"""What a shop with many lines does without. The limits are lowered here, so that a small shop counts as large."""

import pytest

import rulerec
from rulerec.data import folds
from rulerec.graph import evidence
from rulerec.training import tuning
from tests.shops import QUICK, dated_frames


@pytest.fixture(scope="module")
def large():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tuning, "MOST_LINES_FOR_TRIALS", 0)
        patch.setattr(folds, "LINES_IN_ALL_FOLDS", 0)
        patch.setattr(evidence, "PURCHASES_WALKED", 0)
        settings = QUICK.changed({"training": {"l2": None, "search": True}})
        run = rulerec.Run(rulerec.Dataset.from_frames(**dated_frames(customers=200)), settings)
        assert run.trained
        yield run


def test_it_tries_one_l2_and_still_beats_the_bestsellers(large):
    assert len(large.tuned.curves) == 1
    assert large.evaluation.metrics["ndcg@10_gain_over"]["recent_bestsellers"]["low"] > 0


def test_the_bound_on_buyers_outlasts_saving(large, tmp_path):
    large.trained.model.save(tmp_path / "model")
    loaded = rulerec.load(tmp_path / "model")
    assert loaded.snapshot.walked_graph.most_buyers == 25 < loaded.histories.popularity.max()
    assert loaded.recommend().equals(large.trained.model.recommend())


def test_it_counts_its_past_once_for_each_window(large):
    assert len(folds.validation_folds(large.split)) == 1
