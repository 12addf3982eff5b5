"""`Refresh`: the output folder's model, brought up to date with the dataset."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from pipeline import stages, summary
from pipeline.command import RESULTS, Command
from pipeline.folder import checksum, read_note, stages_of
from pipeline.job import Job
from pipeline.publishing import SERVED, Publication
from pipeline.stage import RECORD, Stage, remove
from rulerec.errors import InputError
from rulerec.files import latest_whole
from rulerec.model.folder import MANIFEST, checked_manifest
from rulerec.settings import Settings
from rulerec.stages import trained

if TYPE_CHECKING:
    from rulerec.refreshing import Refreshed


class RefreshModel(Stage):
    """It starts from the published model, which a run in memory does not have."""

    publishes = SERVED
    divides = True

    @classmethod
    def upstream(cls, job: Job) -> list[Stage]:
        needs = [stages.LoadData, stages.LinkItems] if job.settings.uses_graph_rules else [stages.LoadData]
        return [stage.of(job) for stage in needs]

    @classmethod
    def inputs(cls, job: Job) -> dict[str, Any]:
        return {"previous": job.model_checksum}

    def compute(self) -> "Refreshed":
        from rulerec.model.recommender import Recommender
        from rulerec.refreshing import refresh

        job = self.job
        previous = Recommender.load(_published_model(job.output), job.settings.device)
        if checksum(_published_model(job.output), job.output) != job.model_checksum:
            raise InputError(f"{job.output / 'model'} changed during the run. Run the command again.")
        links = stages.LinkItems.of(job).load() if job.settings.uses_graph_rules else None
        return refresh(previous, stages.LoadData.of(job).load(), links, job.settings.data)

    def findings(self, refreshed: "Refreshed") -> list[str]:
        return summary.of_refresh(refreshed)


class Refresh(Command):
    """Takes in new orders, customers, items, returns and stock. The model keeps its rules, weights and settings."""

    runs = (RefreshModel,)

    def settings(self) -> Settings:
        """The model's own. Only how the files are read may differ, since an export may change its name or headers."""
        model = _published_model(Path(self.output_dir).expanduser())
        if not model.exists():
            raise InputError(f"There is no model in {self.output_dir} to refresh. Run RunAll first.")
        stored = Settings.from_values(checked_manifest(model)["settings"], str(model / MANIFEST))
        settings = stored.changed(super().settings().model_dump(exclude_unset=True))
        wanted = trained.settings_read(settings)
        changed = [
            key for key, value in trained.settings_read(stored).items() if key != "data" and wanted[key] != value
        ]
        if changed:
            raise InputError(
                f"Refresh keeps the settings of {model}, and yours differ in {', '.join(changed)}. "
                "Run RunAll to train with them."
            )
        return settings

    def with_checksums(self, job: Job) -> Job:
        """If the published model is a refresh of this very data, that refresh is the goal, and nothing is redone."""
        job = job.with_checksums()
        published = checksum(_published_model(job.output), job.output)
        for record in stages_of(job.output).glob(f"{RefreshModel.__name__}-*/{RECORD}"):
            earlier = job.model_copy(update={"model_checksum": read_note(record).get("inputs", {}).get("previous", "")})
            stage = RefreshModel.of(earlier)
            if not self.force and stage.complete() and checksum(stage.folder / "model", job.output) == published:
                return earlier
        return job.model_copy(update={"model_checksum": published})

    def publication(self) -> Publication:
        sources = [source for stage in self.needed() for source in stage.published]
        return Publication(self.job, sources, [source.name for source in sources])

    def publish(self) -> None:
        super().publish()
        remove(self.job.output, self._superseded())

    def left_in_place(self, publication: Publication) -> list[str]:
        earlier = summary.listed(publication.earlier(RESULTS))
        lines = [f"From the last full run: {earlier}"] if earlier else []
        if self.job.rules:
            lines.append("The model keeps its rules. Only RunAll takes in a change to --rules.")
        return lines

    def _superseded(self) -> list[Path]:
        """Earlier refreshes, and what only they needed. Left alone, they would fill the disk night by night."""
        folder = stages_of(self.job.output)
        upstream = {path.parent.name: read_note(path).get("upstream", []) for path in folder.glob(f"[!.]*/{RECORD}")}
        refreshes = [name for name in upstream if name.startswith(f"{RefreshModel.__name__}-")]
        theirs = {*refreshes, *(need for name in refreshes for need in upstream[name])}
        kept = {need for name in upstream if name not in theirs for need in upstream[name]}
        kept.update(stage.folder.name for stage in self.needed())
        return [folder / name for name in sorted(theirs - kept)]


def _published_model(output: Path) -> Path:
    return latest_whole(output / "model")
