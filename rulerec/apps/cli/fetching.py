"""The one subcommand that uses the network."""

import logging
from pathlib import Path
from typing import Annotated

from typer import Option

from rulerec.apps.cli.options import Config, Dataset, Words, settings_in, values_by_name
from rulerec.apps.cli.printing import say
from rulerec.support.progress import log


def fetch_graph(
    dataset: Dataset,
    endpoint: Annotated[str, Option(metavar="wikidata|dbpedia|URL", help="The SPARQL endpoint to ask.")],
    output: Annotated[Path, Option(metavar="FILE.nt.gz", help="Where to write the graph.")] = Path("kg.nt.gz"),
    identifier: Annotated[
        Words,
        Option(metavar="COLUMN=PROPERTY ...", help="Look items up by a column first, as in isbn=P212 or imdb=P345."),
    ] = None,
    contact: Annotated[str, Option(metavar="EMAIL_OR_URL", help="How the endpoint's operators can reach you.")] = "",
    config: Config = None,
) -> None:
    """Fetch a knowledge graph for the catalogue. Its titles and identifiers are sent, and no order or customer."""
    from rulerec.ingest.fetching import fetch

    log.setLevel(logging.INFO)  # at which progress is shown
    identifiers = values_by_name(identifier, "--identifier") or {}
    fetched = fetch.fetch_graph(dataset, endpoint, output, identifiers, contact, settings_in(config))
    say(
        [
            f"{fetched.linked:,} of {fetched.items:,} items are an entity, in {fetched.statements:,} statements.",
            f"Wrote {' and '.join(map(str, fetched.files))}. A run reads what is in the dataset's folder.",
        ]
    )
