"""A run as one web page."""

from html import escape

from theorycheck.engine.results import Record, Result
from theorycheck.report.terminal import describe


def page(record: Record) -> str:
    """The whole report."""
    return '<!doctype html><meta charset="utf-8">' + "".join(map(fragment, record.results))


def fragment(result: Result) -> str:
    """One result, for a notebook."""
    return f"<pre>{escape(describe(result))}</pre>"
