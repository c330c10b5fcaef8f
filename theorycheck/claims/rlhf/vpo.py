"""Calibrated rewards, and the objective of value-incentivised preference optimisation."""

from typing import Any

import numpy as np

import theorycheck.spaces as spaces
from theorycheck.algorithms.preferences import dpo, vpo
from theorycheck.algorithms.rlhf import (
    calibrate,
    dpo_loss,
    implicit_reward,
    kl_policy,
    kl_value,
    optimal_kl_value,
    preference_loss,
    vpo_objective,
)
from theorycheck.claims.rlhf.setting import (
    BETA,
    PROMPTS,
    SHIFTS,
    comparisons,
    divergence,
    mean,
    policies,
    rewards,
)
from theorycheck.engine.claims import Variant, claim
from theorycheck.engine.relations import Relation, eq, le
from theorycheck.notation import Formula
from theorycheck.validation import Array

IN_THE_CLASS = [r"$E_{\rho,\pi_{cal}} r = 0$, the class (87)"]


def _uncentred(r: Array, **_: Array) -> Array:
    return r


@claim(
    "rlhf.calibration",
    beta=BETA,
    pi_ref=policies(),
    rho=PROMPTS,
    pi_cal=policies(0),
    r=rewards(),
    c=SHIFTS,
    source="Tutorial, (87)",
    assumptions=IN_THE_CLASS,
    remark="The rewards themselves may still differ, by a shift of mean zero. Nothing after (87) needs more.",
    variants=[Variant("without the constraint", centre=_uncentred)],
    provable=True,
    cases=500,
)
def calibration(
    r: Array, c: Array, beta: float, pi_ref: Array, pi_cal: Array, rho: Array, centre: Formula = calibrate
) -> list[Relation]:
    r"""Calibration makes J* unambiguous

    Two rewards of the class (87) that differ by some $c(x)$ have the same $J^*$ and the same $\pi_r$.
    """
    both, differ = [centre(x, pi_cal=pi_cal, rho=rho) for x in (r, r + c[:, None])], (c != c[0]).any()
    values = [optimal_kl_value(x, beta, pi_ref=pi_ref, rho=rho) for x in both]
    tilted = [kl_policy(x, beta, pi_ref=pi_ref) for x in both]
    return [
        eq(values[0], values[1], informative=differ, label="value"),
        eq(tilted[0], tilted[1], informative=differ, label="policy"),
    ]


@claim(
    "rlhf.calibrated-value",
    beta=BETA,
    pi_ref=policies(),
    rho=PROMPTS,
    pi_cal=policies(0),
    r=rewards(),
    source="Tutorial, (89)",
    assumptions=IN_THE_CLASS,
    variants=[Variant("a reward that is not calibrated", centre=_uncentred)],
    provable=True,
    cases=600,
)
def calibrated_value(
    r: Array, beta: float, pi_ref: Array, pi_cal: Array, rho: Array, centre: Formula = calibrate
) -> Relation:
    r"""J* of a calibrated reward can be written with its policy alone

    $J^*(r) = -\beta E_{\rho,\pi_{cal}}[\log \pi_r(y|x) - \log \pi_{ref}(y|x)]$.
    """
    r = centre(r, pi_cal=pi_cal, rho=rho)
    pull = mean(rho, pi_cal, np.log(kl_policy(r, beta, pi_ref=pi_ref) / pi_ref))
    return eq(optimal_kl_value(r, beta, pi_ref=pi_ref, rho=rho), -beta * pull)


@claim(
    "rlhf.policy-representation",
    beta=BETA,
    pi_ref=policies(),
    rho=PROMPTS,
    pi_cal=policies(0),
    pi=policies(1e-9),
    source="Tutorial, after (90)",
    assumptions=[r"$\pi$ has the support of $\pi_{ref}$"],
    remark="A policy that never gives some answer is a limit of these.",
    variants=[Variant("without subtracting the mean", centre=_uncentred)],
    provable=True,
    cases=600,
)
def representation(
    pi: Array, beta: float, pi_ref: Array, pi_cal: Array, rho: Array, centre: Formula = calibrate
) -> list[Relation]:
    r"""Every positive policy is optimal for some calibrated reward

    Let $r$ be $\beta \log(\pi/\pi_{ref})$ less its mean under $(\rho, \pi_{cal})$. Then $r$ lies in the class
    (87), and $\pi_r = \pi$.
    """
    r = implicit_reward(pi, beta, pi_ref=pi_ref)
    r = centre(r, pi_cal=pi_cal, rho=rho)
    return [
        eq(kl_policy(r, beta, pi_ref=pi_ref), pi, label="policy"),
        eq(mean(rho, pi_cal, r), 0, label="class"),
    ]


