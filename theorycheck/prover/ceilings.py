"""Whether what a proof assumes may put a ceiling on a size or a count. In doubt, it does."""

import math
from collections.abc import Sequence

from theorycheck.prover.goals import Argument
from theorycheck.prover.ledger import PREMISE
from theorycheck.prover.recurrences import Carried, functions_in
from theorycheck.prover.scalars import Applied, named
from theorycheck.prover.tensors import Entry, Maximum, Sum, is_steps, length
from theorycheck.prover.terms import (
    ONE,
    ZERO,
    Atom,
    Group,
    Monomial,
    Poly,
    Untraceable,
    Variable,
    added,
    is_positive,
    product,
)

_SIZES = ("size", "horizon")
_COUNTS = (*_SIZES, "integer")


def has_ceiling(assumed: Sequence[Poly], declared: Sequence[Poly]) -> bool:
    """Whether some conditions, each poly ≥ 0, may leave out large values of a size or a count.

    One that a count may break is harmless if another count can make up for it, as n does in k ≤ n. That one
    must be free to grow, also under the ``declared`` ranges.
    """
    held_down = set[Variable]().union(*map(_held_down, (*assumed, *declared)))
    for poly in assumed:
        functions = functions_in([poly])
        if any(type(function) is Carried for function in functions):  # it may count the turns
            return True
        if not functions and _is_about_sizes(poly):
            return True
        relief = {count for count in _numbers(poly) if poly.terms.get(((count, 1),), 0) > 0}
        if _held_down(poly) and relief <= held_down:
            return True
    return False


def counts_entries(assumed: Sequence[Poly], argument: Argument) -> bool:
    """Whether an argument may get a ceiling from conditions on a total or on a distribution.

    Σx ≤ 3 leaves every size open, until a proof adds up x ≥ 1 to Σx ≥ S.
    """
    sizes = set[Variable]()
    for atom in (atom for poly in assumed for atom in _atoms(_without_means(poly))):
        if type(atom) is Sum:
            sizes.update(*(length(index).free for index in atom.indices))
        elif type(atom) is Entry and atom.function.law and (axis := atom.function.axes[-1]):
            sizes |= axis.free
    used = argument.derivation.used() if argument.derivation else ()
    facts = (fact for fact in used if not any(words.startswith(PREMISE) for words in fact.uses))
    return any(sizes & _held_down(fact.poly) for fact in facts)


def crowds_entries(assumed: Sequence[Poly], declared: Sequence[Poly]) -> bool:
    """Whether some conditions keep entries from 0, and also tie the entries of an axis together.

    There is then room for only so many, as with x ≥ 1 and Σx ≤ 3, or with steps of at least 1 within a range.
    """
    is_tied = any(_ties_entries(atom) for poly in assumed for atom in _atoms(_without_means(poly)))
    return is_tied and any(map(_has_floor, (*assumed, *declared)))


def _ties_entries(atom: Atom) -> bool:
    """Whether an atom is a total, a probability, an entry's neighbour, or what adds up over steps."""
    if type(atom) is not Entry:
        return type(atom) is Sum
    function = atom.function
    adds_up = bool(function.equations) and any(map(is_steps, function.axes))
    return function.law or adds_up or any(index.free and index.atom is None for index in atom.parts)


def _has_floor(poly: Poly) -> bool:
    """Whether a condition on entries may fail where they are all near 0, as p ≥ 0.1 and 1/p ≤ 10 do."""
    numbers = [c for monomial, c in poly.terms.items() if not functions_in([product(monomial)])]
    if len(numbers) < len(poly.terms) and any(c < 0 for c in numbers):
        return True
    small = Variable("", "scalar")
    small.least, small.open = 0, True
    try:
        terms = [product(monomial) * c for monomial, c in _shrunk(poly, small).terms.items()]
    except Untraceable:  # a divisor is 0 there
        return True
    lasting = (term for term in terms if small in term.free and not _vanishes(term, small))
    return not all(is_positive(term, or_zero=True) for term in lasting)


