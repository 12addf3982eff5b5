"""What the subcommands print and write. Users' text stays text, and their files stay whole."""

import filecmp
import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from rulerec.apps.cli.options import Format
from rulerec.support.errors import InputError
from rulerec.support.escaping import for_terminal
from rulerec.support.files import csv_text, records_of, replacing

if TYPE_CHECKING:
    import pandas as pd

    from rulerec.explain.explanation import Explanation


def say(lines: Iterable[str]) -> None:
    for line in lines:
        print(_inert(line), flush=True)


def show_lists(lists: "pd.DataFrame", form: Format) -> None:
    if form == Format.text:
        say(_list_lines(lists))
    elif form == Format.json:
        print(json.dumps(records_of(lists), indent=2))
    else:
        _show_csv(lists)


def show_explanation(why: "Explanation", form: Format) -> None:
    import pandas as pd

    if form == Format.text:
        say(_explanation_lines(why))
    elif form == Format.json:
        print(json.dumps(why.to_dict(), indent=2))
    else:
        parts = [("base score", why.base, ""), *((c.rule, c.value, c.text) for c in why.contributions)]
        _show_csv(pd.DataFrame(parts, columns=["rule", "value", "text"]))


@contextmanager
def new_file(path: Path) -> Iterator[Path]:
    """Yield a draft that becomes `path` once it is whole, unless `path` holds something else."""
    with replacing(path) as draft:
        yield draft
        replaceable = path.is_file() and (not path.stat().st_size or filecmp.cmp(draft, path, shallow=False))
        if path.exists() and not replaceable:
            raise InputError(
                f"{path} exists with other content, which may be your corrections, so it was left as it is. "
                "Choose another --output, or delete it."
            )


def _inert(text: str) -> str:
    """A line break in a title must not pass for a line of ours."""
    return for_terminal(" ".join(text.splitlines()))


def _show_csv(table: "pd.DataFrame") -> None:
    texts = {name: cells.fillna("").map(_inert) for name, cells in table.select_dtypes("str").items()}
    print(csv_text(table.assign(**texts), line_end="\n"), end="")


def _list_lines(lists: "pd.DataFrame") -> Iterator[str]:
    """The lines of lists of items or, where there is no `item_id`, of one list of customers."""
    of_items = "item_id" in lists
    if lists.empty:
        yield f"No {'item' if of_items else 'customer'} to list."
    several = of_items and "user_id" in lists and lists["user_id"].nunique() > 1
    for row in lists.to_dict("records"):
        if several and row["rank"] == 1:
            yield f"User {row['user_id']}"
        name = _named(row["title"], row["item_id"]) if of_items else row["user_id"]
        yield f"{row['rank']:>3}. {name}  {row['score']:.3f}"
        if "reason" in row:
            yield f"     {row['reason']}"


def _explanation_lines(why: "Explanation") -> Iterator[str]:
    yield from (_named(why.title, why.item_id), why.reason, "", f"{why.base:+9.3f}  base score")
    for contribution in why.contributions:
        yield f"{contribution.value:+9.3f}  {contribution.rule}"
        for text in dict.fromkeys([contribution.text, *(path.text for path in contribution.paths)]):
            yield f"{'':13}{text}"
    yield f"{why.score:9.3f}  score"


def _named(title: str, item_id: str) -> str:
    return f"{title} [{item_id}]" if title else item_id
