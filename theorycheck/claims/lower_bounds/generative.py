"""Minimax lower bounds with a generative model: for policies, for Q* and for the value of a policy."""

import operator
from collections.abc import Iterator

import theorycheck.spaces as spaces
from theorycheck.algorithms.planning import evaluate, solve
from theorycheck.claims.lower_bounds.shared import OVERDRAWN, TOLD, WASTEFUL
from theorycheck.engine.claims import Erratum, Run, Variant, claim, experiment
from theorycheck.engine.rates import Findings, fit_exponent, pooled
from theorycheck.engine.relations import Relation, ge, le
from theorycheck.instances.generative import HiddenAction, QEstimation, ValueEstimation
from theorycheck.instances.stochastic_approximation import RewardProcess
from theorycheck.mdp.model import MDP
from theorycheck.notation import Formula, sup
from theorycheck.sweeps.findings import attained, curve, logarithm, sample_constant, scaling
from theorycheck.sweeps.sequential import adaptively

E6 = Erratum(
    "E6",
    "missing assumption",
    "Theorem 3.2 is stated for any ε < h and any S, A and γ. But the policy that is greedy for the rewards "
    "uses no sample and loses at most γh, and with one state or one action nothing need be learnt. The usual "
    "form asks for S, A ≥ 2, γ away from 0, and small ε/h and δ. It also picks the hard MDP after the "
    "algorithm, not before: on any one MDP, some algorithm is right without looking.",
)


@experiment(
    "generative.minimax-lower",
    source="Tutorial, Theorem 3.2; the floors are ours",
    assumptions=["S, A ≥ 2", "γ ≥ 0.4", "ε ≤ h/8", "δ ≤ ⅛"],
    erratum=E6,
    variants=[
        OVERDRAWN,
        WASTEFUL,
        Variant("a sequential test that counts a quarter of its samples", counted=1 / 4),
        Variant("a sequential test that risks δ in every state", risk=lambda delta, states: delta),
        Variant("h² samples are enough", theory={"plug-in in h": 2}),
        Variant("no logarithm", theory={"exact floor in log(S/δ)": 0}),
    ],
)
def minimax_lower(
    run: Run, draws: float = 1, counted: float = 1, risk: Formula = operator.truediv
) -> Findings:
    r"""Learning a policy takes as many samples as the plug-in planner uses

    Let each of $S$ states hide one better action among $A$, and $n = h^3/\varepsilon^2$. To return an
    $\varepsilon$-optimal policy with probability $1-\delta$, with equally many samples of every pair, any
    learner needs of order $n \log(S/\delta)$ of each. The plug-in planner attains that floor. One that
    samples adaptively needs of order $S (A + \log(S/\delta))\,n$ in all, and a sequential test takes no more.
    """

    def parts() -> Iterator[Findings]:
        family, several = HiddenAction(0.9, 0.1), HiddenAction(0.9, 0.1, K=4, L=3)
        yield attained(curve(run, several, "plug-in", "4 states, 3 actions", draws=draws))
        yield from adaptively(run, family.coins, "S", counted, risk)
        yield attained(scaling(run, "generative-horizon"))
        yield attained(scaling(run, "generative-accuracy"))
        yield curve(run, family, "q-learning", "1 state")
        yield logarithm(family.coins, "S")
        yield sample_constant("n·ε²/h³ at error ⅛", HiddenAction(0.99, 0.1), 0.1**2 / 100**3)

    return pooled(
        parts(),
        "The theorem multiplies A by the logarithm. On this family an adaptive learner pays only their sum, "
        f"so the product is shown for equal sampling alone. {TOLD}",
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
    assumptions=["γ ≥ 0.4", "ε ≤ 3γh/64", "δ ≤ ⅛"],
    variants=[OVERDRAWN, Variant("h² samples are enough", theory={"plug-in in h": 2})],
)
def estimation_lower(run: Run, draws: float = 1) -> Findings:
    r"""Estimating the optimal Q-function is as hard as learning a policy

    Let each of $SA$ pairs have one of two values, more than $2\varepsilon$ apart. To reach
    $\|\hat{Q} - Q^*\|_\infty \leq \varepsilon$ with probability $1-\delta$, any estimator needs of order
    $SA\,h^3 \varepsilon^{-2} \log(SA/\delta)$ samples, even if it samples adaptively. The plug-in estimate
    has that order in $h$ and $\varepsilon$, and a sequential test in $SA$ and $\delta$.
    """

    def parts() -> Iterator[Findings]:
        family = QEstimation(0.9, 0.1)
        yield curve(run, QEstimation(0.9, 0.1, K=2, L=2), "plug-in", "4 uncertain pairs", draws=draws)
        yield scaling(run, "estimation-horizon")
        yield scaling(run, "estimation-accuracy")
        yield from adaptively(run, family.coins, "SA")
        yield logarithm(family.coins, "SA")
        yield sample_constant("n·ε²/h³ at error ⅛", QEstimation(0.99, 0.1), 0.1**2 / 100**3)

    return pooled(
        parts(),
        "The plug-in estimate does not know that only two values are possible, so it stays above the floor "
        f"by a constant factor. {TOLD}",
    )


@experiment(
    "generative.td-lower",
    source="Tutorial, (35); the floors are ours",
    assumptions=["S ≥ 2", "γ ≥ 0.4", "ε ≤ h/8", "δ ≤ ⅛"],
    variants=[
        OVERDRAWN,
        Variant("h³ on every reward process", theory={"exact plug-in error in h, λ = ½": 3}),
    ],
)
def td_lower(run: Run, draws: float = 1) -> Findings:
    r"""No way of evaluating a policy has a better rate than TD

    Let each of $S$ states have one of two values, $2\varepsilon$ apart. To reach
    $\|\hat{V} - V\|_\infty < \varepsilon$ with probability $1-\delta$, any estimator needs of order
    $S h^3 \varepsilon^{-2} \log(S/\delta)$ samples, even if it samples adaptively. TD's mean squared error on
    such a state has order $h^3$ too.
    """

    def parts() -> Iterator[Findings]:
        several, horizons, T = ValueEstimation(0.9, 0.25, K=3), (10, 40, 160), 200_000
        yield curve(run, several, "q-learning", "3 one-action states, so TD", draws=draws)
        yield scaling(run, "evaluation-horizon")
        yield scaling(run, "evaluation-accuracy")
        yield from adaptively(run, several.coins, "S")
        td = [RewardProcess(1 - 1 / h).td_mse(T) for h in horizons]
        easier = [RewardProcess(1 - 1 / h, lam=0.5).plug_in_mse(T) for h in horizons]
        yield Findings(
            [
                fit_exponent("exact TD error in h", horizons, td, 3),
                fit_exponent("exact plug-in error in h, λ = ½", horizons, easier, 2),
            ]
        )
        yield sample_constant("n·ε²/h³ at error ⅛", ValueEstimation(0.99, 0.1), 0.1**2 / 100**3)

    return pooled(
        parts(),
        "The rate is a worst case: TD does not match the plug-in estimate on the easier processes, such as "
        f"λ = 1. {TOLD}",
    )
