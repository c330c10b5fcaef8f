"""Running unchanged Python source in exact arithmetic, or not at all.

A `Lifter` copies a function. In the copy, literals are exact numbers, and every name resolves to a copy, to
an entry of the list in `faithful`, or to something that ends the replay when it is used.
"""

import math
from collections.abc import Callable
from fractions import Fraction
from types import CodeType, FunctionType
from typing import Any

import numpy as np
from flint import arb

from theorycheck import validation
from theorycheck.errors import NotExact
from theorycheck.exact import written
from theorycheck.exact.array import ExactArray, WholeArray, exact_array, exact_result, is_rounded
from theorycheck.exact.code import recording, rewritten
from theorycheck.exact.copying import Copier, Namespace
from theorycheck.exact.data import exact_data
from theorycheck.exact.faithful import Unlisted, counterpart
from theorycheck.exact.number import Exact, Whole, replaying, this_replay
from theorycheck.exact.outside import Origin, Outside
from theorycheck.exact.widths import fitted
from theorycheck.mdp.description import Described

_ALREADY_EXACT = (
    "theorycheck.exact",
    "theorycheck.engine",
    "theorycheck.errors",
    "theorycheck.validation",
    "theorycheck.mdp.description",
    "theorycheck.mdp.model",
)
_DEFINITION_STEPS = 100_000  # a larger table is cheaper as balls
_CONSTANTS = {
    math.pi: arb.pi,
    math.e: arb.const_e,
    math.tau: lambda: 2 * arb.pi(),
    np.euler_gamma: arb.const_euler,
}
_LIBRARY_CONSTANTS = (math.pi, math.e, math.tau, np.pi, np.e, np.euler_gamma)


def lift(function: Callable[..., Any]) -> Callable[..., Any]:
    """The same function, computing exactly. It raises `NotExact` where it cannot."""
    return Lifter(Outside()).start(function)


def _taking_reals(validate: Callable[..., Any]) -> Callable[..., Any]:
    """Validation would turn integers into floats."""

    def call(x: Any, *args: Any, **options: Any) -> Any:
        whole = np.asarray(x).dtype.kind in "iub" and not isinstance(x, bool)
        return validate(exact_array(x) if whole else x, *args, **options)

    return call


_VALIDATORS = {
    validate: _taking_reals(validate)
    for validate in (
        validation.as_real,
        validation.as_discount,
        validation.as_numbers,
        validation.as_array,
        validation.as_distributions,
    )
}


