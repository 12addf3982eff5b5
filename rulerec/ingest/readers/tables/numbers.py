"""Numbers as people write them: `4,5`, `$1,299.00`, `1 234,50 €`."""

import pandas as pd

from rulerec.ingest.readers.headers import plain
from rulerec.ingest.readers.tables.table import Table

_CURRENCY = r"(?:[A-Z]{0,2}[$€£¥₹₩₽]|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|SEK|NOK|DKK|PLN|zł|kr\.?|%)"
_WRITTEN_WITH = {
    ".": r"[+-]?(?:(?:[1-9]\d{0,2}(?:,\d{2,3})*,\d{3}|\d+)(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d{1,2})?",
    ",": r"[+-]?(?:(?:[1-9]\d{0,2}(?:\.\d{3})+|\d+)(?:,\d*)?|,\d+)(?:[eE][+-]?\d{1,2})?",
}


def bare_numbers(cells: pd.Series) -> pd.Series:
    """The cells without currency signs and spaces; empty where what is left is not a number."""
    codes, written = pd.factorize(cells)
    bare = pd.Series(written, dtype="str").str.normalize("NFKC").str.replace("\N{MINUS SIGN}", "-")
    several = bare.str.contains(r"\d[ '’]+(?:\d\d?|\d{4,})(?:\D|$)|(?:\d{4}|[.,]\d+)[ '’]+\d")  # the sizes `38 40`
    bare = bare.mask(several, "").str.replace("[ '’]", "", regex=True)
    bare = bare.str.replace(rf"^([+-]?){_CURRENCY}", r"\1", regex=True).str.replace(f"{_CURRENCY}$", "", regex=True)
    bare = bare.str.replace(r"^\((.*)\)$|^(.*\d)-$", r"-\1\2", regex=True)  # accountants write (3) or 3- for -3
    bare = bare.where(bare.str.fullmatch(f"(?:{_WRITTEN_WITH['.']}|{_WRITTEN_WITH[',']})"), "")
    return pd.Series(bare.array.take(codes, allow_fill=True, fill_value=""), cells.index)


def parse_numbers(table: Table, column: str, decimal: str | None, counts: bool = False) -> pd.Series:
    """The column as floats, NaN where a cell is not a number.

    What `1,234` means is settled by `decimal`, else by the column's other cells, else by the table's `conventions`.
    In a column of `counts`, plain whole numbers settle it too: beside 3, both `1,200` and `1.200` are 1200.
    """
    codes, written = pd.factorize(table[column])
    bare = bare_numbers(pd.Series(written))
    point, comma = (bare.str.fullmatch(_WRITTEN_WITH[mark]) for mark in ".,")
    unclear = point & comma & bare.str.contains("[.,]")
    if decimal is None:
        shown = {".": (point & ~comma).any() or written.str.contains("[$£]").any(), ",": (comma & ~point).any()}
        marks = "".join(filter(shown.get, shown))
        convention = f"decimal mark of {plain(column)}"
        # The floats of a frame or a Parquet file have a point whatever the shop writes, so they follow no convention.
        if table.delimiter or bare.str.contains(",").any():
            if len(marks) == 1:
                table.conventions[convention] = marks
            marks = table.conventions.get(convention, marks)
        if counts and not marks:
            marks = "," if bare.str.contains(r"\." if bare.str.fullmatch(r"-?\d+").any() else ",").any() else "."
        if len(marks) != 1:
            doubtful = unclear & (bare.str.contains(",") | bool(marks) | (table.delimiter == ";"))
            problem = 'can be read with a decimal comma or a decimal point. Set data.decimal to "," or ".".'
            table.refuse(doubtful[codes].set_axis(table.rows.index), column, problem)
        decimal = marks[-1:]
    with_comma = comma & (~point | (decimal == ","))
    standard = bare.str.replace(",", "").mask(with_comma, bare.str.replace(".", "").str.replace(",", "."))
    return pd.Series(standard.mask(standard == "").astype(float).to_numpy()[codes], index=table.rows.index)
