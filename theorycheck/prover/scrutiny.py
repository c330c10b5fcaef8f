"""What would let a claim act on symbols otherwise than on numbers: telling them apart, or keeping state."""

import abc
import collections
import dataclasses
import dis
import functools
import inspect
import itertools
from collections.abc import Iterator, MappingView
from fractions import Fraction
from types import (
    BuiltinMethodType,
    CellType,
    CodeType,
    EllipsisType,
    FunctionType,
    MethodType,
    MethodWrapperType,
    ModuleType,
    NoneType,
    SimpleNamespace,
)
from typing import Any, Generic

import numpy as np

from theorycheck.exact.copying import Namespace, is_immutable, is_ours
from theorycheck.prover.models import Model
from theorycheck.prover.tables import Table
from theorycheck.prover.terms import Untraceable

_KEEPS_STATE = "it changes something that it keeps between calls"
_HARMLESS_ATTRIBUTES = ("__init__", "__post_init__", "__call__", "__setattr__")
_OPEN_BASES = (object, tuple, abc.ABC, Generic)  # any other could hold state of its own
_PLAIN = {
    *(NoneType, EllipsisType, bool, int, float, str, bytes, range, slice, Fraction, np.int64, np.bool_),
    *(dict, list, tuple, set, frozenset, collections.deque, SimpleNamespace, np.ndarray, np.ufunc),
    *(FunctionType, CellType, MethodType, BuiltinMethodType, MethodWrapperType, ModuleType),
    *(functools.partial, staticmethod, classmethod, dataclasses.FrozenInstanceError, inspect.Signature),
}


def check_code(code: CodeType) -> None:
    """Raise `Untraceable` if the user's code has a step that no symbol can take part in, or even notice."""
    is_from_dataclass = code.co_filename == "<string>" and code.co_qualname.startswith("__create_fn__.")
    if not is_from_dataclass and (obstacle := _obstacle(code)):
        raise Untraceable(obstacle)


@functools.lru_cache(maxsize=1024)
def _obstacle(code: CodeType) -> str:
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    for before, step in itertools.pairwise(steps):
        is_with_none = before.opname == "LOAD_CONST" and before.argval is None and not step.is_jump_target
        if step.opname == "IS_OP" and not is_with_none:
            return f"{code.co_name} uses `is`, and a symbol is another object than its number"
        is_try = before.opname == "PUSH_EXC_INFO" and step.opname != "WITH_EXCEPT_START"
        if is_try or code.co_name == "__exit__":
            return f"{code.co_name} handles exceptions, which numbers may raise where symbols do not"
        if step.opname in ("MATCH_CLASS", "MATCH_SEQUENCE", "MATCH_MAPPING"):
            return f"{code.co_name} matches a class, and a symbol has another than a number"
        if step.opname in ("STORE_GLOBAL", "DELETE_GLOBAL"):
            return f"{_KEEPS_STATE}, {step.argval}"
        if step.opname == "STORE_ATTR" and step.argval.startswith("__"):  # `Kept` does not look at these
            return f"{_KEEPS_STATE}, {step.argval}"
        if step.opname in ("LOAD_ATTR", "LOAD_METHOD", "LOAD_CONST") and _is_special(step.argval):
            return f"{code.co_name} reads {step.argval}, which differs between a symbol and a number"
    inner = (_obstacle(constant) for constant in code.co_consts if isinstance(constant, CodeType))
    return next(filter(None, inner), "")


def _is_special(name: Any) -> bool:
    return type(name) is str and name[:2] == name[-2:] == "__" and name not in _HARMLESS_ATTRIBUTES


class ReadOnly:
    """A module, in which a claim could otherwise keep state unseen."""

    def __init__(self, module: Any) -> None:
        vars(self)["_module"] = module

    def __getattr__(self, name: str) -> Any:
        return getattr(self._module, name)

    def __setattr__(self, name: str, value: Any) -> None:
        raise Untraceable(f"{_KEEPS_STATE}, {name}")


