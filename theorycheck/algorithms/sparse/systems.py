"""The equations x = b + Wx of a sparse chain W, whose rows sum to less than 1 in the long run."""

import contextlib
from collections.abc import Callable
from typing import Any, NamedTuple, cast

import numpy as np
from scipy.linalg import LinAlgError, solve_banded
from scipy.sparse import csr_array, eye_array
from scipy.sparse.linalg import splu

from theorycheck.algorithms.sparse.passes import (
    ACCURACY,
    BLAS,
    LONGEST,
    ROUNDING,
    STRETCH,
    Levelling,
    Pass,
    levelling,
    settle,
    settle_quickly,
    small_change,
    value_pass,
)
from theorycheck.errors import InputError
from theorycheck.kernels.linear import eliminate, substitute, substitute_left
from theorycheck.kernels.sparse import Rows, flow_pass, predecessors, walk_back
from theorycheck.mdp.sparse import FEW_STATES
from theorycheck.validation import Array

Inverse = Callable[[Array], Array]

_REFINEMENTS = 20
_ROUGH = 1e-2  # of the first change
_HUB = 10  # COLAMD sets aside a state with over this many times √S neighbours
_NARROW = 10  # a wider band takes more memory than the model, and more time than passes
_WIDE = 2  # with a grid in order of distance, a move goes at most this many times √S places
_HUGE = 1e301  # above any discounted value; a chance below its inverse may have lost digits to underflow


def rows_of(matrix: Any) -> Rows:
    """A SciPy matrix, as the kernels take it: read-only, so that each is compiled once."""
    parts = [x.astype(np.int32, copy=False).view(np.uint32) for x in (matrix.indptr, matrix.indices)]
    starts, successors, p = *parts, matrix.data.view()
    starts.flags.writeable = successors.flags.writeable = p.flags.writeable = False
    return starts, successors, p


def entry_rows(starts: Array) -> Array:
    """The row of each stored entry, given where the rows start."""
    return np.repeat(np.arange(len(starts) - 1), np.diff(starts))


