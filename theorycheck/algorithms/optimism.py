"""The parts of an optimistic learner, on fixed counts: the estimate, the bonus and the backup.

They run the kernels that `theorycheck.algorithms.online` runs in every episode, and they replay exactly.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from theorycheck.algorithms.planning import Solution
from theorycheck.equations import defined_by
from theorycheck.errors import InputError
from theorycheck.exact.markers import first_best
from theorycheck.kernels.optimism import Rule, Tables, backup, bonuses, due, estimate_all
from theorycheck.kernels.simd import padded
from theorycheck.mdp.model import FiniteHorizonMDP
from theorycheck.validation import Array, as_array, as_count, as_real, floats


def lecture_rule(H: int, alpha: float = 1.0, *, cap: bool = False, unvisited: float | None = None) -> Rule:
    """The bonus H√(α/N) of Dean's Lecture 22. Q is ``unvisited`` where N = 0: H·max{1, √α} by default."""
    H, alpha = as_count(H, "H", 1), as_real(alpha, "alpha", 0, 1e100)
    first = (
        H * max(1.0, math.sqrt(alpha))
        if unvisited is None
        else as_real(unvisited, "unvisited", -1e100, 1e100)
    )
    return Rule(min(first, float(H)) if cap else first, hoeffding=H * math.sqrt(alpha), capped=bool(cap))


def ucbvi_rule(
    S: int, A: int, H: int, episodes: int, *, bonus: str = "bernstein", delta: float = 0.1, scale: float = 1.0
) -> Rule:
    """The "hoeffding" or "bernstein" bonus that `theorycheck.ucbvi` states, times ``scale``."""
    S, A, H, K, delta = _sizes(S, A, H, episodes, delta)
    L, scale = math.log(5.0 * S * A * H * K / delta), as_real(scale, "scale", 0, 1e50)
    if bonus == "hoeffding":
        return Rule(float(H), hoeffding=scale * 7 * H * L, decreasing=True)
    if bonus != "bernstein":
        raise InputError(f"bonus must be 'hoeffding' or 'bernstein', not {bonus!r}")
    return Rule(
        float(H),
        linear=scale * 14 * H * L / 3,
        bernstein=scale * math.sqrt(8 * L),
        lookahead=8 * scale**2,
        settle=(100 * L * S) ** 2 * H**3 * A,
        decreasing=True,
    )


def mvp_rule(
    S: int, A: int, H: int, episodes: int, *, delta: float = 0.1, c1: float = 460 / 9, c3: float = 544 / 9
) -> Rule:
    """The bonus of MVP (Zhang, Chen, Lee and Du, Algorithm 1): c₁√(Var_P̂(V)·L/n) + c₃HL/n.

    L = log(200·SAH²K²/δ). The paper's c₂ term, for noisy rewards, is zero here.
    """
    S, A, H, K, delta = _sizes(S, A, H, episodes, delta)
    L = math.log(200.0 * S * A * H**2 * K**2 / delta)
    c1, c3 = as_real(c1, "c1", 0, 1e50), as_real(c3, "c3", 0, 1e50)
    return Rule(float(H), linear=c3 * H * L, bernstein=c1 * math.sqrt(L), doubling=True)


def safe_alpha(S: int, A: int, H: int, episodes: int, delta: float = 0.1) -> float:
    """An α for which `ucb_vi` is optimistic in all of K episodes with probability 1−δ: ½·log(SAH²K/δ).

    It is Hoeffding's inequality, with a union over the pairs, the H functions V*_t and the counts up to HK.

    Args:
        S, A: The numbers of states and actions.
        H: The horizon.
        episodes: The number K of episodes.
        delta: The failure probability δ in (0, 1).
    """
    S, A, H, K, delta = _sizes(S, A, H, episodes, delta)
    return math.log(S * A * H * H * K / delta) / 2


def doubling_visits(n: int) -> list[int]:
    """The visits, among a pair's first ``n``, at which `mvp` estimates it afresh."""
    return [visit for visit in range(1, as_count(n, "n") + 1) if due(visit)]


