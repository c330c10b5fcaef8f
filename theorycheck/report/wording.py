"""The words and numbers that every format uses for a result."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from theorycheck.engine.rates import Exponent, Plot
from theorycheck.engine.results import Record, Result
from theorycheck.report import proofs

SIGNS = {"<=": "≤", ">=": "≥", "==": "="}

FAILURES = ("refuted", "suspect", "error")
"""The verdicts whose case is one that went wrong, and not the tightest."""

MEANINGS = {
    "proved": "Shown by a proof or by exact enumeration, for the stated scope only.",
    "held": "A search found no counterexample among cases that could have failed. Evidence, not proof.",
    "consistent": "Measured rates and floors match the theory. No finite experiment verifies a rate.",
    "suspect": "It fails in floats, and no exact replay could settle it. Not a pass, and not a disproof.",
    "refuted": "False: there is a stored counterexample, or a measurement that rules it out.",
    "inconclusive": "The run shows nothing either way. This is not a pass.",
    "error": "The claim's own code failed. This says nothing about the statement.",
}

_TOPICS = {
    "dp": "Dynamic programming",
    "lemma": "Lemmas",
    "generative": "Generative model",
    "online": "Online",
    "offline": "Offline",
    "pg": "Policy optimisation",
    "robust": "Robust",
    "rlhf": "RLHF",
    "errata": "Errata",
    "audit": "Audits",
    "model": "Your model",
}

FOUND_BY = {
    "search": "found by a fresh search",
    "measurement": "measured afresh",
    "pin": "replayed from a stored case",
    "relabelling": "made by relabelling the claim's own measurements",
}
"""How a false statement came to fail, from the strongest evidence that a check can fail to the weakest."""

_MOST_RELATIONS = 8  # a claim may return one for every step of a run
_UNPRINTABLE = re.compile("[\0-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: object) -> str:
    """Text with control characters, other than the newline, written out as escapes."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], str(text))


def number(x: float, digits: int = 4) -> str:
    """A number to a few significant digits, with no exponent at everyday sizes."""
    return f"{x:,.0f}" if 10**digits <= abs(x) < 1e9 else f"{x + 0.0:.{digits}g}"


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def sentence(note: str) -> str:
    """A note with a capital and a full stop. A first word that is a symbol or a name is left as it is."""
    first = note.partition(" ")[0]
    if re.fullmatch("a|[a-z]{2,}", first):
        note = note[0].upper() + note[1:]
    return note if note.endswith((".", "?", "!")) else f"{note}."


def title(result: Result) -> str:
    """The title, unless it only repeats the id."""
    return "" if result.title == result.id.replace("_", " ") else result.title


def heading(result: Result) -> str:
    return f"{result.id} [{result.name}]" if result.name else result.id


def mark(result: Result) -> str:
    return "✓" if result.ok else "✗"


def verdict(result: Result) -> str:
    """The verdict, with whatever about it is not as expected."""
    words: str = result.verdict
    if not result.as_expected:
        words += f" (expected {result.expected})"
    elif result.verdict == "refuted":
        words += ", as expected"
    elif result.verdict == "suspect":
        words += ", which is enough for a broken variant"
    if missed := sum(not variant.ok for variant in result.variants):
        words += f", but {counted(missed, 'broken variant')} not refuted"
    return words


def explained(result: Result) -> tuple[str, str]:
    """The verdict and then its reason, to be read as one text that does not say the verdict twice."""
    words = verdict(result).capitalize()
    if result.reason.startswith(f"{words} "):
        return words, result.reason.removeprefix(f"{words} ")
    first, _, rest = result.reason.partition(" ")
    return f"{words}.", f"{first.capitalize()} {rest}" if first == "it" else result.reason


def caught(variants: Sequence[Result]) -> tuple[int, int]:
    """How many broken variants were refuted, and how many more are only suspect."""
    suspect = sum(variant.ok and variant.verdict == "suspect" for variant in variants)
    return sum(variant.ok for variant in variants) - suspect, suspect


def origins(variants: Sequence[Result]) -> dict[str, int]:
    """How many broken variants failed in each way of `FOUND_BY`. An early file does not say."""
    counts = Counter[str](variant.found_by for variant in variants if variant.ok)
    return {way: counts[way] for way in FOUND_BY if counts[way]}


