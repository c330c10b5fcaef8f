"""Model-based robust learning in total variation: §7.2 of the tutorial."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import theorycheck.spaces as spaces
from theorycheck.algorithms.robust import (
    robust_evaluate,
    robust_model_based,
    robust_solve,
    robust_value_iteration,
)
from theorycheck.engine.claims import Erratum, Run, Variant, claim, experiment
from theorycheck.engine.rates import (
    Estimate,
    Findings,
    Plot,
    Series,
    compare,
    crossing,
    fit_exponent,
    pooled,
    proportion_interval,
)
from theorycheck.engine.relations import Relation, assume, eq, le
from theorycheck.engine.seeds import seed_for
from theorycheck.instances.robust import RobustPair
from theorycheck.mdp.model import MDP
from theorycheck.notation import Formula, horizon, sup
from theorycheck.validation import Array

E2 = Erratum(
    "E2",
    "wrong formula",
    "Theorem 7.2 stops robust value iteration after C₁·log(Nh) backups. That is too few to see a small "
    "reward that lasts for the whole horizon, even when the samples give the model exactly. The stored case "
    "has C₁ = C₂ = 10; by argument, any constants fail at a longer horizon. Dividing the count by max{1−γ, "
    "σ} repairs it, and the bound on the samples is not affected.",
)


def _drvi_loss(mdp: MDP, sigma: float, steps: int) -> float:
    """The robust value lost by the greedy policy (74) after that many backups."""
    policy = robust_value_iteration(mdp, sigma, steps=steps).policy
    return sup(robust_solve(mdp, sigma).V - robust_evaluate(mdp, policy, sigma).V)


def _geometric(kappa: float, T: int) -> float:
    return kappa**T


@claim(
    "robust.drvi-iterations",
    mdp=spaces.mdps(states=(2, 6), actions=(2, 4)),
    sigma=spaces.reals(0, 1),
    T=spaces.integers(1, 8),
    source="Ours, to correct the iteration count of Theorem 7.2",
    erratum=E2,
    variants=[
        Variant("twice the rate", decay=lambda kappa, T: kappa ** (2 * T)),
        Variant("without the factor h", h=lambda mdp: 1),
    ],
    cases=1000,
    models_up_to=100,
    actions_up_to=100,
)
def drvi_iterations(
    mdp: MDP, sigma: float, T: int, decay: Formula = _geometric, h: Formula = horizon
) -> Relation:
    r"""Robust value iteration needs about 1/max{1−γ, σ} backups a digit

    Let $\kappa = \gamma(1-\sigma)$. The greedy policy after $T$ backups from $0$ loses at most
    $h \kappa^T / (1-\kappa)$ of robust value. As $1 - \kappa \ge m = \max\{1-\gamma, \sigma\}$, any
    $T \ge 2\log(Nh)/m$ brings the loss below $1/N^2$.
    """
    kappa, loss = mdp.gamma * (1 - sigma), _drvi_loss(mdp, sigma, T)
    bound = h(mdp) * decay(kappa, T) / (1 - kappa)
    return le(loss, bound, informative=loss > 0 and bound < mdp.h)


@claim(
    "errata.e2-drvi-iterations",
    gamma=spaces.discounts(0.25, 0.9999),
    bonus=spaces.reals(0, 0.5),
    C=spaces.integers(10, 20),
    source="Tutorial, Theorem 7.2",
    assumptions=[
        r"$\gamma \ge 1/4$",
        r"$C_1 = C_2 = C$, $\sigma = 1-\gamma$, $\varepsilon = 1$ and $\delta = 1/10$",
    ],
    expected="refuted",
    erratum=E2,
    examples=[{"gamma": 0.9999, "bonus": 0.001, "C": 10}],
    cases=30,
)
def iterations_as_printed(gamma: float, bonus: float, C: int) -> Relation:
    r"""Theorem 7.2 with its printed number of backups

    If $N$ meets (76), the greedy policy after $T = C_1 \log(Nh)$ backups is $\varepsilon$-optimal with
    probability $1 - \delta$. Here one may wait for $1/2$ a step, or give up one reward to earn $1/2$ plus a
    bonus ever after. Moves are deterministic, so every sample gives the true model.
    """
    r = np.array([[0.5, 0], [0.5 + bonus, 0]])
    mdp = MDP([[[1, 0], [0, 1]], [[0, 1], [0, 1]]], r, gamma, allowed=[[True, True], [True, False]])
    sigma, scale = 1 - gamma, C * mdp.h**3
    N = 2 * scale * math.log(40 * scale * mdp.h)
    assume(le(scale * math.log(40 * N * mdp.h), N))
    return le(_drvi_loss(mdp, sigma, math.ceil(C * math.log(N * mdp.h))), 1)


def _gain(h: Any, sigma: Any, pick: Callable[[Any, Any], Any]) -> Any:
    """The standard bound h³ over the robust one (77)."""
    return h**3 / (h**2 / pick(1 / h, sigma))


@claim(
    "robust.versus-standard",
    gamma=spaces.discounts(),
    sigma=spaces.reals(1e-6, 1),
    source="Tutorial, after (77)",
    variants=[Variant("min in place of max", larger=min)],
    provable=True,
    cases=500,
)
def versus_standard(gamma: float, sigma: float, larger: Formula = max) -> Relation:
    r"""The robust sample bound is never above the standard one

    $h^2 / \max\{1-\gamma, \sigma\}$ equals $h^3$ when $\sigma \le 1-\gamma$, and is smaller by the factor
    $\sigma h$ otherwise.
    """
    h = 1 / (1 - gamma)
    regimes = {"σ above 1−γ": sigma * h > 1, "σ below 1−γ": sigma * h < 1}
    return eq(_gain(h, sigma, larger), max(1, sigma * h), informative=regimes)


_DELTA, _RUNGS = 1 / 8, (1 / 16, 1 / 4, 1, 4, 16)
_SWEEPS: dict[str, tuple[float, tuple[float, float], Callable[[float], RobustPair]]] = {
    "h, σ = 0.3": (2, (20, 2e4), lambda h: RobustPair(1 - 1 / h, 0.1, 0.3)),
    "h, σ ≪ 1−γ": (3, (20, 2e4), lambda h: RobustPair(1 - 1 / h, 0.1, 1e-7)),
    "σ": (-1, (1e-4, 0.1), lambda sigma: RobustPair(1 - 1e-5, 3, sigma)),
    "ε": (-2, (1e-4, 0.1), lambda epsilon: RobustPair(0.95, epsilon, 0.3)),
}


def _policies(pair: RobustPair, mdp: MDP, N: int, radius: float, trials: int, seed: int) -> Array:
    """What the learner returns, if it plans for ``radius`` times the true σ."""
    T = math.ceil(math.log(N * mdp.h) / max(1 - pair.gamma, pair.sigma))
    steps = T if T <= 100 else None
    return robust_model_based(
        mdp, radius * pair.sigma, samples=N, steps=steps, trials=trials, seed=seed
    ).policy


def _against_a_safe_action(run: Run, radius: float) -> Findings:
    """The hard pair ranks its actions alike at every radius, so these two models put the radius on trial.

    One action is replaced by staying put, for a value 2ε above or below the robust value of the other.
    """
    pair, trials, comparisons = RobustPair(0.95, 0.1, 0.3), 2000 if run.thorough else 200, []
    N = round(pair.h**2 / (pair.sigma * pair.epsilon**2))
    for name, lead in [("better", 2 * pair.epsilon), ("worse", -2 * pair.epsilon)]:
        P, r = pair.mdp(1).P.copy(), pair.mdp(1).r.copy()
        P[0, 0], r[0, 0] = [1, 0], (pair.value(pair.p) + lead) / pair.h
        stays = (
            _policies(pair, pair.mdp(1).replace(P=P, r=r), N, radius, trials, seed_for(run, name))[:, 0] == 0
        )
        rate = proportion_interval(int(np.count_nonzero(stays != (lead > 0))), trials)
        comparisons.append(compare(f"failure rate where staying put is {name}", rate, "<=", _DELTA))
    return Findings([], comparisons, trials=2 * trials)


def _samples_needed(pair: RobustPair, radius: float, trials: int, seed: int) -> Estimate:
    """The N at which the learner is ε-optimal with probability ⅞. The best action loses ties."""
    guess = 3 * pair.p * (1 - pair.p) / (pair.p - pair.q) ** 2  # only places the budgets tried
    mdp, sizes = pair.mdp(1), [round(rung * guess) for rung in _RUNGS]
    rates = []
    for rung, N in enumerate(sizes):
        policies = _policies(pair, mdp, N, radius, trials, seed ^ rung)
        rates.append(proportion_interval(int(pair.errors(1, policies).sum()), trials))
    return crossing(sizes, rates, _DELTA)


@experiment(
    "robust.sample-rate",
    source="Tutorial, Theorem 7.2 and (76)–(77)",
    assumptions=[
        r"$\gamma \ge 1/4$",
        r"$0 < \sigma < 1$",
        r"$\varepsilon \le 1/\sqrt{m}$",
        r"$\delta = 1/8$",
    ],
    erratum=E2,
    variants=[
        Variant("a planner that ignores the adversary", radius=0),
        Variant("a planner whose radius is a tenth too large", radius=1.1),
        Variant("h³ at a constant radius", theory={"N in h, σ = 0.3": 3}),
        Variant("1/σ² in place of 1/σ", theory={"N in σ": -2}),
    ],
)
def sample_rate(run: Run, radius: float = 1) -> Findings:
    r"""Model-based robust learning needs h²/(max{1−γ, σ}·ε²) samples a pair

    Let $m = \max\{1-\gamma, \sigma\}$, and let the planner make $\log(Nh)/m$ backups, or solve its model if
    that is over 100. On a state that hides a better action among two, the least $N$ at which its policy is
    $\varepsilon$-optimal with probability $1 - \delta$ has order $h^2/(m\varepsilon^2)$, as in (76). So many
    samples also tell a risky action from a safe one whose robust value is $2\varepsilon$ away.
    """
    count, trials = (5, 1000) if run.thorough else (2, 300)

    def parts() -> Iterator[Findings]:
        yield _against_a_safe_action(run, radius)
        for name, (theory, ends, family) in _SWEEPS.items():
            grid = np.geomspace(*ends, count)
            pairs = [family(float(x)) for x in grid]
            needed = [
                _samples_needed(pair, radius, trials, seed_for(run, f"{name} {pair}")) for pair in pairs
            ]
            last, curve = pairs[-1], Series.of("robust plug-in", grid, needed)
            unit = max(1 - last.gamma, last.sigma) * (last.epsilon / last.h) ** 2
            yield Findings(
                [fit_exponent(f"N in {name}", grid, needed, theory)],
                constants=[needed[-1].scaled(unit, f"N·mε²/h² at the end of the sweep in {name}")],
                plots=[Plot(f"Samples needed against {name}", name[0], "samples of each pair", [curve])],
                trials=count * len(_RUNGS) * trials,
            )

    return pooled(
        parts(), "The models have two states, so neither the factor SA nor the logarithm is tested."
    )
