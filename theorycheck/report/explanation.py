"""A claim or a lesson, explained in the terminal."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from theorycheck.engine.results import Result
from theorycheck.report import cases, sheets, wording
from theorycheck.report.formulas import as_unicode
from theorycheck.report.terminal import WIDTH, erratum, laid_out, statement, wrapped

_BAR = 12


def claim_lines(declared: Result, pinned: Sequence[Result]) -> Iterator[str]:
    """What a claim says, and the stored counterexamples to it or to its broken variants."""
    yield declared.id
    yield from statement(declared.title, declared.statement, declared.assumptions, declared.source)
    yield from erratum(declared)
    for result in pinned:
        yield ""
        if result.name:
            yield from wrapped(f"Broken variant: {result.name}", "  ")
        if result.verdict == "suspect" or not result.name:
            yield from wrapped(f"{wording.case_title(result)}:", "  ")
        if result.case:
            yield from laid_out(sheets.whiteboard(result.case), "    ")
            for part in cases.sides(result.case).split("; "):
                yield from wrapped(part, "    ")


def lesson_lines(lesson: Mapping[str, Any], drop: str = "") -> Iterator[str]:
    """A worked lesson. With ``drop``, each proof that has that assumption is shown without it."""
    predict = lesson["predict"]
    yield from (f"Lesson: {lesson['title']}", "", *_prose(lesson["idea"]), "")
    yield from _prose(f"Predict first. {predict['question']}")
    for letter, option in zip("abcdef", predict["options"], strict=False):
        yield from _prose(f"({letter}) {option}", "    ")
    for chain in lesson["chains"]:
        runs = {run["drop"]: run for run in chain["runs"]}
        yield from ("", chain["title"], *_prose(chain["setting"]), "", *_proof(runs.get(drop, runs[""])))
        for name, run in runs.items():
            if name not in ("", drop):
                yield from wrapped(f"Try --drop {name}: {run['text']}", "  ")
    yield from ("", *_prose(f"The prediction: ({'abcdef'[predict['answer']]}). {predict['why']}"))
    yield from ("", *_prose(lesson["takeaway"]), "", *_prose(f"Exercise. {lesson['exercise']['question']}"))
    yield f"  Check it: theorycheck explain {lesson['name']} --answer NUMBER"


def _proof(run: Mapping[str, Any]) -> Iterator[str]:
    """Each line with its value, and a bar for its share of all the slack."""
    total = sum(abs(line["slack"]) for line in run["lines"]) or 1
    if run["drop"]:
        yield from wrapped(f"Dropped: {run['text']}", "  ")
    for i, line in enumerate(run["lines"]):
        slack = f"slack {wording.number(line['slack'], 3)} {'█' * round(_BAR * line['slack'] / total)}"
        status = "✗ breaks" if not line["holds"] else {"": "", "==": "exact"}.get(line["sign"], slack)
        numbers = f"{wording.number(line['value']):>10}  {status}".rstrip()
        formula, column = f"  {i or ' '}  {as_unicode(wording.line_formula(line))}", WIDTH - _BAR - 27
        if len(formula) > column:
            yield formula
            formula = ""
        yield f"{formula:{column}}{numbers}"
        yield from _prose(line["why"], "       ")
    entry = f" Every entry is checked; the numbers are those at {run['entry']}." if run["entry"] else ""
    yield from wrapped(wording.first_break(run) + entry, "  ", "")


def _prose(text: str, indent: str = "  ") -> list[str]:
    return wrapped(as_unicode(text), indent, "")
