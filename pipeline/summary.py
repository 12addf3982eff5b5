"""The closing summary. Each stage words its part as it finishes, so that a rerun can print it without pandas."""

import json
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pipeline.job import Job
from rulerec.settings import Settings
from rulerec.support.escaping import for_terminal
from rulerec.support.terminal import table_line, table_lines
from rulerec.workflow.stage import Stage

if TYPE_CHECKING:
    import pandas as pd

    from rulerec.data.dataset import Dataset
    from rulerec.workflow.refreshing import Refreshed

TOP_RULES = 5
MOST_NOTES = 5
METRICS = {"ndcg@10": "NDCG@10", "recall@10": "Recall@10", "hit_rate@10": "Hit rate@10", "coverage@10": "Coverage@10"}
RULES = {"mined": "Mined rules", "selected": "Selected rules", "recommendations": "Rules in rules.csv"}
PARTS = {"repeats": "Repeats", "new_to_customer": "New to them"}


def show(lines: Iterable[str]) -> None:
    """A character that the terminal's encoding lacks becomes a question mark."""
    encoding = sys.stdout.encoding or "utf-8"
    print(for_terminal("\n".join(lines)).encode(encoding, "replace").decode(encoding), flush=True)


def listed(places: Iterable[Path]) -> str:
    return ", ".join(f"{place.name}/" if place.is_dir() else place.name for place in places)


def of_stage(stage: Stage, result: Any, job: Job, result_of: Callable[[str], Any]) -> list[str]:
    """What the summary says of a stage's result. `result_of` loads that of an earlier stage, by its name."""
    match stage.name:
        case "dataset":
            return of_dataset(result)
        case "links":
            from rulerec.ingest.linking.table import coverage_in_words

            return [f"Links: {coverage_in_words(result_of('dataset'), result)}"]
        case "inferred":
            return [f"Inferred from text: {len(result):,} associations for {result['item_id'].nunique():,} items"]
        case "graph":
            return [
                f"Graph: {len(result.nodes):,} nodes, {len(result.edges):,} edges, {len(result.relations):,} relations"
            ]
        case "mined":
            return [f"Mined: {len(result.rules):,} rules"]
        case "described":
            return of_rules(result.rules)
        case "selected":
            n_selected = (result.table["for_known"] | result.table["for_new"]).sum()
            return [f"{'Enabled in your file' if job.rules else 'Selected'}: {n_selected:,} rules"]
        case "trained":
            return ["", *result.record["choices"]]
        case "evaluation":
            return of_metrics(result.metrics)
        case "recommendations":
            return [*of_rules(result.rules), *of_held_out(result.lists)]
        case "refreshed":
            return of_refresh(result)
        case "comparison":
            from rulerec.evaluation.comparison import comparison_lines

            return comparison_lines(result)
        case "backtest":
            from rulerec.evaluation.backtesting import backtest_lines

            return backtest_lines(result)
    return []


def for_history(stage: Stage, result: Any) -> dict[str, Any]:
    """The cells of history.csv that a stage's result fills. The scores are NDCG@10."""
    match stage.name:
        case "dataset":
            rows = result.interactions
            cells: dict[str, Any] = {"purchases": len(rows), "customers": _count_customers(result)}
            if "timestamp" in rows and len(rows):
                cells["last_day"] = str(datetime.fromtimestamp(rows["timestamp"].max(), UTC).date())
            return cells | {
                "on_sale": int(result.items["available"].sum()),
                "items": len(result.items),
                "unread": result.unread,
            }
        case "evaluation" if result.metrics["test"]:
            measured = {"measured_on": "test rows", "measured_customers": result.metrics["users"]}
            figures = {"model": result.metrics["test"], **result.metrics["baselines"]}
        case "refreshed" if result.review.figures:
            measured = {"measured_on": "new orders", "measured_customers": result.review.customers}
            figures = result.review.figures
        case _:
            return {}
    return measured | {name: metrics["ndcg@10"] for name, metrics in figures.items()}


