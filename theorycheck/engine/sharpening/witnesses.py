"""Showing that a factor cannot be lowered at one setting: by a case that attains it, or by a limit."""

from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from theorycheck.engine.climbs import ascend, climb
from theorycheck.engine.sharpening.guessing import simplest_between
from theorycheck.engine.sharpening.ratios import exact_ratio, float_ratio, replayed
from theorycheck.engine.sharpening.seeking import Found, Seeker, patience
from theorycheck.engine.simplify import Simplifier
from theorycheck.exact.number import Exact, rational
from theorycheck.kernels.moves import BOX, SIMPLEX
from theorycheck.spaces.domain import Point

DIGITS = (20, 50, 90)
"""A family's ratio must agree with the factor in each of these many digits, once ε has ten more."""

_GRIDS = (8, 16)  # cells to a range: at a simple setting, the numbers of a worst case are often on one
_LAST_DIGITS = 1e-14
_NEAR = (1e-1, 3e-2, 1e-2, 3e-3, 1e-3, 1e-4, 1e-5, 1e-6, 1e-8)  # how far a number may be from its limit


class Between(Point):
    """The case ``limit + epsilon * (self - limit)``, for an exact replay.

    Both ends are inside the claim's spaces, which are convex in the numbers that differ, so this is too.
    """

    limit: Point
    epsilon: Fraction

    def _rational(self, lifter: Any) -> Any:
        start, end = self.limit._rational(lifter), super()._rational(lifter)
        differs = self.limit.x != self.x
        for b, block in enumerate(self.layout.domain.blocks):
            if block.kind == SIMPLEX:  # its largest entry takes up the rounding of the others
                differs[self.layout.slices[b]] = True
        end[differs] = (start + (end - start) * Exact(self.epsilon))[differs]
        return end


@dataclass(frozen=True)
class Witness:
    """A case that attains a factor, or else one whose ratio tends to it on the way to a ``limit``."""

    found: Found
    limit: Point | None = None


def witness(
    seeker: Seeker, found: Found, value: float, factor: Fraction, loss: float, cases: float
) -> Witness | None:
    """One try at a witness near a case. Simplifying it may cost its ratio a share ``loss``."""
    simple = None
    with seeker.counting(value, float(factor), cases) as tally:

        def score(point: Point) -> float:
            reading = tally.reach(point)
            return float_ratio(reading) - 1 + loss if reading.informative else min(reading.score, -2)

        start, margin = ascend(score, tally.own(found.point), seeker.rng, patience(found.point))
        if margin > 0:
            simple = Simplifier(score, seeker.rng, tally.most - tally.cases, seeker.deadline).run(start)
    member = simple and seeker.certified(simple, 0)
    if member and (shown := _from(seeker, member, factor)):
        return shown
    if _attains(found, factor):
        return Witness(found)
    on_grid = simple and _on_a_grid(seeker, simple, value, factor, cases)
    return Witness(on_grid) if on_grid and _attains(on_grid, factor) else None


def _on_a_grid(seeker: Seeker, point: Point, value: float, factor: Fraction, cases: float) -> Found | None:
    with seeker.counting(value, float(factor), cases) as tally:
        for grid in _GRIDS if any(grid % rational(value).denominator == 0 for grid in _GRIDS) else ():
            layout, x = tally.own(point)
            climb(
                tally.score, layout.confined(x, grid), seeker.rng, 2 * patience(point), goal=-1e-7, grid=grid
            )
    return seeker.best(tally, None)


def _attains(found: Found, factor: Fraction) -> bool:
    ratio = exact_ratio(found.replay)
    return ratio is not None and ratio.is_rational and ratio.fraction() == factor


def _from(seeker: Seeker, member: Found, factor: Fraction) -> Witness | None:
    if _attains(member, factor):
        return Witness(member)
    limits = list(_limits(member.point, seeker.variable.block))
    for limit in limits:
        if (found := seeker.certified(limit, 0)) and _attains(found, factor):
            return Witness(found)
    for limit in limits if member.certified else ():
        if all(_is_near(seeker, member.point, limit, digits, factor) for digits in DIGITS):
            return Witness(member, limit)
    return None


def _is_near(seeker: Seeker, member: Point, limit: Point, digits: int, factor: Fraction) -> bool:
    case = Between(*member)
    case.limit, case.epsilon = limit, Fraction(1, 10 ** (digits + 10))
    ratio = exact_ratio(replayed(seeker.probe, case, floats_agree=False))  # floats cannot hold this case
    return ratio is not None and ratio.is_finite and (ratio / Exact(factor) - 1).bound() <= 10.0**-digits


def _limits(point: Point, fixed: int) -> Iterator[Point]:
    """The case with its numbers moved to simple fractions nearby, the coarsest first.

    γ stays, and so does the ``fixed`` block, which holds the setting.
    """
    layout, seen = point.layout, {point.x.tobytes()}
    for near in _NEAR:
        x = point.x.copy()
        for b, block in enumerate(layout.domain.blocks):
            if b not in (0, fixed) and block.kind in (BOX, SIMPLEX):
                cut = layout.slices[b]
                x[cut] = [float(simplest_between(entry - near, entry + near)) for entry in x[cut]]
        limit = layout.confined(x)
        if limit.x.tobytes() not in seen:
            seen.add(limit.x.tobytes())
            yield limit


def limits_of(witness: Witness) -> dict[str, str]:
    """The entries that move on the way to a witness's limit, each with its value there."""
    if witness.limit is None:
        return {}
    spaces = witness.limit.layout.domain.spaces
    names = [".".join(filter(None, [name, block.name])) for name in spaces for block in spaces[name].blocks]
    arrays = zip(names, witness.found.point.arrays()[1:], witness.limit.arrays()[1:], strict=True)
    return {
        f"{name}{entry or ''}": str(
            simplest_between(*(limit[*entry] + _LAST_DIGITS * side for side in (-1, 1)))
        )
        for name, member, limit in arrays
        for entry in np.argwhere(abs(member - limit) > _LAST_DIGITS).tolist()
    }
