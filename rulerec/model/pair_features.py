"""The rules' walk probabilities for any pairs that a user names."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from rulerec.data.histories import Histories
from rulerec.rules.rule import Rule
from rulerec.rules.walks.walks import Walks
from rulerec.support.errors import InputError

if TYPE_CHECKING:
    from rulerec.model.recommender import Recommender


def pair_features(model: "Recommender", pairs: pd.DataFrame, texts: Iterable[str] | None) -> pd.DataFrame:
    """See `Recommender.pair_features`."""
    own = sorted({term.name for weights in model.weights.values() for term in weights.terms if term.rule})
    texts = own if texts is None else [texts] if isinstance(texts, str) else [*texts]
    graph = model.snapshot.walked_graph
    rules = [Rule.parse(text).with_own_names(graph) for text in texts]
    for text, rule in zip(texts, rules, strict=True):
        if text not in own and (problem := rule.problem(graph)):
            raise InputError(f"{text!r} {problem}")

    # Each source is walked once, whatever the number of its pairs.
    if {"item_id", "other_item_id"} <= {*pairs}:
        sources, rows = np.unique(model.items.require(pairs["item_id"]), return_inverse=True)
        histories = Histories.of_visitors(sources[:, None], graph.n_items)
        targets = model.items.require(pairs["other_item_id"])
    elif {"user_id", "item_id"} <= {*pairs}:
        sources, rows = np.unique(model.users.require(pairs["user_id"]), return_inverse=True)
        histories = model.histories.take(sources)
        targets = model.items.require(pairs["item_id"])
    else:
        raise InputError("The pairs need the columns item_id and other_item_id, or user_id and item_id.")
    order = np.argsort(rows, kind="stable")
    walks = Walks(graph, rules, model.settings.features.last_step == "indicator")
    values = np.empty((len(rules), len(pairs)), np.float32).T
    values[order] = walks.of_pairs(histories, rows[order], targets[order])
    return pd.DataFrame(values, pairs.index, texts, copy=False)
