"""The KL-regularised policy and its value, and DPO."""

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
    SCOPE,
    SHIFTS,
    TASK,
    Symbols,
    comparisons,
    divergence,
    mean,
    policies,
    rewards,
)
from theorycheck.engine.claims import Proof, Variant, claim
from theorycheck.engine.relations import Relation, eq, ge, le
from theorycheck.validation import Array


def prove_optimal_policy(power: int = 0) -> list[Relation]:
    """KL(π‖π_r) = Σ π_r·f(π/π_r), and f is strictly convex with its least value, 0, at 1."""
    m = Symbols()
    pi, best, t = m.law("pi"), m.tilt(m.beta**power * m.r)[0], m.table("t", (1,))[0]
    loss, f = m.beta * mean(m.rho, pi, m.log(pi) - m.log(best)), t * m.log(t) - t + 1
    return [
        eq(m.expand(m.value(m.r, pi) + loss), m.expand(m.best_value(m.r)), label="the loss is a divergence"),
        eq([f.subs(t, 1), f.diff(t).subs(t, 1), t * f.diff(t, 2)], [0, 0, 1], label="Gibbs' inequality"),
    ]


@claim(
    "rlhf.kl-optimal-policy",
    **TASK,
    r=rewards(),
    pi=policies(0),
    source="Tutorial, (81)–(83)",
    proof=Proof(SCOPE, prove_optimal_policy),
    variants=[
        Variant("exp(r) in place of exp(r/β)", power=1),
        Variant("exp(βr) in place of exp(r/β)", power=2),
    ],
    cases=800,
)
def optimal_policy(
    r: Array, pi: Array, beta: float, pi_ref: Array, rho: Array, power: int = 0
) -> list[Relation]:
    r"""The tilted reference policy is the only maximiser of J

    Let $\pi_r = \pi_{ref} e^{r/\beta}/Z$. Every policy has
    $J(r, \pi) = J(r, \pi_r) - \beta E_\rho KL(\pi \| \pi_r) \le J(r, \pi_r)$, with equality only at $\pi_r$.
    """
    best = kl_policy(beta**power * r, beta, pi_ref=pi_ref)
    value, most = (kl_value(r, policy, beta, pi_ref=pi_ref, rho=rho) for policy in (pi, best))
    return [
        le(value, most, label="maximum"),
        eq(most - value, beta * divergence(rho, pi, best), label="loss"),
    ]


def prove_inversion(power: int = 1) -> Relation:
    m = Symbols()
    pi, Z = m.tilt(m.r)
    return eq(m.r, m.beta * m.log_ratio(pi) + m.beta**power * m.log(Z))


@claim(
    "rlhf.reward-inversion",
    r=rewards(),
    beta=BETA,
    pi_ref=policies(),
    source="Tutorial, (84)",
    proof=Proof(SCOPE, prove_inversion),
    variants=[Variant("log Z outside the factor β", power=0)],
    cases=800,
)
def inversion(r: Array, beta: float, pi_ref: Array, power: int = 1) -> Relation:
    r"""A reward can be read back from its policy

    $r(x,y) = \beta (\log \pi_r(y|x) - \log \pi_{ref}(y|x) + \log Z(r,x))$.
    """
    pi, log_Z = kl_policy(r, beta, pi_ref=pi_ref), log_partition(r, beta, pi_ref=pi_ref)
    return eq(r, implicit_reward(pi, beta, pi_ref=pi_ref) + beta**power * log_Z[:, None])


def prove_dpo(reference: bool = True) -> Relation:
    m = Symbols()
    pi = m.tilt(m.r)[0]
    return eq(m.margins(m.beta * (m.log_ratio(pi) if reference else m.log(pi))), m.margins(m.r))


