"""The domain of an audit: the range of each size and number among the cases that it judged."""

from collections.abc import Iterable
from typing import Any

import numpy as np


class Extent:
    """What was reached, which can be less than the options allow: a slow subject skips the largest cases."""

    def __init__(self) -> None:
        self.ranges: dict[str, tuple[float, float]] = {}

    def add(self, measures: Iterable[tuple[str, Any]]) -> None:
        """Widen the ranges to hold the named numbers or arrays of one more case."""
        for name, values in measures:
            low, high = self.ranges.get(name, (np.inf, -np.inf))
            least, most = (values.min(), values.max()) if isinstance(values, np.ndarray) else (values, values)
            self.ranges[name] = min(low, float(least)), max(high, float(most))

    def __str__(self) -> str:
        return "; ".join(
            f"{name} {low + 0.0:g}" if low == high else f"{name} {low + 0.0:g} to {high:g}"
            for name, (low, high) in self.ranges.items()
        )
