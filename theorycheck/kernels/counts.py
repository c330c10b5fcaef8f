"""Multinomial counts at a cost that does not grow with the number of samples."""

import math

import numpy as np

from theorycheck.kernels.binomial import REJECT_FROM, by_inversion, by_rejection, by_squeeze
from theorycheck.kernels.jit import kernel
from theorycheck.kernels.random import Word, advance, uniform, unit
from theorycheck.kernels.sampling import pick
from theorycheck.kernels.simd import LANES, load, store
from theorycheck.validation import Array

BATCH = 128
"""Multinomials that are drawn side by side: enough that their retries still fill vectors."""

# The rows of the two scratch tables. A *task* is one multinomial of a batch, and has a column in each. From
# QUEUE and from N on, a column is instead a place in the queue of the tasks that still need a draw. FORMER
# is the place that a task had before its last attempt.
TRIAL, ROW, COLUMN, LEFT, DRAW, QUEUE, FORMER = range(7)
CHANCE, N, P, U, V, BASE, STEP = range(7)
INVERSION, SQUEEZE, REJECTION = range(3)


def scratch() -> tuple[Array, Array]:
    """The tables of whole and of real numbers that `count_by_binomials` works in."""
    return np.zeros((FORMER + 1, BATCH), np.int64), np.zeros((STEP + 1, BATCH))


@kernel(allocates=False)
def condition(rows: Array) -> None:
    """Replace each entry by its chance given that no later one occurs.

    A chance above ½ is stored as minus its complement, which keeps the complement's digits.
    """
    for row in range(len(rows)):
        before = 0.0
        for j in range(rows.shape[1]):
            here = rows[row, j]
            rows[row, j] = (here if here <= before else -before) / (before + here) if here else 0.0
            before += here


@kernel(inline=True)
def _is_complement(chance: float) -> bool:
    """Whether a chance has a minus sign. A row's first successor is certain, and so has −0."""
    return math.copysign(1.0, chance) < 0


@kernel(inline=True)
def _move_on(chances: Array, tasks: int, whole: Array, real: Array) -> bool:
    """Move each task that has samples left down to its next successor, and say whether any has."""
    moved = False
    for i in range(tasks):
        row, j = Word(whole[ROW, i]), whole[COLUMN, i]
        if whole[LEFT, i]:
            moved, j = True, j - 1
            while not (chances[row, Word(j)] > 0) | _is_complement(chances[row, Word(j)]):
                j -= 1
        whole[COLUMN, i], whole[DRAW, i], real[CHANCE, i] = j, 0, chances[row, Word(j)]
    return moved


@kernel(inline=True)
def _enqueue(rejecting: bool, tasks: int, whole: Array, real: Array) -> int:
    """Queue the tasks whose mean suits rejection, or else inversion, and say how many there are."""
    size = 0
    for task in range(tasks):
        n, p = float(whole[LEFT, task]), abs(real[CHANCE, task])
        whole[QUEUE, Word(size)], real[N, Word(size)], real[P, Word(size)] = task, n, p
        if (n * p > 0) & ((n * p >= REJECT_FROM) == rejecting):
            size += 1
    return size


@kernel(inline=True)
def _deal(size: int, streams: Array, whole: Array, real: Array) -> None:
    """Give each queued task two fresh numbers from its trial's stream."""
    i = 0
    while i < size:  # a trial's tasks are neighbours, so its stream stays in registers for all of them
        k = whole[TRIAL, Word(whole[QUEUE, Word(i)])]
        a, b, c, d = streams[k, 0], streams[k, 1], streams[k, 2], streams[k, 3]
        while i < size and whole[TRIAL, Word(whole[QUEUE, Word(i)])] == k:
            u, a, b, c, d = advance(a, b, c, d)
            v, a, b, c, d = advance(a, b, c, d)
            real[U, Word(i)], real[V, Word(i)] = unit(u), unit(v)
            i += 1
        streams[k, 0], streams[k, 1], streams[k, 2], streams[k, 3] = a, b, c, d


