"""SR-PLR's probabilistic logic. A proposition is `d` Beta distributions, stored as [alphas; betas]."""

from torch import Tensor, nn
from torch.distributions import Beta, kl_divergence

LOWEST = 0.05
HIGHEST = 1e9
WIDEST_LOGIT = 30.0


class BetaLogic(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.transfer = nn.Linear(width, 2 * width, bias=False)
        self.attention = nn.Linear(2 * width, width, bias=False)

    def embed(self, vectors: Tensor) -> Tensor:
        """Items start near Beta(1, 1), which is its own negation, so a negated item outweighs no other."""
        return (1 + self.transfer(vectors)).clamp(LOWEST, HIGHEST)

    def conjunctions(self, operands: Tensor) -> Tensor:
        """At each place, the AND of the operands up to it: their mean under a softmax for each dimension.

        Later places are in no sum, so neither the future nor padding on the right gets any weight.
        """
        weights = self.attention(operands).clamp(-WIDEST_LOGIT, WIDEST_LOGIT).exp().unsqueeze(-2)
        return ((weights * operands.unflatten(-1, (2, -1))).cumsum(dim=-3) / weights.cumsum(dim=-3)).flatten(-2)


def negation(proposition: Tensor) -> Tensor:
    return 1 / proposition


def mean(proposition: Tensor) -> Tensor:
    alpha, beta = proposition.chunk(2, dim=-1)
    return alpha / (alpha + beta)


def divergence(first: Tensor, second: Tensor) -> Tensor:
    """KL(first || second), summed over the dimensions."""
    return kl_divergence(_distributions(first), _distributions(second)).sum(dim=-1)


def _distributions(proposition: Tensor) -> Beta:
    alpha, beta = proposition.chunk(2, dim=-1)
    return Beta(alpha, beta, validate_args=False)
