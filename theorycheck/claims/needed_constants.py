"""How much of each published bonus, and of the published penalty, real runs need.

With those constants no run ever fails, so a pass says little. Each experiment here lowers the constant on the
hardest small model that we know, until runs do fail. A bonus that is far too small, or too large, shows.
"""

import dataclasses
import functools
import math
from collections.abc import Callable

import numpy as np

from theorycheck.algorithms.offline import offline_dataset, vi_lcb
from theorycheck.algorithms.online import OptimisticEpisodes, mvp, ucb_vi, ucbvi
from theorycheck.algorithms.optimism import safe_alpha
from theorycheck.algorithms.planning import solve
from theorycheck.claims.offline.setting import coin_weights, falling_state, many_coins
from theorycheck.claims.online.setting import coin, rare_coins
from theorycheck.engine.claims import Run, Variant, experiment
from theorycheck.engine.rates import (
    Estimate,
    Findings,
    Plot,
    Series,
    compare,
    crossing,
    proportion_interval,
)
from theorycheck.engine.seeds import seed_for

DELTA = 0.1
Failures = Callable[[float, int, int], int]
"""From a share of the published constant, a number of runs and a seed, to how many of the runs fail."""


@functools.lru_cache(maxsize=64)  # a variant repeats most of its claim's shares
def _rate(run: Run, failures: Failures, share: float, trials: int) -> Estimate:
    n = 10 * trials if run.thorough else trials
    return proportion_interval(failures(share, n, seed_for(run, f"{failures.__name__} {share}")), n)


def _margin(run: Run, what: str, failures: Failures, short: float, enough: float, scale: float) -> Findings:
    """Runs fail too often with the share ``short``, and not with ``enough``. A variant sets ``scale``."""
    trials = 250
    comparisons, ends = [], []
    for share, relation in [(enough, "<="), (short, ">=")]:
        ends.append(_rate(run, failures, scale * share, trials))
        comparisons.append(
            compare(f"failure rate with {100 * share:.3g}% of the {what}", ends[-1], relation, DELTA)
        )
        if comparisons[-1].verdict == "refuted":  # the least share lies elsewhere
            return Findings(comparisons=comparisons, trials=len(ends) * trials)
    seldom, too_often = ends
    between = [short * (enough / short) ** power for power in (1 / 3, 2 / 3)]
    shares = [short, *between, enough]
    rates = [too_often, *(_rate(run, failures, scale * x, trials) for x in between), seldom]
    series = [
        Series.of("real runs", shares, rates),
        Series("δ", [short, enough], [DELTA, DELTA], style="bound"),
    ]
    return Findings(
        comparisons=comparisons,
        constants=[crossing(shares, rates, DELTA, f"the least share of the {what} that this model needs")],
        plots=[Plot(f"A smaller {what}", f"share of the {what}", "chance of failure", series, log_y=False)],
        trials=len(shares) * trials * (10 if run.thorough else 1),
        not_shown=f"This is one model and one sample size. A larger one needs more of the {what}, so the "
        "share that suffices here is no guarantee.",
    )


def _with_exact_law(
    found: Findings, run: Run, name: str, failures: Failures, share: float, exact: float
) -> Findings:
    if found.verdict == "refuted":
        return found
    comparison = compare(name, _rate(run, failures, share, 2000), "==", exact)
    return dataclasses.replace(found, comparisons=[*found.comparisons, comparison])


def _slips(what: str, factor: int) -> list[Variant]:
    return [
        Variant(f"no {what}", scale=0),
        Variant(f"the {what} divided by {factor}", scale=1 / factor),
        Variant(f"the {what} multiplied by {factor}", scale=factor),
    ]


def _not_optimistic(played: OptimisticEpisodes) -> int:
    """With no bonus, V̂ = V* at the last states but for rounding, which is no failure."""
    return int((played.margin < -1e-9).sum())


def _ucb_vi_on_rare_coins(share: float, trials: int, seed: int) -> int:
    mdp, K = rare_coins(10, 0.006, 0.8), 500
    alpha = share**2 * safe_alpha(mdp.S, mdp.A, mdp.H, K, DELTA)
    return _not_optimistic(ucb_vi(mdp, episodes=K, trials=trials, seed=seed, alpha=alpha, every=K))


