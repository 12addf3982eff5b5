from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch

import rulerec
from rulerec.ranking import retrieval
from rulerec.backbones.frozen import UserVectors
from rulerec.rules.weights import Weights
from rulerec.backbones import loop
from rulerec.backbones.registry import create_backbone
from rulerec.training.tuning import backbone_inputs
from rulerec.workflow.stages import STAGES
from tests.shops import rerun


def started(run):
    backbone = create_backbone(backbone_inputs(run.dataset, run.split), run.settings, 0.05)
    backbone.prepare(run.split.train, np.random.default_rng(0))
    return backbone


@pytest.fixture(scope="module", params=["bprmf", "ncf"])
def tuned_run(request, shop_run):
    return rerun(shop_run, {"model": request.param, "training": {"epochs": 1}}, "tuned")


@pytest.mark.parametrize("variant", ["hard", "equal", "selection", "two"])
def test_each_variant_has_its_own_weights(tuned_run, variant):
    run = rerun(tuned_run, {"training": {"variant": variant}})
    selected = run.selected.table.set_index("rule").query("for_known")
    weights = run.trained.model.scorer.term_table.groupby("rule")["weight"].sum()
    if variant == "hard":
        lists = run.trained.model.recommend(history=["i060"], k=64)  # never sold, so only its brand leads on
        assert set(lists["item_id"][:6]) == {f"i0{tens}0" for tens in range(6)}
    elif variant == "equal":
        assert weights[selected.index].tolist() == pytest.approx([1 / len(selected)] * len(selected))
    elif variant == "selection":
        assert weights[selected.index].tolist() == pytest.approx(selected["selection_weight"].tolist())
    else:
        assert run.trained.record["lambda"] == 0 and weights.idxmax() == "brand/^brand"


def test_the_paper_preset_has_none_of_the_additions(shop_run):
    paper = rulerec.Run(shop_run.dataset, rulerec.Settings(preset="paper", training={"epochs": 2}))
    scorer = paper.trained.model.scorer
    rules = scorer.rules
    assert type(scorer.backbone) is UserVectors
    assert (rules.concave, rules.indicator, rules.base_weight) == (False, True, 1)
    assert not scorer.term_table["rule"].str.contains("bought|viewed|next|same_order|:").any()
    assert {term.view for term in rules.terms} == {"all"}
    assert not rules.known.popularity_power.any() and not rules.new.weight.any()
    assert set(paper.mined.pairs["association"]) == {"also_viewed"}


def test_a_useless_rule_leaves_the_model_no_worse_than_its_backbone(shop_run, tmp_path):
    (tmp_path / "rules.csv").write_text("rule\ncolour/^colour\n")
    run = rerun(shop_run, {"model": "ease", "training": {"l2": 20, "epochs": 4}}, "features", tmp_path / "rules.csv")
    assert run.evaluation.metrics["ndcg@10_gain_over"]["without_rules"]["mean"] > -0.01


def test_rules_of_no_weight_still_serve_new_items_and_similar(shop_run):
    model = shop_run.trained.model
    rules = model.scorer.rules
    idle = replace(model.scorer, rules=replace(rules, known=Weights.zeros(len(rules))))
    idle = rulerec.Recommender(*model.stored._replace(scorer=idle))
    assert not idle.explain(None, "i011", history=["i001"]).contributions
    assert idle.explain(None, "i061", history=["i001"]).contributions
    assert idle.similar("i001", k=1)["item_id"][0].endswith("1")


def test_tuning_continues_its_winner(shop_run, monkeypatch):
    backbone = started(shop_run)
    epochs = (backbone.trial_validations + 1) * backbone.validate_every
    steps = []
    real_epoch = loop.Fit._run_epoch
    monkeypatch.setattr(loop.Fit, "_run_epoch", lambda *arguments: steps.append(real_epoch(*arguments)))
    tuned = rerun(shop_run, {"training": {"l2": None, "epochs": epochs}}, "tuned").tuned

    lengths = {curve.name: len(curve.losses) for curve in tuned.curves}
    assert len(lengths) == len(tuned.curves) > 1 and len(steps) == sum(lengths.values())
    assert lengths.pop(f"bprmf, l2 {tuned.l2:g}") == epochs > max(lengths.values())
    unbroken = rerun(shop_run, {"training": {"l2": tuned.l2, "epochs": epochs}}, "tuned").tuned
    torch.testing.assert_close(tuned.weights, unbroken.weights, rtol=0, atol=0)


