from dataclasses import replace
from functools import reduce

import numpy as np
import pytest
import torch

from rulerec.data.histories import Histories
from tests.backbones.logic.training import RING, baskets, ring, scores_of, trained


def ncr(epochs=0, interactions=None, **options):
    changes = {"model": "ncr", "ncr": options, "training": {"dimensions": 16}}
    return trained(changes, epochs, interactions=ring() if interactions is None else interactions)


def history(items, liked=None, ratings=None):
    """User 0 with these events."""
    row = replace(Histories.of_visitors([items], RING), users=np.array([0]))
    return replace(row, liked=np.array(liked or row.liked, bool), ratings=np.array(ratings or row.ratings, np.float32))


@pytest.mark.parametrize("clause", ["horn", "equivalent", "reversed"])
def test_the_score_is_the_truth_of_the_clause_over_the_latest_events(clause):
    model, _ = ncr(clause=clause, premises=3)
    not_ = model.logic.not_
    and_ = model.logic.and_
    or_ = model.logic.or_
    a, b, c, candidate = (
        model.encode(model.user_vectors.weight[0], model.item_vectors.weight[i]) for i in (4, 9, 2, 7)
    )
    premises = [a, not_(b), c]
    expected = {
        "horn": or_(reduce(or_, map(not_, premises)), candidate),
        "equivalent": or_(not_(reduce(and_, premises)), candidate),
        "reversed": or_(not_(candidate), reduce(and_, premises)),
    }[clause]
    truth = 10 * torch.cosine_similarity(expected, model.logic.true, dim=0).item()
    assert scores_of(model, history([1, 4, 9, 2], [1, 1, 0, 1]))[0, 7] == pytest.approx(truth, abs=1e-5)


@pytest.mark.parametrize(
    ("feedback", "top", "rating", "negated"),
    [("explicit", 5, 3, True), ("explicit", 5, 4, False), ("implicit", 5, 1, False), ("explicit", 1, 1, False)],
)
def test_a_low_rating_negates_a_premise_under_explicit_feedback(feedback, top, rating, negated):
    model, _ = ncr(interactions=ring().assign(rating=top), feedback=feedback)
    rated, liked = scores_of(model, history([3], ratings=[rating])), scores_of(model, history([3]))
    assert np.array_equal(rated, liked) != negated
    assert np.array_equal(rated, scores_of(model, history([3], liked=[0]))) == (negated or feedback == "implicit")


def test_premises_are_shuffled_only_in_training_and_padding_never_joins_them():
    model, _ = ncr()
    asked = Histories.of_visitors([[1, 2, 3], [4]], RING)
    fixed = scores_of(model, asked)
    assert np.array_equal(scores_of(model, asked), fixed)
    shuffled = [scores_of(model.train(), asked) for _ in range(60)]
    assert len({scores[0].tobytes() for scores in shuffled}) == 6
    assert all(np.array_equal(scores[1], fixed[1]) for scores in shuffled)


def test_the_premises_of_a_training_purchase_are_the_latest_events_of_earlier_orders(monkeypatch):
    model, histories = ncr(interactions=baskets(), premises=3)
    seen = []
    reason = model.reason

    def spy(users, histories, premises, items):
        for user, events, real, target in zip(
            users, premises.of(histories.items), premises.real, items[:, 0].tolist(), strict=True
        ):
            row = (model.user_vectors.weight == user).all(dim=1).nonzero().item()
            seen.append((row, events[real].tolist(), target))
        return reason(users, histories, premises, items)

    monkeypatch.setattr(model, "reason", spy)
    list(model.losses(np.random.default_rng(0)))
    expected = [
        (row, histories.items[(histories.rows == row) & (histories.orders < order)][-3:].tolist(), item)
        for row, order, item in zip(histories.rows, histories.orders, histories.items, strict=True)
    ]
    assert sorted(seen) == sorted(expected)


def test_it_learns_what_comes_next_and_the_regularisers_teach_the_laws():
    held = {}
    for weight in (0, 10):
        model, histories = ncr(epochs=6, premises=1, logic_weight=weight)
        events = np.flatnonzero(histories.liked)
        vectors = torch.cat(model.examples(events, events, histories.items[::-1])[1], dim=1)
        held[weight] = np.mean([cosine.item() for cosine in model.logic.laws(vectors).values()])
        scores = scores_of(model, Histories.of_visitors(np.arange(RING)[:, None], RING))
        ahead, opposite = (np.roll(scores, -step, axis=1).diagonal() for step in (1, RING // 2))
        assert (ahead > opposite).mean() > 0.9
    assert held[10] > 0.7 > 0.3 > held[0]
    assert torch.equal(model.logic.true, ncr()[0].logic.true)
