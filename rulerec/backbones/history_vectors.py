"""BPRMF that reads the history, in the manner of FISM and FPMC: a customer is the sum of their purchases."""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
import torch
from scipy import sparse
from torch import Tensor, nn
from torch.nn import functional

from rulerec.backbones.adam import Group
from rulerec.backbones.bags import Bags
from rulerec.backbones.factorisation import BATCHES_PER_EPOCH, FactorisationBackbone, spectral_start
from rulerec.backbones.frozen import LATEST_PURCHASES, HistoryVectors
from rulerec.backbones.trainable import BackboneInputs, array
from rulerec.data.histories import Histories
from rulerec.settings import Settings

HIDDEN_SHARE = 0.2
"""With no order to follow, this share of a history is hidden and predicted from the rest."""
MOST_CUTS = 3
"""With order, a customer gives about this many examples an epoch at most, or heavy buyers would decide all."""
MANY_EXAMPLES = 50_000
"""Where an epoch has more, those that have faded are drawn less often."""
MEMORY = 0.4
"""With dates, an example fades by `1 / e` over this many standard deviations of the purchases' times."""
AGE_KNOTS = (0, 1, 2, 4, 8, 16, 64, 256)
"""Ages, in orders, at which a purchase's weight is learned. Other ages lie between them."""


