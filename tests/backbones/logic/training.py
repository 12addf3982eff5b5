"""Trains one backbone on frames, without the rest of the pipeline."""

import numpy as np
import pandas as pd
import torch

from rulerec import Dataset, Settings
from rulerec.backbones.loop import Fit
from rulerec.backbones.registry import backbone_class, create_backbone
from rulerec.backbones.trainable import FrozenModule
from rulerec.data.splits import split_dataset
from rulerec.training.tuning import backbone_inputs

RING = 30


def trained(changes, epochs, **frames):
    """The backbone after `epochs` on every row, and those rows."""
    settings = Settings.from_values(changes)
    dataset = Dataset.from_frames(**frames)
    split = split_dataset(dataset, settings.split, 0)
    backbone = create_backbone(backbone_inputs(dataset, split), settings, backbone_class(settings).l2_choices[0])
    backbone.prepare(split.everything, np.random.default_rng(settings.seed))
    Fit(backbone, "test", settings.seed).run(epochs)
    with torch.no_grad():
        backbone.finish()
    return backbone, split.everything


def scores_of(backbone, histories, items=None):
    return FrozenModule(backbone).scores(histories, np.arange(histories.n_items) if items is None else items)


def ring(users=180, length=6):
    """Everyone walks the same ring of items from their own start, so only the order tells what comes next."""
    user, step = np.divmod(np.arange(users * length), length)
    return pd.DataFrame({"user_id": user, "item_id": [f"i{at:02}" for at in (user + step) % RING], "position": step})


def baskets(users=20, orders=5, seed=0):
    """Orders of one to four items, with repeats."""
    rng = np.random.default_rng(seed)
    rows = [
        (user, f"i{item:02}", order)
        for user in range(users)
        for order in range(orders)
        for item in rng.choice(RING, rng.integers(1, 5), replace=False)
    ]
    return pd.DataFrame(rows, columns=["user_id", "item_id", "position"])
