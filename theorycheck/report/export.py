"""A stored case as something to keep: a LaTeX table for a paper, or a test for a suite."""

import re
from pathlib import Path

from theorycheck.engine.cases import Case
from theorycheck.engine.literals import literal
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
    values = _case(result).values()  # parsed and written anew, so no stored text becomes code
    inputs = "".join(f"        {name!r}: {literal(value)},\n" for name, value in values.items())
    variant = f"    claim = claim.broken({{v.name: v for v in claim.variants}}[{result.name!r}])\n"
    if result.code:
        head, variant = result.code, ""
        claim = "tc.claim('lemma', **{name: tc.spaces.fixed(value) for name, value in inputs.items()})(lemma)"
    elif result.file and not Path(result.file).is_file():
        raise InputError(f"the source of {result.id} cannot be read from {result.file}; declare it in a file")
    else:
        head = "import numpy as np\n\n" * ("np." in inputs) + "import theorycheck as tc"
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
