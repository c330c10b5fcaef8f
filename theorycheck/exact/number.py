"""Numbers without rounding: a rational where possible, otherwise a ball that encloses the true value.

A float that meets an exact number is read as the simple fraction that it stands for (0.1 is 1/10).
A float that is no such fraction was computed with rounding, and stops the replay.
"""

import contextlib
import functools
import math
import numbers
import operator
import threading
from collections.abc import Callable, Iterator
from fractions import Fraction
from typing import Any

import numpy as np
from flint import arb, ctx, fmpq

from theorycheck.errors import NotExact, Undecided

ctx.prec = max(ctx.prec, 512)  # flint has one precision for all threads, so it is set once

_MAX_BITS = 8192  # a longer rational becomes a ball, or iterations would grow without bound


class _Allowance(threading.local):
    steps = math.inf


_allowance = _Allowance()


@contextlib.contextmanager
def limited(steps: int) -> Iterator[None]:
    """Stop this thread's exact arithmetic after so many operations."""
    before, _allowance.steps = _allowance.steps, steps
    try:
        yield
    finally:
        _allowance.steps = before


@functools.lru_cache(maxsize=4096)
def simple_fraction(x: float) -> Fraction | None:
    """The short decimal, small fraction or power of two that rounds to a finite ``x``, if there is one."""
    if float(short := f"{x:.11e}") == x:
        return Fraction(short)
    if float(small := Fraction(x).limit_denominator(10**6)) == x:
        return small
    return Fraction(x) if abs(math.frexp(x)[0]) == 0.5 else None


def rational(x: float) -> Fraction:
    """The rational that a float stands for as data: its simple fraction, or else its binary value."""
    return simple_fraction(float(x)) or Fraction(float(x))


def _value(x: Any) -> Any:
    """An operand as an ``fmpq``, an ``arb``, or a float that is infinite or NaN."""
    if isinstance(x, Exact):
        return x.value
    if isinstance(x, int | np.integer | np.bool_):
        return fmpq(int(x))
    if isinstance(x, float | np.floating):
        if not math.isfinite(x):
            return float(x)
        x = simple_fraction(number := float(x))
        if x is None:
            raise NotExact(f"the float {number!r} was computed outside exact arithmetic")
    if isinstance(x, Fraction):
        return fmpq(int(x.numerator), int(x.denominator))
    return x if isinstance(x, fmpq | arb) else NotImplemented


def _arithmetic(operation: Callable[[Any, Any], Any]) -> tuple[Any, Any]:
    def apply(a: Any, b: Any) -> Any:
        if a is NotImplemented or b is NotImplemented:
            return NotImplemented
        if type(a) is float or type(b) is float or (operation is operator.truediv and b == 0):
            with np.errstate(all="ignore"):
                return Exact(operation(_sign_or_special(a), _sign_or_special(b)))
        return Exact(0 if a is b and operation is operator.sub else operation(a, b))

    return (lambda x, y: apply(x.value, _value(y))), (lambda x, y: apply(_value(y), x.value))


def _sign_or_special(v: Any) -> np.float64:
    """Beside an infinity or a zero divisor, only the sign of a finite number matters."""
    return np.float64(v if type(v) is float else 0 if v == 0 else math.copysign(1, Exact(v).floats()))


def _comparison(holds: Callable[[Any, Any], bool], fails: Callable[[Any, Any], bool]) -> Any:
    def compare(x: "Exact", y: Any) -> Any:
        a, b = x.value, _value(y)
        if b is NotImplemented:
            return NotImplemented
        if type(a) is float or type(b) is float:
            return np.bool_(holds(_sign_or_special(a), _sign_or_special(b)))
        if a is b:
            return np.bool_(holds(0, 0))
        if type(a) is not type(b):
            a, b = arb(a), arb(b)
        if holds(a, b):
            return np.True_
        if fails(a, b):
            return np.False_
        raise Undecided("two irrational numbers are too close to compare")

    return compare


