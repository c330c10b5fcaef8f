"""The minimax lower bound for offline learning (Theorem 5.5)."""

from collections.abc import Iterator

import numpy as np
from threadpoolctl import threadpool_limits

import theorycheck.spaces as spaces
from theorycheck.algorithms.offline import concentrability, offline_dataset
from theorycheck.algorithms.planning import occupancy, solve
from theorycheck.claims.lower_bounds.shared import OVERDRAWN
from theorycheck.engine.claims import Run, Variant, claim, experiment
from theorycheck.engine.rates import Estimate, Findings, compare, pooled, proportion_interval
from theorycheck.engine.relations import Relation, eq
from theorycheck.engine.seeds import seed_for
from theorycheck.instances.offline import OfflinePair
from theorycheck.mdp.model import MDP
from theorycheck.notation import Formula
from theorycheck.sweeps.findings import curve, sample_constant, scaling
from theorycheck.sweeps.summary import TARGET, natural_budget
from theorycheck.validation import Array

_PAIR = OfflinePair(0.9, 0.1)


def _hard_data(mdp: MDP) -> Array:
    return _PAIR.behaviour


def _expert_data(mdp: MDP) -> Array:
    return occupancy(mdp, solve(mdp).policy, _PAIR.rho)


@experiment(
    "offline.minimax-lower",
    source="Tutorial, Theorem 5.5",
    assumptions=["γ ≥ ⅔", "S ≥ 2", "the clipped concentrability C is at least 8γ/S", "0 < ε ≤ h/42"],
    variants=[
        OVERDRAWN,
        Variant("expert data, whose unclipped C* is 1", behaviour=_expert_data),
        Variant("h⁴ samples are needed", theory={"exact floor in h": 4}),
        Variant("C² for C", theory={"exact floor in C": 2}),
    ],
)
def offline_lower(run: Run, draws: float = 1, behaviour: Formula = _hard_data) -> Findings:
    r"""Offline learning takes as many samples as VI-LCB's bound

    With $h = 1/(1-\gamma)$ and $N \leq c_2 S C h^3 / \varepsilon^2$ transitions, on one of two MDPs any
    estimator loses more than $\varepsilon$ with probability at least $1/8$. The plug-in planner needs that
    order in $h$, $\varepsilon$ and $C$.
    """

    def parts() -> Iterator[Findings]:
        yield Findings([], [compare("error of imitating the data", _imitation(run, behaviour), ">=", TARGET)])
        yield curve(run, _PAIR, "vi-lcb", "c_b = 0.1", draws=draws, c_b=0.1)
        yield curve(run, _PAIR, "vi-lcb", "c_b = 144", (0.25, 1, 4, 16, 64, 256, 1024))
        yield scaling(run, "offline-horizon")
        yield scaling(run, "offline-accuracy")
        yield scaling(run, "offline-concentrability")
        yield sample_constant("c₂ = N·ε²/(SCh³) at error ⅛", _PAIR, 0.1**2 / (4 * 4 * 10**3))

    with threadpool_limits(1):  # each floor is one small matrix product, after which BLAS's threads spin
        return pooled(
            parts(),
            "S is not varied: it enters the pair only through the share 2/(SC) of the data at the state that "
            "matters, so its exponent is that of C by construction. VI-LCB is only held against the floor: "
            "with the published constant its penalty decides the policy at these sizes, so its error is not "
            "even monotone in N.",
        )


def _imitation(run: Run, behaviour: Formula, trials: int = 1000) -> Estimate:
    """The error of taking each state's commonest action, with too few samples for the floor to reach ⅛."""
    seed, wrong = seed_for(run, "imitation"), 0
    for hidden, count in enumerate(np.bincount(_PAIR.draw(np.random.default_rng(seed), trials).ravel())):
        mdp = _PAIR.mdp(hidden)
        counts = offline_dataset(
            mdp, behaviour(mdp), natural_budget(_PAIR) - 1, trials=count, seed=seed ^ (1 + hidden)
        )
        wrong += int(_PAIR.errors(hidden, counts.sum(axis=-1).argmax(axis=-1)).sum())
    return proportion_interval(wrong, trials)


@claim(
    "offline.hard-pair-coverage",
    gamma=spaces.reals(0.7, 0.99),
    states=spaces.integers(2, 8),
    C=spaces.reals(4, 100),
    hidden=spaces.integers(0, 1),
    source="Tutorial, Theorem 5.5 and Remark 5.2",
    assumptions=["γ ≥ ⅔", "C ≥ 8γ/S"],
    remark="Theorem 5.5 writes C* for this clipped coefficient, and says so. It can be below 1.",
    cases=300,
    variants=[Variant("the unclipped coefficient", clipped=False)],
)
def hard_pair_coverage(gamma: float, states: int, C: float, hidden: int, clipped: bool = True) -> Relation:
    r"""The hard pair's data have the coverage that the lower bound names

    On both MDPs, $\max_{s,a} \min\{d^*(s,a), 1/S\} / d^b(s,a) = C$.
    """
    pair = OfflinePair(gamma, 0.05, states, C)
    return eq(concentrability(pair.mdp(hidden), pair.behaviour, pair.rho, clipped=clipped), C)
