"""False lemmas whose counterexamples are hard to find. Each is lhs ≤ c · rhs, and has a known witness.

A witness meets an equality among the assumptions, lies near a limit, is a long chain, spans many scales, or
makes a count large. The search was developed on ``LISTED`` and ``TUNING``, and not on ``HELD_OUT``.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

import theorycheck as tc
from theorycheck import spaces

GAMMA = (0.5, 0.95)
MDPS = spaces.mdps(states=(2, 5), actions=(2, 3), gamma=GAMMA)
LONG_MDPS = spaces.mdps(states=(2, 10), actions=2, gamma=GAMMA)
CHAINS = spaces.mdps(states=(2, 5), actions=1, gamma=GAMMA, rewards=(-1, 1))


@dataclass(frozen=True)
class HardLemma:
    """``claim`` takes the constant as the keyword ``c``. It holds at ``true``, if any such constant is known.

    ``witness`` is a case that fails at ``false``.
    """

    claim: tc.Claim
    true: float | None
    false: float
    witness: dict[str, Any]

    def at(self, c: float) -> tc.Claim:
        return self.claim.changed(c=c)


LISTED: dict[str, HardLemma] = {}
TUNING: dict[str, HardLemma] = {}
HELD_OUT: dict[str, HardLemma] = {}


def lemma(
    group: dict[str, HardLemma], true: float | None, false: float, witness: dict[str, Any], **inputs: Any
) -> Callable[[Any], HardLemma]:
    def add(function: Any) -> HardLemma:
        group[function.__name__] = HardLemma(tc.claim(**inputs)(function), true, false, witness)
        return group[function.__name__]

    return add


def certain(successors, rewards, gamma):
    """The model in which action a takes state s to ``successors[s][a]``."""
    return tc.MDP(np.eye(len(successors))[np.array(successors)], np.array(rewards, dtype=float), gamma)


def corridor(states, gamma):
    """Action 0 stays and action 1 moves on. Only action 1 in the last state pays."""
    rewards = np.zeros((states, 2))
    rewards[-1, 1] = 1
    return certain([[s, min(s + 1, states - 1)] for s in range(states)], rewards, gamma)


def sup(x):
    return abs(x).max()


def loss(mdp, policy):
    return sup(tc.solve(mdp).V - tc.evaluate(mdp, policy).V)


def only_values(mdp):
    """V, for a model with one action."""
    return tc.evaluate(mdp, np.zeros(mdp.S, dtype=int)).V


@lemma(
    LISTED,
    4,
    3.8,
    {  # the ratio is 4/(1 + a), here with a = 0.01
        "mdp": certain([[1, 0, 0], [1, 1, 1]], [[1, 0, 1], [1, 0, 1]], 0.5),
        "pi": [[0, 0.5, 0.5], [0, 0.5, 0.5]],
        "other": [[0.01, 0.49, 0.5], [0, 0.51, 0.49]],
        "rho": [1, 0],
    },
    mdp=MDPS,
    pi=spaces.policies(),
    other=spaces.policies(),
    rho=spaces.distributions(),
)
def trpo(mdp, pi, other, rho, c=1):
    """The surrogate overstates the gain by at most 4γh²·max|A|·α², α being the largest total variation."""
    old, new = tc.evaluate(mdp, pi), tc.evaluate(mdp, other)
    advantage = old.Q - old.V[:, None]
    surrogate = mdp.h * tc.occupancy(mdp, pi, rho).sum(1) @ (other * advantage).sum(1)
    alpha = abs(pi - other).sum(1).max() / 2
    return tc.le(surrogate - rho @ (new.V - old.V), c * mdp.gamma * mdp.h**2 * sup(advantage) * alpha**2)


@lemma(
    LISTED,
    None,
    1,
    {
        "mdp": certain([[1], [1]], [[-0.25], [0.25]], 0.75),
        "phi": [0.5, 1],
        "theta": 1,
        "mu": [63 / 64, 1 / 64],
    },
    mdp=CHAINS,
    phi=spaces.arrays("S", values=(0.1, 1)),
    theta=spaces.reals(0.5, 2),
    mu=spaces.distributions(least=0.01),
)
def realisable_fitted_iteration(mdp, phi, theta, mu, c=1):
    """If V is a multiple of the one feature, fitted value iteration under μ contracts."""
    tc.assume(tc.eq(only_values(mdp), theta * phi))
    return tc.le(mdp.gamma * abs((mu * phi) @ mdp.P[:, 0] @ phi), c * mu @ phi**2)


def approximate_value_iteration(K, group):
    """From V*, K backups that each err by at most ε leave a greedy loss of at most 2(γ − γ^(K+1))εh²."""

    def errors_add_up(mdp, errors, c=1):
        V = tc.solve(mdp).V
        for error in errors:
            V = (mdp.r + mdp.gamma * mdp.P @ V).max(1) + error
        policy = (mdp.r + mdp.gamma * mdp.P @ V).argmax(1)
        return tc.le(loss(mdp, policy), c * 2 * (mdp.gamma - mdp.gamma ** (K + 1)) * mdp.h**2 * sup(errors))

    # Two states swap places, and the errors follow them. Staying in state 0 costs almost what they add up to.
    errors = [[0.25 * (-1) ** (K - 1 - k + s) for s in range(2)] for k in range(K)]
    cost = 0.99 * 0.5 * (1 - 0.5**K)
    witness = {"mdp": certain([[1, 0], [0, 0]], [[1, 1 - cost], [1, 1]], 0.5), "errors": errors}
    errors_add_up.__name__ = f"approximate_value_iteration_{K}"
    inputs = {"mdp": LONG_MDPS, "errors": spaces.arrays(K, "S", values=(-1, 1))}
    return lemma(group, 1, 0.95, witness, **inputs)(errors_add_up)


approximate_value_iteration(4, LISTED)
approximate_value_iteration(6, LISTED)


@lemma(
    LISTED,
    2.415,
    2.3,
    {"z": [1, *(2**k for k in range(10))]},
    z=spaces.arrays("n", values=(0, 1000), n=(1, 12)),
)
def doubling_sum(z, c=1):
    """Σ z_k/√Z_(k−1) ≤ (1 + √2)·√Z_n, if z_k ≤ Z_(k−1) = max(1, z_1 + … + z_(k−1))."""
    totals = np.maximum(np.cumsum(z), 1)
    before = np.concatenate([[1], totals[:-1]])
    tc.assume(tc.le(z, before))
    return tc.le((z / np.sqrt(before)).sum(), c * np.sqrt(totals[-1]))


@lemma(
    LISTED,
    None,
    1,
    {},
    mdp=spaces.mdps(states=(2, 6), actions=2, gamma=GAMMA),
    pi=spaces.policies(deterministic=True),
)
def howard_steps(mdp, pi, c=1):
    """With two actions, Howard's policy iteration evaluates at most S + 2 policies."""
    states, steps = np.arange(mdp.S), 1
    while True:
        Q = tc.evaluate(mdp, pi).Q
        better = Q[states, 1 - pi] > Q[states, pi] + 1e-9
        if not better.any():
            return tc.le(steps, c * (mdp.S + 2))
        pi, steps = np.where(better, 1 - pi, pi), steps + 1


