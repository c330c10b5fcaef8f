"""Atoms with indices: the entries of functions, sums over an axis, and maxima.

A sum is kept flat, over as few factors as possible, so that the order in which NumPy summed does not matter.
A maximum is a function of its own, with a second function for the index that attains it.
"""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

from theorycheck.prover.scalars import Condition, condition, log, named
from theorycheck.prover.terms import (
    ONE,
    Atom,
    Monomial,
    Number,
    Poly,
    Substitution,
    Untraceable,
    Variable,
    added,
    inner_atoms,
    is_positive,
    leading,
    product,
    remembered,
    spend,
    variable,
)

_MOST_INDICES = 6  # of one sum: its standard form tries their orders


@dataclass(eq=False)
class Function:
    """A table. ``axes`` are the lengths of its axes, and ``name`` is its LaTeX.

    A ``law`` sums to 1 over its last axis. The entries of a function with a ``target`` are indices of that
    axis. ``free`` holds the scalars that it was made from.
    """

    name: str
    axes: tuple[Poly | None, ...]
    law: bool = False
    least: Number | None = None
    positive: bool = False
    target: Poly | None = None
    free: frozenset[Variable] = frozenset()
    equations: list[tuple[tuple[Poly, ...], Any]] = field(default_factory=list)
    """What defines it: indices, which may hold slots, and the `Fact` that holds of the entry there."""
    computed: Callable[[Any], Any] | None = None
    """Its table on a concrete case, from the `Concrete` that evaluates other tables there."""
    spelt_out: Any = None
    """The table that it is merely a name for, if it is."""

    def __call__(self, *indices: Poly) -> Poly:
        return remembered((self, indices), lambda: Entry(self, indices)).poly


class Entry(Atom):
    """A function at some indices, which are its ``parts``."""

    def __init__(self, function: Function, indices: tuple[Poly, ...]) -> None:
        super().__init__(*indices)
        self.function, self.axis, self.whole = function, function.target, function.target is not None
        self.least = 0 if function.law or self.whole else function.least
        self.open = function.positive
        self.free |= function.free

    def rebuilt(self, mapping: Substitution) -> Poly:
        if not mapping.variables.isdisjoint(self.function.free):
            raise Untraceable("a function depends on the variable of an induction")
        return self.function(*(index.replaced(mapping) for index in self.parts))

    @property
    def logarithm(self) -> Callable[[], Poly] | None:
        """The logarithm of a normalised weight is that of the weight, less that of the total."""
        function = self.function
        if not isinstance(function, Normalised):
            return None
        return lambda: log(function.weight(*self.parts)) - log(function.mass(*self.parts[:-1]))


def law_over(atom: Atom, index: Variable) -> bool:
    """Whether an atom is a distribution over exactly this index, on the whole of its axis."""
    if type(atom) is not Entry or not atom.function.law or atom.parts[-1].atom is not index:
        return False
    return atom.function.axes[-1] == index.axis and not any(index in part.free for part in atom.parts[:-1])


class Sum(Atom):
    """The sum of a monomial, ``parts[0]``, over some ``indices``."""

    def __init__(self, indices: tuple[Variable, ...], body: Poly) -> None:
        super().__init__(body)
        lengths = [length(index) for index in indices]
        self.indices, self.height = indices, body.height + 1
        self.free = self.free.union(*(n.free for n in lengths)) - set(indices)
        if is_positive(body, or_zero=True):
            self.least, self.open = 0, is_positive(body) and all(map(is_positive, lengths))

    def rebuilt(self, mapping: Substitution) -> Poly:
        if any(not mapping.variables.isdisjoint(length(index).free) for index in self.indices):
            raise Untraceable("the length of a sum depends on the variable of an induction")
        apart = [Variable("", "bound", index.axis) for index in self.indices]
        values = mapping.values | {index: new.poly for index, new in zip(self.indices, apart, strict=True)}
        if all(value.free.isdisjoint(self.indices) for value in mapping.values.values()):  # none is captured
            apart, values = (
                list(self.indices),
                {v: x for v, x in mapping.values.items() if v not in self.indices},
            )
        return total(apart, self.parts[0].replaced(values))


def length(index: Atom) -> Poly:
    assert index.axis is not None
    return index.axis


def total(indices: Sequence[Variable], body: Poly) -> Poly:
    """The sum of ``body`` over every value of some indices."""
    key = tuple(indices)
    return added(
        remembered((key, monomial), lambda m=monomial: _total(list(key), m)) * c  # type: ignore[misc]
        for monomial, c in body.terms.items()
    )


