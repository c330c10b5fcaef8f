"""Errors and their measures, for `sharpen`."""

import theorycheck as tc
from theorycheck import spaces


@tc.claim(mdp=spaces.mdps(), Q=spaces.q_functions())
def half_step(mdp, Q):
    """The factor is (1 + γ)/2."""
    best = tc.solve(mdp).Q
    return tc.le(abs((Q + tc.bellman(mdp, Q)) / 2 - best).max(), abs(Q - best).max())


@tc.claim(mdp=spaces.mdps(), Q=spaces.q_functions())
def root_of_a_backup(mdp, Q):
    """The factor is √γ, which is no quotient of polynomials, so the whole budget is spent."""
    best = tc.solve(mdp).Q
    return tc.le(abs(tc.bellman(mdp, Q) - best).max() ** 0.5, abs(Q - best).max() ** 0.5)
