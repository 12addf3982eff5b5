"""The subcommands that change what a run has published."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from rulerec.apps.cli.options import Results, listed
from rulerec.apps.cli.printing import say
from rulerec.support.errors import InputError


def rollback(output: Results) -> None:
    """Restore the results that were published before the last ones. A second rollback undoes the first."""
    from rulerec.workflow.output.publishing import roll_back

    restored = roll_back(output)
    say([f"Restored in {output}: {', '.join(restored.places)}", *restored.notes()])
    say(["The next RunAll or Refresh publishes again, so correct the export or the settings first."])


def forget(
    folder: Annotated[Path, Argument(metavar="OUTPUT", help="The pipeline's output folder, or a model's folder.")],
    user: Annotated[list[str], Option(metavar="ID ...", help="The customers to forget.")],
    lift: Annotated[bool, Option("--lift", help="Let forgotten customers back in at the next reading.")] = False,
) -> None:
    """Take customers out of every file in the folder and of its updates, and out of every later export."""
    from rulerec.workflow.output import forgetting

    users = listed(user)
    if not users:
        raise InputError("--user needs at least one customer id.")
    if lift:
        say(
            [f"No longer kept out: {', '.join(sorted(forgetting.lift(folder, users))) or 'none of them was forgotten'}"]
        )
        return
    found, changed = forgetting.forget(folder, users)
    say([f"Forgot {', '.join(sorted(found))}. Rewrote: {', '.join(map(str, changed)) or 'nothing'}"])
    if unknown := sorted(set(users) - found):
        say([f"In no file: {', '.join(unknown)}"])
    say(
        [
            "A salted hash of each id is kept, so that later runs and updates drop their rows. --lift ends that.",
            "What training learned from them stays in the vectors and weights, under no id, until the next RunAll, "
            "and in the rollback copy until the publication after that.",
        ]
    )
