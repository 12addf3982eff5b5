"""The checks that stand between a new export and the published model."""

import json
import math
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

import rulerec
from pipeline.caching import StageTask
from pipeline.job import Job
from rulerec.support.errors import InputError
from rulerec.support.files import write_text
from rulerec.workflow.output.folder import read_note, work_path
from rulerec.workflow.output.versions import Versions

if TYPE_CHECKING:
    from rulerec.data.dataset import Dataset

CLEARLY_WORSE = 0.7
"""A model is clearly worse below this share of the published one's score, unless the baseline fell with it."""


class Refusal(InputError):
    pass


@dataclass(frozen=True)
class Changes:
    """As `changes_between` gives them. They are empty where there is nothing to compare the export with."""

    figures: dict[str, int] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    is_same_shop: bool = False


def source_of(job: Job) -> dict[str, str]:
    place = job.dataset if isinstance(job.dataset, str) else job.dataset.resolve()
    return {"path": str(place), "content": job.dataset_checksum}


def compare_with_published(reading: StageTask, always_same_shop: bool) -> Changes:
    """Luigi starts a command's `run` afresh after each step, so the result is kept on disk."""
    versions = Versions(reading.job.output)
    key = [reading.folder.name, versions.shown.model, always_same_shop]
    note = work_path(versions.output, "changes.json")
    if read_note(note).get("key") != key:
        write_text(note, json.dumps({"key": key, "changes": asdict(_compare(reading, versions, always_same_shop))}))
    return Changes(**read_note(note)["changes"])


def worse_model(old: dict[str, float] | None, new: dict[str, float] | None) -> list[str]:
    """Each was measured on its own last days, so it must have fallen both outright and beside its best baseline."""
    if not (old and new):
        return []
    before, after = old["ndcg@10"], new["ndcg@10"]
    noise = math.sqrt(before * (1 - before) / min(old["users"], new["users"]))  # the most, for scores from 0 to 1
    has_fallen = after < min(CLEARLY_WORSE * before, before - 2 * noise)
    if has_fallen and after * old["baseline"] <= CLEARLY_WORSE * before * new["baseline"]:
        return [
            f"The new model's NDCG@10 is {after:.3f}, beside {new['baseline']:.3f} for the best baseline. "
            f"The published one had {before:.3f}, beside {old['baseline']:.3f}."
        ]
    return []


def refusal(job: Job, problems: list[str]) -> Refusal:
    lines = [f"This run on {job.dataset} differs too much from the one behind {job.output}, so nothing was published."]
    lines += [f"  {problem}" for problem in problems]
    return Refusal(
        "\n".join([*lines, "Correct the export or the settings. If the change is real, add --accept-changes."])
    )


def _compare(reading: StageTask, versions: Versions, always_same_shop: bool) -> Changes:
    from rulerec.workflow.output.changes import changes_between

    source = source_of(reading.job)
    about = versions.shown.about
    if about.get("content") == source["content"]:  # any difference is one that the user's settings ask for
        return Changes(is_same_shop=True)
    if not (published := _data_of(versions.output / "model")):
        return Changes()
    new = reading.load()
    figures, problems, shares_purchases = changes_between(published, new)
    if not (always_same_shop or shares_purchases or about.get("path") == source["path"]):
        return Changes()
    if problems and versions.previous.model and (earlier := _data_of(versions.folder / versions.previous.model)):
        # If the published night was itself a bad one, an export that agrees with the night before is its correction.
        is_correction = changes_between(earlier, published).problems and not changes_between(earlier, new).problems
        problems = [] if is_correction else problems
    return Changes(figures, problems, is_same_shop=True)


def _data_of(model: Path) -> "Dataset | None":
    try:
        data = rulerec.load(model).data
    except InputError:  # with no model, or a damaged one, a new one can only be better
        return None
    # An older model does not say which items a products file listed, and a guess could refuse a good export.
    return replace(data, items=data.items.assign(listing_status=data.items.get("listing_status", ""))).dataset()
