"""What the evidence of a run amounts to: a verdict, and its reason in plain words."""

import math
from typing import Any

from theorycheck.engine.certify import record
from theorycheck.engine.chance import Test, too_high
from theorycheck.engine.claims import Claim, shown
from theorycheck.engine.evidence import Evidence, Judge
from theorycheck.engine.probe import Mistake, Probe
from theorycheck.engine.rates import LEVEL, Plot, Series
from theorycheck.engine.results import Tightness
from theorycheck.engine.tally import Tally
from theorycheck.engine.written_equalities import allows_a_tolerance
from theorycheck.spaces.domain import Point

Outcome = dict[str, Any]
"""The fields of a `Result` that a run decides."""

MOST_SHOWN = 2000
"""The most numbers in a tightest case that is kept."""

_LEAST_INFORMATIVE = 10
_LEAST_BEFORE_THE_CLOCK = 100  # a search that the clock stopped sooner has not got past its starts


def mistaken(probe: Probe, mistake: Mistake) -> Outcome:
    return {"verdict": "error", "reason": str(mistake), "case": record(probe, mistake.point)}


def failed(probe: Probe, point: Point, evidence: Evidence) -> Outcome:
    """``refuted`` on a certificate or a statistical test, and otherwise ``suspect``."""
    if isinstance(evidence, Test):
        return tested(probe, point, evidence)
    reading, case = probe.read(point), record(probe, point, evidence)
    outcome = {"case": case, "tightness": _finite(reading.ratio), "gap": _finite(reading.gap)}
    if evidence.outcome != "fails":
        reason = f"It fails in floats, but no exact replay settles it: {evidence.reason}."
        if reading.widest_gap <= 0:
            reason = f"It fails in an exact replay, but that is no certificate: {evidence.reason}."
        return outcome | {"verdict": "suspect", "reason": reason}
    reason = "The counterexample fails in exact arithmetic too."
    if not 0 < reading.widest_gap < math.inf:
        reason = "The counterexample fails in exact arithmetic. In floats, rounding or overflow hides that."
        if evidence.broken is not None and not (evidence.broken.lhs - evidence.broken.rhs).is_finite:
            reason = "The counterexample fails in exact arithmetic too, where a divergence is infinite."
        outcome |= {"tightness": None, "gap": None}
    return outcome | {"verdict": "refuted", "certified": True, "reason": reason}


def tested(probe: Probe, point: Point, test: Test) -> Outcome:
    """The verdict on a probabilistic claim at one case."""
    outcome = {"tightness": test.ratio, "case": record(probe, point)}
    if not probe.draws or not (test.rejected or test.needed):
        why = "the trial never drew from its rng at the hardest case, so it tried one outcome only"
        return outcome | {"verdict": "inconclusive", "reason": f"{probe.claim.location}: {why}."}
    if test.doubt:
        return outcome | {"verdict": "suspect", "reason": f"{test}, but {test.doubt}."}
    if test.rejected:
        reason = f"{test}: an exact binomial test rejects the claim at level {LEVEL:g}."
        if test.confirmed:
            reason += (
                f" The failing trials that were replayed ({test.confirmed}) fail in exact arithmetic too."
            )
        elif not test.exact:
            reason += " The trials do not replay, but their gaps are steadier than rounding."
        return outcome | {"verdict": "refuted", "reason": reason}
    rate = f"a failure rate of {too_high(test.delta):g}"
    if test.cleared:
        reason = f"At the hardest case {test}, which rules out {rate}."
        if test.exact:
            reason += " They were run in exact arithmetic, as floats failed by rounding or overflow."
        elif probe.forgiving:
            reason += " Failures within the last digits of the inputs were dismissed as rounding."
        return outcome | {"verdict": "held", "reason": reason}
    reason = f"At the hardest case {test}. Ruling out {rate} needs about {test.needed:,} trials"
    return outcome | {"verdict": "inconclusive", "reason": f"{reason}: give seconds= enough for them."}


def one_case(judge: Judge, point: Point, met: bool) -> Outcome:
    """The verdict on a single case that did not fail."""
    if not judge.settled and (judge.unmet or not met):
        reason = "This case decides nothing: it misses the assumptions, or a solver was inaccurate."
        return {"verdict": "inconclusive", "reason": reason}
    if judge.overflow:
        return {"verdict": "inconclusive", "reason": _overflowed(judge)}
    how = "exactly" if judge.settled else "in floats"
    reason = f"The claim holds on this one case, {how}. Check it again to search the others."
    return {"verdict": "held", "reason": reason, "case": record(judge.probe, point)}


def enumerated(claim: Claim) -> Outcome:
    scope = f"all {claim.domain.count():,.0f} cases ({claim.domain})" if claim.spaces else "its one case"
    return {"verdict": "proved", "scope": f"{scope}, exactly", "reason": f"Checked in {scope}, exactly."}


def unproved(why: str) -> Outcome:
    return {"verdict": "inconclusive", "reason": f"The proof did not go through: {why}."}


def unreached(claim: Claim) -> Outcome:
    reason = (
        "random cases miss an assumed equality, and those of a probabilistic claim are not moved onto one. "
        "Compute one input from the others, or assume tc.le on the distance if they are only close"
    )
    return {"verdict": "inconclusive", "reason": f"{claim.location}: {reason}."}


