"""A failing case as Python source: a test to keep."""

import keyword
import re
import sysconfig
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from theorycheck.audit.findings import Inputs
from theorycheck.engine.literals import literal
from theorycheck.mdp.description import MAPPED, SOURCE, Description

if TYPE_CHECKING:
    from theorycheck.audit.roles import Role

_UNUSED = ("only", "cases", "seconds", "seed")  # options that given cases make idle


def regression_test(role: "Role", function: Any, cases: Sequence[Inputs]) -> str:
    """A pytest function that audits ``function`` on these cases alone, in order.

    For a user's role it imports the role and the function from their files, so that it follows a repair of
    either. What no file has at its top level is only named, and the test then belongs beside it.
    """
    name = getattr(function, "__name__", "")
    name = name if name.isidentifier() else "my_function"
    setup = ["import numpy as np", "import theorycheck as tc"]
    if str(role.homes[0].get("__name__")).startswith("theorycheck."):
        audit, subject = f"tc.audit.{role.name}", name
    else:
        homes = [getattr(function, "__globals__", {}), *role.homes]
        audit = _imported(role.origin, role.homes, "the_role", setup) or role.name
        subject = _imported(function, homes, "the_function", setup) or name
    options = "".join(
        f", {key}={literal(x, repr)}"
        for key, x in role.keywords.items()
        if key not in _UNUSED and x is not None
    )
    lines = []
    for inputs in cases:
        lines += ["dict(", *(f"    {key}={literal(value, _unmade)}," for key, value in inputs.items()), "),"]
    body = [
        *dict.fromkeys(setup),
        "",
        "cases = [",
        *(line for long in lines for line in _wrapped(f"    {long}")),
        "]",
        f"result = {audit}({subject}{options}, only=cases)",
        'assert result.verdict == "held", result',
    ]
    return (
        f"def test_{name.removeprefix('test_')}_as_{role.name}():\n"
        + textwrap.indent("\n".join(body), "    ")
        + "\n"
    )


def _unmade(value: Any) -> str:
    """A user's own kind of input, as its space takes it: a record's fields, or what is mapped."""
    if not isinstance(value, Description):
        return "..."  # a constant, which its space supplies
    return literal(value.fields[SOURCE] if value.tag == MAPPED else dict(value.fields), _unmade)


def _imported(value: Any, homes: Iterable[Mapping[str, Any]], alias: str, setup: list[str]) -> str:
    """Add to ``setup`` what binds ``alias`` to a value of one of these modules. Empty if none has it."""
    for home in homes:
        names = [name for name, other in home.items() if other is value]
        file = Path(home.get("__file__") or "").resolve()
        if not names or not file.is_file():
            continue
        parts = home["__package__"].split(".") if home.get("__package__") else []
        folder = file.parents[len(parts)]
        if file.stem != "__init__":
            parts.append(file.stem)
        if not all(part.isidentifier() and not keyword.iskeyword(part) for part in parts):
            setup += ["import runpy", f"{alias} = runpy.run_path({str(file)!r})[{names[0]!r}]"]
            return alias
        if folder != Path(sysconfig.get_path("purelib")).resolve():
            setup += ["import sys", f"sys.path.insert(0, {str(folder)!r})"]
        setup.append(f"from {'.'.join(parts)} import {names[0]} as {alias}")
        return alias
    return ""


def _wrapped(line: str) -> list[str]:
    if re.search("['\"]", re.sub(r"'\w*'", "", line)):  # a text of several words must not be broken
        return [line]
    return textwrap.wrap(
        line, 106, subsequent_indent=" " * 12, break_on_hyphens=False, break_long_words=False
    )
