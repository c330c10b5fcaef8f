"""What `solve`, `evaluate`, `bellman` and `occupancy` do on a sparse model."""

import contextlib
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from theorycheck.algorithms.sparse.cycles import (
    chain_of,
    earning,
    finite_policy,
    lasting,
    paying,
    recurrent,
    refuse_paying_cycles,
    table_of,
)
from theorycheck.algorithms.sparse.passes import ACCURACY, LONGEST
from theorycheck.algorithms.sparse.scales import PROGRESS, TIE, residual, scale_of, term_sizes
from theorycheck.algorithms.sparse.sweeps import Sweeps
from theorycheck.algorithms.sparse.systems import Systems, TooLong, by_distance, rows_of
from theorycheck.algorithms.sparse.ties import contested, exactly_best
from theorycheck.algorithms.tables import masked
from theorycheck.errors import Endless, InputError
from theorycheck.kernels.planning import raise_records
from theorycheck.kernels.sparse import greedy_pass, jump_chain
from theorycheck.mdp.sparse import SparseMDP
from theorycheck.validation import Array

_NEARLY_ONE = (1 - 1e-3, 1 - 1e-6, 1 - 1e-9, 1 - 1e-12)  # discounts whose best policies are starts for γ = 1
_MOST_STEPS = 1e-4 / TIE  # at each of them a tie may hide a gain of TIE of the values
_MOST_EXACT = 64  # states; ties among these are settled in rationals within seconds


def q_values(mdp: SparseMDP, V: Array) -> Array:
    """r + γPV, with −inf at an action that is not offered."""
    return masked(mdp, mdp.r + mdp.gamma * (mdp.transitions @ V).reshape(mdp.r.shape))


def optimum(mdp: SparseMDP) -> tuple[Array, Array]:
    """V*, and actions that attain it."""
    if mdp.gamma == 1:
        return _total_optimum(mdp)
    V, policy = _swept(mdp)
    if V is None or mdp.h > LONGEST:
        return _iterated(mdp, policy)
    size = np.abs(V).max()
    while size > scale_of(mdp, V):
        # V* − V is the optimal value of the model that pays Q − V.
        gaps = q_values(mdp, V) - V[:, None]
        pairs = np.arange(mdp.S) * mdp.A + gaps.argmax(axis=1)
        missed = residual(mdp, mdp.transitions[pairs], mdp.r.ravel()[pairs], V)
        gaps = gaps - gaps.max(axis=1, keepdims=True) + missed[:, None]
        step, policy = _swept(SparseMDP(mdp.transitions, gaps, mdp.gamma, mdp.allowed))
        if step is None or np.abs(step).max() > PROGRESS * size:
            return _iterated(mdp, policy)
        V, size = V + step, np.abs(step).max()
    return V, policy


def values(mdp: SparseMDP, pi: Array, systems: Systems | None = None) -> Array:
    """V^π, for a table of probabilities ``pi[s, a]``."""
    (W, leaving), r = _jumps(mdp, pi), np.einsum("sa,sa->s", pi, mdp.r)
    systems = systems or Systems(ACCURACY)
    going: Array | slice = slice(None)
    if mdp.gamma < 1:
        leak = (1 - mdp.gamma) / leaving
    else:
        going, over = earning(mdp, pi, W), np.ones(mdp.S)
        over[going] = 0
        W, leak = W[going][:, going], (W @ over)[going]
    V = np.zeros(mdp.S)
    V[going] = systems.solution(W, leak, r[going] / leaving[going])
    size = np.abs(V).max()
    while size > scale_of(mdp, V) and (missed := residual(mdp, chain_of(mdp, pi), r, V)).any():
        step = systems.solution(W, leak, missed[going] / leaving[going])
        if np.abs(step).max() > PROGRESS * size:
            break
        V[going] += step
        size = np.abs(step).max()
    return V


def state_occupancy(mdp: SparseMDP, pi: Array, rho: Array) -> Array:
    """(1−γ)·ρ(I − γP_π)⁻¹."""
    if mdp.gamma == 1:
        raise InputError("the occupancy (1−γ)·Σ γᵗ·Pr(sₜ = s) needs a gamma below 1")
    W, leaving = _jumps(mdp, pi)
    leak = (1 - mdp.gamma) / leaving
    return leak * Systems(ACCURACY).solution(W, leak, rho, left=True).clip(min=0)


def _jumps(mdp: SparseMDP, pi: Array) -> tuple[Any, Array]:
    """`jump_chain`, with a SciPy matrix."""
    (starts, successors, weights), leaving = jump_chain(rows_of(mdp.transitions), pi, mdp.gamma)
    return csr_array((weights, successors.view(np.int32), starts.view(np.int32)), (mdp.S, mdp.S)), leaving


