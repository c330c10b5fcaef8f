"""Arrays placed so that vector loops read them quickly."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray


def aligned(shape: tuple[int, ...], dtype: Any = np.float64) -> NDArray[Any]:
    """Zeros that start on a cache line, so that no vector straddles two."""
    size = math.prod(shape)
    spare = np.zeros(size + 64, dtype)
    first = -spare.ctypes.data % 64 // spare.itemsize
    return spare[first : first + size].reshape(shape)
