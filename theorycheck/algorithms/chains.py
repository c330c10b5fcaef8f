"""Solves with a policy's Markov chain, and policy iteration on top of them, at any size or exactly."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from theorycheck.algorithms.tables import Model
from theorycheck.exact.markers import roundoff
from theorycheck.kernels.iterative import look_ahead, modified_policy_iteration
from theorycheck.kernels.linear import backup, factor, invert, mix, substitute, substitute_left
from theorycheck.kernels.planning import improve, lowest_best, raise_records
from theorycheck.mdp.model import MDP
from theorycheck.validation import Array, is_exact

SMALL = 32
"""Up to this many states a direct solve is quicker than repeated backups, however well the chain mixes."""

UNBLOCKED = 256
"""The most states that are factored in one piece."""

_BLOCK = 48  # states to a block: enough for quick matrix products, few enough to invert cheaply


class Step(NamedTuple):
    """A policy and its values in ``model``. Rounding has moved V by about ``eps * size`` at most."""

    model: MDP
    policy: Array
    V: Array
    Q: Array
    size: Array
    eps: float


def rounding_in(S: int) -> float:
    """The relative error that rounding leaves in the values of S states."""
    return (2 + math.isqrt(S)) * roundoff()


def tie_tolerance(mdp: Model) -> float:
    """`rounding_in` a model's values, or 0 if the model is exact."""
    return 0 if mdp.exact else rounding_in(mdp.S)


def chain(mdp: MDP, pi: Array) -> tuple[Array, Array]:
    """P_π and r_π, for a table of probabilities ``pi`` from `as_policy`."""
    P_pi, r_pi = np.empty((mdp.S, mdp.S)), np.empty(mdp.S)
    mix(mdp.P, mdp.r, pi, P_pi, r_pi)
    return P_pi, r_pi


def resolvent(W: Array, gamma: float, *vectors: Array, left: bool = False) -> None:
    """Overwrite each x with (I − γW)⁻¹x, or x(I − γW)⁻¹ if ``left``. The chain ``W`` is used up."""
    if is_exact(W):
        for x in vectors:
            x[:] = np.linalg.solve(np.eye(len(W)) - gamma * (W.T if left else W), x)
    elif len(W) <= UNBLOCKED:
        factor(W, gamma)
        for x in vectors:
            (substitute_left if left else substitute)(W, x)
    else:
        blocks = _factor_in_blocks(W, gamma)
        for x in vectors:
            _substitute_in_blocks(W, blocks, x, left)


def _factor_in_blocks(W: Array, gamma: float) -> list[tuple[slice, slice]]:
    """The subtraction-free elimination of `factor`, a block of states at a time, on matrix products.

    Each diagonal block is left holding its inverse, and the rows to its right are multiplied by that.
    """
    W *= gamma
    leak = np.full(len(W), 1 - gamma)
    blocks = [(slice(k, k + _BLOCK), slice(k + _BLOCK, None)) for k in range(0, len(W), _BLOCK)]
    for here, rest in blocks:
        block, inverse = W[here, here].copy(), np.zeros(W[here, here].shape)
        np.fill_diagonal(block, leak[here] + W[here, rest].sum(axis=1))
        invert(block, inverse)
        W[here, here], W[here, rest] = inverse, inverse @ W[here, rest]
        below, trailing = W[rest, here], W[rest, rest]
        leak[rest] += below @ (inverse @ leak[here])
        entering = np.flatnonzero(below @ np.ones(len(block)))
        rows = entering if 2 * len(entering) < len(below) else slice(None)
        trailing[rows] += below[rows] @ W[here, rest]
    return blocks


def _substitute_in_blocks(W: Array, blocks: list[tuple[slice, slice]], x: Array, left: bool) -> None:
    if left:
        for here, rest in blocks:
            x[rest] += x[here] @ W[here, rest]
        for here, rest in reversed(blocks):
            x[here] = (x[here] + x[rest] @ W[rest, here]) @ W[here, here]
    else:
        for here, _ in blocks:
            x[here] = W[here, here] @ (x[here] + W[here, : here.start] @ x[: here.start])
        for here, rest in reversed(blocks):
            x[here] += W[here, rest] @ x[rest]


def chain_values(mdp: MDP, pi: Array) -> Array:
    """V^π = (I − γP_π)⁻¹r_π, for a table of probabilities ``pi`` from `as_policy`."""
    W, V = chain(mdp, pi)
    if mdp.S > SMALL and not mdp.exact:
        P, r, swept = W[:, None], V[:, None], np.empty(mdp.S)
        P.flags.writeable = r.flags.writeable = False
        if modified_policy_iteration(P, r, mdp.gamma, tie_tolerance(mdp), swept, np.empty(mdp.S, np.int64)):
            return swept
    resolvent(W, mdp.gamma, V)
    return V


def q_values(mdp: MDP, V: Array) -> Array:
    """r + γPV."""
    Q = np.empty(mdp.r.shape)
    backup(mdp.P, mdp.r, mdp.gamma, V, Q)
    return Q


def improving_policies(
    mdp: MDP, policy: Array, *, adversary: Callable[[Array], MDP] | None = None, hurry: bool = False
) -> Iterator[Step]:
    """Policy iteration from the actions ``policy[s]``, one step at a time, by the rules of `iterate_against`.

    This loop is in Python so that it can yield each step, and solve by matrix products or in rationals.
    ``adversary(pi)`` chooses the model that each policy meets. ``hurry`` adds `look_ahead` to each step.
    """
    states, eps, record, backward = np.arange(mdp.S), tie_tolerance(mdp), None, True
    while True:
        model = mdp if adversary is None else adversary(np.eye(mdp.A)[policy])
        V = model.r[states, policy]
        size = abs(V)
        resolvent(model.P[states, policy], model.gamma, *((V, size) if eps else (V,)))
        if record is None:
            record = V.copy()
        elif eps > 0 and not raise_records(V, record):
            eps, hurry = 2 * eps, False
        Q = q_values(model, V)
        yield Step(model, policy, V, Q, size, eps)
        policy = policy.copy()
        if not improve(model.P, model.r, model.gamma, V, size, eps, Q, policy):
            return
        if hurry:
            look_ahead(model.P, model.r, model.gamma, V.copy(), size, policy, backward)
            backward = not backward


def last_solution(steps: Iterable[Step]) -> tuple[Array, Array, Array]:
    """V and Q at the end of policy iteration, and the lowest-numbered actions that attain V."""
    [(model, _, V, Q, size, eps)] = deque(steps, maxlen=1)
    policy = np.empty(model.S, np.int64)
    lowest_best(model.P, model.r, model.gamma, V, size, eps, Q, policy)
    return V, Q, policy
