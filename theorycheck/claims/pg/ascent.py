"""Projected and softmax policy gradient: Theorems 6.1 and 6.2, and the rates quoted after them."""

import functools

import numpy as np

import theorycheck.spaces as spaces
from theorycheck.algorithms.planning import evaluate, solve
from theorycheck.algorithms.policy_gradient import projected_pg, softmax_gradient, softmax_pg, uniform_policy
from theorycheck.claims.pg.shared import (
    DESCENT,
    E5,
    MYOPIC,
    TWO_ARMS,
    TWO_ISLANDS,
    gaps,
    lock,
    loss,
    mismatch,
    worst_gaps,
)
from theorycheck.engine.claims import Proof, Run, Variant, claim, experiment
from theorycheck.engine.rates import Estimate, Findings, Plot, Series, compare, fit_exponent
from theorycheck.engine.relations import Relation, assume, eq, ge, le
from theorycheck.instances.npg_bandit import NPGBandit
from theorycheck.mdp.model import MDP
from theorycheck.notation import Formula, itself
from theorycheck.oracles.gradients import gradient_in_policy
from theorycheck.validation import Array

SAFE_STEP = r"$\eta$ is a fraction of $(1-\gamma)^3 / (2\gamma A)$, and $\gamma > 0$"
UNIFORM = r"a uniform first policy and a uniform $\rho$"
SHRINKING = Variant("steps that shrink like 1/√t", schedule=lambda eta, T: eta / np.sqrt(np.arange(1, T + 1)))
RATE_MODELS = {"a bandit": NPGBandit(0.5, 3, 1.0).mdp(), "a two-step lock": lock(0.5)}


def _constant(eta: float, T: int) -> float:
    return eta


def _safe_step(gamma: float, A: int) -> float:
    return (1 - gamma) ** 3 / (2 * gamma * A)


def _squared_bound(S: int, h: float, coverage: float, first_gap: float, eta: float, T: float) -> float:
    """The square of the bound of Theorem 6.1."""
    return (4 * h * coverage) ** 2 * S * 2 * first_gap / (eta * T)


@claim(
    "pg.projected-ascent",
    mdp=spaces.mdps(states=(1, 5), actions=(2, 4), gamma=(0.01, 0.99)),
    pi=spaces.policies(),
    rho=spaces.distributions(),
    fraction=spaces.reals(0.01, 1),
    source="Tutorial, (58)",
    assumptions=[SAFE_STEP],
    variants=[DESCENT, Variant("four times the progress", progress=2)],
    cases=800,
    models_up_to=20,
    actions_up_to=100,
)
def projected_ascent(
    mdp: MDP, pi: Array, rho: Array, fraction: float, objective: Formula = itself, progress: float = 0.5
) -> list[Relation]:
    r"""Projected policy gradient never loses value

    From any policy $\pi$, the projection $\pi'$ of $\pi + \eta \nabla V^\pi(\rho)$ on the simplex has
    $V^{\pi'}(\rho) - V^\pi(\rho) \ge \|\pi' - \pi\|_2^2 / (2\eta)$. So the value rises unless $\pi$ is
    stationary.
    """
    eta = fraction * _safe_step(mdp.gamma, mdp.A)
    moved = projected_pg(objective(mdp), steps=1, eta=eta, rho=rho, policy=pi).policy
    gain, least = (evaluate(mdp, moved).V - evaluate(mdp, pi).V) @ rho, ((moved - pi) ** 2).sum() / eta
    residual = pi + eta * gradient_in_policy(objective(mdp), pi, rho) - moved
    return [
        ge(gain, progress * least, informative=least > 1e-6, label="progress"),
        eq(
            residual.max(axis=1),
            (moved * residual).sum(axis=1),
            informative=False,
            label="π′ is the projection",
        ),
    ]