def for_next_run(stage: Stage, result: Any) -> dict[str, Any]:
    """What the next run's result is compared with: the rules with their shares, and the test's figures."""
    match stage.name:
        case "mined" | "selected":
            rules = result.table if stage.name == "mined" else result.table.query("for_known or for_new")
            return {stage.name: dict.fromkeys(rules["rule"], 0)}
        case "recommendations":
            return {stage.name: result.rules.query("enabled").groupby("rule")["share"].sum().to_dict()}
        case "evaluation" if (metrics := result.metrics)["test"]:
            baseline = max(own["ndcg@10"] for own in metrics["baselines"].values())
            return {"test": metrics["test"] | {"baseline": baseline, "users": metrics["users"]}}
    return {}


def flattened(settings: Settings) -> dict[str, str]:
    """Each value under a name such as `mining.max_hops`."""
    values: dict[str, str] = {}
    for name, section in settings.model_dump(mode="json").items():
        own = (
            {f"{name}.{key}": value for key, value in section.items()} if isinstance(section, dict) else {name: section}
        )
        values |= {key: json.dumps(value, ensure_ascii=False) for key, value in own.items()}
    return values


def unusual(settings: Settings) -> str:
    """The settings that differ from the defaults."""
    return "; ".join(map(" = ".join, sorted(flattened(settings).items() - flattened(Settings()).items())))


def of_rerun(before: dict[str, Any], after: dict[str, Any]) -> list[str]:
    """What changed since the last run that had the same kind of result. The arguments are `Version.about`."""
    lines = []
    for key, new in after.items():
        old = before.get(key, new)
        if old == new:
            continue
        if key == "settings":
            lines += [f"  {name}: {old.get(name)} -> {value}" for name, value in new.items() if value != old.get(name)]
        elif key == "test":
            lines += [f"  {title}: {old[metric]:.4f} -> {new[metric]:.4f}" for metric, title in METRICS.items()]
        elif key in RULES:
            lines.append(f"  {RULES[key]}: {len(new.keys() - old.keys()):,} new, {len(old.keys() - new.keys()):,} gone")
            moved = {rule: new.get(rule, 0) - old.get(rule, 0) for rule in old | new}
            largest = sorted(moved, key=lambda rule: -abs(moved[rule]))[:TOP_RULES]
            lines += [f"    share {moved[rule]:+4.0%}  {rule}" for rule in largest if round(moved[rule], 2)]
    return ["Changed since the last run", *lines] if lines else []


def of_changes(figures: dict[str, int]) -> list[str]:
    if not figures:
        return []
    line = (
        "Since the results before: purchases +{new_purchases:,} -{lost_purchases:,}, "
        "customers +{new_customers:,} -{lost_customers:,}, items on sale +{new_on_sale:,} -{off_sale:,}"
    )
    aged = "; {aged_out:,} of the oldest purchases left the export" if figures["aged_out"] else ""
    return [(line + aged).format(**figures)]


def of_dataset(dataset: "Dataset") -> list[str]:
    rows = dataset.interactions
    notes = [f"  {' '.join(note.split())}" for note in dataset.notes]
    if len(notes) > MOST_NOTES:
        notes[MOST_NOTES:] = [f"  ... and {len(notes) - MOST_NOTES} more notes, which `rulerec check` lists."]
    return [
        f"Data: {len(rows):,} interactions, {_count_customers(dataset):,} users, {len(dataset.items):,} items, "
        f"{len(dataset.associations):,} associations, {len(dataset.triples):,} triples",
        *notes,
    ]


def of_rules(sheet: "pd.DataFrame") -> list[str]:
    top = sheet[sheet["enabled"]].head(TOP_RULES)
    if top.empty:
        return []
    used = (top["share"] > 0).any()
    lines = ["", "Top rules, with their share of all rule contributions" if used else "Top rules"]
    for share, description, rule in top[["share", "description", "rule"]].itertuples(index=False):
        before = f"{share:4.0%}  " if used else ""
        after = "" if rule == description else f"  [{rule}]"
        lines.append(f"  {before}{' '.join(description.split())}{after}")
    return lines


