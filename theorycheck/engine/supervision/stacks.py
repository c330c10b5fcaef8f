"""Where another thread is."""

import gc
import sys
import threading
from collections.abc import Iterator
from types import CodeType, FrameType
from typing import NamedTuple

_ONE_READER = threading.Lock()  # or one would turn the collector back on under another


class Place(NamedTuple):
    module: str
    file: str
    line: int | None


def callers(frame: FrameType | None, outermost: CodeType | None = None) -> Iterator[FrameType]:
    """A frame and its callers, up to the one that runs ``outermost``."""
    while frame is not None and frame.f_code is not outermost:
        yield frame
        frame = frame.f_back


def stack_of(thread: int, outermost: CodeType | None = None) -> list[Place]:
    """The calls that a thread is inside, innermost first.

    The garbage collector is off meanwhile. Python 3.11 may collect, and so let the thread run on, halfway
    through making an object for one of its frames. That corrupts memory, and the process crashes or hangs.
    """
    with _ONE_READER:
        was_collecting = gc.isenabled()
        gc.disable()
        try:
            return [
                Place(str(frame.f_globals.get("__name__")), frame.f_code.co_filename, frame.f_lineno)
                for frame in callers(sys._current_frames().get(thread), outermost)
            ]
        finally:
            if was_collecting:
                gc.enable()
