"""Ratios of CPU time beside plain implementations: `python -m tests.benchmarks.speed [CASE ...]`."""

import os
import sys
import time
from functools import reduce
from operator import matmul
from pathlib import Path

import numpy as np
import torch
from rulerec.rules.halves import affordable_halves
from rulerec.training.search import BackboneTrainer
from rulerec.training.validation import Validation
from scipy import sparse
from threadpoolctl import threadpool_limits

import rulerec
from rulerec.model.facts import Facts
from rulerec.rules.mining import count_rules
from rulerec.rules.rule import Rule
from rulerec.rules.walks import Walks, narrowest_cut

GOAL = 0.30


def run_on(name):
    return rulerec.Run(rulerec.read_dataset(Path(os.environ["RULEREC_BENCH_DATA"]) / name))


def timed(work, clock=time.process_time):
    started = clock()
    result = work()
    return clock() - started, result


def features():
    """Each selected rule's feature for 1,500 users and 64 items each."""
    for name in ("movielens-freebase", "amazon-cellphones"):
        run = run_on(name)
        train, rng = run.split.train, np.random.default_rng(0)
        graph, rules = run.graph.with_purchases(train.bought), [*map(Rule.parse, run.selected.table["rule"])]
        users = train.take(rng.choice(len(train), 1_500))
        users = type(users).of_visitors(np.split(users.items, users.starts[1:-1]), train.n_items)
        items = rng.choice(train.n_items, (len(users), 64))
        walks = Walks(graph, rules)
        walks.features(users.take(slice(1)), items[:1])
        seconds = {}
        for threads in ("2", "1"):
            os.environ["OMP_NUM_THREADS"] = threads
            seconds[threads] = min(timed(lambda: walks.features(users, items), time.perf_counter)[0] for _ in range(5))  # noqa: B023
        ours, unowned, plain = walks.features(users, items), ~users.holds(items), 0
        for at, rule in enumerate(rules):
            ways = scipy_features(graph, rule, users.bought, items)
            assert all(np.allclose(values[unowned], ours[..., at][unowned], rtol=1e-3, atol=1e-6) for _, values in ways)
            plain += min(cost for cost, _ in ways)
        print(
            f"{name}, {len(rules)} rules: {items.size / seconds['1']:,.0f} vectors a second on one thread, "
            f"{plain / seconds['1']:.1f} times SciPy; two threads are {seconds['1'] / seconds['2']:.2f} times one"
        )


def scipy_features(graph, rule, bought, items):
    """Two plain ways, over factors built beforehand as ours are: gather rows, or multiply out and pick."""
    cut, hops = narrowest_cut(graph, rule)[0], [graph.transition(step) for step in rule.steps]
    start = sparse.eye_array(graph.n_items, graph.n_nodes, dtype=np.float32, format="csr")
    left, right = reduce(matmul, hops[:cut], start), reduce(matmul, [hop.T for hop in hops[cut:][::-1]], start)
    onward, rows = right.T.tocsr(), np.repeat(np.arange(len(items)), items.shape[1])
    ways = [timed(lambda: np.take_along_axis((bought @ left @ onward).toarray(), items, axis=1))]
    if (bought @ left).nnz * items.shape[1] < 1e8:
        ways.append(
            timed(lambda: (bought @ left)[rows].multiply(right[items.ravel()]).sum(axis=1).reshape(items.shape))
        )
    return ways


def mining():
    """The rules of up to four hops that join labelled pairs, against walking each rule that could on its own."""
    run = run_on("movielens-freebase")
    graph, pairs, settings = run.graph.with_purchases(run.split.train.bought), run.mined.pairs, run.settings.mining
    pairs = pairs.assign(user=-1)
    ours, table = timed(lambda: count_rules(graph, pairs, settings))
    halves, hops = (
        affordable_halves(graph, 4, settings.paths_per_item).steps,
        {s: graph.transition(s) for s in graph.steps},
    )
    start = sparse.eye_array(graph.n_items, graph.n_nodes, dtype=np.float32, format="csr")
    ends = {half: set(reduce(matmul, [hops[step] for step in half], start).indices) for half in halves}
    possible = {
        Rule(first + tuple(step.inverse for step in reversed(second)))
        for first in halves[1:]
        for second in halves
        if not ends[first].isdisjoint(ends[second])
    }
    positives = pairs[pairs["label"]]

    def walk_each():
        found = {}
        for rule in possible:
            joined = reduce(matmul, [hops[step] for step in rule.steps], start)[:, : graph.n_items].toarray() > 0
            found[str(rule)] = joined[positives["source"], positives["target"]].sum()
        return {rule: count for rule, count in found.items() if count >= 2}

    plain, found = timed(walk_each)
    assert found == dict(zip(table["rule"], table["positives"], strict=True))
    print(f"mining: the same {len(found):,} rules in {ours:.1f} s, against {plain:.1f} s: {plain / ours:.0f} times")