def variant_verdict(variant: Result) -> str:
    """A broken variant's verdict, and how it came about."""
    parts = variant.verdict, "certified" if variant.certified else "", FOUND_BY.get(variant.found_by, "")
    return ", ".join(filter(None, parts))


def erratum_heading(erratum: Mapping[str, str]) -> str:
    """Such as "Erratum T1 (harmless slip: typo)"."""
    kind = ": ".join(filter(None, (erratum.get("standing"), erratum.get("kind"))))
    return f"Erratum {erratum.get('tag', '')} ({kind})"


def has_failing_case(result: Result) -> bool:
    """Whether the result's case is one to keep and replay, rather than just the tightest."""
    return result.case is not None and (result.verdict in FAILURES or bool(result.notes.get("stopped")))


def case_title(result: Result) -> str:
    if result.verdict == "refuted":
        return "Counterexample, certified in exact arithmetic" if result.certified else "Counterexample"
    if result.verdict == "suspect":
        return "Suspect case, which exact arithmetic could not settle"
    if result.notes.get("stopped"):
        return "The case on which it was stopped"
    return "The case that went wrong" if result.verdict == "error" else "Tightest case"


def tightness(result: Result) -> str:
    """The tightness, with enough digits to tell it from 1."""
    return "" if result.tightness is None else _ratio(result.tightness)


def is_failure_rate(result: Result) -> bool:
    """Whether the tightness is that of a claim with high probability: its rate of failure over δ."""
    return "fresh trials failed" in result.reason


def has_slack(result: Result) -> bool:
    """Whether the tightness measures anything. That of an equation is 1 by convention."""
    return result.tightness is not None and not (result.case and result.case.sign == "==")


def _tightness_explained(result: Result) -> str:
    if not has_slack(result):
        return ""
    if is_failure_rate(result):
        return f"{tightness(result)} (the share of trials that failed, over the δ allowed)"
    if is_audit(result):
        return f"{tightness(result)} (the largest error found, over the error allowed)"
    if result.verdict in FAILURES:
        return f"{tightness(result)} (the side that should be smaller, over the other)"
    return f"{tightness(result)} (the smaller side over the larger, at the tightest case)"


def _ratio(ratio: float) -> str:
    distance = abs(ratio - 1)
    return number(ratio, 4 if distance > 1e-3 or distance < 1e-9 else 10)


def each_tightness(result: Result) -> str:
    """The tightness of each inequality, the loosest first, where the claim has several relations."""
    ratios = sorted((r.ratio, r.label) for r in result.relations if r.ratio is not None)
    if len(result.relations) < 2:
        return ""
    parts = [f"{label}: {_ratio(ratio)}" for ratio, label in ratios[:_MOST_RELATIONS]]
    if len(ratios) > _MOST_RELATIONS:
        parts.append(f"and {len(ratios) - _MOST_RELATIONS:,} more, none looser")
    return "; ".join(parts)


def theory(exponent: Exponent) -> str:
    return {"equal": "", "at most": "≤ ", "at least": "≥ "}[exponent.side] + number(exponent.theory)


def caption(plot: Plot, plots: Sequence[Plot]) -> str:
    """A plot's title, with what it varies if others of its result have the same title."""
    shared = sum(other.title == plot.title for other in plots) > 1
    return f"{plot.title}, against {plot.x_label}" if shared else plot.title


def band(exponent: Exponent) -> str:
    """The exponents that count as the theory's."""
    low, high = (number(exponent.theory + sign * exponent.spacing / 2) for sign in (-1, 1))
    return {"equal": f"[{low}, {high}]", "at most": f"≤ {high}", "at least": f"≥ {low}"}[exponent.side]


def evidence(result: Result) -> list[tuple[str, str]]:
    """How much a verdict rests on, as labelled values."""
    facts = reach(result)
    if result.domain:  # a proof reaches further than the search beside it
        facts.append(("Also searched" if result.proof else "Domain", result.domain))
    elif result.verdict == "held":  # an early file
        facts.append(("Domain", "not recorded"))
    if result.cases and (result.exponents or result.comparisons):
        facts.append(("Trials", f"{result.cases:,}"))
    elif result.cases > 1 and f"{result.informative:,} informative" not in result.reason:
        facts.append(("Cases", f"{result.informative:,} informative of {result.cases:,}"))
    if result.kinds and result.verdict not in ("refuted", "suspect"):
        facts.append(("Reached", "; ".join(f"{kind}: {count:,}" for kind, count in result.kinds.items())))
    tight = ("Tightness", _tightness_explained(result)), ("By relation", each_tightness(result))
    rest = *tight, ("Not shown", result.not_shown)
    return facts + [(label, text) for label, text in rest if text]


