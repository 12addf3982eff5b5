"""The other columns of `items` and `users`, as a row per value, with measures binned."""

import re
from collections.abc import Iterator
from itertools import accumulate

import numpy as np
import pandas as pd

from rulerec.data.bins import bin_labels
from rulerec.data.cells import unescaped
from rulerec.ingest.readers.columns.meanings import NO_VALUE, are
from rulerec.ingest.readers.columns.personal import holds_contact_details, is_contact_detail
from rulerec.ingest.readers.columns.roles import COLUMNS
from rulerec.ingest.readers.headers import says, share_of, words
from rulerec.ingest.readers.tables.numbers import bare_numbers, parse_numbers
from rulerec.ingest.readers.tables.table import Table, counted, samples
from rulerec.ingest.readers.vocabulary import DATE
from rulerec.settings.data import DataSettings

NUMERIC_SHARE = 0.8
_CODE = (
    r"id\b.*|.*\b(zip|zipcode|postcode|postal|plz|cep|pincode)\b.*|.*\b(ids?|code|number|no|nr|prefix|suffix|phone"
    r"|barcode|sku|ean|upc|isbn|brand|category|department|genre|model|occupation|store|manufacturer|(sub)?class|group"
    r"|aisle|type|tag)( \d+)*"
)
_MEASURE = r".*\b(price|cost|year|age|weight|count|income|salary)\b.*"
_PLACEHOLDERS = rf"{NO_VALUE}|unknown|not (available|specified)|tbd|default title|\(no genres listed\)"
_IDENTIFIER = r".*\b(isbn|ean|upc|gtin|barcode)\b.*"
_BOOKKEEPING = (
    "(variant |line item )?(taxable|tax (status|class|code)|requires shipping|fulfillment service|weight unit)"
    "|image position|cost per item|cost of goods|allow customer reviews|sold individually"
)
_WEB_ADDRESS = r"(?i)(https?://|www\.|/)\S+|\S+\.(jpe?g|png|gif|webp|svg)"
_OPEN_ENDED = r"\d[\d.,]* ?(\+|or (more|less|fewer)|and (over|up|under))|(>=?|<=?|≥|≤|over|under) ?\d[\d.,]*"
_SHORT_WORD = r"\d?[A-Za-z][A-Za-z /]{0,11}"
_ROUNDED_CODE = r"\d([.,]\d+)?[eE]\+(09|[1-9]\d)"
_LEVEL = r"\s+[>»›]\s+"
_COMMA = r"(?<!\\)[,;]"


def attributes_of(table: Table, key: str, settings: DataSettings) -> pd.DataFrame:
    """A sorted row of `key`, `attribute`, `value` and `number` for each value. `key` is `item_id` or `user_id`."""
    table.rows = table.rows.drop_duplicates()
    owners = table[key]
    parts = [pd.DataFrame(columns=[key, "attribute", "value"], dtype="str").assign(number=np.nan)]
    for column in attribute_columns(table, key):
        if _is_measure(table[column], column):
            values = measures_of(table, column, settings)
        else:
            values = categories_of(table, column, _is_comma_list(table[column], column))
        values = values.assign(**{key: owners}, attribute=column).drop_duplicates()
        holders = values.groupby("value")[key].nunique()
        faults = {
            "is the same in every row": holders.min() == owners.nunique(),
            "is unique to each row": holders.max() == 1 and values["number"].isna().all(),
            "holds codes or web addresses that only placeholders share": _are_identifiers(holders, column),
        }
        if fault := next(filter(faults.get, faults), None):
            table.note(f"column {column} {fault}, so it gives no relation")
        else:
            parts.append(values)
    return pd.concat(parts).sort_values(list(parts[0]), ignore_index=True)


def attribute_columns(table: Table, key: str) -> Iterator[str]:
    """The columns that may become attributes. Contact details and placeholders are blanked in the table."""
    for column in table.rows.columns.difference(COLUMNS["items" if key == "item_id" else "users"].roles):
        if not table.has(column):
            continue
        cells = table[column]
        if holds_contact_details(column, cells) or (key == "user_id" and says(column, "(display )?name")):
            table.note(f"column {column} holds contact details, so it is left out")
        elif says(column, _BOOKKEEPING):
            table.note(f"column {column} is the shop's bookkeeping, so it is left out")
        else:
            unusable = is_contact_detail(cells) | (cells.str.fullmatch(_ROUNDED_CODE) & (not says(column, _MEASURE)))
            table.tell(unusable, f"column {column}: left out a contact detail or a rounded code in ROWS")
            table[column] = cells.mask(unusable, "")
            yield column


def usual_spellings(values: pd.Series, table: Table, column: str) -> pd.Series:
    """Spellings that differ only in case, spacing or Unicode form are one value, spelt as most rows spell it."""
    spellings = values.value_counts().sort_index().sort_values(ascending=False, kind="stable").index.to_series()
    usual = spellings.groupby(folded(spellings)).transform("first")
    rare = spellings[usual != spellings]
    if rare.empty:
        return values
    table.note(f"column {column}: gave the usual spelling to {counted(len(rare), 'value')}, such as {samples(rare)}")
    return values.map(usual)


