"""Passes over a sparse model or chain, held as compressed rows.

``rows`` is ``(starts, successors, p)``: row i has the entries from ``starts[i]`` to ``starts[i + 1]``. A
model has the row ``s * A + a`` for each pair, which is empty if the action is not offered. The indices are
unsigned, which spares every load the test for a negative one.
"""

import math
from typing import Any

import numpy as np

from theorycheck.kernels.jit import kernel
from theorycheck.kernels.simd import prefetch
from theorycheck.validation import Array

Rows = tuple[Array, Array, Array]

# Scattered reads of the values hide from the processor that the rows are read in order, so we fetch those.
_ENTRIES_AHEAD = 512
_STATES_AHEAD = 24


@kernel(inline=True)
def _fetch(successors: Array, p: Array, entry: Any) -> None:
    prefetch(successors, entry)
    prefetch(p, entry)


@kernel(inline=True)
def _mean(starts: Array, successors: Array, p: Array, row: Any, V: Array) -> float:
    total = 0.0
    for k in range(starts[row], starts[row + np.uint64(1)]):
        total += p[k] * V[successors[k]]
    return total


@kernel(inline=True)
def _doubt(rows: Rows, r: Array, gamma: float, s: int, a: Any, V: Array, scale: float) -> float:
    """The size of the terms of Q(s, a), or the ``scale`` if that is more."""
    (starts, successors, p), row, size = rows, s * r.shape[1] + a, 0.0
    for k in range(starts[row], starts[row + 1]):
        size += p[k] * abs(V[successors[k]])
    return max(abs(r[s, a]) + gamma * size, scale)


@kernel(allocates=False)
def greedy_pass(
    rows: Rows,
    r: Array,
    gamma: float,
    states: Array,
    V: Array,
    TV: Array,
    policy: Array,
    lead: Array,
    tie: float,
    scale: float,
) -> float:
    """TV ← max_a r + γPV at the ``states`` in turn, and ``lead`` ← its excess over the second best action.

    With a ``tie`` above 0, an action replaces that of the ``policy`` only if it gains more than that share of
    the `_doubt` of both. ``TV`` may be ``V``, and ``r`` is −inf at an action that is not offered. Returns the
    largest change.
    """
    (starts, successors, p), A, change = rows, np.uint64(r.shape[1]), 0.0
    for i, s in enumerate(states):
        soon = states[min(i + _STATES_AHEAD, len(states) - 1)]
        kept = choice = np.uint64(policy[s])
        best = second = held = -math.inf
        if tie > 0:
            held = r[s, kept] + gamma * _mean(starts, successors, p, s * A + kept, V)
        for a in range(A):
            _fetch(successors, p, starts[soon * A + a])
            value = r[s, a] + gamma * _mean(starts, successors, p, s * A + a, V)
            if tie > 0 and a != kept:
                doubts = _doubt(rows, r, gamma, s, a, V, scale), _doubt(rows, r, gamma, s, kept, V, scale)
                if value - held <= tie * max(doubts):
                    continue
            choice = np.uint64(a) if value > best else choice
            second = max(second, min(best, value))
            best = max(best, value)
        change = max(change, abs(best - V[s]))
        TV[s], policy[s], lead[s] = best, choice, best - second
    return change


@kernel(allocates=False)
def gather_chain(
    rows: Rows, r: Array, gamma: float, policy: Array, states: Array, rank: Array, chain: Rows, b: Array
) -> None:
    """Write the rows of γP_π and r_π for the ``states`` into ``chain`` and ``b``, at the places ``rank``.

    A row has room for any action, and is padded with zeros. It is for the first step that leaves the state,
    which gives the same values sooner.
    """
    (starts, successors, p), (slots, places, weights), A = rows, chain, np.uint64(r.shape[1])
    for s in states:
        row, i, scale = s * A + policy[s], rank[s], 1.0
        first, last, n = starts[row], starts[row + np.uint64(1)], np.uint64(slots[i])
        for k in range(first, last):
            if successors[k] == s:
                scale = 1 / (1 - gamma * p[k])
        for k in range(first, last):
            places[n] = rank[successors[k]]
            weights[n] = 0.0 if successors[k] == s else scale * gamma * p[k]
            n += np.uint64(1)
        for k in range(n, np.uint64(slots[i + np.uint64(1)])):
            places[k], weights[k] = i, 0.0
        b[i] = scale * r[s, policy[s]]


