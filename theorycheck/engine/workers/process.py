"""One worker process, seen from outside: what it sends, whether it must be killed, and where it then was."""

import contextlib
import dataclasses
import multiprocessing
import os
import re
import signal
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import psutil

from theorycheck.engine.supervision.board import Board
from theorycheck.engine.supervision.limits import Activity, Meter
from theorycheck.engine.supervision.processes import killing_descendants
from theorycheck.engine.workers.worker import Job, Task, serve

_GRACE = 1.5  # seconds in which a worker may stop the call by itself, and so live on
_SILENT = 0.5  # seconds without a beat, after which compiled code is taken to hold the GIL
_EXITING = 10.0  # seconds for a dismissed worker
_FRAME = re.compile(r'File "(.*)", line (\d+) in ')


class Worker:
    """``task`` is what it has still to answer. It is ``ready`` once it has loaded the claims."""

    def __init__(self, job: Job, leading: bool) -> None:
        self.leading, self.board, self.ready = leading, Board(), False
        self.task: Task | None = None
        self._meter: Meter | None = None
        self._stage, self._beats, self._last_beat = 0, 0, 0.0
        descriptor, self._path = tempfile.mkstemp(prefix="theorycheck-")
        self._stacks = os.fdopen(descriptor, "rb")
        context = multiprocessing.get_context("spawn")
        self.connection, theirs = context.Pipe()
        self.process = context.Process(target=serve, args=(theirs, self.board.memory, self._path, leading))
        self.process.start()
        theirs.close()
        self._view = psutil.Process(self.process.pid)
        self.send(dataclasses.replace(job))  # without the claims, if they were loaded here

    def send(self, message: object) -> None:
        with contextlib.suppress(ConnectionError):  # its death is noticed where it is awaited
            self.connection.send(message)

    def messages(self) -> Iterator[Any]:
        """Whatever has arrived."""
        with contextlib.suppress(EOFError, OSError):
            while self.connection.poll():
                yield self.connection.recv()

    def excess(self) -> str:
        """Read its meter. Says which limit its present call has exceeded, or "" if none."""
        board = self.board
        if board.beats != self._beats:
            self._beats, self._last_beat = board.beats, time.monotonic()
        activity = board.activity
        if activity != Activity.DEBUGGED and time.monotonic() - self._last_beat > _SILENT:
            activity = Activity.RUNNING
        with contextlib.suppress(psutil.NoSuchProcess):
            if board.stage != self._stage:
                self._stage, self._meter = board.stage, Meter(self._view, board.limits, _GRACE)
            if self._meter is not None and self.task is not None:
                return self._meter.excess(board.calls, activity)
        return ""

    def stack(self) -> list[tuple[str, int]]:
        """Its files and lines, innermost first: now if it is alive, or else when it crashed."""
        dump = b""
        if sys.platform != "win32" and self.process.is_alive():
            with contextlib.suppress(psutil.NoSuchProcess):
                self._view.send_signal(signal.SIGUSR1)
            for _ in range(20):
                self.process.join(0.025)
                dump += self._stacks.read()
                if b" in serve" in dump:  # its outermost frame of ours
                    break
        text = (dump + self._stacks.read()).decode("unicode_escape" if os.sep == "/" else "ascii")
        return [(name, int(line)) for name, line in _FRAME.findall(text)]

    def dismiss(self) -> None:
        """Let an idle worker exit as a program does, closing the files that the claims' module opened."""
        if self.ready and self.task is None:
            self.connection.close()

    def kill(self) -> None:
        """End it, with any process that a claim started. What it had sent can still be read."""
        if self.connection.closed:
            self.process.join(_EXITING)
        if self.process.is_alive():  # otherwise its id may be another's by now
            with killing_descendants(self._view.pid):
                self.process.kill()
        self.process.join()
        self._stacks.close()
        Path(self._path).unlink(missing_ok=True)
