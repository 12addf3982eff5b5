"""A sparse item-by-item product that keeps each row's largest entries, and never holds the rest."""

import numpy as np
from scipy import sparse

from rulerec.compiling import kernel
from rulerec.shards import map_threads, slices

ROWS_PER_BLOCK = 4096
MOST_ITEMS = 2_000
"""An order or a customer with more items says next to nothing about any two of them, and costs their square."""


def strongest_products(left: sparse.csr_array, right: sparse.csr_array, most: int) -> sparse.csr_array:
    """The `most` largest entries off the diagonal in each row of `left @ right`. Both hold positive numbers.

    A row of `right` with more than `MOST_ITEMS` entries is passed over.
    """
    shape = left.shape[0], right.shape[1]
    columns = np.zeros((shape[0], min(most, shape[1])), np.int32)
    values = np.zeros(columns.shape, np.float32)
    factors = [
        (matrix.indptr.astype(np.uint64), matrix.indices.astype(np.uint32), matrix.data.astype(np.float32))
        for matrix in (left, right)
    ]

    def fill(_: None, rows: slice) -> None:
        _fill_rows(*factors, shape[1], rows.start, rows.stop, columns, values)

    list(map_threads(fill, None, slices(shape[0], ROWS_PER_BLOCK)))
    kept = values > 0
    return sparse.csr_array((values[kept], (np.nonzero(kept)[0], columns[kept])), shape)


@kernel()
def _fill_rows(
    left: tuple, right: tuple, width: int, first: int, last: int, columns: np.ndarray, values: np.ndarray
) -> None:
    left_starts, left_columns, left_values = left
    right_starts, right_columns, right_values = right
    sums = np.zeros(width, np.float32)
    reached = np.zeros(width + 1, np.uint32)
    for row in range(first, last):
        size = 0
        for at in range(left_starts[row], left_starts[row + 1]):
            begin = right_starts[left_columns[at]]
            end = right_starts[left_columns[at] + 1]
            for entry in range(begin, end if end - begin <= MOST_ITEMS else begin):
                column = right_columns[entry]
                reached[size] = column
                size += sums[column] == 0
                sums[column] += left_values[at] * right_values[entry]
        sums[row] = 0

        for column in reached[:size]:  # an insertion sort that keeps the largest; of equal sums the first wins
            place = values.shape[1] - 1
            if sums[column] > values[row, place]:
                while place and values[row, place - 1] < sums[column]:
                    values[row, place] = values[row, place - 1]
                    columns[row, place] = columns[row, place - 1]
                    place -= 1
                values[row, place] = sums[column]
                columns[row, place] = column
            sums[column] = 0
