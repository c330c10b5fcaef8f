"""Episodes of online learning: plan, act, count, and charge each episode its exact regret."""

import math
from typing import NamedTuple

import numpy as np

from theorycheck.kernels.jit import kernel
from theorycheck.kernels.optimism import Rule, Tables, admit, backup, count_bonus, due, estimate
from theorycheck.kernels.random import advance, below
from theorycheck.kernels.sampling import draw, pick
from theorycheck.kernels.simd import LANES, above, greater, keep_rolled, largest, load, splat, store
from theorycheck.validation import Array

TIES = ("first", "last", "random")
LAST, RANDOM = TIES.index("last"), TIES.index("random")
STALE, BELOW_CAP = range(2)  # the entries of `Memory.marks`


class World(NamedTuple):
    """The true model. Only the sampler and the scorer read it."""

    starts: Array  # alias table of the first state
    moves: Array  # alias tables of the rows [t, s, a]
    P: Array  # [row, s']
    gaps: Array  # [t, s, a], V* − Q*
    V: Array  # [t, s], V*, and −∞ in the padding


class Memory(NamedTuple):
    """One trial's state between kernel calls."""

    stream: Array
    counts: Array  # [t, s, a, s'], the samples behind the next estimate
    spent: Array  # [t, s, a, s'], those that the doubling rule has used up
    visits: Array  # [t, s, a]
    refreshes: Array  # [t, s, a], estimates made under the doubling rule
    arrivals: Array  # [t, s]
    policy: Array  # [t, s], as floats; −1 before the first plan
    loss: Array  # [s], V*₀ − V^π₀, or −1 where it is not yet known
    margin: Array  # one entry, the least V̂ − V*
    marks: Array  # whether the plan is stale, and the number of episodes begun with V̂ < H


class Log(NamedTuple):
    """One trial's output. The last three have no rows unless the history is kept."""

    regret: Array
    returns: Array
    states: Array
    policies: Array
    values: Array


@kernel
def greedy(Q: Array, V: Array, policy: Array, S: int, ties: int, stream: Array) -> bool:
    """Make ``policy`` greedy for Q, and say whether that may have changed it."""
    H, A, changed = Q.shape[0], Q.shape[1], splat(0.0)
    for t in range(H):
        for s in range(0, S, LANES):
            best, choice, tied = load(V, (t, s)), splat(0.0), splat(0.0)
            number, step = (splat(0.0), 1.0) if ties == LAST else (splat(A - 1), -1.0)
            for i in range(A):
                q = load(Q, (t, i if ties == LAST else A - 1 - i, s))
                choice, tied = above(best, q, choice, number), above(best, q, tied, tied + 1.0)
                number = number + step
                keep_rolled()
            # Where m > 1 actions tie, −m holds the place of a random choice.
            choice = above(tied, 1.0, 0.0 - tied, choice) if ties == RANDOM else choice
            move = choice - load(policy, (t, s))
            changed = changed + move * move
            store(policy, (t, s), choice)
    if ties == RANDOM:
        for t in range(H):
            for s in range(S):
                if policy[t, s] < 0:
                    skip, a = below(stream, int(-policy[t, s])), -1
                    while skip >= 0:
                        a += 1
                        if Q[t, a, s] == V[t, s]:
                            skip -= 1
                    policy[t, s] = a
    return largest(changed) > 0


@kernel(vectorise=True)
def score(P: Array, gaps: Array, policy: Array, first: int, law: Array, rows: Array) -> float:
    """V*₀ − V^π₀ at the state ``first``: the gaps V* − Q* of π's actions, under the law of each step."""
    H, S, A = gaps.shape
    total, last = 0.0, len(P) // (S * A) - 1
    for s in range(S):
        law[0, s] = 1.0 if s == first else 0.0
    for t in range(H):
        reached = 0
        for s in range(S):
            a = int(policy[t, s])
            total += law[0, s] * gaps[t, s, a]
            rows[reached], law[1, reached] = (min(t, last) * S + s) * A + a, law[0, s]
            if law[0, s] > 0:
                reached += 1
            keep_rolled()
        for s in range(0, S if t < H - 1 else 0, 2 * LANES):  # two sums at once hide each other's latency
            beside, mass, more = min(s + LANES, law.shape[1] - LANES), splat(0.0), splat(0.0)
            for i in range(reached):
                mass = mass + load(P, (rows[i], s)) * law[1, i]
                more = more + load(P, (rows[i], beside)) * law[1, i]
            store(law, (0, s), mass)
            store(law, (0, beside), more)
    return total


