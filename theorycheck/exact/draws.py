"""A random generator for a trial that is replayed. Its draws are data, and what is made of them is exact."""

import functools
from fractions import Fraction
from typing import Any

import numpy as np

from theorycheck.errors import NotExact
from theorycheck.exact.array import exact_array, exact_result
from theorycheck.exact.number import Exact
from theorycheck.validation import floats, is_exact

_AS_DRAWN = """beta binomial chisquare exponential gamma geometric gumbel hypergeometric integers laplace
    logistic lognormal multinomial negative_binomial pareto poisson random standard_cauchy
    standard_exponential standard_gamma standard_normal standard_t""".split()  # noqa: SIM905


class Draws:
    """Makes the draws that ``rng`` makes in floats, to their last digits."""

    def __init__(self, rng: np.random.Generator) -> None:
        self._rng = rng

    def __getattr__(self, name: str) -> Any:
        if name not in _AS_DRAWN:
            raise NotExact(f"rng.{name} has no exact counterpart")
        return functools.partial(self._drawn, name)

    def _drawn(self, name: str, *args: Any, **options: Any) -> Any:
        if "dtype" in options or "out" in options:
            raise NotExact(f"rng.{name} has no exact counterpart with dtype= or out=")
        options = {key: _plain(value) for key, value in options.items()}
        drawn = getattr(self._rng, name)(*map(_plain, args), **options)
        if np.asarray(drawn).dtype.kind == "f":
            return exact_array(drawn, lambda x: Exact(Fraction(x)))
        return exact_result(drawn)

    # These are made from simpler draws, so that a rounded parameter cannot break what they promise: a
    # uniform draw stays in its range, a choice is one of the options, and a distribution sums to 1.

    def normal(self, loc: Any = 0, scale: Any = 1, size: Any = None) -> Any:
        return exact_array(loc) + exact_array(scale) * self.standard_normal(_shape(size, loc, scale))

    def uniform(self, low: Any = 0, high: Any = 1, size: Any = None) -> Any:
        low, high = exact_array(low), exact_array(high)
        return low + (high - low) * self.random(_shape(size, low, high))

    def dirichlet(self, alpha: Any, size: Any = None) -> Any:
        rows = self._drawn("dirichlet", alpha, size)
        return rows / rows.sum(axis=-1, keepdims=True)

    def choice(self, a: Any, size: Any = None, replace: bool = True, p: Any = None) -> Any:
        picked = self._drawn("choice", len(a) if np.ndim(a) else a, size, replace, p)
        return exact_result(np.asanyarray(a))[picked] if np.ndim(a) else picked

    def permutation(self, x: Any) -> Any:
        order = self._drawn("permutation", len(x) if np.ndim(x) else x)
        return exact_result(np.asanyarray(x))[order] if np.ndim(x) else order


def _shape(size: Any, *parameters: Any) -> Any:
    return (np.broadcast_shapes(*map(np.shape, parameters)) or None) if size is None else size


def _plain(x: Any) -> Any:
    """A parameter as NumPy takes it."""
    if isinstance(x, list | tuple):
        return type(x)(map(_plain, x))
    if is_exact(x):
        return floats(x)
    return np.asarray(x) if isinstance(x, np.ndarray) else x
