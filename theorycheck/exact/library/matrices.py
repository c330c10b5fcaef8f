"""Exact arrays as flint's matrices, and stacks of them."""

from collections.abc import Callable
from typing import Any

import numpy as np
from flint import arb, arb_mat, fmpq_mat

from theorycheck.errors import Undecided
from theorycheck.exact.library.entries import filled, finite, objects, only
from theorycheck.exact.state import this_replay


def is_rational(a: Any) -> bool:
    """Never in a blurred replay: floats round as they eliminate, even between whole numbers."""
    return not this_replay.blurred and all(x.is_rational for x in a.flat)


def balls(a: Any) -> Any:
    return arb_mat(*a.shape, [arb(x.value) for x in a.flat])


def rationals(a: Any) -> Any:
    return fmpq_mat(*a.shape, [x.value for x in a.flat])


def square(a: Any) -> Any:
    """``a`` as an exact square matrix, or a stack of them."""
    a = finite(a)
    if a.ndim < 2 or a.shape[-1] != a.shape[-2]:
        raise np.linalg.LinAlgError("the last two axes of the array must be square")
    return a


def mirrored(a: Any, lower: bool) -> Any:
    """The symmetric matrix that LAPACK reads from one triangle of ``a``."""
    a, below = objects(square(a)), np.tri(np.shape(a)[-1], dtype=bool)
    return finite(np.where(below if lower else below.T, a, a.swapaxes(-1, -2)))


def stacked(function: Callable[..., Any], *arrays: Any) -> Any:
    """A function of matrices, applied along the leading axes of broadcast stacks."""
    only(all(a.ndim >= 2 and a.size for a in arrays), "linear algebra on a vector or an empty matrix")
    stack = np.broadcast_shapes(*(a.shape[:-2] for a in arrays))
    wide = [np.broadcast_to(objects(a), stack + a.shape[-2:]) for a in arrays]
    results = [objects(function(*(finite(a[i]) for a in wide))) for i in np.ndindex(stack)]
    return filled([x for result in results for x in result.flat], stack + results[0].shape)


def solved(a: Any, b: Any) -> Any:
    """a⁻¹b for two matrices."""
    convert = rationals if is_rational(a) and is_rational(b) else balls
    try:
        return filled(convert(a).solve(convert(b)).entries(), b.shape)
    except ZeroDivisionError:
        raise Undecided("a matrix is singular, or too nearly so to invert") from None