class Kept:
    """What outlives a call of the claim, or a turn of its loop, as it was when the claim first reached it.

    ``sees_all`` turns false once it meets an object that could change without `check` noticing.
    """

    def __init__(self) -> None:
        self._held: dict[int, tuple[Any, list[Any]]] = {}
        self.sees_all = True

    def note(self, x: Any) -> None:
        queue = [x]
        for item in queue:
            if id(item) not in self._held:
                self.sees_all &= _hides_nothing(item)
                if (contents := _contents(item)) is not None:
                    self._held[id(item)] = item, contents
                    queue += contents

    def has_changed(self) -> bool:
        for item, before in self._held.values():
            now = _contents(item) or []
            if len(now) != len(before) or not all(map(_is_unchanged, before, now)):
                return True
        return False

    def check(self) -> None:
        """Raise `Untraceable` if any of it has changed. One call then says nothing of the next."""
        if self.has_changed():
            raise Untraceable(_KEEPS_STATE)


def _is_unchanged(x: Any, y: Any) -> bool:
    return x is y or (type(x) is type(y) is bytes and x == y)


def _hides_nothing(x: Any) -> bool:
    """Whether an object cannot change, or `_contents` lists all of it that can."""
    owner = x if isinstance(x, type) else type(x)
    if isinstance(x, Iterator):
        return False
    if "_is_copy" in vars(owner):
        return all(base in _OPEN_BASES or "_is_copy" in vars(base) for base in owner.__mro__)
    is_fixed_class = x is owner and is_immutable(owner)
    return owner in _PLAIN or is_fixed_class or is_ours(owner.__module__) or inspect.isdatadescriptor(x)


def _contents(x: Any) -> list[Any] | None:
    """The objects that ``x`` holds, or None if it cannot hold any of the claim's."""
    kind = type(x)
    takes_attributes = kind in _PLAIN and kind.__dictoffset__ and kind is not ModuleType
    is_record = issubclass(kind, Model) or dataclasses.is_dataclass(kind)
    if takes_attributes or is_record or "_is_copy" in vars(kind):
        return [kind, *vars(x), *vars(x).values(), *(_items(x) or ())]
    return _items(x)


def _items(x: Any) -> list[Any] | None:
    """What an object holds by virtue of a built-in type, and not as an attribute of its own."""
    kind = type(x)
    if kind is Table or issubclass(kind, np.ndarray):
        array = x.cells if kind is Table else np.asarray(x)
        entries = list(array.flat) if array.dtype == object else [array.tobytes()]
        return [np.array(array.shape).tobytes(), None if kind is Table else x.base, *entries]
    if kind is slice:
        return [x.start, x.stop, x.step]
    if kind is Namespace:  # it fills as names are looked up, and each is noted then
        return None
    if issubclass(kind, dict):
        return [*x, *x.values()]
    if issubclass(kind, list | tuple | set | frozenset | collections.deque):
        return list(x)
    if issubclass(kind, MappingView):
        return list(x.mapping.values())
    if kind is FunctionType:
        return [*(x.__closure__ or ()), x.__defaults__, x.__kwdefaults__]
    if kind is CellType:
        return [] if x == CellType() else [x.cell_contents]  # an empty cell is compared without its contents
    if kind is MethodType:
        return [x.__self__, x.__func__]
    if kind in (BuiltinMethodType, MethodWrapperType):
        return [x.__self__]
    if kind is functools.partial:
        return [x.func, x.args, x.keywords]
    if kind in (property, staticmethod, classmethod):
        return [x.fget, x.fset] if kind is property else [x.__func__]
    if issubclass(kind, type) and "_is_copy" in vars(x):
        named = vars(x).items()
        return [*x.__bases__, *(v for name, v in named if callable(v) or not name.startswith("__"))]
    if issubclass(kind, type) and is_ours(
        x.__module__
    ):  # its methods keep no state, but a claim could add some
        return [v for name, v in vars(x).items() if not (callable(v) or name.startswith("_"))]
    return None
