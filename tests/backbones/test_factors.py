"""Someone else's model as the base."""

import numpy as np
import pandas as pd
import pytest

import rulerec
from tests.shops import rerun

SVD = """
import numpy as np


def svd(purchases):
    users, strengths, items = np.linalg.svd(purchases.toarray(), full_matrices=False)
    return users[:, :10] * strengths[:10], items[:10].T
"""


def run_with(shop_run, function):
    run = rerun(shop_run, {"model": "factors"}, "tuned")
    run.factors = function
    return run


def test_the_function_sees_no_test_row_and_its_last_vectors_are_the_stored_base(shop_run, tmp_path):
    calls = []

    def svd(purchases):
        users, strengths, items = np.linalg.svd(purchases.toarray(), full_matrices=False)
        calls.append((purchases.copy(), users[:, :10] * strengths[:10], items[:10].T))
        purchases.data[:] = 0  # its own copy
        return calls[-1][1:]

    model = rulerec.fit(shop_run.dataset, shop_run.settings, factors=svd)
    assert not any(purchases.multiply(shop_run.split.test.bought).sum() for purchases, *_ in calls)
    assert [calls[0][0].sum(), calls[-1][0].sum()] == [150 * 4, 150 * 5]
    assert model.rules["share"].sum() == pytest.approx(1)

    model.save(tmp_path / "model")
    loaded = rulerec.load(tmp_path / "model")
    pd.testing.assert_frame_equal(loaded.recommend(), model.recommend())
    _, users, items = calls[-1]
    np.testing.assert_allclose(loaded.snapshot.base.scores(loaded.histories, np.arange(64)), users @ items.T, atol=1e-5)
    visitor = loaded.recommend(history=["i003", "i013"], k=3)
    assert all(item.endswith("3") for item in visitor["item_id"])  # their brand


def test_a_setting_names_a_function_in_a_file_which_loading_does_not_need(shop_run, tmp_path):
    (tmp_path / "mine.py").write_text(SVD)
    run = rerun(shop_run, {"model": f"{tmp_path / 'mine.py'}:svd", "training": {"variant": "none"}}, "tuned")
    run.trained.model.save(tmp_path / "model")
    (tmp_path / "mine.py").unlink()
    assert rulerec.load(tmp_path / "model").snapshot.backbone.item_vectors.shape == (64, 10)
    with pytest.raises(rulerec.InputError, match="names no function"):
        _ = rerun(run, {}, "tuned").trained


@pytest.mark.parametrize(
    "returned", [(np.ones((64, 2)), np.ones((150, 2))), (np.ones((150, 2)), np.full((64, 2), np.nan)), None]
)
def test_vectors_that_do_not_fit_are_refused(shop_run, returned):
    with pytest.raises(rulerec.InputError, match="two finite arrays"):
        _ = run_with(shop_run, lambda purchases: returned).trained
