"""The Bellman operator, value iteration and policy iteration: §2.2 of the tutorial."""

import math

import numpy as np

import theorycheck.spaces as spaces
from theorycheck.algorithms.iteration import policy_iteration, value_iteration
from theorycheck.algorithms.planning import bellman, evaluate, solve
from theorycheck.engine.claims import Erratum, Variant, claim
from theorycheck.engine.relations import Relation, assume, eq, ge, le
from theorycheck.mdp.model import MDP
from theorycheck.notation import Formula, discount, horizon, sup
from theorycheck.validation import Array

T1 = Erratum(
    "T1",
    "typo",
    "Policy iteration (14) calls the values of the policy before step k by the name Q^k, which leaves Q₀ "
    "undefined. Read as the first policy's values, Q₀ equals Q₁, so Lemma 2.2 fails at k = 1. The lemma "
    "holds when Q_k is the value of the k-th policy.",
)

_ANY_Q = spaces.q_functions(values=(-10, 10))


@claim(
    "dp.bellman-fixed-point",
    mdp=spaces.mdps(states=(1, 4), actions=(1, 3)),
    Q=_ANY_Q,
    source="Tutorial, (11)–(12)",
    variants=[
        Variant(
            "the maximum outside the expectation",
            T=lambda mdp, Q: mdp.r + mdp.gamma * (mdp.P @ Q).max(axis=2),
        ),
        Variant("γh in place of h", h=lambda mdp: mdp.gamma * mdp.h),
    ],
    provable=True,
    cases=700,
)
def bellman_fixed_point(mdp: MDP, Q: Array, T: Formula = bellman, h: Formula = horizon) -> list[Relation]:
    r"""Q* is the only fixed point of the Bellman operator

    $TQ^* = Q^*$, and no other table is fixed, since
    $\|Q - Q^*\|_\infty \le h \|TQ - Q\|_\infty$ for every $Q$.
    """
    best = solve(mdp).Q
    return [
        eq(T(mdp, best), best, label="fixed"),
        le(sup(Q - best), h(mdp) * sup(T(mdp, Q) - Q), label="unique"),
    ]


@claim(
    "dp.bellman-contraction",
    mdp=spaces.mdps(),
    Q1=_ANY_Q,
    Q2=_ANY_Q,
    source="Tutorial, (13)",
    variants=[Variant("γ² in place of γ", power=2), Variant("the Euclidean norm", norm=np.linalg.norm)],
    provable=True,
    cases=3000,
    models_up_to=5000,
)
def bellman_contraction(mdp: MDP, Q1: Array, Q2: Array, power: int = 1, norm: Formula = sup) -> Relation:
    r"""The Bellman operator is a γ-contraction

    For all real $Q_1, Q_2$: $\|TQ_1 - TQ_2\|_\infty \le \gamma \|Q_1 - Q_2\|_\infty$.
    """
    return le(norm(bellman(mdp, Q1) - bellman(mdp, Q2)), mdp.gamma**power * norm(Q1 - Q2))


@claim(
    "dp.vi-rate",
    mdp=spaces.mdps(),
    Q0=_ANY_Q,
    k=spaces.integers(1, 30),
    source="Tutorial, (15) and Lemma 2.2",
    variants=[Variant("γ^(k+1) in place of γ^k", extra=1)],
    provable=True,
    cases=1000,
    models_up_to=600,
)
def vi_rate(mdp: MDP, Q0: Array, k: int, extra: int = 0) -> Relation:
    r"""Value iteration converges linearly

    From any $Q_0$, the iterates $Q_k = TQ_{k-1}$ have
    $\|Q_k - Q^*\|_\infty \le \gamma^k \|Q_0 - Q^*\|_\infty$.
    """
    best = solve(mdp).Q
    return le(sup(value_iteration(mdp, steps=k, Q0=Q0).Q - best), mdp.gamma ** (k + extra) * sup(Q0 - best))


@claim(
    "dp.policy-improvement",
    mdp=spaces.mdps(actions=(2, 4)),
    pi=spaces.policies(),
    source="Tutorial, (14), the step behind Lemma 2.2",
    variants=[
        Variant("greedy for the rewards", scores=lambda mdp, Q: mdp.r),
        Variant("γ² in place of γ", gamma=lambda mdp: mdp.gamma**2),
    ],
    provable=True,
    cases=600,
    models_up_to=1000,
    actions_up_to=100,
)
def policy_improvement(
    mdp: MDP, pi: Array, scores: Formula = lambda mdp, Q: Q, gamma: Formula = discount
) -> list[Relation]:
    r"""A greedy step improves every state, and shrinks the error by γ

    If $\pi'$ is greedy for $Q^\pi$, then $V^{\pi'} \ge \max_a Q^\pi \ge V^\pi$ and
    $\|Q^{\pi'} - Q^*\|_\infty \le \gamma \|Q^\pi - Q^*\|_\infty$.
    """
    old, best = evaluate(mdp, pi).Q, solve(mdp).Q
    new, error = evaluate(mdp, scores(mdp, old).argmax(axis=1)), sup(old - best)
    return [
        ge(new.V, old.max(axis=1), informative=error > 0, label="improvement"),
        le(sup(new.Q - best), gamma(mdp) * error, informative=error > 0, label="contraction"),
    ]


@claim(
    "dp.pi-rate",
    mdp=spaces.mdps(actions=(2, 4)),
    start=spaces.policies(deterministic=True),
    source="Tutorial, (14) and Lemma 2.2",
    erratum=T1,
    variants=[Variant("the indexing of (14)", lag=1), Variant("γ^(k+1) in place of γ^k", extra=1)],
    cases=1000,
    models_up_to=200,
    actions_up_to=100,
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
    remark="The tutorial gives the count without rounding it up, as is usual. That matters only where it is "
    "small.",
    variants=[
        Variant("without rounding up", rounded=math.floor),
        Variant("√h in place of h", h=lambda mdp: math.sqrt(mdp.h)),
    ],
    cases=700,
    models_up_to=150,
)
def iteration_count(
    mdp: MDP, Q0: Array, share: float, rounded: Formula = math.ceil, h: Formula = horizon
) -> Relation:
    r"""The number of backups grows linearly with the horizon

    Value iteration has $\|Q_k - Q^*\|_\infty \le \varepsilon$ after
    $k = \lceil h \log(\|Q_0 - Q^*\|_\infty / \varepsilon) \rceil$ backups. Here $\varepsilon$ is a share of
    the first error.
    """
    best, count = solve(mdp).Q, h(mdp) * math.log(1 / share)
    Q = value_iteration(mdp, steps=rounded(count), Q0=Q0).Q
    return le(sup(Q - best), share * sup(Q0 - best))
