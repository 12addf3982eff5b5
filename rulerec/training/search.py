"""Trains a backbone by itself: first to choose its regularisation and epochs, then again on more rows."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch

from rulerec.data.histories import Histories
from rulerec.settings import Settings
from rulerec.training.backbone import Backbone, Catalogue, backbone_class, create_backbone
from rulerec.training.loop import Curve, train
from rulerec.training.validation import Validation

TRIAL_VALIDATIONS = 2
WORTHWHILE_GAIN = 0.03
"""The search raises L2 while each step gains this share, and lowers it until a step loses as much."""


@dataclass(frozen=True)
class BackboneTrainer:
    catalogue: Catalogue
    settings: Settings
    checkpoints: Path | None = None
    searched: Backbone | None = None
    """Set for refits."""

    def search(self, histories: Histories, validation: Validation) -> tuple[Backbone, Curve, list[Curve]]:
        """The backbone at its best L2 and epoch on `validation`, its curve, and every curve on the way."""
        training, kind = self.settings.training, backbone_class(self.settings)
        l2 = kind.l2_choices[0] if training.l2 is None else training.l2
        curves: list[Curve] = []
        if training.l2 is None and training.search and len(kind.l2_choices) > 1 and len(validation):
            epochs = min(TRIAL_VALIDATIONS * kind.validate_every, kind.epochs, training.epochs or kind.epochs)
            backbone, curve, curves = self._climb(histories, validation, kind.l2_choices, epochs)
            if not epochs:
                return backbone, curve, curves
            l2 = backbone.l2
        backbone, curve = self.fit(histories, f"{self.settings.model}, l2 {l2:g}", l2, None, validation)
        return backbone, curve, [*curves, curve]

    def _climb(
        self, histories: Histories, validation: Validation, choices: tuple[float, ...], epochs: int
    ) -> tuple[Backbone, Curve, list[Curve]]:
        """Short trials, from the first choice upwards or else downwards."""
        best, best_curve = self.fit(histories, f"trial, l2 {choices[0]:g}", choices[0], epochs, validation)
        ladder, curves = sorted(choices), [best_curve]
        start = ladder.index(choices[0])
        for direction in (ladder[start + 1 :], ladder[:start][::-1]):
            for l2 in direction if best.l2 == choices[0] else ():
                backbone, curve = self.fit(histories, f"trial, l2 {l2:g}", l2, epochs, validation)
                curves.append(curve)
                to_beat = best_curve.best[1]
                if curve.best[1] > to_beat:
                    best, best_curve = backbone, curve
                # Too strong a penalty leaves only popularity, so a level stretch on the way down is no end.
                if curve.best[1] <= to_beat * (1 + WORTHWHILE_GAIN if l2 > choices[0] else 1 - WORTHWHILE_GAIN):
                    break
        return best, best_curve, curves

    def fit(
        self, histories: Histories, name: str, l2: float, epochs: int | None, validation: Validation | None = None
    ) -> tuple[Backbone, Curve]:
        backbone = self.start(histories, l2)
        if epochs is None:
            epochs = backbone.epochs and (self.settings.training.epochs or backbone.epochs)
        validate = partial(validation.ndcg, backbone) if validation else None
        curve = train(backbone, name, self.settings.seed, epochs, validate, self.checkpoints)
        with torch.no_grad():
            backbone.finish()
        return backbone, curve

    def start(self, histories: Histories, l2: float) -> Backbone:
        backbone = create_backbone(self.catalogue, self.settings, l2, self.settings.device)
        if self.searched is not None:
            backbone.inherit(self.searched)
        backbone.prepare(histories, np.random.default_rng(self.settings.seed))
        return backbone
