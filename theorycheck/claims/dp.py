"""Markov decision processes and dynamic programming: §1 and §2 of the tutorial."""

import math

import numpy as np

import theorycheck.spaces as spaces
from theorycheck.algorithms.iteration import policy_iteration, value_iteration
from theorycheck.algorithms.planning import bellman, evaluate, occupancy, solve
from theorycheck.claims.notation import span, sup, variance
from theorycheck.engine.claims import Erratum, Proof, Variant, claim
from theorycheck.engine.relations import Relation, assume, eq, ge, le
from theorycheck.mdp.checks import Array
from theorycheck.mdp.model import MDP, FiniteHorizonMDP
from theorycheck.oracles.planning import (
    deterministic_policies,
    enumerated_q,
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

T1 = Erratum(
    "T1",
    "typo",
    "Policy iteration (14) calls the values of the policy before step k by the name Q^k, which leaves Q₀ "
    "undefined. Read as the first policy's values, Q₀ equals Q₁, so Lemma 2.2 fails at k = 1. The lemma "
    "holds when Q_k is the value of the k-th policy.",
)
T4 = Erratum(
    "T4",
    "typo",
    "After Lemma 2.2, accuracy ε is said to take at most h·log(‖Q₀ − Q*‖/ε) iterations. That number can be "
    "below 1 when an iteration is needed. It should be rounded up.",
)

_ENUMERABLE = spaces.mdps(states=(1, 4), actions=(1, 3))
_ANY_Q = spaces.q_functions(values=(-10, 10))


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
    mdp=_ENUMERABLE,
    pi=spaces.policies(),
    source="Tutorial, (6)",
    variants=[Variant("the myopic policy is optimal", myopic=True)],
    cases=1500,
    models_up_to=1000,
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
    return [
        eq(sum(d), 1),
        eq(d, (1 - gamma) * rho + gamma * d * P),
        eq(rho * visits * r, d * r / (1 - gamma)),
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


@claim(
    "dp.bellman-fixed-point",
    mdp=_ENUMERABLE,
    Q=_ANY_Q,
    source="Tutorial, (11)–(12)",
    variants=[
        Variant("the maximum outside the expectation", outside=True),
        Variant("γh in place of h", power=1),
    ],
    cases=1500,
)
def bellman_fixed_point(mdp: MDP, Q: Array, outside: bool = False, power: int = 0) -> list[Relation]:
    r"""Q* is the only fixed point of the Bellman operator

    $Q^* = \max_\pi Q^\pi$ has $TQ^* = Q^*$. No other table does, since
    $\|Q - Q^*\|_\infty \le h \|TQ - Q\|_\infty$ for every $Q$.
    """
    best = enumerated_q(mdp)
    image = mdp.r + mdp.gamma * (mdp.P @ best).max(axis=2) if outside else bellman(mdp, best)
    return [
        eq(image, best, label="fixed"),
        le(sup(Q - best), mdp.gamma**power * mdp.h * sup(bellman(mdp, Q) - Q), label="unique"),
    ]


@claim(
    "dp.bellman-contraction",
    mdp=spaces.mdps(),
    Q1=_ANY_Q,
    Q2=_ANY_Q,
    source="Tutorial, (13)",
    variants=[Variant("γ² in place of γ", power=2), Variant("the Euclidean norm", euclidean=True)],
    cases=3000,
    models_up_to=5000,
)
def bellman_contraction(mdp: MDP, Q1: Array, Q2: Array, power: int = 1, euclidean: bool = False) -> Relation:
    r"""The Bellman operator is a γ-contraction

    For all real $Q_1, Q_2$: $\|TQ_1 - TQ_2\|_\infty \le \gamma \|Q_1 - Q_2\|_\infty$.
    """
    norm = np.linalg.norm if euclidean else sup
    return le(norm(bellman(mdp, Q1) - bellman(mdp, Q2)), mdp.gamma**power * norm(Q1 - Q2))


@claim(
    "dp.vi-rate",
    mdp=spaces.mdps(),
    Q0=_ANY_Q,
    k=spaces.integers(1, 30),
    source="Tutorial, (15) and Lemma 2.2",
    variants=[Variant("γ^(k+1) in place of γ^k", extra=1)],
    cases=2000,
    models_up_to=500,
)
def vi_rate(mdp: MDP, Q0: Array, k: int, extra: int = 0) -> Relation:
    r"""Value iteration converges linearly

    From any $Q_0$, the iterates $Q_k = TQ_{k-1}$ have
    $\|Q_k - Q^*\|_\infty \le \gamma^k \|Q_0 - Q^*\|_\infty$.
    """
    best = solve(mdp).Q
    return le(sup(value_iteration(mdp, steps=k, Q0=Q0).Q - best), mdp.gamma ** (k + extra) * sup(Q0 - best))


@claim(
    "dp.pi-rate",
    mdp=spaces.mdps(actions=(2, 4)),
    start=spaces.policies(deterministic=True),
    source="Tutorial, (14) and Lemma 2.2",
    erratum=T1,
    variants=[Variant("the indexing of (14)", lag=1), Variant("γ^(k+1) in place of γ^k", extra=1)],
    cases=1500,
    models_up_to=200,
)
def pi_rate(mdp: MDP, start: Array, lag: int = 0, extra: int = 0) -> Relation:
    r"""Policy iteration converges at least as fast as value iteration

    If $\pi_k$ is greedy for $Q^{\pi_{k-1}}$, then
    $\|Q^{\pi_k} - Q^*\|_\infty \le \gamma^k \|Q^{\pi_0} - Q^*\|_\infty$.
    """
    run = policy_iteration(mdp, start)
    errors, k = abs(run.history - solve(mdp).Q).max(axis=(1, 2)), np.arange(1, run.steps + 1)
    assume(run.steps > 0)
    return le(errors[k - lag], mdp.gamma ** (k + extra) * errors[0], informative=run.steps + lag > 1)


pi_rate_as_printed = pi_rate.as_printed(
    "errata.t1-pi-rate",
    r"""Lemma 2.2 with the indexing of (14)

    With $Q_k = Q^{\pi_{k-1}}$ for $k \ge 1$, and $Q_0$ read as $Q^{\pi_0}$, policy iteration has
    $\|Q_k - Q^*\|_\infty \le \gamma^k \|Q_0 - Q^*\|_\infty$.
    """,
    lag=1,
    examples=[{"mdp": MDP([[[1], [1]]], [[1, 0]], 0.5), "start": np.array([1])}],
)


@claim(
    "dp.iteration-count",
    mdp=spaces.mdps(gamma=(0, 0.99)),
    Q0=_ANY_Q,
    share=spaces.reals(0.01, 0.99),
    source="Tutorial, after Lemma 2.2",
    assumptions=[r"$\varepsilon < \|Q_0 - Q^*\|_\infty$"],
    erratum=T4,
    variants=[Variant("without rounding up", up=False), Variant("√h in place of h", root=True)],
    cases=1200,
    models_up_to=150,
)
def iteration_count(mdp: MDP, Q0: Array, share: float, up: bool = True, root: bool = False) -> Relation:
    r"""The number of backups grows linearly with the horizon

    Value iteration has $\|Q_k - Q^*\|_\infty \le \varepsilon$ after
    $k = \lceil h \log(\|Q_0 - Q^*\|_\infty / \varepsilon) \rceil$ backups. Here $\varepsilon$ is a share of
    the first error.
    """
    best, count = solve(mdp).Q, (math.sqrt(mdp.h) if root else mdp.h) * math.log(1 / share)
    Q = value_iteration(mdp, steps=math.ceil(count) if up else math.floor(count), Q0=Q0).Q
    return le(sup(Q - best), share * sup(Q0 - best))


iteration_count_as_printed = iteration_count.as_printed(
    "errata.t4-iteration-count",
    r"""The number of backups, not rounded up

    Value iteration needs no more than $h \log(\|Q_0 - Q^*\|_\infty / \varepsilon)$ backups to reach
    $\|Q_k - Q^*\|_\infty \le \varepsilon$.
    """,
    up=False,
    examples=[{"mdp": MDP([[[1]]], [[1]], 0.5), "Q0": np.zeros((1, 1)), "share": 0.75}],
)
