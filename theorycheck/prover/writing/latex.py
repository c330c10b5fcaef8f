"""Terms as LaTeX, in the form that a person would write: sums collected, norms as norms, minima as minima."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from typing import Protocol

from theorycheck.prover.ratios import Parameters, Ratio
from theorycheck.prover.scalars import Applied, Enclosed, named, unsplit_power
from theorycheck.prover.solutions import Ball
from theorycheck.prover.tensors import Entry, Function, Maximum, Sum, is_steps, law_over, total
from theorycheck.prover.terms import (
    ONE,
    Atom,
    Group,
    Monomial,
    Poly,
    Variable,
    added,
    inner_atoms,
    product,
    remembered,
    variable,
)
from theorycheck.prover.writing.rows import Row, are_equal, factored, from_ring, negated, scaled, summed

Scope = Mapping[Atom, str]
"""The letter of each index and witness. An index that a norm runs over has the empty one."""

Piece = tuple[bool, str]
"""A term: whether it is subtracted, and its LaTeX."""

Factors = list[tuple[Poly, int]]
"""Polynomials with their powers."""

_ROUND, _DIGITS = 16, 20  # a fraction over more than this is shown as a decimal, if that is exact
_SHORT = 14  # characters, with a command as one: a longer term stands beside its fraction, not on top of it


class Namer(Protocol):
    def name(self, function: Function) -> str:
        """A function's symbol, or nothing for a maximum that is best written out."""


def letter(axis: Poly | None) -> str:
    """The usual letter for an index of an axis."""
    if axis is None or is_steps(axis):
        return "t"
    size = axis.atom
    if type(size) is not Variable:
        return "i"
    return "u" if size.role == "ball" else {"S": "s", "A": "a"}.get(size.key, "i")


def is_minimum(function: Function) -> bool:
    """Whether a maximum is that of a negated body. It is shown as minus a minimum."""
    return isinstance(function, Maximum) and all(c < 0 for c in function.body.terms.values())


def upright(name: str) -> str:
    return name.replace(r"\mathit", r"\mathrm")


def _joined(pieces: Sequence[Piece]) -> str:
    first = next((i for i, (minus, _) in enumerate(pieces) if not minus), 0)
    ordered = [*pieces[first : first + 1], *pieces[:first], *pieces[first + 1 :]]
    text = " ".join(f"{'-' if minus else '+'} {term}" for minus, term in ordered)
    return text.removeprefix("+ ").replace("- ", "-", 1 if text.startswith("-") else 0) or "0"


def _bracketed(pieces: Sequence[Piece]) -> str:
    text = _joined(pieces)
    if len(pieces) == 1 and not pieces[0][0]:
        return text
    return f"[{text}]" if "(" in text else f"({text})"


def _subscripted(name: str, subscript: str) -> str:
    if numbered := re.fullmatch(r"(\w)_\{(\d+)\}", name):
        return f"{numbered[1]}_{{{numbered[2]}, {subscript}}}"
    return f"{{{name}}}_{{{subscript}}}" if "_" in name else f"{name}_{{{subscript}}}"


