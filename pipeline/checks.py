"""The check between reading an export and replacing the published model with one made from it."""

import json
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any

import rulerec
from pipeline.caching import StageTask
from rulerec.support.errors import InputError
from rulerec.support.files import latest_whole, write_text
from rulerec.workflow.output.folder import checksum, read_note, work_path
from rulerec.workflow.output.publishing import SOURCE

if TYPE_CHECKING:
    from rulerec.data.dataset import Dataset

_NOTE = "changes.json"


def source_of(reading: StageTask) -> dict[str, str]:
    """Which export `reading` reads. Each published model is stored beside this note on its own export."""
    job = reading.job
    place = job.dataset if isinstance(job.dataset, str) else job.dataset.resolve()
    return {"path": str(place), "content": job.dataset_checksum}


def compare_with_published(reading: StageTask, always_same_shop: bool) -> None:
    """Compare the export with the published model's data, for `known_changes`.

    Luigi starts a command's `run` afresh after each step, so the result is kept on disk.
    """
    from rulerec.workflow.output.changes import changes_between

    output = reading.job.output
    model = latest_whole(output / "model")
    key = {"reading": reading.folder.name, "model": checksum(model, output) if model.exists() else ""}
    key["always_same_shop"] = str(always_same_shop)
    if read_note(work_path(output, _NOTE)).get("key") == key:
        return
    source = read_note(output / SOURCE)
    found: dict[str, Any] = {}
    # With the very files that the model came from, any difference is one that the user's settings ask for.
    is_new_export = (source.get("content"), source.get("model")) != (reading.job.dataset_checksum, key["model"])
    if is_new_export and (published := _published_data(reading)):
        changes = changes_between(published, reading.load())
        if always_same_shop or changes.same_shop or source.get("path") == source_of(reading)["path"]:
            found = asdict(changes)
    write_text(work_path(output, _NOTE), json.dumps({"key": key, **found}))


def known_changes(reading: StageTask) -> dict[str, Any]:
    """The fields of `Changes` for this export, as last worked out. Empty if there was nothing to compare it with."""
    note = read_note(work_path(reading.job.output, _NOTE))
    return note if note.get("key", {}).get("reading") == reading.folder.name and "figures" in note else {}


def refusal(reading: StageTask, problems: list[str]) -> InputError:
    job = reading.job
    lines = [f"{job.dataset} differs too much from the data behind {job.output}, so nothing was published."]
    lines += [f"  {problem}" for problem in problems]
    return InputError("\n".join([*lines, "Export it again. If the change is real, add --accept-changes."]))


def _published_data(reading: StageTask) -> "Dataset | None":
    try:
        data = rulerec.load(reading.job.output / "model").data
    except InputError:  # with no model, or a damaged one, a new one can only be better
        return None
    # An older model does not say which items a products file listed, and a guess could refuse a good export.
    return replace(data, items=data.items.assign(listing_status=data.items.get("listing_status", ""))).dataset()
