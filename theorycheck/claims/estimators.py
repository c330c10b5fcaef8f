"""What is known of returns and off-policy estimates, checked on the references of their audits."""

import itertools

import numpy as np

import theorycheck.spaces as spaces
from theorycheck.algorithms.planning import evaluate
from theorycheck.engine.claims import Variant, claim
from theorycheck.engine.relations import Relation, eq
from theorycheck.mdp.model import MDP
from theorycheck.oracles import estimators
from theorycheck.validation import Array


@claim(
    "lemma.gae-returns",
    rewards=spaces.arrays("T", values=(-1, 1), T=(1, 6)),
    values=spaces.arrays("T+1", values=(-1, 1)),
    terminated=spaces.arrays("T", whole=True),
    gamma=spaces.reals(0, 1),
    lam=spaces.reals(0, 1),
    source="Schulman, Moritz, Levine, Jordan and Abbeel (2016), Section 3",
    variants=[
        Variant("λ = 0.95 is Monte Carlo", full=0.95),
        Variant("the λ-return ignores termination", stops=False),
    ],
    cases=300,
)
def gae_returns(
    rewards: Array,
    values: Array,
    terminated: Array,
    gamma: float,
    lam: float,
    full: float = 1,
    stops: bool = True,
) -> list[Relation]:
    r"""GAE is the λ-return less the value, and at λ = 1 that is Monte Carlo

    $\sum_k (\gamma\lambda)^k \delta_{t+k} + V_t = (1-\lambda) \sum_n \lambda^{n-1} G_t^{(n)}$.
    At $\lambda = 1$ it is the discounted sum of the episode's remaining rewards, with a bootstrap only if
    the episode is cut short.
    """
    now, ahead, never = values[:-1], values[1:], 0 * terminated
    mixed = estimators.lambda_returns(rewards, ahead, terminated if stops else never, never, gamma, lam)
    sampled = estimators.n_step_returns(rewards, ahead, terminated, never, gamma, len(rewards))
    return [
        eq(now + estimators.gae(rewards, now, ahead, terminated, never, gamma, lam), mixed, label="λ-return"),
        eq(now + estimators.gae(rewards, now, ahead, terminated, never, gamma, full), sampled, label="λ = 1"),
    ]


def _paths(mdp: MDP, mu: Array, steps: int) -> tuple[Array, Array, Array]:
    """Every path from state 0: its states ``[path, t]`` with the last, its actions, and its chance."""
    moves = np.array(list(itertools.product(range(mdp.A), range(mdp.S), repeat=steps)))
    actions = moves[:, ::2]
    states = np.concatenate([0 * moves[:, :1], moves[:, 1::2]], axis=1)
    chances = mu[states[:, :-1], actions] * mdp.P[states[:, :-1], actions, states[:, 1:]]
    return states, actions, chances.prod(axis=1)


@claim(
    "lemma.off-policy-unbiased",
    mdp=spaces.mdps(states=(1, 2), actions=2),
    pi=spaces.policies(),
    mu=spaces.simplices("S", "A", least=0.05),
    Q=spaces.arrays("S", "A", values=(-1, 1)),
    steps=spaces.integers(1, 3),
    source="Precup, Sutton and Singh (2000); Jiang and Li (2016)",
    variants=[
        Variant("ratios capped at 2", cap=2),
        Variant("V̂ is the mean of Q̂ under μ", under_mu=True),
    ],
    cases=300,
)
def off_policy_unbiased(
    mdp: MDP, pi: Array, mu: Array, Q: Array, steps: int, cap: int = 20, under_mu: bool = False
) -> list[Relation]:
    r"""Importance sampling, per-decision and doubly robust estimates are unbiased

    If $\mu$ gives every action a positive probability, the mean of each estimate over the paths of $\mu$ is
    the value of $\pi$ over as many steps. That holds for any $\hat Q$, if $\hat V$ is its mean under $\pi$.
    """
    states, a, chances = _paths(mdp, mu, int(steps))
    s, V = states[:, :-1], np.zeros(mdp.S)
    for _ in range(int(steps)):
        V = (pi * (mdp.r + mdp.gamma * (mdp.P @ V))).sum(axis=1)
    rewards, ratios = mdp.r[s, a], np.minimum(pi / mu, cap)[s, a]
    guesses = ((mu if under_mu else pi) * Q).sum(axis=1)
    doubly_robust = estimators.doubly_robust(rewards, Q[s, a], guesses[s], ratios, mdp.gamma)
    return [
        eq(chances @ estimators.importance_sampling(rewards, ratios, mdp.gamma), V[0], label="whole paths"),
        eq(chances @ estimators.per_decision(rewards, ratios, mdp.gamma), V[0], label="per-decision"),
        eq(chances @ doubly_robust, V[0], label="doubly robust"),
    ]


