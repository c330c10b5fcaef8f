"""One call of a subject, and the loop that serves such calls in a process of their own.

Run as ``python -m theorycheck.audit.worker``. It imports little, so that it starts quickly.
"""

import copy
import faulthandler
import os
import pickle
import random
import sys
import time
import traceback
import warnings
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np


class Outcome(NamedTuple):
    """What a call did. ``kind`` is "returned", "crashed" or "hung"; ``changed`` lists altered arguments."""

    kind: str
    answer: Any = None
    message: str = ""
    changed: tuple[int, ...] = ()
    seconds: float = 0.0


def attempt(function: Callable[..., Any], arguments: Sequence[Any]) -> Outcome:
    """Call ``function`` on private, writable copies of ``arguments``."""
    copies = [np.array(x, order="C") if isinstance(x, np.ndarray) else copy.copy(x) for x in arguments]
    start = time.thread_time()
    try:
        answer = _plain(function(*copies))
    except BaseException as error:  # sys.exit is a crash too
        frame = traceback.extract_tb(error.__traceback__)[-1]
        where = f"in {frame.name}, line {frame.lineno}"
        return Outcome("crashed", message=f"{type(error).__name__}: {str(error)[:300]} ({where})")
    changed = tuple(
        i
        for i, (before, after) in enumerate(zip(arguments, copies, strict=True))
        if isinstance(before, np.ndarray) and not np.array_equal(before, after)
    )
    return Outcome("returned", answer, changed=changed, seconds=time.thread_time() - start)


def _plain(answer: Any) -> Any:
    """A copy made of tuples and numeric arrays. Anything else is replaced by its description."""
    if isinstance(answer, tuple | list):
        return tuple(map(_plain, answer))
    if hasattr(answer, "detach"):  # a tensor that tracks gradients refuses to become an array
        answer = answer.detach()
    try:
        array = np.array(answer)
        if answer is not None and array.dtype.kind in "biufO":
            return array.astype(np.float64)
    except (TypeError, ValueError, OverflowError):
        pass
    return repr(answer)[:100]


def serve() -> None:
    """Read a subject and then calls from standard input, and write each outcome to standard output.

    The subject's own streams lead nowhere. Standard error carries only the stack of a hang or a fatal signal.
    """
    requests, replies, stacks = (os.fdopen(os.dup(i), mode) for i, mode in enumerate(("rb", "wb", "wb")))
    nowhere = os.open(os.devnull, os.O_RDWR)
    for stream in range(3):
        os.dup2(nowhere, stream)
    faulthandler.enable(stacks, all_threads=False)
    warnings.simplefilter("ignore")

    def reply(outcome: Outcome) -> None:
        pickle.dump(tuple(outcome), replies)
        replies.flush()

    sys.path[:], pickled, seconds = pickle.load(requests)
    faulthandler.dump_traceback_later(seconds, exit=True, file=stacks)
    function = pickle.loads(pickled)
    random.seed(0)
    np.random.seed(0)  # noqa: NPY002 - so that a subject which uses the global generators is repeatable
    reply(Outcome("returned"))
    while True:
        faulthandler.cancel_dump_traceback_later()
        arguments, seconds = pickle.load(requests)
        # This watchdog needs no interpreter lock, so it also ends a loop in compiled code.
        faulthandler.dump_traceback_later(seconds, exit=True, file=stacks)
        reply(attempt(function, arguments))


if __name__ == "__main__":
    serve()
