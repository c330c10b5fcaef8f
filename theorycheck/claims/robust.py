"""Robust dynamic programming: §7.1 of the tutorial, and the duals for two other balls."""

from collections.abc import Callable

import numpy as np

import theorycheck.spaces as spaces
from theorycheck.algorithms.planning import solve
from theorycheck.algorithms.robust import (
    DIVERGENCES,
    robust_bellman,
    robust_evaluate,
    robust_solve,
    robust_value_iteration,
    worst_case,
    worst_kernel,
)
from theorycheck.engine.claims import Variant, claim
from theorycheck.engine.relations import Relation, eq, ge, le
from theorycheck.exact.markers import floats_only
from theorycheck.mdp.model import MDP
from theorycheck.notation import Formula, span, sup
from theorycheck.oracles.planning import induced_chain
from theorycheck.oracles.robust import enumerated_robust_q, enumerated_robust_values, mass_moving, primal
from theorycheck.validation import Array

_ENUMERABLE = spaces.mdps(states=(1, 3), actions=(1, 3))
_ANY_Q, _ANY_V = spaces.q_functions(values=(-10, 10)), spaces.value_functions(values=(-10, 10))
_RADII, _BALLS, _TV = spaces.reals(0, 1), spaces.choices(*DIVERGENCES), spaces.choices("tv")
_RECTANGULAR = "the adversary chooses each pair's distribution separately"


@claim(
    "robust.tv-range",
    p=spaces.distributions(),
    q=spaces.distributions(),
    source="Tutorial, (64)",
    variants=[Variant("without the ½", factor=1)],
    provable=True,
    cases=1500,
)
def tv_range(p: Array, q: Array, factor: float = 0.5) -> list[Relation]:
    r"""Total variation lies between 0 and 1

    For any two distributions, $0 \le \frac{1}{2} \|p - q\|_1 \le 1$.
    """
    distance = factor * abs(p - q).sum()
    return [ge(distance, 0, label="least"), le(distance, 1, informative=distance > 0, label="most")]


def _robust_value(mdp: MDP, pi: Array, sigma: float) -> Array:
    return robust_evaluate(mdp, pi, sigma).V


def _with_shared_budget(mdp: MDP, pi: Array, sigma: float) -> Array:
    """A floor for the value of π, as the adversary then moves at most σ·max π of the mixed row."""
    P, r = induced_chain(mdp, pi)
    return robust_solve(MDP(P[:, None], r[:, None], mdp.gamma), sigma * pi.max()).V


@claim(
    "robust.optimal-policy",
    mdp=spaces.mdps(states=(2, 3), actions=(2, 3)),
    pi=spaces.policies(),
    sigma=_RADII,
    source="Tutorial, (65)–(66)",
    assumptions=[_RECTANGULAR],
    variants=[
        # Only a policy that really mixes gains from this, while every greedy one is a near miss.
        Variant(
            "one budget shared by a state's actions",
            value=_with_shared_budget,
            pi=spaces.policies(least=0.25),
        ),
        Variant("the nominal optimum", plan=lambda mdp, sigma: solve(mdp)),
    ],
    provable=True,
    cases=1200,
)
def optimal_policy(
    mdp: MDP, pi: Array, sigma: float, value: Formula = _robust_value, plan: Formula = robust_solve
) -> list[Relation]:
    r"""One deterministic policy is robustly best in every state at once

    Let $V^{\pi,\sigma}$ be the least value of $\pi$ over all kernels within total variation $\sigma$ of $P$.
    Some deterministic $\pi^*$ has $V^{\pi^*,\sigma} \ge V^{\pi,\sigma}$ for every policy $\pi$, mixed or not.
    """
    V, counts = _robust_value(mdp, plan(mdp, sigma).policy, sigma), sigma > 0
    return [
        eq(V, robust_solve(mdp, sigma).V, informative=counts, label="attains the optimum"),
        ge(V, value(mdp, pi, sigma), informative=counts, label="a mixed policy"),
    ]


