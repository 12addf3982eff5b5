"""Reads ranked lists that were made elsewhere."""

from pathlib import Path

import pandas as pd

from rulerec.data.dataset import PAIR
from rulerec.ingest.readers.columns.roles import ORDERS
from rulerec.ingest.readers.headers import Clue, Columns
from rulerec.ingest.readers.tables.ids import check_ids, refuse_rounded_ids
from rulerec.ingest.readers.tables.table_files import read_table
from rulerec.support.errors import InputError

_COLUMNS = Columns(PAIR, ["rank", "score"], {**ORDERS.clues, "rank": [Clue("rank|ranking|position")]})


def read_lists(path: Path) -> pd.DataFrame:
    """`user_id` and `item_id`, best first: by rising `rank`, or else by falling `score`, or else as in the file."""
    table = read_table(path, _COLUMNS)
    for column in PAIR:
        check_ids(table, column)
        refuse_rounded_ids(table, column)
    rows = table.rows
    if rows.empty:
        raise InputError(f"{path} holds no list. It needs a row for each customer and item.")
    for column, sign in (("rank", 1), ("score", -1)):
        if column in rows:
            numbers = pd.to_numeric(rows[column].str.replace(",", "."), errors="coerce")
            table.refuse(numbers.isna(), column, "is not a number.")
            return rows.loc[(sign * numbers).sort_values(kind="stable").index, PAIR]
    return rows[PAIR]