def exploration_bonus(rule: Rule, n: ArrayLike, variance: ArrayLike = 0.0, ahead: ArrayLike = 0.0) -> Array:
    """A rule's bonus after ``n`` samples (0 counts as 1), given Var_P̂(V) and, for Bernstein UCBVI, P̂W."""
    n = _as_counts(n, "n")
    terms = np.zeros((3, padded(n.size)))
    for row, name, term in [(0, "variance", variance), (1, "ahead", ahead)]:
        term = as_array(np.atleast_1d(term), name)
        if term.shape not in ((1,), n.shape) or np.any(term < 0):
            raise InputError(f"{name} must be a number or have the shape of n, and must not be negative")
        terms[row, : n.size] = term.ravel()
    bonuses(rule, np.maximum(n.ravel(), 1), terms[0], terms[1], terms[2])
    return terms[2, : n.size].reshape(n.shape)


def _any_counts(let: Any, counts: Any) -> Any:
    counts = let.whole(counts)
    let.require(counts >= 0, "counts in range")
    return let.reals(counts)


def _frequencies(let: Any, counts: Any) -> Any:
    N = let.filled(_any_counts(let, counts), "counts")
    if N.ndim not in (3, 4) or N.axes[-3] != N.axes[-1]:
        let.refuse("counts of this shape")
    return N / let.maximum(N.sum(-1, keepdims=True), 1)


@defined_by(_frequencies)
def ucb_vi_estimate(counts: ArrayLike) -> Array:
    """The estimate of UCB-VI: P̂(s′|s, a) = N(s, a, s′)/N(s, a).

    Args:
        counts: N as ``[s, a, s']``, or ``[t, s, a, s']`` for each step.

    Returns:
        P̂ in the shape of ``counts``, with a row of zeros where N(s, a) = 0.
    """
    counts = _as_counts(counts, "counts")
    stages = _staged(counts, "counts")
    steps, S, A, _ = stages.shape
    P = np.zeros((steps, A, S, S))
    estimate_all(P, stages, stages.sum(axis=-1))
    return P.transpose(0, 3, 1, 2).copy().reshape(counts.shape)


def _width(let: Any, visits: Any, H: Any, alpha: Any = 1) -> Any:
    N = let.maximum(_any_counts(let, visits), 1)
    return let.count(H, "H", 1) * let.sqrt(let.real(alpha, "alpha", 0)) / let.sqrt(N)


@defined_by(_width)
def ucb_vi_bonus(visits: ArrayLike, H: int, alpha: float = 1.0) -> Array:
    """The bonus of UCB-VI: b = H√(α/N).

    Args:
        visits: The counts N(s, a), in any shape. A count of 0 is read as 1.
        H: The horizon.
        alpha: The bonus's α ≥ 0. `safe_alpha` gives one that guarantees optimism.

    Returns:
        b in the shape of ``visits``.

    Example:
        Four times the visits halve the bonus.

        >>> import theorycheck as tc
        >>> tc.ucb_vi_bonus([1, 4, 16], H=8)
        array([8., 4., 2.])
    """
    return exploration_bonus(lecture_rule(H, alpha), visits)


def _optimistic_backups(
    let: Any, mdp: Any, P_hat: Any, bonus: Any, *, cap: bool = False, unvisited: Any = None
) -> Solution:
    P = let.reals(P_hat)
    mass = P.sum(-1)
    for test in (P >= 0, mass <= 1, mass * mass >= mass):
        let.require(test, "each row of P_hat is a distribution, or all zeros")
    return _backward(let, mdp, P, let.reals(bonus), cap, unvisited)


