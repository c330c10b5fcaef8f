"""One call of a subject, and the loop that serves such calls in a process of their own.

Run as ``python -m theorycheck.audit.worker``. It imports little, so that it starts quickly.
"""

import copy
import dataclasses
import faulthandler
import operator
import os
import pickle
import random
import signal
import sys
import time
import traceback
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

_NUMERIC = (np.ndarray, np.number, int, float)


class Outcome(NamedTuple):
    """What a call did. ``changed`` lists the arguments that it altered.

    ``kind`` is "returned", "crashed" or "hung"; "unready" if an import failed, or "loading" if it was stopped
    during one; or "unsent" if the arguments never reached the subject.
    """

    kind: str
    answer: Any = None
    message: str = ""
    changed: tuple[int, ...] = ()
    seconds: float = 0.0


def attempt(function: Callable[..., Any], arguments: Sequence[Any], names: Sequence[str] = ()) -> Outcome:
    """Call ``function`` on private, writable copies of ``arguments``: by ``names``, or else in order."""
    copies = [np.array(x, order="C") if isinstance(x, np.ndarray) else copy.deepcopy(x) for x in arguments]
    # Inside a record too. The arrays are found now, since the subject may cache more on it.
    watched = [
        (i, list(arrays_in(x)), list(arrays_in(copies[i])))
        for i, x in enumerate(arguments)
        if not np.isscalar(x)
    ]
    start = time.thread_time()
    try:
        answer = plain(function(**dict(zip(names, copies, strict=True))) if names else function(*copies))
    except BaseException as error:  # sys.exit is a crash too
        frame = traceback.extract_tb(error.__traceback__)[-1]
        where = f"in {frame.name}, line {frame.lineno}"
        kind = "unready" if isinstance(error, ImportError) else "crashed"
        return Outcome(kind, message=f"{type(error).__name__}: {str(error)[:300]} ({where})")
    changed = tuple(i for i, before, after in watched if not all(map(np.array_equal, before, after)))
    return Outcome("returned", answer, changed=changed, seconds=time.thread_time() - start)


def arrays_in(value: Any) -> Iterator[Any]:
    """The numbers and numeric arrays that an input holds, each as an array."""
    if isinstance(value, _NUMERIC):
        if (array := np.asarray(value)).dtype.kind in "biuf":
            yield array
    elif isinstance(value, Mapping | list | tuple):
        for part in value.values() if isinstance(value, Mapping) else value:
            yield from arrays_in(part)
    elif dataclasses.is_dataclass(value) and not isinstance(value, type):
        yield from arrays_in([getattr(value, field.name, None) for field in dataclasses.fields(value)])
    elif hasattr(value, "__dict__") and not callable(value):
        yield from arrays_in(vars(value))


def plain(answer: Any) -> Any:
    """A copy made of tuples, numeric arrays and entries by index. Anything else becomes its description."""
    if isinstance(answer, Mapping):
        try:
            return dict(_entries(answer))
        except (TypeError, ValueError):
            return repr(answer)[:100]
    if isinstance(answer, tuple | list):
        return tuple(map(plain, answer))
    if hasattr(answer, "detach"):  # a tensor that tracks gradients refuses to become an array
        answer = answer.detach()
    try:
        array = np.array(answer)
        if answer is not None and array.dtype.kind in "biufO":
            return array.astype(np.float64)
    except (TypeError, ValueError, OverflowError):
        pass
    return repr(answer)[:100]


def _entries(table: Any, index: tuple[int, ...] = ()) -> Iterator[tuple[tuple[int, ...], float]]:
    """The numbers in ``{s: a}``, ``{s: {a: p}}``, ``{s: row}`` or ``{(s, a): q}``, by index."""
    if isinstance(table, Mapping):
        for key, part in table.items():
            more = tuple(map(operator.index, key if isinstance(key, tuple) else (key,)))
            if min(more) < 0:
                raise ValueError(key)
            yield from _entries(part, index + more)
    elif table is not None:
        yield from ((index + more, float(x)) for more, x in np.ndenumerate(np.asarray(plain(table), float)))


def serve() -> None:
    """Read a subject and then calls from standard input, and write each outcome to standard output.

    The subject's own streams lead nowhere. Standard error carries only the stack of a hang or a fatal signal.
    """
    requests, replies, stacks = (os.fdopen(os.dup(i), mode) for i, mode in enumerate(("rb", "wb", "wb")))
    nowhere = os.open(os.devnull, os.O_RDWR)
    for stream in range(3):
        os.dup2(nowhere, stream)
    faulthandler.enable(stacks, all_threads=False)
    if sys.platform != "win32":
        faulthandler.register(signal.SIGTERM, stacks, all_threads=False, chain=True)
        # A forked helper that kept this pipe open would keep the audit waiting after this process has ended.
        os.register_at_fork(after_in_child=lambda: os.dup2(nowhere, replies.fileno()))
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
        pickled, names, seconds = pickle.load(requests)
        try:
            arguments = pickle.loads(pickled)
        except Exception as error:
            reply(Outcome("unsent", message=f"{type(error).__name__}: {error}"))
            continue
        # This watchdog needs no interpreter lock, so it also ends a loop in compiled code.
        faulthandler.dump_traceback_later(seconds, exit=True, file=stacks)
        reply(attempt(function, arguments, names))


if __name__ == "__main__":
    serve()
