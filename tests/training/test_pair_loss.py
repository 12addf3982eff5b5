"""The paper's rule-learning loss, against scikit-learn."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import special
from sklearn import metrics

from rulerec.rules.features import PairFeatures
from rulerec.rules.terms import Term
from rulerec.rules.weights import CONTEXT, Weights
from rulerec.settings.method import SelectionSettings
from rulerec.training.losses import TrainableWeights
from rulerec.training.paper import PairLoss


class EveryRow:
    """In place of a random generator, so that the batch is all the pairs."""

    def choice(self, rows, _):
        return rows


@pytest.mark.parametrize("method", ["sigmoid", "linear"])
def test_it_is_the_mean_of_each_association_s_loss_over_its_own_rules(method):
    rng = np.random.default_rng(0)
    names = ["a/^a", "b/^b", "c/^c"]
    x = rng.random((40, 3)).astype(np.float32)
    pairs = pd.DataFrame({"association": ["viewed", "paired"] * 20, "target": 0, "label": rng.random(40) < 0.5})
    selected = pd.DataFrame({"rule": names, "tasks": [["viewed"], ["viewed", "paired"], ["paired"]]})
    terms = [*map(Term, names)]
    weights = Weights.of(terms, weight=[0.3, 0.9, 0.5], scale=[0.5, 1, 2])
    examples = SimpleNamespace(context=np.zeros((1, len(CONTEXT))), log_popularity=np.zeros(1), is_label=[True])
    trainable = TrainableWeights(weights, examples, np.ones(3, bool))
    features = PairFeatures(pairs, pd.DataFrame(x, columns=names))
    loss = PairLoss(terms, selected, features, np.zeros(1, np.float32), SelectionSettings(method=method))

    expected = []
    for association, reads in {"viewed": [1, 1, 0], "paired": [0, 1, 1]}.items():
        rows = pairs["association"] == association
        z = np.log1p(x[rows] / weights["scale"]) @ (weights["weight"] * reads)
        labels = pairs["label"][rows]
        is_linear = method == "linear"
        expected.append(
            metrics.mean_squared_error(labels, z) if is_linear else metrics.log_loss(labels, special.expit(z))
        )
    assert loss(trainable, EveryRow()).item() == pytest.approx(np.mean(expected), 1e-5)
