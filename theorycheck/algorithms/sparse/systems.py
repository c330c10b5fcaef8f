"""The equations x = b + Wx of a sparse chain W, whose rows sum to less than 1 in the long run."""

import contextlib
from collections.abc import Callable
from typing import Any, cast

import numpy as np
from scipy.linalg import solve_banded
from scipy.sparse import csr_array, diags_array
from scipy.sparse.linalg import LinearOperator, bicgstab, splu
from threadpoolctl import ThreadpoolController

from theorycheck.errors import InputError
from theorycheck.kernels.linear import eliminate, substitute, substitute_left
from theorycheck.kernels.sparse import Rows, chain_pass, predecessors, walk_back
from theorycheck.mdp.sparse import FEW_STATES
from theorycheck.validation import Array

ROUNDING = 8 * float(np.finfo(float).eps)
"""A smaller change than this share of the values may never come."""

ACCURACY = 1e-11
"""The error that passes leave, as a share of the largest value."""

LONGEST = ACCURACY / ROUNDING
"""The longest horizon over which rounding stays within that."""

Inverse = Callable[[Array], Array]

_PLAIN_PASSES = 12  # most of the error leaves in these; what stays is in a few slow modes
_SLOW = 0.8  # a pass that leaves more than this of the change is worth accelerating, at three times its cost
_KRYLOV_STEPS = 40
_REFINEMENTS = 20
_HUB = 10  # COLAMD sets aside a state with over this many times √S neighbours
_NARROW = 10  # a wider band takes more memory than the model, and more time than passes
_HUGE = 1e301  # above any discounted value; a chance below its inverse may have lost digits to underflow
_BLAS = ThreadpoolController()  # its threads cost more than they save on one dot product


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
    width = int(np.abs(offsets).max())
    if width > _NARROW:
        return None
    cells = (width + offsets) * len(b) + successors
    band = np.bincount(cells, -weights, (2 * width + 1) * len(b)).reshape(-1, len(b))
    band[width] += 1
    with _BLAS.limit(limits=1):
        return np.asarray(solve_banded((width, width), band, b, overwrite_ab=True, check_finite=False))


def settle(chain: Rows, b: Array, x: Array, enough: float) -> tuple[float, int]:
    """Move ``x`` towards the solution, with a limited effort to make a pass change it by under ``enough``.

    Returns the change in the last pass, and the number of passes.
    """
    change = np.inf
    for passes in range(1, 8 * _PLAIN_PASSES):
        before, change = change, chain_pass(chain, b, x, backward=False)[0]
        if change <= enough:
            break
        is_slow = change > _SLOW * before and change * min(change / before, 1) ** 20 > enough
        if passes >= _PLAIN_PASSES and is_slow:
            change, more = _accelerate(chain, b, x, enough)
            return change, passes + more
    return change, passes


def _both_ways(chain: Rows, b: Array, x: Array) -> Array:
    """``x`` after a pass in each direction. Where things only get worse, values travel against the order."""
    after = x.copy()
    chain_pass(chain, b, after, backward=True)
    chain_pass(chain, b, after, backward=False)
    return after


def _accelerate(chain: Rows, b: Array, x: Array, enough: float) -> tuple[float, int]:
    """Solve by BiCGSTAB for what the passes have yet to add. That can diverge, and is then thrown away."""
    zero, passes = np.zeros(len(x)), 3

    def lost_in_passes(error: Array) -> Array:
        nonlocal passes
        after, passes = _both_ways(chain, zero, error), passes + 2
        return np.subtract(error, after, out=after)

    step = _both_ways(chain, b, x) - x
    change = float(np.abs(step).max())
    if change <= enough:
        x += step
        return change, passes
    operator = LinearOperator((len(x), len(x)), lost_in_passes, dtype=float)
    with np.errstate(all="ignore"), _BLAS.limit(limits=1):
        guess = x + change * bicgstab(operator, step / change, rtol=enough / change, maxiter=_KRYLOV_STEPS)[0]
    if np.isfinite(guess).all() and (left := chain_pass(chain, b, guess, backward=False)[0]) < change:
        x[:] = guess
        return left, passes
    x += step
    return change, passes


class Systems:
    """Solves one chain after another. Once passes have proved too slow, it factors the later ones at once.

    Neither way suits all: the factors of a chain that mixes quickly are dense.
    """

    def __init__(self) -> None:
        self.by_passes = True

    def solution(self, W: Any, leak: Array, b: Array, left: bool = False) -> Array:
        """(I − W)⁻¹b, or b(I − W)⁻¹ if ``left``. ``leak`` is 1 − ΣW by row, found without subtracting."""
        if len(b) <= FEW_STATES:
            factors, x = W.toarray(), b.copy()
            np.fill_diagonal(factors, leak)
            eliminate(factors)
            (substitute_left if left else substitute)(factors, x)
            if not (factors.diagonal().min(initial=1) > 1 / _HUGE and np.abs(x).max(initial=0) < _HUGE):
                raise TooLong
            return x
        moves = csr_array(W - diags_array(W.diagonal()))
        leaving = leak + moves.sum(axis=1)
        flows = csr_array(moves.T) if left else moves

        def found(inverse: Inverse) -> Array:
            is_plain = left or leak.min() * LONGEST >= 1
            return inverse(b) if is_plain else _refined(inverse, moves, leak, b)

        if self.by_passes:
            with contextlib.suppress(_Unsettled):
                return found(_by_passes(flows, leaving, np.abs(b).argmax(axis=0, keepdims=True)))
            self.by_passes = False
        try:
            return found(_by_factors(flows, leaving))
        except _Unsettled:
            raise TooLong from None


class TooLong(InputError):
    """A chain ends, but floats cannot tell when."""

    def __str__(self) -> str:
        return "a policy goes on so long that floats cannot give its value; use a smaller gamma"


class _Unsettled(Exception):
    """A way of solving is too slow for a chain, or too coarse."""


def _by_passes(moves: Any, leaving: Array, goals: Array) -> Inverse:
    order = by_distance(moves, goals, whole=True)
    starts, successors, weights = map(np.array, rows_of(moves[order][:, order]))
    weights /= np.repeat(leaving[order], np.diff(starts))

    def inverse(b: Array) -> Array:
        scaled, solution, spent = (b / leaving)[order], np.empty(len(b)), 0
        x = scaled.copy()
        while spent < 300 + 5 * len(b) ** 0.5:  # about what it costs to factor a grid
            change, passes = settle((starts, successors, weights), scaled, x, ROUNDING * np.abs(x).max())
            if change <= ROUNDING * np.abs(x).max():
                solution[order] = x
                return solution
            spent += passes
        raise _Unsettled

    return inverse


def _by_factors(moves: Any, leaving: Array) -> Inverse:
    # Minimum degree gives the smaller factors, but at a hub it takes time quadratic in the states.
    neighbours = np.diff(moves.indptr) + np.bincount(moves.indices, minlength=len(leaving))
    ordering = "COLAMD" if neighbours.max() > _HUB * len(leaving) ** 0.5 else "MMD_AT_PLUS_A"
    try:
        # The matrix is diagonally dominant, so it needs no pivoting, which would add entries.
        factors = splu((diags_array(leaving) - moves).tocsc(), ordering, diag_pivot_thresh=0)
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
