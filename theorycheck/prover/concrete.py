"""Evaluating the prover's terms on one concrete case, with every witness at the true argmax.

Nothing here uses the normal forms or the rules: a sum is a loop, and an unknown is the real function's
answer. Numbers are the midpoints of long balls, since a factor such as exp(Q/τ) may overflow a float.
"""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from flint import arb, fmpq

from theorycheck.kernels.moves import VERTEX
from theorycheck.prover.inputs import Symbols
from theorycheck.prover.ledger import Fact
from theorycheck.prover.models import Model
from theorycheck.prover.scalars import Applied, Condition, Enclosed
from theorycheck.prover.solutions import Ball
from theorycheck.prover.tables import Table
from theorycheck.prover.tensors import Entry, Function, Maximum, Normalised, Sum, Witness, length
from theorycheck.prover.terms import Atom, Group, Number, Poly, Untraceable, Variable, as_poly, spend
from theorycheck.spaces.domain import Point

Indices = Mapping[Variable, int]

_ACCURACY = 1e-7  # of the terms of a sum: the real functions work in floats, at horizons up to 10⁴
_SPARE_STEPS = 16  # past the largest integer input, for an iteration of unknown length
_NONE: Indices = {}

_FUNCTIONS: dict[str, Any] = {
    "abs": abs,
    "sign": lambda x: arb(1 if x >= 0 else -1),
    "max": max,
    "if": lambda test, then, otherwise: then if test >= 0 else otherwise,
    "same": lambda i, j: arb(int(i == j)),
    "mod": lambda i, length: arb(round(float(i)) % round(float(length))),
    "sqrt": lambda x: x.sqrt() if x > 0 else arb(0),
    "exp": arb.exp,
    "log": lambda x: x.log() if x > 0 else arb(0),
    "pow": lambda base, power: base**power if base > 0 else arb(int(base == 0 and power == 0)),
}


def _number(x: Number) -> Any:
    return arb(fmpq(x.numerator, x.denominator))


