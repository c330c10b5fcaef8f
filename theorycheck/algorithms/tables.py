"""Policies and Q tables as arguments and as results, on models with or without action sets."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

import theorycheck.exact as exact
from theorycheck.errors import InputError
from theorycheck.kernels.linear import maximise
from theorycheck.kernels.tables import finite_maxima, is_finite, is_stochastic, one_hot
from theorycheck.mdp.model import MDP, FiniteHorizonMDP
from theorycheck.mdp.sparse import SparseMDP
from theorycheck.validation import MAX_ENTRIES, Array, as_array, as_distributions, as_numbers, floats

Model = MDP | FiniteHorizonMDP
F = TypeVar("F", bound=Callable[..., Any])

_INT, _FLOAT = np.dtype(np.int64), np.dtype(np.float64)


def as_discounted(mdp: Any) -> MDP:
    """``mdp`` itself, if it is a discounted model whose ``P`` can be read."""
    if not isinstance(mdp, MDP):
        raise InputError(f"mdp must be a discounted MDP(P, r, gamma), not {type(mdp).__name__}")
    if type(mdp) is SparseMDP:
        mdp.check_ordinary()
    return mdp


def as_model(mdp: Any) -> Model:
    """``mdp`` itself, if it is a model of either kind whose ``P`` can be read."""
    if not isinstance(mdp, Model):
        raise InputError(f"mdp must be an MDP or a FiniteHorizonMDP, not {type(mdp).__name__}")
    if type(mdp) is SparseMDP:
        mdp.check_ordinary()
    return mdp


def as_policy(mdp: Model, policy: ArrayLike, name: str = "policy") -> Array:
    """A fresh table of probabilities ``[s, a]``, from actions ``[s]`` or probabilities ``[s, a]``.

    On a finite horizon the result is ``[t, s, a]``, and either form may have a leading axis for the step.
    Where H = S = A, a table of integers is read as actions ``[t, s]``.
    """
    S, A = mdp.S, mdp.A
    if type(mdp) in (MDP, SparseMDP) and type(policy) is np.ndarray and mdp.allowed is None and not mdp.exact:
        if policy.dtype is _INT and policy.shape == (S,):
            pi = np.zeros((S, A))
            if one_hot(policy.copy(), pi):
                return pi
        elif policy.dtype is _FLOAT and policy.shape == (S, A) and is_stochastic(pi := policy.copy()):
            return pi

    table = as_array(policy, name)
    steps = [(), (mdp.H,)] if isinstance(mdp, FiniteHorizonMDP) else [()]
    choices, laws = [(*t, S) for t in steps], [(*t, S, A) for t in steps]
    if table.shape in choices and (table.shape not in laws or np.asarray(policy).dtype.kind in "iu"):
        pi = _one_hot(floats(table), A, name)
    elif table.shape in laws:
        pi = as_distributions(table, name, axes=("step", "state")[1 - table.ndim :])
    else:
        raise InputError(
            f"{name} must be actions of shape {' or '.join(map(str, choices))}, or probabilities of shape "
            f"{' or '.join(map(str, laws))}, not {table.shape}"
        )
    if mdp.allowed is not None:
        check_offered(floats(pi) > 0, mdp.allowed, name)
    return np.broadcast_to(pi, laws[-1], subok=True).copy()


def check_offered(taken: Array, offered: Array, name: str) -> None:
    """Refuse any pair ``taken[..., s, a]`` that is not offered."""
    if (refused := taken & ~offered).any():
        s, a = np.argwhere(refused)[0, -2:]
        raise InputError(f"{name} takes action {a} in state {s}, which does not offer it")


def check_room(entries: int, advice: str) -> None:
    """Refuse a result too large to hold. Call this before allocating it."""
    if entries > MAX_ENTRIES:
        raise InputError(
            f"the result would hold {entries:,} numbers, and the limit is {MAX_ENTRIES:,}: {advice}"
        )


def read_only(array: Array) -> Array:
    """A view that a kernel takes with the signature of a model's own arrays."""
    view = array.view()
    view.flags.writeable = False
    return view


def _one_hot(actions: Array, A: int, name: str) -> Array:
    hits = actions[..., None] == np.arange(A)
    if not (valid := hits.any(axis=-1)).all():
        where = np.argwhere(~valid)[0].tolist()
        raise InputError(f"{name}{where} is {actions[tuple(where)]:g}; actions are numbered 0 to {A - 1}")
    return np.where(hits, 1.0, 0.0)


def as_q_table(mdp: Model, Q: ArrayLike, name: str = "Q") -> Array:
    """A fresh, finite table ``[s, a]``.

    Entries at actions that a state does not offer (−inf, say) are replaced by the state's first offered
    entry, as in the model, so a maximum over all actions is the maximum over those offered.
    """
    Q = as_numbers(Q, name, (mdp.S, mdp.A)).copy()
    if mdp.allowed is not None:
        return fill_unoffered(as_array(np.where(mdp.allowed, Q, 0), name), mdp.allowed)
    return Q if Q.dtype is _FLOAT and is_finite(Q) else as_array(Q, name)


def fill_unoffered(table: Array, offered: Array) -> Array:
    """``table[s, a]`` with each state's first offered entry at the actions that it does not offer."""
    return np.where(offered, table, table[np.arange(len(table)), offered.argmax(axis=1)][:, None])


def greedy_values(mdp: Model, Q: ArrayLike) -> Array:
    """V(s) = max_a Q(s, a), of a table that `as_q_table` accepts."""
    V = np.empty(mdp.S)
    if not (
        type(Q) is np.ndarray
        and Q.dtype is _FLOAT
        and Q.shape == (mdp.S, mdp.A)
        and mdp.allowed is None
        and not mdp.exact
        and finite_maxima(Q.copy(), V)
    ):
        maximise(as_q_table(mdp, Q), V)
    return V


def masked(mdp: Model, Q: Array) -> Array:
    """``Q[..., s, a]`` with −inf at the actions that a state does not offer."""
    return Q if mdp.allowed is None else np.where(mdp.allowed, Q, -np.inf)


def offered_actions(mdp: Model, policy: Array) -> Array:
    """Actions ``[..., s]`` from a kernel, with each unoffered one replaced by the action that it copies."""
    if mdp.allowed is None:
        return policy
    return np.where(mdp.allowed[np.arange(policy.shape[-1]), policy], policy, mdp.allowed.argmax(axis=1))


def suited(mdp: Model, function: F) -> F:
    """``function``, or its exact copy if the model is exact."""
    return exact.lift(function) if mdp.exact else function  # type: ignore[return-value]
