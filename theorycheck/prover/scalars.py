"""Functions of one or two numbers, as atoms: |x|, max, a choice by cases, √, exp, log and powers.

Each is total. Where NumPy's is undefined its value here is 0, and the tracer shows that this never counts.
"""

import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any, NamedTuple

from theorycheck.prover.terms import (
    ONE,
    ZERO,
    Atom,
    Group,
    Poly,
    Substitution,
    Untraceable,
    added,
    as_poly,
    is_positive,
    is_whole,
    leading,
    product,
    remembered,
)

_MOST_POWER = 64  # a higher power is not multiplied out


class Condition(NamedTuple):
    """``poly > 0`` if ``strict``, and otherwise ``poly ≥ 0``."""

    poly: Poly
    strict: bool = False

    def negated(self) -> "Condition":
        return condition(-self.poly, not self.strict)

    def replaced(self, mapping: Any) -> "Condition":
        return condition(self.poly.replaced(mapping), self.strict)

    @property
    def truth(self) -> bool | None:
        """Whether it holds, if its form alone tells."""
        if is_positive(self.poly, or_zero=not self.strict):
            return True
        return False if is_positive(-self.poly, or_zero=self.strict) else None


def condition(poly: Poly, strict: bool = False) -> Condition:
    """A condition, with n > 0 as n ≥ 1 for an integer."""
    return Condition(poly - 1) if strict and is_whole(poly) else Condition(poly, strict)


class Applied(Atom):
    """``name(parts)``. ``make`` builds it anew from other parts."""

    def __init__(self, name: str, make: Callable[..., Poly], parts: tuple[Poly, ...], **nature: Any) -> None:
        super().__init__(*parts)
        self.name, self.make = name, make
        vars(self).update(nature)

    def rebuilt(self, mapping: Substitution) -> Poly:
        return self.make(*(part.replaced(mapping) for part in self.parts))


def _applied(name: str, make: Callable[..., Poly], *parts: Poly, **nature: Any) -> Poly:
    return remembered((name, parts), lambda: Applied(name, make, parts, **nature)).poly


def named(atom: Atom | None, *names: str) -> bool:
    """Whether an atom is one of these functions."""
    return type(atom) is Applied and atom.name in names


def absolute(x: Poly) -> Poly:
    if is_positive(x, or_zero=True):
        return x
    if is_positive(-x, or_zero=True):
        return -x
    shared = [pair for pair in next(iter(x.terms)) if all(pair in monomial for monomial in x.terms)]
    outside = [pair for pair in shared if is_positive(product([pair]), or_zero=True)]
    rest = Poly({tuple(p for p in monomial if p not in outside): c for monomial, c in x.terms.items()})
    scale = leading(rest)
    return product(outside) * abs(scale) * _applied("abs", absolute, rest * Fraction(1, scale), least=0)


def sign_of(x: Poly) -> Poly:
    """1 where x ≥ 0, and −1 elsewhere."""
    return _applied("sign", sign_of, x, least=-1, most=1)


def larger(a: Poly, b: Poly) -> Poly:
    if is_positive(a - b, or_zero=True):
        return a
    if is_positive(b - a, or_zero=True):
        return b
    if leading(a - b) < 0:
        a, b = b, a
    signed = is_positive(a, or_zero=True) or is_positive(b, or_zero=True)
    return _applied("max", larger, a, b, least=0 if signed else None)


def smaller(a: Poly, b: Poly) -> Poly:
    return -larger(-a, -b)


def cases(test: Condition, then: Poly, otherwise: Poly) -> Poly:
    """``then`` where the test holds."""
    if then == otherwise or test.truth is not None:
        return otherwise if test.truth is False else then
    if test.strict:
        return cases(test.negated(), otherwise, then)
    signed = is_positive(then, or_zero=True) and is_positive(otherwise, or_zero=True)
    nature = {"least": 0 if signed else None, "whole": is_whole(then) and is_whole(otherwise)}
    return _applied("if", lambda x, a, b: cases(Condition(x), a, b), test.poly, then, otherwise, **nature)


