"""The reasoner: generates clauses over latent predicates and evaluates them on the reader's paths."""

import torch
from torch import Tensor, nn

from rulerec.logic.dilr.reader import TINY, Hop, Paths

PREDICATES = 10
CLAUSES_PER_LENGTH = 5
WEIGHT_SCALE = 5
"""Adam moves a parameter by about the learning rate a step: unscaled, a clause could not be turned off in time."""


def sparsemax(logits: Tensor) -> Tensor:
    """The nearest point of the probability simplex, along the last axis."""
    ordered = logits.sort(-1, descending=True).values
    thresholds = (ordered.cumsum(-1) - 1) / torch.arange(1, logits.shape[-1] + 1)
    return (logits - thresholds.max(-1, keepdim=True).values).relu()


def fuzzy_or(truths: Tensor) -> Tensor:
    """`1 - prod(1 - x)` along the last axis, computed so that small truths are not rounded away."""
    return torch.log1p(-truths.clamp(max=1 - TINY)).sum(-1).expm1().abs()


class ClauseGenerator(nn.Module):
    """Writes the bodies of one length, each atom chosen in the light of those before it."""

    def __init__(self, length: int, width: int, relations: int) -> None:
        super().__init__()
        self.clauses = nn.Parameter(torch.randn(relations, CLAUSES_PER_LENGTH, width))
        self.queries = nn.ModuleList(nn.Linear(width, width, bias=False) for _ in range(length))
        self.keys = nn.ModuleList(nn.Linear(width, width, bias=False) for _ in range(length))
        self.values = nn.Linear(width, width, bias=False)

    def forward(self, predicates: Tensor) -> Tensor:
        """[relation, atom, clause, predicate]: each atom's sparse mixture of predicates."""
        state: Tensor = self.clauses
        atoms = []
        for query, key in zip(self.queries, self.keys, strict=True):
            atoms.append(sparsemax(query(state) @ key(predicates).T / predicates.shape[1] ** 0.5))
            state = state + self.values(atoms[-1] @ predicates)
        return torch.stack(atoms, 1)


class Reasoner(nn.Module):
    def __init__(self, width: int, hops: int, relations: int) -> None:
        super().__init__()
        self.classify = nn.Linear(4 * width, PREDICATES)
        self.predicates = nn.Parameter(nn.init.xavier_uniform_(torch.empty(PREDICATES, width)))
        self.generators = nn.ModuleList(ClauseGenerator(length, width, relations) for length in range(1, hops + 1))
        self.weights = nn.Parameter(torch.zeros(relations, hops, CLAUSES_PER_LENGTH))

    def bodies(self) -> list[Tensor]:
        return [generate(self.predicates) for generate in self.generators]

    def log_truths(self, hop: Hop) -> Tensor:
        """[Q, K, C, predicate]: how far each predicate holds between the hop's two mentions."""
        x = hop.source[:, :, None].expand_as(hop.target)
        y = hop.target
        return self.classify(torch.cat([x, y, x - y, x * y], -1).tanh()).log_softmax(-1)

    def forward(self, found: list[Paths], relations: Tensor) -> tuple[Tensor, list[Tensor]]:
        """The clauses' weighted truths [Q, C, length, clause] and, by length, each path's part [Q, C, clause, K]."""
        proofs = []
        for paths, body in zip(found, self.bodies(), strict=True):
            atoms = [self.log_truths(hop) @ body[relations, at, None].mT for at, hop in enumerate(paths.hops)]
            conjunction = torch.exp(sum(atoms[1:], atoms[0]) / len(atoms))
            proofs.append((paths.gate[..., None] * conjunction).permute(0, 2, 3, 1))
        weights = (WEIGHT_SCALE * self.weights[relations]).sigmoid()
        return weights[:, None] * torch.stack([fuzzy_or(proof) for proof in proofs], 2), proofs
