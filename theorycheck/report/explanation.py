"""A claim or a lesson, explained in the terminal."""

import textwrap
from collections.abc import Iterator, Sequence

from rich.cells import cell_len

from theorycheck.engine.cases import Case
from theorycheck.engine.results import Result
from theorycheck.report import cases, proofs, sheets, teaching, wording
from theorycheck.report.teaching import Data
from theorycheck.report.terminal import WIDTH, erratum, laid_out, statement, wrapped

_BAR = 8
_COLUMN = WIDTH - _BAR - 27  # leaves room for a value, a slack and its bar
_NO_BREAK = "\xa0"
_LETTERS = "abcdef"
_NOT_SO = (
    "The proof supposes that the claim fails, and finds that these facts cannot then all hold. "
    "The claim is true of this example, so some are not so here."
)


def claim_lines(declared: Result, pinned: Sequence[Result]) -> Iterator[str]:
    """What a claim says, and the stored counterexamples to it or to its broken variants."""
    yield declared.id
    yield from statement(wording.title(declared), declared.statement, declared.assumptions, declared.source)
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


def lesson_lines(lesson: Data, drop: str = "") -> Iterator[str]:
    """A worked lesson. With ``drop``, each proof that has that assumption is shown without it."""
    scene, predict = lesson["scene"], lesson["predict"]
    yield from (f"Lesson: {lesson['title']}", "", *_prose(f"{scene['story']} {scene['notation']}".strip()))
    yield from ("", *laid_out(sheets.whiteboard(teaching.models(scene)), "    "))
    yield from ("", *_prose(lesson["idea"]), "", *_prose(f"Predict first. {predict['question']}"))
    for letter, option in zip(_LETTERS, predict["options"], strict=False):
        yield from _prose(f"({letter}) {option}", "    ")
    yield from ("", *_prose(teaching.SLACK))
    known: list[Data] = []
    for chain in lesson["chains"]:
        yield from ("", *chain_lines(chain, drop, known))
        known += _run(chain, drop)["symbols"]
    yield from ("", "The prediction")
    for i, (letter, reason) in enumerate(zip(_LETTERS, predict["reasons"], strict=False)):
        yield from _prose(
            f"({letter}) {'Right' if i == predict['answer'] else 'Wrong'}. {reason}", hang="    "
        )
    yield from ("", *_prose(lesson["takeaway"]), "", *_prose(f"Exercise. {lesson['exercise']['question']}"))
    yield f"  Check it: theorycheck explain {lesson['name']} --answer NUMBER"


def chain_lines(chain: Data, drop: str = "", known: Sequence[Data] = ()) -> Iterator[str]:
    """A worked chain, with its symbols but for those that are ``known``."""
    run = _run(chain, drop)
    yield from (*wrapped(chain["title"]), *_prose(chain["setting"]))
    if run["drop"]:
        yield from _prose(f"Dropped: {teaching.assumption(run)}. {run['text']}")
    if symbols := teaching.new_symbols(run, known):
        yield ""
    for symbol in symbols:
        yield from _with_values(f"{teaching.definition(symbol)}, {symbol['meaning']}", symbol)
    yield ""
    for i, line in enumerate(run["lines"]):
        status = _status(run["lines"], line, "✗ breaks")
        yield from _row(f"  {i or ' '}  ", teaching.formula(line), line["value"], status)
        yield from _prose(teaching.reason(run, i), "       ")
    yield from _prose(teaching.outcome(run))
    for other in chain["runs"][1:]:
        if other is not run:
            yield from _prose(f"Try --drop {other['drop']}: {other['text']}", hang="  ")


def proof_lines(proof: Data) -> Iterator[str]:
    """The prover's proof on one case."""
    yield from ("The proof, on this example", *laid_out(sheets.whiteboard(Case(proof["inputs"])), "    "))
    if proof["opening"]:
        yield from ("", *_prose(proof["opening"]))
    for symbol in proof["symbols"]:
        yield from _with_values(f"${symbol['name']}$", symbol)
    if any(paragraph["lines"] for paragraph in proof["paragraphs"]):
        yield from ("", *_prose(teaching.SLACK))
    for paragraph in proof["paragraphs"]:
        if words := f"{paragraph['title']} {paragraph['text']}".strip():
            yield from ("", *_prose(words))
        for line in paragraph["lines"]:
            if line["left"]:
                yield from _row(" " * 7, f"${line['left']}$", line["left_value"], "")
            status = _status(paragraph["lines"], line, "not so here")
            yield from _row(f"  ({line['number']})".ljust(7), teaching.formula(line), line["value"], status)
            yield from _prose(line["reason"], " " * 9)
        if not all(line["holds"] for line in paragraph["lines"]):
            yield from _prose(_NOT_SO)


def _run(chain: Data, drop: str) -> Data:
    runs = {run["drop"]: run for run in chain["runs"]}
    return runs.get(drop, runs[""])


def _with_values(name: str, symbol: Data) -> list[str]:
    rows = [row.replace(" ", _NO_BREAK) for row in teaching.values(symbol)]
    if len(rows) > 1:
        return _prose(name + ":", "    ", "  ") + _prose("   ".join(rows), "      ")
    return _prose(": ".join([name, *rows]), "    ", "  ")


def _status(lines: Sequence[Data], line: Data, failed: str) -> str:
    """What a step gives away, with a bar for its share of all the slack."""
    if not line["holds"]:
        return failed
    slack = f"slack {wording.number(line['slack'], 3)} {'█' * round(_BAR * teaching.share(lines, line))}"
    return {"": "", "==": "exact"}.get(line["sign"], slack)


def _row(start: str, formula: str, value: float, status: str) -> Iterator[str]:
    """A formula, with its value and status in their columns: beside it if there is room, or else below."""
    hang = " " * (len(start) + 4)
    *above, last = textwrap.wrap(proofs.plain(formula), WIDTH, initial_indent=start, subsequent_indent=hang)
    if cell_len(last) > _COLUMN:
        above, last = [*above, last], ""
    yield from above
    yield f"{last}{' ' * (_COLUMN - cell_len(last))}{wording.number(value):>10}  {status}".rstrip()


def _prose(text: str, indent: str = "  ", hang: str = "") -> list[str]:
    return [line.replace(_NO_BREAK, " ") for line in wrapped(proofs.plain(text, _NO_BREAK), indent, hang)]
