"""Lemmas that the sources' proofs lean on: four about MDPs, and three concentration inequalities."""

import math
from typing import NamedTuple

import numpy as np

import theorycheck.spaces as spaces
from theorycheck.algorithms.planning import evaluate, occupancy, solve
from theorycheck.engine.claims import Variant, claim
from theorycheck.engine.relations import Relation, eq, le
from theorycheck.mdp.model import MDP
from theorycheck.notation import Formula, discounted_sum, sup, variance
from theorycheck.oracles.planning import induced_chain
from theorycheck.validation import Array


@claim(
    "lemma.performance-difference",
    mdp=spaces.mdps(actions=(2, 4)),
    pi=spaces.policies(),
    other=spaces.policies(),
    rho=spaces.distributions(),
    source="Kakade and Langford (2002), Lemma 6.1",
    variants=[
        Variant("without the factor h", power=0),
        Variant("states drawn from the other policy", followed=lambda pi, other: other),
    ],
    provable=True,
    cases=700,
    models_up_to=1000,
    actions_up_to=100,
)
def performance_difference(
    mdp: MDP, pi: Array, other: Array, rho: Array, power: int = 1, followed: Formula = lambda pi, other: pi
) -> Relation:
    r"""Two policies differ by one's advantages along the other's path

    $V^\pi(\rho) - V^{\pi'}(\rho) = h \sum_{s,a} d^\pi_\rho(s,a) (Q^{\pi'}(s,a) - V^{\pi'}(s))$.
    """
    base, states = evaluate(mdp, other), occupancy(mdp, followed(pi, other), rho).sum(axis=1)
    advantage = (pi * base.Q).sum(axis=1) - base.V
    gain = rho @ (evaluate(mdp, pi).V - base.V)
    return eq(gain, mdp.h**power * (states @ advantage), informative=(pi != other).any())


@claim(
    "lemma.simulation",
    mdp=spaces.mdps(states=(2, 6)),
    P=spaces.kernels(),
    pi=spaces.policies(),
    source="After Kearns and Singh (2002)",
    variants=[Variant("0.48 in place of ½", constant=0.48), Variant("h in place of h²", power=1)],
    provable=True,
    cases=1500,
    models_up_to=600,
)
def simulation(mdp: MDP, P: Array, pi: Array, constant: float = 0.5, power: int = 2) -> Relation:
    r"""Nearby kernels give nearby values

    Under two kernels $P$ and $P'$, the values of any policy differ by at most
    $\frac{1}{2} \gamma h^2 \max_{s,a} \|P_{s,a} - P'_{s,a}\|_1$.
    """
    change = sup(evaluate(mdp, pi).V - evaluate(mdp.replace(P=P), pi).V)
    bound = constant * mdp.gamma * mdp.h**power * abs(mdp.P - P).sum(axis=2).max()
    return le(change, bound, informative=0 < bound < mdp.h)


@claim(
    "lemma.greedy-loss",
    mdp=spaces.mdps(actions=(2, 4)),
    Q=spaces.q_functions(),
    source="Singh and Yee (1994), Corollary 2",
    variants=[Variant("1.9 in place of 2", constant=1.9), Variant("without the factor h", power=0)],
    provable=True,
    cases=2000,
    models_up_to=1000,
    actions_up_to=100,
)
def greedy_loss(mdp: MDP, Q: Array, constant: float = 2, power: int = 1) -> Relation:
    r"""Acting greedily on a good estimate loses little

    If $\pi$ is greedy for $Q$, then $\|V^* - V^\pi\|_\infty \le 2h \|Q - Q^*\|_\infty$.
    """
    best, greedy = solve(mdp), Q.argmax(axis=1)
    loss, bound = sup(best.V - evaluate(mdp, greedy).V), constant * mdp.h**power * sup(Q - best.Q)
    return le(loss, bound, informative=bound < mdp.h and (greedy != best.policy).any())


