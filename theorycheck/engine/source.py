"""A claim as source that stands alone, with the imports, constants, helpers and classes that it uses."""

import ast
import builtins
import collections
import dataclasses
import functools
import inspect
import sys
from collections.abc import Iterable, Mapping
from types import FunctionType, ModuleType
from typing import Any

from theorycheck.engine.cases import is_constant
from theorycheck.engine.claims import Claim
from theorycheck.engine.definitions import class_tree, function_tree, global_names
from theorycheck.engine.literals import literal
from theorycheck.mdp.description import MAPPED, SOURCE, Fields, Mapped, files_of
from theorycheck.spaces.space import Space


def standalone(claim: Claim) -> str:
    """Statements that stand in for the claim, or "" if its source cannot be gathered.

    They define its function as ``lemma``, and ``spaces_at(inputs)``: spaces that hold just that case, given
    as `plain` values. A constructor thus runs within the exact replay, as it does in the claim itself.
    """
    try:
        script = _Script(claim.function.__globals__, claim.code.co_filename)
        lemma = script.expression(claim.__wrapped__)
        spaces = [
            f"        {name!r}: {script.space(space, f'inputs[{name!r}]')},\n"
            for name, space in claim.spaces.items()
        ]
    except (AttributeError, OSError, RecursionError, SyntaxError, TypeError, ValueError):
        return ""
    texts = [text for _, text in script.found.values() if text]
    imports = {"import numpy as np", "import theorycheck as tc"}
    imports |= {text for text in texts if text.startswith(("import ", "from "))}
    ending = [f"lemma = {lemma}", f"def spaces_at(inputs):\n    return {{\n{''.join(spaces)}    }}"]
    return "\n\n\n".join(["\n".join(sorted(imports)), *(t for t in texts if t not in imports), *ending])


def plain(value: Any) -> Any:
    """A decoded input with a dictionary for each record, and for each mapped value what it is made from."""
    if isinstance(value, Mapped):
        return plain(value.made_from)
    return {name: plain(x) for name, x in vars(value).items()} if isinstance(value, Fields) else value


