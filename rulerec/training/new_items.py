"""Weights for items with no history, fitted on known items that are hidden for the purpose."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.linalg import lsqr

from rulerec.data.histories import Histories
from rulerec.graph.graph import Graph
from rulerec.model.ranking import top_k
from rulerec.model.scorer import Scorer
from rulerec.rules.rule import Rule
from rulerec.rules.walks import Walks
from rulerec.training.rule_scores import SHAPE, RuleModel, RuleScores
from rulerec.training.rule_weights import RuleWeights, sizes_of
from rulerec.training.shortlists import Shortlists
from rulerec.training.strength import fit_strengths

FOLDS, USERS_PER_FOLD, CANDIDATES = 4, 1_500, 256
CALIBRATION_USERS = 500
RIDGE = 3.0
START_WEIGHT = 0.1


def expected_sizes(graph: Graph, popularity: np.ndarray) -> np.ndarray:
    """Each item's log popularity, as a ridge regression on the facts of the items with sales predicts it."""
    node_starts, steps, group_starts, neighbours = graph.adjacency
    groups = node_starts[graph.n_items]
    steps, degrees = steps[:groups].astype(np.int64), np.diff(group_starts[: groups + 1])
    owners = np.repeat(np.arange(graph.n_items), np.diff(node_starts[: graph.n_items + 1]))
    is_fact = np.repeat([not relation.is_behaviour for relation in graph.relations.values()], 2)[steps]
    # The regressors: how many facts of each relation an item has, and which.
    counts = sparse.csr_array((np.log1p(degrees) * is_fact, (owners, steps)), (graph.n_items, len(graph.steps)))
    facts = np.repeat(steps, degrees) * graph.n_nodes + neighbours[: group_starts[groups]]
    places = np.repeat(owners, degrees), np.unique(facts, return_inverse=True)[1]
    which = sparse.csr_array((np.repeat(is_fact / np.sqrt(degrees), degrees), places), (graph.n_items, len(facts)))
    x = sparse.hstack([counts, which], format="csr")
    y = sizes_of(popularity[popularity > 0])
    coefficients = lsqr(x[popularity > 0], y - y.mean(), damp=np.sqrt(RIDGE), iter_lim=100)[0]
    return (x @ coefficients + y.mean()).astype(np.float32)


def fit_new_items(scorer: Scorer, everything: Histories, seed: int) -> RuleModel:
    """Add weights for new items to a scorer's rules. `everything` may hold more rows than the scorer knows."""
    assert scorer.graph is not None and scorer.rules is not None
    model, rng = scorer.rules, np.random.default_rng(seed)
    rules = model.table[model.table["for_new"]].assign(weight=START_WEIGHT, scale=model.table["new_scale"], tilt=0.0)
    shortlists = _hidden_item_shortlists(scorer.graph, everything, rules, model.indicator, rng)
    if len(shortlists.items) >= 2:
        start = RuleWeights(rules, model.concave, float(shortlists.sizes.mean()))
        fitted = fit_strengths(shortlists, start, None, 0.0, seed)
        if fitted.rules["weight"].any():
            rules = fitted.rules.assign(weight=fitted.rules["weight"] * fitted.strength)
    slope, per_length, constant = _to_known_scores(scorer, rules, rng)
    table = model.table.copy()
    table.loc[rules.index, [f"new_{column}" for column in SHAPE]] = rules[SHAPE].to_numpy() * [slope, 1, 1]
    return replace(model, table=table, new_base=(slope, per_length, constant))


def _hidden_item_shortlists(
    graph: Graph, histories: Histories, rules: pd.DataFrame, indicator: bool, rng: np.random.Generator
) -> Shortlists:
    """Hide each fold of items in turn, with its sales and associations, and let its buyers choose among it."""
    folds = np.append(rng.permutation(graph.n_items) % FOLDS, -1)  # the last entry is for all other nodes
    is_behaviour = np.array([relation.is_behaviour for relation in graph.relations.values()])[graph.edges["relation"]]
    ends = folds[graph.edges[["head", "tail"]].to_numpy().clip(max=graph.n_items)]
    parts = []
    for fold in range(FOLDS):
        hidden = (folds[:-1] == fold) & (histories.popularity > 0)
        seen, wanted = histories.keep(~hidden[histories.items]), histories.keep(hidden[histories.items])
        rows = rng.permutation(np.flatnonzero(seen.lengths * wanted.lengths))[:USERS_PER_FOLD]
        sizes = expected_sizes(graph, seen.popularity) if len(rows) else np.zeros(graph.n_items, np.float32)
        cut = replace(graph, edges=graph.edges[~(is_behaviour & (ends == fold).any(axis=1))])
        walks = Walks(cut.with_purchases(seen.bought), [*map(Rule.parse, rules["rule"])], indicator, hidden)
        pool, relevant = np.flatnonzero(hidden), wanted.take(rows)
        places = top_k(relevant.bought[:, pool].toarray() + rng.random((len(rows), len(pool))), CANDIDATES).items
        items = np.append(pool, -1)[places]
        parts.append((items, sizes[items], walks.features(seen.take(rows), items), relevant.bought))
    items, sizes, features = (np.concatenate([part[at] for part in parts]) for at in range(3))
    bought = sparse.vstack([part[3] for part in parts], format="csr")
    relevant = Histories.of_visitors([bought.indices[a:b] for a, b in pairwise(bought.indptr)], graph.n_items)
    return Shortlists(items, sizes, features, sizes, relevant)


def _to_known_scores(scorer: Scorer, rules: pd.DataFrame, rng: np.random.Generator) -> tuple[float, float, float]:
    """A slope and offsets that give a new item the score that known items with the same evidence get."""
    assert scorer.graph is not None and scorer.rules is not None
    known = scorer.histories
    users = known.take(rng.permutation(np.flatnonzero(known.lengths))[:CALIBRATION_USERS])
    sizes = expected_sizes(scorer.graph, known.popularity)
    evidence = np.tile(sizes, (len(users), 1))
    RuleScores(scorer.walked_graph, rules, scorer.rules, sizes).add_to(evidence, users, known.n_items)
    excluded = np.where((users.bought.toarray() > 0) | (known.popularity == 0), -np.inf, 0).astype(np.float32)
    best, drawn = (top_k(excluded + order, 10).items for order in (evidence, rng.random(evidence.shape, np.float32)))
    items = np.hstack([best, drawn]).clip(0)
    x, y = np.take_along_axis(evidence, items, axis=1), scorer.scores(users, items)
    centred = x - x.mean(axis=1, keepdims=True)
    least = 0.1 * (y.std(axis=1).mean() + 1e-6) / (centred.std() + 1e-2)
    slope = float(max((centred * y).sum() / (np.square(centred).sum() + 1e-9), least))
    lengths = np.column_stack([np.log1p(users.lengths), np.ones(len(users))])
    per_length, constant = np.linalg.lstsq(lengths, (y - slope * x)[:, :10].mean(axis=1))[0]
    return slope, float(per_length), float(constant)
