"""Running a user's Python file, to get at its claims or one of its functions."""

import ast
import itertools
import os
import runpy
import sys
import traceback
from pathlib import Path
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
    """The claims that a file defines or imports, alone or in lists, except names that start with ``_``."""
    found: dict[str, Claim] = {}
    for name, value in run_file(path).items():
        for claim in as_claims(name, value):
            if found.setdefault(claim.id, claim) is not claim:
                raise InputError(
                    f"{claim.location}: two claims have the id {claim.id}; use @tc.claim('id', …)"
                )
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


def as_claims(name: str, value: object) -> list[Claim]:
    """The claims that one name of a module stands for."""
    items: list[Any] = list(value) if isinstance(value, list | tuple) else [value]
    return items if not name.startswith("_") and all(type(item) is Claim for item in items) else []