class Printer:
    """``reserved`` are the claim's own symbols, which no index may take."""

    def __init__(self, namer: Namer, reserved: Iterable[str]) -> None:
        self.namer, self.reserved = namer, set(reserved)

    def bind(self, scope: Scope, axes: Iterable[Poly | None]) -> tuple[list[Variable], Scope]:
        """New indices for some axes, and the scope that has their letters."""
        indices, inner = [], dict(scope)
        for axis in axes:
            index, name = variable("shown", len(inner), axis), letter(axis)  # type: ignore[arg-type]
            while name in inner.values() or name in self.reserved:
                name += "'"
            inner[index] = name
            indices.append(index)
        return indices, inner

    def poly(self, poly: Poly, scope: Scope) -> str:
        return _joined(self._of_poly(poly, scope))

    def row(self, row: Row, parameters: Parameters, scope: Scope) -> str:
        return _joined(self._pieces(*_with_sums_as_terms(row, parameters), scope))

    def looks_negative(self, row: Row, parameters: Parameters) -> bool:
        """Whether every term would be shown with a minus."""
        return bool(row) and all(_is_minus(m, ratio, parameters) for m, ratio in row.items())

    def sides(self, poly: Poly, scope: Scope) -> tuple[str, str]:
        plus, minus = parted(poly)
        return self.poly(plus, scope), self.poly(minus, scope)

    def _of_poly(self, poly: Poly, scope: Scope) -> list[Piece]:
        outer = [
            a for atom in poly.atoms() for a in (atom.parts[0].atoms() if type(atom) is Group else [atom])
        ]
        scalars = tuple(a for a in outer if type(a) is Variable and a.axis is None and a not in scope)
        divisors = {tuple(pair for pair in monomial if pair[1] < 0) for monomial in poly.terms}
        if len(scalars) == len(outer) and not (len(divisors) == 1 and any(divisors)):
            # A formula in scalars keeps its terms, unless they are all over one divisor.
            scalars = ()
        parameters = remembered(("shown parameters", frozenset(scalars)), lambda: Parameters(scalars))
        return self._pieces(parameters.coefficients(poly), parameters, scope)

    def _pieces(self, row: Row, parameters: Parameters, scope: Scope) -> list[Piece]:
        """The terms of a row. Those under one weight share a sum, and with one coefficient a bracket."""
        sums: dict[tuple[Poly, Variable], Row] = {}
        plain: list[tuple[Ratio, Row]] = []
        for monomial, ratio in row.items():
            atom = product(monomial).atom
            if type(atom) is Sum and not _is_norm(atom):
                index, weight, averaged = self._peeled(atom, scope)
                more = scaled(parameters.coefficients(averaged), ratio)
                sums[weight, index] = summed([sums.get((weight, index), {}), more])
                continue
            is_number = ratio.top.is_constant() and ratio.bottom.is_constant()
            alike = (r for c, r in plain if monomial and () not in r and not is_number and _alike(c, ratio))
            if (group := next(alike, None)) is None:
                plain.append((ratio, {monomial: ratio}))
            else:
                group[monomial] = ratio
        ranked = []
        for _, group in plain:
            if len(group) == 1:
                [(monomial, ratio)] = group.items()
                piece = self._term(ratio, parameters, monomial, scope)
            else:
                factor, inside = _common(group, parameters)
                text = _bracketed(self._pieces(inside, parameters, scope))
                piece = self._term(factor, parameters, (), scope, text)
            ranked.append((_rank(group), piece))
        for (weight, index), inner in _differences(sums).items():
            factor, inside = _common(inner, parameters)
            if len(weight.terms) > 1 and _is_minus((), factor, parameters):
                factor, weight = -factor, -weight
            deeper = self.bind(scope, [index.axis])[1]
            law = "" if weight == ONE else _bracketed(self._of_poly(weight, deeper)) + r"\,"
            text = rf"\sum_{{{deeper[index]}}} {law}{_bracketed(self._pieces(inside, parameters, deeper))}"
            ranked.append(((1, 0), self._term(factor, parameters, (), scope, text)))
        return [piece for _, piece in sorted(ranked, key=lambda pair: (pair[0][0], pair[1][0], pair[0][1]))]

    def _peeled(self, atom: Sum, scope: Scope) -> tuple[Variable, Poly, Poly]:
        """A sum as one over its outermost index: that index, its distribution or 1, and what is averaged."""
        [body] = atom.parts
        laws = (
            (index, law.poly)
            for index in atom.indices
            for law, power in next(iter(body.terms))
            if power == 1 and law_over(law, index) and len(law.free.intersection(atom.indices)) == 1
        )
        old, weight = next(laws, (atom.indices[0], ONE))
        [index], _ = self.bind(scope, [old.axis])
        rest = (body * weight**-1).replaced({old: index.poly})
        inside = total([other for other in atom.indices if other is not old], rest)
        return index, weight.replaced({old: index.poly}), inside

    def _term(
        self, ratio: Ratio, parameters: Parameters, monomial: Monomial, scope: Scope, tail: str = ""
    ) -> Piece:
        number, factors = factored(ratio, parameters)
        factors, monomial = _with_powers_joined(factors, monomial)
        above = [self._factor(factor, n, scope) for factor, n in factors if n > 0]
        below = [self._factor(factor, -n, scope) for factor, n in factors if n < 0]
        below += [self._power(atom, -n, scope) for atom, n in monomial if n < 0]
        last = sorted((pair for pair in monomial if pair[1] > 0), key=lambda pair: _place(pair[0]))
        body = [self._power(atom, n, scope, closed=i < len(last)) for i, (atom, n) in enumerate(last, 1)]
        body += [tail] if tail else []
        minus = _is_minus(monomial, ratio, parameters)
        if not body and not below and len(factors) == 1 and number == 1 and factors[0][1] == 1:
            return minus, self.poly(factors[0][0], scope)
        if number.denominator > _ROUND and 10**_DIGITS % number.denominator == 0:
            whole, rest = divmod(int(abs(number) * 10**_DIGITS), 10**_DIGITS)
            above, number = [f"{whole}.{rest:0{_DIGITS}d}".rstrip("0"), *above], Fraction(1)
        if number.denominator != 1:
            below.insert(0, str(number.denominator))
        if abs(number.numerator) != 1:
            above.insert(0, str(abs(number.numerator)))
        if not below:
            return minus, _times([*above, *body])
        if not tail and "(" not in "".join(body) and len(re.sub(r"\\[a-z]+", "x", "".join(body))) <= _SHORT:
            above, body = above + body, []
        return minus, _times([rf"\frac{{{_bare(above)}}}{{{_bare(below)}}}", *body])

    def _factor(self, factor: Poly, power: int, scope: Scope) -> str:
        if factor.atom is not None and not shows_as_minimum(factor.atom):
            return self._power(factor.atom, power, scope, closed=True)
        return f"({self.poly(factor, scope)})" + (f"^{{{power}}}" if power > 1 else "")

    def _power(self, atom: Atom, power: int, scope: Scope, closed: bool = False) -> str:
        """``closed`` says that another factor follows, which an open-ended operator must not take in."""
        text = self.atom(atom, scope)
        is_open = text.startswith((r"\sum", r"\max_", r"\min_", r"\max ", r"\min ", r"\log "))
        if (is_open and (closed or power > 1)) or (power > 1 and ("^" in text or "'" in text)):
            text = f"({text})"
        return f"{text}^{{{power}}}" if power > 1 else text

    def atom(self, atom: Atom, scope: Scope) -> str:
        """One atom. The maximum of a negated body comes out as the minimum, which has the other sign."""
        if atom in scope:
            return scope[atom]
        if type(atom) is Variable:
            return upright(atom.name) or letter(atom.axis)
        if type(atom) is Entry:
            return self._entry(atom, scope)
        if type(atom) is Sum:
            return self._norm(atom, scope) if _is_norm(atom) else self.poly(atom.poly, scope)
        if type(atom) is Applied:
            return self._applied(atom, scope)
        if type(atom) is Enclosed:
            return rf"{float(atom.least):.6g}\ldots"  # type: ignore[arg-type]
        return f"({self.poly(atom.parts[0], scope)})"

    def _entry(self, entry: Entry, scope: Scope) -> str:
        function = entry.function
        name = self.namer.name(function)
        if not name:
            assert isinstance(function, Maximum)
            return self.extreme(function, entry.parts, scope)
        return self.at(name, function, entry.parts, scope)

    def at(self, name: str, function: Function, parts: Sequence[Poly], scope: Scope) -> str:
        """A name at some indices. Steps, and the member of an uncertainty set, are subscripts."""
        low, rest = list[str](), list[str]()
        for place, (axis, part) in enumerate(zip(function.axes, parts, strict=True)):
            is_low = is_steps(axis) or (isinstance(function, Ball) and place == 0)
            (low if is_low else rest).append(
                self.atom(part.atom, scope) if part.atom else self.poly(part, scope)
            )
        if low:
            name = _subscripted(name, ", ".join(low))
        if not any(rest):
            return name
        rest = [text or r"\cdot" for text in rest]
        if function.law and len(rest) > 1:
            return rf"{name}({rest[-1]} \mid {', '.join(rest[:-1])})"
        return f"{name}({', '.join(rest)})"

    def extreme(self, function: Maximum, arguments: Sequence[Poly], scope: Scope) -> str:
        """A maximum written out, or the minimum that it is the negative of."""
        indices, inner = self.bind(scope, [index.axis for index in function.indices])
        body = function.at(arguments, [index.poly for index in indices])
        word, body = (r"\min", -body) if is_minimum(function) else (r"\max", body)
        unseen = dict(scope) | dict.fromkeys(indices, "")
        size = body.atom
        if word == r"\max" and size and named(size, "abs") and _is_whole_table(size.parts[0], indices):
            return rf"\|{self._unsigned(size.parts[0], unseen)}\|_\infty"
        if size and _is_whole_table(body, indices):
            return f"{word} {self.poly(body, unseen)}"
        letters = ", ".join(inner[index] for index in indices)
        return f"{word}_{{{letters}}} {_bracketed(self._of_poly(body, inner))}"

    def _norm(self, norm: Sum, scope: Scope) -> str:
        [index], _ = self.bind(scope, [norm.indices[0].axis])
        [size] = norm.parts[0].atoms()
        inside = size.parts[0].replaced({norm.indices[0]: index.poly})
        return rf"\|{self._unsigned(inside, {**scope, index: ''})}\|_1"

    def _unsigned(self, poly: Poly, scope: Scope) -> str:
        """A polynomial whose sign does not matter, with what the claim computed first in front."""
        first = min(poly.terms, key=lambda monomial: [a.order for a, _ in monomial] or [float("inf")])
        return self.poly(poly if poly.terms[first] > 0 else -poly, scope)

    def _applied(self, atom: Applied, scope: Scope) -> str:
        if atom.name == "abs":
            return f"|{self._unsigned(atom.parts[0], scope)}|"
        if shows_as_minimum(atom):
            return rf"\min({', '.join(self.poly(-part, scope) for part in atom.parts)})"
        x, *more = (self.poly(part, scope) for part in atom.parts)
        if atom.name == "sqrt":
            return rf"\sqrt{{{x}}}"
        if atom.name == "pow":
            return f"{self._factor(atom.parts[0], 1, scope) if '^' not in x else f'({x})'}^{{{more[0]}}}"
        if atom.name == "same":
            return rf"\mathbf{{1}}[{x} = {more[0]}]"
        if atom.name == "if":
            plus, minus = self.sides(atom.parts[0], scope)
            return rf"[{more[0]} \;\mathrm{{if}}\; {plus} \ge {minus}, \;\mathrm{{else}}\; {more[1]}]"
        word = rf"\{atom.name}" if atom.name in ("exp", "log", "max") else rf"\mathrm{{{atom.name}}}"
        return f"{word}({', '.join([x, *more])})"


