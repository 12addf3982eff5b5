"""history.csv: a row for each run that published or was stopped. It holds no ids, so nothing in it need be erased."""

import csv
import datetime
from pathlib import Path
from typing import Any

from rulerec.support.files import write_text
from rulerec.support.progress import log

HISTORY = "history.csv"
COLUMNS = (
    *("time", "task", "outcome", "last_day", "purchases", "customers", "on_sale"),
    *("new_purchases", "lost_purchases", "aged_out", "new_customers", "lost_customers", "new_on_sale", "off_sale"),
    *("measured_on", "measured_customers", "model", "buy_again", "recent_bestsellers", "popularity", "item_knn"),
    *("recently_viewed", "note", "settings"),
)


def add_to_history(output: Path, task: str, outcome: str, **cells: Any) -> None:
    """Cells that `COLUMNS` lacks are passed over. A history that cannot be written stops nothing."""
    now = datetime.datetime.now().astimezone().isoformat(" ", "seconds")
    cells = {name: round(value, 4) if isinstance(value, float) else value for name, value in cells.items()}
    path = output / HISTORY
    try:
        if path.exists() and b",note\r\n" in (earlier := path.read_bytes()):  # release 0.3 had one column fewer
            write_text(path, earlier.decode().replace(",note\r\n", ",note,settings\r\n", 1))
        with path.open("a", encoding="utf-8-sig", newline="") as file:
            writer = csv.DictWriter(file, COLUMNS, extrasaction="ignore")
            if not file.tell():
                writer.writeheader()
            writer.writerow({"time": now, "task": task, "outcome": outcome, **cells})
    except (OSError, UnicodeError) as error:
        log.warning("%s lacks this run: %s", path, error)