@claim(
    "lemma.total-variance",
    mdp=spaces.mdps(states=(2, 6)),
    pi=spaces.policies(),
    source="After Sobel (1982), and Azar, Munos and Kappen (2013); the constants are ours",
    variants=[Variant("h²/5 in place of h²/4", divisor=5), Variant("h in place of h^(3/2)", power=2)],
    cases=1200,
    models_up_to=600,
)
def total_variance(mdp: MDP, pi: Array, divisor: int = 4, power: int = 3) -> list[Relation]:
    r"""One-step variances add up to h², not h³

    Let $v = \gamma^2 \mathrm{Var}_{P_\pi}(V^\pi)$. When each state pays its mean reward $r_\pi$, the variance
    of the return is $(I - \gamma^2 P_\pi)^{-1} v \le h^2/4$. Hence $(I - \gamma P_\pi)^{-1} v \le h^2/2$, and
    $(I - \gamma P_\pi)^{-1} \sqrt{v} \le \sqrt{h^3/2}$.
    """
    P, gamma = induced_chain(mdp, pi)[0], mdp.gamma
    v = gamma**2 * variance(P, evaluate(mdp, pi).V)
    noisy = v.any()
    return [
        le(discounted_sum(P, v, gamma**2), mdp.h**2 / divisor, informative=noisy, label="the return"),
        le(discounted_sum(P, v, gamma), mdp.h**2 / 2, informative=noisy, label="variances"),
        le(
            discounted_sum(P, np.sqrt(v), gamma),
            np.sqrt(mdp.h**power / 2),
            informative=noisy,
            label="deviations",
        ),
    ]


class _Samples(NamedTuple):
    """Every sample of n draws, up to order: its chance, its mean's error and its squared deviations."""

    chance: Array
    error: Array
    squares: Array


def _samples(p: Array, middle: float, n: int) -> _Samples:
    """The exact law of n independent draws of 0, ``middle`` and 1, with probabilities ``p``."""
    first, second = np.triu_indices(int(n) + 1)
    counts, k = (first, second - first, int(n) - second), np.arange(int(n) + 1)
    factorials = np.cumprod(np.maximum(k, 1.0))
    chance = factorials[-1] * math.prod((p[i] ** k / factorials)[counts[i]] for i in range(3))
    total = counts[1] * middle + counts[2]
    squares = np.maximum(counts[1] * middle**2 + counts[2] - total**2 / n, 0)
    return _Samples(chance, abs(total / n - p[1] * middle - p[2]), squares)


def _tail_below(samples: _Samples, width: float | Array, delta: float) -> Relation:
    tail = np.where(samples.error > width, samples.chance, 0).sum()
    return le(tail, delta, informative=tail > 0)


_DRAWS = {
    "p": spaces.simplices(3),
    "middle": spaces.reals(0, 1),
    "n": spaces.integers(2, 100),
    "delta": spaces.reals(0.001, 0.9),
    "assumptions": ["independent draws in $[0, 1]$; the tail is summed exactly, for laws on three points"],
    "cases": 1200,
}


@claim(
    "lemma.hoeffding",
    source="Hoeffding (1963), Theorem 1",
    variants=[Variant("4n in place of 2n", constant=4)],
    **_DRAWS,
)
def hoeffding(p: Array, middle: float, n: int, delta: float, constant: int = 2) -> Relation:
    r"""Hoeffding's inequality

    With probability at least $1 - \delta$, the mean of $n$ draws is within $\sqrt{\log(2/\delta) / (2n)}$ of
    its expectation.
    """
    return _tail_below(_samples(p, middle, n), math.sqrt(math.log(2 / delta) / (constant * n)), delta)


@claim(
    "lemma.bernstein",
    source="Boucheron, Lugosi and Massart, Concentration Inequalities, §2.8",
    variants=[Variant("the variance term alone", second=0), Variant("the range term alone", first=0)],
    **_DRAWS,
)
def bernstein(p: Array, middle: float, n: int, delta: float, first: int = 2, second: int = 2) -> Relation:
    r"""Bernstein's inequality

    With probability at least $1 - \delta$, the mean of $n$ draws of variance $v$ is within
    $\sqrt{2vL/n} + 2L/(3n)$ of its expectation, where $L = \log(2/\delta)$.
    """
    v, L = variance(p, np.array([0.0, middle, 1.0])), math.log(2 / delta)
    return _tail_below(_samples(p, middle, n), math.sqrt(first * v * L / n) + second * L / (3 * n), delta)


@claim(
    "lemma.empirical-bernstein",
    source="Maurer and Pontil (2009), Theorem 4, applied to both tails",
    variants=[Variant("the variance term alone", second=0), Variant("⅓ in place of 7/3", second=1)],
    **_DRAWS,
)
def empirical_bernstein(p: Array, middle: float, n: int, delta: float, second: int = 7) -> Relation:
    r"""The empirical Bernstein inequality

    With probability at least $1 - \delta$, the mean of $n \ge 2$ draws is within
    $\sqrt{2\hat{v}L/n} + 7L/(3(n-1))$ of its expectation, where $\hat{v}$ is the unbiased sample variance and
    $L = \log(4/\delta)$.
    """
    samples, L = _samples(p, middle, n), math.log(4 / delta)
    return _tail_below(
        samples, np.sqrt(2 * samples.squares / (n - 1) * L / n) + second * L / (3 * (n - 1)), delta
    )
