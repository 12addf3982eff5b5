"""Spreads a rule for several rows at once. Where each row follows much of the graph, they share the work."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from rulerec.compiling import kernel
from rulerec.rules.spreading import NO_LIMIT, Factors, Rows, gather, step

LANES = 16
"""A node holds a weight for this many rows, which fill one line of the cache."""
EDGE_COST = 2
"""Following an edge for all the lanes takes about this many times as long as for one row."""


@step
def cost_per_row(factors: Factors, rule: int, rows: int) -> int:
    """What each of so many rows would pay for `spread_together`, in edges followed by a single row."""
    starts = factors.onward.starts
    edges = 0
    for bounds in (factors.rule_starts, factors.beyond_starts):
        edges += np.int64(starts[bounds[rule + 1]] - starts[bounds[rule]])
    return EDGE_COST * edges // min(rows, LANES) if rows >= LANES // 4 else NO_LIMIT


@kernel()
def empty_lanes(factors: Factors, n_items: int) -> np.ndarray:
    """Nodes by lanes, aligned with the cache. The items come first, and then there is room for any one rule's nodes."""
    size = LANES * (n_items + np.diff(factors.rule_starts + factors.beyond_starts).max())
    memory = np.zeros(size + LANES, np.float32)
    first = -np.int64(memory.ctypes.data // np.uint64(4)) % LANES
    return memory[first : first + size].reshape(-1, LANES)


@kernel(fastmath=True)
def spread_together(
    factors: Factors,
    histories: Rows,
    first_row: int,
    users: np.ndarray,
    rule: int,
    widest: int,
    mass: np.ndarray,
    queue: np.ndarray,
    lanes: np.ndarray,
) -> None:
    """Set `lanes[item, row - first_row]` as `gather` and `spread` set the item's mass for each of the next rows."""
    starts, columns, values = factors.onward
    first_item = len(starts) - 1
    n_items = len(mass) - first_item
    # What is added to the number of a midpoint, or of a node beyond, to give its place in `lanes`.
    to_midpoints = n_items - factors.rule_starts[rule]
    to_beyond = factors.rule_starts[rule + 1] + to_midpoints - factors.beyond_starts[rule]
    reached = np.zeros(len(lanes), np.bool_)
    lanes.reshape(-1)[: n_items * LANES] = 0
    for lane in range(min(LANES, len(users) - first_row)):
        size = gather(factors, histories, first_row + lane, users[first_row + lane], rule, NO_LIMIT, mass, queue)
        for node in queue[:size]:
            lanes[np.uint64(node + to_midpoints), lane] = mass[node]
            reached[np.uint64(node + to_midpoints)] = True
            mass[node] = 0

    for bounds, shift in ((factors.rule_starts, to_midpoints), (factors.beyond_starts, to_beyond)):
        for node in range(bounds[rule], bounds[rule + 1]):
            if not reached[node + shift]:
                continue
            if 0 < np.int64(starts[node + 1] - starts[node]) <= widest:
                onward = -first_item if columns[starts[node]] >= first_item else to_beyond
                for edge in range(starts[node], starts[node + 1]):
                    place = columns[edge] + onward
                    _add_scaled(lanes, place, node + shift, values[edge])
                    reached[np.uint64(place)] = True
            for lane in range(LANES):
                lanes[node + shift, lane] = 0


@intrinsic
def _add_scaled(_: Any, lanes: Any, target: Any, source: Any, scale: Any) -> Any:
    """`lanes[target] += scale * lanes[source]` in vector instructions, which numba does not use for so short a row."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        vector = ir.VectorType(ir.FloatType(), LANES)
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        into, out_of = (builder.gep(builder.bitcast(data, vector.as_pointer()), [row]) for row in arguments[1:3])
        scales = ir.Constant(vector, ir.Undefined)
        for lane in range(LANES):
            scales = builder.insert_element(scales, arguments[3], ir.IntType(32)(lane))
        added = builder.fmul(scales, builder.load(out_of, align=4))
        builder.store(builder.fadd(builder.load(into, align=4), added), into, align=4)

    return types.void(lanes, types.int64, types.int64, types.float32), generate
