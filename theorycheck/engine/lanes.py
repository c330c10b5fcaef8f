"""A long search as two lanes, which go in rounds of equal length and share their best cases after each.

The second lane of a round depends only on what was known before it. So it may run on a spare core beside the
first, or here after it, and the result is the same.
"""

import contextlib
import io
import math
import pickle
from collections.abc import Iterator
from typing import Any, NoReturn

import numpy as np

from theorycheck.engine.probe import Probe, Spent
from theorycheck.engine.purity import state_of
from theorycheck.engine.search import Search
from theorycheck.engine.spare_core import SpareCore
from theorycheck.engine.tally import Tally
from theorycheck.spaces.domain import Layout, Point

ROUND = 4000
"""The cases of one lane in a round: a tenth of a second or more, beside which a fork costs little."""

_Second = tuple[Search, list[Point]]


def in_two_lanes(first: Search, alone: int) -> Iterator[Point]:
    """As ``first.turns()``. The second lane joins after ``alone`` cases, so a short check pays nothing."""
    tally, probe = first.tally, first.tally.probe
    yield from first.turns(alone - ROUND)
    core = SpareCore()
    while tally.cases <= alone:
        yield from first.turns(tally.spent + 1)
    second = Search(tally, first.rng, first.goal, first.turn, first.deep, first.several)
    while tally.most - tally.spent > 2 * ROUND and not (tally.timed_out or probe.probabilistic):
        second.tally = Tally(probe, deadline=tally.deadline, size=tally.size)
        second.rng = np.random.default_rng(first.rng.integers(2**62))
        second.learn_from(first)
        found, ran = _both(first, second, core)
        if ran is not None:
            second = ran[0]
            tally.absorb(second.tally)
            first.learn_from(second)
            found += ran[1]
        tally.rescale()
        yield from found
        if ran is None:  # if the search goes on, that was a false alarm, and more may follow
            yield from first.turns(tally.spent + ROUND)
    yield from first.turns()


def _both(first: Search, second: Search, core: SpareCore) -> tuple[list[Point], _Second | None]:
    """What each lane finds in a round. The second is dropped if the first finds what may end the search."""
    probe = first.tally.probe
    state = state_of(probe.claim) if core.is_free() else None

    def in_a_fork() -> bytes:
        probe.before_call, probe.in_exact = lambda _: None, _refuse  # both report to the caller's process
        found = _round(second)
        if state_of(probe.claim) != state:
            _refuse()
        file = io.BytesIO()
        _Packer(file).dump((second, found))
        return file.getvalue()

    with core.ahead(in_a_fork) if state else contextlib.nullcontext(lambda: None) as answer:
        found = _round(first)
        if found and first.goal < math.inf:
            return found, None
        # The fork began before the first lane's round, so it has not seen what that changed.
        packed = answer() if state and state_of(probe.claim) == state else None
    return found, _Unpacker(packed, probe).load() if packed else (second, _round(second))


def _round(lane: Search) -> list[Point]:
    """The failing cases of one round. With a goal, the first ends it."""
    tally, found = lane.tally, []
    tally.round_ends = tally.spent + ROUND
    try:
        with contextlib.suppress(Spent):
            for point in lane.turns():
                found.append(point)
                if lane.goal < math.inf:
                    break
    finally:
        tally.round_ends = math.inf
    return found


class _NotInAFork(BaseException):
    """The round would change something in the caller's process, so it must be run there."""


def _refuse(*_: object) -> NoReturn:
    raise _NotInAFork


class _Packer(pickle.Pickler):
    """Names the probe and the layouts, which both processes have."""

    def persistent_id(self, x: Any) -> Any:
        return x.sizes if type(x) is Layout else "probe" if type(x) is Probe else None


class _Unpacker(pickle.Unpickler):
    def __init__(self, packed: bytes, probe: Probe) -> None:
        super().__init__(io.BytesIO(packed))
        self.probe = probe

    def persistent_load(self, name: Any) -> Any:
        return self.probe if name == "probe" else self.probe.claim.domain.layout(name)
