"""Where a claim holds as it is written: where its best factor is at most 1."""

import itertools
import math
from collections.abc import Iterator
from typing import Any

from theorycheck.engine.certify import run_exactly
from theorycheck.engine.rates import Estimate
from theorycheck.engine.sharpening.curve import Curve
from theorycheck.engine.sharpening.guessing import Factor
from theorycheck.engine.sharpening.seeking import Found, Seeker
from theorycheck.engine.sharpening.theorem import is_measure
from theorycheck.engine.sharpening.variable import Variable, short_decimal
from theorycheck.exact.number import rational

_HALVINGS = 7  # a hundredth of the gap between two settings, which is about as well as a ratio is known
_SHARES = (0.01, 0.1, 0.5)  # of the way from where a proof ends to where the claim is known to fail
_CASES = 1000
_ROUNDING = 1e-9

Trial = tuple[float, Found]
Span = tuple[Any, Any]


def where_it_holds(curve: Curve) -> tuple[str, list[Estimate]]:
    """That in words, and the values at which the factor crosses 1."""
    seeker, variable = curve.seeker, curve.seeker.variable
    trials = [(value, found) for value, found in zip(curve.settings, curve.best, strict=True) if found]
    if curve.formula:
        spans = _at_most_one(curve.formula, variable)
        if not spans or is_measure(seeker.claim, seeker.probe.before_call):
            return _by_the_formula(seeker, spans, trials)
    crossings = []
    unsettled = [value for i, value in enumerate(curve.settings) if not curve.has_converged(i)]
    trials = [trial for trial in trials if _fails(trial) or trial[0] not in unsettled]  # it may fail unseen
    for pair in list(itertools.pairwise(trials)):
        is_adjacent = not any(pair[0][0] < value < pair[1][0] for value in curve.settings)
        if is_adjacent and _fails(pair[0]) != _fails(pair[1]):
            ends = _narrowed(seeker, *sorted(pair, key=_fails))
            trials += [end for end in ends if end[0] not in dict(trials)]
            low, high = sorted(value for value, _ in ends)
            crossings.append(Estimate(variable.name, (low + high) / 2, low, high))
    trials.sort(key=lambda trial: trial[0])
    passed = _spans(variable, trials, [not _fails(trial) for trial in trials])
    search = f"No counterexample was found at {passed}." if passed else ""
    return f"{search} {_failures(seeker, trials)}".strip(), crossings


def _by_the_formula(seeker: Seeker, spans: list[Span], trials: list[Trial]) -> tuple[str, list[Estimate]]:
    """The claim is proved on the ``spans``. An end of one is a crossing only if a case fails beyond it."""
    variable, name = seeker.variable, seeker.variable.symbol
    ends = [variable.lo, *(float(end) for span in spans for end in span), variable.hi]
    crossings, failures = [], {}
    for i in range(1, len(ends) - 1):
        end, far = ends[i], ends[i - 1 if i % 2 else i + 1]
        if failing := _failing_beyond(seeker, end, far, trials):
            failures[failing[0]] = failing[1]
            low, high = sorted([end, failing[0]])
            crossings.append(Estimate(variable.name, end, low, high))
    words = [f"{name} = {_exact(a)}" if a == b else f"{_exact(a)} ≤ {name} ≤ {_exact(b)}" for a, b in spans]
    proof = f"It is proved for {' and '.join(words)}." if words else ""
    return f"{proof} {_failures(seeker, sorted((dict(trials) | failures).items()))}".strip(), crossings


