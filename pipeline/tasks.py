"""The tasks that run the stages: `RunAll`, and one that is named after each stage."""

from pipeline.caching import StageTask, task_of
from pipeline.command import Command
from pipeline.report import REPORT
from rulerec.workflow import stages
from rulerec.workflow.stages import STAGES, Stage


class RunAll(Command):
    """Every stage that the model needs."""

    runs = (REPORT,)

    def repeated(self) -> StageTask:
        return task_of(stages.dataset, self.job)


class LoadData(Command):
    """Reads and splits. The split is a stage of its own, so that a run with another seed need not read again."""

    runs = (stages.dataset, stages.split)


class MineRules(Command):
    def goals(self) -> list[StageTask]:
        mining = task_of(stages.mined, self.job)
        has_fuller_sheet = task_of(stages.recommendations, self.job).complete()
        return [mining] if has_fuller_sheet else [mining, task_of(stages.described, self.job)]


def _command_for(stage: Stage) -> type[Command]:
    return type(stage.task, (Command,), {"runs": (stage,), "__module__": "pipeline"})


_WRITTEN_OUT: dict[str, type[Command]] = {"LoadData": LoadData, "MineRules": MineRules}
STAGE_COMMANDS = {
    stage.task: _WRITTEN_OUT.get(stage.task) or _command_for(stage) for stage in (*STAGES.values(), REPORT)
}
