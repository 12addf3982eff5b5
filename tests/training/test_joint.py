"""One optimisation of `O_rec + lambda * O_rule` sets the published backbone and the published `w`."""

import copy
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
import torch

import rulerec
from rulerec.data.splits import TRAIN, VALID
from rulerec.graph.evidence import with_events
from rulerec.backbones.frozen import BaseScores
from rulerec.rules.signals import SIGNALS, VIEWED, VIEWS_TREND
from rulerec.rules.terms import VIEWS, TermFeatures
from rulerec.training import candidates
from rulerec.training.hyperparameters import JOINT
from rulerec.training.joint import JointObjective, PaperObjective
from rulerec.backbones.loop import Fit
from rulerec.training.losses import PairLoss
from rulerec.training.tuning import backbone_inputs
from tests.shops import BRIEF, QUICK, every_edge, order_lines, rerun

OF_PURCHASES = [signal for signal in SIGNALS if signal not in (*VIEWED, VIEWS_TREND)]


class Watched(NamedTuple):
    run: rulerec.Run
    starts: list[JointObjective]
    """Each joint fit before its first step."""
    ends: list[JointObjective]
    """And after its last."""


def watched(run):
    seen = Watched(run, [], [])
    real_run = Fit.run

    def watching(fit, *arguments):
        is_joint = isinstance(fit.model, JointObjective) and fit.model.backbone is not None
        seen.starts.extend([copy.deepcopy(fit.model)] * is_joint)
        curve = real_run(fit, *arguments)
        seen.ends.extend([copy.deepcopy(fit.model)] * is_joint)
        return curve

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Fit, "run", watching)
        _ = run.trained
    return seen


@pytest.fixture(scope="module")
def given(shop_run):
    return watched(rerun(shop_run, {"training": {"rule_loss_weight": 5.0}}))


@pytest.fixture(scope="module")
def by_time(dated_run, tmp_path_factory):
    """With every signal of purchases, and every relation of the orders in every view of them."""
    views = [view for view in VIEWS if view != "viewed"]
    rules = [f"{rule},{view}" for rule in ("next", "same_order", "^bought/bought", "brand/^brand") for view in views]
    path = tmp_path_factory.mktemp("rules") / "rules.csv"
    path.write_text("\n".join(["rule,view", *rules, *(f"{signal}," for signal in OF_PURCHASES)]))
    return watched(rerun(dated_run, {}, "features", path))


def assert_is_the_result_of(model, start, end):
    rules = model.scorer.rules
    fitted = end.weights["next_order"].fitted(rules)
    base_weight, weights = fitted.base_weight, fitted.known
    size = len(weights.weight)
    assert rules.base_weight == max(
        base_weight, JOINT.least_base_weight_by_time / end.examples["next_order"].base_spread
    )
    np.testing.assert_array_equal(np.array(rules.known)[:, :size], weights)
    assert not rules.known.weight[size:].any()  # the terms for new items alone
    np.testing.assert_equal(model.scorer.backbone.arrays(), end.backbone.frozen().arrays())
    assert not torch.equal(start.weights["next_order"].weights, end.weights["next_order"].weights)
    assert not torch.equal(start.backbone.item_vectors, end.backbone.item_vectors)


def test_with_a_given_split_the_published_model_is_the_joint_fit_s(given):
    assert len(given.ends) == 1
    assert_is_the_result_of(given.run.trained.model, given.starts[0], given.ends[0])


def test_without_one_it_is_that_of_the_joint_fit_on_every_row(by_time):
    trained = by_time.run.trained
    assert_is_the_result_of(trained.measured, by_time.starts[0], by_time.ends[0])
    assert_is_the_result_of(trained.model, by_time.starts[-1], by_time.ends[-1])
    assert len(by_time.ends[-1].backbone.histories.items) == len(by_time.run.dataset.interactions)
    assert len(trained.measured.data.events) < len(trained.model.data.events) == len(by_time.run.dataset.interactions)


def test_the_lambda_on_record_is_the_one_used(given, by_time, shop_run):
    assert given.run.trained.record["lambda"] == given.ends[0].rule_loss_weight == 5.0
    assert {end.rule_loss_weight for end in by_time.ends} == {by_time.run.trained.record["lambda"]}
    weights = [run.trained.model.scorer.rules.known.weight for run in (given.run, shop_run)]
    assert not np.array_equal(*weights)


def test_lambda_is_above_zero_by_default(shop_run):
    assert rerun(shop_run, {"training": {"rule_loss_weight": None, "epochs": 1}}).trained.record["lambda"] > 0


def test_the_joint_fit_goes_on_from_the_tuned_backbone(given):
    torch.testing.assert_close(given.starts[0].backbone.state_dict(), given.run.tuned.weights, rtol=0, atol=0)


def first_gradient(model, parameter):
    rng = np.random.default_rng(0)
    # A backbone alone gets the stream that it would get in a joint fit.
    stream = rng if isinstance(model, JointObjective) else rng.spawn(1)[0]
    return torch.autograd.grad(next(model.losses(stream)), parameter)[0].to_dense()


