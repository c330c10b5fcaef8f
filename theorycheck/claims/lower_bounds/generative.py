"""Minimax lower bounds with a generative model: for policies, for Q* and for the value of a policy."""

import math

import theorycheck.spaces as spaces
from theorycheck.algorithms.planning import evaluate, solve
from theorycheck.engine.claims import Erratum, Run, Variant, claim, experiment
from theorycheck.engine.rates import Findings, compare, fit_exponent
from theorycheck.engine.relations import Relation, ge, le
from theorycheck.instances.generative import HiddenAction, QEstimation, ValueEstimation
from theorycheck.instances.stochastic_approximation import RewardProcess
from theorycheck.mdp.model import MDP
from theorycheck.notation import sup
from theorycheck.sweeps.findings import (
    FIXED_SAMPLES,
    attained,
    curve,
    pooled,
    sample_constant,
    scaling,
    total_samples,
)
from theorycheck.sweeps.summary import TARGET, natural_budget

E6 = Erratum(
    "E6",
    "missing assumption",
    "Theorem 3.2 is stated for any ε < h and any S, A and γ. But the policy that is greedy for the rewards "
    "uses no sample and loses at most γh, and with one state or one action nothing need be learnt. The usual "
    "form asks for S, A ≥ 2, γ away from 0, and small ε/h and δ. It also picks the hard MDP after the "
    "algorithm, not before: on any one MDP, some algorithm is right without looking.",
)
_MANY = (10**3, 10**5, 10**7, 10**9)
_AROUND = (0.25, 1, 4)


@experiment(
    "generative.minimax-lower",
    source="Tutorial, Theorem 3.2",
    assumptions=["S, A ≥ 2", "γ ≥ 0.4", "ε ≤ h/8", "δ ≤ ⅛"],
    erratum=E6,
    variants=[
        Variant("h⁴ samples are needed", theory={"exact floor in h": 4}),
        Variant("h² samples are enough", theory={"plug-in in h": 2}),
        Variant("1/ε for 1/ε²", theory={"plug-in in ε": -1}),
        Variant("no logarithm", theory={"exact floor in log(S/δ)": 0}),
        Variant("a floor half as high again", floor=1.5),
        Variant("the printed range", accuracy=0.75),
    ],
)
def minimax_lower(run: Run, floor: float = 1.0, accuracy: float = 1 / 8) -> Findings:
    r"""Learning a policy takes as many samples as the plug-in planner uses

    With $h = 1/(1-\gamma)$, every algorithm needs of order $SA\,h^3 \varepsilon^{-2} \log(SA/\delta)$
    samples, on some MDP, to return an $\varepsilon$-optimal policy with probability $1-\delta$.
    """
    needed = [natural_budget(HiddenAction(0.9, 0.1, K)) for K in _MANY]
    exact = Findings(
        [
            fit_exponent("exact floor in log(S/δ)", [math.log(K / TARGET) for K in _MANY], needed, 1),
            total_samples("exact floor in A, all pairs", _MANY, lambda L: HiddenAction(0.9, 0.1, L=L)),
        ],
        [
            compare(
                "worst loss with no samples at γ = ½, against ε", _worst_myopic_loss(0.5), ">=", 2 * accuracy
            )
        ],
        [sample_constant("n·ε²/h³ at error ⅛", HiddenAction(0.99, 0.1), 0.1**2 / 100**3)],
    )
    return pooled(
        attained(scaling(run, "generative-horizon")),
        attained(scaling(run, "generative-accuracy")),
        attained(curve(run, HiddenAction(0.9, 0.1, K=4, L=3), "plug-in", "4 states, 3 actions", _AROUND)),
        attained(curve(run, HiddenAction(0.9, 0.1, K=16), "plug-in", "16 states", _AROUND)),
        curve(run, HiddenAction(0.9, 0.1), "q-learning", "1 state", _AROUND),
        exact,
        floor=floor,
        not_shown=f"{FIXED_SAMPLES} The growth in S and A is that of the exact floor, which is simulated up "
        "to 16 states.",
    )


@claim(
    "generative.myopic-loss",
    mdp=spaces.mdps(),
    source="Ours, for the range of Theorem 3.2",
    variants=[Variant("nine tenths of the bound", factor=0.9)],
    provable=True,
    cases=1000,
    models_up_to=5000,
)
def myopic_loss(mdp: MDP, factor: float = 1) -> Relation:
    r"""Acting on the rewards alone loses at most γh

    The policy $\pi$ that is greedy for $r$ needs no sample, and
    $\|V^* - V^\pi\|_\infty \le \gamma/(1-\gamma)$.
    """
    return le(_myopic_loss(mdp), factor * mdp.gamma * mdp.h, informative=mdp.A > 1 and mdp.gamma > 0)


