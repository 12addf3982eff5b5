"""The subcommands that change what a run has published."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from rulerec.apps.cli.options import listed
from rulerec.apps.cli.printing import say
from rulerec.support.errors import InputError

Results = Annotated[Path, Argument(metavar="OUTPUT", help="The pipeline's output folder.")]


def rollback(output: Results) -> None:
    """Restore the results that were published before the last ones. A second rollback undoes the first."""
    from rulerec.workflow.output.publishing import roll_back

    restored = roll_back(output)
    say([f"Restored in {output}: {', '.join(place.name for place in restored.places)}", *restored.notes()])
    say(["The next RunAll or Refresh publishes again, so correct the export or the settings first."])


def forget(
    output: Results,
    user: Annotated[list[str], Option(metavar="ID ...", help="The customers to forget.")],
) -> None:
    """Take customers out of every file in the output folder."""
    from rulerec.workflow.output import forgetting

    users = listed(user)
    if not users:
        raise InputError("--user needs at least one customer id.")
    forgotten = forgetting.forget(output, users)
    changed = ", ".join(path.relative_to(output).as_posix() for path in forgotten.changed)
    say([f"Forgot {', '.join(sorted(forgotten.found))}. Emptied stages/, and rewrote: {changed or 'nothing'}"])
    if unknown := sorted(set(users) - forgotten.found):
        say([f"In no file: {', '.join(unknown)}"])
    say(
        [
            "What training learned from them stays in the vectors and weights, under no id, until the next RunAll, "
            "and in the rollback copy until the publication after that.",
            "The export must drop them too, or the next run brings them back.",
        ]
    )
