"""Making a case fit on a whiteboard: the fewest states and actions, then the simplest fractions."""

import contextlib
import itertools
import math
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from theorycheck.engine.climbs import climb
from theorycheck.engine.edges import Score
from theorycheck.engine.probe import Spent
from theorycheck.engine.reading import UNMET
from theorycheck.kernels.moves import INTEGER, SIMPLEX
from theorycheck.spaces.domain import Point
from theorycheck.spaces.families import sample
from theorycheck.validation import Array

_DENOMINATORS = (1, 2, 4, 3, 5, 10, 8, 20, 50, 100, 1000, 10**4, 10**5, 10**6, 10**8, 10**10)


class Simplifier:
    """Simplifies a case while its score stays positive, and ``confirm`` agrees, within a budget.

    ``restore`` moves each case, in place, back onto any equalities, if it can without the frozen entries.
    """

    def __init__(
        self,
        score: Score,
        rng: np.random.Generator,
        budget: float,
        deadline: float = math.inf,
        confirm: Callable[[Point], bool] = lambda _: True,
        restore: Callable[[Point, Array | None], bool] = lambda *_: True,
    ) -> None:
        self.restore = restore
        self.frozen: Array | None = None
        self._score, self.rng, self.deadline, self.confirm = score, rng, deadline, confirm
        self.budget, self.used, self.limit = budget, 0, 0.0

    def score(self, point: Point) -> float:
        self.used += 1
        if self.used > self.limit or time.perf_counter() > self.deadline:
            raise Spent
        return self._score(point) if self.restore(point, self.frozen) else 2 * UNMET

    def run(self, point: Point) -> Point:
        self.point = point
        spare = max(self.budget - 10 * point.layout.size, 0)  # what plain rounding will not need
        stages = [(self._drop, self.budget / 2), (self._rebuild, 0.6 * spare), (self._widen, 0.7 * spare)]
        stages += [(self._coarsen, 0.85 * spare)]
        for stage, limit in [*stages, (self._round, self.budget)]:
            self.limit = limit
            with contextlib.suppress(Spent):
                stage()
        return self.point

    def _accept(self, point: Point, patience: float = 0, **options: Any) -> bool:
        if (value := self.score(point)) <= 0 and patience:
            point, value = climb(self.score, point, self.rng, patience, **options)
        if accepted := value > 0 and self.confirm(point):
            self.point = point
        return accepted

    def _smaller(self) -> Iterator[Point]:
        point = self.point
        for axis, (lo, _) in point.layout.domain.ranges.items():
            n = point.layout.sizes[axis]
            for m in sorted({lo, max(lo, n // 2), max(lo, n - n // 8)} - {n - 1, n}):
                yield from (point.resized(axis, kept) for kept in (range(m), range(n - m, n)))
            for dropped in reversed(range(n) if n > lo else ()):
                kept = [i for i in range(n) if i != dropped]
                yield from (point.resized(axis, kept, heir) for heir in (None, *range(min(n - 1, 4))))

    def _drop(self) -> None:
        while any(map(self._accept, self._smaller())):
            pass

    def _rebuild(self) -> None:
        """Search again one size down, from the best of the smaller cases and from fresh ones."""
        while smaller := sorted(self._smaller(), key=self.score, reverse=True):
            layouts = list({id(point.layout): point.layout for point in smaller}.values())
            fresh = (sample(layout, self.rng) for layout in itertools.cycle(layouts))
            starts = itertools.chain.from_iterable(zip(itertools.cycle(smaller[:4]), fresh, strict=False))
            any(self._accept(start, 20 + 4 * start.layout.size) for start in starts)
            self._drop()

    def _coarsen(self) -> None:
        """Look for a failure with every number on a coarse grid at once."""
        layout, x = self.point
        any(
            self._accept(layout.confined(x.copy(), grid), 4 * layout.size, grid=grid)
            for grid in (1, 2, 4, 10)
        )

    def _widen(self) -> None:
        """Make the failure clearer, which leaves room for rounding."""
        best, widest = 0.0, self.point

        def remembered(point: Point) -> float:
            nonlocal best, widest
            if (value := self.score(point)) > best:
                best, widest = value, point
            return value

        try:
            climb(remembered, self.point, self.rng, 20 + 4 * self.point.layout.size, goal=0.2)
        finally:
            self.point = widest if self.confirm(widest) else self.point

    def _round(self) -> None:
        """Fix one row of probabilities or one number at a time, letting the rest move to make up for it."""
        layout = self.point.layout
        parts = []
        for b, (kind, start, rows, width, _) in enumerate(layout.table.tolist()):
            step = width if kind >= SIMPLEX else 1
            parts += [(b, slice(i, i + step)) for i in range(start, start + rows * width, step)]
        for b in range(len(layout.slices)):
            any(self._accept(point) for point in self._rounded(b, layout.slices[b], _DENOMINATORS[:3]))
        self.frozen = frozen = np.zeros(layout.size, dtype=bool)
        for done, (b, part) in enumerate(parts):
            frozen[part] = True
            spare = (self.budget - self.used) / (len(parts) - done) - 15
            for rank, point in enumerate(self._rounded(b, part, _DENOMINATORS)):
                patience = min(spare / 8, 60) if rank < 9 and spare > 16 and not frozen.all() else 0
                if self._accept(point, patience, frozen=frozen):
                    break
        for b, part in parts:
            any(self._accept(point) for point in self._rounded(b, part, _DENOMINATORS, strictly=True))

    def _rounded(
        self, b: int, part: slice, denominators: tuple[int, ...], strictly: bool = False
    ) -> Iterator[Point]:
        """The case with one part replaced by ever less simple values, up to its present ones."""
        layout, x = self.point
        block, now, seen = layout.domain.blocks[b], x[part], set()
        lo, hi = layout.bounds(b, x[0])
        if block.kind >= SIMPLEX:
            rows = now.reshape(-1, layout.shapes[b][-1])
            options = [_apportion(rows, n) for n in denominators]
            options.insert(2, np.full_like(rows, 1 / rows.shape[1]))
            if len(rows) == 1 and rows.max() < 1:
                options[1:1] = np.eye(min(rows.size, 6), rows.size)
        else:
            scale = 10.0 ** np.floor(np.log10(np.maximum(abs(now), 1)))
            options = [np.full_like(now, np.clip(0, lo, hi)), np.full_like(now, np.clip(1, lo, hi))]
            options += [np.round(now / scale) * scale]
            if block.kind == INTEGER:
                options += [np.round(now / scale * 10) * scale / 10, now]
            else:
                options += [side(now * n) / n for n in denominators for side in (np.round, np.floor, np.ceil)]
        for option in options:
            y = x.copy()
            y[part] = option.ravel()
            if b == 0 and lo <= y[0] <= hi:  # values follow the horizon
                for cut in (layout.slices[c] for c in np.flatnonzero(layout.limits[:, 2])):
                    y[cut] *= 1 if strictly else (1 - x[0]) / (1 - y[0])
            point = layout.confined(y)
            same = np.allclose(y[part], now, rtol=1e-14, atol=0)
            if same and np.allclose(option.ravel(), now, rtol=1e-14, atol=0):
                if not (strictly and np.array_equal(y[part], now)):
                    yield point
                return
            if not same and (key := y[part].tobytes()) not in seen:
                seen.add(key)
                yield point


def _apportion(rows: Array, n: int) -> Array:
    """The nearest rows of multiples of 1/n, by largest remainders."""
    whole = np.floor(rows * n)
    ranks = np.argsort(np.argsort(whole - rows * n, axis=1, kind="stable"), axis=1, kind="stable")
    return (whole + (ranks < n - whole.sum(axis=1, keepdims=True))) / n
