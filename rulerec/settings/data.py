"""Settings for reading a dataset. docs/settings.md describes each."""

from typing import Literal

from rulerec.settings.section import Section

TableName = Literal["interactions", "items", "users", "associations", "kg", "entities", "links", "browsing"]
Meaning = Literal["purchase", "return", "view", "cart", "wish", "other"]


class DataSettings(Section):
    """How the dataset folder is read."""

    language: str = "en"
    """The language of the labels taken from an RDF graph."""
    files: dict[TableName, str] = {}  # noqa: RUF012 (pydantic copies defaults)
    """The file, pattern or database table that holds a table: `interactions = "sales 2025.xlsx"`."""
    sql: dict[TableName, str] = {}  # noqa: RUF012
    """The SELECT that gives a table, over the dataset's files or database. Only reading a dataset runs it."""
    columns: dict[TableName, dict[str, str | int]] = {}  # noqa: RUF012
    """The header that holds a column, or its position from 1. Empty text turns an optional column off."""
    ignore_columns: tuple[str, ...] = ()
    """Headers to leave out of every table."""
    meanings: dict[str, Meaning] = {}  # noqa: RUF012
    """What an event type or an order status stands for, where it is not known or is known otherwise."""
    is_product: dict[str, bool] = {}  # noqa: RUF012
    """Item ids that are, or are not, products, where their titles mislead."""
    min_rating: float | None = None
    """A row with a lower rating is a dislike and no purchase."""
    day_first: bool | None = None
    """Whether 03/04/2025 is in April. Needed only if no date in the column settles it."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark. Needed only if no number in the column settles what 1,234 means."""
    unreviewed_products: bool = False
    """Whether the products of an Amazon dump that have no review belong to the catalogue."""
    encoding: str | None = None
    """For text files that are not UTF-8, UTF-16 or Windows-1252."""
