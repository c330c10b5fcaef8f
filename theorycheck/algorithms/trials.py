"""Run a learner's trials in fixed chunks on threads, in calls short enough for Ctrl-C to be answered."""

import contextlib
import os
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_EXCEPTION, CancelledError, ThreadPoolExecutor, wait
from contextvars import ContextVar
from typing import Any, TypeVar

from theorycheck.errors import InputError
from theorycheck.exact.markers import in_replay
from theorycheck.validation import as_count

T = TypeVar("T")
Spans = Iterator[tuple[int, int]]

_CALL = 5e7  # nanoseconds in one kernel call
_TINY = 2e6  # nanoseconds of work that do not repay a thread
_CHUNKS = 16
_ALONE = ContextVar("alone", default=False)


def as_seed(seed: Any) -> int:
    """A seed: a whole number in [0, 2⁶³)."""
    return as_count(seed, "seed")


def threads() -> int:
    """``THEORYCHECK_THREADS`` when it is set, or else the number of cores that this process may use."""
    if _ALONE.get():
        return 1
    if text := os.environ.get("THEORYCHECK_THREADS", "").strip():
        if not text.isdecimal() or int(text) < 1:
            raise InputError(f"THEORYCHECK_THREADS must be a whole number, at least 1, not {text!r}")
        return int(text)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextlib.contextmanager
def one_thread() -> Iterator[None]:
    """Keep the trials started within on the calling thread, for code that is already one of many workers."""
    token = _ALONE.set(True)
    try:
        yield
    finally:
        _ALONE.reset(token)


def _in_one_call(job: Callable[[slice, Spans], T], *, trials: int, steps: int, **_: Any) -> list[T]:
    """Python answers Ctrl-C by itself, and a replay's allowance of operations belongs to its own thread."""
    return [job(slice(0, trials), iter([(0, steps)] if steps else []))]


@in_replay(_in_one_call)
def run_trials(
    job: Callable[[slice, Spans], T], *, trials: int, steps: int, cost: float, lanes: int = 1
) -> list[T]:
    """Call ``job(part, spans)`` for each chunk of the trials, and return the results in order.

    ``part`` is the chunk, a slice of ``range(trials)`` that starts at a multiple of ``lanes``. ``spans``
    yields the ``(start, stop)`` that tile ``range(steps)``, and the job makes one kernel call for each::

        def job(part, spans):
            for start, stop in spans:
                learn(tables, Q[part], states[part], start, stop)

    ``cost`` is roughly the nanoseconds that one step of one trial takes; a factor of five does not matter.
    Chunks and spans follow from the arguments alone, never from the clock or the number of threads.
    """
    workers, cost = threads(), max(cost, 1e-3)
    size = max(trials / _CHUNKS, 4 * _TINY / (cost * max(steps, 1)))
    size = lanes * max(1, int(min(size, _CALL / cost) / lanes))
    parts = [slice(first, min(first + size, trials)) for first in range(0, trials, size)]
    length = max(1, int(_CALL / (cost * max(lanes, min(size, trials)))))
    cancelled = False

    def spans() -> Spans:
        for start in range(0, steps, length):
            if cancelled:
                raise CancelledError
            yield start, min(start + length, steps)

    if trials * steps * cost <= _TINY or _ALONE.get():
        return [job(part, spans()) for part in parts]
    with ThreadPoolExecutor(min(workers, len(parts)), initializer=_ALONE.set, initargs=(True,)) as pool:
        try:
            futures = [pool.submit(job, part, spans()) for part in parts]
            pending = set(futures)
            while pending:  # with a timeout, since an endless wait ignores Ctrl-C on Windows
                done, pending = wait(pending, 0.25, FIRST_EXCEPTION)
                for future in done:
                    future.result()
            return [future.result() for future in futures]
        finally:
            cancelled = True
            pool.shutdown(cancel_futures=True)
