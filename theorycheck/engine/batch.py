"""Checking many claims, in this process and in as many more as there are spare cores."""

import contextlib
import dataclasses
import functools
import logging
import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass

from threadpoolctl import threadpool_limits

from theorycheck.engine.claims import Claim
from theorycheck.engine.models import on_model
from theorycheck.engine.results import Result
from theorycheck.engine.run import Checker, declared
from theorycheck.mdp.model import MDP


@dataclass(frozen=True)
class Job:
    """What every process needs. ``load`` must be picklable, and give the same claims each time."""

    load: Callable[[], Sequence[Claim]]
    seed: int
    profile: str
    cases: int | None = None
    seconds: float | None = None
    mdp: MDP | None = None

    @functools.cached_property
    def claims(self) -> Sequence[Claim]:
        return self.load()

    def check(self, index: int) -> Result:
        claim, checker = self.claims[index], Checker(self.cases, self.seconds, self.seed, self.profile)
        result = checker.alone(claim if self.mdp is None else on_model(claim, self.mdp))
        return checker.with_variants(result, claim)


def check_all(
    job: Job,
    indices: Sequence[int],
    processes: int,
    done: Callable[[Result], None],
    first: Callable[[], None],
) -> list[Result]:
    """The results for ``job.claims[i]``, in order. This process calls ``first`` while the others start."""
    queue = deque(sorted(indices, key=lambda i: not job.claims[i].experimental))  # the long ones first
    results: dict[int, Result] = {}
    stopped = threading.Event()

    def take() -> Iterator[int]:
        with contextlib.suppress(IndexError):
            while True:
                yield queue.popleft()

    def finish(index: int, result: Result) -> None:
        results[index] = result
        done(result)

    def feed(pool: ProcessPoolExecutor) -> None:
        """If the other process dies, its claim is an error, and this process goes on with the rest."""
        index = None
        try:
            pool.submit(_start, dataclasses.replace(job)).result()
            for index in take():
                finish(index, pool.submit(_check, index).result())
        except Exception as error:
            if index is not None and not stopped.is_set():
                reason = f"Its process failed: {error!r}"
                finish(index, Result(**declared(job.claims[index]), verdict="error", reason=reason))

    with _workers(min(processes - 1, len(indices) // 3)) as pools:
        for pool in pools:
            threading.Thread(target=feed, args=[pool], daemon=True).start()
        try:
            first()
            for index in take():
                finish(index, job.check(index))
            while len(results) < len(indices):
                stopped.wait(0.02)
        finally:
            stopped.set()
    return [results[index] for index in indices]


@contextlib.contextmanager
def _workers(count: int) -> Iterator[list[ProcessPoolExecutor]]:
    others, context = set(multiprocessing.active_children()), multiprocessing.get_context("spawn")
    pools = [
        ProcessPoolExecutor(1, context, signal.signal, (signal.SIGINT, signal.SIG_IGN)) for _ in range(count)
    ]
    try:
        with threadpool_limits(1 if pools else None):
            yield pools
    finally:
        for pool in pools:
            pool.shutdown(wait=False, cancel_futures=True)
        for process in set(multiprocessing.active_children()) - others:
            process.kill()


_job: Job


def _start(job: Job) -> None:
    global _job
    _job = job
    os.environ["THEORYCHECK_THREADS"] = "1"
    logging.getLogger("theorycheck").disabled = True
    threadpool_limits(1)
    len(job.claims)


def _check(index: int) -> Result:
    return _job.check(index)
