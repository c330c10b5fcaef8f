"""Expressions whose coefficients are rational functions of the parameters, and the signs of those."""

import functools
from collections.abc import Iterable
from fractions import Fraction
from typing import Any

from theorycheck.prover import smt
from theorycheck.prover.ledger import Fact
from theorycheck.prover.ratios import Parameters, Ratio
from theorycheck.prover.scalars import Condition
from theorycheck.prover.solving import Tree, region
from theorycheck.prover.terms import ONE, Monomial, Poly, added, as_poly, is_whole, product

Row = dict[Monomial, Ratio]
"""A sum of monomials, each with its coefficient. The constant term has the key ``()``."""

_QUESTION = 3_000  # effort, for a question about the parameters alone


class Unwritable(Exception):
    """The facts cannot be set out as a chain whose every step is known to hold."""


def summed(rows: Iterable[Row]) -> Row:
    found: Row = {}
    for row in rows:
        for monomial, ratio in row.items():
            found[monomial] = found[monomial] + ratio if monomial in found else ratio
    return {monomial: ratio for monomial, ratio in found.items() if ratio}


def scaled(row: Row, factor: Ratio) -> Row:
    return {monomial: ratio * factor for monomial, ratio in row.items()} if factor else {}


def negated(row: Row) -> Row:
    return {monomial: -ratio for monomial, ratio in row.items()}


def are_equal(a: Ratio, b: Ratio) -> bool:
    return bool(a.top * b.bottom == b.top * a.bottom)


def from_ring(polynomial: Any, parameters: Parameters) -> Poly:
    """One of the parameters' polynomials, in their atoms."""
    return added(
        product((atom, int(n)) for atom, n in zip(parameters.atoms, powers, strict=False) if n)
        * as_poly(Fraction(int(c.p), int(c.q)))
        for powers, c in zip(polynomial.monoms(), polynomial.coeffs(), strict=True)
    )


def factored(ratio: Ratio, parameters: Parameters) -> tuple[Fraction, list[tuple[Poly, int]]]:
    """A number, and factors with their powers. Each factor is turned as in 1 − γ and H − 1."""
    number, factors = Fraction(1), []
    for polynomial, direction in ((ratio.top, 1), (ratio.bottom, -1)):
        content, found = polynomial.factor()
        number *= Fraction(int(content.p), int(content.q)) ** direction
        for factor, power in found:
            poly = from_ring(factor, parameters)
            if factor.coeffs()[0 if is_whole(poly) else -1] < 0:
                poly, number = -poly, number * (-1) ** int(power)
            factors.append((poly, direction * int(power)))
    factors.sort(key=lambda pair: (len(pair[0].terms), [atom.order for atom in pair[0].atoms()]))
    return number, factors


class Signs:
    """The signs of coefficients, for the values of the parameters that one tree covers.

    ``conditions`` collects what a written proof asks of the parameters beyond the ``facts``.
    """

    def __init__(self, parameters: Parameters, facts: Iterable[Fact], tree: Tree) -> None:
        self.parameters, self._facts, self._tree = parameters, list(facts), tree
        self.conditions: dict[Condition, None] = {}
        self.follows = functools.cache(self._follows)

    def _follows(self, test: Condition, in_region: bool = False) -> bool:
        if test.truth is not None:
            return test.truth
        if in_region and self.follows(test):
            return True
        script = smt.Script(integers=True)
        for atom in self.parameters.atoms:
            script.atom(atom)
        formulas = [*map(script.fact, self._facts), f"(not {script.condition(test)})"]
        if in_region:
            formulas.append(region(self._tree, self.parameters, script))
        return smt.Solver(script, formulas).is_possible(range(len(formulas)), _QUESTION) is False

    def _open_part(self, ratio: Ratio) -> Poly:
        """A polynomial with the sign of a ratio, without the factors that never change theirs."""
        number, factors = factored(ratio, self.parameters)
        part = ONE if number > 0 else -ONE
        for factor, power in factors:
            if power % 2 and not self.follows(Condition(factor)):
                part = -part if self.follows(Condition(-factor)) else part * factor
        return part

    def is_positive(self, ratio: Ratio) -> bool:
        """Whether a ratio is positive, except perhaps where one of its factors is 0."""
        return bool(ratio) and self.follows(Condition(self._open_part(ratio)), True)

    def require(self, test: Condition) -> None:
        if not self.follows(test):
            self.conditions[test] = None

    def require_defined(self, ratio: Ratio) -> None:
        for factor, power in factored(ratio, self.parameters)[1]:
            if power < 0:
                side = factor if self.follows(Condition(factor), True) else -factor
                if not self.follows(Condition(side), True) or self.follows(Condition(-side), True):
                    raise Unwritable
                self.require(Condition(side, strict=True))

    def require_factor(self, ratio: Ratio) -> None:
        """Make sure that an inequality may be multiplied by a ratio."""
        if not self.is_positive(ratio):
            raise Unwritable
        self.require_defined(ratio)
        self.require(Condition(self._open_part(ratio)))