@lemma(
    LISTED,
    2,
    0.45,
    {  # state 0 looks like a loop that pays ε more, and lures state 2 into a cycle that costs almost γεh
        "mdp": certain([[1, 1], [2, 2], [2, 1]], [[0.51, 0.51], [0.5, 0.5], [0.5, 0.411]], 0.9),
        "weight": 1,
    },
    mdp=spaces.mdps(states=(3, 5), actions=(2, 3), gamma=(0.5, 0.99)),
    weight=spaces.reals(0, 1),
)
def abstraction(mdp, weight, c=1, power=2):
    """Merging states 0 and 1, whose Q* differ by ε, loses at most 2εh²."""
    P, r, Q = mdp.P.copy(), mdp.r.copy(), tc.solve(mdp).Q
    P[:2], r[:2] = weight * P[0] + (1 - weight) * P[1], weight * r[0] + (1 - weight) * r[1]
    policy = tc.solve(tc.MDP(P, r, mdp.gamma)).Q.argmax(1)
    policy[1] = policy[0]
    return tc.le(loss(mdp, policy), c * sup(Q[0] - Q[1]) * mdp.h**power)


@lemma(
    TUNING,
    1,
    0.95,
    {  # P turns φ by the angle whose cosine is γ, and V = (−¼, ½) is orthogonal to φ
        "mdp": certain([[1], [0]], [[-0.65], [0.7]], 0.8),
        "phi": [1, 0.5],
        "mu": [0.5, 0.5],
    },
    mdp=CHAINS,
    phi=spaces.arrays("S", values=(0.1, 1)),
    mu=spaces.distributions(least=0.01),
)
def stationary_td(mdp, phi, mu, c=1):
    """Under a stationary μ, the squared error of TD's fixed point is at most 1/(1 − γ²) times the least."""
    P, V = mdp.P[:, 0], only_values(mdp)
    tc.assume(tc.eq(mu @ P, mu))
    fixed_point = (mu * phi) @ mdp.r[:, 0] / ((mu * phi) @ (phi - mdp.gamma * P @ phi))
    best = (mu * phi) @ V / (mu @ phi**2)
    return tc.le(mu @ (V - fixed_point * phi) ** 2, c * mu @ (V - best * phi) ** 2 / (1 - mdp.gamma**2))


