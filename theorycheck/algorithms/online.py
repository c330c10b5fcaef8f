"""Online learning in a finite-horizon MDP: UCB-VI, UCBVI, MVP and uniform play, with exact regret."""

from dataclasses import dataclass

import numpy as np

from theorycheck.algorithms.optimism import (
    as_episodic,
    blank_tables,
    by_lane,
    by_state,
    lecture_rule,
    mvp_rule,
    ucbvi_rule,
)
from theorycheck.algorithms.planning import evaluate, solve
from theorycheck.algorithms.tables import check_room
from theorycheck.algorithms.trials import Spans, as_seed, run_trials
from theorycheck.errors import InputError
from theorycheck.exact.markers import floats_only
from theorycheck.kernels.online import BELOW_CAP, TIES, Log, Memory, World, learn, wander
from theorycheck.kernels.optimism import Rule, Tables
from theorycheck.kernels.random import streams
from theorycheck.kernels.sampling import alias_tables
from theorycheck.kernels.simd import LANES, padded
from theorycheck.mdp.model import FiniteHorizonMDP
from theorycheck.memory import aligned
from theorycheck.validation import Array, as_count, check_size

_sampled = floats_only("the episodes are drawn at random")
_DENSE = 32  # up to this many states, summing over all of them beats listing those reached


@dataclass(frozen=True, eq=False)
class Episodes:
    """What a learner earned and saw.

    ``regret[trial, k]`` is the term V*₀(s₀) − V^π₀(s₀) of (36), from the exact value of episode k's policy,
    and ``returns[trial, k]`` is the reward that the episode collected. ``counts`` is N as
    ``[trial, s, a, s']`` when the steps share their counts, and ``[trial, t, s, a, s']`` when they do not.
    """

    regret: Array
    returns: Array
    counts: Array


@dataclass(frozen=True, eq=False)
class History:
    """``states[trial, k, t]`` for t = 0, …, H; and ``policies`` and V̂ as ``[trial, k, t, s]`` for t < H."""

    states: Array
    policies: Array
    V: Array

    @property
    def actions(self) -> Array:
        """The actions taken, ``[trial, k, t]``."""
        return np.take_along_axis(self.policies, self.states[..., :-1, None], axis=-1)[..., 0]


@dataclass(frozen=True, eq=False)
class OptimisticEpisodes(Episodes):
    """A run of an optimistic learner. ``Q[trial, t, s, a]`` is the plan of its last episode.

    ``margin[trial]`` is the least V̂_t(s) − V*_t(s) over every episode, step t < H and state: optimism held
    where it is not negative. That is trivial while V̂ ≥ H, so ``below_cap[trial]`` counts the episodes that
    began with V̂₀(s₀) < H. ``refreshes[trial]`` is the most estimates that the doubling rule made of one pair.
    """

    Q: Array
    margin: Array
    below_cap: Array
    refreshes: Array
    history: History | None


@_sampled
def ucb_vi(
    mdp: FiniteHorizonMDP,
    *,
    episodes: int,
    trials: int = 1,
    seed: int = 0,
    alpha: float = 1.0,
    cap: bool = False,
    unvisited: float | None = None,
    ties: str = "random",
    pooled: bool | None = None,
    every: int = 1,
    history: bool = False,
) -> OptimisticEpisodes:
    """UCB-VI of Dean's Lecture 22: before each episode, plan in the empirical model with bonus H√(α/N).

    The lecture has no cap on Q̂, and leaves N = 0 open.

    Args:
        mdp: A finite-horizon model, with rewards in [0, 1].
        episodes: The number K of episodes.
        trials: The number of independent runs.
        seed: Fixes the random draws.
        alpha: The bonus's α ≥ 0. `safe_alpha` gives one that guarantees optimism.
        cap: Whether to keep Q̂ ≤ H.
        unvisited: Q̂ at a pair never tried, H·max{1, √α} by default.
        ties: The choice among actions of equal Q̂: "random", "first" or "last".
        pooled: Whether the steps share their counts. By default they do when they share the kernel.
        every: Sum the regret and the returns over blocks of this many episodes, to save memory.
        history: Whether to keep each episode's states, policy and V̂.

    Returns:
        `OptimisticEpisodes`, with ``regret[trial, k]``, ``returns[trial, k]`` and the last plan
        ``Q[trial, t, s, a]``.

    Example:
        With H = 1 and no bonus, the learner tries the action that pays 0 once, and so has regret 1.

        >>> import theorycheck as tc
        >>> mdp = tc.FiniteHorizonMDP(P=[[[1], [1]]], r=[[0, 1]], H=1)
        >>> tc.ucb_vi(mdp, episodes=4, alpha=0, ties="first").regret
        array([[1., 0., 0., 0.]])
    """
    rule = lecture_rule(as_episodic(mdp).H, alpha, cap=cap, unvisited=unvisited)
    return _learn(mdp, rule, episodes, trials, seed, ties, _pooled(mdp, pooled), every, history)


