"""A result as something to keep: LaTeX for a paper, a test for a suite, or a script for a solver."""

import re
from pathlib import Path

from theorycheck.engine.cases import Case, decode
from theorycheck.engine.literals import literal
from theorycheck.engine.results import Result
from theorycheck.engine.source import plain
from theorycheck.errors import InputError
from theorycheck.report import wording
from theorycheck.report.latex import exhibit, theorem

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
    """The statement with its proof, or with the whole case, for a document that loads no package."""
    return theorem(result) if result.proof else exhibit(result, _case(result))


def smtlib(result: Result) -> str:
    if not result.proof:
        raise InputError(f"{wording.heading(result)} is {result.verdict}, and has no proof from the prover")
    if "smtlib" not in result.proof:
        raise InputError(f"a stored result has no SMT-LIB script; prove {result.id} again to get one")
    return str(result.proof["smtlib"])


def pytest_source(result: Result) -> str:
    """A test file that replays the case: on the claim's code if the result has it, else on its file."""
    if "test" in result.notes:
        return str(result.notes["test"])
    values = decode(_case(result).inputs)  # parsed and written anew, so no stored text becomes code
    inputs = "".join(f"        {name!r}: {literal(plain(value))},\n" for name, value in values.items())
    variant = ""
    if result.code:
        head, claim = result.code, "tc.claim('lemma', **spaces_at(inputs))(lemma)"
    elif result.file and not Path(result.file).is_file():
        raise InputError(f"the source of {result.id} cannot be read from {result.file}; declare it in a file")
    else:
        head, claims = "import theorycheck as tc", "tc.catalogue()"
        if "np." in inputs:
            head = f"import numpy as np\n\n{head}"
        if result.file:
            head += "\nfrom theorycheck.engine.loading import claims_in"
            claims = f"claims_in({str(Path(result.file).resolve())!r})"
        claim = f"{{c.id: c for c in {claims}}}[{result.id!r}]"
        if result.name:
            variant = f"    claim = claim.broken({{v.name: v for v in claim.variants}}[{result.name!r}])\n"
    name = re.sub(r"[^a-z0-9]+", "_", wording.heading(result).lower()).strip("_")
    return _TEST.format(imports=head, name=name, claim=claim, variant=variant, inputs=inputs)


def _case(result: Result) -> Case:
    if result.case is None:
        raise InputError(f"{wording.heading(result)} is {result.verdict}, and has no stored case to export")
    return result.case
