"""Stopping a call that exceeds its limits, from inside its own process.

A thread reads the meter, and raises `Stopped` in the thread that runs the claim. Compiled code that never
returns to Python is out of its reach: that takes a supervisor in another process, as in `workers`.
"""

import contextlib
import ctypes
import logging
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any, TypeVar

import psutil

from theorycheck.engine.supervision.board import Board
from theorycheck.engine.supervision.limits import OWN_THREAD, TICK, Activity, Limits, Meter
from theorycheck.engine.supervision.stacks import Place, callers, stack_of
from theorycheck.spaces.domain import Point

T = TypeVar("T")

_DEBUGGERS = ("bdb.", "pdb.", "pydevd.", "_pydevd_bundle.")
_PREPARERS = (
    "theorycheck.prover.",
    "importlib._bootstrap.",
    "_frozen_importlib.",
    "numba.core.",
    "jax._src.compiler.",
    "hypothesis.internal.conjecture.providers.",  # its first draw parses every local module for constants
    "theorycheck.exact.",
    "theorycheck.engine.certify.",
)
_CLEANING_UP = 0.5  # seconds for a stopped call's `finally` clauses


class Stopped(BaseException):
    """A call exceeded its limits. An ``except Exception`` in a claim does not catch this."""


class _Insistent(Stopped):
    """For a loop with a bare ``except``. Once caught or dropped, it is raised again on the next line."""

    def __init__(self) -> None:
        _raise_on_next_line()

    def __del__(self) -> None:
        _raise_on_next_line()


class Watch:
    """Watches one claim. ``point`` is its latest case, and ``excess`` says why it was stopped, if it was."""

    def __init__(self, name: str, board: Board | None = None) -> None:
        self.name, self.board = name, board
        self.point: Point | None = None
        self.calls = 0
        self.excess = ""
        self.stack: list[tuple[str, int]] = []  # files and lines when it was stopped, innermost first
        self._ended = False

    def begin(self, limits: Limits) -> None:
        """Start afresh, for a search, an experiment or a proof."""
        self.point, self.calls = None, 0
        self._meter = Meter(psutil.Process(), limits, inside=True)
        if self.board is not None:
            self.board.begin(limits)

    def before_call(self, point: Point) -> None:
        """This runs for every case, so it reads no clock."""
        if self.excess:
            raise Stopped
        self.point = point
        self.calls += 1
        if self.board is not None:
            self.board.show(point, self.calls)

    def run(self, work: Callable[[], T], limits: Limits) -> T:
        """The result of ``work()``. Raises `Stopped` if a call was stopped, even one that then returned."""
        self.begin(limits)
        ended, tracer = threading.Event(), sys.gettrace()
        with _waker() as wake:
            thread = threading.Thread(
                target=self._follow, args=[threading.get_ident(), ended, wake], name=OWN_THREAD, daemon=True
            )
            thread.start()
            try:
                result = work()
            finally:
                self._ended = True
                if self.excess:
                    sys.settrace(tracer)
                ended.set()
                thread.join()  # so that nothing is raised in the caller's code later
        if self.excess:
            raise Stopped
        return result

    def _follow(self, thread: int, ended: threading.Event, wake: Callable[[], None]) -> None:
        while not self.excess:
            if ended.wait(TICK) or self._ended:
                return
            with contextlib.suppress(MemoryError):  # the claim is about to meet it too
                self._read_meter(thread)
        error: type[Stopped] = Stopped
        since = time.monotonic()
        while not self._ended:
            ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread), ctypes.py_object(error))
            wake()
            ended.wait(_CLEANING_UP)
            error = _Insistent
            if self.board is None and time.monotonic() - since > 10:
                since = float("inf")
                logging.getLogger("theorycheck").warning(
                    "theorycheck: %s does not return to Python, so only `theorycheck check` can stop it. "
                    "Its case is %s",
                    self.name,
                    self.point and self.point.described(),  # a constructor may be what hangs
                )

    def _read_meter(self, thread: int) -> None:
        stack = stack_of(thread, Watch.run.__code__)
        activity = _activity(stack)
        if self.board is not None:
            self.board.beat(activity)
        if excess := self._meter.excess(self.calls, activity):
            self.stack = [(place.file, place.line) for place in stack if place.line]
            self.excess = excess


def _activity(stack: list[Place]) -> Activity:
    modules = [f"{place.module}." for place in stack]
    if any(module.startswith(_DEBUGGERS) for module in modules):
        return Activity.DEBUGGED
    if any(module.startswith(_PREPARERS) for module in modules):
        return Activity.PREPARING
    return Activity.RUNNING


def _raise_on_next_line() -> None:
    """Trace the claim's own frames, if this thread is inside a call that was stopped."""

    def trace(frame: FrameType, event: str, _: Any) -> Any:
        if event == "line":
            raise _Insistent
        return trace

    frames = list(callers(sys._getframe(1), Watch.run.__code__))
    caller = frames[-1].f_back
    if caller is None or not caller.f_locals["self"].excess or caller.f_locals["self"]._ended:
        return
    for frame in frames:
        if not str(frame.f_globals.get("__name__")).startswith("theorycheck.engine."):
            frame.f_trace = trace
    sys.settrace(lambda *_: None)


@contextlib.contextmanager
def _waker() -> Iterator[Callable[[], None]]:
    """A way to end a sleep or a wait for a lock: a signal that does nothing else, if nobody is using it."""
    thread = threading.get_ident()
    on_main_thread = threading.current_thread() is threading.main_thread()
    if sys.platform == "win32" or not on_main_thread or signal.getsignal(signal.SIGURG) != signal.SIG_DFL:
        yield lambda: None
        return
    signal.signal(signal.SIGURG, lambda *_: None)
    try:
        yield lambda: signal.pthread_kill(thread, signal.SIGURG)
    finally:
        signal.signal(signal.SIGURG, signal.SIG_DFL)
