"""The default model of the lessons, and what their figures share."""

import numpy as np

from theorycheck.engine.rates import Series
from theorycheck.mdp.checks import Array
from theorycheck.mdp.model import MDP

RIVER = MDP(
    P=[
        [[0.9, 0.1, 0.0], [0.4, 0.5, 0.1]],
        [[0.7, 0.3, 0.0], [0.2, 0.3, 0.5]],
        [[0.1, 0.6, 0.3], [0.1, 0.2, 0.7]],
    ],
    r=[[0.2, 0.0], [0.1, 0.0], [0.5, 1.0]],
    gamma=0.9,
)
"""Three states in a row. Action 0 drifts down to a small reward, and action 1 swims up to a large one."""


def variances(P: Array, V: Array) -> Array:
    """Var_P(V) for each row of ``P``."""
    return (P * (V - (P @ V)[..., None]) ** 2).sum(axis=-1)


def above(label: str, x: Array, y: Array, least: float, style: str = "line") -> Series:
    """A curve for a logarithmic axis: it stops when it first falls below ``least``."""
    kept = np.logical_and.accumulate(y >= least)
    return Series(label, x[kept], y[kept], style=style)
