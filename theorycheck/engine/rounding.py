"""Telling a small violation from rounding with floats alone, where exact arithmetic cannot be had."""

from collections.abc import Callable

import numpy as np

from theorycheck.engine.probe import Probe
from theorycheck.engine.relations import SIDES_OWN_DIGITS, Relation, Unmet, aligned, coarseness, relations_of
from theorycheck.kernels.moves import BOX
from theorycheck.spaces.domain import Point
from theorycheck.validation import Array

_ROUNDING = 4e-12  # of a side, for each step of the horizon: some ten thousand units in the last place
_JITTER = 1e-12
_REPEATS = 12


def is_systematic(
    probe: Probe,
    point: Point,
    rng: np.random.Generator,
    relations_at: Callable[[Point], list[Relation]] | None = None,
) -> bool:
    """Whether some entry fails by more than its sides' last digits, and keeps its gap when the case's change.

    Rounding beside a zero passes the first test, but changes with the case. Where the case cannot change, as
    with integers, such a gap must at least be large beside the last digits of the inputs. ``relations_at``
    stands in for the claim, as a trial with fixed draws does.
    """
    if probe.claim.oracle != "exact":  # its author has said that it is accurate only to the tolerance
        return False
    drawn = relations_at is not None
    relations_at = relations_at or (lambda case: relations_of(probe.call(case)))
    layout, horizon = point.layout, probe.horizon(point)
    share = _ROUNDING * horizon
    # Zeros move too, but in a tiny range by no more than its own last digits.
    reach = np.where(layout.table[:, 0] == BOX, np.minimum(abs(layout.limits[:, :2]).max(axis=1), 1), 0)
    reach = np.repeat(reach, layout.table[:, 2] * layout.table[:, 3])
    distinct, alike = np.unique(point.x, return_inverse=True)
    try:
        gap, lesser = _gaps(relations_at(point), share)
        kept, responds = gap > 0, np.zeros(len(gap), dtype=bool)
        for _ in range(_REPEATS):
            if not kept.any():
                return False
            jitter = rng.uniform(-_JITTER, _JITTER, len(distinct))[alike]  # equal numbers stay equal
            moved = _gaps(relations_at(layout.confined(point.x * (1 + jitter) + 0.01 * jitter * reach)), 0)[0]
            kept &= abs(moved - gap) <= 1e-3 * gap
            responds |= moved != gap
    except (Exception, Unmet):  # next to the case, the claim is another computation
        return False
    visible = responds | (lesser > 0) | (gap > 0.1 * share * probe.unit)
    if drawn:  # a draw around a large input rounds the same way when that input is shifted
        visible = responds | (gap > SIDES_OWN_DIGITS * max(1.0, abs(point.x).max(initial=0)))
    return bool((kept & visible).any())


def _gaps(relations: list[Relation], relative: float) -> tuple[Array, Array]:
    """Every entry's violation, or 0 where that is within ``relative`` of its sides; and its lesser side."""
    gaps, lessers = [], []
    for relation in relations:
        small, large = aligned(*relation.ordered())
        precision = max(relative, coarseness(small, large))
        small, large = small.astype(float).ravel(), large.astype(float).ravel()
        gap = abs(small - large) if relation.sign == "==" else small - large
        gaps.append(np.where(gap > precision * np.maximum(abs(small), abs(large)), gap, 0))
        lessers.append(np.minimum(abs(small), abs(large)))
    return np.concatenate(gaps), np.concatenate(lessers)