@lemma(
    TUNING,
    1,
    0.95,
    {  # state 1 falls out with chance a = 0.01, and the ratio is 1/(1 + γah)
        "mdp": certain([[0, 2], [1, 2], [2, 2]], [[1, 0], [1, 0], [0, 0]], 0.5),
        "pi": [[1, 0], [0.99, 0.01], [1, 0]],
    },
    mdp=spaces.mdps(states=(3, 5), actions=(2, 3), gamma=GAMMA, rewards=(0, 1)),
    pi=spaces.policies(),
)
def bisimilar_states(mdp, pi, c=1):
    """If states 0 and 1 are bisimilar, their values differ by at most h² times their policies' distance."""
    tc.assume((mdp.r[0] == mdp.r[1]).all())
    tc.assume(np.allclose(mdp.P[0, :, 2:], mdp.P[1, :, 2:]))
    V = tc.evaluate(mdp, pi).V
    return tc.le(abs(V[0] - V[1]), c * mdp.h**2 * abs(pi[0] - pi[1]).sum() / 2)


@lemma(
    TUNING,
    1,
    0.95,
    {  # every step leaks 0.001 from the state that pays
        "mdp": tc.FiniteHorizonMDP(
            np.tile(np.eye(2)[:, None], (8, 1, 1, 1)), np.tile([[1.0], [0]], (8, 1, 1)), 8
        ),
        "P": np.tile([[[0.999, 0.001]], [[0, 1]]], (8, 1, 1, 1)),
    },
    mdp=spaces.finite_horizon_mdps(states=(2, 4), actions=1, horizon=8),
    P=spaces.simplices("H", "S", "A", "S"),
)
def episodic_simulation(mdp, P, c=1):
    """Kernels within total variation ε of each other give returns within εH(H − 1)/2."""
    V = W = np.zeros(mdp.S)
    for step in reversed(range(mdp.H)):
        V, W = mdp.r[step, :, 0] + mdp.P[step, :, 0] @ V, mdp.r[step, :, 0] + P[step, :, 0] @ W
    return tc.le(abs(V[0] - W[0]), c * abs(mdp.P - P).sum(3).max() * mdp.H * (mdp.H - 1) / 4)


@lemma(
    TUNING,
    1,
    0.97,
    {"mdp": corridor(8, 0.9), "pi": [0] * 8},  # each step mends one state
    mdp=LONG_MDPS,
    pi=spaces.policies(deterministic=True),
)
def seven_improvement_steps(mdp, pi, c=1):
    """Seven steps of policy iteration shrink the loss by γ⁷."""
    last = pi
    for _ in range(7):
        last = tc.evaluate(mdp, last).Q.argmax(1)
    return tc.le(loss(mdp, last), c * mdp.gamma**7 * loss(mdp, pi))


