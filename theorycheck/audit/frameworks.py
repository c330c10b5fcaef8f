"""Handing a subject its arrays as PyTorch or JAX has them. This runs where the subject does."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

import numpy as np


def in_framework(name: str, precision: str, function: Callable[..., Any], /, *args: Any, **named: Any) -> Any:
    """What ``function`` returns when each NumPy array among its arguments is one of the package ``name``."""

    def call(convert: Callable[[Any], Any]) -> Any:
        def converted(x: Any) -> Any:
            return convert(x) if isinstance(x, np.ndarray) else x

        return function(*map(converted, args), **{key: converted(x) for key, x in named.items()})

    package = import_module(name)
    if name == "torch":
        return call(package.from_numpy)  # which shares memory, so that a change in place is seen
    if precision == "float32":
        return call(package.numpy.asarray)
    with package.enable_x64(True):  # JAX would otherwise round to float32 without a word
        return call(package.numpy.asarray)
