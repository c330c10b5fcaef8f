"""How far a relation is from failing."""

import math

from theorycheck.kernels.jit import kernel
from theorycheck.mdp.checks import Array

Margins = tuple[float, float, float, float, float, float]


@kernel
def margin(small: float, large: float, equal: bool, relative: float, floor: float) -> Margins:
    """For small ≤ large, or small = large: score, gap, ratio, the sides' lesser and greater size, faint gap.

    The score lies in [−1, 1] and is positive exactly when the gap exceeds the tolerance. Two sides that
    are both lost in rounding score −1 and have no ratio. The score is NaN if a side is not finite.
    A faint gap is large beside two positive sides, yet within the tolerance; otherwise it is 0.
    """
    lesser, greater = min(abs(small), abs(large)), max(abs(small), abs(large))
    gap = abs(small - large) if equal else small - large
    if not math.isfinite(gap):
        return math.nan, gap, -math.inf, lesser, greater, 0.0
    ratio = -math.inf
    if equal:
        ratio = greater / lesser if lesser > 10 * floor and small * large > 0 else ratio
    elif large > 10 * floor:
        ratio = small / large
    elif small < -10 * floor and large < 0:
        ratio = large / small
    score = (gap - relative * greater - floor) / (lesser + greater + floor)
    faint = gap if score <= 0 and not equal and 0 < large < small / 1.001 else 0.0
    return score, gap, ratio, lesser, greater, faint


@kernel
def margins(
    small: Array, large: Array, equal: bool, relative: float, floor: float, scores: Array
) -> tuple[Margins, float]:
    """The largest of each `margin` over several entries, and the widest slack. Scores go into ``scores``."""
    slack = faint = 0.0
    score, gap, ratio, lesser, greater = -1.0, -math.inf, -math.inf, 0.0, 0.0
    for i in range(len(small)):
        a, b, c, d, e, f = margin(small[i], large[i], equal, relative, floor)
        scores[i] = a
        if math.isnan(a):
            return (a, b, c, d, e, f), slack
        score, gap, ratio = max(score, a), max(gap, b), max(ratio, c)
        lesser, greater = max(lesser, d), max(greater, e)
        slack, faint = max(slack, -b), max(faint, f)
    return (score, gap, ratio, lesser, greater, faint), slack if len(small) > 1 else 0.0
