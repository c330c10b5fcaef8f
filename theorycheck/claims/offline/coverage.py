"""What a dataset covers: the empirical kernel and the concentrability coefficients.

The data's law of pairs is d^b(s, a) = mu(s)·pi_b(a|s), which is no restriction.
"""

import numpy as np

import theorycheck.spaces as spaces
from theorycheck.algorithms.offline import all_policy_concentrability, concentrability, empirical_kernel
from theorycheck.algorithms.planning import occupancy, solve
from theorycheck.engine.claims import Variant, claim
from theorycheck.engine.relations import Relation, assume, eq, ge, le
from theorycheck.mdp.model import MDP
from theorycheck.notation import Formula
from theorycheck.validation import Array

COVERED = ["the data cover the optimal policy, so that $C^*$ is finite"]


def optimal_occupancy(mdp: MDP, rho: Array) -> Array:
    return occupancy(mdp, solve(mdp).policy, rho)


def finite(C: float) -> float:
    assume(np.isfinite(C))
    return C


@claim(
    "offline.empirical-kernel",
    counts=spaces.datasets(most=20),
    source="Tutorial, (46)",
    variants=[Variant("rows of zeros at unvisited pairs", fill=0)],
    cases=1500,
)
def empirical_frequencies(counts: Array, fill: int = 1) -> list[Relation]:
    r"""The empirical kernel is a kernel, also where the data have holes

    Each row of $\hat P$ sums to 1. It is $N(s,a,s')/N(s,a)$ where $N(s,a) > 0$, and $1/S$ elsewhere.
    """
    P, visits = empirical_kernel(counts), counts.sum(axis=-1, keepdims=True)
    holes = visits == 0
    kinds = {"a visited pair": ~holes, "an unvisited pair": holes}
    return [
        eq(P.sum(axis=-1), 1, label="rows"),
        eq(
            P * np.where(holes, len(P), visits),
            np.where(holes, fill, counts),
            informative=kinds,
            label="entries",
        ),
    ]


@claim(
    "offline.concentrability-floor",
    mdp=spaces.mdps(),
    rho=spaces.distributions(),
    mu=spaces.distributions(),
    pi_b=spaces.policies(),
    source="Tutorial, Definition 5.1",
    assumptions=COVERED,
    variants=[Variant("the same for the clipped coefficient", clipped=True)],
    cases=1000,
    models_up_to=500,
)
def floor(mdp: MDP, rho: Array, mu: Array, pi_b: Array, clipped: bool = False) -> list[Relation]:
    r"""Concentrability is at least 1, and expert data attain it

    $C^* = \max_{s,a} d^*(s,a)/d^b(s,a) \ge 1$, with $0/0 = 0$, and $C^* = 1$ when $d^b = d^*$.
    """
    C = finite(concentrability(mdp, mu[:, None] * pi_b, rho, clipped=clipped))
    expert = concentrability(mdp, optimal_occupancy(mdp, rho), rho, clipped=clipped)
    return [ge(C, 1, informative=mdp.S * mdp.A > 1, label="any data"), eq(expert, 1, label="expert data")]


@claim(
    "offline.expert-data",
    mdp=spaces.mdps(),
    rho=spaces.distributions(),
    mu=spaces.distributions(),
    pi_b=spaces.policies(),
    share=spaces.reals(0, 1),
    source="Tutorial, after Definition 5.1 (the inequality is ours)",
    assumptions=COVERED,
    variants=[Variant("half the bound", factor=0.5)],
    cases=1000,
    models_up_to=500,
)
def expert_data(mdp: MDP, rho: Array, mu: Array, pi_b: Array, share: float, factor: float = 1) -> Relation:
    r"""Concentrability near 1 means nearly expert data

    $\frac{1}{2}\|d^* - d^b\|_1 \le 1 - 1/C^*$. In particular $C^* = 1$ only when $d^b = d^*$.
    """
    d = optimal_occupancy(mdp, rho)
    behaviour = share * d + (1 - share) * mu[:, None] * pi_b
    C = finite(concentrability(mdp, behaviour, rho))
    return le(np.abs(d - behaviour).sum() / 2, factor * (1 - 1 / C), informative=C > 1.001)


@claim(
    "offline.single-vs-all",
    mdp=spaces.mdps(states=(1, 4), actions=(1, 3)),
    rho=spaces.distributions(),
    mu=spaces.distributions(),
    pi_b=spaces.policies(),
    pi=spaces.policies(),
    source="Tutorial, after Definition 5.1",
    assumptions=["the data cover every policy"],
    variants=[Variant("the two coefficients are equal", at_most=eq)],
    cases=300,
    models_up_to=20,
    actions_up_to=100,
)
def single_vs_all(
    mdp: MDP, rho: Array, mu: Array, pi_b: Array, pi: Array, at_most: Formula = le
) -> list[Relation]:
    r"""Covering the optimal policy asks less than covering every policy

    Let $C$ be the least number with $d^\pi \le C d^b$ for all policies $\pi$. Then $C^* \le C$.
    """
    behaviour = mu[:, None] * pi_b
    C = finite(all_policy_concentrability(mdp, behaviour, rho))
    return [
        le(occupancy(mdp, pi, rho), C * behaviour, label="every policy"),
        at_most(concentrability(mdp, behaviour, rho), C, informative=mdp.A > 1, label="C*"),
    ]


@claim(
    "offline.clipped",
    mdp=spaces.mdps(),
    rho=spaces.distributions(),
    mu=spaces.distributions(),
    pi_b=spaces.policies(),
    source="Tutorial, Remark 5.2 (the lower bound is ours)",
    assumptions=COVERED,
    variants=[Variant("clipping changes nothing", at_most=eq), Variant("2/S as the lower bound", least=2)],
    cases=1000,
    models_up_to=500,
)
def clipped(
    mdp: MDP, rho: Array, mu: Array, pi_b: Array, at_most: Formula = le, least: int = 1
) -> list[Relation]:
    r"""The clipped coefficient lies between 1/S and C*

    $C^*_{clipped} = \max_{s,a} \min\{d^*(s,a), 1/S\}/d^b(s,a)$ obeys $1/S \le C^*_{clipped} \le C^*$.
    """
    behaviour = mu[:, None] * pi_b
    C = finite(concentrability(mdp, behaviour, rho))
    C_clipped = concentrability(mdp, behaviour, rho, clipped=True)
    return [
        at_most(C_clipped, C, informative=mdp.S > 1, label="upper"),
        ge(C_clipped, least / mdp.S, informative=mdp.S > 1, label="lower"),
    ]
