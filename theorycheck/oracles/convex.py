"""Solving a cvxpy problem with a named solver, and trusting only an optimal status."""

import warnings
from typing import Any

from theorycheck.errors import Inaccurate


def optimum(problem: Any, solver: str = "CLARABEL", **options: Any) -> float:
    """The optimal value. The problem's variables then hold the solution."""
    import cvxpy as cp

    try:
        with warnings.catch_warnings(action="ignore"):  # an inaccurate solution is reported below
            problem.solve(solver=solver, **options)
    except cp.SolverError as error:
        raise Inaccurate(f"{solver} failed: {error}") from None
    if problem.status != cp.OPTIMAL:
        raise Inaccurate(f"{solver} ended with status {problem.status}")
    return float(problem.value)