@claim(
    "robust.enumeration",
    mdp=_ENUMERABLE,
    sigma=_RADII,
    source="Tutorial, (65)–(68)",
    assumptions=[_RECTANGULAR],
    variants=[Variant("the radius measured in L1", factor=0.5)],
    cases=600,
)
def enumeration(mdp: MDP, sigma: float, factor: float = 1) -> list[Relation]:
    r"""The robust Bellman equation gives the best policy against the worst kernel

    Its solution is $Q^{*,\sigma} = \max_\pi \inf_P Q^{\pi,P}$, and likewise for $V^{*,\sigma}$, where each
    deterministic policy is evaluated on its own.
    """
    found, counts = robust_solve(mdp, factor * sigma), mdp.S > 1 and sigma * mdp.gamma > 0
    return [
        eq(found.V, enumerated_robust_values(mdp, sigma).max(axis=0), informative=counts, label="V"),
        eq(found.Q, enumerated_robust_q(mdp, sigma), informative=counts, label="Q"),
    ]


def _hopeful_backup(mdp: MDP, Q: Array, sigma: float) -> Array:
    return mdp.r - mdp.gamma * mass_moving(mdp.P, -Q.max(axis=1), sigma)


@claim(
    "robust.bellman-fixed-point",
    mdp=_ENUMERABLE,
    Q=_ANY_Q,
    sigma=_RADII,
    source="Tutorial, (67)–(68)",
    assumptions=[_RECTANGULAR],
    variants=[Variant("the best case in place of the worst", T=_hopeful_backup)],
    provable=True,
    cases=600,
)
def bellman_fixed_point(mdp: MDP, Q: Array, sigma: float, T: Formula = robust_bellman) -> list[Relation]:
    r"""The robust optimum is the only fixed point of the robust operator

    $T^\sigma Q^{*,\sigma} = Q^{*,\sigma}$, and no other table is fixed, since
    $\|Q - Q^{*,\sigma}\|_\infty \le h \|T^\sigma Q - Q\|_\infty$ for every $Q$.
    """
    best, counts = robust_solve(mdp, sigma).Q, mdp.S > 1 and sigma * mdp.gamma > 0
    return [
        eq(T(mdp, best, sigma), best, informative=counts, label="fixed"),
        le(sup(Q - best), mdp.h * sup(T(mdp, Q, sigma) - Q), informative=counts, label="unique"),
    ]


@claim(
    "robust.contraction",
    mdp=spaces.mdps(),
    Q1=_ANY_Q,
    Q2=_ANY_Q,
    sigma=_RADII,
    divergence=_BALLS,
    source="Tutorial, after Lemma 7.1",
    variants=[Variant("γ(1−σ) in place of γ", power=1, divergence=_TV)],
    provable=True,
    cases=3000,
    models_up_to=1000,
)
def contraction(mdp: MDP, Q1: Array, Q2: Array, sigma: float, divergence: str, power: int = 0) -> Relation:
    r"""The robust Bellman operator is a γ-contraction

    For all real $Q_1, Q_2$: $\|T^\sigma Q_1 - T^\sigma Q_2\|_\infty \le \gamma \|Q_1 - Q_2\|_\infty$, whether
    the ball is measured in total variation, $\chi^2$ or Kullback–Leibler divergence.
    """
    change = robust_bellman(mdp, Q1, sigma, divergence) - robust_bellman(mdp, Q2, sigma, divergence)
    return le(sup(change), mdp.gamma * (1 - sigma) ** power * sup(Q1 - Q2))


@claim(
    "robust.span-contraction",
    mdp=spaces.mdps(states=(2, 6)),
    Q1=_ANY_Q,
    Q2=_ANY_Q,
    sigma=_RADII,
    source="Ours, to correct the iteration count of Theorem 7.2",
    variants=[Variant("γ(1−σ)² in place of γ(1−σ)", power=2), Variant("in a χ² ball", divergence="chi2")],
    cases=3000,
    models_up_to=2000,
)
def span_contraction(
    mdp: MDP, Q1: Array, Q2: Array, sigma: float, power: int = 1, divergence: str = "tv"
) -> Relation:
    r"""In total variation, spans contract by γ(1−σ)

    With $\mathrm{sp}(x) = \max x - \min x$:
    $\mathrm{sp}(T^\sigma Q_1 - T^\sigma Q_2) \le \gamma (1-\sigma) \, \mathrm{sp}(Q_1 - Q_2)$.
    """
    change = robust_bellman(mdp, Q1, sigma, divergence) - robust_bellman(mdp, Q2, sigma, divergence)
    return le(span(change), mdp.gamma * (1 - sigma) ** power * span(Q1 - Q2))


