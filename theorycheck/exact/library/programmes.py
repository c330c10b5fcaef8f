"""``scipy.optimize.linprog``.

HiGHS names a vertex, and the conditions of optimality are checked there exactly. If they fail, the exact
simplex method finds the optimal value, and the solution and multipliers are given only if they are unique.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from flint import fmpq, fmpq_mat

from theorycheck.errors import NotExact, Undecided
from theorycheck.exact.array import exact_array
from theorycheck.exact.functions import isfinite, isnan
from theorycheck.exact.library import simplex
from theorycheck.exact.library.entries import filled, finite, objects, only
from theorycheck.exact.library.matrices import is_rational, solved
from theorycheck.exact.number import Exact

_HARMLESS_OPTIONS = {"disp", "presolve", "primal_feasibility_tolerance", "dual_feasibility_tolerance"}
_SAME_VERTEX = 1e-6  # relative distance; HiGHS itself works to 10⁻⁷
_GROUPS = ("ineqlin", "eqlin", "lower", "upper")


class Solution:
    """The fields of SciPy's result that are determined. Reading any other ends the replay."""

    def __init__(self, **fields: Any) -> None:
        vars(self).update(fields)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        raise NotExact(f"the {name!r} of this linear programme is not determined exactly")

    def __getitem__(self, name: str) -> Any:
        return getattr(self, name)


@dataclass
class _Programme:
    """min c·x, where rows·x is at most, equal to or at least ``limits``, as ``senses`` is 1, 0 or −1."""

    c: np.ndarray
    rows: np.ndarray
    limits: np.ndarray
    senses: np.ndarray
    groups: np.ndarray  # the field of SciPy's result that each row belongs to

    @property
    def binding(self) -> list[int]:
        """The rows with a finite limit."""
        return [i for i, limit in enumerate(self.limits) if isfinite(limit)]

    def slack(self, i: int, x: np.ndarray) -> Exact:
        return (self.limits[i] - self.rows[i] @ x) * (int(self.senses[i]) or 1)


def _floats(x: np.ndarray) -> np.ndarray:
    return np.array([entry.floats() for entry in x.flat]).reshape(x.shape)


def _zeros(*shape: int) -> np.ndarray:
    return objects(np.zeros(shape, dtype=int))


def _constraints(A: Any, b: Any, n: int) -> tuple[np.ndarray, np.ndarray]:
    rows = _zeros(0, n) if A is None else objects(finite(A))
    limits = _zeros(0) if b is None else objects(finite(b)).ravel()
    if rows.shape != (len(limits), n):
        raise ValueError("the constraints of a linear programme do not match its variables in shape")
    return rows, limits


def _bounds(bounds: Any, n: int) -> tuple[np.ndarray, np.ndarray]:
    pairs = np.array((0, None) if bounds is None else bounds, dtype=object)
    only(pairs.shape in ((2,), (1, 2), (n, 2)), "this form of bounds")
    sides = []
    for side, absent in zip(np.broadcast_to(pairs, (n, 2)).T, (-math.inf, math.inf), strict=True):
        limits = [Exact(absent if x is None or isnan(Exact(x)) else x) for x in side]
        only(all(isfinite(x) or x.value == absent for x in limits), "an infinite bound on the wrong side")
        sides.append(objects(limits))
    return sides[0], sides[1]


def _programme(c: Any, A_ub: Any, b_ub: Any, A_eq: Any, b_eq: Any, bounds: Any) -> _Programme:
    c = objects(finite(c)).ravel()
    identity = objects(np.eye(len(c), dtype=int))
    blocks = [_constraints(A_ub, b_ub, len(c)), _constraints(A_eq, b_eq, len(c))]
    blocks += [(identity, side) for side in _bounds(bounds, len(c))]
    rows, limits = zip(*blocks, strict=True)
    sizes = [len(block) for block in limits]
    senses, groups = np.repeat([1, 0, -1, 1], sizes), np.repeat(_GROUPS, sizes)
    return _Programme(c, np.concatenate(rows), np.concatenate(limits), senses, groups)


def _guess(lp: _Programme, **settings: Any) -> Any:
    from scipy.optimize import linprog

    rows, limits = _floats(lp.rows), _floats(lp.limits)
    ub, eq, lower, upper = (lp.groups == name for name in _GROUPS)
    bounds = np.column_stack([limits[lower], limits[upper]])
    return linprog(_floats(lp.c), rows[ub], limits[ub], rows[eq], limits[eq], bounds, **settings)


def _independent(rows: np.ndarray) -> list[int]:
    """The rows that are no combination of earlier ones. For balls this is only a guess."""
    near = [x.value if x.is_rational else fmpq(*x.floats().as_integer_ratio()) for x in rows.T.flat]
    reduced, rank = fmpq_mat(*rows.T.shape, near).rref()
    return [next(j for j, x in enumerate(row) if x != 0) for row in reduced.tolist()[:rank]]


