"""Reads an overrides file, and checks it against a model."""

from pathlib import Path

import numpy as np
import pandas as pd

from rulerec.explain.patterns import subjects
from rulerec.explain.wording import Wording
from rulerec.ingest.readers.headers import Columns
from rulerec.ingest.readers.tables.table import frame_table
from rulerec.ingest.readers.tables.table_files import read_table
from rulerec.ingest.readers.tables.times import times_and_offsets
from rulerec.ranking.overrides import items_called
from rulerec.rules.snapshot import Snapshot
from rulerec.support.escaping import from_spreadsheet
from rulerec.tasks import TASKS

COLUMNS = Columns(["from", "to", "action"], ["slot", "until", "about"])


def read_overrides(
    given: pd.DataFrame | str | Path, snapshot: Snapshot, wording: Wording, day_first: bool | None
) -> pd.DataFrame:
    """The table that a model stores, in which each `from` and `to` is an id or `attribute=value`."""
    is_frame = isinstance(given, pd.DataFrame)
    table = frame_table(given, COLUMNS, "overrides") if is_frame else read_table(Path(given), COLUMNS)
    rows = table.rows = table.rows.reindex(columns=COLUMNS.roles, fill_value="").astype("str")
    rows = rows.assign(action=rows["action"].str.lower(), slot=rows["slot"].str.lower().str.replace(" ", "_"))
    for column, choices in {"action": ["pin", "block"], "slot": [*TASKS, ""]}.items():
        table.refuse(~rows[column].isin(choices), column, f"is none of: {', '.join(filter(None, choices))}.")
    rows["until"] = pd.to_datetime(times_and_offsets(table, "until", day_first)["timestamp"], unit="s")

    for end in ("from", "to"):
        names = [
            _names(from_spreadsheet(cell), about, snapshot, wording) for cell, about in rows[[end, "about"]].values
        ]
        rows[end] = pd.Series(names, rows.index, object)
        # An offer that has ended may well name something that has left the catalogue.
        is_unknown = (rows[end].map(len) == 0) & ~(rows["until"] < pd.Timestamp.today().normalize())
        table.refuse(is_unknown, end, "is no item's id or title, and no attribute=value that an item has.")
    return rows.drop(columns="about").explode("from").explode("to").dropna(subset=["from", "to"]).reset_index(drop=True)


def _names(cell: str, about: str, snapshot: Snapshot, wording: Wording) -> list[str]:
    """A row of patterns.csv has titles or bare values, and `about` says which."""
    ids, titles = snapshot.assortment.items.ids, snapshot.assortment.titles
    if not about and len(items_called(cell, snapshot)):
        return [cell]
    names = [f"{relation}={cell}" for relation, subject in subjects(wording).items() if subject == about]
    if cell and about in ("", "item"):
        names += [*ids[np.where(titles == "", ids, titles) == cell]]
    return [name for name in names or [cell] if len(items_called(name, snapshot))]