def _total(indices: list[Variable], monomial: Monomial) -> Poly:
    spend(3)
    for position, (atom, power) in enumerate(monomial):
        rest = product(monomial[:position] + monomial[position + 1 :])
        if type(atom) is Sum and power > 0 and not atom.free.isdisjoint(indices):  # a sum within a sum
            inner = {index: Variable("", "bound", index.axis) for index in atom.indices}
            body = atom.parts[0].replaced({index: new.poly for index, new in inner.items()})
            return total([*indices, *inner.values()], rest * atom.poly ** (power - 1) * body)
        for index in indices:
            others = [other for other in indices if other is not index]
            if power == 1 and law_over(atom, index) and index not in rest.free:
                return total(others, rest)
            if power > 0 and named(atom, "same"):
                for one, value in (atom.parts, atom.parts[::-1]):
                    if one.atom is index and index not in value.free and within(value, index.axis) == []:
                        return total(others, rest.replaced({index: value}))
    result = product(pair for pair in monomial if pair[0].free.isdisjoint(indices))
    left = list(indices)
    while left:  # factors that share no index are summed apart
        group = [left.pop(0)]
        for index in group:
            linked = [i for i in left if any({index, i} <= atom.free for atom, _ in monomial)]
            group += linked
            left = [i for i in left if i not in linked]
        body = product(pair for pair in monomial if not pair[0].free.isdisjoint(group))
        result = result * (length(group[0]) if body == ONE else _standard(group, body))
    return result


def _standard(indices: list[Variable], body: Poly) -> Poly:
    """One atom for a sum, however its indices are named or ordered."""
    if len(indices) > _MOST_INDICES:
        raise Untraceable("a sum runs over too many axes")
    axes = sorted(
        {length(index) for index in indices}, key=lambda n: ([a.order for a in n.atoms()], n.terms.get((), 0))
    )
    groups = [[index for index in indices if index.axis == axis] for axis in axes]
    height = body.height
    bound = tuple(
        variable("summed", (height, place), length(index))
        for place, index in enumerate(itertools.chain(*groups))
    )
    if not body.free.isdisjoint(set(bound) - set(indices)):
        raise Untraceable("two sums would share an index")
    forms = [
        body.replaced({index: new.poly for index, new in zip(itertools.chain(*order), bound, strict=True)})
        for order in itertools.product(*map(itertools.permutations, groups))
    ]
    if any(len(form.terms) != 1 for form in forms):
        raise Untraceable("a sum changed its form when its indices were renamed")
    form = min(forms, key=lambda poly: [(atom.order, power) for atom, power in next(iter(poly.terms))])
    [(monomial, coefficient)] = form.terms.items()
    return remembered(("sum", bound, monomial), lambda: Sum(bound, product(monomial))).poly * coefficient


def within(index: Poly, axis: Poly | None) -> list[Condition] | None:
    """What must hold for an index to lie on an axis: nothing if it surely does, and None if it cannot."""
    # An index that stands alone, and runs through nothing, lies on its own axis only if that has some entry.
    alone = (
        a for a in index.atoms() if a.axis is not None and (type(a) is not Variable or a.role == "generic")
    )
    exists = [Condition(length(atom) - 1) for atom in alone if not is_positive(length(atom))]
    if axis is None or (index.atom is not None and index.atom.axis == axis):
        return exists
    ceiling = index
    shift = index.terms.get((), 0)
    if (atom := (index - shift).atom) is not None and atom.axis is not None:
        ceiling = atom.axis - 1 + shift
    needed = [Condition(index), *exists]
    if not is_endless(axis) and not is_positive(axis - ceiling):
        needed.append(condition(axis - index, strict=True))
    if any(test.truth is False for test in needed):
        return None
    return [test for test in needed if test.truth is None]


def is_endless(axis: Poly) -> bool:
    """Whether an axis counts the steps of an iteration that could go on for ever."""
    return any(v.role == "endless" for v in axis.free)


def is_steps(axis: Poly | None) -> bool:
    """Whether an axis counts steps, so that the order of its indices has a meaning."""
    return axis is None or any(v.role in ("endless", "iterations", "horizon", "integer") for v in axis.free)


def counts_iterations(axis: Poly | None) -> bool:
    """Whether an axis counts iterations, which start from their first step, and not an episode's steps."""
    return is_steps(axis) and (axis is None or all(v.role != "horizon" for v in axis.free))


def _hidden(body: Poly) -> set[Variable]:
    """The variables that the functions in a body were made from. No other value can be put for them."""
    return {v for atom in inner_atoms([body]) if type(atom) is Entry for v in atom.function.free}


def _abstracted(body: Poly, indices: Sequence[Variable]) -> tuple[list[Variable], tuple[Variable, ...], Poly]:
    """The other integer variables of a body; standard names for them and the indices; the body in those."""
    others = [v for v in body.free if v not in indices and (v.axis is not None or v.role == "integer")]
    others.sort(key=lambda v: ([a.order for a in (v.axis or ONE).atoms()], v.order))
    if any(not length(index).free.isdisjoint(others) for index in indices):
        raise Untraceable("the length of an axis depends on an integer input")
    hidden = _hidden(body)
    others = [v for v in others if v not in hidden]
    names = tuple(_argument(place, v) for place, v in enumerate([*others, *indices]))
    return (
        others,
        names,
        body.replaced({v: name.poly for v, name in zip([*others, *indices], names, strict=True)}),
    )


