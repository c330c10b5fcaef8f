"""Numbers without rounding: a rational where possible, otherwise a ball that encloses the true value."""

import functools
import math
import numbers
import operator
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any

import numpy as np
from flint import arb, ctx, fmpq

from theorycheck.errors import NotExact, Undecided
from theorycheck.exact.blurring import blurred
from theorycheck.exact.state import replaying as replaying
from theorycheck.exact.state import spend as spend
from theorycheck.exact.state import this_replay as this_replay
from theorycheck.exact.widths import check_narrow

ctx.prec = max(ctx.prec, 512)  # flint has one precision for all threads, so it is set once

_MAX_BITS = 8192  # a longer fraction becomes a ball, or iterations would grow without bound
MAX_WHOLE_BITS = 2**18
"""An integer may be longer than a fraction, as sums of binomials are, since it needs no reducing."""


@functools.lru_cache(maxsize=4096)
def simple_fraction(x: float) -> Fraction | None:
    """The short decimal or small fraction that rounds to a finite ``x``, if there is one.

    Ten digits in all leave about one chance in a million that a computed float has one by accident.
    """
    if float(short := f"{x:.9e}") == x:
        return Fraction(short)
    small = Fraction(x).limit_denominator(10**6)
    return small if float(small) == x and abs(small.numerator) * small.denominator <= 10**9 else None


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
        x = float(x)
        if not math.isfinite(x):
            return x
        # A user's code never holds a float in a replay. A whole one is an integer that NumPy converted.
        if this_replay.running and not (x.is_integer() and abs(x) < 2**53):
            raise NotExact(f"the float {x!r} was computed outside exact arithmetic")
        x = Fraction(x) if x.is_integer() and abs(x) < 2**53 else rational(x)
    if isinstance(x, Fraction):
        return fmpq(int(x.numerator), int(x.denominator))
    return x if isinstance(x, fmpq | arb) else NotImplemented


def _arithmetic(operation: Callable[[Any, Any], Any]) -> tuple[Any, Any]:
    scales = operation in (operator.mul, operator.truediv)

    def apply(a: Any, b: Any) -> Any:
        if a is NotImplemented or b is NotImplemented:
            return NotImplemented
        if type(a) is float or type(b) is float or (operation is operator.truediv and b == 0):
            if operation is operator.truediv and b == 0:
                this_replay.met.division_by_zero = True
            with np.errstate(all="ignore"):
                return Exact(operation(*map(_sign_or_special if scales else _special, (a, b))))
        return Exact(0 if a is b and operation is operator.sub else operation(a, b))

    return (lambda x, y: apply(x.value, _value(y))), (lambda x, y: apply(_value(y), x.value))


def _special(v: Any) -> np.float64:
    """Added to an infinity, or compared with one, every finite number acts as 0 does."""
    return np.float64(v if type(v) is float else 0)


def _sign_or_special(v: Any) -> np.float64:
    """Multiplied by an infinity, or divided by zero, only the sign of a finite number matters."""
    return np.float64(v if type(v) is float else int(Exact(v) > 0) - int(Exact(v) < 0))


def _special_power(base: Any, power: Any) -> "Exact":
    """A power of zero, or with an infinity. It is the same for any base on that side of 0 and of 1."""
    size = _sign_or_special(base)
    if size == 0 and _sign_or_special(power) < 0:
        this_replay.met.division_by_zero = True
    if type(base) is not float and size:
        size *= 2.0 ** _sign_or_special((abs(Exact(base)) - 1).value)
    if size < 0 and type(power) is not float:
        power = Exact(power).floats()  # its parity matters
    with np.errstate(all="ignore"):
        return Exact(size ** _sign_or_special(power))


def _not_compared(other: Any) -> Any:
    """A NumPy scalar is compared with each entry of a list, and a Python number with the whole."""
    if isinstance(other, Sequence) and not isinstance(other, str | bytes):
        raise NotExact(f"a number was compared with a {type(other).__name__}; make that an array")
    return NotImplemented


def _comparison(holds: Callable[[Any, Any], bool], fails: Callable[[Any, Any], bool]) -> Any:
    def compare(x: "Exact", y: Any) -> Any:
        a, b = x.value, _value(y)
        if b is NotImplemented:
            return _not_compared(y)
        if type(a) is float or type(b) is float:
            return np.bool_(holds(_special(a), _special(b)))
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


class _Same:
    """A ball as a key, by identity."""

    def __init__(self, ball: Any) -> None:
        self.ball = ball

    def __hash__(self) -> int:
        return id(self.ball)

    def __eq__(self, other: Any) -> bool:
        return self.ball is other.ball


@functools.lru_cache(maxsize=128)
def _negated(key: _Same) -> Any:
    """Only one and the same ball is known to equal itself, so a tie has to stay one ball when negated."""
    return -key.ball


class Scalar:
    """The manners of a NumPy scalar."""

    __slots__ = ()
    shape, ndim, size = (), 0, 1

    def copy(self, *_: Any) -> Any:
        return self

    def sum(self, axis: Any = None, *, keepdims: bool = False) -> Any:
        return self

    __copy__ = __deepcopy__ = item = tolist = copy
    max = min = squeeze = sum
    real = T = property(copy)
    imag: Any = property(lambda _: 0)

    def reshape(self, *shape: Any) -> Any:
        if isinstance(self, int):
            return np.array([self], dtype=np.int64).reshape(*shape)
        return np.array([self], dtype=object).reshape(*shape) + Exact(0)

    def ravel(self) -> Any:
        return self.reshape(1)

    def mean(self) -> "Exact":
        return Exact(self)

    def clip(self, min: Any = None, max: Any = None) -> Any:
        return np.clip(np.array(self, dtype=object), min, max)


