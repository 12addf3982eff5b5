"""The `rulerec` command. Each subcommand imports the library only when it runs, so that `--help` is instant."""

import io
import logging
import sys

import typer

from rulerec.apps.cli import datasets, evaluating, experiments, fetching, models, queries, results, serving
from rulerec.apps.cli.options import ListsOfIds
from rulerec.support.errors import InputError, missing_package
from rulerec.support.escaping import for_terminal
from rulerec.support.progress import log
from rulerec.support.terminal import InertFormatter, collect_seldom

app = typer.Typer(
    help="Check a dataset, and put a trained model to work. To train one: luigi --module pipeline RunAll",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for command in (
    datasets.check,
    datasets.link,
    fetching.fetch_graph,
    queries.recommend,
    queries.explain,
    queries.similar,
    queries.audience,
    models.update,
    models.add_items,
    models.export,
    serving.serve,
    evaluating.evaluate,
    experiments.read_out,
    results.rollback,
    results.forget,
):
    app.command(cls=ListsOfIds)(command)


def main(args: list[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="replace")  # a redirected stream's default lacks most scripts
    collect_seldom()
    level = log.level
    handler = logging.StreamHandler()
    handler.setFormatter(InertFormatter("%(levelname)s: %(message)s"))
    log.addHandler(handler)
    try:
        app(args, prog_name="rulerec")
    except (InputError, OSError) as error:
        sys.exit(f"ERROR: {for_terminal(str(error))}")
    except ModuleNotFoundError as error:
        sys.exit(f"ERROR: {missing_package(error, 'This command')}")
    finally:
        log.removeHandler(handler)
        log.setLevel(level)
