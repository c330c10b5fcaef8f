"""A run from the command line: its progress, its table, and the files that it leaves."""

import dataclasses
import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from theorycheck.algorithms.planning import solve
from theorycheck.claims import select
from theorycheck.engine.batch import Job, check_all
from theorycheck.engine.claims import Claim
from theorycheck.engine.loading import claims_in
from theorycheck.engine.models import applies, standard_form
from theorycheck.engine.results import Record, Result
from theorycheck.engine.run import Checker
from theorycheck.errors import InputError
from theorycheck.files import check_writable
from theorycheck.mdp.model import MDP
from theorycheck.report import terminal
from theorycheck.report.folder import counterexample_path, write_run


@dataclass(frozen=True)
class Request:
    """What was asked for, which is enough to ask again."""

    words: list[str]
    patterns: list[str]
    profile: str
    seed: int
    cases: int | None
    seconds: float | None
    mdp: str | None
    gamma: float | None
    data: Path | None = None

    def command(self, *patterns: str) -> str:
        options = {name: getattr(self, name) for name in ("mdp", "gamma", "cases", "seconds", "seed")}
        options |= {
            "profile": self.profile if self.profile != "quick" else None,
            "data": None if patterns else self.data,
        }
        flags = [
            word for name, value in options.items() if value is not None for word in (f"--{name}", str(value))
        ]
        return shlex.join(["theorycheck", *self.words, *(patterns or self.patterns), *flags])


def selected_in(file: Path, patterns: Sequence[str]) -> list[Claim]:
    """The claims of a user's file that match. Any of them with an input ``mdp`` can take a user's model."""
    return [
        claim.changed(models_up_to=claim.models_up_to or 5000) for claim in select(claims_in(file), patterns)
    ]


def run(request: Request, load: Callable[[], list[Claim]], out: Path, processes: int) -> int:
    """Check the claims, show and write the results, and return the exit status."""
    Checker(request.cases, request.seconds, request.seed, request.profile)  # refuses bad settings at once
    errors = Console(stderr=True)
    mdp, model = _model(request) if request.mdp else (None, None)
    job = Job(load, request.seed, request.profile, request.cases, request.seconds, mdp)
    indices = [i for i, claim in enumerate(job.claims) if mdp is None or applies(claim, mdp)]
    if not indices:
        raise InputError("none of these claims applies to a model of this size and discount")
    check_writable(out)
    lessons: list[dict[str, Any]] = []

    def prepare_lessons() -> None:
        from theorycheck.claims.lessons import lessons_for

        if mdp is None and request.words == ["verify"]:
            lessons.extend(lessons_for([job.claims[i].id for i in indices]))

    columns = [*Progress.get_default_columns()[1:2], MofNCompleteColumn(), TimeElapsedColumn()]
    with Progress(
        *columns,
        TextColumn("{task.description}", markup=False),
        console=errors,
        transient=True,
        disable=not errors.is_terminal,
    ) as bar:
        task = bar.add_task("", total=len(indices))

        def done(result: Result) -> None:
            bar.update(task, advance=1, description=result.id)
            if bar.disable:  # a log gets a line for each claim, in place of the bar
                errors.out(f"[{bar.tasks[0].completed:.0f}/{len(indices)}] {result.id}: {result.verdict}")

        results = check_all(job, indices, processes, done, prepare_lessons)

    if model is not None:
        results = _without_trivial(results, model["notes"])
    results = [dataclasses.replace(result, command=request.command(result.id)) for result in results]
    settings: dict[str, Any] = {
        "seed": request.seed,
        "profile": request.profile,
        "command": request.command(),
    }
    record = Record(results=results, model=model, lessons=lessons, **settings)
    try:
        write_run(record, out)
    finally:  # neither a full disk nor a closed pipe loses the run
        _show(record, request, out)
    print(f"Report: {out / 'index.html'}")
    return 0 if record.ok else 1


def _show(record: Record, request: Request, out: Path) -> None:
    console = Console(markup=False, highlight=False, emoji=False)
    console.print(*([terminal.model(record)] if record.model else []), terminal.table(record))
    for result in (result for result in record.results if not result.ok):
        console.print(f"\n{terminal.describe(result)}", soft_wrap=True)
        if path := counterexample_path(out, result):
            claims = ["--claims", request.words[1]] if request.words[0] == "check" else []
            console.print(
                f"Replay: {shlex.join(['theorycheck', 'replay', str(path), *claims])}", soft_wrap=True
            )
    console.print("", terminal.summary(record))


def _without_trivial(results: list[Result], notes: list[str]) -> list[Result]:
    """A claim with no informative case on the user's model does not apply to it, unless that leaves none."""
    trivial = [r.id for r in results if r.verdict == "inconclusive" and r.notes.get("trivial")]
    if not trivial or len(trivial) == len(results):
        return results
    notes.append(f"left out, as they say nothing on this model: {', '.join(trivial)}")
    return [result for result in results if result.id not in trivial]


def _model(request: Request) -> tuple[MDP, dict[str, Any]]:
    """The user's model in the form that claims take, and its description for the report."""
    from theorycheck.algorithms.coverage import coverage
    from theorycheck.mdp.logs import load_log
    from theorycheck.mdp.storage import read_model

    named = read_model(request.mdp or "", request.gamma)
    best, (mdp, changes) = solve(named.mdp), standard_form(named.mdp)
    return mdp, {
        "name": request.mdp,
        "S": mdp.S,
        "A": mdp.A,
        "gamma": mdp.gamma,
        "notes": [*named.notes, *changes],
        "states": list(named.states),
        "actions": list(named.actions),
        "V": best.V.tolist(),
        "policy": best.policy.tolist(),
        "start": None if named.start is None or named.start.max() < 1 else int(named.start.argmax()),
        "coverage": request.data and dataclasses.asdict(coverage(named, load_log(request.data, named))),
    }
