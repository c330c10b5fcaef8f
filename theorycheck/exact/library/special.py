"""``scipy.special``, beyond the elementary functions of `theorycheck.exact.functions`.

Where SciPy would answer NaN, or its versions disagree at an edge, these refuse.
"""

import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any

import numpy as np
from flint import arb

from theorycheck.exact.array import exact_array
from theorycheck.exact.functions import exp, isfinite, isinf, lgamma, log, log1p, ndtr
from theorycheck.exact.library.complexes import Complex
from theorycheck.exact.library.entries import entrywise, finite, objects, only, root, whole
from theorycheck.exact.number import Exact

_MOST_FACTORS = 2000  # a longer product would be rounded to a ball anyway


def _ball(x: Exact) -> Any:
    return arb(finite(x).value)


def is_whole(x: Exact) -> bool:
    """Whether ``x`` is known to be an integer."""
    return x.is_rational and x.value.q == 1


def _is_count(x: Exact) -> bool:
    return is_whole(x) and 0 <= x <= _MOST_FACTORS


def _falling(x: Exact, factors: int) -> Exact:
    return math.prod((x - i for i in range(factors)), start=Exact(1))


def gamma(x: Exact) -> Exact:
    only(not (is_whole(x) and x <= 0), "the gamma function at a pole")
    return Exact(math.factorial(whole(x) - 1) if _is_count(x) else _ball(x).gamma())


def binom(n: Exact, k: Exact) -> Exact:
    only(not (is_whole(n) and n < 0), "a binomial coefficient of a negative integer")
    if is_whole(n) and is_whole(k):
        if not 0 <= k <= n:
            return Exact(0)
        k = min(k, n - k)
        if _is_count(k):
            return Exact(math.comb(whole(n), whole(k)))
    if _is_count(k):
        return _falling(finite(n), whole(k)) / gamma(k + 1)
    return Exact(_ball(n + 1).gamma() * _ball(k + 1).rgamma() * _ball(n - k + 1).rgamma())


def comb(N: Any, k: Any, *, exact: bool = False, repetition: bool = False) -> Any:
    if repetition:
        only(np.all(exact_array(N) > 0), "choosing from nothing with repetition")
        N = exact_array(N) + exact_array(k) - 1
    if exact:
        return math.comb(whole(N), whole(k)) if 0 <= k <= N else 0
    return entrywise(lambda n, j: binom(n, j) if 0 <= finite(j) <= finite(n) else 0)(N, k)


def perm(N: Any, k: Any, exact: bool = False) -> Any:
    if exact:
        return math.perm(whole(N), whole(k)) if 0 <= k <= N else 0
    return entrywise(lambda n, j: binom(n, j) * gamma(j + 1) if 0 <= finite(j) <= finite(n) else 0)(N, k)


def factorial(n: Any, exact: bool = False) -> Any:
    if exact and np.ndim(n) == 0:
        return math.factorial(whole(n)) if n >= 0 else 0
    return entrywise(lambda x: 0 if x < 0 else gamma(x + 1))(n)


def beta(a: Exact, b: Exact) -> Exact:
    only(a > 0 and b > 0, "the beta function of a number that is not positive")
    if _is_count(a) and not (_is_count(b) and b < a):
        a, b = b, a
    if _is_count(b):
        return gamma(b) / _falling(finite(a) + b - 1, whole(b))
    return gamma(a) * gamma(b) / gamma(a + b)


def binomial_mass(first: int, last: int, n: int, p: Exact) -> Exact:
    """The chance of ``first`` to ``last`` successes in ``n`` trials, as a sum with nothing subtracted."""
    only(n >= 0 and 0 <= p <= 1, "a binomial distribution with these parameters")
    first, last = max(first, 0), min(last, n)
    if first > last or (first, last) == (0, n):
        return Exact(int(first <= last))
    if p == 0 or p == 1:
        return Exact(int(first <= n * p <= last))
    total = term = binom(Exact(n), Exact(first)) * p**first * (1 - p) ** (n - first)
    odds = p / (1 - p)
    for k in range(first, last):
        term *= odds * Fraction(n - k, k + 1)
        total += term
    return total


def betainc(a: Exact, b: Exact, x: Exact) -> Exact:
    only(finite(a) > 0 and finite(b) > 0 and 0 <= x <= 1, "the incomplete beta function outside its domain")
    if x == 0 or x == 1:
        return x
    if is_whole(a) and is_whole(b):
        trials = whole(a + b - 1)
        return binomial_mass(whole(a), trials, trials, x)
    return Exact(_ball(x).beta_lower(_ball(a), _ball(b), regularized=1))


def _incomplete_gamma(a: Exact, x: Exact, upper: bool) -> Exact:
    only(a > 0 and x >= 0, "the incomplete gamma function outside its domain")
    if x == 0 or isinf(x):
        return Exact(int(isinf(x) != upper))
    integral = _ball(x).gamma_upper if upper else _ball(x).gamma_lower
    return Exact(integral(_ball(a), regularized=1))


