"""The trained object. It owns ids, filters and the policy for unknown ids; the models below it see only integers."""

from collections.abc import Iterable
from dataclasses import replace
from numbers import Integral
from pathlib import Path
from typing import Literal, Self

import numpy as np
import pandas as pd

from rulerec.data.cells import as_text
from rulerec.data.histories import Histories
from rulerec.data.tables import Table
from rulerec.data.vocabulary import Vocabulary
from rulerec.errors import InputError
from rulerec.model.explanation import Explanation
from rulerec.model.facts import Facts
from rulerec.model.lists import long_form, ranked_lists
from rulerec.model.ranking import Ranker
from rulerec.model.reasons import contributions_to, reasons_for
from rulerec.model.scorer import Scorer
from rulerec.model.similar import Similarity
from rulerec.model.storage import load_model, save_model
from rulerec.settings import Settings
from rulerec.training.new_items import expected_sizes

Id = str | int
Ids = Iterable[Id] | Id
Unknown = Literal["error", "fallback"]


class Recommender:
    _similarity: Similarity | None

    def __init__(self, facts: Facts, scorer: Scorer, settings: Settings, timed: bool) -> None:
        self.settings, self.timed = settings, timed
        self.users = Vocabulary(facts.users["user_id"], "user")
        self._adopt(facts, scorer)

    def recommend(
        self,
        users: Ids | None = None,
        k: int = 10,
        items: Ids | None = None,
        exclude: Ids | None = None,
        *,
        history: Ids | None = None,
        repeats: bool | None = None,
        unknown: Unknown = "error",
        reasons: bool = True,
    ) -> pd.DataFrame:
        """The top `k` for known `users`, for a visitor's `history` (oldest first), or with neither, for every user.

        `items` allows and `exclude` blocks items before the top is taken. `repeats` admits items already bought.
        With `unknown="fallback"`, an unknown user gets popular items and an unknown item is passed over.
        """
        ids, histories = self._askers(users, history, unknown)
        repeats = self.settings.recommend.repeats if repeats is None else repeats
        ranker = Ranker(self.scorer, self._length(k), self._allowed(items, exclude, unknown), repeats)
        return self.named(ranked_lists(ranker, histories, reasons).rows, ids)

    def similar(self, item: Id, k: int = 10, items: Ids | None = None, exclude: Ids | None = None) -> pd.DataFrame:
        """The items most related to one item, with reasons. With mined rules, only items that a rule leads to."""
        if self.scorer.rules is None or self.scorer.rules.table.empty:
            lists = self.recommend(history=[item], k=k, items=items, exclude=exclude, repeats=False)
            return lists.drop(columns="user_id").assign(
                reason="The model ranks it high for someone with only that item."
            )
        self._similarity = self._similarity or Similarity(self.scorer)
        allowed = self._allowed(items, exclude, "error")
        found = self._similarity.rank(self.items.require([as_text(item)])[0], self._length(k), allowed)
        return self.named(long_form(*found), np.array([None])).drop(columns="user_id")

    def explain(
        self, user: Id | None, item: Id, *, history: Ids | None = None, unknown: Unknown = "error"
    ) -> Explanation:
        """Why any item has its score for a known user or, with `user=None`, for a visitor's `history`."""
        if user is None and history is None:
            raise InputError("Say whom to explain the item for: give a user or a history.")
        ids, asker = self._askers(user, history, unknown)
        if len(ids) != 1:
            raise InputError(f"An explanation is for one user, but {len(ids)} were given.")
        position = self.items.require([as_text(item)])[None]
        base, values = (part[0, 0] for part in self.scorer.parts(asker, position))
        contributions = contributions_to(self.scorer, asker, position.item(), values)
        score, reason = float(base) + sum(c.value for c in contributions), reasons_for(self.scorer, asker, position)[0]
        return Explanation(
            ids[0], as_text(item), self.titles[position.item()], score, float(base), contributions, reason.item()
        )

    def history(self, user: Id) -> pd.DataFrame:
        """What the model knows that a user bought, oldest first: `item_id`, `title`."""
        events = self.scorer.histories.take(self.users.require([as_text(user)]))
        return self.facts.items.iloc[events.items[events.liked]][["item_id", "title"]].reset_index(drop=True)

    def add_items(self, items: pd.DataFrame | Table, links: pd.DataFrame | Table | None = None) -> Self:
        """Take in rows like those of the `items` file. Without `links`, they are linked by their text."""
        if self.scorer.expected_sizes is None:
            raise InputError(
                "This model has no rules that reach new items. It needs mined rules that end in an attribute or a fact."
            )
        facts = self.facts.with_items(items, links, self.settings)
        graph, histories = facts.graph(), replace(self.scorer.histories, n_items=len(facts.items))
        sizes = expected_sizes(graph, histories.popularity)
        self._adopt(facts, replace(self.scorer, graph=graph, histories=histories, expected_sizes=sizes))
        return self

    def save(self, folder: str | Path) -> None:
        save_model(Path(folder), self.facts, self.scorer, self.settings, self.timed)

    @classmethod
    def load(cls, folder: str | Path, device: str = "cpu") -> Self:
        return cls(*load_model(Path(folder), device))

    def named(self, rows: pd.DataFrame, user_ids: np.ndarray) -> pd.DataFrame:
        """Ranked rows in the user's own ids."""
        row, item = rows["row"].to_numpy(), rows["item"].to_numpy()
        texts = {"user_id": user_ids[row], "item_id": self.items.ids[item], "title": self.titles[item]}
        columns = {**rows, **{name: pd.array(values, dtype="str") for name, values in texts.items()}}
        order = ["user_id", "rank", "item_id", "title", "score", "reason"]
        return pd.DataFrame({name: columns[name] for name in order if name in columns})

    def _adopt(self, facts: Facts, scorer: Scorer) -> None:
        self.facts, self.scorer = facts, scorer
        self.items, self.titles = Vocabulary(facts.items["item_id"], "item"), facts.items["title"].to_numpy(object)
        self._similarity = None

    def _askers(self, users: Ids | None, history: Ids | None, unknown: Unknown) -> tuple[np.ndarray, Histories]:
        known = self.scorer.histories
        if history is not None:
            if users is not None:
                raise InputError("Give users or a history, not both.")
            items = pd.unique(_positions(self.items, history, unknown))
            return np.array([None]), Histories.of_visitors([items[items >= 0]], len(self.items))
        if users is None:
            return self.users.ids, known
        ids = pd.unique(np.array(_listed(users), object))
        rows = _positions(self.users, ids, unknown)
        histories = known.take(rows.clip(0))
        return ids, replace(histories.keep(rows[histories.rows] >= 0), users=rows)

    def _allowed(self, items: Ids | None, exclude: Ids | None, unknown: Unknown) -> np.ndarray:
        allowed = np.full(len(self.items) + 1, items is None)  # the spare last entry takes unknown ids
        if items is not None:
            allowed[_positions(self.items, items, unknown)] = True
        if exclude is not None:
            allowed[_positions(self.items, exclude, unknown)] = False
        return allowed[:-1]

    def _length(self, k: int) -> int:
        if not isinstance(k, Integral) or k < 1:
            raise InputError(f"k is {k!r}. It must be a whole number of at least 1.")
        return min(k, len(self.items))


def _listed(ids: Ids) -> list[str]:
    """As text. Pandas makes floats of whole numbers, so 42.0 is the id 42, as it is in a table."""
    return [*map(as_text, ids if isinstance(ids, Iterable) and not isinstance(ids, str) else [ids])]


def _positions(vocabulary: Vocabulary, ids: Ids, unknown: Unknown) -> np.ndarray:
    if unknown not in ("error", "fallback"):
        raise InputError(f'unknown is {unknown!r}. It must be "error" or "fallback".')
    return vocabulary.require(_listed(ids)) if unknown == "error" else vocabulary.find(_listed(ids))
