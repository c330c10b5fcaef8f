"""Ten true lemmas, as a user might write them. Each must be proved."""

import functools

import numpy as np

import theorycheck as tc
from theorycheck import spaces

lemma = functools.partial(tc.claim, provable=True, mdp=spaces.mdps())


@lemma(Q=spaces.q_functions())
def residual_bounds_overshoot(mdp, Q):
    return tc.le((Q - tc.solve(mdp).Q).max(), mdp.h * (Q - tc.bellman(mdp, Q)).max())


@lemma(pi=spaces.policies())
def advantages_average_to_zero(mdp, pi):
    values = tc.evaluate(mdp, pi)
    return tc.eq((pi * values.Q).sum(axis=1), values.V)


@lemma(pi=spaces.policies())
def no_advantage_exceeds_the_loss(mdp, pi):
    values = tc.evaluate(mdp, pi)
    return tc.le(values.Q.max(axis=1) - values.V, tc.solve(mdp).V - values.V)


@lemma()
def span_of_optimal_values(mdp):
    V = tc.solve(mdp).V
    return tc.le(V.max() - V.min(), mdp.h * (mdp.r.max() - mdp.r.min()))


@lemma(Q=spaces.q_functions(), shift=spaces.reals(-2, 2))
def backup_of_a_shift(mdp, Q, shift):
    return tc.eq(tc.bellman(mdp, Q + shift), tc.bellman(mdp, Q) + mdp.gamma * shift)


@lemma(Q1=spaces.q_functions(), Q2=spaces.q_functions())
def backup_of_a_maximum(mdp, Q1, Q2):
    return tc.ge(tc.bellman(mdp, np.maximum(Q1, Q2)), np.maximum(tc.bellman(mdp, Q1), tc.bellman(mdp, Q2)))


@lemma(Q=spaces.q_functions())
def half_step_contracts(mdp, Q):
    best = tc.solve(mdp).Q
    return tc.le(abs((Q + tc.bellman(mdp, Q)) / 2 - best).max(), (1 + mdp.gamma) / 2 * abs(Q - best).max())


@lemma(other=spaces.arrays("S", "A", values=(0, 1)))
def optimal_values_are_subadditive(mdp, other):
    together, apart = tc.solve(mdp.replace(r=mdp.r + other)), tc.solve(mdp.replace(r=other))
    return tc.le(together.V, tc.solve(mdp).V + apart.V)


@lemma(Q=spaces.q_functions())
def residuals_shrink(mdp, Q):
    once = tc.bellman(mdp, Q)
    return tc.le(abs(tc.bellman(mdp, once) - once).max(), mdp.gamma * abs(once - Q).max())


@lemma(mdp=spaces.finite_horizon_mdps(), toll=spaces.arrays("H", "S", "A", values=(0, 1)))
def tolls_lower_the_values(mdp, toll):
    V = np.zeros((mdp.H + 1, mdp.S))
    for h in reversed(range(mdp.H)):
        V[h] = (mdp.r[h] - toll[h] + mdp.P[h] @ V[h + 1]).max(axis=1)
    return tc.le(V, tc.solve(mdp).V)
