"""A stage as a Luigi task: its result is a folder named by what went into it, written whole or not at all."""

import json
import re
import sys
import time
from collections.abc import Callable, Iterable
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import luigi

from pipeline import memory, summary
from pipeline.job import Job, JobParameter
from rulerec.shards import on_cluster
from rulerec.support.errors import InputError
from rulerec.support.files import drafts_of, files_in, replacing, sha256, write_text
from rulerec.support.fingerprint import code_fingerprint
from rulerec.support.progress import log
from rulerec.workflow import stages
from rulerec.workflow.output.folder import checksum, delete, hash_of, locked, read_note, stages_of, work_path
from rulerec.workflow.output.forgotten import Forgotten
from rulerec.workflow.output.history import add_to_history
from rulerec.workflow.stage import BY_TASK, Stage
from rulerec.workflow.stages import STAGES

RECORD = "stage.json"


class StageTask(luigi.Task):
    """Make one with `task_of`. Two jobs that agree on all that a stage depends on share its task and its folder.

    Beyond what `stages` describes, a stage's function may take `previous` (the published model), `compared`
    (the settings and evaluation of each compared run) and `unedited` (the evaluation without edited rules, or None).
    """

    task_namespace = "rulerec"
    name = luigi.Parameter()
    path = luigi.Parameter()
    job = JobParameter(significant=False)

    @property
    def stage(self) -> Stage:
        return BY_TASK[self.name]

    @property
    def title(self) -> str:
        settings = self.job.settings
        if self.stage is stages.trained:
            return f"Train {settings.model} (variant {settings.variant}, seed {settings.seed})"
        return self.name

    @property
    def folder(self) -> Path:
        return Path(self.path)

    @property
    def record(self) -> dict[str, Any]:
        return read_note(self.folder / RECORD)

    @property
    def published(self) -> list[Path]:
        return [self.folder / name for name in self.stage.publishes if (self.folder / name).exists()]

    @property
    def checkpoints(self) -> Path:
        """A folder that outlives a kill, and goes once the stage is done."""
        return work_path(self.job.output, f"{self.folder.name}.checkpoints")

    def requires(self) -> "list[StageTask]":
        return self._needs

    @cached_property
    def _needs(self) -> "list[StageTask]":
        """Luigi asks many times in a run, and is slow to look a task up."""
        return _upstream(self.stage, self.job)

    @cached_property
    def earlier(self) -> "list[StageTask]":
        """All that it needs, each after its own needs."""
        return lineage(self.requires())

    def complete(self) -> bool:
        """Whether every file is there, as it was written. A damaged result is made again."""
        checksums = self.record.get("sha256", {})
        return bool(checksums) and all(
            (self.folder / name).is_file() and checksum(self.folder / name, self.job.output) == written
            for name, written in checksums.items()
        )

    def run(self) -> None:
        with locked(self.job.output, self.folder.name), memory.guarded(self.name):
            if self.complete():  # another run made it while this one waited
                return
            log.info("%s ...", self.title)
            memory.hand_back()
            delete(drafts_of(self.folder))  # left by a kill
            wall = time.perf_counter()
            cpu = time.process_time()
            with on_cluster(self.job.cluster if self.stage.divides else ""):
                result = self._compute()
            findings = summary.of_stage(self.stage, result, self.job, self._result_of)
            with replacing(self.folder) as folder:
                folder.mkdir()
                self.stage.save(result, folder)
                record = {
                    "stage": self.name,
                    "inputs": _inputs(self.stage, self.job),
                    "upstream": [task.folder.name for task in self.earlier],
                    "wall_seconds": time.perf_counter() - wall,
                    "cpu_seconds": time.process_time() - cpu,
                    "peak_bytes": _peak_bytes(),
                    "finished": time.time(),
                    "summary": findings,
                    "figures": summary.for_history(self.stage, result),
                    "about": summary.for_next_run(self.stage, result),
                    "sha256": {name: sha256(folder / name) for name in files_in(folder)},
                }
                (folder / RECORD).write_text(json.dumps(record, indent=2) + "\n")
            delete([self.checkpoints])

    def discard(self) -> None:
        """Remove this result and every one made from it, under whichever settings."""
        records = self.folder.parent.glob(f"*/{RECORD}")
        later = [path.parent for path in records if self.folder.name in read_note(path).get("upstream", ())]
        delete([*later, self.folder, self.checkpoints])

    def load(self, without: tuple[str, ...] = ()) -> Any:
        return self.stage.load(self.folder, self.job.settings.device, without)

    def _result_of(self, name: str) -> Any:
        return task_of(STAGES[name], self.job).load(self.stage.without)

    def _compute(self) -> Any:
        job = self.job
        outside: dict[str, Callable[[], Any]] = {
            "source": lambda: job.dataset,
            "edited": job.edited_rules,
            "factors": lambda: None,  # the settings name the function
            "overrides": lambda: job.overrides,
            "window": lambda: job.window,
            "previous": job.published_model,
            "checkpoints": self._made_checkpoints,
            "compared": lambda: [(task.job.settings, task.load()) for task in _compared(job)],
            "unedited": lambda: task_of(stages.evaluation, job.unedited()).load() if job.rules else None,
        }
        given = {name: get() for name, get in outside.items() if name in self.stage.parameters}
        result = self.stage.run(job.settings, self._result_of, given)
        if "source" in given:
            job.confirm_dataset()
            result = Forgotten(job.output / "model").dropped_from(result)
        return result

    def _made_checkpoints(self) -> Path:
        self.checkpoints.mkdir(exist_ok=True)
        return self.checkpoints


