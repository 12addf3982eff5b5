"""Product pages of a simulated shop that has nothing but titles and orders."""

import numpy as np
import pandas as pd
import pytest

import rulerec
from tests.shops import QUICK, order_lines

DESIGNS = ["Regency", "Woodland", "Paisley", "Spaceboy", "Gingham", "Circus"]
THINGS = ["Teacup", "Lantern", "Doormat", "Apron", "Umbrella", "Notebook"]
SETS = ["Pastry Cutters", "Garden Tools", "Pub Skittles", "Mini Jigsaws", "Spice Tins", "Egg Spoons", "Wall Hooks"]
ASSORTED = ["Bird Ornament", "Fridge Magnet", "Silk Fan", "Bath Soap", "Hair Clip", "Party Balloon", "Key Ring"]
ODD = [f"Set of {name}" for name in SETS[1:]] + [f"{SETS[0]} Set"]
ODD += [f"Assorted {name}" for name in ASSORTED[1:]] + [f"{ASSORTED[0]} Assorted"]
BREAKFAST = ["Belgian Waffles", "Buttermilk Waffles", "Maple Syrup", "Golden Syrup"]
DEVICES = ["Nova 5", "Nova 6", "Orbit 2"]
ACCESSORIES = {
    device: [f"{kind} for {device}" for kind in ("Slim Case", "Rugged Case", "Glass Protector")] for device in DEVICES
}
TITLES = [f"{design} {thing}" for thing in THINGS for design in DESIGNS] + ODD + BREAKFAST
TITLES += [title for device in DEVICES for title in (f"{device} Phone", *ACCESSORIES[device])]


@pytest.fixture(scope="module")
def model():
    def fill(rng, *_):
        """One buyer of a phone in three also takes an accessory for some other phone."""
        device, other = rng.choice(DEVICES, 2, replace=False)
        orders = [
            [f"{rng.choice(DESIGNS)} {thing}" for thing in rng.choice(THINGS, 2)] + [rng.choice(ODD)],
            [rng.choice(BREAKFAST[:2]), rng.choice(BREAKFAST[2:])],
            [
                f"{device} Phone",
                rng.choice(ACCESSORIES[device]),
                *[rng.choice(ACCESSORIES[other])] * (rng.random() < 0.33),
            ],
        ]
        return map(TITLES.index, orders[rng.choice(3, p=[0.5, 0.2, 0.3])])

    rows = order_lines(fill)
    rows["item_id"] = np.array(TITLES)[rows["item_id"].str[1:].astype(int)]
    return rulerec.fit(rulerec.Dataset.from_frames(rows, pd.DataFrame({"item_id": TITLES, "title": TITLES})), QUICK)


def listed(model, item, kind):
    return model.similar(item, k=10, kind=kind)["item_id"].tolist()


def test_the_alternatives_are_the_same_thing_in_other_designs(model):
    for thing in THINGS:
        assert set(listed(model, f"Regency {thing}", "alternative")[:3]) < {f"{other} {thing}" for other in DESIGNS[1:]}


@pytest.mark.parametrize("word", ["Set", "Assorted"])
def test_one_common_word_makes_no_alternative(model, word):
    sharing = {title for title in ODD if word in title}
    for title in sharing:
        assert not sharing & set(listed(model, title, "alternative"))


def test_syrup_goes_with_waffles_and_does_not_replace_them(model):
    assert set(listed(model, "Belgian Waffles", "complement")[:2]) == set(BREAKFAST[2:])
    assert listed(model, "Belgian Waffles", "alternative") == ["Buttermilk Waffles"]


@pytest.mark.parametrize("device", DEVICES)
def test_an_accessory_for_another_device_is_on_no_list(model, device):
    slim, rugged, _ = own = ACCESSORIES[device]
    others = {title for titles in ACCESSORIES.values() for title in titles} - set(own)
    assert set(listed(model, f"{device} Phone", "complement")[:3]) == set(own)
    assert listed(model, slim, "alternative")[0] == rugged
    for item in (f"{device} Phone", slim):
        assert not others & {*model.similar(item, k=40)["item_id"], *model.recommend(cart=[item], k=40)["item_id"]}
