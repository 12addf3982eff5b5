"""Neural Collaborative Reasoning (Chen, Shi, Li and Zhang, WWW 2021).

An event, "this user liked this item", is a vector, and NOT, AND and OR are small networks. An item's score is how
near to TRUE the clause "the user's latest events imply this one" comes out.
"""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from rulerec.data.histories import Histories
from rulerec.logic.examples import Windows, batches, draw_unbought, latest, require_times
from rulerec.logic.pairs import PairBackbone, Perceptron
from rulerec.settings import Settings
from rulerec.training.backbone import Catalogue

BATCH = 512
PAPER_BATCH = 128
"""The paper sums the ranking loss over this many examples, which sets the scale of the regularisers' weight."""
SOFTMAX_NEGATIVES = 8
LAW_EXAMPLES = 8
"""The laws are checked on the vectors of this many of a batch's examples, about twenty each."""
SHARPNESS = 10


class Logic(nn.Module):
    """The three operators and the vector TRUE, which is never trained."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.not_, self.and_, self.or_ = Perceptron(1, width), Perceptron(2, width), Perceptron(2, width)
        self.true = nn.Buffer(0.1 * torch.rand(width))

    def truth(self, x: Tensor) -> Tensor:
        return functional.normalize(x, dim=-1) @ functional.normalize(self.true, dim=0)

    def laws(self, x: Tensor) -> dict[str, Tensor]:
        """How well each law holds on the vectors `x`: a mean cosine, 1 at best and -1 at worst."""
        not_, and_, or_, true = self.not_, self.and_, self.or_, self.true
        not_x, false = not_(x), not_(true)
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


class Ncr(PairBackbone):
    epochs, patience = 30, 4
    learning_rate, averaging = 0.003, 0.7
    l2_choices = (1e-4,)
    base_reason = "Customers whose latest choices resembled yours tended to choose it next"

    def __init__(self, catalogue: Catalogue, settings: Settings, l2: float) -> None:
        require_times(catalogue, "ncr")
        super().__init__(catalogue, settings, l2)
        self.options, width = settings.ncr, settings.training.dimensions
        self.negatives = 1 if settings.training.loss == "bpr" else SOFTMAX_NEGATIVES
        self.encode, self.logic = Perceptron(2, width), Logic(width)
        self.liked_from = nn.Buffer(torch.tensor(self.options.liked_from))

    def score_pairs(self, histories: Histories, items: Tensor) -> Tensor:
        clauses, _ = self.reason(self.vectors_of(histories), histories, latest(histories, self.options.premises), items)
        return SHARPNESS * self.logic.truth(clauses)

    def reason(
        self, users: Tensor, histories: Histories, premises: Windows, items: Tensor
    ) -> tuple[Tensor, list[Tensor]]:
        """The clause for each row and place of `items`, and the vectors met on the way, on which the laws must hold."""
        logic, users = self.logic, users[:, None]
        real, premise_items, disliked = self._premises(histories, premises)
        events, candidates = (self.encode(users, self.item_vectors(part)) for part in (premise_items, items))
        negations = logic.not_(events)
        literals = torch.where(disliked[..., None], negations, events)

        if self.options.clause == "horn":  # NOT p1 OR ... OR NOT pn OR candidate
            steps = _fold(logic.or_, logic.not_(literals), real, empty=logic.not_(logic.true))
            clauses = logic.or_(steps[-1], candidates)
        else:
            steps = _fold(logic.and_, literals, real, empty=logic.true)
            if self.options.clause == "equivalent":  # NOT (p1 AND ... AND pn) OR candidate
                clauses = logic.or_(logic.not_(steps[-1]), candidates)
            else:  # NOT candidate OR (p1 AND ... AND pn)
                clauses = logic.or_(logic.not_(candidates), steps[-1])
        return clauses, [events, negations, *steps, candidates[:, :2], clauses[:, :2]]

    def _premises(self, histories: Histories, premises: Windows) -> list[Tensor]:
        """Which places are real, their items, and which are disliked."""
        disliked = ~premises.of(histories.liked) | (premises.of(histories.ratings) < self.liked_from.item())
        columns = premises.real, premises.of(histories.items), disliked & (self.options.feedback == "explicit")
        parts = [self.tensor(column) for column in columns]
        if self.training:  # shuffling stands in for the commutative and associative laws
            order = (torch.rand(parts[0].shape, device=parts[0].device) + ~parts[0]).argsort(dim=1)
            return [part.gather(1, order) for part in parts]
        return parts

    def prepare(self, histories: Histories, rng: np.random.Generator) -> None:
        super().prepare(histories, rng)
        self.liked_from.fill_(float(np.nanmin([self.options.liked_from, np.fmax.reduce(histories.ratings)])))

    def losses(self, rng: np.random.Generator) -> Iterator[Tensor]:
        purchases = np.flatnonzero(self.histories.liked)
        negatives = draw_unbought(self.histories, self.histories.rows[purchases], self.negatives, rng)
        for batch in batches(len(purchases), BATCH, rng):
            clauses, met = self.examples(purchases[batch], negatives[batch])
            loss = -(SHARPNESS * self.logic.truth(clauses)).log_softmax(dim=1)[:, 0].mean()
            if self.options.logic_weight:
                laws = self.logic.laws(torch.cat([part[:LAW_EXAMPLES] for part in met], dim=1))
                loss = loss + self.options.logic_weight / PAPER_BATCH * (1 - torch.stack([*laws.values()])).sum()
            yield loss

    def examples(self, purchases: np.ndarray, negatives: np.ndarray) -> tuple[Tensor, list[Tensor]]:
        """`reason` from the events before each of some training purchases, to its item and then to its negatives."""
        histories, rows = self.histories, self.histories.rows[purchases]
        premises = Windows(np.maximum(histories.starts[rows], purchases - self.options.premises), purchases)
        items = self.tensor(np.column_stack([histories.items[purchases], negatives]))
        return self.reason(self.user_vectors(self.tensor(histories.users[rows])), histories, premises, items)


def _fold(operator: nn.Module, operands: Tensor, real: Tensor, empty: Tensor) -> list[Tensor]:
    """Join each row's real operands from the left, and give the result after each. With none it is `empty`."""
    steps: list[Tensor] = []
    for operand, present in zip(operands.split(1, dim=1), real[..., None].split(1, dim=1), strict=True):
        joined, before = (operator(steps[-1], operand), steps[-1]) if steps else (operand, empty)
        steps.append(torch.where(present, joined, before))
    return steps
