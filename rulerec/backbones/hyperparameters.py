"""The numbers that shape the factorisation backbones, with their reasons. Users cannot set them."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Factorisation:
    """BPRMF and NCF."""

    l2_choices: tuple[float, ...]
    """The likeliest first."""
    epochs: int
    validate_every: int
    trial_validations: int
    """For how many validations each choice of L2 is tried."""
    learning_rate: float = 0.02
    halving_epochs: int = 8
    """The learning rate is half its first value after this many epochs, a third after twice as many, and so on."""
    averaging: float = 0.8
    """The weights kept are a moving average over the epochs, which is steadier than the last step's."""
    batches_per_epoch: int = 16
    """Few and large, since the optimiser's step costs the same whatever the batch."""
    shared_negatives: int = 384
    """How many negatives are drawn. A batch shares them, so that one matrix product scores them all."""
    items_per_group: int = 10_000
    """A batch draws a set of negatives for each group of this many items, so that every item is often drawn."""
    rival_share: float = 1 / 40
    """The softmax loss sets each purchase against this share of the catalogue."""
    pairwise_l2_share: float = 0.1
    """The share of L2 that BPR uses. Its one negative gives a weak gradient, which the full penalty would overwhelm."""


@dataclass(frozen=True)
class HistoryExamples:
    """How the backbone that reads the history cuts it into examples."""

    hidden_share: float = 0.2
    """With no order to follow, this share of a history is hidden and predicted from the rest."""
    most_cuts: int = 3
    """With order, a customer gives about this many examples an epoch at most, or heavy buyers would decide all."""
    many: int = 50_000
    """Where an epoch has more examples, those that have faded are drawn less often."""
    memory: float = 0.4
    """With dates, an example fades by `1 / e` over this many standard deviations of the purchases' times."""
    age_knots: tuple[int, ...] = (0, 1, 2, 4, 8, 16, 64, 256)
    """Ages, in orders, at which a purchase's weight is learned. Other ages lie between them."""


USER_VECTORS = Factorisation(
    l2_choices=(0.07, 0.1, 0.15, 0.22, 0.045, 0.03, 0.02, 0.01), epochs=42, validate_every=6, trial_validations=2
)
HISTORY_VECTORS = Factorisation(
    l2_choices=(0.03, 0.08, 0.2, 0.012, 0.005), epochs=12, validate_every=4, trial_validations=1
)
HISTORY_EXAMPLES = HistoryExamples()
