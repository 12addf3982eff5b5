"""The hops that some rules take, as the arrays that the kernels walk."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from rulerec.graph.graph import Graph, Moves, Step
from rulerec.rules.rule import Rule
from rulerec.support.matrices import Rows

FEW_TARGETS = 0.1
"""Under this share of the items, targets are so few that it pays to prune every hop to the moves that reach one."""


class Hops(NamedTuple):
    """A matrix of nodes by nodes for each hop, one below the other. Rules that take the same hop share it."""

    onward: Rows
    """The chance of each move, by the node that it leaves."""
    back: Rows
    """The same chances, by the node that the move enters."""
    routes: np.ndarray
    """The first row of each hop of the first rule, then of the second rule, and so on."""
    route_starts: np.ndarray


def hops_of(graph: Graph, rules: Sequence[Rule], indicators: Sequence[bool], targets: np.ndarray) -> Hops:
    """A rule's last hop ends only at `targets`, a mask over the items. Under its indicator, those moves all count 1.

    Where the targets are few, as new items are, every hop keeps only the moves that can still lead to one.
    """
    are_few = targets.mean() < FEW_TARGETS
    # A hop is a step, the steps that must be able to follow it or None if it keeps all its moves, and its indicator.
    taken = [
        (step, rule.steps[at + 1 :] if are_few or at + 1 == len(rule) else None, indicator)
        for rule, indicator in zip(rules, indicators, strict=True)
        for at, step in enumerate(rule.steps)
    ]
    transitions = {step: graph.transition(step) for step in {hop[0] for hop in taken}}
    is_target = np.pad(targets, (0, graph.n_nodes - graph.n_items))
    matrices: dict[tuple[Step, tuple[Step, ...] | None, bool], Moves] = {}
    for step, rest, indicator in dict.fromkeys(reversed(taken)):
        moves = transitions[step]
        if rest is not None:
            moves = _ending_at(matrices[rest[0], rest[1:], indicator].sum(axis=1) > 0 if rest else is_target, moves)
        matrices[step, rest, indicator] = moves.sign() if indicator and rest == () else moves

    distinct = {id(moves): moves for moves in matrices.values()}  # a last hop that lost no move is stored once
    numbers = {hop: [*distinct].index(id(moves)) for hop, moves in matrices.items()}
    return Hops(
        onward=stacked([moves.tocsr() for moves in distinct.values()]),
        back=stacked([moves.T.tocsr() for moves in distinct.values()]),
        routes=np.array([numbers[hop] * graph.n_nodes for hop in taken], np.uint64),
        route_starts=np.cumsum([0, *map(len, rules)]),
    )


def stacked(matrices: Sequence[sparse.csr_array]) -> Rows:
    """The matrices' rows, one matrix after another."""
    firsts = np.cumsum([0, *(matrix.nnz for matrix in matrices)])
    starts = [matrix.indptr[1:] + first for matrix, first in zip(matrices, firsts.tolist(), strict=False)]
    return Rows(
        starts=np.concatenate([[0], *starts], dtype=np.uint32, casting="unsafe"),
        columns=np.concatenate([[], *(matrix.indices for matrix in matrices)], dtype=np.uint32, casting="unsafe"),
        values=np.concatenate([[], *(matrix.data for matrix in matrices)], dtype=np.float32),
    )


def _ending_at(is_useful: np.ndarray, moves: Moves) -> Moves:
    by_rows = moves.format == "csr"
    is_kept = is_useful.take(moves.indices) if by_rows else is_useful.repeat(np.diff(moves.indptr))
    if is_kept.all():
        return moves
    kept = np.flatnonzero(is_kept)
    starts = np.searchsorted(kept, moves.indptr).astype(np.int32)
    return type(moves)((moves.data[kept], moves.indices[kept], starts), moves.shape)