def _backward(let: Any, mdp: Any, P: Any, b: Any, cap: bool, unvisited: Any) -> Solution:
    def kernel(mdp: FiniteHorizonMDP, P_hat: Array, bonus: Array, cap: bool, unvisited: float) -> Array:
        return ucb_vi_backup(mdp, P_hat, bonus, cap=cap, unvisited=unvisited).V

    mdp = let.model(mdp)
    if P.axes not in (mdp.P.axes, mdp.P.axes[1:]) or b.axes not in (mdp.r.axes, mdp.r.axes[1:]):
        let.refuse("an estimate or a bonus of this shape")
    P, b = let.broadcast_to(P, mdp.P.shape), let.broadcast_to(b, mdp.r.shape)
    first = let.real(mdp.H if unvisited is None else unvisited, "unvisited")
    V = let.unknown(r"\hat{V}", (mdp.H + 1, mdp.S), kernel, mdp, P, b, bool(cap), first)
    Q = let.where(P.sum(-1) > 0, mdp.r + b + (P * V[1:, None, None]).sum(-1), first)
    Q = let.named(r"\hat{Q}", let.minimum(Q, mdp.H) if cap else Q, "the optimistic backup")
    let.define(V[:-1], Q.max(-1), "the best action")
    let.define(V[-1], 0, "nothing is paid after the last step")
    return Solution(V.copy(), Q.copy(), Q.argmax(-1))


@defined_by(_optimistic_backups)
def ucb_vi_backup(
    mdp: FiniteHorizonMDP,
    P_hat: ArrayLike,
    bonus: ArrayLike,
    *,
    cap: bool = False,
    unvisited: float | None = None,
) -> Solution:
    """Q̂_t = r + b + P̂V̂_{t+1} and V̂_t = max_a Q̂_t, from V̂_H = 0. With ``cap``, (39) of Chi, Chen and Wei.

    Args:
        mdp: A finite-horizon model, for its rewards, horizon and action sets. Its kernel is not read.
        P_hat: The estimate ``[s, a, s']`` or ``[t, s, a, s']``. A row of zeros marks a pair never tried.
        bonus: b as ``[s, a]`` or ``[t, s, a]``.
        cap: Whether to keep Q̂ ≤ H.
        unvisited: Q̂ at a pair never tried, H by default.

    Returns:
        ``V[t, s]`` for t = 0, …, H, ``Q[t, s, a]``, and the lowest-numbered greedy actions ``policy[t, s]``.
    """
    rule = lecture_rule(as_episodic(mdp).H, cap=cap, unvisited=unvisited)
    P, b = _staged(as_array(P_hat, "P_hat"), "P_hat"), as_array(bonus, "bonus")
    H, S, A = mdp.H, mdp.S, mdp.A
    if P.shape not in ((1, S, A, S), (H, S, A, S)):
        raise InputError(f"P_hat must have shape {(S, A, S)} or {(H, S, A, S)}, not {np.shape(P_hat)}")
    if b.shape not in ((S, A), (H, S, A)):
        raise InputError(f"bonus must have shape {(S, A)} or {(H, S, A)}, not {b.shape}")
    if abs(floats(b)).max() > 10**200:
        raise InputError("bonus is too large: its entries must stay below 1e200")
    mass = floats(P).sum(axis=-1)
    if floats(P).min() < 0 or ((mass > 0) & (abs(mass - 1) * 10**5 > 1)).any():
        raise InputError("each row of P_hat must be a distribution, or all zeros at a pair never tried")
    seen = by_lane(np.where((mass > 0) & mdp.offered, 1.0, 0.0))
    tables = blank_tables(mdp, rule, 0)._replace(
        P=by_lane(P), bonus=by_lane(b.reshape(-1, S, A)), inverse=seen
    )
    backup(rule, tables, None)
    Q = by_state(tables.Q, S)
    return Solution(tables.V[:, :S].copy(), Q, first_best(Q))


def _plan(
    let: Any, mdp: Any, counts: Any, *, alpha: Any = 1, cap: bool = False, unvisited: Any = None
) -> Solution:
    H = let.model(mdp).H
    P, b = _frequencies(let, counts), _width(let, let.whole(counts).sum(-1), H, alpha)
    first = H * let.maximum(1, let.sqrt(alpha)) if unvisited is None else unvisited
    return _backward(let, mdp, P, b, cap, first)


