"""Value iteration (15) and policy iteration (14) of Chi, Chen and Wei, with their iterates."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from theorycheck.algorithms.chains import improving_policies
from theorycheck.algorithms.planning import Solution, one_step_on
from theorycheck.algorithms.tables import (
    as_discounted,
    as_policy,
    as_q_table,
    check_room,
    masked,
    offered_actions,
    suited,
)
from theorycheck.equations import defined_by
from theorycheck.errors import Inaccurate, InputError
from theorycheck.exact.markers import roundoff
from theorycheck.kernels.linear import backup, maximise
from theorycheck.mdp.model import MDP
from theorycheck.validation import Array, as_count, as_real, floats


@dataclass(frozen=True, eq=False)
class Iterates(Solution):
    """Q after ``steps`` backups, its maximum V, a greedy policy and, if asked for, ``history[k]`` = Q_k."""

    steps: int
    history: Array | None


@dataclass(frozen=True, eq=False)
class Improvements(Solution):
    """The last policy and its values, with ``policies[k]`` = π_k and ``history[k]`` = Q^{π_k} from k = 0."""

    steps: int
    history: Array
    policies: Array


def iterates_of(
    let: Any, mdp: Any, step: Any, kernel: Any, data: tuple[Any, ...], **options: Any
) -> Iterates:
    """For the prover: Q_k = step(max_a Q_{k−1}). ``kernel(n, Q0, *data)`` gives the history of n steps."""
    if options.keys() - {"steps", "Q0", "history"} or options.get("steps") is None:
        let.refuse("an iteration that stops at a tolerance")
    steps, Q0 = options["steps"], options.get("Q0")
    first = 0 * mdp.r if Q0 is None else let.reals(Q0, "Q0", mdp.r.shape)
    stack = let.iterates("Q", first, lambda Q: step(Q.max(-1)), steps, kernel, first, *data)
    Q = stack[steps].copy()
    return Iterates(Q.max(-1), Q, Q.argmax(-1), steps, stack.copy() if options.get("history") else None)


def _backups(let: Any, mdp: Any, **options: Any) -> Iterates:
    def kernel(steps: int, Q0: Array, mdp: MDP) -> Any:
        return value_iteration(mdp, steps=steps, Q0=Q0, history=True).history

    mdp = let.discounted(mdp)
    return iterates_of(let, mdp, lambda V: one_step_on(mdp, V), kernel, (mdp,), **options)


@defined_by(_backups)
def value_iteration(
    mdp: MDP,
    *,
    steps: int | None = None,
    epsilon: float | None = None,
    Q0: ArrayLike | None = None,
    history: bool = False,
) -> Iterates:
    """Value iteration (15): Q_k = TQ_{k−1}, where T is `bellman`. Give either ``steps`` or ``epsilon``.

    Args:
        mdp: A discounted model.
        steps: The number of backups.
        epsilon: Stop once the last change guarantees ‖Q_k − Q*‖∞ ≤ ε.
        Q0: The first table ``[s, a]``, zero by default.
        history: Whether to keep every iterate.

    Returns:
        The last ``Q[s, a]``, its maximum ``V[s]``, a greedy ``policy[s]``, the ``steps`` taken and, if kept,
        ``history[k, s, a]`` from k = 0.

    Raises:
        Inaccurate: ``epsilon`` is finer than rounding allows.

    Example:
        A reward of 1 in every step gives Q_k = 1 + γ + … + γ^(k−1).

        >>> import theorycheck as tc
        >>> mdp = tc.MDP(P=[[[1]]], r=[[1]], gamma=0.5)
        >>> tc.value_iteration(mdp, steps=3, history=True).history.ravel()
        array([0.  , 1.  , 1.5 , 1.75])
    """
    return suited(as_discounted(mdp), _value_iteration)(mdp, steps, epsilon, Q0, history)


def _value_iteration(
    mdp: MDP, steps: int | None, epsilon: float | None, Q0: ArrayLike | None, history: bool
) -> Iterates:
    return iterate(mdp, lambda V, Q: backup(mdp.P, mdp.r, mdp.gamma, V, Q), steps, epsilon, Q0, history)


def iterate(
    mdp: MDP,
    operator: Callable[[Array, Array], None],
    steps: int | None,
    epsilon: float | None,
    Q0: ArrayLike | None,
    history: bool,
) -> Iterates:
    """Iterate a γ-contraction. ``operator(V, Q)`` writes the backup of V = max_a Q into Q."""
    if (steps is None) == (epsilon is None):
        raise InputError("give either steps or epsilon")
    steps = None if steps is None else as_count(steps, "steps")
    epsilon = None if epsilon is None else as_real(epsilon, "epsilon", 0, open_lo=True)
    Q, V = np.zeros((mdp.S, mdp.A)), np.empty(mdp.S)
    if Q0 is not None:
        Q += as_q_table(mdp, Q0, "Q0")
    kept, k, done, change = [Q], 0, steps == 0, 0.0
    while not done:
        maximise(Q, V)
        previous, Q, k = Q, np.empty(Q.shape), k + 1
        operator(V, Q)
        if history:
            check_room(max(k, steps or 0) * Q.size, "take fewer steps, or keep no history")
            kept.append(Q)
        if epsilon is None:
            done = k == steps
        else:  # the change shrinks by γ, which still ends the loop when rounding hides that
            moved = abs(Q - previous).max()
            change = moved if k == 1 else min(moved, mdp.gamma * change)
            done = mdp.gamma * mdp.h * change <= epsilon
    if epsilon is not None and epsilon < (floor := roundoff() * mdp.h * abs(Q).max()):
        raise Inaccurate(f"rounding limits these backups to about epsilon = {floor:.1e}; use a direct solve")
    maximise(Q, V)
    Q = masked(mdp, Q)
    return Iterates(V, Q, Q.argmax(axis=1), k, masked(mdp, np.stack(kept)) if history else None)


def _improvements(let: Any, mdp: Any, policy: Any, *, steps: Any = None) -> Improvements:
    """Once the iteration has stopped it is taken to repeat its last policy, which is greedy for itself."""

    def kept(field: str, length: int, mdp: MDP, policy: Array) -> Array:
        found = getattr(policy_iteration(mdp, policy), field)
        return found[np.minimum(np.arange(length), len(found) - 1)]

    mdp, length = let.discounted(mdp), let.endless()
    steps = None if steps is None else let.count(steps, "steps")
    first, data = let.policy(mdp, let.actions(policy)), (length, mdp, let.actions(policy))
    Q = let.unknown("Q", (length, *mdp.r.shape), lambda *data: kept("history", *data), *data)
    V = let.unknown(
        "V", (length, mdp.S), lambda *data: _chosen(kept("history", *data), kept("policies", *data)), *data
    )
    pi = let.unknown(r"\pi", (length, mdp.S), lambda *data: kept("policies", *data), *data, target=mdp.A)
    later = let.one_hot(pi[1:], mdp.A)
    let.define(Q, one_step_on(mdp, V), "Bellman's equation")
    let.define(V[0], (first * Q[0]).sum(-1), "the first policy's action")
    let.define(V[1:], (later * Q[1:]).sum(-1), "the policy's action")
    let.define((later * Q[:-1]).sum(-1), Q[:-1].max(-1), "the new policy is greedy", about=pi[1:])
    count = let.steps(
        "K", lambda mdp, policy, steps: policy_iteration(mdp, policy, steps=steps).steps, *data[1:], steps
    )
    last = V[count].copy(), Q[count].copy(), pi[count].copy()
    return Improvements(*last, count, Q[: count + 1].copy(), pi[: count + 1].copy())


def _chosen(Q: Array, actions: Array) -> Array:
    return np.take_along_axis(Q, actions[..., None], -1)[..., 0]


@defined_by(_improvements)
def policy_iteration(mdp: MDP, policy: ArrayLike | None = None, *, steps: int | None = None) -> Improvements:
    """Policy iteration (14): π_{k+1}(s) = argmax_a Q^{π_k}(s, a). A tie keeps the current action.

    Args:
        mdp: A discounted model.
        policy: The deterministic π₀, as actions ``[s]`` or one-hot rows ``[s, a]``. By default it takes each
            state's first offered action.
        steps: The most improvements to make. By default it runs until no action changes.

    Returns:
        The last ``policy[s]`` with its ``V[s]`` and ``Q[s, a]``, the ``steps`` taken, and every iterate from
        k = 0 as ``policies[k, s]`` and ``history[k, s, a]``.

    Example:
        With one state, one improvement finds the action that pays most.

        >>> import theorycheck as tc
        >>> tc.policy_iteration(tc.MDP(P=[[[1], [1]]], r=[[0, 1]], gamma=0.5)).policies.tolist()
        [[0], [1]]
    """
    return suited(as_discounted(mdp), _policy_iteration)(mdp, policy, steps)


def _policy_iteration(mdp: MDP, policy: ArrayLike | None, steps: int | None) -> Improvements:
    steps = None if steps is None else as_count(steps, "steps")
    table = mdp.offered
    if policy is not None:
        table = floats(as_policy(mdp, policy))
        if (mixed := table.max(axis=1) < 1).any():
            raise InputError(f"policy must be deterministic, but it mixes actions in state {mixed.argmax()}")
    policies, history = [], []
    for step in improving_policies(mdp, table.argmax(axis=1)):
        policies.append(offered_actions(mdp, step.policy))
        history.append(masked(mdp, step.Q))
        if len(policies) - 1 == steps:
            break
    return Improvements(
        step.V, history[-1], policies[-1], len(history) - 1, np.stack(history), np.stack(policies)
    )
