import copy
import itertools

import numpy as np
import pandas as pd
import pytest
import torch

import rulerec
from rulerec.data.vocabulary import Vocabulary
from rulerec.logic.nsicf.conditions import binarise
from rulerec.logic.nsicf.layers import LogicLayer
from tests.logic.planted import holds, is_recovered, planted_frames
from tests.logic.training import ring, trained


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


def test_the_rules_whose_words_hold_add_up_to_the_score(planted):
    model, histories, pairs, parts = planted
    fired = np.column_stack([holds(rule, pairs) for rule in model.own_rules()["rule"][:-1]])
    assert np.array_equal(parts != 0, np.column_stack([fired, ~fired.any(axis=1)]))
    assert np.allclose(parts.sum(axis=1), model.scores(histories).ravel(), rtol=0, atol=1e-6)
    assert parts[fired[:, 0], 0].std() > 0  # the weight is personal


def test_switching_a_rule_off_removes_its_part_and_is_saved(planted):
    model, histories, _, parts = planted
    edited, loaded = copy.deepcopy(model), copy.deepcopy(model)
    edited.switch_off({model.own_rules()["rule"][0]})
    loaded.load_state_dict(edited.state_dict())
    assert np.allclose(loaded.scores(histories).ravel(), parts[:, 1:].sum(axis=1), atol=1e-6)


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
    texts, bits = binarise(attributes, Vocabulary("abcd", "user"), {"country"})
    assert {text: "".join(np.array(list("abcd?"))[column]) for text, column in zip(texts, bits.T, strict=True)} == {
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


def test_the_measured_and_the_published_model_have_the_same_rules():
    settings = rulerec.Settings(model="nsicf", training={"epochs": 1, "dimensions": 8})
    models = rulerec.Run(rulerec.Dataset.from_frames(**planted_frames(1)), settings).trained
    assert models.model is not models.measured
    assert models.model.scorer.rule_table["rule"].equals(models.measured.scorer.rule_table["rule"])
