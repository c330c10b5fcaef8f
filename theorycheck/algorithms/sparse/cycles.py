"""With γ = 1: where an episode goes on for ever, and whether its total reward is then finite.

It is finite just if, sooner or later, every step pays 0. Such steps are called *idle* here.
"""

from typing import Any

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components, shortest_path

from theorycheck.algorithms.sparse.systems import by_distance, entry_rows, rows_of
from theorycheck.errors import Endless
from theorycheck.kernels.sparse import keep_closed, predecessors
from theorycheck.mdp.sparse import SparseMDP
from theorycheck.validation import Array


def table_of(mdp: SparseMDP, policy: Array) -> Array:
    """The probabilities ``pi[s, a]`` of the actions ``policy[s]``."""
    return (policy[:, None] == np.arange(mdp.A)).astype(float)


def paying(mdp: SparseMDP, pi: Array) -> Array:
    """The states in which a policy may take a step that is not idle."""
    return np.asarray(((pi > 0) & (mdp.r != 0)).any(axis=1))


def chain_of(mdp: SparseMDP, pi: Array) -> Any:
    """P_π, for any weights ``pi[s, a]``."""
    pairs = np.flatnonzero(pi).astype(np.int32)  # older SciPy finds paths only with such indices
    return csr_array((pi.ravel()[pairs], (pairs // mdp.A, pairs)), (mdp.S, pi.size)) @ mdp.transitions


def recurrent(chain: Any) -> Array:
    """Which states the chain is sure to come back to."""
    count, labels = connected_components(chain, connection="strong")
    origins = np.repeat(labels, np.diff(chain.indptr))
    is_closed = np.ones(count, dtype=bool)
    is_closed[origins[origins != labels[chain.indices]]] = False
    return np.asarray(is_closed[labels])


def cycle_through(chain: Any, state: int) -> list[int]:
    """A shortest way from a state back to itself."""
    steps, previous = shortest_path(chain, indices=state, unweighted=True, return_predecessors=True)
    lasts = chain[:, [state]].nonzero()[0]
    cycle = [int(lasts[steps[lasts].argmin()])]
    while cycle[-1] != state:
        cycle.append(int(previous[cycle[-1]]))
    return cycle[::-1]


def earning(mdp: SparseMDP, pi: Array, chain: Any) -> Array:
    """The states from which a policy may yet be paid, given its moves. Refuses one that is paid for ever."""
    pays = paying(mdp, pi)
    if (paid := recurrent(chain) & pays).any():
        cause = "this policy's total reward from {} is infinite or undefined: its rewards never stop"
        raise Endless(cause, cycle_through(chain_of(mdp, pi), int(paid.argmax())))
    return np.sort(by_distance(chain, np.flatnonzero(pays)))


def lasting(mdp: SparseMDP, pairs: Array) -> Array:
    """Those of the ``pairs[s, a]`` after which a policy can keep to such pairs for ever."""
    kept = pairs.copy()
    keep_closed(*predecessors(rows_of(mdp.transitions), mdp.S), kept, np.arange(mdp.S, dtype=np.int32))
    return kept


def end_components(
    mdp: SparseMDP, pairs: Array, groups: Array | None = None, wanted: Array | None = None
) -> tuple[Array, Array]:
    """Those of the ``pairs[s, a]`` that a policy of such pairs can repeat for ever, and labels.

    States share a label if those pairs lead from each to the other. The states of one of the ``groups``
    count as one. The search gives up once no ``wanted`` pair is left.
    """
    groups = np.arange(mdp.S, dtype=np.int32) if groups is None else groups
    rows, count = mdp.transitions, int(groups.max()) + 1
    entries = entry_rows(rows.indptr)
    origins, targets = groups[entries // mdp.A], groups[rows.indices]
    sources = predecessors(rows_of(csr_array((rows.data, targets, rows.indptr), (pairs.size, count))), count)
    # A pair that only waits joins no states, and would keep `keep_closed` from striking out a whole chain.
    moving = np.bincount(entries, origins != targets, pairs.size).reshape(pairs.shape) > 0
    waiting, pairs = pairs & ~moving, pairs & moving
    while True:
        keep_closed(*sources, pairs, groups)
        kept = pairs.ravel()[entries]
        graph = csr_array((rows.data[kept], (origins[kept], targets[kept])), (count, count))
        graph.sum_duplicates()  # SciPy 1.13.0 leaves them, and its search then never ends
        _, labels = connected_components(graph, connection="strong")
        if not (leaving := kept & (labels[origins] != labels[targets])).any():
            return pairs | waiting, labels[groups]
        pairs.flat[entries[leaving]] = False
        if wanted is not None and not (wanted & (pairs | waiting)).any():
            pairs[:] = False


def finite_policy(mdp: SparseMDP, idle: Array) -> Array:
    """Actions with a finite total: the ``idle`` ones where there are any, and elsewhere a way to those."""
    order = by_distance(mdp.transitions, np.flatnonzero(idle.any(axis=1)))
    if len(order) < mdp.S:
        first = mdp.offered.argmax(axis=1)
        chain = mdp.transitions[np.arange(mdp.S) * mdp.A + first]
        paid = recurrent(chain) & (mdp.r[np.arange(mdp.S), first] != 0)
        paid[order] = False
        cause = "the total reward from {} is infinite or undefined under every policy: the rewards never stop"
        raise Endless(cause, cycle_through(chain, int(paid.argmax())))
    rank, rows = np.argsort(order), mdp.transitions
    pairs = entry_rows(rows.indptr)
    nearer = np.bincount(pairs, rows.data * (rank[rows.indices] < rank[pairs // mdp.A]), mdp.r.size)
    return np.where(idle.any(axis=1), idle.argmax(axis=1), nearer.reshape(mdp.r.shape).argmax(axis=1))


def refuse_paying_cycles(mdp: SparseMDP, best: Array) -> None:
    """Refuse a model whose ``best[s, a]`` actions can go on paying for ever, whatever they take back."""
    repeated, _ = end_components(mdp, best, wanted=mdp.r > 0)
    if (gaining := (repeated & (mdp.r > 0)).any(axis=1)).any():
        cause = (
            "the total reward from {} is infinite or undefined: a best policy can go on gaining for "
            "ever, and on average loses less in a step than 1e-11 of the values"
        )
        raise Endless(cause, cycle_through(chain_of(mdp, repeated.astype(float)), int(gaining.argmax())))
