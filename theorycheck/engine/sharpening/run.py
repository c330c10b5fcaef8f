"""`sharpen`: from a claim to its best factor."""

import math
import time
from collections.abc import Iterable
from typing import Any, overload

import numpy as np

from theorycheck.engine.claims import Claim
from theorycheck.engine.probe import Mistake
from theorycheck.engine.refuter import Budget
from theorycheck.engine.results import Result
from theorycheck.engine.run import Checker, guarded
from theorycheck.engine.sharpening.sharpened import Sharpened
from theorycheck.engine.sharpening.variable import Variable, ends_beyond, settings_of, variable_of
from theorycheck.engine.supervision.limits import search_limits
from theorycheck.engine.supervision.watch import Watch
from theorycheck.errors import InputError

_MOST_CASES, _MOST_SECONDS = 300_000, 120  # with no budget given; most searches have converged long before
_FIRST_SWEEP = 2000  # cases at each setting
_SHARES = 8  # of a smaller budget, the first sweep takes one, which leaves enough for the sweeps to agree


@overload
def sharpen(
    claim: Claim, *, over: None = None, cases: int | None = None, seconds: float | None = None, seed: int = 0
) -> Result: ...


@overload
def sharpen(
    claim: Claim,
    *,
    over: str,
    at: Iterable[float] | None = None,
    cases: int | None = None,
    seconds: float | None = None,
    seed: int = 0,
) -> Sharpened: ...


def sharpen(
    claim: Claim,
    *,
    over: str | None = None,
    at: Iterable[float] | None = None,
    cases: int | None = None,
    seconds: float | None = None,
    seed: int = 0,
) -> Result | Sharpened:
    """Find the least factor f for which lhs ≤ f · rhs. Broken variants are not run.

    Args:
        claim: A function declared with `claim`.
        over: "gamma", a size such as "H", or a scalar input. The factor is then found as a function of it.
        at: Its values. By default about six, across its declared range.
        cases, seconds: The search's budget in all, as in `check`.
        seed: Fixes the random draws.

    Returns:
        Without ``over``, a result with the largest ratio found as ``tightness``, and its case as
        ``tightest``. With it, a `Sharpened`: the ``formula`` if one is proved, ``exponents`` and ``plots``.

    Example:
        x(1 − x) peaks at ¼, which is half of the bound claimed here.

        >>> import theorycheck as tc
        >>> @tc.claim(x=tc.spaces.reals(0, 1))
        ... def variance_of_a_coin(x):
        ...     return tc.le(x * (1 - x), 0.5)
        >>> round(tc.sharpen(variance_of_a_coin).tightness, 3)
        0.5
    """
    checker = Checker(cases, seconds, seed, "quick", sharpen=True)
    if over is None:
        if at is not None:
            raise InputError('at gives the values of what over names, as in over="gamma", at=[0.5, 0.9]')
        return checker.alone(claim)
    if not isinstance(claim, Claim) or claim.experimental:
        raise InputError(f"expected a claim made with @tc.claim(…), not {claim!r}")
    variable = variable_of(claim, over)
    settings = settings_of(variable, at)
    ends = ends_beyond(variable, settings) if at is None else []
    start, watch = time.perf_counter(), Watch(claim.id)
    found = guarded(
        claim,
        watch,
        lambda: _traced(claim, variable, settings, ends, checker.budget, checker.seed, watch),
        search_limits(checker.budget.seconds, 1),
    )
    if "verdict" in found:  # the claim's own code ended the run
        raise InputError(f"cannot sharpen {claim.id}: {found['reason']}")
    found |= {"id": claim.id, "over": variable.name, "symbol": variable.symbol, "domain": str(claim.domain)}
    return Sharpened(**found, seed=checker.seed, seconds=round(time.perf_counter() - start, 3))


def _traced(
    claim: Claim,
    variable: Variable,
    settings: list[float],
    ends: list[float],
    budget: Budget,
    seed: int,
    watch: Watch,
) -> dict[str, Any]:
    from theorycheck.engine.sharpening.curve import Curve
    from theorycheck.engine.sharpening.findings import findings
    from theorycheck.engine.sharpening.seeking import Seeker

    seeker = Seeker(claim, variable, seed, watch.before_call)
    is_given = bool(budget.cases or budget.seconds)
    most, seconds = (budget.cases, budget.seconds) if is_given else (_MOST_CASES, _MOST_SECONDS)
    curve = Curve(seeker, settings, ends)
    with np.errstate(all="ignore"):
        try:
            seeker.warm_up(settings[0])
            seeker.most, seeker.deadline = most or math.inf, time.perf_counter() + (seconds or math.inf)
            curve.trace(min(_FIRST_SWEEP, seeker.most / len(settings) / _SHARES), in_full=is_given)
            with seeker.off_budget():  # simplifying and bisecting
                return findings(curve) | {"cases": seeker.cases}
        except Mistake as mistake:
            return {"verdict": "error", "reason": str(mistake)}
