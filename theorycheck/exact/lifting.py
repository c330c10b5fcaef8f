"""Running unchanged Python source in exact arithmetic.

`lift` copies a function. In the copy, float literals are exact numbers, and every name that it reaches
(NumPy, ``math``, ``float``, other functions, Numba kernels) resolves to its exact counterpart.
"""

import builtins
import contextlib
import functools
import math
import sys
from collections.abc import Callable
from pathlib import Path
from types import CellType, FunctionType, MethodType, ModuleType
from typing import Any, ClassVar

import numpy as np

from theorycheck.exact.array import ARRAY_FUNCTIONS, apply_ufunc, exact_array, exact_result, guarded
from theorycheck.exact.code import literal
from theorycheck.exact.functions import FUNCTIONS, maximum, minimum
from theorycheck.exact.models import exact_model
from theorycheck.exact.number import Exact
from theorycheck.mdp.model import MDP, FiniteHorizonMDP

_ALREADY_EXACT = (
    "theorycheck.exact",
    "theorycheck.engine",
    "theorycheck.mdp.checks",
    "theorycheck.mdp.model",
)


def lift(function: Callable[..., Any]) -> Callable[..., Any]:
    """The same function, computing exactly. It raises `NotExact` where it cannot."""
    return _Lifter().lift(function)


class _FloatType(type):
    def __instancecheck__(cls, x: object) -> bool:
        return isinstance(x, float | Exact)


class _Float(metaclass=_FloatType):
    """Stands for ``float`` as a conversion, a dtype and a type to test against."""

    dtype: ClassVar = np.dtype(object)

    def __new__(cls, x: Any = 0) -> Any:
        if isinstance(x, str) and not math.isfinite(float(x)):
            return float(x)
        return Exact(x) if isinstance(x, str) else exact_array(x)


def _extreme(builtin: Callable[..., Any], pairwise: Callable[[Exact, Exact], Exact]) -> Callable[..., Any]:
    def function(*args: Any, **options: Any) -> Any:
        items = list(args[0] if len(args) == 1 else args)
        if options or not any(isinstance(x, Exact) for x in items):
            return builtin(items, **options)
        return functools.reduce(pairwise, map(Exact, items))

    return function


def _linspace(start: Any, stop: Any, num: int = 50, endpoint: bool = True) -> Any:
    return start + Exact(stop - start) * np.arange(num) / max(num - endpoint, 1)


def _arange(*bounds: Any, **options: Any) -> Any:
    if not any(isinstance(bound, Exact) for bound in bounds):
        return exact_result(np.arange(*map(int, bounds), **options))
    start, stop, step = (0, *bounds, 1) if len(bounds) == 1 else (*bounds, 1)[:3]
    return start + Exact(step) * np.arange(math.ceil(Exact(stop - start) / step))


def _logsumexp(a: Any, axis: Any = None, b: Any = 1, keepdims: bool = False) -> Any:
    return np.log(np.sum(b * np.exp(exact_array(a)), axis=axis, keepdims=keepdims))


_REPLACED: dict[Any, Any] = {
    float: _Float,
    np.float64: _Float,
    max: _extreme(max, maximum),
    min: _extreme(min, minimum),
    np.finfo: lambda dtype: np.finfo(np.float64 if dtype in (_Float, object) else dtype),
    np.arange: _arange,
    np.linspace: _linspace,
    np.prod: lambda a, *args, **options: np.prod(guarded(a), *args, **options),
    np.mean: lambda a, *args, **options: np.mean(exact_array(a), *args, **options),
    math.fsum: sum,
    math.isclose: lambda a, b, rel_tol=1e-9, abs_tol=0: (
        abs(a - b) <= max(rel_tol * max(abs(a), abs(b)), abs_tol)
    ),
}
_BY_NAME: dict[str, Any] = {
    **ARRAY_FUNCTIONS,
    "logsumexp": _logsumexp,
    "softmax": lambda x, axis=None: np.exp(x - _logsumexp(x, axis, keepdims=True)),
    "log_softmax": lambda x, axis=None: x - _logsumexp(x, axis, keepdims=True),
}


def _library_function(function: Any) -> Any:
    """The exact counterpart of something callable from a library, or the thing itself."""
    name = getattr(function, "__name__", "")
    package = str(getattr(function, "__module__", "")).partition(".")[0]
    if isinstance(function, np.ufunc):  # on integers, np.sqrt(2) would not notice the replay
        if name == "power":
            return lambda base, exponent: (
                guarded(base if np.isscalar(base) else np.asanyarray(base)) ** guarded(exponent)
            )
        real = (function.nin == 1 and name in FUNCTIONS) or name == "divide"
        return functools.partial(apply_ufunc, function, "__call__") if real else function
    if package == "math" and name in FUNCTIONS:
        return lambda *args: FUNCTIONS[name](*map(Exact, args))
    if package in ("numpy", "scipy") and name in _BY_NAME and not isinstance(function, type):
        return _BY_NAME[name]
    if package == "numpy" and not isinstance(function, type):
        make: Any = {"empty": np.zeros, "empty_like": np.zeros_like}.get(name, function)
        return lambda *args, **options: exact_result(make(*args, **options))
    return function


