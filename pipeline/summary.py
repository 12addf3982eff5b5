"""The closing summary. Each stage words its part as it finishes, so that a rerun can print it without pandas."""

import sys
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pipeline.stage import Stage
from rulerec.text import for_terminal

if TYPE_CHECKING:
    import pandas as pd

    from rulerec.data.dataset import Dataset

TOP_RULES = MOST_NOTES = 5
METRICS = {"ndcg@10": "NDCG@10", "recall@10": "Recall@10", "hit_rate@10": "Hit rate@10", "coverage@10": "Coverage@10"}
BASELINES = {"without_rules": "without rules", "item_knn": "item-kNN"}


def show(lines: Iterable[str]) -> None:
    """A character that the terminal's encoding lacks becomes a question mark."""
    encoding = sys.stdout.encoding or "utf-8"
    print(for_terminal("\n".join(lines)).encode(encoding, "replace").decode(encoding), flush=True)


def listed(places: Iterable[Path]) -> str:
    return ", ".join(f"{place.name}/" if place.is_dir() else place.name for place in places)


def of_dataset(dataset: "Dataset") -> list[str]:
    rows = dataset.interactions
    notes = [f"  {' '.join(note.split())}" for note in dataset.notes]
    if len(notes) > MOST_NOTES:
        notes[MOST_NOTES:] = [f"  ... and {len(notes) - MOST_NOTES} more notes, which `rulerec check` lists."]
    return [
        f"Data: {len(rows):,} interactions, {rows['user_id'].nunique():,} users, {len(dataset.items):,} items, "
        f"{len(dataset.associations):,} associations, {len(dataset.triples):,} triples",
        *notes,
    ]


def of_links(coverage: dict[str, int]) -> list[str]:
    if not coverage["linked"]:
        return ["Links: no item is linked to a knowledge graph"]
    counts = "Links: {linked:,} of {items:,} items ({same:,} are an entity, {mentions:,} mention one)"
    return [counts.format(**coverage)]


def of_rules(sheet: "pd.DataFrame") -> list[str]:
    top = sheet[sheet["enabled"]].head(TOP_RULES)
    if top.empty:
        return []
    used = (top["share"] > 0).any()
    lines = ["", "Top rules, with their share of all rule contributions" if used else "Top rules"]
    for share, description, rule in top[["share", "description", "rule"]].itertuples(index=False):
        lines.append(
            f"  {f'{share:4.0%}  ' if used else ''}{' '.join(description.split())}"
            + f"  [{rule}]" * (rule != description)
        )
    return lines


def of_metrics(metrics: dict[str, Any]) -> list[str]:
    if not metrics["test"]:
        return ["", metrics["verdict"]]
    rows = {metrics["model"]: metrics["test"]} | {BASELINES.get(n, n): row for n, row in metrics["baselines"].items()}
    return ["", f"Test on {metrics['users']:,} users: {metrics['protocol']}", *_table(rows), metrics["verdict"]]


def of_edit(before: dict[str, float], after: dict[str, float]) -> list[str]:
    if not after:
        return []
    change = {metric: after[metric] - before[metric] for metric in METRICS}
    rows = _table({"unedited": before, "your rules": after})
    return ["", "What your edit did", *rows, _row("change", (f"{change[metric]:+.4f}" for metric in METRICS))]


def of_times(stages: list[Stage], started: float) -> list[str]:
    """The time of each stage that ran since `started`."""
    ran = [record for stage in stages if (record := stage.record)["finished"] >= started]
    if not ran:
        return ["", "Nothing to do: every stage is up to date."]
    seconds: dict[str, float] = defaultdict(float)
    for record in ran:
        seconds[record["stage"]] += record["wall_seconds"]
    times = ", ".join(f"{name} {total:.1f}" for name, total in seconds.items())
    reused = f"; {len(stages) - len(ran)} up to date" if len(ran) < len(stages) else ""
    return ["", f"Seconds: {times}{reused}"]


def _table(rows: dict[str, dict[str, float]]) -> list[str]:
    body = [_row(name, (f"{figures[metric]:.4f}" for metric in METRICS)) for name, figures in rows.items()]
    return [_row("", METRICS.values()), *body]


def _row(name: str, cells: Iterable[str]) -> str:
    return f"  {name:14}" + "".join(f"{cell:>13}" for cell in cells)