class HistoryBprmf(FactorisationBackbone):
    l2_choices = (0.03, 0.08, 0.2, 0.012, 0.005)
    epochs = 12
    validate_every = 4
    trial_validations = 1

    def __init__(self, inputs: BackboneInputs, settings: Settings, l2: float) -> None:
        super().__init__(inputs, settings, l2)
        self.sequential = inputs.sequential
        self.by_time = inputs.by_time
        width = settings.training.dimensions
        # An item's vector as a purchase is shifted from its vector as a candidate: a phone leads to a case, but a case
        # does not lead to a phone.
        self.purchase_shifts = nn.Parameter(torch.zeros(self.n_items, width))

        attributes = inputs.item_attributes
        owners = inputs.items.find(attributes["item_id"])
        values = pd.factorize(attributes["attribute"] + "=" + attributes["value"], sort=True)[0]
        order = np.lexsort((values, owners))
        self.value_vectors = nn.Parameter(torch.zeros(values.max(initial=0) + 1, width))
        starts = np.searchsorted(owners[order], np.arange(self.n_items + 1))
        shares = 1 / np.diff(starts)[owners[order]]
        shape = self.n_items, len(self.value_vectors)
        self.value_shares = sparse.csr_array((shares, values[order], starts), shape, np.float32)

        between = np.array([np.interp(np.arange(AGE_KNOTS[-1] + 1), AGE_KNOTS, one) for one in np.eye(len(AGE_KNOTS))])
        self.between_knots = nn.Buffer(torch.tensor(between, dtype=torch.float32), persistent=False)
        fading = -0.4 * np.log1p(AGE_KNOTS) * self.sequential
        self.log_age_weights = nn.Parameter(torch.tensor(fading, dtype=torch.float32), self.sequential)
        self.length_power = nn.Parameter(torch.tensor(0.6))

    @torch.no_grad()
    def prepare(self, histories: Histories, rng: np.random.Generator) -> None:
        self.learn_from(histories)
        start = spectral_start(histories, self.item_vectors.shape[1], rng)[1]
        self.item_vectors[:, : start.shape[1]] += self.tensor(start)
        self.item_biases.add_(self.tensor(0.5 * np.log1p(histories.popularity)))

    def learn_from(self, histories: Histories) -> None:
        super().learn_from(histories)
        times = self.histories.times
        self.memory = MEMORY * np.std(times) + 1 if len(times) else 1

    def losses(self, rng: np.random.Generator) -> Iterator[Tensor]:
        examples = next_orders if self.sequential else hidden_purchases
        fading = self._fading if self.by_time else _unfaded
        for given, wanted, weights in examples(self.histories, BATCHES_PER_EPOCH, rng, fading):
            owned = given if self.sequential else self.histories.take(given.users)
            yield self.ranking_loss(self._customers(given), wanted, weights, owned, rng)

    def groups(self) -> list[Group]:
        """The shifts' L2 penalty is on the whole table, so the optimiser's own pass over it applies that."""
        others = [weights for weights in self.parameters() if weights is not self.purchase_shifts]
        shifts = Group([self.purchase_shifts], self.learning_rate, weight_decay=2 * self.penalty / self.n_items)
        return [Group(others, self.learning_rate), shifts]

    def score(self, histories: Histories, items: Tensor) -> Tensor:
        latest = histories.purchases.latest(LATEST_PURCHASES)
        distinct, places = self._distinct(array(items))
        vectors = self.vectors_of(distinct).index_select(0, self.tensor(places.ravel())).unflatten(0, items.shape)
        return (vectors @ self._customers(latest)[..., None])[..., 0] + self._biases(items)

    @torch.no_grad()
    def frozen(self) -> HistoryVectors:
        vectors = self.vectors_of(np.arange(self.n_items))
        return HistoryVectors(
            purchase_vectors=array(vectors + self.purchase_shifts),
            item_vectors=array(vectors),
            item_biases=array(self.item_biases),
            age_weights=array(self._age_weights()),
            length_power=array(self.length_power[None]),
        )

    def vectors_of(self, items: np.ndarray) -> Tensor:
        """An item's vector includes its attributes', so that what is learned of one item helps its like."""
        shares = self.value_shares[items]
        values = Bags(shares.indices, shares.indptr, len(self.value_vectors))
        return super().vectors_of(items).add_(values.sums(self.value_vectors, self.tensor(shares.data)))

    def _distinct(self, items: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """As `np.unique` with the inverse, without sorting."""
        is_there = np.zeros(self.n_items, bool)
        is_there[items] = True
        distinct = np.flatnonzero(is_there)
        places = np.empty(self.n_items, np.int32)
        places[distinct] = np.arange(len(distinct))
        return distinct, places[items]

    def _fading(self, times: np.ndarray) -> np.ndarray:
        """How much an example counts at each time. Tastes and the range drift, so the latest orders teach most."""
        return np.exp(np.maximum((times - self.histories.last_time) / self.memory, -20))

    def _age_weights(self) -> Tensor:
        return (self.log_age_weights @ self.between_knots).exp()

    def _customers(self, purchases: Histories) -> Tensor:
        by_age = self._age_weights()
        weights = by_age.index_select(0, self.tensor(purchases.ages.clip(max=len(by_age) - 1)))
        totals = weights.new_full((len(purchases),), 1e-9).index_add(0, self.tensor(purchases.rows), weights)
        distinct, places = self._distinct(purchases.items)
        shifts = functional.embedding(self.tensor(distinct), self.purchase_shifts, sparse=True)
        sums = Bags(places, purchases.starts, len(distinct)).sums(self.vectors_of(distinct).add_(shifts), weights)
        return sums / (totals**self.length_power)[:, None]


Batches = Iterator[tuple[Histories, Histories, np.ndarray]]
Fading = Callable[[np.ndarray], np.ndarray]


def _unfaded(times: np.ndarray) -> np.ndarray:
    return np.ones(len(times))


def next_orders(purchases: Histories, batches: int, rng: np.random.Generator, fading: Fading = _unfaded) -> Batches:
    """Batches of histories cut before an order, those orders, and the weight of each of their events."""
    order_starts = purchases.order_starts[:-1]
    rows = purchases.rows[order_starts]
    chances = MOST_CUTS / np.bincount(rows)[rows]
    cuts = np.flatnonzero((order_starts > purchases.starts[rows]) & (rng.random(len(rows)) < chances))
    # Among many examples, one that has faded is drawn less often and counts for more, which is the same on average.
    drawn = fading(purchases.times[order_starts]).clip(MANY_EXAMPLES / max(len(cuts), 1)).clip(max=1)
    if (drawn < 1).any():
        cuts = cuts[rng.random(len(cuts)) < drawn[cuts]]
    for batch in np.array_split(rng.permutation(cuts), batches)[: len(cuts)]:
        row = rows[batch]
        cut = order_starts[batch]
        given = purchases.spans(row, np.maximum(purchases.starts[row], cut - LATEST_PURCHASES), cut)
        wanted = purchases.spans(row, cut, purchases.order_starts[batch + 1])
        yield given, wanted, fading(wanted.times) * (np.diff(wanted.starts) ** -0.5 / drawn[batch])[wanted.rows]


def hidden_purchases(
    purchases: Histories, batches: int, rng: np.random.Generator, fading: Fading = _unfaded
) -> Batches:
    """As `next_orders`, where there is no order to follow: a random part of each history stands for what comes."""
    buyers = np.flatnonzero(purchases.lengths > 1)
    for rows in np.array_split(rng.permutation(buyers), batches)[: len(buyers)]:
        batch = purchases.take(rows)
        hidden = (rng.random(batch.bought.nnz) < HIDDEN_SHARE)[batch.places_of_events]
        wanted = batch.keep(hidden)
        if hidden.any():
            yield batch.keep(~hidden), wanted, fading(wanted.times) * batch.lengths[wanted.rows] ** -0.5
