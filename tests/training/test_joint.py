"""One optimisation of `O_rec + lambda * O_rule` sets the published backbone and the published `w`."""

import copy
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
import torch

import rulerec
from rulerec.backbones.loop import Fit
from rulerec.data.histories import Histories
from rulerec.rules.signals import SIGNALS
from rulerec.rules.snapshot import Snapshot
from rulerec.rules.term_features import TermFeatures
from rulerec.rules.terms import BACKBONE, VIEWS
from rulerec.training.examples import Examples
from rulerec.training.fitting import Training
from rulerec.training.joint import JointObjective
from rulerec.training.paper import PairLoss, PaperObjective
from tests.shops import QUICK, rerun, terms_of

OF_PURCHASES = [signal for signal, needs in SIGNALS.items() if "browsing" not in needs]


class Watched(NamedTuple):
    run: rulerec.Run
    starts: list[JointObjective]
    """Each joint fit before its first step."""
    ends: list[JointObjective]
    """And after its last."""
    folds: list
    """For the next order: the labels' rows, the terms, the examples, and the last moment that the backbone had met."""


def watched(run):
    seen = Watched(run, [], [], [])
    real_run = Fit.run
    real_examples = Training.examples_of
    met = [-np.inf]

    def fitting(fit, *arguments):
        is_joint = fit.curve.name.startswith("joint")
        seen.starts.extend([copy.deepcopy(fit.model)] if is_joint else [])
        curve = real_run(fit, *arguments)
        seen.ends.extend([copy.deepcopy(fit.model)] if is_joint else [])
        backbone = getattr(fit.model, "backbone", fit.model)
        met.extend([] if backbone is None else [backbone.histories.last_time])
        return curve

    def posing(training, task, snapshot, future, most):
        found = real_examples(training, task, snapshot, future, most)
        if task == "next_order":
            seen.folds.append((future, training.weights[task], Examples.joined(found), max(met)))
        return found

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Fit, "run", fitting)
        patch.setattr(Training, "examples_of", posing)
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
    """The model must give the scores that the optimiser's own parameters give, in torch, after its last step."""
    histories = model.histories.take(np.flatnonzero(model.histories.lengths))
    items = np.tile(np.flatnonzero(model.snapshot.base.is_widely_bought), (len(histories), 1))
    scorer = model.reasons().scorer
    first, last = (objective.weights["next_order"] for objective in (start, end))
    features = TermFeatures(model.snapshot, last.start, skips_bought=True).of(histories, items)
    context = scorer.context(histories).clip(last.context_range[0], last.context_range[2])
    inputs = torch.tensor(features), torch.tensor(model.histories.log_popularity[items]), context
    scores = scorer.parts(histories, items).sum(axis=2)
    is_selling = ~model.snapshot.signals.has_stopped[items]
    np.testing.assert_allclose(scores[is_selling], last(*inputs).detach()[is_selling], rtol=1e-4, atol=1e-4)
    assert not np.allclose(scores[is_selling], first(*inputs).detach()[is_selling], atol=1e-2)

    live = end.backbone.score(model.snapshot.base.shown(histories), torch.tensor(items)).detach()
    np.testing.assert_allclose(model.snapshot.base.scores(histories, items), live, rtol=1e-4, atol=1e-4)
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
    weights = [terms_of(run.trained.model)["weight"] for run in (given.run, shop_run)]
    assert not np.array_equal(*weights)


def test_lambda_is_above_zero_by_default(shop_run):
    assert rerun(shop_run, {"training": {"rule_loss_weight": None, "epochs": 1}}).trained.record["lambda"] > 0


def test_with_one_fold_the_joint_fit_goes_on_from_the_tuned_backbone(paper):
    torch.testing.assert_close(paper.starts[0].backbone.state_dict(), paper.run.tuned.weights, rtol=0, atol=0)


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
    stored = torch.tensor(examples.features[..., objective.weights["next_order"].start.terms.index(BACKBONE)])
    used = stored + objective.live_change(objective.live_scores(np.arange(len(examples))), stored)
    np.testing.assert_allclose(used.detach(), live, atol=1e-5)
    assert not np.allclose(stored[examples.items >= 0], live[examples.items >= 0], atol=1e-3)
    model = paper.run.trained.model
    pd.testing.assert_frame_equal(terms_of(model, "cart"), terms_of(model))


@pytest.mark.parametrize("selection", [{}, *({"soft": True, "method": m} for m in ("chi_square", "linear", "sigmoid"))])
def test_each_term_of_the_paper_s_loss_moves_the_one_weight_vector(paper, selection):
    run = paper.run
    objective = copy.deepcopy(paper.starts[0])
    weights = objective.weights["next_order"]
    settings = QUICK.changed({"selection": selection}).selection
    log_popularity = run.split.train.log_popularity
    objective.pair_loss = PairLoss(weights.start.terms, run.selected.table, run.features, log_popularity, settings)

    def gradient(rule_loss_weight):
        objective.rule_loss_weight = rule_loss_weight
        return first_gradient(objective, weights.values)[0, weights.start.are("rule")]

    recommending, both, doubled = map(gradient, (0, 1, 2))
    assert recommending.abs().max() > 1e-5
    assert (both - recommending).abs().max() > 1e-5
    torch.testing.assert_close(doubled - both, both - recommending, atol=1e-6, rtol=1e-3)


def test_the_whole_score_s_gradient_reaches_the_backbone_under_multi_but_not_two(given, shop_run):
    two = watched(rerun(shop_run, {"training": {"variant": "two"}}))
    for objective, reaches in ((given.starts[0], True), (two.starts[0], False)):
        vectors = objective.backbone.item_vectors
        assert torch.equal(first_gradient(objective, vectors), first_gradient(objective.backbone, vectors)) != reaches

    assert two.run.trained.record["lambda"] == two.ends[0].rule_loss_weight == 0
    assert terms_of(two.run.trained.model).groupby("name")["weight"].sum().idxmax() == "brand/^brand"


def test_a_fold_s_labels_are_in_no_feature_view_trend_or_base_score(by_time):
    run = by_time.run
    events = run.split.events
    assert len(by_time.folds) > 2 and len(by_time.folds[0][1]) == 2 + 12 + len(OF_PURCHASES)
    for future, weights, examples, met_until in by_time.folds:
        cut = future.times.min()
        assert examples.histories.last_time < cut and not met_until >= cut
        before = Histories.of_users(events[events["timestamp"] < cut], len(run.split.users), len(run.split.items))
        snapshot = Snapshot(before, None, run.graph, run.trained.model.snapshot.backbone, len(before), 3, 3)
        features = TermFeatures(snapshot.as_of(before), weights, True).of(examples.histories, examples.items)
        is_counted = [term != BACKBONE for term in weights.terms]
        np.testing.assert_allclose(examples.features[..., is_counted], features[..., is_counted], atol=1e-5)
        np.testing.assert_allclose(examples.log_popularity, np.log1p(before.popularity)[examples.items], atol=1e-5)
        used = features.any(axis=(0, 1))
        assert {term.name for term, is_used in zip(weights.terms, used, strict=True) if not is_used} <= {
            "trend:last_year"
        }
