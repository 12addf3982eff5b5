"""Ranks the waiting requests as one batch, since most of the time for a single list is fixed cost."""

import asyncio
from typing import Any

from rulerec.model.queries import PageRequest, Request
from rulerec.model.recommender import Recommender

Records = list[dict[str, Any]]
QUIET_TURNS = 3
"""A batch starts after this many turns of the event loop with no new request.

A request needs that many to get from its socket to the batch, and an idle turn takes microseconds.
"""
FULL_BATCH = 64


class Batches:
    """No request waits for a timer: a batch is what arrived while the last one was being ranked."""

    def __init__(self, model: Recommender) -> None:
        self.model = model
        self.waiting: dict[asyncio.Future[Records], Request | PageRequest] = {}

    def answer(self, request: Request | PageRequest) -> "asyncio.Future[Records]":
        loop = asyncio.get_running_loop()
        if not self.waiting:
            loop.call_soon(self._gather, 0, QUIET_TURNS)
        answer: asyncio.Future[Records] = loop.create_future()
        self.waiting[answer] = request
        return answer

    def _gather(self, seen: int, turns_left: int) -> None:
        """Let the requests that have arrived, and are still being read, join the batch."""
        turns_left = QUIET_TURNS if len(self.waiting) > seen else turns_left - 1
        if turns_left and len(self.waiting) < FULL_BATCH:
            asyncio.get_running_loop().call_soon(self._gather, len(self.waiting), turns_left)
        else:
            self._answer_all()

    def _answer_all(self) -> None:
        batch = {answer: request for answer, request in self.waiting.items() if not answer.cancelled()}
        self.waiting = {}
        try:
            lists = self.model.answer([*batch.values()])
        except Exception as error:  # or the requests would wait for ever
            for answer in batch:
                answer.set_exception(error)
        else:
            for answer, rows in zip(batch, lists, strict=True):
                answer.set_result(rows)
