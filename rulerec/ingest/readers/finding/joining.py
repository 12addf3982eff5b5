"""Walks the graph of keys outward from one table, and writes the query that joins what it reaches."""

import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from textwrap import indent

import pandas as pd

from rulerec.data.cells import among
from rulerec.ingest.readers.columns.roles import ITEMS
from rulerec.ingest.readers.finding.databases import quoted
from rulerec.ingest.readers.finding.keys import ID, OWN_ID, Key, is_about_more, item_keys, keys_from, noun_of, strongest
from rulerec.ingest.readers.finding.purchases import Purchases
from rulerec.ingest.readers.finding.queries import AS_READ, LINE, queried
from rulerec.ingest.readers.finding.sources import Source
from rulerec.ingest.readers.headers import Columns, plain, saying, says, words
from rulerec.ingest.readers.tables.table import Table, join_tables
from rulerec.ingest.readers.vocabulary import THING
from rulerec.support.errors import InputError

_BOOKKEEPING = f"{OWN_ID}|position|sort.*|(created|updated|modified).*|date (add|upd).*"
_STOCK_COUNT = "(?!.*(id|code)$).*(qty|quantity|stock|on hand|available).*"
_STATES = r".*\b(status|state|event|action|type)\b.*"
_STAFF = ".*(employee|staff|manager|owner|admin|user|buyer|agent|rep|contact|by)"
"""Headers that refer to people. Their ids are never looked up, since a name must not reach a reason."""


