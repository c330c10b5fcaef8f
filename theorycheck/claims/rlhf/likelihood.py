"""The Bradley-Terry model, its likelihood, and when the likelihood has a minimiser."""

import math
from typing import Any

import numpy as np

import theorycheck.spaces as spaces
from theorycheck.algorithms.preferences import vpo
from theorycheck.algorithms.rlhf import bradley_terry, kl_policy, preference_loss
from theorycheck.claims.rlhf.setting import BETA, PROMPTS, SHIFTS, comparisons, policies, rewards
from theorycheck.engine.claims import Proof, Variant, claim
from theorycheck.engine.relations import Relation, eq, ge, le
from theorycheck.notation import Formula
from theorycheck.validation import Array


def _share(first: Any, second: Any) -> Any:
    return first / (first + second)


@claim(
    "rlhf.bradley-terry",
    r=rewards(40),
    source="Tutorial, (78)",
    variants=[Variant("the difference reversed", preference=lambda first, second: _share(second, first))],
    provable=True,
    cases=1000,
)
def logistic(r: Array, preference: Formula = _share) -> Relation:
    r"""A preference depends on the gap between two rewards alone

    $e^{r_1}/(e^{r_1} + e^{r_2}) = \sigma(r_1 - r_2)$. Their ratio is checked, so that rare upsets count.
    """
    first, second = np.exp(r[:, :, None]), np.exp(r[:, None, :])
    return eq(preference(first, second) / bradley_terry(r), 1)


def prove_likelihood(at_most: Formula = le, scale: int = 1) -> list[Relation]:
    from sympy import exp, log, symbols

    a, b, c = symbols("a b c", real=True)
    term = log(1 + exp(b - a))
    return [
        eq(exp(-term), exp(a) / (exp(a) + exp(b)), label="probability"),
        eq(term.subs({a: scale * a + c, b: scale * b + c}, simultaneous=True), term, label="shift"),
        at_most(0, term.subs(b, 0).diff(a, 2), label="convex in the margin, which is linear in r"),
    ]


@claim(
    "rlhf.likelihood",
    r=rewards(2),
    other=rewards(2),
    wins=comparisons(most=3),
    c=SHIFTS,
    t=spaces.reals(0, 1),
    source="Tutorial, (79)–(80)",
    proof=Proof("each term of the sum, with any real rewards", prove_likelihood),
    variants=[Variant("concave", at_most=ge), Variant("unchanged by doubling r too", scale=2)],
    cases=1000,
)
def likelihood(
    r: Array, other: Array, wins: Array, c: Array, t: float, at_most: Formula = le, scale: int = 1
) -> list[Relation]:
    r"""The loss ℓ is a convex negative log-likelihood, blind to shifts

    $e^{-\ell(r)}$ is the probability of the observed preferences. $\ell$ is convex in $r$, and
    $\ell(r + c) = \ell(r)$ for any $c$ that depends on the prompt alone.
    """
    loss, data = preference_loss(r, wins), wins.any()
    between = preference_loss(t * r + (1 - t) * other, wins)
    chord = t * loss + (1 - t) * preference_loss(other, wins)
    return [
        eq(loss, -math.log(np.prod(bradley_terry(r) ** wins)), informative=data, label="probability"),
        eq(preference_loss(scale * r + c[:, None], wins), loss, informative=data, label="shift"),
        at_most(between, chord, informative=data, label="convexity"),
    ]


@claim(
    "rlhf.bounded-minimiser",
    beta=BETA,
    pi_ref=policies(),
    rho=PROMPTS,
    wins=comparisons(),
    pi_cal=policies(0),
    alpha=spaces.reals(0, 10),
    features=spaces.arrays("X", "Y", "d", values=(-1, 1), d=(1, 4)),
    model=spaces.choices("tabular", "linear"),
    source="Tutorial, (79), (85) and (92)",
    assumptions=["the rewards, or the parameters of linear rewards, lie in $[-2, 2]$"],
    remark="The tutorial leaves the class open. With no bound, one comparison has no MLE.",
    variants=[Variant("the minimiser over a smaller box", bound=1.9), Variant("the sign reversed", sign=1)],
    cases=800,
)
def bounded_minimiser(
    wins: Array,
    beta: float,
    alpha: float,
    features: Array,
    model: str,
    pi_ref: Array,
    pi_cal: Array,
    rho: Array,
    bound: float = 2,
    sign: int = -1,
) -> list[Relation]:
    r"""Over bounded rewards the MLE, DPO and offline VPO exist

    For $\alpha \ge 0$, let $f(r) = \ell(r) + \alpha J^*(r)$ after calibration. The reward $\hat r$ that `vpo`
    returns lies in the class, and $\langle \nabla f(\hat r), \hat r - r \rangle \le 10^{-6}$ for every $r$ of
    the class. As $f$ is convex, $f(\hat r)$ is that close to the minimum.
    """
    phi = features if model == "linear" else None
    fit = vpo(
        wins, beta, alpha=alpha, sign=sign, features=phi, bound=bound, pi_ref=pi_ref, pi_cal=pi_cal, rho=rho
    )
    surprise = wins * (1 - bradley_terry(fit.r))  # [x, winner, loser]
    pull = alpha * rho[:, None] * (kl_policy(fit.r, beta, pi_ref=pi_ref) - pi_cal)
    slope = surprise.sum(axis=1) - surprise.sum(axis=2) + pull
    if phi is not None:
        slope = np.tensordot(slope, phi)
    best_corner = -2 * np.sign(slope)
    return [
        le(abs(fit.theta), 2, informative=False, label="in the class"),
        le((slope * (fit.theta - best_corner)).sum(), 1e-6, informative={model: wins.any()}, label="least"),
    ]
