"""One table of several models over several seeds, with paired tests."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import pandas as pd

from rulerec.evaluation.measuring import BACKBONE, MODEL, Evaluation
from rulerec.evaluation.metrics import Gain, paired_gain
from rulerec.settings import Settings
from rulerec.support.errors import InputError

TESTED = "ndcg@10"
SHOWN = {"recall@5": "Recall@5", "recall@10": "Recall@10", "mrr@10": "MRR@10", TESTED: "NDCG@10"}
METRICS = (TESTED, "recall@5", "recall@10", "mrr@10", "hit_rate@10", "coverage@10")


class Entry(NamedTuple):
    model: str
    variant: str = ""
    rule_count: int | None = None


class _Result(NamedTuple):
    scoring: str
    """Its name in its run: `MODEL`, `BACKBONE` or a baseline's."""
    entry: Entry
    seed: int
    figures: dict[str, float]
    users: pd.Series
    """The tested metric, by user."""


def compare(runs: Sequence[tuple[Settings, Evaluation]]) -> pd.DataFrame:
    """A row for each model, variant and rule count, then for each backbone alone and each baseline.

    Each metric has its mean and standard deviation over the seeds. NDCG@10 is also tested against the first row and
    against the row's own backbone: each user's differences are averaged over the seeds, and the users are resampled.
    """
    found = [result for run in runs for result in _results(*run)]
    results: dict[Entry, dict[int, _Result]] = defaultdict(dict)
    # The models come first, so a backbone that was trained alone wins over one that was trained with rules.
    for result in sorted(found, key=lambda result: (result.scoring != MODEL, result.scoring != BACKBONE)):
        results[result.entry].setdefault(result.seed, result)
    rows = []
    for entry, by_seed in results.items():
        figures = pd.DataFrame([result.figures for result in by_seed.values()])
        row: dict[str, Any] = {**entry._asdict(), "seeds": len(figures)}
        for metric in METRICS:
            row |= {metric: figures[metric].mean(), f"{metric}_sd": figures[metric].std()}
        for name, other in {"vs_first": found[0].entry, "vs_backbone": Entry(entry.model, "none")}.items():
            tested = other != entry and other in results
            gain = _gain(by_seed, results[other]) if tested else Gain(*[float("nan")] * 4)
            row |= {name: gain.mean, f"{name}_low": gain.low, f"{name}_high": gain.high, f"{name}_p": gain.p_value}
        rows.append(row)
    return pd.DataFrame(rows).astype({"rule_count": "Int64"}).assign(protocol=runs[0][1].metrics["protocol"])


def comparison_lines(table: pd.DataFrame) -> list[str]:
    """The table's main columns, for a terminal. The spread and the tests are of NDCG@10."""
    shown = table[["model", "variant", "rule_count", *SHOWN, f"{TESTED}_sd"]].astype({"rule_count": str})
    shown = shown.rename(columns=SHOWN | {"rule_count": "rules", f"{TESTED}_sd": "sd"})
    for name, title in (("vs_first", "against the first"), ("vs_backbone", "against backbone")):
        gains = table[name].map("{:+.4f}".format, "ignore").astype(str)
        shown[title] = gains + table[f"{name}_p"].map(" (p {:.3f})".format)
    lines = shown.to_string(index=False, na_rep="", float_format="%.4f").splitlines()
    return [f"Protocol: {table['protocol'].iloc[0]}. Seeds: {table['seeds'].iloc[0]}.", *map(str.rstrip, lines)]


def _results(settings: Settings, evaluation: Evaluation) -> Iterator[_Result]:
    metrics = evaluation.metrics
    users = evaluation.users
    if not metrics["test"]:
        raise InputError(f"There is nothing to compare: no user has a test row under {metrics['protocol']}.")
    count = settings.selection.rules if settings.uses_graph_rules else None
    entries = {MODEL: Entry(settings.model, settings.variant, count), BACKBONE: Entry(settings.model, "none")}
    for name, figures in {MODEL: metrics["test"], **metrics["baselines"]}.items():
        by_user = users[users["scoring"] == name].set_index("user_id")[TESTED]
        yield _Result(name, entries.get(name, Entry(name)), settings.seed, figures, by_user)


def _gain(own: dict[int, _Result], other: dict[int, _Result]) -> Gain:
    """A user's seeds are not independent samples, so each user counts once."""
    differences = pd.concat([own[seed].users - other[seed].users for seed in own])
    return paired_gain(differences.groupby(level=0).mean().to_numpy(), seed=0)
