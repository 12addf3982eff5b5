"""What a model keeps of its dataset: enough to name things, to count its events again and to take in more."""

import json
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import pandas as pd

from rulerec.backbones.frozen import BackboneInputs
from rulerec.data.dataset import Dataset
from rulerec.data.events import Timeline, browsing_of, no_browsing_events
from rulerec.data.histories import Histories
from rulerec.data.serialising import load_table, save_table
from rulerec.data.vocabulary import Vocabulary


@dataclass(frozen=True)
class ShopData:
    users: pd.DataFrame
    """`user_id`, `guest`. A user's or an item's row number never changes, since the backbone is indexed by it."""
    items: pd.DataFrame
    events: pd.DataFrame
    """As `events_of` gives them."""
    item_attributes: pd.DataFrame
    associations: pd.DataFrame
    inferred: pd.DataFrame
    triples: pd.DataFrame
    names: pd.DataFrame
    links: pd.DataFrame
    returns: pd.DataFrame
    not_products: pd.DataFrame
    browsing: pd.DataFrame = field(default_factory=no_browsing_events)
    """As `browsing_of` gives it."""
    conventions: dict[str, dict[str, str]] = field(default_factory=dict)
    updated_from: str = ""
    """If `rulerec update` made this model from one in another folder, the checksum of that one's manifest."""

    @classmethod
    def of(
        cls,
        dataset: Dataset,
        customers: pd.DataFrame,
        events: pd.DataFrame,
        links: pd.DataFrame | None,
        inferred: pd.DataFrame | None,
        browsing: pd.DataFrame | None = None,
    ) -> Self:
        """What a model with these `customers` and `events` keeps of `dataset`. Rows marked test are never kept.

        `links` is None for a model without mined rules, which then keeps no graph. `browsing` is the part of the
        dataset's browsing to keep, by default all of it.
        """
        if browsing is None:
            users = Vocabulary(customers["user_id"], "user")
            browsing = browsing_of(dataset, users, Vocabulary(dataset.items["item_id"], "item"))
        rows = slice(0 if links is None else None)
        if inferred is None:
            inferred = dataset.associations[:0].assign(score=1.0)
        return cls(
            users=customers,
            items=dataset.items,
            events=events.reset_index(drop=True),
            item_attributes=dataset.item_attributes,
            associations=dataset.associations[rows],
            inferred=inferred[[*dataset.associations, "score"]],
            triples=dataset.triples[rows],
            names=dataset.names[rows],
            links=dataset.links[:0] if links is None else links,
            returns=_without_test_rows(dataset.returns),
            not_products=pd.DataFrame({"item_id": dataset.not_products}, dtype="str"),
            browsing=_without_test_rows(browsing),
            conventions=dataset.conventions,
        )

    def dataset(self) -> Dataset:
        """The reverse of `of`."""
        rows = self._with_ids(self.events)
        unused = ["liked", "order"]
        unused += [name for name in ("rating", "guest") if not rows[name].any()]
        return Dataset(
            interactions=rows[rows["liked"]].drop(columns=unused),
            items=self.items,
            item_attributes=self.item_attributes,
            user_attributes=self.no_user_attributes,
            associations=self.associations,
            triples=self.triples,
            names=self.names,
            links=self.links,
            dislikes=rows[~rows["liked"]].drop(columns=unused),
            returns=self.returns,
            not_products=list(self.not_products["item_id"]),
            browsing=self._with_ids(self.browsing).drop(columns="guest").astype({"kind": "str"}),
            conventions=self.conventions,
        )

    def facts_of(self, dataset: Dataset) -> Dataset:
        """The `dataset` that it was made of, with no more associations and facts than it keeps."""
        return replace(dataset, associations=self.associations, triples=self.triples, names=self.names)

    def _with_ids(self, rows: pd.DataFrame) -> pd.DataFrame:
        """`rows` with `user_id`, `guest` and `item_id` in place of the numbers `user` and `item`."""
        users = self.users.take(rows["user"]).set_axis(rows.index)
        item_ids = self.items["item_id"].array.take(rows["item"].to_numpy())
        return rows.drop(columns=["user", "item"]).assign(**users, item_id=item_ids)

    @cached_property
    def histories(self) -> Histories:
        return Histories.of_users(self.events, len(self.users), len(self.items), self.browsing)

    @property
    def timeline(self) -> Timeline:
        return Timeline.of(self.events)

    @property
    def no_user_attributes(self) -> pd.DataFrame:
        """An empty table. What a shop knows about its customers is never stored."""
        return self.item_attributes[:0].rename(columns={"item_id": "user_id"})

    def backbone_inputs(
        self, n_users: int, n_items: int, user_attributes: pd.DataFrame | None = None
    ) -> BackboneInputs:
        """What a backbone was built for: the first users and items, without those added since."""
        ids = self.items["item_id"][:n_items]
        return BackboneInputs(
            users=Vocabulary(self.users["user_id"][:n_users], "user"),
            items=Vocabulary(ids, "item"),
            user_attributes=self.no_user_attributes if user_attributes is None else user_attributes,
            item_attributes=self.item_attributes[self.item_attributes["item_id"].isin(ids)],
            timed=self.timeline.ordered,
        )

    def save(self, folder: Path) -> None:
        for name in _TABLES:
            save_table(getattr(self, name), folder / f"{name}.parquet")
        (folder / "reading.json").write_text(json.dumps({name: getattr(self, name) for name in _TEXTS}))

    @classmethod
    def load(cls, folder: Path) -> Self:
        """What an older model has no file for keeps its default."""
        paths = {name: folder / f"{name}.parquet" for name in _TABLES}
        tables = {name: load_table(path) for name, path in paths.items() if path.exists()}
        texts = folder / "reading.json"
        return cls(**tables, **(json.loads(texts.read_bytes()) if texts.exists() else {}))


_TEXTS = ("conventions", "updated_from")
_TABLES = [table.name for table in fields(ShopData) if table.name not in _TEXTS]


def _without_test_rows(rows: pd.DataFrame) -> pd.DataFrame:
    if "split" in rows:
        rows = rows[rows["split"] != "test"].drop(columns="split")
    return rows.reset_index(drop=True)
