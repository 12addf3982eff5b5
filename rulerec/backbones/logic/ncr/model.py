"""Neural Collaborative Reasoning (Chen, Shi, Li and Zhang, WWW 2021).

An event, "this user liked this item", is a vector, and NOT, AND and OR are small networks. An item's score is how
near to TRUE the clause "the user's latest events imply this one" comes out.
"""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor, nn

from rulerec.backbones.logic.examples import (
    Windows,
    batches,
    draw_sold,
    draw_unbought,
    has_repeats,
    latest,
    order_starts,
    require_order,
)
from rulerec.backbones.logic.ncr.operators import Logic, fold
from rulerec.backbones.logic.pairs import PairBackbone, Perceptron
from rulerec.backbones.trainable import BackboneInputs
from rulerec.data.histories import Histories
from rulerec.settings import Settings

BATCH = 512
PAPER_BATCH = 128
"""The paper sums the ranking loss over this many examples, which sets the scale of the regularisers' weight."""
SOFTMAX_NEGATIVES = 8
LAW_EXAMPLES = 8
"""The laws are checked on the vectors of this many of a batch's examples, about twenty each."""
SHARPNESS = 10


class Ncr(PairBackbone):
    epochs = 30
    validate_every = 2
    patience = 2
    learning_rate = 0.003
    averaging = 0.7
    l2_choices = (1e-4,)
    reads_order = True

    def __init__(self, inputs: BackboneInputs, settings: Settings, l2: float) -> None:
        require_order(inputs, "ncr")
        super().__init__(inputs, settings, l2)
        self.options = settings.ncr
        self.negatives = 1 if settings.training.loss == "bpr" else SOFTMAX_NEGATIVES
        self.encode = Perceptron(2, settings.training.dimensions)
        self.logic = Logic(settings.training.dimensions)
        self.liked_from = nn.Buffer(torch.tensor(self.options.liked_from))

    def score(self, histories: Histories, items: Tensor | None = None) -> Tensor:
        if items is None and len(histories) and self.options.clause != "reversed":
            return self._score_catalogue(histories)
        return super().score(histories, items)

    def score_pairs(self, histories: Histories, items: Tensor) -> Tensor:
        clauses, _ = self.reason(self.vectors_of(histories), histories, latest(histories, self.options.premises), items)
        return SHARPNESS * self.logic.truth(clauses)

    def reason(
        self, users: Tensor, histories: Histories, premises: Windows, items: Tensor
    ) -> tuple[Tensor, list[Tensor]]:
        """The clause for each of `items`, of shape (rows, candidates), and the vectors on which to check the laws."""
        joined, met = self._join_premises(users, histories, premises)
        candidates = self.encode(users[:, None], self.item_vectors(items))
        if self.options.clause == "reversed":
            clauses = self.logic.or_(self.logic.not_(candidates), joined)
        else:
            clauses = self.logic.or_(joined, candidates)
        return clauses, [*met, candidates[:, :2], clauses[:, :2]]

    def _join_premises(self, users: Tensor, histories: Histories, premises: Windows) -> tuple[Tensor, list[Tensor]]:
        """The side of the clause's last OR that is the same for every candidate, and the vectors met on the way."""
        logic = self.logic
        real, items, disliked = self._premises(histories, premises)
        events = self.encode(users[:, None], self.item_vectors(items))
        negations = logic.not_(events)
        literals = torch.where(disliked[..., None], negations, events)
        if self.options.clause == "horn":  # NOT p1 OR ... OR NOT pn
            steps = fold(logic.or_, logic.not_(literals), real, empty=logic.not_(logic.true))
        else:  # p1 AND ... AND pn
            steps = fold(logic.and_, literals, real, empty=logic.true)
        joined = logic.not_(steps[-1]) if self.options.clause == "equivalent" else steps[-1]
        return joined, [events, negations, *steps]

    def _premises(self, histories: Histories, premises: Windows) -> list[Tensor]:
        """Three tensors of shape (rows, premises): which are not padding, their items, and which are disliked."""
        disliked = ~premises.of(histories.liked) | (premises.of(histories.ratings) < self.liked_from.item())
        columns = [premises.real, premises.of(histories.items), disliked & (self.options.feedback == "explicit")]
        parts = [self.tensor(column) for column in columns]
        if self.training:  # shuffling stands in for the commutative and associative laws
            order = (torch.rand(parts[0].shape, device=parts[0].device) + ~parts[0]).argsort(dim=1)
            return [part.gather(1, order) for part in parts]
        return parts

    def _score_catalogue(self, histories: Histories) -> Tensor:
        """`score_pairs` for every item, in two matrix products a row where that takes four.

        The items are projected once for all rows, and the encoder's last layer is multiplied into the OR's first.
        """
        users = self.vectors_of(histories)
        joined, _ = self._join_premises(users, histories, latest(histories, self.options.premises))
        from_user, from_item = self.encode.inner
        from_premises, from_candidate = self.logic.or_.inner
        to_event = self.encode.outer[-1]
        assert isinstance(from_candidate, nn.Linear) and isinstance(to_event, nn.Linear)
        to_clause = self.logic.or_.outer[-1]

        items = from_item(self.item_vectors.weight)
        through = (from_candidate.weight @ to_event.weight).T
        offsets = from_premises(joined) + from_candidate(to_event.bias)
        rows = [
            self.logic.truth(to_clause(torch.addmm(offset, (items + user).relu_(), through).relu_()))
            for user, offset in zip(from_user(users), offsets, strict=True)
        ]
        return SHARPNESS * torch.stack(rows)

    def prepare(self, histories: Histories, rng: np.random.Generator) -> None:
        super().prepare(histories, rng)
        top_rating = np.fmax.reduce(histories.ratings, initial=np.nan)
        self.liked_from.fill_(float(np.fmin(self.options.liked_from, top_rating)))

    def losses(self, rng: np.random.Generator) -> Iterator[Tensor]:
        histories = self.histories
        purchases = np.flatnonzero(histories.liked)
        premise_ends = order_starts(histories)[purchases]
        if has_repeats(histories):
            negatives = draw_sold(histories, (len(purchases), self.negatives), rng)
        else:
            negatives = draw_unbought(histories, histories.rows[purchases], self.negatives, rng)
        for batch in batches(len(purchases), BATCH, rng):
            clauses, met = self.examples(purchases[batch], premise_ends[batch], negatives[batch])
            loss = -(SHARPNESS * self.logic.truth(clauses)).log_softmax(dim=1)[:, 0].mean()
            if self.options.logic_weight:
                laws = self.logic.laws(torch.cat([part[:LAW_EXAMPLES] for part in met], dim=1))
                loss = loss + self.options.logic_weight / PAPER_BATCH * (1 - torch.stack([*laws.values()])).sum()
            yield loss

    def examples(self, purchases: np.ndarray, ends: np.ndarray, negatives: np.ndarray) -> tuple[Tensor, list[Tensor]]:
        """`reason` for some training examples. Each has a purchase as its first candidate, and then its `negatives`.

        `purchases` and `ends` are positions of events. An example's premises are the events just before its end.
        """
        histories = self.histories
        rows = histories.rows[purchases]
        premises = Windows(np.maximum(histories.starts[rows], ends - self.options.premises), ends)
        items = self.tensor(np.column_stack([histories.items[purchases], negatives]))
        return self.reason(self.user_vectors(self.tensor(histories.users[rows])), histories, premises, items)
