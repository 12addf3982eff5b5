from dataclasses import replace
from functools import cache

import pandas as pd
import pytest

from rulerec import Dataset
from rulerec.ingest.linking import link_items
from rulerec.settings.method import LinkingSettings


@cache
def _empty():
    return Dataset.from_frames(None, items=pd.DataFrame({"item_id": ["0"]}))


def _dataset(items, names=(), triples=(), links=None):
    """An item is a title or a dict of columns; its id is its position. A name is a label or (entity, label)."""
    rows = [{"title": item} if isinstance(item, str) else item for item in items]
    table = pd.DataFrame(rows).assign(item_id=[str(number) for number in range(len(rows))])
    table = table.reindex(columns=table.columns.union(["description"])).astype("str").fillna("")
    attributes = table.drop(columns=["title", "description"]).melt("item_id", var_name="attribute")
    named = [(f"e:{name}", name) if isinstance(name, str) else name for name in names]
    return replace(
        _empty(),
        items=table[["item_id", "title", "description"]],
        item_attributes=attributes[attributes["value"] != ""].assign(number=float("nan")),
        names=pd.DataFrame(named, columns=["entity_id", "label"], dtype="str"),
        triples=pd.DataFrame(list(triples), columns=["head", "relation", "tail"], dtype="str"),
        links=pd.DataFrame(links).assign(kind="same", field="") if links else _empty().links,
    )


@pytest.fixture
def dataset():
    return _dataset


@pytest.fixture
def linked():
    """The links of the first item, as {entity: kind}."""

    def link(*arguments, **settings):
        links = link_items(_dataset(*arguments), LinkingSettings(**settings)).query("item_id == '0'")
        return dict(zip(links["entity_id"].str.removeprefix("e:"), links["kind"], strict=True))

    return link


@pytest.fixture
def works():
    """Enough titles that are names for the catalogue to count as one of named works."""
    return [f"{first} {last}" for first in ("Quiet", "Late", "Bitter", "Last", "Open") for last in _NOUNS]


_NOUNS = ("Harbour", "Winter", "Letter", "Garden", "Station")
