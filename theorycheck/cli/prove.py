"""``theorycheck prove``: the prover alone, on a file of claims or on the catalogue."""

import contextlib
import sys
from pathlib import Path
from typing import Annotated

import typer

from theorycheck.errors import InputError


def prove(
    claims: Annotated[
        list[str],
        typer.Argument(metavar="[FILE.py] [PATTERN]...", help="Your file, or else ids of the catalogue."),
    ],
    seconds: Annotated[float | None, typer.Option(metavar="T", help="About how long to try each.")] = None,
    latex: Annotated[bool, typer.Option("--latex", help="Print each proof as LaTeX.")] = False,
    smtlib: Annotated[bool, typer.Option("--smtlib", help="Print each proof as SMT-LIB.")] = False,
) -> None:
    """Prove claims from their own code, with no search, and print the proofs."""
    from theorycheck.cli.running import selected_in
    from theorycheck.engine import run
    from theorycheck.report import terminal

    if latex and smtlib:
        raise InputError("give --latex or --smtlib, not both")
    file, patterns = (Path(claims[0]), claims[1:]) if claims[0].endswith(".py") else (None, claims)
    with contextlib.redirect_stdout(sys.stderr):  # what a user's code prints is no part of a proof
        chosen = [claim for claim in selected_in(file, patterns, on_model=False) if not claim.experimental]
    if not chosen:
        raise InputError("only experiments match, and an experiment has no proof")
    proved = 0
    for place, claim in enumerate(chosen):
        with contextlib.redirect_stdout(sys.stderr):
            result = run.prove(claim, seconds=seconds)
        if not (latex or smtlib):
            print(f"\n{terminal.describe(result)}" if place else terminal.describe(result))
        elif result.verdict != "proved":
            print(terminal.printable(f"{result.id}: {result.reason}"), file=sys.stderr)
        elif latex:
            print(result.to_latex())
        else:
            print(f"(reset)\n{result.to_smtlib()}" if proved else result.to_smtlib())
        proved += result.verdict == "proved"
    raise typer.Exit(0 if proved == len(chosen) else 1)