class Exact:
    """A rational or a ball, with the manners of a NumPy scalar. It refuses to become a float."""

    __slots__ = ("value",)
    value: Any
    shape, ndim, size = (), 0, 1

    def __init__(self, x: Any = 0) -> None:
        value = x if type(x) in (fmpq, arb) else _value(Fraction(x) if isinstance(x, str) else x)
        _allowance.steps -= 1
        if _allowance.steps < 0:
            raise NotExact("it takes too many operations to replay")
        if type(value) is fmpq:
            if value.height_bits() > _MAX_BITS:
                value = arb(value)
        elif type(value) is arb:
            if not value.is_finite():
                raise Undecided("a ball grew too wide to be of use")
            if value.is_zero():
                value = fmpq(0)
        elif value is NotImplemented:
            raise TypeError(f"not a real number: {x!r}")
        self.value = value

    @classmethod
    def constant(cls, x: float) -> "Exact":
        """A float written in a claim: its simple fraction, or else a ball around it.

        The ball is wide enough for what Python folds before a replay sees it, such as 1 / (1 - 0.9999).
        """
        if math.isfinite(x) and simple_fraction(float(x)) is None:
            return cls(arb(float(x), 1e-11 * abs(x)))
        return cls(x)

    @property
    def is_rational(self) -> bool:
        return type(self.value) is fmpq

    def fraction(self) -> Fraction:
        """The value of a rational."""
        return Fraction(int(self.value.p), int(self.value.q))

    def floats(self) -> float:
        """The nearest float. This is the only way back to floating point."""
        return float(arb(self.value)) if self.is_rational else float(self.value)

    def bound(self) -> float:
        """A float that the magnitude does not exceed, to rounding."""
        return float(arb(self.value).abs_upper())

    __add__, __radd__ = _arithmetic(operator.add)
    __sub__, __rsub__ = _arithmetic(operator.sub)
    __mul__, __rmul__ = _arithmetic(operator.mul)
    __truediv__, __rtruediv__ = _arithmetic(operator.truediv)
    __lt__ = _comparison(operator.lt, operator.ge)
    __le__ = _comparison(operator.le, operator.gt)
    __gt__ = _comparison(operator.gt, operator.le)
    __ge__ = _comparison(operator.ge, operator.lt)
    __eq__ = _comparison(operator.eq, operator.ne)
    __ne__ = _comparison(operator.ne, operator.eq)

    def __pow__(self, exponent: Any) -> Any:
        if (power := _value(exponent)) is NotImplemented:
            return NotImplemented
        base = self.value
        if type(base) is float or type(power) is float or base == 0:
            with np.errstate(all="ignore"):
                return Exact(np.float64(self.floats()) ** Exact(power).floats())
        if type(power) is fmpq and power.q == 1:
            small = type(base) is fmpq and base.height_bits() * abs(power.p) <= _MAX_BITS
            if type(base) is fmpq and (small or abs(base) == 1):
                return Exact(base ** int(power.p))
            return Exact(base * base if power == 2 else arb(base) ** int(power.p))
        if base < 0:
            return Exact(math.nan)
        if type(power) is fmpq and power.q == 2:
            if type(base) is fmpq and base.p.is_square() and base.q.is_square():
                return Exact(fmpq(base.p.isqrt(), base.q.isqrt())) ** int(power.p)
            return Exact(arb(base).nonnegative_part().sqrt()) ** int(power.p)
        return Exact(1 if base == 1 else arb(base) ** arb(power))

    def __rpow__(self, base: Any) -> Any:
        return NotImplemented if _value(base) is NotImplemented else Exact(base) ** self

    def __neg__(self) -> "Exact":
        return Exact(-self.value)

    def __abs__(self) -> "Exact":
        return Exact(abs(self.value))

    def __floor__(self) -> int:
        floor = self.value.floor()
        if not self.is_rational and (floor := floor.unique_fmpz()) is None:
            raise Undecided("an irrational number is too close to an integer to round")
        return int(floor)

    def __ceil__(self) -> int:
        return -math.floor(-self)

    def __int__(self) -> int:
        return math.floor(self) if self >= 0 else math.ceil(self)

    __trunc__ = __int__

    def __round__(self, digits: int | None = None) -> Any:
        if digits is not None:
            return Exact(round(self * Fraction(10) ** digits)) / Fraction(10) ** digits
        return round(self.fraction()) if self.is_rational else math.floor(self + 0.5)

    def __floordiv__(self, other: Any) -> "Exact":
        return Exact(math.floor(self / other))

    def __rfloordiv__(self, other: Any) -> "Exact":
        return Exact(other) // self

    def __mod__(self, other: Any) -> "Exact":
        return self - other * (self // other)

    def __bool__(self) -> bool:
        return bool(self != 0)

    def __hash__(self) -> int:
        return hash(self.fraction() if self.is_rational else self.floats())

    def __float__(self) -> float:
        raise NotExact("an exact number was passed to code that needs a float")

    def __repr__(self) -> str:
        return self.value.str(20) if type(self.value) is arb else str(self.value)

    def __format__(self, spec: str) -> str:
        return format(self.floats(), spec) if spec else repr(self)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        from theorycheck.exact.array import apply_ufunc

        return apply_ufunc(ufunc, method, *inputs, **options)

    def _itself(self, *_: Any, **__: Any) -> "Exact":
        return self

    __pos__ = __copy__ = __deepcopy__ = item = tolist = copy = conjugate = _itself
    max = min = sum = mean = squeeze = _itself
    real = property(_itself)

    def clip(self, min: Any = None, max: Any = None) -> Any:
        return np.clip(np.array(self), min, max)


numbers.Real.register(Exact)


def _staying_whole(name: str) -> Any:
    def method(self: "Whole", *other: Any) -> Any:
        result = getattr(int, name)(self, *other)
        return Whole(result) if type(result) is int else result

    return method


class Whole(int):
    """An integer of an exact replay. It still indexes and counts, but ``1 / n`` is a rational."""

    __add__, __radd__, __sub__, __rsub__ = map(_staying_whole, ["__add__", "__radd__", "__sub__", "__rsub__"])
    __mul__, __rmul__, __neg__ = map(_staying_whole, ["__mul__", "__rmul__", "__neg__"])

    def __truediv__(self, other: Any) -> Any:
        return Exact(self) / other

    def __rtruediv__(self, other: Any) -> Any:
        return other / Exact(self)

    def __pow__(self, power: Any) -> Any:  # type: ignore[override]
        return Whole(int(self) ** power) if isinstance(power, int) and power >= 0 else Exact(self) ** power

    def __rpow__(self, base: Any) -> Any:  # type: ignore[override]
        return Whole(base) ** int(self) if isinstance(base, int) else base ** Exact(self)