def _argument(place: int, like: Variable) -> Variable:
    """The standard name of a function's argument, which is known to be whatever ``like`` is known to be."""

    def make() -> Variable:
        new = Variable("", "argument", like.axis)
        new.least, new.whole = like.least, True
        return new

    return remembered(("argument", place, like.axis, like.least), make)


def is_always_positive(body: Poly, or_zero: bool = False) -> bool:
    """As `is_positive`, but even at a step before the first, where a guarded fact may read the body."""
    operands = (part for atom in inner_atoms([body]) if type(atom) is not Entry for part in atom.parts)
    numbers = (atom for poly in (body, *operands) for atom in poly.atoms() if type(atom) is Variable)
    movable = body.free - _hidden(body)
    steps = dict.fromkeys(v for v in numbers if v in movable and v.whole and v.least == 0)
    return is_positive(body.replaced({v: Variable("", "argument").poly for v in steps}), or_zero)


class Maximum(Function):
    """The largest ``body`` over its ``indices``, as a function of its other ``arguments``.

    ``witnesses`` give the first indices that attain it.
    """

    def __init__(self, arguments: Sequence[Variable], indices: Sequence[Variable], body: Poly) -> None:
        free = body.free.union(*(length(index).free for index in indices)) - {*arguments, *indices}
        axes = tuple(v.axis for v in arguments)
        super().__init__("", axes, least=0 if is_always_positive(body, or_zero=True) else None, free=free)
        self.arguments, self.indices, self.body = arguments, indices, body
        self.witnesses = [Witness("", axes, target=index.axis, free=free) for index in indices]
        for place, witness in enumerate(self.witnesses):
            witness.maximum, witness.place = self, place

    def at(self, arguments: Sequence[Poly], indices: Sequence[Poly]) -> Poly:
        """The body at some arguments and indices."""
        return self.body.replaced(
            dict(zip([*self.arguments, *self.indices], [*arguments, *indices], strict=True))
        )


class Witness(Function):
    """One of the indices at which a maximum is attained."""

    maximum: Maximum
    place: int


def _maximum(indices: Sequence[Variable], body: Poly) -> tuple[Maximum, list[Poly], Number, Poly]:
    """The function, arguments, factor and offset that give the maximum of a body."""
    offset = Poly({m: c for m, c in body.terms.items() if product(m).free.isdisjoint(indices)})
    others, names, standard = _abstracted(body - offset, indices)
    scale = abs(leading(standard)) if standard.terms else 1
    standard = standard * Fraction(1, scale)
    function = remembered(
        ("max", names, len(others), standard),
        lambda: Maximum(names[: len(others)], names[len(others) :], standard),
    )
    return function, [v.poly for v in others], scale, offset


def maximum(indices: Sequence[Variable], body: Poly) -> Poly:
    """The largest ``body`` over every value of some indices, whose axes are not empty."""
    indices = [index for index in indices if index in body.free]
    if not indices:
        return body
    function, arguments, scale, offset = _maximum(indices, body)
    return function(*arguments) * scale + offset


def argmax(index: Variable, body: Poly) -> Poly:
    """The first value of an index at which ``body`` is largest."""
    function, arguments, _, _ = _maximum([index], body)
    return function.witnesses[0](*arguments)


class Normalised(Function):
    """The distribution in proportion to ``body``, which is not negative and whose total is not 0."""

    def __init__(self, names: tuple[Variable, ...], body: Poly) -> None:
        axes, free = tuple(v.axis for v in names), (body.free | length(names[-1]).free) - set(names)
        super().__init__("", axes, law=True, positive=is_always_positive(body), free=free)
        self.names, self.body = names, body

    def weight(self, *indices: Poly) -> Poly:
        return self.body.replaced(dict(zip(self.names, indices, strict=True)))

    def mass(self, *others: Poly) -> Poly:
        index = Variable("", "bound", self.axes[-1])
        return total([index], self.weight(*others, index.poly))


def normalised(index: Variable, body: Poly) -> Poly:
    """``body`` over its total along an index, at that index. Factors that do not depend on it cancel."""
    if len(body.terms) == 1:
        body = product(
            pair for pair in next(iter(body.terms)) if index in pair[0].free or pair[0].least is None
        )
    others, names, standard = _abstracted(body, [index])
    function = remembered(("normalised", names, standard), lambda: Normalised(names, standard))
    return function(*(v.poly for v in others), index.poly)