@pytest.fixture(scope="module")
def paper(shop_run, tmp_path_factory):
    path = tmp_path_factory.mktemp("paper") / "rules.csv"
    path.write_text("rule\nbrand/^brand\ncolour/^colour")
    return watched(rerun(shop_run, {"preset": "paper"}, "mined", path))


def test_the_paper_s_objective_has_one_w_and_the_live_backbone(paper):
    objective = paper.ends[0]
    assert isinstance(objective, PaperObjective) and [*objective.weights] == ["next_order"]
    examples = objective.examples["next_order"]
    live = objective.backbone.frozen().scores(examples.histories, examples.items.clip(0))
    np.testing.assert_allclose(objective.base_scores("next_order", np.arange(len(examples))).detach(), live, atol=1e-5)
    assert not np.allclose(examples.base, live, atol=1e-3)
    sheet = paper.run.recommendations.rules
    for task in ("cart", "complement", "alternative"):
        assert sheet[f"{task}_weight"].tolist() == sheet["coefficient"].tolist()


@pytest.mark.parametrize("selection", [{}, *({"soft": True, "method": m} for m in ("chi_square", "linear", "sigmoid"))])
def test_each_term_of_the_paper_s_loss_moves_the_one_weight_vector(paper, selection):
    run = paper.run
    scorer = run.trained.model.scorer
    objective = copy.deepcopy(paper.starts[0])
    weights = objective.weights["next_order"].weights
    settings = QUICK.changed({"selection": selection}).selection
    terms = scorer.rules.terms[: len(weights)]
    objective.pair_loss = PairLoss(terms, run.selected.table, run.features, scorer.log_popularity, settings)

    def gradient(rule_loss_weight):
        objective.rule_loss_weight = rule_loss_weight
        return first_gradient(objective, weights)

    recommending, both, doubled = map(gradient, (0, 1, 2))
    assert recommending.abs().max() > 1e-5
    assert (both - recommending).abs().max() > 1e-5
    torch.testing.assert_close(doubled - both, both - recommending, atol=1e-6, rtol=1e-3)


def test_the_whole_score_s_gradient_reaches_the_backbone_under_multi_but_not_two(given, shop_run):
    two = watched(rerun(shop_run, {"training": {"variant": "two"}}))
    for objective, reaches in ((given.starts[0], True), (two.starts[0], False)):
        vectors = objective.backbone.item_vectors
        assert torch.equal(first_gradient(objective, vectors), first_gradient(objective.backbone, vectors)) != reaches

    rules = two.run.trained.model.scorer.rules
    assert two.run.trained.record["lambda"] == two.ends[0].rule_loss_weight == 0
    assert rules.terms[rules.known.weight.argmax()].name == "brand/^brand"


@pytest.mark.parametrize("part", [TRAIN, VALID], ids=["validation", "test"])
def test_held_out_purchases_are_in_no_feature_view_trend_or_base_score(by_time, part):
    run = by_time.run
    held_out = by_time.starts[part].examples["next_order"]
    rows = slice(len(by_time.starts[0].examples["next_order"]) if part == VALID else 0, None)
    users = held_out.histories.users[rows]
    items = held_out.items[rows]
    before = run.split.everything.keep((run.split.events["part"] <= part).to_numpy())
    terms = run.trained.model.scorer.rules.terms[: held_out.features.shape[2]]

    features = TermFeatures(with_events(run.graph, before, 3), before, terms, False).of(before.take(users), items)
    assert len(terms) == 12 + len(OF_PURCHASES) and features.any(axis=(0, 1)).all()
    np.testing.assert_allclose(held_out.features[rows], features, atol=1e-5)
    np.testing.assert_allclose(held_out.log_popularity[rows], np.log1p(before.popularity)[items], atol=1e-5)

    earlier = run.tuned.backbone(backbone_inputs(run.dataset, run.split), run.settings)
    earlier = by_time.ends[0].backbone if part == VALID else earlier
    base = BaseScores(earlier.frozen(), before.popularity >= 3, len(before))
    np.testing.assert_allclose(held_out.base[rows], base.scores(before.take(users), items.clip(0)), atol=1e-5)


def test_each_month_of_a_long_window_is_predicted_from_the_rows_before_it(monkeypatch):
    cuts = []
    real_candidates = candidates.find_candidates

    def watching(*arguments):
        found = real_candidates(*arguments)
        cuts.extend([found] * (found.scorer.rules.task == "next_order"))
        return found

    monkeypatch.setattr(candidates, "find_candidates", watching)
    rows = order_lines(lambda rng, *_: rng.choice(20, 2), customers=60, days=900)
    run = rulerec.Run(rulerec.Dataset.from_frames(rows), BRIEF)
    assert run.trained and len(cuts) > 2
    for scorer, protocol, _ in cuts:
        known = scorer.histories
        assert protocol.histories.last_time <= known.last_time < protocol.relevant.times.min()
        pd.testing.assert_frame_equal(every_edge(scorer.walked_graph), every_edge(with_events(run.graph, known, 3)))
