"""The mining kernel: a bidirectional search that counts the pairs which each two prefixes join."""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from rulerec.graph.adjacency import Adjacency
from rulerec.rules.mining.prefixes import PrefixNumbers
from rulerec.support.compiling import kernel

BITS = 64
"""The prefixes that arrive at a node are kept as bits, this many to a word."""


def count_support(
    graph: Adjacency, numbers: PrefixNumbers, n_prefixes: int, pairs: np.ndarray, n_classes: int
) -> np.ndarray:
    """For each two prefixes, count the pairs whose walks from both ends meet.

    The result has the shape (classes, target's prefixes, source's prefixes). A class is an association with a label. A
    row of `pairs` is source, target and class. Rows with one source should be adjacent, and there must be fewer than
    65,536 rows.
    """
    counts = np.zeros((n_classes, n_prefixes, n_prefixes), np.uint16)
    arrivals = np.zeros((n_prefixes // BITS + 1, len(graph.node_starts)), np.uint64)
    # An item has a run for each of its groups, and at most one for each group of each of its neighbours.
    groups = np.diff(graph.node_starts)
    ends = graph.group_starts[graph.node_starts[: pairs[:, :2].max(initial=0) + 2]]
    onward = np.concatenate([[0], np.cumsum(groups[graph.neighbours[: ends[-1]]] + 1)])
    runs = np.empty((2, np.diff(onward[ends]).max(initial=0) + 1, 3), np.uint32)
    _count(graph, numbers, pairs, runs[0], runs[1], arrivals, counts)
    return counts


@kernel()
def _count(
    graph: Adjacency,
    numbers: PrefixNumbers,
    pairs: np.ndarray,
    source_runs: np.ndarray,
    target_runs: np.ndarray,
    arrivals: np.ndarray,
    counts: np.ndarray,
) -> None:
    n_prefixes = counts.shape[1]
    prefix_of_bit = np.zeros(n_prefixes, np.int64)
    met = np.zeros(n_prefixes, np.uint64)
    n_source_runs = 0
    n_bits = 0
    for at in range(len(pairs)):
        source = pairs[at, 0]
        target = pairs[at, 1]
        if at == 0 or source != pairs[at - 1, 0]:
            _mark(graph.neighbours, source_runs[:n_source_runs], arrivals, np.uint64(0))
            n_source_runs = _find_runs(graph, numbers, source, source_runs)
            n_bits = _number_as_bits(source_runs[:n_source_runs], prefix_of_bit)
            _mark(graph.neighbours, source_runs[:n_source_runs], arrivals, np.uint64(1))

        n_target_runs = _find_runs(graph, numbers, target, target_runs)
        for word in range((n_bits + BITS - 1) // BITS):
            arrived = arrivals[word]
            met[0] = arrived[target]
            for run in range(n_target_runs):
                bits = met[target_runs[run, 0]]
                for edge in range(target_runs[run, 1], target_runs[run, 2]):
                    bits |= arrived[np.uint32(graph.neighbours[edge])]
                met[target_runs[run, 0]] = bits

            for prefix in range(n_prefixes):
                while met[prefix]:
                    bit = word * BITS + np.int64(trailing_zeros(met[prefix]))
                    counts[pairs[at, 2], prefix, prefix_of_bit[bit]] += 1
                    met[prefix] &= met[prefix] - np.uint64(1)


@kernel()
def _find_runs(graph: Adjacency, numbers: PrefixNumbers, item: int, runs: np.ndarray) -> int:
    """Fill `runs` with rows of a prefix and a range of `graph.neighbours` that it reaches, and return their number."""
    node_starts, group_steps, group_starts, neighbours = graph
    size = 0
    for group in range(node_starts[item], node_starts[item + 1]):
        first_hop = numbers.one_hop[group_steps[group]]
        if first_hop < 0:
            continue
        runs[size, 0] = first_hop
        runs[size, 1] = group_starts[group]
        runs[size, 2] = group_starts[group + 1]
        size += 1
        if not numbers.continues[first_hop]:
            continue
        for edge in range(group_starts[group], group_starts[group + 1]):
            node = np.uint32(neighbours[edge])
            for onward in range(np.uint64(node_starts[node]), np.uint64(node_starts[node + 1])):
                prefix = numbers.two_hops[np.uint32(first_hop), np.uint32(group_steps[onward])]
                row = np.uint64(size)  # written whether it is followed or not, which spares a branch
                runs[row, 0] = prefix
                runs[row, 1] = group_starts[onward]
                runs[row, 2] = group_starts[onward + np.uint64(1)]
                size += prefix >= 0
    return size


@kernel()
def _number_as_bits(runs: np.ndarray, prefix_of_bit: np.ndarray) -> int:
    """Replace the runs' prefixes by numbers from 0, so that they fill few words, and return how many there are."""
    bit_after = np.zeros(len(prefix_of_bit), np.int64)
    n_bits = 0
    for run in range(len(runs)):
        prefix = runs[run, 0]
        if not bit_after[prefix]:
            prefix_of_bit[n_bits] = prefix
            n_bits += 1
            bit_after[prefix] = n_bits
        runs[run, 0] = bit_after[prefix] - 1
    return n_bits


@kernel()
def _mark(neighbours: np.ndarray, runs: np.ndarray, arrivals: np.ndarray, value: np.uint64) -> None:
    """Set each run's bit to `value` at the nodes that it reaches."""
    for run in range(len(runs)):
        arrived = arrivals[runs[run, 0] // BITS]
        shift = np.uint64(runs[run, 0] % BITS)
        others = ~(np.uint64(1) << shift)
        for edge in range(runs[run, 1], runs[run, 2]):
            node = np.uint32(neighbours[edge])
            arrived[node] = arrived[node] & others | value << shift