def _checked_vertex(lp: _Programme, guess: Any) -> tuple[np.ndarray, np.ndarray] | None:
    """The solution and multipliers at the float solver's vertex, if it is exactly optimal."""
    n = len(lp.c)
    prices = np.concatenate([guess[name].marginals for name in _GROUPS])
    gaps = abs(np.concatenate([guess[name].residual for name in _GROUPS]))
    sizes = abs(_floats(lp.rows)).sum(axis=1) * abs(guess.x).max()
    tight = [i for i in lp.binding if gaps[i] <= _SAME_VERTEX * sizes[i]]
    tight.sort(key=lambda i: (prices[i] == 0, lp.senses[i] != 0, gaps[i]))
    # Where the optimal face has no vertex, the solver leaves some free variables at 0.
    resting = objects(np.eye(n, dtype=int))[guess.x == 0]
    rows = np.concatenate([lp.rows[tight], resting])
    limits = np.concatenate([lp.limits[tight], _zeros(len(resting))])
    chosen = _independent(rows)
    if len(chosen) < n:
        return None
    matrix, basis = rows[chosen], [tight[k] for k in chosen if k < len(tight)]
    x = objects(solved(matrix, limits[chosen][:, None])).ravel()
    y = objects(solved(matrix.T, lp.c[:, None])).ravel()
    multipliers = _zeros(len(lp.rows))
    multipliers[basis] = y[: len(basis)]
    others = set(lp.binding) - set(basis)
    optimal = (
        all(lp.slack(i, x) >= 0 if lp.senses[i] else lp.slack(i, x) == 0 for i in others)
        and all(multipliers[i] * int(lp.senses[i]) <= 0 for i in basis)
        and all(price == 0 for price in y[len(basis) :])
    )
    same = all(
        abs(_floats(mine) - theirs).max(initial=0) <= _SAME_VERTEX * abs(theirs).max(initial=0)
        for mine, theirs in [(x, guess.x), (multipliers, prices)]
    )
    return (x, multipliers) if optimal and same else None


def _by_simplex(lp: _Programme) -> tuple[np.ndarray, np.ndarray]:
    """A solution and multipliers from the dual, which is in standard form. An equation counts twice."""
    pairs = [(i, sign) for i in lp.binding for sign in (1, -1) if lp.senses[i] in (0, sign)]
    index, signs = np.array(pairs, dtype=int).reshape(-1, 2).T
    cost, columns = lp.limits[index] * signs, lp.rows[index].T * signs
    try:
        y, x = simplex.minimise(cost, columns, -lp.c)
    except simplex.Unbounded:
        raise simplex.Infeasible from None
    except simplex.Infeasible:
        _by_simplex(replace(lp, c=_zeros(len(lp.c))))  # it raises if no point is feasible
        raise simplex.Unbounded from None
    multipliers = _zeros(len(lp.rows))
    for (i, sign), weight in zip(pairs, y, strict=True):
        multipliers[i] -= sign * weight
    return x, multipliers


def _is_unique_solution(lp: _Programme, multipliers: np.ndarray) -> bool:
    """Any solution is tight on the equations and the rows with a price, so it is enough that they span."""
    rows = lp.rows[[i for i in lp.binding if lp.senses[i] == 0 or multipliers[i] != 0]]
    chosen = _independent(rows)
    if len(chosen) < len(lp.c):
        return False
    solved(rows[chosen], lp.c[:, None])  # it raises unless a matrix of balls is certainly regular
    return True


def _has_unique_multipliers(lp: _Programme, x: np.ndarray) -> bool:
    """Only tight rows have a price, so it is enough that they are independent."""
    if not (is_rational(lp.rows) and is_rational(x) and is_rational(lp.limits[lp.binding])):
        return False
    tight = [i for i in lp.binding if lp.slack(i, x) == 0]
    return len(_independent(lp.rows[tight])) == len(tight)


def _optimal(lp: _Programme, value: Exact, x: np.ndarray | None, multipliers: np.ndarray | None) -> Solution:
    result = Solution(status=0, success=True, fun=value)
    for name in _GROUPS:
        group, rows = Solution(), np.flatnonzero(lp.groups == name)
        if x is not None:
            vars(group)["residual"] = filled([lp.slack(i, x) for i in rows.tolist()], rows.shape)
        if multipliers is not None:
            vars(group)["marginals"] = exact_array(multipliers[rows])
        vars(result)[name] = group
    if x is not None:
        vars(result).update(x=exact_array(x), slack=result.ineqlin.residual, con=result.eqlin.residual)
    return result


def _solve(lp: _Programme, guess: Any, follow: bool) -> Solution:
    try:
        vertex = _checked_vertex(lp, guess) if guess.status == 0 else None
    except Undecided:
        vertex = None
    try:
        x, multipliers = vertex or _by_simplex(lp)
    except simplex.Infeasible:
        return Solution(status=2, success=False, fun=None, x=None, slack=None, con=None)
    except simplex.Unbounded:
        return Solution(status=3, success=False, fun=None, x=None, slack=None, con=None)
    if vertex and follow:
        return _optimal(lp, lp.c @ x, x, multipliers)
    known_x = x if _is_unique_solution(lp, multipliers) else None
    return _optimal(lp, lp.c @ x, known_x, multipliers if _has_unique_multipliers(lp, x) else None)


def linprog(
    c: Any,
    A_ub: Any = None,
    b_ub: Any = None,
    A_eq: Any = None,
    b_eq: Any = None,
    bounds: Any = None,
    method: str = "highs",
    *,
    options: dict[str, Any] | None = None,
) -> Solution:
    options = options or {}
    only(method.lower() in ("highs", "highs-ds", "highs-ipm"), f"linprog with method={method!r}")
    only(options.keys() <= _HARMLESS_OPTIONS, f"linprog with the options {sorted(options)}")
    plain = {name: x.floats() if isinstance(x, Exact) else x for name, x in options.items()}
    lp = _programme(c, A_ub, b_ub, A_eq, b_eq, bounds)
    return _solve(lp, _guess(lp, method=method, options=plain | {"disp": False}), follow=True)


def common_solution(
    c: Any, A_ub: Any = None, b_ub: Any = None, A_eq: Any = None, b_eq: Any = None, bounds: Any = None
) -> Any:
    """What every solver must find, for a programme whose float run used another solver."""
    lp = _programme(c, A_ub, b_ub, A_eq, b_eq, bounds)
    return _solve(lp, _guess(lp), follow=False)


COUNTERPARTS: dict[str, Callable[..., Any]] = {"scipy.optimize.linprog": linprog}