class _Script:
    """Gathers statements from ``home``, the globals of the claim's ``file``. All else is imported."""

    def __init__(self, home: dict[str, Any], file: str) -> None:
        self.home, self.file = home, file
        self.found: dict[str, tuple[Any, str]] = {}  # each name's value and statement, in the order to write

    def space(self, space: Space, value: str) -> str:
        """An expression for the space that holds only the case in the expression ``value``."""
        if space.recipe is None:
            if is_constant(space.constant):
                value = self.expression(space.constant)
            return f"tc.spaces.fixed({value})"
        constructor, fields = self.expression(space.recipe.constructor), space.recipe.fields
        if space.recipe.tag == MAPPED:
            return f"{self.space(fields[SOURCE], value)}.map({constructor})"
        parts = (f"{name}={self.space(part, f'{value}[{name!r}]')}" for name, part in fields.items())
        return f"tc.spaces.records({', '.join([constructor, *parts])})"

    def expression(self, value: Any) -> str:
        """An expression for any value. What it names is gathered."""
        return literal(value, self._object)

    def _object(self, value: Any) -> str:
        if isinstance(value, functools.partial):
            self.bind("functools", functools)
            return self._call("functools.partial", [value.func, *value.args], value.keywords)
        if callable(value) and (name := getattr(value, "__name__", "")):
            if name == "<lambda>":
                known = [key for key, (other, _) in self.found.items() if other is value]
                name = known[0] if known else f"function_{len(self.found)}"
            elif (module := getattr(value, "__module__", None)) not in (
                self.home.get("__name__"),
                "builtins",
            ):
                name = f"{str(module).partition('.')[0]}_{name}"  # NumPy's max must not hide Python's
            self.bind(name, value)
            return name
        if isinstance(value, tuple) and hasattr(value, "_fields"):
            return self._call(self.expression(type(value)), value, {})
        if _is_its_fields(value):
            fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
            return self._call(self.expression(type(value)), [], fields)
        raise ValueError(f"a {type(value).__name__} cannot be written out")

    def _call(self, function: str, args: Iterable[Any], keywords: Mapping[str, Any]) -> str:
        named = (f"{name}={self.expression(value)}" for name, value in keywords.items())
        return f"{function}({', '.join([*map(self.expression, args), *named])})"

    def bind(self, name: str, value: Any) -> None:
        """Add the statement that binds ``name``, after those that it needs."""
        if name in self.found:
            if self.found[name][0] is not value:
                raise ValueError(f"{name} has two meanings")
            return
        self.found[name] = value, ""
        if vars(builtins).get(name, self) is not value:
            text = self._statement(name, value)
            self.found[name] = self.found.pop(name)[0], text

    def _statement(self, name: str, value: Any) -> str:
        function = inspect.unwrap(value) if callable(value) and not isinstance(value, Claim) else value
        module, own = getattr(value, "__module__", ""), getattr(value, "__name__", "")
        alias = "" if name == own else f" as {name}"
        if isinstance(value, ModuleType):
            return f"import {own}{alias}"
        if isinstance(function, FunctionType) and function.__globals__ is self.home:
            scope = {**self.home, **inspect.getclosurevars(function).nonlocals}
            self._bind_all(global_names(function.__code__), scope)
            return ast.unparse(function_tree(function, name, self.expression))
        if isinstance(value, type) and module == self.home.get("__name__"):
            return self._class(value) if name == own else f"{name} = {self.expression(value)}"
        if callable(value) and getattr(sys.modules.get(module), own, None) is value:
            return f"from {module} import {own}{alias}"
        if callable(value) and own:  # `expression` would only name it again
            raise ValueError(f"{own} can be neither imported nor written out")
        return f"{name} = {self.expression(value)}"

    def _class(self, cls: Any) -> str:
        if _is_bare_tuple(cls):  # it may have been made by a call, and then has no definition
            arguments = [cls.__name__, cls._fields]
            options = {"defaults": list(cls._field_defaults.values())} if cls._field_defaults else {}
            self.bind("collections", collections)
            return f"{cls.__name__} = {self._call('collections.namedtuple', arguments, options)}"
        tree, around = class_tree(cls, {self.file, *files_of(cls)})
        known = {base.__name__: base for base in cls.__bases__}
        for member in vars(cls).values():
            method = getattr(member, "fget", None) or getattr(member, "__func__", member)
            if isinstance(method, FunctionType) and method.__code__.co_filename == self.file:
                known |= inspect.getclosurevars(method).nonlocals
        text = ast.unparse(tree)
        names = list(global_names(compile(text, "<class>", "exec", dont_inherit=True)))
        scope = {name: value for name, value in self.home.items() if name not in around} | known
        if unknown := set(names) - scope.keys() - vars(builtins).keys():
            raise ValueError(f"{min(unknown)} was local to the function that made {cls.__name__}")
        self._bind_all(names, scope)
        unwritten = [value for value, text in self.found.values() if not text]
        if any(
            base is value and base.__module__ != "builtins" for base in cls.__bases__ for value in unwritten
        ):
            raise ValueError(f"{cls.__name__} is needed by its own base")
        return text

    def _bind_all(self, names: Iterable[str], scope: Mapping[str, Any]) -> None:
        for name in dict.fromkeys(names):
            if name in scope or name in vars(builtins):
                self.bind(name, scope[name] if name in scope else vars(builtins)[name])


def _is_bare_tuple(cls: Any) -> bool:
    """Whether a class is a named tuple with nothing added to it."""
    if cls.__bases__ != (tuple,) or not hasattr(cls, "_fields"):
        return False
    made: Any = collections.namedtuple
    usual = {*vars(made("Bare", cls._fields, rename=True)), "__annotations__", "__orig_bases__"}
    return vars(cls).keys() <= usual and not files_of(cls)


def _is_its_fields(value: Any) -> bool:
    """Whether a value is of a dataclass whose constructor does nothing but keep its fields."""
    if not dataclasses.is_dataclass(value) or hasattr(value, "__post_init__"):
        return False
    is_generated = type(value).__init__.__code__.co_filename == "<string>"
    return is_generated and all(field.init for field in dataclasses.fields(value))