class Concrete:
    """The value of any term at a case.

    ``floor`` is how far rounding may move a value that should be 0, and ``step`` is where an induction is.
    """

    def __init__(self, symbols: Symbols, point: Point, floor: float, step: int = 1) -> None:
        self.floor, self.step = floor, step
        self._values: dict[Any, Any] = {}
        self._tables: dict[Function, Any] = {}
        arrays, blocks = point.arrays(), point.layout.domain.blocks
        self._scalars: dict[Variable, float] = {
            v: point.layout.sizes[axis] for axis, v in symbols.lengths.items()
        }
        for b, symbol in symbols.blocks.items():
            if isinstance(symbol, Variable):
                self._scalars[symbol] = float(arrays[b])
            else:
                self._tables[symbol] = arrays[b].argmax(axis=-1) if blocks[b].kind == VERTEX else arrays[b]

    def value(self, poly: Poly, indices: Indices = _NONE) -> Any:
        return sum(self._terms(poly, indices), arb(0)).mid()

    def whole(self, poly: Poly, indices: Indices = _NONE) -> int:
        return round(float(self.value(poly, indices)))

    def allowance(self, poly: Poly, indices: Indices = _NONE) -> Any:
        """How far rounding may have moved a polynomial's value."""
        return sum(map(abs, self._terms(poly, indices)), arb(0)).mid() * _ACCURACY + self.floor

    def _terms(self, poly: Poly, indices: Indices) -> Iterator[Any]:
        spend(len(poly.terms) / 4)
        for monomial, c in poly.terms.items():
            term = _number(c)
            for atom, power in monomial:
                x = self._atom(atom, indices)
                term *= x if power == 1 else x**power if x != 0 else 0
            yield term

    def meets(self, test: Condition, indices: Indices = _NONE) -> bool:
        x = self.value(test.poly, indices)
        return bool(x > 0 if test.strict else x >= 0)

    def is_true(self, fact: Fact) -> bool:
        """Whether a fact holds at every index, to rounding."""
        for indices in self.every(fact.indices):
            if all(self.meets(guard, indices) for guard in fact.guards):
                x = self.value(fact.poly, indices)
                miss = abs(x) if fact.sign == "==" else -x
                if miss > 0 and not miss <= self.allowance(fact.poly, indices):
                    return False
        return True

    def is_close_call(self, fact: Fact) -> bool:
        """Whether rounding may be why a fact holds. An exact tie leaves no doubt if it is allowed."""
        for indices in self.every(fact.indices):
            x = self.value(fact.poly, indices)
            if (x != 0 or fact.sign == ">") and x <= self.allowance(fact.poly, indices):
                return True
        return False

    def every(self, variables: Sequence[Variable], outer: Indices = _NONE) -> Iterator[Indices]:
        """Every value of some indices, in NumPy's order."""
        for values in itertools.product(*(range(self.whole(length(v), outer)) for v in variables)):
            yield {**outer, **dict(zip(variables, values, strict=True))}

    def entries(self, table: Table) -> Iterator[tuple[tuple[int, ...], Poly, Indices]]:
        """Each position of a table, with its entry and the values of that entry's slots."""
        shape = [self.whole(as_poly(n)) for n in table.axes]
        for place in itertools.product(*map(range, shape)):
            held = tuple(k if isinstance(n, int) else 0 for k, n in zip(place, table.axes, strict=True))
            slots = (k for k, n in zip(place, table.axes, strict=True) if not isinstance(n, int))
            yield place, table.cells[held], dict(zip(table.slots, slots, strict=True))

    def argument(self, x: Any) -> Any:
        """A traced argument as the real function takes it."""
        if isinstance(x, Model):
            return x.REAL(*(self.argument(getattr(x, name)) for name in x.FIELDS))
        if type(x) is not Table:
            return x
        array = np.zeros([self.whole(as_poly(n)) for n in x.axes], dtype=int if x.kind == "int" else float)
        for place, entry, indices in self.entries(x):
            array[place] = (
                self.whole(entry, indices) if x.kind == "int" else float(self.value(entry, indices))
            )
        return array if array.ndim else array.item()

    def _atom(self, atom: Atom, indices: Indices) -> Any:
        if type(atom) is Variable:
            return arb(indices[atom] if atom in indices else self._scalar(atom))
        key = atom, *(indices.get(v) for v in atom.free)
        if key not in self._values:
            self._values[key] = self._computed(atom, indices).mid()
        return self._values[key]

    def _scalar(self, variable: Variable) -> float:
        if variable.role == "ball":
            return len(self._members(variable.stands_for))
        if variable.role == "endless":
            counts = (x for v, x in self._scalars.items() if v.role == "integer")
            return max(0, *counts, 0) + _SPARE_STEPS
        if variable.role == "loop":
            raise Untraceable("a turn of a loop is read outside that loop")
        if variable not in self._scalars:  # the length of an iteration, or else the step of an induction
            self._scalars[variable] = variable.stands_for(self) if variable.stands_for else self.step
        return self._scalars[variable]

    def _computed(self, atom: Atom, indices: Indices) -> Any:
        if type(atom) is Sum:
            return sum(
                (self.value(atom.parts[0], inner) for inner in self.every(atom.indices, indices)), arb(0)
            )
        if type(atom) is Entry:
            return self._entry(atom.function, [self.whole(index, indices) for index in atom.parts])
        parts = [self.value(part, indices) for part in atom.parts]
        if type(atom) is Applied:
            return _FUNCTIONS[atom.name](*parts)
        if type(atom) is Enclosed:
            return (_number(atom.least) + _number(atom.most)) / 2
        assert type(atom) is Group
        return parts[0]

    def _entry(self, function: Function, place: list[int]) -> Any:
        if isinstance(function, Maximum):
            return self._best(function, tuple(place))[0]
        if isinstance(function, Witness):
            return arb(self._best(function.maximum, tuple(place))[1][function.place])
        # A fact may read a table past its end, under a guard. The table is taken to repeat its last entry.
        sizes = (self.whole(n) if n is not None else math.inf for n in function.axes)
        place = [int(min(max(k, 0), n - 1)) for k, n in zip(place, sizes, strict=True)]
        if isinstance(function, Normalised):
            *others, last = function.names
            outer = dict(zip(others, place, strict=False))
            weights = [self.value(function.body, inner) for inner in self.every([last], outer)]
            return (
                weights[place[-1]] / sum(weights) if any(x != 0 for x in weights) else arb(1) / len(weights)
            )
        if isinstance(function, Ball):
            return arb(float(self._members(function)[place[0]][tuple(place[1:])]))
        if function.spelt_out is not None:
            return self.value(function.spelt_out.at(list(map(as_poly, place))))
        if function not in self._tables:
            assert function.computed is not None
            self._tables[function] = function.computed(self)
        return arb(float(self._tables[function][tuple(place)]))

    def _best(self, function: Maximum, place: tuple[int, ...]) -> tuple[Any, list[int]]:
        """A maximum, and the first indices that attain it."""
        if (function, place) not in self._values:
            best = arb(0), [0] * len(function.indices)
            outer = dict(zip(function.arguments, place, strict=True))
            for count, inner in enumerate(self.every(function.indices, outer)):
                if (x := self.value(function.body, inner)) > best[0] or count == 0:
                    best = x, [inner[index] for index in function.indices]
            self._values[function, place] = best
        return self._values[function, place]

    def _members(self, ball: Ball) -> list[Any]:
        """The centre and each minimiser.

        A later one may rest on the earlier ones, which are there by then.
        """
        if ball not in self._tables:
            self._tables[ball] = members = [self.argument(ball.centre)]
            for kernel, data in ball.minimisers.values():
                members += kernel(*map(self.argument, data))
        return self._tables[ball]
