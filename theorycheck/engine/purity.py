"""Telling whether calls of a claim changed anything that it can reach, such as a list of the cases seen."""

import builtins
import io
import logging
import mmap
import pickle
import sys
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from theorycheck.engine.claims import Claim
from theorycheck.engine.definitions import global_names


def state_of(claim: Claim) -> bytes | None:
    """All the data that a claim's own code can reach. None if some of it is a file, a logger or the like."""
    recipes = [part.recipe for space in claim.spaces.values() for part in space.within() if part.recipe]
    file = io.BytesIO()
    try:
        _State(file, claim.__wrapped__).dump([claim.__wrapped__, *(recipe.constructor for recipe in recipes)])
    except Exception:  # pickling can raise anything
        return None
    return file.getvalue()


def _is_mapped(x: Any) -> bool:
    """Whether an array's memory is a file's, or is shared with other processes."""
    while isinstance(x, np.ndarray | memoryview):
        x = x.base if isinstance(x, np.ndarray) else x.obj
    return isinstance(x, mmap.mmap)


class _State(pickle.Pickler):
    """Writes the user's functions, classes and modules by their contents, and a library's by name."""

    def __init__(self, file: io.BytesIO, function: Any) -> None:
        from theorycheck.exact.copying import Copier

        super().__init__(file)
        self._seen: set[int] = set()
        self._copier = Copier()
        self._copier.start(function)  # it knows which code is the user's

    def reducer_override(self, x: Any) -> Any:
        if x is builtins.print or isinstance(x, logging.Logger) or x is logging or _is_mapped(x):
            raise pickle.PicklingError
        if hasattr(type(x), "cache_info"):  # `functools.cache` is pickled by name, which hides its function
            return tuple, ([x.__wrapped__],)
        if x is str or x is tuple or not isinstance(x, FunctionType | ModuleType | type):
            return NotImplemented
        if id(x) in self._seen or not self._is_the_users(x):
            return str, (x.__name__,)
        self._seen.add(id(x))
        parts = [
            value
            for name, value in vars(x).items()
            if not name.startswith("__") or type(value) is FunctionType
        ]
        if isinstance(x, FunctionType):
            names = dict.fromkeys(global_names(x.__code__))
            parts += [x.__globals__.get(name, vars(builtins).get(name)) for name in names]
            parts += [x.__defaults__, x.__kwdefaults__, *(cell.cell_contents for cell in x.__closure__ or ())]
        elif isinstance(x, type):
            parts = [getattr(part, "__func__", getattr(part, "fget", part)) for part in parts] + list(
                x.__bases__
            )
        return tuple, (parts,)

    def _is_the_users(self, x: Any) -> bool:
        if isinstance(x, FunctionType):
            return self._copier.follows(x.__module__ or "", x.__code__.co_filename)
        module = x if isinstance(x, ModuleType) else sys.modules.get(x.__module__)
        if module is None or module.__name__ == "__main__":
            return True
        return self._copier.follows(module.__name__, getattr(module, "__file__", None))