def task_of(stage: Stage, job: Job) -> StageTask:
    return StageTask(name=stage.task, path=str(stages_of(job.output.resolve()) / _folder_name(stage, job)), job=job)


def prune(output: Path, command: str, used: Iterable[StageTask], runs_kept: int, started: float) -> None:
    """Note what a run of `command` used, and delete the stages that the last runs of no command need.

    What was made since this run `started` may belong to another that is under way.
    """
    path = work_path(output, "runs.json")
    runs = read_note(path)
    own = [task.folder.name for task in used]
    runs[command] = [own, *(run for run in runs.get(command, []) if run != own)][:runs_kept]
    write_text(path, json.dumps(runs))
    kept = {name for last_runs in runs.values() for run in last_runs for name in run}
    for made in [*stages_of(output).iterdir(), *path.parent.iterdir()]:  # also locks, checkpoints and drafts
        stage = re.search(r"\w+-[0-9a-f]{16}", made.name)
        if stage and stage[0] not in kept and made.stat().st_mtime < started:
            delete([made])


def lineage(tasks: Iterable[StageTask]) -> list[StageTask]:
    """`tasks` and all that they need, each after its own needs."""
    return list(dict.fromkeys(each for task in tasks for each in (*task.earlier, task)))


def _compared(job: Job) -> list[StageTask]:
    return list(dict.fromkeys(task_of(stages.evaluation, other) for other in job.compared))


def _upstream(stage: Stage, job: Job) -> list[StageTask]:
    needs = [task_of(STAGES[name], job) for name in stage.needs(job.settings)]
    if "compared" in stage.parameters:
        needs += _compared(job)
    if "unedited" in stage.parameters and job.rules:
        needs.append(task_of(stages.evaluation, job.unedited()))
    return needs


def _inputs(stage: Stage, job: Job) -> dict[str, Any]:
    """All that the result depends on, apart from the stages before."""
    outside = {
        "source": job.dataset_checksum,
        "edited": job.rules_checksum,
        "overrides": job.overrides_checksum,
        "factors": job.factors_checksum,
        "previous": job.model_checksum,
        "window": job.window,
    }
    taken = {name: value for name, value in outside.items() if name in stage.parameters}
    return taken | stage.settings_read(job.settings)


@cache
def _folder_name(stage: Stage, job: Job) -> str:
    upstream = [earlier.folder.name for earlier in _upstream(stage, job)]
    code = [code_fingerprint("rulerec"), code_fingerprint("pipeline")]
    return f"{stage.task}-{hash_of([code, _inputs(stage, job), upstream])[:16]}"


def _peak_bytes() -> int | None:
    """The most memory that this process has held so far."""
    if sys.platform == "win32":
        return None
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def note_failure(output: Path, task: str, error: BaseException) -> None:
    """The message stays out of the history, since it may quote a customer's row."""
    outcomes: dict[type, str] = {memory.OutOfMemory: "out of memory", InputError: "refused"}
    add_to_history(output, task, outcomes.get(type(error), "failed"))


@StageTask.event_handler(luigi.Event.FAILURE)
def _note_failure(task: StageTask, error: BaseException) -> None:
    note_failure(task.job.output, task.name, error)


@StageTask.event_handler(luigi.Event.PROCESS_FAILURE)
def _report_death(task: StageTask, message: str) -> None:
    """Luigi mentions a killed worker only at INFO."""
    log.error("%s was killed, perhaps for lack of memory. The same command resumes here.", task.name)
    add_to_history(task.job.output, task.name, "killed")
