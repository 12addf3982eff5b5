import copy
import itertools
import re

import numpy as np
import pandas as pd
import pytest
import torch

import rulerec
from rulerec.backbones.logic.nsicf.conditions import anonymous, binarise
from rulerec.backbones.logic.nsicf.layers import LogicLayer
from rulerec.backbones.logic.nsicf.rules import RuleNetwork
from rulerec.data.vocabulary import Vocabulary
from tests.backbones.logic.planted import holds, is_recovered, planted_frames
from tests.backbones.logic.training import ring, scores_of, trained
from tests.shops import shop_frames, terms_of


@pytest.fixture(scope="module")
def planted():
    """The model, its rows, every pair's attributes, and every pair's contributions."""
    frames = planted_frames(0)
    model, histories = trained({"model": "nsicf", "training": {"dimensions": 8}}, 4, **frames)
    buyers = frames["users"][frames["users"]["user_id"].isin(frames["interactions"]["user_id"])]
    parts = model.own_contributions(histories, torch.arange(150).repeat(len(histories), 1)).detach()
    return model, histories, buyers.merge(frames["items"], how="cross"), parts.flatten(0, 1).numpy()


def test_it_recovers_a_planted_formula(planted):
    model, _, pairs, _ = planted
    assert is_recovered(model.own_rules(), pairs)


def test_the_conditions_that_it_quotes_are_true_and_enough_for_the_rule(planted):
    model, histories, pairs, _ = planted
    of_users = {*planted_frames(0)["users"]}
    users = torch.as_tensor(histories.users).repeat_interleave(150)
    items = torch.arange(150).repeat(len(histories))
    for position, rule in enumerate(model.own_rules()["rule"][:-1]):
        fired = np.flatnonzero(holds(rule, pairs))
        quoted = pd.Series([*map(tuple, model.own_conditions(position, users[fired], items[fired]))], fired)
        for conditions, rows in quoted.groupby(quoted):
            meets = holds(" AND ".join(" ".join(condition[1:]) for condition in conditions), pairs)
            assert np.asarray(meets)[rows.index].all()
            assert np.asarray(holds(rule, pairs))[meets].all()
            assert all(c.of_user == (c.attribute in of_users) for c in conditions)


def test_each_rule_whose_words_hold_gives_its_common_weight_and_the_ids_give_the_rest(planted):
    model, histories, pairs, parts = planted
    fired = np.column_stack([holds(rule, pairs) for rule in model.own_rules()["rule"][:-1]])
    fired = np.column_stack([fired, ~fired.any(axis=1)])
    assert np.allclose(parts, fired * model.own_rules()["weight"].to_numpy())
    assert (scores_of(model, histories).ravel() - parts.sum(axis=1)).std() > 0.01

    without_ids = copy.deepcopy(model)
    without_ids.personalise.outer[-1].weight.data.zero_()
    without_ids.personalise.outer[-1].bias.data.zero_()
    assert np.allclose(scores_of(without_ids, histories).ravel(), parts.sum(axis=1), atol=1e-5)


def test_switching_a_rule_off_removes_its_part_and_is_saved(planted):
    model, histories, pairs, _ = planted
    rules = model.own_rules().sort_values("weight")["rule"]
    edited = copy.deepcopy(model)
    edited.switch_off({rules.iloc[-1]})
    loaded = copy.deepcopy(model)
    loaded.load_state_dict(edited.state_dict())
    changed = ~np.isclose(scores_of(loaded, histories), scores_of(model, histories), rtol=0, atol=1e-5)
    assert np.array_equal(changed.ravel(), holds(rules.iloc[-1], pairs))
    loaded.switch_off(set(rules))
    assert not scores_of(loaded, histories).any()


def test_it_keeps_only_the_conditions_on_users_that_its_rules_name(planted):
    model, *_ = planted
    named = {text for rule in model.own_rules()["rule"] for text in re.split(r" AND | OR |[()]", rule)}
    conditions = model.network.users
    assert {"age <= 25", "occupation = farmer"} <= set(conditions.texts) <= named | {""}
    assert conditions.holds.any(dim=0).tolist() == [text != "" for text in conditions.texts]


def test_a_rule_may_quote_no_identifier_and_no_small_group():
    users = pd.DataFrame({"user_id": list("abcdefgh"), "club": list("xxxxxxyy"), "handle": list("pppqrstu")})
    rows = users[["user_id"]].assign(item_id="x")
    attributes = anonymous(rulerec.Dataset.from_frames(rows, users=users).user_attributes, min_customers=3)
    assert binarise(attributes, Vocabulary("abcdefgh", "user"), set()).texts == ["club = x"]


