"""Each item's text and attributes, gathered for linking."""

import re
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

from rulerec.data.dataset import Dataset
from rulerec.ingest.linking.words import content_of, key_of, split_brackets, years_in

_MAKER_COLUMN = re.compile(r"\b(?:brand|manufacturer|maker?|vendor|store|designer)s?\b", re.IGNORECASE)
_CREATOR_COLUMN = re.compile(r"\b(?:publisher|studio|author|artist|creator|director)s?\b")
_YEAR_COLUMN = re.compile(r"year|release|publi(?:shed|cation)")
_NO_BRAND = {"generic", "unbranded", "unknown", "none", "na", "other", "various", "variousartists", "nobrand", "oem"}
LONGEST_TITLE = 1000


@dataclass(frozen=True)
class Listing:
    item_id: str
    title: str
    description: str
    brands: list[tuple[str, str]]
    """Attribute and value, for the attributes that name whoever made the item."""
    values: list[str]
    """The values of all its attributes, other than measures and years."""
    years: set[int]

    @cached_property
    def is_product(self) -> bool:
        """Goods have a maker and a descriptive title; a film or a book has a creator, and its title is a name."""
        return any(_MAKER_COLUMN.search(attribute.replace("_", " ")) for attribute, _ in self.brands)

    @cached_property
    def brackets(self) -> list[str]:
        return split_brackets(self.title)[1]

    @cached_property
    def brand_keys(self) -> set[str]:
        return {key_of(brand) for _, brand in self.brands}

    @cached_property
    def context_keys(self) -> set[str]:
        return {key_of(text) for text in [*self.values, *self.brackets]} | set(map(str, self.years))

    @cached_property
    def context_words(self) -> set[str]:
        return content_of(" ".join([*self.values, *self.brackets, self.description]))


def listings_of(dataset: Dataset) -> list[Listing]:
    brands = defaultdict(list)
    values = defaultdict(list)
    years: dict[str, set[int]] = defaultdict(set)
    for attribute, rows in dataset.item_attributes.groupby("attribute"):
        column = str(attribute).lower().replace("_", " ")
        names_brands = _MAKER_COLUMN.search(column) or _CREATOR_COLUMN.search(column)
        holds_years = _YEAR_COLUMN.search(column)
        measured = rows["number"].notna()
        texts = rows["value"].mask(measured, rows["number"].map("{:g}".format))
        for item, text, is_measure in zip(rows["item_id"].tolist(), texts.tolist(), measured.tolist(), strict=True):
            if holds_years:
                years[item] |= years_in([text])
            elif not is_measure:
                values[item].append(text)
                if names_brands and key_of(text) not in _NO_BRAND:
                    brands[item].append((str(attribute), text))
    listings = []
    for item, title, description in dataset.items[["item_id", "title", "description"]].to_numpy().tolist():
        title = title[:LONGEST_TITLE]
        stated = years_in(split_brackets(title)[1]) or years[item]
        listings.append(Listing(item, title, description, brands[item], values[item], stated))
    return listings
