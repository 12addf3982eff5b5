"""The quicker operations against torch's own, in value and in gradient."""

import numpy as np
import torch

from rulerec.backbones.adam import Adam, Group
from rulerec.backbones.bags import Bags


def assert_same(ours, theirs, inputs):
    pull = torch.randn(ours.shape, generator=torch.Generator().manual_seed(1))
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(torch.autograd.grad(ours, inputs, pull), torch.autograd.grad(theirs, inputs, pull))


def random(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(0)).requires_grad_()


def test_bags_may_be_empty_and_may_repeat_a_member():
    members, starts = np.array([3, 0, 3, 1, 0]), np.array([0, 3, 3, 5, 5])
    table, weights = random(6, 4), random(5)
    theirs = torch.zeros(4, 4).index_add(0, torch.tensor([0, 0, 0, 2, 2]), table[members] * weights[:, None])
    assert_same(Bags(members, starts, 6).sums(table, weights), theirs, [table, weights])


def test_adam_takes_the_steps_of_torch_s_optimiser_and_leaves_alone_what_has_no_gradient():
    ours, theirs = ([torch.nn.Parameter(random(3, 2).detach()) for _ in range(3)] for _ in range(2))
    adam = Adam([Group(ours[:2], 0.2), Group(ours[2:], 0.02, weight_decay=0.5)])
    optimiser = torch.optim.Adam([{"params": theirs[:2]}, {"params": theirs[2:], "lr": 0.01, "weight_decay": 0.5}], 0.1)
    for step in range(6):
        optimiser.zero_grad()
        for tables in (ours, theirs):
            sum(table.sin().sum() for table in tables[step % 2 :]).backward()
        optimiser.step()
        with torch.no_grad():
            adam.step(rate_factor=0.5)
    torch.testing.assert_close(ours, theirs)


def test_a_sparse_gradient_moves_a_table_as_the_dense_one_does():
    ours, theirs = (torch.nn.Parameter(random(8, 3).detach()) for _ in range(2))
    for decay in (0, 0.5):
        adam = Adam([Group([ours], 0.1, decay)])
        optimiser = torch.optim.Adam([theirs], 0.1, weight_decay=decay)
        for rows in torch.tensor([[0, 1, 1], [2, 0, 2], [5, 5, 5], [1, 2, 3]]):
            optimiser.zero_grad()
            torch.nn.functional.embedding(rows, ours, sparse=True).sin().sum().backward()
            theirs[rows].sin().sum().backward()
            optimiser.step()
            with torch.no_grad():
                adam.step(rate_factor=1)
        torch.testing.assert_close(ours, theirs)
