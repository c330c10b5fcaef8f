"""Moving towards the solution of x = b + Wx by passes over a sparse chain W."""

from collections.abc import Callable

import numpy as np
from scipy.sparse.linalg import LinearOperator, bicgstab
from threadpoolctl import ThreadpoolController

from theorycheck.kernels.sparse import Rows, chain_pass
from theorycheck.validation import Array

ROUNDING = 8 * float(np.finfo(float).eps)
"""A smaller change than this share of the values may never come."""

ACCURACY = 1e-11
"""The error that passes leave, as a share of the largest value."""

LONGEST = ACCURACY / ROUNDING
"""The longest horizon over which rounding stays within that."""

STRETCH = 160
"""The passes that are accelerated in one go. On a large grid, a longer stretch can diverge."""

BLAS = ThreadpoolController()
"""Its threads cost more than they save on one dot product."""

Pass = Callable[[Array], tuple[float, float]]
"""Moves x towards the solution in place, and returns the largest and the mean change."""

Levelling = Callable[[Array, float, float], None]
"""Corrects the common level of x in place, given the largest and the mean change in the last pass."""

_QUICK = 0.8  # a chain mixes quickly if a pass leaves less than this of the change, on average
_LEEWAY = 3  # the factor by which the change may lag behind that
_LEVEL = 0.1  # with a mean change of this share of the largest, the values are off mainly in their level
_PLAIN_PASSES = 12  # most of the error leaves in these; what stays is in a few slow modes
_SLOW = 0.8  # a pass that leaves more than this of the change is worth accelerating, at three times its cost


def small_change(x: Array, horizon: float, accuracy: float = ACCURACY, in_sum: bool = False) -> float:
    """The change in a pass or a backup that leaves each entry accurate, or if ``in_sum``, all together."""
    largest = max(x.max(), -x.min())
    return float(max(accuracy / horizon * (x.mean() if in_sum else largest), ROUNDING * largest))


def levelling(chain: Rows, horizon: float) -> Levelling:
    """For values. Passes would wear down an error in their level at the slow rate γ."""
    nothing = np.zeros(len(chain[0]) - 1)
    shape = nothing + 1
    chain_pass(chain, nothing, shape, backward=False)  # states that end an episode drop out
    _, fall = chain_pass(chain, nothing, shape, backward=False)
    shape /= max(-fall, 1 / horizon)  # the error that makes a pass change the values by 1 on average

    def level(x: Array, largest: float, mean: float) -> None:
        if abs(mean) > _LEVEL * largest:
            x += mean * shape

    return level


def value_pass(chain: Rows, b: Array) -> Pass:
    return lambda x: chain_pass(chain, b, x, backward=False)


def settle_quickly(
    one_pass: Pass, level: Levelling, x: Array, enough: float, share: float = 0.0
) -> float | None:
    """For a chain that mixes quickly, on which passes soon leave only an error in the common level.

    Returns the change, once it is small ``enough`` or only a ``share`` is left. None if the passes are slow.
    """
    change, mean = one_pass(x)
    enough, allowed = max(enough, share * change), _LEEWAY * change
    while change > enough:
        level(x, change, mean)
        before, allowed = change, _QUICK * allowed
        change, mean = one_pass(x)
        if min(before, change) > allowed:  # one pass may lag, as a new level stirs up other errors
            return None
    return change


def settle(chain: Rows, b: Array, x: Array, enough: float, stretch: int = STRETCH) -> tuple[float, int]:
    """Move ``x`` on for about a ``stretch`` of passes, or till one changes it by under ``enough``.

    Returns the change in the last pass, and the number of passes.
    """
    change = np.inf
    for passes in range(1, 8 * _PLAIN_PASSES):
        before, change = change, chain_pass(chain, b, x, backward=False)[0]
        if change <= enough:
            break
        is_slow = change > _SLOW * before and change * min(change / before, 1) ** 20 > enough
        if passes >= _PLAIN_PASSES and is_slow:
            change, more = _accelerate(chain, b, x, enough, stretch)
            return change, passes + more
    return change, passes


def _both_ways(chain: Rows, b: Array, x: Array) -> Array:
    """``x`` after a pass in each direction. Where things only get worse, values travel against the order."""
    after = x.copy()
    chain_pass(chain, b, after, backward=True)
    chain_pass(chain, b, after, backward=False)
    return after


def _accelerate(chain: Rows, b: Array, x: Array, enough: float, stretch: int) -> tuple[float, int]:
    """Solve by BiCGSTAB for what the passes have yet to add. That can diverge, and is then thrown away."""
    zero, passes = np.zeros(len(x)), 3

    def lost_in_passes(error: Array) -> Array:
        nonlocal passes
        after, passes = _both_ways(chain, zero, error), passes + 2
        return np.subtract(error, after, out=after)

    step = _both_ways(chain, b, x) - x
    change = float(np.abs(step).max())
    if change <= enough:
        x += step
        return change, passes
    operator = LinearOperator((len(x), len(x)), lost_in_passes, dtype=float)
    with np.errstate(all="ignore"), BLAS.limit(limits=1):
        guess = x + change * bicgstab(operator, step / change, rtol=enough / change, maxiter=stretch // 4)[0]
    if np.isfinite(guess).all() and (left := chain_pass(chain, b, guess, backward=False)[0]) < change:
        x[:] = guess
        return left, passes
    x += step
    return change, passes
