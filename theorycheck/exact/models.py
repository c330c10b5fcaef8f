"""Reading float data, models included, as rationals."""

from typing import Any

import numpy as np

from theorycheck.exact.array import exact_array, guarded
from theorycheck.exact.number import Exact, Whole, rational
from theorycheck.mdp.checks import Array, is_exact
from theorycheck.mdp.model import MDP, FiniteHorizonMDP


def exact_data(x: Any) -> Any:
    """A float, a float array or a model as rationals; integers guarded; anything else unchanged."""
    if isinstance(x, MDP | FiniteHorizonMDP):
        return exact_model(x)
    if isinstance(x, float) or (isinstance(x, np.ndarray) and x.dtype.kind == "f"):
        return exact_array(x, lambda entry: Exact(rational(entry) if np.isfinite(entry) else entry))
    return Whole(x) if type(x) is int else guarded(x) if isinstance(x, np.ndarray) else x


def exact_distributions(p: Array) -> Array:
    """Probabilities as rationals. The largest of each row absorbs the rounding, so rows sum to 1."""
    if is_exact(p):
        return p
    rows = exact_data(p).reshape(-1, p.shape[-1])
    rows[np.arange(len(rows)), p.argmax(axis=-1).ravel()] += 1 - rows.sum(axis=1)
    return rows.reshape(p.shape)


def exact_model(model: MDP | FiniteHorizonMDP) -> Any:
    """The same model in rationals, with sizes that divide exactly."""
    exact: MDP | FiniteHorizonMDP
    if isinstance(model, MDP):
        exact = MDP(exact_distributions(model.P), exact_data(model.r), exact_data(model.gamma), model.allowed)
    else:
        P, r = (table[0] if len(table) == 1 else table for table in model.stages)
        rho = exact_distributions(model.rho)
        exact = FiniteHorizonMDP(exact_distributions(P), exact_data(r), model.H, rho, model.allowed)
    return exact.trusted(**{name: exact_data(field) for name, field in vars(exact).items()})
