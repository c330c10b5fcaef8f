"""The default model of the lessons."""

from theorycheck.mdp.model import MDP
from theorycheck.validation import Array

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
