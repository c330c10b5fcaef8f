"""A stored case in a reader's terms: its sides and inputs by name, and its numbers at a readable length."""

import dataclasses
import math
import re
from fractions import Fraction
from typing import Any, NamedTuple

from theorycheck.engine.cases import Case
from theorycheck.report.formulas import as_unicode
from theorycheck.report.wording import SIGNS, number

_GREEK = re.compile(r"alpha|beta|gamma|delta|epsilon|eta|theta|kappa|lambda|mu|nu|xi|pi|rho|sigma|tau|phi")
_LONG_FRACTION = re.compile(r"-?\d{1,300}/\d{13,300}")
_SIMPLE = 1000  # the largest denominator that someone is likely to have typed


class Side(NamedTuple):
    """``notation`` has LaTeX between dollars. ``value`` starts with its sign, "=" or "≈"."""

    notation: str
    code: str
    value: str

    def name(self, otherwise: str) -> str:
        return as_unicode(self.notation) or self.code or otherwise


def both_sides(case: Case) -> tuple[Side, ...]:
    """The sides at the case's worst entry, exact where the case was replayed. None if it has no relation."""
    if case.lhs is None or case.rhs is None:
        return ()
    alike = number(case.lhs, 6) == number(case.rhs, 6) and abs(case.lhs - case.rhs) > 1e-13 * abs(case.lhs)
    sides = (case.lhs_code, case.lhs, case.exact_lhs), (case.rhs_code, case.rhs, case.exact_rhs)
    return tuple(
        Side(case.notation.get(code, ""), code, _value(number(x, 15 if alike else 6), exact))
        for code, x, exact in sides
    )


def _value(decimal: str, exact: str | None) -> str:
    if exact is None or exact == decimal.replace(",", ""):
        return f"= {decimal}"
    if re.fullmatch(r"-?\d+/[1-9]\d*", exact):
        return f"= {exact} {'=' if Fraction(exact) == Fraction(decimal.replace(',', '')) else '≈'} {decimal}"
    return f"≈ {exact[1:]}" if exact.startswith("≈") else f"= {exact}"


def where(case: Case) -> str:
    """Which relation and entry the sides belong to, to follow a phrase."""
    if not case.entry:
        return ""
    return f" at {case.entry}" if case.entry.startswith("[") else f" ({case.entry})"


def sides(case: Case) -> str:
    """What was claimed of the sides, and after a semicolon their values, as plain text."""
    if not (both := both_sides(case)):
        return ""
    left, right = both
    claimed = f"{left.name('left')} {SIGNS.get(case.sign, case.sign)} {right.name('right')}"
    return f"Claimed {claimed}{where(case)}; left {left.value}, right {right.value}"


def named(case: Case) -> Case:
    """The case with each input called as the statement calls it, and in brackets as the code does."""

    def called(name: str) -> str:
        symbol = as_unicode(case.notation.get(name, ""))
        return name if symbol in ("", name) else f"{symbol} ({name})"

    return dataclasses.replace(case, inputs={called(name): x for name, x in case.inputs.items()})


def for_reading(case: Case, failing: bool) -> Case:
    """The case with Greek letters in its names and no long fraction. It is no longer exact.

    A ``failing`` case keeps every digit of a float, as it may fail by the last.
    """

    def called(name: str) -> str:
        symbol = _symbol(name)
        return name if name in case.notation and as_unicode(case.notation[name]) != symbol else symbol

    inputs = {called(name): x for name, x in case.inputs.items()}
    if len(inputs) < len(case.inputs):  # it has both gamma and γ
        inputs = case.inputs
    return dataclasses.replace(case, inputs=_shortened(inputs, failing))


def _symbol(name: str) -> str:
    """``rho`` as ρ, ``Q1`` as Q₁ and ``pi_ref`` as π_ref."""
    stem, rest = re.fullmatch(r"([A-Za-z]*)(.*)", name, re.DOTALL).groups()  # type: ignore[union-attr]
    if _GREEK.fullmatch(stem):
        stem = as_unicode(rf"$\{stem.replace('epsilon', 'varepsilon')}$")
    if len(stem) == 1 and rest.isdecimal():
        return as_unicode(f"${stem}_{{{rest}}}$")
    return stem + rest


def _shortened(stored: Any, failing: bool) -> Any:
    if isinstance(stored, dict):
        return {key: _shortened(part, failing) for key, part in stored.items()}
    if isinstance(stored, list):
        return [_shortened(part, failing) for part in stored]
    if not isinstance(stored, str) or not _LONG_FRACTION.fullmatch(stored):
        return stored
    exact = Fraction(stored)
    simple = exact.limit_denominator(_SIMPLE)
    # A float cannot hold 1/3. It can hold 1 and 1/2, so a number that just misses those means to.
    if simple.denominator.bit_count() > 1 and math.isclose(simple, exact, rel_tol=1e-15):
        return f"≈{simple}"
    return f"≈{float(exact)!r}" if failing else f"≈{float(exact):.6g}"
