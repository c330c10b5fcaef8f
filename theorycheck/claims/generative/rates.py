"""The error bounds of Q-learning, TD and variance-reduced Q-learning, on the instances where they are tight.

Each theorem bounds the sup-norm error with probability 1 − δ, so ε below is that quantile of the error.
"""

import math
from collections.abc import Iterator

import numpy as np

from theorycheck.algorithms.planning import solve
from theorycheck.algorithms.q_learning import (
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
    pooled,
    proportion_interval,
    quantile_interval,
)
from theorycheck.engine.seeds import seed_for
from theorycheck.instances.family import first_action_only
from theorycheck.instances.generative import stay_probability
from theorycheck.instances.stochastic_approximation import FourStates
from theorycheck.mdp.model import MDP
from theorycheck.notation import Formula, variance
from theorycheck.validation import Array

_LENGTHS = (8000, 96_000)
_SCHEDULES = {"rescaled-linear steps": False, "constant steps": True}  # whether every step equals the last


def _errors(mdp: MDP, Q: Array) -> Array:
    """‖Q − Q*‖ over the offered pairs, for each of a stack of tables."""
    return np.abs(Q[..., mdp.offered] - solve(mdp).Q[mdp.offered]).max(axis=-1)


def _squared_quantile(errors: Array) -> Estimate:
    """ε², the squared error that a share 1 − δ of the trials stay below."""
    return quantile_interval(errors**2, 1 - DELTA, "ε²")


def _falling(h: float, actions: int) -> MDP:
    """State 0 pays 1 until it falls into a sink, under each of some identical actions. Its value is 3h/4."""
    gamma = 1 - 1 / h
    p = stay_probability(gamma)
    P, r = np.repeat([[[p, 1 - p]], [[0, 1]]], actions, axis=1), np.repeat([[1], [0]], actions, axis=1)
    return MDP(P, r, gamma, first_action_only(2, actions, 1))


def _accuracy(run: Run, mdp: MDP, T: int, logs: int, constant: bool, step: Formula, trials: int) -> Estimate:
    """ε² after T steps of size 1/(1 + (1−γ)t/L), where L is log T to the power ``logs``."""
    eta = step(mdp.gamma, T if constant else np.arange(1, T + 1), math.log(T) ** -logs)
    seed = seed_for(run, f"{mdp.S}, {mdp.gamma}, {T}, {constant}")
    if mdp.A == 1:
        Q = td_learning(mdp, steps=T, trials=trials, seed=seed, eta=eta).V[..., None]
    else:
        Q = q_learning(mdp, steps=T, trials=trials, seed=seed, eta=eta).Q
    return _squared_quantile(_errors(mdp, Q))


def _in_length(run: Run, actions: int, logs: int, step: Formula) -> Iterator[Findings]:
    """The exponent of ε² in T/L, on the hard state and on a dense model."""
    rng, trials = np.random.default_rng(0), 5120 if run.thorough else 1024
    dense = MDP(rng.dirichlet(np.ones(4), (4, actions)), rng.random((4, actions)), 0.5)
    cases = {name: (_falling(2, actions), constant) for name, constant in _SCHEDULES.items()}
    x = [T / math.log(T) ** logs for T in _LENGTHS]
    for name, (mdp, constant) in (cases | {"a dense model": (dense, False)}).items():
        points = [_accuracy(run, mdp, T, logs, constant, step, trials) for T in _LENGTHS]
        yield Findings([fit_exponent(f"ε² in T/L, {name}", x, points, -1)], trials=trials * len(x))


def _in_horizon(run: Run, actions: int, logs: int, step: Formula, lengths: dict[float, int]) -> Findings:
    """The exponent of ε²T/L in h. Each horizon has a length T that brings ε below 1."""
    horizons, exponents, comparisons, series = list(lengths), [], [], []
    counts = [n * (5 if run.thorough else 1) for n in (2048, 512)]  # the short horizon's trials cost little
    measure = "ε²T/((4γ−1)L)" if actions == 1 else "ε²T/L"
    for name, constant in _SCHEDULES.items():
        scaled = []
        for (h, T), trials in zip(lengths.items(), counts, strict=True):
            error = _accuracy(run, _falling(h, actions), T, logs, constant, step, trials)
            comparisons.append(compare(f"ε² at h = {h:g} and T = {T:,}, {name}", error, "<=", 1))
            divisor = math.log(T) ** logs
            if actions == 1:  # TD's variance has the factor 4γ − 1 < 3, which would pass for a power of h
                divisor *= 3 - 4 / h
            scaled.append(error.scaled(T / divisor))
        exponents.append(fit_exponent(f"{measure} in h, {name}", horizons, scaled, logs + 1))
        series.append(Series.of(name, horizons, scaled))
    unit = (h * math.log(T)) ** (logs + 1) * math.log(2 * actions * T / DELTA) / T
    return Findings(
        exponents,
        comparisons,
        [error.scaled(1 / unit, f"c₃ at h = {h:g}, {name}")],
        [Plot("The error at each horizon", "h = 1/(1−γ)", measure, series)],
        len(_SCHEDULES) * sum(counts),
    )


_ASSUMED = [r"$\gamma \ge 1/2$", r"$\varepsilon \le 1$", rf"$\delta = {DELTA}$", "a start at 0"]
_FIXED_STEP = Variant("a step of 0.1, however long the run", step=lambda gamma, t, c: 0.1)
_NOT_SHOWN = (
    "The theorem is about every model and every schedule between these two. Its two further logarithms are "
    "not measured."
)


