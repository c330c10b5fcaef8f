"""Simple rational functions that fit some measured ratios. Each is only a guess until it is proved."""

import functools
import itertools
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
from flint import fmpz_poly

from theorycheck.validation import Array

Polynomial = tuple[int, ...]
"""Whole coefficients, from the constant term up."""

Shape = tuple[tuple[Polynomial, int], ...]

_X, _ONE_LESS_X = (0, 1), (1, -1)
_POWERS_OF_X, _POWERS_OF_ONE_LESS_X = range(-3, 11), range(-5, 4)
_LARGEST_COEFFICIENT = 4
_LONGEST_SUM = 10  # of 1 + x + x² + …, which a finite number of steps gives
_ROUNDING = 1e-12
_CLOSEST = 1e-6  # a search is not expected to come nearer, so a closer fit earns nothing more
_FIT_WEIGHT = 2  # a bit that is explained at every setting is worth two that are written
_MOST_FITS = 200
_MOST_DEGREE = 3
_SPARE_SETTINGS = 1  # a fit must predict at least one ratio
_NEAR_COEFFICIENTS = (1e-3, 1e-5, 1e-8)


@dataclass(frozen=True)
class Factor:
    """A ``constant`` times a product of polynomials, each to a whole power."""

    constant: Fraction
    powers: Shape = ()

    def parts(self, x: Any) -> tuple[Any, Any]:
        """The numerator and the denominator at ``x``, which may be a float, a fraction or a symbol."""
        above, below = self.constant.numerator, self.constant.denominator
        for polynomial, power in self.powers:
            if power > 0:
                above = above * _value(polynomial, x) ** power
            else:
                below = below * _value(polynomial, x) ** -power
        return above, below

    def at(self, x: Fraction) -> Fraction:
        return Fraction(*self.parts(x))

    def text(self, name: str) -> str:
        """As Python and sympy read it."""
        above = [_power(p, n, name) for p, n in self.powers if n > 0]
        below = [_power(p, -n, name) for p, n in self.powers if n < 0]
        if self.constant.numerator != 1 or not above:
            above.insert(0, str(self.constant.numerator))
        if self.constant.denominator != 1:
            below.insert(0, str(self.constant.denominator))
        if not below:
            return "*".join(above)
        return f"{'*'.join(above)}/{below[0] if len(below) == 1 else '(' + '*'.join(below) + ')'}"

    def pole_at_one(self) -> int:
        """Its exponent in 1/(1 − x), as x tends to 1."""
        return -sum(power for polynomial, power in self.powers if sum(polynomial) == 0)

    def degree(self) -> int:
        """Its exponent in x, as x grows."""
        return sum((len(polynomial) - 1) * power for polynomial, power in self.powers)


def _value(polynomial: Polynomial, x: Any) -> Any:
    return sum(c * x**n if n else c for n, c in enumerate(polynomial) if c)


def _power(polynomial: Polynomial, power: int, name: str) -> str:
    text = ""
    terms = [(n, c) for n, c in enumerate(polynomial) if c]
    for n, c in terms if terms[0][1] > 0 else terms[::-1]:
        parts = [str(abs(c))] if abs(c) != 1 or not n else []
        if n:
            parts.append(name if n == 1 else f"{name}**{n}")
        text += (" - " if c < 0 else " + ") + "*".join(parts)
    text = text.removeprefix(" + ")
    if len(terms) > 1:
        text = f"({text})"
    return text if power == 1 else f"{text}**{power}"


def guesses(
    values: Sequence[float], ratios: Sequence[float], within: float, lagging: int = 0
) -> list[Factor]:
    """Factors that are at least each ratio and at most a share ``within`` above it, the likeliest first.

    One is the likelier the fewer symbols it has, and the more digits of the ratios it explains. So many
    ``lagging`` ratios may lie further below it.
    """
    x, y = np.array(values, dtype=float), np.array(ratios)
    shapes = list(dict.fromkeys([*_usual_shapes(), *_fitted_shapes(x, y)]))
    with np.errstate(all="ignore"):
        powers = {(p, n): abs(_value(p, x)) ** n for p, n in set(itertools.chain.from_iterable(shapes))}
        table = np.array(
            [math.prod(map(powers.__getitem__, shape), start=np.ones(len(x))) for shape in shapes]
        )
        constants = np.sort((y / table)[:, y > 0])
        misfits = 1 - constants[:, lagging] / constants[:, -1]
    misfits[~(table[:, y <= 0] == 0).all(axis=1) | ~np.isfinite(misfits)] = np.inf
    costs = {}
    for i in sorted(np.flatnonzero(misfits <= within), key=lambda i: _length(shapes[i]))[:_MOST_FITS]:
        signed = tuple((_positive(p, x[y > 0]), n) for p, n in shapes[i])
        if not all(p for p, _ in signed):
            continue
        least, most = constants[i, -1] * (1 - _ROUNDING), constants[i, lagging] / (1 - within)
        for slack in (within, within / 10, within / 100, _CLOSEST):
            constant = simplest_between(least, min(most, least * (1 + slack)))
            unexplained = np.log2(np.maximum(1 - constants[i] / float(constant), _CLOSEST)).mean()
            written = math.log2(constant.numerator * constant.denominator) + _length(signed)
            costs[Factor(constant, signed)] = written + _FIT_WEIGHT * unexplained
    return sorted((factor for factor, cost in costs.items() if cost < 0), key=costs.__getitem__)


