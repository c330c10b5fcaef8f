"""How regret is measured: at the quantile that a bound names, and at the learner's worst gap."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from theorycheck.engine.claims import Run
from theorycheck.engine.rates import Estimate, Findings, Plot, Series, fit_exponent, quantile_interval
from theorycheck.validation import Array

DELTA = 0.1
_PILOT = 16  # runs at each gap. Their largest regret is near the 90% quantile
_SPACING = 1 / 3  # so that the band ends at ⅔, the exponent of a learner that explores and then commits


def quantile_trials(run: Run) -> int:
    """It takes 204 runs to enclose the 90% quantile."""
    return 600 if run.thorough else 210


def doubling_gaps(least: float, widest: float) -> list[float]:
    """``least``·2ʲ, and ``widest``. A gap that does not shrink exposes a learner whose regret is linear."""
    return [*(least * 2**j for j in range(math.ceil(math.log2(widest / least)))), widest]


def worst_regret(regrets: Callable[[float, int], Array], gaps: Sequence[float], trials: int) -> Estimate:
    """The regret that is exceeded with probability δ, at the worst of the gaps.

    ``regrets(gap, n)`` gives that of n fresh runs. A short pilot chooses the gap, and others measure it.
    """
    worst = max(gaps, key=lambda gap: regrets(gap, _PILOT).max())
    return quantile_interval(regrets(worst, trials), 1 - DELTA, "regret")


def root_growth(
    name: str, letter: str, grid: Sequence[int], points: Sequence[Estimate], trials: int, not_shown: str
) -> Findings:
    """Regrets at the lengths ``grid``, held to a growth no faster than the square root."""
    root = [points[0].estimate * math.sqrt(length / grid[0]) for length in grid]
    series = [Series.of(name, grid, points), Series("slope ½", grid, root, style="line")]
    return Findings(
        exponents=[fit_exponent(f"regret in {letter}", grid, points, 0.5, spacing=_SPACING, side="at most")],
        constants=[points[-1].scaled(grid[-1] ** -0.5, f"regret/√{letter} at {letter} = {grid[-1]:,}")],
        plots=[Plot(f"{name} at its worst gap", letter, "90% quantile of the regret", series)],
        trials=trials * len(grid),
        not_shown=f"{not_shown} The band leaves room for logarithms: a measured exponent of 0.58 would pass.",
    )


def episodes_until(regret: Array, every: int, epsilon: float) -> Array:
    """When each run's average regret last exceeded ε, from ``regret[trial, block]`` in blocks of ``every``.

    A run that ends above ε gets its whole length, so the caller has to count such runs too.
    """
    ends = every * np.arange(1, regret.shape[1] + 1)
    return np.where(regret.cumsum(axis=1) > epsilon * ends, ends, every).max(axis=1)