def of_held_out(lists: "pd.DataFrame") -> list[str]:
    if "held_out" not in lists or not lists["held_out"].any():
        return []
    return [
        "",
        f"The data has a `split` column, so the model has not seen the test rows. {lists['held_out'].sum():,} of the "
        f"{len(lists):,} listed items were bought there by the same customer, and are marked `held_out`. "
        "For lists to send out, remove the column.",
    ]


def of_metrics(metrics: dict[str, Any]) -> list[str]:
    from rulerec.evaluation.verdict import scores_lines
    from rulerec.tasks import TASKS

    model = metrics["model"]
    lines = [""]
    if metrics["test"]:
        lines.append(f"Test on {metrics['users']:,} users: {metrics['protocol']}")
        lines += scores_lines({model: metrics["test"], **metrics["baselines"]}, METRICS)
    if parts := {part: title for part, title in PARTS.items() if part in metrics}:
        apart: dict[str, dict[str, float]] = defaultdict(dict)
        for part in parts:
            for name, figures in {model: metrics[part], **metrics[part]["baselines"]}.items():
                apart[name][part] = figures["ndcg@10"]
        lines.append("NDCG@10 on items that the customer had bought before, and on the others, each ranked apart")
        lines += scores_lines(apart, parts)
    lines.append(metrics["verdict"])
    if tasks := {
        TASKS[task].title: {"model": own["ndcg@10"], "baseline": own["baselines"][own["best_baseline"]]["ndcg@10"]}
        for task, own in metrics["tasks"].items()
    }:
        lines.append("NDCG@10 of carts and product pages on held-out data, beside the best baseline")
        lines += table_lines(tasks, {"model": model, "baseline": "Baseline"})
    return lines


def of_refresh(refreshed: "Refreshed") -> list[str]:
    from rulerec.evaluation.verdict import FEWEST_USERS, scores_lines
    from rulerec.ingest.readers.tables.table import counted
    from rulerec.workflow.refreshing import when_to_train

    review = refreshed.review
    day = refreshed.model.last_day
    lines = ["", f"Refreshed: {counted(review.purchases, 'new purchase')}" + (f", up to {day}" if day else "")]
    if review.figures:
        few = ", too few to judge by" if review.customers < FEWEST_USERS else ""
        lines.append(
            f"The previous model on the new orders of {counted(review.customers, 'customer')} whom it knew{few}"
        )
        lines += scores_lines(review.figures)
    else:
        lines.append("No customer whom the previous model knew has ordered since, so it was not measured.")
    return [*lines, when_to_train(refreshed.model), *of_held_out(refreshed.lists)]


def of_edit(before: dict[str, float] | None, after: dict[str, float] | None) -> list[str]:
    if not (before and after):
        return []
    change = table_line("change", (f"{after[metric] - before[metric]:+.4f}" for metric in METRICS))
    return ["", "What your edit did", *table_lines({"unedited": before, "your rules": after}, METRICS), change]


def of_times(records: list[dict[str, Any]], started: float) -> list[str]:
    """The time of each stage that ran since `started`, from the stages' records."""
    ran = [record for record in records if record["finished"] >= started]
    if not ran:
        return ["", "Nothing to do: every stage is up to date."]
    seconds: dict[str, float] = defaultdict(float)
    for record in ran:
        seconds[record["stage"]] += record["wall_seconds"]
    times = ", ".join(f"{name} {total:.1f}" for name, total in seconds.items())
    reused = f"; {len(records) - len(ran)} up to date" if len(ran) < len(records) else ""
    return ["", f"Seconds: {times}{reused}"]


def _count_customers(dataset: "Dataset") -> int:
    rows = dataset.interactions
    return (rows.loc[~rows["guest"], "user_id"] if "guest" in rows else rows["user_id"]).nunique()