@claim(
    "robust.drvi-rate",
    mdp=spaces.mdps(),
    sigma=_RADII,
    divergence=_BALLS,
    t=spaces.integers(1, 30),
    source="Tutorial, (69)",
    variants=[Variant("γ^(t+1) in place of γ^t", extra=1, divergence=_TV)],
    cases=800,
    models_up_to=100,
)
def drvi_rate(mdp: MDP, sigma: float, divergence: str, t: int, extra: int = 0) -> list[Relation]:
    r"""Robust value iteration rises to the optimum at a linear rate

    From $Q_0 = 0$ the iterates $Q_t = T^\sigma Q_{t-1}$ never fall, and
    $0 \le Q^{*,\sigma} - Q_t \le h\gamma^t$.
    """
    run = robust_value_iteration(mdp, sigma, divergence, steps=t, history=True)
    best, counts = robust_solve(mdp, sigma, divergence).Q, mdp.gamma > 0 and mdp.r.any()
    return [
        ge(np.diff(np.asanyarray(run.history), axis=0), 0, informative=counts, label="rising"),
        ge(best - run.Q, 0, informative=counts, label="from below"),
        le(best - run.Q, mdp.h * mdp.gamma ** (t + extra), informative=counts, label="rate"),
    ]


@claim(
    "robust.zero-radius",
    mdp=spaces.mdps(),
    sigma=_RADII,
    more=_RADII,
    divergence=_BALLS,
    source="Tutorial, after (77)",
    variants=[Variant("strictly falling, by 1% of the added radius", fall=0.01, divergence=_TV)],
    cases=600,
    models_up_to=100,
)
def zero_radius(mdp: MDP, sigma: float, more: float, divergence: str, fall: float = 0) -> list[Relation]:
    r"""Radius 0 is the ordinary MDP, and a larger ball never helps

    $V^{*,0} = V^*$, and $V^{*,\sigma'} \le V^{*,\sigma}$ whenever $\sigma' \ge \sigma$.
    """
    V, near, far = (robust_solve(mdp, radius, divergence).V for radius in (0, sigma, sigma + more))
    counts = mdp.S > 1 and mdp.gamma * more > 0
    return [
        eq(V, solve(mdp).V, informative=counts, label="radius 0"),
        le(near, V, informative=counts, label="from 0"),
        le(far, near - fall * more, informative=counts, label="further"),
    ]


@claim(
    "robust.tv-weak-duality",
    p=spaces.distributions(states=(2, 6)),
    V=_ANY_V,
    sigma=spaces.reals(0, 1.25),
    alpha=spaces.reals(-10, 10),
    source="Tutorial, one half of Lemma 7.1",
    variants=[
        Variant("the radius measured in L1", factor=0.5),
        Variant("no clipping of V", clip=lambda V, alpha: V),
    ],
    provable=True,
    cases=1500,
)
def tv_weak_duality(
    p: Array, V: Array, sigma: float, alpha: float, factor: float = 1, clip: Formula = np.minimum
) -> Relation:
    r"""Every level of clipping bounds the worst case from below

    For any real $\alpha$, let $[V]_\alpha = \min(V, \alpha)$. Each $q$ within total variation $\sigma$ of $p$
    has $qV \ge p[V]_\alpha - \sigma(\alpha - \min [V]_\alpha)$.
    """
    cut = clip(V, alpha)
    dual = p @ cut - factor * sigma * (alpha - cut.min())
    return ge(worst_case(p, V, sigma).value, dual, informative=(sigma > 0) & (dual > V.min()))


def _least_on_support(rows: Array, V: Array) -> Array:
    return np.where(rows > 0, V, V.max()).min(axis=1, keepdims=True)


