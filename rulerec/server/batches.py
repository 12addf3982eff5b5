"""Ranks the requests that are waiting as one batch, since most of the time for a single list is fixed cost."""

import asyncio
from collections import defaultdict
from dataclasses import replace
from typing import Any, NamedTuple

import pandas as pd

from rulerec.data.histories import Histories
from rulerec.model.queries import Query
from rulerec.model.recommender import Recommender
from rulerec.server.schemas import RecommendQuery

Rows = list[dict[str, Any]]


class _Options(NamedTuple):
    k: int
    repeats: bool
    reasons: bool


class Batches:
    """Nothing waits for company: a batch is what arrived while the last one was being ranked."""

    def __init__(self, model: Recommender) -> None:
        self.model = model
        self.waiting: dict[_Options, list[tuple[Histories, asyncio.Future[Rows]]]] = defaultdict(list)

    def recommend(self, query: RecommendQuery) -> "asyncio.Future[Rows]":
        """What `Recommender.recommend` gives with `unknown="fallback"`, for a query that filters no items."""
        repeats = self.model.settings.recommend.repeats if query.repeats is None else query.repeats
        options, loop = _Options(query.k, repeats, query.reasons), asyncio.get_running_loop()
        if options not in self.waiting:
            loop.call_soon(self._answer, options)
        self.waiting[options].append((self._history(query), answer := loop.create_future()))
        return answer

    def _history(self, query: RecommendQuery) -> Histories:
        if query.user is not None and (user := self.model.users.find([query.user]))[0] >= 0:
            return self.model.scorer.histories.take(user)
        items = self.model.items.find(dict.fromkeys(query.history or []))
        return Histories.of_visitors([items[items >= 0]], len(self.model.items))

    def _answer(self, options: _Options) -> None:
        batch = [(history, answer) for history, answer in self.waiting.pop(options) if not answer.cancelled()]
        try:
            for (_, answer), rows in zip(batch, self._rank([history for history, _ in batch], options), strict=True):
                answer.set_result(rows)
        except Exception as error:  # or the requests would wait for ever
            for _, answer in batch:
                answer.set_exception(error)

    def _rank(self, askers: list[Histories], options: _Options) -> list[Rows]:
        request = self.model.resolve(Query(history=[], **options._asdict()))
        return self.model.answer([replace(request, histories=asker) for asker in askers])


def records(table: pd.DataFrame) -> Rows:
    """As `to_dict("records")`, in a fraction of the time."""
    columns = {str(name): cells.tolist() for name, cells in table.items()}
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