@claim(
    "pg.projected-gap",
    mdp=spaces.mdps(states=(1, 5), actions=(2, 4), gamma=(0.01, 0.99)),
    pi=spaces.policies(),
    rho=spaces.distributions(least=0.01),
    fraction=spaces.reals(0.01, 1),
    source="After Agarwal, Kakade, Lee and Mahajan (2021), the step behind Theorem 6.1 of the tutorial",
    assumptions=[SAFE_STEP, r"$\rho > 0$"],
    variants=[DESCENT, Variant("1 in place of 4", constant=1)],
    cases=600,
    models_up_to=20,
    actions_up_to=100,
)
def projected_gap(
    mdp: MDP, pi: Array, rho: Array, fraction: float, objective: Formula = itself, constant: float = 4
) -> Relation:
    r"""A projected step that moves little leaves little of the gap

    After one step from $\pi$ to $\pi'$, $V^*(\rho) - V^{\pi'}(\rho) \le \frac{4\sqrt{S}}{1-\gamma}
    \|d_\rho^*/\rho\|_\infty \|\pi' - \pi\|_2 / \eta$. By pg.projected-ascent, one of any $T$ steps has
    $\|\pi' - \pi\|_2^2 \le 2 \eta g_0 / T$, where $g_0$ is the first gap. Together they are Theorem 6.1.
    """
    eta = fraction * _safe_step(mdp.gamma, mdp.A)
    moved = projected_pg(objective(mdp), steps=1, eta=eta, rho=rho, policy=pi).policy
    gap, speed = (loss(mdp, moved) * rho).sum(), np.sqrt(((moved - pi) ** 2).sum()) / eta
    bound = constant * np.sqrt(mdp.S) * mdp.h * mismatch(mdp, rho) * speed
    return le(gap, bound, informative=gap > 1e-6 and bound < mdp.h)


@claim(
    "pg.projected-rate",
    mdp=spaces.mdps(states=(1, 3), actions=(2, 8), gamma=(0.01, 0.4)),
    pi=spaces.policies(),
    rho=spaces.distributions(least=0.01),
    fraction=spaces.reals(0.001, 1),
    T=spaces.integers(1, 300),
    source="Tutorial, Theorem 6.1",
    assumptions=[SAFE_STEP, r"$\rho > 0$"],
    remark=r"Within 300 steps the bound falls below $g_0$ only if $\gamma < 0.4$; at $\gamma = 0.9$ that "
    "takes over a million. pg.projected-ascent and pg.projected-gap check the two steps of its proof up to "
    r"$\gamma = 0.99$.",
    variants=[
        DESCENT,
        Variant("0.3 in place of 4", constant=0.3),
        Variant("a run with steps of η/1000", pace=0.001),
    ],
    cases=1000,
)
def projected_rate(
    mdp: MDP,
    pi: Array,
    rho: Array,
    fraction: float,
    T: int,
    objective: Formula = itself,
    constant: float = 4,
    pace: float = 1,
) -> Relation:
    r"""Projected policy gradient converges like 1/√T

    With $g_t = V^*(\rho) - V^{(t)}(\rho)$, from any start:
    $g_T \le \frac{4\sqrt{S}}{1-\gamma} \|d_\rho^*/\rho\|_\infty \sqrt{2 g_0 / (\eta T)}$. The theorem bounds
    the least $g_t$, which is the last. A case counts only if the bound is below $g_0$, which takes so long
    that little of the gap is left.
    """
    eta = fraction * _safe_step(mdp.gamma, mdp.A)
    run = projected_pg(objective(mdp), steps=T, eta=pace * eta, rho=rho, policy=pi, every=T)
    first, last = max((loss(mdp, pi) * rho).sum(), 0), loss(mdp, run.policy) @ rho
    bound = constant / 4 * np.sqrt(_squared_bound(mdp.S, mdp.h, mismatch(mdp, rho), first, eta, T))
    return le(last, bound, informative=bound < first)


def _complexity_proof(power: int = 6) -> Relation:
    import sympy as sp

    odds, *rest = sp.symbols("u S A C epsilon", positive=True)
    return projected_complexity(odds / (1 + odds), *rest, power=power)


