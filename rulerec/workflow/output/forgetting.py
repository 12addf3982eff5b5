"""Takes customers out of everything that holds them: models and their updates, lists, reports, versions and stages."""

import re
from collections.abc import Collection
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import pandas as pd
from markupsafe import escape
from pyarrow import ArrowException, parquet

from rulerec.model.folder import MANIFEST
from rulerec.model.recommender import Recommender
from rulerec.model.updating import refreshed, without_former_customers
from rulerec.support.errors import InputError
from rulerec.support.files import drafts_of, latest_whole, replacing, sha256, write_text
from rulerec.workflow.output.folder import COMMAND_LOCK, delete, is_output, locked, stages_of, work_path
from rulerec.workflow.output.forgotten import Forgotten, updates_of, without_customers
from rulerec.workflow.output.history import add_to_history
from rulerec.workflow.output.publishing import RESULTS
from rulerec.workflow.output.versions import Versions

_SAMPLE_CUSTOMERS = re.compile(r'(<section id="customers">).*?(</section>\s*<section id=)', re.DOTALL)
_REMOVED = '<h2>Sample customers</h2>\n<p class="note">Removed when a customer was forgotten.</p>\n'


def forget(folder: Path, ids: Collection[str]) -> tuple[set[str], list[Path]]:
    """Gives the ids that were known, and what was rewritten. After a kill, the same call finishes the work."""
    output, models = _contents(folder)
    with locked(output, COMMAND_LOCK) if output else nullcontext():
        found = Forgotten(models[0]).among(ids).union(*(_ids_in(path, ids) for path in [*models, output or folder]))
        if not found:
            raise InputError(
                f"No file in {folder} has the customer {' or '.join(map(repr, ids))}. Nothing was changed."
            )
        for model in models:
            Forgotten(model).add(ids)
            if (whole := latest_whole(model)) != model:
                whole.rename(model)
            delete(drafts_of(model))  # a killed save leaves whole copies
        if not output:
            return found, _erase(models, ids, None)

        versions = Versions(output)
        delete(output.glob(".*.draft"))
        others = [path.parent for path in output.glob(f"*/{MANIFEST}")]
        results = [*models, *others, *output.glob("recommendations*.parquet"), *output.glob("report*.html")]
        changed = _erase(results, ids, versions)
        _erase([versions.folder / name for name in versions.in_use], ids, versions)
        versions.tidy(RESULTS)
        # Every stage was made from the export with these customers in it. Locks stay, since runs may wait on them.
        delete(
            [*stages_of(output).glob("[!.]*/"), *stages_of(output).glob(".*.draft"), *work_path(output, "").glob("*/")]
        )
        add_to_history(output, "forget", "forgot", lost_customers=len(found))
    return found, changed


def lift(folder: Path, ids: Collection[str]) -> set[str]:
    """Let forgotten customers back in at the next reading. Gives those who were forgotten."""
    return set().union(*(Forgotten(model).lift(ids) for model in _contents(folder)[1]))


def without(model: Recommender, ids: Collection[str]) -> Recommender:
    """What a refresh would make of the model's own data without them, so their orders count for no pair either."""
    dataset = without_customers(model.data.dataset(), ids)
    stored = without_former_customers(model.stored, dataset)
    return Recommender(*refreshed(stored, dataset, model.data.links))


def _contents(folder: Path) -> tuple[Path | None, list[Path]]:
    """The output folder, unless `folder` is a model on its own; and the model, followed by its updates and theirs."""
    folder = folder.resolve()
    if folder.name == "model" and stages_of(folder.parent).is_dir():
        folder = folder.parent
    is_model = (latest_whole(folder) / MANIFEST).exists()
    if not (is_model or is_output(folder)):
        raise InputError(f"{folder} is neither an output folder nor a model's.")
    models = [folder if is_model else folder / "model"]
    for model in models:
        models += [later for later in updates_of(model) if later not in models]
    return None if is_model else folder, models


def _erase(paths: list[Path], ids: Collection[str], versions: Versions | None) -> list[Path]:
    """Rewrite those of `paths` that hold the customers. An update must come after the model that it was made from."""
    origins: dict[str, str] = {}
    changed = []
    for path in paths:
        if path.suffix != ".html" and not _ids_in(path, ids):
            continue
        if versions and versions.holds(path):
            with replacing(path) as draft:
                _rewrite(path, draft, ids, origins)
                versions.substitute(path, draft)
        else:
            _rewrite(path, path, ids, origins)
        changed.append(path)
    return changed


def _rewrite(path: Path, target: Path, ids: Collection[str], origins: dict[str, str]) -> None:
    """`origins` gives the new checksum of each model that was rewritten, by which its updates will know it."""
    if path.suffix == ".html":
        write_text(target, _report_without(path.read_text(encoding="utf-8"), ids))
    elif path.suffix == ".parquet":
        rows = pd.read_parquet(path)
        with replacing(target) as draft:
            rows[~rows["user_id"].isin(ids)].to_parquet(draft, index=False)
    else:
        checksum = sha256(path / MANIFEST)
        model = Recommender.load(path)
        origin = model.data.updated_from
        model = without(model, ids)
        model.data = replace(model.data, updated_from=origins.get(origin, origin))
        model.save(target)
        origins[checksum] = sha256(target / MANIFEST)


def _ids_in(path: Path, ids: Collection[str]) -> set[str]:
    """Those of `ids` that a table holds, or any table in a folder."""
    if path.is_dir():
        return set().union(*(_ids_in(table, ids) for table in path.rglob("*.parquet")))
    try:
        if path.suffix != ".parquet" or "user_id" not in parquet.read_schema(path).names:
            return set()
        users = pd.read_parquet(path, columns=["user_id"])["user_id"]
    except ArrowException:  # a damaged file may hold anyone
        return set(ids)
    return set(users[users.isin(ids)])


def _report_without(page: str, ids: Collection[str]) -> str:
    """All its sample customers go, since it does not say who they are. Notes on the data may quote an id."""
    page = _SAMPLE_CUSTOMERS.sub(rf"\1{_REMOVED}\2", page)
    page = re.sub(r"<footer>This page holds the purchases.*?</footer>", "", page)
    for user in ids:
        page = page.replace(escape(repr(user)), "a forgotten customer")
    return page
