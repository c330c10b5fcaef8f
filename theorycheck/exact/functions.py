"""Scalar functions on exact numbers, under the names that NumPy, SciPy and ``math`` give them."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from flint import arb

from theorycheck.exact.number import Exact


def _transcendental(method: str, at: int, equals: int, special: Callable[[float], Any]) -> Any:
    """A ball function that is rational at one point. ``special`` takes over outside its finite range."""

    def function(x: Exact) -> Exact:
        if x.is_rational and x == at:
            return Exact(equals)
        if type(x.value) is float or (method in ("log", "lgamma") and x.value <= 0):
            with np.errstate(all="ignore"):
                return Exact(special(x.floats()))
        return Exact(getattr(arb(x.value), method)())

    return function


exp = _transcendental("exp", 0, 1, np.exp)
log = _transcendental("log", 1, 0, np.log)
_erfc = _transcendental("erfc", 0, 1, math.erfc)


def maximum(x: Exact, y: Exact) -> Exact:
    """The larger number. Two overlapping balls give a ball that encloses the larger."""
    a, b = x.value, y.value
    if (
        x is not y
        and arb in (type(a), type(b))
        and float not in (type(a), type(b))
        and arb(a).overlaps(arb(b))
    ):
        return Exact(arb(a).max(arb(b)))
    return x if isnan(x) or x >= y else y


def minimum(x: Exact, y: Exact) -> Exact:
    larger = maximum(left := -x, right := -y)
    return x if larger is left else y if larger is right else -larger


def isnan(x: Exact) -> bool:
    return type(x.value) is float and math.isnan(x.value)


def _log2(x: Exact) -> Exact:
    if x.is_rational and x > 0:
        power = x.value.p.bit_length() - x.value.q.bit_length()
        if x == Exact(2) ** power:
            return Exact(power)
    return log(x) / log(Exact(2))


def _xlogy(x: Exact, y: Exact) -> Exact:
    return x if x.value == 0 else x * log(y)


def _logaddexp(x: Exact, y: Exact) -> Exact:
    return log(exp(x) + exp(y))


PREDICATES: dict[str, Callable[..., bool]] = {
    "isnan": isnan,
    "isinf": lambda x: type(x.value) is float and math.isinf(x.value),
    "isfinite": lambda x: type(x.value) is not float,
}

FUNCTIONS: dict[str, Callable[..., Any]] = {
    **PREDICATES,
    "sqrt": lambda x: x**0.5,
    "cbrt": lambda x: abs(x) ** (Exact(1) / 3) * (-1 if x < 0 else 1),
    "exp": exp,
    "exp2": lambda x: 2**x,
    "expm1": lambda x: exp(x) - 1,
    "log": lambda x, base=None: log(x) if base is None else _log2(x) / _log2(base),
    "log2": _log2,
    "log10": lambda x: log(x) / log(Exact(10)),
    "log1p": lambda x: log(1 + x),
    "sin": _transcendental("sin", 0, 0, np.sin),
    "cos": _transcendental("cos", 0, 1, np.cos),
    "tanh": _transcendental("tanh", 0, 0, np.tanh),
    "sinh": _transcendental("sinh", 0, 0, np.sinh),
    "cosh": _transcendental("cosh", 0, 1, np.cosh),
    "erf": _transcendental("erf", 0, 0, np.sign),
    "erfc": _erfc,
    "ndtr": lambda x: _erfc(-x / Exact(2) ** 0.5) / 2,
    **dict.fromkeys(["atanh", "arctanh"], lambda x: log((1 + x) / (1 - x)) / 2),
    **dict.fromkeys(["lgamma", "gammaln"], _transcendental("lgamma", 1, 0, lambda _: math.inf)),
    "expit": lambda x: 1 / (1 + exp(-x)),
    "log_expit": lambda x: -log(1 + exp(-x)),
    "logit": lambda x: log(x / (1 - x)),
    "entr": lambda x: -_xlogy(x, x),
    "xlogy": _xlogy,
    "rel_entr": lambda x, y: _xlogy(x, x / y),
    "kl_div": lambda x, y: _xlogy(x, x / y) - x + y,
    "logaddexp": _logaddexp,
    "hypot": lambda x, y: (x * x + y * y) ** 0.5,
    "fabs": abs,
    "rint": round,
    "sign": lambda x: int(x > 0) - int(x < 0),
    **dict.fromkeys(["pow", "float_power"], lambda x, y: x**y),
    **dict.fromkeys(["maximum", "fmax"], maximum),
    **dict.fromkeys(["minimum", "fmin"], minimum),
    "clip": lambda x, lo, hi: minimum(maximum(x, lo), hi),
}