def gammainc(a: Exact, x: Exact) -> Exact:
    return _incomplete_gamma(a, x, upper=False)


def gammaincc(a: Exact, x: Exact) -> Exact:
    return _incomplete_gamma(a, x, upper=True)


def _bdtr(k: Exact, n: Exact, p: Exact) -> Exact:
    only(0 <= k <= n, "bdtr outside its domain")
    return binomial_mass(0, math.floor(k), whole(n), p)


def _bdtrc(k: Exact, n: Exact, p: Exact) -> Exact:
    only(finite(k) <= n, "bdtrc outside its domain")
    return binomial_mass(math.floor(k) + 1, whole(n), whole(n), p)


def _erfcinv(y: Exact) -> Exact:
    only(0 <= y <= 2, "the inverse error function outside its domain")
    if y.is_rational and y > 1:
        return -_erfcinv(2 - y)
    if y.is_rational and y in (0, 1):
        return Exact(math.inf if y == 0 else 0)
    return Exact(_ball(y).erfcinv())


def ndtri(q: Exact) -> Exact:
    return -root(Exact(2)) * _erfcinv(2 * q)


def _log_ndtr(x: Exact) -> Exact:
    return log1p(-ndtr(-x)) if x.floats() > 0 else log(ndtr(x))  # equal, but each is tight on its own side


def zeta(x: Any, q: Any = None) -> Any:
    def hurwitz(s: Exact, shift: Exact) -> Any:
        only(q is None or (s >= 1 and shift > 0), "the Hurwitz zeta function outside its domain")
        return math.inf if s == 1 else _ball(s).zeta(_ball(shift))

    return entrywise(hurwitz)(x, 1 if q is None else q)


def lambertw(z: Any, k: Any = 0) -> Complex:
    """The two real branches, as complex numbers like SciPy's. Off them no ball is finite, so it raises."""
    only(whole(k) in (0, -1), "a complex branch of Lambert's W")
    return Complex.of(entrywise(lambda x: _ball(x).lambertw(whole(k)))(z))


def _shifted(x: Any, axis: Any) -> tuple[Any, Any]:
    """``x`` less its largest entry, and that entry. Equal entries then have rational exponentials."""
    only(all(isfinite(entry) or entry < 0 for entry in objects(x).flat), "a softmax of +∞ or NaN")
    top = entrywise(lambda entry: entry if isfinite(entry) else 0)(x.max(axis=axis, keepdims=True))
    return x - top, top


def logsumexp(a: Any, axis: Any = None, b: Any = None, keepdims: bool = False) -> Any:
    a, weights = np.broadcast_arrays(np.atleast_1d(objects(a)), objects(finite(1 if b is None else b)))
    x, top = _shifted(exact_array(a), axis)
    result = top + entrywise(log)((exact_array(weights) * entrywise(exp)(x)).sum(axis=axis, keepdims=True))
    return result if keepdims else exact_array(objects(result).squeeze(axis))


def softmax(x: Any, axis: Any = None) -> Any:
    weights = entrywise(exp)(_shifted(exact_array(x), axis)[0])
    return weights / weights.sum(axis=axis, keepdims=True)


def log_softmax(x: Any, axis: Any = None) -> Any:
    x = _shifted(exact_array(x), axis)[0]
    return x - entrywise(log)(entrywise(exp)(x).sum(axis=axis, keepdims=True))


def _betaln(a: Exact, b: Exact) -> Exact:
    only(finite(a) > 0 and finite(b) > 0, "the beta function of a number that is not positive")
    return lgamma(a) + lgamma(b) - lgamma(a + b)


_digamma = entrywise(lambda x: _ball(x).digamma())

COUNTERPARTS: dict[str, Callable[..., Any]] = {
    "math.gamma": lambda x: gamma(Exact(x)),
    "scipy.special.bdtr": entrywise(_bdtr),
    "scipy.special.bdtrc": entrywise(_bdtrc),
    "scipy.special.beta": entrywise(beta),
    "scipy.special.betainc": entrywise(betainc),
    "scipy.special.betaln": entrywise(_betaln),
    "scipy.special.binom": entrywise(binom),
    "scipy.special.comb": comb,
    "scipy.special.digamma": _digamma,
    "scipy.special.erfcinv": entrywise(_erfcinv),
    "scipy.special.erfinv": entrywise(lambda y: _erfcinv(1 - y)),
    "scipy.special.factorial": factorial,
    "scipy.special.gamma": entrywise(gamma),
    "scipy.special.gammainc": entrywise(gammainc),
    "scipy.special.gammaincc": entrywise(gammaincc),
    "scipy.special.lambertw": lambertw,
    "scipy.special.log_ndtr": entrywise(_log_ndtr),
    "scipy.special.log_softmax": log_softmax,
    "scipy.special.logsumexp": logsumexp,
    "scipy.special.ndtri": entrywise(ndtri),
    "scipy.special.perm": perm,
    "scipy.special.psi": _digamma,
    "scipy.special.softmax": softmax,
    "scipy.special.zeta": zeta,
}
