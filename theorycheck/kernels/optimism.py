"""Optimistic planning from counts: the estimate, the bonus and the backup of UCB-VI, UCBVI and MVP.

States run along the last axis, padded to whole lanes, so one vector operation serves eight of them.
A table whose leading axis has length 1 is shared by all steps.
"""

import math
from typing import NamedTuple

from theorycheck.kernels.jit import kernel
from theorycheck.kernels.simd import LANES, above, greater, keep_rolled, lesser, load, root, splat, store
from theorycheck.validation import Array


class Rule(NamedTuple):
    """The coefficients that tell the optimistic learners apart. After n visits to a pair, its bonus is

    hoeffding/√n + linear/n + bernstein·√(Var_P̂(V)/n) + √(lookahead·P̂W/n),  W(y) = min{settle/n′(y), H²},

    where n′(y) counts the visits to y at the next step.
    """

    unvisited: float  # Q at a pair never tried
    hoeffding: float = 0.0
    linear: float = 0.0
    bernstein: float = 0.0
    lookahead: float = 0.0
    settle: float = 0.0
    capped: bool = True  # Q ≤ H
    decreasing: bool = False  # Q ≤ its value in the previous episode
    doubling: bool = False  # estimate afresh at 1, 2, 4, … visits, from the samples since the last time


class Tables(NamedTuple):
    """What a backup reads and writes."""

    P: Array  # [t, a, s', s]
    r: Array  # [t, a, s]
    bonus: Array  # [t, a, s], the part that does not depend on V
    inverse: Array  # [t, a, s], 1/n, or 0 at a pair never tried
    fallback: Array  # [a, s], Q at such a pair: −∞ where the action is not offered
    W: Array  # [t, s]
    Q: Array  # [t, a, s]
    V: Array  # [t, s]


@kernel(inline=True)
def estimate(P: Array, counts: Array, n: int, t: int, s: int, a: int) -> None:
    """P̂(· | s, a) = N(s, a, ·)/n, from ``counts[t, s, a, s']``."""
    inverse = 1.0 / n
    for y in range(P.shape[2]):
        P[t, a, y, s] = counts[t, s, a, y] * inverse
        keep_rolled()


@kernel
def admit(reached: Array, y: int) -> None:
    """Put y on one block's list for `backup`, in order, so that equal rows of P̂ give equal sums."""
    place = 1
    while place <= reached[0] and reached[place] < y:
        place += 1
    if place > reached[0] or reached[place] != y:
        reached[0] += 1
        for i in range(reached[0], place, -1):
            reached[i] = reached[i - 1]
        reached[place] = y


@kernel(inline=True)
def count_bonus(rule: Rule, n: int) -> float:
    """The part of the bonus that depends on the count alone."""
    inverse = 1.0 / n
    return rule.hoeffding * math.sqrt(inverse) + rule.linear * inverse


@kernel(inline=True)
def value_bonus(rule: Rule, inverse: Array, variance: Array, ahead: Array) -> Array:
    """The rest of the bonus, given 1/n, Var_P̂(V) and P̂W."""
    bonus = rule.bernstein * root(variance * inverse)
    return bonus + root(rule.lookahead * ahead * inverse) if rule.lookahead > 0 else bonus


@kernel(inline=True)
def due(n: int) -> bool:
    """Whether the doubling rule estimates a pair afresh at its n-th visit."""
    return n & (n - 1) == 0


@kernel(vectorise=True, inline=True, allocates=False)
def backup(rule: Rule, tables: Tables, reached: Array | None) -> None:
    """Q_t = r + b + P̂V_{t+1} and V_t = max_a Q_t, from the last step to the first: (39) when capped.

    ``reached[t, a, block]``, if given, holds how many s′ have mass from a block of eight states, and then
    those s′. The sums skip the others.
    """
    P, r, bonus, inverse, fallback, W, Q, V = tables
    H, A, S = Q.shape[0], Q.shape[1], P.shape[2]
    for t in range(H - 1, -1, -1):
        k, kr, kb = min(t, len(P) - 1), min(t, len(r) - 1), min(t, len(bonus) - 1)
        for s in range(0, S, LANES):
            best, block = splat(0.0), s // LANES
            for a in range(A):
                mean, weight = splat(0.0), load(inverse, (k, a, s))
                count = S if reached is None else reached[k, a, block, 0]
                if t < H - 1:
                    for i in range(count):
                        y = i if reached is None else reached[k, a, block, i + 1]
                        mean = mean + load(P, (k, a, y, s)) * V[t + 1, y]
                        if reached is None:  # a small model
                            keep_rolled()
                q = load(r, (kr, a, s)) + load(bonus, (kb, a, s)) + mean
                if rule.bernstein > 0:
                    variance, ahead = splat(0.0), splat(0.0)
                    for i in range(count):
                        y = i if reached is None else reached[k, a, block, i + 1]
                        chance, deviation = load(P, (k, a, y, s)), mean - V[t + 1, y]
                        variance, ahead = (
                            variance + chance * (deviation * deviation),
                            ahead + chance * W[t + 1, y],
                        )
                    q = q + value_bonus(rule, weight, variance, ahead)
                if rule.capped:
                    q = lesser(q, H)
                if rule.decreasing:
                    q = lesser(q, load(Q, (t, a, s)))
                q = above(weight, 0.0, q, load(fallback, (a, s)))
                store(Q, (t, a, s), q)
                best = greater(best, q) if a else q
            store(V, (t, s), best)


@kernel
def estimate_all(P: Array, counts: Array, visits: Array) -> None:
    """`estimate` at every pair with ``visits[t, s, a]`` above zero."""
    for t in range(counts.shape[0]):
        for s in range(counts.shape[1]):
            for a in range(counts.shape[2]):
                if visits[t, s, a]:
                    estimate(P, counts, visits[t, s, a], t, s, a)


@kernel
def bonuses(rule: Rule, n: Array, variance: Array, ahead: Array, out: Array) -> None:
    """The whole bonus for each count ``n[i]`` ≥ 1. ``out`` is padded to whole lanes, as the others are."""
    for i in range(len(n)):
        out[i] = 1.0 / n[i]
    for i in range(0, len(n), LANES):
        store(out, (i,), value_bonus(rule, load(out, (i,)), load(variance, (i,)), load(ahead, (i,))))
    for i in range(len(n)):
        out[i] += count_bonus(rule, n[i])
