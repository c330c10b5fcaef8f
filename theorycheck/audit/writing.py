"""A failing case as Python source: a test to paste."""

import textwrap
from collections.abc import Sequence
from typing import Any

from theorycheck.audit.roles import Inputs, Role
from theorycheck.engine.literals import literal


def regression_test(role: Role, function: Any, cases: Sequence[Inputs]) -> str:
    """A pytest function that audits ``function`` on these cases alone, in order."""
    name = getattr(function, "__name__", "")
    name = name if name.isidentifier() else "my_function"
    unused = ("only", "cases", "seconds", "seed")
    options = "".join(
        f", {k}={literal(v, repr)}" for k, v in role.keywords.items() if k not in unused and v is not None
    )
    lines = []
    for inputs in cases:
        lines += ["dict(", *(f"    {key}={literal(value, repr)}," for key, value in inputs.items()), "),"]
    body = "\n".join(
        textwrap.fill(line, 110, initial_indent=" " * 8, subsequent_indent=" " * 16, break_on_hyphens=False)
        for line in lines
    )
    return (
        f"def test_{name.removeprefix('test_')}_as_{role.name}():\n"
        "    import numpy as np\n    import theorycheck as tc\n\n"
        f"    cases = [\n{body}\n    ]\n"
        f"    result = tc.audit.{role.name}({name}{options}, only=cases)\n"
        '    assert result.verdict == "held", result\n'
    )