def reach(result: Result) -> list[tuple[str, str]]:
    """How far a proof reaches, and the assumptions that it does without, as labelled values."""
    unused = ", ".join(proofs.unused(result))
    return [(label, text) for label, text in (("Scope", result.scope), ("Never used", unused)) if text]


def topic(result: Result) -> str:
    """What comes before the first dot of an id, spelt out for the catalogue."""
    prefix = result.id.partition(".")[0] if "." in result.id else "Claims"
    return prefix if result.file else _TOPICS.get(prefix, prefix)


def is_erratum(result: Result) -> bool:
    """Whether this is a statement in the false form that a source prints."""
    return bool(result.erratum) and result.expected == "refuted"


def is_general(result: Result) -> bool:
    return result.verdict == "proved" and result.every_size


def is_audit(result: Result) -> bool:
    return result.id.startswith("audit.") and not result.file


def in_floats_alone(result: Result) -> bool:
    return result.verdict == "held" and bool(result.notes.get("floats_alone"))


def tag_order(tag: str) -> tuple[int, str]:
    """The key by which E9 comes before E10."""
    return len(tag), tag


def topics(results: Sequence[Result]) -> dict[str, list[Result]]:
    """The results by topic, with the errata last, and of those the errors first."""

    def place(result: Result) -> tuple[int, int, str]:
        if not result.erratum or not is_erratum(result):
            return -1, 0, ""
        return 0 if result.erratum.get("standing") == "error" else 1, *tag_order(result.erratum["tag"])

    groups: dict[str, list[Result]] = {}
    for result in sorted(results, key=place):
        groups.setdefault("Errata" if is_erratum(result) else topic(result), []).append(result)
    return groups


@dataclass(frozen=True)
class Totals:
    """What a run amounts to."""

    headline: str
    verdicts: dict[str, int]
    unexpected: list[Result]
    trust: list[str]


def totals(record: Record) -> Totals:
    results = record.results
    unexpected = [result for result in results if not result.ok]
    claims, counts = counted(len(results), "claim"), Counter[str](result.verdict for result in results)
    headline = f"{claims} checked"
    if unexpected:
        headline += f", {len(unexpected):,} not as expected"
    elif len(results) > 1:
        headline += ", all as expected"
    elif len(results) == 1:
        headline += ", as expected"
    variants = [variant for result in results for variant in result.variants]
    cases = [r for r in (*results, *variants) if r.verdict == "refuted" and r.case]
    trust = []
    if general := sum(map(is_general, results)):
        trust.append(f"{counted(general, 'claim')} proved for every size")
    if variants:
        refuted, suspect = caught(variants)
        fact = f"{refuted:,} of {counted(len(variants), 'deliberately broken variant')} refuted"
        if suspect:
            fact += f", and {suspect:,} suspect (failing in floats only)"
        ways = ", ".join(f"{count:,} {FOUND_BY[way]}" for way, count in origins(variants).items())
        trust.append(f"{fact}: {ways}" if ways else fact)
    if cases:
        certified = sum(result.certified for result in cases)
        trust.append(
            f"{certified:,} of {counted(len(cases), 'counterexample')} certified in exact arithmetic"
        )
    if informative := sum(result.informative for result in results):
        trust.append(
            "1 informative case" if informative == 1 else f"{informative:,} informative cases and trials"
        )
    bare = sum(r.verdict in ("held", "consistent") and not r.variants and not is_audit(r) for r in results)
    if bare and not record.model:  # variants are not run on a user's model, and an audit has none
        trust.append(
            f"{counted(bare, 'passing claim')} with no broken variant to show that the check can fail"
        )
    return Totals(headline, {name: counts[name] for name in MEANINGS if counts[name]}, unexpected, trust)
