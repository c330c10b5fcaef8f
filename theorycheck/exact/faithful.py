"""The list of library functions that a replay may call. Anything else ends it."""

import enum
import functools
import sys
from importlib import import_module
from typing import Any

import numpy as np

from theorycheck.errors import NotExact
from theorycheck.exact.array import UFUNCS
from theorycheck.exact.library.arrays import Ufunc, deferring
from theorycheck.exact.library.asides import stand_in

_TABLES = (
    "python",
    "arrays",
    "linalg",
    "complexes",
    "programmes",
    "statistics",
    "numerics",
    "special",
    "distributions",
    "asides",
)


class Unlisted:
    """Stands for something that is not on the list. It may be named, but not used."""

    def __init__(self, name: str) -> None:
        self.__name = name

    def _refuse(self, *_: Any, **__: Any) -> Any:
        raise NotExact(f"{self.__name} has no exact counterpart")

    def __getattr__(self, attribute: str) -> Any:
        if attribute.startswith("__") or attribute == "in_replay":  # Python and NumPy probe for these
            raise AttributeError(attribute)
        self._refuse()

    __call__ = __bool__ = __len__ = __iter__ = __getitem__ = __contains__ = __eq__ = __hash__ = _refuse
    __str__ = __format__ = __instancecheck__ = _refuse


def counterpart(x: Any) -> Any:
    """What a replay calls in place of a library's function or class. None if it is not on the list."""
    listed = _by_identity(tuple(module for module in _by_module() if module in sys.modules))
    if id(x) in listed:
        return listed[id(x)]
    if isinstance(x, np.ufunc) and x.__name__ in UFUNCS:
        homes = (sys.modules.get(home) for home in ("numpy", "scipy.special"))
        return Ufunc(x) if any(getattr(home, x.__name__, None) is x for home in homes) else None
    if isinstance(x, enum.EnumType):  # a float among its values may have been rounded
        return x if all(type(member.value) in (int, str, bool) for member in list[Any](x)) else None
    return x if isinstance(x, type) and issubclass(x, BaseException) else stand_in(x)


@functools.cache
def _by_module() -> dict[str, dict[str, Any]]:
    """The list, by module and name. None stands for the function itself."""
    listed: dict[str, dict[str, Any]] = {}
    for table in (import_module(f"theorycheck.exact.library.{name}") for name in _TABLES):
        for path, replacement in table.COUNTERPARTS.items():
            module, _, name = path.rpartition(".")
            listed.setdefault(module, {})[name] = replacement
        for module, names in getattr(table, "UNCHANGED", {}).items():
            listed.setdefault(module, {}).update(dict.fromkeys(names.split()))
    return listed


@functools.cache
def _by_identity(modules: tuple[str, ...]) -> dict[int, Any]:
    """Only modules that are loaded can have supplied a function, so SciPy is not imported to look."""
    listed = {}
    for module in modules:
        for name, replacement in _by_module()[module].items():
            original: Any = getattr(sys.modules[module], name, None)
            if replacement is None:
                listed[id(original)] = original
            elif module.startswith("numpy") and type(replacement).__name__ == "function":
                listed[id(original)] = deferring(replacement, original)
            else:
                listed[id(original)] = replacement
    return listed