def _swept(mdp: SparseMDP) -> tuple[Array | None, Array]:
    sweeps = Sweeps(mdp)
    V = sweeps.when_mixing()
    if V is None:
        V = sweeps.by_falling_value()
    return V, sweeps.policy.astype(np.int64)


def _total_optimum(mdp: SparseMDP) -> tuple[Array, Array]:
    """The best total reward, from the best policy for a discount near 1.

    A discount favours putting off a cost, even for longer than floats can tell. One nearer 1 does so less.
    """
    idle = lasting(mdp, mdp.offered & (mdp.r == 0))
    fallback, policy = finite_policy(mdp, idle), None
    for gamma in _NEARLY_ONE:
        discounted = SparseMDP(mdp.transitions, mdp.r, gamma, mdp.allowed)
        with contextlib.suppress(TooLong):
            _, policy = _swept(discounted) if policy is None else _iterated(discounted, policy)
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
    try:
        V, policy = _iterated(mdp, np.where(worse_than_idling, fallback, policy), systems)
        V, policy = _past_ties(mdp, V, policy, systems)
    except Endless as error:  # a change for the better closed a cycle, so that does not lose on average
        cause = (
            "the best total reward from {} is infinite or undefined: a policy can collect rewards for ever"
        )
        raise Endless(cause, error.cycle) from None
    if mdp.r.max() > 0:
        refuse_paying_cycles(mdp, _tied(mdp, V))
    return V, policy


def _doubt(mdp: SparseMDP, V: Array) -> Array:
    """The error that each pair's Q may have."""
    return np.asarray(ACCURACY * np.maximum(term_sizes(mdp, V), scale_of(mdp, V)))


def _tied(mdp: SparseMDP, V: Array) -> Array:
    """The pairs that may be as good as the best."""
    return np.asarray(q_values(mdp, V) >= V[:, None] - _doubt(mdp, V))


def _past_ties(mdp: SparseMDP, V: Array, policy: Array, systems: Systems) -> tuple[Array, Array]:
    """The solution, once the gains that ties may hide are taken, or are known not to add up along its way."""
    choices, pi = contested(mdp, policy, _tied(mdp, V)), table_of(mdp, policy)
    if not choices.any():
        return V, policy
    if mdp.S <= _MOST_EXACT:
        best = exactly_best(mdp, policy)
        better = V if (best == policy).all() else values(mdp, table_of(mdp, best))
        # A rounded probability breaks true ties, in favour of a policy that may be far longer.
        return (better, best) if (better - V > _doubt(mdp, V).min(axis=1)).any() else (V, policy)
    going, counted = earning(mdp, pi, chain_of(mdp, pi)), np.zeros(mdp.r.shape)
    counted[going] = choices[going, None]
    steps = values(SparseMDP(mdp.transitions, counted, 1, mdp.allowed), pi, systems).max()
    if steps > _MOST_STEPS:
        raise TooLong(f"its best actions, as an episode meets about {steps:.0e} close choices")
    return V, policy


def _iterated(mdp: SparseMDP, policy: Array, systems: Systems | None = None) -> tuple[Array, Array]:
    """Policy iteration, which stays put on a tie. A round that raises no value doubles the width of one."""
    record, tie, systems = np.full(mdp.S, -np.inf), TIE, systems or Systems()
    while True:
        V = values(mdp, table_of(mdp, policy), systems)
        if not raise_records(V, record):
            tie *= 2
        better = _improved(mdp, V, policy, tie)
        if mdp.gamma == 1:
            _undo_idle_loops(mdp, better, policy)
        if (better == policy).all():
            return V, policy
        policy = better


def _improved(mdp: SparseMDP, V: Array, policy: Array, tie: float) -> Array:
    """A better policy. A second pass goes back from the changes, or a gain would travel one step a round."""
    rows, r, scale = rows_of(mdp.transitions), masked(mdp, mdp.r), scale_of(mdp, V)
    raised, better, lead = V.copy(), policy.astype(np.uint32), np.empty(mdp.S)

    def back_up(states: Array) -> None:
        greedy_pass(rows, r, mdp.gamma, states, raised, raised, better, lead, tie, scale)

    back_up(np.arange(mdp.S, dtype=np.uint32))
    if len(changed := np.flatnonzero(better != policy)):
        back_up(by_distance(mdp.transitions, changed))
    return better.astype(np.int64)


def _undo_idle_loops(mdp: SparseMDP, better: Array, policy: Array) -> None:
    """A true gain cannot close a cycle that pays nothing, so a change that does was made by rounding."""
    while True:
        pi = table_of(mdp, better)
        looping = recurrent(chain_of(mdp, pi))
        if (looping & paying(mdp, pi)).any() or not (undone := looping & (better != policy)).any():
            return
        better[undone] = policy[undone]
