"""``theorycheck replay`` and ``theorycheck report``: using what an earlier run stored."""

import dataclasses
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from theorycheck.cli.verify import LATEST
from theorycheck.errors import InputError
from theorycheck.files import write_atomically

if TYPE_CHECKING:
    from theorycheck.engine.results import Record, Result

Stored = Annotated[Path, typer.Argument(help="A results.json, a saved counterexample, or a run's folder.")]


def replay(
    path: Stored = LATEST,
    id: Annotated[str | None, typer.Argument(help="The claim, if several failed.")] = None,
    claims: Annotated[Path | None, typer.Option(metavar="FILE.py", help="The file with your claim.")] = None,
    variant: Annotated[
        str | None, typer.Option(metavar="NAME", help="A broken variant of the claim.")
    ] = None,
    latex: Annotated[bool, typer.Option("--latex", help="Print the case as a LaTeX table instead.")] = False,
    pytest: Annotated[
        bool, typer.Option("--pytest", help="Print the case as a pytest file instead.")
    ] = False,
) -> None:
    """Run a claim again on its saved counterexample or suspect case, or export that."""
    from theorycheck.claims import catalogue, select
    from theorycheck.engine import run
    from theorycheck.engine.loading import claims_in
    from theorycheck.engine.results import Record
    from theorycheck.engine.source import standalone
    from theorycheck.engine.user_model import on_model

    record = Record.load(path)
    stored = _pick(record, id, variant)
    # The test of a claim with no file or code of its own looks it up in the catalogue, as a replay does.
    stands_alone = bool(stored.file or "test" in stored.notes or (pytest and stored.code))
    if not (latex or claims or stands_alone):
        _check_listed(stored)
    if latex or (pytest and claims is None):
        _print_file(stored.to_latex() if latex else stored.to_pytest())
        return
    if "test" in stored.notes:
        raise InputError("an audit is replayed by its test: print that with --pytest")
    if stored.file and claims is None:  # a stored file never chooses which code runs
        raise InputError(f"name the file that declares {stored.id}: --claims {shlex.quote(stored.file)}")
    claim = select(claims_in(claims) if claims else catalogue(), [stored.id])[0]
    inputs = stored.tightest or {}
    if stored.name:
        broken = [claim.broken(v) for v in claim.variants if v.name == stored.name]
        if not broken:
            raise InputError(f"{claim.id} no longer has the variant {stored.name!r}")
        claim = broken[0]
    elif record.model and "mdp" in inputs:
        claim = on_model(claim, inputs["mdp"])
    if pytest:
        _print_file(dataclasses.replace(stored, code=standalone(claim)).to_pytest())
        return
    result = run.replay(claim, inputs, seed=record.seed)
    print(result)
    raise typer.Exit(0 if result.ok else 1)


def _check_listed(stored: "Result") -> None:
    """Refuse a result whose claim or variant has been withdrawn from the catalogue."""
    from theorycheck.claims import catalogue

    claim = next((claim for claim in catalogue() if claim.id == stored.id), None)
    if claim is None:
        gone = f"{stored.id} is no longer in the catalogue, and the changelog says why"
    elif stored.name and stored.name not in {variant.name for variant in claim.variants}:
        gone = f"{stored.id} no longer has the variant {stored.name!r}"
    else:
        return
    raise InputError(f"{gone}; --latex still prints its stored case")


def _print_file(text: str) -> None:
    """Python reads source as UTF-8, whatever the encoding of the terminal that it was redirected from."""
    typer.echo(text.encode())


def _pick(record: "Record", id: str | None, variant: str | None) -> "Result":
    from theorycheck.report.wording import has_failing_case

    results = [result for result in record.results if id in (None, result.id)]
    if not results:
        raise InputError(f"this run has no claim {id!r}")
    if variant is not None:
        names = [v.name for result in results for v in result.variants]
        results = [  # a variant stores no statement of its own
            dataclasses.replace(
                v, title=result.title, statement=result.statement, assumptions=result.assumptions
            )
            for result in results
            for v in result.variants
            if v.name == variant
        ]
        if not results:
            raise InputError(f"there is no variant {variant!r}; the stored ones are {names[:20]}")
    failed = [result for result in results if has_failing_case(result)]
    failed = [result for result in failed if not result.as_expected] or failed
    if not failed:
        raise InputError("no counterexample or suspect case is stored there")
    if len(failed) > 1:
        raise InputError(f"say which claim to replay: {', '.join(result.id for result in failed)}")
    return failed[0]


def report(
    path: Stored = LATEST,
    markdown: Annotated[bool, typer.Option("--markdown", help="Write Markdown in place of HTML.")] = False,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="The file, or folder, to write.")] = None,
) -> None:
    """Render a stored run again, without checking anything."""
    from theorycheck.engine.results import Record
    from theorycheck.report import html
    from theorycheck.report import markdown as plain

    record = Record.load(path)
    markdown = markdown or (out is not None and out.suffix == ".md")
    target = out or (path if path.is_dir() else path.parent if path.name == "results.json" else None)
    if target is None:
        target = path.with_suffix(".md" if markdown else ".html")
    elif target.is_dir() or not target.suffix:
        target /= "report.md" if markdown else "index.html"
    if target.suffix == ".json":
        raise InputError(f"--out {target} would put a page in a .json file")
    try:
        text = (plain if markdown else html).page(record)
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged: {error!r}") from None
    write_atomically(target, text)
    print(f"Report: {target}")