def test_training_stops_early_at_its_best(shop_run):
    backbone = started(shop_run)
    backbone.validate_every = 1
    seen = []

    def validate():
        seen.append(backbone.item_vectors.detach().clone())
        return [0.1, 0.3, 0.2, 0.25, 0.9][len(seen) - 1]

    curve = loop.Fit(backbone, "test", 0).run(100, validate)
    assert curve.best == (2, 0.3) and len(seen) == 2 + backbone.patience
    assert torch.equal(backbone.item_vectors, seen[1])


@pytest.mark.parametrize("last_epoch", [2, 4], ids=["while tuning", "in the joint fit"])
def test_a_killed_training_resumes_to_the_same_model(shop_run, last_epoch, tmp_path, monkeypatch):
    unbroken = shop_run.trained.model
    monkeypatch.setattr(loop, "SECONDS_BETWEEN_CHECKPOINTS", 0)
    real_epoch = loop.Fit._run_epoch
    epochs = []

    def dying_epoch(fit, epoch):
        epochs.append((fit.curve.name, epoch))
        if len(epochs) == last_epoch:
            raise KeyboardInterrupt
        real_epoch(fit, epoch)

    def train():
        run = rerun(shop_run, {}, "tuned")
        given = {"edited": None, "checkpoints": tmp_path}
        run.tuned = STAGES["tuned"].run(run.settings, lambda name: getattr(run, name), given)
        return STAGES["trained"].run(run.settings, lambda name: getattr(run, name), given).model

    monkeypatch.setattr(loop.Fit, "_run_epoch", dying_epoch)
    with pytest.raises(KeyboardInterrupt):
        train()
    pd.testing.assert_frame_equal(train().recommend(reasons=False), unbroken.recommend(reasons=False), check_exact=True)
    assert len(epochs) == len(set(epochs)) + 1  # only the broken epoch ran twice


def test_a_large_catalogue_is_ranked_from_exactly_scored_candidates(shop_run, monkeypatch):
    model = shop_run.trained.model
    exact = model.recommend(reasons=False)
    small = {"LARGEST_EXACT_CATALOGUE": 10, "BESTSELLERS": 25, "FROM_BESTSELLERS": 5, "FROM_RULES": 5}
    for name, value in small.items():
        monkeypatch.setattr(retrieval, name, value)
    both = model.recommend(reasons=False).merge(exact, on=["user_id", "item_id"])
    assert (model.scorer.retrieve(model.scorer.histories, 10, None, False) >= 0).sum(axis=1).max() < len(model.items)
    assert len(both) > 0.7 * len(exact)
    allowed = [f"i{item:03}" for item in range(0, 64, 2)]
    for items in (allowed, allowed[:12]):
        lists = model.recommend(k=4, items=items, reasons=False)
        assert len(lists) == 4 * 150 and set(lists["item_id"]) <= set(items)
    pd.testing.assert_series_equal(both["score_x"], both["score_y"], check_names=False, atol=1e-4)


def test_ease_refuses_a_large_catalogue():
    rows = pd.DataFrame({"user_id": "u", "item_id": range(100_000)})
    with pytest.raises(rulerec.InputError, match=r"100,000 items.* bprmf"):
        rulerec.fit(rulerec.Dataset.from_frames(rows), rulerec.Settings(model="ease"))


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
def test_a_missing_gpu_is_said_clearly(shop_run):
    with pytest.raises(rulerec.InputError, match="no GPU"):
        rulerec.fit(shop_run.dataset, shop_run.settings.changed({"device": "cuda"}))
