"""A report of results that were checked from Python."""

import os
from collections.abc import Iterable
from pathlib import Path

from theorycheck.engine.results import Record, Result
from theorycheck.errors import InputError
from theorycheck.report import html, markdown
from theorycheck.report.folder import write_run

Results = Result | Iterable[Result] | Record


def html_report(results: Results) -> str:
    """The report as one web page.

    Args:
        results: A `Result`, a list of them, or a `Record`.
    """
    return html.page(_as_record(results))


def markdown_report(results: Results) -> str:
    """The report as Markdown.

    Args:
        results: A `Result`, a list of them, or a `Record`.
    """
    return markdown.page(_as_record(results))


def save_report(results: Results, folder: str | os.PathLike[str]) -> None:
    """Write ``results.json``, ``index.html`` and any counterexamples, as ``theorycheck check`` does.

    Args:
        results: A `Result`, a list of them, or a `Record`.
        folder: Where to write. It is made if need be.
    """
    write_run(_as_record(results), Path(folder))


def _as_record(results: Results) -> Record:
    if isinstance(results, Record):
        return results
    listed = list(results) if isinstance(results, Iterable) else [results]
    if not listed:
        raise InputError("a report needs at least one result")
    for result in listed:
        if not isinstance(result, Result):
            raise InputError(f"a report is made of what tc.check returns, not of a {type(result).__name__}")
    return Record(results=listed, seed=listed[0].seed)
