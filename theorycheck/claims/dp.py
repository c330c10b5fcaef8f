"""Values, optimal policies and occupancies: §1 and §2.1 of the tutorial."""

import numpy as np

import theorycheck.spaces as spaces
from theorycheck.algorithms.planning import evaluate, occupancy, solve
from theorycheck.engine.claims import Variant, claim
from theorycheck.engine.relations import Relation, eq, ge, le
from theorycheck.mdp.model import MDP, FiniteHorizonMDP
from theorycheck.notation import Formula, discount, discounted_sum, horizon, itself, span, sup, variance
from theorycheck.oracles.planning import (
    deterministic_policies,
    enumerated_q,
    enumerated_values,
    induced_chain,
    lp_reward,
    lp_values,
    path_values,
    series_occupancy,
    series_values,
)
from theorycheck.validation import Array


@claim(
    "dp.variance",
    q=spaces.distributions(),
    V=spaces.value_functions(values=(-100, 100)),
    source="Tutorial, (1)",
    variants=[Variant("span²/8", divisor=8)],
    provable=True,
    cases=600,
)
def variance_forms(q: Array, V: Array, divisor: int = 4) -> list[Relation]:
    r"""The two forms of the variance agree, and it is at most span²/4

    For a distribution $q$ and any $V$: $qV^2 - (qV)^2 = q(V - qV)^2$, and this lies between $0$ and
    $(\max V - \min V)^2 / 4$.
    """
    raw = q @ V**2 - (q @ V) ** 2
    return [
        eq(raw, variance(q, V), informative=span(V) > 0, label="two forms"),
        ge(raw, 0, label="not negative"),
        le(raw, span(V) ** 2 / divisor, label="largest"),
    ]


@claim(
    "dp.value-range",
    mdp=spaces.mdps(),
    pi=spaces.policies(),
    source="Tutorial, (3)–(4)",
    variants=[
        Variant("γh in place of h", h=lambda mdp: mdp.gamma * mdp.h),
        Variant("rewards from −1", mdp=spaces.mdps(rewards=(-1, 1))),
    ],
    provable=True,
    cases=800,
    models_up_to=2000,
)
def value_range(mdp: MDP, pi: Array, h: Formula = horizon) -> list[Relation]:
    r"""Values lie between 0 and the effective horizon

    With $h = 1/(1-\gamma)$, every policy has $0 \le V^\pi \le h$ and $0 \le Q^\pi \le h$.
    """
    found = evaluate(mdp, pi)
    return [
        ge(found.V, 0, label="least V"),
        ge(found.Q, 0, label="least Q"),
        le(found.V, h(mdp), label="most V"),
        le(found.Q, h(mdp), label="most Q"),
    ]


@claim(
    "dp.policy-evaluation",
    mdp=spaces.mdps(),
    pi=spaces.policies(),
    source="Tutorial, (3)–(5)",
    variants=[Variant("P_π transposed", oriented=np.transpose)],
    provable=True,
    cases=500,
    models_up_to=200,
)
def policy_evaluation(mdp: MDP, pi: Array, oriented: Formula = itself) -> list[Relation]:
    r"""The values of a policy are the solution of a linear system

    $V^\pi = (I - \gamma P_\pi)^{-1} r_\pi$, and $Q^\pi = r + \gamma P V^\pi$.
    """
    found, (P_pi, r_pi) = evaluate(mdp, pi), induced_chain(mdp, pi)
    V, counts = discounted_sum(oriented(P_pi), r_pi, mdp.gamma), (mdp.gamma > 0) & r_pi.any()
    return [
        eq(found.V, V, informative=counts, label="V"),
        eq(found.Q, mdp.r + mdp.gamma * (mdp.P @ V), informative=counts, label="Q"),
    ]


