"""The items as queries see them: titles, stock, attributes and families."""

import re
from collections import defaultdict
from functools import cached_property

import numpy as np
import pandas as pd
from rapidfuzz import process
from scipy import sparse

from rulerec.data.cells import as_text
from rulerec.data.devices import Devices
from rulerec.data.families import title_families
from rulerec.data.kinds import Kinds
from rulerec.data.vocabulary import Vocabulary

FAMILY = "family"
NEAREST = 3
_PRICE = re.compile(r"price|preis|prix|precio|prezzo|prijs|pre[cç]o")
CATEGORY = re.compile(r"[ck]at[eé]gor|gruppe|(?<![a-z])(sub)?(type|kind|class|group|department|aisle|genre)s?\b")


class Assortment:
    """Made from `Dataset.items` and `Dataset.item_attributes`. An item is known by its position in the first."""

    def __init__(self, items: pd.DataFrame, item_attributes: pd.DataFrame) -> None:
        self.items = Vocabulary(items["item_id"], "item")
        self.titles = items["title"].to_numpy(object)
        self.available = items["available"].to_numpy(bool)
        self._parents = items["parent_id"].to_numpy(object)
        self._rows = item_attributes
        self._values: dict[str, sparse.csr_array] = {}
        self._holders: dict[str, dict[str, np.ndarray]] = {}
        self._numbers: dict[str, tuple[np.ndarray, np.ndarray]] = {}

    @cached_property
    def attributes(self) -> list[str]:
        """What a query's filters may name. A shop's own column `family` takes the place of ours."""
        return sorted({*self._columns, FAMILY})

    def attribute(self, name: str) -> str | None:
        """The attribute of that name, whatever its case and spacing."""
        if name in self.attributes:
            return name
        return next((known for known in self.attributes if _bare(known) == _bare(name)), None)

    @cached_property
    def categories(self) -> list[str]:
        """The attributes that say what kind of thing an item is."""
        return [name for name in self._columns if CATEGORY.search(name.lower().replace("_", " "))]

    def values(self, attribute: str) -> sparse.csr_array:
        """Items by the attribute's values, with 1 where the item has the value."""
        if attribute not in self._columns:
            return self.by_family
        if attribute not in self._values:
            rows = self._rows_of(attribute)
            self._values[attribute] = self._marks(self.items.find(rows["item_id"]), pd.factorize(rows["value"])[0])
        return self._values[attribute]

    def having(self, attribute: str, value: str) -> np.ndarray:
        """The positions of the items with a value, whatever its case.

        A measure is found by its number or by the name of its bin. A family is found by its parent or any of its items.
        """
        if attribute not in self._holders:
            self._holders[attribute] = self._index(attribute)
        key = value.strip().casefold() if attribute in self._columns else value
        return self._holders[attribute].get(key, np.empty(0, np.int32))

    def numbers(self, attribute: str) -> tuple[np.ndarray, np.ndarray]:
        """The positions of the items that have a measure, and its true values. Both are empty for other attributes."""
        if attribute not in self._numbers:
            rows = self._rows_of(attribute).dropna(subset="number")
            self._numbers[attribute] = self.items.find(rows["item_id"]), rows["number"].to_numpy(float)
        return self._numbers[attribute]

    def nearest(self, attribute: str, value: str) -> list[str]:
        """The few values of an attribute that are most like one that no item has."""
        numbers = np.unique(self.numbers(attribute)[1])
        asked = pd.to_numeric(value, errors="coerce")
        if len(numbers) and not np.isnan(asked):
            return [*map(as_text, numbers[np.argsort(np.abs(numbers - asked), kind="stable")[:NEAREST]])]
        rows = self._rows_of(attribute)
        known = rows["value"].unique().tolist() if len(rows) else self.items.ids.tolist()
        return [match for match, *_ in process.extract(value, known, processor=str.casefold, limit=NEAREST)]

    @cached_property
    def kinds(self) -> Kinds:
        prices = np.full(len(self.items), np.nan)
        for name in [name for name in self._columns if _PRICE.search(name.lower())][:1]:
            items, numbers = self.numbers(name)
            prices[items] = numbers
        return Kinds(self.titles, prices, self._category_values)

    @cached_property
    def devices(self) -> Devices:
        return Devices(self.titles, self.kinds.numbers)

    @cached_property
    def twins(self) -> np.ndarray:
        """A number for each item, shared by those with one title. A customer cannot tell them apart."""
        titles = pd.Series(self.titles, dtype="str").str.casefold().str.replace(r"[\s,.]+", " ", regex=True).str.strip()
        return np.where(titles == "", -1 - np.arange(len(titles)), pd.factorize(titles)[0]).astype(np.int32)

    def is_category(self, name: str) -> bool:
        return self.attribute(name) in self.categories

    def is_measure(self, name: str) -> bool:
        """Whether the attribute of that name holds numbers, such as a price."""
        attribute = self.attribute(name)
        return attribute is not None and len(self.numbers(attribute)[0]) > 0

    @cached_property
    def families(self) -> np.ndarray:
        """A number for each item, shared by the variants of one thing."""
        ids = self.items.ids
        declared = (self._parents != "") | pd.Index(ids).isin(self._parents)
        by_parent = pd.factorize(np.where(self._parents != "", self._parents, ids))[0]
        by_title = title_families(np.where(declared, "", self.titles), self.kinds.nouns, self._category_sets())
        return pd.factorize(np.where(declared, by_parent, len(ids) + by_title))[0]

    @cached_property
    def by_family(self) -> sparse.csr_array:
        """Items by `families`."""
        return self._marks(np.arange(len(self.items)), self.families)

    @cached_property
    def _columns(self) -> list[str]:
        return sorted(self._rows["attribute"].unique())

    def _rows_of(self, attribute: str) -> pd.DataFrame:
        return self._rows[self._rows["attribute"] == attribute]

    def _index(self, attribute: str) -> dict[str, np.ndarray]:
        """The items under each name that `having` takes for an attribute."""
        if attribute not in self._columns:
            members = pd.Series(self.families).groupby(self.families).indices
            names = [*zip(self.items.ids, self.families, strict=True), *zip(self._parents, self.families, strict=True)]
            return {name: members[family] for name, family in names if name}
        rows = self._rows_of(attribute)
        holders = defaultdict(list)
        for item, value, number in zip(self.items.find(rows["item_id"]), rows["value"], rows["number"], strict=True):
            for name in {value.casefold(), as_text(number)} - {""}:
                holders[name].append(item)
        return {name: np.array(items) for name, items in holders.items()}

    def _marks(self, items: np.ndarray, values: np.ndarray) -> sparse.csr_array:
        shape = len(self.items), values.max(initial=-1) + 1
        return sparse.csr_array((np.ones(len(items), np.float32), (items, values)), shape=shape).sign()

    @cached_property
    def _category_values(self) -> sparse.csr_array:
        """Items by the values of all the `categories`."""
        none = sparse.csr_array((len(self.items), 0), dtype=np.float32)
        return sparse.hstack([none, *map(self.values, self.categories)], format="csr")

    def _category_sets(self) -> list[bytes]:
        """For each item, a key that is equal where all the categories are."""
        held = self._category_values
        return [values.tobytes() for values in np.split(held.indices, held.indptr[1:-1])]


def _bare(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold())
