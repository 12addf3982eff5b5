"""The mining kernel: counts the pairs that each two half-rules join."""

import numpy as np

from rulerec.compiling import kernel
from rulerec.graph.graph import Adjacency


@kernel()
def count_meetings(
    graph: Adjacency, halves: np.ndarray, n_halves: int, pairs: np.ndarray, n_classes: int
) -> tuple[np.ndarray, np.ndarray]:
    """Count, for each class of pair, the pairs whose walks from both ends meet.

    A row of `pairs` is source, target, a node where they may not meet (or -1), and class. Rows with one source
    should be adjacent. Returns keys, `(source's half * n_halves + target's half) * n_classes + class`, and counts.
    """
    counts = {0: 0}
    node_rows = np.full(len(graph.node_starts), -1, np.int32)  # the spare last entry takes the node -1
    source_slots, target_slots = np.full(n_halves, -1, np.int32), np.full(n_halves, -1, np.int32)
    reached, source_halves = np.empty(0, np.int32), np.empty(0, np.int32)
    arrivals = np.zeros((0, 0), np.uint64)
    for at in range(len(pairs)):
        source, target, barred, kind = pairs[at]
        if at == 0 or source != pairs[at - 1, 0]:
            node_rows[reached] = -1
            runs = _runs(graph, halves, source)
            source_halves = _assign_slots(runs[:, 0], source_slots)
            reached, arrivals = _mark_arrivals(graph, runs, source_slots, len(source_halves), node_rows)
            source_slots[source_halves] = -1

        barred_row, node_rows[barred] = node_rows[barred], -1
        runs = _runs(graph, halves, target)
        target_halves = np.append(_assign_slots(runs[:, 0], target_slots), np.int32(0))
        met = np.zeros((len(target_halves), arrivals.shape[1]), np.uint64)
        if node_rows[target] >= 0:
            met[-1] = arrivals[node_rows[target]]
        for run in range(len(runs)):
            slot = target_slots[runs[run, 0]]
            for edge in range(runs[run, 1], runs[run, 2]):
                row = node_rows[graph.neighbours[edge]]
                if row >= 0:
                    for word in range(met.shape[1]):
                        met[slot, word] |= arrivals[row, word]
        node_rows[barred] = barred_row
        target_slots[target_halves] = -1

        for slot in range(len(met)):
            for word in range(met.shape[1]):
                bits, bit = met[slot, word], word * 64
                while bits:
                    if bits & np.uint64(1):
                        key = (np.int64(source_halves[bit]) * n_halves + target_halves[slot]) * n_classes + kind
                        counts[key] = counts.get(key, 0) + 1
                    bits, bit = bits >> np.uint64(1), bit + 1
    del counts[0]
    return np.array(list(counts.keys())), np.array(list(counts.values()))


@kernel()
def _runs(graph: Adjacency, halves: np.ndarray, item: int) -> np.ndarray:
    """Where an item's halves lead: rows of a half and the range of `graph.neighbours` that it reaches."""
    runs, size = np.empty((256, 3), np.int64), 0
    for group in range(graph.node_starts[item], graph.node_starts[item + 1]):
        step, first, last = graph.group_steps[group], graph.group_starts[group], graph.group_starts[group + 1]
        runs[size, 0], runs[size, 1], runs[size, 2] = 1 + step, first, last
        size += 1
        for node in graph.neighbours[first:last]:
            while size + graph.node_starts[node + 1] - graph.node_starts[node] >= len(runs):
                runs = np.concatenate((runs, runs))
            for onward in range(graph.node_starts[node], graph.node_starts[node + 1]):
                runs[size, 0] = halves[step, graph.group_steps[onward]]
                runs[size, 1], runs[size, 2] = graph.group_starts[onward], graph.group_starts[onward + 1]
                size += runs[size, 0] >= 0
    return runs[:size]


@kernel()
def _assign_slots(values: np.ndarray, slots: np.ndarray) -> np.ndarray:
    """Number the distinct values in `slots`, which holds -1 for them, and return them in that order."""
    distinct, size = np.empty(len(values), np.int32), 0
    for value in values:
        if slots[value] < 0:
            slots[value], distinct[size] = size, value
            size += 1
    return distinct[:size]


@kernel()
def _mark_arrivals(
    graph: Adjacency, runs: np.ndarray, slots: np.ndarray, n_slots: int, node_rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Give each node reached a row of bits, one for each half that arrives there."""
    reached, size = np.empty((runs[:, 2] - runs[:, 1]).sum(), np.int32), 0
    for run in range(len(runs)):
        for edge in range(runs[run, 1], runs[run, 2]):
            node = graph.neighbours[edge]
            if node_rows[node] < 0:
                node_rows[node], reached[size] = size, node
                size += 1
    arrivals = np.zeros((size, (n_slots + 63) // 64), np.uint64)
    for run in range(len(runs)):
        slot = slots[runs[run, 0]]
        for edge in range(runs[run, 1], runs[run, 2]):
            arrivals[node_rows[graph.neighbours[edge]], slot // 64] |= np.uint64(1) << np.uint64(slot % 64)
    return reached[:size], arrivals