@claim(
    "robust.tv-duality",
    mdp=spaces.mdps(states=(2, 6)),
    V=_ANY_V,
    sigma=spaces.reals(0, 1.25),
    state=spaces.integers(0, 599),
    level=spaces.reals(0, 1),
    source="Tutorial, Lemma 7.1",
    variants=[
        Variant("the radius measured in L1", factor=0.5),
        Variant("the minimum over the support", floor=_least_on_support),
    ],
    cases=70,
    models_up_to=600,
)
def tv_duality(
    mdp: MDP,
    V: Array,
    sigma: float,
    state: int,
    level: float,
    factor: float = 1,
    floor: Formula = lambda rows, V: V.min(),
) -> list[Relation]:
    r"""The worst case in total variation has a one-dimensional dual

    The least $qV$ over distributions within total variation $\sigma$ of $p$ is the largest value of
    $p[V]_\alpha - \sigma(\alpha - \min [V]_\alpha)$ for $\alpha$ from $\min V$ to $\max V$, where
    $[V]_\alpha = \min(V, \alpha)$. It is attained at an entry of $V$, and $V$ may be negative.
    """
    s = state % mdp.S
    rows, alpha = mdp.P[s], np.append(V, V.min() + level * span(V))
    lowest = floor(rows, V)
    dual = rows @ np.minimum(V[:, None], alpha) - factor * sigma * (alpha - np.minimum(lowest, alpha))
    least, worst = primal(rows, V, sigma), worst_kernel(mdp, V, sigma)[s]
    backup = robust_bellman(mdp, np.repeat(V[:, None], mdp.A, axis=1), sigma)[s]
    counts = sigma > 0 and span(V) > 0
    return [
        eq(dual[:, :-1].max(axis=1), least, informative=counts, label="the dual, at the entries of V"),
        le(dual[:, -1], least, informative=counts, label="the dual, at any α"),
        eq(backup, mdp.r[s] + mdp.gamma * least, informative=counts, label="the backup"),
        eq(worst @ V, least, informative=counts, label="the worst kernel"),
        le(abs(worst - rows).sum(axis=1) / 2, sigma, informative=counts, label="in the ball"),
    ]


@floats_only("it searches a grid of floats")
def _peak(f: Callable[[Array], Array], lo: float, hi: float) -> float:
    """The maximum of a function with one peak, on ever finer grids."""
    for _ in range(6):
        grid = np.linspace(lo, hi, 65)
        values = f(grid)
        best = int(values.argmax())
        lo, hi = grid[max(best - 1, 0)], grid[min(best + 1, 64)]
    return values.max()


def _strong_duality(dual: float, p: Array, V: Array, sigma: float, divergence: str) -> list[Relation]:
    """The dual, and the shipped worst case, against the conic primal."""
    least, found, counts = (
        primal(p, V, sigma, divergence),
        worst_case(p, V, sigma, divergence),
        span(V[p > 0]) > 0,
    )
    return [
        eq(dual, least, informative=counts, label="the dual"),
        eq(found.value, least, informative=counts, label="the worst value"),
        eq(found.q @ V, least, informative=counts, label="the worst distribution"),
    ]


_ONE_ROW = {
    "p": spaces.distributions(states=(2, 6)),
    "V": _ANY_V,
    "sigma": spaces.reals(0.001, 3),
    "oracle": "conic",
    "cases": 100,
}


@claim(
    "robust.chi2-duality",
    source="After Iyengar (2005), Lemma 5",
    variants=[Variant("no clipping of V", lowest=np.max), Variant("the radius halved", factor=0.5)],
    **_ONE_ROW,
)
def chi2_duality(
    p: Array, V: Array, sigma: float, lowest: Formula = np.min, factor: float = 1
) -> list[Relation]:
    r"""The worst case in a χ² ball is a clipped mean less a deviation

    The least $qV$ over distributions with $\sum (q - p)^2 / p \le \sigma$ is the largest value of
    $p[V]_\alpha - \sqrt{\sigma \, \mathrm{Var}_p([V]_\alpha)}$ for $\alpha$ from $\min V$ to $\max V$.
    """

    def dual(alpha: Array) -> Array:
        cut = np.minimum(V, alpha[:, None])
        return cut @ p - np.sqrt(factor * sigma * (cut - (cut @ p)[:, None]) ** 2 @ p)

    return _strong_duality(_peak(dual, lowest(V[p > 0]), V[p > 0].max()), p, V, sigma, "chi2")


@claim(
    "robust.kl-duality",
    source="After Iyengar (2005), Lemma 4, and Nilim and El Ghaoui (2005)",
    variants=[Variant("the radius halved", factor=0.5)],
    **_ONE_ROW,
)
def kl_duality(p: Array, V: Array, sigma: float, factor: float = 1) -> list[Relation]:
    r"""The worst case in a Kullback–Leibler ball is a soft minimum

    The least $qV$ over distributions with $\mathrm{KL}(q \| p) \le \sigma$ is the supremum of
    $-\lambda \log(p \, e^{-V/\lambda}) - \lambda\sigma$ over $\lambda > 0$.
    """
    mass, low = p[p > 0], V[p > 0].min()

    def dual(log: Array) -> Array:
        heat = np.exp(log)
        return low - heat * (np.log(np.exp((low - V[p > 0]) / heat[:, None]) @ mass) + factor * sigma)

    return _strong_duality(_peak(dual, -25, 10), p, V, sigma, "kl")
