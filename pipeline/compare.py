"""`Compare`: several models over several seeds, in one table."""

from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pipeline.caching import StageTask, task_of
from pipeline.command import Flag, Study
from rulerec.settings import MODELS, Settings
from rulerec.support.files import write_csv
from rulerec.workflow.stage import Stage

if TYPE_CHECKING:
    import pandas as pd

    from rulerec.evaluation.measuring import Evaluation

BACKBONES = [name for name, graph_rules in MODELS.items() if graph_rules == "default"]
VARIANTS = ["multi", "two", "selection", "equal", "hard"]
RULE_COUNTS = [5, 50]
PAPER_PROTOCOL = {"preset": "paper", "split": {"method": "paper"}, "evaluation": {"candidates": "sampled"}}
SEEDS = 3
TABLE = "comparison.csv"


def comparison(compared: "list[tuple[Settings, Evaluation]]") -> "pd.DataFrame":
    from rulerec.evaluation.comparison import compare

    return compare(compared)


def _write(table: "pd.DataFrame", folder: Path) -> None:
    write_csv(table, folder / TABLE, float_format="%.5g")


TABULATE = Stage(comparison, "Tabulate", publishes=(TABLE,), writes=_write)


class Compare(Study):
    """Every combination of the lists given. With none, the settings' own model and then one change at a time."""

    models: Any = Flag(f"Models, between commas: {','.join(MODELS)}.")
    variants: Any = Flag(f"Variants, between commas: {','.join(VARIANTS)},none.")
    rule_counts: Any = Flag("Numbers of rules for each association type, between commas.")
    seeds: Any = Flag(f"Seeds, between commas. By default {SEEDS}, from --seed on.")

    def goals(self) -> list[StageTask]:
        own = self.job.settings
        seeds = _listed(self.seeds) or range(own.seed, own.seed + SEEDS)
        variations = [_changed(own, *choice, seed) for choice in self._choices(own) for seed in seeds]
        compared = tuple(map(self.job.with_settings, variations))
        return [task_of(TABULATE, self.job.model_copy(update={"compared": compared}))]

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


class PaperTable(Compare):
    """The paper's method under its protocol: BPRMF and NCF, each without rules, in two steps and jointly."""

    models: Any = Flag("Models, between commas.", "bprmf,ncf")
    variants: Any = Flag("Variants, between commas.", "none,two,multi")

    def settings(self) -> Settings:
        return Settings.from_values(PAPER_PROTOCOL).changed(super().settings().model_dump(exclude_unset=True))


def _changed(own: Settings, model: str, variant: str | None, count: Any, seed: Any) -> Settings:
    learns_its_own = MODELS.get(model) == "never"
    training = {"variant": "none" if learns_its_own else variant or own.training.variant}
    selection = {"rules": own.selection.rules if count is None else count}
    return own.changed({"model": model, "seed": seed, "training": training, "selection": selection})


def _listed(text: Any) -> list[Any]:
    return str(text).replace(",", " ").split()