@experiment(
    "generative.q-learning-rate",
    source="Tutorial, Theorem 3.4 and (30)",
    assumptions=[*_ASSUMED, "$A = 2$", "the two ends of the steps (29a), with $c_1 = c_2 = 1$"],
    variants=[_FIXED_STEP, Variant("h³ in place of h⁴", theory={"ε²T/L in h, rescaled-linear steps": 3})],
)
def q_learning_rate(run: Run, step: Formula = rescaled_linear) -> Findings:
    r"""Q-learning is ε-accurate after about h⁴/ε² steps

    Let $L = \log^3 T$, and $\eta_t = 1/(1 + t/(hL))$ or $1/(1 + T/(hL))$. Let $\varepsilon$ be the error
    $\|Q_T - Q^*\|_\infty$ that is met with probability $1 - \delta$. On a state with two identical actions,
    $\varepsilon^2$ has order $h^4 L / T$, so the $T$ of (29b) is enough.
    """

    def parts() -> Iterator[Findings]:
        yield from _in_length(run, 2, 3, step)
        yield _in_horizon(run, 2, 3, step, {2: 10_000, 10: 1_200_000})

    return pooled(parts(), _NOT_SHOWN)


@experiment(
    "generative.td-rate",
    source="Tutorial, Theorem 3.6 and (34)",
    assumptions=[*_ASSUMED, "the two ends of the steps (33a), with $c_1 = c_2 = 1$"],
    variants=[
        _FIXED_STEP,
        Variant("h² in place of h³", theory={"ε²T/((4γ−1)L) in h, rescaled-linear steps": 2}),
    ],
)
def td_rate(run: Run, step: Formula = rescaled_linear) -> Findings:
    r"""TD learning is ε-accurate after about h³/ε² steps

    Let $L = \log^2 T$, and $\eta_t = 1/(1 + t/(hL))$ or $1/(1 + T/(hL))$. Let $\varepsilon$ be the error
    $\|V_T - V\|_\infty$ that is met with probability $1 - \delta$. On a state that pays until it falls into a
    sink, $\varepsilon^2$ has order $(4\gamma - 1) h^3 L / T$, so the $T$ of (33b) is enough.
    """

    def parts() -> Iterator[Findings]:
        yield from _in_length(run, 1, 2, step)
        yield _in_horizon(run, 1, 2, step, {2: 10_000, 24: 450_000})

    return pooled(parts(), _NOT_SHOWN)


@experiment(
    "generative.variance-reduced-rate",
    source="Wainwright (2019), which §3.3.3 of the tutorial cites; the bound is our reconstruction",
    assumptions=[
        r"$Q_0 = 0$",
        rf"$\delta = {DELTA}$",
        r"epochs of order $h^3$ steps, and batches of order $4^m h^2$ samples",
    ],
    variants=[
        Variant("batches of one sample, so no variance is removed", c2=1e-12),
        Variant("h² in place of h³", theory={"samples × ε² in h": 2}),
    ],
)
def variance_reduced_rate(run: Run, c2: float = 1) -> Findings:
    r"""Variance-reduced Q-learning halves its error bound in each epoch

    On the model that is hard for Q-learning, with probability at least $1 - \delta$, after $M = 8$ epochs
    $\|Q - Q^*\|_\infty \le (\|\sigma^*\|_\infty + (1-\gamma) \|Q^*\|_\infty) / 2^M$, where $\sigma^*$ is
    the standard deviation of $\gamma V^*(s')$. Accuracy $\varepsilon$ takes about $h^3/\varepsilon^2$ samples
    of each pair.
    """
    horizons, epochs, trials = [10, 25, 60], 8, 15_000 if run.thorough else 1500

    def parts() -> Iterator[Findings]:
        costs = []
        for h in horizons:
            family = FourStates(1 - 1 / h)
            mdp, V, seed = family.mdp(), family.values(), seed_for(run, str(family))
            found = variance_reduced_q_learning(
                mdp, epochs=epochs, trials=trials, seed=seed, delta=DELTA, c1=0.005, c2=c2
            )
            errors, sigma = _errors(mdp, found.history), mdp.gamma * math.sqrt(variance(mdp.P, V).max())
            above = np.count_nonzero(errors[:, -1] > (sigma + (1 - mdp.gamma) * V.max()) / 2**epochs)
            rate = proportion_interval(int(above), trials)
            yield Findings([], [compare(f"runs above the bound, h = {h}", rate, "<=", DELTA)], trials=trials)
            costs.append(_squared_quantile(errors[:, -1]).scaled(found.samples[-1]))
        # Each epoch is read off trials of its own, so that the points are independent.
        samples, decay = found.samples[3::2], [_squared_quantile(errors[i::3, 3 + 2 * i]) for i in range(3)]
        by_horizon, by_epoch = Series.of("measured", horizons, costs), Series.of("measured", samples, decay)
        yield Findings(
            [
                fit_exponent("samples × ε² in h", horizons, costs, 3),
                fit_exponent("ε² in samples", samples, decay, -1),
            ],
            constants=[costs[-1].scaled(h**-3, f"samples × ε²/h³ at h = {h}")],
            plots=[
                Plot(f"After {epochs} epochs", "h = 1/(1−γ)", "samples × ε²", [by_horizon]),
                Plot(f"By epoch, h = {h}", "samples of each pair", "ε²", [by_epoch]),
            ],
        )

    return pooled(
        parts(),
        "The constants are unspecified; c₁ = 0.005 and c₂ = 1 are run. The restart by which the paper "
        "reaches the minimax rate on every model is not run.",
    )
