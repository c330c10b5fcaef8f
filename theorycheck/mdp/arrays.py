"""Models from arrays in a named layout, dense or sparse, and from QuantEcon's ``DiscreteDP``."""

import math
from typing import Any

import numpy as np
import scipy
from numpy.typing import ArrayLike

from theorycheck.errors import InputError
from theorycheck.mdp.model import MDP
from theorycheck.mdp.sparse import check_limits, from_rows
from theorycheck.validation import Array, as_distributions, as_numbers, as_real, check_size, floats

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
        gamma: The discount γ in [0, 1].
        layout: "SAS" for ``P[s, a, s']``, "ASS" for ``P[a, s, s']``, or "SSA" for ``P[s, s', a]``.
        reward_layout: For rewards by pair, "SA" for ``r[s, a]`` or "AS" for ``r[a, s]``.
        allowed: Which actions each state offers, ``[s, a]`` in every layout; all by default.

    Returns:
        The `MDP`, with ``P[s, a, s']`` and ``r[s, a]``. It is a `SparseMDP` if it came in large sparse
        matrices, or if γ is 1.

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
    if _holds_sparse(P):
        kernel = _by_pair(P, "P", shape, axes)
    else:
        check_size(S, A)
        kernel = _dense(P, "P").reshape(shape).transpose(axes)

    given, pairs = _shape(r), (S, A) if reward_layout == "SA" else (A, S)
    if given == (S,):
        rewards = np.broadcast_to(_dense(r, "r")[:, None, None], (S, A, 1))
    elif given == pairs:
        rewards = (_dense(r, "r") if reward_layout == "SA" else _dense(r, "r").T)[:, :, None]
    elif given in (shape, _shape(P)) and _is_sparse(kernel):
        rewards = _mean_rewards(kernel, _by_pair(r, "r", shape, axes)).reshape(S, A, 1)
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
        rewards = np.einsum("sat,sat->sa", kernel, rewards)[..., None]
    if not _is_sparse(kernel) and floats(as_real(gamma, "gamma", 0, 1)) < 1:
        return MDP(kernel, rewards[:, :, 0], gamma, offered)
    rows = kernel if _is_sparse(kernel) else scipy.sparse.csr_array(kernel.reshape(-1, S))
    return from_rows(rows, rewards[:, :, 0], gamma, offered)


def from_quantecon(ddp: Any, gamma: float | None = None) -> MDP:
    """The `MDP` of a ``quantecon.markov.DiscreteDP``.

    Args:
        ddp: The problem, with ``R[s, a]`` and ``Q[s, a, s']``, or with a row of each for every listed pair.
        gamma: A discount in [0, 1], in place of its β.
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
    check_limits(S, A, 0)
    if min(s.min(), a.min()) < 0 or s.max() >= S:
        raise InputError(f"s_indices must lie between 0 and {S - 1}, and a_indices must not be negative")
    listed = np.bincount(s * A + a)
    if listed.max() > 1:
        state, action = divmod(int(listed.argmax()), A)
        raise InputError(f"state {state}, action {action}: the pair is listed {listed.max()} times")
    rows, r = _entries(ddp.Q, "Q"), np.full((S, A), -np.inf)
    P = scipy.sparse.coo_array((rows.data, ((s * A + a)[rows.row], rows.col)), (S * A, S))
    r[s, a] = as_numbers(ddp.R, "R", s.shape)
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


def _holds_sparse(x: Any) -> bool:
    return _is_sparse(x) or (_is_list(x) and any(map(_is_sparse, x)))


def _dense(x: Any, name: str) -> Array:
    if _is_list(x):
        _check_parts(x, name)
        x = [_entries(part, name).toarray() if _is_sparse(part) else part for part in x]
    return as_numbers(_entries(x, name).toarray() if _is_sparse(x) else x, name)


def _check_parts(parts: Any, name: str) -> None:
    if len(shapes := set(map(_shape, parts))) > 1:
        raise InputError(f"the parts of {name} must have one shape, not {sorted(shapes)}")


def _entries(matrix: Any, name: str) -> Any:
    """A matrix as a list of entries. They are floats, so that repeated ones cannot wrap round when added."""
    listed = scipy.sparse.coo_array(matrix if _is_sparse(matrix) else _dense(matrix, name))
    return scipy.sparse.coo_array((as_numbers(listed.data, name), listed.coords), listed.shape)


def _by_pair(x: Any, name: str, shape: tuple[int, ...], axes: tuple[int, ...]) -> Any:
    """A table of ``shape``, given in any way, as a SciPy matrix with the row ``s * A + a`` for each pair."""
    S, A = shape[axes[0]], shape[axes[1]]
    parts = list(x) if _is_list(x) and _holds_sparse(x) else [x]
    _check_parts(parts, name)
    check_limits(S, A, sum(getattr(part, "nnz", 0) for part in parts))
    if _is_sparse(x) and x.shape == (S * A, S) and axes[0] == 0 and x.format == "csr" and x.dtype == float:
        return x  # the usual form of a huge model, of which this spares two copies
    listed = [
        _entries(part if _is_sparse(part) else _dense(part, name).reshape(1, -1), name) for part in parts
    ]
    flat = [
        i * math.prod(part.shape) + np.ravel_multi_index(part.coords, part.shape)
        for i, part in enumerate(listed)
    ]
    index = np.unravel_index(np.concatenate(flat), shape)
    s, a, successor = (index[axis] for axis in axes)
    data = np.concatenate([part.data for part in listed])
    return scipy.sparse.csr_array((data, (s * A + a, successor)), (S * A, S))


def _mean_rewards(kernel: Any, rewards: Any) -> Array:
    """Each pair's average over its possible successors. An empty row is refused later."""
    entries = kernel.tocoo()
    pair, successor, p = (x[entries.data > 0] for x in (entries.row, entries.col, entries.data))
    paid = np.asarray(scipy.sparse.csr_array(rewards)[pair, successor]) if len(p) else p
    mass = np.bincount(pair, p, kernel.shape[0])
    return np.asarray(np.bincount(pair, p * paid, len(mass)) / np.where(mass > 0, mass, 1))
