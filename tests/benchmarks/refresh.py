"""Daily refreshes beside a full run, on online-retail: `python -m tests.benchmarks.refresh`.

A model is trained without the export's last 14 trading days, and refreshed with one of them at a time.
Every command is a process of its own, so its time includes the start-up.
"""

import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

DAYS = 14
PAIR = ["user_id", "item_id"]


def run(task, orders, output):
    """The CPU seconds of the command, and its lists."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    command = [sys.executable, "-m", "luigi", "--module", "pipeline", task, "--dataset", orders, "--output", output]
    subprocess.run(command, check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return seconds, pd.read_parquet(output / "recommendations.parquet", columns=[*PAIR, "rank"])


def share_kept(before, after):
    return len(before.merge(after, on=PAIR)) / len(before)


def ndcg(lists, future):
    """Over every customer who bought in the future, with a list or without."""
    bought = future.groupby("user_id").size()
    hits = lists.merge(future, on=PAIR)
    gains = (1 / np.log2(hits["rank"] + 1)).groupby(hits["user_id"]).sum().reindex(bought.index, fill_value=0)
    return (gains / np.cumsum(1 / np.log2(np.arange(2, 12)))[bought.clip(upper=10) - 1]).mean()


def main():
    shop = Path(os.environ["RULEREC_BENCH_DATA"]) / "online-retail"
    export = pd.read_csv(shop / "past" / "online-retail.csv.gz", dtype=str, keep_default_na=False)
    future = pd.read_csv(shop / "future.csv.gz", dtype=str, usecols=PAIR).drop_duplicates()
    dates = export["InvoiceDate"].str[:10]
    first, *days = sorted(dates.unique())[-DAYS - 1 :]
    nights = []
    with tempfile.TemporaryDirectory() as scratch:
        orders = Path(scratch, "orders.csv")
        export[dates <= first].to_csv(orders, index=False)
        _, lists = run("RunAll", orders, Path(scratch, "nightly"))
        for day in days:
            export[dates == day].to_csv(orders, index=False, header=False, mode="a")
            active = export["CustomerID"][dates == day].str.removesuffix(".0")
            idle = lists[~lists["user_id"].isin(active)]
            seconds, lists = run("Refresh", orders, Path(scratch, "nightly"))
            nights.append(
                {
                    "cpu_seconds": seconds,
                    "items_kept": share_kept(idle, lists),
                    "first_places_kept": share_kept(idle[idle["rank"] == 1], lists[lists["rank"] == 1]),
                }
            )
            print(day, *(f"{name} {figure:.3f}" for name, figure in nights[-1].items()), flush=True)
        full_seconds, full_lists = run("RunAll", orders, Path(scratch, "full"))

    mean = pd.DataFrame(nights).mean()
    seconds = mean["cpu_seconds"]
    print(f"Refresh: {seconds:.1f} CPU s; RunAll: {full_seconds:.1f} CPU s; {seconds / full_seconds:.2f} of it")
    print(
        f"Idle customers keep {mean['items_kept']:.1%} of their items, {mean['first_places_kept']:.1%} of their first"
    )
    refreshed = ndcg(lists, future)
    full = ndcg(full_lists, future)
    print(f"NDCG@10 on the future: {refreshed:.4f} refreshed, {full:.4f} after a full run; {refreshed / full - 1:+.1%}")


if __name__ == "__main__":
    main()
