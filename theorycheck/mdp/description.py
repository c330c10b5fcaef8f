"""How an input describes itself: named fields with their axes, and a constructor.

Storing, printing, exact replay and export read a `Description`, and never ask which class they hold.
"""

import dataclasses
import enum
import functools
import inspect
import os
import sysconfig
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path
from types import FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any, ClassVar, Self

import numpy as np

from theorycheck.errors import InputError
from theorycheck.validation import is_exact

Axes = tuple[str | int, ...]

RECORD, MAPPED = "record", "mapped"
SOURCE = "made_from"
"""The one field of a mapped input."""

# Python's own library, installed packages and this one. They write methods for a user's class, or are tools.
_LIBRARIES = tuple(
    f"{folder}{os.sep}"
    for folder in (
        Path(dataclasses.__file__).parent,
        sysconfig.get_path("purelib"),
        Path(__file__).parents[1],
    )
)


@dataclass(frozen=True, eq=False)
class Description:
    """An input before it is made. A field is a value, or the description of another input.

    ``tag`` names the kind in a stored file. ``axes`` names the axes of the fields that are arrays, counted
    from the last, and ``laws`` lists those whose last axis holds distributions.
    """

    tag: str
    constructor: Callable[..., Any]
    fields: Mapping[str, Any]
    axes: Mapping[str, Axes] = field(default_factory=dict)
    laws: tuple[str, ...] = ()

    def with_fields(self, fields: Mapping[str, Any]) -> Self:
        return dataclasses.replace(self, fields=fields)

    def call(self, constructor: Callable[..., Any], fields: Mapping[str, Any]) -> Any:
        """``constructor`` on these fields, passed as this kind takes them."""
        return constructor(fields[SOURCE]) if self.tag == MAPPED else constructor(**fields)

    @property
    def sizes(self) -> dict[str, int]:
        """The length of each named axis. A field that is named after an axis gives its length."""
        sizes: dict[str | int, Any] = {}
        for name, axes in self.axes.items():
            if name in self.fields:
                sizes.update(zip(axes[::-1], np.shape(self.fields[name])[::-1], strict=False))
                sizes.update({axis: self.fields[str(axis)] for axis in axes if axis in self.fields})
        return {axis: int(n) for axis, n in sizes.items() if isinstance(axis, str)}

    def __repr__(self) -> str:
        fields = (
            repr(value) if self.tag == MAPPED else f"{name}={value!r}" for name, value in self.fields.items()
        )
        return f"{name_of(self.constructor)}({', '.join(fields)})"


class Described:
    """A value of this package's that carries its own description, and whose numbers may be ``exact``."""

    TAG: ClassVar[str]
    AXES: ClassVar[Mapping[str, Axes]]
    LAWS: ClassVar[tuple[str, ...]]
    exact: bool

    def description(self) -> Description:
        """The fields that make this value again. Those that are None are left out."""
        raise NotImplementedError

    @classmethod
    def _described(cls, **fields: Any) -> Description:
        given = {name: value for name, value in fields.items() if value is not None}
        return Description(cls.TAG, cls, given, cls.AXES, cls.LAWS)

    @classmethod
    def trusted(cls, **attributes: Any) -> Self:
        """A value from all of its attributes, with no copy and no validation."""
        value = object.__new__(cls)
        value.__dict__.update(attributes)
        return value


class Fields(SimpleNamespace):
    """A stored record without its class, which a file never chooses. Its fields are its attributes."""


class Mapped(SimpleNamespace):
    """A stored mapped input without its function: ``made_from``, and ``value`` where that was stored."""


class Inputs(dict[str, Any]):
    """A case's inputs. One that cannot be read back from its value remembers what it was made from."""

    def __init__(self, values: Mapping[str, Any], stored: Mapping[str, Any]) -> None:
        super().__init__(values)
        self._origins = {name: (values[name], source) for name, source in stored.items()}

    def sources(self) -> dict[str, Any]:
        """The inputs in the form that their spaces take. One that has been replaced is as it was given."""
        kept = {name: source for name, (value, source) in self._origins.items() if self.get(name) is value}
        return {**self, **kept}


