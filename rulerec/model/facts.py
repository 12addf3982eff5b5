"""What a model keeps of its dataset: enough to name items, to rebuild its backbone and to take in new items."""

from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Self

import pandas as pd

from rulerec.data.additions import tidy_additions
from rulerec.data.attributes import named_bins
from rulerec.data.dataset import Dataset
from rulerec.data.tables import Table
from rulerec.data.vocabulary import Vocabulary
from rulerec.graph.building import build_graph
from rulerec.graph.graph import Graph
from rulerec.linking import link_items
from rulerec.linking.table import link_table
from rulerec.settings import Settings
from rulerec.training.backbone import Catalogue


@dataclass(frozen=True)
class Facts:
    users: pd.DataFrame
    items: pd.DataFrame
    user_attributes: pd.DataFrame
    item_attributes: pd.DataFrame
    associations: pd.DataFrame
    inferred: pd.DataFrame
    triples: pd.DataFrame
    names: pd.DataFrame
    links: pd.DataFrame

    @classmethod
    def of(cls, dataset: Dataset, users: Vocabulary, links: pd.DataFrame | None, inferred: pd.DataFrame | None) -> Self:
        """`links` is None for a model without mined rules, which then keeps no graph."""
        rows = slice(0 if links is None else None)
        return cls(
            users=pd.DataFrame({"user_id": users.ids}, dtype=str),
            items=dataset.items,
            user_attributes=dataset.user_attributes,
            item_attributes=dataset.item_attributes,
            associations=dataset.associations[rows],
            inferred=dataset.associations[:0] if inferred is None else inferred[[*dataset.associations]],
            triples=dataset.triples[rows],
            names=dataset.names[rows],
            links=link_table([]) if links is None else links,
        )

    def catalogue(self, n_items: int, timed: bool) -> Catalogue:
        """What the backbone was built for: the first `n_items`, without those added since."""
        ids = self.items["item_id"][:n_items]
        attributes = self.item_attributes[self.item_attributes["item_id"].isin(ids)]
        users = Vocabulary(self.users["user_id"], "user")
        return Catalogue(users, Vocabulary(ids, "item"), self.user_attributes, attributes, timed)

    def with_items(self, items: pd.DataFrame | Table, links: pd.DataFrame | Table | None, settings: Settings) -> Self:
        added = tidy_additions(self._dataset(), items, links, settings.data)
        attributes = pd.concat([self.item_attributes, added.item_attributes], ignore_index=True)
        measures = attributes.dropna(subset="number")  # a new number may widen its bin, whose name must stay true
        bins = measures.groupby(["attribute", "value"]).ngroup()
        attributes.loc[measures.index, "value"] = named_bins(measures["number"], bins)
        return replace(
            self,
            items=pd.concat([self.items, added.items], ignore_index=True),
            item_attributes=attributes,
            links=pd.concat([self.links, link_items(added, settings.linking)], ignore_index=True),
        )

    def graph(self) -> Graph:
        return build_graph(self._dataset(), self.links, self.inferred)

    def _dataset(self) -> Dataset:
        tables = self.items, self.item_attributes, self.user_attributes, self.associations, self.triples, self.names
        return Dataset(pd.DataFrame(), *tables, self.links)

    def save(self, folder: Path) -> None:
        for table in fields(self):
            getattr(self, table.name).to_parquet(folder / f"{table.name}.parquet", index=False)

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(*(pd.read_parquet(folder / f"{table.name}.parquet") for table in fields(cls)))
