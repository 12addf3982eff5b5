"""NCR's logic: NOT, AND and OR as small networks over vectors, and the laws that they should obey."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from rulerec.backbones.logic.pairs import Perceptron


class Logic(nn.Module):
    """The three operators and the vector TRUE, which is never trained."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.not_ = Perceptron(1, width)
        self.and_ = Perceptron(2, width)
        self.or_ = Perceptron(2, width)
        self.true = nn.Buffer(0.1 * torch.rand(width))

    def truth(self, x: Tensor) -> Tensor:
        """The cosine with TRUE."""
        return x @ functional.normalize(self.true, dim=0) / x.norm(dim=-1).clamp(min=1e-12)

    def laws(self, x: Tensor) -> dict[str, Tensor]:
        """How well each law holds on the vectors `x`: a mean cosine, 1 at best and -1 at worst."""
        not_ = self.not_
        and_ = self.and_
        or_ = self.or_
        true = self.true
        false = not_(true)
        not_x = not_(x)
        not_not_x = not_(not_x)
        sides = {
            "NOT x is opposite to x": (not_x, -x),
            "NOT NOT x = x": (not_not_x, x),
            "x AND TRUE = x": (and_(x, true), x),
            "x AND FALSE = FALSE": (and_(x, false), false),
            "x AND x = x": (and_(x, x), x),
            "x AND NOT x = FALSE": (and_(x, not_x), false),
            "x OR FALSE = x": (or_(x, false), x),
            "x OR TRUE = TRUE": (or_(x, true), true),
            "x OR x = x": (or_(x, x), x),
            "x OR NOT x = TRUE": (or_(x, not_x), true),
            "NOT x AND x = FALSE": (and_(not_x, x), false),
            "NOT x OR x = TRUE": (or_(not_x, x), true),
            "NOT NOT x is opposite to NOT x": (not_not_x, -not_x),
            "NOT NOT TRUE = TRUE": (not_(false), true),
            "FALSE is opposite to TRUE": (false, -true),
        }
        return {law: functional.cosine_similarity(*pair, dim=-1).mean() for law, pair in sides.items()}


def fold(operator: nn.Module, operands: Tensor, real: Tensor, empty: Tensor) -> list[Tensor]:
    """Join each row's real operands from the left, and give the result after each. With none it is `empty`."""
    steps = [torch.where(real[:, :1, None], operands[:, :1], empty)]
    for place in range(1, operands.shape[1]):
        joined = operator(steps[-1], operands[:, place, None])
        steps.append(torch.where(real[:, place, None, None], joined, steps[-1]))
    return steps
