"""Synchronous Q-learning, (26)–(28): one update rule and three ways to feed it next states.

A *row* is an offered pair (s, a); state s owns the rows ``first[s]`` to ``first[s + 1]``. Each trial has its
own rewards ``r`` and a ``baseline`` that is taken off V, which is all that variance reduction adds.
"""

import numpy as np

from theorycheck.kernels.jit import kernel
from theorycheck.kernels.lanes import load, store, where
from theorycheck.kernels.random import Word, advance
from theorycheck.kernels.sampling import pick, weigh
from theorycheck.mdp.checks import Array


@kernel(inline=True)
def update(q: float, r: float, gamma: float, v: float, eta: float) -> float:
    """(26) and (27) for one pair, whose sampled next state has the value ``v``."""
    return (1 - eta) * q + eta * (r + gamma * v)


@kernel
def follow(r: Array, gamma: float, first: Array, next_states: Array, etas: Array, Q: Array) -> None:
    """Fill ``Q[t + 1, row]`` from ``Q[t, row]`` along the given path ``next_states[t, row]``."""
    for t in range(len(etas)):
        for row in range(len(r)):
            s = next_states[t, row]
            v = Q[t, first[s]]
            for other in range(first[s] + 1, first[s + 1]):
                v = max(v, Q[t, other])
            Q[t + 1, row] = update(Q[t, row], r[row], gamma, v, etas[t])


@kernel
def tabulate(rows: Array, edges: Array, targets: Array, cutoffs: Array) -> None:
    """List each row's successors, from ``edges[row]`` on, with the least word that selects each."""
    mass, k = np.empty(rows.shape[1], dtype=np.uint64), 0
    for row in range(len(rows)):
        weigh(rows[row], mass)
        below = Word(0)
        for s in range(len(mass)):
            if mass[s]:
                targets[k], cutoffs[k] = s, below << Word(1)
                below += mass[s]
                k += 1
        edges[row + 1] = k


@kernel
def learn_in_lanes(
    edges: Array,
    targets: Array,
    cutoffs: Array,
    first: Array,
    gamma: float,
    etas: Array,
    r: Array,
    baseline: Array,
    Q: Array,
    streams: Array,
    V: Array,
) -> None:
    """Trials ``[group, ·, lane]`` on rows with few successors, chosen by comparing and blending."""
    for group in range(len(Q)):
        table, rewards, offset, stream = Q[group], r[group], baseline[group], streams[group]
        a, b, c, d = load(stream, 0), load(stream, 1), load(stream, 2), load(stream, 3)
        for eta in etas:
            for s in range(len(V)):
                v = load(table, first[Word(s)])
                for other in range(first[Word(s)] + 1, first[Word(s + 1)]):
                    q = load(table, other)
                    v = where(v >= q, v, q)
                store(V, s, v - load(offset, s))
            for row in range(len(table)):
                k, end = edges[Word(row)], edges[Word(row + 1)]
                v = load(V, targets[Word(k)])
                if k + 1 < end:
                    word, a, b, c, d = advance(a, b, c, d)
                    for j in range(k + 1, end):
                        v = where(word >= cutoffs[Word(j)], load(V, targets[Word(j)]), v)
                store(table, row, update(load(table, row), load(rewards, row), gamma, v, eta))
        store(stream, 0, a)
        store(stream, 1, b)
        store(stream, 2, c)
        store(stream, 3, d)


@kernel
def learn_by_alias(
    tables: Array,
    first: Array,
    gamma: float,
    etas: Array,
    r: Array,
    baseline: Array,
    Q: Array,
    streams: Array,
    V: Array,
) -> None:
    """Trials ``[trial, ·]`` on any rows, with one alias draw for each."""
    for trial in range(len(Q)):
        table, rewards, offset, stream = Q[trial], r[trial], baseline[trial], streams[trial]
        a, b, c, d = stream[0], stream[1], stream[2], stream[3]
        for eta in etas:
            for s in range(len(V)):
                v = table[Word(first[s])]
                for other in range(first[s] + 1, first[s + 1]):
                    v = max(v, table[Word(other)])
                V[s] = v - offset[s]
            for row in range(len(table)):
                word, a, b, c, d = advance(a, b, c, d)
                table[row] = update(table[row], rewards[row], gamma, V[Word(pick(tables, row, word))], eta)
        stream[0], stream[1], stream[2], stream[3] = a, b, c, d
