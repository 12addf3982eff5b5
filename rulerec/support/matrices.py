"""Lookups and the largest entries of matrices, where NumPy's and SciPy's own are too slow."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from rulerec.support.compiling import kernel


class Rows(NamedTuple):
    """A CSR matrix for kernels. Unsigned indices spare them a check for negative ones."""

    starts: np.ndarray
    columns: np.ndarray
    values: np.ndarray


class Lists(NamedTuple):
    """Rows by ranks. A list that runs out of items ends in -1."""

    items: np.ndarray
    scores: np.ndarray

    @classmethod
    def empty(cls, n_rows: int, k: int) -> "Lists":
        return cls(np.full((n_rows, k), -1, np.int32), np.full((n_rows, k), -np.inf, np.float32))


def as_rows(matrix: sparse.csr_array) -> Rows:
    columns = matrix.indices.astype(np.int32, copy=False).view(np.uint32)
    return Rows(matrix.indptr.astype(np.uint32), columns, matrix.data.astype(np.float32, copy=False))


def top_k(scores: np.ndarray, k: int) -> Lists:
    """The columns of the `k` highest finite scores of each row. Of equal scores the first wins."""
    lists = Lists.empty(len(scores), k)
    _fill_top(np.ascontiguousarray(scores, np.float32), *lists)
    return lists


def top_entries(matrix: sparse.csr_array, k: int) -> Lists:
    """As `top_k`, of the stored entries alone. Entries in one place are added up first."""
    lists = Lists.empty(matrix.shape[0], k)
    _fill_top_entries(as_rows(matrix), np.zeros(matrix.shape[1], np.float32), *lists)
    return lists


def strongest_products(left: sparse.csr_array, right: sparse.csr_array, most: int) -> sparse.csr_array:
    """The `most` largest entries off the diagonal in each row of `left @ right`. Both hold positive numbers."""
    blocks = []
    for first in range(0, left.shape[0], 512):
        columns, values = top_entries(left[first : first + 512] @ right, most + 1)
        is_kept = (columns >= 0) & (columns != first + np.arange(len(columns))[:, None])
        is_kept &= is_kept.cumsum(axis=1) <= most
        places = np.nonzero(is_kept)[0].astype(np.int32), columns[is_kept]
        blocks.append(sparse.csr_array((values[is_kept], places), (len(columns), right.shape[1])))
    return sparse.vstack(blocks, format="csr")


def padded(matrix: sparse.csr_array) -> np.ndarray:
    """Each row's stored columns, and then -1 up to the length of the longest row."""
    sizes = np.diff(matrix.indptr)
    columns = np.full((len(sizes), sizes.max(initial=0)), -1, np.int32)
    columns[np.arange(columns.shape[1]) < sizes[:, None]] = matrix.indices
    return columns


def distinct(items: np.ndarray) -> np.ndarray:
    """Each row without its repeats, sorted. -1 is padding, which comes last and is no wider than it must be."""
    items = np.sort(items, axis=1)
    items[:, 1:][items[:, 1:] == items[:, :-1]] = -1
    width = max((items >= 0).sum(axis=1).max(initial=0), 1)
    return np.sort(items.astype(np.uint32), axis=1)[:, :width].astype(np.int32)


def entries(matrix: sparse.csr_array, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """`matrix[rows, columns]`, with `rows` and `columns` broadcast together. A column of -1 gives 0."""
    if not matrix.has_sorted_indices:
        matrix = matrix.sorted_indices()
    found = places(matrix, rows, columns)
    return np.where(found < 0, 0, matrix.data[found]) if matrix.nnz else np.zeros(found.shape, matrix.dtype)


def marked(matrix: sparse.csr_array, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Whether each of `rows` has an entry in `columns`, which is one list for all rows or has a list for each."""
    if not matrix.nnz:
        return np.zeros((len(rows), columns.shape[-1]), bool)
    if columns.ndim == 1 and matrix.shape[1] < 16 * len(columns):  # whole rows then cost less than lookups
        return _marks(as_rows(matrix), np.array(rows, np.int64), matrix.shape[1]).take(columns, axis=1)
    return entries(matrix, rows[:, None], columns) != 0


def places(matrix: sparse.csr_array, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Where the `data` of a matrix with sorted indices has each of those entries, or -1."""
    rows, columns = np.broadcast_arrays(rows, columns)
    found = _find(as_rows(matrix), *(np.array(part, np.int64).ravel() for part in (rows, columns)))
    return found.reshape(rows.shape)


@kernel(_nrt=False)
def insert(items: np.ndarray, best: np.ndarray, item: int, score: float) -> None:
    """Put an item that beats the last of a list in its place."""
    one = np.uint64(1)
    place = np.uint64(len(items)) - one
    while place and best[place - one] < score:
        best[place] = best[place - one]
        items[place] = items[place - one]
        place -= one
    best[place] = score
    items[place] = item


@kernel()
def _marks(matrix: Rows, rows: np.ndarray, width: int) -> np.ndarray:
    marks = np.zeros((len(rows), width), np.bool_)
    for at, row in enumerate(rows):
        for entry in range(matrix.starts[row], matrix.starts[row + 1]):
            marks[at, matrix.columns[entry]] = matrix.values[entry] != 0
    return marks


@kernel()
def _find(matrix: Rows, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    found = np.empty_like(rows)
    for at, row in enumerate(rows):
        low = np.int64(matrix.starts[row])
        end = high = np.int64(matrix.starts[row + 1])
        while low < high:
            middle = (low + high) >> 1
            if matrix.columns[middle] < columns[at]:
                low = middle + 1
            else:
                high = middle
        found[at] = low if low < end and matrix.columns[low] == columns[at] else -1
    return found


@kernel()
def _fill_top(scores: np.ndarray, items: np.ndarray, best: np.ndarray) -> None:
    for row in range(len(scores)):
        floor = best[row, -1]
        for start in range(0, scores.shape[1], 64):
            run = scores[row, start : start + 64]
            contenders = 0
            for at in range(len(run)):  # vectorised, and most runs end here
                contenders += run[at] > floor
            for at in range(len(run) if contenders else 0):
                if run[at] > floor:
                    insert(items[row], best[row], start + at, run[at])
                    floor = best[row, -1]


@kernel()
def _fill_top_entries(matrix: Rows, sums: np.ndarray, items: np.ndarray, best: np.ndarray) -> None:
    for row in range(len(items)):
        for at in range(matrix.starts[row], matrix.starts[row + 1]):
            sums[matrix.columns[at]] += matrix.values[at]
        for column in matrix.columns[matrix.starts[row] : matrix.starts[row + 1]]:
            if sums[column] and sums[column] > best[row, -1]:
                insert(items[row], best[row], np.int64(column), sums[column])
            sums[column] = 0
