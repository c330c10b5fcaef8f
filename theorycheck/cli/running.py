"""A run from the command line: its progress, its table, and the files that it leaves."""

import contextlib
import dataclasses
import functools
import shlex
import signal
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from theorycheck.cli.models import claims_if_sparse, described
from theorycheck.engine.workers.pool import Pool
from theorycheck.engine.workers.worker import Job
from theorycheck.files import check_writable

if TYPE_CHECKING:  # the first worker starts before anything heavy is imported here
    from theorycheck.engine.claims import Claim
    from theorycheck.engine.results import Record, Result

_FEW_PROOFS = 3  # more would push the table off the screen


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
    outcome: str | None = None
    data: Path | None = None

    def command(self, *patterns: str) -> str:
        options = {
            name: getattr(self, name) for name in ("mdp", "gamma", "outcome", "cases", "seconds", "seed")
        }
        options |= {
            "profile": self.profile if self.profile != "quick" else None,
            "data": None if patterns else self.data,
        }
        flags = [
            word for name, value in options.items() if value is not None for word in (f"--{name}", str(value))
        ]
        return shlex.join(["theorycheck", *self.words, *(patterns or self.patterns), *flags])


def selected_in(file: Path | None, patterns: list[str], on_model: bool) -> list["Claim"]:
    """The claims that match, in the catalogue or a user's file. The catalogue's say if they take a model."""
    from theorycheck.claims import catalogue, select
    from theorycheck.engine.loading import claims_in

    if file is None:
        return [claim for claim in catalogue(*patterns) if claim.models_up_to or not on_model]
    return select(claims_in(file), patterns)


def run(request: Request, file: Path | None, out: Path, processes: int | None) -> int:
    """Check a file's claims, or the catalogue's, show and write the results, and return the exit status."""
    mdp = model = own = None
    if request.mdp:
        mdp, best, model = described(request.mdp, request.gamma, request.outcome, request.data)
        own = claims_if_sparse(mdp, best, request.patterns) if file is None else None
    load: Callable[[], list[Claim]] = functools.partial(selected_in, file, request.patterns, mdp is not None)
    lessons = _lessons if file is None and mdp is None else None
    if own is not None:
        load, mdp, processes = own, None, processes or 1  # each process would hold a copy of the model
    job = Job(load, request.seed, request.profile, request.cases, request.seconds, mdp, lessons)
    with contextlib.closing(Pool(job)) as pool:
        return _complete(pool, request, model, out, processes)


def run_log(request: Request, out: Path) -> int:
    """Plan from a log that has no model, and show and write the plans."""
    from theorycheck.algorithms.log_plans import plans_from_log
    from theorycheck.engine.results import Record
    from theorycheck.report.folder import write_run
    from theorycheck.report.logs import log_alone
    from theorycheck.report.terminal import laid_out

    assert request.data is not None and request.gamma is not None
    log = {"name": str(request.data), **dataclasses.asdict(plans_from_log(request.data, request.gamma))}
    print(*laid_out(log_alone(log), ""), sep="\n")
    write_run(Record(results=[], log=log, command=request.command()), out)
    print(f"Report: {out / 'index.html'}")
    return 0


def _complete(
    pool: Pool, request: Request, model: dict[str, Any] | None, out: Path, processes: int | None
) -> int:
    from theorycheck.algorithms.trials import threads
    from theorycheck.engine.results import Record
    from theorycheck.report.folder import write_run

    pool.load(processes or threads())
    check_writable(out)
    with _signals() as caught, _progress(len(pool.entries)) as done:
        results = pool.run(done, lambda: bool(caught))

    running = [results[index].id for index in pool.interrupted]
    unstarted = {results[index].id for index in pool.unstarted} if caught else set()
    if model is not None:
        model["notes"] += pool.notes
        results = _without_trivial(results, model["notes"])
    results = [dataclasses.replace(result, command=request.command(result.id)) for result in results]
    settings: dict[str, Any] = {
        "seed": request.seed,
        "profile": request.profile,
        "command": request.command(),
    }
    if request.words[0] == "verify":
        from theorycheck.claims.overview import overview  # the catalogue's package imports Numba

        settings["overview"] = overview([result.id for result in results])
    record = Record(results=results, model=model, lessons=pool.extra or [], **settings)
    try:
        write_run(record, out)
    finally:  # neither a full disk nor a closed pipe loses the run
        _show(
            dataclasses.replace(record, results=[r for r in results if r.id not in unstarted]), request, out
        )
    print(f"Report: {out / 'index.html'}")
    if caught:
        during = f" during {' and '.join(running)}" if running else ""
        print(f"Interrupted{during}. Not started: {len(unstarted)} of {len(results)}.", file=sys.stderr)
        return 128 + caught[0]
    return 0 if record.ok else 1


