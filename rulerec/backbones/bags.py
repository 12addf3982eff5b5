"""Weighted sums of a table's vectors, with a gradient that is written by hand.

torch's own gradient of `embedding_bag` sorts the members at every step. On a simulated shop of half a million lines
and 100,000 items, an epoch takes 1.7 CPU seconds with it, and 1.0 with this one.
"""

from functools import cached_property
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn import functional


class Bags:
    """Bag `b` holds the rows `members[starts[b]:starts[b + 1]]` of a table of `n_rows` vectors."""

    def __init__(self, members: np.ndarray, starts: np.ndarray, n_rows: int) -> None:
        self.entries = sparse.csr_array((np.arange(len(members)), members, starts), (len(starts) - 1, n_rows))

    def sums(self, table: Tensor, weights: Tensor) -> Tensor:
        """Bags by dimensions: each bag's vectors added up, with one of `weights` for each of `members`."""
        sums = _weighted_sums(self.entries, table.detach(), weights)
        return _GradientOfTable.apply(sums, table, weights.detach(), self)

    def to_members(self, vectors: Tensor, weights: Tensor) -> Tensor:
        """For each row of the table, the `vectors` of the bags that hold it, added up with its weights in them."""
        order = torch.as_tensor(self._by_member.data, device=weights.device)
        return _weighted_sums(self._by_member, vectors.contiguous(), weights.index_select(0, order))

    @cached_property
    def _by_member(self) -> sparse.csr_array:
        return self.entries.T.tocsr()


def _weighted_sums(bags: sparse.csr_array, table: Tensor, weights: Tensor) -> Tensor:
    members, starts = (torch.as_tensor(part, device=table.device) for part in (bags.indices, bags.indptr[:-1]))
    return functional.embedding_bag(members, table, starts, mode="sum", per_sample_weights=weights)


class _GradientOfTable(torch.autograd.Function):
    """Passes the sums on unchanged, and gives the table its gradient. The weights get theirs from torch."""

    @staticmethod
    def forward(ctx: Any, sums: Tensor, table: Tensor, weights: Tensor, bags: Bags) -> Tensor:
        ctx.bags = bags
        ctx.save_for_backward(weights)
        return sums

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None, None]:
        (weights,) = ctx.saved_tensors
        return gradient, ctx.bags.to_members(gradient, weights), None, None
