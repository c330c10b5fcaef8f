"""Values, optimal policies and occupancies: §1 and §2.1 of the tutorial."""

import numpy as np

import theorycheck.spaces as spaces
from theorycheck.algorithms.planning import evaluate, occupancy, solve
from theorycheck.engine.claims import Proof, Variant, claim
from theorycheck.engine.relations import Relation, eq, ge, le
from theorycheck.mdp.model import MDP, FiniteHorizonMDP
from theorycheck.notation import span, sup, variance
from theorycheck.oracles.planning import (
    deterministic_policies,
    enumerated_values,
    induced_chain,
    lp_occupancy,
    lp_values,
    path_values,
    series_occupancy,
    series_values,
    solved_values,
    symbolic_chain,
)
from theorycheck.validation import Array


def _variance_proof(divisor: int = 4) -> list[Relation]:
    import sympy

    low, width, offset = sympy.symbols("low width offset", real=True)
    q, rise, room = (np.array(sympy.symbols(f"{name}:4", nonnegative=True)) for name in ("q", "rise", "room"))
    slack = offset**2 + q @ (rise * room)
    law, V = np.append(q[:3], 1 - q[:3].sum()), low + rise
    meaning = {offset: law @ rise - width / 2, q[3]: law[3], **dict(zip(room, width - rise, strict=True))}
    return [
        eq(sympy.expand(law @ V**2 - (law @ V) ** 2 - variance(law, V)), 0),
        eq(sympy.expand(width**2 / divisor - variance(law, V) - slack.subs(meaning)), 0),
        ge(slack, 0),
    ]


@claim(
    "dp.variance",
    q=spaces.distributions(),
    V=spaces.value_functions(values=(-100, 100)),
    source="Tutorial, (1)",
    variants=[Variant("span²/8", divisor=8)],
    proof=Proof("all distributions and values on up to 4 states", _variance_proof),
    cases=1500,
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
        Variant("γh in place of h", power=1),
        Variant("rewards from −1", mdp=spaces.mdps(rewards=(-1, 1))),
    ],
    cases=2000,
    models_up_to=2000,
)
def value_range(mdp: MDP, pi: Array, power: int = 0) -> list[Relation]:
    r"""Values lie between 0 and the effective horizon

    With $h = 1/(1-\gamma)$, every policy has $0 \le V^\pi \le h$ and $0 \le Q^\pi \le h$.
    """
    found = evaluate(mdp, pi)
    both = np.column_stack([found.V, found.Q])
    return [ge(both, 0, label="least"), le(both, mdp.gamma**power * mdp.h, label="most")]


@claim(
    "dp.policy-evaluation",
    mdp=spaces.mdps(),
    pi=spaces.policies(),
    source="Tutorial, (3)–(5)",
    variants=[Variant("P_π transposed", transposed=True)],
    cases=1500,
    models_up_to=200,
)
def policy_evaluation(mdp: MDP, pi: Array, transposed: bool = False) -> list[Relation]:
    r"""The discounted series is the solution of a linear system

    $V^\pi = \sum_t \gamma^t P_\pi^t r_\pi$ equals $(I - \gamma P_\pi)^{-1} r_\pi$, and
    $Q^\pi = r + \gamma P V^\pi$.
    """
    V, found, (P_pi, r_pi) = series_values(mdp, pi), evaluate(mdp, pi), induced_chain(mdp, pi)
    counts = mdp.gamma > 0 and r_pi.any()
    return [
        eq(
            V,
            solved_values(P_pi.T if transposed else P_pi, r_pi, mdp.gamma),
            informative=counts,
            label="system",
        ),
        eq(found.V, V, informative=counts, label="V"),
        eq(found.Q, mdp.r + mdp.gamma * (mdp.P @ V), informative=counts, label="Q"),
    ]


