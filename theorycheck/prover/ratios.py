"""The parameters of a proof, and rational functions of them.

Fixing the parameters (γ, a step size, the largest ‖p − q‖₁) makes every fact linear in the rest. A proof
found at one value is then solved for as a function of them.
"""

from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from typing import Any

from flint import fmpq, fmpq_mpoly_ctx

from theorycheck.prover.terms import Atom, Group, Monomial, Number, Poly, spend

Values = Mapping[Atom, Fraction]


class Ratio:
    """A quotient of two polynomials in the parameters, in lowest terms."""

    __slots__ = ("bottom", "top")

    def __init__(self, top: Any, bottom: Any) -> None:
        spend(0.5)
        if not bottom.is_one():
            common = top.gcd(bottom) * 1
            top, bottom = top / common, bottom / common
            scale = bottom.leading_coefficient()
            top, bottom = top / scale, bottom / scale
        self.top, self.bottom = top, bottom

    def __add__(self, other: "Ratio") -> "Ratio":
        if self.bottom == other.bottom:
            return Ratio(self.top + other.top, self.bottom)
        return Ratio(self.top * other.bottom + other.top * self.bottom, self.bottom * other.bottom)

    def __neg__(self) -> "Ratio":
        return Ratio(-self.top, self.bottom)

    def __sub__(self, other: "Ratio") -> "Ratio":
        return self + -other

    def __mul__(self, other: "Ratio") -> "Ratio":
        return Ratio(self.top * other.top, self.bottom * other.bottom)

    def __truediv__(self, other: "Ratio") -> "Ratio":
        return Ratio(self.top * other.bottom, self.bottom * other.top)

    def __bool__(self) -> bool:
        return not self.top.is_zero()


class Parameters:
    """``atoms`` are the parameters. A divisor made of them alone, such as 1 − γ, counts as they do."""

    def __init__(self, atoms: Iterable[Atom]) -> None:
        self.atoms = sorted(set(atoms), key=lambda atom: atom.order)
        self.ring = fmpq_mpoly_ctx.get(tuple(f"x{atom.order}" for atom in self.atoms) or ("unused",), "lex")
        self.one = self.ring.constant(1)
        self._generators = dict(zip(self.atoms, self.ring.gens(), strict=False))
        self._splits: dict[Monomial, tuple[Monomial, Monomial]] = {}
        self._ratios: dict[Monomial, Ratio] = {}

    def holds(self, atom: Atom) -> bool:
        if type(atom) is Group:
            return all(map(self.holds, atom.parts[0].atoms()))
        return atom in self._generators

    def split(self, monomial: Monomial) -> tuple[Monomial, Monomial]:
        """A monomial's factors that are parameters, and the others."""
        if monomial not in self._splits:
            fixed = tuple(pair for pair in monomial if self.holds(pair[0]))
            self._splits[monomial] = fixed, tuple(pair for pair in monomial if pair not in fixed)
        return self._splits[monomial]

    def is_fixed(self, poly: Poly) -> bool:
        """Whether the parameters alone give a polynomial its value."""
        return not any(self.split(monomial)[1] for monomial in poly.terms)

    def number(self, x: Number) -> Ratio:
        return Ratio(self.ring.constant(fmpq(x.numerator, x.denominator)), self.one)

    def coefficients(self, poly: Poly) -> dict[Monomial, Ratio]:
        """A polynomial as one in the other atoms. Its constant term has the key ``()``."""
        found: dict[Monomial, Ratio] = {}
        for monomial, c in poly.terms.items():
            fixed, rest = self.split(monomial)
            term = self._ratio(fixed) * self.number(c)
            found[rest] = found[rest] + term if rest in found else term
        return {monomial: ratio for monomial, ratio in found.items() if ratio}

    def _ratio(self, monomial: Monomial) -> Ratio:
        if monomial not in self._ratios:
            ratio = self.number(1)
            for atom, power in monomial:
                if type(atom) is Group:
                    base = self.coefficients(atom.parts[0])[()]
                else:
                    base = Ratio(self._generators[atom], self.one)
                for _ in range(abs(power)):
                    ratio = ratio * base if power > 0 else ratio / base
            self._ratios[monomial] = ratio
        return self._ratios[monomial]

    def at(self, polynomial: Any, values: Values) -> Any:
        """The value of one of the ring's polynomials."""
        point: Sequence[Fraction] = [values[atom] for atom in self.atoms] or [Fraction(0)]
        return polynomial(*(fmpq(x.numerator, x.denominator) for x in point))


class Sample:
    """Values for the parameters."""

    def __init__(self, parameters: Parameters, values: Values) -> None:
        self.parameters, self.values = parameters, values
        self._monomials: dict[Monomial, Fraction] = {(): Fraction(1)}

    def monomial(self, monomial: Monomial) -> Fraction:
        """Raises ZeroDivisionError where a divisor vanishes."""
        if monomial not in self._monomials:
            value = Fraction(1)
            for atom, power in monomial:
                value *= (self.poly(atom.parts[0]) if type(atom) is Group else self.values[atom]) ** power
            self._monomials[monomial] = value
        return self._monomials[monomial]

    def poly(self, poly: Poly) -> Fraction:
        return sum((c * self.monomial(monomial) for monomial, c in poly.terms.items()), Fraction(0))

    def linear(self, poly: Poly) -> dict[Monomial, Fraction]:
        """A polynomial as one in the other atoms. Its constant term has the key ``()``."""
        found: dict[Monomial, Any] = {}
        for monomial, c in poly.terms.items():
            fixed, rest = self.parameters.split(monomial)
            term = c * self.monomial(fixed) if fixed else c
            found[rest] = found[rest] + term if rest in found else term
        return found
