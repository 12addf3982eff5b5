"""`Compare`: several models over several seeds, in one table."""

from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pipeline import stages
from pipeline.command import Command, Flag
from pipeline.job import Job
from pipeline.publishing import Publication
from pipeline.stage import Stage
from rulerec.files import write_csv
from rulerec.settings import MODELS, Settings

if TYPE_CHECKING:
    import pandas as pd

BACKBONES = [name for name, entry in MODELS.items() if entry.graph_rules == "default"]
VARIANTS = ["multi", "two", "selection", "equal", "hard"]
RULE_COUNTS = [5, 50]
SEEDS = 3
TABLE = "comparison.csv"


class Tabulate(Stage):
    @classmethod
    def upstream(cls, job: Job) -> list[Stage]:
        return [*cls.evaluations(job)]

    @staticmethod
    def evaluations(job: Job) -> list[stages.Evaluate]:
        jobs = (job.model_copy(update={"settings": settings, "compared": ()}) for settings in job.compared)
        return list(dict.fromkeys(map(stages.Evaluate.of, jobs)))

    @classmethod
    def inputs(cls, job: Job) -> dict[str, Any]:
        return {}

    def compute(self) -> "pd.DataFrame":
        from rulerec.evaluation.comparison import compare

        return compare((stage.job.settings, stage.load()) for stage in self.evaluations(self.job))

    def save(self, table: "pd.DataFrame", folder: Path) -> None:
        write_csv(table, folder / TABLE, float_format="%.5g")

    def findings(self, table: "pd.DataFrame") -> list[str]:
        from rulerec.evaluation.comparison import in_lines

        return in_lines(table)


class Compare(Command):
    """Every combination of the lists given. With none, the settings' own model and then one change at a time."""

    models: Any = Flag(f"Models, between commas: {','.join(MODELS)}.")
    variants: Any = Flag(f"Variants, between commas: {','.join(VARIANTS)},none.")
    rule_counts: Any = Flag("Numbers of rules for each association type, between commas.")
    seeds: Any = Flag(f"Seeds, between commas. By default {SEEDS}, from --seed on.")

    def goals(self) -> list[Stage]:
        own = self.job.settings
        seeds = _listed(self.seeds) or range(own.seed, own.seed + SEEDS)
        compared = tuple(_changed(own, *choice, seed) for choice in self._choices(own) for seed in seeds)
        return [Tabulate.of(self.job.model_copy(update={"compared": compared}))]

    def publication(self) -> Publication:
        return Publication(self.job, [self.goals()[0].folder / TABLE], {TABLE})

    def findings(self) -> list[str]:
        return self.goals()[0].record["summary"]

    def left_in_place(self, publication: Publication) -> list[str]:
        return []

    def unedited(self) -> list[Stage]:
        return []

    def _choices(self, own: Settings) -> list[tuple[Any, Any, Any]]:
        """Model, variant and rule count. None leaves the setting as it is."""
        models, variants, counts = map(_listed, (self.models, self.variants, self.rule_counts))
        if models or variants or counts:
            return list(product(models or [own.model], variants or [None], counts or [None]))
        return [
            *((own.model, variant, None) for variant in [None, *VARIANTS]),
            *((own.model, None, count) for count in RULE_COUNTS if not self.job.rules),
            *((model, None, None) for model in BACKBONES),
        ]


def _changed(own: Settings, model: str, variant: str | None, count: Any, seed: Any) -> Settings:
    learns_its_own = model in MODELS and MODELS[model].graph_rules == "never"
    training = {"variant": "none" if learns_its_own else variant or own.training.variant}
    selection = {"rules": own.selection.rules if count is None else count}
    return own.changed({"model": model, "seed": seed, "training": training, "selection": selection})


def _listed(text: Any) -> list[Any]:
    return str(text).replace(",", " ").split()
