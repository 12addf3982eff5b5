"""Finds which source holds which table: by the settings, then by its name, then by what it holds."""

import re
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import pandas as pd

from rulerec.data.cells import among
from rulerec.ingest.readers.columns.graph_shapes import is_graph
from rulerec.ingest.readers.columns.matching import item_columns_of
from rulerec.ingest.readers.columns.roles import COLUMNS, ITEMS, columns_of
from rulerec.ingest.readers.columns.shapes import from_properties, property_columns
from rulerec.ingest.readers.finding import suggestions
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
from rulerec.ingest.readers.headers import says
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
from rulerec.ingest.readers.tables.streams import stem, unpacked_name
from rulerec.ingest.readers.tables.table import Table, Tables, join_tables, with_roles
from rulerec.ingest.readers.vocabulary import THING
from rulerec.settings.data import DataSettings, TableName
from rulerec.support.errors import InputError

FORMATS = (movielens, recbole, amazon, rulerec_release, kgat, kgcn, split_files)
"""The published formats, in the order in which they are tried. Each has `find` and `read`."""
MOST_ADVISED = 20
"""A shop's database may have hundreds of tables that are not read."""
_TABLE_NAME = f"({'|'.join(COLUMNS)})"
_UNREADABLE = rf"{_TABLE_NAME}(\.(xls|ods|numbers|xz|zst|feather|pkl))?"
_WORKBOOK = rf"(?i)(?!{_TABLE_NAME}\.).*\.xlsx"


def find_tables(dataset: str | Path, settings: DataSettings, needed: TableName = "interactions") -> "Search":
    """`dataset` is a folder, a file or a database's URL. A lone table is the one that is `needed`."""
    with ExitStack() as stack:
        search = Search(without_password(str(dataset)), settings, needed)
        if is_url(dataset):
            search.sources = tables_of(stack.enter_context(opened(search.label)))
        else:
            search.open_folder(Path(dataset), stack)
        search.run()
    search.sources = search.free = []  # they hold every table that was looked at
    return search