def _is_liftable(function: FunctionType) -> bool:
    """Whether a function is ours or the user's, not a library's."""
    if isinstance(function.__globals__, _Namespace):
        return False
    module = function.__globals__.get("__name__", "")
    if module.partition(".")[0] == "theorycheck":
        return not module.startswith(_ALREADY_EXACT)
    file = function.__code__.co_filename
    installed = {"site-packages", "dist-packages"} & set(Path(file).parts)
    return not (installed or file.startswith(("<frozen", str(Path(functools.__file__).parent))))


def _methods(cls: type) -> dict[str, FunctionType]:
    """The methods that a user wrote in a class."""
    return {
        name: method
        for name, method in vars(cls).items()
        if isinstance(method, FunctionType)
        and method.__code__.co_qualname == f"{cls.__qualname__}.{name}"
        and not cls.__module__.startswith("theorycheck")
        and _is_liftable(method)
    }


class _Namespace(dict[str, Any]):
    """A module's globals, each lifted when it is first looked up."""

    def __init__(self, source: dict[str, Any], lifter: "_Lifter") -> None:
        def lifted_import(*args: Any) -> Any:
            return lifter.lift(builtins.__import__(args[0], source, *args[2:]))

        exact = {name: _REPLACED[getattr(builtins, name)] for name in ("float", "max", "min")}
        self["__builtins__"] = {**vars(builtins), **exact, "__import__": lifted_import}
        self["__name__"] = source.get("__name__")
        self.source, self.lifter = source, lifter

    def __missing__(self, name: str) -> Any:
        return self.setdefault(name, self.lifter.lift(self.source[name]))


class _Module:
    def __init__(self, module: ModuleType, lifter: "_Lifter") -> None:
        self._module, self._lifter = module, lifter

    def __getattr__(self, name: str) -> Any:
        return vars(self).setdefault(name, self._lifter.lift(getattr(self._module, name)))


class _Lifter:
    """One replay's copies. Nothing outlives it, so a global changed later is seen by the next replay."""

    def __init__(self) -> None:
        self._functions: dict[Any, Any] = {}
        self._namespaces: dict[int, _Namespace] = {}

    def lift(self, x: Any) -> Any:
        if isinstance(x, ModuleType):
            return x if x is sys else _Module(x, self)
        if isinstance(x, float):
            return literal(x)
        if type(x) is np.ndarray and x.dtype == np.float64:
            return exact_array(x, Exact.constant)
        if isinstance(x, MDP | FiniteHorizonMDP):
            return exact_model(x)
        if type(x) in (tuple, list):
            return type(x)(map(self.lift, x))
        if type(x) is dict:
            return {key: self.lift(value) for key, value in x.items()}
        return self._callable(x) if callable(x) else x

    def _callable(self, x: Any) -> Any:
        if isinstance(x, functools.partial):
            return functools.partial(self.lift(x.func), *self.lift(x.args), **self.lift(x.keywords))
        if isinstance(x, MethodType):
            return MethodType(self.lift(x.__func__), x.__self__)
        if hasattr(x, "in_replay"):
            return x.in_replay
        if isinstance(x, FunctionType) and _is_liftable(x):
            return self._functions.get(x) or self._copy(x)
        if type(x) is type and x.__bases__ == (object,) and _methods(x):
            return self._subclass(x)
        inner = getattr(x, "__wrapped__", None)  # a Numba kernel, a cached function or another claim
        if isinstance(inner, functools.partial) or (
            isinstance(inner, FunctionType) and not isinstance(x, FunctionType) and _is_liftable(inner)
        ):
            return self.lift(inner)
        with contextlib.suppress(KeyError, TypeError):
            return _REPLACED[x]
        return _library_function(x)

    def _subclass(self, cls: type) -> type:
        if cls not in self._functions:
            self._functions[cls] = exact = type(cls.__name__, (cls,), {})
            for name, method in _methods(cls).items():
                setattr(exact, name, self.lift(method))
        return self._functions[cls]

    def _copy(self, function: FunctionType) -> FunctionType:
        source = function.__globals__
        if id(source) not in self._namespaces:
            self._namespaces[id(source)] = _Namespace(source, self)
        cells = tuple(CellType() for _ in function.__closure__ or ())
        copy = FunctionType(literal(function.__code__), self._namespaces[id(source)], closure=cells)
        self._functions[function] = copy  # before the cells, which may refer to the function itself
        copy.__defaults__, copy.__kwdefaults__ = self.lift((function.__defaults__, function.__kwdefaults__))
        for cell, original in zip(cells, function.__closure__ or (), strict=True):
            with contextlib.suppress(ValueError):  # a variable that is not yet assigned
                cell.cell_contents = self.lift(original.cell_contents)
        return copy
