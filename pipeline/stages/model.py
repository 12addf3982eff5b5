"""Training, and what is made from the model."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from pipeline import summary
from pipeline.job import Job
from pipeline.stage import Stage, settings_of
from pipeline.stages.data import BuildGraph, InferAssociations, LinkItems, LoadData, SplitData
from pipeline.stages.rules import PairFeatures, SelectRules

if TYPE_CHECKING:
    from rulerec import stages
    from rulerec.evaluation.measuring import Evaluation


class Train(Stage):
    publishes = ("model",)

    @property
    def title(self) -> str:
        settings = self.job.settings
        return f"Train {settings.model} (variant {settings.variant}, seed {settings.seed})"

    @classmethod
    def after(cls, job: Job) -> list[type[Stage]]:
        rules = [*BuildGraph.after(job), BuildGraph, PairFeatures, SelectRules]
        return [SplitData, *(rules if job.settings.uses_graph_rules else [LoadData])]

    @classmethod
    def inputs(cls, job: Job) -> dict[str, Any]:
        own_section = [job.settings.model] if hasattr(job.settings, job.settings.model) else []
        settings = settings_of(job, "model", "seed", "training", "recommend.repeats", *own_section)
        return {"rules": job.rules_checksum, **settings}

    def build(self, folder: Path) -> None:
        from rulerec import stages
        from rulerec.model.facts import Facts
        from rulerec.training.training import RuleInputs

        job, links, inferred, rules = self.job, None, None, None
        if job.settings.uses_graph_rules:
            links, inferred = LinkItems.of(job).load(), InferAssociations.of(job).load_if_used()
            rules = RuleInputs(BuildGraph.of(job).load(), PairFeatures.of(job).load(), SelectRules.of(job).load())
        split = SplitData.of(job).load()
        facts = Facts.of(LoadData.of(job).load(), split.users, links, inferred)
        self.checkpoints.mkdir(exist_ok=True)
        stages.train(facts, split, rules, job.settings, job.edited_rules(), self.checkpoints).save(folder)

    def load(self) -> "stages.Trained":
        from rulerec.stages import Trained

        return Trained.load(self.folder, self.job.settings.device)


class Evaluate(Stage):
    needs, reads, publishes, divides = (SplitData, Train), ("evaluation",), ("metrics.json",), True

    def build(self, folder: Path) -> list[str]:
        from rulerec.stages import evaluate

        evaluation = evaluate(Train.of(self.job).load(), SplitData.of(self.job).load(), self.job.settings)
        evaluation.save(folder)
        return summary.of_metrics(evaluation.metrics)

    def load(self) -> "Evaluation":
        from rulerec.evaluation.measuring import Evaluation

        return Evaluation.load(self.folder)


class Recommend(Stage):
    needs, reads, publishes, divides = (Train,), ("recommend",), ("rules.csv", "recommendations.parquet"), True

    def build(self, folder: Path) -> list[str]:
        from rulerec.stages import recommend

        recommendations = recommend(Train.of(self.job).load().model, self.job.settings, self.job.edited_rules())
        recommendations.save(folder)
        return summary.of_rules(recommendations.rules)

    def load(self) -> "stages.Recommendations":
        from rulerec.stages import Recommendations

        return Recommendations.load(self.folder)


class Report(Stage):
    publishes = ("report.html",)

    @classmethod
    def after(cls, job: Job) -> list[type[Stage]]:
        return [LoadData, *([LinkItems] if job.settings.uses_graph_rules else []), Train, Recommend, Evaluate]

    def build(self, folder: Path) -> None:
        from rulerec.report import write_report

        job, trained = self.job, Train.of(self.job).load()
        write_report(
            folder / "report.html",
            model=trained.model,
            recommendations=Recommend.of(job).load(),
            evaluation=Evaluate.of(job).load(),
            record=trained.record,
            dataset=LoadData.of(job).load(),
            links=LinkItems.of(job).load() if job.settings.uses_graph_rules else None,
        )
