"""The numbers that shape training, with their reasons. They were chosen on validation rows. Users cannot set them."""

from dataclasses import dataclass


@dataclass(frozen=True)
class LargeShop:
    """What a shop with many training lines can do without.

    Overfitting is no danger, so the likeliest L2 is taken without trials. One moment already holds many trends, so
    only the first part of a window of time is asked about, which spares counting the order relations anew.
    """

    lines: int = 1_000_000
    most_buyers: int = 25
    """A walk leaves an item through this many of its buyers. Here most items have more, so each would cost much."""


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


@dataclass(frozen=True)
class Tuning:
    """The search for the backbone's L2 and epochs."""

    users: int = 3_000
    """How many customers are validated on. This many are enough to choose L2 and the epoch."""
    worthwhile_gain: float = 0.03
    """The search raises L2 while each step gains this share of NDCG, or lowers it until a step loses this share."""


@dataclass(frozen=True)
class CandidateSearch:
    """The training queries, and the items among which their answers should come first."""

    users: int = 8_000
    carts: int = 2_500
    pages: int = 2_500
    """The most queries of each task."""
    bestseller_power: float = 0.75
    """A page learns from a purchase with a chance that falls with this power of the item's buyers."""
    days_per_cut: int = 10
    most_cuts: int = 4
    """A window of time is taken in parts of about `days_per_cut` days, and in `most_cuts` parts at most."""
    from_base: int = 60
    from_rules: int = 100
    from_trends: int = 20
    at_random: int = 16
    """A query's candidates: the best by base score, the best by the rules, recent bestsellers, and a random few."""


@dataclass(frozen=True)
class Screening:
    """Which terms, of every rule in every view, go into the joint fit."""

    users: int = 2_500
    fewest_users: int = 100
    """With fewer, the held-out rows cannot tell terms apart, so the short rules stay in their usual view."""
    newton_steps: int = 12
    """At most. The search ends sooner once a step gains less than `least_gain`."""
    least_chi_square: float = 6.0
    """The chi-square that a rule of two hops must have, given the other terms, to be kept."""
    least_gain: float = 0.0003
    """It must also lower the mean loss by this much. A smaller gain costs time and clutters explanations."""
    cost_per_hop: float = 2.0
    """A longer rule is harder to read and slower to walk, so it must add this many times more for each hop."""


@dataclass(frozen=True)
class Joint:
    """The joint fit of the backbone and the rules' weights."""

    epochs: int = 10
    steps_per_epoch: int = 16
    most_steps_per_epoch: int = 32
    """The rules' weights learn from at most this many of an epoch's batches. The backbone takes the rest alone."""
    queries_per_step: int = 128
    pairs_per_step: int = 256
    """For each association."""
    learning_rate: float = 0.04
    backbone_rate: float = 0.3
    """The backbone arrives trained, so it moves at this share of its own learning rate."""
    held_out_share: float = 0.003
    """The weight of the rules' losses beside the backbone's own, for each customer.

    They are computed on fixed base scores, so their gradient does not shrink as the backbone improves. A larger weight
    would undo what the vectors have learned.
    """
    rule_loss_weight: float = 1.0
    """Lambda: a cart or a product page counts as much as a next order."""
    pair_loss_weight: float = 0.1
    """Lambda in the paper's objective."""
    offset_penalty: float = 0.1
    """How hard each task's weight for a rule is drawn towards the shared one."""
    most_start_weight: float = 0.2
    """Selection gives rare rules large weights, and they are met too seldom for a short fit to bring those down."""
    buy_again_start: float = 2.0
    """Large enough that the first search for candidates finds a customer's own items."""
    least_base_weight: float = 0.1
    """The base score starts with this weight at least, in units of its spread."""
    least_base_weight_by_time: float = 0.5
    """When the split is by time, the base score ends with at least this weight, in the same units."""
    ndcg_weight: float = 25.0
    """The weight of a smooth NDCG@10 beside the softmax loss, which is steadier but cares less about the top ranks."""
    rank_blur: float = 0.25
    """The temperature of the smooth NDCG: two scores closer than about this count partly as tied."""
    shape_prior: float = 3.0
    weight_prior: float = 3.0
    """Penalties on scales and popularity powers, and on weights. They count as much as this many purchases."""
    entropy_weight: float = 0.05
    """Keeps soft chi-square selection from putting all the weight on one rule."""


@dataclass(frozen=True)
class NewItemFit:
    """The fit of the weights for items that have not sold."""

    folds: int = 4
    """Each fold of the known items is hidden in turn, to stand for new ones."""
    users_per_fold: int = 1_500
    candidates: int = 256
    start_base_weight: float = 0.6
    """In units of the spread of the expected log popularity."""
    least_spread: float = 0.2
    """A smaller spread means that the facts do not predict sales. Scaled up, that noise would drown the rules."""
    start_weight: float = 0.1
    least_weight: float = 0.02
    """A smaller weight is set to 0. It would be noise that costs time and clutters explanations."""
    calibration_users: int = 500


USER_VECTORS = Factorisation(
    l2_choices=(0.07, 0.1, 0.15, 0.22, 0.045, 0.03, 0.02, 0.01), epochs=42, validate_every=6, trial_validations=2
)
HISTORY_VECTORS = Factorisation(
    l2_choices=(0.03, 0.08, 0.2, 0.012, 0.005), epochs=12, validate_every=4, trial_validations=1
)
HISTORY_EXAMPLES = HistoryExamples()
LARGE_SHOP = LargeShop()
TUNING = Tuning()
CANDIDATES = CandidateSearch()
SCREENING = Screening()
JOINT = Joint()
NEW_ITEMS = NewItemFit()
