"""The kernels beside plain SciPy, in CPU time on one thread: `python -m tests.benchmarks.speed`."""

import os
import time
from dataclasses import replace
from functools import reduce
from operator import matmul
from pathlib import Path

import numpy as np
from scipy import sparse

import rulerec
from rulerec.data.histories import VISITOR
from rulerec.rules.mining.prefixes import affordable_prefixes
from rulerec.rules.mining.search import count_rules
from rulerec.rules.rule import Rule
from rulerec.rules.walks.walks import Walks


def timed(work):
    started = time.process_time()
    result = work()
    return time.process_time() - started, result


def from_the_items(graph, matrices):
    return reduce(matmul, matrices, sparse.eye_array(graph.n_items, graph.n_nodes, dtype=np.float32, format="csr"))


def features(run, graph):
    """Each selected rule's feature for 1,500 users and 64 items each."""
    rng = np.random.default_rng(0)
    users = run.split.train.take(rng.choice(len(run.split.train), 1_500))
    users = replace(users, users=np.full(len(users), VISITOR, np.int32))
    items = rng.choice(graph.n_items, (len(users), 64))
    walks = Walks(graph, [*map(Rule.parse, run.selected.table.query("for_known")["rule"])])
    ours, found = timed(lambda: walks.features(users, items))
    unowned = ~users.holds(items)
    plain = 0
    for at, rule in enumerate(walks.rules):
        ways = scipy_features(graph, rule, (len(rule) + 1) // 2, users.bought, items)
        assert all(np.allclose(values[unowned], found[..., at][unowned], rtol=1e-3, atol=1e-6) for _, values in ways)
        plain += min(cost for cost, _ in ways)
    print(f"features: {len(walks.rules)} rules in {ours:.2f} s, against {plain:.2f} s: {plain / ours:.1f} times")


def scipy_features(graph, rule, cut, bought, items):
    """Two plain ways, over factors built beforehand: multiply out and pick, or gather rows."""
    hops = [graph.transition(step).tocsr() for step in rule.steps]
    left = from_the_items(graph, hops[:cut])
    right = from_the_items(graph, [hop.T for hop in hops[cut:][::-1]])
    onward = right.T.tocsr()
    rows = np.repeat(np.arange(len(items)), items.shape[1])
    ways = [lambda: np.take_along_axis((bought @ left @ onward).toarray(), items, axis=1)]
    if (bought @ left).nnz * items.shape[1] < 1e8:
        ways.append(lambda: (bought @ left)[rows].multiply(right[items.ravel()]).sum(axis=1).reshape(items.shape))
    return [*map(timed, ways)]


def mining(run, graph):
    """The rules of up to four hops that join labelled pairs, against walking each rule that could on its own."""
    pairs = run.mined.pairs.assign(user=VISITOR, association="any")
    ours, table = timed(lambda: count_rules(graph, pairs, run.settings.mining))
    prefixes = affordable_prefixes(graph, 4, run.settings.mining.paths_per_item).steps
    hops = {step: graph.transition(step).tocsr() for step in graph.steps}
    ends = {prefix: set(from_the_items(graph, map(hops.get, prefix)).indices) for prefix in prefixes}
    possible = {
        Rule(first + tuple(step.inverse for step in reversed(second)))
        for first in prefixes[1:]
        for second in prefixes
        if not ends[first].isdisjoint(ends[second])
    }
    positives = pairs[pairs["label"]]

    def walk_each():
        found = {}
        for rule in possible:
            joined = from_the_items(graph, map(hops.get, rule.steps))[:, : graph.n_items].toarray() > 0
            found[str(rule)] = joined[positives["source"], positives["target"]].sum()
        return {rule: count for rule, count in found.items() if count >= 2}

    plain, found = timed(walk_each)
    assert found == dict(zip(table["rule"], table["positives"], strict=True))
    print(f"mining: the same {len(found):,} rules in {ours:.2f} s, against {plain:.1f} s: {plain / ours:.0f} times")


def main():
    os.environ["OMP_NUM_THREADS"] = "1"
    run = rulerec.Run(rulerec.read_dataset(Path(os.environ["RULEREC_BENCH_DATA"]) / "movielens-freebase"))
    graph = replace(run.graph.with_purchases(run.split.train.bought), most_buyers=None)
    features(run, graph)
    mining(run, graph)


if __name__ == "__main__":
    main()
