"""How far a relation is from failing."""

import math

from theorycheck.kernels.jit import kernel
from theorycheck.validation import Array

Margins = tuple[float, float, float, float, float, float]


@kernel
def margin(small: float, large: float, equal: bool, relative: float, floor: float) -> Margins:
    """For small ≤ large, or small = large: score, gap, ratio, the sides' lesser and greater size, excess.

    The score lies in [−1, 1] and is positive exactly when the gap exceeds the tolerance. Two sides that
    are both lost in rounding score −1 and have no ratio. So do sides that an infinity puts in order; any
    other that is not finite scores NaN. The excess is a positive gap as a share of the greater side.
    """
    lesser, greater = min(abs(small), abs(large)), max(abs(small), abs(large))
    gap = abs(small - large) if equal else small - large
    if not math.isfinite(gap):
        in_order = small == large or (not equal and gap < 0)
        return -1.0 if in_order else math.nan, -math.inf, -math.inf, 0.0, 0.0, 0.0
    ratio = -math.inf
    if equal:
        ratio = greater / lesser if lesser > 10 * floor and small * large > 0 else ratio
    elif large > 10 * floor:
        ratio = small / large
    elif small < -10 * floor and large < 0:
        ratio = large / small
    score = (gap - relative * greater - floor) / (lesser + greater + floor)
    return score, gap, ratio, lesser, greater, gap / greater if gap > 0 else 0.0


@kernel
def margins(
    small: Array, large: Array, equal: bool, relative: float, floor: float, scores: Array
) -> tuple[Margins, float]:
    """The largest of each `margin` over several entries, and the widest slack. Scores go into ``scores``."""
    slack = excess = 0.0
    score, gap, ratio, lesser, greater = -1.0, -math.inf, -math.inf, 0.0, 0.0
    for i in range(len(small)):
        a, b, c, d, e, f = margin(small[i], large[i], equal, relative, floor)
        scores[i] = a
        if math.isnan(a):
            return (a, b, c, d, e, f), slack
        score, gap, ratio = max(score, a), max(gap, b), max(ratio, c)
        lesser, greater, excess = max(lesser, d), max(greater, e), max(excess, f)
        if b > -math.inf:
            slack = max(slack, -b)
    return (score, gap, ratio, lesser, greater, excess), slack if len(small) > 1 else 0.0