def _positive(polynomial: Polynomial, x: Array) -> Polynomial:
    """The polynomial or its negative, whichever is positive at every setting. It is empty if neither is."""
    if (_value(polynomial, x) < 0).all():
        return tuple(-c for c in polynomial)
    return polynomial if (_value(polynomial, x) > 0).all() else ()


def _length(shape: Shape) -> float:
    """About the bits that it takes to write down."""
    length = sum(1 + math.log2(abs(power)) for _, power in shape)
    unusual = (p for p, _ in shape if p not in (_X, _ONE_LESS_X, (-1, 1)))
    return length + sum(2 + sum(math.log2(1 + abs(c)) for c in p) for p in unusual)


def _fitted_shapes(x: Array, y: Array) -> Iterator[Shape]:
    """Quotients of short polynomials with any coefficients, which only nearly exact ratios reveal."""
    for above, below, pole in itertools.product(range(_MOST_DEGREE + 1), repeat=3):
        if not 0 < above + below <= len(x) - _SPARE_SETTINGS - 1:
            continue
        # p(x) − y·(1 − x)^pole·q(x) = 0 is linear in the coefficients.
        columns = [x**n for n in range(above + 1)] + [-y * (1 - x) ** pole * x**n for n in range(below + 1)]
        if not np.isfinite(columns).all():
            continue
        solution = np.linalg.svd(np.transpose(columns))[2][-1]
        for near in _NEAR_COEFFICIENTS:
            p, q = (_factored(part, near) for part in (solution[: above + 1], solution[above + 1 :]))
            powers = Counter(p)
            powers.subtract(q + Counter({_ONE_LESS_X: pole}))
            yield tuple((polynomial, n) for polynomial, n in powers.items() if n)


def _factored(coefficients: Array, near: float) -> Counter[Polynomial]:
    """The irreducible factors of a simple polynomial that is nearly a multiple of this one."""
    simple = [simplest_between(c - near, c + near) for c in coefficients / (abs(coefficients).max() or 1)]
    whole = [int(c * math.lcm(*(c.denominator for c in simple))) for c in simple]
    found: Counter[Polynomial] = Counter()
    for factor, power in fmpz_poly(whole).factor()[1]:
        sign = -1 if factor[0] < 0 else 1
        found[tuple(sign * int(c) for c in factor.coeffs())] = power
    return found


@functools.cache
def _others() -> list[Polynomial]:
    """Polynomials besides x and 1 − x: short ones with small coefficients, and geometric sums."""
    small = range(-_LARGEST_COEFFICIENT, _LARGEST_COEFFICIENT + 1)
    linear = itertools.product(range(1, _LARGEST_COEFFICIENT + 1), small)
    quadratic = itertools.product((1, 2), range(-2, 3), range(-2, 3))
    found = [p for p in (*linear, *quadratic) if p[-1] and sum(p) and math.gcd(*p) == 1]
    for n in range(3, _LONGEST_SUM):
        found += [(1,) * (n + 1), (1, *[0] * (n - 1), 1)]
    return found


@functools.cache
def _usual_shapes() -> list[Shape]:
    """Powers of x and of 1 − x, times one other polynomial and a power of 1 + x."""
    extras: list[list[tuple[Polynomial, int]]] = [[], [((1, 1), 2)], [((1, 1), -2)]]
    extras += [[(p, n)] for p in _others() for n in (1, -1)]
    extras += [[(p, 1), ((1, 1), n)] for p in _others() if len(p) == 2 and p != (1, 1) for n in (1, -1)]
    products = itertools.product(_POWERS_OF_X, _POWERS_OF_ONE_LESS_X, extras)
    return [
        tuple(pair for pair in [(_X, a), *extra, (_ONE_LESS_X, b)] if pair[1]) for a, b, extra in products
    ]


def simplest_between(lo: float | Fraction, hi: float | Fraction) -> Fraction:
    """The fraction with the least denominator in a range, both ends included."""
    lo, hi = Fraction(lo), Fraction(hi)
    if lo <= 0 <= hi:
        return Fraction(0)
    if hi < 0:
        return -simplest_between(-hi, -lo)
    if math.ceil(lo) <= hi:
        return Fraction(math.ceil(lo))
    whole = math.floor(lo)
    return whole + 1 / simplest_between(1 / (hi - whole), 1 / (lo - whole))
