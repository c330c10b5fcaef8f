"""A run as a Markdown page, for a pull request or a wiki. Formulas become Unicode, so they stay text."""

import re
from collections.abc import Iterable, Iterator

from theorycheck.engine.results import Record, Result
from theorycheck.report import cases, opening, proofs, sheets, wording
from theorycheck.report.formulas import as_unicode
from theorycheck.report.logs import log_alone
from theorycheck.report.sheets import Sheet


def page(record: Record) -> str:
    """The totals, a table of every claim, and then each claim in full."""
    return "\n\n".join(filter(None, _blocks(record))) + "\n"


def _blocks(record: Record) -> Iterator[str]:
    totals = wording.totals(record)
    yield from (
        "# theorycheck report",
        f"**{_text(opening.finding(record)) if record.log else totals.headline}.**",
        _text(opening.about(record)),
    )
    yield _list(f"✗ {wording.heading(r)}: {wording.verdict(r)}" for r in totals.unexpected)
    meanings = [(name, f"{count:,}", wording.MEANINGS[name]) for name, count in totals.verdicts.items()]
    yield from _sheets([Sheet("", ("verdict", "claims", "meaning"), meanings)])
    yield _list(totals.trust)
    versions = ", ".join(f"{name} {version}" for name, version in record.versions.items())
    yield from (_text(f"Seed {record.seed}, {record.profile} profile; {versions}."), _code(record.command))
    if record.model:
        yield from ("## The model", *_sheets(sheets.users_model(record.model)))
    if record.log:
        yield from ("## The log", *_sheets(log_alone(record.log)))
    for topic, results in wording.topics(record.results).items():
        rows = [(wording.mark(r), r.id, r.title, r.verdict, wording.tightness(r)) for r in results]
        yield f"## {_text(topic)}"
        yield from _sheets([Sheet("", ("", "claim", "title", "verdict", "tightness"), rows)])
        for result in results:
            yield from _result(result, "###")


def _result(result: Result, level: str) -> Iterator[str]:
    name = f"Broken variant: {result.name}" if level != "###" else wording.heading(result)
    yield f"{level} {wording.mark(result)} {_text(name)}"
    yield f"**{_text(result.title)}**" if result.title.strip() else ""
    yield _text(as_unicode(result.statement))
    facts = [("Assumes", "; ".join(map(as_unicode, result.assumptions))), ("Source", result.source)]
    if result.erratum:
        facts.append((wording.erratum_heading(result.erratum), as_unicode(result.erratum.get("note", ""))))
    facts.append(("Remark", as_unicode(result.remark)))
    facts += [("Verdict", " ".join(wording.explained(result))), *wording.evidence(result)]
    if result.name:
        facts.append(("Failure", wording.FOUND_BY.get(result.found_by, "")))
    yield _list(f"{label}: {text}" for label, text in facts if text)
    yield from _proof(result)
    yield from _sheets(sheets.findings(result))
    if result.case and result.verdict in wording.FAILURES:
        yield _text(f"{wording.case_title(result)}. {cases.sides(result.case)}")
        yield from _sheets(sheets.whiteboard(result.case))
    yield from _sheets(sheets.notes(result))
    yield from (_code(str(result.notes.get("test", ""))), _code(result.command))
    for variant in result.variants:
        yield from _result(variant, "####")


def _proof(result: Result) -> Iterator[str]:
    for place, paragraph in enumerate(proofs.paragraphs(result)):
        title = " ".join(filter(None, ["" if place else "Proof.", paragraph.title]))
        words = [f"**{_text(title)}**" if title.strip() else "", _text(proofs.plain(paragraph.text))]
        rows = [
            (f"({line.number})", *map(proofs.plain, (line.left, line.right, line.reason)))
            for line in paragraph.lines
        ]
        quote = "> " * paragraph.depth
        for block in filter(None, [" ".join(words).strip(), *_sheets([Sheet("", (), rows)])]):
            yield "\n".join(quote + line for line in block.splitlines())


def _sheets(tables: Iterable[Sheet]) -> Iterator[str]:
    for sheet in tables:
        yield _text(sheet.caption)
        if sheet.rows:
            header, *rows = (
                f"| {' | '.join(map(_text, row))} |"
                for row in (sheet.header or [""] * len(sheet.rows[0]), *sheet.rows)
            )
            yield "\n".join([header, "|" + "---|" * len(sheet.rows[0]), *rows])
        yield _text(sheet.more)


def _list(items: Iterable[str]) -> str:
    return "\n".join(f"- {_text(item)}" for item in items)


def _text(text: str) -> str:
    """One line on which nothing is markup, a link or a formula."""
    line = " ".join(wording.printable(text).split())
    return re.sub(r"([\\`*_\[\]<>|#&~$@]|^[-+=]|:(?=//)|(?<=www)\.|(?<=\d)[.)](?= ))", r"\\\1", line)


def _code(text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}\n{wording.printable(text).rstrip()}\n{fence}" if text else ""