@_sampled
def ucbvi(
    mdp: FiniteHorizonMDP,
    *,
    episodes: int,
    trials: int = 1,
    seed: int = 0,
    bonus: str = "bernstein",
    delta: float = 0.1,
    scale: float = 1.0,
    ties: str = "random",
    pooled: bool | None = None,
    every: int = 1,
    history: bool = False,
) -> OptimisticEpisodes:
    """UCBVI of Azar, Osband and Munos (2017): Q ← min{Q, H, r + P̂V + b} before each episode.

    Let L = log(5SAHK/δ), with SH for S if each step has its own counts. After n visits to a pair, b is

    - "hoeffding": 7HL/√n;
    - "bernstein": √(8L·Var_P̂(V)/n) + 14HL/(3n) + √(8·Σ_y P̂(y)·min{100²H³S²AL²/n′(y), H²}/n), where n′(y)
      counts the visits to y at the next step.

    Args:
        mdp: A finite-horizon model, with rewards in [0, 1].
        episodes: The number K of episodes.
        trials: The number of independent runs.
        seed: Fixes the random draws.
        bonus: "hoeffding" or "bernstein".
        delta: The failure probability δ in (0, 1).
        scale: A factor on the bonus. The published constants learn very slowly; below 1 it learns sooner and
            carries no guarantee.
        ties: The choice among actions of equal Q̂: "random", "first" or "last".
        pooled: Whether the steps share their counts. By default they do when they share the kernel.
        every: Sum the regret and the returns over blocks of this many episodes, to save memory.
        history: Whether to keep each episode's states, policy and V̂.

    Returns:
        `OptimisticEpisodes`, as `ucb_vi` does.
    """
    pooled = _pooled(as_episodic(mdp), pooled)
    S = mdp.S if pooled else mdp.S * mdp.H
    rule = ucbvi_rule(S, mdp.A, mdp.H, episodes, bonus=bonus, delta=delta, scale=scale)
    return _learn(mdp, rule, episodes, trials, seed, ties, pooled, every, history)


@_sampled
def mvp(
    mdp: FiniteHorizonMDP,
    *,
    episodes: int,
    trials: int = 1,
    seed: int = 0,
    delta: float = 0.1,
    c1: float = 460 / 9,
    c3: float = 544 / 9,
    ties: str = "random",
    every: int = 1,
    history: bool = False,
) -> OptimisticEpisodes:
    """MVP of Zhang, Chen, Lee and Du (Algorithm 1), with the bonus c₁√(Var_P̂(V)·L/n) + c₃HL/n.

    L = log(200·SAH²K²/δ), and each step has its own counts. When a count reaches 1, 2, 4, …, the pair is
    estimated from the n samples since its last estimate, and the next episode plans afresh.

    Args:
        mdp: A finite-horizon model, with rewards in [0, 1].
        episodes: The number K of episodes.
        trials: The number of independent runs.
        seed: Fixes the random draws.
        delta: The failure probability δ in (0, 1).
        c1, c3: The constants of the bonus. They default to the paper's; smaller ones carry no guarantee.
        ties: The choice among actions of equal Q̂: "random", "first" or "last".
        every: Sum the regret and the returns over blocks of this many episodes, to save memory.
        history: Whether to keep each episode's states, policy and V̂.

    Returns:
        `OptimisticEpisodes`, as `ucb_vi` does.
    """
    rule = mvp_rule(as_episodic(mdp).S, mdp.A, mdp.H, episodes, delta=delta, c1=c1, c3=c3)
    return _learn(mdp, rule, episodes, trials, seed, ties, False, every, history)


@_sampled
def uniform_play(
    mdp: FiniteHorizonMDP, *, episodes: int, trials: int = 1, seed: int = 0, every: int = 1
) -> Episodes:
    """Take one of the offered actions uniformly at random, at every step of every episode.

    Args:
        mdp: A finite-horizon model.
        episodes: The number K of episodes.
        trials: The number of independent runs.
        seed: Fixes the random draws.
        every: Sum the regret and the returns over blocks of this many episodes, to save memory.

    Returns:
        `Episodes`, with ``regret[trial, k]``, ``returns[trial, k]`` and the ``counts`` of the transitions
        seen.
    """
    pooled = _pooled(as_episodic(mdp), None)
    episodes, trials, every, regret, returns, counts = _outputs(mdp, episodes, trials, every, pooled)
    pi, states = mdp.offered / mdp.offered.sum(axis=1, keepdims=True), streams(as_seed(seed), trials)
    loss = np.maximum(solve(mdp).V[0] - evaluate(mdp, pi).V[0], 0)
    laws, r = (alias_tables(mdp.rho), alias_tables(mdp.P[: counts.shape[1]]), alias_tables(pi)), mdp.r.copy()

    def job(part: slice, spans: Spans) -> None:
        for start, stop in spans:
            for i in range(part.start, part.stop):
                wander(*laws, r, loss, states[i], counts[i], regret[i], returns[i], every, start, stop)

    run_trials(job, trials=trials, steps=episodes, cost=10 * mdp.H)
    return Episodes(regret, returns, counts[:, 0] if pooled else counts)


