"""The compiled vector operations against NumPy."""

import math
import os
import subprocess
import sys
from fractions import Fraction

import numba
import numpy as np
import pytest

from theorycheck.kernels.linear import policy_values
from theorycheck.kernels.q_learning import GROUP
from theorycheck.kernels.simd import (
    LANES,
    above,
    exp,
    gather,
    greater,
    in_lanes,
    keep_rolled,
    largest,
    lesser,
    load,
    log_ratio,
    lookup,
    padded,
    root,
    splat,
    store,
    summed,
)
from theorycheck.memory import aligned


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


def take_logarithms(x, y):
    store(x, (0,), log_ratio(load(x, (0,)), load(y, (0,))))


@pytest.mark.parametrize("function", [take_logarithms, numba.njit(take_logarithms)], ids=["plain", "jitted"])
def test_the_logarithm_of_a_ratio_is_accurate_to_rounding(function):
    rng = np.random.default_rng(0)
    for spread in np.geomspace(1e-15, 200, 300):
        y = 10 ** rng.uniform(-50, 50, LANES)
        x = y * np.exp(rng.uniform(-spread, spread, LANES))
        ratios = [Fraction(a) / Fraction(b) for a, b in zip(x, y, strict=True)]
        expected = [math.log1p(r - 1) if r > 0.5 else math.log(r) for r in ratios]
        function(x, y)
        np.testing.assert_allclose(x, expected, rtol=1e-15)


def add_up(x):
    total = splat(0.0)
    for row in range(len(x)):
        total = total + load(x, (row, 0))
        keep_rolled()
    return summed(total)


def test_a_rolled_loop_takes_every_turn():
    compiled = numba.njit(add_up)
    assert [compiled(np.ones((n, LANES))) for n in range(20)] == [n * LANES for n in range(20)]


def choose_by_words(words, table, values, out):
    x, y, three = in_lanes(words, 1, GROUP)[0], in_lanes(words, 1, GROUP)[1], np.uint64(3)
    word = ((x + y) ^ (x << three)) | (y >> three)
    first, second = gather(in_lanes(values, 1, GROUP), word & three), lookup(table, 1, x & three)
    in_lanes(out, 1, GROUP)[0] = above(word, y, first, 2 * greater(first, second))


@pytest.mark.parametrize("shape", [(), (GROUP,)], ids=["one trial", "a group"])
def test_trials_as_lanes_match_numpy(shape):
    rng = np.random.default_rng(0)
    data = rng.integers(2**64, size=(2, *shape), dtype=np.uint64), rng.random((2, 4)), rng.random((4, *shape))
    compiled, plain = np.zeros((2, 1, *shape))
    numba.njit(choose_by_words)(*data, compiled)
    with np.errstate(over="ignore"):
        choose_by_words(*data, plain)
    np.testing.assert_array_equal(compiled, plain)


@numba.njit
def evaluate_in_lanes(P, r, gamma, pi, W, V, Q):
    model = in_lanes(P, 3, LANES), in_lanes(r, 2, LANES), load(gamma, (0,))
    policy_values(
        *model, in_lanes(pi, 2, LANES), in_lanes(W, 2, LANES), in_lanes(V, 1, LANES), in_lanes(Q, 2, LANES)
    )


def test_a_scalar_kernel_serves_a_model_in_each_lane():
    """The lanes have their zeros in different places, so an entry may be skipped only if it is 0 in all."""
    rng, S, A = np.random.default_rng(0), 5, 3
    P = rng.multinomial(2, np.full(S, 1 / S), (LANES, S, A)) / 2
    pi = rng.multinomial(1, np.full(A, 1 / A), (LANES, S)).astype(float)
    r, gamma = rng.normal(size=(LANES, S, A)), rng.random(LANES)
    V, Q = np.zeros((S, LANES)), np.zeros((S, A, LANES))
    model = (np.moveaxis(x, 0, -1).copy() for x in (P, r, gamma, pi))
    evaluate_in_lanes(*model, np.zeros((S, S, LANES)), V, Q)
    for i in range(LANES):
        chain = np.einsum("sa,saj->sj", pi[i], P[i])
        expected = np.linalg.solve(np.eye(S) - gamma[i] * chain, (pi[i] * r[i]).sum(axis=1))
        np.testing.assert_allclose(V[:, i], expected, atol=1e-12)
        np.testing.assert_allclose(Q[..., i], r[i] + gamma[i] * P[i] @ expected, atol=1e-12)


def test_lanes_also_run_uncompiled():
    """So a kernel can be stepped through in a debugger."""
    code = f"import runpy; runpy.run_path({__file__!r})['test_a_scalar_kernel_serves_a_model_in_each_lane']()"
    subprocess.run([sys.executable, "-c", code], env=os.environ | {"NUMBA_DISABLE_JIT": "1"}, check=True)


def test_bounds_checks_cover_an_array_with_too_few_lanes():
    data = np.zeros((2, GROUP - 1), np.uint64), np.zeros((2, 4)), np.zeros((4, GROUP)), np.zeros((1, GROUP))
    with pytest.raises(IndexError):
        numba.njit(choose_by_words, boundscheck=True)(*data)


def test_aligned_tables_start_on_a_cache_line():
    assert all(aligned((n, 3), np.uint64).ctypes.data % 64 == 0 for n in range(1, 9))


def test_bounds_checks_cover_the_last_lane():
    with pytest.raises(IndexError):
        numba.njit(every_operation, boundscheck=True)(np.ones((2, 11)), np.zeros((4, LANES)), 4)


def test_padding():
    assert [padded(n) for n in (1, 8, 9)] == [8, 8, 16]
