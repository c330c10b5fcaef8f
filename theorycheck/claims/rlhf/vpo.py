"""Calibrated rewards, and the objective of value-incentivised preference optimisation."""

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
from theorycheck.engine.claims import Erratum, Proof, Variant, claim
from theorycheck.engine.relations import Relation, eq, le
from theorycheck.validation import Array

A1 = Erratum(
    "A1",
    "ambiguous",
    "The class (87) is said to eliminate the shift ambiguity. It is one constraint, so with two or more "
    "prompts a shift c(x) of mean zero stays inside it, and the reward is still not unique. It does make J* "
    "unambiguous, which is all that (88) and (89) need.",
)
E7 = Erratum(
    "E7",
    "missing assumption",
    "After (90), every policy is said to be π_r for some reward r of the class (87). But π_r is positive "
    "wherever π_ref is, so this holds exactly for the policies with the support of π_ref. The point is "
    "minor: the other policies are limits of these.",
)

CALIBRATED = {**TASK, "pi_cal": policies(0)}
IN_THE_CLASS = [r"$E_{\rho,\pi_{cal}} r = 0$, the class (87)"]


def prove_calibration(calibrated: bool = True) -> list[Relation]:
    """Two rewards of (87) differ by a shift of mean zero, and `rlhf.shift` says what a shift does."""
    m = Symbols()
    moved = m.best_value(m.r + m.c) - m.best_value(m.r)
    centring = mean(m.rho, m.pi_cal, m.r + m.c) - mean(m.rho, m.pi_cal, m.r)
    return [eq(moved, int(calibrated) * centring, label="value"), eq(m.tilt(m.r + m.c)[0], m.tilt(m.r)[0])]


@claim(
    "rlhf.calibration",
    **CALIBRATED,
    r=rewards(),
    c=SHIFTS,
    source="Tutorial, (87)",
    assumptions=IN_THE_CLASS,
    erratum=A1,
    proof=Proof(SCOPE, prove_calibration),
    variants=[Variant("without the constraint", calibrated=False)],
    cases=500,
)
def calibration(
    r: Array,
    c: Array,
    beta: float,
    pi_ref: Array,
    pi_cal: Array,
    rho: Array,
    calibrated: bool = True,
    unique: bool = False,
) -> list[Relation]:
    r"""Calibration makes J* unambiguous

    Two rewards of the class (87) that differ by some $c(x)$ have the same $J^*$ and the same $\pi_r$.
    """
    both = [calibrate(x, pi_cal=pi_cal, rho=rho) if calibrated else x for x in (r, r + c[:, None])]
    if unique:
        return [eq(*both, label="reward")]
    differ = (c != c[0]).any()
    return [
        eq(
            *(optimal_kl_value(x, beta, pi_ref=pi_ref, rho=rho) for x in both),
            informative=differ,
            label="value",
        ),
        eq(*(kl_policy(x, beta, pi_ref=pi_ref) for x in both), informative=differ, label="policy"),
    ]


printed_calibration = calibration.as_printed(
    "errata.a1-calibration-unique",
    """Calibration removes the shift ambiguity from the reward

    Two rewards of the class (87) that differ by some $c(x)$ are equal.
    """,
    unique=True,
)


def prove_calibrated_value(calibrated: bool = True) -> Relation:
    """For any r the two sides differ by the mean that (87) sets to zero."""
    m = Symbols()
    pull = mean(m.rho, m.pi_cal, m.log_ratio(m.tilt(m.r)[0]))
    return eq(m.best_value(m.r) - int(calibrated) * mean(m.rho, m.pi_cal, m.r), -m.beta * pull)