def _learn(
    mdp: FiniteHorizonMDP,
    rule: Rule,
    episodes: int,
    trials: int,
    seed: int,
    ties: str,
    pooled: bool,
    every: int,
    history: bool,
) -> OptimisticEpisodes:
    if ties not in TIES:
        raise InputError(f"ties must be 'random', 'first' or 'last', not {ties!r}")
    if not 0 <= mdp.r.min() <= mdp.r.max() <= 1:
        raise InputError(
            f"the bonuses assume rewards in [0, 1], and these span [{mdp.r.min():g}, {mdp.r.max():g}]"
        )
    H, S, A = mdp.H, mdp.S, mdp.A
    episodes, trials, every, regret, returns, counts = _outputs(mdp, episodes, trials, every, pooled)
    kept = episodes if history else 0
    check_room(trials * H * S * (A + 2 * kept), "ask for fewer trials, or no history")
    states, plans = np.zeros((trials, kept, H + 1), np.int64), (trials, kept, H, S)
    policies, values = np.zeros(plans, np.int64), np.zeros(plans)
    Q, margin = np.zeros((trials, H, S, A)), np.zeros(trials)
    below, refreshes = np.zeros((2, trials), np.int64)
    world, seeds = _world(mdp), streams(as_seed(seed), trials)
    blank = blank_tables(mdp, rule, counts.shape[1])

    def job(part: slice, spans: Spans) -> None:
        numbers = range(part.start, part.stop)
        learners = [_learner(blank, seeds[i], counts[i]) for i in numbers]
        for start, stop in spans:
            for i, learner in zip(numbers, learners, strict=True):
                log = Log(regret[i], returns[i], states[i], policies[i], values[i])
                learn(world, rule, TIES.index(ties), *learner, log, every, start, stop)
        for i, (tables, _, memory) in zip(numbers, learners, strict=True):
            counts[i] += memory.spent
            Q[i], margin[i] = by_state(tables.Q, S), memory.margin[0]
            below[i], refreshes[i] = memory.marks[BELOW_CAP], memory.refreshes.max()

    replans = min(1, H * S * A * episodes.bit_length() / max(episodes, 1)) if rule.doubling else 1
    run_trials(job, trials=trials, steps=episodes, cost=H * (10 + replans * A * S * padded(S) / 4))
    Q[..., ~mdp.offered] = -np.inf
    past = History(states, policies, values) if history else None
    return OptimisticEpisodes(
        regret, returns, counts[:, 0] if pooled else counts, Q, margin, below, refreshes, past
    )


def _pooled(mdp: FiniteHorizonMDP, pooled: bool | None) -> bool:
    if not isinstance(pooled, bool | np.bool_ | None):
        raise InputError(f"pooled must be True, False or None, not {pooled!r}")
    P = mdp.stages[0]
    shared = bool((P[0] == P).all())
    if pooled and not shared:
        raise InputError("pooled counts need a kernel that is the same at every step")
    return shared if pooled is None else bool(pooled)


def _outputs(
    mdp: FiniteHorizonMDP, episodes: int, trials: int, every: int, pooled: bool
) -> tuple[int, int, int, Array, Array, Array]:
    """The three counts, validated, then zeros for the regret, the returns and N."""
    episodes, trials = as_count(episodes, "episodes", 1), as_count(trials, "trials", 1)
    every, steps = as_count(every, "every", 1), 1 if pooled else mdp.H
    blocks = -(-episodes // every)
    check_size(mdp.S, mdp.A, steps)
    check_room(trials * (2 * blocks + steps * mdp.S**2 * mdp.A), "ask for fewer trials, or a larger `every`")
    counts = np.zeros((trials, steps, mdp.S, mdp.A, mdp.S), np.int64)
    return episodes, trials, every, np.zeros((trials, blocks)), np.zeros((trials, blocks)), counts


def _world(mdp: FiniteHorizonMDP) -> World:
    best, P = solve(mdp), mdp.stages[0]
    gaps = np.where(mdp.offered, best.Q.max(axis=-1, keepdims=True) - best.Q, 0)
    V = by_lane(best.V)
    V[:, mdp.S :] = -np.inf
    return World(
        alias_tables(mdp.rho), alias_tables(P), _on_cache_lines(by_lane(P.reshape(-1, mdp.S))), gaps, V
    )


def _on_cache_lines(table: Array) -> Array:
    copy = aligned(table.shape)
    copy[...] = table
    return copy


def _learner(blank: Tables, stream: Array, counts: Array) -> tuple[Tables, Array | None, Memory]:
    H, (steps, S, A, _) = len(blank.Q), counts.shape
    reached = np.zeros((steps, A, padded(S) // LANES, S + 1), np.uint32) if S > _DENSE else None
    memory = Memory(
        stream,
        counts,
        spent=np.zeros(counts.shape, np.int64),
        visits=np.zeros(counts.shape[:-1], np.int64),
        refreshes=np.zeros(counts.shape[:-1], np.int64),
        arrivals=np.zeros((H + 1, S), np.int64),
        policy=np.full((H, padded(S)), -1.0),
        loss=np.full(S, -1.0),
        margin=np.array([np.inf]),
        marks=np.array([1, 0], np.int64),
    )
    return Tables(*map(_on_cache_lines, blank)), reached, memory