def by_distance(matrix: Any, goals: Array, whole: bool = False) -> Array:
    """The states that can reach the ``goals``, nearest first. With ``whole``, the others follow.

    ``matrix`` has a row for each state, or for each pair.
    """
    pairs, S = matrix.shape
    order = np.empty(S, np.uint32)
    order[: len(goals)] = goals
    return order[: walk_back(*predecessors(rows_of(matrix), S), pairs // S, order, len(goals), whole)]


def in_a_band(chain: Rows, b: Array) -> Array | None:
    """The solution, if no move goes more than a few places, as on a ring or in a queue."""
    starts, successors, weights = chain
    offsets = entry_rows(starts) - successors
    width = int(np.abs(offsets).max(initial=0))
    if width > _NARROW:
        return None
    cells = (width + offsets) * len(b) + successors
    band = np.bincount(cells, -weights, (2 * width + 1) * len(b)).reshape(-1, len(b))
    band[width] += 1
    with BLAS.limit(limits=1):
        return np.asarray(solve_banded((width, width), band, b, overwrite_ab=True, check_finite=False))


class Systems:
    """Solves one chain after another, and drops each way that has proved too slow for an earlier one.

    No way suits all: the factors of a chain that mixes quickly are dense. Passes go on until only
    rounding is left, as telling ties from gains needs, or else to the given ``accuracy``.
    """

    def __init__(self, accuracy: float = 0.0) -> None:
        self.accuracy = accuracy
        self.ways = [_when_mixing, _by_distance, _by_factors]

    def solution(self, W: Any, leak: Array, b: Array, left: bool = False) -> Array:
        """(I − W)⁻¹b, or for b ≥ 0 with ``left``, b(I − W)⁻¹.

        ``W`` has no diagonal, and ``leak`` is 1 − ΣW by row, found without subtracting.
        """
        if len(b) <= FEW_STATES:
            return _by_elimination(W, leak, b, left)
        horizon = 1 / max(leak.min(), ROUNDING)
        system = _System(W, leak, b, left, horizon, self.accuracy)
        while self.ways:
            with contextlib.suppress(_Unsettled):
                inverse = self.ways[0](system)
                return inverse(b) if left or horizon <= LONGEST else _refined(inverse, W, leak, b)
            del self.ways[0]
        raise TooLong


class TooLong(InputError):
    """A chain ends, but so late that floats cannot give ``what``."""

    def __init__(self, what: str = "its value") -> None:
        super().__init__(what)

    def __str__(self) -> str:
        return f"a policy may go on so long that floats cannot give {self.args[0]}; use a smaller gamma"


class _Unsettled(Exception):
    """A way of solving is too slow for a chain, or too coarse."""


class _System(NamedTuple):
    """x = b + Wx, or if ``left`` x = b + xW, for a chain that lasts at most ``horizon`` steps on average."""

    W: Any
    leak: Array
    b: Array
    left: bool
    horizon: float
    accuracy: float

    def enough(self, x: Array) -> float:
        return small_change(x, self.horizon, self.accuracy, in_sum=self.left)

    def matrix(self) -> Any:
        """The M of x = b + Mx."""
        return csr_array(self.W.T) if self.left else self.W


def _by_elimination(W: Any, leak: Array, b: Array, left: bool) -> Array:
    factors, x = W.toarray(), b.copy()
    np.fill_diagonal(factors, leak)
    eliminate(factors)
    (substitute_left if left else substitute)(factors, x)
    if not (factors.diagonal().min(initial=1) > 1 / _HUGE and np.abs(x).max(initial=0) < _HUGE):
        raise TooLong
    return x


def _flowing(system: _System) -> tuple[Pass, Levelling]:
    chain, total, inflow = rows_of(system.W), system.b.sum(), np.zeros(len(system.b))

    def conserve(x: Array, *_: float) -> None:
        factor = total / np.einsum("s,s", x, system.leak)  # all that flows in must leak out
        x *= factor
        np.multiply(inflow, factor, out=inflow)

    return lambda x: flow_pass(chain, system.b, x, inflow), conserve


def _when_mixing(system: _System) -> Inverse:
    chain = rows_of(system.W)
    level_values = None if system.left else levelling(chain, system.horizon)

    def inverse(b: Array) -> Array:
        x = b.copy()
        if level_values is None:
            one_pass, level = _flowing(system)
            level(x, *one_pass(x))
        else:
            one_pass, level = value_pass(chain, b), level_values
        # What is small enough is known only once x has about its size.
        change = settle_quickly(one_pass, level, x, system.enough(x), _ROUGH)
        while change is not None and change > (enough := system.enough(x)):
            change = settle_quickly(one_pass, level, x, enough)
        if change is None:
            raise _Unsettled
        return x

    return inverse


def _by_distance(system: _System) -> Inverse:
    """With the states in order of their distance from the largest b: in a band, or else by passes."""
    M = system.matrix()
    order = by_distance(M, np.abs(system.b).argmax(axis=0, keepdims=True), whole=True)
    chain = rows_of(M[order][:, order])
    factoring = 300 + 5 * len(order) ** 0.5  # the passes that it costs to factor a grid

    def for_a_while(b: Array, x: Array, stretch: int) -> float:
        change, spent = np.inf, 0
        while change > system.enough(x) and spent < max(factoring, stretch):
            change, passes = settle(chain, b, x, system.enough(x), stretch)
            spent += passes
        return change

    def by_passes(b: Array) -> Array:
        x, before, stretch = b.copy(), np.inf, STRETCH
        while (change := for_a_while(b, x, stretch)) > system.enough(x):
            # Moves far along the order mean dense factors, so there any steady progress is worth more.
            reach = np.median(np.abs(entry_rows(chain[0]) - chain[1]))
            if reach < _WIDE * len(b) ** 0.5 or not change < before / 2:
                raise _Unsettled
            # Such a chain has a few slow modes, which each new start of the acceleration forgets.
            before, stretch = change, max(2 * stretch, int(factoring))
        return x

    def inverse(b: Array) -> Array:
        solution = np.empty(len(b))
        try:
            x = in_a_band(chain, b[order])
        except LinAlgError:  # singular in floats
            raise _Unsettled from None
        solution[order] = by_passes(b[order]) if x is None else x
        return solution

    return inverse


def _by_factors(system: _System) -> Inverse:
    W, S = system.matrix(), len(system.b)
    # Minimum degree gives the smaller factors, but at a hub it takes time quadratic in the states.
    neighbours = np.diff(W.indptr) + np.bincount(W.indices, minlength=S)
    ordering = "COLAMD" if neighbours.max() > _HUB * S**0.5 else "MMD_AT_PLUS_A"
    # The matrix is diagonally dominant, so it needs no pivoting, which would add entries. Merging unlike
    # columns into blocks, as SuperLU does unless ``relax`` is 1, can take hundreds of times as long.
    try:
        factors = splu((eye_array(S) - W).tocsc(), ordering, diag_pivot_thresh=0, relax=1, panel_size=1)
    except RuntimeError:  # singular in floats
        raise _Unsettled from None
    return cast(Inverse, factors.solve)


def _refined(inverse: Inverse, moves: Any, leak: Array, b: Array) -> Array:
    """The solution for long episodes, over which rounding adds up."""
    # Every episode ends, unless rounding has hidden its way out.
    if not np.allclose(inverse(leak), 1, atol=0.1):
        raise _Unsettled
    x, origins = inverse(b), entry_rows(moves.indptr)
    for _ in range(_REFINEMENTS):
        if not np.abs(x).max() < _HUGE:
            break
        # Written in differences, the residual keeps its digits.
        gains = np.bincount(origins, moves.data * (x[moves.indices] - x[origins]), len(b))
        correction = inverse(b + gains - leak * x)
        x += correction
        if np.abs(correction).max() <= ACCURACY * np.abs(x).max():
            return x
    raise _Unsettled