@kernel
def jump_chain(rows: Rows, pi: Array, gamma: float) -> tuple[Rows, Array]:
    """γP_π without its diagonal, with each row divided by ``leaving``; and that, which is 1 − γP_π(s, s)."""
    (starts, successors, p), (S, A), chances = rows, pi.shape, pi.ravel()
    taken, count, room = np.empty(pi.size + 1, np.uint32), 0, np.int64(0)
    for pair in range(pi.size):  # with no branch, since which actions are taken cannot be foreseen
        taken[count] = pair
        count += chances[pair] > 0
        room += (chances[pair] > 0) * np.int64(starts[pair + 1] - starts[pair])
    taken[count], turn = pi.size, 0
    slots, places, weights = np.zeros(S + 1, np.uint32), np.empty(room, np.uint32), np.empty(room)
    ends, leaving, n = np.zeros(S, np.uint32), np.empty(S), np.uint64(0)  # just past a state's latest entry
    for s in range(S):
        first, total = n, 1 - gamma
        while taken[turn] < (s + 1) * A:
            row, turn = taken[turn], turn + 1
            _fetch(successors, p, starts[taken[min(turn + _STATES_AHEAD, count)]])
            for k in range(starts[row], starts[row + np.uint64(1)]):
                successor, weight = successors[k], gamma * chances[row] * p[k]
                if successor == s:
                    continue
                total += weight
                if ends[successor] > first:
                    weights[ends[successor] - np.uint64(1)] += weight
                else:
                    places[n], weights[n], n = successor, weight, n + np.uint64(1)
                    ends[successor] = n
        for k in range(first, n):
            weights[k] /= total
        slots[s + 1], leaving[s] = n, total
    return (slots, places[:n], weights[:n]), leaving


@kernel(allocates=False)
def chain_pass(chain: Rows, b: Array, x: Array, backward: bool) -> tuple[float, float]:
    """x ← b + Wx, in place, from the first row or ``backward``. The largest change, and the mean change."""
    (starts, successors, weights), n = chain, len(x)
    largest, total = 0.0, 0.0
    for step in range(n):
        i = np.uint64(n - 1 - step if backward else step)
        _fetch(successors, weights, np.int64(starts[i]) + (-_ENTRIES_AHEAD if backward else _ENTRIES_AHEAD))
        value = b[i] + _mean(starts, successors, weights, i, x)
        largest, total = max(largest, abs(value - x[i])), total + (value - x[i])
        x[i] = value
    return largest, total / n


@kernel(allocates=False)
def flow_pass(chain: Rows, b: Array, x: Array, inflow: Array) -> tuple[float, float]:
    """`chain_pass` for x ← b + xW. ``inflow`` keeps what each state was sent since its turn.

    The rows of W are of like length and its columns are not, which makes a pass over those far slower.
    """
    (starts, successors, weights), n = chain, np.uint64(len(x))
    largest, total = 0.0, 0.0
    for i in range(n):
        _fetch(successors, weights, np.int64(starts[i]) + _ENTRIES_AHEAD)
        value, inflow[i] = b[i] + inflow[i], 0.0
        largest, total = max(largest, abs(value - x[i])), total + (value - x[i])
        x[i] = value
        for k in range(starts[i], starts[i + np.uint64(1)]):
            inflow[successors[k]] += weights[k] * value
    return largest, total / n


@kernel
def predecessors(rows: Rows, S: int) -> tuple[Array, Array]:
    """For each state the rows that can lead to it, compressed as rows are."""
    starts, successors, _ = rows
    firsts, sources = np.zeros(S + 2, np.uint32), np.empty(len(successors), np.uint32)
    for successor in successors:
        firsts[successor + 2] += 1
    for s in range(S):
        firsts[s + 2] += firsts[s + 1]
    for row in range(len(starts) - 1):
        for k in range(starts[row], starts[row + 1]):
            sources[firsts[successors[k] + 1]] = row
            firsts[successors[k] + 1] += 1
    return firsts[:-1], sources


@kernel
def walk_back(firsts: Array, sources: Array, A: int, order: Array, found: int, whole: bool) -> int:
    """Add to ``order[:found]`` the states that can reach those, nearest first, and count them all.

    With ``whole``, it starts again from any state that is left, until ``order`` has every one.
    """
    seen, left = np.zeros(len(order), np.bool_), 0
    seen[order[:found]] = True
    for i in range(len(order)):
        if i == found:
            if not whole:
                break
            while seen[left]:
                left += 1
            order[found], seen[left], found = left, True, found + 1
        for k in range(firsts[order[i]], firsts[order[i] + 1]):
            s = sources[k] // np.uint32(A)
            if not seen[s]:
                order[found], seen[s], found = s, True, found + 1
    return found


@kernel
def keep_closed(firsts: Array, sources: Array, kept: Array, groups: Array) -> None:
    """Strike from ``kept[s, a]`` each pair that can lead to a group of states with none, until none does."""
    A, left = kept.shape[1], np.zeros(len(firsts) - 1, np.int64)
    for state, group in enumerate(groups):
        left[group] += kept[state].sum()
    lost = list(np.flatnonzero(left == 0))
    while lost:
        target = lost.pop()
        for k in range(firsts[target], firsts[target + 1]):
            s, a = divmod(np.int64(sources[k]), A)
            if kept[s, a]:
                kept[s, a] = False
                left[groups[s]] -= 1
                if left[groups[s]] == 0:
                    lost.append(np.int64(groups[s]))


@kernel
def longest_rows(starts: Array, A: int) -> Array:
    """The most successors that an action has, in each state."""
    widths = np.zeros((len(starts) - 1) // A, np.uint32)
    for s in range(len(widths)):
        for row in range(s * A, s * A + A):
            widths[s] = max(widths[s], starts[row + 1] - starts[row])
    return widths
