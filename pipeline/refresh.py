"""`Refresh`: the output folder's model, brought up to date with the dataset."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from pipeline import summary
from pipeline.caching import RECORD, task_of
from pipeline.checks import source_of
from pipeline.command import Command
from pipeline.job import Job
from rulerec.model.folder import checked_manifest, stored_settings
from rulerec.settings import LIVE, Settings
from rulerec.support.errors import InputError
from rulerec.support.files import latest_whole
from rulerec.workflow.output.folder import checksum, read_note, stages_of
from rulerec.workflow.output.publishing import RESULTS, SERVED, Publication
from rulerec.workflow.stage import Stage
from rulerec.workflow.stages import trained

if TYPE_CHECKING:
    import pandas as pd

    from rulerec.data.dataset import Dataset
    from rulerec.model.recommender import Recommender
    from rulerec.workflow.refreshing import Refreshed


def refreshed(
    previous: "Recommender",
    dataset: "Dataset",
    links: "pd.DataFrame | None",
    overrides: Path | None,
    settings: Settings,
) -> "Refreshed":
    from rulerec.workflow.refreshing import refresh

    return refresh(previous, dataset, links, settings, overrides)


def _write(result: "Refreshed", folder: Path) -> None:
    """In an experiment the lists name their model, which has no id until it is saved."""
    from rulerec.data.serialising import save_table

    result.model.save(folder / "model")
    named = {"model_id": result.model.model_id} if "model_id" in result.lists else {}
    save_table(result.lists.assign(**named), folder / "recommendations.parquet")
    save_table(result.related, folder / "related.parquet")


REFRESH = Stage(refreshed, "RefreshModel", LIVE, ("links",), SERVED, _write, divides=True)
"""It starts from the published model, which a run in memory does not have."""


class Refresh(Command):
    """Takes in new orders, customers, items, returns and stock. The model keeps its rules and weights."""

    runs = (REFRESH,)
    always_same_shop = True
    runs_kept = 1

    def _with_the_models(self, given: Settings) -> Settings:
        """The model's own settings. Only the live ones and `[data]` may differ: an export may change its headers."""
        model = _published_model(Path(self.output_dir).expanduser())
        if not model.exists():
            raise InputError(f"There is no model in {self.output_dir} to refresh. Run RunAll first.")
        stored = stored_settings(checked_manifest(model), model)
        settings = stored.changed(given.model_dump(exclude_unset=True)).with_live(given)
        wanted = trained.settings_read(settings)
        own = trained.settings_read(stored)  # a model does not store how its rules were mined
        changed = [key for key in own if wanted[key] != own[key] and not key.startswith(("data", "mining"))]
        if changed:
            raise InputError(
                f"Refresh keeps the settings of {model}, and yours differ in {', '.join(changed)}. "
                "Run RunAll to train with them."
            )
        return settings

    def settled(self, job: Job) -> Job:
        """If the published model is a refresh of this very data, that refresh is the goal, and nothing is redone."""
        job = job.model_copy(update={"settings": self._with_the_models(job.settings)}).with_checksums()
        published = checksum(_published_model(job.output), job.output)
        for record in stages_of(job.output).glob(f"{REFRESH.task}-*/{RECORD}"):
            earlier = job.model_copy(update={"model_checksum": read_note(record).get("inputs", {}).get("previous", "")})
            task = task_of(REFRESH, earlier)
            if not self.force and task.complete() and checksum(task.folder / "model", job.output) == published:
                return earlier
        return job.model_copy(update={"model_checksum": published})

    def publication(self) -> Publication:
        sources = {source.name: source for task in self.needed() for source in task.published}
        return Publication(self.job.output, sources, sources, None)

    def about(self, publication: Publication) -> dict[str, Any]:
        return source_of(self.job)

    def left_in_place(self, publication: Publication) -> list[str]:
        earlier = summary.listed(publication.earlier(RESULTS))
        lines = [f"From the last full run: {earlier}"] if earlier else []
        if self.job.rules:
            lines.append("The model keeps its rules. Only RunAll takes in a change to --rules.")
        return lines


def _published_model(output: Path) -> Path:
    return latest_whole(output / "model")
