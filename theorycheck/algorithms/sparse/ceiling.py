"""With γ = 1: an upper bound on the best total, which holds however long a better policy would last.

A gain below rounding is hidden in each step, and a policy that lingers adds such gains up. So the model is
made kinder in two ways. Moving about a *plateau*, a set of states of one value that lead to each other,
costs nothing and takes no time. Every other move earns a bonus, above what rounding can hide.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array, vstack
from scipy.sparse.csgraph import connected_components

from theorycheck.algorithms.sparse.cycles import chain_of, earning, end_components, table_of
from theorycheck.algorithms.sparse.passes import ACCURACY
from theorycheck.algorithms.sparse.planning import q_values
from theorycheck.algorithms.sparse.scales import TIE, scale_of, term_sizes
from theorycheck.algorithms.sparse.systems import Systems, by_distance, entry_rows
from theorycheck.mdp.sparse import SparseMDP
from theorycheck.validation import Array

MARGIN = 1e-4
"""The share of the values that hidden gains must be known to stay under. It allows about 10⁹ moves."""


class _Exits(NamedTuple):
    """The ways to leave a plateau, each repeated until it does. One without ``moves`` ends the episode."""

    origins: Array
    moves: Any
    gains: Array  # over the values of the plateaus
    bonus: Array


def is_near_the_ceiling(mdp: SparseMDP, V: Array, policy: Array, tied: Array) -> bool:
    """Whether no policy can earn more than V, the total of the given one, by over the `MARGIN`."""
    scale, pi = scale_of(mdp, V), table_of(mdp, policy)
    going, size = earning(mdp, pi, chain_of(mdp, pi)), np.maximum(np.abs(V), scale)
    if _costs_bound_it(mdp, V, going, scale):
        return True
    ceiling, plateau = V + MARGIN * size, _plateaus(mdp, V, tied, ACCURACY * size)
    height, room = np.full(plateau.max() + 1, -np.inf), np.full(plateau.max() + 1, np.inf)
    np.maximum.at(height, plateau, V)
    np.minimum.at(room, plateau, ceiling - height[plateau])

    pairs = np.flatnonzero(q_values(mdp, ceiling) >= V[:, None])  # no other can gain below the ceiling
    origins, r = plateau[pairs // mdp.A], mdp.r.ravel()[pairs]
    moves = _to_other_plateaus(mdp.transitions[pairs], origins, plateau)
    leaves = np.diff(moves.indptr) > 0
    if (r[~leaves] > 0).any():
        return False
    over = np.unique(np.delete(plateau, going))
    return _stays_within(_exits(origins[leaves], moves[leaves], r[leaves], over, height, scale), room)


def _costs_bound_it(mdp: SparseMDP, V: Array, going: Array, scale: float) -> bool:
    """A short cut for where each step has a cost: V, drawn a little towards a level above it, is a bound."""
    bound = V.copy()
    bound[going] += MARGIN / 3 * (2 * np.clip(V.max(), 0, scale) - V[going])
    return bool((q_values(mdp, bound) + TIE * term_sizes(mdp, bound) <= bound[:, None]).all())


def _plateaus(mdp: SparseMDP, V: Array, tied: Array, width: Array) -> Array:
    """A label for each state. Any labels give a bound, and these keep it tight."""
    chain = chain_of(mdp, tied.astype(float))
    origins = entry_rows(chain.indptr)
    chain.data[np.abs(V[chain.indices] - V[origins]) > width[origins]] = 0
    chain.eliminate_zeros()
    following = _rings(connected_components(chain, connection="strong")[1])

    # A way round that is all but free would earn the bonus for ever, so it must lie within one plateau.
    # To find these ways, each state gets one more action, which goes round the ring of its equals.
    states = np.arange(mdp.S, dtype=np.int32)
    round_the_ring = csr_array((np.ones(mdp.S), (states, following)), (mdp.S, mdp.S))
    by_state = np.c_[np.arange(mdp.r.size).reshape(mdp.r.shape), mdp.r.size + states].ravel()
    rows = vstack([mdp.transitions, round_the_ring], format="csr")[by_state]
    is_free = np.c_[mdp.offered & (np.abs(mdp.r) <= width[:, None]), following != states]
    return end_components(rows, is_free)[1]


def _rings(labels: Array) -> Array:
    """For each state the next with the same label, and for the last of them the first."""
    order = np.argsort(labels, kind="stable").astype(np.int32)
    is_last = np.diff(labels[order], append=-1) != 0
    following = np.empty_like(order)
    following[order] = np.roll(order, -1)
    following[order[is_last]] = order[np.roll(is_last, 1)]
    return following


def _to_other_plateaus(rows: Any, origins: Array, plateau: Array) -> Any:
    targets = plateau[rows.indices]
    chances = np.where(targets == origins[entry_rows(rows.indptr)], 0, rows.data)
    moves = csr_array((chances, targets, rows.indptr), (len(origins), plateau.max() + 1))
    moves.sum_duplicates()
    moves.eliminate_zeros()
    return moves


def _exits(origins: Array, moves: Any, r: Array, over: Array, height: Array, scale: float) -> _Exits:
    """The given moves, and then a way to stop on each plateau where the episode may be ``over``."""
    rows, leaving = entry_rows(moves.indptr), moves.sum(axis=1)
    moves.data /= leaving[rows]
    rises = np.bincount(rows, moves.data * (height[moves.indices] - height[origins[rows]]), len(r))
    sizes = np.r_[np.abs(r) / leaving + moves @ np.abs(height), np.abs(height[over])]
    return _Exits(
        np.r_[origins, over],
        vstack([moves, csr_array((len(over), len(height)))], format="csr"),
        np.r_[r / leaving + rises, -height[over]],
        TIE * np.maximum(sizes, scale),
    )


def _best(exits: _Exits, merit: Array) -> Array:
    """The exit of most merit from each plateau."""
    most, chosen = np.full(exits.moves.shape[1], -np.inf), np.empty(exits.moves.shape[1], np.int64)
    np.maximum.at(most, exits.origins, merit)
    best = np.flatnonzero(merit == most[exits.origins])
    chosen[exits.origins[best]] = best
    return chosen


def _stays_within(exits: _Exits, room: Array) -> bool:
    """Policy iteration on the gains. It ends when no exit adds half its bonus, so none truly gains."""
    systems, stops = Systems(), np.diff(exits.moves.indptr) == 0
    chosen = _best(exits, exits.gains)
    while True:
        chain = exits.moves[chosen]
        if len(by_distance(chain, np.flatnonzero(stops[chosen]))) < len(chosen):  # it never ends
            return False
        extra = systems.solution(chain, stops[chosen].astype(float), (exits.gains + exits.bonus)[chosen])
        if (extra > room).any():
            return False
        lead = exits.gains + exits.bonus / 2 + exits.moves @ extra - extra[exits.origins]
        best = _best(exits, lead)
        if not (gaining := lead[best] > 0).any():
            return True
        if (best == chosen)[gaining].any():  # the solution is too coarse to tell
            return False
        chosen = np.where(gaining, best, chosen)