def searched(tally: Tally, cut_short: bool) -> str:
    cases = "case" if tally.informative == 1 else "cases"
    reason = f"No counterexample in {tally.informative:,} informative {cases} of {tally.cases:,}"
    return f"{reason}, when the time ran out." if cut_short else f"{reason}."


def held(tally: Tally, judge: Judge, tightest: Point | None, cut_short: bool) -> Outcome:
    """A pass, with how tight it was and how much of it exact arithmetic has seen."""
    reason, ratio = searched(tally, cut_short), tally.ratio
    if judge.settled:
        reason += f" {judge.settled:,} held exactly, with the nearest misses"
        reason += f" but for {len(judge.obstacles):,} that no replay settled." if judge.obstacles else "."
    elif judge.obstacles:
        reason += f" It was judged in floats alone: {judge.obstacles[0]}."
    for cause, count in judge.dismissed.items():
        failures = "1 failure in floats was" if count == 1 else f"{count:,} failures in floats were"
        reason += f" {failures} dismissed as {cause} after an exact replay."
    for file, line in sorted({site.line for site in tally.projector.moved_onto}):
        if allows_a_tolerance(file, line):
            reason += (
                f" The tolerance at {shown(file)}:{line} was read as “equal”, so this says nothing of cases "
                "that are only close. For those, assume tc.le on the distance."
            )
    outcome: Outcome = {"verdict": "held", "reason": reason, "gap": _finite(tally.gap)}
    if judge.obstacles and not judge.settled:
        outcome["notes"] = {"floats_alone": True}
    if tightest is not None:
        reading = tally.probe.read(tightest)
        ratio = max(ratio, reading.ratio)
        tally.keep_ratios(reading)
        outcome |= {"case": record(tally.probe, tightest), "plots": _under_the_bound(tally, tightest)}
    relations = tuple(_tightness(name, sign, most) for (name, sign), most in tally.ratios.items())
    return outcome | {"tightness": _finite(min(ratio, 1.0)), "relations": relations}  # an excess is rounding


def _tightness(name: str | int, sign: str, ratio: float) -> Tightness:
    label = f"relation {name + 1}" if isinstance(name, int) else str(name)
    if sign == "==" or (sign == ">=" and ratio == 0):  # of x ≥ 0 the ratio is 0, however near x comes
        return Tightness(label, sign, None)
    return Tightness(label, sign, _finite(min(ratio, 1.0)))


def shortfall(tally: Tally, judge: Judge, cut_short: bool, enumerating: bool) -> Outcome | None:
    """``inconclusive``, if a run that found nothing has seen too little to pass."""
    claim = tally.probe.claim
    if cut_short and enumerating:
        reason = f"The time ran out after {tally.cases:,} of the {claim.domain.count():,.0f} cases."
    elif cut_short and tally.cases < _LEAST_BEFORE_THE_CLOCK:
        reason = f"The time ran out after only {tally.cases:,} cases. Give it more seconds=, or cases=."
    elif tally.undecided > tally.cases / 10:
        reason = f"A solver was inaccurate in {tally.undecided:,} of {tally.cases:,} cases."
    elif judge.overflow:
        reason = _overflowed(judge)
    elif judge.unmet and not judge.settled and not judge.obstacles:
        reason = f"{claim.location}: the cases that met the assumptions in floats did so only by rounding."
    elif lack := _lack(tally, 1 if enumerating else _LEAST_INFORMATIVE):
        return {"verdict": "inconclusive", "reason": lack, "notes": {"trivial": True}}
    else:
        return None
    return {"verdict": "inconclusive", "reason": reason}


def _overflowed(judge: Judge) -> str:
    return (
        f"A machine integer overflows, so floats cannot be trusted, and no replay finishes: {judge.overflow}."
    )


def _lack(tally: Tally, least: int) -> str:
    """Why the run could not have failed, if it could not."""
    where = tally.probe.claim.location
    if tally.unmet == tally.cases > 0:
        return (
            f"{where}: none of {tally.cases:,} cases met the assumptions. Narrow the spaces, or give "
            "tc.assume a relation such as tc.le(x, y) or tc.eq(x, y), which the search can follow."
        )
    if tally.informative < least:
        return (
            f"{where}: only {tally.informative} of {tally.cases:,} cases were informative, and "
            f"{tally.unmet:,} missed the assumptions. A case is trivial if the claim says so, if both sides "
            "of an inequality are 0, or if its bound is infinite."
        )
    rare = [kind for kind, count in tally.kinds.items() if count < least]
    return f"Only {tally.kinds[rare[0]]} of {tally.cases:,} cases reached “{rare[0]}”." if rare else ""


def _under_the_bound(tally: Tally, tightest: Point) -> tuple[Plot, ...]:
    """One side against the other, on a sample of the cases tried."""
    if tally.probe.sides(tightest) is None:
        return ()
    sides = filter(None, map(tally.probe.sides, (*tally.shown, tightest)))
    pairs = [[float(f"{x:.4g}") for x in pair] for pair in sides if 1e-9 * max(pair[1], 1) < pair[0] < 1e300]
    if len({large for _, large in pairs}) < 10:
        return ()
    small, large = zip(*pairs, strict=True)
    ends = [min(large), max(large)]
    series = Series("cases tried", large, small), Series("equality", ends, ends, style="bound")
    return (Plot("Under the bound", "larger side", "smaller side", series),)


def _finite(x: float) -> float | None:
    return float(x) if math.isfinite(x) else None
