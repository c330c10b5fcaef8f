"""Polynomials over atoms: the normal form in which the prover holds every expression.

An atom is whatever arithmetic cannot look into: a variable, a table's entry, a sum over an axis, |x|. Atoms
are interned for one attempt at a proof, so equal atoms are one object, and their order is repeatable.
"""

import contextlib
import threading
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from fractions import Fraction
from typing import Any, TypeVar

from theorycheck.errors import NotExact

Number = Any
"""An int where it can be, since those are quicker, and otherwise a Fraction."""
Monomial = tuple[tuple["Atom", int], ...]
"""Atoms with their powers, which may be negative, in the order of the atoms."""

T = TypeVar("T")

_MOST_TERMS = 4000  # a larger polynomial comes from unrolling a long loop, and no proof would follow


class Untraceable(NotExact):
    """The prover cannot follow a step for certain, or has run out of effort. This ends the attempt."""


class _Session(threading.local):
    known: dict[Hashable, Any]
    atoms: int
    effort: float


_session = _Session()


@contextlib.contextmanager
def session(effort: float) -> Iterator[None]:
    """One attempt at a proof. ``effort`` is counted by `spend`, in units of about ten microseconds."""
    outer = dict(vars(_session))
    _session.known, _session.atoms, _session.effort = {}, 0, effort
    try:
        yield
    finally:
        vars(_session).clear()
        vars(_session).update(outer)


class OutOfEffort(Untraceable):
    """The attempt has taken all the steps that it was given."""


def spend(effort: float) -> None:
    """Count work, not time, so that an attempt ends in the same way on any machine."""
    _session.effort -= effort
    if _session.effort < 0:
        raise OutOfEffort("it ran out of steps")


def grant(effort: float) -> None:
    _session.effort += effort


def effort_left() -> float:
    return _session.effort


def remembered(key: Hashable, make: Callable[[], T]) -> T:
    """The one value that this attempt has for a key."""
    known = _session.known
    if key not in known:
        known[key] = make()
    return known[key]


class Atom:
    """``free`` holds the variables in it. ``height`` counts the sums that are nested in it.

    ``least`` and ``most`` are bounds that it has by its nature, never by a claim's declared ranges, and
    ``open`` says that it does not reach them.
    """

    free: frozenset["Variable"] = frozenset()
    height = 0
    least: Number | None = None
    most: Number | None = None
    open = False
    whole = False
    axis: "Poly | None" = None
    """The length of the axis that it is an index of, if it is one."""

    def __init__(self, *parts: "Poly") -> None:
        spend(1)
        _session.atoms += 1
        self.order, self.parts = _session.atoms, parts
        if parts:
            self.free = frozenset().union(*(part.free for part in parts))
            self.height = max(part.height for part in parts)
        self.poly = Poly({((self, 1),): 1})

    def rebuilt(self, mapping: "Substitution") -> "Poly":
        """This atom with some of its variables replaced."""
        raise NotImplementedError


class Variable(Atom):
    """A scalar input, a size, or an index. ``role`` says which, and ``name`` is its LaTeX."""

    key: Any = None
    """The name of a size, or the number of an input's block."""
    stands_for: Any = None
    """What gives a length that no input has its value on a concrete case."""
    depth = 0
    """For a generic index: how many indices it is nested in."""

    def __init__(self, name: str, role: str, axis: "Poly | None" = None) -> None:
        super().__init__()
        self.name, self.role, self.axis, self.free = name, role, axis, frozenset([self])
        if axis is not None:
            self.least, self.whole = 0, True

    def rebuilt(self, mapping: "Substitution") -> "Poly":
        return mapping.values[self]


def variable(role: str, key: Hashable, axis: "Poly") -> Variable:
    """The index of an axis that has a role and a key, such as the second slot of a table."""
    return remembered((role, key, axis), lambda: Variable("", role, axis))


