"""Expected total rewards in rationals, where some policies may never end.

``P[s, a, s']``, ``r[s, a]`` and a policy ``pi[s, a]`` are arrays of ``flint.fmpq``. The tests of where a
model can go take booleans, and so serve for floats too.
"""

import numpy as np
from flint import fmpq, fmpq_mat

from theorycheck.errors import InputError
from theorycheck.validation import Array


def reaching(edges: Array, goal: Array) -> Array:
    """The states with a path to the ``goal``, along ``edges[s, s']``."""
    while ((wider := goal | (edges & goal).any(axis=1)) != goal).any():
        goal = wider
    return goal


def staying(possible: Array, usable: Array) -> Array:
    """The states from which ``usable[s, a]`` pairs can be taken for ever, given ``possible[s, a, s']``."""
    kept = usable.any(axis=1)
    while ((fewer := (usable & ~(possible & ~kept).any(axis=2)).any(axis=1)) != kept).any():
        kept = fewer
    return np.asarray(kept)


def policy_totals(P: Array, r: Array, pi: Array) -> tuple[Array, Array]:
    """A policy's totals, and the states where it has none because its rewards may never stop."""
    chain = (pi[..., None] * P).sum(axis=1)
    edges = chain != 0
    paying = reaching(edges, ((pi != 0) & (r != 0)).any(axis=1))
    endless = reaching(edges, ~reaching(edges, ~paying))
    V, going = np.full(len(r), fmpq(0)), np.flatnonzero(paying & ~endless)
    if len(going):
        system = np.eye(len(going), dtype=object) - chain[np.ix_(going, going)]
        rewards = (pi * r).sum(axis=1)[going, None]
        V[going] = fmpq_mat(system.tolist()).solve(fmpq_mat(rewards.tolist())).entries()
    return V, endless


def best_totals(P: Array, r: Array) -> Array:
    """V*, by policy iteration. A state that can earn 0 for ever may also just stop, as it does at first."""
    possible = P != 0
    settled, pi = staying(possible, r == 0), np.zeros(r.shape, dtype=object)
    while not settled.all():  # each of the others takes a step towards those states
        onward = (possible & settled).any(axis=2) & ~settled[:, None]
        if not len(states := np.flatnonzero(onward.any(axis=1))):
            raise InputError(f"from state {settled.argmin()} the rewards never stop, whatever the policy")
        pi[states, onward[states].argmax(axis=1)], settled[states] = 1, True
    while True:
        V, endless = policy_totals(P, r, pi)
        if endless.any():  # a strict improvement closes only a cycle that gains
            raise InputError(f"from state {endless.argmax()} a policy can gain for ever")
        Q = r + P @ V
        if not (better := Q.max(axis=1) > V).any():
            return V
        pi[better] = np.eye(r.shape[1], dtype=object)[Q[better].argmax(axis=1)]
