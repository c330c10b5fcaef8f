"""Multinomial counts at a cost that does not grow with the number of samples."""

import math

from theorycheck.kernels.jit import kernel
from theorycheck.kernels.random import Word, advance, uniform
from theorycheck.kernels.sampling import pick
from theorycheck.validation import Array

_STIRLING_FROM = 1e3  # from here the next term of Stirling's series is below 10⁻¹¹
_REJECT_FROM = 10  # the least mean for which BTRS is valid


@kernel
def _log_rise(a: float, d: float) -> float:
    """log((a + d)!/a!), without the cancellation of two huge logarithms."""
    if min(a, a + d) < _STIRLING_FROM:
        return math.lgamma(a + d + 1) - math.lgamma(a + 1)
    return (a + 0.5) * math.log1p(d / a) + d * (math.log(a + d) - 1) + (1 / (a + d) - 1 / a) / 12


@kernel
def binomial(state: Array, n: int, p: float) -> int:
    """One draw of Bin(n, p) for p ≤ ½: by inversion for a small mean, else by Hörmann's BTRS (1993).

    The decimal constants are his, which fit the hat function and its squeeze to the binomial law.
    """
    odds = p / (1 - p)
    if n * p < _REJECT_FROM:
        while True:
            u, k, mass = uniform(state), 0, math.exp(n * math.log1p(-p))
            while u >= mass > 0:
                u -= mass
                mass *= odds * (n - k) / (k + 1)
                k += 1
            if mass > 0:  # otherwise u fell in the rounding error of the total
                return k
    spread, mode = math.sqrt(n * p * (1 - p)), int((n + 1.0) * p)
    b = 1.15 + 2.53 * spread
    a = -0.0873 + 0.0248 * b + 0.01 * p
    while True:
        u, v = uniform(state) - 0.5, uniform(state)
        edge = 0.5 - abs(u)
        offset = (2 * a / edge + b) * u + (n * p - mode + 0.5)
        if not -mode <= offset < n - mode + 1:
            continue
        d = math.floor(offset)
        if edge >= 0.07 and v <= 0.92 - 4.2 / b:
            return mode + d
        height = v * (2.83 + 5.1 / b) * spread / (a / edge**2 + b)
        ratio = d * math.log(odds) - _log_rise(float(mode), float(d)) - _log_rise(float(n - mode), float(-d))
        if math.log(height) <= ratio:
            return mode + d


@kernel
def count_by_binomials(rows: Array, totals: Array, n: int, streams: Array, counts: Array, start: int) -> None:
    """Fill ``counts[trial, start + row]`` with multinomials; ``totals`` holds the rows' running sums."""
    for trial in range(len(counts)):
        state = streams[trial]
        for row in range(len(rows)):
            left = n
            for j in range(rows.shape[1] - 1, 0, -1):
                here, rest = rows[row, j], totals[row, j - 1]
                if left and here:
                    rarer = binomial(state, left, min(here, rest) / (here + rest))
                    counts[trial, start + row, j] = rarer if here <= rest else left - rarer
                    left -= counts[trial, start + row, j]
            counts[trial, start + row, 0] = left


@kernel
def count_by_draws(tables: Array, n: int, streams: Array, counts: Array, start: int) -> None:
    """Add ``n`` alias draws from each row to ``counts[trial, start + row]``."""
    for trial in range(len(counts)):
        state = streams[trial]
        a, b, c, d = state[0], state[1], state[2], state[3]
        for row in range(len(tables)):
            for _ in range(n):
                word, a, b, c, d = advance(a, b, c, d)
                counts[trial, Word(start + row), Word(pick(tables, row, word))] += 1
        state[0], state[1], state[2], state[3] = a, b, c, d


@kernel
def fill_uniform(streams: Array, out: Array) -> None:
    """Fill ``out[trial]`` with uniform numbers from that trial's stream."""
    for trial in range(len(out)):
        for j in range(out.shape[1]):
            out[trial, j] = uniform(streams[trial])
