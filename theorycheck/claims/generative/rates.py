"""The error bounds of Q-learning, TD and variance-reduced Q-learning, on the instances where they are tight.

Each theorem bounds the sup-norm error with probability 1 − δ, so ε below is that quantile of the error.
"""

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from theorycheck.algorithms.planning import solve
from theorycheck.algorithms.q_learning import (
    Epochs,
    q_learning,
    rescaled_linear,
    td_learning,
    variance_reduced_q_learning,
)
from theorycheck.claims.generative.model_based import DELTA
from theorycheck.engine.claims import Run, Variant, experiment
from theorycheck.engine.rates import (
    Estimate,
    Findings,
    Plot,
    Series,
    compare,
    fit_exponent,
    mean_interval,
    proportion_interval,
    quantile_interval,
)
from theorycheck.engine.seeds import seed_for
from theorycheck.instances.stochastic_approximation import FourStates, RewardProcess
from theorycheck.mdp.model import MDP
from theorycheck.notation import variance
from theorycheck.validation import Array

HORIZONS = [10, 20, 40, 80]
LENGTHS = [8000, 24_000, 72_000]


def _errors(mdp: MDP, Q: Array) -> Array:
    """‖Q − Q*‖ over the offered pairs, for each of a stack of tables."""
    return np.abs(Q[..., mdp.offered] - solve(mdp).Q[mdp.offered]).max(axis=-1)


def _squared_quantile(errors: Array) -> Estimate:
    """ε², the squared error that a share 1 − δ of the trials stay below."""
    return quantile_interval(errors**2, 1 - DELTA, "ε²")


