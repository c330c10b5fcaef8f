"""What `solve` does with γ = 1."""

import contextlib

import numpy as np

from theorycheck.algorithms.sparse.ceiling import is_near_the_ceiling
from theorycheck.algorithms.sparse.cycles import (
    chain_of,
    finite_policy,
    lasting,
    paying,
    recurrent,
    refuse_paying_cycles,
    table_of,
)
from theorycheck.algorithms.sparse.passes import ACCURACY
from theorycheck.algorithms.sparse.planning import iterated, q_values, swept, values
from theorycheck.algorithms.sparse.scales import MARGIN, own_scales, scale_of, term_sizes
from theorycheck.algorithms.sparse.systems import Systems, TooLong, by_distance
from theorycheck.algorithms.sparse.ties import contested, exactly_best
from theorycheck.errors import Endless
from theorycheck.mdp.sparse import SparseMDP
from theorycheck.validation import Array

_NEARLY_ONE = (1 - 1e-3, 1 - 1e-6, 1 - 1e-9, 1 - 1e-12)  # discounts whose best policies are starts for γ = 1
_FEW_EXACT = 64  # states; ties among these are always settled in rationals
_MOST_EXACT = 256  # and among these if no bound holds, which takes seconds


def total_optimum(mdp: SparseMDP) -> tuple[Array, Array]:
    """The best total reward, and actions that earn it."""
    idle = lasting(mdp, mdp.offered & (mdp.r == 0))
    fallback = finite_policy(mdp, idle)
    try:
        V, policy = _in_floats(mdp, fallback, idle)
        is_sure = not contested(mdp, policy, _close(mdp, V)) or (
            mdp.S > _FEW_EXACT and is_near_the_ceiling(mdp, V, policy, _tied(mdp, V))
        )
        if not is_sure and mdp.S <= _MOST_EXACT:
            (V, policy), is_sure = _past_ties(mdp, V, policy), True
    except Endless as error:  # a change for the better closed a cycle, so that does not lose on average
        cause = (
            "the best total reward from {} is infinite or undefined: a policy can collect rewards for ever"
        )
        raise Endless(cause, error.cycle) from None
    if mdp.r.max() > 0:
        refuse_paying_cycles(mdp, _tied(mdp, V))
    if not is_sure:
        raise TooLong("the best actions, as gains too small to see in one step could add up")
    return V, policy


def _in_floats(mdp: SparseMDP, fallback: Array, idle: Array) -> tuple[Array, Array]:
    """The best that floats can tell, from the best policy for a discount near 1.

    A discount favours putting off a cost, even for longer than floats can tell. One nearer 1 does so less.
    """
    policy = None
    for gamma in _NEARLY_ONE:
        discounted = SparseMDP(mdp.transitions, mdp.r, gamma, mdp.allowed)
        with contextlib.suppress(TooLong):
            _, policy = swept(discounted) if policy is None else iterated(discounted, policy)
            return _total_from(mdp, policy, fallback, idle)
    return _total_from(mdp, fallback, fallback, idle)


def _total_from(mdp: SparseMDP, start: Array, fallback: Array, idle: Array) -> tuple[Array, Array]:
    """Policy iteration among the policies with a finite total, from one that is worth at least idling.

    Its values only rise, so it never settles on a loop that merely puts off the reward. The ``fallback``
    policy has a finite total, and takes an ``idle`` action where there is one.
    """
    pi, policy, systems = table_of(mdp, start), start.copy(), Systems()
    chain = chain_of(mdp, pi)
    unfinished = by_distance(chain, np.flatnonzero(recurrent(chain) & paying(mdp, pi)))
    policy[unfinished] = fallback[unfinished]
    worse_than_idling = idle.any(axis=1) & (values(mdp, table_of(mdp, policy), systems) < 0)
    return iterated(mdp, np.where(worse_than_idling, fallback, policy), systems)


def _doubt(mdp: SparseMDP, V: Array) -> Array:
    """The error that each pair's Q may have."""
    return np.asarray(ACCURACY * np.maximum(term_sizes(mdp, V), scale_of(mdp, V)))


def _tied(mdp: SparseMDP, V: Array) -> Array:
    """The pairs that may be as good as the best."""
    return np.asarray(q_values(mdp, V) >= V[:, None] - _doubt(mdp, V))


def _close(mdp: SparseMDP, V: Array) -> Array:
    """The `_tied` pairs and, if gains can cancel losses, those that the larger error of V may then hide."""
    if mdp.r.min() >= 0 or mdp.r.max() <= 0:
        return _tied(mdp, V)
    error = MARGIN * own_scales(mdp, V)
    return np.asarray(_tied(mdp, V) | (q_values(mdp, V + error) >= (V - error)[:, None]))


def _past_ties(mdp: SparseMDP, V: Array, policy: Array) -> tuple[Array, Array]:
    """The solution, once the gains that ties may hide are taken."""
    best = exactly_best(mdp, policy)
    better = V if (best == policy).all() else values(mdp, table_of(mdp, best))
    # A rounded probability breaks true ties, in favour of a policy that may be far longer.
    return (better, best) if (better - V > _doubt(mdp, V).min(axis=1)).any() else (V, policy)
