"""Projected and softmax policy gradient: Theorems 6.1 and 6.2, and the rates quoted after them."""

import functools

import numpy as np

import theorycheck.spaces as spaces
from theorycheck.algorithms.planning import evaluate, solve
from theorycheck.algorithms.policy_gradient import projected_pg, softmax_gradient, softmax_pg, uniform_policy
from theorycheck.claims.pg.shared import E5, TWO_ARMS, TWO_ISLANDS, gaps, lock, mismatch, worst_gaps
from theorycheck.engine.claims import Proof, Run, Variant, claim, experiment
from theorycheck.engine.rates import Estimate, Findings, Plot, Series, fit_exponent
from theorycheck.engine.relations import Relation, assume, eq, ge, le
from theorycheck.instances.npg_bandit import NPGBandit
from theorycheck.mdp.model import MDP
from theorycheck.notation import Formula, itself
from theorycheck.oracles.gradients import gradient_in_policy
from theorycheck.validation import Array

SAFE_STEP = r"$\eta$ is a fraction of $(1-\gamma)^3 / (2\gamma A)$, and $\gamma > 0$"
RATE_MODELS = {"a bandit": NPGBandit(0.5, 3, 1.0).mdp(), "a two-step lock": lock(0.5)}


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
    variants=[
        Variant("a step of descent", objective=lambda mdp: mdp.replace(r=-mdp.r)),
        Variant("four times the progress", progress=2),
    ],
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
    "pg.projected-rate",
    mdp=spaces.mdps(states=(1, 3), actions=(2, 8), gamma=(0.01, 0.6)),
    pi=spaces.policies(),
    rho=spaces.distributions(least=0.01),
    fraction=spaces.reals(0.001, 1),
    T=spaces.integers(1, 300),
    source="Tutorial, Theorem 6.1",
    assumptions=[SAFE_STEP, r"$\rho > 0$"],
    variants=[Variant("0.3 in place of 4", constant=0.3), Variant("a run with steps of η/1000", pace=0.001)],
    cases=1600,
)
def projected_rate(
    mdp: MDP, pi: Array, rho: Array, fraction: float, T: int, constant: float = 4, pace: float = 1
) -> Relation:
    r"""Projected policy gradient converges like 1/√T

    With $g_t = V^*(\rho) - V^{(t)}(\rho)$, from any start:
    $\min_{t \le T} g_t \le \frac{4\sqrt{S}}{1-\gamma} \|d_\rho^*/\rho\|_\infty \sqrt{2 g_0 / (\eta T)}$.
    A case counts only if the bound is below $g_0$, which takes so long that little of the gap is left.
    """
    eta = fraction * _safe_step(mdp.gamma, mdp.A)
    gap = (solve(mdp).V - projected_pg(mdp, steps=T, eta=pace * eta, rho=rho, policy=pi).V) @ rho
    bound = constant / 4 * np.sqrt(_squared_bound(mdp.S, mdp.h, mismatch(mdp, rho), max(gap[0], 0), eta, T))
    return le(gap.min(), bound, informative=bound < gap[0])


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
    cases=1500,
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
    assumptions=[SAFE_STEP, r"$\rho > 0$"],
    variants=[
        Variant("1/√ε iterations suffice", theory={"worst gap in T, on a bandit": -2}),
        Variant("1/ε² iterations are needed", theory={"worst gap in T, on a two-step lock": -0.5}),
    ],
)
def projected_fast_rate(run: Run) -> Findings:
    r"""Projected policy gradient in fact converges like 1/T

    With $h = 1/(1-\gamma)$, of order $S A h^5 \|d_\rho^*/\rho\|_\infty^2 / \varepsilon$ iterations reach a
    gap of $\varepsilon$. On one model the run ends in finitely many steps, so the rate shows in the worst
    case over the scale of the rewards.
    """
    rows = 2 ** np.arange(8 if run.thorough else 6)
    T, exponents, constants, series = 256 * rows, [], [], []
    for name, mdp in RATE_MODELS.items():
        method = functools.partial(projected_pg, steps=T[-1], eta=_safe_step(mdp.gamma, mdp.A), every=256)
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
    "pg.softmax-convergence",
    mdp=spaces.mdps(states=(1, 4), actions=(2, 4), gamma=(0, 0.9)),
    pi=spaces.policies(least=0.001),
    rho=spaces.distributions(least=0.0025),
    fraction=spaces.reals(0.01, 1),
    source="Tutorial, Theorem 6.2",
    assumptions=[r"$\rho > 0$", r"$\eta$ is a fraction of $(1-\gamma)^3/8$"],
    erratum=E5,
    variants=[
        Variant(
            "progress also where ρ is 0",
            weights=lambda rho: np.maximum(rho, 0.01),
            rho=spaces.distributions(),
            examples=[{"mdp": TWO_ISLANDS, "pi": [[0.5, 0.5]] * 2, "rho": [1, 0], "fraction": 1}],
        )
    ],
    cases=1500,
    models_up_to=200,
    actions_up_to=100,
)
def softmax_convergence(
    mdp: MDP, pi: Array, rho: Array, fraction: float, weights: Formula = itself
) -> Relation:
    r"""Softmax policy gradient improves every state

    The theorem says that $V^{(t)}(s) \to V^*(s)$ for all $s$, and no finite run checks a limit. This checks
    the ascent behind it, in a form of our own: from any policy, one step raises each $V^\pi(s)$ by at least
    $\frac{\eta \rho(s)}{2} \sum_a \pi(a|s)^2 (Q^\pi(s,a) - V^\pi(s))^2$.
    """
    eta, values = fraction / (8 * mdp.h**3), evaluate(mdp, pi)
    least = eta * weights(rho) / 2 * ((pi * (values.Q - values.V[:, None])) ** 2).sum(axis=1)
    after = softmax_pg(mdp, steps=1, eta=eta, rho=rho, policy=pi).V[1]
    return ge(after - values.V, least, informative=least > 1e-9 * mdp.h)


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
    assumptions=[r"$\rho > 0$", r"$\eta = (1-\gamma)^3/8$"],
    variants=[
        Variant("1/t², which a linear rate would beat", theory={"gap in t, on a bandit": -2}),
        Variant("no dependence on c", theory={"iterations in 1/c": 0}),
    ],
)
def softmax_rate(run: Run) -> Findings:
    r"""Softmax policy gradient converges like 1/t, with a constant set by its path

    Of order $1/(c^2 \varepsilon)$ iterations reach a gap of $\varepsilon$, where $c$ depends on the
    trajectory: here it is the least probability that the run ever gives to an optimal action.
    """
    eta, rows = 1 / 64, 2 ** np.arange(8 if run.thorough else 5)
    t, exponents, constants, series = 2**15 * rows, [], [], []
    for name, mdp in RATE_MODELS.items():
        gap = gaps(mdp, softmax_pg(mdp, steps=t[-1], eta=eta, every=t[0]))[rows]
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
