"""How far a relation is from failing."""

import math

from theorycheck.kernels.jit import kernel
from theorycheck.mdp.checks import Array

Margins = tuple[float, float, float, float, float]


@kernel
def margin(small: float, large: float, equal: bool, relative: float, floor: float) -> Margins:
    """For small ≤ large, or small = large: score, gap, ratio, and the lesser and greater size of a side.

    The score lies in [−1, 1] and is positive exactly when the gap exceeds the tolerance. Two sides that
    are both lost in rounding score −1 and have no ratio. The score is NaN if a side is not finite.
    """
    lesser, greater = min(abs(small), abs(large)), max(abs(small), abs(large))
    gap = abs(small - large) if equal else small - large
    if not math.isfinite(gap):
        return math.nan, gap, -math.inf, lesser, greater
    ratio = -math.inf
    if equal:
        ratio = greater / lesser if lesser > 1000 * floor and small * large > 0 else ratio
    elif large > 1000 * floor:
        ratio = small / large
    elif small < -1000 * floor and large < 0:
        ratio = large / small
    return (gap - relative * greater - floor) / (lesser + greater + floor), gap, ratio, lesser, greater


@kernel
def margins(
    small: Array, large: Array, equal: bool, relative: float, floor: float, scores: Array
) -> tuple[Margins, float]:
    """The largest of each `margin` over several entries, and the widest slack. Scores go into ``scores``."""
    slack = 0.0
    score, gap, ratio, lesser, greater = -1.0, -math.inf, -math.inf, 0.0, 0.0
    for i in range(len(small)):
        a, b, c, d, e = margin(small[i], large[i], equal, relative, floor)
        scores[i] = a
        if math.isnan(a):
            return (a, b, c, d, e), slack
        score, gap, ratio = max(score, a), max(gap, b), max(ratio, c)
        lesser, greater = max(lesser, d), max(greater, e)
        slack = max(slack, -b)
    return (score, gap, ratio, lesser, greater), slack if len(small) > 1 else 0.0
