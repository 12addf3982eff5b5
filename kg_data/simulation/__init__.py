"""Generates the tables of the bundled sample: a simulated shop that sells real phones."""

from pathlib import Path
from random import Random

import pandas as pd

from kg_data.simulation.catalogue import make_catalogue
from kg_data.simulation.orders import Orders
from kg_data.simulation.shop import Shop

SEED = 2019


def write_sample(folder: Path) -> None:
    random = Random(SEED)
    catalogue = make_catalogue(random)
    shop = Shop(catalogue, random)
    users = shop.users()
    orders = Orders(shop)
    tables = {
        "items": [item.row for item in catalogue],
        "users": users,
        "associations": shop.associations(),
        "interactions": [line for user in users for line in orders.lines(user)],
    }
    folder.mkdir(parents=True, exist_ok=True)
    for name, rows in tables.items():
        pd.DataFrame(rows).to_csv(folder / f"{name}.csv", index=False, lineterminator="\n")
