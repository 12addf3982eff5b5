"""The subcommand that says what an experiment showed."""

from datetime import datetime
from typing import Annotated

from typer import Option

import rulerec
from rulerec.apps.cli.options import Config, Dataset, Results, settings_in
from rulerec.apps.cli.printing import say
from rulerec.support.errors import InputError


def read_out(
    dataset: Dataset,
    output: Results,
    since: Annotated[datetime, Option(formats=["%Y-%m-%d"], metavar="DATE", help="The experiment's first day.")],
    config: Config = None,
) -> None:
    """Compare what an experiment's two groups have bought, from the ordinary export."""
    from rulerec.evaluation.read_out import read_out
    from rulerec.workflow.output.forgotten import Forgotten

    settings = rulerec.load(output / "model").settings.changed(settings_in(config).model_dump(exclude_unset=True))
    if not settings.experiment.holdout:
        raise InputError(f"The model in {output} has no holdout. For an experiment that has ended, give its --config.")
    orders = Forgotten(output / "model").dropped_from(rulerec.read_dataset(dataset, settings.data))
    say(read_out(orders, settings.experiment, since.date()))