def folded(values: pd.Series) -> pd.Series:
    return values.str.normalize("NFKC").str.casefold().str.replace(r"\s+", " ", regex=True)


def categories_of(table: Table, column: str, at_commas: bool) -> pd.DataFrame:
    """A row of `value` for each of a cell's values, which stand between `|`, and between commas too if `at_commas`."""
    cells = unescaped(table[column])
    if at_commas:
        cells = cells.str.replace(_COMMA, "|", regex=True).str.replace("\\,", ",")
    values = cells.str.split("|").explode().astype("str").str.strip()
    values = _with_ancestors(values[~are(values, _PLACEHOLDERS)])
    return pd.DataFrame({"value": usual_spellings(values, table, column), "number": np.nan})


def _with_ancestors(values: pd.Series) -> pd.Series:
    """`Home > Kitchen > Mugs` also gives `Home > Kitchen` and `Home`, so that items are related at each level."""
    is_path = values.str.contains(_LEVEL)
    paths = {path: list(accumulate(re.split(_LEVEL, path), "{} > {}".format)) for path in values[is_path].unique()}
    return pd.concat([values[~is_path], values[is_path].map(paths).explode().astype("str")])


def _is_comma_list(cells: pd.Series, column: str) -> bool:
    """Whether commas separate values, as in `Action, Comedy`, and not as in `Surname, Name` or `Acme, Inc.`.

    In a list, a value that follows a comma in one cell comes first in another.
    """
    distinct = unescaped(cells.drop_duplicates())
    if distinct.str.contains("|", regex=False).any() or not distinct.str.contains("[,;]").any():
        return False
    parts = folded(distinct.str.split(_COMMA, regex=True).explode().astype("str").str.strip())
    later = parts.index.duplicated()
    if says(column, r".*\b(tags?|genres?|categories|keywords|labels|colou?rs|sizes|materials)"):
        return True
    is_person = says(column, r".*\b(author|name|artist|director|writer|composer|editor|actor|creator)s?")
    if is_person and parts.index.value_counts().max() <= 2 and parts[~later].str.contains(" ").mean() < 0.5:
        return False
    return bool(parts[later].isin(set(parts[~later])).mean() >= 0.25)


def _are_identifiers(holders: pd.Series, column: str) -> bool:
    """Whether the values are barcodes, or links to photos or pages. `holders` counts the items that have each value.

    Addresses that many items share, such as the IRIs of genres, are real values and do not count.
    """
    are_own = says(column, ".*(image|img|photo|picture|thumbnail|cover|poster|url|link|src).*") or sum(holders > 1) <= 1
    return says(column, _IDENTIFIER) or (are_own and share_of(holders.index.to_series(), _WEB_ADDRESS) >= 0.5)


def _is_measure(cells: pd.Series, column: str) -> bool:
    """Whether the column holds amounts, which are binned. Its header decides if it can, and otherwise its values."""
    cells = cells[~are(cells, _PLACEHOLDERS)]
    if re.fullmatch(_CODE, words(column)):
        return False
    numeric = ((bare_numbers(cells) != "") | cells.str.fullmatch(DATE)).mean()
    if re.fullmatch(_MEASURE, words(column)):
        return numeric > 0 if says(column, r".*\bprice \d*") else numeric >= 0.5
    is_padded = cells.str.fullmatch(r"\d{5,}").all() and cells.str.len().nunique() == 1
    return numeric >= NUMERIC_SHARE and not is_padded and not cells.str.fullmatch(r"0\d+").any()


def measures_of(table: Table, column: str, settings: DataSettings) -> pd.DataFrame:
    """`value` and `number`, by row. The value is the number's bin. A cell such as `5+` or `XL` is a value by itself."""
    cells = table[column]
    years = cells.where(cells.str.fullmatch(DATE)).str.replace(r"^.*?(\d{4}).*$", r"\1", regex=True)
    numbers = parse_numbers(table, column, settings.decimal).fillna(pd.to_numeric(years, errors="coerce"))
    if "year" in words(column).split():
        numbers = numbers.mask(numbers.isin([0, 9999]))
    is_value = are(cells, _OPEN_ENDED if says(column, _MEASURE) else f"{_OPEN_ENDED}|{_SHORT_WORD}")
    is_value &= numbers.isna() & ~are(cells, _PLACEHOLDERS)
    if len(unread := cells[numbers.isna() & (cells != "") & ~is_value]):
        table.note(f"column {column} has no number in {counted(len(unread), 'value')}, such as {samples(unread)}")
    return pd.DataFrame({"value": pd.concat([bin_labels(numbers.dropna()), cells[is_value]])}).assign(number=numbers)
