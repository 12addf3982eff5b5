"""The backbone class of each model's name, and how one is created or restored."""

import numpy as np
import torch

from rulerec.backbones.ease import Ease
from rulerec.backbones.history_vectors import HistoryBprmf
from rulerec.backbones.logic.ncr import Ncr
from rulerec.backbones.logic.nsicf import Nsicf
from rulerec.backbones.logic.srplr import Srplr
from rulerec.backbones.loop import seeded
from rulerec.backbones.ncf import Ncf
from rulerec.backbones.trainable import Backbone, BackboneInputs, FrozenModule, TorchBackbone
from rulerec.backbones.user_vectors import Bprmf
from rulerec.settings import Settings

CLASSES: dict[str, type[Backbone]] = {
    "bprmf": Bprmf,
    "ncf": Ncf,
    "ease": Ease,
    "ncr": Ncr,
    "nsicf": Nsicf,
    "srplr": Srplr,
}


def backbone_class(settings: Settings) -> type[Backbone]:
    if settings.model == "bprmf" and settings.training.reads_history:
        return HistoryBprmf
    return CLASSES[settings.model]


def create_backbone(inputs: BackboneInputs, settings: Settings, l2: float, device: str = "cpu") -> Backbone:
    """An untrained backbone, whose starting weights depend on `settings.seed` alone."""
    with seeded(settings.seed):
        return backbone_class(settings)(inputs, settings, l2).to(device).eval()


def load_module(arrays: dict[str, np.ndarray], inputs: BackboneInputs, settings: Settings, device: str) -> FrozenModule:
    """The reverse of `FrozenModule.arrays`."""
    module = create_backbone(inputs, settings, l2=0.0, device=device)
    assert isinstance(module, TorchBackbone)
    module.load_state_dict({name: torch.as_tensor(values) for name, values in arrays.items()})
    return FrozenModule(module)