class Query:
    """A SELECT that grows by joins. The tables that it joins leave the list `free`."""

    def __init__(self, root: Source, free: list[Source], columns: Columns, headers: Iterable[str]) -> None:
        self.root = root
        self.free = free
        self.roles = columns
        self.columns = {header: _cell(root, header) for header in headers}
        """The expression of each column of the result."""
        self.joins: list[str] = []
        self.joined: list[Source] = []
        self.references = dict(root.references)
        """The declared keys of the result."""

    def __str__(self) -> str:
        listed = (
            cell if cell.endswith(quoted(name)) else f"{cell} as {quoted(name)}" for name, cell in self.columns.items()
        )
        return "\n".join(["select " + ",\n  ".join(listed), f"from {quoted(self.root.alias)}", *self.joins])

    def result(self) -> Table:
        """The rows keep the line numbers of the first table."""
        table = self.root.whole
        if not self.joins and list(self.columns) == list(table.rows):
            return table
        numbered = str(self).replace("select", f"select {_cell(self.root, LINE)},", 1)
        rows = queried(f"{AS_READ}{numbered} order by 1", [self.root, *self.joined], Path(), Columns([])).rows
        rows = rows.set_axis(rows.pop(LINE).astype(int).to_numpy())
        table.drop(pd.Series(~table.rows.index.isin(rows.index), table.rows.index), "whose order is not listed")
        notes = [note for source in (self.root, *self.joined) for note in source.whole.notes]
        names = [source.whole.file_names() for source in self.joined]
        return join_tables([replace(table, rows=rows, notes=notes, joined=names, query=f"{AS_READ}{self}")])

    def add_purchases(self, found: Purchases) -> None:
        """Give each line the item that a bridge leads to, the columns of its order, and the names of its statuses."""
        if bridge := found.bridge:
            self._join(bridge)
            self._take(bridge.parent, [bridge.parent.column_for("item_id", self.roles)])
        if order := found.order:
            if len(self.root.sample) and not order.strength:
                raise InputError(
                    f"{self.root.name} and {order.parent.name} share no order id. Use the same ids in both."
                )
            self._join(order, "join")
            self._rename(order.column, "order_id")
            for header in saying(order.parent.sample.filter(self.columns), "(status|state)( id)?"):
                self.columns[f"line {header}"] = self.columns.pop(header)
            self._take(order.parent, order.brought)
        for source in (self.root, *self.joined):
            for role in ("user_id", "item_id"):
                self._rename(source.column_for(role, self.roles), role)
            self.add_names(source, saying(source.whole, _STATES))

    def add_descriptions(self, own_key: str) -> None:
        """Give each item the columns of its product, of the tables that describe either, and names for its ids."""
        rows = self.root.whole.rows
        described = {self.root: list(filter(None, [own_key, *self.roles.fitting("item_id", rows)]))}
        upward = [header for header in rows if header != own_key and says(noun_of(header), f"{THING}|parent")]
        if own_key and (product := strongest(keys_from(self.root, upward, self.free))):
            self._add_product(product, own_key)
            described[product.parent] = [product.key]
        for side in [source for source in self.free if not is_about_more(source)]:
            keys = (key for parent, ids in described.items() for key in item_keys(side, side.sample, parent, ids))
            if side in self.free and (key := strongest(key for key in keys if may_describe(side, key.column))):
                self._add_side_table(key)
        for source in described:
            self.add_names(source, source.whole.rows.columns.drop(own_key, errors="ignore"))

    def add_names(self, source: Source, headers: Iterable[str]) -> None:
        """Put names in place of the ids that refer to a lookup table, and follow that table's own keys."""
        kept = [plain(header) for header in (*self.roles.ignored, *self.roles.chosen.values())]
        for header in headers:
            noun = noun_of(header).replace(" ", "_")
            others = [plain(name) for name, cell in self.columns.items() if cell != _cell(source, header)]
            if plain(header) in kept + others or plain(noun) in others or says(noun, f"{THING}|parent|{_STAFF}"):
                continue
            key = strongest(key for key in keys_from(source, [header], self.free) if not is_about_more(key.parent))
            if key and (names := self._names(key, noun)):
                self.columns.pop(header, None)
                self.columns[noun] = names
                self.add_names(key.parent, key.brought)

    def _join(self, key: Key, how: str = "left join") -> None:
        table = quoted(key.parent.alias)
        if not key.parent.whole[key.key].is_unique:  # as when two exports overlap
            table = f"(select distinct on ({quoted(key.key)}) * from {table} order by {quoted(LINE)}) {table}"
        self.joins.append(f"{how} {table} on {_condition(key)}")
        self.joined.append(key.parent)
        self.references = key.parent.references | self.references
        self.free.remove(key.parent)

    def _take(self, source: Source, headers: Iterable[str]) -> None:
        self.columns |= {header: _cell(source, header) for header in self._new(headers)}

    def _new(self, headers: Iterable[str]) -> list[str]:
        return [header for header in headers if plain(header) not in map(plain, self.columns)]

    def _rename(self, header: str, role: str) -> None:
        """Call a column by the role that a key has shown it to have, unless some header has that role anyway."""
        samples = (source.sample.filter(self.columns) for source in (self.root, *self.joined))
        if header in self.columns and not any(self.roles.likeliest(role, rows) for rows in samples):
            self.columns[role] = self.columns.pop(header)
            self.references[role] = self.references.get(header, "")

    def _add_product(self, key: Key, own_key: str) -> None:
        """The items are variants or copies, and the product is their parent."""
        self._join(key)
        title, option = (source.column_for("title", ITEMS) for source in (key.parent, self.root))
        if title and option:
            self.columns[title] = f"concat_ws(' - ', {_cell(key.parent, title)}, {self.columns.pop(option)})"
        self._take(key.parent, key.brought)
        # Products and variants that are numbered apart must not be taken for each other.
        is_mistakable = among(self.root.whole[key.column], self.root.whole[own_key]).any()
        self.columns["parent_id"] = ("'product ' || " if is_mistakable else "") + self.columns.pop(key.column)

    def _add_side_table(self, key: Key) -> None:
        """A table with a row for each item, for each of its warehouses, or for each of its values."""
        side = key.source
        rows = side.whole.rows
        headers = rows.columns.drop([key.column, *saying(rows, _BOOKKEEPING)])
        counts = saying(headers, _STOCK_COUNT) if _is_stock(side) else []
        for header in saying(self.root.sample, _STOCK_COUNT) if counts else []:
            if self.root.whole[header].str.fullmatch("[0.,]*").all():
                self.columns.pop(header, None)  # a column of zeros, which the shop no longer keeps up
        if 2 * len(self._new(headers)) < max(len(headers), 1):
            return  # another edition of the same table
        is_unique = rows[key.column].is_unique
        self.free.remove(side)
        inner = Query(side, self.free, self.roles, self._new(headers if is_unique else counts or headers))
        inner.add_names(side, list(inner.columns))
        self._take(side, inner.columns)
        if not is_unique and not counts:  # stock keeps its rows, and is added up later
            inner.columns = {name: f"string_agg({cell}, '|' order by {cell})" for name, cell in inner.columns.items()}
            inner.joins.append("group by all")
        inner._take(side, [key.column])
        table = quoted(side.alias)
        if inner.joins:
            table = f"(\n{indent(str(inner), '  ')}\n) {table}"
        self.joins.append(f"left join {table} on {_condition(key)}")
        self.joined += [side, *inner.joined]

    def _names(self, key: Key, noun: str) -> str | None:
        """Join a lookup table, and give the expression of its names. In a tree, the ancestors' names join them."""
        parents = saying(key.brought, r"(id )?parent\b.*|parent id")
        others = [header for header in key.brought if header not in parents and not says(header, f".* {ID}")]
        own = f"({re.escape(words(noun))} |company |display )?"
        labels = [h for kind in ("name", "title", "label", "desc(ription)?", "") for h in saying(others, own + kind)]
        if len(others) == 1 and says(key.key, f"(.* )?{ID}"):
            labels += others
        elif parents:
            labels.append(key.key)
        if not labels:
            return None
        self._join(key)
        cell = _cell(key.source, key.column)
        if not parents:
            return f"coalesce({_cell(key.parent, labels[0])}, {cell})"
        table, own_id, parent, name = map(quoted, (key.parent.alias, key.key, parents[0], labels[0]))
        return (
            f"(with recursive up as (from {table} t where t.{own_id} = {cell}\n"
            f"    union select t.* from {table} t join up on t.{own_id} = up.{parent})\n"
            f"    select coalesce(string_agg({name}, '|' order by {name}), {cell}) from up)"
        )


def may_describe(source: Source, key: str) -> bool:
    """Whether a table has a row for each item, or else for each of an item's warehouses or tags."""
    rows = source.sample
    values = list(rows.columns.drop([key, *saying(rows, _BOOKKEEPING)]))
    is_tags = len(values) == 1 and (says(values[0], f".*{ID}") or not rows[values[0]].str.match(r"[\d.-]+").all())
    return is_tags or _is_stock(source) or (rows[key].is_unique and source.whole[key].is_unique)


def _is_stock(source: Source) -> bool:
    is_log = says(source.stem, ".*(history|log|snapshot|movement|transaction|adjustment).*")
    return not is_log and any(saying([source.stem, *source.sample], ".*(stock(?! ?code)|inventor|warehouse|on hand).*"))


def _cell(source: Source, header: str) -> str:
    return f"{quoted(source.alias)}.{quoted(header)}"


def _condition(key: Key) -> str:
    return f"{_cell(key.source, key.column)} = {_cell(key.parent, key.key)}"