class Substitution:
    """Values for some variables, with the atoms that have been rebuilt so far."""

    def __init__(self, values: Mapping[Variable, "Poly"]) -> None:
        self.values = {name: value for name, value in values.items() if value.atom is not name}
        self.variables = frozenset(self.values)
        self._done: dict[Atom, Poly] = remembered(frozenset(self.values.items()), dict)

    def of(self, atom: Atom) -> "Poly":
        if atom not in self._done:
            self._done[atom] = atom.rebuilt(self)
        return self._done[atom]


class Poly:
    """A sum of monomials with rational coefficients. It is never changed."""

    __slots__ = ("_free", "_hash", "terms")

    def __init__(self, terms: dict[Monomial, Number]) -> None:
        self.terms = terms
        self._free: frozenset[Variable] | None = None
        self._hash: int | None = None

    @property
    def free(self) -> frozenset[Variable]:
        if self._free is None:
            self._free = frozenset().union(*(atom.free for monomial in self.terms for atom, _ in monomial))
        return self._free

    @property
    def height(self) -> int:
        return max((atom.height for atom in self.atoms()), default=0)

    @property
    def atom(self) -> Atom | None:
        """The atom that this is, if it is just one."""
        if len(self.terms) == 1:
            [(monomial, coefficient)] = self.terms.items()
            if coefficient == 1 and len(monomial) == 1 and monomial[0][1] == 1:
                return monomial[0][0]
        return None

    @property
    def number(self) -> Number | None:
        """The number that this is, if it is one."""
        return self.terms.get((), 0) if len(self.terms) <= (() in self.terms) else None

    def atoms(self) -> list[Atom]:
        return list(dict.fromkeys(atom for monomial in self.terms for atom, _ in monomial))

    def __hash__(self) -> int:
        if self._hash is None:
            self._hash = hash(frozenset(self.terms.items()))
        return self._hash

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Poly) and self.terms == other.terms

    def __add__(self, other: "Poly | Number") -> "Poly":
        return added([self, as_poly(other)])

    __radd__ = __add__

    def __neg__(self) -> "Poly":
        return Poly({monomial: -c for monomial, c in self.terms.items()})

    def __sub__(self, other: "Poly | Number") -> "Poly":
        return self + -other

    def __rsub__(self, other: Number) -> "Poly":
        return -self + other

    def __mul__(self, other: "Poly | Number") -> "Poly":
        if not isinstance(other, Poly):
            return Poly({monomial: c * other for monomial, c in self.terms.items()} if other else {})
        if (size := len(self.terms) * len(other.terms)) > _MOST_TERMS:
            raise Untraceable("an expression grew too large")
        spend(size / 4)
        terms: dict[Monomial, Number] = {}
        for left, a in self.terms.items():
            for right, b in other.terms.items():
                monomial = times(left, right)
                terms[monomial] = terms.get(monomial, 0) + a * b
        return Poly({monomial: c for monomial, c in terms.items() if c})

    __rmul__ = __mul__

    def __pow__(self, power: int) -> "Poly":
        if power < 0:
            return inverse(self) ** -power
        result = self if power else ONE
        for _ in range(power - 1):
            result = result * self
        return result

    def replaced(self, values: "Mapping[Variable, Poly] | Substitution") -> "Poly":
        """This with values for some variables, all put in at once."""
        mapping = values if isinstance(values, Substitution) else Substitution(values)
        if mapping.variables.isdisjoint(self.free):
            return self
        spend(len(self.terms) / 2)
        parts = []
        for monomial, coefficient in self.terms.items():
            kept = tuple(pair for pair in monomial if mapping.variables.isdisjoint(pair[0].free))
            part = Poly({kept: coefficient})
            for atom, power in monomial:
                if not mapping.variables.isdisjoint(atom.free):
                    part = part * mapping.of(atom) ** power
            parts.append(part)
        return added(parts)


ZERO, ONE = Poly({}), Poly({(): 1})