def _shrunk(poly: Poly, small: Variable) -> Poly:
    """A polynomial with one ``small`` number for every entry. A total of what stays large has no bound."""

    def value(atom: Atom) -> Poly:
        if type(atom) is Entry:
            return _shrunk(atom.function.body, small) if isinstance(atom.function, Maximum) else small.poly
        parts = [_shrunk(part, small) for part in atom.parts]
        if type(atom) is Applied:
            return atom.make(*parts)
        if type(atom) is Sum and not _vanishes(parts[0], small):
            return parts[0] * small.poly**-1
        return parts[0] if parts else atom.poly

    return added(math.prod((value(a) ** n for a, n in m), start=ONE) * c for m, c in poly.terms.items())


def _vanishes(poly: Poly, small: Variable) -> bool:
    """Whether each term has a factor that goes to 0 with ``small``."""

    def shrinks(atom: Atom) -> bool:
        return atom is small or (named(atom, "sqrt", "abs") and _vanishes(atom.parts[0], small))

    return all(any(power > 0 and shrinks(atom) for atom, power in monomial) for monomial in poly.terms)


def _is_about_sizes(poly: Poly) -> bool:
    """Whether a condition that reads no table is on sizes and positions alone."""
    return bool(poly.free) and all(v.role in (*_SIZES, "slot") for v in poly.free)


def _atoms(poly: Poly) -> list[Atom]:
    """Every atom that counts by its value, also within a maximum. An entry's indices do not."""
    found = poly.atoms()
    for atom in found:
        inner = atom.parts
        if type(atom) is Entry:
            inner = (atom.function.body,) if isinstance(atom.function, Maximum) else ()
        found += dict.fromkeys(a for part in inner for a in part.atoms() if a not in found)
    return found


def _numbers(poly: Poly) -> set[Variable]:
    """The sizes and counts whose values enter a polynomial, also as that of a position on their axis."""
    found = set[Variable]()
    for atom in _atoms(poly):
        if type(atom) is Variable:
            found |= atom.free if atom.axis is None else atom.axis.free
    return {v for v in found if v.role in _COUNTS}


def _held_down(poly: Poly) -> set[Variable]:
    """The sizes and counts with which a polynomial may fall."""
    rest = _without_means(poly)
    return {count for count in _numbers(rest) if not _rises(rest, count)}


def _without_means(poly: Poly) -> Poly:
    """A plain mean of entries neither grows nor shrinks with their number, unless they are probabilities."""
    return Poly({monomial: c for monomial, c in poly.terms.items() if not _is_mean(monomial)})


def _is_mean(monomial: Monomial) -> bool:
    totals = [atom for atom, _ in monomial if type(atom) is Sum]
    if len(totals) != 1:
        return False
    [total] = totals
    count = math.prod(map(length, total.indices), start=ONE)
    inside = _atoms(total.parts[0])
    return product(monomial) * count == total.poly and not any(
        type(atom) in (Sum, Variable) or (type(atom) is Entry and atom.function.law) for atom in inside
    )


def _rises(poly: Poly, count: Variable) -> bool:
    """Whether its form shows that a polynomial does not fall as a count grows."""
    coefficients: dict[Monomial, Poly] = {}
    for monomial, c in poly.terms.items():
        if moving := tuple(pair for pair in monomial if count in _numbers(pair[0].poly)):
            rest = product(pair for pair in monomial if pair not in moving)
            coefficients[moving] = coefficients.get(moving, ZERO) + rest * c
    for ((atom, power), *others), coefficient in coefficients.items():
        direction = _direction(atom, count)
        if others or not direction or not is_positive(coefficient * direction * power, or_zero=True):
            return False
    return True


def _direction(atom: Atom, count: Variable) -> int:
    """1 if an atom rises with a count, −1 if it falls, and 0 if its form does not tell."""
    if atom is count or (
        (type(atom) is Group or named(atom, "sqrt", "log")) and _rises(atom.parts[0], count)
    ):
        return 1
    if named(atom, "pow"):
        base, exponent = atom.parts
        if count not in base.free and is_positive(1 - base, or_zero=True) and _rises(exponent, count):
            return -1
    return 0
