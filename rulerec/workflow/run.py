"""The pipeline's stages in memory."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from rulerec.settings import Settings
from rulerec.settings.models import FACTORS
from rulerec.support.limits import check_catalogue, check_device
from rulerec.workflow.stages import STAGES

if TYPE_CHECKING:
    from rulerec.backbones.factors import Factorise
    from rulerec.data.dataset import Dataset
    from rulerec.explain.curation import Rules
    from rulerec.model.recommender import Recommender


class Run:
    """Each stage of `rulerec.workflow.stages` is an attribute, computed when first asked for.

    `rules` take the place of the mined ones: an edited rules.csv, its rows, or a list such as `["brand/^brand"]`.
    `factors` takes the place of the backbone: a function from a users by items CSR matrix to user and item vectors.
    """

    def __init__(
        self,
        dataset: "Dataset",
        settings: Settings | None = None,
        rules: "Rules | None" = None,
        factors: "Factorise | None" = None,
    ) -> None:
        from rulerec.explain.curation import read_rules

        self.dataset = dataset
        self.settings = settings or Settings()
        if factors:
            self.settings = self.settings.changed({"model": FACTORS})
        self.edited = None if rules is None else read_rules(rules)
        self.factors = factors

    def __repr__(self) -> str:
        return f"<Run of {self.settings.model}, computed: {', '.join(name for name in STAGES if name in vars(self))}>"

    def __getattr__(self, name: str) -> Any:
        """Python calls this only for a result that is not there yet."""
        if name not in STAGES:
            raise AttributeError(f"A run has no stage {name!r}. It has {', '.join(STAGES)}.")
        if name == "trained":  # before the stages that it needs, which take a while
            check_device(self.settings.device)
            check_catalogue(self.settings.model, len(self.dataset.items))
        given = {"edited": self.edited, "factors": self.factors, "overrides": None, "window": None, "checkpoints": None}
        setattr(self, name, STAGES[name].run(self.settings, lambda need: getattr(self, need), given))
        return getattr(self, name)


def fit(
    dataset: "Dataset",
    settings: Settings | None = None,
    rules: "Rules | None" = None,
    factors: "Factorise | None" = None,
) -> "Recommender":
    """Train the model that the pipeline would publish. The arguments are those of `Run`."""
    return Run(dataset, settings, rules, factors).model


def load(folder: str | Path, device: str = "cpu") -> "Recommender":
    from rulerec.model.recommender import Recommender

    return Recommender.load(folder, device)
