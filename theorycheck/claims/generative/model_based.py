"""The empirical model, and planning in it with perturbed rewards (§3.1–3.2)."""

import math
from typing import Any

import numpy as np

import theorycheck.spaces as spaces
from theorycheck.algorithms.generative import empirical_mdp, model_based, sample_counts
from theorycheck.algorithms.iteration import policy_iteration, value_iteration
from theorycheck.algorithms.planning import evaluate, solve
from theorycheck.engine.claims import Proof, Run, Variant, claim, experiment
from theorycheck.engine.rates import (
    Estimate,
    Findings,
    Plot,
    Series,
    bounded_interval,
    compare,
    fit_exponent,
    proportion_interval,
)
from theorycheck.engine.relations import Chance, Relation, eq, ge, le, whp
from theorycheck.engine.seeds import next_seed, seed_for
from theorycheck.mdp.model import MDP
from theorycheck.notation import Formula, horizon, itself
from theorycheck.validation import Array

DELTA = 0.2


def perturbation_size(mdp: MDP, epsilon: float) -> float:
    """The ξ of Theorem 3.1, with c₁ = 1."""
    return epsilon / (mdp.h * (mdp.S * mdp.A) ** 5)


def logarithm(mdp: MDP, epsilon: float) -> float:
    """The log(SAh/(εδ)) of Theorem 3.1."""
    return math.log(mdp.S * mdp.A * mdp.h / (epsilon * DELTA))


@experiment(
    "generative.empirical-kernel",
    source="Tutorial, (16) and (18)",
    variants=[Variant("divide by N + 1", extra=1), Variant("two pairs share their samples", other=0)],
)
def empirical_kernel(run: Run, extra: int = 0, other: int = 1) -> Findings:
    r"""The empirical kernel is multinomial, and independent across pairs

    With $N$ samples of each pair, $N \hat{P}(\cdot \mid s, a)$ is multinomial with parameters $N$ and
    $P(\cdot \mid s, a)$, independently of the other pairs. In particular $\mathbb{E} \hat{P} = P$.
    """
    from scipy.stats import binom

    p, trials = np.array([0.3, 0.65, 0.05]), 500_000 if run.thorough else 50_000
    mdp, comparisons = MDP(np.tile(p, (3, 1, 1)), np.zeros((3, 1)), 0), []
    for N in (2, 150, 10**9):  # drawn one by one, then by each of the two ways to draw a binomial
        counts = sample_counts(mdp, samples=N, trials=trials, seed=seed_for(run, f"N = {N}"))[:, :, 0]
        P_hat, cuts = counts[:, 0] / (N + extra), binom.ppf(0.2, N, p)
        low, chance = counts <= cuts, binom.cdf(cuts, N, p)
        events = {f"P(count of state {j} ≤ {cuts[j]:.0f})": (low[:, 0, j], chance[j]) for j in range(3)}
        events["P(the first of these, at two pairs)"] = low[:, 0, 0] & low[:, other, 0], chance[0] ** 2
        for name, (seen, exact) in events.items():
            comparisons.append(
                compare(f"{name}, N = {N}", proportion_interval(seen.sum(), trials), "==", exact)
            )
        comparisons.append(
            compare(f"E P̂(1), N = {N}", bounded_interval(P_hat[:, 1].mean(), trials), "==", p[1])
        )
    return Findings(
        comparisons=comparisons,
        trials=3 * trials,
        not_shown="One distribution is sampled, and five features of its exact law are compared at each N.",
    )


