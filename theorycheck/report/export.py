"""A stored case as something to keep: a LaTeX table for a paper, or a test for a suite."""

import re
from fractions import Fraction
from pathlib import Path
from typing import Any

from theorycheck.engine.cases import Case
from theorycheck.engine.results import Result
from theorycheck.errors import InputError
from theorycheck.report import wording
from theorycheck.report.latex import exhibit

_TEST = '''\
"""A case that theorycheck found. This test passes only once the claim holds on it."""

{imports}


def test_{name}():
    inputs = {{
{inputs}    }}
    claim = {claim}
{variant}    result = tc.replay(claim, inputs)
    assert result.verdict in ("held", "proved"), result
'''


def latex(result: Result) -> str:
    """The statement and the whole case, in exact fractions, for a document that loads no package."""
    return exhibit(result, _case(result))


def pytest_source(result: Result) -> str:
    """A test file that replays the case: on the claim's code if the result has it, else on its file."""
    if "test" in result.notes:
        return str(result.notes["test"])
    case = _case(result)
    case.values()  # refuses a damaged case
    inputs = "".join(f"        {name!r}: {_source(value)},\n" for name, value in case.inputs.items())
    variant = f"    claim = claim.broken({{v.name: v for v in claim.variants}}[{result.name!r}])\n"
    if result.code:
        head, variant = result.code, ""
        claim = "tc.claim('lemma', **{name: tc.spaces.fixed(value) for name, value in inputs.items()})(lemma)"
    elif result.file and not Path(result.file).is_file():
        raise InputError(f"the source of {result.id} cannot be read from {result.file}; declare it in a file")
    else:
        head = "import numpy as np\n\n" * ("np.array" in inputs) + "import theorycheck as tc"
        head += "\nfrom theorycheck.engine.loading import claims_in" * bool(result.file)
        claims = f"claims_in({str(Path(result.file).resolve())!r})" if result.file else "tc.catalogue()"
        claim = f"{{c.id: c for c in {claims}}}[{result.id!r}]"
    name = re.sub(r"[^a-z0-9]+", "_", wording.heading(result).lower()).strip("_")
    return _TEST.format(
        imports=head, name=name, claim=claim, variant=variant * bool(result.name), inputs=inputs
    )


def _case(result: Result) -> Case:
    if result.case is None:
        raise InputError(f"{wording.heading(result)} is {result.verdict}, and has no stored case to export")
    return result.case


def _source(value: dict[str, Any]) -> str:
    kind = value["type"]
    if kind in ("mdp", "finite-horizon mdp"):
        fields = [f"{name}={_literal(part)}" for name, part in value.items() if name in _MODEL_FIELDS]
        lines = "".join(f"            {field},\n" for field in fields)
        return f"tc.{'MDP' if kind == 'mdp' else 'FiniteHorizonMDP'}(\n{lines}        )"
    if kind in ("choice", "fixed"):
        return repr(value["value"])
    text = _literal(value["value"])
    return f"np.array({text})" if isinstance(value["value"], list) else text


_MODEL_FIELDS = ("P", "r", "gamma", "H", "rho", "allowed")


def _literal(value: Any) -> str:
    """Stored numbers as Python. Each is parsed and written anew, so no stored text becomes code."""
    if isinstance(value, list):
        return f"[{', '.join(map(_literal, value))}]"
    if not isinstance(value, str):
        return repr(value)
    if "/" in value:
        return "{} / {}".format(*Fraction(value).as_integer_ratio())
    return repr(float(value))
