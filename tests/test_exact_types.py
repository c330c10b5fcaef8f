"""A replay keeps the types, the views and the order of ties that NumPy gives. NumPy itself is the oracle."""

import itertools
import statistics

import numpy as np
import pytest

import theorycheck as tc
from theorycheck import spaces
from theorycheck.errors import NotExact
from theorycheck.validation import floats


def inputs():
    """Numbers on which floats make no error."""
    return np.array([0.75, 2.5, -1.25]), np.array([[3, 1, 0], [2, 5, 1], [0, 4, 7]])


def assert_replays(function):
    np.testing.assert_array_equal(floats(tc.exactly(function)(*inputs())), function(*inputs()))


def through_flat(a, value):
    a.flat[0] = value


def as_flat(a, value):
    a.flat = value


def through_a_view(a, value):
    a[:, None].T[0, :1] = value


WRITES = [
    through_flat,
    as_flat,
    through_a_view,
    lambda a, value: a.fill(value),
    lambda a, value: a.put([0], [value]),
    lambda a, value: np.put(a, [0], [value]),
    lambda a, value: np.copyto(a, value * np.ones(3, dtype=int), casting="unsafe"),
    lambda a, value: np.fill_diagonal(a[:, None], value * np.ones(3, dtype=int)),
    lambda a, value: np.put_along_axis(a, np.array([0]), value, 0),
    lambda a, value: np.take(np.array([value]), [0, 0, 0], out=a),
]


@pytest.mark.parametrize("write", WRITES[:-1])
@pytest.mark.parametrize("dtype", [int, bool, np.uint8])
def test_a_real_number_is_cut_down_on_every_way_into_an_array(write, dtype):
    def written(x, K):
        write(a := np.zeros(3, dtype=dtype), x[1])
        return a

    assert_replays(written)


@pytest.mark.parametrize("write", [*WRITES, lambda a, n: np.add(a, np.array([n]), out=a, casting="unsafe")])
def test_no_way_into_a_narrow_array_wraps_unnoticed(write):
    def written(x, K):
        write(np.zeros(3, dtype=np.uint8), 100 * K[0, 0])

    with pytest.raises(NotExact):
        tc.exactly(written)(*inputs())


@pytest.mark.parametrize("write", [*WRITES[:-1], lambda a, _: np.greater(a, -1, out=a)])
def test_an_integer_becomes_real_on_every_way_into_an_array_of_reals(write):
    def written(x, K):
        write(x, 1)
        a = np.array([x[0]])
        a[0] = 0.5
        return a

    assert_replays(written)


@pytest.mark.parametrize(
    "make",
    [
        lambda K: np.round(K[0]),
        lambda K: np.nan_to_num(K[0]),
        lambda K: np.nansum(K, axis=0),
        lambda K: np.nanmax(K, axis=0),
        lambda K: np.nanmean(K[:2], axis=0),
        lambda K: np.polyval([1, 2], K[0]),
        lambda K: np.fmod(K[0], 2),
        lambda K: np.quantile(K, 0.5, axis=0, method="lower"),
        lambda K: np.histogram(K[0], 3, weights=K[1])[0],
        lambda K: np.linalg.matrix_power(K, 2)[0],
        lambda K: np.linalg.matrix_power(K > 0, 2)[0],
        lambda K: np.array([statistics.mean([1, 3])]),
        lambda K: np.array([max(0, -np.sqrt(K[0, 0]))]),
        lambda K: K.sum().reshape(1),
        lambda K: K.sum(axis=0, dtype=float),
        lambda K: np.diff(K[0], prepend=0.0),
        lambda K: np.diff(K[0], prepend=0),
    ],
)
def test_a_result_holds_integers_just_where_numpys_does(make):
    def written(x, K):
        a = make(K)
        a[0] = 1.5
        return a

    assert_replays(written)


@pytest.mark.parametrize(
    "make",
    [
        lambda M: np.linalg.matrix_power(M, 1),
        lambda M: M.conj(),
        lambda M: np.zeros_like(M.T),
        lambda M: np.full_like(M.T, 1),
        lambda M: np.where(M.T > 1, M.T, 0),
    ],
)
def test_a_write_reaches_the_arrays_that_it_reaches_in_numpy(make):
    def written(x, K):
        a = make(M := K / 2)
        a.reshape(-1)[1] = 9
        return np.stack([a, M])

    assert_replays(written)


@pytest.mark.parametrize(
    "function",
    [
        lambda x, K: [1 * ~(n > 0) for n in K[0]],
        lambda x, K: [~(K[0, 0].item() > 0)],
        lambda x, K: np.less(x, 2, dtype=bool),
        lambda x, K: np.add(x > 0, x > 0, dtype=float),
        lambda x, K: np.argsort(np.array([1.0, 1, 0, 0])),
        lambda x, K: np.argsort([1.0, 0] * 20),
        lambda x, K: (np.tile(K, 9) % 2 / 2).T.argsort(axis=0),
        lambda x, K: np.argsort(K % 2 / 2, axis=None, kind="stable"),
        lambda x, K: np.argpartition(np.arange(300) * 7 % 11 / 2, 100),
        lambda x, K: np.partition(np.arange(300) * 7 % 11 / 2, 100),
    ],
)
def test_truths_and_ties_are_numpys(function):
    assert_replays(function)


@pytest.mark.parametrize(
    "function",
    [
        lambda x, K: (K[0, 0] > 0) + (K[0, 1] > 0),
        lambda x, K: list(itertools.accumulate(K[:, 2] != 1)),
        lambda x, K: (x[0] > 0) * (x[1] > 0) + (x[1] > 0) * (x[2] < 0),
        lambda x, K: np.sum(K > 0, dtype=bool),
        lambda x, K: np.trapezoid(K[1] > 0),
        lambda x, K: np.max(K, initial=7.5),
        lambda x, K: K.sum(initial=0.5),
        lambda x, K: np.arange(0, 3, 0.5, dtype=int),
        lambda x, K: statistics.mean(K[0]),
        lambda x, K: np.logical_or.at(x > 1, [2], True),
        lambda x, K: x.copy().resize(4),
        lambda x, K: x.flat == 2.5,
        lambda x, K: x[0] % np.inf,
        lambda x, K: x[0].max(initial=5),
        lambda x, K: np.logspace(0, 2, 3, True),
    ],
)
def test_what_a_replay_would_compute_otherwise_ends_it(function):
    with pytest.raises((NotExact, TypeError)):
        tc.exactly(function)(*inputs())


def test_walks_in_a_graph_are_not_counted():
    @tc.claim(n=spaces.integers(2, 5), exhaustive=True)
    def reached(n, most=1):
        return tc.le(np.linalg.matrix_power(np.ones((n, n)) > 0, 2).sum(), most * n * n)

    assert tc.check(reached).verdict == "proved"
    assert tc.check(reached.changed(most=0.9)).certified