_EPISODES = 100


def _alpha_on_one_coin(share: float) -> float:
    return share**2 * safe_alpha(2, 1, 2, _EPISODES, DELTA)


def _ucb_vi_on_one_coin(share: float, trials: int, seed: int) -> int:
    alpha = _alpha_on_one_coin(share)
    return _not_optimistic(ucb_vi(coin(0.5), episodes=_EPISODES, trials=trials, seed=seed, alpha=alpha))


@functools.cache
def _ever_below(share: float) -> float:
    """The chance that V̂₀ < ½ in some episode on `coin` with p = ½.

    ``alive[a, c]`` is the chance of no failure yet, with a episodes that left the start on their first move
    and c that left it on their second.
    """
    root, alive, failed = math.sqrt(_alpha_on_one_coin(share)), np.ones((1, 1)), 0.0
    for k in range(1, _EPISODES):
        before, alive = alive, np.zeros((k + 1, k + 1))
        alive[:-1, :-1] += before / 4
        alive[:-1, 1:] += before / 4
        alive[1:, :-1] += before / 2
        a, c = np.ogrid[: k + 1, : k + 1]
        bonus, left = 2 * root / np.sqrt(2 * k - a), (a + c) / (2 * k - a)
        paying = np.where(a > 0, 1 + 2 * root / np.sqrt(np.maximum(a, 1)), 2 * max(1, root))
        below = 2 * bonus + left * (paying - bonus) < 1 / 2
        failed, alive[below] = failed + alive[below].sum(), 0
    return failed


@experiment(
    "online.optimism-margin",
    source="Lecture, optimism lemma; the models and the exact law are ours",
    assumptions=[r"$\alpha = \frac{1}{2} \log(SAH^2K/\delta)$, with $\delta = 0.1$"],
    variants=_slips("bonus", 2),
)
def optimism_margin(run: Run, scale: float = 1) -> Findings:
    r"""UCB-VI needs more than a fifth of its bonus to stay optimistic

    Let $H = 10$, and five rarely visited states each toss a coin for nearly all the reward. In 500 episodes,
    optimism is lost with probability over $\delta$ with a fifth of the bonus, and under $\delta$ with two
    fifths. With one coin and $H = 2$ that probability is an exact sum, and real runs match it.
    """
    found = _margin(run, "bonus", _ucb_vi_on_rare_coins, 0.2, 0.4, scale)
    name = "failure rate on one coin with 8% of the bonus, against the exact law"
    return _with_exact_law(found, run, name, _ucb_vi_on_one_coin, 0.08 * scale, _ever_below(0.08))


def _ucbvi_on_rare_coins(share: float, trials: int, seed: int) -> int:
    mdp, K = rare_coins(6, 0.1, 0.5), 1000
    return _not_optimistic(
        ucbvi(mdp, episodes=K, trials=trials, seed=seed, scale=share, pooled=False, every=K)
    )


@experiment(
    "online.ucbvi-margin",
    source="Tutorial, (39); the bonus is that of Azar, Osband and Munos, and the model is ours",
    assumptions=[r"the published Bernstein bonus, with $\delta = 0.1$", "each step has its own counts"],
    variants=_slips("bonus", 3),
)
def ucbvi_margin(run: Run, scale: float = 1) -> Findings:
    r"""UCBVI stays optimistic with a small part of its bonus

    Let $H = 6$, and five states each toss a coin for nearly all the reward. In 1,000 episodes, optimism is
    lost with probability over $\delta$ with 2% of the bonus, and under $\delta$ with 6%. All of it would keep
    the coins at the cap $H$ for that long. For the whole bonus, see online.bernstein-event and
    online.bonus-step.
    """
    return _margin(run, "bonus", _ucbvi_on_rare_coins, 0.02, 0.06, scale)


def _mvp_on_rare_coins(share: float, trials: int, seed: int) -> int:
    mdp, K, c1, c3 = rare_coins(6, 0.1, 0.5), 4000, share * 460 / 9, share * 544 / 9
    return _not_optimistic(mvp(mdp, episodes=K, trials=trials, seed=seed, c1=c1, c3=c3, every=K))