@kernel
def shortfall(V: Array, best: Array) -> float:
    """The largest V* − V̂ before the last step."""
    worst = splat(-math.inf)
    for t in range(len(V) - 1):
        for s in range(0, V.shape[1], LANES):
            worst = greater(worst, load(best, (t, s)) - load(V, (t, s)))
            keep_rolled()
    return largest(worst)


@kernel
def learn(
    world: World,
    rule: Rule,
    ties: int,
    tables: Tables,
    reached: Array | None,
    memory: Memory,
    log: Log,
    every: int,
    start: int,
    stop: int,
) -> None:
    """Episodes ``start`` to ``stop`` of one trial of an optimistic learner."""
    stream, counts, spent, visits, refreshes, arrivals, policy, loss, margin, marks = memory
    P, r, bonus, inverse, _, W, Q, V = tables
    H, S, A, moves = len(policy), counts.shape[1], counts.shape[2], world.moves
    last, law, rows = len(moves) // (S * A) - 1, np.zeros((2, V.shape[1])), np.zeros(S, np.int64)
    for episode in range(start, stop):
        if marks[STALE]:
            backup(rule, tables, reached)
            if greedy(Q, V, policy, S, ties, stream):
                for s in range(S):
                    loss[s] = -1
            margin[0] = min(margin[0], -shortfall(V, world.V))
            marks[STALE] = not rule.doubling
        s, earned, kept = draw(world.starts, 0, stream), 0.0, episode < len(log.states)
        if loss[s] < 0:
            loss[s] = score(world.P, world.gaps, policy, s, law, rows)
        log.regret[episode // every] += loss[s]
        if V[0, s] < H:
            marks[BELOW_CAP] += 1
        if kept:
            log.states[episode, 0] = s
            for t in range(H):
                for y in range(S):
                    log.policies[episode, t, y], log.values[episode, t, y] = policy[t, y], V[t, y]
        x0, x1, x2, x3 = stream[0], stream[1], stream[2], stream[3]
        for t in range(H):
            # max(·, 0) changes no index, but spares each of its uses the test for a negative one.
            s, a, k = max(s, 0), max(int(policy[t, s]), 0), max(min(t, len(counts) - 1), 0)
            word, x0, x1, x2, x3 = advance(x0, x1, x2, x3)
            after = max(pick(moves, (min(t, last) * S + s) * A + a, word), 0)
            earned += r[min(t, len(r) - 1), a, s]
            if reached is not None and counts[k, s, a, after] == 0:
                admit(reached[k, a, s // LANES], after)
            counts[k, s, a, after] += 1
            n = visits[k, s, a] = visits[k, s, a] + 1
            if not rule.doubling or due(n):
                n = (n + 1) // 2 if rule.doubling else n
                estimate(P, counts, n, k, s, a)
                bonus[k, a, s], inverse[k, a, s] = count_bonus(rule, n), 1.0 / n
                if rule.doubling:
                    marks[STALE] = True
                    refreshes[k, s, a] += 1
                    for y in range(S):
                        spent[k, s, a, y] += counts[k, s, a, y]
                        counts[k, s, a, y] = 0
            s = after
            if rule.lookahead > 0:
                arrivals[t + 1, s] += 1
                W[t + 1, s] = min(rule.settle / arrivals[t + 1, s], H * H)
            if kept:
                log.states[episode, t + 1] = s
        stream[0], stream[1], stream[2], stream[3] = x0, x1, x2, x3
        log.returns[episode // every] += earned


@kernel
def wander(
    starts: Array,
    moves: Array,
    actions: Array,
    r: Array,
    loss: Array,
    stream: Array,
    counts: Array,
    regret: Array,
    returns: Array,
    every: int,
    start: int,
    stop: int,
) -> None:
    """Episodes of a policy that never learns, with alias tables ``actions`` and ``loss`` = V*₀ − V^π₀."""
    H, S, A = r.shape
    for episode in range(start, stop):
        s = draw(starts, 0, stream)
        regret[episode // every] += loss[s]
        for t in range(H):
            a, k = draw(actions, s, stream), min(t, len(counts) - 1)
            after = draw(moves, (k * S + s) * A + a, stream)
            returns[episode // every] += r[t, s, a]
            counts[k, s, a, after] += 1
            s = after