@claim(
    "generative.perturbation",
    mdp=spaces.mdps(),
    pi=spaces.policies(),
    noise=spaces.rewards(),
    xi=spaces.reals(0, 1),
    source="Tutorial, (20)–(21)",
    variants=[Variant("ξ in place of ξh", h=lambda mdp: 1)],
    provable=True,
    cases=600,
    models_up_to=300,
)
def perturbation(mdp: MDP, pi: Array, noise: Array, xi: float, h: Formula = horizon) -> list[Relation]:
    r"""Perturbing the rewards by at most ξ moves every value by at most ξh

    If $r_p = r + \zeta$ with $0 \le \zeta \le \xi$, then $0 \le V_p^\pi - V^\pi \le \xi h$ for every policy,
    and the optimal policy of the perturbed model loses at most $\xi h$ in the original one.
    """
    perturbed, bound = mdp.replace(r=mdp.r + xi * noise), xi * h(mdp)
    rise = evaluate(perturbed, pi).V - evaluate(mdp, pi).V
    loss = solve(mdp).V - evaluate(mdp, solve(perturbed).policy).V
    return [ge(rise, 0, label="no fall"), le(rise, bound, label="rise"), le(loss, bound, label="loss")]


def _pairs(mdp: MDP) -> int:
    return mdp.S * mdp.A


@claim(
    "generative.perturbation-gap",
    mdp=spaces.mdps(states=(1, 4), actions=(2, 4), gamma=(0, 0.99)),
    samples=spaces.integers(1, 20),
    xi=spaces.reals(0.001, 1),
    source="Tutorial, (20)–(21), with our constant",
    assumptions=[r"$A \ge 2$", rf"$\delta = {DELTA}$"],
    variants=[
        Variant("no perturbation", plan=lambda mdp, xi, **sampling: model_based(mdp, **sampling)),
        Variant("no union bound over the pairs", pairs=lambda mdp: 1),
    ],
    examples=[{"mdp": MDP([[[1], [1]]], [[0, 0]], 0.5), "samples": 1, "xi": 1}],
    cases=200,
)
def perturbation_gap(
    mdp: MDP, samples: int, xi: float, plan: Formula = model_based, pairs: Formula = _pairs
) -> Chance:
    r"""The perturbed optimal policy is unique, with a gap

    With probability at least $1 - \delta$, in every state of the perturbed empirical model the best action
    beats the second by at least $\xi \delta / (SA)$. So the optimal policy is almost surely unique.
    The reason: the shortfall of an action that is not the best falls one for one as its own reward rises.
    """

    def trials(rng: np.random.Generator, n: int) -> Relation:
        Q = plan(mdp, samples=samples, trials=n, seed=next_seed(rng), xi=xi).Q
        ranked = np.sort(Q, axis=-1)
        gap = ranked[..., -1] - ranked[..., -2]
        return ge(gap, xi * DELTA / pairs(mdp), informative=gap.min() < xi)

    return whp(trials, delta=DELTA, batched=True)


def _iterations(mdp: MDP, epsilon: float) -> int:
    return _gap_and_steps(mdp, epsilon)[1]


