"""The processes that a claim or a subject has started, which must end with it."""

import contextlib
from collections.abc import Iterator

import psutil


def descendants(pid: int) -> list[psutil.Process]:
    """The processes that this one has started, and theirs."""
    try:
        return list(psutil.Process(pid).children(recursive=True))
    except psutil.NoSuchProcess:
        return []


@contextlib.contextmanager
def killing_descendants(pid: int) -> Iterator[None]:
    """End a process within, and its descendants are killed after it. By then they could not be found."""
    started = descendants(pid)
    try:
        yield
    finally:
        for process in started:
            with contextlib.suppress(psutil.NoSuchProcess, psutil.AccessDenied):
                process.kill()
