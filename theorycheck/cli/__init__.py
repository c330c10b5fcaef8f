"""The command line. Each command imports what it needs when it runs, so ``--help`` is instant.

Exit status: 0 when every verdict is the expected one, 1 when one is not, 2 for a wrong call or bad input.
"""

import io
import os
import sys
from typing import Annotated

import platformdirs
import typer

from theorycheck.cli.audit import audit
from theorycheck.cli.explain import explain
from theorycheck.cli.listing import list_claims
from theorycheck.cli.prove import prove
from theorycheck.cli.sharpen import sharpen
from theorycheck.cli.stored import replay, report
from theorycheck.cli.sweep import sweep
from theorycheck.cli.verify import check, verify
from theorycheck.errors import InputError
from theorycheck.report.spelling import SPELL

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for command in (verify, check, prove, sharpen, list_claims, explain, replay, report, audit, sweep):
    app.command(command.__name__.partition("_")[0])(command)


def _version(asked: bool) -> None:
    if asked:
        from importlib import metadata

        print(metadata.version("theorycheck"))
        raise typer.Exit


@app.callback()
def _about(
    version: Annotated[bool, typer.Option("--version", callback=_version, help="Show the version.")] = False,
) -> None:
    """Check the claims of tabular reinforcement learning, and your own."""


def main() -> None:
    os.environ.setdefault(
        "HYPOTHESIS_STORAGE_DIRECTORY", str(platformdirs.user_cache_path("theorycheck") / "hypothesis")
    )
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors=SPELL)
    try:
        app()
    except InputError as error:
        print(f"theorycheck: {error}", file=sys.stderr)
        sys.exit(2)
