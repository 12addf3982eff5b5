"""What every task that a user names shares: the flags, `--force`, publishing and the closing summary."""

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
from pipeline import checks, memory, summary
from pipeline.caching import StageTask, lineage, note_failure, prune, task_of
from pipeline.defaults import stop_plainly_on_ctrl_c
from pipeline.job import Job
from pipeline.report import REPORT
from rulerec.ingest.readers.layout import is_url, without_password
from rulerec.settings import MODELS, Settings
from rulerec.support.errors import InputError
from rulerec.support.escaping import for_terminal
from rulerec.support.limits import check_catalogue, check_device
from rulerec.support.terminal import collect_seldom
from rulerec.workflow import stages
from rulerec.workflow.output.folder import COMMAND_LOCK, locked, take_lock
from rulerec.workflow.output.history import add_to_history
from rulerec.workflow.output.publishing import RESULTS, SERVED, Publication
from rulerec.workflow.stage import Stage

PUBLISHERS = [stage for stage in (*stages.STAGES.values(), REPORT) if stage.publishes]
"""Where two publish the same name, the later one wins."""
_held_until_exit: dict[Path, BaseFileLock] = {}


class Flag(luigi.Parameter):
    """Passed on as typed, so that the settings judge it and word the error. Empty means not given."""

    def __init__(self, description: str, default: str = "") -> None:
        super().__init__(default=default, description=description, positional=False)


class DatasetFlag(Flag):
    def normalize(self, x: Any) -> Any:
        """Luigi logs a task's flags, and mails the command line after a failure, so a password leaves both at once."""
        if not is_url(x):
            return x
        shown = without_password(x)
        sys.argv[:] = [word.replace(x, shown) for word in sys.argv]
        return shown


