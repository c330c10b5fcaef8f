"""Timing one call of a subject by its work, wherever that is done."""

import contextlib
import os
from collections.abc import Callable
from typing import NamedTuple

import psutil

from theorycheck.engine.supervision.limits import TICK, Activity, Limits, Meter
from theorycheck.engine.supervision.processes import descendants


class Timing(NamedTuple):
    """``excess`` says why a call must be stopped, if it must. ``work`` is 0 where it is too short to tell."""

    excess: str = ""
    work: float = 0.0


def timed(pid: int, seconds: float, has_ended: Callable[[float], bool]) -> Timing:
    """Wait until a call in a process ends, or exceeds ``seconds``."""
    if has_ended(TICK):  # as nearly all do, and they need no meter
        return Timing()
    try:
        process, limits = psutil.Process(pid), Limits(seconds, seconds)
        meter = _CallMeter(process, limits, inside=pid == os.getpid())
        while not has_ended(TICK):
            if excess := meter.excess(1, Activity.RUNNING):
                return Timing(excess, meter.running)
    except psutil.NoSuchProcess:
        return Timing()
    return Timing(work=meter.running if meter.running > TICK else 0.0)


class _CallMeter(Meter):
    """In a process of its own, a subject's work includes that of its pools and its outside solvers."""

    def _clocks(self) -> tuple[float, float]:
        now, used = super()._clocks()
        if self.inside:
            return now, used
        used = 0.0
        for process in (self.process, *descendants(self.process.pid)):
            with contextlib.suppress(psutil.NoSuchProcess, psutil.AccessDenied):
                times = process.cpu_times()
                used += times.user + times.system + times.children_user + times.children_system
        return now, used

    def _excess_time(self) -> str:
        return super()._excess_time() and f"it was stopped after {self.limits.first:.3g} s"
