"""A tiny simulated shop whose customers keep to a brand, and whose every name tries to be more than text."""

from functools import cache

import numpy as np
import pandas as pd

import rulerec

MARKUP = "</script><img src=x.png onerror=alert(1)>{{ 7*7 }}[red]"
CHEAP = {"training": {"epochs": 2, "search": False}, "mining": {"max_hops": 2}}
BRANDS = 6
ITEMS = 60
USERS = 150
USER = "<img>shopper007"
LAST_DAY = pd.Timestamp("2024-06-30")


def frames():
    """Each customer places five orders, a month or so apart, and buys some items again."""
    rng = np.random.default_rng(0)
    items = pd.DataFrame(
        {
            "item_id": [f"i{n:02}" for n in range(ITEMS)],
            "title": [f'=1+1 "{n}" {MARKUP}\x1b[2J\n{"w" * 50}' for n in range(ITEMS)],
            "parent_id": [f"p{n % (2 * BRANDS)}" for n in range(ITEMS)],
            "brand": [f"<img src=b{n % BRANDS}.png>" for n in range(ITEMS)],
            "category": [("Cups", "Saucers")[n // BRANDS % 2] for n in range(ITEMS)],
            "price": rng.uniform(1, 2000, ITEMS).round(2),
        }
    )
    rows = [
        (f"<img>shopper{user:03}", item, f"o{user}-{order}", LAST_DAY - pd.Timedelta(days=30 * order + user % 30))
        for user in range(USERS)
        for order in range(5)
        for item in rng.choice(items["item_id"][user % BRANDS :: BRANDS], rng.integers(1, 3), replace=False)
    ]
    return {"interactions": pd.DataFrame(rows, columns=["user_id", "item_id", "order_id", "timestamp"]), "items": items}


def run_on(tables, rules=None, **changes):
    settings = rulerec.Settings.from_values(CHEAP).changed(changes)
    return rulerec.Run(rulerec.Dataset.from_frames(**tables), settings, rules)


def quick_run_on(tables, rules=None, **changes):
    """For a test that does not mind how good the model is."""
    return run_on(tables, rules, training={"epochs": 1, "dimensions": 8, "new_item_weights": False}, **changes)


@cache
def shop_run():
    return run_on(frames())
