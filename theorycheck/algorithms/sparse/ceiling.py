"""With γ = 1: an upper bound on the best total, which holds however long a better policy would last.

A gain below rounding is hidden in each step, and a policy that lingers adds such gains up. So the model is
made kinder in two ways. Moving about a *plateau*, a set of states of one value that lead to each other,
costs nothing and takes no time. Every other move earns a bonus, above what rounding can hide.

Any U that no backup raises is such a bound, if it is at least 0 wherever a policy can idle for ever. The V
that is given must be so, and U lies no lower than that, but for the margin.
"""

import contextlib
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array, vstack
from scipy.sparse.csgraph import connected_components

from theorycheck.algorithms.sparse.cycles import chain_of, earning, end_components, table_of
from theorycheck.algorithms.sparse.passes import ACCURACY
from theorycheck.algorithms.sparse.planning import q_values
from theorycheck.algorithms.sparse.scales import MARGIN, TIE, own_scales, term_sizes
from theorycheck.algorithms.sparse.systems import Systems, TooLong, by_distance, entry_rows
from theorycheck.mdp.sparse import SparseMDP
from theorycheck.validation import Array

_RUINOUS = -1e305  # below any value; a worse exit counts as this, so that sums stay finite


class _Exits(NamedTuple):
    """The ways to leave a plateau, each repeated until it does. One without ``moves`` ends the episode."""

    origins: Array
    moves: Any
    gains: Array  # over the heights of the plateaus
    bonus: Array


def is_near_the_ceiling(mdp: SparseMDP, V: Array, policy: Array, tied: Array) -> bool:
    """Whether the best total is within the `MARGIN` of V, which is that of the given policy."""
    pi, size = table_of(mdp, policy), own_scales(mdp, V)
    going = earning(mdp, pi, chain_of(mdp, pi))
    if _costs_bound_it(mdp, V, going, size):
        return True
    for plateau in _plateaus(mdp, V, tied, size):
        with contextlib.suppress(TooLong), np.errstate(over="ignore"):
            if _plateaus_bound_it(mdp, V, going, size, plateau):
                return True
    return False


def _costs_bound_it(mdp: SparseMDP, V: Array, going: Array, size: Array) -> bool:
    """A short cut for where each step has a cost. V is drawn a little towards twice the greatest prize.

    That gives each step a slack in proportion to its cost. An idle cycle has none, and passes only at 0.
    """
    bound, way = V.copy(), 2 * max(V.max(), 0) - V[going]
    share = (size[going][way > 0] / way[way > 0]).min(initial=1)
    bound[going] += MARGIN * share * way
    return bool((q_values(mdp, bound) + TIE * term_sizes(mdp, bound) <= bound[:, None]).all())


def _plateaus(mdp: SparseMDP, V: Array, tied: Array, size: Array) -> Iterator[Array]:
    """Labels for the states. Any labels give a bound, and none give a tight one for every model.

    Plateaus cut short the lingering on a frozen lake. But they save a gambler with little left from ruin, so
    narrower ones follow, and then none. The last are wider, for values that large penalties have blurred.
    A free cycle always lies within a plateau, or it would earn the bonus for ever.
    """
    is_free = mdp.offered & (np.abs(mdp.r) <= ACCURACY * size[:, None])
    moves = chain_of(mdp, tied.astype(float))
    origins = entry_rows(moves.indptr)
    for width in (ACCURACY * size, ACCURACY * np.abs(V), np.full(mdp.S, -np.inf), MARGIN**2 * size):
        chain = moves.copy()
        chain.data[np.abs(V[chain.indices] - V[origins]) > width[origins]] = 0
        chain.eliminate_zeros()
        yield end_components(mdp, is_free, connected_components(chain, connection="strong")[1])[1]


def _plateaus_bound_it(mdp: SparseMDP, V: Array, going: Array, size: Array, plateau: Array) -> bool:
    """Whether the best total of the kinder model is within the margin of V."""
    low, high, height = V - MARGIN * size, V + MARGIN * size, np.full(plateau.max() + 1, -np.inf)
    np.maximum.at(height, plateau, V)
    pairs = np.flatnonzero(q_values(mdp, high) >= low[:, None])  # no other can raise a U between the two
    origins, r = plateau[pairs // mdp.A], mdp.r.ravel()[pairs]
    moves = _to_other_plateaus(mdp.transitions[pairs], origins, plateau)
    leaves = np.diff(moves.indptr) > 0
    if (r[~leaves] > 0).any():
        return False
    over = np.unique(np.delete(plateau, going))
    exits = _exits(origins[leaves], moves[leaves], r[leaves], over, height, size.min())
    for extra, is_best in _iterations(exits):
        U = (height + extra)[plateau]
        if not (high >= U).all():
            break
        if is_best:
            return bool((low <= U).all())
    return False


def _to_other_plateaus(rows: Any, origins: Array, plateau: Array) -> Any:
    targets = plateau[rows.indices]
    chances = np.where(targets == origins[entry_rows(rows.indptr)], 0, rows.data)
    moves = csr_array((chances, targets, rows.indptr), (len(origins), plateau.max() + 1))
    moves.sum_duplicates()
    moves.eliminate_zeros()
    return moves


def _exits(origins: Array, moves: Any, r: Array, over: Array, height: Array, least: float) -> _Exits:
    """The given moves, and then a way to stop on each plateau where the episode may be ``over``."""
    rows, leaving = entry_rows(moves.indptr), moves.sum(axis=1)
    jumps = csr_array((moves.data / leaving[rows], moves.indices, moves.indptr), moves.shape)
    paid = np.maximum(r / leaving, _RUINOUS)
    rises = np.bincount(rows, jumps.data * (height[jumps.indices] - height[origins[rows]]), len(r))
    sizes = np.r_[np.abs(paid) + jumps @ np.abs(height), np.abs(height[over])]
    return _Exits(
        np.r_[origins, over],
        vstack([jumps, csr_array((len(over), len(height)))], format="csr"),
        np.r_[paid + rises, -height[over]],
        TIE * np.maximum(sizes, least),
    )


def _iterations(exits: _Exits) -> Iterator[tuple[Array, bool]]:
    """Policy iteration: each policy's total of gains and bonuses, and whether no exit can add to that.

    It breaks off if a policy gains without limit, or if its total is too coarse to improve on.
    """
    systems, stops, rewards = Systems(), np.diff(exits.moves.indptr) == 0, exits.gains + exits.bonus
    if not np.isfinite(rewards).all():
        return
    chosen = _best(exits, exits.gains)
    while len(by_distance(chain := exits.moves[chosen], np.flatnonzero(stops[chosen]))) == len(chosen):
        extra = systems.solution(chain, stops[chosen].astype(float), rewards[chosen])
        # Half the bonus covers the rounding of a gain, and half that of this sum.
        lead = exits.gains + exits.bonus / 2 + exits.moves @ extra - extra[exits.origins]
        yield extra, bool((lead <= 0).all())
        best = _best(exits, lead)
        if not (lead[chosen] <= 0).all():
            return
        chosen = np.where(lead[best] > 0, best, chosen)


def _best(exits: _Exits, merit: Array) -> Array:
    """The exit of most merit from each plateau."""
    most, chosen = np.full(exits.moves.shape[1], -np.inf), np.zeros(exits.moves.shape[1], np.int64)
    np.maximum.at(most, exits.origins, merit)
    best = np.flatnonzero(merit == most[exits.origins])
    chosen[exits.origins[best]] = best
    return chosen
