import numpy as np
import pandas as pd
import pytest

import rulerec
from tests.gift_shop import INTERACTIONS


def takeaway(extra):
    """Curries come with rice, pizzas do not, and a cola is likelier in a large order. `extra` adds the last line."""
    rng = np.random.default_rng(0)
    rows = []
    for order in range(1500):
        dishes = [f"{rng.choice(['curry', 'pizza'])}{rng.integers(4)}" for _ in range(rng.geometric(0.5))]
        sides = ["rice"] * (dishes[0].startswith("curry") and rng.random() < 0.8)
        sides += ["cola"] * bool(rng.random() < 0.12 * len(dishes))
        lines = dict.fromkeys(dishes + sides, 5) | extra(rng, dishes)
        rows += [(f"u{order % 400}", item, f"o{order}", price) for item, price in lines.items()]
    return pd.DataFrame(rows, columns=["user_id", "item_id", "order_id", "price"])


ADD_ONS = {
    "a bag in most orders": lambda rng, dishes: {"x1": 0.1} if rng.random() < 0.9 else {},
    "insurance that some take": lambda rng, dishes: {"x1": 2} if rng.random() < 0.25 else {},
    "a free gift with large orders": lambda rng, dishes: {"x1": 0} if len(dishes) > 2 else {},
}


@pytest.mark.parametrize("name", ADD_ONS)
def test_an_add_on_is_kept_out_and_named_but_no_side_dish_is(name):
    dataset = rulerec.Dataset.from_frames(takeaway(ADD_ONS[name]))
    assert dataset.not_products == ["x1"]
    assert {"rice", "cola"} <= set(dataset.items["item_id"]) and "x1" not in set(dataset.interactions["item_id"])
    assert any("checkout" in note and "x1" in note and "data.is_product" in note for note in dataset.notes)


def test_the_setting_keeps_an_add_on():
    settings = rulerec.Settings(data={"is_product": {"x1": True}}).data
    dataset = rulerec.Dataset.from_frames(takeaway(ADD_ONS["a bag in most orders"]), settings=settings)
    assert "x1" in set(dataset.interactions["item_id"])


def test_a_craze_is_no_add_on():
    dataset = rulerec.Dataset.from_frames(INTERACTIONS)
    assert dataset.not_products == [] and "paper-lantern" in set(dataset.interactions["item_id"])
