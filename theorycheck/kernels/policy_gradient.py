"""Policy-gradient ascent with exact gradients: projected (58), softmax (59), and natural (60)–(61).

Tables are laid out as in ``reevaluation``, and the update rules are written for eight states at a time.
"""

import math

from theorycheck.kernels.jit import kernel
from theorycheck.kernels.reevaluation import (
    backup,
    count_visits,
    eliminate,
    mix,
    refine_values,
    refine_visits,
)
from theorycheck.kernels.simd import LANES, above, load, store
from theorycheck.kernels.simplex import lower, project, softmax
from theorycheck.validation import Array

PROJECTED, SOFTMAX, NATURAL = 0, 1, 2


@kernel
def add_entropy(theta: Array, pi: Array, mass: Array, tau: float, W: Array) -> None:
    """Add τ times the entropy of π to the rewards in ``W``, given what `softmax` left."""
    S = len(W) - 2
    for s in range(S):
        mass[s] = math.log(mass[s])
    for s in range(0, S, LANES):
        entropy = load(mass, (s,))
        for a in range(len(pi)):
            logit = load(theta, (a, s))
            entropy = entropy - load(pi, (a, s)) * above(logit, -math.inf, logit, 0.0)
        store(W, (S, s), load(W, (S, s)) + tau * entropy)


@kernel
def ascend(
    G: Array,
    gamma: float,
    tables: Array,
    vectors: Array,
    rule: int,
    tau: float,
    etas: Array,
    eps: float,
    values: Array,
    every: int,
    steps: int,
    start: int,
    stop: int,
    refining: bool,
) -> bool:
    """Visit the iterates t = start, …, stop − 1 of a run: evaluate each, and step from it while t < steps.

    ``tables`` holds r; a barrier that is −inf at unoffered actions and 0 elsewhere; θ, which for PROJECTED is
    the point about to be projected; then, as results, π and the last direction of ascent. ``vectors`` holds
    ρ, then room for V, visits, one spare row and W. ``etas`` holds one step size or all of them.
    Row ⌈t/every⌉ of ``values`` gets V_τ at the multiples of ``every`` and at the end.
    Evaluation refines the last values while ``refining``, which ends if that proves slow, and is returned.
    """
    S, A = G.shape[1], G.shape[2]
    r, barrier, theta, pi, Q = tables[0], tables[1], tables[2], tables[3], tables[4]
    rho, V, visits, spare, W = vectors[0], vectors[1], vectors[2], vectors[3], vectors[4:]
    for s in range(S):
        visits[s] = rho[s]
    row = -(-start // every)
    for t in range(start, stop):
        if rule == PROJECTED:
            project(theta, pi)
        else:
            softmax(theta, pi, spare)
        mix(G, r, gamma, pi, W)
        if tau > 0:
            add_entropy(theta, pi, spare, tau, W)
        refining = refining and refine_values(W, gamma, eps, V, spare)
        refining = refining and (rule == NATURAL or refine_visits(W, rho, gamma, eps, visits, spare))
        if not refining:
            eliminate(W, V)
            if rule != NATURAL:
                count_visits(W, rho, visits)
        if t == row * every or t == steps:
            for s in range(S):
                values[row, s] = V[s]
            row += 1
        if t == steps:
            break

        backup(G, r, V, Q)
        eta = etas[min(t, len(etas) - 1)]
        if rule == NATURAL:
            eta /= 1 - gamma
            lower(Q)
        keep = 1 - eta * tau
        for s in range(0, S, LANES):
            for a in range(A):
                base, slope = load(theta, (a, s)), load(Q, (a, s))
                if rule == PROJECTED:
                    base, slope = load(pi, (a, s)) + load(barrier, (a, s)), load(visits, (s,)) * slope
                elif rule == SOFTMAX:
                    slope = load(visits, (s,)) * load(pi, (a, s)) * (slope - load(V, (s,)))
                else:  # at η = (1−γ)/τ nothing is kept, though rounding may leave a trace of either sign
                    base = keep * base if keep > 4 * eps else load(barrier, (a, s))
                store(Q, (a, s), slope)
                store(theta, (a, s), base + eta * slope)
    return refining
