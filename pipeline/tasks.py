"""The tasks that run the stages: `RunAll`, and one that is named after each stage."""

from pipeline.caching import StageTask, task_of
from pipeline.command import Command
from pipeline.report import REPORT
from rulerec.workflow import stages
from rulerec.workflow.stages import STAGES


class RunAll(Command):
    """Every stage that the model needs."""

    runs = (REPORT,)

    def repeated(self) -> StageTask:
        return task_of(stages.dataset, self.job)


class MineRules(Command):
    def goals(self) -> list[StageTask]:
        mining = task_of(stages.mined, self.job)
        has_fuller_sheet = task_of(stages.recommendations, self.job).complete()
        return [mining] if has_fuller_sheet else [mining, task_of(stages.described, self.job)]


_ALONG_WITH = {stages.dataset: stages.split, stages.trained: stages.model, stages.evaluation: stages.model}
"""These are stages of their own, so that another seed need not read again, nor another filter train again."""
STAGE_COMMANDS: dict[str, type[Command]] = {
    stage.task: type(stage.task, (Command,), {"runs": (stage, _ALONG_WITH.get(stage, stage)), "__module__": "pipeline"})
    for stage in (*STAGES.values(), REPORT)
    if stage is not stages.mined
} | {"MineRules": MineRules}