@kernel(allocates=False)
def _attempt(method: int, size: int, whole: Array, real: Array) -> int:
    """Try for each queued task's DRAW. Those that fail stay in the queue, whose new size is returned."""
    for i in range(size, size + -size % LANES):  # spare lanes repeat a task that suits the method
        real[N, i], real[P, i], real[U, i] = real[N, 0], real[P, 0], real[U, 0]
    for i in range(0, size, LANES):
        n, p, u, v = load(real, (N, i)), load(real, (P, i)), load(real, (U, i)), load(real, (V, i))
        if method == INVERSION:
            base, step = by_inversion(n, p, u)
        elif method == SQUEEZE:
            base, step = by_squeeze(n, p, u, v)
        else:
            base, step = by_rejection(n, p, u, v)
        store(real, (BASE, i), base)
        store(real, (STEP, i), step)
    failed = 0
    for i in range(size):  # every task is written and noted, since a branch on its luck would be mispredicted
        whole[DRAW, Word(whole[QUEUE, i])] = int(real[BASE, i]) + int(real[STEP, i])
        whole[FORMER, Word(failed)] = i
        if real[BASE, i] < 0:
            failed += 1
    for i in range(failed):
        former = Word(whole[FORMER, i])
        whole[QUEUE, i] = whole[QUEUE, former]
        for field in range(N, V + 1):
            real[field, i] = real[field, former]
    return failed


@kernel(inline=True)
def _record(tasks: int, whole: Array, real: Array, counts: Array, start: int) -> None:
    """Take each task's draw off its samples, and write it down."""
    for i in range(tasks):
        left, draw = whole[LEFT, i], whole[DRAW, i]
        if left:
            count = left - draw if _is_complement(real[CHANCE, i]) else draw
            counts[Word(whole[TRIAL, i]), Word(start + whole[ROW, i]), Word(whole[COLUMN, i])] = count
            whole[LEFT, i] = left - count


@kernel(allocates=False)
def count_by_binomials(
    chances: Array, n: int, streams: Array, counts: Array, start: int, whole: Array, real: Array
) -> None:
    """Fill the zeros ``counts[trial, start + row]`` with multinomials, from `condition`'s rows.

    ``whole`` and ``real`` are `scratch`, and n ≥ 1. A batch is up to `BATCH` rows of as many trials as fit.
    The order in which a trial reads its stream does not depend on the trials beside it.
    """
    for low in range(0, len(chances), BATCH):
        height = min(BATCH, len(chances) - low)
        for first in range(0, len(counts), BATCH // height):
            tasks = height * min(BATCH // height, len(counts) - first)
            for i in range(tasks):
                whole[TRIAL, i], whole[ROW, i] = first + i // height, low + i % height
                whole[COLUMN, i], whole[LEFT, i] = chances.shape[1], n
            while _move_on(chances, tasks, whole, real):
                for first_try, last_try in ((INVERSION, INVERSION), (SQUEEZE, REJECTION)):
                    size = _enqueue(last_try == REJECTION, tasks, whole, real)
                    while size:
                        _deal(size, streams, whole, real)
                        for method in range(first_try, last_try + 1):
                            size = _attempt(method, size, whole, real)
                _record(tasks, whole, real, counts, start)


@kernel
def count_by_draws(tables: Array, n: int, streams: Array, counts: Array, start: int) -> None:
    """Add ``n`` alias draws from each row to ``counts[trial, start + row]``."""
    for trial in range(len(counts)):
        state = streams[trial]
        a, b, c, d = state[0], state[1], state[2], state[3]
        for row in range(len(tables)):
            for _ in range(n):
                word, a, b, c, d = advance(a, b, c, d)
                counts[trial, Word(start + row), Word(pick(tables, row, word))] += 1
        state[0], state[1], state[2], state[3] = a, b, c, d


@kernel
def fill_uniform(streams: Array, out: Array) -> None:
    """Fill ``out[trial]`` with uniform numbers from that trial's stream."""
    for trial in range(len(out)):
        for j in range(out.shape[1]):
            out[trial, j] = uniform(streams[trial])
