"""Loading a user's code from the command line."""

import importlib
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from theorycheck.errors import InputError


def load_names(source: str) -> dict[str, Any]:
    """What ``FILE.py`` or ``package.module`` defines. Modules are also looked for in the working folder."""
    from theorycheck.engine.loading import run_file

    if not all(part.isidentifier() for part in source.split(".")) or source.endswith(".py"):
        return run_file(source)
    sys.path.insert(0, str(Path.cwd()))
    try:
        return vars(importlib.import_module(source))
    except (Exception, SystemExit) as error:
        raise InputError(f"cannot import {source}: {type(error).__name__}: {error}") from error


def load_function(spec: str) -> Callable[..., Any]:
    """The function that ``FILE.py:name`` or ``package.module:name`` names."""
    source, _, name = spec.rpartition(":")
    if not source:
        raise InputError(f"name a function as FILE.py:FUNCTION or MODULE:FUNCTION, not {spec!r}")
    function = load_names(source).get(name)
    if not callable(function):
        raise InputError(f"{source} has no function {name!r}")
    return function
