"""The notation that claims and lessons share."""

from collections.abc import Callable
from typing import Any

import numpy as np

Formula = Callable[..., Any]
"""A part of a theorem that is a keyword: the real thing by default, and another in a broken variant."""


def discount(mdp: Any) -> Any:
    """γ."""
    return mdp.gamma


def horizon(mdp: Any) -> Any:
    """h = 1/(1−γ)."""
    return mdp.h


def itself(x: Any) -> Any:
    """x, unchanged."""
    return x


def sup(x: Any) -> Any:
    """The sup norm ‖x‖."""
    return np.abs(x).max()


def span(x: Any) -> Any:
    """max x − min x."""
    return x.max() - x.min()


def variance(P: Any, V: Any) -> Any:
    """Var_p(V) = p(V − pV)² for each distribution p along the last axis of ``P``."""
    return (P * (V - (P * V).sum(axis=-1, keepdims=True)) ** 2).sum(axis=-1)


def discounted_sum(P: Any, x: Any, gamma: Any) -> Any:
    """(I − γP)⁻¹x, for a chain ``P[s, s']``."""
    return np.linalg.solve(np.eye(len(P)) - gamma * P, x)


def log_or_zero(p: Any) -> Any:
    """log p, with 0 where p is 0, for sums weighted by p."""
    return np.log(np.where(p > 0, p, 1.0))
