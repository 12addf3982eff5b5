"""What a dataset holds, in lines for a person."""

from collections.abc import Iterator

import pandas as pd

from rulerec.data.cells import among, as_text, run_starts
from rulerec.data.dataset import PAIR, Dataset
from rulerec.ingest.readers.shop.order_lines import tally
from rulerec.ingest.readers.tables.table import counted
from rulerec.support.escaping import for_terminal

_EXTRAS = {"timestamp": "timestamps", "position": "positions", "order_id": "orders", "rating": "ratings"}
SAMPLES = 5
_SHOWN = ("order_id", "position", "quantity", "rating", "split")


def describe(dataset: Dataset) -> list[str]:
    """The files read, their contents, and what was dropped and why: headings, each with indented lines."""
    sections = {"Read": dataset.sources, "Found": list(_contents(dataset)), "Dropped or changed": dataset.notes}
    return [line for heading, entries in sections.items() if entries for line in (heading, *map(_indented, entries))]


def sample_purchases(dataset: Dataset) -> list[str]:
    """A few purchases as they were read. They name customers, so they are for the terminal and not for the report."""
    rows = dataset.interactions
    lines = ["Purchases, as read"]
    shown = rows[:: max(1, len(rows) // SAMPLES)][:SAMPLES]
    for row in shown.merge(dataset.items[["item_id", "title"]]).to_dict("records"):
        facts = [f'{row["user_id"]} bought {row["item_id"]} "{row["title"]:.60}"'.removesuffix(' ""')]
        if "timestamp" in row:
            facts.append(f"{pd.Timestamp(row['timestamp'], unit='s'):%Y-%m-%d %H:%M} UTC")
        facts += [f"{column.removesuffix('_id')} {text}" for column in _SHOWN if (text := as_text(row.get(column)))]
        lines.append(_indented(", ".join(facts)))
    return lines


def _indented(text: str) -> str:
    return f"  {for_terminal(' '.join(text.split()))}"


def _contents(dataset: Dataset) -> Iterator[str]:
    rows, items, browsing = dataset.interactions, dataset.items, dataset.browsing
    users = rows[run_starts(rows, ["user_id"])]
    guests = sum(users.get("guest", ()))
    buyers = counted(len(users) - guests, "user") + (f" and {counted(guests, 'guest')}" if guests else "")
    extras = " and ".join(name for column, name in _EXTRAS.items() if column in rows)
    yield f"{counted(len(rows), 'interaction')} of {buyers}" + (extras and f", with {extras}")
    if repeats := (~run_starts(rows, PAIR)).sum():
        yield f"{counted(repeats, 'repeat')} of an item that the user had bought before"
    if len(dataset.dislikes):
        yield counted(len(dataset.dislikes), "dislike")
    if len(browsers := browsing["user_id"].drop_duplicates()):
        idle = (~among(browsers, users["user_id"])).sum()
        who = f"{counted(len(browsers), 'user')}, of whom {idle:,} bought nothing"
        yield f"browsing: {tally(browsing['kind'])}, by {who}"
    if "split" in rows:
        yield f"split: {tally(rows['split'])}"
    catalogue = f"{rows['item_id'].nunique():,} with interactions, {items['title'].ne('').sum():,} with a title"
    yield f"{counted(len(items), 'item')}: {catalogue}, {(~items['available']).sum():,} not on sale"
    for owner, attributes in (("item", dataset.item_attributes), ("user", dataset.user_attributes)):
        for attribute, values in attributes.groupby("attribute"):
            kinds = counted(values["value"].nunique(), "bin" if values["number"].count() else "value")
            yield f"{attribute}: {kinds} on {counted(values[f'{owner}_id'].nunique(), owner)}"
    if len(dataset.associations):
        yield f"associations: {tally(dataset.associations['type'])}"
    if len(dataset.triples) or len(dataset.names):
        size = (
            f"{counted(len(dataset.triples), 'triple')} of {counted(dataset.triples['relation'].nunique(), 'relation')}"
        )
        yield f"graph: {size}; entities with a name: {dataset.names['entity_id'].nunique():,}"
    if len(dataset.links):
        yield f"given links: {dataset.links['item_id'].nunique():,} of {counted(len(items), 'item')}"
