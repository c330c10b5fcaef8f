"""Results as plain text, and as Rich renderables. A user's text is never read as markup or control codes."""

import re
import sys
import textwrap
from collections.abc import Iterable, Iterator

from rich import box
from rich.cells import cell_len
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from theorycheck.engine.results import Record, Result
from theorycheck.report import cases, proofs, sheets, wording
from theorycheck.report.formulas import as_unicode
from theorycheck.report.sheets import Sheet
from theorycheck.report.spelling import legible

WIDTH = 80
_NO_BREAK = "\xa0"  # stands for a space at which a line must not end
_COLOURS = {"proved": "green", "held": "green", "consistent": "cyan", "refuted": "magenta"}


def printable(text: object) -> str:
    """Text with no control codes, and with what standard output cannot encode spelt out."""
    return legible(wording.printable(text), getattr(sys.stdout, "encoding", None) or "utf-8")


def describe(result: Result) -> str:
    """One result in full, as plain text."""
    return "\n".join(printable(line).rstrip() for line in _described(result))


def proof_alone(result: Result) -> str:
    """A proved result's id, its proof, and the assumptions that it never used."""
    unused = (f"{label}: {text}" for label, text in wording.reach(result) if label != "Scope")
    lines = [f"{wording.heading(result)}:", *(line for text in unused for line in wrapped(text, "  "))]
    return "\n".join(printable(line).rstrip() for line in (*lines, *proof(result)))


def table(record: Record) -> RenderableType:
    """One row for each claim, and then the scope of each proof and the domain of each that held."""
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    grid.add_column(no_wrap=True, min_width=1)
    grid.add_column("claim", overflow="fold")
    grid.add_column("verdict", no_wrap=True)
    for name in ("cases", "tightness", "variants"):
        grid.add_column(name, justify="right", no_wrap=True)
    for result in record.results:
        style = _COLOURS.get(result.verdict, "yellow") if result.ok else "bold red"
        if result.verdict == "suspect":
            style = "bold dark_orange"
        refuted, suspect = wording.caught(result.variants)
        variants = f"{refuted}/{len(result.variants)}" if result.variants else ""
        if suspect:
            variants += f", {suspect} suspect"
        if ways := wording.origins(result.variants):
            variants += f" ({' '.join(f'{count}{way[0]}' for way, count in ways.items())})"
        grid.add_row(
            plain(wording.mark(result), "green" if result.ok else style),
            plain(wording.heading(result)),
            plain("held in floats" if wording.in_floats_alone(result) else result.verdict, style),
            f"{result.cases:,}",
            "" if result.tightness is None else f"{result.tightness:.4g}",
            Text(variants, "" if refuted + suspect == len(result.variants) else style),
        )
    scopes = [(result, result.scope) for result in record.results if result.verdict == "proved"]
    domains = [(result, result.domain) for result in record.results if result.verdict == "held"]
    return Group(
        grid, *_key(record), *_listed("Proved for:", scopes), *_listed("Held on these domains:", domains)
    )


def _key(record: Record) -> list[RenderableType]:
    """What the letters in the column of variants stand for."""
    ways = wording.origins([variant for result in record.results for variant in result.variants])
    key = "; ".join(f"{way[0]}, {wording.FOUND_BY[way]}" for way in ways)
    return [plain("\n".join(wrapped(f"Variants: {key}.")), "dim")] if ways else []


def _listed(title: str, notes: Iterable[tuple[Result, str]]) -> list[RenderableType]:
    items = [wrapped(f"{wording.heading(result)}: {text}", "  ", "    ") for result, text in notes if text]
    return ["", plain(title), *(plain("\n".join(item), "dim") for item in items)] if items else []


def summary(record: Record) -> RenderableType:
    """The totals of a run, and the claims that were not as expected."""
    totals = wording.totals(record)
    counts = ", ".join(f"{count:,} {verdict}" for verdict, count in totals.verdicts.items())
    lines = [plain(f"{totals.headline}: {counts or 'none'}.", "bold green" if record.ok else "bold red")]
    lines += [plain(f"  {fact}") for fact in totals.trust]
    lines += [plain(f"✗ {wording.heading(r)}: {wording.verdict(r)}", "red") for r in totals.unexpected]
    return Group(*lines)


def model(record: Record) -> RenderableType:
    """The user's model and its solution, abridged. Empty if the run had none."""
    return Group(*map(plain, laid_out(sheets.users_model(record.model) if record.model else [], "")))


def plain(text: object, style: str = "") -> Text:
    """Anyone's text, safe to print."""
    return Text(printable(text), style)


def wrapped(text: str, indent: str = "", hang: str = "  ") -> list[str]:
    """Text as lines of at most `WIDTH`. Paths and long numbers stay whole."""
    options = textwrap.TextWrapper(
        WIDTH, indent, indent + hang, break_long_words=False, break_on_hyphens=False
    )
    return [line for part in printable(text).splitlines() for line in options.wrap(part)]


