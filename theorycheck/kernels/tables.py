"""Quick checks of policies and tables. They say only yes or no; the callers find the words."""

import math

from theorycheck.kernels.jit import kernel
from theorycheck.kernels.linear import maximise
from theorycheck.validation import Array

ROW_ERROR = 2.0**-50
"""How far from 1 a distribution may sum, for each entry: a few roundings, as normalising it leaves."""


@kernel
def one_hot(actions: Array, pi: Array) -> bool:
    """Put a 1 at each row's action in the zero table ``pi``. False if an action is out of range."""
    for s in range(len(actions)):
        if not 0 <= actions[s] < pi.shape[1]:
            return False
        pi[s, actions[s]] = 1.0
    return True


@kernel
def is_stochastic(pi: Array) -> bool:
    """Whether every row is a distribution, to rounding."""
    S, A = pi.shape
    for s in range(S):
        total = 0.0
        for a in range(A):
            if pi[s, a] < 0:
                return False
            total += pi[s, a]
        if not abs(total - 1) <= A * ROW_ERROR:
            return False
    return True


@kernel
def is_finite(Q: Array) -> bool:
    """Whether a table has no infinity and no NaN."""
    for s in range(Q.shape[0]):
        for a in range(Q.shape[1]):
            if not math.isfinite(Q[s, a]):
                return False
    return True


@kernel(allocates=False)
def finite_maxima(Q: Array, V: Array) -> bool:
    """`maximise` and `is_finite`, for the price of one call."""
    maximise(Q, V)
    return is_finite(Q)