@claim(
    "pg.projected-complexity",
    gamma=spaces.discounts(0.01, 0.999),
    S=spaces.integers(1, 1000),
    A=spaces.integers(2, 1000),
    coverage=spaces.reals(1, 1000),
    epsilon=spaces.reals(0.01, 1),
    source="Tutorial, after Theorem 6.1",
    variants=[Variant("h⁵ from Theorem 6.1", power=5)],
    proof=Proof("all γ in (0, 1) and all positive S, A, C and ε", _complexity_proof),
    cases=300,
)
def projected_complexity(
    gamma: float, S: int, A: int, coverage: float, epsilon: float, power: int = 6
) -> Relation:
    r"""Theorem 6.1 asks for h⁶/ε² iterations

    Let $h = 1/(1-\gamma)$ and $C = \|d_\rho^*/\rho\|_\infty$. At the largest step and the largest first gap,
    $h$, the bound of Theorem 6.1 equals $\varepsilon$ at $T = 64\gamma S A h^6 C^2 / \varepsilon^2$.
    """
    h = 1 / (1 - gamma)
    T = 64 * gamma * S * A * h**power * coverage**2 / epsilon**2
    return eq(_squared_bound(S, h, coverage, h, _safe_step(gamma, A), T), epsilon**2)


@experiment(
    "pg.projected-fast-rate",
    source="Tutorial, after Theorem 6.1",
    assumptions=[UNIFORM, r"$\eta = (1-\gamma)^3 / (2\gamma A)$"],
    variants=[
        SHRINKING,
        Variant("1/√ε iterations suffice", theory={"worst gap in T, on a bandit": -2}),
        Variant("1/ε² iterations are needed", theory={"worst gap in T, on a two-step lock": -0.5}),
    ],
)
def projected_fast_rate(run: Run, schedule: Formula = _constant) -> Findings:
    r"""Projected policy gradient in fact converges like 1/T

    On a bandit and on a two-step lock, the worst gap after $T$ steps, over the scale of the rewards, falls
    like $1/T$. That is the part in $\varepsilon$ of the tutorial's count,
    $S A h^5 \|d_\rho^*/\rho\|_\infty^2 / \varepsilon$ with $h = 1/(1-\gamma)$. At any one scale the run
    ends in finitely many steps.
    """
    rows = 2 ** np.arange(8 if run.thorough else 6)
    T, exponents, constants, series = 256 * rows, [], [], []
    for name, mdp in RATE_MODELS.items():
        eta = schedule(_safe_step(mdp.gamma, mdp.A), T[-1])
        method = functools.partial(projected_pg, steps=T[-1], eta=eta, every=256)
        worst = worst_gaps(mdp, method)[rows]
        scaled = T * worst / (mdp.S * mdp.A * mdp.h**5 * mismatch(mdp, np.full(mdp.S, 1 / mdp.S)) ** 2)
        exponents.append(fit_exponent(f"worst gap in T, on {name}", T, worst, -1, spacing=0.5))
        constants.append(Estimate(f"T·gap/(SAh⁵‖d*/ρ‖²) on {name}", scaled[-1], scaled.min(), scaled.max()))
        series.append(Series(name, T, worst))
    return Findings(
        exponents,
        constants=constants,
        plots=[Plot("Projected policy gradient", "iterations T", "worst gap", series)],
        trials=len(T) * len(series),
        not_shown="Only the exponent in T is measured, on two models with γ = ½; S, A and h are fixed.",
    )


