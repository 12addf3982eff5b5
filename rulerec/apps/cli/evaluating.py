"""The subcommand that scores lists made elsewhere."""

from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import rulerec
from rulerec.apps.cli.options import Config, Dataset, settings_in
from rulerec.apps.cli.printing import say

if TYPE_CHECKING:
    from rulerec.evaluation.hindsight import Hindsight


def evaluate(
    dataset: Dataset,
    lists: Annotated[Path, Argument(metavar="LISTS", help="A table of user_id, item_id, and rank or score.")],
    since: Annotated[
        datetime | None, Option(formats=["%Y-%m-%d"], metavar="DATE", help="The first day after the lists.")
    ] = None,
    model: Annotated[Path | None, Option("--model", metavar="FOLDER", help="A model to set beside them.")] = None,
    config: Config = None,
) -> None:
    """Score lists made elsewhere against the test rows, or what was bought since a day, beside the baselines."""
    from rulerec.evaluation.hindsight import score_lists
    from rulerec.ingest.readers.lists import read_lists

    ranked = read_lists(lists)
    recommender = rulerec.load(model) if model else None
    data = rulerec.read_dataset(dataset, settings_in(config).data)
    found = score_lists(data, ranked, since.date() if since else None, recommender)
    who = f"bought both before {since.date()} and since" if since else "have test rows"
    say([f"{found.customers:,} customers {who}.", *_lines(found)])


def _lines(found: "Hindsight") -> Iterator[str]:
    from rulerec.evaluation.verdict import FEWEST_USERS, scores_lines

    has_intervals = found.customers >= FEWEST_USERS
    heading, own, *others = scores_lines(found.figures)
    yield f"{heading}   Your lists' gain in NDCG@10" + (" (95% interval)" if has_intervals else "")
    yield own
    for line, gain in zip(others, found.gains.values(), strict=True):
        yield f"{line}   {gain.mean:+.4f}" + (f" ({gain.low:+.4f} to {gain.high:+.4f})" if has_intervals else "")
    if not has_intervals:
        yield "They are too few to judge by."
    for name, count in found.without_a_list.items():
        if count:
            yield f"{count:,} of them get nothing from {'the model' if name == 'model' else 'your lists'}, and score 0."
    if found.unknown_items:
        yield f"{found.unknown_items:,} of the listed items are not in the dataset, and count as misses."