@claim(
    "rlhf.calibrated-value",
    **CALIBRATED,
    r=rewards(),
    source="Tutorial, (89)",
    assumptions=IN_THE_CLASS,
    proof=Proof(SCOPE, prove_calibrated_value),
    variants=[Variant("a reward that is not calibrated", calibrated=False)],
    cases=600,
)
def calibrated_value(
    r: Array, beta: float, pi_ref: Array, pi_cal: Array, rho: Array, calibrated: bool = True
) -> Relation:
    r"""J* of a calibrated reward can be written with its policy alone

    $J^*(r) = -\beta E_{\rho,\pi_{cal}}[\log \pi_r(y|x) - \log \pi_{ref}(y|x)]$.
    """
    r = calibrate(r, pi_cal=pi_cal, rho=rho) if calibrated else r
    pull = mean(rho, pi_cal, np.log(kl_policy(r, beta, pi_ref=pi_ref) / pi_ref))
    return eq(optimal_kl_value(r, beta, pi_ref=pi_ref, rho=rho), -beta * pull)


def prove_representation(calibrated: bool = True) -> list[Relation]:
    """Any constant leaves the policy alone, and the mean is the one that lands in (87)."""
    m = Symbols()
    pi = m.table("pi")
    r = m.beta * m.log_ratio(pi)
    return [
        eq(m.tilt(r - m.c[0, 0])[0], pi / pi.sum(axis=1, keepdims=True), label="policy"),
        eq(mean(m.rho, m.pi_cal, r - int(calibrated) * mean(m.rho, m.pi_cal, r)), 0, label="class"),
    ]


@claim(
    "rlhf.policy-representation",
    **CALIBRATED,
    pi=policies(1e-9),
    source="Tutorial, after (90)",
    assumptions=[r"$\pi$ has the support of $\pi_{ref}$"],
    erratum=E7,
    proof=Proof(SCOPE, prove_representation),
    variants=[Variant("without subtracting the mean", calibrated=False)],
    cases=600,
)
def representation(
    pi: Array, beta: float, pi_ref: Array, pi_cal: Array, rho: Array, calibrated: bool = True
) -> list[Relation]:
    r"""Every positive policy is optimal for some calibrated reward

    Let $r$ be $\beta \log(\pi/\pi_{ref})$ less its mean under $(\rho, \pi_{cal})$. Then $r$ lies in the class
    (87), and $\pi_r = \pi$.
    """
    r = implicit_reward(pi, beta, pi_ref=pi_ref)
    r = calibrate(r, pi_cal=pi_cal, rho=rho) if calibrated else r
    return [
        eq(kl_policy(r, beta, pi_ref=pi_ref), pi, label="policy"),
        eq(mean(rho, pi_cal, r), 0, label="class"),
    ]


@claim(
    "errata.e7-policy-representation",
    pi=policies(0),
    r=rewards(),
    beta=BETA,
    pi_ref=policies(),
    source="Tutorial, after (90)",
    expected="refuted",
    erratum=E7,
)
def any_policy(pi: Array, r: Array, beta: float, pi_ref: Array) -> Relation:
    r"""Every policy is optimal for some calibrated reward

    By (83) the policies $\pi_r$ all have one support, whatever $r$ is. So if every $\pi$ is one of them, it
    gives positive probability to as many answers as any $\pi_r$ does.
    """
    return eq((pi > 0).sum(axis=1), (kl_policy(r, beta, pi_ref=pi_ref) > 0).sum(axis=1))


def prove_objective(flip: int = 1) -> list[Relation]:
    m = Symbols()
    pi, value = m.tilt(m.r)[0], m.best_value(m.r) - mean(m.rho, m.pi_cal, m.r)
    pull, constant = (m.beta * mean(m.rho, m.pi_cal, m.log(p)) for p in (pi, m.pi_ref))
    return [
        eq(m.margins(m.beta * m.log_ratio(pi)), m.margins(m.r), label="the likelihood is the DPO loss"),
        eq(-value, flip * pull - constant, label="what sign·α multiplies"),
    ]


