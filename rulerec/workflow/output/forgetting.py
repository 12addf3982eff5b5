"""Takes customers out of everything in an output folder: models, lists, reports, rollback copies and stages."""

import re
import shutil
from collections.abc import Collection, Iterator
from dataclasses import dataclass, fields, replace
from pathlib import Path

import pandas as pd
from markupsafe import escape
from pyarrow import ArrowException, parquet

from rulerec.data.cells import among
from rulerec.model.folder import MANIFEST
from rulerec.model.recommender import Recommender
from rulerec.model.updating import refreshed, without_former_customers
from rulerec.support.errors import InputError
from rulerec.support.files import latest_whole, replacing, write_text
from rulerec.workflow.output.folder import COMMAND_LOCK, locked, stages_of
from rulerec.workflow.output.history import add_to_history
from rulerec.workflow.output.publishing import NEXT_PREVIOUS, PREVIOUS, require_results, rewriting

_SAMPLE_CUSTOMERS = re.compile(r'(<section id="customers">).*?(</section>\s*<section id=)', re.DOTALL)
_REMOVED = '<h2>Sample customers</h2>\n<p class="note">Removed when a customer was forgotten.</p>\n'


@dataclass(frozen=True)
class Forgotten:
    found: set[str]
    """The ids that some file held."""
    changed: list[Path]


def forget(output: Path, users: Collection[str]) -> Forgotten:
    """Each file is replaced whole, and stages/ goes last, so after a kill the same call finishes the work."""
    require_results(output)
    ids = pd.Series(list(users), dtype="str")
    with locked(output, COMMAND_LOCK):
        _settle_drafts(output)
        homes = [output, output / PREVIOUS, output / NEXT_PREVIOUS]
        lists = [path for home in homes for path in home.glob("recommendations*.parquet")]
        models = [path.parent for home in homes for path in home.glob(f"*/{MANIFEST}")]
        tables = [*lists, *(path for folder in (*models, stages_of(output)) for path in folder.rglob("*.parquet"))]
        held = {path: _ids_in(path, ids) for path in tables}
        found: set[str] = set().union(*held.values())
        if not found:
            raise InputError(
                f"No file in {output} has the customer {' or '.join(map(repr, ids))}. Nothing was changed."
            )

        reports = [path for home in homes for path in home.glob("report*.html")]
        lists = [path for path in lists if held[path]]
        models = [folder for folder in models if any(held[path] for path in folder.rglob("*.parquet"))]
        for path in reports:
            with rewriting(output, path):
                write_text(path, _report_without(path.read_text(encoding="utf-8"), found))
        for path in lists:
            rows = pd.read_parquet(path)
            with rewriting(output, path), replacing(path) as draft:
                _rows_without(rows, ids).to_parquet(draft, index=False)
        for folder in models:
            with rewriting(output, folder):
                _model_without(Recommender.load(folder), ids).save(folder)
        _empty_stages(output)
        add_to_history(output, "forget", "forgot", lost_customers=len(found))
    return Forgotten(found, [*models, *lists, *reports])


def _ids_in(path: Path, ids: pd.Series) -> set[str]:
    try:
        if "user_id" not in parquet.read_schema(path).names:
            return set()
        return set(ids[among(ids, pd.read_parquet(path, columns=["user_id"])["user_id"].astype("str"))])
    except ArrowException:  # a damaged file may hold anyone
        return set(ids)


def _rows_without(rows: pd.DataFrame, ids: pd.Series) -> pd.DataFrame:
    return rows[~among(rows["user_id"], ids)]


def _model_without(model: Recommender, ids: pd.Series) -> Recommender:
    """What a refresh would make of the model's own data without them, so their orders count for no pair either."""
    dataset = model.data.dataset()
    values = {field.name: getattr(dataset, field.name) for field in fields(dataset)}
    tables = {name: rows for name, rows in values.items() if isinstance(rows, pd.DataFrame) and "user_id" in rows}
    dataset = replace(dataset, **{name: _rows_without(rows, ids) for name, rows in tables.items()})
    stored = without_former_customers(model.stored, dataset)
    return Recommender(*refreshed(stored, dataset, model.data.links, model.data.inferred))


def _report_without(page: str, ids: set[str]) -> str:
    """All its sample customers go, since it does not say who they are. Notes on the data may quote an id."""
    page = _SAMPLE_CUSTOMERS.sub(rf"\1{_REMOVED}\2", page)
    page = re.sub(r"<footer>This page holds the purchases.*?</footer>", "", page)
    for user in ids:
        page = page.replace(escape(repr(user)), "a forgotten customer")
    return page


def _settle_drafts(output: Path) -> None:
    """A killed run may have left whole copies in hidden folders, and the model itself among them."""
    if (whole := latest_whole(output / "model")) != output / "model":
        whole.rename(output / "model")
    for home in (output, output / PREVIOUS, output / NEXT_PREVIOUS):
        for draft in home.glob(".*.draft"):
            shutil.rmtree(draft)


def _empty_stages(output: Path) -> None:
    """Every stage was made from the export with these customers in it. Locks stay, since runs may wait on them."""
    for folder in _folders_in(stages_of(output)):
        for doomed in _folders_in(folder) if folder.name == ".work" else [folder]:
            shutil.rmtree(doomed)


def _folders_in(folder: Path) -> Iterator[Path]:
    return filter(Path.is_dir, sorted(folder.iterdir()))
