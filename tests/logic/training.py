"""Trains one backbone on frames, without the rest of the pipeline."""

import numpy as np
import pandas as pd

from rulerec import Dataset, Settings
from rulerec.data.splits import split_dataset
from rulerec.training.backbone import Catalogue, backbone_class
from rulerec.training.search import BackboneTrainer

RING = 30


def trained(changes, epochs, **frames):
    """The backbone after `epochs` on every row, and those rows."""
    settings, dataset = Settings.from_values(changes), Dataset.from_frames(**frames)
    split = split_dataset(dataset, settings.split, 0)
    catalogue = Catalogue(split.users, split.items, dataset.user_attributes, dataset.item_attributes, split.timed)
    l2 = backbone_class(settings).l2_choices[0]
    return BackboneTrainer(catalogue, settings).fit(split.published, "test", l2, epochs)[0], split.published


def ring(users=180, length=6):
    """Everyone walks the same ring of items from their own start, so only the order tells what comes next."""
    user, step = np.divmod(np.arange(users * length), length)
    return pd.DataFrame({"user_id": user, "item_id": [f"i{at:02}" for at in (user + step) % RING], "timestamp": step})
