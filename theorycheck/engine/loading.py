"""Running a user's Python file, to get at its claims or one of its functions."""

import ast
import inspect
import itertools
import os
import runpy
import sys
import traceback
from collections.abc import Iterator
from pathlib import Path
from types import FunctionType
from typing import Any

from theorycheck.engine.claims import Claim, shown
from theorycheck.errors import InputError


def run_file(path: str | os.PathLike[str]) -> dict[str, Any]:
    """The names that a file defines. It can import its neighbours, as a script can."""
    file = Path(path)
    if not file.is_file():
        raise InputError(f"there is no file {file}")
    sys.path.insert(0, str(file.resolve().parent))
    try:
        return runpy.run_path(
            str(file.resolve()), run_name=file.stem if file.stem not in sys.modules else None
        )
    except (Exception, SystemExit) as error:
        if isinstance(error, InputError) and str(error).startswith(shown(str(file.resolve()))):
            raise
        lines = [
            f.lineno for f in traceback.extract_tb(error.__traceback__) if Path(f.filename) == file.resolve()
        ]
        where = f"{file}:{lines[-1]}" if lines else str(file)
        raise InputError(f"{where}: {type(error).__name__}: {error}") from error


def claims_in(path: str | os.PathLike[str]) -> list[Claim]:
    """The claims that a file defines or imports, alone, in lists or in its classes.

    Names that start with ``_`` are left out.
    """
    found: dict[str, Claim] = {}
    for claim in _declared(run_file(path)):
        if found.setdefault(claim.id, claim) is not claim:
            raise InputError(f"{claim.location}: two claims have the id {claim.id}; use @tc.claim('id', …)")
    tops = ast.parse(Path(path).read_bytes()).body
    defined = [node for node in tops if isinstance(node, ast.FunctionDef) and node.decorator_list]
    for first, second in itertools.combinations(defined, 2):
        if first.name == second.name and any(c.code.co_name == first.name for c in found.values()):
            raise InputError(
                f"{path}:{second.lineno}: {first.name} replaces the claim on line {first.lineno}"
            )
    if not found:
        raise InputError(f"{path} has no claims; declare one with @tc.claim(…)")
    return list(found.values())


def _declared(names: dict[str, Any]) -> Iterator[Claim]:
    for name, value in names.items():
        yield from as_claims(name, value)
        if isinstance(value, type) and value.__module__ == names["__name__"] and not name.startswith("_"):
            for claim in claims_of_class(value):
                yield claim.bound_to(value()) if claim.is_method else claim


def claims_of_class(cls: type) -> list[Claim]:
    """The claims written in a class's own body."""
    return [claim for name, value in vars(cls).items() for claim in as_claims(name, value)]


def as_claims(name: str, value: Any) -> list[Claim]:
    """The claims that one name of a module or a class stands for."""
    if name.startswith("_"):
        return []
    if type(value) is staticmethod:
        value = value.__func__
    items: list[Any] = list(value) if issubclass(type(value), list | tuple) else [value]
    if all(_is_claim(item) for item in items):
        return items
    for claim in _hidden(name, value):
        raise InputError(
            f"{claim.location}: {name} hides the claim {claim.id}, which would go unchecked; "
            "put a mark on each claim, and any other decorator below @tc.claim(…)"
        )
    return []


def _hidden(name: str, value: Any) -> list[Claim]:
    """The claims that a mark took for its argument, or that a decorator replaced by its wrapper."""
    if type(value).__name__ == "MarkDecorator":
        return as_claims(name, value.args[-1]) if value.args else []
    if type(value) is FunctionType:
        inner = inspect.unwrap(value, stop=_is_claim)
        if _is_claim(inner) and inner.code.co_name == name:
            return [inner]
    return []


def _is_claim(value: object) -> bool:
    return issubclass(type(value), Claim)  # isinstance would wake the lazy proxies that modules hold
