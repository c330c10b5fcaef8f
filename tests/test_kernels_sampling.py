"""Alias tables, checked by counting in integers the words that select each outcome."""

from fractions import Fraction

import numpy as np
import pytest
from scipy import stats

from theorycheck.kernels.random import streams
from theorycheck.kernels.sampling import alias_tables, draw, pick


def law(table, row):
    """The exact law of ``pick``, from a bisection for the word at which each column changes its answer."""
    width = table.shape[1]
    words = [0] * width
    for column in range(width):
        lo, hi = 0, 2**64 // width
        while lo < hi:
            mid = (lo + hi) // 2
            own = pick(table, row, np.uint64(mid * width + column)) == column
            lo, hi = (mid + 1, hi) if own else (lo, mid)
        words[column] += lo
        words[pick(table, row, np.uint64(2**64 - width + column))] += 2**64 // width - lo
    return [Fraction(count, 2**64) for count in words]


@pytest.mark.parametrize(
    "p",
    [
        [1.0],
        [0.0, 1.0, 0.0],
        [0.25] * 4,
        [1 / 3] * 3,
        [1e-15, 0.0, 1 - 1e-15],
        [0.5 + 1e-13, 0.5 - 1e-13],
        *(np.random.default_rng(n).dirichlet(np.full(n, 0.2)) for n in (2, 5, 8, 9, 33)),
    ],
)
def test_the_law_of_a_table_is_the_distribution(p):
    p = np.array(p)
    found = law(alias_tables(np.stack([p[::-1], p])), 1)
    assert not any(found[len(p) :])
    for j, wanted in enumerate(p):
        assert abs(found[j] - Fraction(wanted)) <= (1e-15 if j == p.argmax() else 2.0**-63 if wanted else 0)


def test_draws_follow_the_distribution():
    p = np.array([0.1, 0.2, 0.3, 0.05, 0.35])
    table, state = alias_tables(p), streams(0, 1)[0]
    counts = np.bincount([draw(table, 0, state) for _ in range(20_000)])
    assert stats.chisquare(counts, 20_000 * p).pvalue > 1e-6


def test_the_callers_array_stays_writeable():
    P = np.full((2, 2), 0.5)
    alias_tables(P)
    assert P.flags.writeable
