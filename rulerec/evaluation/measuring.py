"""The Evaluate stage: a model beside the baselines, in slices, with a verdict on its rules."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from rulerec.data.histories import Histories
from rulerec.data.splits import Split
from rulerec.evaluation.baselines import ItemKnn, Popularity
from rulerec.evaluation.metrics import Gain, paired_gain, user_metrics
from rulerec.evaluation.protocols import Protocol
from rulerec.model.ranking import Scoring
from rulerec.settings import Settings

MODEL, BACKBONE = "model", "without_rules"
FEWEST_USERS = 20
"""With fewer, a bootstrap interval is far too narrow."""
HISTORY_EDGES = (0, 1, 3, 5, 10, 20, 50, 100)
POPULARITY_EDGES = (0, 1, 5, 20, 100)


@dataclass(frozen=True)
class Evaluation:
    metrics: dict[str, Any]
    """The content of metrics.json."""
    users: pd.DataFrame
    """`user_id`, `scoring` (the model or a baseline) and each metric, for paired tests."""

    def save(self, folder: Path) -> None:
        (folder / "metrics.json").write_text(json.dumps(self.metrics, indent=2) + "\n")
        self.users.to_parquet(folder / "users.parquet", index=False)

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(json.loads((folder / "metrics.json").read_text()), pd.read_parquet(folder / "users.parquet"))


def measure(
    model: Scoring, backbone: Scoring | None, rules_used: bool | None, split: Split, settings: Settings
) -> Evaluation:
    """Measure on the test rows. `backbone` is the model without its mined rules, if it takes any.

    `rules_used` says whether they score known items, and is None if there is no rule.
    """
    candidates = settings.evaluation.candidates or ("new" if settings.split.method == "new_items" else "all")
    protocol, known = Protocol.of(split, candidates, settings), split.train_and_valid
    metrics: dict[str, Any] = {"model": settings.model, "protocol": protocol.name, "users": len(protocol)}
    if not len(protocol):
        verdict = "Nothing was measured: no user has a test row under this protocol."
        users = pd.DataFrame(columns=["user_id", "scoring"], dtype=str)
        return Evaluation({**metrics, "test": {}, "baselines": {}, "slices": {}, "verdict": verdict}, users)

    scorings = {MODEL: model, BACKBONE: backbone, "item_knn": ItemKnn(known), "popularity": Popularity(known)}
    lists = {name: protocol.lists(s, f"Ranking: {name}") for name, s in scorings.items() if s is not None}
    users = {name: user_metrics(items, protocol.relevant) for name, items in lists.items()}
    figures = {name: _summary(users[name], lists[name], protocol) for name in lists}
    metrics |= {"test": figures.pop(MODEL), "baselines": figures}
    differences = {name: (users[MODEL] - users[name])["ndcg@10"].to_numpy() for name in figures}
    gains = {name: paired_gain(difference, settings.seed) for name, difference in differences.items()}
    metrics["ndcg@10_gain_over"] = {name: gain._asdict() for name, gain in gains.items()}
    metrics["verdict"] = _verdict(gains.get(BACKBONE), rules_used, len(protocol))
    metrics["slices"] = _slices({name: lists[name] for name in (MODEL, BACKBONE) if name in lists}, protocol, known)
    if candidates != "new" and len(new := Protocol.of(split, "new", settings)):
        items = new.lists(model, "Ranking new items")
        metrics["new_items"] = {
            "protocol": new.name,
            "users": len(new),
            **_summary(user_metrics(items, new.relevant), items, new),
        }
    ids = split.users.ids[protocol.histories.users]
    return Evaluation(metrics, pd.concat(table.assign(user_id=ids, scoring=name) for name, table in users.items()))


def _summary(users: pd.DataFrame, lists: np.ndarray, protocol: Protocol) -> dict[str, float]:
    catalogue = protocol.histories.n_items if protocol.allowed is None else int(protocol.allowed.sum())
    return {**users.mean().to_dict(), "coverage@10": len(np.unique(lists[lists >= 0])) / catalogue}


def _verdict(gain: Gain | None, rules_used: bool | None, users: int) -> str:
    if gain is None:
        return "This model ran without mined rules."
    if rules_used is None:
        return "No rule was found or left enabled, so the backbone ranks alone."
    figure = (
        f"NDCG@10 {gain.mean:+.4f} against the same backbone alone (95% interval {gain.low:+.4f} to {gain.high:+.4f})"
    )
    if not rules_used:
        return (
            "The rules added nothing for known items on validation, so those are ranked by the backbone alone. "
            f"They still serve `similar`, and those that end in a fact serve new items. {figure}."
        )
    if users < FEWEST_USERS:
        return f"Too few users were tested to say whether the rules helped: NDCG@10 {gain.mean:+.4f}."
    outcome = "helped" if gain.low > 0 else "hurt" if gain.high < 0 else "made no clear difference"
    return f"The rules {outcome}: {figure}."


def _slices(lists: dict[str, np.ndarray], protocol: Protocol, known: Histories) -> dict[str, list[dict[str, Any]]]:
    """Users by the length of their history, and test items by how often they were bought before."""
    relevant = protocol.relevant
    counts = {
        "history_length": (protocol.histories.lengths[relevant.rows], HISTORY_EDGES),
        "item_popularity": (known.popularity[relevant.items], POPULARITY_EDGES),
    }
    slices: dict[str, list[dict[str, Any]]] = {name: [] for name in counts}
    for name, (count, edges) in counts.items():
        for low, high in zip(edges, (*edges[1:], np.inf), strict=True):
            part = relevant.keep((low <= count) & (count < high))
            if len(rows := np.flatnonzero(part.lengths)):
                label = f"{low}+" if high == np.inf else str(low) if high == low + 1 else f"{low}-{high - 1}"
                wanted = part.take(rows)
                figures = {
                    s: _summary(user_metrics(items[rows], wanted), items[rows], protocol) for s, items in lists.items()
                }
                slices[name].append({"slice": label, "users": len(rows), **figures})
    return slices
