"""What a value's error is measured against, so that one huge penalty does not drown the other rewards.

The solvers leave an error that is a share of the largest value. Where that hides a reward, they run again on
the residual, from which the large values have dropped out.
"""

from typing import Any

import numpy as np

from theorycheck.algorithms.sparse.passes import ACCURACY, ROUNDING
from theorycheck.mdp.model import MDP
from theorycheck.mdp.sparse import SparseMDP
from theorycheck.validation import Array

TIE = 16 * ROUNDING
"""A smaller share of the terms of a sum may be rounding."""

PROGRESS = 1e-3
"""A correction that is not within this share of the one before is noise."""

MARGIN = 1e-4
"""With γ = 1, the share of a value that rounding must be known to stay under. It allows about 10⁹ moves."""

_SPREAD = 1e4  # values up to this far apart share one scale, which leaves the smaller ones seven digits


def scale_of(mdp: MDP, V: Array) -> float:
    """The largest value, or less if a reward and its state's value are both far below that."""
    sizes = np.abs(V)
    largest = float(sizes.max())
    if _SPREAD * sizes.min() >= largest:
        return largest
    paid = np.flatnonzero(mdp.r != 0)
    least = (np.abs(mdp.r.ravel()[paid]) + sizes[paid // mdp.A]).min(initial=largest)
    return min(largest, _SPREAD * float(least))


def own_scales(mdp: SparseMDP, V: Array) -> Array:
    """Each state's value, or if that is more, the least `term_sizes` of any pair that is paid."""
    paid = term_sizes(mdp, V)[mdp.r != 0]
    return np.asarray(np.maximum(np.abs(V), paid.min() if paid.size else 0))


def term_sizes(mdp: SparseMDP, V: Array) -> Array:
    """|r| + γP|V|, by pair."""
    return np.asarray(np.abs(mdp.r) + mdp.gamma * (mdp.transitions @ np.abs(V)).reshape(mdp.r.shape))


def residual(mdp: SparseMDP, chain: Any, r: Array, V: Array) -> Array:
    """r + γ·chain·V − V, with 0 where that is negligible beside the state's own terms."""
    missed = r + mdp.gamma * (chain @ V) - V
    share = max(ACCURACY / mdp.h, TIE) + ROUNDING * np.diff(chain.indptr)
    return np.where(np.abs(missed) > share * (np.abs(r) + chain @ np.abs(V)), missed, 0)
