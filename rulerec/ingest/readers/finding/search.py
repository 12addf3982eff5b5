"""Finds which source holds which table: by the settings, then by its name, then by what it holds."""

from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import pandas as pd

from rulerec.data.cells import among
from rulerec.ingest.readers.columns.graph_shapes import is_graph
from rulerec.ingest.readers.columns.headers import says
from rulerec.ingest.readers.columns.matching import item_columns_of
from rulerec.ingest.readers.columns.roles import COLUMNS, ITEMS, columns_of
from rulerec.ingest.readers.columns.shapes import from_properties, property_columns
from rulerec.ingest.readers.columns.vocabulary import THING
from rulerec.ingest.readers.finding import advice
from rulerec.ingest.readers.finding.databases import opened
from rulerec.ingest.readers.finding.joining import Query, may_describe
from rulerec.ingest.readers.finding.keys import DECLARED, Key, is_about_more, item_keys, keys_from, noun_of, strongest
from rulerec.ingest.readers.finding.platforms import platform_queries
from rulerec.ingest.readers.finding.purchases import likely_purchases
from rulerec.ingest.readers.finding.queries import queried
from rulerec.ingest.readers.finding.sources import (
    Source,
    file_source,
    named_in,
    tables_in_workbook,
    tables_of,
    widened,
    with_parts_merged,
)
from rulerec.ingest.readers.finding.table_names import UNNAMED, browsing_kind, naming_of, rank_of
from rulerec.ingest.readers.formats import amazon, kgat, kgcn, movielens, recbole, rulerec_release, split_files
from rulerec.ingest.readers.layout import (
    ambiguity,
    database_kind,
    entries_of,
    home_of,
    is_rdf,
    is_table,
    is_url,
    matching,
    parts_in,
    without_password,
)
from rulerec.ingest.readers.tables.ids import bare_ids
from rulerec.ingest.readers.tables.streams import format_suffix, stem
from rulerec.ingest.readers.tables.table import Table, Tables, join_tables, with_roles
from rulerec.settings.data import DataSettings, TableName
from rulerec.support.errors import InputError

FORMATS = (movielens, recbole, amazon, rulerec_release, kgat, kgcn, split_files)
"""The published formats, in the order in which they are tried. Each has `find` and `read`."""
MOST_ADVISED = 20
"""A shop's database may have hundreds of tables that are not read."""
_UNREADABLE_SUFFIXES = ("", ".xls", ".ods", ".numbers", ".xz", ".zst", ".feather", ".pkl")


@dataclass
class Found:
    own: Tables = field(default_factory=dict)
    """Tables under their own headers. Each replaces the same table of a published format."""
    published: Tables = field(default_factory=dict)
    """The tables of a published format, under our names for their columns."""
    rdf: list[Path] = field(default_factory=list)
    unread: list[str] = field(default_factory=list)
    """The names of the files and tables that were not read."""
    advice: list[str] = field(default_factory=list)
    """How some of those could be."""

    def __contains__(self, name: object) -> bool:
        return name in self.own or name in self.published


def find_tables(dataset: str | Path, settings: DataSettings, needed: TableName = "interactions") -> Found:
    """`dataset` is a folder, a file or a database's URL. A lone table is the one that is `needed`."""
    label = without_password(str(dataset))
    with ExitStack() as stack:
        if is_url(dataset):
            return _Search(label, Path(), [], tables_of(stack.enter_context(opened(label))), settings, needed).run()
        path = Path(dataset)
        entries = entries_of(path)
        files = [entry for entry in entries if entry.is_file() and not database_kind(entry)]
        sources = []
        for entry in entries:
            if database_kind(entry):
                sources += tables_of(stack.enter_context(opened(entry)))
            elif paths := parts_in(entry) or [entry] * (is_table(entry) or entry == path):
                sources.append(file_source(entry.absolute().name, paths, entry, settings.encoding))
        # A workbook that is the dataset's only table may hold a table on each sheet, as a database does.
        book = sources[0] if len(sources) == 1 and sources[0].name.lower().endswith(".xlsx") else None
        is_free = book and book.stem.lower() not in COLUMNS and book.name not in settings.files.values()
        if book and is_free and len(sheets := tables_in_workbook(book.paths[0])) > 1:
            sources = sheets
            files.remove(book.paths[0])
        elif files == [path]:
            settings = settings.model_copy(update={"files": settings.files | {needed: path.name}})
        return _Search(label, home_of(path), files, sources, settings, needed).run()


