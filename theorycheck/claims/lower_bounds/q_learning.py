"""Q-learning needs h⁴ samples where h³ are enough (Theorem 3.5)."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from theorycheck.algorithms.generative import model_based
from theorycheck.algorithms.q_learning import (
    StateValues,
    q_learning,
    td_learning,
    variance_reduced_q_learning,
)
from theorycheck.engine.claims import Run, Variant, experiment
from theorycheck.engine.rates import (
    Estimate,
    Findings,
    Plot,
    Series,
    compare,
    fit_exponent,
    mean_interval,
    pooled,
)
from theorycheck.engine.seeds import seed_for
from theorycheck.instances.stochastic_approximation import FourStates
from theorycheck.mdp.model import MDP
from theorycheck.notation import Formula
from theorycheck.validation import Array


def _averaging(mdp: MDP, **options: Any) -> StateValues:
    """The mean over a state's actions in place of their maximum, which is TD for the uniform policy."""
    return td_learning(mdp, mdp.offered / mdp.offered.sum(axis=1, keepdims=True), **options)


@experiment(
    "generative.q-learning-lower",
    source="Tutorial, Theorem 3.5",
    assumptions=["γ ≥ ¾", "T = 16h²", "Q₀ = 0"],
    variants=[
        Variant("the mean over actions in place of the maximum", learn=_averaging),
        Variant("h³ for Q-learning", theory={"Q-learning in h": 3}),
        Variant("the same for every learner", theory={"variance-reduced Q-learning in h": 4}),
    ],
)
def q_learning_lower(run: Run, learn: Formula = q_learning) -> Findings:
    r"""Q-learning misses the minimax rate by a factor of the horizon

    On an MDP with four states and two actions, Q-learning's $\mathbb{E}(V_T(s) - V^*(s))^2$ has order $h^4/T$
    at one state, with the steps $1/(1 + t/h)$, $1/(1 + t/(4h))$ and $8h/T$. On the same MDP, TD, the plug-in
    estimate and variance-reduced Q-learning have errors of order $h^3/T$.
    """
    horizons, effort = ([10, 20, 40, 80, 160], 4) if run.thorough else ([10, 25, 60], 1)
    families = [FourStates(1 - 1 / h) for h in horizons]
    few, many = 1024 * effort, 3000 * effort  # Q-learning's error is mostly bias, and varies little
    series = []

    def measured(
        name: str, power: int, error: Formula, trials: int, exact: Formula | None = None
    ) -> Findings:
        points = [error(f, trials=trials, seed=seed_for(run, f"{name}, {f}")) for f in families]
        series.append(Series.of(name, horizons, points))
        comparisons = [
            compare(f"T·MSE of {name} at h = {f.h:.0f}", point, "==", _steps(f) * exact(f, _steps(f)))
            for f, point in zip(families, points, strict=True)
            if exact
        ]
        h = horizons[-1]
        unit = f"h{'³' if power == 3 else '⁴'}"
        return Findings(
            [fit_exponent(f"{name} in h", horizons, points, power)],
            comparisons,
            [points[-1].scaled(h**-power, f"T·MSE/{unit} of {name} at h = {h}")],
            trials=trials * len(families),
        )

    def stepping(step: Formula) -> Formula:
        def error(family: FourStates, **sampling: int) -> Estimate:
            T = _steps(family)
            V = learn(family.mdp(), steps=T, eta=step(np.arange(1, T + 1), family.h), **sampling).V
            return _cost(family, V[:, 1], T)

        return error

    def parts() -> Iterator[Findings]:
        yield measured("Q-learning", 4, stepping(lambda t, h: 1 / (1 + t / h)), few)
        yield measured("Q-learning, c = ¼", 4, stepping(lambda t, h: 1 / (1 + t / (4 * h))), few)
        yield measured("Q-learning, constant step", 4, stepping(lambda t, h: 8 * h / len(t)), few)
        yield measured("TD", 3, _td, many, FourStates.td_mse)
        yield measured("plug-in", 3, _plug_in, many, FourStates.plug_in_mse)
        yield measured("variance-reduced Q-learning", 3, _reduced, many)
        title = "Four states, T = 16h²"
        yield Findings(plots=[Plot(title, "h = 1/(1−γ)", "samples × mean squared error", series)])

    return pooled(
        parts(),
        "The theorem covers every rescaled-linear and constant schedule, and three are run. With smaller "
        "steps the initial error partly cancels the upward bias at these horizons. The factor log²T is not "
        "measured.",
    )


def _steps(family: FourStates) -> int:
    return round(16 * family.h**2)


def _cost(family: FourStates, estimates: Array, samples: int) -> Estimate:
    """Samples × mean squared error, at state 1 or at state 2, which has the same value."""
    return mean_interval(samples * np.square(estimates - family.values()[1]))


def _td(family: FourStates, **sampling: Any) -> Estimate:
    T = _steps(family)
    return _cost(family, td_learning(family.process.mdp(), steps=T, **sampling).V[:, 0], T)


def _plug_in(family: FourStates, **sampling: Any) -> Estimate:
    T = _steps(family)
    return _cost(family, model_based(family.mdp(), samples=T, **sampling).V[:, 1], T)


def _reduced(family: FourStates, **sampling: Any) -> Estimate:
    found = variance_reduced_q_learning(family.mdp(), epochs=6, c1=0.5 / family.h, **sampling)
    return _cost(family, found.V[:, 1], found.samples[-1])
