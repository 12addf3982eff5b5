import numpy as np
import pytest
from scipy import sparse

from rulerec.support.matrices import strongest_products, top_k


@pytest.mark.parametrize("most", [1, 7, 30, 100])
@pytest.mark.parametrize("spacing", [1, 1 / 64])
@pytest.mark.parametrize("size", [60, 600])
def test_each_row_keeps_its_largest_products_despite_ties(most, spacing, size):
    shape = size, size
    rng = np.random.default_rng(most)
    left, right = ((rng.random(shape) < 9 / size) * (1 + spacing * rng.integers(3, size=shape)) for _ in range(2))
    products = left @ right
    np.fill_diagonal(products, 0)
    found = strongest_products(sparse.csr_array(left), sparse.csr_array(right), most).toarray()
    np.testing.assert_array_equal(found[found > 0], products[found > 0])
    np.testing.assert_array_equal(np.sort(found)[:, -most:], np.sort(products)[:, -most:])
    assert np.count_nonzero(found, axis=1).max() <= most


@pytest.mark.parametrize("k", [1, 10, 64, 65, 150, 300])
def test_top_k_equals_a_stable_sort_despite_ties_and_barred_items(k):
    rng = np.random.default_rng(k)
    scores = rng.integers(-20, 20, (30, 200)).astype(np.float32)
    scores[rng.random(scores.shape) < np.linspace(0, 1, 30)[:, None]] = -np.inf
    order = np.argsort(-scores, axis=1, kind="stable")[:, :k]
    expected = np.where(np.isfinite(np.take_along_axis(scores, order, axis=1)), order, -1)
    np.testing.assert_array_equal(top_k(scores, k).items[:, :200], expected)
