"""What a model keeps of its dataset: enough to name things, to count its events again and to take in more."""

import json
from dataclasses import dataclass, field, fields
from functools import cached_property
from pathlib import Path
from typing import Self

import pandas as pd

from rulerec.backbones.frozen import BackboneInputs
from rulerec.data.dataset import Dataset, Facts
from rulerec.data.events import Timeline, no_browsing_events
from rulerec.data.histories import Histories
from rulerec.data.serialising import load_table, save_table
from rulerec.data.vocabulary import Vocabulary


@dataclass(frozen=True, kw_only=True)
class ShopData(Facts):
    """A dataset whose customers and items are numbered, as a model needs them to answer at once."""

    users: pd.DataFrame
    """`user_id`, `guest`. A user's or an item's row number never changes, since the backbone is indexed by it."""
    events: pd.DataFrame
    """As `events_of` gives them."""
    inferred: pd.DataFrame
    browsing: pd.DataFrame = field(default_factory=no_browsing_events)
    """As `browsing_of` gives it."""
    updated_from: str = ""
    """If `rulerec update` made this model from one in another folder, the checksum of that one's manifest."""

    @classmethod
    def of(
        cls,
        facts: Facts,
        customers: pd.DataFrame,
        events: pd.DataFrame,
        browsing: pd.DataFrame,
        inferred: pd.DataFrame | None,
    ) -> Self:
        """Rows marked test are never kept."""
        if inferred is None:
            inferred = facts.associations[:0].assign(score=1.0)
        return cls(
            **facts.facts() | {"returns": _without_test_rows(facts.returns)},
            users=customers,
            events=_without_test_rows(events),
            browsing=_without_test_rows(browsing),
            inferred=inferred[[*facts.associations, "score"]],
        )

    def dataset(self) -> Dataset:
        """The same rows with their ids."""
        rows = self._with_ids(self.events)
        unused = ["liked", "order"]
        unused += [name for name in ("rating", "guest") if not rows[name].any()]
        return Dataset(
            **self.facts(),
            interactions=rows[rows["liked"]].drop(columns=unused),
            dislikes=rows[~rows["liked"]].drop(columns=unused),
            browsing=self._with_ids(self.browsing).drop(columns="guest").astype({"kind": "str"}),
            user_attributes=self.no_user_attributes,
        )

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
        tables = {part.name: getattr(self, part.name) for part in fields(self)}
        tables["not_products"] = pd.DataFrame({"item_id": self.not_products}, dtype="str")
        texts = {name: tables.pop(name) for name in ("conventions", "updated_from")}
        (folder / "reading.json").write_text(json.dumps(texts))
        for name, table in tables.items():
            save_table(table, folder / f"{name}.parquet")

    @classmethod
    def load(cls, folder: Path) -> Self:
        """What an older model has no file for keeps its default."""
        paths = (folder / f"{part.name}.parquet" for part in fields(cls))
        tables = {path.stem: load_table(path) for path in paths if path.exists()}
        tables["not_products"] = list(tables["not_products"]["item_id"])
        texts = folder / "reading.json"
        return cls(**tables, **(json.loads(texts.read_bytes()) if texts.exists() else {}))


def _without_test_rows(rows: pd.DataFrame) -> pd.DataFrame:
    if "split" in rows:
        rows = rows[rows["split"] != "test"].drop(columns="split")
    return rows.reset_index(drop=True)