@claim(
    "lemma.trace-fixed-points",
    mdp=spaces.mdps(states=(1, 2), actions=2, gamma=(0, 0.99)),
    pi=spaces.simplices("S", "A", least=0.05),
    mu=spaces.simplices("S", "A", least=0.05),
    lam=spaces.reals(0, 1),
    rho_bar=spaces.reals(1, 4),
    source="Munos, Stepleton, Harutyunyan and Bellemare (2016); Espeholt et al. (2018), Theorem 1",
    variants=[
        Variant("V-trace evaluates π itself", capped=False),
        Variant("Retrace bootstraps under μ", under_mu=True),
    ],
    cases=150,
)
def trace_fixed_points(
    mdp: MDP, pi: Array, mu: Array, lam: float, rho_bar: float, capped: bool = True, under_mu: bool = False
) -> list[Relation]:
    r"""Retrace leaves the values of π in place, and V-trace those of a capped π

    Over two steps of $\mu$, the mean Retrace target from $Q^\pi$ is the mean of $Q^\pi$. The mean V-trace
    target from $V^{\bar\pi}$ is $V^{\bar\pi}$, where $\bar\pi \propto \min(\bar\rho\mu, \pi)$.
    """
    weights = np.minimum(rho_bar * mu, pi) if capped else pi
    V, Q = evaluate(mdp, weights / weights.sum(axis=1, keepdims=True)).V, evaluate(mdp, pi).Q
    means, never = ((mu if under_mu else pi) * Q).sum(axis=1), np.zeros(2, dtype=int)
    states, actions, chances = _paths(mdp, mu, 2)
    retraced, vtraced = [], []
    for path, a in zip(states, actions, strict=True):
        s, rewards = path[:-1], mdp.r[path[:-1], a]
        shared = (never, never, np.log(pi[s, a]), np.log(mu[s, a]), mdp.gamma, lam)
        retraced.append(estimators.retrace(rewards, Q[s, a], means[path[1:]], *shared)[0])
        vtraced.append(estimators.vtrace(rewards, V[s], V[path[1:]], *shared, rho_bar, 1)[0])
    return [
        eq(chances @ np.array(retraced), mu[0] @ Q[0], label="Retrace"),
        eq(chances @ np.array(vtraced), V[0], label="V-trace"),
    ]


@claim(
    "lemma.projection-mean",
    probabilities=spaces.simplices("N", N=(2, 8)),
    reward=spaces.reals(-1, 1),
    gamma=spaces.reals(0, 1),
    source="After Bellemare, Dabney and Munos (2017), equation 7",
    variants=[Variant("the mean is kept beyond the support", clipped=False)],
    cases=300,
)
def projection_mean(
    probabilities: Array, reward: float, gamma: float, clipped: bool = True
) -> list[Relation]:
    r"""The categorical projection keeps the mass, and the mean inside the support

    On even atoms from $-1$ to $1$, the projection of $r + \gamma Z$ sums to 1, and its mean is that of
    $r + \gamma Z$ clipped to $[-1, 1]$.
    """
    N = len(probabilities)
    projected = estimators.categorical_projection(probabilities, reward, 0, gamma, -1, 1)
    atoms = 2 * np.arange(N) / (N - 1) - 1
    moved = np.clip(reward + gamma * atoms, -1, 1) if clipped else reward + gamma * atoms
    return [eq(projected.sum(), 1, label="mass"), eq(projected @ atoms, probabilities @ moved, label="mean")]
