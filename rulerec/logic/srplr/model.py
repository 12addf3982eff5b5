"""Sequential Recommendation with Probabilistic Logical Reasoning (Yuan et al., IJCAI 2023).

A sequence model reads the latest purchases. Beside it each item is a proposition made of Beta distributions, and the
user is the AND of their items. The score is the sum of the two branches' dot products.
"""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from rulerec.data.histories import Histories
from rulerec.logic.examples import Windows, batch_size, draw_unbought, latest, require_times
from rulerec.logic.srplr.beta import BetaLogic, divergence, mean, negation
from rulerec.logic.srplr.sequence import Gru4Rec, SasRec
from rulerec.settings import Settings
from rulerec.shards import slices
from rulerec.training.backbone import Backbone, Catalogue
from rulerec.training.embeddings import spectral_start

TARGETS_PER_BATCH = 1024
SHARED_NEGATIVES = 512
"""A sample of the catalogue stands in for the whole of it in the softmax."""
KL_TARGETS = 128
"""The KL loss is estimated on this many of a batch's targets."""
ROWS_AT_ONCE = 256


class Srplr(Backbone):
    epochs, validate_every, patience = 20, 2, 3
    learning_rate, averaging = 0.003, 0.7
    l2_choices = (0.005,)
    base_reason = "Customers whose latest purchases resembled yours tended to choose it next"

    def __init__(self, catalogue: Catalogue, settings: Settings, l2: float) -> None:
        require_times(catalogue, "srplr")
        super().__init__(catalogue, settings, l2)
        self.options = options = settings.srplr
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
        purchases = histories.keep(histories.liked)
        blocks = slices(len(purchases), ROWS_AT_ONCE) or [slice(0)]
        users = torch.cat([self._latest_query(purchases.take(rows)) for rows in blocks])
        if items is None:
            return users @ self.keys(self.item_vectors.weight).T
        return (self.keys(self.item_vectors(items)) @ users[..., None])[..., 0]

    def _latest_query(self, purchases: Histories) -> Tensor:
        """Zero for an empty row."""
        windows = latest(purchases, self.options.window)
        last = np.arange(windows.real.shape[1]) == windows.lengths[:, None] - 1
        return (self.queries(self.tensor(windows.of(purchases.items))) * self.tensor(last)[..., None]).sum(dim=1)

    @torch.no_grad()
    def prepare(self, histories: Histories, rng: np.random.Generator) -> None:
        self.histories = histories.keep(histories.liked)
        _, start = spectral_start(self.histories, self.item_vectors.embedding_dim, rng)
        self.item_vectors.weight[:, : start.shape[1]] += self.tensor(start)

    def losses(self, rng: np.random.Generator) -> Iterator[Tensor]:
        """Every place of a window predicts the purchase after it, so one pass trains on all of its prefixes."""
        histories, sold = self.histories, np.flatnonzero(self.histories.popularity)
        for begins, ends in _batches_of_windows(histories, self.options.window, rng):
            windows, rows = Windows(begins, ends), histories.rows[begins]
            items, targets = self.tensor(windows.of(histories.items)), windows.of(histories.items[1:])
            negatives = rng.choice(sold, min(SHARED_NEGATIVES, len(sold)), replace=False)
            # An item of the user's own is no negative; the others stand in for the items that were not drawn.
            shifts = np.log(len(sold) / len(negatives)) - 1e4 * histories.bought[rows][:, negatives].toarray()

            users = self.queries(items)
            right = (users * self.keys(self.item_vectors(self.tensor(targets)))).sum(dim=-1)
            wrong = users @ self.keys(self.item_vectors(self.tensor(negatives))).T + self.tensor(shifts)[:, None]
            loss = (functional.softplus(wrong.logsumexp(dim=-1) - right) * self.tensor(windows.real)).sum()
            loss = loss / windows.real.sum() + self.l2 * self.item_vectors.weight.norm()
            if self.logic is not None:
                loss = loss + self.options.logic_weight * self._kl_loss(self.logic, windows, rows, rng)
                loss = loss + self.l2 * (self.logic.transfer.weight.norm() + self.logic.attention.weight.norm())
            yield loss

    def _kl_loss(self, logic: BetaLogic, windows: Windows, rows: np.ndarray, rng: np.random.Generator) -> Tensor:
        """The next purchase must lie nearer than an unbought item to "these purchases AND NOT those others"."""
        histories, negated = self.histories, self.options.negated
        unbought = draw_unbought(histories, rows, negated + windows.real.shape[1], rng)
        premises = np.column_stack([unbought[:, :negated], windows.of(histories.items)])
        others, bought = logic.embed(self.item_vectors(self.tensor(premises))).tensor_split([negated], dim=1)
        users = logic.conjunctions(torch.cat([negation(others), bought], dim=1))[:, negated:]

        places = rng.permutation(np.flatnonzero(windows.real))[:KL_TARGETS]
        pairs = np.stack([windows.of(histories.items[1:]).flat[places], unbought[:, negated:].flat[places]])
        users = users.flatten(0, 1).index_select(0, self.tensor(places))
        near, far = divergence(logic.embed(self.item_vectors(self.tensor(pairs))), users)
        return functional.softplus(near - far).mean()


def _batches_of_windows(
    histories: Histories, size: int, rng: np.random.Generator
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Begins and ends of windows that cover every purchase that has a successor. Long histories are cut anew each time.

    A batch holds windows of about one length, so that little of it is padding.
    """
    rows, counts = histories.rows, np.diff(histories.starts) - 1
    places = np.arange(len(rows)) - histories.starts[rows]
    offsets = rng.integers(size, size=len(counts)) * (counts > size)
    begins = np.flatnonzero((places < counts[rows]) & ((places == 0) | (places % size == offsets[rows])))
    ends = np.minimum(np.append(begins[1:], len(rows)), histories.starts[rows[begins] + 1] - 1)
    order = np.argsort((ends - begins) * rng.uniform(1, 1.5, len(begins)))
    filled = np.cumsum((ends - begins)[order]) // batch_size((ends - begins).sum(), TARGETS_PER_BATCH)
    for batch in rng.permutation(np.unique(filled)):
        yield begins[order[filled == batch]], ends[order[filled == batch]]