@claim(
    "rlhf.vpo-objective",
    **CALIBRATED,
    r=rewards(),
    wins=comparisons(),
    alpha=spaces.reals(0.1, 10),
    sign=spaces.choices(1, -1),
    source="Tutorial, (88) and (90)–(92)",
    assumptions=IN_THE_CLASS,
    proof=Proof(SCOPE, prove_objective),
    variants=[Variant("the sign of the last term flipped", flip=-1)],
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
    flip: int = 1,
) -> list[Relation]:
    r"""VPO is DPO with one more term

    With $s = 1$ online and $s = -1$ offline, $\ell(r) - s \alpha J^*(r)$ equals the DPO loss of $\pi_r$ plus
    $s \alpha \beta E_{\rho,\pi_{cal}} \log \pi_r(y|x)$, up to a constant that does not depend on $r$.
    """
    shipped = vpo_objective(r, wins, beta, alpha=alpha, sign=sign, pi_ref=pi_ref, pi_cal=pi_cal, rho=rho)
    r, pi = calibrate(r, pi_cal=pi_cal, rho=rho), kl_policy(r, beta, pi_ref=pi_ref)
    by_reward = preference_loss(r, wins) - sign * alpha * optimal_kl_value(r, beta, pi_ref=pi_ref, rho=rho)
    pull, constant = (sign * alpha * beta * mean(rho, pi_cal, np.log(p)) for p in (pi, pi_ref))
    by_policy = dpo_loss(pi, wins, beta, pi_ref=pi_ref) + flip * pull - constant
    return [eq(by_reward, by_policy, label="(88) and (90)"), eq(shipped, by_reward, label="vpo_objective")]


def prove_kl_form(order: int = 1) -> Relation:
    m = Symbols()
    pi, pi_cal = m.table("pi"), m.table("cal")
    p, q = (pi_cal, pi)[::order]
    return eq(mean(m.rho, pi_cal, m.log(pi) - m.log(pi_cal)), -mean(m.rho, p, m.log(p / q)))


@claim(
    "rlhf.vpo-kl-form",
    pi=policies(),
    pi_cal=policies(),
    rho=PROMPTS,
    source="Tutorial, after (90)",
    proof=Proof("2 prompts and 3 answers, with any positive policies", prove_kl_form),
    variants=[Variant("the divergence reversed", order=-1)],
    cases=800,
)
def kl_form(pi: Array, pi_cal: Array, rho: Array, order: int = 1) -> Relation:
    r"""VPO's extra term is a divergence from the calibration policy

    $E_{\rho,\pi_{cal}}[\log \pi(y|x) - \log \pi_{cal}(y|x)] = -E_\rho KL(\pi_{cal} \| \pi)$.
    """
    p, q = (pi_cal, pi)[::order]
    minus_kl = kl_value(0 * pi, p, 1, pi_ref=q, rho=rho)  # (81) with no reward
    return eq(mean(rho, pi_cal, np.log(pi) - np.log(pi_cal)), minus_kl)


@claim(
    "rlhf.vpo-direction",
    **{**CALIBRATED, "beta": spaces.reals(0.5, 3)},
    wins=comparisons(least=3),
    alpha=spaces.reals(0.1, 1.25),
    source="Tutorial, after (90)",
    assumptions=[
        "rewards in $[-1, 1]$",
        r"at least 6 comparisons of each pair, and $\alpha/\beta \le 5/2$, so that (91) is convex",
    ],
    variants=[Variant("the signs swapped", sign=-1)],
    cases=600,
)
def direction(
    wins: Array, alpha: float, beta: float, pi_ref: Array, pi_cal: Array, rho: Array, sign: int = 1
) -> list[Relation]:
    r"""Online VPO moves away from the calibration policy, offline VPO towards it

    Let $D(\pi) = E_\rho KL(\pi_{cal} \| \pi)$. On the same data,
    $D(\pi_{offline}) \le D(\pi_{DPO}) \le D(\pi_{online})$.
    """
    offline, online = (
        vpo(wins, beta, alpha=alpha, sign=s, pi_ref=pi_ref, pi_cal=pi_cal, rho=rho, bound=1)
        for s in (-sign, sign)
    )
    plain = dpo(wins, beta, pi_ref=pi_ref, bound=1)
    near, middle, far = (divergence(rho, pi_cal, fit.policy) for fit in (offline, plain, online))
    return [le(near, middle, label="offline"), le(middle, far, label="online")]
