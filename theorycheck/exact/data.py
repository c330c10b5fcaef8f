"""Reading float data, models included, as rationals."""

from typing import Any

import numpy as np

from theorycheck.exact.array import exact_array, exact_result
from theorycheck.exact.number import Exact, rational
from theorycheck.exact.ranges import on_simplex
from theorycheck.mdp.model import MDP, FiniteHorizonMDP
from theorycheck.validation import Array, is_exact


def exact_data(x: Any) -> Any:
    """Floats and models as rationals, and integer arrays safe from overflow. Anything else is unchanged."""
    if isinstance(x, MDP | FiniteHorizonMDP):
        return exact_model(x)
    if isinstance(x, float | np.floating) or (isinstance(x, np.ndarray) and x.dtype.kind == "f"):
        return exact_array(x, lambda entry: Exact(rational(entry) if np.isfinite(entry) else entry))
    if isinstance(x, np.ndarray) and x.dtype.kind in "iu":
        return exact_result(x.astype(np.int64))
    return x


def exact_distributions(p: Array) -> Array:
    """Probabilities as rationals. The largest of each row absorbs the rounding, so rows sum to 1."""
    if is_exact(p):
        return p
    return on_simplex(exact_data(p), p, 0.0)


def exact_model(model: MDP | FiniteHorizonMDP) -> Any:
    """The same model in rationals."""
    if isinstance(model, MDP):
        return MDP(exact_distributions(model.P), exact_data(model.r), exact_data(model.gamma), model.allowed)
    P, r = (table[0] if len(table) == 1 else table for table in model.stages)
    rho = exact_distributions(model.rho)
    return FiniteHorizonMDP(exact_distributions(P), exact_data(r), model.H, rho, model.allowed)
