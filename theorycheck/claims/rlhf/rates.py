"""The rates of VPO with linear rewards. The tutorial quotes them without their assumptions."""

import math
from collections.abc import Sequence

import numpy as np

from theorycheck.algorithms.preferences import vpo, vpo_online
from theorycheck.algorithms.rlhf import kl_value, optimal_kl_value, preference_dataset
from theorycheck.engine.claims import Run, Variant, experiment
from theorycheck.engine.rates import Findings, Plot, Series, fit_exponent, pooled, quantile_interval
from theorycheck.engine.seeds import next_seed, seed_for
from theorycheck.validation import Array

DELTA = 0.2
_OURS = "The tutorial does not give the theorem's assumptions, so those listed are ours. "


def _half_power(name: str, symbol: str, sizes: Sequence[int], samples: list[Array], power: float) -> Findings:
    """The 1 − δ quantile of the ``samples[i]`` at each size, against at most that power of the size."""
    points = [quantile_interval(x, 1 - DELTA) for x in samples]
    line = points[-1].estimate * np.divide(sizes, sizes[-1]) ** power
    series = [Series.of("VPO", sizes, points), Series(f"slope {power}", sizes, line, style="line")]
    return Findings(
        [fit_exponent(f"{name} against {symbol}", sizes, points, power, spacing=0.5, side="at most")],
        constants=[points[-1].scaled(sizes[-1] ** -power, f"{name} ÷ {symbol}^{power}")],
        plots=[Plot(f"The {name} of VPO", symbol, f"{name}, at the quantile 1 − δ", series)],
        trials=sum(map(len, samples)),
    )


# Two prompts and three answers. Only the last answer, which is the best, shows the second parameter.
_FEATURES = np.array([[[1, 0], [-1, 0], [0, 1]], [[-0.5, 0], [0.5, 0], [0.5, 1]]]) / 2


@experiment(
    "rlhf.vpo-online-rate",
    source="Tutorial, after (91)",
    assumptions=[
        r"$r^* = \langle \phi, \theta^* \rangle$ with $\|\theta^*\|_\infty \le 1$",
        r"$\pi_{cal} = \pi_{ref}$",
        rf"$\alpha = \sqrt{{T}}$, $\beta = 1$ and $\delta = {DELTA}$",
    ],
    variants=[Variant("α grows like T", growth=1.0), Variant("the data are ignored", bound=1e-9)],
)
def online_rate(run: Run, growth: float = 0.5, bound: float = 1) -> Findings:
    r"""The optimism of online VPO costs at most √T of regret

    In each round, descend on (91) from the last estimate to a local minimiser. On one problem with two
    features, with probability $1 - \delta$, $\sum_{t=1}^T (J^*(r^*) - J(r^*, \pi^{(t)}))$ grows no faster
    than $\sqrt{T}$.
    """
    r, rounds, regrets = _FEATURES @ [0.1, 0.2], (60, 2400), []
    for T, trials in zip(rounds, (4000, 1500) if run.thorough else (800, 150), strict=True):
        options = {"rounds": T, "trials": trials, "seed": seed_for(run, f"T = {T}")}
        played = vpo_online(r, 1.0, alpha=T**growth, features=_FEATURES, bound=bound, **options)
        regrets.append(played.regret[:, -1])
    return pooled(
        [_half_power("regret", "T", rounds, regrets, 0.5)],
        _OURS + "This does not show that optimism is needed: at this β every answer keeps being drawn, and "
        "α = 0 passes too. (91) is not convex, and its global minimiser is not run.",
    )


@experiment(
    "rlhf.vpo-offline-rate",
    source="Tutorial, after (92)",
    assumptions=[
        "tabular rewards in $[-1, 1]$",
        r"$\pi_{cal}$ is the law of the data, and covers the optimal policy",
        rf"$\alpha = \sqrt{{N}}$, $\beta = 0.05$ and $\delta = {DELTA}$",
    ],
    variants=[
        Variant("no pessimism: α = 0", weight=0),
        Variant("the sign reversed", sign=1),
        Variant("the data are ignored", weight=1e9),
    ],
)
def offline_rate(run: Run, weight: float = 1, sign: int = -1) -> Findings:
    r"""Offline VPO loses at most about 1/√N

    Let the $N$ comparisons be almost all between two good answers, and draw each of eight bad ones with
    probability $1/N$, so that some bad answer often wins all its few. With probability $1 - \delta$,
    $J^*(r^*) - J(r^*, \hat\pi)$ still falls at least like $1/\sqrt{N}$.
    """
    r, beta, sizes, gaps = np.array([[0.5, 0.3] + [-0.5] * 8]), 0.05, (10**3, 10**7), []
    for N in sizes:
        rng, behaviour = np.random.default_rng(seed_for(run, f"N = {N}")), [[0.5 - 4 / N] * 2 + [1 / N] * 8]
        values = []
        for _ in range(2000 if run.thorough else 200):
            wins = preference_dataset(r, N, behaviour=behaviour, seed=next_seed(rng))
            fit = vpo(wins, beta, alpha=weight * math.sqrt(N), sign=sign, pi_cal=behaviour, bound=1)
            values.append(kl_value(r, fit.policy, beta))
        gaps.append(optimal_kl_value(r, beta) - np.array(values))
    return pooled(
        [_half_power("gap", "N", sizes, gaps, -0.5)],
        _OURS + "The dependence on the number of features, on the coverage and on β is not measured.",
    )
