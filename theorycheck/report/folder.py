"""The folder of a run: ``results.json``, ``index.html``, and a file for each unexpected counterexample."""

import dataclasses
import hashlib
import re
from pathlib import Path

from theorycheck.engine.results import Record, Result
from theorycheck.files import write_atomically
from theorycheck.report import html, wording


def counterexample_path(folder: Path, result: Result) -> Path | None:
    """Where an unexpected failure's case is kept. Later runs leave it there, unless they find another."""
    if result.as_expected or not wording.has_failing_case(result):
        return None
    name = re.sub(r"[^\w.-]", "-", result.id)[:80].lstrip(".")
    suffix = "" if name == result.id else "-" + hashlib.sha256(result.id.encode()).hexdigest()[:8]
    return folder / "counterexamples" / f"{name}{suffix}.json"


def write_run(record: Record, folder: Path) -> None:
    """Write a run. Everything is rendered first, so a failure leaves the previous run whole."""
    files = {
        path: dataclasses.replace(record, results=[result], lessons=()).dumps()
        for result in record.results
        if (path := counterexample_path(folder, result))
    }
    files |= {folder / "results.json": record.dumps(), folder / "index.html": html.page(record)}
    for path, text in files.items():
        write_atomically(path, text)
