"""Checking many claims in worker processes, so that a hang or a crash costs one result and no more."""

import contextlib
import dataclasses
import logging
import signal
from collections import deque
from collections.abc import Callable
from multiprocessing.connection import wait
from typing import TYPE_CHECKING, Any

from theorycheck.engine.supervision.limits import TICK
from theorycheck.engine.workers.process import Worker
from theorycheck.engine.workers.worker import EXTRA, Entry, Job, Task
from theorycheck.errors import InputError

if TYPE_CHECKING:
    from theorycheck.engine.results import Result

_CLAIMS_PER_WORKER = 3  # fewer do not repay starting it


class Pool:
    """One run. Its first worker starts at once, so the caller's own imports overlap with the worker's."""

    def __init__(self, job: Job) -> None:
        self.job, self.processes = job, 1
        self.entries: list[Entry] = []
        self.notes: list[str] = []  # on how the claims take the user's model
        self.extra: Any = None
        self.interrupted: list[int] = []  # the claims that were running at an interruption
        self.unstarted: list[int] = []
        self._workers = [Worker(job, leading=True)]
        self._queue: deque[Task] = deque()
        self._parts: list[list[Result]] = []  # of each claim: its own result, then those of its variants
        self._done: Callable[[Result], None] = lambda _: None

    def close(self) -> None:
        for worker in self._workers:
            worker.kill()

    def load(self, processes: int) -> None:
        """Wait for the first worker to list the claims, and settle how many of ``processes`` to use."""
        worker = self._workers[0]
        wait([worker.connection, worker.process.sentinel])
        message = next(worker.messages(), None)
        if message is None:
            worker.process.join()
            raise InputError(f"while loading the claims, {_death(worker)}")
        if isinstance(message, InputError):
            raise message
        self.entries, self.notes = message
        self._parts = [[] for _ in self.entries]
        self.processes = min(processes, 1 + len(self.entries) // _CLAIMS_PER_WORKER)
        self._admit(worker, message)

    def run(self, done: Callable[["Result"], None], interrupted: Callable[[], bool]) -> list["Result"]:
        """Every claim's result, in order. Once ``interrupted()``, the rest are ``inconclusive``."""
        self._done = done
        longest_first = sorted(range(len(self.entries)), key=lambda i: not self.entries[i].experimental)
        self._queue.extend([EXTRA] if self.job.extra else [])
        self._queue.extend(map(Task, longest_first))
        self._assign()
        self._workers += [Worker(self.job, leading=False) for _ in range(self.processes - 1)]
        while self._workers and (self._queue or any(worker.task for worker in self._workers)):
            wait([worker.connection for worker in self._workers], TICK)
            if interrupted():
                self._interrupt()
                break
            for worker in list(self._workers):
                self._attend(worker)
            self._assign()
        for worker in self._workers:
            worker.dismiss()
        self.unstarted = [index for index, parts in enumerate(self._parts) if not parts]
        why = "the run was interrupted" if interrupted() else "the claims would not load again as they were"
        for index in self.unstarted:
            self._parts[index].append(self._blank(Task(index), f"It was not checked, as {why}."))
        return [self._whole(index) for index in range(len(self.entries))]

    def _assign(self) -> None:
        for worker in self._workers:
            if worker.ready and worker.task is None and self._queue:
                worker.task = self._queue.popleft()
                worker.send(worker.task)

    def _attend(self, worker: Worker) -> None:
        alive = worker.process.is_alive()
        self._receive(worker)
        if not alive:
            self._replace(worker, _death(worker), crashed=worker.process.exitcode != -9)
        elif excess := worker.excess():
            self._replace(worker, excess, crashed=False)

    def _admit(self, worker: Worker, message: object) -> None:
        if message == (self.entries, self.notes):
            worker.ready = True
            worker.send(self.processes > 1)
        else:  # the file was edited during the run
            worker.process.kill()

    def _receive(self, worker: Worker) -> None:
        for message in worker.messages():
            if not worker.ready:
                self._admit(worker, message)
            elif worker.task == EXTRA:
                self.extra, worker.task = message, None
            elif worker.task is not None:
                worker.task = self._keep(worker.task, message)

    def _keep(self, task: Task, result: "Result") -> Task | None:
        """Store the result of a task's first part, and return what is left of the task."""
        self._parts[task.index].append(result)
        stopped = task.start == 0 and result.notes.get("stopped")
        if task.start < len(self.entries[task.index].variants) and not stopped:
            return Task(task.index, task.start + 1)
        self._done(self._whole(task.index))
        return None

    def _replace(self, worker: Worker, what: str, crashed: bool) -> None:
        """Account for a worker's task, and start another worker if any work is left."""
        task, stack = worker.task, worker.stack()
        worker.kill()
        self._workers.remove(worker)
        self._receive(worker)
        rest = worker.task
        if task == rest == EXTRA:
            logging.getLogger("theorycheck").warning("theorycheck: the report has no lessons: %s", what)
            rest = None
        elif task is not None and task == rest:  # or else the call returned just in time
            result = self._lost(worker, task, what, stack)
            rest = self._keep(task, dataclasses.replace(result, verdict="error") if crashed else result)
        if rest is not None:
            self._queue.appendleft(rest)
        if worker.ready and self._queue:
            self._workers.append(Worker(self.job, worker.leading))

    def _interrupt(self) -> None:
        busy = [(worker, worker.task, worker.stack()) for worker in self._workers if worker.task]
        self.close()
        for worker, task, stack in busy:
            self._receive(worker)
            if (rest := worker.task) is not None and rest != EXTRA:
                self.interrupted.append(rest.index)
                self._keep(
                    rest, self._lost(worker, rest, "the run was interrupted", stack if rest == task else [])
                )

    def _lost(self, worker: Worker, task: Task, what: str, stack: list[tuple[str, int]]) -> "Result":
        """The result of the part that a dead worker was running. To store its case, load the claim here."""
        from theorycheck.engine.supervision.stops import stopped

        result = self._blank(task, f"{what[0].upper()}{what[1:]}.")
        with contextlib.suppress(InputError, IndexError, KeyboardInterrupt):  # the file may have been edited
            claim = self.job.claim(task.index)
            if task.start:
                claim = claim.broken(claim.variants[task.start - 1])
            if self.job.claims[task.index].id == result.id:
                fields = stopped(claim, what, stack, worker.board.point(claim.domain))
                return dataclasses.replace(result, **fields)
        return dataclasses.replace(result, notes={"stopped": True})

    def _blank(self, task: Task, reason: str) -> "Result":
        from theorycheck.engine.results import Result
        from theorycheck.engine.supervision.unfinished import untried

        entry = self.entries[task.index]
        result = Result(**entry.declared, verdict="inconclusive", seed=self.job.seed)
        if task.start:
            result = untried(result, entry.variants[task.start - 1])
        return dataclasses.replace(result, reason=reason)

    def _whole(self, index: int) -> "Result":
        from theorycheck.engine.supervision.unfinished import untried

        result, *variants = self._parts[index]
        variants += [untried(result, name) for name in self.entries[index].variants[len(variants) :]]
        return dataclasses.replace(result, variants=tuple(variants))


def _death(worker: Worker) -> str:
    status = worker.process.exitcode or 0
    if status == -9:
        return "the process was killed, as happens when memory runs out"
    if status < 0:
        return f"the process crashed: {signal.strsignal(-status)}"
    return f"the process exited with status {status}"
