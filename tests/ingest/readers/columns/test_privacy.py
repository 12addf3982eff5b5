"""Nothing about a customer, and no contact detail, may become an attribute: reasons quote attributes."""

import random

import pandas as pd
import pytest

from rulerec import Dataset

BOUGHT = pd.DataFrame({"user_id": ["u"], "item_id": ["0"]})


def order_lines():
    rng = random.Random(0)
    lines = []
    for order in range(60):
        customer = rng.randrange(20)
        # The last customers buy what nobody else does, so their details do not vary within those items.
        for item in rng.sample(range(12), 2) if customer < 17 else [100 + 2 * customer, 101 + 2 * customer]:
            buyer = (customer, f"c{customer}@x.example", f"Town {customer % 7}", f"Name {customer}", f"wish {order}")
            lines.append((order, *buyer, item, f"Thing {item}", f"Line {item % 3}"))
    return pd.DataFrame(
        lines, columns=["order_id", "customer_id", "email", "Ort", "Wer", "Gruss", "sku", "name", "Reihe"]
    )


@pytest.mark.parametrize("dropped", [None, [], ["order_id", "customer_id", "email", "Tags"]])
def test_only_columns_that_depend_on_the_item_describe_it(dropped):
    orders = order_lines()
    orders["Tags"] = orders["order_id"].mod(5).map({0: "complained"})
    dataset = Dataset.from_frames(orders, items=None if dropped is None else orders.drop(columns=dropped))
    assert set(dataset.item_attributes["attribute"]) == {"Reihe"}
    assert (dataset.items["title"] == "Thing " + dataset.items["item_id"]).all()


def test_a_column_is_not_the_items_just_because_each_was_bought_once():
    orders = pd.DataFrame({"user_id": list("uuvv"), "item_id": list("abcd"), "Ort": ["Ulm", "Ulm", "Hof", "Hof"]})
    dataset = Dataset.from_frames(orders.assign(name=orders["Ort"]))
    assert dataset.item_attributes.empty
    assert set(dataset.items["title"]) == {""}


def test_a_customers_name_does_not_displace_the_products():
    orders = order_lines().rename(columns={"name": "product", "Wer": "name"})
    items = Dataset.from_frames(orders).items
    assert (items["title"] == "Thing " + items["item_id"]).all()


def test_contact_details_are_never_attributes():
    details = ["Ann <ann@x.example>", "+44 20 7946 0000", "(202) 555-0100", "020 7946 0001", "12 Mill Lane, Ely"]
    details += ["Hafenstraße 4", "3 rue des Lilas", "PO Box 12"]
    harmless = ["2 Way Radio", "120 x 200 x 30", "4 Wheel Drive Kit", "iPhone 12", "978-0-00-000000-2", "1/2 in"]
    items = pd.DataFrame({f"x{at}": [text, text, "other", ""] for at, text in enumerate(details + harmless)})
    items = items.assign(tel=["2025550100", "2025550100", "", ""], supplier_contact=["Ann", "Ann", "Bo", ""])
    dataset = Dataset.from_frames(BOUGHT, items.rename_axis("item_id"), users=items.rename_axis("user_id"))
    for attributes in (dataset.item_attributes, dataset.user_attributes):
        assert set(attributes["value"]) == {*harmless, "other"}


def test_a_stray_address_goes_and_its_column_stays():
    items = pd.DataFrame({"maker": ["Acme"] * 8 + ["ask bo@x.example"] * 2}).rename_axis("item_id")
    assert set(Dataset.from_frames(BOUGHT, items).item_attributes["value"]) == {"Acme"}


def test_columns_can_be_left_out_and_a_misspelt_one_is_an_error(read, refusal):
    files = {"items.csv": "item_id,Unit Cost,brand\na,1,x\nb,2,x\nc,3,y"}
    assert set(read(files, ignore_columns=["unit_cost"]).item_attributes["attribute"]) == {"brand"}
    assert "'Unit Cost'" in refusal(files, ignore_columns=["unit_cots"])
