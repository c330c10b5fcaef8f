"""How much time and memory one call of a claim may take, and the meter that says when it has taken more."""

import contextlib
import enum
import sys
import time
from pathlib import Path
from typing import NamedTuple

import psutil

OWN_THREAD = "theorycheck supervision"
"""The name of a thread that only watches, and runs none of the user's code."""

TICK = 0.05
"""Seconds between two readings of a meter."""

CALL = 10.0  # seconds for one call, where a usual one takes microseconds
FIRST_CALL = 30.0  # it may fill a cache
LAST_CALL = 5.0  # for a call that begins as the budget of seconds ends
EXPERIMENT = 300.0  # an experiment or a proof is a single call
PREPARING = 120.0
_TIMES_THE_MEAN = 200  # a test's batch of trials is up to 128 times the search's
_IDLE = 0.02  # a smaller share of a core is waiting, and not a busy machine
_TIMES_WHAT_IS_LEFT = 3  # so a claim may take three quarters of the free memory
_SMALL = 2**28  # bytes; a claim that has taken less is not why memory is short


class Activity(enum.IntEnum):
    """What a call is doing. To prepare is to import, to compile, or to work in exact arithmetic."""

    RUNNING = 0
    PREPARING = 1
    DEBUGGED = 2


class Limits(NamedTuple):
    """Seconds for the first call and for a later one. Either may use what is left of ``budget`` instead."""

    first: float
    later: float
    budget: float = 0.0


def search_limits(seconds: float | None, effort: int) -> Limits:
    if seconds is None:
        return Limits(FIRST_CALL * effort, CALL * effort)
    return Limits(CALL, LAST_CALL, seconds)


def experiment_limits(seconds: float | None, effort: int) -> Limits:
    most = EXPERIMENT * effort if seconds is None else max(seconds, FIRST_CALL * effort)
    return Limits(most, most)


class Meter:
    """Follows a process through the calls of one claim. It allows ``grace`` seconds beyond the limits.

    It counts processor time, so a busy machine stops nothing. Only a call that uses next to none, as in a
    deadlock, is timed by the clock. A meter that is read from ``inside`` the process, by another thread, does
    not take that thread's work for a sign of life: on a slow machine it exceeds the share of an idle call.
    """

    def __init__(
        self, process: psutil.Process, limits: Limits, grace: float = 0.0, inside: bool = False
    ) -> None:
        self.process, self.limits, self.grace, self.inside = process, limits, grace, inside
        self.reader_clock: float | None = None
        self.memory = process.memory_info().rss
        self.began = self.call_began = time.monotonic()
        self.clocks = self._clocks()
        self.calls = 0
        self.running = self.elapsed = self.preparing = self.reading = 0.0  # in the present call
        self.earlier = 0.0  # running, in the finished calls after the first

    def excess(self, calls: int, activity: Activity) -> str:
        """Take a reading, during call number ``calls``. Says what was exceeded, or "" if nothing was."""
        before, self.clocks = self.clocks, self._clocks()
        elapsed, used = (now - then for now, then in zip(self.clocks, before, strict=True))
        used = min(used, elapsed)  # several threads at once count as one
        elapsed = min(elapsed, max(used, 1.0))  # a longer gap is a suspended process
        if calls != self.calls:
            if self.calls > 1:
                self.earlier += self.running
            self.calls, self.call_began = calls, self.clocks[0]
            self.running = self.elapsed = self.preparing = self.reading = 0.0
        reading = self._readers_work()
        if activity == Activity.RUNNING:
            self.reading += reading
            self.running, self.elapsed = self.running + used, self.elapsed + elapsed
        elif activity == Activity.PREPARING:
            self.preparing += used or elapsed
        return self._excess_memory() or self._excess_time()

    def _readers_work(self) -> float:
        """The reading thread's processor time since its last reading, if that counts as the process's."""
        if not self.inside:
            return 0.0
        before, self.reader_clock = self.reader_clock, time.thread_time()
        return 0.0 if before is None else self.reader_clock - before

    def _clocks(self) -> tuple[float, float]:
        times = self.process.cpu_times()
        return time.monotonic(), times.user + times.system

    def _excess_time(self) -> str:
        allowed = self.grace + max(
            self.limits.first if self.calls <= 1 else self.limits.later,
            self.limits.budget - (self.call_began - self.began),
            _TIMES_THE_MEAN * self.earlier / max(self.calls, 1),
        )
        advice = "If it does end, allow it more seconds"
        if self.running > allowed or self.preparing > max(allowed, PREPARING + self.grace):
            return f"a call was stopped after {self.running + self.preparing:.3g} s of work. {advice}"
        if self.elapsed > allowed and self.running - self.reading < _IDLE * self.elapsed:
            return f"a call was stopped after {self.elapsed:.3g} s of waiting. {advice}"
        return ""

    def _excess_memory(self) -> str:
        taken = self.process.memory_info().rss - self.memory
        if taken > _SMALL and taken > _TIMES_WHAT_IS_LEFT * free_memory(self.process):
            return f"a call was stopped as it had taken {taken / 1e9:.2g} GB of memory, and little was left"
        return ""


def free_memory(process: psutil.Process) -> int:
    """The bytes that a process may still take: from the machine, under ``ulimit -v``, and in a container."""
    free = int(psutil.virtual_memory().available)
    if sys.platform == "linux" and (most := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
        free = min(free, most - process.memory_info().vms)
    with contextlib.suppress(OSError, ValueError):  # no container, or one with no limit
        group = Path("/sys/fs/cgroup")
        usage = dict(line.split() for line in (group / "memory.stat").read_text().splitlines())
        free = min(free, int((group / "memory.max").read_text()) - int(usage.get("anon", 0)))
    return free