@defined_by(_plan)
def ucb_vi_plan(
    mdp: FiniteHorizonMDP,
    counts: ArrayLike,
    *,
    alpha: float = 1.0,
    cap: bool = False,
    unvisited: float | None = None,
) -> Solution:
    """The plan that `ucb_vi` makes from counts: `ucb_vi_estimate`, `ucb_vi_bonus` and `ucb_vi_backup`.

    Args:
        mdp: A finite-horizon model, for its rewards, horizon and action sets. Its kernel is not read.
        counts: N as ``[s, a, s']``, or ``[t, s, a, s']`` for each step.
        alpha: The bonus's α ≥ 0. `safe_alpha` gives one that guarantees optimism.
        cap: Whether to keep Q̂ ≤ H.
        unvisited: Q̂ at a pair never tried, H·max{1, √α} by default.

    Returns:
        ``V[t, s]`` for t = 0, …, H, ``Q[t, s, a]``, and the lowest-numbered greedy actions ``policy[t, s]``.
    """
    first = lecture_rule(as_episodic(mdp).H, alpha, cap=cap, unvisited=unvisited).unvisited
    P_hat, visits = ucb_vi_estimate(counts), _as_counts(counts, "counts").sum(axis=-1)
    return ucb_vi_backup(mdp, P_hat, ucb_vi_bonus(visits, mdp.H, alpha), cap=cap, unvisited=first)


def as_episodic(mdp: object) -> FiniteHorizonMDP:
    """``mdp`` itself, if it is a finite-horizon model."""
    if not isinstance(mdp, FiniteHorizonMDP):
        raise InputError(f"mdp must be a FiniteHorizonMDP(P, r, H), not {type(mdp).__name__}")
    return mdp


def blank_tables(mdp: FiniteHorizonMDP, rule: Rule, steps: int) -> Tables:
    """A learner's tables before its first episode, with an estimate for each of ``steps`` steps."""
    H, S, A, width = mdp.H, mdp.S, mdp.A, padded(mdp.S)
    return Tables(
        P=np.zeros((steps, A, S, width)),
        r=by_lane(mdp.stages[1]),
        bonus=np.zeros((steps, A, width)),
        inverse=np.zeros((steps, A, width)),
        fallback=by_lane(np.where(mdp.offered, rule.unvisited, -np.inf)[None])[0],
        W=np.full((H + 1, width), float(H * H)),
        Q=np.full((H, A, width), rule.unvisited),
        V=np.zeros((H + 1, width)),
    )


def by_lane(table: Array) -> Array:
    """A table ``[t, s, …]`` in the kernels' layout, ``[t, …, s]``, padded with zeros."""
    steps, S, *rest = table.shape
    out = np.zeros((steps, *rest, padded(S)))
    out[..., :S] = table.transpose(0, *range(2, table.ndim), 1)
    return out


def by_state(Q: Array, S: int) -> Array:
    """The kernels' ``Q[t, a, s]`` as ``Q[t, s, a]``."""
    return Q[:, :, :S].transpose(0, 2, 1).copy()


def _sizes(S: int, A: int, H: int, episodes: int, delta: float) -> tuple[int, int, int, int, float]:
    delta = as_real(delta, "delta", 0, 1, open_lo=True, open_hi=True)
    K = max(as_count(episodes, "episodes"), 1)
    return as_count(S, "S", 1), as_count(A, "A", 1), as_count(H, "H", 1), K, delta


def _as_counts(counts: ArrayLike, name: str) -> Array:
    table = np.asarray(floats(as_array(counts, name)))
    if ((table < 0) | (table % 1 != 0) | (table > 2**53)).any():
        raise InputError(f"{name} must hold whole numbers from 0 to 2**53")
    return table.astype(np.int64)


def _staged(table: Array, name: str) -> Array:
    if table.ndim not in (3, 4) or table.shape[-3] != table.shape[-1] or table.size == 0:
        raise InputError(f"{name} must have shape (S, A, S) or (H, S, A, S), not {table.shape}")
    return table.reshape(-1, *table.shape[-3:])
