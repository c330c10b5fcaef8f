"""Synchronous Q-learning, (26)–(28): one update rule and three ways to feed it next states.

A *row* is an offered pair (s, a), and ``owner[row]`` is its state, with −1 after the last. Loops that end on
such a sentinel are not unrolled, which suits their few turns. Each trial has its own rewards ``r`` and a
``baseline`` that is taken off V, which is all that variance reduction adds.
"""

import numpy as np

from theorycheck.kernels.jit import kernel
from theorycheck.kernels.lanes import gather, load, lookup, store
from theorycheck.kernels.random import Word, advance
from theorycheck.kernels.sampling import resolve, weigh
from theorycheck.kernels.simd import above, greater
from theorycheck.mdp.checks import Array

BLOCK = 256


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
        v = load(Q, row)
        row += 1
        while owner[Word(row)] == s:
            v = greater(v, load(Q, row))
            row += 1
        store(V, s, v - load(baseline, s))


@kernel(inline=True)
def _save(state: Array, a: Word, b: Word, c: Word, d: Word) -> None:
    store(state, 0, a)
    store(state, 1, b)
    store(state, 2, c)
    store(state, 3, d)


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
    for group in range(len(Q)):
        table, rewards, offset, state = Q[group], r[group], baseline[group], streams[group]
        a, b, c, d = load(state, 0), load(state, 1), load(state, 2), load(state, 3)
        for eta in etas:
            _maximise(table, owner, offset, V)
            k = 0
            for row in range(len(table)):
                v = load(V, targets[Word(k)])
                k += 1
                if cutoffs[Word(k)]:
                    word, a, b, c, d = advance(a, b, c, d)
                    while cutoffs[Word(k)]:  # two successors to a turn, which halves the jumps
                        v = above(cutoffs[Word(k)], word, v, load(V, targets[Word(k)]))
                        k += 1
                        if not cutoffs[Word(k)]:
                            break
                        v = above(cutoffs[Word(k)], word, v, load(V, targets[Word(k)]))
                        k += 1
                store(table, row, update(load(table, row), load(rewards, row), gamma, v, eta))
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
    """Trials ``[group, ·, lane]`` or ``[trial, ·]`` on any rows; ``words`` is scratch for 2·BLOCK of them.

    A block's table entries are all fetched before any is used, so that their cache misses overlap.
    """
    mask = Word(tables.shape[1] - 1)
    for group in range(len(Q)):
        table, rewards, offset, state = Q[group], r[group], baseline[group], streams[group]
        a, b, c, d = load(state, 0), load(state, 1), load(state, 2), load(state, 3)
        for eta in etas:
            _maximise(table, owner, offset, V)
            for start in range(0, len(table), BLOCK):
                size = min(BLOCK, len(table) - start)
                for i in range(size):
                    word, a, b, c, d = advance(a, b, c, d)
                    store(words, i, word)
                    store(words, BLOCK + i, lookup(tables, Word(start + i), word & mask))
                for i in range(size):
                    row, v = start + i, gather(V, resolve(load(words, BLOCK + i), load(words, i), mask))
                    store(table, row, update(load(table, row), load(rewards, row), gamma, v, eta))
        _save(state, a, b, c, d)
