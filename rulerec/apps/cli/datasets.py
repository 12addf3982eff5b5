"""The subcommands that read a dataset."""

from pathlib import Path
from typing import Annotated

from typer import Option

import rulerec
from rulerec.apps.cli.options import Config, Dataset, settings_in
from rulerec.apps.cli.printing import new_file, say
from rulerec.ingest.readers.layout import without_password
from rulerec.support.errors import InputError

UNAUDITED = (
    "No link could be audited, for want of names: that takes an item's title and its entity's label. "
    "Links numbered for another edition of the data would go unnoticed."
)


def check(dataset: Dataset, config: Config = None) -> None:
    """Say what was read, dropped and linked, and what reasons may quote. Nothing is trained."""
    from rulerec.explain.privacy import describe_privacy
    from rulerec.ingest.linking import link_items
    from rulerec.ingest.linking.table import coverage_in_words
    from rulerec.ingest.readers.summary import describe, sample_purchases

    settings = settings_in(config)
    data = rulerec.read_dataset(dataset, settings.data)
    say([*describe(data), *sample_purchases(data)])
    if data.queries:
        say(["Joined by these queries. To correct one, put it in the settings file", "[data.sql]"])
    for table, query in data.queries.items():
        say(f"{table} = '''\n{query}\n'''".splitlines())
    say(["In reasons", *(f"  {line}" for line in describe_privacy(data.items, data.item_attributes, settings.privacy))])
    say(["Linked", f"  {coverage_in_words(data, link_items(data, settings.linking))}"])
    titled = data.items["item_id"][data.items["title"] != ""]
    comparable = data.links["entity_id"].isin(data.names["entity_id"]) & data.links["item_id"].isin(titled)
    if len(data.links) and not comparable.any():
        say([f"  {UNAUDITED}"])


def link(
    dataset: Dataset,
    output: Annotated[Path, Option(metavar="FILE.csv", help="Where to write the links.")] = Path("links.csv"),
    config: Config = None,
) -> None:
    """Link items to entities, in a CSV file that you can correct."""
    from rulerec.ingest.linking import link_items
    from rulerec.ingest.linking.table import NO_NAMES, coverage_in_words
    from rulerec.support.files import write_csv

    if output.suffix.lower() != ".csv":
        raise InputError(f"--output is {output}, but links are written as CSV. Give a name that ends in .csv.")
    settings = settings_in(config)
    data = rulerec.read_dataset(dataset, settings.data, need_interactions=False)
    if data.names.empty and data.links.empty:
        raise InputError(f"{without_password(dataset)}: {NO_NAMES}")
    links = link_items(data, settings.linking)
    with new_file(output) as draft:
        write_csv(links, draft)
    say([f"Linked {coverage_in_words(data, links)}", f"Wrote {output}"])
