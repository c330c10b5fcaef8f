"""With γ = 1: actions that floats cannot tell apart, whose hidden gains add up over a very long episode."""

import numpy as np
from flint import fmpq, fmpq_mat

from theorycheck.algorithms.sparse.cycles import chain_of, earning, table_of
from theorycheck.mdp.sparse import SparseMDP
from theorycheck.validation import Array


def contested(mdp: SparseMDP, policy: Array, tied: Array) -> Array:
    """The states in which one of the ``tied[s, a]`` actions neither copies the policy's, nor only waits."""
    marks = np.random.default_rng(0).random(mdp.S)  # two rows that differ give these another mean
    means, taken = (mdp.transitions @ marks).reshape(mdp.r.shape), (np.arange(mdp.S), policy)
    copies = (means == means[taken][:, None]) & (mdp.r == mdp.r[taken][:, None])
    waits = (means == marks[:, None]) & (mdp.r == 0)
    return np.asarray((tied & ~copies & ~waits).any(axis=1))


def exactly_best(mdp: SparseMDP, policy: Array) -> Array:
    """Policy iteration in rationals, from a policy whose total is finite and at least that of idling."""
    rational = np.frompyfunc(lambda x: fmpq(*float(x).as_integer_ratio()), 1, 1)
    moves, r, states = rational(mdp.P), rational(mdp.r), np.arange(mdp.S)
    moves[states, :, states] -= moves.sum(axis=2)  # P − I, with rows that sum to 0 whatever was rounded
    while True:
        pi = table_of(mdp, policy)
        going, V = earning(mdp, pi, chain_of(mdp, pi)), np.full(mdp.S, fmpq(0))
        taken, n = (going, policy[going]), len(going)
        system = fmpq_mat(n, n, list(-moves[taken][:, going].ravel()))
        V[going] = system.solve(fmpq_mat(n, 1, list(r[taken]))).entries()
        gains = np.where(mdp.offered, r + moves @ V, fmpq(0))
        if not (improvable := (gains > 0).any(axis=1)).any():
            return policy
        policy = np.where(improvable, gains.argmax(axis=1), policy)