@experiment(
    "online.mvp-margin",
    source="Tutorial, §4.3; the bonus is that of Zhang, Chen, Lee and Du, and the model is ours",
    assumptions=[r"the published $c_1 = 460/9$ and $c_3 = 544/9$, with $\delta = 0.1$"],
    variants=_slips("bonus", 4),
)
def mvp_margin(run: Run, scale: float = 1) -> Findings:
    r"""MVP stays optimistic with a tiny part of its bonus

    Let $H = 6$, and five states each toss a coin for nearly all the reward. In 4,000 episodes, optimism is
    lost with probability over $\delta$ with 0.1% of the bonus, and under $\delta$ with 0.4%. All of it would
    keep $Q$ at the cap $H$ for that long. For the whole bonus, see online.bernstein-event and
    online.bonus-step.
    """
    return _margin(run, "bonus", _mvp_on_rare_coins, 0.001, 0.004, scale)


def _vi_lcb_on_many_coins(share: float, trials: int, seed: int) -> int:
    """Every policy is optimal here, so Q^π = Q*."""
    mdp, weights = many_coins(6, 8, 0.95, 0.8), coin_weights(6, 8, 288)
    counts = offline_dataset(mdp, weights / weights.sum(), 10**5, trials=trials, seed=seed)
    Q = vi_lcb(counts, mdp.r, mdp.gamma, delta=DELTA / 2, c_b=144 * share**2).Q
    return int((Q > solve(mdp).Q + 1e-9).any(axis=(1, 2)).sum())


_SAMPLES, _GAMMA = 10**6, 0.9


def _vi_lcb_on_one_state(share: float, trials: int, seed: int) -> int:
    mdp = falling_state(_GAMMA)
    counts = offline_dataset(mdp, [[1], [0]], _SAMPLES, trials=trials, seed=seed)
    Q = vi_lcb(counts, mdp.r, _GAMMA, delta=DELTA / 2, c_b=144 * share**2).Q
    return int((Q[:, 0, 0] > 1 / (1 - _GAMMA * mdp.P[0, 0, 0])).sum())


@functools.cache
def _above(share: float) -> float:
    """The chance that Q̂*_pe > V at the paying state. By monotonicity, it is that one backup raises V."""
    from scipy.stats import binom

    N, h, p = _SAMPLES, 1 / (1 - _GAMMA), falling_state(_GAMMA).P[0, 0, 0]
    V, k = 1 / (1 - _GAMMA * p), 144 * share**2 * math.log(N * h / (DELTA / 2)) / N
    stayed = np.arange(math.floor(p * N), N + 1) / N
    penalty = np.maximum(np.sqrt(k * stayed * (1 - stayed)) * V, 2 * k * h) + 5 / N
    return float(binom.sf(N - np.count_nonzero(1 + _GAMMA * stayed * V - penalty > V), N, p))


@experiment(
    "offline.pessimism-margin",
    source="Tutorial, §5.3, implicit in Theorem 5.4; the models and the exact law are ours",
    assumptions=[r"$\delta = 0.1$, and the penalty is computed with $\delta/2$"],
    variants=_slips("penalty", 2),
)
def pessimism_margin(run: Run, scale: float = 1) -> Findings:
    r"""VI-LCB needs a c_b above 0.25 to stay pessimistic

    Let 32 pairs each toss a coin for nearly all the reward, with $\gamma = 0.95$ and $N = 10^5$. A share $x$
    of the penalty means $c_b = 144 x^2$. Some $\hat Q$ exceeds its true value with probability over $\delta$
    at $c_b = 0.25$, and under $\delta$ at 1. The published $c_b$ is 144. With one state that pays until it
    falls into a sink, that probability is a binomial tail, and real runs match it.
    """
    found = _margin(run, "penalty", _vi_lcb_on_many_coins, 1 / 24, 1 / 12, scale)
    least = [
        Estimate("the least c_b, where 144 is published", *(144 * x**2 for x in (c.estimate, c.low, c.high)))
        for c in found.constants
    ]
    found = dataclasses.replace(found, constants=[*found.constants, *least])
    name = "failure rate on one state with 1.5% of the penalty, against the exact law"
    return _with_exact_law(found, run, name, _vi_lcb_on_one_state, 0.015 * scale, _above(0.015))
