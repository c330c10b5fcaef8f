"""What a claim's assumed equalities leave over at a case, and which of them only check a computation.

``np.allclose`` may equate inputs, or check that an iteration has converged. The neighbours of a case tell
which: an equality holds on a thin slab, which they leave, and a check holds on a region.
"""

import sys
import zlib
from collections.abc import Callable, Collection, Iterator

import numpy as np

from theorycheck.engine.relations import Line, Residual, Site, Unmet, evaluation
from theorycheck.kernels.moves import BOX, SIMPLEX
from theorycheck.spaces.domain import Point
from theorycheck.validation import Array

Call = Callable[[Point], object]

NEAR, FAR = 0.001, 0.02
"""Steps to a neighbour, as shares of a range. One stays in a narrow region, and the other leaves any slab."""

_NEIGHBOURS = 32
_MOST_STAYING = {FAR: 4, NEAR: 12}  # in a slab, by luck. Half of them stay at the edge of a region
_ALL = sys.maxsize


def residuals(call: Call, point: Point, wanted: int = 0, checks: Collection[Site] = ()) -> list[Residual]:
    """The equalities that a call comes to: the first ``wanted``, or with 0 up to one that stops it.

    Those among the ``checks`` leave nothing over.
    """
    found = _reached(call, point, wanted)[0]
    return [r._replace(values=0 * r.values, missed=False) if r.site in checks else r for r in found]


def joined(found: list[Residual]) -> Array:
    return np.concatenate([residual.values for residual in found])


def ends(point: Point) -> tuple[Array, Array]:
    """The least and the largest value of every entry. Both are its own value where it cannot slide."""
    layout, lows, highs = point.layout, point.x.copy(), point.x.copy()
    for b, cut in enumerate(layout.slices):
        if layout.table[b, 0] in (BOX, SIMPLEX):
            lows[cut], highs[cut] = layout.bounds(b, point.x[0])
    return lows, highs


def checks_among(found: list[Residual], call: Call, point: Point, reach: float) -> set[Site]:
    """Those of a case's equalities that it meets as they are written, as does one of two neighbours."""
    if not (met := _met(found)):
        return met
    nearby = (_met(residuals(call, case, _ALL)) for case in neighbours(point, 2, reach))
    return met & set[Site]().union(*nearby)


def equates_inputs(call: Call, point: Point, line: Line) -> bool:
    """Whether nearly all the neighbours of a case come to the assumption at a line, and miss it."""

    def misses(case: Point) -> bool:
        found, stop = _reached(call, case, _ALL)
        there = [residual for residual in found if residual.site and residual.site.line == line]
        return not _met(there) if there else stop == line

    return all(
        sum(not misses(case) for case in neighbours(point, _NEIGHBOURS, reach)) <= most
        for reach, most in _MOST_STAYING.items()
    )


def _reached(call: Call, point: Point, wanted: int) -> tuple[list[Residual], Line | None]:
    """The equalities, and the assumption that ended the call, if one did."""
    found = list[Residual]()
    evaluation.residuals, evaluation.wanted = found, wanted
    try:
        call(point)
    except Unmet as unmet:
        return found, unmet.line
    except (Exception, SystemExit):  # a claim may be undefined off its assumptions
        pass
    finally:
        evaluation.residuals, evaluation.wanted = None, 0
    return found, None


def _met(found: list[Residual]) -> set[Site]:
    """The written equalities that held each time that the call came to them."""
    return {r.site for r in found if r.site} - {r.site for r in found if not r.is_met}


def neighbours(point: Point, count: int, reach: float) -> Iterator[Point]:
    """Cases nearby, in opposite pairs. A step turns back at a bound, since many equalities hold on one."""
    rng, (lows, highs) = np.random.default_rng(zlib.crc32(point.x.tobytes())), ends(point)
    for _ in range(count // 2):
        step = reach * (highs - lows) * rng.uniform(-1, 1, len(lows))
        for x in (point.x + step, point.x - step):
            yield point.layout.confined(highs - abs(highs - lows - abs(x - lows)))