class Command(luigi.Task):
    """Brings some stages up to date, and shows their results at the top of the output folder."""

    dataset: Any = DatasetFlag("A dataset's folder, file or database URL, `sample`, or `amazon:Category`.", "sample")
    output_dir: Any = Flag("The output folder; --output for short.", "output")
    config: Any = Flag("A TOML file of settings. Flags win over it.")
    model: Any = Flag(f"One of {', '.join(MODELS)}.")
    max_hops: Any = Flag("The longest rule, from 1 to 4.")
    seed: Any = Flag("The seed of every random choice.")
    rules: Any = Flag("An edited rules.csv, to use in place of the mined rules.")
    overrides: Any = Flag("A CSV file that pins or blocks pairs of items.")
    device: Any = Flag("cpu or cuda.")
    cluster: Any = Flag("The address of a Dask scheduler, for the stages that divide.")
    force: Any = luigi.BoolParameter(positional=False, description="Run this stage again.")
    accept_changes: Any = luigi.BoolParameter(positional=False, description="Publish what the checks refuse.")

    runs: ClassVar[tuple[Stage, ...]] = ()
    always_same_shop: ClassVar[bool] = False
    """Whether the dataset is a later state of the published one, however little they share."""
    runs_kept: ClassVar[int] = 3
    """The stages of this many of the command's last runs stay in the cache."""
    job: Job
    started: float
    forced = False

    @classmethod
    def get_task_namespace(cls) -> str:
        """If the user has a task of the same name, theirs keeps the name, and ours becomes `rulerec.Report`, say."""
        namesakes = (task for task in Register._reg if task.__name__ == cls.__name__)
        if cls.__module__.partition(".")[0] == "pipeline" and any(not issubclass(task, Command) for task in namesakes):
            return "rulerec"
        return super().get_task_namespace()

    def goals(self) -> list[StageTask]:
        return [task_of(stage, self.job) for stage in self.runs]

    def repeated(self) -> StageTask:
        """What `--force` discards."""
        return self.goals()[0]

    def publication(self) -> Publication:
        """The results of every finished stage of this job. If there are none, the last published results stay."""
        done = [task for publisher in PUBLISHERS if (task := task_of(publisher, self.job)).complete()]
        sources = {source.name: source for task in done for source in task.published}
        return Publication(self.job.output, sources, RESULTS if sources else (), self.job.rules)

    def findings(self) -> list[str]:
        lines = [line for task in self.needed() for line in task.record["summary"]]
        for unedited in self.unedited():
            evaluations = unedited, task_of(stages.evaluation, self.job)
            lines += summary.of_edit(*(task.record["about"].get("test") for task in evaluations))
        return lines

    def to_str_params(self, only_significant: bool = False, only_public: bool = False) -> dict[str, str]:
        """These make the task's id. To luigid, the same command in another folder must be another task."""
        output = Path(self.output_dir).expanduser().resolve()
        return super().to_str_params(only_significant, only_public) | {"output_dir": str(output)}

    def complete(self) -> bool:
        """Luigi asks this first, and keeps task objects between builds, so the files are looked at afresh here."""
        self._prepare()
        if not all(task.complete() for task in [*self.needed(), *self.unedited()]):
            return False
        publication = self.publication()
        return not (publication.missing or publication.withdrawn)

    def needed(self) -> list[StageTask]:
        """The goals and all that they need, apart from the run that edited rules are compared with."""
        return [task for task in lineage(self.goals()) if task.job.rules == self.job.rules]

    def run(self) -> Iterator[list[StageTask]]:
        """Luigi goes on with other stages after one has failed, so each step is asked for once the last has passed."""
        pending = lineage(task for task in self.needed() if not task.complete())
        trainings = [task for task in pending if task.stage is stages.trained]
        if trainings:
            check_device(self.job.settings.device)
        reading = task_of(stages.dataset, self.job)
        yield [reading]
        changes = self.check_dataset(reading)
        for training in trainings:
            check_catalogue(training.job.settings.model, reading.record["figures"]["items"])
        yield [task for task in self.needed() if task.stage is not REPORT]  # a mistake in edited rules shows first
        yield [*self.needed(), *self.unedited()]
        with locked(self.job.output, "publishing"):
            self.publish(changes)

    def check_dataset(self, reading: StageTask) -> checks.Changes:
        """How the export differs from the published one. Raises if the run should go no further than reading."""
        makes_a_model = any("model" in task.stage.publishes for task in self.needed())
        if not (makes_a_model or "model" in self.publication().missing):
            return checks.Changes()
        with memory.guarded("The check of the export"):
            changes = checks.compare_with_published(reading, self.always_same_shop)
        self._refuse_problems(changes, [reading])
        return changes

    def about(self, publication: Publication) -> dict[str, Any]:
        """What later runs compare themselves with."""
        about = {"settings": summary.flattened(self.job.settings)}
        for stage in stages.STAGES.values():  # an earlier run's stages are published along with this one's
            about |= task_of(stage, self.job).record.get("about", {})
        return about | (checks.source_of(self.job) if "model" in publication.sources else {})

    def publish(self, changes: checks.Changes) -> None:
        publication = self.publication()
        before = publication.versions.shown.about
        about = self.about(publication)
        if changes.is_same_shop and "model" in publication.missing:
            changes.problems.extend(checks.worse_model(before.get("test"), about.get("test")))
            self._refuse_problems(changes, self.needed())
        publication.publish(about)
        if set(SERVED) & set(publication.missing):
            self._add_to_history("accepted" if changes.problems else "published", self.needed(), changes)
        self.prune()
        accepted = [f"Accepted: {problem}" for problem in changes.problems]
        self.summarise(publication, [*summary.of_rerun(before, about), *summary.of_changes(changes.figures), *accepted])

    def prune(self) -> None:
        used = lineage([*self.goals(), *self.unedited()])
        prune(self.job.output, type(self).__name__, used, self.runs_kept, self.started)

    def summarise(self, publication: Publication, changes: list[str]) -> None:
        reading = task_of(stages.dataset, self.job)
        # A file that is passed over changes no checksum, so the stage that read the others cannot know of it.
        if unread := sorted({*reading.record["figures"]["unread"], *self.job.passed_over()}):
            changes = [*changes, f"Not read: {', '.join(unread)}"]
        lines = ["", *self.findings(), *(["", *changes] if changes else [])]
        lines += summary.of_times([task.record for task in self.needed()], self.started)
        lines.append(f"The stage's own files: {self.goals()[0].folder}")
        if publication.places:
            lines.append(f"In {self.job.output}: {summary.listed(publication.places.values())}")
        summary.show([*lines, *self.left_in_place(publication), *publication.notes()])

    def left_in_place(self, publication: Publication) -> list[str]:
        earlier = summary.listed(publication.earlier(SERVED))
        return [f"From an earlier run, until new ones replace them: {earlier}"] if earlier else []

    def unedited(self) -> list[StageTask]:
        """The evaluation that edited rules are compared with."""
        compared = self.job.rules and task_of(stages.evaluation, self.job) in self.needed()
        return [task_of(stages.evaluation, self.job.unedited())] if compared else []

    def _refuse_problems(self, changes: checks.Changes, tasks: list[StageTask]) -> None:
        if changes.problems and not self.accept_changes:
            self._add_to_history("refused", tasks, changes)
            self.prune()
            raise checks.refusal(self.job, changes.problems)

    def _add_to_history(self, outcome: str, tasks: list[StageTask], changes: checks.Changes) -> None:
        cells = {name: value for task in tasks for name, value in task.record["figures"].items()}
        cells |= changes.figures | {"note": " ".join(changes.problems), "settings": summary.unusual(self.job.settings)}
        add_to_history(self.job.output, type(self).__name__, outcome, **cells)

    def _prepare(self) -> None:
        on_command_line = CmdlineParser.get_instance() is not None
        if on_command_line:
            stop_plainly_on_ctrl_c()
            collect_seldom()
        try:
            job = Job(
                dataset=self.dataset if is_url(self.dataset) else locate(str(self.dataset)),
                output=Path(self.output_dir).expanduser(),
                settings=self.settings(),
                rules=Path(self.rules).expanduser() if self.rules else None,
                overrides=Path(self.overrides).expanduser() if self.overrides else None,
                cluster=str(self.cluster),
            )
            job.check_paths()
            if on_command_line and job.output.resolve() not in _held_until_exit:
                _held_until_exit[job.output.resolve()] = take_lock(job.output, COMMAND_LOCK)
            self.job = self.settled(job)
            self.started = time.time()
            repeated = self.repeated()
            if self.force and not self.forced:
                repeated.discard()
                self.forced = True
        except (InputError, OSError) as error:
            if on_command_line:  # Luigi would wrap the message in a traceback
                sys.exit(f"ERROR: {for_terminal(str(error))}")
            raise

    def settled(self, job: Job) -> Job:
        """The job with all that depends on files, which another run may change until this one has the lock."""
        return job.with_checksums()

    def settings(self) -> Settings:
        settings = Settings.from_file(Path(self.config).expanduser()) if self.config else Settings()
        flags = {name: value for name in ("model", "seed", "device") if (value := getattr(self, name)) != ""}
        return settings.changed(flags | ({"mining": {"max_hops": self.max_hops}} if self.max_hops != "" else {}))


class Study(Command):
    """Sets several runs side by side in files of its own, and leaves the published results alone."""

    def publication(self) -> Publication:
        (goal,) = self.goals()
        return Publication(self.job.output, {path.name: path for path in goal.published}, goal.stage.publishes, None)

    def about(self, publication: Publication) -> dict[str, Any]:
        return {}

    def findings(self) -> list[str]:
        return self.goals()[0].record["summary"]

    def left_in_place(self, publication: Publication) -> list[str]:
        return []

    def unedited(self) -> list[StageTask]:
        return []


@Command.event_handler(luigi.Event.DEPENDENCY_PRESENT)
def _nothing_to_do(command: Command) -> None:
    command.summarise(command.publication(), [])


@Command.event_handler(luigi.Event.FAILURE)
def _note_failure(command: Command, error: BaseException) -> None:
    """A refusal has written its own row."""
    if not isinstance(error, checks.Refusal):
        note_failure(command.job.output, type(command).__name__, error)