@lemma(
    HELD_OUT,
    2,
    1.9,
    {  # Q* = (2, 1) in both states, and errors of 0.51 reverse the order
        "mdp": certain([[0, 0], [1, 1]], [[1, 0], [1, 0]], 0.5),
        "phi": [np.eye(2), np.eye(2)],
        "theta": [2, 1],
        "estimate": [1.49, 1.51],
    },
    mdp=MDPS,
    phi=spaces.arrays("S", "A", 2),
    theta=spaces.arrays(2, values=(1, 4)),
    estimate=spaces.arrays(2, values=(1, 4)),
)
def realisable_greedy_loss(mdp, phi, theta, estimate, c=1):
    """If Q* is linear in two features, the policy of estimated weights loses at most 2h times their error."""
    tc.assume(tc.eq(tc.solve(mdp).Q, phi @ theta))
    return tc.le(loss(mdp, (phi @ estimate).argmax(1)), c * mdp.h * sup(phi @ (estimate - theta)))


@lemma(
    HELD_OUT,
    1,
    0.95,
    {  # state 0 leaks a = 1/63, and the ratio is 1/(1 + γah)
        "mdp": tc.MDP([[[62 / 63, 1 / 63]], [[0, 1]]], [[0], [0]], 0.5),
        "rho": [0.75, 0.25],
        "d": [0.75 * 63 / 64, 1 - 0.75 * 63 / 64],
    },
    mdp=CHAINS,
    rho=spaces.distributions(least=0.05),
    d=spaces.distributions(),
)
def flow_drift(mdp, rho, d, c=1):
    """A solution of the flow equation lies within γh times one step's drift of where it starts."""
    P = mdp.P[:, 0]
    tc.assume(np.allclose(d, (1 - mdp.gamma) * rho + mdp.gamma * d @ P, rtol=0, atol=1e-13))
    return tc.le(abs(d - rho).sum(), c * mdp.gamma * mdp.h * abs(rho @ P - rho).sum())


@lemma(
    HELD_OUT,
    1,
    0.95,
    {  # every step errs with chance 0.001, and one error ends all reward
        "mdp": tc.FiniteHorizonMDP(np.eye(2)[[[0, 1], [1, 1]],], [[1, 0], [0, 0]], 8),
        "expert": np.tile([1, 0], (8, 2, 1)),
        "pi": np.tile([0.999, 0.001], (8, 2, 1)),
    },
    mdp=spaces.finite_horizon_mdps(states=(2, 4), actions=2, horizon=8, stationary=True),
    expert=spaces.policies(steps=True),
    pi=spaces.policies(steps=True),
)
def behaviour_cloning(mdp, expert, pi, c=1):
    """A policy that errs with chance ε at each step, on the expert's states, loses at most εH(H + 1)/2."""
    theirs, ours, gap, errors = mdp.rho, mdp.rho, 0, []
    for step in range(mdp.H):
        errors.append(theirs @ abs(expert[step] - pi[step]).sum(1) / 2)
        pairs = theirs[:, None] * expert[step], ours[:, None] * pi[step]
        gap += ((pairs[0] - pairs[1]) * mdp.r[step]).sum()
        theirs, ours = (visits.ravel() @ mdp.P[step].reshape(-1, mdp.S) for visits in pairs)
    return tc.le(gap, c * np.max(errors) * mdp.H * (mdp.H + 1) / 2)


@lemma(HELD_OUT, 1, 0.95, {"mdp": corridor(8, 0.9)}, mdp=LONG_MDPS)  # the reward is one step out of sight
def receding_horizon(mdp, c=1):
    """Planning seven steps ahead, afresh at every step, loses at most γ⁷h."""
    Q = mdp.r
    for _ in range(6):
        Q = tc.bellman(mdp, Q)
    return tc.le(loss(mdp, Q.argmax(1)), c * mdp.gamma**7 * mdp.h)
