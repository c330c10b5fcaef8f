"""The notation that claims share."""

from typing import Any

import numpy as np


def sup(x: Any) -> Any:
    """The sup norm ‖x‖."""
    return np.abs(x).max()


def span(x: Any) -> Any:
    """max x − min x."""
    return x.max() - x.min()