def parted(poly: Poly) -> tuple[Poly, Poly]:
    """What a polynomial adds, and what it subtracts."""
    poly = _in_lowest_terms(poly)
    plus = Poly({m: c for m, c in poly.terms.items() if (c < 0) == _is_flipped(m)})
    return plus, plus - poly


def _with_powers_joined(factors: Factors, monomial: Monomial) -> tuple[Factors, Monomial]:
    """A product with γᵏ⁺¹ in place of γ·γᵏ. The base and its power may each be in either part."""
    outer, inner = dict(factors), {atom.poly: n for atom, n in monomial}
    for home in (outer, inner):
        for power in [factor.atom for factor, n in home.items() if n == 1]:
            if power is None or not named(power, "pow"):
                continue
            base, exponent = power.parts
            if extra := sum(part.pop(base) for part in (outer, inner) if part.get(base, 0) > 0):
                del home[power.poly]
                home[unsplit_power(base, exponent + extra)] = 1
    return list(outer.items()), tuple((atom, n) for factor, n in inner.items() for atom in factor.atoms())


def _bare(factors: Sequence[str]) -> str:
    """The top or the bottom of a fraction, which needs no brackets round the whole."""
    if len(factors) == 1 and factors[0].startswith("(") and factors[0].endswith(")"):
        return factors[0][1:-1]
    return _times(factors)