def _lessons(ids: list[str]) -> list[dict[str, Any]]:
    from theorycheck.lessons import lessons_for

    return lessons_for(ids)


@contextlib.contextmanager
def _signals() -> Iterator[list[int]]:
    """Collect the first Ctrl-C or SIGTERM, unless it is being ignored. A second has its usual effect."""
    caught: list[int] = []
    usual = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}

    def collect(number: int, _: object) -> None:
        caught.append(number)
        signal.signal(number, usual[signal.Signals(number)])

    for number, handler in usual.items():
        if handler != signal.SIG_IGN:
            signal.signal(number, collect)
    try:
        yield caught
    finally:
        for number, handler in usual.items():
            signal.signal(number, handler)


@contextlib.contextmanager
def _progress(total: int) -> Iterator[Callable[["Result"], None]]:
    """A progress bar, and the function that tells it of a finished claim."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

    errors = Console(stderr=True)
    columns = [*Progress.get_default_columns()[1:2], MofNCompleteColumn(), TimeElapsedColumn()]
    with Progress(
        *columns,
        TextColumn("{task.description}", markup=False),
        console=errors,
        transient=True,
        disable=not errors.is_terminal,
    ) as bar:
        task = bar.add_task("", total=total)

        def done(result: "Result") -> None:
            bar.update(task, advance=1, description=result.id)
            if bar.disable:  # a log gets a line for each claim, in place of the bar
                errors.out(f"[{bar.tasks[0].completed:.0f}/{total}] {result.id}: {result.verdict}")

        yield done


def _show(record: "Record", request: Request, out: Path) -> None:
    from rich.console import Console

    from theorycheck.report import terminal
    from theorycheck.report.folder import counterexample_path

    console = Console(markup=False, highlight=False, emoji=False)
    console.print(*([terminal.model(record)] if record.model else []), terminal.table(record))
    proved = [result for result in record.results if result.ok and result.proof]
    if len(proved) <= _FEW_PROOFS:
        for result in proved:
            console.print(f"\n{terminal.proof_alone(result)}", soft_wrap=True)
    else:
        command = shlex.join(["theorycheck", "prove", *request.words[1:], proved[0].id])
        console.print(
            terminal.plain(f"\nThe proofs are in the report. To print one: {command}"), soft_wrap=True
        )
    for result in (result for result in record.results if not result.ok):
        console.print(f"\n{terminal.describe(result)}", soft_wrap=True)
        if path := counterexample_path(out, result):
            claims = ["--claims", request.words[1]] if request.words[0] == "check" else []
            console.print(
                f"Replay: {shlex.join(['theorycheck', 'replay', str(path), *claims])}", soft_wrap=True
            )
    console.print("", terminal.summary(record))


def _without_trivial(results: list["Result"], notes: list[str]) -> list["Result"]:
    """A claim with no informative case on the user's model does not apply to it, unless that leaves none."""
    trivial = [r.id for r in results if r.verdict == "inconclusive" and r.notes.get("trivial")]
    if not trivial or len(trivial) == len(results):
        return results
    notes.append(f"left out, as they say nothing on this model: {', '.join(trivial)}")
    return [result for result in results if result.id not in trivial]