def _failing_beyond(seeker: Seeker, end: float, far: float, trials: list[Trial]) -> Trial | None:
    """The failure that is found nearest to the ``end`` of a proved range, on the way to ``far``."""
    known = [trial for trial in trials if _fails(trial) and min(end, far) <= trial[0] <= max(end, far)]
    nearest = min(known, key=lambda trial: abs(trial[0] - end), default=None)
    way = (nearest[0] if nearest else far) - end
    for share in _SHARES if way else ():
        value = short_decimal(end + share * way, abs(share * way) / 10)
        if seeker.variable.whole:
            value = int(end + math.copysign(math.ceil(abs(share * way)), way))
        start = min((trial for trial in trials if trial[1].ratio > 0), key=lambda t: abs(t[0] - value))[1]
        if (found := seeker.carried(start, value, None, _CASES)) and _fails((value, found)):
            return value, found
    return nearest


def _fails(trial: Trial) -> bool:
    found = trial[1]
    return found.ratio > (1 if found.certified else 1 + _ROUNDING)


def _narrowed(seeker: Seeker, passing: Trial, failing: Trial) -> tuple[Trial, Trial]:
    """Two settings on either side of a crossing, brought closer by bisection."""
    for _ in range(_HALVINGS):
        ends = passing[0], failing[0]
        middle = short_decimal(sum(ends) / 2, abs(ends[0] - ends[1]) / 10)
        if seeker.variable.whole:
            middle = sum(ends) // 2
        if middle in ends:
            break
        found = seeker.carried(failing[1], middle, None, _CASES)
        if not (found := seeker.carried(passing[1], middle, found, _CASES)):
            break
        if _fails((middle, found)):
            failing = middle, found
        else:
            passing = middle, found
    return passing, failing


def _failures(seeker: Seeker, trials: list[Trial]) -> str:
    """Only a case that `check` would certify is called a failure outright."""
    certain = [
        _fails(trial) and run_exactly(seeker.probe, trial[1].point).outcome == "fails" for trial in trials
    ]
    doubtful = [_fails(trial) and not sure for trial, sure in zip(trials, certain, strict=True)]
    sentences = []
    if any(certain):
        sentences.append(f"It fails, in exact arithmetic, at {_spans(seeker.variable, trials, certain)}.")
    if any(doubtful):
        sentences.append(
            f"It seems to fail, with no certificate, at {_spans(seeker.variable, trials, doubtful)}."
        )
    return " ".join(sentences)


def _spans(variable: Variable, trials: list[Trial], chosen: list[bool]) -> str:
    parts = []
    for is_chosen, group in itertools.groupby(zip(trials, chosen, strict=True), lambda pair: pair[1]):
        values = [f"{trial[0]:.10g}" for trial, _ in group]
        if is_chosen and len(values) > 1:
            parts.append(f"each {variable.symbol} tried from {values[0]} to {values[-1]}")
        elif is_chosen:
            parts.append(f"{variable.symbol} = {values[0]}")
    return " and ".join(parts)


def _at_most_one(factor: Factor, variable: Variable) -> list[Span]:
    """The parts of the declared range where a formula is at most 1."""
    import sympy

    x = sympy.Symbol("x")
    above, below = factor.parts(x)
    lo, hi = (sympy.Rational(rational(end)) for end in (variable.lo, variable.hi))
    parts = sympy.solve_poly_inequality(sympy.Poly((above - below) * below, x), "<=")
    if sympy.expand(above - below) == 0:
        parts = [sympy.Interval(lo, hi)]
    region = sympy.Union(*parts) & sympy.Interval(lo, hi)
    spans = sorted(_ends(region))
    if variable.whole:
        return [(sympy.ceiling(a), sympy.floor(b)) for a, b in spans if sympy.ceiling(a) <= b]
    return spans


def _ends(region: Any) -> Iterator[Span]:
    for part in region.args if region.is_Union else [region]:
        yield from [(part.start, part.end)] if part.is_Interval else ((x, x) for x in part)


def _exact(number: Any) -> str:
    """A fraction, a terminating decimal, or else the first digits of a root."""
    if number.is_Rational and 10**12 % number.q == 0:
        return f"{float(number):.15g}"
    if number.is_Rational and number.q < 10**6:
        return str(number)
    return f"{float(number):.10g}…"
