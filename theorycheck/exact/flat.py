"""The ``flat`` of an array in a replay. NumPy's own would pass by the array's indexing."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from theorycheck.errors import NotExact

numpys_flat: Callable[[np.ndarray], Any] = vars(np.ndarray)["flat"].__get__


class Flat:
    """What is written through it is first made fit for the array, by the array's ``storable``."""

    __slots__ = ("_array", "_entries")

    def __init__(self, array: Any) -> None:
        self._array, self._entries = array, numpys_flat(array)

    def __getitem__(self, index: Any) -> Any:
        return self._entries[index]

    def __setitem__(self, index: Any, value: Any) -> None:
        self._entries[index] = self._array.storable(value)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._entries)

    def __next__(self) -> Any:
        return next(self._entries)

    def __len__(self) -> int:
        return len(self._entries)

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        return np.asarray(self._entries, dtype=dtype, copy=copy)

    def _refuse(self, _: Any) -> Any:
        raise NotExact("the `flat` of an array was compared; use ravel()")

    __eq__ = __ne__ = _refuse