def same(i: Poly, j: Poly) -> Poly:
    """1 if two indices of one axis are equal, and otherwise 0."""
    if (difference := (i - j).number) is not None:
        return ZERO if difference else ONE
    return _applied("same", same, *((i, j) if leading(i - j) > 0 else (j, i)), least=0, most=1, whole=True)


def wrapped(i: Poly, length: Poly) -> Poly:
    """i mod ``length``, for a length that is positive: an index of that axis."""
    if i.number is not None and length.number is not None:
        return as_poly(i.number % length.number)
    return _applied("mod", wrapped, i, length, least=0, whole=True, axis=length)


def root(x: Poly) -> Poly:
    if (value := x.number) is not None and value >= 0:
        top, bottom = math.isqrt(value.numerator), math.isqrt(value.denominator)
        if Fraction(top, bottom) ** 2 == value:
            return as_poly(Fraction(top, bottom))
    return _applied("sqrt", root, x, least=0, open=is_positive(x))


def exp(x: Poly) -> Poly:
    """A product with one factor for each term, so that a factor can leave a sum."""
    result = ONE
    for monomial, c in x.terms.items():
        term = product(monomial)
        power = int(c) if c.denominator == 1 and abs(c) <= _MOST_POWER else 1 if c > 0 else -1
        inner = term * (Fraction(c) / power)
        if inner.atom is not None and named(inner.atom, "log") and is_positive(inner.atom.parts[0]):
            result = result * inner.atom.parts[0] ** power
        else:
            result = result * _applied("exp", exp, inner, least=0, open=True) ** power
    return result


def log(x: Poly) -> Poly:
    """A sum with one term for each factor that is positive by its nature."""
    if x == ONE:
        return ZERO
    if len(x.terms) != 1:
        return _applied("log", log, x)
    [(monomial, c)] = x.terms.items()
    if c == 1 and len(monomial) == 1 and monomial[0][1] == 1:
        atom = monomial[0][0]
        if named(atom, "exp"):
            return atom.parts[0]
        if named(atom, "if") and atom.parts[1] == ONE and atom.parts[0] == -atom.parts[2]:
            return log(atom.parts[2])  # log(where(p > 0, p, 1)), which is this total function
        if (logarithm := getattr(atom, "logarithm", None)) and is_positive(x):
            return logarithm()
    elif (
        monomial and c > 0 and all(atom.least is not None and is_positive(atom.poly) for atom, _ in monomial)
    ):
        factors = [(atom.parts[0] if type(atom) is Group else atom.poly, n) for atom, n in monomial]
        return added([log(as_poly(c)), *(log(factor) * n for factor, n in factors)])
    return _applied("log", log, x, least=0 if is_positive(x - 1, or_zero=True) else None)


def power(base: Poly, exponent: Poly) -> Poly:
    """base ** exponent, for a base that is not negative. A whole part of the exponent is multiplied out."""
    value = exponent.number
    if value is not None and value.denominator == 1 and abs(value) <= _MOST_POWER:
        return base ** int(value)
    if value is not None and value.denominator == 2 and abs(value) <= _MOST_POWER:
        return root(base) * base ** int(value - Fraction(1, 2)) if value > 0 else root(base) ** int(2 * value)
    if value is not None and value.denominator == 1:
        raise Untraceable(f"the power {value} is too high")
    extra = exponent.terms.get((), 0)
    if extra.denominator == 1 and 0 < extra <= _MOST_POWER and is_positive(exponent - extra, or_zero=True):
        return power(base, exponent - extra) * base ** int(extra)
    return unsplit_power(base, exponent)


def unsplit_power(base: Poly, exponent: Poly) -> Poly:
    """base ** exponent as one atom. A reader wants γᵏ⁺¹ so, where `power` gives γ·γᵏ."""
    return _applied("pow", power, base, exponent, least=0)


class Enclosed(Atom):
    """A constant that is known only to lie between two rationals, such as π."""

    def __init__(self, least: Fraction, most: Fraction) -> None:
        super().__init__()
        self.least, self.most = least, most
