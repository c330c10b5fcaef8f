"""``theorycheck sharpen``: the best factor of a claim, as a function of γ, a size or an input."""

import contextlib
import sys
from pathlib import Path
from typing import Annotated

import typer

from theorycheck.cli.options import flag, read_values
from theorycheck.errors import InputError


def sharpen(
    claims: Annotated[
        list[str],
        typer.Argument(metavar="[FILE.py] [PATTERN]...", help="Your file, or else ids of the catalogue."),
    ],
    over: Annotated[
        str, typer.Option(metavar="NAME", help="gamma, a size such as H, or an input.")
    ] = "gamma",
    at: Annotated[str | None, flag("--at", "X,Y,…", "Its values. By default, across its range.")] = None,
    cases: Annotated[int | None, flag("--cases", "N", "The search's budget for each claim.")] = None,
    seconds: Annotated[float | None, flag("--seconds", "T", "The same, as a time.")] = None,
    seed: Annotated[int, typer.Option(metavar="N", help="Fixes the random draws.")] = 0,
    plot: Annotated[Path | None, flag("--plot", "FILE", "Draw the factor: a .png, .svg or .pdf.")] = None,
) -> None:
    """Find the least factor f with lhs ≤ f · rhs, and prove its formula where possible."""
    from theorycheck.cli.running import selected_in
    from theorycheck.engine.sharpening import run
    from theorycheck.engine.sharpening.variable import settings_of, variable_of

    file, patterns = (Path(claims[0]), claims[1:]) if claims[0].endswith(".py") else (None, claims)
    with contextlib.redirect_stdout(sys.stderr):  # what a user's code prints is no part of the result
        chosen = [claim for claim in selected_in(file, patterns, on_model=False) if not claim.experimental]
    if not chosen:
        raise InputError("only experiments match, and an experiment has no factor")
    values = None if at is None else read_values(at)
    for claim in chosen:  # a wrong call is refused before any search
        settings_of(variable_of(claim, over), values)
    if plot and len(chosen) > 1:
        raise InputError(f"--plot draws one claim, but {len(chosen)} match; name one")
    if plot and (plot.suffix not in (".png", ".svg", ".pdf") or not plot.parent.is_dir()):
        raise InputError(f"--plot takes a .png, .svg or .pdf file in a folder that exists, not {str(plot)!r}")
    converged = True
    for place, claim in enumerate(chosen):
        with contextlib.redirect_stdout(sys.stderr):
            found = run.sharpen(claim, over=over, at=values, cases=cases, seconds=seconds, seed=seed)
        print(f"\n{found}" if place else found)
        converged = converged and found.converged
    if plot:
        from theorycheck.report.plots import draw

        if not found.plots:
            raise InputError(f"{plot} was not written, as no ratio is finite")
        try:
            draw(found.plots[0]).savefig(plot)
        except OSError as error:
            raise InputError(f"cannot write {plot}: {error.strerror}") from None
    raise typer.Exit(0 if converged else 1)