@dataclass
class _Search:
    """Each step takes its sources out of `free`, and what is left at the end was not read."""

    label: str
    home: Path
    files: list[Path]
    sources: list[Source]
    settings: DataSettings
    needed: TableName
    found: Found = field(default_factory=Found)
    free: list[Source] = field(default_factory=list)
    references: dict[str, tuple[str, str]] = field(default_factory=dict)
    """The declared keys of the interactions."""

    def run(self) -> Found:
        found = self.found
        self.free = list(self.sources)
        named = {name: self._named(name, pattern) for name, pattern in self.settings.files.items()}
        platform = platform_queries(self.sources, named, self.label)
        queries = platform | self.settings.sql
        for name, query in queries.items():
            table = queried(query, self.sources, self.home, columns_of(name, self.settings))
            table.query = "" if name in self.settings.sql else query
            found.own[name] = from_properties(table) if name == "items" else table
        if "kg" not in (*named, *found.own):
            rdf = [path for path in self.files if is_rdf(path)]
            found.rdf = [path for path in rdf if stem(path).startswith("kg")] or ([] if self._called("kg") else rdf)
        if "interactions" not in (*named, *found.own) and not self._called("interactions"):
            self._read_published()

        self.free = with_parts_merged(self.free)
        if "interactions" not in found:
            self._read_purchases(named.get("interactions") or self._called("interactions"))
        given = {name: named.get(name) or self._called(name) for name in list(COLUMNS)[1:] if name not in found.own}
        self.free = [source for source in self.free if source not in given.values()]
        for name, source in given.items():
            if source is None and (name in found or platform.keys() >= {"interactions", "items"}):
                continue
            if name == "items":
                self._read_items(source)
            elif name == "browsing" and not source:
                self._read_browsing()
            elif source := source or self._likely(name):
                join = self._query(source, name)
                join.add_names(source, source.whole.rows if name == "users" else [])
                found.own[name] = join.result()
        self._list_unread(named_in(" ".join(queries.values()), self.free))
        if "interactions" not in found and self.needed not in found:
            raise advice.no_table(self.label, self.needed, self.sources, self.files)
        return found

    def _named(self, table: TableName, pattern: str) -> Source | None:
        """The source that `data.files` names, unless it names only RDF files."""
        if source := next((source for source in self.sources if source.name == pattern), None):
            self.free = [other for other in self.free if other is not source]
            return source
        paths = matching(self.home, pattern)
        if not paths:
            raise InputError(f"data.files.{table} names {self.home / pattern}, but there is no such file or table.")
        self._take_files(paths)
        self.found.rdf += [path for path in paths if table == "kg" and is_rdf(path)]
        tables = [path for path in paths if path not in self.found.rdf]
        root = self.home / pattern if (self.home / pattern).exists() else self.home
        return replace(file_source(pattern, tables, root, self.settings.encoding), stem=pattern) if tables else None

    def _take_files(self, paths: list[Path]) -> None:
        self.files = [path for path in self.files if path not in paths]
        self.free = [source for source in self.free if set(paths).isdisjoint(source.paths)]

    def _read_published(self) -> None:
        """Read the folder's published format, if it has one."""
        taken = {path for source in self.sources if source not in self.free for path in source.paths}
        for module in FORMATS:
            if files := module.find([path for path in self.files if path not in taken]):
                self.found.published = module.read(files, self.settings)
                self._take_files(list(files.values()))
                if module is kgat:  # its item_list.txt and the like are no tables of ours
                    self.free = [one for one in self.free if one.stem in COLUMNS or not one.name.endswith(".txt")]
                    self.sources = list(self.free)
                return

    def _called(self, name: TableName) -> Source | None:
        sources = [source for source in self.free if source.stem.lower() == name]
        # MovieLens has a links.csv of its own, to IMDb and TMDb.
        return self._one([source for source in sources if name != "links" or "tmdbId" not in source.sample], name)

    def _one(self, sources: list[Source], name: TableName) -> Source | None:
        if len(sources) > 1:
            raise ambiguity(self.label, [source.name for source in sources], name)
        return next(iter(sources), None)

    def _best_named(self, name: TableName) -> list[Source]:
        ranks = {source: rank_of(source.stem, name) for source in self.free}
        return [source for source, rank in ranks.items() if rank == min(ranks.values()) < UNNAMED]

    def _query(self, source: Source, name: TableName) -> Query:
        columns = columns_of(name, self.settings)
        source.take(columns)
        self.free = [other for other in self.free if other is not source]
        return Query(source, self.free, columns, source.whole.rows)

    def _read_purchases(self, given: Source | None) -> None:
        columns = columns_of("interactions", self.settings)
        self.free += [given] if given and given not in self.free else []
        likely = likely_purchases(self.free, given, columns, self.needed == "interactions")
        if not (lines := self._one([found.lines for found in likely], "interactions")):
            return
        is_matrix = not likely[0].is_whole and not columns.chosen
        if is_matrix and (refusal := advice.matrix(lines, self.settings.encoding)):
            raise refusal
        query = self._query(lines, "interactions")
        query.add_purchases(likely[0])
        self.found.own["interactions"] = query.result()
        self.references = query.references()

    def _read_browsing(self) -> None:
        """Tables of views, carts and wishes that stand beside the purchases."""
        columns = columns_of("browsing", self.settings)
        parts = []
        for source in [source for source in self.free if browsing_kind(source.stem)]:
            if all(source.column_for(role, columns) for role in columns.required) and self._lists_ordered(source):
                part = with_roles(self._query(source, "browsing").result(), columns)
                part.rows = part.rows.filter(columns.roles).assign(
                    event=part.rows.get("event", browsing_kind(source.stem))
                )
                parts.append(replace(part, headers={}))
        if parts:
            self.found.own["browsing"] = join_tables(parts)

    def _read_items(self, given: Source | None) -> None:
        """With no table of that name, the fullest table that lists the ordered items is the catalogue."""
        self.free = list(map(_by_item, self.free))
        named = [_by_item(given)] if given else self._best_named("items")
        others = [] if given else [source for source in self.free if source not in named and not is_about_more(source)]
        is_alone = len({*named, *self.free}) == len(named) == 1
        keys = [key for source in ([] if is_alone else named + others) if (key := self._lists_ordered(source))]

        def rank(key: Key) -> tuple[int, ...]:
            table = key.parent
            is_named_by_key = key.column in self.references or naming_of(table.stem, noun_of(key.column)) > 1
            has_titles = bool(table.column_for("title", ITEMS))
            return not is_named_by_key, table not in named, not has_titles, -len(table.sample.columns)

        best = min(keys, key=rank, default=None)
        listing = [key.parent for key in keys if key.parent in named]
        source = best.parent if best and best.parent not in named else self._one(listing or named, "items")
        if source is None:
            return
        query = self._query(source, "items")
        own_key = best.key if best and best.key in source.whole.rows else ""
        query.add_descriptions(own_key)
        self.found.own["items"] = items = query.result()
        if best and own_key and (source not in named or best.naming == DECLARED):
            items.headers = {"item_id": own_key}
            # An item that a catalogue lacks is off sale. A list of stock or of bestsellers is no catalogue.
            ordered = bare_ids(best.source.whole.rows[best.column].drop_duplicates())
            unlisted = ordered[~among(ordered, bare_ids(items.rows[own_key])) & (ordered != "")]
            if rank(best)[2] or len(unlisted) > len(ordered) / 2:
                self.found.own["items"] = join_tables([items, Table(items.source, unlisted.to_frame(own_key))])

    @cached_property
    def _ordered(self) -> Source:
        """The distinct items of the interactions, under each header that may hold their ids."""
        table = (self.found.published | self.found.own).get("interactions", Table("", pd.DataFrame()))
        source = Source("", "", lambda *_: table, references=self.references)
        source.sample = table.rows[item_columns_of(table, self.settings)].drop_duplicates()
        source.whole = Table("", source.sample)
        others = [
            header for header in table.rows.columns.drop(source.sample.columns) if not says(noun_of(header), THING)
        ]
        # A table that another column refers to, such as the stores, lists no items.
        self.no_catalogues = [
            key.parent for key in keys_from(source, others, self.free) if not is_about_more(key.parent)
        ]
        return source

    def _lists_ordered(self, source: Source) -> Key | None:
        """The key by which the source names the items of the interactions, if it does."""
        keys = item_keys(self._ordered, self._ordered.sample, source, source.sample)
        may_repeat = source.column_for("title", ITEMS) or is_about_more(source)
        keys = [] if source in self.no_catalogues else keys
        return strongest(key for key in keys if may_repeat or may_describe(source, key.key))

    def _likely(self, name: TableName) -> Source | None:
        """The one source that a similar name, or for a graph its columns, suggest. Several are not worth an error."""
        columns = columns_of(name, self.settings)
        sources = []
        if name == "kg" and not self.found.rdf:
            sources = self._best_named(name) or [source for source in self.free if is_graph(list(source.sample))]
        elif name == "users" or (name == "entities" and "kg" in self.found.own):
            sources = [source for source in self._best_named(name) if source.column_for(columns.required[0], columns)]
        return sources[0] if len(sources) == 1 else None

    def _list_unread(self, in_queries: list[Source]) -> None:
        tables = {path for source in self.sources for path in source.paths}
        strangers = [path for path in self.files if path not in tables and path not in self.found.rdf]
        for path in strangers:  # a file such as items.xls is plainly meant to be read
            is_wanted = stem(path) in COLUMNS.keys() - self.found.own.keys() - ({"kg"} if self.found.rdf else set())
            if is_wanted and format_suffix(path) in _UNREADABLE_SUFFIXES:
                fix = "Save it as .csv, .xlsx, .parquet or .jsonl."
                raise InputError(f"{path} is not in a form that can be read. {fix}")
        unread = [part for source in self.free if source not in in_queries for part in source.parts or [source]]
        self.found.unread = sorted([path.name for path in strangers] + [source.name for source in unread])
        self.found.advice = [advice.how_to_read(source, self.found) for source in unread[:MOST_ADVISED]]


def _by_item(source: Source) -> Source:
    return widened(source) if property_columns(source.sample) else source
