"""The Luigi tasks behind `luigi --module pipeline RunAll`. Importing them loads neither pandas nor torch."""

from pipeline.compare import Compare
from pipeline.defaults import set_defaults
from pipeline.refresh import Refresh
from pipeline.tasks import (
    BuildGraph,
    Evaluate,
    InferAssociations,
    LinkItems,
    LoadData,
    MineRules,
    PairFeatures,
    Recommend,
    Report,
    RunAll,
    SelectRules,
    Train,
)

__all__ = [
    "BuildGraph",
    "Compare",
    "Evaluate",
    "InferAssociations",
    "LinkItems",
    "LoadData",
    "MineRules",
    "PairFeatures",
    "Recommend",
    "Refresh",
    "Report",
    "RunAll",
    "SelectRules",
    "Train",
]

set_defaults()