@claim(
    "pg.softmax-ascent",
    mdp=spaces.mdps(states=(1, 4), actions=(2, 4), gamma=(0, 0.9)),
    pi=spaces.policies(least=0.001),
    rho=spaces.distributions(least=0.0025),
    fraction=spaces.reals(0.01, 1),
    source="The ascent behind Theorem 6.2 of the tutorial, in a form of our own",
    assumptions=[r"$\rho > 0$", r"$\eta$ is a fraction of $(1-\gamma)^3/8$"],
    variants=[
        MYOPIC,
        Variant(
            "progress also where ρ is 0",
            weights=lambda rho: np.maximum(rho, 0.01),
            rho=spaces.distributions(),
        ),
    ],
    cases=800,
    models_up_to=200,
    actions_up_to=100,
)
def softmax_ascent(
    mdp: MDP, pi: Array, rho: Array, fraction: float, objective: Formula = itself, weights: Formula = itself
) -> Relation:
    r"""Softmax policy gradient improves every state

    From any policy, one step raises each $V^\pi(s)$ by at least
    $\frac{\eta \rho(s)}{2} \sum_a \pi(a|s)^2 (Q^\pi(s,a) - V^\pi(s))^2$.
    """
    eta, values = fraction / (8 * mdp.h**3), evaluate(mdp, pi)
    least = eta * weights(rho) / 2 * ((pi * (values.Q - values.V[:, None])) ** 2).sum(axis=1)
    moved = softmax_pg(objective(mdp), steps=1, eta=eta, rho=rho, policy=pi).policy
    return ge(evaluate(mdp, moved).V - values.V, least, informative=least > 1e-9 * mdp.h)


def _separated_model(rng: np.random.Generator, S: int, A: int, gamma: float) -> MDP:
    """A random model whose best actions lead by 0.15 or more, and in which no move enters state 0."""
    while True:
        P = np.zeros((S, A, S))
        P[..., 1:] = rng.dirichlet(np.full(S - 1, 0.3), (S, A))
        mdp = MDP(P, rng.random((S, A)), gamma)
        Q = np.sort(solve(mdp).Q, axis=1)
        if (Q[:, -1] - Q[:, -2]).min() >= 0.15:
            return mdp


def _without_state_0(rho: Array) -> Array:
    return np.append(0, rho[1:]) / rho[1:].sum()


@experiment(
    "pg.softmax-convergence",
    source="Tutorial, Theorem 6.2",
    assumptions=[r"$\rho > 0$", r"$\eta = (1-\gamma)^3/8$", r"each best action leads by 0.15 in $Q^*$"],
    erratum=E5,
    variants=[DESCENT, Variant("a ρ that leaves a state out", start=_without_state_0)],
)
def softmax_convergence(run: Run, objective: Formula = itself, start: Formula = itself) -> Findings:
    r"""Softmax policy gradient nears the optimum at every state

    The theorem says that $V^{(t)}(s) \to V^*(s)$ for all $s$. On random models, from a random positive policy
    and $\rho$, after $\eta t = 2000$ every state's gap is still falling like $1/t$, and is below 0.02, a mark
    of our own. Near the optimum the gradient flow has $\eta t (V^*(\rho) - V^{(t)}(\rho)) \le S$, and so must
    these runs.
    """
    rng, times = np.random.default_rng(run.seed), np.array([500, 1000, 2000])
    shapes = [(2, 2, 0.5), (3, 3, 0.5), (4, 3, 0.5), (5, 2, 0.25), (4, 4, 0.25)]
    if run.thorough:
        shapes = 3 * [*shapes, (3, 3, 0.75)]
    worst, scaled = [], []
    for S, A, gamma in shapes:
        mdp, eta = _separated_model(rng, S, A, gamma), (1 - gamma) ** 3 / 8
        rho, pi = (rng.dirichlet(np.ones(S)) + 1 / S) / 2, (rng.dirichlet(np.ones(A), S) + 1 / A) / 2
        left = []
        for steps in np.diff(times / eta, prepend=0).astype(int):
            pi = softmax_pg(
                objective(mdp), steps=steps, eta=eta, rho=start(rho), policy=pi, every=steps
            ).policy
            left.append(loss(mdp, pi))
        worst.append(np.max(left, axis=1))
        scaled.append(times[-1] * (left[-1] @ rho) / S)
    curve = np.max(worst, axis=0)
    return Findings(
        [fit_exponent("worst state's gap in t", times, curve, -1, spacing=1, side="at most")],
        [
            compare("worst state's gap at the end", curve[-1], "<=", 0.02),
            compare("greatest ηt·gap/S at the end", max(scaled), "<=", 1),
        ],
        plots=[Plot("Softmax policy gradient", "ηt", "gap", [Series("the worst state", times, curve)])],
        trials=len(shapes),
        not_shown="No finite run checks a limit. The models have at most 5 states, no near ties, and γ ≤ ½ "
        "(¾ when thorough): on others the wait can be far longer, as pg.softmax-lower shows.",
    )