def bprmf():
    """CPU time of training on train and valid until NDCG@10 on the test rows reaches the goal; measuring is free."""
    from implicit.cpu.bpr import BayesianPersonalizedRanking

    run = run_on("movielens-freebase")
    rows, test = run.split.train_and_valid, Validation.sample(run.split.train_and_valid, run.split.test, 10_000, 0)
    catalogue = Facts.of(run.dataset, run.split.users, None, None).catalogue(rows.n_items, timed=True)
    trainer = BackboneTrainer(catalogue, run.settings)
    trainer.fit(rows, "warm-up", 0.07, 1)
    for epochs in range(1, 43):
        ours, (backbone, _) = timed(lambda: trainer.fit(rows, "bprmf", 0.07, epochs))  # noqa: B023
        if (figure := test.ndcg(backbone)) >= GOAL:
            break
    print(f"bprmf: {figure:.3f} after {epochs} epochs, {ours:.2f} s")

    def report(name, epochs):
        spent, best = 0, 0
        for _ in range(150):
            seconds, matrix = timed(lambda: next(epochs))
            spent, best = spent + seconds, max(best, test.ndcg(Fixed(matrix())))
            if best >= GOAL:
                break
        print(f"{name}: {best:.3f} at best, {spent:.1f} s, {spent / ours:.1f} times ours")

    def implicit_epochs():
        model = BayesianPersonalizedRanking(
            64, learning_rate=0.02, iterations=3, num_threads=1, random_state=np.random.default_rng(0)
        )
        while True:
            model.fit(sparse.csr_matrix(rows.bought), show_progress=False)
            yield lambda: model.user_factors @ model.item_factors.T

    report("a plain torch loop", plain_torch_epochs(rows))
    report("implicit's BPR", implicit_epochs())


def plain_torch_epochs(rows):
    """BPR as the common libraries train it: 64 dimensions, one negative, batches of 2,048, Adam at 0.001."""
    torch.manual_seed(0)
    users, items = torch.nn.Embedding(len(rows), 64), torch.nn.Embedding(rows.n_items, 64)
    weights = [torch.nn.init.xavier_normal_(table.weight) for table in (users, items)]
    optimizer, owned = torch.optim.Adam(weights, 0.001), torch.as_tensor(rows.bought.toarray() > 0)
    pairs = torch.as_tensor(np.column_stack([rows.rows, rows.items]))
    while True:
        for batch in pairs[torch.randperm(len(pairs))].split(2_048):
            others = torch.randint(rows.n_items, (len(batch),))
            while (again := owned[batch[:, 0], others]).any():
                others[again] = torch.randint(rows.n_items, (int(again.sum()),))
            margins = (users(batch[:, 0]) * (items(batch[:, 1]) - items(others))).sum(dim=1)
            optimizer.zero_grad()
            torch.nn.functional.softplus(-margins).mean().backward()
            optimizer.step()
        yield lambda: (users.weight @ items.weight.T).detach().numpy()


class Fixed:
    def __init__(self, matrix):
        self.matrix = matrix

    def scores(self, histories, items=None):
        return self.matrix[histories.users]


def main(*cases):
    os.environ["OMP_NUM_THREADS"] = "1"
    torch.set_num_threads(1)
    with threadpool_limits(1):
        for case in cases or ("features", "mining", "bprmf"):
            globals()[case]()


if __name__ == "__main__":
    main(*sys.argv[1:])
