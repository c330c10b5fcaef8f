"""How a result is found on the page: its link, the filters that show it, and the words that search it."""

import re
from collections.abc import Sequence

from theorycheck.engine.results import Record, Result
from theorycheck.report import opening, wording
from theorycheck.report.formulas import as_unicode
from theorycheck.report.spelling import legible


def anchors(results: Sequence[Result]) -> dict[str, str]:
    """A link target for each id: the id itself where that is plain, so that links outlive the run."""
    return {
        r.id: f"claim-{r.id}" if re.fullmatch(r"[\w.-]+", r.id, re.ASCII) else f"result-{i}"
        for i, r in enumerate(results)
    }


def kinds(record: Record, result: Result) -> list[str]:
    """The filters that show a result."""
    found = [result.verdict, *(h.key for h in opening.headlines(record) if _among(result, h.results))]
    if not result.ok:
        found.append("unexpected")
    if wording.is_general(result):
        found.append("every-size")
    if result.erratum and wording.is_erratum(result):
        found.append("source-error" if result.erratum.get("standing") == "error" else "slip")
    return found


def keywords(record: Record, result: Result) -> str:
    """What the search box looks in. Greek is there both ways, so that "gamma" and "γ" are found alike."""
    texts = [
        wording.heading(result),
        result.title,
        result.source,
        result.statement,
        result.remark,
        *result.assumptions,
    ]
    texts += [result.verdict, wording.topic(result), *(variant.name for variant in result.variants)]
    if result.erratum:
        texts += ["erratum errata", *result.erratum.values()]
    if source := opening.source_of(record, result):
        texts.append(source["authors"])
    texts += [f"{h.name} {h.text}" for h in opening.headlines(record) if _among(result, h.results)]
    texts += [words for words, ids in (record.overview or {}).get("keywords", {}).items() if result.id in ids]
    text = " ".join(map(as_unicode, texts))
    return " ".join(dict.fromkeys([*text.split(), *legible(text, "ascii").split()]))


def _among(result: Result, results: Sequence[Result]) -> bool:
    return any(result is other for other in results)
