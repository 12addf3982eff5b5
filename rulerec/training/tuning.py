"""Trains the backbone alone up to the first fold, choosing its L2 and its epochs on that fold."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

import numpy as np
import safetensors.torch

from rulerec.backbones.factors import Factorise, Factors
from rulerec.backbones.frozen import BackboneInputs, BaseScores
from rulerec.backbones.loop import Curve, Fit, Parameters
from rulerec.backbones.registry import backbone_class, create_backbone
from rulerec.backbones.trainable import Backbone
from rulerec.data.dataset import Dataset
from rulerec.data.folds import validation_folds
from rulerec.data.labelled import LabelledQueries
from rulerec.data.splits import Split, before_the_test
from rulerec.evaluation.metrics import ndcg
from rulerec.ranking.baselines import BackboneAlone
from rulerec.ranking.ranker import Filters, Ranker
from rulerec.settings import Settings

QUERIES = 3_000
"""This many customers are enough to choose L2 and the epoch."""
WORTHWHILE_GAIN = 0.03
"""The search raises L2 while each step gains this share of NDCG, or lowers it until a step loses this share."""
MOST_LINES_FOR_TRIALS = 1_000_000
"""With more, overfitting is no danger, so the likeliest L2 is taken."""


@dataclass(frozen=True)
class Tuned:
    """The winner of the trials. It depends on no rule, so every variant of a run can start from it."""

    weights: Parameters
    l2: float
    epochs: int
    curves: list[Curve]
    factors: Factorise | None = None
    """The function that `fit` was given. It is never saved."""

    def backbone(self, inputs: BackboneInputs, settings: Settings) -> Backbone:
        """A copy that can be trained further."""
        if settings.has_factors:
            return Factors(inputs, settings, self.factors)
        backbone = create_backbone(inputs, settings, self.l2, settings.device)
        backbone.load_state_dict(self.weights)
        return backbone

    def save(self, folder: Path) -> None:
        weights = {name: values.cpu().contiguous() for name, values in self.weights.items()}
        (folder / "weights.safetensors").write_bytes(safetensors.torch.save(weights))
        record = {"l2": self.l2, "epochs": self.epochs, "curves": [*map(asdict, self.curves)]}
        (folder / "tuning.json").write_text(json.dumps(record))

    @classmethod
    def load(cls, folder: Path) -> Self:
        record = json.loads((folder / "tuning.json").read_text())
        curves = [Curve(**curve) for curve in record.pop("curves")]
        return cls(safetensors.torch.load_file(folder / "weights.safetensors"), curves=curves, **record)


def backbone_inputs(dataset: Dataset, split: Split) -> BackboneInputs:
    return BackboneInputs(
        split.users,
        split.items,
        dataset.user_attributes,
        dataset.item_attributes,
        timed=split.timeline.ordered,
        sequential=split.sequential,
        by_time=split.by_time,
    )


def tune(dataset: Dataset, split: Split, settings: Settings, checkpoints: Path | None = None) -> Tuned:
    """Train a backbone on the past of the first fold, with the L2 and the epoch that do best on its future.

    Short trials start at the likeliest L2, and try larger values and then, if none was better, smaller ones. The best
    trial is trained to the end. A killed run resumes from the folder `checkpoints`.
    """
    training = settings.training
    kind = backbone_class(settings)
    inputs = backbone_inputs(before_the_test(dataset, split), split)
    fold = validation_folds(split, settings.several_folds)[0]
    past = fold.get_past().with_browsing(None)
    shared = past.widely_bought(settings.privacy.min_customers)
    # Buying again has terms of its own, so the backbone is judged on what is new to a customer.
    validation = LabelledQueries.of_returning(past, fold.future, False, QUERIES, np.random.default_rng(settings.seed))
    most_epochs = kind.epochs and (training.epochs or kind.epochs)
    curves = []

    def run(fit: Fit, epochs: int) -> float:
        backbone = fit.model
        assert isinstance(backbone, Backbone)

        def validate() -> float:
            scoring = BackboneAlone(BaseScores(backbone.frozen(), shared.popularity > 0, len(past)))
            return float(
                ndcg(Ranker(scoring, Filters(allowed=validation.allowed)).lists(validation), validation.labels).mean()
            )

        return fit.run(epochs, validate if len(validation) else None).best[1]

    def start(l2: float) -> Fit:
        backbone = create_backbone(inputs, settings, l2, settings.device)
        backbone.prepare(shared, np.random.default_rng(settings.seed))
        fit = Fit(backbone, f"{settings.model}, l2 {l2:g}", settings.seed, checkpoints)
        curves.append(fit.curve)
        return fit

    best_l2 = first_l2 = kind.l2_choices[0] if training.l2 is None else training.l2
    best = start(first_l2)
    if training.l2 is None and training.search and len(validation) and len(shared.items) <= MOST_LINES_FOR_TRIALS:
        trial_epochs = min(kind.trial_validations * kind.validate_every, most_epochs)
        to_beat = run(best, trial_epochs)
        higher = sorted(l2 for l2 in kind.l2_choices if l2 > first_l2)
        lower = sorted((l2 for l2 in kind.l2_choices if l2 < first_l2), reverse=True)
        # Every L2 that is too strong gives the same figure, that of popularity. So going down, a tie does not end the
        # search.
        for ladder, needed in ((higher, 1 + WORTHWHILE_GAIN), (lower, 1 - WORTHWHILE_GAIN)):
            for l2 in ladder if best_l2 == first_l2 else ():
                trial = start(l2)
                figure = run(trial, trial_epochs)
                goes_on = figure > needed * to_beat
                if figure > to_beat:
                    best = trial
                    best_l2 = l2
                    to_beat = figure
                del trial  # a loser's tables go before the next trial's are made
                if not goes_on:
                    break
    run(best, most_epochs)
    return Tuned(best.model.state_dict(), best_l2, best.curve.best[0], curves)
