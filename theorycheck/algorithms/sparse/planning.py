"""What `solve`, `evaluate`, `bellman` and `occupancy` do on a sparse model."""

from typing import Any

import numpy as np
from scipy.sparse import csr_array

from theorycheck.algorithms.sparse.cycles import (
    chain_of,
    earning,
    paying,
    recurrent,
    table_of,
)
from theorycheck.algorithms.sparse.passes import ACCURACY, LONGEST, ROUNDING
from theorycheck.algorithms.sparse.scales import MARGIN, PROGRESS, TIE, own_scales, residual, scale_of
from theorycheck.algorithms.sparse.sweeps import Sweeps
from theorycheck.algorithms.sparse.systems import Systems, TooLong, by_distance, rows_of
from theorycheck.algorithms.tables import masked
from theorycheck.errors import InputError
from theorycheck.kernels.planning import raise_records
from theorycheck.kernels.sparse import greedy_pass, jump_chain
from theorycheck.mdp.sparse import SparseMDP
from theorycheck.validation import Array


def q_values(mdp: SparseMDP, V: Array) -> Array:
    """r + γPV, with −inf at an action that is not offered."""
    return masked(mdp, mdp.r + mdp.gamma * (mdp.transitions @ V).reshape(mdp.r.shape))


def discounted_optimum(mdp: SparseMDP) -> tuple[Array, Array]:
    """V*, and actions that attain it, for a gamma below 1."""
    V, policy = swept(mdp)
    if V is None or mdp.h > LONGEST:
        return iterated(mdp, policy)
    size = np.abs(V).max()
    while size > scale_of(mdp, V):
        # V* − V is the optimal value of the model that pays Q − V.
        gaps = q_values(mdp, V) - V[:, None]
        pairs = np.arange(mdp.S) * mdp.A + gaps.argmax(axis=1)
        missed = residual(mdp, mdp.transitions[pairs], mdp.r.ravel()[pairs], V)
        gaps = gaps - gaps.max(axis=1, keepdims=True) + missed[:, None]
        step, policy = swept(SparseMDP(mdp.transitions, gaps, mdp.gamma, mdp.allowed))
        if step is None or np.abs(step).max() > PROGRESS * size:
            return iterated(mdp, policy)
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
    if mdp.gamma == 1:
        gains, losses = (np.einsum("sa,sa->s", pi, (sign * mdp.r).clip(min=0))[going] for sign in (1, -1))
        error = np.maximum(MARGIN * own_scales(mdp, V), ACCURACY * np.abs(V).max())
        _refuse_lost_digits(W, leak, gains / leaving[going], losses / leaving[going], error[going], systems)
    return V


def _refuse_lost_digits(
    W: Any, leak: Array, gains: Array, losses: Array, error: Array, systems: Systems
) -> None:
    """Refuse a total in which gains cancel losses, if their rounding may exceed the ``error``."""
    allowed = error / ROUNDING / 2
    # Where one of them comes only with a chance to end, it adds up to at most its ratio to that chance.
    if not len(leak) or any((part <= leak * allowed.min()).all() for part in (gains, losses)):
        return
    if not (systems.solution(W, leak, gains) <= allowed).all():
        raise TooLong("its value, in which gains cancel losses")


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


def swept(mdp: SparseMDP) -> tuple[Array | None, Array]:
    sweeps = Sweeps(mdp)
    V = sweeps.when_mixing()
    if V is None:
        V = sweeps.by_falling_value()
    return V, sweeps.policy.astype(np.int64)


def iterated(mdp: SparseMDP, policy: Array, systems: Systems | None = None) -> tuple[Array, Array]:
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
