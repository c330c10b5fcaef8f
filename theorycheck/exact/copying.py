"""Copying a function, with everything that it can reach, so that the copy can be read another way.

A `Copier` itself leaves the arithmetic in floats, and only records the branches of the user's code.
"""

import abc
import builtins
import collections
import contextlib
import enum
import functools
import sys
import sysconfig
from fractions import Fraction
from pathlib import Path
from types import CellType, CodeType, FunctionType, MemberDescriptorType, MethodType, ModuleType
from types import SimpleNamespace as Bag
from typing import Any

import numpy as np

from theorycheck.errors import Undecided
from theorycheck.exact.code import rewritten
from theorycheck.exact.outside import Origin
from theorycheck.mdp.description import Described

_PLAIN = (type(None), bool, int, str, bytes, range, type(...))
_DATA = (float, Fraction, np.number, np.bool_, np.ndarray, Described)
_MAPPINGS = (dict, collections.defaultdict, collections.OrderedDict, collections.Counter)
_CACHED = type(functools.cache(print))
_CLASS_MACHINERY = ("__dict__", "__weakref__", "__slots__", "_abc_impl")


def is_immutable(cls: type) -> bool:
    """Whether a class cannot be changed, as one that is written in C cannot."""
    return bool(cls.__flags__ & 256)  # Py_TPFLAGS_IMMUTABLETYPE


def is_ours(module: str) -> bool:
    """Whether a module is this package's own. The catalogue and lessons are read as any user's claims are."""
    declares = module.startswith(("theorycheck.claims", "theorycheck.lessons"))
    return module.partition(".")[0] == "theorycheck" and not declares


@functools.cache
def _is_installed(file: str) -> bool:
    standard = file.startswith(("<frozen", sysconfig.get_path("stdlib")))
    return standard or bool({"site-packages", "dist-packages"} & set(Path(file).parts))


class Namespace(dict[str, Any]):
    """A module's globals, and the builtins, each copied when it is first looked up."""

    def __init__(self, source: dict[str, Any], copier: "Copier") -> None:
        self.source, self.copier, self.ours = source, copier, is_ours(source.get("__name__") or "")

        def copied_import(*args: Any) -> Any:
            return copier.copy(
                builtins.__import__(args[0], source, *args[2:]), Origin(args[0], ours=self.ours)
            )

        self.update(__builtins__=self, __import__=copied_import, __build_class__=builtins.__build_class__)
        self.update(__name__=source.get("__name__"), print=lambda *_, **__: None)
        if "print" in source:
            del self["print"]

    def __missing__(self, name: str) -> Any:
        if name in self.source:
            return self.setdefault(name, self.copier.named(self, name))
        return self.setdefault(name, self.copier.copy(vars(builtins)[name], Origin(name, ours=self.ours)))


class _Module:
    def __init__(self, module: ModuleType, copier: "Copier", ours: bool) -> None:
        self.__source = module, copier, ours

    def __getattr__(self, name: str) -> Any:
        module, copier, ours = self.__source
        value = getattr(module, name)
        if name in vars(module) and copier.follows(module.__name__, getattr(module, "__file__", "<frozen")):
            value = copier.namespace(vars(module))[name]
        else:
            value = copier.copy(value, Origin(f"{module.__name__}.{name}", ours=ours))
        return vars(self).setdefault(name, value)