def _times(factors: Sequence[str]) -> str:
    """A product. A name of several letters is set apart from its neighbours."""
    return (r"\," if any(f.startswith(r"\mathrm") for f in factors) else " ").join(factors) or "1"


def _in_lowest_terms(poly: Poly) -> Poly:
    """A polynomial without the divisors that cancel, as in x/(1 − γ) − γx/(1 − γ)."""
    atoms = inner_atoms([poly])
    parameters = Parameters(a for a in atoms if type(a) is Variable and a.axis is None)
    parts = []
    for monomial, ratio in parameters.coefficients(poly).items():
        number, factors = factored(ratio, parameters)
        parts.append(math.prod((f**power for f, power in factors), start=product(monomial) * number))
    return added(parts)


def _with_sums_as_terms(row: Row, parameters: Parameters) -> tuple[Row, Parameters]:
    """A row in which no sum is part of a coefficient, unless it divides."""
    fewer = Parameters(atom for atom in parameters.atoms if type(atom) is not Sum)
    bottoms = {monomial: from_ring(ratio.bottom, parameters) for monomial, ratio in row.items()}
    if fewer.atoms == parameters.atoms or not all(map(fewer.is_fixed, bottoms.values())):
        return row, parameters
    parts = (
        scaled(
            fewer.coefficients(from_ring(ratio.top, parameters) * product(monomial)),
            fewer.number(1) / fewer.coefficients(bottoms[monomial])[()],
        )
        for monomial, ratio in row.items()
    )
    return summed(parts), fewer


