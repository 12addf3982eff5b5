"""Finds which source holds which table: by the settings, then by its name, then by what it holds."""

from dataclasses import dataclass, field
from pathlib import Path

from rulerec.data.cells import among
from rulerec.ingest.readers.columns.headers import says
from rulerec.ingest.readers.columns.joins import as_keys, item_columns_of, listing_key, share_listed
from rulerec.ingest.readers.columns.roles import COLUMNS, columns_of
from rulerec.ingest.readers.columns.shapes import from_properties, is_graph
from rulerec.ingest.readers.finding import advice
from rulerec.ingest.readers.finding.databases import database_at, database_in
from rulerec.ingest.readers.finding.descriptions import describing, with_descriptions, with_parent_products
from rulerec.ingest.readers.finding.keys import with_order_columns
from rulerec.ingest.readers.finding.lookups import look_up_names
from rulerec.ingest.readers.finding.purchases import likely_purchases, lines_of, orders_of
from rulerec.ingest.readers.finding.sources import (
    FileSource,
    Source,
    file_source,
    named_in,
    queried,
    sources_in,
    tables_in_workbook,
    tables_of,
)
from rulerec.ingest.readers.finding.table_names import are_parts, by_name, one_table
from rulerec.ingest.readers.formats import amazon, kgat, movielens, recbole, rulerec_release, split_files
from rulerec.ingest.readers.layout import (
    entries_of,
    home_of,
    is_rdf,
    is_url,
    matching,
    starts_with,
    without_password,
)
from rulerec.ingest.readers.tables.streams import format_suffix, stem
from rulerec.ingest.readers.tables.table import Table, Tables, join_tables
from rulerec.settings.data import DataSettings, TableName
from rulerec.support.errors import InputError

FORMATS = (movielens, recbole, amazon, rulerec_release, kgat, split_files)
"""The published formats, in the order in which they are tried. Each has `find` and `read`."""

_UNREADABLE_SUFFIXES = ("", ".xls", ".ods", ".numbers", ".xz", ".zst", ".feather", ".pkl")


@dataclass
class Found:
    own: Tables = field(default_factory=dict)
    """Tables under their own headers. Each replaces the same table of a published format."""
    published: Tables = field(default_factory=dict)
    """The tables of a published format, under our names for their columns."""
    rdf: list[Path] = field(default_factory=list)
    unread: dict[str, str] = field(default_factory=dict)
    """The name of each file or table that was not read, and how it could be, if it is a table."""


def find_tables(dataset: str | Path, settings: DataSettings, need_interactions: bool = True) -> Found:
    """`dataset` is a folder, a file or a database's URL. A lone table is the interactions, or else the items."""
    return _Search(dataset, settings, need_interactions).run()


