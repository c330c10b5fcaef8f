"""With γ = 1: actions that floats cannot tell apart, whose hidden gains add up over a very long episode."""

import numpy as np

from theorycheck.algorithms.sparse.cycles import chain_of, earning, table_of
from theorycheck.mdp.sparse import SparseMDP
from theorycheck.validation import Array


def contested(mdp: SparseMDP, policy: Array, tied: Array) -> bool:
    """Whether one of the ``tied[s, a]`` actions neither copies the policy's, nor only waits."""
    states, actions = np.nonzero(tied & (policy[:, None] != np.arange(mdp.A)))
    rows, taken = (mdp.transitions[states * mdp.A + a] for a in (actions, policy[states]))
    r = mdp.r[states, actions]
    copies = (np.diff((rows != taken).indptr) == 0) & (r == mdp.r[states, policy[states]])
    waits = (np.diff(rows.indptr) == 1) & (rows.indices[rows.indptr[:-1]] == states) & (r == 0)
    return not (copies | waits).all()


def exactly_best(mdp: SparseMDP, policy: Array) -> Array:
    """Policy iteration in rationals, from a policy whose total is finite and at least that of idling."""
    from flint import fmpq, fmpq_mat

    rational = np.frompyfunc(lambda x: fmpq(*float(x).as_integer_ratio()), 1, 1)
    rows = mdp.transitions.tocoo()
    pairs, origins, p, r = rows.row, rows.row // mdp.A, rational(rows.data), rational(mdp.r)
    while True:
        pi = table_of(mdp, policy)
        going = earning(mdp, pi, chain_of(mdp, pi))
        # Written in differences, V(s) − V(s′), the equations need no row to sum to 1 exactly.
        system, taken = np.full((mdp.S, mdp.S), fmpq(0)), pi.ravel()[pairs] > 0
        np.add.at(system, (origins[taken], origins[taken]), p[taken])
        system[origins[taken], rows.col[taken]] -= p[taken]
        matrix = fmpq_mat(len(going), len(going), list(system[np.ix_(going, going)].ravel()))
        # Over a common denominator, the sums below have no long fractions to reduce.
        solution = matrix.solve(fmpq_mat(len(going), 1, list(r[going, policy[going]])))
        (numerators, denominator), V = solution.numer_denom(), np.full(mdp.S, fmpq(0))
        V[going], gains = numerators.entries(), np.where(mdp.offered, r * denominator, fmpq(0))
        np.add.at(gains, (origins, pairs % mdp.A), p * (V[rows.col] - V[origins]))
        if not (improvable := (gains > 0).any(axis=1)).any():
            return policy
        policy = np.where(improvable, gains.argmax(axis=1), policy)
