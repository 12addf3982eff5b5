"""Reads a dataset from a folder, a file, a database or frames."""

import hashlib
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Self

import pandas as pd
import rdflib

from rulerec.data import dataset
from rulerec.ingest.readers.assembly import assemble
from rulerec.ingest.readers.columns.matching import with_matching_ids
from rulerec.ingest.readers.columns.roles import COLUMNS, columns_of
from rulerec.ingest.readers.finding.search import find_tables
from rulerec.ingest.readers.finding.suggestions import with_all_advice
from rulerec.ingest.readers.formats.networkx_graph import networkx_tables
from rulerec.ingest.readers.tables.table import frame_cells
from rulerec.settings.data import DataSettings
from rulerec.support.files import sha256

if TYPE_CHECKING:
    import networkx


class Dataset(dataset.Dataset):
    """`rulerec.Dataset`: the tidy tables, and the way to make them from frames, which needs the readers."""

    @classmethod
    def from_frames(
        cls,
        interactions: pd.DataFrame,
        items: pd.DataFrame | None = None,
        users: pd.DataFrame | None = None,
        associations: pd.DataFrame | None = None,
        kg: "pd.DataFrame | rdflib.Graph | networkx.Graph | None" = None,
        entities: pd.DataFrame | None = None,
        links: pd.DataFrame | None = None,
        settings: DataSettings | None = None,
    ) -> Self:
        """Build a dataset from frames with the columns of the files of the same names, tidied as files are."""
        settings = settings or DataSettings()
        frames = zip(COLUMNS, (interactions, items, users, associations, kg, entities, links), strict=False)
        given = {name: frame for name, frame in frames if frame is not None}
        rdf = [given.pop("kg")] if isinstance(kg, rdflib.Graph) else []
        graph_tables = networkx_tables(given.pop("kg")) if hasattr(kg, "is_multigraph") else {}
        tables = {name: frame_cells(frame, name, columns_of(name, settings)) for name, frame in given.items()}
        return cls(**vars(assemble(graph_tables | with_matching_ids(tables, settings), settings, rdf)))


def read_dataset(
    folder: str | Path, settings: DataSettings | None = None, *, need_interactions: bool = True
) -> Dataset:
    """Read a shop's export, a folder of tables, a database's file or URL, or a published dataset as downloaded."""

    def read(settings: DataSettings) -> Dataset:
        found = find_tables(folder, settings, "interactions" if need_interactions else "items")
        tables = found.published | with_matching_ids(found.own, settings)
        found.own.clear()  # so that the text of a column is freed as soon as it has been read
        tidy = assemble(tables, settings, found.rdf)
        if found.rdf:
            tidy.sources.append(f"kg: {', '.join(path.name for path in found.rdf)}")
        if found.unread:
            tidy.sources.extend([*found.advice, f"not read: {', '.join(found.unread)}"])
            tidy.unread.extend(found.unread)
        return Dataset(**vars(tidy))

    return with_all_advice(read, settings or DataSettings())


def rows_checksum(url: str, settings: DataSettings) -> str:
    """A hash of the rows that `read_dataset` would take from a database, whatever their order."""
    found = with_all_advice(partial(find_tables, url), settings)
    digest = hashlib.sha256(str(list(map(sha256, found.rdf))).encode())
    for name, table in sorted(found.own.items()):
        digest.update(repr((name, *table)).encode())
        digest.update(pd.util.hash_pandas_object(table.rows, index=False).sort_values().to_numpy().tobytes())
    return digest.hexdigest()
