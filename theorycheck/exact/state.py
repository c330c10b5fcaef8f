"""What one thread's replay may still spend, and what it has met on its way."""

import contextlib
import math
import threading
from collections.abc import Iterator
from dataclasses import dataclass

from theorycheck.errors import NotExact

MACHINE_RANGE = (-(2**63), 2**63 - 1)


@dataclass
class Met:
    """What bears on the meaning of a replay's result.

    ``integers`` is the range that all its integer types share. ``overflow`` says that a machine integer
    outgrew int64. An infinity may come from a ``divergence``, whose true value it is, or from a
    ``division_by_zero``. ``leeway`` is the widest difference that a tolerance for rounding let pass, and a
    ``threshold`` is such a tolerance that an assumption spells out, as in ``abs(a - b) < 1e-9``.
    ``unmet`` is what a failed assumption raised, which a bare ``except`` may have caught.
    """

    integers: tuple[int, int] = MACHINE_RANGE
    overflow: bool = False
    divergence: bool = False
    division_by_zero: bool = False
    leeway: float = 0.0
    threshold: bool = False
    unmet: BaseException | None = None


class _Replay(threading.local):
    running = False
    steps = math.inf
    nudge = 0.0
    strict = False
    blurred = False

    def __init__(self) -> None:
        self.met = Met()


this_replay = _Replay()
"""Whether this thread is replaying, how many more operations it may take, and what it has met."""


@contextlib.contextmanager
def replaying(
    steps: float, nudge: float = 0.0, strict: bool = False, blurred: bool = False
) -> Iterator[None]:
    """Within, a float cannot meet an exact number, and arithmetic stops after so many operations.

    The entries of a model that is read as data are moved by up to ``nudge`` of themselves. If it is
    ``strict``, a tolerance for rounding lets no difference pass. If it is ``blurred``, each number is a ball
    around all that rounding could make of it.
    """
    before = this_replay.running, this_replay.steps, this_replay.nudge, this_replay.strict
    was_blurred, this_replay.blurred = this_replay.blurred, blurred
    if not this_replay.running:
        this_replay.met = Met()
    this_replay.running, this_replay.steps, this_replay.nudge, this_replay.strict = True, steps, nudge, strict
    try:
        yield
    finally:
        this_replay.running, this_replay.steps, this_replay.nudge, this_replay.strict = before
        this_replay.blurred = was_blurred
        if not this_replay.running:
            this_replay.met = Met()


def spend(steps: int) -> None:
    """Count operations against this replay's allowance."""
    this_replay.steps -= steps
    if this_replay.steps < 0:
        raise NotExact("it takes too many operations to replay")