@claim(
    "dp.series",
    mdp=spaces.mdps(),
    pi=spaces.policies(),
    rho=spaces.distributions(),
    source="Tutorial, (3) and (7)",
    variants=[Variant("the first step is discounted too", first=discount)],
    cases=1200,
    models_up_to=200,
)
def series(mdp: MDP, pi: Array, rho: Array, first: Formula = lambda mdp: 1) -> list[Relation]:
    r"""Values and occupancies are the sums of their discounted series

    The solutions of Bellman's equation and of the flow equations are $V^\pi = \sum_t \gamma^t P_\pi^t r_\pi$
    and $d(s,a) = (1-\gamma) \sum_t \gamma^t \Pr(s_t = s, a_t = a)$.
    """
    V = first(mdp) * series_values(mdp, pi)
    return [
        eq(evaluate(mdp, pi).V, V, informative=mdp.gamma > 0 and V.any(), label="values"),
        eq(occupancy(mdp, pi, rho), series_occupancy(mdp, pi, rho), label="occupancy"),
    ]


def _optimal(mdp: MDP | FiniteHorizonMDP) -> Array:
    return solve(mdp).policy


@claim(
    "dp.optimal-policy",
    mdp=spaces.mdps(states=(1, 4), actions=(1, 3)),
    pi=spaces.policies(),
    source="Tutorial, (6)",
    variants=[Variant("the myopic policy is optimal", policy=lambda mdp: mdp.r.argmax(axis=1))],
    provable=True,
    cases=700,
    models_up_to=1000,
    actions_up_to=100,
)
def optimal_policy(mdp: MDP, pi: Array, policy: Formula = _optimal) -> list[Relation]:
    r"""One deterministic policy is best in every state at once

    Some deterministic $\pi^*$ has $V^{\pi^*} \ge V^\pi$ and $Q^{\pi^*} \ge Q^\pi$, entry by entry, for every
    policy $\pi$, mixed or not.
    """
    best, rival, choice = solve(mdp), evaluate(mdp, pi), mdp.A > 1
    chosen = evaluate(mdp, policy(mdp))
    return [
        ge(chosen.V, rival.V, informative=choice, label="V"),
        ge(chosen.Q, rival.Q, informative=choice, label="Q"),
        eq(chosen.Q, best.Q, informative=choice, label="attains Q*"),
    ]


@claim(
    "dp.enumeration",
    mdp=spaces.mdps(states=(1, 4), actions=(1, 3)),
    source="Tutorial, (6)",
    variants=[Variant("the mean over the policies", best=np.mean)],
    cases=700,
)
def enumeration(mdp: MDP, best: Formula = np.max) -> list[Relation]:
    r"""Bellman's equation gives the best of all deterministic policies

    Its solution has $V^* = \max_\pi V^\pi$ and $Q^* = \max_\pi Q^\pi$, where each of the $A^S$ deterministic
    policies is evaluated on its own.
    """
    found, choice = solve(mdp), mdp.A > 1
    return [
        eq(found.V, best(enumerated_values(mdp), axis=0), informative=choice, label="V"),
        eq(found.Q, enumerated_q(mdp), informative=choice, label="Q"),
    ]


@claim(
    "dp.least-feasible",
    mdp=spaces.mdps(),
    V=spaces.value_functions(values=(-10, 10)),
    source="Puterman, Markov Decision Processes, §6.2",
    variants=[Variant("γh in place of h", h=lambda mdp: mdp.gamma * mdp.h)],
    provable=True,
    cases=500,
    models_up_to=1000,
)
def least_feasible(mdp: MDP, V: Array, h: Formula = horizon) -> Relation:
    r"""A function that no backup can raise lies above V*

    If $r(s,a) + \gamma P_{s,a} V \le V(s) + c$ at every pair, then $V^* \le V + hc$. With $c = 0$, this makes
    $V^*$ the least feasible point of the linear programme.
    """
    c = (mdp.r + mdp.gamma * (mdp.P @ V) - V[:, None]).max()
    return le(solve(mdp).V, V + h(mdp) * c)


@claim(
    "dp.linear-programme",
    mdp=spaces.mdps(gamma=(0, 0.999)),
    rho=spaces.distributions(),
    source="Tutorial, (6)–(7), in the form of Puterman, Markov Decision Processes, §6.9",
    variants=[Variant("the flow's reward without the factor h", power=0)],
    cases=50,
    models_up_to=100,
)
def linear_programme(mdp: MDP, rho: Array, power: int = 1) -> list[Relation]:
    r"""The optimal values solve a linear programme, and occupancies its dual

    $V^*$ is the least $V$ with $V(s) \ge r(s,a) + \gamma P_{s,a} V$ for all pairs, and $V^*(\rho)$ is $h$
    times the largest $\langle d, r \rangle$ over the $d \ge 0$ that obey the flow equations.
    """
    V, counts = solve(mdp).V, mdp.gamma > 0 and mdp.r.any()
    return [
        eq(V, lp_values(mdp), informative=counts, label="primal"),
        eq(rho @ V, mdp.h**power * lp_reward(mdp, rho), informative=counts, label="dual"),
    ]


