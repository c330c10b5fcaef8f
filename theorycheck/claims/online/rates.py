"""Regret as a function of the number of episodes, at the gap that is worst for the learner."""

import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from theorycheck.algorithms.online import mvp, ucbvi
from theorycheck.engine.claims import Run, Variant, experiment
from theorycheck.engine.rates import (
    Estimate,
    Findings,
    Plot,
    Series,
    fit_exponent,
    quantile_interval,
)
from theorycheck.engine.seeds import next_seed
from theorycheck.mdp.model import FiniteHorizonMDP
from theorycheck.validation import Array

WIDEST = 0.45
"""The largest gap tried, near the limit of ½. Including it exposes a learner whose regret is linear."""


def worst_regret(missed: Callable[[float, int], Array], stake: float, least: float, trials: int) -> Estimate:
    """The median regret, ``stake``·gap·(the share of episodes missed), at the worst gap.

    ``missed(gap, n)`` gives that share in n runs. A short pilot chooses among the gaps
    ``least``·2ʲ and `WIDEST`, and fresh trials measure its choice.
    """
    gaps = [least * 2**j for j in range(math.ceil(math.log2(WIDEST / least)))]
    worst = max([*gaps, WIDEST], key=lambda gap: gap * missed(gap, math.isqrt(trials) // 2).mean())
    return quantile_interval(missed(worst, trials), 0.5, "regret").scaled(stake * worst)


def two_coins(gap: float) -> FiniteHorizonMDP:
    """S = A = H = 2: the start's two actions reach the paying state with probability ½ and ½ + gap."""
    paying = np.array([[0.5, 0.5 + gap], [1, 1]])
    return FiniteHorizonMDP(np.stack([1 - paying, paying], axis=-1), [[0, 0], [1, 1]], 2)


def _in_episodes(run: Run, name: str, learn: Any, trials: Mapping[int, int], rest: str) -> Findings:
    """The worst regret on `two_coins`, from ``trials[K]`` runs of K episodes."""
    rng, grid = np.random.default_rng(run.seed), list(trials)

    def missed(K: int, gap: float, n: int) -> Array:
        played = learn(two_coins(gap), episodes=K, trials=n, seed=next_seed(rng), every=K)
        return played.counts[:, 0, 0, 0].sum(axis=-1) / K

    points = [worst_regret(partial(missed, K), K, 3 / math.sqrt(K), n) for K, n in trials.items()]
    scale = [math.sqrt(2 * 2 * 2**3 * K) for K in grid]
    series = [Series.of(name, grid, points), Series("√(SAH³K)", grid, scale, style="line")]
    return Findings(
        exponents=[fit_exponent("regret in K", grid, points, 0.5, spacing=0.5, side="at most")],
        constants=[points[-1].scaled(1 / scale[-1], f"regret/√(SAH³K) at K = {grid[-1]:,}")],
        plots=[Plot(f"{name} at its worst gap", "episodes K", "median regret", series)],
        trials=sum(trials.values()),
        not_shown=f"Only the median regret's exponent in K is measured, and only with S = A = H = 2. {rest}",
    )


_ALWAYS_CAPPED = Variant("a bonus so large that Q never leaves its cap", scale=1e6)


@experiment(
    "online.ucbvi-regret",
    source="Tutorial, §4.3; the bonus is that of Azar, Osband and Munos",
    variants=[_ALWAYS_CAPPED],
)
def ucbvi_regret(run: Run, scale: float = 1) -> Findings:
    r"""UCBVI's regret grows no faster than √K

    With Bernstein bonuses, UCBVI has regret $\tilde O(\sqrt{SAH^3K} + H^3S^2A)$.
    """
    trials = {125_000: 100, 500_000: 36, 2_000_000: 32} if run.thorough else {16_000: 60, 192_000: 32}
    rest = (
        "The bonus has the published constants, but the published bound exceeds HK at these K, so it is not "
        "tested. The burn-in term still weighs on the shorter runs, and lowers the slope."
    )
    return _in_episodes(run, "UCBVI", partial(ucbvi, scale=scale, pooled=False), trials, rest)


@experiment("online.mvp-regret", source="Tutorial, Theorem 4.1", variants=[_ALWAYS_CAPPED])
def mvp_regret(run: Run, scale: float = 1) -> Findings:
    r"""MVP's regret grows no faster than √K

    With probability at least $1 - \delta$, MVP has regret at most a constant times
    $\min\{\sqrt{SAH^3K \log^5(SAHK/\delta)}, HK\}$.
    """
    trials = {16_000: 1000, 128_000: 400, 1_024_000: 300} if run.thorough else {2000: 1000, 128_000: 300}
    rest = (
        "The theorem's first term is the smaller only past K = 4·10⁷, which is not reached. The published "
        "constants need millions of episodes; these runs have c₁ = 1.5 and c₃ = 0.15, with no guarantee."
    )
    return _in_episodes(run, "MVP", partial(mvp, c1=1.5 * scale, c3=0.15 * scale), trials, rest)