def shows_as_minimum(atom: Atom) -> bool:
    if named(atom, "max"):  # the smaller of two is traced as the larger of their negatives
        signs = [c < 0 for part in atom.parts for c in part.terms.values()]
        return 2 * sum(signs) > len(signs)
    return type(atom) is Entry and is_minimum(atom.function)


def _is_flipped(monomial: Monomial) -> bool:
    """Whether a product changes its sign when its minima are shown as such."""
    return sum(power for atom, power in monomial if shows_as_minimum(atom)) % 2 == 1


def _is_minus(monomial: Monomial, ratio: Ratio, parameters: Parameters) -> bool:
    return (factored(ratio, parameters)[0] < 0) != _is_flipped(monomial)


def _alike(a: Ratio, b: Ratio) -> bool:
    return are_equal(a, b) or are_equal(a, -b)


def _common(row: Row, parameters: Parameters) -> tuple[Ratio, Row]:
    """A factor of all the coefficients, and the row without it, in which some term is added."""
    first, *others = row.values()
    factor = first
    if not all(_alike(first, other) for other in others):
        top, bottom = first.top, first.bottom
        for other in others:
            top, bottom = top.gcd(other.top), bottom * (other.bottom / bottom.gcd(other.bottom))
        factor = Ratio(top, bottom)
        factor = factor * parameters.number(Fraction(1) / abs(factored(factor, parameters)[0]))
    if factored(factor, parameters)[0] < 0:
        factor = -factor
    rest = scaled(row, parameters.number(1) / factor)
    if all(_is_minus(monomial, ratio, parameters) for monomial, ratio in rest.items()):
        return -factor, negated(rest)
    return factor, rest


def _differences(sums: dict[tuple[Poly, Variable], Row]) -> dict[tuple[Poly, Variable], Row]:
    """Σ p·f − Σ q·f as Σ (p − q)·f."""
    found: dict[tuple[Poly, Variable], Row] = {}
    for (weight, index), inner in sums.items():
        opposite = (w for (w, i), row in found.items() if i is index and not summed([row, inner]))
        other = next((w for w in opposite if w.atom is not None and weight.atom is not None), None)
        if other is not None:
            found[weight - other, index] = inner
            del found[other, index]
        elif inner:
            found[weight, index] = inner
    return found


def _rank(row: Row) -> tuple[int, int]:
    """Entries come first in a sum, then sums, then what holds no index, and the constant last."""
    atoms = [atom for monomial in row for atom, _ in monomial]
    if not atoms:
        return 3, 0
    if all(type(a) is Entry and all(map(is_steps, a.function.axes)) for a in atoms):
        return 2, min(atom.order for atom in atoms)
    return 0, 0


def _place(atom: Atom) -> int:
    """In a product: scalars, then probabilities, then other entries, and sums last."""
    if type(atom) is Entry:
        return 1 if atom.function.law else 3 if isinstance(atom.function, Maximum) else 2
    return 0 if type(atom) is Variable else 4 if type(atom) is Sum else 2


def _is_tabular(atom: Atom) -> bool:
    return type(atom) is Entry and (not isinstance(atom.function, Maximum) or bool(atom.function.name))


def _is_whole_table(poly: Poly, indices: Sequence[Variable]) -> bool:
    """Whether a polynomial is a sum of tables, each read at just these indices, in their order."""
    return all(
        len(monomial) == 1 and _is_tabular(atom) and _places(atom) == list(indices)
        for monomial in poly.terms
        for atom, _ in monomial
    )


def _places(entry: Atom) -> list[Atom | None]:
    assert type(entry) is Entry
    return [
        part.atom for axis, part in zip(entry.function.axes, entry.parts, strict=True) if not is_steps(axis)
    ]


def _is_norm(atom: Sum) -> bool:
    """Whether a sum is Σ|x| along the last axis of some tables."""
    size, [index, *others] = atom.parts[0].atom, atom.indices
    if others or size is None or not named(size, "abs") or is_steps(index.axis):
        return False
    entries = inner_atoms([size.parts[0]])
    return all(_is_tabular(a) and _places(a)[-1:] == [index] for a in size.parts[0].atoms()) and not any(
        index in part.free for a in entries if type(a) is Entry for part in a.parts[:-1]
    )
