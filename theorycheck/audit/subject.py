"""Running the function under audit so that its crashes, hangs and printing do not reach the caller."""

import contextlib
import ctypes
import functools
import inspect
import os
import pickle
import re
import subprocess
import sys
import tempfile
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from types import ModuleType
from typing import IO, Any

import numpy as np

from theorycheck.audit.timing import Timing, timed
from theorycheck.audit.worker import Outcome, attempt
from theorycheck.engine.supervision.processes import killing_descendants
from theorycheck.engine.supervision.stacks import stack_of
from theorycheck.errors import InputError

Function = Callable[..., Any]

_START_SECONDS = 120  # for imports, whether they come before the first call or inside one
_BUSIEST = 1 if sys.platform == "win32" else 50
"""A subject's process also ends itself by the clock, after this many times its limit, in case ours is gone.
On Windows that is the only way to learn its stack."""
_THREAD_COUNTS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")  # see `running.run`
_LAST_WORDS = 5  # seconds for a stopped process to write its stack
_UNWINDING = 1  # seconds for a stopped thread to get its turn and end
_IMPORTING = "<frozen importlib._bootstrap>"  # the file of a frame that every import has on its stack


class Subject:
    """A function that keeps its state from call to call, until `close`.

    It runs in its own process if ``isolate`` is true, and in a thread of this one if false. By default it
    is isolated unless it cannot be copied, or closes over a container that the caller may want to read.
    With an ``adapter``, each call is ``adapter(function, *arguments)``. With ``names``, the arguments are
    passed by those.
    """

    def __init__(
        self,
        function: Function,
        isolate: bool | None = None,
        adapter: Function | None = None,
        names: Sequence[str] = (),
    ) -> None:
        self.function = functools.partial(adapter, function) if adapter else function
        self._isolate, self._names = isolate, tuple(names)
        while isinstance(function, functools.partial):
            function = function.func
        self.isolated = not _shares_a_container(function) if isolate is None else isolate
        self._process: subprocess.Popen[bytes] | None = None
        self._resources = contextlib.ExitStack()
        self._calls = 0
        self._timing = Timing()
        self._import_seconds = 0.0
        if self.isolated:
            try:
                self._dumps = _copier(self.function, inspect.getmodule(function))
                self._pickled = self._dumps(self.function)
                self._start()
            except Exception as error:
                self._stay_here(f"the function cannot be copied to another process ({error})")

    def __call__(self, arguments: Sequence[Any], seconds: float) -> Outcome:
        """Call it, and stop it after ``seconds`` of work or of waiting, but not of a busy machine's delay.

        A first call, which may have to compile, gets twice that.
        A process that was stopped during an import gets another try, with time for that.
        """
        outcome = self._call(arguments, seconds)
        if outcome.kind == "loading" and self.isolated:
            start, self._import_seconds = time.perf_counter(), _START_SECONDS
            outcome = self._call(arguments, seconds)
            self._import_seconds = min(2 * (time.perf_counter() - start), _START_SECONDS)
        return outcome

    def _call(self, arguments: Sequence[Any], seconds: float) -> Outcome:
        self._calls += 1
        if self._calls == 1:
            seconds = 2 * seconds + self._import_seconds
        if not self.isolated:
            return _in_thread(self.function, arguments, self._names, seconds)
        try:
            if self._process is None:
                self._start()
            outcome = self._send(arguments, seconds)
        except ChildProcessError as death:
            assert self._process is not None
            status, stack = self._process.returncode, str(death)
            self.close()
            frame = re.search(r"line (\d+) in (.*)", stack)
            where = f" (in {frame[2]}, line {frame[1]})" if frame else ""
            if self._timing.excess or stack.startswith("Timeout"):
                kind = "loading" if _IMPORTING in stack else "hung"
                excess = self._timing.excess or f"it was stopped after {seconds:.3g} s"
                return Outcome(kind, message=excess + where, seconds=seconds)
            cause = stack.partition("\n")[0].removeprefix("Fatal Python error: ") or f"exit status {status}"
            return Outcome("crashed", message=f"its process ended: {cause}{where}")
        if outcome.kind != "unsent":
            return outcome
        self._stay_here(f"the inputs cannot be copied to another process ({outcome.message})")
        return _in_thread(self.function, arguments, self._names, seconds)

    @property
    def ended(self) -> bool:
        """Whether the next call must first start a new process."""
        return self.isolated and self._process is None

    def close(self) -> None:
        """End its process, if it has one, and those that it started. The next call starts a new one."""
        if self._process is not None:
            if self._process.poll() is None:  # otherwise its id may be another's by now
                with killing_descendants(self._process.pid):
                    self._process.kill()
            self._process, self._calls = None, 0
        with contextlib.suppress(OSError):
            self._resources.close()

    def _stay_here(self, obstacle: str) -> None:
        self.close()
        if self._isolate:
            raise InputError(f"{obstacle}; pass isolate=False") from None
        self.isolated = False

    def _send(self, arguments: Sequence[Any], seconds: float) -> Outcome:
        try:
            # A class of the user's must travel as the subject did, or the two would not know each other.
            is_plain = all(type(x) in (np.ndarray, float, int) for x in arguments)
            pickled = pickle.dumps(arguments) if is_plain else self._dumps(arguments)
        except Exception as error:
            return Outcome("unsent", message=str(error))
        answered = threading.Event()
        timer = threading.Thread(target=self._stop_if_overdue, args=[self._process, seconds, answered])
        timer.start()
        try:
            outcome = self._ask((pickled, self._names, _BUSIEST * seconds))
        finally:
            answered.set()
            timer.join()
        if self._timing.excess:  # just as it answered
            self.close()
        return _with_work(outcome, self._timing)

    def _stop_if_overdue(
        self, process: subprocess.Popen[bytes], seconds: float, answered: threading.Event
    ) -> None:
        self._timing = timed(process.pid, seconds, answered.wait)
        if self._timing.excess:
            with killing_descendants(process.pid):
                process.terminate()  # it writes its stack first
                if not answered.wait(_LAST_WORDS):
                    process.kill()

    def _start(self) -> None:
        self._timing = Timing()
        self._stacks: IO[bytes] = self._resources.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "theorycheck.audit.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._stacks,
            env=os.environ | dict.fromkeys(_THREAD_COUNTS, "1"),
        )
        self._process = self._resources.enter_context(process)
        self._ask((sys.path, self._pickled, _START_SECONDS))

    def _ask(self, request: object) -> Outcome:
        process = self._process
        assert process and process.stdin and process.stdout
        try:
            process.stdin.write(pickle.dumps(request))
            process.stdin.flush()
            return Outcome(*pickle.load(process.stdout))
        except (OSError, EOFError, pickle.UnpicklingError):
            process.wait()
            self._stacks.seek(0)
            raise ChildProcessError(self._stacks.read().decode(errors="replace")) from None


