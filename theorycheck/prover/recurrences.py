"""The sequences that a loop makes, each defined by its first value and by one step."""

import functools
from collections.abc import Callable, Iterable
from typing import Any

from theorycheck.prover import scalars
from theorycheck.prover.inputs import latex_name
from theorycheck.prover.solutions import Let
from theorycheck.prover.tables import Axis, Indices, Table, build
from theorycheck.prover.tensors import Entry, Function, Maximum, Normalised, Witness
from theorycheck.prover.terms import Poly, Variable, as_poly, inner_atoms


class Carried(Function):
    """The entries of a `Recurrence`."""


class Recurrence:
    """A table for each of ``length`` steps. One is given, and each other follows from a neighbour."""

    def __init__(self, name: str, length: Poly, axes: tuple[Axis, ...], free: frozenset[Variable]) -> None:
        self.function = Carried(latex_name(name), (length, *map(as_poly, axes)), free=free)
        self.length, self.axes = length, axes

    def at(self, step: Poly, kind: str) -> Table:
        return build(self.axes, lambda indices: self.function(step, *indices), kind)

    def define(self, start: Poly | None, first: Table, steps: Table, shift: int, backwards: bool) -> None:
        """Row i of ``steps`` is the table at the step i + ``shift``."""
        if start is not None:
            Let().define(self.at(start, "real"), first, "the value before the loop")
        defined = build(steps.axes, lambda indices: self.function(indices[0] + shift, *indices[1:]))
        Let().define(defined, steps, "one turn of the loop")
        self.function.computed = lambda concrete: _Unrolled(
            concrete, concrete.whole(self.length), first, steps, shift, backwards
        )


class _Unrolled:
    """A recurrence on a concrete case, computed from its traced step and not by the claim's own loop."""

    def __init__(
        self, concrete: Any, length: int, first: Table, steps: Table, shift: int, backwards: bool
    ) -> None:
        self.order = range(length)[:: -1 if backwards else 1]

        turn = steps.slots[0]
        one_step = build(first.axes, lambda indices: steps.at([turn.poly, *indices]))

        @functools.cache
        def row(step: int) -> dict[tuple[int, ...], Any]:
            is_made = 0 <= step - shift < concrete.whole(as_poly(steps.axes[0]))
            entries = concrete.entries(one_step if is_made else first)
            return {place: concrete.value(x, {**slots, turn: step - shift}) for place, x, slots in entries}

        self.row = row

    def __getitem__(self, place: tuple[int, ...]) -> Any:
        for step in self.order[: self.order.index(place[0])]:  # in order, or the recursion would be too deep
            self.row(step)
        return self.row(place[0])[place[1:]]


def with_rows(table: Table, rows: dict[Poly, Callable[..., Poly]], others: Callable[..., Poly]) -> Table:
    """A table like this one, with given entries in some ``rows`` and ``others`` elsewhere."""

    def entry(indices: Indices) -> Poly:
        elsewhere = others(*indices)
        changes = (scalars.same(indices[0], i) * (row(*indices[1:]) - elsewhere) for i, row in rows.items())
        return sum(changes, elsewhere)

    return build(table.axes, entry)


def functions_in(polys: Iterable[Poly]) -> set[Function]:
    """Every function that some polynomials read, also within a maximum."""
    found: set[Function] = set()
    queue = list(polys)
    for poly in queue:
        for atom in inner_atoms([poly]):
            if type(atom) is Entry and atom.function not in found:
                found.add(atom.function)
                inner = atom.function.maximum if isinstance(atom.function, Witness) else atom.function
                if isinstance(inner, Maximum | Normalised):
                    queue.append(inner.body)
                elif inner.spelt_out is not None:
                    queue += inner.spelt_out.entries()
    return found
