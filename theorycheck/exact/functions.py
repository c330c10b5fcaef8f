"""Scalar functions on exact numbers, under the names that NumPy, SciPy and ``math`` give them.

Outside its domain a function gives the infinity or NaN that NumPy or SciPy gives.
"""

import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any

from flint import arb, fmpq

from theorycheck.errors import NotExact
from theorycheck.exact.number import Exact
from theorycheck.exact.state import this_replay

_HALF = Fraction(1, 2)
_INF, _NAN = math.inf, math.nan


def isnan(x: Exact) -> bool:
    return type(x.value) is float and math.isnan(x.value)


def isinf(x: Exact) -> bool:
    return type(x.value) is float and math.isinf(x.value)


def isfinite(x: Exact) -> bool:
    return type(x.value) is not float


def _transcendental(method: str, at: int, equals: int, limits: tuple[Any, Any] = (_NAN, _NAN)) -> Any:
    """A ball function that is rational at one point, with its ``limits`` at −∞ and +∞."""

    def function(x: Exact) -> Exact:
        if not isfinite(x):
            limit = _NAN if isnan(x) else limits[x.value > 0]
            return Exact(+limit if type(limit) is arb else limit)  # a ball of its own for each result
        if x.is_rational and x.value == at:
            return Exact(equals)
        return Exact(getattr(arb(x.value), method)())

    return function


def _above(edge: int, value: Any, inside: Callable[[Exact], Exact]) -> Callable[[Exact], Exact]:
    """A function that has this ``value`` at the ``edge`` of its domain, and is NaN below it."""
    return lambda x: inside(x) if x > edge else Exact(value if x == edge else _NAN)


def _on_unit_interval(inside: Callable[[Exact], Exact]) -> Callable[[Exact], Exact]:
    return lambda x: inside(x) if abs(x) <= 1 else Exact(_NAN)


exp = _transcendental("exp", 0, 1, (0, _INF))
log = _above(0, -_INF, _transcendental("log", 1, 0, (_NAN, _INF)))
log1p = _above(-1, -_INF, _transcendental("log1p", 0, 0, (_NAN, _INF)))
_erfc = _transcendental("erfc", 0, 1, (2, 0))
_atan = _transcendental("atan", 0, 0, (-arb.pi() / 2, arb.pi() / 2))


def maximum(x: Exact, y: Exact) -> Exact:
    """The larger number. Two overlapping balls give a ball that encloses the larger."""
    a, b = x.value, y.value
    if (
        a is not b
        and arb in (type(a), type(b))
        and float not in (type(a), type(b))
        and arb(a).overlaps(arb(b))
    ):
        return Exact(arb(a).max(arb(b)))
    return x if isnan(x) or x >= y else y


def minimum(x: Exact, y: Exact) -> Exact:
    if x.value is y.value:
        return x
    larger = maximum(left := -x, right := -y)
    return x if larger is left else y if larger is right else -larger


def _skipping_nan(extreme: Callable[[Exact, Exact], Exact]) -> Callable[[Exact, Exact], Exact]:
    return lambda x, y: y if isnan(x) else x if isnan(y) else extreme(x, y)


def _logarithm(x: Exact, base: Exact | None = None) -> Exact:
    """A logarithm, which is an integer where ``x`` is a whole power of the base."""
    if base is None:
        return log(x)
    ratio = log(x) / log(base)
    if x.is_rational and base.is_rational and type(ratio.value) is arb and not this_replay.blurred:
        power = ratio.value.unique_fmpz()
        if power is not None and (whole := base ** int(power)).is_rational and whole == x:
            return Exact(int(power))
    return ratio


def _cbrt(x: Exact) -> Exact:
    if not isfinite(x):
        return x
    if x < 0:
        return -_cbrt(-x)
    if x.is_rational and (near := fmpq(x.value.p.root(3), x.value.q.root(3))) ** 3 == x.value:
        return Exact(arb(near) if this_replay.blurred else near)
    return Exact(arb(x.value).root(3))


def lgamma(x: Exact) -> Exact:
    """log |Γ(x)|."""
    if isinf(x) and x < 0:
        raise NotExact("libraries disagree on the log-gamma function at −∞")
    if not isfinite(x):
        return x
    if x.is_rational and x.value.q == 1 and x <= 2:
        return Exact(0 if x > 0 else _INF)
    return Exact(arb(x.value).lgamma() if x > 0 else abs(arb(x.value).gamma()).log())


def ndtr(x: Exact) -> Exact:
    return _erfc(-x / Exact(2) ** _HALF) / 2


def times_log(x: Exact, logarithm: Callable[[Exact], Exact], y: Exact) -> Exact:
    """x · logarithm(y), where 0 · log 0 is 0."""
    return x if x.is_rational and x == 0 and not isnan(y) else x * logarithm(y)


def entr(x: Exact) -> Exact:
    return Exact(-_INF) if x < 0 else -times_log(x, log, x)


def rel_entr(x: Exact, y: Exact) -> Exact:
    if isnan(x) or isnan(y):
        return Exact(_NAN)
    if x > 0 and y > 0:
        return Exact(0) if x.value is y.value and isfinite(x) else x * log(x / y)
    if x > 0 and y == 0:
        this_replay.met.divergence = True
    return Exact(0 if x == 0 and y >= 0 else _INF)


def _kl_div(x: Exact, y: Exact) -> Exact:
    if isnan(x) or isnan(y) or (x >= 0 and y > 0):
        return rel_entr(x, y) - x + y
    return rel_entr(x, y)


