"""Subtly false lemmas for the refuter. Each is lhs ≤ c · rhs: true at one constant, false at another.

``LISTED`` and ``TUNING`` were used while the search was developed; ``HELD_OUT`` were not.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

import theorycheck as tc
from theorycheck import spaces

MDPS = spaces.mdps(states=(2, 5), actions=(2, 3), gamma=(0.5, 0.95))


@dataclass(frozen=True)
class Lemma:
    """``claim`` takes the constant as the keyword ``c``. ``sharp`` says that ``true`` cannot be improved."""

    claim: tc.Claim
    true: float
    false: float
    sharp: bool

    def at(self, c: float) -> tc.Claim:
        return self.claim.changed(c=c)


LISTED: list[Lemma] = []
TUNING: list[Lemma] = []
HELD_OUT: list[Lemma] = []


def lemma(
    group: list[Lemma], true: float, false: float, sharp: bool = True, **inputs: Any
) -> Callable[[Any], None]:
    def add(function: Any) -> None:
        group.append(Lemma(tc.claim(**{"mdp": MDPS, **inputs})(function), true, false, sharp))

    return add


def sup(x):
    return abs(x).max()


def loss(mdp, policy):
    return sup(tc.solve(mdp).V - tc.evaluate(mdp, policy).V)


def chain(mdp, pi):
    return np.einsum("sa,sat->st", pi, mdp.P)


@lemma(LISTED, 2, 1.9, Q=spaces.q_functions())
def greedy_loss(mdp, Q, c=1):
    best = tc.solve(mdp)
    gap = abs(best.V - tc.evaluate(mdp, Q.argmax(1)).V).max()
    return tc.le(gap, c * abs(Q - best.Q).max() / (1 - mdp.gamma))


@lemma(LISTED, 0.5, 0.48, P=spaces.kernels(), pi=spaces.policies())
def simulation(mdp, P, pi, c=1):
    gap = sup(tc.evaluate(mdp, pi).V - tc.evaluate(tc.MDP(P, mdp.r, mdp.gamma), pi).V)
    return tc.le(gap, c * mdp.gamma * mdp.h**2 * abs(mdp.P - P).sum(2).max())


@lemma(LISTED, 1, 0.97, pi=spaces.policies())
def improvement_step(mdp, pi, c=1):
    return tc.le(loss(mdp, tc.evaluate(mdp, pi).Q.argmax(1)), c * mdp.gamma * loss(mdp, pi))


@lemma(LISTED, 1, 0.97, pi=spaces.policies(), other=spaces.policies(), rho=spaces.distributions())
def occupancy_shift(mdp, pi, other, rho, c=1):
    d, shifted = tc.occupancy(mdp, pi, rho).sum(1), tc.occupancy(mdp, other, rho).sum(1)
    return tc.le(abs(d - shifted).sum(), c * mdp.gamma * mdp.h * d @ abs(pi - other).sum(1))


@lemma(LISTED, 2, 0.19, sharp=False, pi=spaces.policies())
def total_variance(mdp, pi, c=1):
    P, V = chain(mdp, pi), tc.evaluate(mdp, pi).V
    total = np.linalg.solve(np.eye(mdp.S) - mdp.gamma * P, P @ V**2 - (P @ V) ** 2)
    return tc.le(mdp.gamma**2 * sup(total), c * mdp.h**2)


@lemma(LISTED, 1, 0.97, share=spaces.reals(0, 1))
def shorter_horizon(mdp, share, c=1):
    short = share * mdp.gamma
    policy = tc.solve(tc.MDP(mdp.P, mdp.r, short)).policy
    return tc.le(loss(mdp, policy), c * (mdp.gamma - short) * mdp.h / (1 - short))


def improved(mdp, pi, steps):
    for _ in range(steps):
        pi = tc.evaluate(mdp, pi).Q.argmax(1)
    return pi


@lemma(TUNING, 1, 0.97, pi=spaces.policies())
def three_improvement_steps(mdp, pi, c=1):
    return tc.le(loss(mdp, improved(mdp, pi, 3)), c * mdp.gamma**3 * loss(mdp, pi))


@lemma(TUNING, 2, 1.9, V=spaces.value_functions())
def lookahead_loss(mdp, V, c=1):
    policy = (mdp.r + mdp.gamma * mdp.P @ V).argmax(1)
    return tc.le(loss(mdp, policy), c * mdp.gamma * mdp.h * sup(V - tc.solve(mdp).V))


@lemma(TUNING, 2, 1.9, Q=spaces.q_functions())
def greedy_loss_with_offset(mdp, Q, c=1):
    best = tc.solve(mdp)
    return tc.ge(tc.evaluate(mdp, Q.argmax(1)).V, best.V - c * mdp.h * sup(Q - best.Q))


@lemma(TUNING, 1, 0.9, P=spaces.kernels())
def planning_in_a_wrong_model(mdp, P, c=1):
    policy = tc.solve(tc.MDP(P, mdp.r, mdp.gamma)).policy
    return tc.le(loss(mdp, policy), c * mdp.gamma * mdp.h**2 * abs(mdp.P - P).sum(2).max())


@lemma(TUNING, 2, 1.9, Q=spaces.q_functions())
def greedy_after_two_backups(mdp, Q, c=1):
    policy = tc.bellman(mdp, tc.bellman(mdp, Q)).argmax(1)
    return tc.le(loss(mdp, policy), c * mdp.gamma**2 * mdp.h * sup(Q - tc.solve(mdp).Q))


@lemma(TUNING, 2, 1.9, pi=spaces.policies(), other=spaces.policies(), rho=spaces.distributions())
def trust_region(mdp, pi, other, rho, c=1):
    old, new = tc.evaluate(mdp, pi), tc.evaluate(mdp, other)
    advantage = (other * old.Q).sum(1) - old.V
    d = tc.occupancy(mdp, pi, rho).sum(1)
    error = abs(rho @ (new.V - old.V) - mdp.h * d @ advantage)
    return tc.le(error, c * mdp.gamma * mdp.h**2 * sup(advantage) * d @ abs(pi - other).sum(1) / 2)


@lemma(TUNING, 1, 0.97, pi=spaces.policies(), other=spaces.policies())
def nearby_policies(mdp, pi, other, c=1):
    distance = abs(pi - other).sum(1).max()
    tc.assume(distance <= 0.01)
    return tc.le(sup(tc.evaluate(mdp, pi).V - tc.evaluate(mdp, other).V), c * mdp.h**2 * distance / 2)


@lemma(TUNING, 2, 1.9, V=spaces.value_functions())
def bellman_residual(mdp, V, c=1):
    Q = mdp.r + mdp.gamma * mdp.P @ V
    return tc.le(loss(mdp, Q.argmax(1)), c * mdp.gamma * mdp.h * sup(Q.max(1) - V))


@lemma(HELD_OUT, 1, 0.97, pi=spaces.policies(deterministic=True))
def two_improvement_steps(mdp, pi, c=1):
    return tc.le(loss(mdp, improved(mdp, pi, 2)), c * mdp.gamma**2 * loss(mdp, pi))


@lemma(HELD_OUT, 2, 1.94, r=spaces.rewards())
def planning_with_wrong_rewards(mdp, r, c=1):
    return tc.le(loss(mdp, tc.solve(tc.MDP(mdp.P, r, mdp.gamma)).policy), c * mdp.h * sup(mdp.r - r))


@lemma(HELD_OUT, 1, 0.97, P=spaces.kernels(), pi=spaces.policies(), rho=spaces.distributions())
def occupancy_under_two_kernels(mdp, P, pi, rho, c=1):
    d, other = tc.occupancy(mdp, pi, rho), tc.occupancy(tc.MDP(P, mdp.r, mdp.gamma), pi, rho)
    return tc.le(abs(d - other).sum(), c * mdp.gamma * mdp.h * (d * abs(mdp.P - P).sum(2)).sum())


@lemma(HELD_OUT, 2, 1.9, V=spaces.value_functions())
def lookahead_after_three_backups(mdp, V, c=1):
    W = V
    for _ in range(3):
        Q = mdp.r + mdp.gamma * mdp.P @ W
        W = Q.max(1)
    return tc.le(loss(mdp, Q.argmax(1)), c * mdp.gamma**3 * mdp.h * sup(V - tc.solve(mdp).V))


@lemma(HELD_OUT, 1, 0.97, pi=spaces.policies(), tau=spaces.reals(0.01, 1))
def softmax_improvement(mdp, pi, tau, c=1):
    """One soft greedy step loses at most γ times the old loss, plus τ·log A for each effective step."""
    Q = tc.evaluate(mdp, pi).Q
    soft = np.exp((Q - Q.max(1, keepdims=True)) / tau)
    bound = mdp.gamma * loss(mdp, pi) + tau * mdp.h * np.log(mdp.A)
    return tc.le(loss(mdp, soft / soft.sum(1, keepdims=True)), c * bound)


@lemma(HELD_OUT, 1, 0.97, P=spaces.kernels(), r=spaces.rewards())
def optimal_values_of_two_models(mdp, P, r, c=1):
    V = tc.solve(mdp).V
    bound = mdp.h * (sup(mdp.r - r) + mdp.gamma * abs(mdp.P - P).sum(2).max() * np.ptp(V) / 2)
    return tc.le(tc.solve(tc.MDP(P, r, mdp.gamma)).V, V + c * bound)


@lemma(HELD_OUT, 1, 0.97, Q=spaces.q_functions())
def span_stopping_rule(mdp, Q, c=1):
    TQ = tc.bellman(mdp, Q)
    return tc.le(loss(mdp, TQ.argmax(1)), c * mdp.gamma * mdp.h * np.ptp(TQ.max(1) - Q.max(1)))


@lemma(HELD_OUT, 1, 0.95, pi=spaces.policies(), other=spaces.policies())
def even_mixture_of_policies(mdp, pi, other, c=1):
    """The value of an even mixture, state by state, against the mean of the two values."""
    V, W = tc.evaluate(mdp, pi), tc.evaluate(mdp, other)
    defect = sup(tc.evaluate(mdp, (pi + other) / 2).V - (V.V + W.V) / 2)
    return tc.le(defect, c * mdp.gamma * mdp.h * abs(pi - other).sum(1).max() * np.ptp(V.V - W.V) / 8)