@claim(
    "dp.optimal-policy",
    mdp=spaces.mdps(states=(1, 4), actions=(1, 3)),
    pi=spaces.policies(),
    source="Tutorial, (6)",
    variants=[Variant("the myopic policy is optimal", myopic=True)],
    cases=1500,
    models_up_to=1000,
    actions_up_to=100,
)
def optimal_policy(mdp: MDP, pi: Array, myopic: bool = False) -> list[Relation]:
    r"""One deterministic policy is best in every state at once

    Some deterministic $\pi^*$ has $V^{\pi^*} \ge V^\pi$ and $Q^{\pi^*} \ge Q^\pi$, entry by entry, for every
    policy $\pi$, mixed or not.
    """
    best, rival, choice = solve(mdp), evaluate(mdp, pi), mdp.A > 1
    chosen = evaluate(mdp, mdp.r.argmax(axis=1) if myopic else best.policy)
    relations = [
        ge(chosen.V, rival.V, informative=choice, label="V"),
        ge(chosen.Q, rival.Q, informative=choice, label="Q"),
        eq(chosen.Q, best.Q, informative=choice, label="attains Q*"),
    ]
    if mdp.A**mdp.S <= 256:
        relations.append(
            eq(chosen.V, enumerated_values(mdp).max(axis=0), informative=choice, label="all policies")
        )
    return relations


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
        eq(rho @ V, mdp.h**power * (lp_occupancy(mdp, rho) * mdp.r).sum(), informative=counts, label="dual"),
    ]


def _occupancy_proof(normalised: bool = True) -> list[Relation]:
    P, r, gamma, rho, visits = symbolic_chain()
    d = (1 - gamma if normalised else 1) * rho * visits
    V = (P**0 - gamma * P).LUsolve(r)
    return [
        eq(sum(d), 1, label="mass"),
        eq(d, (1 - gamma) * rho + gamma * d * P, label="flow"),
        eq(rho * V, d * r / (1 - gamma), label="value"),
    ]


@claim(
    "dp.occupancy",
    mdp=spaces.mdps(),
    pi=spaces.policies(),
    rho=spaces.distributions(),
    source="Tutorial, (7)",
    variants=[Variant("without the factor 1−γ", normalised=False)],
    proof=Proof(
        "all 2-state MDPs and policies, with the series summed as a matrix inverse", _occupancy_proof
    ),
    cases=1200,
    models_up_to=200,
)
def occupancy_flow(mdp: MDP, pi: Array, rho: Array, normalised: bool = True) -> list[Relation]:
    r"""The discounted occupancy is a distribution that prices the rewards

    $d(s,a) = (1-\gamma) \sum_t \gamma^t \Pr(s_t = s, a_t = a)$ sums to $1$, obeys the flow equations
    $\sum_a d(s',a) = (1-\gamma)\rho(s') + \gamma \sum_{s,a} d(s,a) P(s'|s,a)$, and gives
    $V^\pi(\rho) = h \langle d, r \rangle$.
    """
    d = occupancy(mdp, pi, rho) * (1 if normalised else mdp.h)
    inflow = (1 - mdp.gamma) * rho + mdp.gamma * (d.ravel() @ mdp.P.reshape(-1, mdp.S))
    return [
        eq(d.sum(), 1, label="mass"),
        eq(d.sum(axis=1), inflow, label="flow"),
        eq(rho @ evaluate(mdp, pi).V, mdp.h * (d * mdp.r).sum(), label="value"),
        eq(d, series_occupancy(mdp, pi, rho), label="series"),
    ]


@claim(
    "dp.finite-horizon",
    mdp=spaces.finite_horizon_mdps(states=(1, 3), actions=(1, 2), horizon=(1, 3)),
    source="Tutorial, (8)–(10)",
    variants=[Variant("a stationary policy is optimal", stationary=True)],
    cases=500,
)
def finite_horizon(mdp: FiniteHorizonMDP, stationary: bool = False) -> list[Relation]:
    r"""Backward induction is optimal at every state and step

    With steps $t = 0, \dots, H-1$, backward induction gives $V^*_t = \max_\pi V^\pi_t \le H - t$, and its
    greedy policy attains that at every $(s, t)$.
    """
    V, best, counts = path_values(mdp).max(axis=0), solve(mdp), mdp.A > 1 and mdp.H > 1
    candidates = deterministic_policies(mdp) if stationary else [best.policy]
    loss = min(sup(V - evaluate(mdp, policy).V[:-1]) for policy in candidates)
    return [
        eq(best.V[:-1], V, informative=counts, label="values"),
        eq(loss, 0, informative=counts, label="policy"),
        eq((occupancy(mdp, best.policy) * mdp.r).sum(), V[0, 0], informative=counts, label="return"),
        le(V, mdp.H - np.arange(mdp.H)[:, None], informative=counts, label="range"),
    ]