class _Search:
    """Each step takes its sources out of `free`, and what is left at the end was not read."""

    def __init__(self, dataset: str | Path, settings: DataSettings, need_interactions: bool) -> None:
        self.label = without_password(str(dataset))
        self.settings = settings
        self.needed: TableName = "interactions" if need_interactions else "items"
        self.found = Found()
        self.lone_file: Source | None = None
        if is_url(dataset):
            self.home = Path()
            self.files = []
            self.sources = tables_of(database_at(self.label))
        else:
            path = Path(dataset)
            self.home = home_of(path)
            entries = entries_of(path)
            self.files = [entry for entry in entries if entry.is_file() and not database_in(entry)]
            self.sources = [source for entry in entries for source in sources_in(entry, settings.encoding)]
            if self.files == [path]:
                self.lone_file = file_source(path, [path], settings.encoding)
                self.sources = [self.lone_file]
            self._open_workbook()
        self.free = list(self.sources)

    def run(self) -> Found:
        own = self.found.own
        for name, query in self.settings.sql.items():
            own[name] = join_tables([queried(query, self.sources, self.home, columns_of(name, self.settings))])
        named = self._named_in_settings()
        has_own_orders = "interactions" in (*own, *named) or self._called("interactions")
        published = [] if has_own_orders else self._published()
        if "interactions" not in (*own, *published):
            self._find_orders(named.get("interactions") or self._called("interactions"))
        for name in list(COLUMNS)[1:]:
            if name not in own and (sources := named.get(name) or self._called(name)):
                own[name] = self._take(sources, name)
        self._refuse_unreadable()
        for name in ("items", "users", "kg", "entities"):
            if name not in (*own, *published) and (sources := self._likely(name)):
                own[name] = self._take(sources, name)
        if "items" not in (*self.settings.sql, *published):
            self._describe_items()
        for name in ("interactions", "users"):
            if name in own and name not in self.settings.sql:
                look_up_names(own[name], name, self.free, self.settings)
        if not {"interactions", self.needed} & {*own, *published}:
            raise advice.no_table(self.label, self.needed, self.sources, self.files, self.settings)
        self._list_unread()
        return self.found

    def _open_workbook(self) -> None:
        """A workbook that is the dataset's only table may hold a table on each sheet, as a database does."""
        paths = [path for source in self.sources for path in _paths(source)]
        is_workbook = len(paths) == 1 and format_suffix(paths[0]) == ".xlsx" and stem(paths[0]) not in COLUMNS
        is_named = is_workbook and paths[0].name in self.settings.files.values()
        if is_workbook and not is_named and len(sheets := tables_in_workbook(paths[0])) > 1:
            self.sources = sheets
            self.files.remove(paths[0])
            self.lone_file = None

    def _named_in_settings(self) -> dict[TableName, list[Source]]:
        """The sources that `data.files` names. The RDF files are settled here too."""
        named = {
            table: [source for source in self.sources if source.name == name] or self._matching(table, name)
            for table, name in self.settings.files.items()
            if table != "interactions" or not self.lone_file
        }
        if self.lone_file and self.needed not in self.settings.sql:
            named[self.needed] = [self.lone_file]
        self.free = [source for source in self.free if not any(source in taken for taken in named.values())]
        if "kg" not in (*named, *self.settings.sql):
            rdf = [path for path in self.files if is_rdf(path)]
            called_kg = [path for path in rdf if stem(path).startswith("kg")]
            self.found.rdf = called_kg or ([] if self._called("kg") else rdf)
        return named

    def _matching(self, table: TableName, pattern: str) -> list[Source]:
        paths = matching(self.home, pattern)
        if not paths:
            raise InputError(f"data.files.{table} names {self.home / pattern}, but there is no such file or table.")
        self.files = [path for path in self.files if path not in paths]
        self.free = [source for source in self.free if not set(_paths(source)) & set(paths)]
        self.found.rdf += [path for path in paths if table == "kg" and is_rdf(path)]
        tables = [path for path in paths if path not in self.found.rdf]
        root = self.home / pattern if (self.home / pattern).exists() else self.home
        return [FileSource(pattern, stem(root), tables, root, self.settings.encoding)] if tables else []

    def _published(self) -> list[TableName]:
        """Read the folder's published format, if it has one, and return the tables that this gives."""
        taken = {path for source in self.sources if source not in self.free for path in _paths(source)}
        for module in FORMATS:
            if files := module.find([path for path in self.files if path not in taken]):
                self.found.published = module.read(files, self.settings)
                self.files = [path for path in self.files if path not in files.values()]
                # KGAT's item_list.txt and its like are the format's own, and are no tables of ours.
                texts = [path for path in self.files if format_suffix(path) == ".txt"] if module is kgat else []
                theirs = {*files.values(), *(path for path in texts if stem(path) not in COLUMNS)}
                self.free = [source for source in self.free if not theirs & set(_paths(source))]
                self.sources = [source for source in self.sources if not theirs & set(_paths(source))]
                return list(self.found.published)
        return []

    def _called(self, name: TableName) -> list[Source]:
        sources = [source for source in self.free if source.stem.lower() == name]
        if name == "links":  # MovieLens has a links.csv of its own, to IMDb and TMDb
            foreign = r"(?i)\W*movieId\W+imdbId\W+tmdbId"
            sources = [source for source in sources if not any(starts_with(path, foreign) for path in _paths(source))]
        return one_table(sources, name, self.label)

    def _take(self, sources: list[Source], name: TableName) -> Table:
        self.free = [source for source in self.free if source not in sources]
        columns = columns_of(name, self.settings)
        table = join_tables([part for source in sources for part in source.cells(columns)])
        return from_properties(table) if name == "items" else table

    def _find_orders(self, given: list[Source]) -> None:
        columns = columns_of("interactions", self.settings)
        sources = given or likely_purchases(self.free, columns, needed=self.needed == "interactions")
        if not one_table(sources, "interactions", self.label):
            return
        self.free = [source for source in self.free if source not in sources]
        if self.free and not sources[0].has("item_id", columns) and (lines := lines_of(sources[0], self.free, columns)):
            self.free += sources
            sources = one_table(lines, "interactions", self.label)
        try:
            table = self._take(sources, "interactions")
        except InputError as error:
            raise advice.matrix(sources[0], self.settings) or error from None
        if not item_columns_of(table, self.settings) and (refusal := advice.matrix(sources[0], self.settings)):
            raise refusal
        if self.free and (reference := orders_of(table.rows, self.free, columns)):
            column, orders, key = reference
            table = with_order_columns(table, column, self._take(self._with_parts(orders), "interactions"), key)
        self.found.own["interactions"] = table

    def _with_parts(self, source: Source) -> list[Source]:
        return [other for other in self.free if other is source or are_parts([other, source])]

    def _likely(self, name: TableName) -> list[Source]:
        """The sources that are probably the table `name`, by a similar name or, for a graph, by their columns."""
        if name == "entities" and "kg" not in self.found.own:
            return []
        tier = next(iter(by_name(self.free, name)), [])
        orders = self.found.own.get("interactions")
        if name == "kg" and not self.found.rdf:
            tier = tier or [source for source in self.free if is_graph(list(source.sample))]
        if name != "items":  # a table that only its loose name suggests is not worth an error
            columns = columns_of(name, self.settings)
            tier = [source for source in tier if name == "kg" or source.has(columns.required[0], columns)]
            return tier if are_parts(tier) and not (name == "kg" and self.found.rdf) else []
        if orders and len(self.free) > 1:
            # The lines may name variants, or several tables may be named alike. The ids then decide.
            is_variant = any(says(header, ".*variant id") for header in item_columns_of(orders, self.settings))
            listing = [source for source in tier if not is_variant and self._lists(source, orders)]
            if not listing and describing(orders, None, self.free, self.settings):
                return []
            tier = tier if are_parts(tier) else listing or tier
        return one_table(tier, name, self.label)

    def _describe_items(self) -> None:
        """Join to the items all that other tables say of them. With no items yet, the fullest such table lists them."""
        own = self.found.own
        orders = own.get("interactions") or self.found.published.get("interactions")
        if "items" not in own and orders and (found := describing(orders, None, self.free, self.settings)):
            source, key, column = found[0]
            own["items"] = self._take(self._with_parts(source), "items")
            own["items"].headers = {"item_id": key}
            # An item that a catalogue lacks is off sale. A list of stock or of bestsellers is no catalogue.
            ordered = orders.rows[column][orders.rows[column] != ""]
            listed = own["items"].rows[key]
            if not source.has("title", COLUMNS["items"]) or share_listed(ordered, listed) < 0.5:
                unlisted = ordered[~among(as_keys(ordered), as_keys(listed))].drop_duplicates()
                own["items"] = join_tables([own["items"], Table(own["items"].source, unlisted.to_frame(key))])
        if "items" in own and self.free:
            items = with_parent_products(own["items"], orders, self.free, self.settings)
            own["items"] = with_descriptions(items, orders, self.free, self.settings)
            look_up_names(own["items"], "items", self.free, self.settings)

    def _lists(self, source: Source, orders: Table) -> bool:
        sample = Table(source.name, source.sample)
        return bool(listing_key(orders, sample, self.settings) or listing_key(orders, source.whole, self.settings))

    def _refuse_unreadable(self) -> None:
        """A file such as items.xls is plainly meant to be read, so it may not be passed over."""
        missing = COLUMNS.keys() - self.found.own.keys() - ({"kg"} if self.found.rdf else set())
        for path in self.files:
            if stem(path) in missing and format_suffix(path) in _UNREADABLE_SUFFIXES:
                fix = "Save it as .csv, .xlsx, .parquet or .jsonl."
                raise InputError(f"{path} is not in a form that can be read. {fix}")

    def _list_unread(self) -> None:
        in_queries = named_in(" ".join(self.settings.sql.values()), self.free)
        tables = {path for source in self.sources for path in _paths(source)}
        unread = {path.name: "" for path in self.files if path not in tables and path not in self.found.rdf}
        for source in [source for source in self.free if source not in in_queries]:
            unread[source.name] = advice.how_to_read(source, self.found.own.keys() | self.found.published.keys())
        self.found.unread = dict(sorted(unread.items()))


def _paths(source: Source) -> list[Path]:
    return source.paths if isinstance(source, FileSource) else []
