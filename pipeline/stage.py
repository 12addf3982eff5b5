"""What every stage shares: a folder named by what went into it, written whole or not at all."""

import json
import pkgutil
import shutil
import sys
import time
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

import luigi

from pipeline.folder import checksum, hash_of, locked, read_note, scratch, stages_of, work_path
from pipeline.job import Job, JobParameter
from rulerec import stages
from rulerec.files import drafts_of, files_in, replacing, sha256
from rulerec.fingerprint import code_fingerprint
from rulerec.progress import log
from rulerec.shards import on_cluster

if TYPE_CHECKING:
    import pandas as pd

RECORD = "stage.json"
_TASKS: dict[str, type["Stage"]] = {}
"""By the name of their stage in `rulerec.stages`."""


class Stage(luigi.Task):
    """Make one with `of`. Two jobs that agree on all that a stage depends on share its task and its folder."""

    task_namespace = "stage"
    path = luigi.Parameter()
    job = JobParameter(significant=False)

    declared: ClassVar[stages.Stage]
    result_type: ClassVar[str]
    """`module:Class` of a result that has `save` and `load`."""
    publishes: ClassVar[tuple[str, ...]] = ()
    """What is copied to the top of the output folder."""
    divides: ClassVar[bool] = False
    """Whether its work goes to the cluster, if there is one."""

    def __init_subclass__(cls) -> None:
        if "declared" in vars(cls):
            _TASKS[cls.declared.name] = cls

    @classmethod
    def upstream(cls, job: Job) -> "list[Stage]":
        return [_TASKS[name].of(job) for name in cls.declared.needs(job.settings)]

    @classmethod
    def inputs(cls, job: Job) -> dict[str, Any]:
        """All that the result depends on, apart from the stages before."""
        files = {"source": job.dataset_checksum, "edited": job.rules_checksum}
        taken = {name: checksum for name, checksum in files.items() if name in cls.declared.parameters}
        return taken | cls.declared.settings_read(job.settings)

    def compute(self) -> Any:
        job = self.job
        given: dict[str, Any] = {"source": job.dataset}
        if "edited" in self.declared.parameters:
            given["edited"] = job.edited_rules()
        if "checkpoints" in self.declared.parameters:
            self.checkpoints.mkdir(exist_ok=True)
            given["checkpoints"] = self.checkpoints
        return self.declared.run(job.settings, lambda name: _TASKS[name].of(job).load(), given)

    def save(self, result: Any, folder: Path, /) -> None:
        result.save(folder)

    def load(self) -> Any:
        return pkgutil.resolve_name(self.result_type).load(self.folder)

    def findings(self, result: Any, /) -> list[str]:
        """Lines for the closing summary. They are stored, so that a rerun can print them without pandas."""
        return []

    @classmethod
    def of(cls, job: Job) -> Self:
        return cls(path=str(stages_of(job.output.resolve()) / _folder_name(cls, job)), job=job)

    @property
    def name(self) -> str:
        return type(self).__name__

    @property
    def title(self) -> str:
        return self.name

    @property
    def folder(self) -> Path:
        return Path(self.path)

    @property
    def record(self) -> dict[str, Any]:
        return read_note(self.folder / RECORD)

    @property
    def published(self) -> list[Path]:
        return [self.folder / name for name in self.publishes if (self.folder / name).exists()]

    @property
    def checkpoints(self) -> Path:
        """A folder that outlives a kill, and goes once the stage is done."""
        return work_path(self.job.output, f"{self.folder.name}.checkpoints")

    def requires(self) -> "list[Stage]":
        return self.upstream(self.job)

    def complete(self) -> bool:
        """Whether every file is there, as it was written. A damaged result is made again."""
        checksums = self.record.get("sha256", {})
        return bool(checksums) and all(
            (self.folder / name).is_file() and checksum(self.folder / name, self.job.output) == written
            for name, written in checksums.items()
        )

    def run(self) -> None:
        with locked(self.job.output, self.folder.name):
            if self.complete():  # another run made it while this one waited
                return
            log.info("%s ...", self.title)
            for left_by_a_kill in drafts_of(self.folder):
                shutil.rmtree(left_by_a_kill)
            wall = time.perf_counter()
            cpu = time.process_time()
            with on_cluster(self.job.cluster if self.divides else ""):
                result = self.compute()
            summary = self.findings(result)
            with replacing(self.folder) as folder:
                folder.mkdir()
                self.save(result, folder)
                record = {
                    "stage": self.name,
                    "inputs": self.inputs(self.job),
                    "upstream": [stage.folder.name for stage in lineage(self.requires())],
                    "wall_seconds": time.perf_counter() - wall,
                    "cpu_seconds": time.process_time() - cpu,
                    "peak_bytes": _peak_bytes(),
                    "finished": time.time(),
                    "summary": summary,
                    "sha256": {name: sha256(folder / name) for name in files_in(folder)},
                }
                (folder / RECORD).write_text(json.dumps(record, indent=2) + "\n")
            shutil.rmtree(self.checkpoints, ignore_errors=True)

    def discard(self) -> None:
        """Remove this result and every one made from it, under whichever settings."""
        records = self.folder.parent.glob(f"*/{RECORD}")
        later = [path.parent for path in records if self.folder.name in read_note(path).get("upstream", ())]
        remove(self.job.output, [*later, self.folder, self.checkpoints])


class TableStage(Stage):
    """A stage whose result is one table."""

    def save(self, table: "pd.DataFrame", folder: Path, /) -> None:
        table.to_parquet(folder / f"{self.declared.name}.parquet", index=False)

    def load(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.read_parquet(self.folder / f"{self.declared.name}.parquet")


def remove(output: Path, folders: Iterable[Path]) -> None:
    """Each folder goes by one rename, so that a kill leaves none half deleted."""
    with scratch(output, "discarded") as trash:
        for folder in filter(Path.exists, folders):
            folder.rename(trash / folder.name)


def lineage(stages: Iterable[Stage]) -> list[Stage]:
    """`stages` and all that they need, each after its own needs."""
    found: dict[Stage, None] = {}

    def visit(stages: Iterable[Stage]) -> None:
        for stage in stages:
            if stage not in found:
                visit(stage.requires())
                found[stage] = None

    visit(stages)
    return list(found)


@cache
def _folder_name(stage: type[Stage], job: Job) -> str:
    upstream = [earlier.folder.name for earlier in stage.upstream(job)]
    code = [code_fingerprint("rulerec"), code_fingerprint("pipeline")]
    return f"{stage.__name__}-{hash_of([code, stage.inputs(job), upstream])[:16]}"


def _peak_bytes() -> int | None:
    """The most memory that this process has held so far."""
    if sys.platform == "win32":
        return None
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


@Stage.event_handler(luigi.Event.PROCESS_FAILURE)
def _report_death(stage: Stage, message: str) -> None:
    """Luigi mentions a killed worker only at INFO."""
    log.error("%s was killed, perhaps for lack of memory. Run the command again to resume.", stage.name)
