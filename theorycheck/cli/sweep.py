"""``theorycheck sweep``: a learner on a hard family, over a grid, on threads or on a Dask cluster."""

import contextlib
import os
import sys
from collections.abc import Iterator
from concurrent.futures import CancelledError, Executor, ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from theorycheck.cli.options import flag, read_pair, read_value, read_values
from theorycheck.errors import InputError

if TYPE_CHECKING:
    from theorycheck.sweeps.jobs import SweepResult


def sweep(
    name: Annotated[str | None, typer.Argument(help="The sweep to run. Leave it out to list them.")] = None,
    learner: Annotated[str | None, flag("--learner", "NAME", "A built-in, or FILE.py:FUNCTION.")] = None,
    option: Annotated[list[str] | None, flag("--option", "KEY=VALUE", "A keyword for the learner.")] = None,
    over: Annotated[str | None, flag("--over", "KEY=A,B,…", "The parameter to vary, and its values.")] = None,
    fixed: Annotated[list[str] | None, flag("--set", "KEY=VALUE", "Another parameter of the family.")] = None,
    budgets: Annotated[str | None, flag("--budgets", "A,B,…", "Numbers of samples or episodes.")] = None,
    theory: Annotated[float | None, flag("--theory", "X", "The exponent to judge the fit against.")] = None,
    trials: Annotated[int | None, flag("--trials", "N", "Trials at each point [2000; episodic 200].")] = None,
    seed: Annotated[int, typer.Option(help="The seed that fixes every trial.")] = 0,
    chunk: Annotated[int | None, flag("--chunk", "N", "Trials in one task. It affects the draws.")] = None,
    threads: Annotated[int | None, flag("--threads", "N", "Threads to use [one for each core].")] = None,
    scheduler: Annotated[str | None, flag("--scheduler", "ADDRESS", "A running Dask scheduler.")] = None,
    out: Annotated[Path | None, flag("--out", "DIR", "Where to write [reports/sweeps/NAME].")] = None,
) -> None:
    """Run a learner on a hard family over a grid, against the exact floor. Rerun the command to resume."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    from theorycheck.cli.loading import load_function
    from theorycheck.report.sweep_files import save_sweep
    from theorycheck.sweeps import run

    if name is None:
        return _list()
    rule = load_function(learner) if learner and ":" in learner else learner
    folder, errors = out or Path("reports", "sweeps", name), Console(stderr=True)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    try:
        with (
            _executor(threads, scheduler) as executor,
            Progress(*columns, console=errors, transient=True, disable=not errors.is_terminal) as bar,
        ):
            task = bar.add_task("trials", total=None)
            result = run.sweep(
                name,
                rule,
                over=None if over is None else {k: read_values(v) for k, v in [read_pair(over, "--over")]},
                fixed=_keywords(fixed, "--set"),
                budgets=None if budgets is None else read_values(budgets),
                options=_keywords(option, "--option"),
                theory=theory,
                trials=trials,
                seed=seed,
                chunk=chunk,
                executor=executor,
                checkpoint=folder / "checkpoint.json",
                progress=lambda done, total: bar.update(task, completed=done, total=total),
            )
    except KeyboardInterrupt:
        print("Interrupted. Finished chunks are saved; run the same command to resume.", file=sys.stderr)
        sys.stderr.flush()
        os._exit(130)  # an ordinary exit would wait for the chunks that are still running
    _show(result, save_sweep(result, folder))
    judged = result.findings.exponents or result.findings.comparisons
    if judged and result.findings.verdict != "consistent":
        raise typer.Exit(1)
    return None


@contextlib.contextmanager
def _executor(count: int | None, scheduler: str | None) -> Iterator[Executor]:
    from theorycheck.algorithms.trials import threads
    from theorycheck.validation import as_count

    if scheduler is None:
        pool = ThreadPoolExecutor(threads() if count is None else as_count(count, "--threads", 1))
        try:
            yield pool
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
        return
    if count is not None:
        raise InputError("give --threads or --scheduler, not both")
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise InputError("--scheduler needs Dask: pip install 'theorycheck[dask]'") from None
    try:
        client = Client(scheduler, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {scheduler}: {error}") from None
    if not client.nthreads():
        print(f"Waiting for a worker to join {scheduler}.", file=sys.stderr)
    with client:
        try:
            yield client.get_executor(pure=False)
        except (CancelledError, KilledWorker) as error:
            raise InputError(f"the cluster failed ({error!r}); run the same command to resume") from None


def _keywords(texts: list[str] | None, name: str) -> dict[str, Any]:
    return {key: read_value(value) for key, value in (read_pair(text, name) for text in texts or ())}


def _list() -> None:
    from rich.console import Console
    from rich.table import Column, Table

    from theorycheck.sweeps.named import NAMED

    table = Table(
        Column("sweep", no_wrap=True), "family", "learner", "over", "theory", box=None, pad_edge=False
    )
    for name, named in NAMED.items():
        grid = f"{named.parameter}={named.values[0]:g}…{named.values[-1]:g}"
        theory = "" if named.theory is None else f"{named.theory:g}"
        table.add_row(name, type(named.family).__name__, named.learner, grid, theory)
    Console().print(table)


def _show(result: "SweepResult", files: list[Path]) -> None:
    from rich.console import Console
    from rich.table import Column, Table

    console, found = Console(markup=False, highlight=False, emoji=False), result.findings
    table = Table(*(Column(key, justify="right") for key in result.rows[0]), box=None)
    for row in result.rows:
        table.add_row(*(f"{x:,}" if isinstance(x, int) else f"{x:.4g}" for x in row.values()))
    console.print(table, "")
    for part, judgement in (
        *((e, f", theory {e.theory:g}: {e.verdict}") for e in found.exponents),
        *((c, "") for c in found.constants),
        *((c, f" {c.relation} {c.reference:.4g}: {c.verdict}") for c in found.comparisons),
    ):
        interval = f" [{part.low:.4g}, {part.high:.4g}]" if part.low < part.high else ""
        console.print(f"{part.name}: {part.estimate:.4g}{interval}{judgement}", soft_wrap=True)
    if found.not_shown:
        console.print(found.not_shown)
    console.print(f"Wrote {', '.join(path.name for path in files)} in {files[0].parent}", soft_wrap=True)
