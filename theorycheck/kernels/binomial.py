"""Binomial draws, eight to a vector, at a cost that does not grow with the number of samples.

Each method makes one attempt at Bin(n, p), for p ≤ ½, from numbers u and v in [0, 1). It returns the draw as
a base and a step from it, since a float cannot hold their sum beyond 2⁵³. A base of −1 is a failure.

The squeeze and the rejection are Hörmann's BTRS (1993). The decimal constants are his, and fit a hat function
above the binomial law and a box below it.
"""

from theorycheck.kernels.jit import kernel
from theorycheck.kernels.simd import above, exp, floor, greater, lesser, log_ratio, nonzero, root, splat
from theorycheck.validation import Array

REJECT_FROM = 10
"""The least mean for which BTRS is valid."""

_SHIFT = 9.0  # k! is read from Γ(k + 9), where five terms of Stirling's series are right to 10⁻¹³


@kernel
def by_inversion(n: Array, p: Array, u: Array) -> tuple[Array, Array]:
    """Take the masses of 0, 1, … off u until it is negative. This suits a small mean."""
    q = 1.0 - p
    log_q = log_ratio(q, splat(1.0)) + (1.0 - q - p) / q  # the second term is what rounding q lost
    odds, mass, draw, k = p / q, exp(n * log_q), splat(0.0), 0.0
    while True:
        u = u - mass
        going = above(0.0, u, 0.0, above(mass, 0.0, 1.0, 0.0))
        if not nonzero(going):
            # A u that outlasts the masses fell in the rounding error of their total.
            return above(0.0, u, 0.0, -1.0), draw
        mass *= odds * (n - k) * (1 / (k + 1))
        draw += going
        k += 1


@kernel
def _rising(k: Array) -> Array:
    """(k + 1)(k + 2)⋯(k + 8), which is Γ(k + 9)/k!, with its factors paired from both ends."""
    ends = (k + 1.0) * (k + 8.0)
    return ends * (ends + 6.0) * ((ends + 10.0) * (ends + 12.0))


@kernel
def _stirling(inverse: Array) -> Array:
    """log Γ(z) less (z − ½)·log z − z + log √(2π), given 1/z."""
    w = inverse * inverse
    return inverse * (1 / 12 - w * (1 / 360 - w * (1 / 1260 - w * (1 / 1680 - w * (1 / 1188)))))


@kernel
def _factorial_ratio(a: Array, b: Array) -> tuple[Array, Array]:
    """The c and e with a!/b! = c·exp(e)·(b + 9)ᵃ⁻ᵇ. No two huge logarithms cancel."""
    x, y = a + _SHIFT, b + _SHIFT
    both = 1.0 / (x * y)
    exponent = (x - 0.5) * log_ratio(x, y) - (x - y) + (_stirling(y * both) - _stirling(x * both))
    return _rising(b) / _rising(a), exponent


@kernel
def _propose(n: Array, p: Array, u: Array) -> tuple[Array, Array, Array, Array, Array, Array]:
    """The mode and the step that the hat maps u to. Then σ, u's distance from 0 or 1, b and a/distance."""
    spread, mode, edge = root(n * p * (1.0 - p)), floor((n + 1.0) * p), lesser(u, 1.0 - u)
    b = 1.15 + 2.53 * spread
    slope = (0.0248 * b + 0.01 * p - 0.0873) / edge
    return mode, floor((2.0 * slope + b) * (u - 0.5) + (n * p - mode + 0.5)), spread, edge, b, slope


@kernel
def by_squeeze(n: Array, p: Array, u: Array, v: Array) -> tuple[Array, Array]:
    """A cheap test that passes most of what `by_rejection` would. What fails goes there, with its u and v."""
    mode, step, _, edge, b, _ = _propose(n, p, u)
    base = above(edge, 0.07, above((v - 0.08) * b, 4.2, mode, -1.0), -1.0)
    return base, above(0.0, base, 0.0, step)


@kernel
def by_rejection(n: Array, p: Array, u: Array, v: Array) -> tuple[Array, Array]:
    """Keep the step from the mode if the hat, at the share 1 − v of its height, lies under the law."""
    mode, proposal, spread, edge, b, slope = _propose(n, p, u)
    rest = n - mode
    step = lesser(greater(proposal, 0.0 - mode), rest)
    wins, log_wins = _factorial_ratio(mode + step, mode)
    losses, log_losses = _factorial_ratio(rest - step, rest)
    tilt = log_ratio(p * (rest + _SHIFT), (1.0 - p) * (mode + _SHIFT))
    # Both sides are relative to the mode's mass, and the factors that need no logarithm join the hat.
    law = step * tilt - log_wins - log_losses
    hat = log_ratio((1.0 - v) * (2.83 * b + 5.1) * spread * edge * (wins * losses), b * (slope + b * edge))
    return above(step, proposal, -1.0, above(proposal, step, -1.0, above(law, hat, mode, -1.0))), step
