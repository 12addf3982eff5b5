"""What every task that a user names shares: the flags, `--force`, publishing and the closing summary."""

import json
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, ClassVar

import luigi
from filelock import BaseFileLock
from luigi.cmdline_parser import CmdlineParser
from luigi.task_register import Register

from kg_data import locate
from pipeline import stages, summary
from pipeline.defaults import collect_seldom, stop_plainly_on_ctrl_c
from pipeline.folder import take_lock
from pipeline.job import Job
from pipeline.publishing import SERVED, Publication
from pipeline.stage import Stage, lineage
from rulerec.errors import InputError
from rulerec.limits import check_catalogue, check_device
from rulerec.settings import MODELS, Settings
from rulerec.text import for_terminal

PUBLISHERS = (
    stages.LinkItems,
    stages.InferAssociations,
    stages.DescribeRules,  # before Recommend, whose fuller rules.csv replaces this one
    stages.Recommend,
    stages.Evaluate,
    stages.Report,
    stages.Train,
)
RESULTS = list(dict.fromkeys(name for publisher in PUBLISHERS for name in publisher.publishes))
_held_until_exit: dict[Path, BaseFileLock] = {}


class Flag(luigi.Parameter):
    """Passed on as typed, so that the settings judge it and word the error. Empty means not given."""

    def __init__(self, description: str, default: str = "") -> None:
        super().__init__(default=default, description=description, positional=False)


class Command(luigi.Task):
    """Brings some stages up to date, and shows their results at the top of the output folder."""

    dataset: Any = Flag("A dataset's folder or file, `sample`, or `amazon:Category`.", "sample")
    output_dir: Any = Flag("The output folder; --output for short.", "output")
    config: Any = Flag("A TOML file of settings. Flags win over it.")
    model: Any = Flag(f"One of {', '.join(MODELS)}.")
    max_hops: Any = Flag("The longest rule, from 1 to 4.")
    seed: Any = Flag("The seed of every random choice.")
    rules: Any = Flag("An edited rules.csv, to use in place of the mined rules.")
    device: Any = Flag("cpu or cuda.")
    cluster: Any = Flag("The address of a Dask scheduler, for the stages that divide.")
    force: Any = luigi.BoolParameter(positional=False, description="Run this stage again.")

    runs: ClassVar[tuple[type[Stage], ...]] = ()
    job: Job
    started: float
    forced = False

    @classmethod
    def get_task_namespace(cls) -> str:
        """A user's own task keeps its name. Ours of that name is then `rulerec.Report`, for example."""
        namesakes = (task for task in Register._reg if task.__name__ == cls.__name__)
        if cls.__module__.startswith("pipeline.") and any(not issubclass(task, Command | Stage) for task in namesakes):
            return "rulerec"
        return super().get_task_namespace()

    def goals(self) -> list[Stage]:
        return [stage.of(self.job) for stage in self.runs]

    def repeated(self) -> Stage:
        """What `--force` discards."""
        return self.goals()[0]

    def publication(self) -> Publication:
        """Everything that exists for this job. With nothing to show, the last results stay."""
        done = [stage for publisher in PUBLISHERS if (stage := publisher.of(self.job)).complete()]
        sources = {source.name: source for stage in done for source in stage.published}
        return Publication(self.job, [*sources.values()], RESULTS if sources else ())

    def findings(self) -> list[str]:
        lines = [line for stage in lineage(self.goals()) for line in stage.record["summary"]]
        for unedited in self.unedited():
            lines += summary.of_edit(_test_figures(unedited), _test_figures(stages.Evaluate.of(self.job)))
        return lines

    def to_str_params(self, only_significant: bool = False, only_public: bool = False) -> dict[str, str]:
        """These make the task's id. To luigid, the same command in another folder must be another task."""
        output = Path(self.output_dir).expanduser().resolve()
        return super().to_str_params(only_significant, only_public) | {"output_dir": str(output)}

    def complete(self) -> bool:
        """Luigi asks this first, and keeps task objects between builds, so the files are looked at afresh here."""
        self._prepare()
        stages_done = all(stage.complete() for stage in [*self.needed(), *self.unedited()])
        return stages_done and self.publication().is_current()

    def needed(self) -> list[Stage]:
        if not hasattr(self, "job"):
            self._prepare()
        return lineage(self.goals())

    def run(self) -> Iterator[list[Stage]]:
        """Luigi goes on with other stages after one has failed, so each step is asked for once the last has passed."""
        pending = lineage(stage for stage in self.needed() if not stage.complete())
        trainings = [stage for stage in pending if isinstance(stage, stages.Train)]
        if trainings:
            check_device(self.job.settings.device)
        reading = stages.LoadData.of(self.job)
        yield [reading]
        for training in trainings:
            check_catalogue(training.job.settings.model, reading.count_items())
        yield self.needed()
        yield self.unedited()
        self.publish()
        self.summarise()

    def publish(self) -> None:
        self.publication().publish()

    def summarise(self) -> None:
        publication = self.publication()
        lines = ["", *self.findings(), *summary.of_times(self.needed(), self.started)]
        if publication.places:
            lines.append(f"In {self.job.output}: {summary.listed(publication.places)}")
        else:
            lines.append(f"In {self.goals()[0].folder}")
        summary.show([*lines, *self.left_in_place(publication), *publication.notes()])

    def left_in_place(self, publication: Publication) -> list[str]:
        earlier = summary.listed(publication.earlier(SERVED))
        return [f"From an earlier run, until new ones replace them: {earlier}"] if earlier else []

    def unedited(self) -> list[Stage]:
        """The evaluation that edited rules are compared with."""
        compared = self.job.rules and stages.Evaluate.of(self.job) in self.needed()
        return [stages.Evaluate.of(self.job.unedited())] if compared else []

    def _prepare(self) -> None:
        on_command_line = CmdlineParser.get_instance() is not None
        if on_command_line:
            stop_plainly_on_ctrl_c()
            collect_seldom()
        try:
            job = Job(
                dataset=locate(str(self.dataset)),
                output=Path(self.output_dir).expanduser(),
                settings=self.settings(),
                rules=Path(self.rules).expanduser() if self.rules else None,
                cluster=str(self.cluster),
            )
            job.check_paths()
            if on_command_line and job.output.resolve() not in _held_until_exit:
                _held_until_exit[job.output.resolve()] = take_lock(job.output, "command")
            self.job = self.with_checksums(job)
            self.started = time.time()
            repeated = self.repeated()
            if self.force and not self.forced:
                repeated.discard()
                self.forced = True
        except (InputError, OSError) as error:
            if on_command_line:  # Luigi would wrap the message in a traceback
                sys.exit(f"ERROR: {for_terminal(str(error))}")
            raise

    def with_checksums(self, job: Job) -> Job:
        return job.with_checksums()

    def settings(self) -> Settings:
        settings = Settings.from_file(Path(self.config).expanduser()) if self.config else Settings.from_values({})
        flags = {name: value for name in ("model", "seed", "device") if (value := getattr(self, name)) != ""}
        return settings.changed(flags | ({"mining": {"max_hops": self.max_hops}} if self.max_hops != "" else {}))


def _test_figures(evaluation: Stage) -> dict[str, float]:
    return json.loads((evaluation.folder / "metrics.json").read_bytes())["test"]


@Command.event_handler(luigi.Event.DEPENDENCY_PRESENT)
def _nothing_to_do(command: Command) -> None:
    command.summarise()