def _shares_a_container(function: Function) -> bool:
    if not inspect.isfunction(function):
        return False
    return any(isinstance(x, list | dict | set) for x in inspect.getclosurevars(function).nonlocals.values())


def _copier(function: Function, module: ModuleType | None) -> Callable[[Any], bytes]:
    """What pickles the function with its globals. Its module is imported again only if it is installed."""
    import cloudpickle

    installed = {"site-packages", "dist-packages"} & set(Path(getattr(module, "__file__", None) or "").parts)
    if module is None or installed or module.__name__.partition(".")[0] == "theorycheck":
        return lambda value: bytes(cloudpickle.dumps(value))

    def by_value(value: Any) -> bytes:
        cloudpickle.register_pickle_by_value(module)
        try:
            return bytes(cloudpickle.dumps(value))
        finally:
            cloudpickle.unregister_pickle_by_value(module)

    try:
        by_value(function)
    except (TypeError, pickle.PicklingError):  # a global such as a lock, which an import can rebuild
        return pickle.dumps
    return by_value


def _in_thread(function: Function, arguments: Sequence[Any], names: Sequence[str], seconds: float) -> Outcome:
    outcomes: list[Outcome] = []
    thread = threading.Thread(
        target=lambda: outcomes.append(attempt(function, arguments, names)), daemon=True
    )

    def has_ended(wait: float) -> bool:
        thread.join(wait)
        return not thread.is_alive()

    with _silence():
        thread.start()
        try:
            timing = timed(os.getpid(), seconds, has_ended)
            deadline = time.perf_counter() + _START_SECONDS
            while _is_importing(thread):
                if not _finishes_importing(thread, deadline):
                    return Outcome("loading", message=f"it was stopped after {_START_SECONDS} s")
                timing = timed(os.getpid(), seconds, has_ended)
            if outcomes:
                return _with_work(outcomes[0], timing)
        finally:
            if not outcomes and thread.ident:
                stop = ctypes.pythonapi.PyThreadState_SetAsyncExc
                stop(ctypes.c_ulong(thread.ident), ctypes.py_object(SystemExit))
                thread.join(_UNWINDING)
    return Outcome("hung", message=timing.excess, seconds=seconds)


def _with_work(outcome: Outcome, timing: Timing) -> Outcome:
    """A call's own clock misses what it hands to other threads and processes."""
    return outcome._replace(seconds=max(outcome.seconds, timing.work))


def _finishes_importing(thread: threading.Thread, deadline: float) -> bool:
    while _is_importing(thread):
        if time.perf_counter() > deadline:
            return False
        thread.join(0.1)
    return True


def _is_importing(thread: threading.Thread) -> bool:
    return any(place.file == _IMPORTING for place in stack_of(thread.ident or 0))


@contextlib.contextmanager
def _silence() -> Iterator[None]:
    with (
        open(os.devnull, "w", encoding="utf-8") as nowhere,
        contextlib.redirect_stdout(nowhere),
        contextlib.redirect_stderr(nowhere),
        warnings.catch_warnings(action="ignore"),
    ):
        yield