@claim(
    "errata.e5-softmax-convergence",
    mdp=spaces.mdps(states=(1, 3), actions=2, gamma=(0, 0.9)),
    rho=spaces.distributions(),
    source="Tutorial, Theorem 6.2",
    expected="refuted",
    erratum=E5,
    examples=[{"mdp": TWO_ISLANDS, "rho": [1, 0]}],
    cases=1500,
)
def printed_convergence(mdp: MDP, rho: Array) -> Relation:
    r"""Softmax policy gradient converges from any ρ, as printed

    For every $\rho$, $V^{(t)}(s) \to V^*(s)$ at all $s$. So if the gradient at the first policy is zero, and
    the run never moves, that policy is optimal.
    """
    pi = uniform_policy(mdp)
    assume(eq(softmax_gradient(mdp, pi, rho), 0))
    return eq(evaluate(mdp, pi).V, solve(mdp).V)


@experiment(
    "pg.softmax-rate",
    source="Tutorial, after Theorem 6.2",
    assumptions=[r"a uniform $\rho$", r"$\gamma = 1/2$ and $\eta = (1-\gamma)^3/8$"],
    variants=[
        SHRINKING,
        Variant("1/t², which a linear rate would beat", theory={"gap in t, on a bandit": -2}),
        Variant("no dependence on c", theory={"iterations in 1/c": 0}),
    ],
)
def softmax_rate(run: Run, schedule: Formula = _constant) -> Findings:
    r"""Softmax policy gradient converges like 1/t, with a constant set by its path

    The tutorial's count is of order $1/(c^2 \varepsilon)$, where $c$ depends on the trajectory: here it is
    the least probability that the run ever gives to an optimal action. From a uniform policy, the gap on a
    bandit and on a two-step lock falls like $1/t$. On two arms, the wait for half of $V^*$ grows no faster
    than $1/c^2$.
    """
    eta, rows = 1 / 64, 2 ** np.arange(8 if run.thorough else 5)
    t, exponents, constants, series = 2**15 * rows, [], [], []
    for name, mdp in RATE_MODELS.items():
        gap = gaps(mdp, softmax_pg(mdp, steps=t[-1], eta=schedule(eta, t[-1]), every=t[0]))[rows]
        scaled = eta * t * gap
        exponents.append(fit_exponent(f"gap in t, on {name}", t, gap, -1, spacing=0.5))
        constants.append(Estimate(f"ηt·gap on {name}", scaled[-1], scaled.min(), scaled.max()))
        series.append(Series(name, t, gap))
    starts = 2.0 ** -np.arange(5, 11)
    runs = [softmax_pg(TWO_ARMS, steps=int(64 / c), eta=eta, policy=[[c, 1 - c]]) for c in starts]
    waits = [np.flatnonzero(gaps(TWO_ARMS, ascent) <= 1)[0] for ascent in runs]
    return Findings(
        [*exponents, fit_exponent("iterations in 1/c", 1 / starts, waits, 2, side="at most")],
        constants=constants,
        plots=[
            Plot("Softmax policy gradient", "iterations t", "gap", series),
            Plot(
                "Two arms, from a bad start",
                "1/c",
                "iterations",
                [Series("to half of V*", 1 / starts, waits)],
            ),
        ],
        trials=len(t) * len(series) + len(waits),
        not_shown="On two arms the wait grows like 1/c, so this does not show that the square is needed.",
    )
