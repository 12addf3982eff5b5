"""What a dataset holds, in lines for a person."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from rulerec.data.cells import among, as_text, coded
from rulerec.data.dataset import Dataset
from rulerec.ingest.readers.shop.order_lines import tally
from rulerec.ingest.readers.tables.table import counted
from rulerec.support.escaping import for_terminal

_EXTRAS = {"timestamp": "timestamps", "position": "positions", "order_id": "orders", "rating": "ratings"}


def describe(dataset: Dataset) -> list[str]:
    """The files read, their contents, and what was dropped and why: headings, each with indented lines."""
    sections = {"Read": dataset.sources, "Found": list(_contents(dataset)), "Dropped or changed": dataset.notes}
    lines = []
    for heading, entries in sections.items():
        if entries:
            lines += [heading, *(f"  {for_terminal(' '.join(entry.split()))}" for entry in entries)]
    return lines


def sample_purchases(dataset: Dataset, count: int = 5) -> list[str]:
    """A few purchases as they were read. They name customers, so they are for the terminal and not for the report."""
    rows = dataset.interactions
    rows = rows.iloc[np.unique(np.linspace(0, len(rows) - 1, min(count, len(rows)), dtype=int))]
    lines = ["Purchases, as read"]
    for row in rows.merge(dataset.items[["item_id", "title"]]).to_dict("records"):
        facts = [f"{row['user_id']} bought {row['item_id']}" + (f' "{row["title"][:60]}"' if row["title"] else "")]
        if "timestamp" in row:
            facts.append(f"{pd.Timestamp(row['timestamp'], unit='s'):%Y-%m-%d %H:%M} UTC")
        for column in ("order_id", "position", "quantity", "rating", "split"):
            if text := as_text(row.get(column)):
                facts.append(f"{column.removesuffix('_id')} {text}")
        lines.append(f"  {for_terminal(' '.join(', '.join(facts).split()))}")
    return lines


def _contents(dataset: Dataset) -> Iterator[str]:
    rows = dataset.interactions
    users, bought = coded(rows["user_id"]), coded(rows["item_id"])
    items = dataset.items
    triples = dataset.triples
    guests = rows["guest"] if "guest" in rows else pd.Series(False, index=rows.index)
    buyers = counted(users[~guests].nunique(), "user")
    if guests.any():
        buyers += f" and {counted(users[guests].nunique(), 'guest')}"
    extras = " and ".join(name for column, name in _EXTRAS.items() if column in rows)
    yield f"{counted(len(rows), 'interaction')} of {buyers}" + (f", with {extras}" if extras else "")
    pairs = users.cat.codes.to_numpy(np.int64) * len(bought.cat.categories) + bought.cat.codes.to_numpy()
    if repeats := int((np.diff(np.sort(pairs)) == 0).sum()):
        yield f"{counted(repeats, 'repeat')} of an item that the user had bought before"
    if len(dataset.dislikes):
        yield counted(len(dataset.dislikes), "dislike")
    if len(browsing := dataset.browsing):
        browsers = browsing["user_id"].drop_duplicates()
        who = f"{counted(len(browsers), 'user')}, of whom {(~among(browsers, rows['user_id'])).sum():,} bought nothing"
        yield f"browsing: {tally(browsing['kind'])}, by {who}"
    if "split" in rows:
        yield f"split: {tally(rows['split'])}"
    catalogue = f"{len(bought.cat.categories):,} with interactions, {items['title'].ne('').sum():,} with a title"
    if withdrawn := (~items["available"]).sum():
        catalogue += f", {withdrawn:,} not on sale"
    yield f"{counted(len(items), 'item')}: {catalogue}"
    for owner, attributes in (("item", dataset.item_attributes), ("user", dataset.user_attributes)):
        for attribute, values in attributes.groupby("attribute"):
            kinds = counted(values["value"].nunique(), "bin" if values["number"].notna().any() else "value")
            yield f"{attribute}: {kinds} on {counted(values[f'{owner}_id'].nunique(), owner)}"
    if len(dataset.associations):
        yield f"associations: {tally(dataset.associations['type'])}"
    if len(triples) or len(dataset.names):
        relations = counted(triples["relation"].nunique(), "relation")
        named = dataset.names["entity_id"].nunique()
        yield f"graph: {counted(len(triples), 'triple')} of {relations}; entities with a name: {named:,}"
    if len(dataset.links):
        yield f"given links: {dataset.links['item_id'].nunique():,} of {counted(len(items), 'item')}"
