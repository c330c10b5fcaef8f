"""The compiled vector operations against NumPy."""

import numba
import numpy as np
import pytest

from theorycheck.kernels import lanes
from theorycheck.kernels.simd import (
    LANES,
    above,
    aligned,
    exp,
    greater,
    largest,
    lesser,
    load,
    padded,
    root,
    splat,
    store,
    summed,
)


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


def exponentiate(x):
    store(x, (0,), exp(load(x, (0,))))
    return summed(load(x, (0,)))


def test_the_exponential_is_accurate_to_rounding():
    x = np.array([0, -1e-9, -0.3, -0.35, -1, -40, -700, -np.inf])
    expected = np.exp(x)
    assert numba.njit(exponentiate)(x) == pytest.approx(expected.sum(), rel=1e-15)
    np.testing.assert_allclose(x, expected, rtol=1e-15)


def choose_by_words(words, table, values, out):
    x, y, three = lanes.load(words, 0), lanes.load(words, 1), np.uint64(3)
    word = ((x + y) ^ (x << three)) | (y >> three)
    first, second = lanes.gather(values, word & three), lanes.lookup(table, 1, x & three)
    lanes.store(out, 0, above(word, y, first, 2 * greater(first, second)))


@pytest.mark.parametrize("shape", [(), (lanes.GROUP,)], ids=["one trial", "a group"])
def test_trials_as_lanes_match_numpy(shape):
    rng = np.random.default_rng(0)
    data = rng.integers(2**64, size=(2, *shape), dtype=np.uint64), rng.random((2, 4)), rng.random((4, *shape))
    compiled, plain = np.zeros((2, 1, *shape))
    numba.njit(choose_by_words)(*data, compiled)
    with np.errstate(over="ignore"):
        choose_by_words(*data, plain)
    np.testing.assert_array_equal(compiled, plain)


def test_aligned_tables_start_on_a_cache_line():
    assert all(aligned((n, 3), np.uint64).ctypes.data % 64 == 0 for n in range(1, 9))


def test_bounds_checks_cover_the_last_lane():
    with pytest.raises(IndexError):
        numba.njit(every_operation, boundscheck=True)(np.ones((2, 11)), np.zeros((4, LANES)), 4)


def test_padding():
    assert [padded(n) for n in (1, 8, 9)] == [8, 8, 16]