@experiment(
    "generative.exact-recovery",
    source="Tutorial, Theorem 3.1",
    assumptions=[r"$\xi = \varepsilon / (h S^5 A^5)$", rf"$\varepsilon = 0.1$ and $\delta = {DELTA}$"],
    variants=[
        Variant("no factor h for value iteration", theory={"value iterations ÷ logarithm, in h": 0}),
        Variant("planners that stop after h iterations", iterations=lambda mdp, epsilon: round(mdp.h)),
    ],
)
def exact_recovery(run: Run, iterations: Formula = _iterations) -> Findings:
    r"""Value and policy iteration find the perturbed optimum in h·log iterations

    Let a state have two tied actions, one of which pays slowly, and let $\omega = \xi\delta/(SA)$ be the gap
    that the perturbation leaves. With probability at least $1 - \delta$, both methods return exactly the
    optimal policy of the perturbed model after $h \log(2 (1 + \xi) h / \omega)$ iterations. That is
    $O(h \log(SAh/(\varepsilon\delta)))$, and at the gap $\omega$ value iteration needs that order in $h$.
    """
    epsilon, horizons, trials = 0.1, [10, 30, 100, 300], 5000 if run.thorough else 500
    ratios = []  # the iterations after which the greedy policy stays right, at the least gap ω
    for tied in map(_tied, horizons):
        gap, steps = _gap_and_steps(tied, epsilon)
        close = tied.replace(r=tied.r + gap * np.array([[0, 1], [0, 0], [0, 0]]))
        greedy = np.asarray(value_iteration(close, steps=steps, history=True).history)[:, 0].argmax(axis=1)
        ratios.append((1 + np.flatnonzero(greedy != 1)[-1]) / logarithm(tied, epsilon))

    tied, misses = _tied(8), np.zeros(2, int)
    steps = iterations(tied, epsilon)
    options: dict[str, Any] = {"samples": 5, "trials": trials, "seed": run.seed}
    plan = model_based(tied, xi=perturbation_size(tied, epsilon), **options)
    for counts, r, best in zip(sample_counts(tied, **options), plan.r, plan.policy, strict=True):
        perturbed = empirical_mdp(tied, counts).replace(r=r)
        misses += [
            (f(perturbed, steps=steps).policy != best).any() for f in (value_iteration, policy_iteration)
        ]
    return Findings(
        [fit_exponent("value iterations ÷ logarithm, in h", horizons, ratios, 1)],
        [
            compare(f"runs that {name} iteration gets wrong", proportion_interval(count, trials), "<=", DELTA)
            for name, count in zip(("value", "policy"), misses, strict=True)
        ],
        [Estimate("iterations ÷ (h·logarithm) at h = 300", *[ratios[-1] / horizons[-1]] * 3)],
        [
            Plot(
                "Two tied actions",
                "h = 1/(1−γ)",
                "iterations ÷ logarithm",
                [Series("exact", horizons, ratios)],
            )
        ],
        trials=trials,
        not_shown="The model's moves are certain, so only the perturbation is random. Policy iteration ends "
        "on it within two steps, so only value iteration tests the order of the bound.",
    )


def _tied(h: float) -> MDP:
    """State 0 takes 1 now and ends, or moves to state 1 and earns the same amount slowly."""
    gamma, slow = 1 - 1 / h, 1 / (h - 1)
    return MDP(np.eye(3)[[[2, 1], [1, 1], [2, 2]]], [[1.0, 0.0], [slow, slow], [0.0, 0.0]], gamma)


def _gap_and_steps(mdp: MDP, epsilon: float) -> tuple[float, int]:
    xi = perturbation_size(mdp, epsilon)
    gap = xi * DELTA / (mdp.S * mdp.A)
    return gap, math.ceil(mdp.h * math.log(2 * (1 + xi) * mdp.h / gap))


def _full_range(h: Any, shrink: Any, odds: Any, log: Any, fewest: Formula) -> list[Relation]:
    """At ε = h/``shrink``, with ``odds`` = SA/δ and c₀ = 1."""

    def needed(epsilon: Any) -> Any:
        return h**3 / epsilon**2 * log(odds * h / epsilon)

    least = fewest(h) * log(odds)
    return [eq(needed(h), least, label="at ε = h"), ge(needed(h / shrink), least, label="at smaller ε")]


def _prove_full_range(fewest: Formula) -> list[Relation]:
    import sympy

    h, u, v = sympy.symbols("h u v", positive=True)
    return _full_range(h, 1 + u, sympy.exp(v), lambda x: sympy.expand_log(sympy.log(x)), fewest)


@claim(
    "generative.full-range",
    gamma=spaces.discounts(),
    shrink=spaces.reals(1, 100),
    odds=spaces.reals(2, 1000),
    source="Tutorial, (24)",
    variants=[Variant("h² in place of h", fewest=lambda h: h**2)],
    proof=Proof("all h > 0, ε ≤ h and δ < SA", _prove_full_range),
    cases=500,
)
def full_range(gamma: float, shrink: float, odds: float, fewest: Formula = itself) -> list[Relation]:
    r"""The bound of Theorem 3.1 is least at about h samples of each pair

    Over $0 < \varepsilon \le h$, the right side of (23) is least at $\varepsilon = h$, where it equals
    $c_0 h \log(SA/\delta)$. This is algebra; generative.no-burn-in runs the planner.
    """
    return _full_range(1 / (1 - gamma), shrink, odds, np.log, fewest)
