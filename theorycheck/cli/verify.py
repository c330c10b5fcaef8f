"""``theorycheck verify`` and ``theorycheck check``: run the catalogue, or a file of claims."""

import enum
from pathlib import Path
from typing import Annotated

import typer

from theorycheck.errors import InputError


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
Data = Annotated[Path | None, typer.Option(metavar="LOG.csv", help="Transitions logged on your model.")]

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
) -> None:
    """Check the catalogue, or the claims that apply to your model, and write a report."""
    from theorycheck.cli.running import Request, run

    _need_model(mdp, gamma, data)
    request = Request(["verify"], patterns or [], profile.value, seed, cases, seconds, mdp, gamma, data)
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
) -> None:
    """Try to refute or prove the claims in your own file, and write a report."""
    from theorycheck.cli.running import Request, run

    _need_model(mdp, gamma, None)
    request = Request(["check", str(file)], patterns or [], profile.value, seed, cases, seconds, mdp, gamma)
    raise typer.Exit(run(request, file, out, jobs))


def _need_model(mdp: str | None, gamma: float | None, data: Path | None) -> None:
    if mdp is None and (gamma is not None or data is not None):
        raise InputError(f"{'--gamma' if data is None else '--data'} goes with --mdp FILE")