class Search:
    """Each step takes its sources out of `free`, and what is left at the end was not read."""

    def __init__(self, label: str, settings: DataSettings, needed: TableName) -> None:
        self.own: Tables = {}
        """Tables under their own headers. Each replaces the same table of a published format."""
        self.published: Tables = {}
        """The tables of a published format, under our names for their columns."""
        self.rdf: list[Path] = []
        self.label = label
        self.settings = settings
        self.needed = needed
        self.patterns = dict(settings.files)
        self.home = Path()
        self.files: list[Path] = []
        self.sources: list[Source] = []
        self.references: dict[str, str] = {}
        """The declared keys of the interactions."""

    def __contains__(self, name: object) -> bool:
        return name in self.own or name in self.published

    def open_folder(self, path: Path, stack: ExitStack) -> None:
        self.home = home_of(path)
        for entry in entries_of(path):
            if database_kind(entry):
                self.sources += tables_of(stack.enter_context(opened(entry)))
                continue
            self.files += filter(Path.is_file, [entry])
            if paths := parts_in(entry) or ([entry] if is_table(entry) or entry == path else []):
                self.sources.append(file_source(entry.absolute().name, paths, entry, self.settings.encoding))
        # A workbook that is the dataset's only table may hold a table on each sheet, as a database does.
        name = self.sources[0].name if len(self.sources) == 1 else ""
        is_book = re.fullmatch(_WORKBOOK, name) and name not in self.patterns.values()
        if is_book and len(sheets := tables_in_workbook(self.home / name)) > 1:
            self.sources = sheets
            self.files.remove(self.home / name)
        elif self.files == [path]:
            self.patterns[self.needed] = path.name

    def run(self) -> None:
        self.free = list(self.sources)
        named = {name: self._named(name, pattern) for name, pattern in self.patterns.items()}
        platform = platform_queries(self.sources, named, self.label)
        queries = platform | self.settings.sql
        for name, query in queries.items():
            table = queried(query, self.sources, self.home, columns_of(name, self.settings), self.settings.day_first)
            table.query = "" if name in self.settings.sql else query
            self.own[name] = from_properties(table, self.settings.day_first) if name == "items" else table
        if "kg" not in (*named, *queries):
            rdf = list(filter(is_rdf, self.files))
            self.rdf = [path for path in rdf if stem(path).startswith("kg")] or ([] if self._called("kg") else rdf)
        if "interactions" not in (*named, *queries) and not self._called("interactions"):
            self._read_published()

        self.free = with_parts_merged(self.free)
        if "interactions" not in self:
            self._read_purchases(named.get("interactions") or self._called("interactions"))
        given = {name: named.get(name) or self._called(name) for name in list(COLUMNS)[1:] if name not in queries}
        self._take(*given.values())
        for name, source in given.items():
            if not source and (name in self or len(platform) > 1):  # a platform's other tables are its own business
                continue
            if name == "items":
                self._read_items(source)
            elif parts := [source] if source else self._likely(name):
                self.own[name] = join_tables([self._read(part, name) for part in parts])
        self._take(*named_in(" ".join(queries.values()), self.free))
        self._list_unread()
        if "interactions" not in self and self.needed not in self:
            raise suggestions.no_table(self.label, self.needed, self.sources, self.files + self.rdf)

    def _take(self, *taken: Source | Path | None) -> None:
        self.files = [path for path in self.files if path not in taken]
        self.free = [source for source in self.free if {source, *source.paths}.isdisjoint(taken)]

    def _named(self, table: TableName, pattern: str) -> Source | None:
        """The source that `data.files` names, unless it names only RDF files."""
        for source in self.sources:
            if source.name == pattern:
                self._take(source, *source.paths)
                return source
        paths = matching(self.home, pattern)
        if not paths:
            raise InputError(f"data.files.{table} names {self.home / pattern}, but there is no such file or table.")
        self._take(*paths)
        self.rdf += filter(is_rdf, paths) if table == "kg" else []
        tables = [path for path in paths if path not in self.rdf]
        root = self.home / pattern if (self.home / pattern).exists() else self.home
        return replace(file_source(pattern, tables, root, self.settings.encoding), stem=pattern) if tables else None

    def _read_published(self) -> None:
        """Read the folder's published format, if it has one."""
        for module in FORMATS:
            if files := module.find(self.files):
                self.published = module.read(files, self.settings)
                self._take(*files.values())
                if module is kgat:  # its item_list.txt and the like are no tables of ours
                    self.sources = self.free = [
                        one for one in self.free if one.stem in COLUMNS or ".txt" not in one.name
                    ]
                return

    def _called(self, name: TableName) -> Source | None:
        # MovieLens has a links.csv of its own, to IMDb and TMDb.
        sources = [
            one for one in self.free if one.stem.lower() == name and (name != "links" or "tmdbId" not in one.sample)
        ]
        return self._one(sources, name)

    def _one(self, sources: list[Source], name: TableName) -> Source | None:
        if len(sources) > 1:
            raise ambiguity(self.label, [source.name for source in sources], name)
        return next(iter(sources), None)

    def _best_named(self, name: TableName) -> list[Source]:
        best = min([UNNAMED - 1, *(rank_of(source.stem, name) for source in self.free)])
        return [source for source in self.free if rank_of(source.stem, name) == best]

    def _query(self, source: Source, name: TableName) -> Query:
        columns = columns_of(name, self.settings)
        source.take(columns)
        self._take(source)
        return Query(source, self.free, columns, source.whole.rows)

    def _read(self, source: Source, name: TableName) -> Table:
        query = self._query(source, name)
        if name == "users":
            query.add_names(source, source.whole.rows)
        if name != "browsing":
            return query.result()
        # Each table of views, carts or wishes has its own headers.
        table = with_roles(query.result(), query.roles)
        events = table["event"].replace("", browsing_kind(source.stem) or "view")
        return replace(table, rows=table.rows.filter(query.roles.roles).assign(event=events), headers={})

    def _read_purchases(self, given: Source | None) -> None:
        columns = columns_of("interactions", self.settings)
        self.free = list(dict.fromkeys(filter(None, [*self.free, given])))
        likely = likely_purchases(self.free, given, columns, self.needed == "interactions")
        if lines := self._one([found.lines for found in likely], "interactions"):
            if not likely[0].is_whole and not columns.chosen:
                suggestions.refuse_matrix(lines, self.settings.encoding)
            query = self._query(lines, "interactions")
            query.add_purchases(likely[0])
            self.own["interactions"] = query.result()
            self.references = query.references

    def _read_items(self, given: Source | None) -> None:
        """With no table of that name, the fullest table that lists the ordered items is the catalogue."""
        self.free = list(map(self._by_item, self.free))
        named = [self._by_item(given)] if given else self._best_named("items")
        others = [] if given else [source for source in self.free if not is_about_more(source)]
        is_alone = len({*named, *self.free}) == len(named) == 1
        keys = [] if is_alone else list(filter(None, map(self._lists_ordered, dict.fromkeys(named + others))))

        def merit(key: Key) -> tuple[int, ...]:
            table = key.parent
            is_named_by_key = key.naming == DECLARED or naming_of(table.stem, noun_of(key.column)) > 1
            return is_named_by_key, table in named, _has_titles(table), table.sample.shape[1]

        best = max(keys, key=merit, default=None)
        listing = [key.parent for key in keys if key.parent in named]
        if source := best.parent if best and best.parent not in named else self._one(listing or named, "items"):
            query = self._query(source, "items")
            query.add_descriptions(best.key if best and best.key in source.sample else "")
            self.own["items"] = items = query.result()
        if best and (source not in named or best.naming == DECLARED):
            items.headers = {"item_id": best.key}
            # An item that a catalogue lacks is off sale. A list of stock or of bestsellers is no catalogue.
            ordered = bare_ids(best.source.sample[best.column])
            is_listed = among(ordered, bare_ids(items[best.key])) | (ordered == "")
            if not _has_titles(best.parent) or is_listed.mean() < 0.5:
                self.own["items"] = join_tables([items, Table(items.source, ordered[~is_listed].to_frame(best.key))])

    def _by_item(self, source: Source) -> Source:
        return widened(source, self.settings.day_first) if property_columns(source.sample) else source

    @cached_property
    def _ordered(self) -> tuple[Source, list[Source]]:
        """The distinct items of the interactions, and the tables that their other columns refer to, such as stores."""
        table = (self.published | self.own).get("interactions", Table("", pd.DataFrame()))
        ids = Table("", table.rows[item_columns_of(table, self.settings)].drop_duplicates())
        source = Source("", "", lambda *_: ids, references=self.references)
        others = [header for header in table if header not in ids.rows and not says(noun_of(header), THING)]
        return source, [key.parent for key in keys_from(source, others, self.free) if not is_about_more(key.parent)]

    def _lists_ordered(self, source: Source) -> Key | None:
        """The key by which the source names the items of the interactions, if it does."""
        ordered, strangers = self._ordered
        keys = [] if source in strangers else item_keys(ordered, ordered.sample, source, source.sample)
        may_repeat = _has_titles(source) or is_about_more(source)
        return strongest(key for key in keys if may_repeat or may_describe(source, key.key))

    def _likely(self, name: TableName) -> list[Source]:
        """The sources that a similar name, or for a graph its columns, suggest. A tie is not worth an error."""
        columns = columns_of(name, self.settings)
        sources = []
        if name == "browsing":
            views = [one for one in self.free if browsing_kind(one.stem) and one.column_for("user_id", columns)]
            return [one for one in views if one.column_for("item_id", columns) and self._lists_ordered(one)]
        if name == "kg" and not self.rdf:
            sources = self._best_named(name) or [source for source in self.free if is_graph(list(source.sample))]
        elif name == "users" or (name == "entities" and "kg" in self.own):
            sources = [source for source in self._best_named(name) if source.column_for(columns.required[0], columns)]
        return sources if len(sources) == 1 else []

    def _list_unread(self) -> None:
        unread = [part for source in self.free for part in source.parts or [source]]
        self._take(*self.rdf, *(path for source in self.sources for path in source.paths))
        for path in self.files:  # a file such as items.xls is plainly meant to be read
            is_read = stem(path) in self.own or (stem(path) == "kg" and self.rdf)
            if re.fullmatch(_UNREADABLE, unpacked_name(path)) and not is_read:
                raise InputError(
                    f"{path} is not in a form that can be read. Save it as .csv, .xlsx, .parquet or .jsonl."
                )
        self.unread = sorted([path.name for path in self.files] + [source.name for source in unread])
        self.advice = [suggestions.how_to_read(source, self) for source in unread[:MOST_ADVISED]]
        """How some of the unread tables could be read."""


def _has_titles(source: Source) -> bool:
    return bool(source.column_for("title", ITEMS))
