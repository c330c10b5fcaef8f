"""The domain of an audit: the range of each size and number among the cases that it judged."""

from typing import Any

import numpy as np

from theorycheck.audit.roles import Inputs
from theorycheck.mdp.model import MDP, FiniteHorizonMDP


class Extent:
    """What was reached, which can be less than the options allow: a slow subject skips the largest cases."""

    def __init__(self) -> None:
        self.ranges: dict[str, tuple[float, float]] = {}

    def add(self, inputs: Inputs) -> None:
        """Widen the ranges to hold one more case."""
        for name, value in inputs.items():
            if isinstance(value, MDP | FiniteHorizonMDP):
                self._include("states", value.S)
                self._include("actions", value.A)
                if isinstance(value, MDP):
                    self._include("γ", value.gamma)
                else:
                    self._include("H", value.H)
                self._include("rewards", value.r)
            elif name != "seed" and np.asarray(value).dtype.kind in "iuf" and np.size(value):
                if np.ndim(value):
                    self._include(f"entries in {name}", np.size(value))
                self._include(name, value)

    def _include(self, name: str, values: Any) -> None:
        low, high = self.ranges.get(name, (np.inf, -np.inf))
        self.ranges[name] = min(low, float(np.min(values))), max(high, float(np.max(values)))

    def __str__(self) -> str:
        return "; ".join(
            f"{name} {low + 0.0:g}" if low == high else f"{name} {low + 0.0:g} to {high:g}"
            for name, (low, high) in self.ranges.items()
        )
