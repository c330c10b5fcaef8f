"""Simple rational functions that fit some measured ratios. Each is only a guess until it is proved."""

import functools
import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

Polynomial = tuple[int, ...]
"""Whole coefficients, from the constant term up."""

_X, _ONE_LESS_X = (0, 1), (1, -1)
_POWERS_OF_X, _POWERS_OF_ONE_LESS_X = range(-3, 11), range(-5, 4)
_LARGEST_COEFFICIENT = 4
_LONGEST_SUM = 10  # of 1 + x + x² + …, which a finite number of steps gives
_ROUNDING = 1e-12
_CLOSEST = 1e-6  # a search is not expected to come nearer, so a closer fit earns nothing more
_MOST_FITS = 200


@dataclass(frozen=True)
class Factor:
    """A ``constant`` times a product of polynomials, each to a whole power."""

    constant: Fraction
    powers: tuple[tuple[Polynomial, int], ...] = ()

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


def guesses(values: Sequence[float], ratios: Sequence[float], within: float) -> list[Factor]:
    """Factors that are at least each ratio and at most a share ``within`` above it, the likeliest first.

    One is the likelier the fewer symbols it has, and the more digits of the ratios it explains.
    """
    x, y = np.array(values, dtype=float), np.array(ratios)
    shapes = _shapes()
    with np.errstate(all="ignore"):
        bases = {p: _value(p, x) for p in (_X, _ONE_LESS_X, *_others())}
        powers = {(p, n): abs(base) ** n for p, base in bases.items() for n in range(-5, 11)}
        table = np.array(
            [math.prod((powers[pair] for pair in shape), start=np.ones(len(x))) for shape in shapes]
        )
        constants = (y / table)[:, y > 0]
        misfits = 1 - constants.min(axis=1) / constants.max(axis=1)
    misfits[~(table[:, y <= 0] == 0).all(axis=1) | ~np.isfinite(misfits)] = np.inf
    ranked = []
    for i in np.flatnonzero(misfits <= within)[:_MOST_FITS]:
        signed = [(_positive(p, bases[p][y > 0]), n) for p, n in shapes[i]]
        least, most = constants[i].max() * (1 - _ROUNDING), constants[i].min() / (1 - within)
        if not all(p for p, _ in signed):
            continue
        slacks = (within, within / 10, within / 100, _CLOSEST)
        for constant in {simplest_between(least, min(most, least * (1 + slack))) for slack in slacks}:
            factor = Factor(constant, tuple(signed))
            digits = np.log2(np.maximum(1 - constants[i] / float(constant), _CLOSEST)).mean()
            ranked.append((_length(factor) + 2 * digits, factor))
    return [factor for _, factor in sorted(ranked, key=lambda pair: (pair[0], pair[1].constant))]


def _positive(polynomial: Polynomial, values: np.ndarray) -> Polynomial:
    """The polynomial or its negative, whichever is positive at every setting. It is empty if neither is."""
    if (values < 0).all():
        return tuple(-c for c in polynomial)
    return polynomial if (values > 0).all() else ()


def _length(factor: Factor) -> float:
    """About the bits that it takes to write down."""
    return math.log2(factor.constant.numerator * factor.constant.denominator) + _shape_length(factor.powers)


def _shape_length(powers: Sequence[tuple[Polynomial, int]]) -> float:
    usual = (_X, _ONE_LESS_X)
    return sum(1 + math.log2(abs(n)) + (0 if p in usual else 2 + sum(map(abs, p))) for p, n in powers)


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
def _shapes() -> list[tuple[tuple[Polynomial, int], ...]]:
    """Powers of x and of 1 − x, times one other polynomial and a power of 1 + x. The shortest come first."""
    extras: list[list[tuple[Polynomial, int]]] = [[], [((1, 1), 2)], [((1, 1), -2)]]
    extras += [[(p, n)] for p in _others() for n in (1, -1)]
    extras += [[(p, 1), ((1, 1), n)] for p in _others() if len(p) == 2 and p != (1, 1) for n in (1, -1)]
    products = itertools.product(_POWERS_OF_X, _POWERS_OF_ONE_LESS_X, extras)
    shapes = [
        tuple(pair for pair in [(_X, a), *extra, (_ONE_LESS_X, b)] if pair[1]) for a, b, extra in products
    ]
    return sorted(shapes, key=_shape_length)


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
