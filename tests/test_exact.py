"""Exact replay of ordinary NumPy code: same answer as floats, no rounding, and no silent fall back."""

import functools
import math
from fractions import Fraction
from math import sqrt

import numba
import numpy as np
import pytest
import scipy.special
import scipy.stats

import theorycheck as tc
from theorycheck.errors import NotExact, Undecided
from theorycheck.exact import Exact, exactly, floats_only, roundoff, widen
from theorycheck.validation import floats, is_exact

M = np.array([[0.5, 0.25, 0.25], [0.1, 0.2, 0.7], [0.0, 1.0, 0.0]])
v = np.array([0.3, -1.5, 2.0])
THIRD = 1 / 3


def filled_in_a_loop(M, v):
    out = np.zeros(len(v))
    for i in range(len(v)):
        out[i] = float(v[i]) * 0.1 + max(v[i], 0.0)
    out += 1
    out[0] = 2
    return out / 3


def imports_inside(M, v):
    import numpy as numpy_again
    from scipy.linalg import solve

    return solve(numpy_again.eye(3) - 0.9 * M, v)


def scatter(M, v):
    out = np.empty(2, dtype=float)
    out.fill(0)
    np.add.at(out, [0, 1, 0], v)
    return out


@numba.njit
def jitted(M, v):
    return np.sum(v * 0.1)


@functools.cache
def cached(n):
    return 0.1 * n


def swallows(x):
    try:
        return scipy.special.jv(0, x)
    except:  # noqa: E722
        return x


class Averager:
    def __init__(self, n):
        self.total = np.zeros(n)

    def add(self, x):
        self.total[:] += 0.1 * x
        return self.total


RATIONAL = [
    lambda M, v: Averager(3).add(v),
    lambda M, v: (
        v * sum(1 / k for k in range(1, 30)) + (1 / np.arange(1, 30)).sum() + math.comb(30, 7) / 3**20
    ),
    lambda M, v: v * np.isclose(M[0], 0.25) * np.allclose(M.sum(1), 1) + np.linalg.norm(M, np.inf),
    filled_in_a_loop,
    imports_inside,
    scatter,
    jitted,
    functools.partial(lambda c, M, v: c * v, 0.1),
    lambda M, v: v * cached(3) * THIRD,
    lambda M, v: np.linalg.solve(np.eye(3) - 0.9 * M, v),
    lambda M, v: np.linalg.inv(np.identity(3) - M / 2) @ v,
    lambda M, v: np.linalg.det(M) + np.trace(np.linalg.matrix_power(M, 3)),
    lambda M, v: np.einsum("ij,j->i", M, v) + M.dot(v) + np.tensordot(M, v, 1),
    lambda M, v: np.linalg.norm(v, np.inf) + np.linalg.norm(M, 1, axis=1),
    lambda M, v: np.where(v > 0, v, 0) + np.clip(v, 0, 1) + v.clip(min=0) + np.maximum(v, 0.5),
    lambda M, v: M.max() + M.min(axis=1, keepdims=True) + np.ptp(v) + np.abs(M).sum((0, 1)),
    lambda M, v: v.mean() + v.var() + np.median(v) + np.average(v, weights=M[0]),
    lambda M, v: np.sort(v) + np.cumsum(v) + v[np.argsort(v)] + np.diff(v, prepend=0),
    lambda M, v: np.eye(3)[M.argmax(1)] * 0.1 + np.full((3, 3), 1 / 3) + np.outer(v, v) + np.diag(v),
    lambda M, v: np.concatenate([v, np.ones(2), [0.25]]) + np.linspace(0, 1, 6),
    lambda M, v: np.array([v[0], 1, 0.5]) / np.arange(1, 4) + np.zeros_like(v) + (v > 0).astype(float),
    lambda M, v: np.sign(v) * np.floor(v) + np.ceil(v) + np.round(v, 1) + v**2 + np.square(v),
    lambda M, v: np.divide(v, M[2], out=np.zeros_like(v), where=M[2] > 0),
    lambda M, v: np.asarray(v, dtype=np.float64).astype(float) * np.isfinite(v) * np.allclose(v, v),
    lambda M, v: np.sqrt(M[0, 1]) + sum(x * 0.1 for x in v) + min(v) + int(v[2]) + math.ceil(v[0]),
    lambda M, v: np.take_along_axis(M, M.argmax(1)[:, None], 1) + np.stack([v, v]).sum(0),
]
IRRATIONAL = [
    lambda M, v: np.linalg.norm(M, axis=1) + np.linalg.norm(v, 3) + np.linalg.slogdet(M)[1] + np.cbrt(v),
    lambda M, v: np.log(M, out=np.zeros((3, 3)), where=M > 0) + scipy.special.ndtr(v) + np.arctanh(M[1]),
    lambda M, v: np.sqrt(2) * v + sqrt(3) + math.log(3) + np.pi + 2**0.5,
    lambda M, v: np.exp(v) / np.exp(v).sum() + np.log1p(M[0]) + np.tanh(v) + np.linalg.norm(v) + v.std(),
    lambda M, v: scipy.special.softmax(M, axis=1) + scipy.special.logsumexp(v) + scipy.special.expit(v),
    lambda M, v: scipy.special.rel_entr(M[2], M[0]).sum() + np.logaddexp.reduce(v) + M[0] ** 0.3,
    lambda M, v: np.maximum(np.sqrt(M[1]), M[1] ** 0.5).max() + max(np.sqrt(v[0]), v[0] ** 0.5),
    lambda M, v: np.linalg.solve(np.eye(3) - M / np.sqrt(2), v),
]


