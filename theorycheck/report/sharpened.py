"""The best factor of a claim, for a terminal and for a notebook."""

import math
from collections.abc import Iterator

from theorycheck.engine.results import Result
from theorycheck.engine.sharpening.sharpened import Setting, Sharpened
from theorycheck.report import cases, html, sheets, terminal, wording
from theorycheck.report.sheets import Sheet

_SHARPNESS = {"attained": "attained", "limit": "approached in a limit", "": "nearly attained"}


def describe(found: Sharpened) -> str:
    """All of it, as plain text."""
    return "\n".join(terminal.printable(line).rstrip() for line in _described(found))


def fragment(found: Sharpened) -> str:
    """All of it with its plot, as HTML with no script."""
    caption, case = _shown(found)
    parts = {"headline": _headline(found), "facts": _facts(found), "table": _table(found)}
    return html.styled("sharpened.html", found=found, caption=caption, case=case, **parts)


def _described(found: Sharpened) -> Iterator[str]:
    yield from terminal.wrapped(f"{found.id}: {_headline(found)}")
    yield from terminal.wrapped(found.reason, "  ", "")
    yield from ("", *terminal.laid_out([_table(found)], "    "), "")
    for label, text in _facts(found):
        yield from terminal.wrapped(f"{label}: {text}", "  ")
    if found.theorem is not None:
        yield from terminal.proof(found.theorem)
    caption, result = _shown(found)
    if result is not None and result.case:
        yield from ("", *terminal.wrapped(f"{caption}:", "  ", ""))
        yield from terminal.laid_out(sheets.whiteboard(result.case), "    ")
        yield from terminal.wrapped(cases.sides(result.case).partition("; ")[2], "    ")


def _headline(found: Sharpened) -> str:
    if found.formula:
        return f"the best factor is {found.formula} at each {found.symbol} tried, and never more"
    if any(setting.ratio == math.inf for setting in found.settings):
        return f"at some {found.symbol}, no factor will do"
    if not found.converged:
        return "the search for the best factor has not converged"
    for exponent in found.exponents:
        return f"the best factor goes about as {exponent.name} to the power {exponent.estimate:z.2f}"
    return f"the largest ratio found at each {found.symbol}"


def _facts(found: Sharpened) -> list[tuple[str, str]]:
    facts = []
    for e in found.exponents:
        if found.formula and e.low == e.high:
            facts.append((f"The formula's exponent in {e.name}", f"{e.estimate:z.0f}"))
        else:
            facts.append((f"Exponent in {e.name}", f"{e.estimate:z.2f} (from {e.low:z.2f} to {e.high:z.2f})"))
    if found.holds:
        facts.append(("The claim as written", found.holds))
    facts.append(("Searched", f"{found.cases:,} cases of {found.domain}"))
    return facts + (wording.reach(found.theorem) if found.theorem is not None else [])


def _table(found: Sharpened) -> Sheet:
    if found.formula:
        header = [found.symbol, "formula", "ratio found", "the formula is"]
        rows = [
            [
                f"{s.value:.10g}",
                wording.number(s.bound or 0, 7),
                _ratio(s),
                _SHARPNESS[s.sharp] if s.bound else "",
            ]
            for s in found.settings
        ]
        return Sheet("", header, rows)
    rows = [
        [f"{s.value:.10g}", _ratio(s), "converged" if s.converged else "not converged"]
        for s in found.settings
    ]
    return Sheet("", [found.symbol, "ratio found", "search"], rows)


def _ratio(setting: Setting) -> str:
    if setting.ratio is None:
        return "no case"
    text = "∞" if setting.ratio == math.inf else wording.number(setting.ratio, 7)
    return text if setting.certified else f"{text} in floats"


def _shown(found: Sharpened) -> tuple[str, Result | None]:
    """One case, in a result for the templates: the simplest witness, or else that of the largest ratio."""
    with_case = [s for s in found.settings if s.case]
    if not with_case:
        return "", None
    if witnesses := [s for s in with_case if s.sharp]:
        setting = min(witnesses, key=lambda s: (s.sharp == "limit", len(str(s.case and s.case.inputs))))
    else:
        setting = max(with_case, key=lambda s: s.ratio or 0)
    moves = ", ".join(f"{entry} → {value}" for entry, value in setting.limit.items())
    caption = {
        "attained": "a case that attains it",
        "limit": f"the ratio of this case approaches it along a straight line, as {moves}",
        "": "the case with the largest ratio",
    }[setting.sharp]
    result = Result(id=found.id, verdict="inconclusive", case=setting.case)
    return f"At {found.symbol} = {setting.value:.10g}, {caption}", result
