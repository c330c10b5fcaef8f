"""Policy-gradient ascent with exact gradients: projected (58), softmax (59), and natural (60)–(61)."""

import math

import numpy as np

from theorycheck.kernels.jit import kernel
from theorycheck.kernels.linear import backup, factor, mix, substitute, substitute_left
from theorycheck.kernels.simplex import lower, project, softmax
from theorycheck.mdp.checks import Array

PROJECTED, SOFTMAX, NATURAL = 0, 1, 2

_SWEEP_FROM = 24  # with fewer states, a factorisation is cheaper than sweeps


@kernel(vectorise=True)
def sweep_values(P_pi: Array, r_pi: Array, gamma: float, eps: float, V: Array, spare: Array) -> bool:
    """Refine the guess ``V`` into V^π by sweeps. False if that would cost more than a factorisation.

    The sweeps run on u = V − V(0). Once Tu − u is a constant c, to rounding, V^π = u + c/(1−γ).
    """
    S = len(V)
    for _ in range(S):
        first = V[0]
        for s in range(S):
            V[s] -= first
        low, high, size = math.inf, -math.inf, 0.0
        for s in range(S):
            total = 0.0
            for j in range(S):
                total += P_pi[s, j] * V[j]
            spare[s] = r_pi[s] + gamma * total
            low, high = min(low, spare[s] - V[s]), max(high, spare[s] - V[s])
            size = max(size, abs(r_pi[s]) + abs(V[s]))
        settled = high - low <= 8 * eps * size
        rest = gamma * (low + high) / (2 * (1 - gamma)) if settled else 0.0
        for s in range(S):
            V[s] = spare[s] + rest
        if settled:
            return True
    return False


@kernel(vectorise=True)
def sweep_visits(P_pi: Array, rho: Array, gamma: float, eps: float, visits: Array, spare: Array) -> bool:
    """Refine the guess ``visits`` into ρ(I − γP_π)⁻¹ by sweeps, until no entry moves beyond its rounding."""
    S = len(visits)
    for _ in range(S):
        total = 0.0
        for s in range(S):
            total += visits[s]
            spare[s] = rho[s]
        scale = gamma / ((1 - gamma) * total)
        for s in range(S):
            weight = scale * visits[s]
            for j in range(S):
                spare[j] += weight * P_pi[s, j]
        settled = True
        for s in range(S):
            settled &= abs(spare[s] - visits[s]) <= 32 * eps * spare[s]
            visits[s] = spare[s]
        if settled:
            return True
    return False


@kernel
def gradient(rule: int, visits: Array, pi: Array, V: Array, Q: Array) -> None:
    """Q ← ∇V(ρ), where ``visits`` is d/(1−γ): visits·Q for PROJECTED, and visits·π·(Q − V) for SOFTMAX."""
    S, A = Q.shape
    for s in range(S):
        for a in range(A):
            Q[s, a] = visits[s] * (Q[s, a] if rule == PROJECTED else pi[s, a] * (Q[s, a] - V[s]))


@kernel
def ascend(
    P: Array,
    r: Array,
    gamma: float,
    barrier: Array,
    rho: Array,
    rule: int,
    tau: float,
    etas: Array,
    eps: float,
    theta: Array,
    pi: Array,
    values: Array,
    every: int,
    start: int,
    stop: int,
    steps: int,
) -> None:
    """Visit the iterates t = start, …, stop − 1 of a run: evaluate each, and step from it while t < steps.

    ``theta`` carries the run between calls: logits, or for PROJECTED the point about to be projected.
    ``barrier`` is −inf at the actions that a state does not offer and 0 elsewhere. ``etas`` holds one step
    size or all of them. Row ⌈t/every⌉ of ``values`` gets V_τ at the multiples of ``every`` and at the end.
    """
    S, A = r.shape
    W, Q = np.empty((S, S)), np.empty((S, A))
    V, r_pi, visits, spare = np.zeros(S), np.empty(S), np.ones(S), np.empty(S)
    sweeping, row = S >= _SWEEP_FROM and eps > 0, (start + every - 1) // every
    for t in range(start, stop):
        if rule == PROJECTED:
            project(theta, pi)
        else:
            softmax(theta, pi, spare)
        mix(P, r, pi, W, r_pi)
        if tau > 0:
            for s in range(S):
                entropy = math.log(spare[s])
                for a in range(A):
                    if theta[s, a] > -math.inf:
                        entropy -= pi[s, a] * theta[s, a]
                r_pi[s] += tau * entropy

        sweeping = sweeping and sweep_values(W, r_pi, gamma, eps, V, spare)
        sweeping = sweeping and (rule == NATURAL or sweep_visits(W, rho, gamma, eps, visits, spare))
        if not sweeping:
            for s in range(S):
                V[s], visits[s] = r_pi[s], rho[s]
            factor(W, gamma)
            substitute(W, V)
            if rule != NATURAL:
                substitute_left(W, visits)
        if t == row * every or t == steps:
            for s in range(S):
                values[row, s] = V[s]
            row += 1
        if t == steps:
            return

        backup(P, r, gamma, V, Q)
        eta = etas[min(t, len(etas) - 1)]
        if rule == NATURAL:
            eta /= 1 - gamma
            lower(Q)
        else:
            gradient(rule, visits, pi, V, Q)
        keep = 1 - eta * tau
        for s in range(S):
            for a in range(A):
                if rule == PROJECTED:
                    base = pi[s, a] + barrier[s, a]
                else:
                    base = keep * theta[s, a] if keep > 4 * eps else barrier[s, a]
                theta[s, a] = base + eta * Q[s, a]
