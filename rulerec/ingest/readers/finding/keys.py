"""Which column of one table refers to which of another.

Small numbers match any table's row numbers by chance, so the headers or the table's name must agree too.
"""

import re
from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from rulerec.data.cells import among
from rulerec.ingest.readers.columns.headers import in_english, plain, says, words
from rulerec.ingest.readers.columns.joins import as_keys, share_listed
from rulerec.ingest.readers.columns.roles import COLUMNS
from rulerec.ingest.readers.finding.sources import Source
from rulerec.ingest.readers.tables.table import Table
from rulerec.support.errors import InputError

ID = "(id|key|no|nr|number|code|ref|uuid|fk|sk)"
OWN_ID = f"(entity )?{ID}"


def references(rows: pd.DataFrame, sources: list[Source]) -> Iterator[tuple[str, Source, str]]:
    """Each column that names rows of another table, that table, and its key: `brand_id`, brands, `id`."""
    for column in rows:
        noun = noun_of(column)
        fits = []
        for source in sources if noun else []:
            naming = naming_of(source, noun)
            if keys := [key for key in _keys_for(column, source, naming) if source.sample[key].is_unique]:
                fits.append((naming, source, max(keys, key=lambda key: _alike(rows[column], source.sample[key]))))
        if fits:
            yield column, *max(fits, key=lambda fit: fit[0])[1:]


def _keys_for(column: str, source: Source, naming: int) -> list[str]:
    """The source's headers that `column` may refer to. With a `naming` of 0, only its first header is considered."""
    headers = list(source.sample)
    same = [header for header in headers if plain(header) == plain(column)]
    alike = same + [header for header in headers if _is_id(header) and noun_of(header) == noun_of(column)]
    if not naming:
        return [header for header in alike if _is_id(column) and header == headers[0]]
    own = [header for header in headers if says(header, OWN_ID)]
    return alike + own or [header for header in headers[:1] if naming_of(source, noun_of(header))]


def _is_id(header: str) -> bool:
    return noun_of(header) != in_english(words(header))


def with_order_columns(lines: Table, column: str, orders: Table, key: str) -> Table:
    """The lines, each with the columns of its order."""
    if len(lines.rows) and not share_listed(lines.rows[column], orders.rows[key]):
        raise InputError(f"{lines.source} and {orders.source} share no order id. Use the same ids in both.")
    lines.drop(~among(as_keys(lines.rows[column]), as_keys(orders.rows[key])), "whose order is not listed")
    states = [header for header in orders.rows if header in lines.rows and says(header, "(status|state)( id)?")]
    rows = lines.rows.rename(columns={header: f"line {header}" for header in states})
    added = aligned(rows[column], orders.rows, key).drop(columns=rows.columns, errors="ignore")
    lines.note(f"took {', '.join(added)} from the order of each line")
    return replace(lines, rows=rows.join(added), headers={"order_id": column}, joined=[orders.file_names()])


def aligned(ids: pd.Series, rows: pd.DataFrame, key: str) -> pd.DataFrame:
    """For each id, the other cells of its row in `rows`, or blanks."""
    by_key = rows.drop(columns=key).set_axis(pd.Index(as_keys(rows[key])))
    by_key = by_key[~by_key.index.duplicated() & (by_key.index != "")]
    return by_key.reindex(as_keys(ids), fill_value="").set_axis(ids.index)


def noun_of(header: str) -> str:
    """`genre` for `GenreId`, `id_genre` and `genreid`."""
    return re.sub(f"^{ID}( |$)| {ID}s?$|(?<=\\w{{4}})id$", "", in_english(words(header)))


def naming_of(source: Source, noun: str) -> int:
    """2 if the source is called `brands` for the noun `brand`, 1 if `shop_brand` or `brand_list`, and else 0."""
    name = in_english(words(source.stem))
    forms = re.sub("y$", "(y|ie)", re.escape(noun).replace(r"\ ", " ?")) + "(s|es)?"
    last_word = forms.rpartition(" ?")[2]
    loosely = rf"(.* )?{forms}( (list|export|table|data(set)?|lang|master|header|dim|\d+))*|{last_word}"
    if re.search("(status|state)$", noun):
        loosely += r"|.*order (status|state)(e?s| lang)?"
    return 2 if re.fullmatch(forms, name) else 1 if re.fullmatch(loosely, name) else 0


def is_about_more(rows: pd.DataFrame) -> bool:
    """Whether the rows are about more than one item each, as reviews, carts and links are."""
    more = "(cart|basket|wish list|quote|session|(other|related).*)"
    has_people = any(COLUMNS["interactions"].candidates(role, rows) for role in ("user_id", "order_id"))
    is_links = COLUMNS["links"].count_in(list(rows)) > 1 and len(rows.columns) < 7
    return has_people or is_links or any(says(header, f"(.* )?{more} id|id {more}") for header in rows)


def _alike(ids: pd.Series, keys: pd.Series) -> float:
    return share_listed(ids.head(5_000), keys)
