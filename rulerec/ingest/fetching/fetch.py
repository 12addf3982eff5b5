"""The steps of `rulerec fetch-graph`."""

import re
import shutil
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import pandas as pd
from pyoxigraph import Literal, NamedNode

from rulerec.data.dataset import Dataset
from rulerec.ingest.fetching.endpoint import Endpoint
from rulerec.ingest.fetching.neighbourhood import WIKIDATA_CLAIM, Neighbourhood
from rulerec.ingest.linking import link_items
from rulerec.ingest.linking.table import SAME, ItemLink, link_table
from rulerec.ingest.readers.rdf.knowledge import read_rdf
from rulerec.ingest.readers.rdf.vocabulary import Role
from rulerec.ingest.readers.reading import read_dataset
from rulerec.settings import Settings
from rulerec.support.errors import InputError
from rulerec.support.files import replacing, write_csv
from rulerec.support.progress import log

LONGEST_NAME = 250


class Fetched(NamedTuple):
    statements: int
    items: int
    linked: int
    """How many items are an entity of the graph."""
    files: list[Path]


def fetch_graph(
    source: str | Path,
    address: str,
    output: Path,
    identifiers: Mapping[str, list[str]],
    contact: str,
    settings: Settings,
) -> Fetched:
    """Write to `output` two hops of the graph at `address` around the items of the dataset `source`.

    `identifiers` gives, for a column of the items, the properties that may hold its values. Since the linker reads
    only text, what they find is also written to a links.csv beside `output`.
    """
    files = [output, *([output.with_name("links.csv")] if identifiers else [])]
    _check_outputs(files)
    _check_language(settings.data.language)
    properties = {column: [*map(_property, names)] for column, names in identifiers.items()}
    replies = output.with_name(f".{output.name}.replies")
    graph = Neighbourhood(Endpoint(address, contact, replies), settings.data.language)
    dataset = read_dataset(source, settings.data, need_interactions=False)
    codes = {column: _cells(source, column, dataset, settings) for column in identifiers}
    titles = _titles(dataset)
    if not titles and not identifiers:
        raise InputError("The items have no titles to look up. Add a title column, or give --identifier.")

    identified: dict[str, ItemLink] = {}
    for column, cells in codes.items():
        left = {item: cell for item, cell in cells.items() if item not in identified}
        found = graph.add_identified(left, properties[column])
        if left and not found:
            log.warning("No entity has a value of %s, such as %r. Check its property.", column, min(left.values()))
        for item, entity in found.items():
            identified[item] = ItemLink(item, entity.value, SAME, column, left[item], 1.0, f"it has this {column}")
    graph.add_namesakes([title for item, title in titles.items() if item not in identified])
    if not graph.described:
        shutil.rmtree(replies, ignore_errors=True)
        raise InputError(
            f"{graph.endpoint.host} has no entity for any item. A title must be a name, as a film's or a book's is, "
            "in the language of the setting data.language."
        )

    # The second hop is much the larger, so it is taken only from the entities that the linker chooses.
    by_text = _links_by_text(graph, dataset, settings)
    links = pd.concat([link_table(identified.values()), by_text[~by_text["item_id"].isin([*identified])]])
    same = links[links["kind"] == SAME]
    chosen = set(same["entity_id"])
    entities = [entity for entity in graph.described if entity.value in chosen]
    graph.describe(graph.neighbours(entities, [Role.FACT]), "Fetching the second hop")

    with replacing(output) as draft:
        statements = graph.write(draft)
    if identifiers:
        write_csv(links, files[1])
    shutil.rmtree(replies)
    return Fetched(statements, len(dataset.items), len(same), files)


def _check_outputs(files: list[Path]) -> None:
    if not files[0].name.lower().endswith((".nt", ".nt.gz")):
        raise InputError(f"--output is {files[0]}, but the graph is written as N-Triples. End it in .nt.gz or .nt.")
    for path in filter(Path.exists, files):
        raise InputError(f"{path} exists, and was left as it is. Delete it, or choose another --output.")


def _check_language(language: str) -> None:
    try:
        Literal("", language=language)
    except ValueError as error:
        raise InputError(f"data.language is {language!r}. Give a language tag, such as en or pt-BR.") from error


def _property(name: str) -> NamedNode:
    """`P212` is Wikidata's, `dbo:isbn` and `dbp:isbn` are DBpedia's, and any other is written in full."""
    iri = re.sub(r"^(?:wdt:)?(?=P\d+$)", WIKIDATA_CLAIM, name.strip("<>"))
    iri = re.sub("^dbo:", "http://dbpedia.org/ontology/", iri)
    iri = re.sub("^dbp:", "http://dbpedia.org/property/", iri)
    if not re.fullmatch(r"https?://[\w.~:/?#=&%+-]+", iri):
        raise InputError(f"--identifier names the property {name!r}. Write it as P212, dbo:isbn or a whole IRI.")
    return NamedNode(iri)


def _titles(dataset: Dataset) -> dict[str, str]:
    """By item, the titles that may be names."""
    titles = zip(dataset.items["item_id"], dataset.items["title"].str.split().str.join(" "), strict=True)
    return {item: title for item, title in titles if title != item and 0 < len(title) <= LONGEST_NAME}


def _cells(source: str | Path, column: str, dataset: Dataset, settings: Settings) -> dict[str, str]:
    """Each item's value in a column. The reader drops a column of codes, unless it is told that it describes them."""
    if column == "item_id":
        return {item: item for item in dataset.items["item_id"]}
    as_description = settings.changed({"data": {"columns": {"items": {"description": column}}}})
    try:
        items = read_dataset(source, as_description.data, need_interactions=False).items
    except InputError as error:
        advice = "If it holds the items' ids, call it item_id there."
        raise InputError(f"--identifier names the column {column!r}. {advice} Reading it gave: {error}") from error
    return {item: cell for item, cell in zip(items["item_id"], items["description"], strict=True) if cell}


def _links_by_text(graph: Neighbourhood, dataset: Dataset, settings: Settings) -> pd.DataFrame:
    """The links that a run would find, were the statements so far the dataset's graph."""
    with TemporaryDirectory(prefix="rulerec-") as folder:
        path = Path(folder, "kg.nt")
        if not graph.write(path):
            return link_table([])
        knowledge = read_rdf([path], language=settings.data.language, linked=set(), texts=[])
    with_graph = replace(dataset, triples=knowledge.triples, names=knowledge.names, links=dataset.links[:0])
    return link_items(with_graph, settings.linking)
