"""``theorycheck verify`` and ``theorycheck check``: run the catalogue, or a file of claims."""

import enum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from theorycheck.errors import InputError

if TYPE_CHECKING:
    from theorycheck.cli.running import Request


class Profile(enum.StrEnum):
    quick = "quick"
    thorough = "thorough"


Patterns = Annotated[list[str] | None, typer.Argument(help="Globs on claim ids, such as 'dp.*'.")]
ProfileOption = Annotated[Profile, typer.Option(help="Thorough spends ten times as much on each claim.")]
Seed = Annotated[int, typer.Option(min=0, max=2**63 - 1, metavar="N", help="Fixes every case and trial.")]
Out = Annotated[Path, typer.Option(metavar="DIR", help="Where results.json and index.html go.")]
Cases = Annotated[int | None, typer.Option(min=1, metavar="N", help="Cases for each claim.")]
Seconds = Annotated[float | None, typer.Option(metavar="T", help="Seconds of search for each claim.")]
Jobs = Annotated[int | None, typer.Option(min=1, metavar="N", help="Processes to use.")]
Model = Annotated[str | None, typer.Option(metavar="FILE", help="Your model: .csv, .npz, .json or gym:ID.")]
Gamma = Annotated[float | None, typer.Option(metavar="G", help="The discount of your model.")]
Outcome = Annotated[str | None, typer.Option(metavar="ID", help="Which idoutcome of a CSV to read.")]
Data = Annotated[
    Path | None, typer.Option(metavar="LOG.csv", help="Logged transitions, with or without --mdp.")
]

LATEST = Path("reports", "latest")


def verify(
    patterns: Patterns = None,
    profile: ProfileOption = Profile.quick,
    seed: Seed = 0,
    out: Out = LATEST,
    mdp: Model = None,
    gamma: Gamma = None,
    data: Data = None,
    cases: Cases = None,
    seconds: Seconds = None,
    jobs: Jobs = None,
    outcome: Outcome = None,
) -> None:
    """Check the catalogue or the claims that apply to your model, or plan from a log, and write a report."""
    from theorycheck.cli.running import Request, run, run_log

    request = Request(
        ["verify"], patterns or [], profile.value, seed, cases, seconds, mdp, gamma, outcome, data
    )
    _check_options(request)
    if mdp is None and data is not None:
        raise typer.Exit(run_log(request, out))
    raise typer.Exit(run(request, None, out, jobs))


def check(
    file: Annotated[Path, typer.Argument(metavar="FILE.py", help="A Python file that declares claims.")],
    patterns: Patterns = None,
    profile: ProfileOption = Profile.quick,
    seed: Seed = 0,
    out: Out = LATEST,
    mdp: Model = None,
    gamma: Gamma = None,
    cases: Cases = None,
    seconds: Seconds = None,
    jobs: Jobs = 1,
    outcome: Outcome = None,
) -> None:
    """Try to refute or prove the claims in your own file, and write a report."""
    from theorycheck.cli.running import Request, run

    request = Request(
        ["check", str(file)], patterns or [], profile.value, seed, cases, seconds, mdp, gamma, outcome
    )
    _check_options(request)
    raise typer.Exit(run(request, file, out, jobs))


def _check_options(request: "Request") -> None:
    if request.mdp is not None:
        return
    if request.outcome is not None or (request.gamma is not None and request.data is None):
        raise InputError(f"{'--gamma' if request.outcome is None else '--outcome'} goes with --mdp FILE")
    if request.data is not None and request.gamma is None:
        raise InputError("--data needs the discount, --gamma G, or a model, --mdp FILE")
    if request.data is not None and request.patterns:
        raise InputError("claims are checked on a model, and --data alone has none; give --mdp FILE too")
