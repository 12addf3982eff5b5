"""Operations that take half of a training step in torch's own form, with gradients that cost less."""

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
        """Each bag's vectors, added up with a weight for each member. torch would sort the members at every step."""
        return _BackToTable.apply(_weighted_sums(self.entries, table.detach(), weights), table, weights.detach(), self)

    def products(self, table: Tensor, vectors: Tensor) -> Tensor:
        """Bags by members, where the bags have one size: each member's dot product with its bag's one of `vectors`."""
        return _Products.apply(table, vectors, self)

    def to_members(self, vectors: Tensor, weights: Tensor) -> Tensor:
        """For each row of the table, the `vectors` of the bags that hold it, added up with its weights in them."""
        order = torch.as_tensor(self._by_member.data, device=weights.device)
        return _weighted_sums(self._by_member, vectors.contiguous(), weights.index_select(0, order))

    @cached_property
    def _by_member(self) -> sparse.csr_array:
        return self.entries.T.tocsr()


def log_sum_exp(scores: Tensor) -> Tensor:
    """As `scores.logsumexp(dim=1)`, but the exponentials overwrite `scores` and serve the gradient too."""
    return _LogSumExp.apply(scores)


def _weighted_sums(bags: sparse.csr_array, table: Tensor, weights: Tensor) -> Tensor:
    members, starts = (torch.as_tensor(part, device=table.device) for part in (bags.indices, bags.indptr[:-1]))
    return functional.embedding_bag(members, table, starts, mode="sum", per_sample_weights=weights)


class _BackToTable(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, sums: Tensor, table: Tensor, weights: Tensor, bags: Bags) -> Tensor:
        ctx.bags = bags
        ctx.save_for_backward(weights)
        return sums

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None, None]:
        (weights,) = ctx.saved_tensors
        return gradient, ctx.bags.to_members(gradient, weights), None, None


class _Products(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, table: Tensor, vectors: Tensor, bags: Bags) -> Tensor:
        ctx.bags = bags
        ctx.save_for_backward(table, vectors)
        members = torch.as_tensor(bags.entries.indices, device=table.device).view(len(vectors), -1)
        return functional.embedding(members, table).mul_(vectors[:, None]).sum(dim=2)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        table, vectors = ctx.saved_tensors
        weights = gradient.flatten()
        return ctx.bags.to_members(vectors, weights), _weighted_sums(ctx.bags.entries, table, weights), None


class _LogSumExp(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, scores: Tensor) -> Tensor:
        most = scores.amax(dim=1)
        powers = scores.detach().sub_(most[:, None]).exp_()
        totals = powers.sum(dim=1)
        ctx.save_for_backward(powers, totals)
        return most + totals.log()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        powers, totals = ctx.saved_tensors
        return powers.mul_((gradient / totals)[:, None])
