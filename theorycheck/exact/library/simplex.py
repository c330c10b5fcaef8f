"""The simplex method without rounding, for the programmes on which a float solver's basis is wrong."""

from typing import Any

import numpy as np

from theorycheck.exact.library.entries import objects
from theorycheck.exact.number import Exact


class Infeasible(Exception):
    """No point meets the constraints."""


class Unbounded(Exception):
    """The objective falls without limit."""


def _pivot(table: np.ndarray, basis: list[int], row: int, column: int) -> None:
    table[row] = [x / table[row, column] for x in table[row]]
    table[row, column] = Exact(1)  # which a ball divided by itself would only enclose
    for other in range(len(table)):
        factor = table[other, column]
        if other != row and not (factor.is_rational and factor == 0):
            table[other] = [x - factor * y for x, y in zip(table[other], table[row], strict=True)]
            table[other, column] = Exact(0)
    basis[row] = column


def _descend(table: np.ndarray, basis: list[int], columns: int) -> None:
    """Minimise the table's last row over its first ``columns``. Bland's rule cannot cycle."""
    while (entering := next((j for j in range(columns) if table[-1, j] < 0), None)) is not None:
        rows = [i for i in range(len(basis)) if table[i, entering] > 0]
        if not rows:
            raise Unbounded
        _pivot(table, basis, min((table[i, -1] / table[i, entering], basis[i], i) for i in rows)[2], entering)


def minimise(cost: Any, A: Any, b: Any) -> tuple[np.ndarray, np.ndarray]:
    """The least cost·y with Ay = b and y ≥ 0: an optimal y, and the multipliers of the equations."""
    m, n = A.shape
    signs = np.array([-1 if x < 0 else 1 for x in b])
    # Columns: y, an artificial variable for each equation, and b. Rows: the equations, then the two costs.
    table = objects(np.zeros((m + 2, n + m + 1), dtype=int))
    table[:m, :n], table[:m, -1] = objects(A) * signs[:, None], objects(b) * signs
    table[:m, n:-1], table[m, :n] = objects(np.eye(m, dtype=int)), objects(cost)
    table[-1] = -table[:m].sum(axis=0)
    basis = list(range(n, n + m))
    _descend(table, basis, n)
    if any(table[i, -1] > 0 for i in range(m) if basis[i] >= n):
        raise Infeasible
    table = table[:-1]
    for row in range(m):  # an artificial variable may stay only in an equation that says 0 = 0
        if (
            basis[row] >= n
            and (column := next((j for j in range(n) if table[row, j] != 0), None)) is not None
        ):
            _pivot(table, basis, row, column)
    _descend(table, basis, n)
    y = objects(np.zeros(n + m, dtype=int))
    y[basis] = table[:m, -1]
    return y[:n], -table[m, n:-1] * signs
