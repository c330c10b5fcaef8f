"""What a report opens with: the run's finding, what the run is about, and the results to read first."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from theorycheck.engine.results import Record, Result
from theorycheck.report import wording
from theorycheck.report.wording import counted

_MOST_FILES = 3  # that a sentence names


class Headline(NamedTuple):
    """One of the checks that a run puts first. ``key`` names its filter in the page's address."""

    key: str
    name: str
    text: str
    results: list[Result]

    @property
    def verdicts(self) -> Counter[tuple[str, bool]]:
        """How many results have each verdict, and whether they are as expected."""
        ranked = sorted(self.results, key=lambda result: list(wording.MEANINGS).index(result.verdict))
        return Counter((result.verdict, result.ok) for result in ranked)


def finding(record: Record) -> str:
    """The run in one line."""
    results = record.results
    if log := record.log:
        return f"{log['name']} covers {log['visited_pairs']:,} of {counted(log['pairs'], 'pair')}"
    if len(results) == 1:
        return f"{name(results[0])}: {wording.verdict(results[0])}"
    if unexpected := [result for result in results if not result.ok]:
        verdicts = {result.verdict if not result.as_expected else "" for result in unexpected}
        outcome = verdicts.pop() if len(verdicts) == 1 else ""
        if outcome not in ("refuted", "suspect", "inconclusive"):
            outcome = "not as expected"
        return f"{len(unexpected):,} of {counted(len(results), 'claim')} {_are(len(unexpected))} {outcome}"
    false = [result for result in results if result.expected == "refuted"]
    passing, parts = len(results) - len(false), []
    if passing or not false:
        parts.append(f"{counted(passing, 'claim')} {'passes' if passing == 1 else 'pass'}")
    if errors := len(errata(record, "error")):
        parts.append(f"{counted(errors, 'error')} in the sources {_are(errors)} confirmed")
    elif false:
        parts.append(f"{counted(len(false), 'false statement')} {_are(len(false))} refuted, as expected")
    return ", and ".join(parts) + (f" on {record.model['name']}" if record.model else "")


def _are(count: int) -> str:
    return "is" if count == 1 else "are"


def meaning(record: Record, verdict: str) -> str:
    """What a verdict means. Where refutations were expected, it says so."""
    refuted = [result for result in record.results if result.verdict == verdict == "refuted"]
    if refuted and all(map(wording.is_erratum, refuted)):
        return "False as printed, and expected to fail. One erratum may touch several statements."
    known = sum(result.as_expected for result in refuted)
    return f"{wording.MEANINGS[verdict]} {known:,} expected." if known else wording.MEANINGS[verdict]


def name(result: Result) -> str:
    return wording.title(result) or wording.heading(result)


def about(record: Record) -> str:
    """Two sentences: what was checked, and how."""
    results, claims = record.results, counted(len(record.results), "claim")
    if record.log:
        return (
            "This run plans from a log of transitions alone: by VI-LCB, which is pessimistic where data are "
            "few, and in the plug-in model, which takes the frequencies as the truth. No claim was checked."
        )
    if results and all(map(wording.is_audit, results)):
        subjects = _joined([result.title for result in results])
        return (
            f"This run audits code of your own: {subjects}. "
            "It was called on generated cases, and its answers were held against a reference."
        )
    files = list(dict.fromkeys(result.file for result in results))
    if record.overview:
        claims += f" about {record.overview['subject']}"
    elif 0 < len(files) <= _MOST_FILES and all(files):
        claims += f" from {_joined(files)}"
    if record.model:
        return (
            f"This run solves the model {record.model['name']}, and checks {claims} on it. "
            "The model stays fixed while a claim's other inputs are searched, so a verdict is about it alone."
        )
    if origins := [f"from {citation(source)}" for source in sources(record)]:
        if any(source_of(record, result) is None for result in results):
            origins.append("from related work")
        claims += f": {_joined(origins, '; ')}"
    return (
        f"This run checks {claims}. "
        "Each is run as code: searched for a counterexample, proved if possible, or measured if it is a rate."
    )


def _joined(names: Sequence[str], mark: str = ", ") -> str:
    if len(names) <= 2:
        return " and ".join(names)
    return f"{mark.join(names[:-1])}{mark}and {names[-1]}"


def sources(record: Record) -> list[Mapping[str, Any]]:
    """The publications that this run's claims cite."""
    cited = [source_of(record, result) for result in record.results]
    return [source for source in (record.overview or {}).get("sources", ()) if source in cited]


def source_of(record: Record, result: Result) -> Mapping[str, Any] | None:
    listed = (record.overview or {}).get("sources", ())
    return next((source for source in listed if result.source.startswith(source["name"])), None)


def citation(source: Mapping[str, Any]) -> str:
    place = f" ({source['place']})" if source.get("place") else ""
    return f"the {source['name'].lower()} “{source['title']}” by {source['authors']}{place}"


def headlines(record: Record) -> list[Headline]:
    """None on a user's model, of which they would say more than was checked."""
    found = []
    for entry in () if record.model else (record.overview or {}).get("headlines", ()):
        key = "-".join(re.findall(r"[a-z0-9]+", entry["name"].lower()))
        results = [result for result in record.results if result.id in entry["claims"]]
        found.append(Headline(key, entry["name"], entry["text"], results))
    return [headline for headline in found if headline.results]


def errata(record: Record, standing: str) -> list[Result]:
    """The first refuted statement of each erratum that has this standing."""
    first: dict[str, Result] = {}
    for result in record.results:
        erratum = result.erratum or {}
        if erratum.get("standing") == standing and result.verdict == result.expected == "refuted":
            first.setdefault(erratum["tag"], result)
    return [first[tag] for tag in sorted(first, key=wording.tag_order)]


def counterparts(record: Record, result: Result) -> list[Result]:
    """For a statement as printed, its corrections. For a correction, the statements as printed."""
    return [
        other
        for other in record.results
        if result.erratum
        and other.erratum == result.erratum
        and wording.is_erratum(other) != wording.is_erratum(result)
    ]
