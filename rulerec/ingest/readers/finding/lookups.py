"""Gives names to the ids of brands, categories and statuses, from the tables that list them."""

import re

import pandas as pd

from rulerec.ingest.readers.columns.headers import plain, says, words
from rulerec.ingest.readers.columns.joins import share_listed
from rulerec.ingest.readers.columns.roles import THING
from rulerec.ingest.readers.finding.keys import ID, aligned, is_about_more, noun_of, references
from rulerec.ingest.readers.finding.sources import Source
from rulerec.ingest.readers.tables.table import Table
from rulerec.settings.data import DataSettings, TableName

MOST_LEVELS = 12
_STAFF = ".*(employee|staff|manager|owner|admin|user|buyer|agent|rep|contact|by)"
"""Headers that refer to people. Their ids are never looked up, since a name must not reach a reason."""
_STATES = r".*\b(status|state|event|action|type)\b.*"


def look_up_names(table: Table, name: TableName, free: list[Source], settings: DataSettings, skipped: str = "") -> None:
    """Put names in place of the ids that refer to a lookup table, and follow that table's own references.

    The lookups that were used leave `free`. The column `skipped`, and those that the settings name, stay as they are.
    """
    kept = {*map(plain, settings.ignore_columns), *(plain(str(h)) for h in settings.columns.get(name, {}).values())}
    kept |= {plain(header) for header in (skipped, *table.headers.values())}
    waiting = [header for header in table.rows if name != "interactions" or says(header, _STATES)]
    while waiting and free:
        header = waiting.pop(0)
        for column, source, key in references(table.rows[[header]], [] if plain(header) in kept else free):
            noun = noun_of(column).replace(" ", "_")
            is_taken = plain(noun) in map(plain, table.rows.columns.drop(column))
            if is_taken or says(noun, f"{THING}|parent|{_STAFF}") or is_about_more(source.sample):
                continue
            lookup = source.whole.rows
            ids = table.rows[column].str.split("|").explode().astype("str")
            names = _names(lookup, key, noun)
            if names is None or not share_listed(ids, lookup[key]):
                continue
            free.remove(source)
            further = [inner for inner, _, _ in references(lookup.drop(columns=key), free) if inner not in table.rows]
            found = aligned(ids, lookup[[key, *further]].assign(**{f"{key} name": names}), key)
            found[noun] = found.pop(f"{key} name").replace("", None).fillna(ids)
            if not found.index.is_unique:
                found = found.groupby(level=0).agg("|".join)
            table.rows = table.rows.drop(columns=column).join(found)
            table.note(f"took the names for {column} from {source.name}")
            table.joined = [*table.joined, source.name]
            waiting += further


def _names(lookup: pd.DataFrame, key: str, noun: str) -> pd.Series | None:
    """Each row's name. In a tree, such as of categories, its ancestors' names follow it, between `|`."""
    parents = [header for header in lookup if says(header, r"(id )?parent\b.*|parent id")]
    others = [header for header in lookup if header not in (key, *parents) and not says(header, f".* {ID}")]
    own = f"({re.escape(words(noun))} |company |display )?"
    labels = [h for kind in ("name", "title", "label", "desc(ription)?", "") for h in others if says(h, own + kind)]
    if not labels and len(others) == 1 and says(key, f"(.* )?{ID}"):
        labels = others
    if not labels and not parents:
        return None
    names = lookup[labels[0] if labels else key]
    lineage = names
    above = lookup[parents[0]] if parents else pd.Series("", lookup.index)
    for _ in range(MOST_LEVELS):
        if above.eq("").all():
            break
        step = aligned(above, pd.DataFrame({"key": lookup[key], "name": names, "above": lookup[parents[0]]}), "key")
        lineage = lineage.mask(step["name"] != "", lineage + "|" + step["name"])
        above = step["above"]
    return lineage