def _rate(
    hard: Callable[[float], Any], power: int, T: int, logs: tuple[int, int], trials: int, run: Run
) -> Findings:
    """The exponents of ε²/L in h and in T, for steps 1/(1 + (1−γ)t/L) and for the last of them held constant.

    L is a power of log T. Against T it is the theorem's; against h it is ``logs``, for the two schedules.
    """
    trials *= 10 if run.thorough else 1

    def accuracy(mdp: MDP, T: int, logs: int, constant: bool, trials: int = trials) -> Estimate:
        c, seed = math.log(T) ** -logs, seed_for(run, f"{mdp.S}, {mdp.gamma}, {T}, {constant}")
        eta = rescaled_linear(mdp.gamma, T if constant else np.arange(1, T + 1), c)
        if mdp.A == 1:
            Q = td_learning(mdp, steps=T, trials=trials, seed=seed, eta=eta).V[..., None]
        else:
            Q = q_learning(mdp, steps=T, trials=trials, seed=seed, eta=eta).Q
        return _squared_quantile(_errors(mdp, Q)).scaled(c)

    short, rng, in_h, in_T = hard(0.75).mdp(), np.random.default_rng(0), {}, {}
    for name, constant in [("rescaled-linear steps", False), ("constant steps", True)]:
        in_h[name] = [accuracy(hard(1 - 1 / h).mdp(), T, logs[constant], constant) for h in HORIZONS]
        in_T[name] = [accuracy(short, length, power - 1, constant, trials // 2) for length in LENGTHS]
    dense = MDP(rng.dirichlet(np.ones(16), (16, short.A)), rng.random((16, short.A)), 0.5)
    in_T["a dense model"] = [accuracy(dense, length, power - 1, False, trials // 4) for length in LENGTHS]
    last = LENGTHS[-1]
    unit = short.h**power * math.log(last) * math.log(short.r.size * last / DELTA) / last
    return Findings(
        [fit_exponent(f"ε² in h, {name}", HORIZONS, points, power) for name, points in in_h.items()]
        + [fit_exponent(f"ε² in T, {name}", LENGTHS, points, -1) for name, points in in_T.items()],
        constants=[in_T["rescaled-linear steps"][-1].scaled(1 / unit, "c₃ at h = 4, with c₂ = 1")],
        plots=[
            Plot(title, label, "ε² ÷ the steps' power of log T", [Series.of(k, x, curves[k]) for k in curves])
            for title, label, x, curves in [
                (f"After T = {T:,} steps", "h = 1/(1−γ)", HORIZONS, in_h),
                ("At a fixed horizon", "steps T", LENGTHS, in_T),
            ]
        ],
        trials=2 * trials * len(HORIZONS) + (trials + trials // 4) * len(LENGTHS),
    )


_ASSUMED = [r"$\gamma \ge 1/2$", r"$\varepsilon \le 1$", r"$T \ge 2$", r"a start in $[0, h]$"]
_FASTER = Variant("an error of order 1/T", theory={"ε² in T, rescaled-linear steps": -2})


@experiment(
    "generative.q-learning-rate",
    source="Tutorial, Theorem 3.4 and (30)",
    assumptions=[*_ASSUMED, r"$A \ge 2$", "step sizes (29a)"],
    variants=[Variant("h³ in place of h⁴", theory={"ε² in h, rescaled-linear steps": 3}), _FASTER],
)
def q_learning_rate(run: Run) -> Findings:
    r"""Q-learning is ε-accurate after about h⁴/ε² steps

    If $T \ge c_3 h^4 \varepsilon^{-2} \log^4 T \log(SAT/\delta)$, then $\|Q_T - Q^*\|_\infty \le \varepsilon$
    with probability at least $1 - \delta$.
    """
    return dataclasses.replace(
        _rate(FourStates, 4, T=64_000, logs=(0, 1), trials=1024, run=run),
        not_shown="The exponent in T uses the steps of (29a), with c₁ = c₂ = 1. The exponent in h uses "
        "smaller ones, with 1 or log T for log³T, since with log³T the error is a large share of h until T "
        "far exceeds h²log³T. At the longer horizons ε is above 1. The logarithms are not measured.",
    )


@experiment(
    "generative.td-rate",
    source="Tutorial, Theorem 3.6 and (34)",
    assumptions=[*_ASSUMED, "step sizes (33a)"],
    variants=[Variant("h² in place of h³", theory={"ε² in h, rescaled-linear steps": 2}), _FASTER],
)
def td_rate(run: Run) -> Findings:
    r"""TD learning is ε-accurate after about h³/ε² steps

    If $T \ge c_3 h^3 \varepsilon^{-2} \log^3 T \log(ST/\delta)$, then $\|V_T - V\|_\infty \le \varepsilon$
    with probability at least $1 - \delta$.
    """
    process, comparisons = RewardProcess(0.9, lam=0.5), []
    for name, eta in [("rescaled-linear", None), ("constant", 0.05)]:
        V = td_learning(process.mdp(), steps=1000, trials=20_000, seed=seed_for(run, name), eta=eta).V
        error = mean_interval((V[:, 0] - process.values()[0]) ** 2)
        comparisons.append(
            compare(f"mean squared error, {name} steps", error, "==", process.td_mse(1000, eta))
        )
    return dataclasses.replace(
        _rate(RewardProcess, 3, T=24_000, logs=(2, 2), trials=2048, run=run),
        comparisons=comparisons,
        not_shown="The steps are the two ends of (33a), with c₁ = c₂ = 1. At the longer horizons ε is "
        "above 1. The logarithms are not measured.",
    )


@functools.lru_cache(maxsize=len(HORIZONS))  # a broken variant judges the same runs
def _reduced(family: FourStates, run: Run) -> Epochs:
    trials, seed = 15_000 if run.thorough else 1500, seed_for(run, str(family))
    return variance_reduced_q_learning(
        family.mdp(), epochs=8, trials=trials, seed=seed, delta=DELTA, c1=0.005
    )


@experiment(
    "generative.variance-reduced-rate",
    source="Wainwright (2019), which §3.3.3 of the tutorial cites; the bound is our reconstruction",
    assumptions=[r"$Q_0 = 0$", r"epochs of order $h^3$ steps, and batches of order $4^m h^2$ samples"],
    variants=[
        Variant("h² in place of h³", theory={"samples × ε² in h": 2}),
        Variant("the error quarters in each epoch", base=4),
    ],
)
def variance_reduced_rate(run: Run, base: int = 2) -> Findings:
    r"""Variance-reduced Q-learning halves its error bound in each epoch

    With probability at least $1 - \delta$, after $M$ epochs
    $\|Q - Q^*\|_\infty \le (\|\sigma^*\|_\infty + (1-\gamma) \|Q^*\|_\infty) / 2^M$, where
    $\sigma^*(s, a)$ is the standard deviation of $\gamma V^*(s')$. On the model that is hard for
    Q-learning, accuracy $\varepsilon$ then takes about $h^3/\varepsilon^2$ samples of each pair.
    """
    comparisons, costs = [], []
    for h in HORIZONS:
        family = FourStates(1 - 1 / h)
        mdp, V, found = family.mdp(), family.values(), _reduced(family, run)
        errors = _errors(mdp, found.history)
        trials, epochs = errors.shape
        sigma = mdp.gamma * math.sqrt(variance(mdp.P, V).max())
        above = np.count_nonzero(errors[:, -1] > (sigma + (1 - mdp.gamma) * V.max()) / base**epochs)
        rate = proportion_interval(int(above), trials)
        comparisons.append(compare(f"runs above the bound, h = {h}", rate, "<=", DELTA))
        costs.append(_squared_quantile(errors[:, -1]).scaled(found.samples[-1]))
    # Each epoch is read off trials of its own, so that the points are independent.
    samples, decay = found.samples[3::2], [_squared_quantile(errors[i::3, 3 + 2 * i]) for i in range(3)]
    return Findings(
        [
            fit_exponent("samples × ε² in h", HORIZONS, costs, 3),
            fit_exponent("ε² in samples", samples, decay, -1),
        ],
        comparisons,
        [costs[-1].scaled(h**-3, f"samples × ε²/h³ at h = {h}")],
        [
            Plot(
                f"After {epochs} epochs",
                "h = 1/(1−γ)",
                "samples × ε²",
                [Series.of("measured", HORIZONS, costs)],
            ),
            Plot(f"By epoch, h = {h}", "samples of each pair", "ε²", [Series.of("measured", samples, decay)]),
        ],
        trials=trials * len(HORIZONS),
        not_shown="The constants are unspecified; c₁ = 0.005 and c₂ = 1 are run, on the four-state model "
        "alone. The restart by which the paper reaches the minimax rate on every model is not run.",
    )
