import numpy as np
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression

import rulerec
from rulerec.rules.selection import fit_weights
from tests.shops import QUICK, rerun, shop_frames


@pytest.mark.parametrize("method", ["chi_square", "linear", "sigmoid"])
def test_each_method_picks_the_planted_rule_first(shop_run, method):
    changes = {"selection": {"method": method, "rules": 1}, "mining": {"through_behaviour": False}}
    assert rerun(shop_run, changes, "mined").selected.table.query("for_known")["rule"].tolist() == ["brand/^brand"]


def test_soft_selection_keeps_every_mined_rule(shop_run):
    run = rerun(shop_run, {"selection": {"soft": True, "rules": 1}}, "selected")
    assert set(run.selected.table.query("for_known")["rule"]) == set(run.mined.table["rule"])


@pytest.mark.parametrize(("skip", "kept"), [(True, 1), (False, 2)])
def test_a_rule_that_repeats_another_is_skipped(skip, kept):
    frames = shop_frames()
    frames["items"]["maker"] = frames["items"]["brand"]
    run = rulerec.Run(rulerec.Dataset.from_frames(**frames), QUICK.changed({"selection": {"skip_redundant": skip}}))
    assert run.selected.table.query("for_known or for_new")["rule"].isin(["brand/^brand", "maker/^maker"]).sum() == kept


def test_weights_equal_scikit_learn_and_are_never_negative():
    rng = np.random.default_rng(0)
    x = rng.random((20_000, 3))
    y = (rng.logistic(size=len(x)) < x @ [2, 1, -2]).astype(float)
    assert fit_weights(x, y, sigmoid=False) == pytest.approx(LinearRegression(positive=True).fit(x, y).coef_, abs=0.01)
    assert fit_weights(x, y, sigmoid=True) == pytest.approx(
        [*LogisticRegression().fit(x[:, :2], y).coef_[0], 0], abs=0.05
    )
