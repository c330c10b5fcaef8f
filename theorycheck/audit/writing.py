"""A failing case as Python source: a test to paste."""

import re
import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np

from theorycheck.audit.roles import Inputs, Role
from theorycheck.mdp.model import MDP, FiniteHorizonMDP


def regression_test(role: Role, function: Any, cases: Sequence[Inputs]) -> str:
    """A pytest function that audits ``function`` on these cases alone, in order."""
    name = getattr(function, "__name__", "")
    name = name if name.isidentifier() else "my_function"
    unused = ("only", "cases", "seconds", "seed")
    options = "".join(
        f", {k}={source(v)}" for k, v in role.keywords.items() if k not in unused and v is not None
    )
    lines = []
    for inputs in cases:
        lines += ["dict(", *(f"    {key}={source(value)}," for key, value in inputs.items()), "),"]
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


def source(value: Any) -> str:
    """An expression for an input, exact to the bit."""
    if isinstance(value, MDP):
        return f"tc.MDP({_table(value.P)}, r={_table(value.r)}, gamma={value.gamma!r})"
    if isinstance(value, FiniteHorizonMDP):
        P, r = (table[0] if len(table) == 1 else table for table in value.stages)
        return f"tc.FiniteHorizonMDP({_table(P)}, r={_table(r)}, H={value.H})"
    if isinstance(value, np.ndarray):
        return f"np.array({value.tolist()})"
    return repr(value.item() if isinstance(value, np.generic) else value)


def _table(table: Any) -> str:
    if (
        table.ndim > 2
        and table.shape[-1] > 3
        and np.isin(table, (0, 1)).all()
        and (table.sum(axis=-1) == 1).all()
    ):
        return f"np.eye({table.shape[-1]})[{table.argmax(axis=-1).tolist()}]"
    return re.sub(r"\.0\b", "", str(table.tolist()))
