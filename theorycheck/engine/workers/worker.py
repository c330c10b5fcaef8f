"""A worker process, which loads the claims and checks those that it is sent. See `pool` for the other end.

It imports the engine only once it is running, so that its supervisor can import this module at no cost.
"""

import contextlib
import ctypes
import dataclasses
import faulthandler
import functools
import gc
import logging
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import TYPE_CHECKING, Any

from theorycheck.engine.supervision.board import Board
from theorycheck.engine.supervision.limits import OWN_THREAD
from theorycheck.errors import InputError

if TYPE_CHECKING:
    from theorycheck.engine.claims import Claim
    from theorycheck.engine.results import Result
    from theorycheck.engine.run import Checker
    from theorycheck.mdp.model import MDP

_PR_SET_PDEATHSIG = 1
_FEW_STATES = 1000  # such a model's products are short, and on a busy machine BLAS's threads spin for each


@dataclass(frozen=True)
class Job:
    """What every process needs. ``load`` must be picklable, and give the same claims each time.

    ``extra`` is further work on the claims' ids, such as their lessons.
    """

    load: Callable[[], Sequence["Claim"]]
    seed: int
    profile: str
    cases: int | None = None
    seconds: float | None = None
    mdp: "MDP | None" = None
    extra: Callable[[list[str]], Any] | None = None

    @functools.cached_property
    def selection(self) -> tuple[list["Claim"], list[str]]:
        """The claims to check, and notes on how they take the user's model."""
        from theorycheck.engine.user_model import applicable

        return (list(self.load()), []) if self.mdp is None else applicable(self.load(), self.mdp)

    @property
    def claims(self) -> list["Claim"]:
        return self.selection[0]

    def checker(self) -> "Checker":
        from theorycheck.engine.run import Checker

        return Checker(self.cases, self.seconds, self.seed, self.profile)

    def claim(self, index: int) -> "Claim":
        """A claim as it is checked: on the user's model, if there is one."""
        from theorycheck.engine.user_model import on_model

        return self.claims[index] if self.mdp is None else on_model(self.claims[index], self.mdp)


@dataclass(frozen=True)
class Entry:
    """What a supervisor knows of a claim: its result's declared fields, and the names of its variants."""

    declared: dict[str, Any]
    variants: tuple[str, ...]
    experimental: bool


@dataclass(frozen=True)
class Task:
    """A claim's parts from ``start`` on: part 0 is the claim itself, and the others are its variants."""

    index: int
    start: int = 0


EXTRA = Task(-1)


def serve(connection: Connection, memory: Any, stacks: str, leading: bool) -> None:
    """Receive a `Job`, send its entries and notes, then answer each `Task` with one result for each part.

    The file ``stacks`` gets the stack at a crash, or on SIGUSR1. One ``leading`` worker may use every core.
    """
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    _end_with_parent()
    with open(stacks, "wb") as file, contextlib.suppress(EOFError, ConnectionError):
        with contextlib.suppress(OSError):  # both ends have it open, so not even a kill leaves it behind
            os.unlink(stacks)
        faulthandler.enable(file, all_threads=False)
        if sys.platform != "win32":
            faulthandler.register(signal.SIGUSR1, file)
        if leading:
            with contextlib.suppress(OSError):
                sys.stdin = open(0, closefd=False)  # for breakpoint()  # noqa: SIM115
        else:
            os.environ["THEORYCHECK_THREADS"] = "1"
            logging.getLogger("theorycheck").disabled = True
        try:
            _answer(connection, Board(memory))
        finally:
            gc.unfreeze()  # or a file that the user's module left open would never be flushed


def _answer(connection: Connection, board: Board) -> None:
    from threadpoolctl import threadpool_limits

    from theorycheck.engine.run import declared

    def send(message: object) -> None:
        sys.stdout.flush()  # what a claim printed, since this process may be killed
        connection.send(message)

    job: Job = connection.recv()
    try:
        job.checker()  # refuses bad settings
        entries = [
            Entry(declared(c), tuple(v.name for v in c.variants if job.mdp is None), c.experimental)
            for c in job.claims
        ]
    except InputError as error:
        send(error)
        return
    send((entries, job.selection[1]))
    shares_the_cores = connection.recv()
    small_model = job.mdp is not None and job.mdp.S <= _FEW_STATES
    with threadpool_limits(1 if shares_the_cores or small_model else None):
        while True:
            # What outlives a claim is mostly imported code, and scanning it again takes a tenth of a run.
            gc.collect()
            gc.freeze()
            task = connection.recv()
            if task == EXTRA and job.extra:
                send(job.extra([claim.id for claim in job.claims]))
            else:
                for result in _results(job, task, entries[task.index], board):
                    send(result)


def _results(job: Job, task: Task, entry: Entry, board: Board) -> Iterator["Result"]:
    from theorycheck.engine.probe import blame
    from theorycheck.engine.results import Result
    from theorycheck.engine.supervision.unfinished import untried

    claim, checker = job.claims[task.index], job.checker()
    checker.board = board
    for part in range(task.start, 1 + len(entry.variants)):
        try:
            if part:
                result = checker.variant(claim, claim.variants[part - 1])
            else:
                result = checker.alone(job.claim(task.index))
        except BaseException as error:  # a variant that cannot be built, or the likes of pytest.skip
            result = Result(**entry.declared, verdict="error", seed=job.seed)
            if part:
                result = untried(result, entry.variants[part - 1])
            result = dataclasses.replace(result, verdict="error", reason=blame(error, claim))
        board.clear()
        yield result
        if part == 0 and result.notes.get("stopped"):
            return


def _end_with_parent() -> None:
    """However the supervisor ends. On Linux the kernel sees to it, even if compiled code holds the GIL."""
    parent = multiprocessing.parent_process()
    assert parent is not None

    def follow() -> None:
        parent.join()
        os._exit(1)

    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, int(signal.SIGKILL))
    threading.Thread(target=follow, name=OWN_THREAD, daemon=True).start()
