"""Policy gradient on the softmax chain, with identical states lumped, so a step costs O(H) for any S.

Tables are ``[action, state]``, padded as `softmax` needs: the chain states s = 1, …, H, then their adjoint
states. Only the chain states s ≥ 3 have a third action; elsewhere its logit is −inf.
"""

import numpy as np

from theorycheck.kernels.jit import kernel
from theorycheck.kernels.simplex import softmax
from theorycheck.validation import Array

Chain = tuple[float, float, float, float, Array, Array, Array, Array]
"""γ, p, m, S, then for each s: the number of copies, τ_s, r_s and γ^(2s)."""


@kernel
def _centre(pi: Array, state: int, first: float, second: float, advantage: Array) -> float:
    """Fill a state's advantages from Q₁ − Q₀ and Q₂ − Q₀, and return V − Q₀.

    Only differences of Q are used, so the tiny advantage of a nearly certain action keeps its digits.
    """
    gain = pi[1, state] * first + pi[2, state] * second
    advantage[0, state] = -gain
    advantage[1, state] = pi[0, state] * first + pi[2, state] * (first - second)
    advantage[2, state] = pi[0, state] * second + pi[1, state] * (second - first)
    return gain


@kernel
def direction(chain: Chain, natural: bool, theta: Array, pi: Array, V: Array, step: Array) -> None:
    """Fill V^π, and ``step`` with ∇V(ρ) for one copy of each state, or with NPG's h·(Q − V).

    Values go up the chain and visits come down it. ``theta`` is lowered as by `softmax`.
    """
    gamma, p, m, S, copies, tau, r, best = chain
    H = len(tau)
    softmax(theta, pi, V)
    for s in range(H):
        if s < 2:
            base, first, second = -best[s], 2 * best[s], 0.0
        else:
            base = r[s] + gamma**2 * p * tau[s - 2]
            first = gamma * V[H + s - 1] - base
            second = gamma**2 * p * pi[1, H + s - 2] * (V[s - 2] - tau[s - 2])
        V[s] = base + _centre(pi, s, first, second, step)
        V[H + s] = gamma * tau[s] + _centre(pi, H + s, gamma * (V[s] - tau[s]), 0.0, step)
    near, far, farther = 0.0, 0.0, 0.0  # visits that the two chain states above send to an adjoint state
    for s in range(H - 1, -1, -1):
        adjoint = (1 + gamma * m) / S + near + far
        visits = 1 / S + gamma * (m / S + adjoint * pi[1, H + s]) / copies[s]
        near, far, farther = 0.0, farther, 0.0
        if s >= 2:
            near, farther = gamma * visits * pi[1, s], gamma * p * visits * pi[2, s]
        for a in range(3):
            step[a, s] *= 1 / (1 - gamma) if natural else visits * pi[a, s]
            step[a, H + s] *= 1 / (1 - gamma) if natural else adjoint * pi[a, H + s]


@kernel
def margins(chain: Chain, accuracy: float, V: Array, margin: Array) -> None:
    """V(s) − τ_s for each chain state, then ``accuracy`` − ‖V* − V‖∞. A passage is a margin reaching 0."""
    gamma, _, _, _, _, tau, _, best = chain
    H, gap = len(tau), 0.0
    for s in range(H):
        margin[s] = V[s] - tau[s]
        gap = max(gap, best[s] - V[s], gamma * best[s] - V[H + s])
    margin[H] = accuracy - gap


@kernel
def climb(
    chain: Chain,
    natural: bool,
    eta: float,
    accuracy: float,
    theta: Array,
    V: Array,
    times: Array,
    start: int,
    stop: int,
) -> bool:
    """Visit the iterates start, …, stop − 1, lowering ``times`` to each passage. Whether all are made."""
    pi, step, margin = np.empty(theta.shape), np.zeros(theta.shape), np.empty(len(times))
    for t in range(start, stop):
        direction(chain, natural, theta, pi, V, step)
        margins(chain, accuracy, V, margin)
        done = True
        for i in range(len(times)):
            if margin[i] >= 0 and t < times[i]:
                times[i] = t
            done &= times[i] <= t
        if done:
            return True
        for state in range(theta.shape[1]):
            for a in range(3):
                theta[a, state] += eta * step[a, state]
    return False
