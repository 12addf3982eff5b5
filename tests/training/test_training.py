import numpy as np
import pandas as pd
import pytest
import torch

import rulerec
from rulerec.backbones import loop
from rulerec.backbones.frozen import UserVectors
from rulerec.backbones.registry import create_backbone
from rulerec.graph import evidence
from rulerec.training.tuning import backbone_inputs
from rulerec.workflow.stages import STAGES
from tests.shops import QUICK, item_id, rerun, shop_frames, terms_of, with_weights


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
    weights = terms_of(run.trained.model).groupby("name")["weight"].sum()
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
    model = paper.trained.model
    rules = terms_of(model)
    assert type(model.snapshot.backbone) is UserVectors
    assert len(rules) and rules["linear"].all() and rules["indicator"].all()
    assert paper.trained.record["base_weight"] == 1
    assert not rules["name"].str.contains("bought|viewed|next|same_|:").any()
    assert set(rules["view"]) == {"all"}
    assert not rules["popularity_power"].any() and model.weights["next_order"].new is None
    assert set(paper.mined.pairs["association"]) == {"also_viewed"}


def test_a_useless_rule_leaves_the_model_no_worse_than_its_backbone(shop_run, tmp_path):
    (tmp_path / "rules.csv").write_text("rule\ncolour/^colour\n")
    run = rerun(shop_run, {"model": "ease", "training": {"l2": 20, "epochs": 4}}, "features", tmp_path / "rules.csv")
    assert run.evaluation.metrics["ndcg@10_gain_over"]["without_rules"]["mean"] > -0.01


def test_rules_of_no_weight_still_serve_new_items_and_similar(shop_run):
    model = shop_run.trained.model
    weights = model.weights["next_order"].known
    idle = with_weights(model, weights.keep(weights.are("base")))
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
        given = {"edited": None, "factors": None, "checkpoints": tmp_path}
        run.tuned = STAGES["tuned"].run(run.settings, lambda name: getattr(run, name), given)
        return STAGES["trained"].run(run.settings, lambda name: getattr(run, name), given).model

    monkeypatch.setattr(loop.Fit, "_run_epoch", dying_epoch)
    with pytest.raises(KeyboardInterrupt):
        train()
    pd.testing.assert_frame_equal(train().recommend(reasons=False), unbroken.recommend(reasons=False), check_exact=True)
    assert len(epochs) == len(set(epochs)) + 1  # only the broken epoch ran twice


def test_ease_refuses_a_large_catalogue():
    rows = pd.DataFrame({"user_id": "u", "item_id": range(100_000)})
    with pytest.raises(rulerec.InputError, match=r"100,000 items.* bprmf"):
        rulerec.fit(rulerec.Dataset.from_frames(rows), rulerec.Settings(model="ease"))


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
def test_a_missing_gpu_is_said_clearly(shop_run):
    with pytest.raises(rulerec.InputError, match="no GPU"):
        rulerec.fit(shop_run.dataset, shop_run.settings.changed({"device": "cuda"}))


def test_renaming_the_customers_changes_the_lists_no_more_than_another_seed_does(monkeypatch, tmp_path):
    """Every item has more buyers than a walk passes through. Most are passers-by, whose ids sort first or last."""
    monkeypatch.setattr(evidence, "PURCHASES_WALKED", 0)
    (tmp_path / "rules.csv").write_text("rule\n^bought/bought")
    regulars = shop_frames(users=200, items=40, brands=5)["interactions"].drop(columns="timestamp")
    passing = {
        "user_id": np.arange(1200) // 4,
        "item_id": map(item_id, np.random.default_rng(0).integers(40, size=1200)),
    }
    passing = pd.DataFrame(passing).assign(split="train")

    def tops(prefix, seed):
        rows = pd.concat([regulars, passing.assign(user_id=prefix + passing["user_id"].astype(str))])
        settings = QUICK.changed({"seed": seed, "training": {"variant": "equal", "search": False}})
        model = rulerec.fit(rulerec.Dataset.from_frames(rows), settings, tmp_path / "rules.csv")
        assert model.graph.most_buyers < model.histories.popularity.min()
        lists = model.recommend(regulars["user_id"].unique(), k=4, reasons=False)
        return (lists["user_id"].str[1:].astype(int) % 5 == lists["item_id"].str[1:].astype(int) % 5).mean()

    first, last, reseeded = tops("a", 0), tops("z", 0), tops("a", 1)
    assert min(first, last) > 0.6  # the share of a list that is of its customer's brand, a fifth by chance
    assert abs(first - last) < abs(first - reseeded) + 0.1