def test_a_layer_is_boolean_forwards_and_soft_backwards():
    torch.manual_seed(0)
    layer = LogicLayer([2, 2], 6)
    weights = layer.weights.data.uniform_(0, 0.99).clone().requires_grad_()
    bits = torch.tensor([*itertools.product([0.0, 1.0], repeat=4)])
    output = layer(bits[:, :2], bits[:, 2:])
    for node, reads in enumerate(weights.T > 0.5):
        assert output[:, node].tolist() == [(all if node < 3 else any)(row[reads]) for row in bits]

    def product(factors):
        return 1 / (1 - factors.log().sum(dim=1))

    ands, ors = product(1 - weights * (1 - bits[..., None])), 1 - product(1 - weights * bits[..., None])
    output.sum().backward()
    (ands[:, :3].sum() + ors[:, 3:].sum()).backward()
    assert torch.allclose(layer.weights.grad, weights.grad, atol=1e-4)


def test_conditions_use_real_values_and_none_holds_for_what_is_unknown():
    users = pd.DataFrame({"user_id": list("abcd"), "age": ["20", "30.5", "40", ""], "country": ["FR", "FR|US", "", ""]})
    rows = pd.DataFrame({"user_id": list("abcd"), "item_id": "x"})
    attributes = rulerec.Dataset.from_frames(rows, users=users).user_attributes
    conditions = binarise(attributes, Vocabulary("abcd", "user"), {"country"})
    holders = ["".join(np.array(list("abcd?"))[column]) for column in conditions.holds.numpy().T]
    assert dict(zip(conditions.texts, holders, strict=True)) == {
        "age <= 20": "a",
        "age > 20": "bc",
        "age <= 30.5": "ab",
        "age > 30.5": "c",
        "user country = FR": "ab",
        "user country = US": "b",
    }


def test_data_without_attributes_or_negatives_is_refused():
    with pytest.raises(rulerec.InputError, match="neither `items` nor `users` has a column"):
        trained({"model": "nsicf"}, 1, interactions=ring())
    with pytest.raises(rulerec.InputError, match="no interaction is a dislike"):
        trained({"model": "nsicf", "nsicf": {"negatives": 0}}, 1, **planted_frames(0))


def test_the_measured_and_the_published_model_have_the_same_rules(monkeypatch):
    monkeypatch.setattr(RuleNetwork, "epochs", 2)
    settings = rulerec.Settings(model="nsicf", nsicf={"nodes": 8, "rules": 8}, training={"epochs": 1, "dimensions": 8})
    models = rulerec.Run(rulerec.Dataset.from_frames(**planted_frames(1)), settings).trained
    assert models.model is not models.measured
    assert len(terms_of(models.model)) and terms_of(models.model)["name"].equals(terms_of(models.measured)["name"])


@pytest.fixture(scope="module")
def shop_model():
    """Everyone's first name and household tell their club, and with it the brand that they buy."""
    frames = shop_frames(users=60)
    number = frames["users"].index
    frames["users"] = frames["users"].assign(
        first_name=[f"Zebedee{letter}" for letter in np.array(list("abcdefghij"))[number % 10]],
        email=[f"household{at}@example.com" for at in number % 20],
        mobile=[f"+44 7700 9001{at:02}" for at in number % 20],
        income=31_337.25 + number,
    )
    settings = rulerec.Settings(model="nsicf", nsicf={"nodes": 16, "rules": 16}, training={"dimensions": 8})
    return rulerec.fit(rulerec.Dataset.from_frames(**frames), settings)


def test_no_rule_reason_or_stored_file_holds_a_name_an_address_or_a_phone(shop_model, tmp_path):
    shop_model.save(tmp_path / "model")
    files = [path for path in (tmp_path / "model").rglob("*") if path.is_file()]
    texts = [pd.read_parquet(path).to_csv() if path.suffix == ".parquet" else str(path.read_bytes()) for path in files]
    texts += [*terms_of(shop_model)["name"], *shop_model.recommend()["reason"]]
    assert any("club = " in text for text in texts)
    assert not re.search(r"Zebedee|example\.com|7700 ?9001|31337\.25", "\n".join(texts))


def test_a_reason_opens_with_a_rule_only_where_the_rules_carry_the_score(shop_model, tmp_path):
    network = shop_model.snapshot.backbone.module
    weights = network.common_weights.data.clone()
    reasons = {}
    for scale in (1e-4, 1e4):
        network.common_weights.data = scale * weights
        shop_model.save(tmp_path / str(scale))  # a loaded model has nothing cached
        reasons[scale] = rulerec.load(tmp_path / str(scale)).recommend(k=1)["reason"]
    network.common_weights.data = weights
    assert not reasons[1e-4].str.startswith("It is suggested because").any()
    assert reasons[1e-4].str.startswith("It suits what you").mean() > 0.8
    assert reasons[1e4].str.startswith("It is suggested because").mean() > 0.5
    told = reasons[1e4][reasons[1e4].str.startswith("It is suggested because")]
    assert told.str.fullmatch(r"It is suggested because ((its (brand|colour)|your \w+) is [\w .]+?( and )?)+\.").all()


def test_loading_leaves_the_caller_s_random_numbers_alone(shop_model, tmp_path):
    shop_model.save(tmp_path / "model")
    before = torch.get_rng_state()
    rulerec.load(tmp_path / "model")
    assert torch.equal(torch.get_rng_state(), before)
