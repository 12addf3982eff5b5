"""Sequential Recommendation with Probabilistic Logical Reasoning (Yuan et al., IJCAI 2023).

A sequence model reads the latest purchases. Beside it each item is a proposition made of Beta distributions, and the
user is the AND of their items. The score is the sum of the two branches' dot products.
"""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from rulerec.backbones.factorisation import spectral_start
from rulerec.backbones.logic.examples import draw_unbought, has_repeats, latest, require_order
from rulerec.backbones.logic.srplr.backbones import Gru4Rec, SasRec
from rulerec.backbones.logic.srplr.beta import BetaLogic, divergence, mean, negation
from rulerec.backbones.logic.srplr.sequences import Sequences, training_sequences
from rulerec.backbones.trainable import BackboneInputs, TorchBackbone
from rulerec.data.histories import Histories
from rulerec.settings import Settings
from rulerec.shards import slices

SHARED_NEGATIVES = 512
"""A sample of the catalogue stands in for the whole of it in the softmax."""
KL_TARGETS = 128
"""The KL loss is estimated on this many of a batch's targets."""
ROWS_AT_ONCE = 256


class Srplr(TorchBackbone):
    epochs = 20
    validate_every = 2
    patience = 3
    learning_rate = 0.003
    averaging = 0.7
    l2_choices = (0.005,)
    reads_order = True
    # The newest purchases teach most about the next ones, and at a tuned model's gentle rate they are barely learned.
    joint_epochs = 8
    joint_rate = 2.5

    def __init__(self, inputs: BackboneInputs, settings: Settings, l2: float) -> None:
        require_order(inputs, "srplr")
        super().__init__(inputs, settings, l2)
        options = settings.srplr
        self.options = options
        width = settings.training.dimensions
        self.item_vectors = nn.Embedding(self.n_items, width)
        attends = options.backbone == "sasrec"
        self.sequence = SasRec(width, options.window, options.dropout) if attends else Gru4Rec(width, options.dropout)
        self.logic = BetaLogic(width) if options.logic else None
        for layer in self.modules():
            if isinstance(layer, nn.Linear | nn.Embedding):
                nn.init.normal_(layer.weight, std=0.02)

    def queries(self, items: Tensor) -> Tensor:
        """At each place of each row, the user who has bought the items up to it."""
        vectors = self.item_vectors(items)
        if self.logic is None:
            return self.sequence(vectors)
        return torch.cat([self.sequence(vectors), mean(self.logic.conjunctions(self.logic.embed(vectors)))], dim=-1)

    def keys(self, vectors: Tensor) -> Tensor:
        """Items, from their vectors, in the space of `queries`."""
        return vectors if self.logic is None else torch.cat([vectors, mean(self.logic.embed(vectors))], dim=-1)

    def score(self, histories: Histories, items: Tensor | None = None) -> Tensor:
        purchases = histories.purchases
        blocks = slices(len(purchases), ROWS_AT_ONCE) or [slice(0)]
        users = torch.cat([self._latest_query(purchases.take(rows)) for rows in blocks])
        if items is None:
            return users @ self.keys(self.item_vectors.weight).T
        distinct, places = items.unique(return_inverse=True)  # rows share many of their candidates
        keys = functional.embedding(places, self.keys(self.item_vectors(distinct)))
        return (keys @ users[..., None])[..., 0]

    def _latest_query(self, purchases: Histories) -> Tensor:
        """Zero for an empty row."""
        windows = latest(purchases, self.options.window)
        last = np.arange(windows.real.shape[1]) == windows.lengths[:, None] - 1
        return (self.queries(self.tensor(windows.of(purchases.items))) * self.tensor(last)[..., None]).sum(dim=1)

    @torch.no_grad()
    def prepare(self, histories: Histories, rng: np.random.Generator) -> None:
        super().prepare(histories, rng)
        _, start = spectral_start(histories, self.item_vectors.embedding_dim, rng)
        self.item_vectors.weight[:, : start.shape[1]] += self.tensor(start)

    def losses(self, rng: np.random.Generator) -> Iterator[Tensor]:
        purchases = self.histories.purchases
        for batch in training_sequences(purchases, self.options.window, rng):
            loss = self._ranking_loss(purchases, batch, rng) + self.l2 * self.item_vectors.weight.norm()
            if self.logic is not None:
                loss = loss + self.options.logic_weight * self._kl_loss(self.logic, purchases, batch, rng)
                loss = loss + self.l2 * (self.logic.transfer.weight.norm() + self.logic.attention.weight.norm())
            yield loss

    def _ranking_loss(self, purchases: Histories, batch: Sequences, rng: np.random.Generator) -> Tensor:
        """A sampled softmax, from the state before each target's order."""
        targets = purchases.items[batch.targets]
        sold = np.flatnonzero(purchases.popularity)
        negatives = rng.choice(sold, min(SHARED_NEGATIVES, len(sold)), replace=False)
        if has_repeats(purchases):
            spared = negatives == targets[:, None]
        else:
            spared = purchases.bought[purchases.rows[batch.begins]][:, negatives].toarray()[batch.window_of] > 0
        # The negatives stand in for the items that were not drawn.
        shifts = np.where(spared, np.float32(-1e4), np.float32(np.log(len(sold) / len(negatives))))

        states = self.queries(self.tensor(batch.windows.of(purchases.items)))
        users = states[self.tensor(batch.window_of), self.tensor(batch.place_of)]
        right = (users * self.keys(self.item_vectors(self.tensor(targets)))).sum(dim=-1)
        wrong = torch.addmm(self.tensor(shifts), users, self.keys(self.item_vectors(self.tensor(negatives))).T)
        return functional.softplus(wrong.logsumexp(dim=-1) - right).mean()

    def _kl_loss(self, logic: BetaLogic, purchases: Histories, batch: Sequences, rng: np.random.Generator) -> Tensor:
        """The next purchase must lie nearer than an unbought item to "these purchases AND NOT those others"."""
        negated = self.options.negated
        unbought = draw_unbought(purchases, purchases.rows[batch.begins], negated, rng)
        premises = np.column_stack([unbought, batch.windows.of(purchases.items)])
        others, bought = logic.embed(self.item_vectors(self.tensor(premises))).tensor_split([negated], dim=1)
        states = logic.conjunctions(torch.cat([negation(others), bought], dim=1))

        chosen = rng.permutation(len(batch.targets))[:KL_TARGETS]
        users = states[self.tensor(batch.window_of[chosen]), self.tensor(negated + batch.place_of[chosen])]
        targets = batch.targets[chosen]
        pairs = np.stack([purchases.items[targets], draw_unbought(purchases, purchases.rows[targets], 1, rng)[:, 0]])
        near, far = divergence(logic.embed(self.item_vectors(self.tensor(pairs))), users)
        return functional.softplus(near - far).mean()
