"""What a log can teach about a known model: its coverage, its concentrability, and VI-LCB's answer."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy
from numpy.typing import ArrayLike

from theorycheck.algorithms.offline import Pessimistic, vi_lcb
from theorycheck.algorithms.planning import evaluate, occupancy, solve
from theorycheck.algorithms.sparse.passes import ACCURACY, LONGEST
from theorycheck.algorithms.sparse.scales import scale_of
from theorycheck.algorithms.tables import as_discounted
from theorycheck.errors import InputError
from theorycheck.mdp.model import MDP
from theorycheck.mdp.named import NamedModel
from theorycheck.mdp.sparse import SparseMDP, count_rows, pair_laws, transitions_of
from theorycheck.validation import Array, as_distributions

NEEDS_A_DISCOUNT = "the analysis of a log needs a gamma below 1, as VI-LCB's penalty grows with 1/(1−γ)"


@dataclass(frozen=True)
class PessimisticPlan:
    """VI-LCB's policy for one ``c_b``, with its values in the units of the model, by state and at the start.

    It is not ``informative`` if the penalty pushes the estimate at the start to the least possible value.
    """

    c_b: float
    informative: bool
    below_truth: bool
    policy: tuple[str, ...]
    pessimistic_values: tuple[float, ...]
    true_values: tuple[float, ...]
    pessimistic_value: float
    true_value: float


@dataclass(frozen=True)
class Coverage:
    """A log against its model. `dataclasses.asdict` of it is plain JSON.

    States that are terminal or unreachable need no data, so their pairs are not counted. A concentrability of
    ``None`` is infinite: the optimal policy uses the pairs in ``missing``, which the log never visits.
    """

    states: tuple[str, ...]
    transitions: int
    impossible_transitions: int
    pairs: int
    visited_pairs: int
    least_visits: int
    concentrability: float | None
    clipped_concentrability: float | None
    missing: tuple[tuple[str, str], ...]
    optimal_value: float
    reward_range: tuple[float, float]
    delta: float
    plans: tuple[PessimisticPlan, ...]
    notes: tuple[str, ...]


def coverage(
    model: MDP | NamedModel,
    counts: ArrayLike,
    *,
    rho: ArrayLike | None = None,
    delta: float = 0.1,
    c_b: float | Sequence[float] = (144.0, 1.0),
) -> Coverage:
    """Judge a log against a known model: the pairs it visits, its C* (Definition 5.1), and VI-LCB's policy.

    Among tied optimal actions, C* is measured for the one that the log takes most often.

    Args:
        model: A discounted model, or the result of `read_model`.
        counts: The log, as `load_log` returns it.
        rho: The law ``[s]`` of the first state. It defaults to the model's start, or else is uniform on the
            states that are not terminal.
        delta: The failure probability δ in `lcb_penalty`.
        c_b: The constant of `lcb_penalty`, or several. 144 is the published one.

    Returns:
        A `Coverage`, whose ``plans`` hold one plan for each ``c_b``.
    """
    mdp = model.mdp if isinstance(model, NamedModel) else model
    if not isinstance(mdp, SparseMDP):
        as_discounted(mdp)
    elif mdp.gamma == 1:
        raise InputError(NEEDS_A_DISCOUNT)
    named = model if isinstance(model, NamedModel) else NamedModel.numbered(mdp)
    terminal, table = named.terminal, count_rows(counts, mdp.S, mdp.A)
    if rho is None:
        spread = ~terminal | terminal.all()
        rho = spread / spread.sum() if named.start is None else named.start
    start = as_distributions(rho, "rho", (mdp.S,))
    lo, hi = reward_range(float(mdp.r.min()), float(mdp.r.max()))
    plans = tuple(_plan(named, table, start, lo, hi, delta, c) for c in np.ravel(c_b).tolist())

    visits = table.sum(axis=1).reshape(mdp.r.shape)
    moves = transitions_of(mdp).tocoo()
    needed = mdp.offered & (_reachable(moves, start, mdp.offered) & ~terminal)[:, None]
    best = solve(mdp)
    tied = best.Q.max(axis=1, keepdims=True) - best.Q <= _doubt(mdp, best.V)[:, None]
    policy = np.where(tied, visits, -1).argmax(axis=1)
    d = np.where(needed, occupancy(mdp, policy, start), 0.0)
    # Far from the start the occupancy is too small to compute, so the moves say where it is positive.
    taken = policy[:, None] == np.arange(mdp.A)
    reached = _reachable(moves, start, taken & (mdp.gamma > 0))
    missing = np.argwhere(needed & taken & reached[:, None] & (visits == 0))

    def largest_ratio(mass: Array) -> float | None:
        return None if len(missing) else float((mass * visits.sum() / np.maximum(visits, 1)).max())

    seen = table.tocoo()
    impossible = int(seen.data[pair_laws(mdp)[seen.row, seen.col] == 0].sum())
    notes = []
    if (lo, hi) != (0, 1):
        notes.append(
            f"VI-LCB ran on rewards rescaled from [{lo:g}, {hi:g}] to [0, 1]; values are mapped back"
        )
    if impossible:
        notes.append(f"{impossible:,} logged transitions have probability 0 in the model")
    if mdp.gamma < 0.5:
        notes.append("the guarantees of VI-LCB assume gamma ≥ 1/2")
    return Coverage(
        states=named.states,
        transitions=int(visits.sum()),
        impossible_transitions=impossible,
        pairs=int(needed.sum()),
        visited_pairs=int((visits[needed] > 0).sum()),
        least_visits=int(visits[needed].min(initial=visits.max())),
        concentrability=largest_ratio(d),
        clipped_concentrability=largest_ratio(np.minimum(d, 1 / mdp.S)),
        missing=tuple((named.states[s], named.actions[a]) for s, a in missing),
        optimal_value=float(start @ best.V),
        reward_range=(lo, hi),
        delta=float(delta),
        plans=plans,
        notes=tuple(notes),
    )


def _doubt(mdp: MDP, V: Array) -> Array:
    """By state, how far apart the solver may leave two values that are equal."""
    is_swept = isinstance(mdp, SparseMDP) and mdp.h <= LONGEST  # other values are right to their last digits
    share = 4 * ACCURACY if is_swept else 1e-13
    return np.asarray(share * np.maximum(np.abs(V), scale_of(mdp, V)))


def _reachable(moves: Any, start: Array, pairs: Array) -> Array:
    """Which states can be met by taking only the ``pairs[s, a]``. ``moves`` has a row for each pair."""
    (S, A), kept = pairs.shape, pairs.ravel()[moves.row]
    edges = scipy.sparse.csr_array((moves.data[kept], (moves.row[kept] // A, moves.col[kept])), (S, S))
    starts = np.flatnonzero(start)
    steps = scipy.sparse.csgraph.dijkstra(edges, indices=starts, unweighted=True, min_only=True)
    return np.asarray(np.isfinite(steps))


def reward_range(least: float, most: float) -> tuple[float, float]:
    """The range that is mapped onto VI-LCB's [0, 1]. It holds 0, which an ended episode pays."""
    return (0.0, 1.0) if least >= 0 and most <= 1 else (min(least, 0.0), max(most, 0.0))


