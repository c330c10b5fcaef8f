"""Memory shared with a worker, which shows what it is running. It outlasts a hang or a crash."""

import math
import multiprocessing.sharedctypes
from typing import TYPE_CHECKING, Any

from theorycheck.engine.supervision.limits import Activity, Limits

if TYPE_CHECKING:
    from theorycheck.spaces.domain import Domain, Point

_STAGE, _CALLS, _BEATS, _ACTIVITY, _LENGTH = range(5)
_LIMITS = slice(5, 8)
_SIZES, _VECTOR, _END = 8, 256, 2**20


class Board:
    """The worker writes, and its supervisor reads. A case of over a million numbers is not shown."""

    def __init__(self, memory: Any = None) -> None:
        self.memory = multiprocessing.sharedctypes.RawArray("d", _END) if memory is None else memory
        self._cells: Any = memoryview(self.memory).cast("B").cast("d")
        self._layout: object = None
        self._vector: Any = None

    def begin(self, limits: Limits) -> None:
        """A search, an experiment or a proof begins."""
        self._cells[_CALLS] = self._cells[_LENGTH] = 0
        self._layout = None
        self.memory[_LIMITS] = limits
        self._cells[_STAGE] += 1

    def clear(self) -> None:
        """Nothing is running, so there is no case and no limit."""
        self.begin(Limits(math.inf, math.inf))

    def show(self, point: "Point", calls: int) -> None:
        cells, (layout, x) = self._cells, point
        cells[_CALLS] = calls
        if layout is not self._layout:
            self._layout, self._vector = layout, cells[_VECTOR : _VECTOR + layout.size]
            cells[_LENGTH] = layout.size if _VECTOR + layout.size <= _END else 0
            for cell, size in enumerate(layout.sizes.values(), _SIZES):
                cells[cell] = size
        if cells[_LENGTH]:
            self._vector[:] = x.data

    def beat(self, activity: Activity) -> None:
        """The worker's watch is able to run, and sees this activity."""
        self._cells[_ACTIVITY] = activity
        self._cells[_BEATS] += 1

    @property
    def stage(self) -> int:
        return int(self._cells[_STAGE])

    @property
    def calls(self) -> int:
        return int(self._cells[_CALLS])

    @property
    def beats(self) -> int:
        return int(self._cells[_BEATS])

    @property
    def activity(self) -> Activity:
        return Activity(int(self._cells[_ACTIVITY]))

    @property
    def limits(self) -> Limits:
        return Limits(*self._cells[_LIMITS])

    def point(self, domain: "Domain") -> "Point | None":
        """The case that was last shown, if there was one and it fits this domain."""
        import numpy as np

        from theorycheck.spaces.domain import Point

        if not (length := int(self._cells[_LENGTH])):
            return None
        layout = domain.layout(dict(zip(domain.ranges, self._cells[_SIZES:_VECTOR], strict=False)))
        if layout.size != length:
            return None
        return Point(layout, np.array(self._cells[_VECTOR : _VECTOR + length]))
