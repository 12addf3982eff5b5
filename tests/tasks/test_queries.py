"""Carts and pages that are cut from held-out rows."""

import numpy as np

from rulerec.tasks import TASKS, cart
from rulerec.tasks.task import Draw
from tests.rules.graphs import histories_of, snapshot_of


def test_the_carts_of_a_very_long_history_are_asked_as_a_visitor_s(monkeypatch):
    monkeypatch.setattr(cart, "LONGEST_HISTORY", 10)
    known = histories_of([(0, item, 0) for item in range(11)] + [(1, item, 0) for item in range(10)], 2, 30)
    later = histories_of([(user, item, order) for user in (0, 1) for item in (20, 21) for order in range(1, 21)], 2, 30)
    (queries,) = TASKS["cart"].pose(snapshot_of(None, known), Draw(later, 100, True, np.random.default_rng(0))).queries
    asked = queries.histories
    assert len(asked) == 40 and set(asked.users) == {-1, 1}
    assert np.array_equal(asked.lengths, np.where(asked.users == 1, 11, 1))
