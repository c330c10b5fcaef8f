"""Working ahead in a forked process, while another core is free.

The fork only saves time. If it raises, stalls, dies, or would leave any trace but its answer, it is killed
and the caller does the same work itself, under the usual supervision.
"""

import contextlib
import ctypes
import gc
import os
import select
import signal
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

import psutil

from theorycheck.algorithms.trials import threads
from theorycheck.engine.supervision.limits import OWN_THREAD, free_memory

_ENOUGH_CORES = 1.6  # that were ours or idle lately
_OTHER_THREADS = 0.1  # of this thread's work. Busier ones may hold a lock that the fork would inherit
_MOST_FAILURES = 2  # the first may only have been an import or a compilation, which write to a cache
_LATE = 1.0  # seconds to wait for the fork: a free core would have finished with this one
_MEMORY_SHARES = 4  # the fork, which nobody meters, may take one such share of the free memory
_SIGNAL_ON_PARENT_DEATH = 1  # Linux's PR_SET_PDEATHSIG
_DUMPABLE = 4  # and its PR_SET_DUMPABLE
_NO_ACCESS = 0  # PROT_NONE
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT
_OUTWARD = ("os.", "shutil.", "socket.", "sqlite3.", "subprocess.")  # audit events


class SpareCore:
    """Decides from the time since it was last asked whether a core is free. Only Linux forks safely."""

    def __init__(self) -> None:
        self.failures = 0
        self._clocks = _clocks() if sys.platform == "linux" else None

    def is_free(self) -> bool:
        if self._clocks is None or self.failures >= _MOST_FAILURES or sys.gettrace() or sys.getprofile():
            return False
        before, self._clocks = self._clocks, _clocks()
        wall, own, process, spare = (now - then for now, then in zip(self._clocks, before, strict=True))
        if threads() < 2 or _has_users_threads() or process - own > _OTHER_THREADS * own:
            return False
        return own + spare > _ENOUGH_CORES * wall

    @contextlib.contextmanager
    def ahead(self, work: Callable[[], bytes]) -> Iterator[Callable[[], bytes | None]]:
        """Within, a fork runs ``work``. What this gives waits for its answer, which is None if it failed."""
        child, parent, pipe = -1, os.getpid(), list[int]()

        def answer() -> bytes | None:
            received = _received(pipe[0]) if child > 0 else None
            if received is None:
                self.failures += 1
            return received

        mask = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())  # the fork keeps them blocked
        try:
            with contextlib.suppress(OSError), warnings.catch_warnings(action="ignore"):  # of idle threads
                pipe += os.pipe()
                child = os.fork()
            if child == 0:
                _serve(work, pipe[1], parent)
            if pipe:
                os.close(pipe.pop())
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
            yield answer
        finally:
            if (
                os.getpid() != parent
            ):  # interrupted before it began: it must not go on with the caller's program
                os._exit(0)
            if child > 0:
                with contextlib.suppress(ProcessLookupError, ChildProcessError):  # if SIGCHLD is ignored
                    os.kill(child, signal.SIGKILL)
                    os.waitpid(child, 0)
            for descriptor in pipe:
                os.close(descriptor)
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _has_users_threads() -> bool:
    """Even an idle one may be inside BLAS by the time of a fork, which shuts down BLAS's threads under it."""
    others = set(threading.enumerate()) - {threading.current_thread()}
    return any(thread.name != OWN_THREAD for thread in others)


def _clocks() -> tuple[float, float, float, float]:
    """The wall, this thread, this process, and the time that our cores were idle or ran our forks."""
    cores, times = os.sched_getaffinity(0), os.times()
    idle = sum(core.idle for i, core in enumerate(psutil.cpu_times(percpu=True)) if i in cores)
    spare = idle + times.children_user + times.children_system
    return time.monotonic(), time.thread_time(), time.process_time(), spare


def _received(pipe: int) -> bytes | None:
    """All that the fork wrote, if it came in time and is as long as its first eight bytes say."""
    data, deadline, poll = b"", time.monotonic() + _LATE, select.poll()
    poll.register(pipe, select.POLLIN)
    while len(data) < 8 + int.from_bytes(data[:8]):
        if not poll.poll(1000 * max(deadline - time.monotonic(), 0)) or not (part := os.read(pipe, 2**20)):
            return None
        data += part
    return data[8:]


def _serve(work: Callable[[], bytes], pipe: int, parent: int) -> NoReturn:
    try:
        import resource

        gc.freeze()  # the caller's garbage may have finalisers, such as one that removes a folder
        tied = ctypes.CDLL(None).prctl(_SIGNAL_ON_PARENT_DEATH, signal.SIGKILL) == 0
        if tied and os.getppid() == parent:
            process = psutil.Process()
            most = process.memory_info().vms + free_memory(process) // _MEMORY_SHARES
            if (allowed := resource.getrlimit(resource.RLIMIT_AS)[0]) != resource.RLIM_INFINITY:
                most = min(most, allowed)
            resource.setrlimit(resource.RLIMIT_AS, (most, most))
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            with open(pipe, "wb") as file:
                _seal(pipe)
                data = work()
                file.write(len(data).to_bytes(8) + data)
    finally:
        os._exit(0)


def _seal(pipe: int) -> None:
    """From now on, anything that would reach outside this process ends it."""

    def leave(*_: Any, **__: Any) -> NoReturn:
        os._exit(0)

    def audit(event: str, args: tuple[Any, ...]) -> None:
        if event.startswith(_OUTWARD) or (event == "open" and args[2] & _WRITING):
            leave()

    os.closerange(0, pipe)
    os.closerange(pipe + 1, max(map(int, os.listdir("/proc/self/fd"))) + 1)
    if not _hide_shared_memory():
        leave()
    sys.stdout = sys.stderr = type("Closed", (), {"__getattr__": leave})()
    warnings.showwarning = leave
    sys.addaudithook(audit)


def _hide_shared_memory() -> bool:
    """Make it fatal to touch memory whose changes others would see, such as a mapped file. Says if it is."""
    libc = ctypes.CDLL(None)
    with open("/proc/self/maps", "rb") as maps:
        regions = [line.split()[:2] for line in maps]
    for addresses, rights in regions:
        if b"w" in rights and b"s" in rights:
            start, end = (int(address, 16) for address in addresses.split(b"-"))
            if libc.mprotect(ctypes.c_void_p(start), ctypes.c_size_t(end - start), _NO_ACCESS) != 0:
                return False
    return bool(libc.prctl(_DUMPABLE, 0) == 0)  # so that no crash is reported
