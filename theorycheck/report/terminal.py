"""Results as plain text, and as Rich renderables. A user's text is never read as markup or control codes."""

import sys
import textwrap
from collections.abc import Iterable, Iterator

from rich import box
from rich.cells import cell_len
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from theorycheck.engine.results import Record, Result
from theorycheck.report import sheets, wording
from theorycheck.report.formulas import as_unicode
from theorycheck.report.sheets import Sheet
from theorycheck.report.spelling import legible

WIDTH = 80
_COLOURS = {"proved": "green", "held": "green", "consistent": "cyan", "refuted": "magenta"}


def printable(text: object) -> str:
    """Text with no control codes, and with what standard output cannot encode spelt out."""
    return legible(wording.printable(text), getattr(sys.stdout, "encoding", None) or "utf-8")


def describe(result: Result) -> str:
    """One result in full, as plain text."""
    return "\n".join(printable(line).rstrip() for line in _described(result))


def table(record: Record) -> RenderableType:
    """One row for each claim, and then the domain of each that held."""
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
        grid.add_row(
            plain(wording.mark(result), "green" if result.ok else style),
            plain(wording.heading(result)),
            plain("held in floats" if _in_floats_alone(result) else result.verdict, style),
            f"{result.cases:,}",
            "" if result.tightness is None else f"{result.tightness:.4g}",
            Text(variants, "" if refuted + suspect == len(result.variants) else style),
        )
    held = [result for result in record.results if result.verdict == "held" and result.domain]
    if not held:
        return grid
    domains = (wrapped(f"{wording.heading(result)}: {result.domain}", "  ", "    ") for result in held)
    return Group(grid, "", plain("Held on these domains:"), *(plain("\n".join(d), "dim") for d in domains))


def _in_floats_alone(result: Result) -> bool:
    return result.verdict == "held" and bool(result.notes.get("floats_alone"))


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
    """The note on what a source got wrong, if there is one."""
    if result.erratum:
        tag, kind, note = (result.erratum.get(key, "") for key in ("tag", "kind", "note"))
        yield from wrapped(f"Erratum {tag} ({kind}): {as_unicode(note)}", "  ")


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
    yield from laid_out(sheets.findings(result))
    if result.case and (result.case.inputs or result.case.lhs is not None):
        yield from ("", f"  {wording.case_title(result)}:")
        yield from laid_out(sheets.whiteboard(result.case), "    ")
        for part in wording.sides(result.case).split("; "):
            yield from wrapped(part, "    ")
    yield from laid_out(sheets.notes(result))
    if test := result.notes.get("test"):
        yield from ("", "  A test to keep:", *textwrap.indent(str(test), "    ").splitlines())
    if result.variants:
        yield from ("", "  Broken variants, each of which must fail:")
    for variant in result.variants:
        outcome = f"{variant.verdict}, certified" if variant.certified else variant.verdict
        yield from wrapped(f"{wording.mark(variant)} {variant.name}: {outcome}", "    ")
        if not variant.ok or variant.verdict == "suspect":
            yield from wrapped(variant.reason, "      ", "")
        if variant.verdict == "held" and variant.domain:
            yield from wrapped(f"Domain: {variant.domain}", "      ")
    if result.command:
        yield f"  Rerun: {result.command}"
