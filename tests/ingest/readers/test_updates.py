import copy
import random

import pandas as pd
import pytest

import rulerec
from rulerec import Dataset
from rulerec.data import serialising
from rulerec.ingest.readers import updates
from rulerec.settings.data import DataSettings
from rulerec.support.errors import InputError

SETTINGS = DataSettings()
ITEMS = pd.DataFrame(
    {
        "sku": ["k", "m", "n"],
        "title": ["Kite", "Mast", "Net"],
        "tags": ["Air, Toy", "Sea", "Sea, Toy"],
        "price": [5, 20, 20],
        "stock": [1, 0, 1],
    }
)
ORDERS = pd.DataFrame({"user_id": ["u", "u"], "item_id": ["k", "m"], "order_id": ["1", "2"], "timestamp": [10, 20]})


def updated(known, orders, items, settings):
    return updates.updated(known, {"interactions": orders, "items": items}, settings)


def with_new_items(known, items, links, settings, associations=None):
    return updates.updated(known, {"items": items, "links": links, "associations": associations}, settings, True)


@pytest.fixture(scope="module")
def shop():
    return Dataset.from_frames(ORDERS, ITEMS, entities=pd.DataFrame({"entity_id": ["e"], "label": ["Acme"]}))


def export(seed):
    """Simulated order lines with guests, returns and postage."""
    rng = random.Random(seed)
    lines = []
    for order in range(80):
        customer = rng.choice(["", *"abcde"])
        sign = rng.choice([1, 1, -1])
        for item in rng.sample(range(4 + order // 20), 2):
            lines.append(
                (f"o{order}", customer, f"i{item}", f"Thing {item}", sign * rng.randint(1, 4), order * 100 + 1)
            )
        lines.append((f"o{order}", customer, "P1", "Postage", 1, order * 100 + 1))
    return pd.DataFrame(lines, columns=["Invoice No", "Customer", "SKU", "Description", "Qty", "Timestamp"])


@pytest.mark.parametrize("without", [[], ["Invoice No"]])
def test_overlapping_updates_give_what_one_read_gives(tmp_path, without):
    lines = export(0).drop(columns=without)
    serialising.save(Dataset.from_frames(lines[:90]), tmp_path)
    dataset = serialising.load(Dataset, tmp_path)
    lines[60:180].to_csv(tmp_path / "monday.csv", index=False)
    for new in (tmp_path / "monday.csv", lines[150:], lines[30:120]):
        dataset = updated(dataset, new, None, SETTINGS)
    whole = Dataset.from_frames(lines)
    assert (whole.returns["units"] < 0).sum() > 10
    for table in ("interactions", "returns", "items"):
        pd.testing.assert_frame_equal(getattr(dataset, table), getattr(whole, table))


def test_a_dataset_given_its_own_interactions_is_unchanged():
    dataset = Dataset.from_frames(export(1).query("Qty > 0"))
    again = updated(dataset, pd.concat([dataset.interactions] * 2), None, SETTINGS)
    pd.testing.assert_frame_equal(again.interactions, dataset.interactions)
    fee = pd.DataFrame({"user_id": ["a"], "item_id": ["P1"]})
    assert "P1" not in set(updated(dataset, fee, None, SETTINGS).items["item_id"])


def test_a_later_cancellation_or_return_removes_a_purchase(shop):
    cancelled = updated(shop, ORDERS.assign(status=["cancelled", "paid"]), None, SETTINGS)
    assert cancelled.interactions.values.tolist() == [["u", "m", 20, "2"]]
    returned = updated(shop, pd.DataFrame({"user_id": ["u"], "item_id": ["m"], "quantity": [-1]}), None, SETTINGS)
    assert returned.interactions["item_id"].tolist() == ["k"]


@pytest.mark.parametrize("placed_by", [[], ["timestamp"], ["position"], ["order_id", "timestamp"]])
def test_bare_pairs_are_the_latest_order_and_count_once(placed_by):
    known = Dataset.from_frames(ORDERS.assign(position=[1, 2])[["user_id", "item_id", *placed_by]])
    new = pd.DataFrame({"user_id": ["u", "v"], "item_id": ["a", "k"]})
    once = updated(known, new, None, SETTINGS)
    pd.testing.assert_frame_equal(updated(once, new, None, SETTINGS).interactions, once.interactions)
    assert list(once.interactions) == list(known.interactions)
    assert once.items["item_id"].tolist() == ["k", "m", "a"]
    assert once.interactions["item_id"].tolist() == ["a", "k", "m", "k"]
    for column in {"timestamp", "position"} & set(placed_by):
        assert once.interactions[column][0] >= known.interactions[column].max()


def test_a_new_dislike_overrules_and_old_splits_stay():
    known = Dataset.from_frames(ORDERS.assign(rating=1, split=["train", "test"]))
    new = pd.DataFrame({"user_id": "u", "item_id": ["k", "z"], "timestamp": 30, "rating": [0, 1]})
    dataset = updated(known, new, None, SETTINGS)
    assert dataset.interactions[["item_id", "split"]].values.tolist() == [["m", "test"], ["z", "train"]]
    assert dataset.dislikes["item_id"].tolist() == ["k"]


def test_stock_changes_and_new_items_come_last_in_the_known_terms(shop):
    rows = pd.DataFrame(
        {"sku": ["k", "m", "a"], "stock": [0, 3, 2], "Tags": ["", "", "SEA, air"], "price": [None, None, 6]}
    )
    dataset = updated(shop, None, rows, SETTINGS)
    assert dataset.items[["item_id", "title", "available"]].values.tolist() == [
        ["k", "Kite", False],
        ["m", "Mast", True],
        ["n", "Net", True],
        ["a", "", True],
    ]
    values = dataset.item_attributes.groupby("item_id")["value"].agg(sorted)
    assert values["a"] == ["5 to 6", "Air", "Sea"]
    assert values["k"] == ["5 to 6", "Air", "Toy"]
    pd.testing.assert_frame_equal(dataset.interactions, shop.interactions)


def test_a_folder_of_new_orders_and_products(shop, folder_of):
    folder = folder_of(
        {"orders.csv": "Käufer,sku,date\nw,z,2025-01-31", "products.csv": "sku,title\nz,Oar\nm,Main mast"}
    )
    dataset = updated(shop, folder, None, DataSettings(columns={"interactions": {"user_id": "Käufer"}}))
    assert dataset.items[["title", "available"]].values.tolist() == [
        ["Kite", True],
        ["Main mast", False],
        ["Net", True],
        ["Oar", True],
    ]
    assert dataset.interactions["user_id"].tolist() == ["u", "u", "w"]


def test_added_items_bring_a_parent_stock_and_associations(shop):
    items = pd.DataFrame({"Nr": ["k2"], "parent_id": "k", "available": False, "price": "21,000"})
    settings = DataSettings(columns={"items": {"item_id": "Nr"}}, decimal=",")
    added = with_new_items(shop, items, None, settings, pd.DataFrame({"item_id": ["m"], "other_item_id": ["k2"]}))
    assert added.items.values.tolist()[3:] == [["k2", "Kite", "", "k", False, "active", True]]
    assert sorted(added.item_attributes.query("item_id == 'k2'")["value"]) == ["20 to 21", "Air", "Toy"]
    assert added.associations.values.tolist() == [["m", "k2", "related"]]


def test_a_link_to_an_unknown_entity_is_refused(shop):
    items = pd.DataFrame({"item_id": ["x", "y"]})
    assert len(with_new_items(shop, items, items.assign(entity_id="e"), SETTINGS).links) == 2
    with pytest.raises(InputError, match="row 2, column entity_id: 'Q5' is not an entity"):
        with_new_items(shop, items, items.assign(entity_id=["e", "Q5"]), SETTINGS)


def test_a_loaded_model_reads_new_items_as_its_dataset_was_read(sample_run, tmp_path):
    model = copy.copy(sample_run.trained.model)
    reading = {"decimal": ",", "columns": {"items": {"item_id": "Ware"}}, "ignore_columns": ["colour"]}
    model.settings = model.settings.changed({"data": reading})
    model.save(tmp_path / "model")
    grown = rulerec.load(tmp_path / "model").add_items(pd.DataFrame([{"Ware": "n", "price": "1.234", "colour": "Red"}]))
    assert grown.data.item_attributes.query("item_id == 'n'")[["attribute", "number"]].values.tolist() == [
        ["price", 1234]
    ]
