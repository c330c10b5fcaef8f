"""Reading float data, models included, as rationals."""

from typing import Any

import numpy as np

from theorycheck.exact.array import exact_array, exact_result
from theorycheck.exact.number import Exact, rational, simple_fraction
from theorycheck.exact.ranges import on_simplex
from theorycheck.exact.state import this_replay
from theorycheck.exact.widths import fitted
from theorycheck.mdp.description import Described, Description
from theorycheck.validation import Array, is_exact


def exact_data(x: Any) -> Any:
    """Floats and models as rationals, and integer arrays safe from overflow. Anything else is unchanged."""
    if isinstance(x, Described):
        return _exact_model(x.description())
    if isinstance(x, float | np.floating) or (isinstance(x, np.ndarray) and x.dtype.kind == "f"):
        return exact_array(x, lambda entry: Exact(rational(entry) if np.isfinite(entry) else entry))
    if isinstance(x, np.ndarray) and x.dtype.kind in "iu":
        return fitted(exact_result(x.astype(np.int64)), x.dtype.type)
    return x


def exact_distributions(p: Array) -> Array:
    """Probabilities as rationals. The largest of each row absorbs the rounding, so rows sum to 1."""
    if is_exact(p):
        return p
    return on_simplex(exact_data(p), p, 0.0)


def _nudged(x: Any) -> Any:
    """A table of a model, moved in its last digits if this replay asks for that and it looks rounded."""
    if not this_replay.nudge or np.asarray(x).dtype.kind != "f":
        return x
    if all(simple_fraction(float(entry)) or not entry for entry in np.unique(x)):
        return x
    return x * (1 + this_replay.nudge * np.random.default_rng(0).uniform(-1, 1, np.shape(x)))


def _exact_model(model: Description) -> Any:
    fields = {
        name: exact_distributions(_nudged(x)) if name in model.laws else exact_data(_nudged(x))
        for name, x in model.fields.items()
    }
    return model.call(model.constructor, fields)
