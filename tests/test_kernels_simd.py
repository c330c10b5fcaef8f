"""The compiled vector operations against NumPy."""

import numba
import numpy as np
import pytest

from theorycheck.kernels.simd import LANES, above, greater, largest, lesser, load, padded, root, splat, store


def every_operation(data, out, start):
    x, y = load(data, (0, start)), load(data, (1, start))
    store(out, (0, 0), (x + y) * (x - 2) / (3.0 * y))
    store(out, (1, 0), root(x) + splat(largest(y)))
    store(out, (2, 0), lesser(x, y) - greater(x, 0.5))
    store(out, (3, 0), above(x, y, x, -1.0))


@pytest.mark.parametrize("function", [every_operation, numba.njit(every_operation)], ids=["plain", "jitted"])
def test_operations_match_numpy(function):
    data, out = np.random.default_rng(0).random((2, 11)), np.zeros((4, LANES))
    function(data, out, 3)
    x, y = data[:, 3:]
    expected = [
        (x + y) * (x - 2) / (3 * y),
        np.sqrt(x) + y.max(),
        np.minimum(x, y) - np.maximum(x, 0.5),
        np.where(x > y, x, -1),
    ]
    np.testing.assert_array_equal(out, expected)


def test_bounds_checks_cover_the_last_lane():
    with pytest.raises(IndexError):
        numba.njit(every_operation, boundscheck=True)(np.ones((2, 11)), np.zeros((4, LANES)), 4)


def test_padding():
    assert [padded(n) for n in (1, 8, 9)] == [8, 8, 16]