def as_poly(x: "Poly | Number") -> Poly:
    if isinstance(x, Poly):
        return x
    return Poly({(): int(x) if x.denominator == 1 else x} if x else {})


def added(polys: Iterable[Poly]) -> Poly:
    terms: dict[Monomial, Number] = {}
    for poly in polys:
        for monomial, c in poly.terms.items():
            terms[monomial] = terms.get(monomial, 0) + c
    return Poly({monomial: c for monomial, c in terms.items() if c})


def times(left: Monomial, right: Monomial) -> Monomial:
    if not left or not right:
        return left or right
    powers = dict(left)
    for atom, power in right:
        powers[atom] = powers.get(atom, 0) + power
    return tuple(sorted((pair for pair in powers.items() if pair[1]), key=lambda pair: pair[0].order))


def product(monomial: Iterable[tuple[Atom, int]]) -> Poly:
    """A monomial, or some of its factors in their order, as a polynomial."""
    return Poly({tuple(monomial): 1})


def leading(poly: Poly) -> Number:
    """The coefficient of the monomial that comes last, by which a polynomial is scaled to a standard form."""
    return poly.terms[max(poly.terms, key=lambda monomial: [(a.order, power) for a, power in monomial])]


class Group(Atom):
    """A polynomial as a divisor. It only ever has a negative power, and the tracer shows that it is not 0."""

    def __init__(self, inner: Poly) -> None:
        super().__init__(inner)
        if is_positive(inner, or_zero=True):
            self.least, self.open = 0, True

    def rebuilt(self, mapping: Substitution) -> Poly:
        return self.parts[0].replaced(mapping)


def inverse(poly: Poly) -> Poly:
    """1 / poly, wherever that is defined."""
    if not poly.terms:
        raise Untraceable("it divides by zero")
    if len(poly.terms) > 1:
        scale = abs(leading(poly))
        if is_positive(-poly, or_zero=True):
            scale = -scale
        inner = poly * Fraction(1, scale)
        return Poly({((remembered(("group", inner), lambda: Group(inner)), -1),): Fraction(1, scale)})
    [(monomial, coefficient)] = poly.terms.items()
    result = Poly({tuple((a, -n) for a, n in monomial if type(a) is not Group): Fraction(1, coefficient)})
    for atom, power in monomial:
        if type(atom) is Group:
            result = result * atom.parts[0] ** -power
    return result


def is_positive(poly: Poly, or_zero: bool = False) -> bool:
    """Whether its form alone shows a polynomial to be positive. False means that it does not."""
    least: Number = 0
    strict = False
    for monomial, coefficient in poly.terms.items():
        if not monomial:
            least += coefficient
        elif len(monomial) == 1 and monomial[0][1] == 1:
            atom = monomial[0][0]
            bound = atom.least if coefficient > 0 else atom.most
            if bound is None:
                return False
            least += coefficient * bound
            strict |= atom.open and (atom.most is None or coefficient < 0)
        elif coefficient > 0 and all(power % 2 == 0 or _has_sign(atom) for atom, power in monomial):
            strict |= all(power < 0 or is_positive(atom.poly) for atom, power in monomial)
        else:
            return False
    return least > 0 or (least == 0 and (or_zero or strict))


def _has_sign(atom: Atom) -> bool:
    return atom.least is not None and atom.least >= 0


def is_whole(poly: Poly) -> bool:
    """Whether its form shows a polynomial to take only integer values."""
    return all(
        c.denominator == 1 and all(atom.whole and power > 0 for atom, power in monomial)
        for monomial, c in poly.terms.items()
    )


def inner_atoms(polys: Iterable[Poly]) -> list[Atom]:
    """Every atom of some polynomials, at any depth."""
    found = dict.fromkeys(atom for poly in polys for atom in poly.atoms())
    queue = list(found)
    for atom in queue:
        for inner in (a for part in atom.parts for a in part.atoms() if a not in found):
            found[inner] = None
            queue.append(inner)
    return queue