def laid_out(tables: Iterable[Sheet], indent: str = "  ") -> Iterator[str]:
    """Sheets as lines, in aligned columns."""
    for sheet in tables:
        yield from wrapped(sheet.caption, indent)
        inner = indent + "  " if sheet.caption else indent
        rows = [[" ".join(printable(c).split()) for c in row] for row in (sheet.header, *sheet.rows) if row]
        widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
        # Long names go on a line of their own, so that the numbers beside them stay in view.
        split = bool(rows) and widths[0] > 16 and len(inner) + sum(widths) + 2 * len(widths) - 2 > WIDTH
        for row in rows:
            cells = [cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
            if split:
                yield from wrapped(row[0], inner)
            yield (inner + "  ".join(["  ", *cells[1:]] if split else cells)).rstrip()
        yield from wrapped(sheet.more, inner)


def statement(title: str, text: str, assumptions: Iterable[str], source: str) -> Iterator[str]:
    """What a claim says, as lines."""
    yield from wrapped(title, "  ", "")
    yield from wrapped(as_unicode(text), "  ", "")
    if assumed := "; ".join(map(as_unicode, assumptions)):
        yield from wrapped(f"Assumes: {assumed}", "  ")
    if source:
        yield from wrapped(f"Source: {source}", "  ")


def erratum(result: Result) -> Iterator[str]:
    """The note on what a source got wrong, and the remark on a true claim, if there are any."""
    if result.erratum:
        note = as_unicode(result.erratum.get("note", ""))
        yield from wrapped(f"{wording.erratum_heading(result.erratum)}: {note}", "  ")
    if result.remark:
        yield from wrapped(f"Remark: {as_unicode(result.remark)}", "  ")


def proof(result: Result) -> Iterator[str]:
    """A result's proof, as lines."""
    for place, paragraph in enumerate(proofs.paragraphs(result)):
        indent = "  " * (paragraph.depth + 1)
        words = ["" if place else "Proof.", paragraph.title, proofs.plain(paragraph.text, _NO_BREAK)]
        yield ""
        yield from (
            line.replace(_NO_BREAK, " ") for line in wrapped(" ".join(filter(None, words)), indent, "")
        )
        yield from _chain(paragraph.lines, indent + "  ")


def _chain(lines: Iterable[proofs.Line], indent: str) -> Iterator[str]:
    """Formulas with their signs in a column, and each reason at the right margin."""
    margin = ""
    for line in lines:
        left, number = printable(proofs.plain(line.left)), f"({line.number})".ljust(5)
        if left:
            margin = " " * (cell_len(left) + 1 if proofs.is_short(line.left) else 2)
        start = indent + number + (f"{left} " if left else margin)
        hang = indent + " " * len(number) + margin + "    "
        if left and not proofs.is_short(line.left):
            yield from _broken(indent + number, left, hang)
            start = hang[:-4]
        *above, last = _broken(start, printable(proofs.plain(line.right)), hang)
        reason = printable(proofs.plain(line.reason))
        if cell_len(last) + 2 + cell_len(reason) > WIDTH:
            above, last = [*above, last], ""
        if len(hang) + cell_len(reason) > WIDTH and not last:
            yield from (*above, *wrapped(reason, hang, ""))
        else:
            yield from (*above, last + " " * (WIDTH - cell_len(last) - cell_len(reason)) + reason)


def _broken(start: str, formula: str, hang: str) -> list[str]:
    """A formula over as many lines as it needs, each broken where the fewest brackets are open."""
    lines = []
    while cell_len(start + formula) > WIDTH:
        spaces = (match.start() for match in re.finditer(r" (?=[-+−] )|(?<=[)\]]) (?=[∑\[])", formula))
        places = [i for i in spaces if cell_len(start + formula[:i]) <= WIDTH]
        if not places:
            break
        late = [i for i in places if 2 * i >= places[-1]]
        cut = min(late, key=lambda i: (formula.count("[", 0, i) - formula.count("]", 0, i), -i))
        lines.append(start + formula[:cut])
        start, formula = hang, formula[cut + 1 :]
    return [*lines, start + formula]


def _described(result: Result) -> Iterator[str]:
    yield f"{wording.mark(result)} {wording.heading(result)}: {wording.verdict(result)}"
    title = wording.title(result)
    yield from statement(title, result.statement, result.assumptions, result.source)
    yield from erratum(result)
    if title or result.statement:
        yield ""
    yield from wrapped(result.reason, "  ", "")
    for label, text in wording.evidence(result):
        yield from wrapped(f"{label}: {text}", "  ")
    yield from proof(result)
    yield from laid_out(sheets.findings(result))
    if result.case and (result.case.inputs or result.case.lhs is not None):
        yield from ("", f"  {wording.case_title(result)}:")
        yield from laid_out(sheets.whiteboard(result.case), "    ")
        for part in cases.sides(result.case).split("; "):
            yield from wrapped(part, "    ")
    yield from laid_out(sheets.notes(result))
    if test := result.notes.get("test"):
        yield from ("", "  A test to keep:", *textwrap.indent(str(test), "    ").splitlines())
    if result.variants:
        yield from ("", "  Broken variants, each of which must fail:")
    for variant in result.variants:
        yield from wrapped(
            f"{wording.mark(variant)} {variant.name}: {wording.variant_verdict(variant)}", "    "
        )
        if not variant.ok or variant.verdict == "suspect":
            yield from wrapped(variant.reason, "      ", "")
        if variant.verdict == "held" and variant.domain:
            yield from wrapped(f"Domain: {variant.domain}", "      ")
    if result.command:
        yield f"  Rerun: {result.command}"
