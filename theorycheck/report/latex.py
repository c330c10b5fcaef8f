"""A result's statement with its case or its proof, laid out to fit the page of a plain ``article``."""

import math
import sys
from collections.abc import Iterator, Sequence
from typing import Any

from theorycheck.engine.cases import Case
from theorycheck.engine.results import Result
from theorycheck.report import cases, proofs, sheets, tex, wording
from theorycheck.report.parts import parts
from theorycheck.report.sheets import Sheet

# What an article's page holds: digits on a line, and lines with fractions in a float or a tabular.
_WIDTH, _HEIGHT = 62, 28

Block = tuple[str, int]
"""Some LaTeX, and about how many lines it takes."""


def exhibit(result: Result, case: Case) -> str:
    """A ``table``. A float cannot break across pages, so a larger case is set in the running text."""
    blocks = [*_statement(result), *_inputs(case)]
    if sides := cases.sides(case):
        blocks += [_paragraph(tex.data(part), part) for part in sides.split("; ")]
    caption = tex.text(f"{wording.case_title(result)}: {wording.heading(result)}.")
    body = [r"\raggedright\renewcommand{\arraystretch}{1.25}", *(source for source, _ in blocks)]
    if sum(lines for _, lines in blocks) <= _HEIGHT:
        return "\n".join([r"\begin{table}[ht]", *body, rf"\caption{{{caption}}}", r"\end{table}", ""])
    return "\n".join(
        [r"\begin{flushleft}", rf"\textbf{{{caption}}}\par\smallskip", *body, r"\end{flushleft}", ""]
    )


def theorem(result: Result) -> str:
    """The statement, how far it is proved, and the proof, in the running text."""
    heading = tex.text(f"{wording.heading(result)}.")
    blocks = [rf"\textbf{{{heading}}}\par\smallskip", *(source for source, _ in _statement(result))]
    blocks += [rf"{label}: {tex.text(text)}.\par\smallskip" for label, text in wording.reach(result)]
    blocks.append(r"\smallskip\textit{Proof.}")
    for paragraph in proofs.paragraphs(result):
        title = rf"\textbf{{{tex.text(paragraph.title)}}} " if paragraph.title else ""
        indent = 1.2 * paragraph.depth
        blocks.append(
            rf"\leftskip={indent:g}em \hangindent=0pt {title}{_prose(paragraph.text)}\par\smallskip"
        )
        blocks += [*_lines(paragraph.lines), r"\smallskip"]
    return "\n".join([r"\begin{flushleft}", *blocks, r"\end{flushleft}", ""])


def _lines(lines: Sequence[proofs.Line]) -> Iterator[str]:
    """Each line is a paragraph, so that a long formula breaks, and its reason goes wherever there is room."""
    margin = ""
    for line in lines:
        left, first = _prose(line.left), margin
        if line.left and proofs.is_short(line.left):
            first, margin = f"{left} ", rf"\phantom{{{left}}} "
        elif line.left:
            first, margin = rf"{left}\par\nobreak\hangindent=5em \hspace*{{3.4em}}", r"\quad "
        yield (
            rf"\hangindent=5em \makebox[2.4em][l]{{({line.number})}}{first}{_prose(line.right)}"
            rf"\hfill\allowbreak\hspace*{{1em plus 1fill}}{_reason(line.reason)}\par\smallskip"
        )


def _prose(text: str) -> str:
    """Text with formulas, in which a conditional probability stays on one line."""
    return tex.prose(text).replace(r"\mid ", r"\mid\nobreak ")


def _reason(text: str) -> str:
    source = rf"\footnotesize {tex.prose(text)}"
    return rf"\mbox{{{source}}}" if len(text) <= _WIDTH else f"{{{source}}}"


def _paragraph(source: str, plain: str) -> Block:
    return rf"\hangindent=2em {source}\par\smallskip", math.ceil(len(plain) / _WIDTH)


def _statement(result: Result) -> Iterator[Block]:
    if title := wording.title(result):
        yield _paragraph(rf"\textit{{{tex.text(title)}}}", title)
    if result.statement:
        yield _paragraph(tex.prose(result.statement), result.statement)
    if result.assumptions:
        assumed = "; ".join(map(tex.prose, result.assumptions))
        yield _paragraph(f"Assumes: {assumed}", "; ".join(result.assumptions))
    if result.name:
        yield _paragraph(f"Broken variant: {tex.text(result.name)}", result.name)


def _inputs(case: Case) -> Iterator[Block]:
    sheets.whiteboard(case)  # refuses a damaged case
    for sheet in sheets.whiteboard(case, sys.maxsize, sys.maxsize, tables=False):
        yield from _sheet(sheet)
    for table in parts(cases.named(case)).tables:
        yield from _array(table.name, (), table.value)


def _width(rows: Sequence[Sequence[str]]) -> int:
    """The width of a table, in digits. One with a cell that must be broken fits on no line."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=False)]
    return sum(widths) + 3 * len(widths) if max(widths, default=0) <= tex.LONGEST else sys.maxsize


def _sheet(sheet: Sheet) -> Iterator[Block]:
    yield _paragraph(tex.data(sheet.caption), sheet.caption)
    if _width([sheet.header, *sheet.rows]) > _WIDTH:
        for row in sheet.rows:
            line = "; ".join(f"{name} {cell}" for name, cell in zip(sheet.header, row, strict=True))
            yield _paragraph(tex.data(line).replace("$ ($", "$~($"), line)  # a state keeps its probability
        return
    for first in range(0, len(sheet.rows), _HEIGHT):
        header, *rows = (
            " & ".join(map(tex.data, row)) + r" \\"
            for row in (sheet.header, *sheet.rows[first : first + _HEIGHT])
        )
        lines = [rf"\begin{{tabular}}{{{'l' * len(sheet.header)}}}", r"\hline", header, r"\hline", *rows]
        yield "\n".join([*lines, r"\hline", r"\end{tabular}\par\medskip"]), len(rows) + 2


def _array(name: str, at: tuple[int, ...], value: list[Any]) -> Iterator[Block]:
    """A vector, which may run over lines; a matrix, if it fits; or else each part under its index."""
    label = tex.text(name) + (f"$_{{{','.join(map(str, at))}}}$" if at else "")
    if not value or not isinstance(value[0], list):
        entries = list(map(sheets.entry, value))
        vector = r",\allowbreak\ ".join(map(tex.number, entries))
        yield _paragraph(f"{label} $= ({vector})$", f"{name} = {', '.join(entries)}")
        return
    if value[0] and not isinstance(value[0][0], list):
        cells = [list(map(sheets.entry, row)) for row in value]
        if len(cells) <= _HEIGHT and _width(cells) <= _WIDTH - len(name) - 8:
            matrix = tex.array([list(map(tex.number, row)) for row in cells])
            yield rf"{label} $= \left({matrix}\right)$\par\medskip", len(cells) + 1
            return
    for i, part in enumerate(value):
        yield from _array(name, (*at, i), part)
