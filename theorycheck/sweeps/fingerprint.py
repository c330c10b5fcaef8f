"""Telling whether a user's function is still the one that a checkpoint was made with."""

import functools
import hashlib
import inspect
import pickle
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from theorycheck.sweeps.neighbours import neighbours


def fingerprint(function: Any) -> str:
    """A digest of a callable's code and of the values, functions and classes that it names.

    It is the same in every process, and ignores comments. A file beside the callable's counts by its text,
    and code from anywhere else by its name alone.
    """
    inner = getattr(function, "func", function)
    home, seen = getattr(inner, "__module__", None), set()
    unread = {name: module for name, module in neighbours(function).items() if name != home}
    texts: dict[str, str] = {}

    def read(x: Any) -> None:
        """Take in the neighbouring file that ``x`` comes from, if any, and those that it uses."""
        is_code = inspect.isfunction(x) or inspect.isclass(x)
        name = x.__name__ if inspect.ismodule(x) else x.__module__ if is_code else type(x).__module__
        if (module := unread.pop(name, None)) is not None:
            texts[name] = hashlib.sha256(Path(str(module.__file__)).read_bytes()).hexdigest()
            for value in list(vars(module).values()):
                read(value)

    def describe(x: Any) -> Any:
        read(x)
        if inspect.ismodule(x):
            return x.__name__
        if inspect.isfunction(x) or inspect.isclass(x):
            if x.__module__ != home or x in seen:
                return x.__qualname__
            seen.add(x)
        if (parts := _parts(x)) is not None:
            return [describe(part) for part in parts]
        try:
            return hashlib.sha256(pickle.dumps(x, protocol=5)).hexdigest()
        except (pickle.PicklingError, TypeError, AttributeError):
            return type(x).__name__

    def own(x: Any) -> Any:
        """An object of one of the user's classes counts as its class and its state."""
        return (type(x), getattr(x, "__dict__", None)) if not inspect.isroutine(x) else None

    description = describe((function, own(inner)))
    return hashlib.sha256(repr([*description, *sorted(texts.items())]).encode()).hexdigest()[:16]


def _parts(x: Any) -> list[Any] | None:
    """What a piece of code or a container is made of."""
    if inspect.isfunction(x):
        codes = [x.__code__]
        for code in codes:
            codes += filter(inspect.iscode, code.co_consts)
        named = [x.__globals__.get(name) for code in codes for name in code.co_names]
        return [x.__code__, x.__defaults__, x.__kwdefaults__, inspect.getclosurevars(x).nonlocals, named]
    if inspect.iscode(x):
        return [x.co_code, x.co_names, x.co_consts]
    if inspect.isclass(x):
        return [x.__bases__, [v for k, v in vars(x).items() if inspect.isfunction(v) or k[:2] != "__"]]
    if inspect.ismethod(x):
        return [x.__func__, x.__self__]
    if isinstance(x, functools.partial):
        return [x.func, x.args, x.keywords]
    if hasattr(x, "__wrapped__"):
        return [x.__wrapped__]
    if isinstance(x, set | frozenset):  # their order changes from one process to the next
        return sorted(map(repr, x))
    if isinstance(x, Mapping):
        return list(x.items())
    return list(x) if isinstance(x, list | tuple) else None
