"""RunAll on lopsided inputs, each beside an even one of its size: `python -m tests.benchmarks.bounded [CASE ...]`."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from tests.benchmarks.scale import FIRST_SECOND, SECONDS, order_lines, write_tables
from tests.benchmarks.whole_job import compile_kernels, run_all

ITEMS = 500
LINES = 15_000
USERS = 2_000


def small_shop(catalogue=ITEMS):
    """A simulated shop that sells the first `ITEMS` of its catalogue."""
    items = np.arange(catalogue)
    return {
        "interactions": order_lines(np.random.default_rng(0), LINES, USERS, ITEMS),
        "items": pd.DataFrame({"item_id": items, "brand": [f"brand {item % 10}-{item // ITEMS}" for item in items]}),
    }


def with_more_lines(lines, per_customer, per_order):
    """The small shop, and new customers who between them buy each of so many items once."""
    rng = np.random.default_rng(1)
    tables = small_shop(lines)
    numbers = np.arange(lines)
    times = FIRST_SECOND + rng.integers(SECONDS, size=lines)
    more = {
        "user_id": USERS + numbers // per_customer,
        "item_id": rng.permutation(lines),
        "order_id": LINES + numbers // per_order,
        "timestamp": times[numbers // per_order],
    }
    return tables | {"interactions": pd.concat([tables["interactions"], pd.DataFrame(more)])}


def customer(lopsided):
    """One customer with 20,000 items, or 2,500 customers with eight."""
    return with_more_lines(20_000, 20_000 if lopsided else 8, 2)


def order(lopsided):
    """One order of 5,000 lines, or 2,500 orders of two."""
    return with_more_lines(5_000, 5_000, 5_000) if lopsided else with_more_lines(5_000, 8, 2)


def relations(lopsided):
    """30,000 random triples over 1,000 entities, with 300 relations or with three."""
    rng = np.random.default_rng(1)
    heads, tails = rng.integers(1_000, size=(2, 30_000))
    names = [f"r{number}" for number in rng.integers(300 if lopsided else 3, size=30_000)]
    kg = pd.DataFrame({"head": heads, "relation": names, "tail": tails})
    return small_shop() | {"kg": kg, "links": pd.DataFrame({"item_id": range(ITEMS), "entity_id": range(ITEMS)})}


def associations(lopsided):
    """30,000 associations within the brands, of 200 types or of three."""
    rng = np.random.default_rng(1)
    items = rng.integers(ITEMS, size=30_000)
    others = (items + 10 * rng.integers(1, ITEMS // 10, size=30_000)) % ITEMS
    types = [f"type_{number}" for number in rng.integers(200 if lopsided else 3, size=30_000)]
    return small_shop() | {"associations": pd.DataFrame({"item_id": items, "other_item_id": others, "type": types})}


CASES = {case.__name__: case for case in (customer, relations, associations, order)}


def main(*names):
    compile_kernels()
    for name in names or CASES:
        costs = []
        for lopsided in (True, False):
            with tempfile.TemporaryDirectory() as folder:
                write_tables(Path(folder), **CASES[name](lopsided))
                costs.append(run_all(folder))
        figures = ", against ".join(f"{cost.cpu_seconds:.1f} CPU s and {cost.peak_gib:.2f} GiB" for cost in costs)
        print(CASES[name].__doc__, figures, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
