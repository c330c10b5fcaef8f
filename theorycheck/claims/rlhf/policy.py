"""The KL-regularised policy and its value, and DPO."""

from typing import Any

import numpy as np

import theorycheck.spaces as spaces
from theorycheck.algorithms.rlhf import (
    dpo_loss,
    implicit_reward,
    kl_policy,
    kl_value,
    log_partition,
    optimal_kl_value,
    preference_loss,
)
from theorycheck.claims.rlhf.setting import (
    BETA,
    PROMPTS,
    SHIFTS,
    comparisons,
    divergence,
    policies,
    rewards,
)
from theorycheck.engine.claims import Variant, claim
from theorycheck.engine.relations import Relation, eq, ge, le
from theorycheck.notation import Formula, itself
from theorycheck.validation import Array


@claim(
    "rlhf.kl-optimal-policy",
    beta=BETA,
    pi_ref=policies(),
    rho=PROMPTS,
    r=rewards(),
    pi=policies(0),
    source="Tutorial, (81)–(83)",
    variants=[
        Variant("exp(r) in place of exp(r/β)", temperature=lambda beta: 1),
        Variant("exp(βr) in place of exp(r/β)", temperature=lambda beta: 1 / beta),
    ],
    provable=True,
    cases=800,
)
def optimal_policy(
    r: Array, pi: Array, beta: float, pi_ref: Array, rho: Array, temperature: Formula = itself
) -> list[Relation]:
    r"""The tilted reference policy is the only maximiser of J

    Let $\pi_r = \pi_{ref} e^{r/\beta}/Z$. Every policy has
    $J(r, \pi) = J(r, \pi_r) - \beta E_\rho KL(\pi \| \pi_r) \le J(r, \pi_r)$, with equality only at $\pi_r$.
    """
    best = kl_policy(r, temperature(beta), pi_ref=pi_ref)
    value, most = (kl_value(r, policy, beta, pi_ref=pi_ref, rho=rho) for policy in (pi, best))
    return [
        le(value, most, label="maximum"),
        eq(most - value, beta * divergence(rho, pi, best), label="loss"),
    ]


def _offset(beta: Any, log_Z: Array) -> Array:
    return beta * log_Z


@claim(
    "rlhf.reward-inversion",
    r=rewards(),
    beta=BETA,
    pi_ref=policies(),
    source="Tutorial, (84)",
    variants=[Variant("log Z outside the factor β", offset=lambda beta, log_Z: log_Z)],
    provable=True,
    cases=800,
)
def inversion(r: Array, beta: float, pi_ref: Array, offset: Formula = _offset) -> Relation:
    r"""A reward can be read back from its policy

    $r(x,y) = \beta (\log \pi_r(y|x) - \log \pi_{ref}(y|x) + \log Z(r,x))$.
    """
    pi, log_Z = kl_policy(r, beta, pi_ref=pi_ref), log_partition(r, beta, pi_ref=pi_ref)
    return eq(r, implicit_reward(pi, beta, pi_ref=pi_ref) + offset(beta, log_Z[:, None]))


def _uniform(pi_ref: Array) -> Array:
    """A reference that cancels from every comparison."""
    return (0 * pi_ref + 1) / pi_ref.shape[1]


@claim(
    "rlhf.dpo",
    r=rewards(),
    wins=comparisons(),
    beta=BETA,
    pi_ref=policies(),
    source="Tutorial, (85)",
    variants=[Variant("π_ref left out of the loss", reference=_uniform)],
    provable=True,
    cases=800,
)
def dpo_is_mle(r: Array, wins: Array, beta: float, pi_ref: Array, reference: Formula = itself) -> Relation:
    r"""The DPO loss of a policy is the likelihood of its reward

    At $\pi = \pi_r$, the sum of
    $-\log \sigma(\beta \log (\pi/\pi_{ref})(y_+|x) - \beta \log (\pi/\pi_{ref})(y_-|x))$
    over the data equals $\ell(r)$.
    """
    loss = dpo_loss(kl_policy(r, beta, pi_ref=pi_ref), wins, beta, pi_ref=reference(pi_ref))
    return eq(loss, preference_loss(r, wins), informative=wins.any())


def _mean_log(rho: Array, Z: Array) -> Any:
    return (rho * np.log(Z)).sum()


@claim(
    "rlhf.optimal-value",
    beta=BETA,
    pi_ref=policies(),
    rho=PROMPTS,
    r=rewards(),
    other=rewards(),
    t=spaces.reals(0, 1),
    source="Tutorial, (86), implicit",
    variants=[
        Variant(
            "the logarithm outside the mean over prompts", mean_log=lambda rho, Z: np.log((rho * Z).sum())
        )
    ],
    provable=True,
    cases=600,
)
def optimal_value(
    r: Array, other: Array, t: float, beta: float, pi_ref: Array, rho: Array, mean_log: Formula = _mean_log
) -> list[Relation]:
    r"""The best regularised value is β·E log Z, and is convex in r

    $J^*(r) = J(r, \pi_r) = \beta E_\rho \log Z(r, x)$.
    """
    mixed = t * r + (1 - t) * other
    first, second, between = (optimal_kl_value(x, beta, pi_ref=pi_ref, rho=rho) for x in (r, other, mixed))
    Z = (pi_ref * np.exp(r / beta)).sum(axis=1)
    value = kl_value(r, kl_policy(r, beta, pi_ref=pi_ref), beta, pi_ref=pi_ref, rho=rho)
    return [
        eq(value, beta * mean_log(rho, Z), label="value"),
        eq(first, value, informative=False, label="optimal_kl_value"),
        ge(t * first + (1 - t) * second, between, label="convexity"),
    ]


def _expectation(rho: Array, c: Array) -> Any:
    return rho @ c


@claim(
    "rlhf.shift",
    beta=BETA,
    pi_ref=policies(),
    rho=PROMPTS,
    r=rewards(),
    c=SHIFTS,
    source="Tutorial, after (86)",
    variants=[Variant("J* is unchanged", expected=lambda rho, c: 0)],
    provable=True,
    cases=600,
)
def shift(
    r: Array, c: Array, beta: float, pi_ref: Array, rho: Array, expected: Formula = _expectation
) -> list[Relation]:
    r"""Shifting each prompt's rewards moves J* and leaves the policy

    For any $c(x)$: $J^*(r + c) = J^*(r) + E_\rho c$ and $\pi_{r+c} = \pi_r$.
    """
    both = r + c[:, None], r
    after, before = (optimal_kl_value(x, beta, pi_ref=pi_ref, rho=rho) for x in both)
    shifted, original = (kl_policy(x, beta, pi_ref=pi_ref) for x in both)
    return [
        eq(after, before + expected(rho, c), informative=(c != 0).any(), label="value"),
        eq(shifted, original, informative=(c != 0).any(), label="policy"),
    ]
