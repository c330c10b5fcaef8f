"""Q-learning needs h⁴ samples where h³ are enough (Theorem 3.5)."""

import numpy as np

from theorycheck.algorithms.generative import model_based
from theorycheck.algorithms.q_learning import q_learning, variance_reduced_q_learning
from theorycheck.engine.claims import Run, Variant, experiment
from theorycheck.engine.rates import Estimate, Findings, Plot, Series, compare, fit_exponent, mean_interval
from theorycheck.engine.seeds import seed_for
from theorycheck.instances.stochastic_approximation import FourStates
from theorycheck.validation import Array

_THEORY = {
    "Q-learning": 4,
    "Q-learning, c = ¼": 4,
    "Q-learning, constant step": 4,
    "TD": 3,
    "plug-in": 3,
    "variance-reduced Q-learning": 3,
}


@experiment(
    "generative.q-learning-lower",
    source="Tutorial, Theorem 3.5",
    assumptions=["γ ≥ ¾", "T ≥ c₃h²", "Q₀ = 0", "rescaled-linear or constant step sizes"],
    variants=[
        Variant("h³ for Q-learning", theory={"Q-learning in h": 3}),
        Variant("h⁵ for Q-learning", theory={"Q-learning in h": 5}),
        Variant("the same for A = 1", theory={"TD in h": 4}),
        Variant("the same for every learner", theory={"variance-reduced Q-learning in h": 4}),
    ],
)
def q_learning_lower(run: Run) -> Findings:
    r"""Q-learning misses the minimax rate by a factor of the horizon

    With $h = 1/(1-\gamma)$, on some MDP with four states and two actions,
    $\max_s \mathbb{E}(V_T(s) - V^*(s))^2 \geq c\,h^4/(T \log^2 T)$. On the same MDP, TD, the plug-in
    estimate and variance-reduced Q-learning have errors of order $h^3/T$.
    """
    horizons, trials = ([10, 20, 40, 80, 160], 6000) if run.thorough else ([10, 20, 40, 80], 3000)
    families = [FourStates(1 - 1 / h) for h in horizons]
    measured = [_errors(family, trials, run) for family in families]
    curves = {name: [at[name] for at in measured] for name in _THEORY}
    comparisons = []
    for h, family, at in zip(horizons, families, measured, strict=True):
        T = _steps(family)
        comparisons += [
            compare(f"T·MSE of TD at h = {h}", at["TD"], "==", T * family.td_mse(T)),
            compare(f"T·MSE of plug-in at h = {h}", at["plug-in"], "==", T * family.plug_in_mse(T)),
        ]
    series = [Series.of(name, horizons, points) for name, points in curves.items()]
    series.append(Series("TD, exact", horizons, [c.reference for c in comparisons[::2]], style="line"))
    h = horizons[-1]
    return Findings(
        [fit_exponent(f"{name} in h", horizons, curves[name], power) for name, power in _THEORY.items()],
        comparisons,
        [
            curves["Q-learning"][-1].scaled(h**-4, f"T·MSE/h⁴ of Q-learning at h = {h}"),
            curves["TD"][-1].scaled(h**-3, f"T·MSE/h³ of TD at h = {h}"),
        ],
        [Plot("Four states, T = 16h²", "h = 1/(1−γ)", "samples × mean squared error", series)],
        trials=5 * trials * len(horizons),
        not_shown="The theorem covers every rescaled-linear and constant schedule, and three are run. With "
        "smaller steps the initial error partly cancels the upward bias at these horizons. The factor log²T "
        "is not measured.",
    )


def _steps(family: FourStates) -> int:
    return round(16 * family.h**2)


def _errors(family: FourStates, trials: int, run: Run) -> dict[str, Estimate]:
    """Samples × mean squared error of each learner: at state 2 for TD, and at state 1 for the others."""
    mdp, T, seed = family.mdp(), _steps(family), seed_for(run, str(family))

    def scaled(V: Array, samples: int = T, state: int = 1) -> Estimate:
        return mean_interval(samples * np.square(V[:, state] - family.values()[state]))

    default = q_learning(mdp, steps=T, trials=trials, seed=seed).V
    bold = q_learning(mdp, steps=T, trials=trials, seed=seed, c=0.25).V
    constant = q_learning(mdp, steps=T, trials=trials, seed=seed, eta=8 * family.h / T).V
    reduced = variance_reduced_q_learning(mdp, epochs=6, trials=trials, seed=seed, c1=0.5 / family.h)
    return {
        "Q-learning": scaled(default),
        "Q-learning, c = ¼": scaled(bold),
        "Q-learning, constant step": scaled(constant),
        "TD": scaled(default, state=2),
        "plug-in": scaled(model_based(mdp, samples=T, trials=trials, seed=seed).V),
        "variance-reduced Q-learning": scaled(reduced.V, reduced.samples[-1]),
    }
