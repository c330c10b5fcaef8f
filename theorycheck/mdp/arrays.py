"""Models from arrays in a named layout, dense or sparse, and from QuantEcon's ``DiscreteDP``."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from theorycheck.errors import InputError
from theorycheck.mdp.model import MDP
from theorycheck.validation import Array, as_distributions, as_numbers, check_size

LAYOUTS = {"SAS": (0, 1, 2), "ASS": (1, 0, 2), "SSA": (0, 2, 1)}
"""The order of a kernel's axes. The first S is the current state. Each transposition is its own inverse."""


def layout_axes(layout: str) -> tuple[int, int, int]:
    """The transposition between ``layout`` and ``P[s, a, s']``, in either direction."""
    if not isinstance(layout, str) or layout.upper() not in LAYOUTS:
        raise InputError(
            f"layout must be SAS for P[s, a, s'], ASS for P[a, s, s'] or SSA for P[s, s', a], not {layout!r}"
        )
    return LAYOUTS[layout.upper()]


def from_arrays(
    P: Any,
    r: Any,
    gamma: float,
    *,
    layout: str = "SAS",
    reward_layout: str = "SA",
    allowed: ArrayLike | None = None,
) -> MDP:
    """A discounted model from a kernel and rewards whose axes are in a named order.

    Args:
        P: The kernel: an array, a list of dense or sparse matrices, or, for "SAS" and "ASS", one sparse
            matrix whose rows merge the first two axes.
        r: The rewards by state ``[s]``, by pair, or by transition in the shape of ``P``, which are averaged.
            A reward of −inf marks an action that the state does not offer.
        gamma: The discount γ in [0, 1).
        layout: "SAS" for ``P[s, a, s']``, "ASS" for ``P[a, s, s']``, or "SSA" for ``P[s, s', a]``.
        reward_layout: For rewards by pair, "SA" for ``r[s, a]`` or "AS" for ``r[a, s]``.
        allowed: Which actions each state offers, ``[s, a]`` in every layout; all by default.

    Returns:
        The `MDP`, with ``P[s, a, s']`` and ``r[s, a]``.

    Example:
        One matrix for each action. State 1 pays 1, so V* is 1/(1−γ) there and γ/(1−γ) a swap away.

        >>> import theorycheck as tc
        >>> stay, swap = [[1, 0], [0, 1]], [[0, 1], [1, 0]]
        >>> tc.solve(tc.from_arrays([stay, swap], r=[0, 1], gamma=0.5, layout="ASS")).V
        array([1., 2.])
    """
    axes = layout_axes(layout)
    if reward_layout not in ("SA", "AS"):
        raise InputError(f"reward_layout must be 'SA' for r[s, a] or 'AS' for r[a, s], not {reward_layout!r}")
    shape = _shape(P)
    if _is_sparse(P) and len(shape) == 2 and shape[1] and shape[0] % shape[1] == 0 and axes[2] == 2:
        shape = tuple((shape[1], shape[0] // shape[1], shape[1])[i] for i in axes)
    fits = [n for n, (i, _, j) in LAYOUTS.items() if len(shape) == 3 and all(shape) and shape[i] == shape[j]]
    if layout.upper() not in fits:
        hint = f"; if it is in the layout {fits[0]}, say layout={fits[0]!r}" if fits else ""
        raise InputError(f"P must have shape ({', '.join(layout.upper())}), not {shape}{hint}")
    S, A = shape[axes[0]], shape[axes[1]]
    check_size(S, A)
    kernel = _dense(P, "P").reshape(shape).transpose(axes)

    given, pairs = _shape(r), (S, A) if reward_layout == "SA" else (A, S)
    if given == (S,):
        rewards = np.broadcast_to(_dense(r, "r")[:, None, None], (S, A, 1))
    elif given == pairs:
        rewards = (_dense(r, "r") if reward_layout == "SA" else _dense(r, "r").T)[:, :, None]
    elif given in (shape, _shape(P)):
        rewards = np.where(kernel > 0, _dense(r, "r").reshape(shape).transpose(axes), 0)
    else:
        raise InputError(
            f"r must have shape {(S,)} by state, {pairs} by pair (reward_layout={reward_layout!r}) "
            f"or {shape} by transition, not {given}"
        )

    offered = np.asarray(~np.isneginf(rewards).any(axis=2))
    if allowed is not None:
        table = as_numbers(allowed, "allowed", (S, A))
        if not np.isin(table, (0, 1)).all():
            raise InputError("allowed must be a table [state, action] of True and False")
        offered &= table == 1
    if rewards.shape[2] > 1:
        kernel = np.where(offered[:, :, None], kernel, np.eye(1, S))
        kernel = as_distributions(kernel, "P", axes=("state", "action"))
        return MDP(kernel, np.einsum("sat,sat->sa", kernel, rewards), gamma, offered)
    return MDP(kernel, rewards[:, :, 0], gamma, offered)


def from_quantecon(ddp: Any, gamma: float | None = None) -> MDP:
    """The `MDP` of a ``quantecon.markov.DiscreteDP``.

    Args:
        ddp: The problem, with ``R[s, a]`` and ``Q[s, a, s']``, or with a row of each for every listed pair.
        gamma: A discount in [0, 1), in place of its β.
    """
    if not all(hasattr(ddp, name) for name in ("R", "Q", "beta")):
        raise InputError(f"ddp must be a QuantEcon DiscreteDP, with R, Q and beta, not {type(ddp).__name__}")
    gamma = ddp.beta if gamma is None else gamma
    if getattr(ddp, "s_indices", None) is None:
        return from_arrays(ddp.Q, ddp.R, gamma)
    s, a = _indices(ddp.s_indices, "s_indices"), _indices(getattr(ddp, "a_indices", None), "a_indices")
    shape = _shape(ddp.Q)
    if len(shape) != 2 or not len(s) == len(a) == shape[0]:
        raise InputError(f"Q has shape {shape}; it needs a row for each entry of s_indices and of a_indices")
    S, A = shape[1], int(a.max()) + 1
    check_size(S, A)
    if min(s.min(), a.min()) < 0 or s.max() >= S:
        raise InputError(f"s_indices must lie between 0 and {S - 1}, and a_indices must not be negative")
    listed = np.bincount(s * A + a)
    if listed.max() > 1:
        state, action = divmod(int(listed.argmax()), A)
        raise InputError(f"state {state}, action {action}: the pair is listed {listed.max()} times")
    P, r = np.zeros((S, A, S)), np.full((S, A), -np.inf)
    P[s, a], r[s, a] = _dense(ddp.Q, "Q"), as_numbers(ddp.R, "R", s.shape)
    return from_arrays(P, r, gamma)


def _indices(x: Any, name: str) -> Array:
    """Indices in 64 bits, since a product of narrower ones wraps round."""
    indices = np.asarray(x)
    if indices.dtype.kind not in "iu" or indices.ndim != 1 or not indices.size:
        raise InputError(f"{name} must be a list of integers")
    return indices.astype(np.int64)


def _is_sparse(x: Any) -> bool:
    return hasattr(x, "toarray")


def _is_list(x: Any) -> bool:
    return isinstance(x, list | tuple) or (isinstance(x, np.ndarray) and x.dtype == object and x.ndim > 0)


def _shape(x: Any, depth: int = 4) -> tuple[int, ...]:
    """The shape that `_dense` would give, read without building anything."""
    if _is_list(x):
        return (len(x), *_shape(x[0], depth - 1)) if len(x) and depth else (len(x),)
    return tuple(getattr(x, "shape", ()))


def _dense(x: Any, name: str) -> Array:
    if _is_list(x):
        if len({_shape(part) for part in x}) > 1:
            raise InputError(f"the parts of {name} must have one shape, not {sorted(set(map(_shape, x)))}")
        x = [_filled(part) if _is_sparse(part) else part for part in x]
    return as_numbers(_filled(x) if _is_sparse(x) else x, name)


def _filled(matrix: Any) -> Array:
    """A sparse matrix as a dense one. Repeated entries are added in floats, where they cannot wrap round."""
    if matrix.dtype.kind in "iu":
        matrix = matrix.copy()
        if matrix.format in ("coo", "csr", "csc", "bsr"):  # `astype` would add them up first
            matrix.data = matrix.data.astype(float)
    return np.asarray(matrix.toarray())