class Exact(Scalar):
    """A rational or a ball. It refuses to become a float."""

    __slots__ = ("value",)
    value: Any

    def __init__(self, x: Any = 0) -> None:
        value = x if type(x) in (fmpq, arb) else _value(Fraction(x) if isinstance(x, str) else x)
        spend(1)
        if type(value) is fmpq:
            if (bits := value.height_bits()) > _MAX_BITS and (value.q != 1 or bits > MAX_WHOLE_BITS):
                value = arb(value)
        elif type(value) is arb:
            if not value.is_finite():
                raise Undecided("a ball grew too wide to be of use")
            if value.is_zero():
                value = fmpq(0)
        elif value is NotImplemented:
            raise TypeError(f"not a real number: {x!r}")
        self.value = blurred(value) if this_replay.blurred else value

    @property
    def is_rational(self) -> bool:
        return type(self.value) is fmpq

    @property
    def is_finite(self) -> bool:
        return type(self.value) is not float

    def digits(self, count: int) -> str:
        """A decimal approximation, also of a number that is too large for a float."""
        return str(arb(self.value).mid().str(count, radius=False))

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
            return _special_power(base, power)
        if type(power) is fmpq and power.q == 1:
            if type(base) is fmpq:
                most = MAX_WHOLE_BITS if base.q == 1 and power > 0 else _MAX_BITS
                if base.height_bits() * abs(power.p) <= most or abs(base) == 1:
                    return Exact(base ** int(power.p))
            return Exact(base * base if power == 2 else arb(base) ** int(power.p))
        if base < 0:
            if type(power) is arb and power.contains_integer():
                raise Undecided("the power of a negative number may or may not be whole")
            return Exact(math.nan)
        if type(power) is fmpq and power.q == 2:
            if type(base) is fmpq and base.p.is_square() and base.q.is_square():
                return Exact(fmpq(base.p.isqrt(), base.q.isqrt())) ** int(power.p)
            return Exact(arb(base).nonnegative_part().sqrt()) ** int(power.p)
        return Exact(1 if base == 1 else arb(base) ** arb(power))

    def __rpow__(self, base: Any) -> Any:
        return NotImplemented if _value(base) is NotImplemented else Exact(base) ** self

    def __neg__(self) -> "Exact":
        return Exact(-self.value if type(self.value) is not arb else _negated(_Same(self.value)))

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
        return round(self.fraction()) if self.is_rational else math.floor(self + Fraction(1, 2))

    def __floordiv__(self, other: Any) -> Any:
        if (divisor := _value(other)) is NotImplemented:
            return NotImplemented
        if type(divisor) is float:
            raise NotExact("a quotient by an infinity or NaN was rounded down")
        return Exact(math.floor(self / other))

    def __rfloordiv__(self, other: Any) -> "Exact":
        return Exact(other) // self

    def __mod__(self, other: Any) -> "Exact":
        return self - other * (self // other)

    def __rmod__(self, other: Any) -> "Exact":
        return Exact(other) % self

    def __bool__(self) -> bool:
        return bool(self != 0)

    def __hash__(self) -> int:
        """That of the nearest float, so that a set has the order that it has in floats."""
        if type(self.value) is arb:
            raise Undecided("a number that is known only as a ball was used as a key")
        return hash(int(self.value.p) if self.is_rational and self.value.q == 1 else self.floats())

    def __float__(self) -> float:
        raise NotExact("an exact number was passed to code that needs a float")

    def __repr__(self) -> str:
        """In a replay it prints as its float does, since the text may be a key or a label."""
        if this_replay.running:
            return repr(self.floats())
        return self.value.str(20) if type(self.value) is arb else str(self.value)

    def __format__(self, spec: str) -> str:
        return format(self.floats(), spec) if spec else repr(self)

    def is_integer(self) -> bool:
        return bool(self == math.floor(self))

    __pos__ = conjugate = Scalar.copy


numbers.Real.register(Exact)


def _on_bits(operation: Any) -> Any:
    def apply(*operands: Any) -> Any:
        if (result := operation(*operands)) is NotImplemented:
            return result
        check_narrow(*operands, result)
        return Whole(result)

    return apply


def _whole_comparison(compare: Any) -> Any:
    """The result is NumPy's bool, as in floats: Python's has another ``~`` and another ``+``."""

    def apply(n: int, other: Any) -> Any:
        if not isinstance(other, int):
            return _not_compared(other)
        return np.True_ if compare(n, other) else np.False_

    return apply


class Whole(Scalar, int):
    """What a replay has in place of a NumPy integer. It cannot overflow."""

    __invert__, __lshift__, __rshift__ = map(_on_bits, [int.__invert__, int.__lshift__, int.__rshift__])
    __and__ = __rand__ = _on_bits(int.__and__)
    __or__ = __ror__ = _on_bits(int.__or__)
    __xor__ = __rxor__ = _on_bits(int.__xor__)
    __lt__, __le__, __eq__ = map(_whole_comparison, [int.__lt__, int.__le__, int.__eq__])
    __gt__, __ge__, __ne__ = map(_whole_comparison, [int.__gt__, int.__ge__, int.__ne__])
    __hash__ = int.__hash__
    __pos__ = Scalar.copy
    item = tolist = int.__int__

    def __neg__(self) -> "Whole":
        return Whole(-int(self))

    def __abs__(self) -> "Whole":
        return Whole(abs(int(self)))