class Copier:
    """One replay's copies. Nothing outlives it, so the originals are never changed and never go stale."""

    def __init__(self) -> None:
        self._copies: dict[int, tuple[Any, Any]] = {}
        self._namespaces: dict[int, Namespace] = {}
        self._home = ""

    def start(self, function: Any) -> Any:
        """The copy of the function to be replayed. Its own package is followed, even if it is installed."""
        inner = function
        while isinstance(inner, functools.partial):
            inner = getattr(inner, "__wrapped__", inner.func)
        if isinstance(inner, FunctionType) and inner.__module__ in sys.modules:
            self._home = inner.__module__.partition(".")[0]
        if self._home in ("numpy", "scipy", *sys.stdlib_module_names):
            self._home = ""
        return self.copy(function, Origin("a keyword", stated=True))

    def stated(self, values: dict[str, Any]) -> dict[str, Any]:
        """The copies of values that are part of a claim's statement, by name."""
        return {name: self.copy(value, Origin(name, stated=True)) for name, value in values.items()}

    def follows(self, module: str, file: str | None) -> bool:
        """Whether the code of a module is copied."""
        if module.partition(".")[0] == "theorycheck":
            return not is_ours(module)
        return module.partition(".")[0] == self._home != "" or not _is_installed(file or "<frozen")

    def code(self, code: CodeType, ours: bool) -> CodeType:
        """The code of a copied function."""
        return rewritten(code, "branches", lambda constant: constant)

    def data(self, x: Any, origin: Origin) -> Any:
        """The copy of a number, an array or a model."""
        return x.copy() if isinstance(x, np.ndarray) else x

    def foreign(self, x: Any, origin: Origin) -> Any:
        """What stands for something that is not copied, such as a library's function."""
        return x

    def named(self, namespace: Namespace, name: str) -> Any:
        """The copy of a module's global."""
        return self.copy(namespace.source[name], Origin(name, stated=namespace.ours, ours=namespace.ours))

    def default(self, function: FunctionType, name: str, value: Any) -> Any:
        """The copy of the default of one of a function's arguments."""
        ours = self.namespace(function.__globals__).ours
        return self.copy(value, Origin(name, stated=ours, ours=ours))

    def namespace(self, source: dict[str, Any]) -> Namespace:
        if id(source) not in self._namespaces:
            self._namespaces[id(source)] = Namespace(source, self)
        return self._namespaces[id(source)]

    def remember(self, x: Any, copy: Any) -> Any:
        """Let ``copy`` stand for ``x``, which is kept alive so that its id is not used again."""
        self._copies[id(x)] = x, copy
        return copy

    def has_copied(self, x: Any) -> bool:
        return id(x) in self._copies

    def copy(self, x: Any, origin: Origin) -> Any:
        """The counterpart of anything."""
        if type(x) in _PLAIN:
            return x
        if id(x) in self._copies:
            return self._copies[id(x)][1]
        if isinstance(x, float):  # equal constants may be one object, with different origins
            return self.data(x, origin)
        if isinstance(x, _DATA):
            return self.remember(x, self.data(x, origin))
        if isinstance(x, ModuleType):
            return _Module(x, self, origin.ours)
        if type(x) in (tuple, set, frozenset):
            return self.remember(x, type(x)(self.copy(item, origin) for item in x))
        if type(x) in (list, collections.deque, *_MAPPINGS):
            return self._container(x, origin)
        if isinstance(x, FunctionType):
            return self._function(x, origin)
        if isinstance(x, type):
            return self._class(x, origin)
        wrapper = self._wrapper(x, origin)
        return self._instance(x, origin) if wrapper is None else wrapper

    def _container(self, x: Any, origin: Origin) -> Any:
        copy = self.remember(x, x.copy())
        copy.clear()
        if type(x) is collections.defaultdict:
            copy.default_factory = self.copy(x.default_factory, origin)
        if type(x) in _MAPPINGS:
            for key, value in x.items():  # a key is found by its digits, so it is what they say
                copy[self.copy(key, origin._replace(stated=True))] = self.copy(value, origin)
        else:
            copy.extend(self.copy(item, origin) for item in x)
        return copy

    def _wrapper(self, x: Any, origin: Origin) -> Any:
        """The copy of one of the usual wrappers of a function, or None for anything else."""
        copy, kind = functools.partial(self.copy, origin=origin), type(x)
        if kind is functools.partial:
            keywords = {
                name: self.copy(value, origin._replace(name=name)) for name, value in x.keywords.items()
            }
            return functools.partial(copy(x.func), *copy(x.args), **keywords)
        if kind is MethodType:
            owner = copy(x.__self__)
            return (
                MethodType(copy(x.__func__), owner)
                if self._is_followed(x.__func__)
                else getattr(owner, x.__name__)
            )
        if kind in (staticmethod, classmethod):
            return kind(copy(x.__func__))
        if kind is property:
            return property(copy(x.fget), copy(x.fset))
        if kind is functools.cached_property:
            return functools.cached_property(copy(x.func))
        if kind is np.vectorize and not (x.signature or x.excluded or x.otypes):
            return copy(np.vectorize)(copy(x.pyfunc))
        if kind is _CACHED and self._is_followed(x.__wrapped__):
            return self.remember(x, _cached(lambda *args, **options: copy(x.__wrapped__)(*args, **options)))
        if kind.__module__ == "numba.core.registry" and self._is_followed(x.py_func):
            return copy(x.py_func)
        if kind.__module__.startswith("theorycheck.engine") and hasattr(x, "__wrapped__"):  # another claim
            return self.copy(x.__wrapped__, origin._replace(stated=True))
        return None

    def _is_followed(self, function: Any) -> bool:
        if not isinstance(function, FunctionType):
            return False
        return self.follows(function.__globals__.get("__name__") or "", function.__code__.co_filename)

    def _function(self, function: FunctionType, origin: Origin) -> Any:
        if isinstance(function.__globals__, Namespace):  # a copy already
            return function
        if hasattr(function, "in_replay") or not self._is_followed(function):
            return self.foreign(function, origin)
        code, namespace = function.__code__, self.namespace(function.__globals__)
        cells = tuple(CellType() for _ in code.co_freevars)
        copy = FunctionType(self.code(code, namespace.ours), namespace, closure=cells)
        self.remember(function, copy)  # before the cells, which may refer to the function itself
        defaults, keywords = function.__defaults__ or (), function.__kwdefaults__ or {}
        names = code.co_varnames[code.co_argcount - len(defaults) : code.co_argcount]
        copy.__defaults__ = tuple(self.default(function, *pair) for pair in zip(names, defaults, strict=True))
        copy.__kwdefaults__ = {name: self.default(function, name, value) for name, value in keywords.items()}
        for name, cell, original in zip(code.co_freevars, cells, function.__closure__ or (), strict=True):
            with contextlib.suppress(ValueError):  # a variable that is not yet assigned
                cell.cell_contents = self.copy(original.cell_contents, Origin(name, ours=namespace.ours))
        return copy

    def _is_written(self, cls: type) -> bool:
        """Whether a class is a plain one of the user's, or of ours."""
        if type(cls) not in (type, abc.ABCMeta) or issubclass(cls, BaseException) or is_immutable(cls):
            return False
        return self.follows(
            cls.__module__, getattr(sys.modules.get(cls.__module__), "__file__", None) or "user"
        )

    def _class(self, cls: type, origin: Origin) -> Any:
        if "_is_copy" in vars(cls):
            return cls
        if not self._is_written(cls):
            return self.foreign(cls, origin)
        ours = is_ours(cls.__module__)
        bases = tuple(self.copy(base, Origin(base.__name__, ours=ours)) for base in cls.__bases__)
        if self.has_copied(cls):  # a base's code has named it
            return self.copy(cls, origin)
        if not all(isinstance(base, type) for base in bases):
            return self.foreign(cls, origin)
        copy = self.remember(cls, type(cls)(cls.__name__, bases, {"_is_copy": True}))
        for name, member in vars(cls).items():
            if name not in _CLASS_MACHINERY and not isinstance(member, MemberDescriptorType):
                setattr(copy, name, self._member(cls, name, member, Origin(name, stated=ours, ours=ours)))
                if isinstance(member, functools.cached_property):
                    vars(copy)[name].attrname = name
        return copy

    def _member(self, cls: type, name: str, member: Any, origin: Origin) -> Any:
        """What `dataclass` and `namedtuple` put in a class does no arithmetic, and is kept."""
        function = getattr(member, "__func__", member)
        if hasattr(cls, "_fields") and name == "__new__":
            defaults = self.copy(function.__defaults__, origin)
            return staticmethod(FunctionType(function.__code__, function.__globals__, name, defaults))
        if name.startswith("_") and isinstance(function, FunctionType) and not self._is_followed(function):
            return member
        if (name.startswith("__") and not callable(function)) or type(member).__name__ == "_tuplegetter":
            return member
        return self.copy(member, origin)

    def _instance(self, x: Any, origin: Origin) -> Any:
        kind: Any = type(x)
        if "_is_copy" in vars(kind) or (isinstance(x, enum.Enum) and type(x.value) in _PLAIN):
            return x
        cls = kind if kind is Bag else self._class(kind, origin) if self._is_written(kind) else None
        if not isinstance(cls, type) or isinstance(x, dict | list | set | int | str):
            return self.foreign(x, origin)
        if isinstance(x, tuple):
            return self.remember(x, tuple.__new__(cls, [self.copy(item, origin) for item in x]))
        copy = self.remember(x, Bag() if kind is Bag else object.__new__(cls))
        state: Any = object.__getstate__(x) or {}
        for part in state if isinstance(state, tuple) else [state]:  # the second part holds the slots
            for name, value in (part or {}).items():
                vars(copy)[name] = self.copy(value, origin._replace(name=f"{origin.name}.{name}"))
        return copy


def _cached(function: Any) -> Any:
    """An empty cache in place of the original's, which holds floats. A ball cannot be looked up."""
    remembering = functools.cache(function)

    def call(*args: Any, **options: Any) -> Any:
        try:
            hash((args, *options.values()))
        except Undecided:
            return function(*args, **options)
        return remembering(*args, **options)

    return call
