"""Synchronous Q-learning, (26)–(28): one update rule and three ways to feed it next states.

A *row* is an offered pair (s, a), and ``owner[row]`` is its state, with −1 after the last. Loops that end on
such a sentinel are not unrolled, which suits their few turns. Each trial has its own rewards ``r`` and a
``baseline`` that is taken off V, which is all that variance reduction adds.
"""

import numpy as np

from theorycheck.kernels.jit import kernel
from theorycheck.kernels.random import Word, advance
from theorycheck.kernels.sampling import resolve, weigh
from theorycheck.kernels.simd import above, gather, greater, has_wide_registers, in_lanes, lookup
from theorycheck.validation import Array

GROUP = 16 if has_wide_registers() else 8
"""Trials to a vector, which changes no result. That is two registers, so one can work while the other waits
for its random word. With more, the streams would not fit in the registers."""

BLOCK = 256
"""Rows whose alias entries are fetched together: enough to overlap their misses, few enough to be cached."""


@kernel(inline=True)
def update(q: float, r: float, gamma: float, v: float, eta: float) -> float:
    """(26) and (27) for one pair, whose sampled next state has the value ``v``."""
    return (1 - eta) * q + eta * (r + gamma * v)


@kernel
def follow(r: Array, gamma: float, owner: Array, next_states: Array, etas: Array, Q: Array, V: Array) -> None:
    """Fill ``Q[t + 1, row]`` from ``Q[t, row]`` along the given path ``next_states[t, row]``."""
    for t in range(len(etas)):
        for row in range(len(r)):
            s = owner[row]
            V[s] = max(V[s], Q[t, row]) if owner[row - 1] == s else Q[t, row]
        for row in range(len(r)):
            Q[t + 1, row] = update(Q[t, row], r[row], gamma, V[next_states[t, row]], etas[t])


@kernel
def tabulate(rows: Array, targets: Array, cutoffs: Array) -> None:
    """List the rows' successors with the least word that selects each. A cutoff of 0 starts a row."""
    mass, k = np.empty(rows.shape[1], dtype=np.uint64), 0
    for row in range(len(rows)):
        weigh(rows[row], mass)
        below = Word(0)
        for s in range(len(mass)):
            if mass[s]:
                targets[k], cutoffs[k] = s, below << Word(1)
                below += mass[s]
                k += 1
    cutoffs[k] = 0


@kernel(inline=True)
def _maximise(Q: Array, owner: Array, baseline: Array, V: Array) -> None:
    row = 0
    for s in range(len(V)):
        v = Q[Word(row)]
        row += 1
        while owner[Word(row)] == s:
            v = greater(v, Q[Word(row)])
            row += 1
        V[s] = v - baseline[s]


@kernel(inline=True)
def _trials(array: Array) -> Array:
    """One trial's row, or the rows ``[·, lane]`` of a group as one row of vectors."""
    return in_lanes(array, 1, GROUP)


@kernel(inline=True)
def _save(state: Array, a: Word, b: Word, c: Word, d: Word) -> None:
    state[0], state[1], state[2], state[3] = a, b, c, d


@kernel
def learn_by_comparing(
    targets: Array,
    cutoffs: Array,
    owner: Array,
    gamma: float,
    etas: Array,
    r: Array,
    baseline: Array,
    Q: Array,
    streams: Array,
    V: Array,
) -> None:
    """Trials ``[group, ·, lane]`` on rows with few successors. A row with only one uses no random word."""
    values = _trials(V)
    for group in range(len(Q)):
        table, rewards = _trials(Q[group]), _trials(r[group])
        offset, state = _trials(baseline[group]), _trials(streams[group])
        a, b, c, d = state[0], state[1], state[2], state[3]
        for eta in etas:
            _maximise(table, owner, offset, values)
            k = 0
            for row in range(len(table)):
                v = values[Word(targets[Word(k)])]
                k += 1
                if cutoffs[Word(k)]:
                    word, a, b, c, d = advance(a, b, c, d)
                    while cutoffs[Word(k)]:  # two successors to a turn, which halves the jumps
                        v = above(cutoffs[Word(k)], word, v, values[Word(targets[Word(k)])])
                        k += 1
                        if not cutoffs[Word(k)]:
                            break
                        v = above(cutoffs[Word(k)], word, v, values[Word(targets[Word(k)])])
                        k += 1
                table[row] = update(table[row], rewards[row], gamma, v, eta)
        _save(state, a, b, c, d)


@kernel
def learn_by_alias(
    tables: Array,
    words: Array,
    owner: Array,
    gamma: float,
    etas: Array,
    r: Array,
    baseline: Array,
    Q: Array,
    streams: Array,
    V: Array,
) -> None:
    """Trials ``[group, ·, lane]`` or ``[trial, ·]`` on any rows; ``words[2, BLOCK]`` is scratch.

    A block's table entries are all fetched before any is used, so that their cache misses overlap.
    """
    values, mask = _trials(V), Word(tables.shape[1] - 1)
    drawn, entries = _trials(words[0]), _trials(words[1])
    for group in range(len(Q)):
        table, rewards = _trials(Q[group]), _trials(r[group])
        offset, state = _trials(baseline[group]), _trials(streams[group])
        a, b, c, d = state[0], state[1], state[2], state[3]
        for eta in etas:
            _maximise(table, owner, offset, values)
            for start in range(0, len(table), BLOCK):
                size = min(BLOCK, len(table) - start)
                for i in range(size):
                    word, a, b, c, d = advance(a, b, c, d)
                    drawn[i], entries[i] = word, lookup(tables, Word(start + i), word & mask)
                for i in range(size):
                    row, v = Word(start + i), gather(values, resolve(entries[i], drawn[i], mask))
                    table[row] = update(table[row], rewards[row], gamma, v, eta)
        _save(state, a, b, c, d)
