"""The pipeline's stages in memory."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from rulerec.settings import Settings
from rulerec.support.limits import check_catalogue, check_device
from rulerec.workflow.stages import STAGES

if TYPE_CHECKING:
    from rulerec.data.dataset import Dataset
    from rulerec.model.recommender import Recommender


class Run:
    """Each stage of `rulerec.workflow.stages` is an attribute, computed when first asked for.

    `rules` is the path of an edited rules.csv.
    """

    def __init__(self, dataset: "Dataset", settings: Settings | None = None, rules: str | Path | None = None) -> None:
        from rulerec.explain.curation import read_rules

        self.dataset = dataset
        self.settings = settings or Settings()
        self.edited = None if rules is None else read_rules(rules)

    def __getattr__(self, name: str) -> Any:
        """Python calls this only for a result that is not there yet."""
        if name not in STAGES:
            raise AttributeError(f"A run has no stage {name!r}. It has {', '.join(STAGES)}.")
        if name == "trained":  # before the stages that it needs, which take a while
            check_device(self.settings.device)
            check_catalogue(self.settings.model, len(self.dataset.items))
        given = {"edited": self.edited, "window": None, "checkpoints": None}
        setattr(self, name, STAGES[name].run(self.settings, lambda need: getattr(self, need), given))
        return getattr(self, name)


def fit(dataset: "Dataset", settings: Settings | None = None, rules: str | Path | None = None) -> "Recommender":
    """Train the model that the pipeline would publish."""
    return Run(dataset, settings, rules).trained.model


def load(folder: str | Path, device: str = "cpu") -> "Recommender":
    from rulerec.model.recommender import Recommender

    return Recommender.load(folder, device)
