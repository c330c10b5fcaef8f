"""A run as one web page that needs no network, and a result as a fragment for a notebook."""

import base64
import functools
import hashlib
from collections.abc import Mapping
from importlib import resources
from typing import Any

import jinja2
from markupsafe import Markup

from theorycheck.engine.rates import Plot, Series
from theorycheck.engine.results import Record, Result
from theorycheck.errors import InputError
from theorycheck.report import answers, cases, logs, navigation, opening, proofs, sheets, teaching, wording
from theorycheck.report.charts import chart
from theorycheck.report.diagrams import diagrams
from theorycheck.report.formulas import as_html

_SYMBOLS = {
    "proved": "∎",
    "held": "✓",
    "consistent": "≈",
    "suspect": "△",
    "refuted": "✗",
    "inconclusive": "?",
    "error": "!",
}


def page(record: Record) -> str:
    """The whole report. Its security policy allows no request, and no script but its own."""
    script = _asset("page.js") + _asset("answers.js") + _asset("lessons.js")
    return _render(
        "page.html",
        record=record,
        totals=wording.totals(record),
        topics=wording.topics(record.results),
        anchors=navigation.anchors(record.results),
        navigation=navigation,
        opening=opening,
        style=_asset("result.css") + _asset("page.css") + _asset("lessons.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def fragment(result: Result) -> str:
    """One result, with no script. Its styles apply to nothing outside it."""
    return styled("fragment.html", result=result)


def styled(template: str, **values: Any) -> str:
    """A template for a notebook, given the ``style`` of a result."""
    return _render(template, style=_asset("result.css"), **values)


def _render(template: str, **values: Any) -> str:
    try:
        return wording.printable(_environment().get_template(template).render(values))
    except (
        jinja2.UndefinedError,
        ArithmeticError,
        AttributeError,
        LookupError,
        TypeError,
        ValueError,
    ) as error:
        raise InputError(f"these results cannot be shown: {error}") from error


@functools.cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(
        answers=answers,
        cases=cases,
        proofs=proofs,
        sheets=sheets,
        logs=logs,
        teaching=teaching,
        wording=wording,
        chart=chart,
        diagrams=diagrams,
        symbols=_SYMBOLS,
    )
    environment.filters.update(
        typeset=lambda text, anchors=None: Markup(as_html(text, anchors)), number=wording.number, plot=_plot
    )
    return environment


def _asset(name: str) -> Markup:
    return Markup(resources.files(__package__).joinpath("templates", name).read_text("utf-8"))


def _plot(data: Mapping[str, Any]) -> Plot:
    return Plot(**{**data, "series": [Series(**series) for series in data["series"]]})
