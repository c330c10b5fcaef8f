"""Loading a user's function from the command line."""

import runpy
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from theorycheck.errors import InputError


def load_function(spec: str) -> Callable[..., Any]:
    """The function that ``FILE.py:name`` names. The file can import its neighbours, as a script can."""
    file, _, name = spec.rpartition(":")
    if not Path(file).is_file():
        raise InputError(f"there is no file {file}; name a function as FILE.py:FUNCTION")
    sys.path.insert(0, str(Path(file).resolve().parent))
    try:
        function = runpy.run_path(file).get(name)
    except Exception as error:
        raise InputError(f"cannot load {file}: {type(error).__name__}: {error}") from error
    if not callable(function):
        raise InputError(f"{file} has no function {name!r}")
    return function