@claim(
    "dp.occupancy",
    mdp=spaces.mdps(),
    pi=spaces.policies(),
    rho=spaces.distributions(),
    source="Tutorial, (7)",
    variants=[Variant("without the factor 1−γ", factor=lambda mdp: 1)],
    provable=True,
    cases=500,
    models_up_to=200,
)
def occupancy_flow(
    mdp: MDP, pi: Array, rho: Array, factor: Formula = lambda mdp: 1 - mdp.gamma
) -> list[Relation]:
    r"""The discounted occupancy is a distribution that prices the rewards

    $d(s,a) = (1-\gamma) \sum_t \gamma^t \Pr(s_t = s, a_t = a)$ sums to $1$, obeys the flow equations
    $\sum_a d(s',a) = (1-\gamma)\rho(s') + \gamma \sum_{s,a} d(s,a) P(s'|s,a)$, and gives
    $V^\pi(\rho) = h \langle d, r \rangle$.
    """
    d = occupancy(mdp, pi, rho) * (factor(mdp) * mdp.h)
    inflow = (1 - mdp.gamma) * rho + mdp.gamma * (d[..., None] * mdp.P).sum(axis=(0, 1))
    return [
        eq(d.sum(), 1, label="mass"),
        eq(d.sum(axis=1), inflow, label="flow"),
        eq(rho @ evaluate(mdp, pi).V, mdp.h * (d * mdp.r).sum(), label="value"),
    ]


@claim(
    "dp.finite-horizon",
    mdp=spaces.finite_horizon_mdps(states=(1, 3), actions=(1, 2), horizon=(1, 3)),
    source="Tutorial, (8)–(10)",
    variants=[Variant("a stationary policy is optimal", candidates=deterministic_policies)],
    cases=500,
)
def finite_horizon(
    mdp: FiniteHorizonMDP, candidates: Formula = lambda mdp: [_optimal(mdp)]
) -> list[Relation]:
    r"""Backward induction gives the best sum over paths

    With steps $t = 0, \dots, H-1$, backward induction gives $V^*_t = \max_\pi V^\pi_t \le H - t$, and its
    greedy policy attains that at every $(s, t)$. Each deterministic policy is valued path by path.
    """
    V, best, counts = path_values(mdp).max(axis=0), solve(mdp), mdp.A > 1 and mdp.H > 1
    loss = min(sup(V - evaluate(mdp, policy).V[:-1]) for policy in candidates(mdp))
    return [
        eq(best.V[:-1], V, informative=counts, label="values"),
        eq(loss, 0, informative=counts, label="policy"),
        eq((occupancy(mdp, best.policy) * mdp.r).sum(), V[0, 0], informative=counts, label="return"),
        le(V, mdp.H - np.arange(mdp.H)[:, None], informative=counts, label="range"),
    ]


@claim(
    "dp.backward-induction",
    mdp=spaces.finite_horizon_mdps(states=(1, 4), actions=(1, 3), horizon=(1, 4)),
    pi=spaces.policies(steps=True),
    source="Tutorial, (8)–(10)",
    variants=[Variant("the myopic policy is optimal", policy=lambda mdp: mdp.r.argmax(axis=2))],
    provable=True,
    cases=500,
)
def backward_induction(mdp: FiniteHorizonMDP, pi: Array, policy: Formula = _optimal) -> list[Relation]:
    r"""Backward induction is optimal at every state and step

    Its greedy policy attains $V^*_t$, and $V^*_t \ge V^\pi_t$ for every policy $\pi$, which may be mixed and
    may change with the step.
    """
    best, counts = solve(mdp).V, mdp.A > 1 and mdp.H > 1
    return [
        eq(evaluate(mdp, policy(mdp)).V, best, informative=counts, label="attained"),
        ge(best, evaluate(mdp, pi).V, informative=counts, label="any policy"),
    ]
