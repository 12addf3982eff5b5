from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from rulerec.training.rule_training import RuleTrainer
from rulerec.training.search import BackboneTrainer
from rulerec.training.validation import Validation

import rulerec
from rulerec.model import scorer
from rulerec.model.facts import Facts
from rulerec.training import ease, loop
from rulerec.training.joint import sample_examples
from tests.shops import QUICK, shop, shop_frames


@pytest.fixture(scope="module")
def run():
    return rulerec.Run(shop(), QUICK)


def trainer_for(run, settings=QUICK, checkpoints=None):
    catalogue = Facts.of(run.dataset, run.split.users, None, None).catalogue(len(run.split.items), timed=True)
    return BackboneTrainer(catalogue, settings, checkpoints)


@pytest.mark.parametrize("selection", [{}, *({"soft": True, "method": m} for m in ("chi_square", "linear", "sigmoid"))])
def test_each_term_of_the_loss_moves_the_one_weight_vector(run, selection):
    settings, plain = QUICK.changed({"selection": selection}), trainer_for(run).start(run.split.train, 0.05)
    joint = RuleTrainer(run.graph, run.features, run.selected.table, settings).joint_model(plain, run.split.train)

    def gradients(weight):
        joint.rule_loss_weight = weight
        loss = next(joint.losses(np.random.default_rng(0)))
        return torch.autograd.grad(loss, [joint.rules.weights, joint.backbone.item_vectors])

    (recommending, backbone), (both, _), (doubled, _) = gradients(0), gradients(1), gradients(2)
    assert recommending.abs().max() > 1e-3 and backbone.abs().max() > 1e-4
    assert (both - recommending).abs().max() > 1e-3
    torch.testing.assert_close(doubled - both, both - recommending)


def test_lambda_is_above_zero_by_default(sample_run):
    assert sample_run.trained.record["lambda"] > 0


def test_a_purchase_leaves_the_history_for_its_negatives_too(run):
    contexts, items, usable = sample_examples(run.split.train, 15, np.random.default_rng(0))
    assert (contexts.lengths == 3).all() and not contexts.holds(items[:, :1]).any()
    bought = run.split.train.take(contexts.users).holds(items)
    assert bought[:, 0].all() and (usable[:, 1:] == ~bought[:, 1:]).all()


@pytest.mark.parametrize("model", ["bprmf", "ncf"])
@pytest.mark.parametrize("variant", ["hard", "equal", "selection", "two"])
def test_each_variant_has_its_own_weights(run, model, variant):
    other = rulerec.Run(run.dataset, QUICK.changed({"model": model, "training": {"variant": variant}}))
    rules = other.trained.model.scorer.rules.table.query("for_known")
    if variant == "hard":
        lists = other.trained.model.recommend(history=["i060"], k=64)  # never sold, so only its brand leads on
        assert set(lists["item_id"][:6]) == {f"i0{tens}0" for tens in range(6)}
    elif variant == "equal":
        assert rules["weight"].tolist() == pytest.approx([1 / len(rules)] * len(rules))
    elif variant == "selection":
        assert rules["weight"].tolist() == pytest.approx(rules["selection_weight"].tolist())
    else:
        assert other.trained.record["lambda"] == 0 and rules.loc[rules["weight"].idxmax(), "rule"] == "brand/^brand"


def test_the_paper_preset_has_none_of_the_additions():
    paper = rulerec.Run(shop(), rulerec.Settings(preset="paper", training={"epochs": 2}))
    rules = paper.trained.model.scorer.rules
    assert (rules.concave, rules.indicator, rules.strength) == (False, True, 1)
    assert not rules.table["rule"].str.contains("bought|viewed").any()
    assert (rules.table["scale"] == 1).all() and not rules.table[["tilt", "new_weight"]].any(axis=None)
    assert set(paper.mined.pairs["association"]) == {"also_viewed"}


def test_useless_rules_never_leave_the_model_worse_on_validation(tmp_path):
    (tmp_path / "rules.csv").write_text("rule\ncolour/^colour\n")
    run = rulerec.Run(shop(), QUICK.changed({"model": "ease", "training": {"l2": 20}}), tmp_path / "rules.csv")
    validation = Validation.sample(run.split.train, run.split.valid, 1000, 0)
    plain, *_ = trainer_for(run, run.settings).search(run.split.train, validation)
    fit = RuleTrainer(run.graph, run.features, run.selected.table, run.settings).search(
        plain, run.split.train, validation
    )
    assert validation.ndcg(scorer.Scorer(fit.backbone, run.split.train, run.graph, fit.rules)) >= validation.ndcg(plain)


