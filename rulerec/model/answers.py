"""Lays ranked lists out as the columns that users get, for one request or for a batch."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from rulerec.data.histories import Histories
from rulerec.model.lists import Listed
from rulerec.model.queries import PageRequest, Request

if TYPE_CHECKING:
    from rulerec.model.recommender import Recommender

PAGE_COLUMNS = ("rank", "item_id", "title", "score", "reason", "kind", "evidence")


def answer(model: "Recommender", requests: Sequence[Request | PageRequest]) -> list[list[dict[str, Any]]]:
    """See `Recommender.answer`."""
    batches: dict[Hashable, list[int]] = defaultdict(list)
    for number, request in enumerate(requests):
        batches[request.options].append(number)
    answers: list[list[dict[str, Any]]] = [[] for _ in requests]
    for numbers in batches.values():
        batch: list[Any] = [requests[number] for number in numbers]
        owners, columns = (of_pages if isinstance(batch[0], PageRequest) else _of_lists)(model, batch)
        for owner, *cells in zip(owners.tolist(), *(column.tolist() for column in columns.values()), strict=True):
            answers[numbers[owner]].append(dict(zip(columns, cells, strict=True)))
    return answers


def _of_lists(model: "Recommender", requests: list[Request]) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """For requests with equal options: which of them each listed item answers, and the columns."""
    user_ids = [request.user_ids for request in requests]
    histories = Histories.stacked([request.histories for request in requests])
    batch = replace(requests[0], user_ids=np.concatenate(user_ids), histories=histories)
    ranked = model.lists(batch)
    owners = np.repeat(np.arange(len(requests)), [*map(len, user_ids)])
    return owners[np.nonzero(ranked.items >= 0)[0]], list_columns(model, batch, ranked)


def of_pages(model: "Recommender", requests: list[PageRequest]) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """As `_of_lists`."""
    _, pages, filters, fill, fallback = requests[0]
    if fallback:
        owners, columns = _of_lists(model, [fallback] * len(requests))
        columns["kind"], columns["evidence"] = np.array([[pages[0]], ["popular"]], object).repeat(len(owners), 1)
        kept = slice(None if fill else 0)
        return owners[kept], {name: columns[name][kept] for name in PAGE_COLUMNS}
    items = np.array([request.item for request in requests])
    lists = model.pages(filters, fill).of(items, pages, filters.k).values()
    # The lists take turns, since their scores are on scales of their own.
    others, scores, reasons, evidence = (
        np.dstack(columns).reshape(len(items), -1) for columns in zip(*(own[:4] for own in lists), strict=True)
    )
    is_listed = (others >= 0) & (fill | (evidence != "popular"))
    is_listed &= is_listed.cumsum(axis=1) <= filters.k
    owners, turns = np.nonzero(is_listed)
    return owners, {
        "rank": is_listed.cumsum(axis=1)[is_listed],
        "item_id": model.items.ids[others[is_listed]],
        "title": model.titles[others[is_listed]],
        "score": scores[is_listed],
        "reason": reasons[is_listed],
        "kind": np.array(pages, object)[turns % len(pages)],
        "evidence": evidence[is_listed],
    }


def list_columns(model: "Recommender", request: Request, ranked: Listed) -> dict[str, np.ndarray]:
    rows, places = np.nonzero(ranked.items >= 0)
    items = ranked.items[rows, places]
    columns = {
        "user_id": request.user_ids[rows],
        "rank": places + 1,
        "item_id": model.items.ids[items],
        "title": model.titles[items],
        "score": ranked.scores[rows, places],
    }
    if request.reasons:
        columns["reason"] = ranked.reasons[rows, places]
    if (groups := model.groups(request)) is not None:
        columns |= {"group": groups[rows], "model_id": np.full(len(rows), model.model_id, object)}
    return columns


def as_frame(columns: Mapping[str, np.ndarray]) -> pd.DataFrame:
    texts = {name: pd.array(cells, dtype="str") for name, cells in columns.items() if cells.dtype == object}
    return pd.DataFrame({**columns, **texts})