@dataclass(frozen=True)
class Named:
    """A function, or another constant that its ``text`` identifies."""

    text: str


def describe(value: Any) -> Any:
    """Any value as a tree of descriptions, down to numbers, texts, arrays, models and `Named` constants.

    Raises `InputError` for an object whose contents cannot be seen.
    """
    try:
        return _describe(value)
    except RecursionError:
        raise InputError(f"a {type(value).__name__} that holds itself cannot be stored") from None


def _describe(value: Any) -> Any:
    if isinstance(value, Description):
        return value.with_fields({name: _describe(part) for name, part in value.fields.items()})
    if value is None or isinstance(value, Described | str | int | float | Fraction) or is_exact(value):
        return value
    if isinstance(value, enum.Enum | complex | bytes | range | slice | set | frozenset):
        return Named(str(value))
    if isinstance(value, ModuleType | functools.partial) or (callable(value) and hasattr(value, "__name__")):
        return Named(name_of(value))
    if isinstance(value, np.ndarray | np.generic):
        return value if value.dtype.kind in "fiub" else _describe(value.tolist())
    if isinstance(value, Mapping):
        fields: Any = {key if isinstance(key, str) else repr(key): part for key, part in value.items()}
    elif isinstance(value, list | tuple) and not hasattr(value, "_fields"):
        if (table := _as_table(value)) is not None:
            return table
        fields = {str(i): part for i, part in enumerate(value)}
    elif (fields := _attributes(value)) is None:
        raise InputError(f"a {type(value).__name__} cannot be stored, because its contents cannot be seen")
    return _describe(Description(RECORD, type(value), fields))


def _as_table(items: Any) -> np.ndarray | None:
    try:
        table = np.asarray(items)
    except ValueError:  # ragged
        return None
    return table if table.dtype.kind in "fiub" else None


def made(x: Any, read: Callable[[Any], Any] = lambda constructor: constructor) -> Any:
    """The value that ``x`` describes, or ``x`` itself. ``read`` gives what to call for each constructor."""
    if not isinstance(x, Description):
        return x.copy() if isinstance(x, np.ndarray) else x  # a constructor may write into it
    return x.call(read(x.constructor), {name: made(part, read) for name, part in x.fields.items()})


def leaves(x: Any) -> Iterator[Any]:
    """The values that a description is made of, at any depth."""
    if isinstance(x, Description):
        for part in x.fields.values():
            yield from leaves(part)
    else:
        yield x


def _attributes(value: Any) -> dict[str, Any] | None:
    """What an object holds, by name, or None if it keeps that where Python cannot see it."""
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return dict(zip(value._fields, value, strict=True))
    if not (hasattr(value, "__dict__") or hasattr(value, "__slots__")):
        return None
    state: Any = object.__getstate__(value)
    parts = state if isinstance(state, tuple) else [state]  # the second part holds the slots
    return {name: x for part in parts for name, x in (part or {}).items()}


def files_of(constructor: Any) -> set[str]:
    """Where a user's constructor is written: a function's file, or those of a class's methods."""
    inner = getattr(constructor, "func", constructor)
    classes = (inner if isinstance(inner, type) else type(inner)).__mro__
    members = [inner, *(member for cls in classes for member in vars(cls).values())]
    files = {f.__code__.co_filename for f in map(_undecorated, members) if isinstance(f, FunctionType)}
    return {file for file in files if file != "<string>" and not file.startswith(_LIBRARIES)}


def _undecorated(member: Any) -> Any:
    """The function under a property, a bound method or a decorator."""
    if isinstance(member, property):
        member = member.fget
    elif isinstance(member, functools.cached_property):
        member = member.func
    elif isinstance(member, MethodType | classmethod):
        member = member.__func__
    return inspect.unwrap(member) if callable(member) else member


def name_of(constructor: Any) -> str:
    """What to call a class or a function in a report."""
    inner = getattr(constructor, "func", constructor)  # of a partial application
    name = str(getattr(inner, "__name__", type(inner).__name__))
    return name.replace("<lambda>", "lambda")