@claim(
    "errata.e6-minimax-range",
    gamma=spaces.reals(0, 0.99),
    accuracy=spaces.reals(0.01, 0.99),
    source="Tutorial, Theorem 3.2",
    expected="refuted",
    erratum=E6,
    examples=[{"gamma": 0.5, "accuracy": 0.75}],
    cases=100,
)
def minimax_range_as_printed(gamma: float, accuracy: float) -> Relation:
    r"""Every accuracy below the horizon takes samples

    For any $\gamma$ and any $\varepsilon < h = 1/(1-\gamma)$, here a given share of $h$, an algorithm that
    uses no samples loses at least $\varepsilon$ on some MDP. The left side is the worst loss of the policy
    that is greedy for the rewards: $\gamma h$, by generative.myopic-loss.
    """
    return ge(_worst_myopic_loss(gamma), accuracy / (1 - gamma))


def _myopic_loss(mdp: MDP) -> float:
    return sup(solve(mdp).V - evaluate(mdp, mdp.r.argmax(axis=1)).V)


def _worst_myopic_loss(gamma: float) -> float:
    """The loss where `myopic_loss` is tight: one unpaid move would reach a state that pays for ever."""
    return _myopic_loss(MDP([[[1, 0], [0, 1]], [[0, 1], [0, 1]]], [[0, 0], [1, 1]], gamma))


@experiment(
    "generative.estimation-lower",
    source="Azar, Munos and Kappen (2013), Theorem 3, which the tutorial restates as Theorem 3.2",
    assumptions=["γ ≥ 0.4", "ε ≤ 3γh/64"],
    variants=[
        Variant("h⁴ samples are needed", theory={"exact floor in h": 4}),
        Variant("h² samples are enough", theory={"plug-in in h": 2}),
        Variant("a floor three times as high", floor=3),
    ],
)
def estimation_lower(run: Run, floor: float = 1.0) -> Findings:
    r"""Estimating the optimal Q-function is as hard as learning a policy

    With $h = 1/(1-\gamma)$, every estimator needs of order $SA\,h^3 \varepsilon^{-2} \log(SA/\delta)$
    samples, on some MDP, to reach $\|\hat{Q} - Q^*\|_\infty \leq \varepsilon$ with probability $1-\delta$.
    """
    needed = [natural_budget(QEstimation(0.9, 0.1, K)) for K in _MANY]
    exact = Findings(
        [fit_exponent("exact floor in log(SA/δ)", [math.log(K / TARGET) for K in _MANY], needed, 1)],
        constants=[sample_constant("n·ε²/h³ at error ⅛", QEstimation(0.99, 0.1), 0.1**2 / 100**3)],
    )
    return pooled(
        scaling(run, "estimation-horizon"),
        scaling(run, "estimation-accuracy"),
        curve(run, QEstimation(0.9, 0.1, K=2, L=2), "plug-in", "4 uncertain pairs", _AROUND),
        exact,
        floor=floor,
        not_shown=f"{FIXED_SAMPLES} The plug-in estimate does not know that only two values are possible, so "
        "it stays above the floor by a constant factor.",
    )


@experiment(
    "generative.td-lower",
    source="Tutorial, (35)",
    assumptions=["S ≥ 2", "γ ≥ 0.4", "ε ≤ h/8"],
    variants=[
        Variant("h⁴ samples are needed", theory={"exact floor in h": 4}),
        Variant("h³ on every reward process", theory={"exact plug-in error in h, λ = ½": 3}),
        Variant("a floor three times as high", floor=3),
    ],
)
def td_lower(run: Run, floor: float = 1.0) -> Findings:
    r"""No way of evaluating a policy has a better rate than TD

    With $h = 1/(1-\gamma)$, every estimator needs of order $S h^3 \varepsilon^{-2}$ samples, on some reward
    process, to reach $\|\hat{V} - V\|_\infty < \varepsilon$.
    """
    horizons, T = (10, 20, 40, 80, 160), 200_000
    td = [RewardProcess(1 - 1 / h).td_mse(T) for h in horizons]
    easier = [RewardProcess(1 - 1 / h, lam=0.5).plug_in_mse(T) for h in horizons]
    exact = Findings(
        [
            total_samples("exact floor in S, all states", _MANY, lambda K: ValueEstimation(0.9, 0.1, K)),
            fit_exponent("exact TD error in h", horizons, td, 3),
            fit_exponent("exact plug-in error in h, λ = ½", horizons, easier, 2),
        ],
        constants=[sample_constant("n·ε²/h³ at error ⅛", ValueEstimation(0.99, 0.1), 0.1**2 / 100**3)],
    )
    return pooled(
        scaling(run, "evaluation-horizon"),
        scaling(run, "evaluation-accuracy"),
        curve(run, ValueEstimation(0.9, 0.1, K=3), "q-learning", "3 one-action states, so TD", _AROUND),
        exact,
        floor=floor,
        not_shown=f"{FIXED_SAMPLES} The rate is a worst case: TD does not match the plug-in estimate on the "
        "easier processes, such as λ = 1.",
    )
