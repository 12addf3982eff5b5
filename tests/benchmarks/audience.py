"""Audiences beside the most active customers, on online-retail: `python -m tests.benchmarks.audience [MODEL]`.

The model knows the past alone. For each item, the figure is the share of its 200 customers who bought it in the next
28 days. Those who had bought it before are left out of both lists.
"""

import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import rulerec
from rulerec.evaluation.metrics import paired_gain

ITEMS = 100
CUSTOMERS = 200
RECENT_SECONDS = 28 * 86_400


def main():
    shop = Path(os.environ["RULEREC_BENCH_DATA"]) / "online-retail"
    model = rulerec.load(sys.argv[1]) if sys.argv[1:] else rulerec.fit(rulerec.read_dataset(shop / "past"))
    buyers = pd.read_csv(shop / "future.csv.gz", dtype=str).groupby("item_id")["user_id"].agg(set)
    known = model.histories
    by_activity = np.argsort(-np.diff(known.purchases.starts), kind="stable")
    by_activity = by_activity[~model.resolver.guests[by_activity]]
    recent_buyers = known.keep(known.times > known.last_time - RECENT_SECONDS).popularity

    rows = []
    for item in np.argsort(-recent_buyers, kind="stable")[:ITEMS]:
        item_id = model.items.ids[item]
        has_it = known.bought[:, [item]].toarray()[:, 0] > 0
        lists = {
            "audience": model.audience(item_id, CUSTOMERS, reasons=False)["user_id"],
            "most purchases": model.users.ids[by_activity[~has_it[by_activity]][:CUSTOMERS]],
        }
        rows.append({name: len(buyers.get(item_id, set()) & set(users)) / CUSTOMERS for name, users in lists.items()})

    shares = pd.DataFrame(rows)
    gain = paired_gain((shares["audience"] - shares["most purchases"]).to_numpy(), seed=0)
    print(f"Buyers among {CUSTOMERS} customers, for the {ITEMS} bestsellers of the past's last 28 days")
    print(*(f"{name}: {share:.1%}" for name, share in shares.mean().items()), sep="\n")
    print(f"The gain's 95% interval: {gain.low:+.1%} to {gain.high:+.1%}")


if __name__ == "__main__":
    main()
