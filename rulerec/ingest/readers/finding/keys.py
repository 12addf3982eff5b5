"""The graph of keys: which column of one table refers to which of another.

A declared foreign key settles it. Otherwise the names propose a key, and the values decide among the proposals.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache

from rulerec.data.cells import among, stated
from rulerec.ingest.readers.columns.roles import COLUMNS, ITEMS
from rulerec.ingest.readers.finding.sources import Source
from rulerec.ingest.readers.finding.table_names import naming_of
from rulerec.ingest.readers.headers import in_english, plain, saying, says
from rulerec.ingest.readers.tables.ids import agreement
from rulerec.ingest.readers.vocabulary import THING

ID = "(id|key|no|nr|number|code|ref|uuid|fk|sk)"
OWN_ID = f"(entity )?{ID}"
DECLARED = 5
_ITEM_ID = f"{THING} {ID}|id {THING}|(variant )?sku|asin|isbn|ean|upc|gtin|stock code"
_NO_CATALOGUE = ".*(categor|brand|store|countr|status|type|tag|user|customer|employee).*"
_ABOUT_MORE = "(cart|basket|wish list|quote|session|(order|invoice) (item|line|detail)|(other|related).*)"


@dataclass(frozen=True)
class Key:
    source: Source
    column: str
    parent: Source
    key: str
    naming: int
    """How surely the names alone say so, from 0 to `DECLARED`."""

    @cached_property
    def strength(self) -> float:
        """0 unless the values agree. This reads both tables."""
        return agreement(self.source.whole[self.column], self.parent.whole[self.key], self.naming)

    @property
    def brought(self) -> list[str]:
        """The parent's other headers."""
        return list(self.parent.whole.rows.columns.drop(self.key))


def strongest(keys: Iterable[Key]) -> Key | None:
    return max((key for key in keys if key.strength), key=lambda key: key.strength, default=None)


def keys_from(source: Source, columns: Iterable[str], parents: list[Source]) -> list[Key]:
    """The keys that the names propose, each to one row of a parent: `brand_id` to the `id` of `brands`."""
    return [
        Key(source, column, parent, key, naming)
        for column in columns
        for parent in parents
        for key, naming in _targets(source, column, parent).items()
    ]


def item_keys(source: Source, columns: Iterable[str], parent: Source, keys: Iterable[str]) -> list[Key]:
    """The keys by which two tables may name the same items, in any number of rows. Their values alone may show it."""
    found = []
    for column in columns:
        targets = _targets(source, column, parent)
        for key in targets if source.references.get(column) else keys:
            naming = targets.get(key) or _naming_of_items(column, parent, key)
            if naming or _may_share_texts(source, column, parent, key):
                found.append(Key(source, column, parent, key, naming))
    return found


@lru_cache(4096)
def noun_of(header: str) -> str:
    """`genre` for `GenreId`, `id_genre` and `genreid`."""
    return re.sub(f"^{ID}( |$)| {ID}s?$|(?<=\\w{{4}})id$", "", in_english(header))


def is_about_more(source: Source) -> bool:
    """Whether the rows are about more than one item each, as order lines, reviews, carts and links are."""
    headers = list(source.sample)
    is_links = COLUMNS["links"].count_in(headers) > 1 and len(headers) < 7
    has_more = saying(headers, f"(.* )?{_ABOUT_MORE} id|id {_ABOUT_MORE}")
    return bool(is_links or has_more or source.column_for("user_id") or source.column_for("order_id"))


def _targets(source: Source, column: str, parent: Source) -> dict[str, int]:
    """The parent's headers that the column may refer to, with their naming."""
    noun = noun_of(column)
    if declared := source.references.get(column):
        return {key: DECLARED for key in parent.sample if f"{parent.stem}.{key}".lower() == declared}
    if parent is source or not noun:
        return {}
    naming = naming_of(parent.stem, noun)
    # A table of any other name must have the same id as its first column.
    headers = list(parent.sample)[: None if naming else _is_id(column)]
    alike = [key for key in headers if noun_of(key) == noun and (_is_id(key) or not _is_id(column))]
    if not all(parent.sample[key].is_unique for key in alike):  # so it only refers to the same table as we do
        return {}
    own = [key for key in headers if says(key, OWN_ID) or (key == headers[0] and naming_of(parent.stem, noun_of(key)))]
    return {key: naming for key in own if naming and parent.sample[key].is_unique} | dict.fromkeys(alike, naming + 1)


def _is_id(header: str) -> bool:
    return noun_of(header) != in_english(header)


def _naming_of_items(column: str, parent: Source, key: str) -> int:
    """Each header must speak of items, so `inventory_id` is never `film_id`. A bare `id` does so beside titles."""
    if says(column, OWN_ID):
        return 0
    is_catalogue = says(key, OWN_ID) and not says(parent.stem, _NO_CATALOGUE)
    names_items = says(key, _ITEM_ID) or (is_catalogue and parent.column_for("title", ITEMS))
    return 2 if plain(column) == plain(key) else bool(names_items and (says(column, _ITEM_ID) or not _is_id(column)))


def _may_share_texts(source: Source, column: str, parent: Source, key: str) -> bool:
    """A look at the samples, which spares reading every table of a database."""
    ids, keys = source.sample[column], parent.sample[key]
    is_key = (keys.is_unique or key == parent.sample.columns[0]) and keys.str.contains(r"[^\d.]").any()
    return bool(is_key and among(stated(ids), keys).any())
