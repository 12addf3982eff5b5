"""Explainable recommendations from rules mined on a knowledge graph."""

from typing import TYPE_CHECKING, Any

from rulerec.settings import Settings
from rulerec.support.errors import InputError
from rulerec.workflow.run import Run, fit, load

if TYPE_CHECKING:
    from rulerec.ingest.readers.reading import Dataset, read_dataset
    from rulerec.model.recommender import Recommender

__all__ = ["Dataset", "InputError", "Recommender", "Run", "Settings", "fit", "load", "read_dataset"]


def __getattr__(name: str) -> Any:
    """The names that need pandas are imported on first use, so that a rerun with nothing to do never loads it."""
    if name == "Dataset":
        from rulerec.ingest.readers.reading import Dataset

        return Dataset
    if name == "Recommender":
        from rulerec.model.recommender import Recommender

        return Recommender
    if name == "read_dataset":
        from rulerec.ingest.readers.reading import read_dataset

        return read_dataset
    raise AttributeError(f"module 'rulerec' has no attribute {name!r}")
