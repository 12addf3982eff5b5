"""A baseline's lists, which are found without scoring every item, against those of scoring every item."""

from types import SimpleNamespace

import numpy as np
import pytest

from rulerec.evaluation.baselines import CoPurchase, ItemKnn, plain_baselines
from rulerec.evaluation.metrics import ndcg
from rulerec.ranking.ranker import Ranker
from tests.rules.graphs import histories_of

USERS, ITEMS = 40, 150


def random_rows(rng, lines):
    columns = rng.integers(USERS, size=lines), ITEMS * rng.random(lines) ** 2, rng.integers(4, size=lines)
    events = {(*map(int, event), rng.random() < 0.9) for event in zip(*columns, strict=True)}
    return histories_of(events | {(user, user, 0, True) for user in range(USERS)}, USERS, ITEMS)


@pytest.mark.parametrize("repeats", [False, True, "only"])
@pytest.mark.parametrize("seed", range(3))
def test_the_best_items_are_those_of_the_whole_catalogue(seed, repeats):
    rng = np.random.default_rng(seed)
    known = random_rows(rng, 300).with_browsing(random_rows(rng, 100).purchases)
    asked = known.with_carts(random_rows(rng, 20).purchases)
    relevant = random_rows(rng, 100).purchases
    allowed = rng.random(ITEMS) < 0.8
    baselines = plain_baselines(known, True, {"item_knn": ItemKnn(known), "co_purchase": CoPurchase(known)})
    assert len(baselines) == 5
    for name, baseline in baselines.items():
        quick = Ranker(baseline, 10, allowed, repeats).rank(asked, relevant)
        whole = Ranker(SimpleNamespace(scores=baseline.scores), 10, allowed, repeats).rank(asked, relevant)
        np.testing.assert_allclose(quick.scores, whole.scores, rtol=1e-6, err_msg=name)
        np.testing.assert_allclose(ndcg(quick.items, relevant), ndcg(whole.items, relevant), err_msg=name)