def _weight(sign: int, alpha: Any, beta: Any) -> Any:
    return sign * alpha * beta


@claim(
    "rlhf.vpo-objective",
    beta=BETA,
    pi_ref=policies(),
    rho=PROMPTS,
    pi_cal=policies(0),
    r=rewards(),
    wins=comparisons(),
    alpha=spaces.reals(0.1, 10),
    sign=spaces.choices(1, -1),
    source="Tutorial, (88) and (90)–(92)",
    assumptions=IN_THE_CLASS,
    variants=[
        Variant("the sign of the last term flipped", weight=lambda sign, alpha, beta: -sign * alpha * beta)
    ],
    provable=True,
    cases=500,
)
def objective(
    r: Array,
    wins: Array,
    alpha: float,
    sign: int,
    beta: float,
    pi_ref: Array,
    pi_cal: Array,
    rho: Array,
    weight: Formula = _weight,
) -> list[Relation]:
    r"""VPO is DPO with one more term

    With $s = 1$ online and $s = -1$ offline, $\ell(r) - s \alpha J^*(r)$ equals the DPO loss of $\pi_r$ plus
    $s \alpha \beta E_{\rho,\pi_{cal}} \log \pi_r(y|x)$, up to a constant that does not depend on $r$.
    """
    shipped = vpo_objective(r, wins, beta, alpha=alpha, sign=sign, pi_ref=pi_ref, pi_cal=pi_cal, rho=rho)
    r, pi = calibrate(r, pi_cal=pi_cal, rho=rho), kl_policy(r, beta, pi_ref=pi_ref)
    by_reward = preference_loss(r, wins) - sign * alpha * optimal_kl_value(r, beta, pi_ref=pi_ref, rho=rho)
    pull = weight(sign, alpha, beta) * mean(rho, pi_cal, np.log(pi))
    constant = sign * alpha * beta * mean(rho, pi_cal, np.log(pi_ref))
    by_policy = dpo_loss(pi, wins, beta, pi_ref=pi_ref) + pull - constant
    return [eq(by_reward, by_policy, label="(88) and (90)"), eq(shipped, by_reward, label="vpo_objective")]


def _kl(rho: Array, p: Array, q: Array) -> float:
    """E_ρ KL(p‖q), as (81) with no reward."""
    return -kl_value(0 * p, p, 1, pi_ref=q, rho=rho)


@claim(
    "rlhf.vpo-kl-form",
    pi=policies(),
    pi_cal=policies(),
    rho=PROMPTS,
    source="Tutorial, after (90)",
    variants=[Variant("the divergence reversed", kl=lambda rho, p, q: _kl(rho, q, p))],
    provable=True,
    cases=800,
)
def kl_form(pi: Array, pi_cal: Array, rho: Array, kl: Formula = _kl) -> Relation:
    r"""VPO's extra term is a divergence from the calibration policy

    $E_{\rho,\pi_{cal}}[\log \pi(y|x) - \log \pi_{cal}(y|x)] = -E_\rho KL(\pi_{cal} \| \pi)$.
    """
    return eq(mean(rho, pi_cal, np.log(pi) - np.log(pi_cal)), -kl(rho, pi_cal, pi))


@claim(
    "rlhf.vpo-direction",
    beta=spaces.reals(0.5, 3),
    pi_ref=policies(),
    rho=PROMPTS,
    pi_cal=policies(0),
    wins=comparisons(least=3),
    alpha=spaces.reals(0.1, 1.25),
    source="Tutorial, after (90)",
    assumptions=[
        "rewards in $[-1, 1]$",
        r"at least 6 comparisons of each pair, and $\alpha/\beta \le 5/2$, so that (91) is convex",
    ],
    variants=[Variant("the signs swapped", signs=(1, -1))],
    cases=600,
)
def direction(
    wins: Array,
    alpha: float,
    beta: float,
    pi_ref: Array,
    pi_cal: Array,
    rho: Array,
    signs: tuple[int, int] = (-1, 1),
) -> list[Relation]:
    r"""Online VPO moves away from the calibration policy, offline VPO towards it

    Let $D(\pi) = E_\rho KL(\pi_{cal} \| \pi)$. On the same data,
    $D(\pi_{offline}) \le D(\pi_{DPO}) \le D(\pi_{online})$.
    """
    offline, online = (
        vpo(wins, beta, alpha=alpha, sign=s, pi_ref=pi_ref, pi_cal=pi_cal, rho=rho, bound=1) for s in signs
    )
    plain = dpo(wins, beta, pi_ref=pi_ref, bound=1)
    near, middle, far = (divergence(rho, pi_cal, fit.policy) for fit in (offline, plain, online))
    return [le(near, middle, label="offline"), le(middle, far, label="online")]