def lower_values(
    counts: Any,
    r: Array,
    gamma: float,
    offered: Array,
    terminal: Array,
    rewards: tuple[float, float],
    delta: float,
    c_b: float,
) -> tuple[Pessimistic, Array]:
    """VI-LCB on sparse counts and rewards in the range ``rewards``, and its values in their units."""
    lo, hi = rewards
    if lo < 0:
        # A log stops at a terminal state, where VI-LCB would then assume the worst reward for ever.
        # Its self-loop is certain, so it is credited with more visits than all other pairs together.
        s = np.flatnonzero(terminal)
        loops = s * r.shape[1] + offered[s].argmax(axis=1), s
        counts = counts + scipy.sparse.csr_array((np.full(len(s), 100.0 * counts.sum()), loops), counts.shape)
    fit = vi_lcb(counts, (r - lo) / (hi - lo), gamma, delta=delta, c_b=c_b, allowed=offered)
    return fit, np.where(terminal, 0, lo / (1 - gamma) + (hi - lo) * fit.V)


def _plan(
    model: NamedModel, counts: Any, start: Array, lo: float, hi: float, delta: float, c_b: float
) -> PessimisticPlan:
    mdp, terminal = model.mdp, model.terminal
    fit, low = lower_values(counts, mdp.r, mdp.gamma, mdp.offered, terminal, (lo, hi), delta, c_b)
    true = evaluate(mdp, fit.policy).V
    return PessimisticPlan(
        c_b=float(c_b),
        informative=bool((fit.V[~terminal & (start > 0)] > 0).any()),
        below_truth=bool((low <= true + _doubt(mdp, true) + 1e-12 * (hi - lo) * mdp.h).all()),
        policy=tuple(model.actions[a] for a in fit.policy),
        pessimistic_values=tuple(low.tolist()),
        true_values=tuple(true.tolist()),
        pessimistic_value=float(start @ low),
        true_value=float(start @ true),
    )