def _log_of_sum(
    x: Exact, y: Exact, power: Callable[[Exact], Exact], inverse: Callable[[Exact], Exact]
) -> Exact:
    if not (isfinite(x) and isfinite(y)):
        return maximum(x, y)
    return x + inverse(1 + power(y - x))


def _hypot(x: Exact, y: Exact) -> Exact:
    return Exact(_INF) if isinf(x) or isinf(y) else (x * x + y * y) ** _HALF


def _sign(x: Exact) -> Exact:
    return x if isnan(x) else Exact(int(x > 0) - int(x < 0))


def _sign_bit(x: Exact) -> Exact:
    if isnan(x) or x == 0:
        raise NotExact("the result depends on the sign of a floating-point zero or NaN")
    return _sign(x)


def _atan2(y: Exact, x: Exact) -> Exact:
    if isnan(x) or isnan(y):
        return Exact(_NAN)
    if isinf(x) and isinf(y):
        x, y = _sign(x), _sign(y)
    if x > 0:
        return _atan(y / x)
    return _sign_bit(y) * Exact(arb.pi()) / 2 - _atan(x / y)


def _rint(x: Exact) -> Exact:
    if not isfinite(x):
        return x
    if x.is_rational:
        return Exact(round(x.fraction()))
    nearest = math.floor(x + _HALF)
    return Exact(nearest - nearest % 2 if x + _HALF == nearest else nearest)  # a tie goes to the even side


def _fmod(x: Exact, y: Exact) -> Exact:
    if not isfinite(x) or isnan(y) or y == 0:
        return Exact(_NAN)
    return x if isinf(y) else x - y * math.trunc(x / y)


def _heaviside(x: Exact, at_zero: Exact) -> Exact:
    return x if isnan(x) else at_zero if x == 0 else Exact(int(x > 0))


def _exp2(x: Exact) -> Exact:
    return Exact(2) ** x if isfinite(x) else exp(x)


def _log2(x: Exact) -> Exact:
    return _logarithm(x, Exact(2))


PREDICATES: dict[str, Callable[..., bool]] = {"isnan": isnan, "isinf": isinf, "isfinite": isfinite}

FUNCTIONS: dict[str, Callable[..., Any]] = {
    **PREDICATES,
    "sqrt": lambda x: Exact(_NAN) if isinf(x) and x < 0 else x**_HALF,
    "cbrt": _cbrt,
    "exp": exp,
    "exp2": _exp2,
    "expm1": _transcendental("expm1", 0, 0, (-1, _INF)),
    "log": _logarithm,
    "log2": _log2,
    "log10": lambda x: _logarithm(x, Exact(10)),
    "log1p": log1p,
    "sin": _transcendental("sin", 0, 0),
    "cos": _transcendental("cos", 0, 1),
    "tan": _transcendental("tan", 0, 0),
    "tanh": _transcendental("tanh", 0, 0, (-1, 1)),
    "sinh": _transcendental("sinh", 0, 0, (-_INF, _INF)),
    "cosh": _transcendental("cosh", 0, 1, (_INF, _INF)),
    **dict.fromkeys(["asin", "arcsin"], _on_unit_interval(_transcendental("asin", 0, 0))),
    **dict.fromkeys(["acos", "arccos"], _on_unit_interval(_transcendental("acos", 1, 0))),
    **dict.fromkeys(["atan", "arctan"], _atan),
    **dict.fromkeys(["atan2", "arctan2"], _atan2),
    **dict.fromkeys(["asinh", "arcsinh"], _transcendental("asinh", 0, 0, (-_INF, _INF))),
    **dict.fromkeys(["acosh", "arccosh"], _above(1, 0, _transcendental("acosh", 1, 0, (_NAN, _INF)))),
    **dict.fromkeys(["atanh", "arctanh"], lambda x: (log1p(x) - log1p(-x)) / 2),
    "erf": _transcendental("erf", 0, 0, (-1, 1)),
    "erfc": _erfc,
    "ndtr": ndtr,
    **dict.fromkeys(["lgamma", "gammaln"], lgamma),
    "expit": lambda x: 1 / (1 + exp(-x)),
    "log_expit": lambda x: -log1p(exp(-x)),
    "logit": lambda x: log(x / (1 - x)),
    "entr": entr,
    "xlogy": lambda x, y: times_log(x, log, y),
    "xlog1py": lambda x, y: times_log(x, log1p, y),
    "rel_entr": rel_entr,
    "kl_div": _kl_div,
    "logaddexp": lambda x, y: _log_of_sum(x, y, exp, log),
    "logaddexp2": lambda x, y: _log_of_sum(x, y, _exp2, _log2),
    "hypot": _hypot,
    "fabs": abs,
    "reciprocal": lambda x: 1 / x,
    "rint": _rint,
    "trunc": lambda x: math.trunc(x) if isfinite(x) else x,
    "fmod": _fmod,
    "sign": _sign,
    "copysign": lambda x, y: x if x.is_rational and x == 0 else abs(x) * _sign_bit(y),
    "heaviside": _heaviside,
    **dict.fromkeys(["pow", "float_power"], lambda x, y: x**y),
    "maximum": maximum,
    "minimum": minimum,
    "fmax": _skipping_nan(maximum),
    "fmin": _skipping_nan(minimum),
    "clip": lambda x, lo, hi: minimum(maximum(x, lo), hi),
}
