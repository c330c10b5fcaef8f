"""Monte Carlo over a grid, in fixed chunks on any executor, with a checkpoint to resume from.

A chunk's seed follows from the sweep's seed, its grid point and its number. Chunks are added up in exact
rationals, so the order in which they finish cannot change a bit of the result, and none needs to be kept.
"""

import json
import os
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from fractions import Fraction
from math import comb
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from theorycheck.algorithms.trials import as_seed, one_thread, threads
from theorycheck.engine.rates import Findings, Moments
from theorycheck.errors import InputError
from theorycheck.files import write_atomically
from theorycheck.validation import as_array, as_count

FORMAT = 1
_AHEAD = 512  # the chunks that may be submitted and unfinished
_SAVE_EVERY = 0.25  # seconds

Sums = tuple[Fraction, ...]
"""Σxᵏ for k = 0, …, 4."""


@dataclass(frozen=True)
class Job:
    """``trials`` outcomes at each of the ``points``, drawn by ``sample(point, trials, seed)`` in chunks.

    The points, and the ``settings`` that say what ``sample`` does, are JSON values. With the three numbers
    they identify the job: a checkpoint of any other is refused. To run on processes or a cluster, ``sample``
    must be picklable.
    """

    sample: Callable[[Any, int, int], ArrayLike]
    points: Sequence[Any]
    trials: int
    chunk: int
    seed: int = 0
    settings: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        vars(self).update(trials=as_count(self.trials, "trials", 2), chunk=as_count(self.chunk, "chunk", 1))
        vars(self).update(seed=as_seed(self.seed), points=tuple(self.points))

    @property
    def chunks(self) -> int:
        """How many chunks there are. Number i belongs to the point i mod len(points)."""
        return len(self.points) * -(-self.trials // self.chunk)

    @property
    def identity(self) -> dict[str, Any]:
        """Everything that the result depends on, as it reads back from JSON."""
        sizes = {"points": self.points, "trials": self.trials, "chunk": self.chunk, "seed": self.seed}
        return json.loads(json.dumps({**self.settings, **sizes}))


@dataclass(frozen=True)
class SweepResult:
    """What a sweep ran, one row of a table for each of its points, and what it found."""

    settings: Mapping[str, Any]
    rows: Sequence[Mapping[str, float | None]]
    findings: Findings


@dataclass(frozen=True)
class _Tally:
    """The sums of every chunk below ``started``, except the ``unfinished``."""

    sums: tuple[Sums, ...]
    started: int = 0
    unfinished: frozenset[int] = frozenset()

    def adding(self, number: int, more: Sums) -> "_Tally":
        sums, point = list(self.sums), number % len(self.sums)
        sums[point] = tuple(a + b for a, b in zip(sums[point], more, strict=True))
        unfinished = self.unfinished.union(range(self.started, number)) - {number}
        return _Tally(tuple(sums), max(self.started, number + 1), unfinished)

    @property
    def trials(self) -> int:
        return sum(int(sums[0]) for sums in self.sums)


def run_job(
    job: Job,
    *,
    executor: Executor | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> list[Moments]:
    """The moments of the outcomes at each point. ``progress(done, total)`` is told of the trials so far.

    With no ``executor`` the chunks run on threads. Finished chunks reach the ``checkpoint`` file within half
    a second, and at once when the run ends or is interrupted. Ctrl-C does not wait for running chunks.
    """
    path = None if checkpoint is None else Path(checkpoint)
    tally = _load(path, job) if path and path.exists() else _Tally(((Fraction(0),) * 5,) * len(job.points))
    saved, saved_at = tally, time.monotonic()
    _save(path, job, tally)
    retries, fresh = sorted(tally.unfinished, reverse=True), iter(range(tally.started, job.chunks))
    pool = ThreadPoolExecutor(threads()) if executor is None else executor
    running: dict[Future[Sums], int] = {}
    try:
        while True:
            if progress:
                progress(tally.trials, job.trials * len(job.points))
            while len(running) < _AHEAD and (number := retries.pop() if retries else next(fresh, -1)) >= 0:
                running[pool.submit(_run_chunk, job.sample, *_arguments(job, number))] = number
            if not running:
                return [_moments(sums) for sums in tally.sums]
            done = wait(running, _SAVE_EVERY, FIRST_COMPLETED).done
            for future in sorted(done, key=lambda f: f.cancelled() or f.exception() is not None):
                tally = tally.adding(running.pop(future), future.result())
            if tally is not saved and time.monotonic() - saved_at >= _SAVE_EVERY:
                _save(path, job, tally)
                saved, saved_at = tally, time.monotonic()
    finally:
        for future in running:
            future.cancel()
        if executor is None:
            pool.shutdown(wait=False)
        _save(path, job, tally)


def _arguments(job: Job, number: int) -> tuple[Any, int, int]:
    chunk, point = divmod(number, len(job.points))
    word = np.random.SeedSequence(job.seed, spawn_key=(point, chunk)).generate_state(1, np.uint64)[0]
    return job.points[point], min(job.chunk, job.trials - chunk * job.chunk), int(word) >> 1


def _run_chunk(sample: Callable[[Any, int, int], ArrayLike], point: Any, trials: int, seed: int) -> Sums:
    """The chunk's sums. Floats add up the powers about its mean only, so a large mean costs no accuracy."""
    with one_thread():  # the executor decides how many threads run
        outcomes = as_array(sample(point, trials, seed), "outcomes", (trials,))
    centre = float(outcomes.mean())
    with np.errstate(over="ignore", invalid="ignore"):
        x = outcomes - centre
        powers = [trials, x.sum(), (x * x).sum(), (x * x * x).sum(), np.square(x * x).sum()]
    return _shifted(
        tuple(map(Fraction, as_array(powers, "the outcomes' moments").tolist())), Fraction(centre)
    )


def _shifted(sums: Sums, by: Fraction) -> Sums:
    """The sums of x + ``by``, from those of x."""
    return tuple(
        sum((comb(k, j) * sums[j] * by ** (k - j) for j in range(k + 1)), Fraction(0)) for k in range(5)
    )


def _moments(sums: Sums) -> Moments:
    count, mean = sums[0], sums[1] / sums[0]
    second, third, fourth = (float(total / count) for total in _shifted(sums, -mean)[2:])
    return Moments(int(count), float(mean), max(second, 0.0), third, fourth)


def _save(path: Path | None, job: Job, tally: _Tally) -> None:
    if path:
        sums = [list(map(str, point)) for point in tally.sums]
        state = {"started": tally.started, "unfinished": sorted(tally.unfinished), "sums": sums}
        write_atomically(path, json.dumps({"format": FORMAT, "job": job.identity, **state}) + "\n")


def _load(path: Path, job: Job) -> _Tally:
    try:
        stored, wanted = json.loads(path.read_bytes()), job.identity
        if stored["format"] != FORMAT:
            raise ValueError(f"it has format {stored['format']}, and this version reads format {FORMAT}")
        if changed := [
            key for key in {**wanted, **stored["job"]} if stored["job"].get(key) != wanted.get(key)
        ]:
            raise ValueError(f"it was made with other settings: {', '.join(changed)}")
        sums = tuple(tuple(Fraction(point[k]) for k in range(5)) for point in stored["sums"])
        started = as_count(stored["started"], "started")
        tally = _Tally(sums, started, frozenset(as_count(i, "unfinished") for i in stored["unfinished"]))
        if [point[0] for point in sums] != _trials_finished(job, tally):
            raise ValueError("its totals do not match its list of finished chunks")
    except (OSError, ValueError, LookupError, TypeError, ArithmeticError, RecursionError) as error:
        cause = error if isinstance(error, OSError | ValueError) else "it is not a sweep's checkpoint"
        raise InputError(f"cannot resume from {path}: {cause}. Delete it, or write somewhere else") from None
    return tally


def _trials_finished(job: Job, tally: _Tally) -> list[int]:
    width = len(job.points)
    counts = [min(job.trials, job.chunk * len(range(point, tally.started, width))) for point in range(width)]
    for number in tally.unfinished:
        counts[number % width] -= _arguments(job, number)[1]
    return counts
