"""An axis that runs through two others, row by row, as ``Q.ravel()`` has."""

import functools
from typing import Any

import numpy as np

from theorycheck.prover.tensors import Entry, Function
from theorycheck.prover.terms import Poly, Variable, inner_atoms, is_positive, remembered


class Part(Function):
    """The row (``place`` 0) or the column (1) of a position in a flattened table of this ``shape``."""

    def __init__(self, shape: tuple[Poly, Poly], place: int) -> None:
        name = (r"\operatorname{row}", r"\operatorname{column}")[place]
        super().__init__(
            name, (shape[0] * shape[1],), target=shape[place], free=shape[0].free | shape[1].free
        )
        self.shape, self.place = shape, place
        self.computed = self._table

    def _table(self, concrete: Any) -> np.ndarray:
        rows, columns = map(concrete.whole, self.shape)
        return np.divmod(np.arange(rows * columns), columns)[self.place]

    def __call__(self, *indices: Poly) -> Poly:
        [position] = indices
        for row in (atom for atom in position.atoms() if atom.axis == self.shape[0]):
            column = (position - row.poly * self.shape[1]).atom
            if column is not None and column.axis == self.shape[1]:
                return (row, column)[self.place].poly
        return super().__call__(position)


def can_flatten(*shape: Any) -> bool:
    return all(isinstance(n, Poly) and is_positive(n) for n in shape)


def parts(position: Poly, shape: tuple[Poly, Poly]) -> list[Poly]:
    """The row and the column of a position."""
    made = (remembered(("part", shape, place), functools.partial(Part, shape, place)) for place in (0, 1))
    return [part(position) for part in made]


def running_index(slot: Variable, entries: list[Poly]) -> tuple[list[Variable], Poly]:
    """New indices, and a position that they take through a slot's axis once.

    Where the entries read that axis by row and column there are two, so that flattening leaves a sum alone.
    """
    for atom in inner_atoms(entries):
        part = atom.function if type(atom) is Entry and atom.parts == (slot.poly,) else None
        if isinstance(part, Part) and part.axes == (slot.axis,):
            row, column = (Variable("", "bound", n) for n in part.shape)
            return [row, column], row.poly * part.shape[1] + column.poly
    index = Variable("", "bound", slot.axis)
    return [index], index.poly