@claim(
    "rlhf.dpo",
    r=rewards(),
    wins=comparisons(),
    beta=BETA,
    pi_ref=policies(),
    source="Tutorial, (85)",
    proof=Proof(f"{SCOPE}, term by term", prove_dpo),
    variants=[Variant("π_ref left out of the loss", reference=False)],
    cases=800,
)
def dpo_is_mle(r: Array, wins: Array, beta: float, pi_ref: Array, reference: bool = True) -> Relation:
    r"""The DPO loss of a policy is the likelihood of its reward

    At $\pi = \pi_r$, the sum of
    $-\log \sigma(\beta \log (\pi/\pi_{ref})(y_+|x) - \beta \log (\pi/\pi_{ref})(y_-|x))$
    over the data equals $\ell(r)$.
    """
    loss = dpo_loss(kl_policy(r, beta, pi_ref=pi_ref), wins, beta, pi_ref=pi_ref if reference else None)
    return eq(loss, preference_loss(r, wins), informative=wins.any())


def prove_optimal_value(log_first: bool = True) -> list[Relation]:
    """The curvature of J* along u is the variance of u under π_r, over β: a sum of squares."""
    m = Symbols()
    Z, u, t = m.tilt(m.r)[1][:, 0], m.table("d")[0], m.table("t", (1,))[0]
    closed = (m.rho * m.log(Z)).sum() if log_first else m.log((m.rho * Z).sum())
    w = m.table("w")[0] * m.exp(t * u)
    pairs = sum(w[y] * w[z] * (u[y] - u[z]) ** 2 for y in range(3) for z in range(y))
    return [
        eq(m.best_value(m.r), m.beta * closed, label="closed form"),
        eq(m.log(w.sum()).diff(t, 2), pairs / w.sum() ** 2, label="curvature"),
        ge(pairs, 0, label="convexity"),
    ]


@claim(
    "rlhf.optimal-value",
    **TASK,
    r=rewards(),
    other=rewards(),
    t=spaces.reals(0, 1),
    source="Tutorial, (86), implicit",
    proof=Proof(SCOPE, prove_optimal_value),
    variants=[Variant("the logarithm outside the mean over prompts", log_first=False)],
    cases=600,
)
def optimal_value(
    r: Array, other: Array, t: float, beta: float, pi_ref: Array, rho: Array, log_first: bool = True
) -> list[Relation]:
    r"""The best regularised value is β·E log Z, and is convex in r

    $J^*(r) = J(r, \pi_r) = \beta E_\rho \log Z(r, x)$.
    """
    mixed = t * r + (1 - t) * other
    first, second, between = (optimal_kl_value(x, beta, pi_ref=pi_ref, rho=rho) for x in (r, other, mixed))
    closed = first if log_first else beta * np.log(mean(rho, pi_ref, np.exp(r / beta)))
    return [
        eq(
            kl_value(r, kl_policy(r, beta, pi_ref=pi_ref), beta, pi_ref=pi_ref, rho=rho),
            closed,
            label="value",
        ),
        ge(t * first + (1 - t) * second, between, label="convexity"),
    ]


def prove_shift(moves: int = 1) -> list[Relation]:
    m = Symbols()
    return [
        eq(m.tilt(m.r + m.c)[0], m.tilt(m.r)[0], label="policy"),
        eq(m.best_value(m.r + m.c), m.best_value(m.r) + moves * (m.rho * m.c[:, 0]).sum(), label="value"),
    ]


@claim(
    "rlhf.shift",
    **TASK,
    r=rewards(),
    c=SHIFTS,
    source="Tutorial, after (86)",
    proof=Proof(SCOPE, prove_shift),
    variants=[Variant("J* is unchanged", moves=0)],
    cases=600,
)
def shift(r: Array, c: Array, beta: float, pi_ref: Array, rho: Array, moves: int = 1) -> list[Relation]:
    r"""Shifting each prompt's rewards moves J* and leaves the policy

    For any $c(x)$: $J^*(r + c) = J^*(r) + E_\rho c$ and $\pi_{r+c} = \pi_r$.
    """
    both = r + c[:, None], r
    after, before = (optimal_kl_value(x, beta, pi_ref=pi_ref, rho=rho) for x in both)
    return [
        eq(after, before + moves * rho @ c, informative=(c != 0).any(), label="value"),
        eq(*(kl_policy(x, beta, pi_ref=pi_ref) for x in both), informative=(c != 0).any(), label="policy"),
    ]
