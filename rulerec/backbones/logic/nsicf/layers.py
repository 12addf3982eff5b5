"""NS-ICF's layer of AND and OR nodes, and the formulas that its nodes stand for."""

from collections.abc import Container, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

HIGHEST_WEIGHT = 0.99
"""At 1 the soft node's logarithm is infinite."""


class Formula(NamedTuple):
    operator: str
    terms: "tuple[Formula | str, ...]"

    @classmethod
    def of(cls, operator: str, terms: "Sequence[Formula | str]") -> "Formula | str":
        """The formula in alphabetical order, without repeats or needless brackets."""
        flat: set[Formula | str] = set()
        for term in terms:
            flat.update(term.terms if isinstance(term, Formula) and term.operator == operator else [term])
        return flat.pop() if len(flat) == 1 else cls(operator, tuple(sorted(flat, key=str)))

    def __str__(self) -> str:
        words = (f"({term})" if isinstance(term, Formula) else term for term in self.terms)
        return f" {self.operator} ".join(words) or ("TRUE" if self.operator == "AND" else "FALSE")


def sufficient(formula: Formula | str, true: Container[str]) -> set[str] | None:
    """Conditions among the `true` that make the formula hold: all that an AND needs, and an OR's shortest way.

    None if the formula does not hold.
    """
    if isinstance(formula, str):
        return {formula} if formula in true else None
    ways = [way for term in formula.terms if (way := sufficient(term, true)) is not None]
    if formula.operator == "OR":
        return min(ways, key=len, default=None)
    return set().union(*ways) if len(ways) == len(formula.terms) else None


class LogicLayer(nn.Module):
    """Half of the nodes are ANDs and half are ORs. A node reads the inputs whose weights are above 0.5.

    An input "decides" an AND by being false, and an OR by being true. The hard node asks whether any input that it
    reads decides it. The soft node counts every deciding input, as -ln(1 - weight), and gives only gradients.
    """

    def __init__(self, widths: Sequence[int], nodes: int) -> None:
        """Each node starts by reading one input: a node that never varies teaches the layer above nothing."""
        super().__init__()
        self.widths = list(widths)
        inputs = sum(widths)
        first = torch.arange(inputs)[:, None] == torch.randint(max(inputs, 1), [nodes])
        self.weights = nn.Parameter(torch.where(first, 0.7, 0.1 * torch.rand(inputs, nodes)))
        self.is_and = nn.Buffer(torch.arange(nodes) < nodes // 2, persistent=False)

    @property
    def reads(self) -> Tensor:
        return self.weights > 0.5

    def forward(self, *parts: Tensor) -> Tensor:
        """Each node's 0 or 1, from 0/1 inputs in parts that broadcast against each other."""
        with torch.no_grad():
            hard = ((self._deciders(parts, self.reads.float()) == 0) == self.is_and).float()
        if not (torch.is_grad_enabled() and self.weights.requires_grad):
            return hard
        undecided = 1 / (1 + self._deciders(parts, -(-self.weights).log1p()))
        soft = torch.where(self.is_and, undecided, 1 - undecided)
        return hard + (soft - soft.detach())  # gradient grafting

    def _deciders(self, parts: Sequence[Tensor], weights: Tensor) -> Tensor:
        """`(1 - inputs) @ weights` for the ANDs and `inputs @ weights` for the ORs, in one product per part."""
        signed = torch.where(self.is_and, -weights, weights).split(self.widths)
        return sum((part @ rows for part, rows in zip(parts, signed, strict=True)), weights.sum(dim=0) * self.is_and)

    def formulas(self, inputs: Sequence[Formula | str]) -> list[Formula | str]:
        return [
            Formula.of("AND" if is_and else "OR", [term for term, read in zip(inputs, reads, strict=True) if read])
            for is_and, reads in zip(self.is_and.tolist(), self.reads.T.tolist(), strict=True)
        ]