class Lifter(Copier):
    """Copies for one exact replay. ``outside`` reads the floats whose source is not to be had."""

    def __init__(self, outside: Outside) -> None:
        super().__init__()
        self.outside = outside
        self._defining: set[tuple[int, str]] = set()

    def follows(self, module: str, file: str | None) -> bool:
        if module.partition(".")[0] == "theorycheck":
            return not module.startswith(_ALREADY_EXACT)
        return super().follows(module, file)

    def code(self, code: CodeType, ours: bool) -> CodeType:
        origin = Origin(f"a number written in {code.co_name}", stated=ours, ours=ours)
        return rewritten(code, "exact" if ours else "checked", lambda constant: self.copy(constant, origin))

    def data(self, x: Any, origin: Origin) -> Any:
        if type(x) in (ExactArray, WholeArray) or getattr(x, "exact", False):
            return x
        if isinstance(x, np.ndarray) and type(x) not in (np.ndarray, np.memmap):  # a mask or a matrix's `*`
            return Unlisted(f"{origin.name}, a {type(x).__name__},")
        if isinstance(x, Described):
            if self.outside.as_data:
                return exact_data(x)
            return x.trusted(
                **{name: self.copy(part, origin) for name, part in vars(x).items()} | {"exact": True}
            )
        if isinstance(x, Fraction):
            return Exact(x)
        if any(x is constant for constant in _LIBRARY_CONSTANTS):
            return Exact(_CONSTANTS[x]())
        array = np.asarray(x)
        if array.dtype.kind == "f":
            return (
                x if origin.ours and array.ndim == 0 and not np.isfinite(x) else self.outside.read(x, origin)
            )
        if origin.ours:
            return x
        if array.dtype.kind in "iu":
            if abs(array.astype(float)).max(initial=0) < 2**53:
                return fitted(exact_result(array.astype(np.int64)), array.dtype.type)
            this_replay.met.overflow = True  # it may have wrapped, and so may what floats make of it
        if array.dtype.kind in "bU" and type(x) in (np.ndarray, np.bool_):
            return exact_result(array.copy())
        return Unlisted(origin.name)

    def foreign(self, x: Any, origin: Origin) -> Any:
        if isinstance(x, FunctionType) and hasattr(x, "in_replay"):
            return x.in_replay
        if origin.ours and (
            x in (np.uint64, np.int64, np.int32, np.uint32) if isinstance(x, type) else False
        ):
            return x
        if (listed := counterpart(x)) is not None:
            return listed
        if isinstance(x, FunctionType) and x in _VALIDATORS:
            return _VALIDATORS[x]
        home = x.__module__ if isinstance(x, type | FunctionType) else type(x).__module__
        if origin.ours or isinstance(x, Exact | Whole) or str(home).startswith(_ALREADY_EXACT):
            return x
        return self.remember(x, Unlisted(origin.name))

    def named(self, namespace: Namespace, name: str) -> Any:
        value, file = namespace.source[name], namespace.source.get("__file__") or ""
        if namespace.ours or self.has_copied(value) or not _may_be_rounded(value):
            return super().named(namespace, name)
        found = self._recomputed(namespace, name, value, written.definition(file, name))
        return super().named(namespace, name) if found is None else found

    def default(self, function: FunctionType, name: str, value: Any) -> Any:
        namespace = self.namespace(function.__globals__)
        if namespace.ours or not _may_be_rounded(value):
            return super().default(function, name, value)
        found = self._recomputed(namespace, name, value, written.default(function.__code__, name))
        return super().default(function, name, value) if found is None else found

    def _recomputed(self, namespace: Namespace, name: str, value: Any, code: CodeType | None) -> Any:
        """``value`` from the code that made it, if that replays and still gives ``value`` in floats."""
        if code is None or this_replay.blurred or (key := (id(code), name)) in self._defining:
            return None
        self._defining.add(key)
        definition = FunctionType(code, namespace.source)
        try:
            with replaying(_DEFINITION_STEPS), recording() as exact_branches:
                exact = self.copy(definition, Origin(name))()
            with recording() as branches:
                again = Copier().start(definition)()
        except (NotExact, Exception):
            return None
        finally:
            self._defining.remove(key)
        if branches != exact_branches or not _same(value, again):
            return None
        return exact if isinstance(value, float) else self.remember(value, exact)


def _may_be_rounded(x: Any, depth: int = 4) -> bool:
    """Whether a value is, or holds, a float or a machine integer."""
    if isinstance(x, np.ndarray | np.integer) or is_rounded(x):
        return True
    if isinstance(x, dict):
        parts = [*x, *x.values()]
    elif isinstance(x, tuple | list | set | frozenset):
        parts = list(x)
    elif isinstance(x, FunctionType):
        parts = [cell.cell_contents for cell in x.__closure__ or () if "empty" not in repr(cell)]
    else:
        parts = [] if isinstance(x, type | type(math)) else list(getattr(x, "__dict__", {}).values())
    return depth > 0 and any(_may_be_rounded(part, depth - 1) for part in parts)


def _same(x: Any, y: Any, depth: int = 8) -> bool:
    """Whether ``y``, made by copies of the code, holds the very numbers of ``x``."""
    if isinstance(x, np.ndarray):
        return isinstance(y, np.ndarray) and x.dtype == y.dtype and np.array_equal(x, y, x.dtype.kind == "f")
    if depth == 0 or type(x).__name__ != type(y).__name__:
        return False
    if isinstance(x, dict):
        return _same(list(x.items()), list(y.items()), depth - 1)
    if isinstance(x, tuple | list):
        return len(x) == len(y) and all(_same(a, b, depth - 1) for a, b in zip(x, y, strict=True))
    if isinstance(x, FunctionType):
        mine, again = ([cell.cell_contents for cell in f.__closure__ or ()] for f in (x, y))
        return x.__code__.co_firstlineno == y.__code__.co_firstlineno and _same(mine, again, depth - 1)
    return _same(vars(x), vars(y), depth - 1) if hasattr(x, "__dict__") else bool(x == y)