@pytest.mark.parametrize("function", RATIONAL + IRRATIONAL)
def test_a_replay_agrees_with_floats(function):
    answer = exactly(function)(M, v)
    assert is_exact(answer)
    np.testing.assert_allclose(floats(answer), function(M, v), rtol=1e-12, atol=1e-14)
    assert all(x.is_rational for x in np.ravel(answer)) == (function in RATIONAL)


def test_literals_mean_what_they_say():
    assert exactly(lambda x: x + 0.2 - 0.3)(0.1) == 0
    assert exactly(lambda n: (1 / n + 10**20) - 10**20)(7).fraction() == Fraction(1, 7)
    assert exactly(lambda: np.log2(8) + math.log(4, 2))() == 5


def test_a_model_solves_in_rationals():
    mdp = tc.MDP([[[0.75, 0.25]], [[0.25, 0.75]]], [[1], [0]], 0.99)
    V = exactly(tc.solve)(mdp).V
    assert [x.fraction() for x in V] == [Fraction(5150, 101), Fraction(4950, 101)]


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x * scipy.stats.f.cdf(1, 3, 4),
        lambda x: x * np.random.default_rng(0).random(),
        lambda x: x * int(scipy.special.jv(0, 0)),
        lambda x: x * float("0.1"),
        lambda x: x + np.arange(300).view(np.int8).sum(),
        lambda x: (x > 0) + (x < 1),
        swallows,
        floats_only("it samples")(lambda x: x),
    ],
)
def test_nothing_falls_back_to_floats(function):
    with pytest.raises(NotExact):
        exactly(function)(0.3)


def test_overlapping_balls_do_not_pick_a_branch():
    with pytest.raises(Undecided):
        exactly(lambda x: 1 if np.sqrt(x) ** 2 > x else 0)(2.0)


def test_infinities_behave_as_in_floats():
    assert Exact(1) / 0 == math.inf
    assert Exact(-math.inf) < Exact(-(10**400))
    assert np.exp(np.log(Exact(0))) == 0


def test_long_iterations_stay_enclosed():
    def logistic(x):
        for _ in range(60):
            x = 2.5 * x * (1 - x)
        return x

    answer = exactly(logistic)(0.1)
    assert not answer.is_rational
    assert abs(answer - Fraction(3, 5)) < 1e-15


def test_markers():
    assert roundoff() > 0 == exactly(lambda: roundoff())()
    ball = exactly(widen)(1.0, 0.1)
    assert 0.8 < ball < 1.2
    with pytest.raises(Undecided):
        assert ball < 1.05