def test_rules_of_no_strength_still_serve_new_items_and_similar(run):
    model = run.trained.model
    idle = replace(model.scorer, rules=replace(model.scorer.rules, strength=0.0))
    idle = rulerec.Recommender(model.facts, idle, model.settings, timed=True)
    assert not idle.explain(None, "i011", history=["i001"]).contributions
    assert idle.explain(None, "i061", history=["i001"]).contributions
    assert idle.similar("i001", k=1)["item_id"][0].endswith("1")


def test_ease_equals_its_closed_form_and_refuses_a_large_catalogue(run, monkeypatch):
    trainer, x = trainer_for(run, QUICK.changed({"model": "ease"})), run.split.train.bought.toarray()
    inverse = np.linalg.inv(x.T @ x + 5 * np.eye(x.shape[1]))
    expected = x @ (np.eye(x.shape[1]) - inverse / inverse.diagonal())
    np.testing.assert_allclose(trainer.start(run.split.train, 5).scores(run.split.train), expected, atol=1e-4)
    monkeypatch.setattr(ease, "MOST_ITEMS", 50)
    with pytest.raises(rulerec.InputError, match=r"64 items .* use bprmf"):
        trainer.start(run.split.train, 5)


def test_training_stops_early_at_its_best(run):
    backbone, seen = trainer_for(run).start(run.split.train, 0.05), []

    def validate():
        seen.append(backbone.item_vectors.detach().clone())
        return [0.1, 0.3, 0.2, 0.25, 0.9][len(seen) - 1]

    curve = loop.train(backbone, "test", 0, 100, validate)
    assert curve.best == (2 * backbone.validate_every, 0.3) and len(seen) == 2 + backbone.patience
    assert torch.equal(backbone.item_vectors, seen[1])


def test_a_killed_training_resumes_to_the_same_weights(run, tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "SECONDS_BETWEEN_CHECKPOINTS", 0)
    real_epoch, epochs = loop._run_epoch, []

    def dying_epoch(*arguments):
        epochs.append(None)
        if len(epochs) == 4:
            raise KeyboardInterrupt
        return real_epoch(*arguments)

    unbroken, _ = trainer_for(run).fit(run.split.train, "fit", 0.05, 5)
    monkeypatch.setattr(loop, "_run_epoch", dying_epoch)
    with pytest.raises(KeyboardInterrupt):
        trainer_for(run, checkpoints=tmp_path).fit(run.split.train, "fit", 0.05, 5)
    resumed, _ = trainer_for(run, checkpoints=tmp_path).fit(run.split.train, "fit", 0.05, 5)
    assert len(epochs) == 6 and torch.equal(resumed.user_vectors, unbroken.user_vectors)


def test_without_a_split_the_published_model_learns_every_row():
    frames = shop_frames(users=40)
    frames["interactions"] = frames["interactions"].drop(columns="split")
    trained = rulerec.Run(rulerec.Dataset.from_frames(**frames), QUICK).trained
    assert (len(trained.measured.history("u001")), len(trained.model.history("u001"))) == (5, 6)


def test_a_large_catalogue_is_ranked_from_exactly_scored_candidates(run, monkeypatch):
    exact = run.trained.model.recommend(reasons=False)
    for name, value in {
        "LARGEST_EXACT_CATALOGUE": 10,
        "BESTSELLERS": 25,
        "FROM_BESTSELLERS": 5,
        "FROM_RULES": 5,
    }.items():
        monkeypatch.setattr(scorer, name, value)
    both = run.trained.model.recommend(reasons=False).merge(exact, on=["user_id", "item_id"])
    assert 0.7 * len(exact) < len(both) < len(exact)
    allowed = [f"i{item:03}" for item in range(0, 64, 2)]
    for items in (allowed, allowed[:12]):
        lists = run.trained.model.recommend(k=4, items=items, reasons=False)
        assert len(lists) == 4 * 150 and set(lists["item_id"]) <= set(items)
    pd.testing.assert_series_equal(both["score_x"], both["score_y"], check_names=False, atol=1e-4)


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
def test_a_missing_gpu_is_said_clearly(run):
    with pytest.raises(rulerec.InputError, match="no CUDA device"):
        rulerec.fit(run.dataset, QUICK.changed({"device": "cuda"}))
