"""How many samples the model-based planner needs (Theorem 3.1), and that it needs no burn-in."""

import dataclasses
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from theorycheck.algorithms.batch import solve_batch
from theorycheck.algorithms.generative import model_based, sample_counts
from theorycheck.algorithms.planning import Solution, evaluate, solve
from theorycheck.claims.generative.model_based import DELTA, logarithm, perturbation_size
from theorycheck.engine.claims import Run, Variant, experiment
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
from theorycheck.engine.seeds import seed_for
from theorycheck.instances.generative import HiddenAction
from theorycheck.mdp.model import MDP
from theorycheck.notation import Formula

_ASSUMED = [r"$\xi = \varepsilon / (h S^5 A^5)$", rf"$\delta = {DELTA}$"]


def _trials(run: Run) -> int:
    return 40_000 if run.thorough else 4000


def _failures(run: Run, family: HiddenAction, sizes: Sequence[int], plan: Formula) -> list[Estimate]:
    """How often the planner's policy loses more than ε, with each number of samples."""
    mdp, trials, rates = family.mdp(0), _trials(run), []
    xi = perturbation_size(mdp, family.epsilon)
    for N in sizes:
        policy = plan(mdp, samples=N, trials=trials, seed=seed_for(run, f"{family}, {N}"), xi=xi).policy
        rates.append(proportion_interval(family.errors(0, policy).sum(), trials))
    return rates


def _ignoring_most(mdp: MDP, samples: int, **options: Any) -> Solution:
    return model_based(mdp, samples=samples // 4, **options)


def _perturbing_by_epsilon(mdp: MDP, xi: float, **options: Any) -> Solution:
    return model_based(mdp, xi=xi * mdp.h * (mdp.S * mdp.A) ** 5, **options)


@experiment(
    "generative.model-based-rate",
    source="Tutorial, Theorem 3.1",
    assumptions=_ASSUMED,
    variants=[
        Variant("a planner that ignores three quarters of its samples", plan=_ignoring_most),
        Variant("a perturbation as large as ε", plan=_perturbing_by_epsilon),
        Variant("h² in place of h³", theory={"samples in h": 2}),
    ],
)
def model_based_rate(run: Run, plan: Formula = model_based) -> Findings:
    r"""Perturbed model-based planning needs h³/ε² samples of each pair

    Let one state hide a better action among two. The least $N$ at which the optimal policy of the perturbed
    empirical model is $\varepsilon$-optimal, with probability $1 - \delta$, has order $h^3/\varepsilon^2$, as
    in (23). It fails there as often as the exact law says.
    """

    def growth(name: str, x: list[float], families: list[HiddenAction], theory: int) -> Findings:
        needed, comparisons, constants = [], [], []
        for family in families:
            h, epsilon, centre = family.h, family.epsilon, family.samples_needed(DELTA)
            sizes, where = [round(centre * 2**k) for k in range(-2, 3)], f"h = {h:.0f}, ε = {epsilon:g}"
            rates, exact = _failures(run, family, sizes, plan), family.floor(centre)
            needed.append(crossing(sizes, rates, DELTA))
            comparisons.append(compare(f"failure rate at {where}, N = {centre}", rates[2], "==", exact))
            unit = h**3 / epsilon**2 * logarithm(family.mdp(), epsilon)
            constants.append(needed[-1].scaled(1 / unit, f"c₀ at {where}"))
        title = f"Samples of each pair for a failure rate of {DELTA}"
        return Findings(
            [fit_exponent(f"samples in {name}", x, needed, theory)],
            comparisons,
            constants,
            [Plot(title, name, "samples", [Series.of("measured", x, needed)])],
            len(families) * len(sizes) * _trials(run),
        )

    def parts() -> Iterator[Findings]:
        horizons, accuracies = [10.0, 100, 1000], [0.05, 2, 50]
        yield growth("h", horizons, [HiddenAction(1 - 1 / h, 0.1) for h in horizons], 3)
        yield growth("ε", accuracies, [HiddenAction(1 - 1 / 1000, e) for e in accuracies], -2)

    return pooled(
        parts(),
        "The theorem is about every model. One hard family is run, so the fitted c₀ is a floor "
        "for the universal one. The logarithm is measured by generative.minimax-lower.",
    )


def _waiting(mdp: MDP, samples: int, **options: Any) -> Solution:
    """It reads one sample of each pair until there are h² of them."""
    return model_based(mdp, samples=samples if samples >= mdp.h**2 else 1, **options)


def _smoothing(mdp: MDP, xi: float, **sampling: Any) -> Solution:
    """It adds 1 to every count, which drowns the data until there are about S samples of each pair."""
    counts = sample_counts(mdp, **sampling) + 1
    r = np.broadcast_to(mdp.r, counts.shape[:-1])
    return solve_batch(counts / counts.sum(axis=-1, keepdims=True), r, mdp.gamma)


def _guessing(mdp: MDP, samples: int, trials: int, seed: int, xi: float) -> Solution:
    """It picks actions at random until there are S samples of each pair."""
    found = model_based(mdp, samples=samples, trials=trials, seed=seed, xi=xi)
    if samples >= mdp.S:
        return found
    return dataclasses.replace(
        found, policy=np.random.default_rng(seed).integers(mdp.A, size=(trials, mdp.S))
    )


def _rich_and_poor(S: int) -> MDP:
    """Odd states pay 0.85 more. One action of three nearly always leads to them, and the others seldom do.

    Those pay 0.15 instead. A guess is wrong in two states of three, and then loses more than h/3.
    """
    states = np.arange(S)
    rich, good = states % 2, np.arange(3) == states[:, None] // 2 % 3
    chance = np.where(good, 0.99, 0.01)[..., None]
    P = np.where(rich, chance, 1 - chance) / (S / 2)
    return MDP(P, 0.85 * rich[:, None] + np.where(good, 0, 0.15), 0.75)


@experiment(
    "generative.no-burn-in",
    source="Tutorial, Theorem 3.1 and (24)",
    assumptions=_ASSUMED,
    variants=[
        Variant("a planner with a burn-in of h² samples", plan=_waiting),
        Variant("add-one smoothing, whose burn-in is S samples", plan=_smoothing),
        Variant("a planner that guesses until it has S samples", plan=_guessing),
    ],
)
def no_burn_in(run: Run, plan: Formula = model_based) -> Findings:
    r"""Model-based planning needs no burn-in

    The order $h^3/\varepsilon^2$ has no term beside it that takes over when $\varepsilon$ is large. At
    $\varepsilon = h/10$, the samples of each pair that make the policy $\varepsilon$-optimal with probability
    $1 - \delta$ grow like $h$, and not like $h^2$. Nor need the model be learnt: on one where each pair can
    lead to $S = 144$ states, $h^3/\varepsilon^2 = 36$ samples are enough at $h = 4$ and $\varepsilon = h/3$.
    """

    def in_the_horizon() -> Findings:
        horizons, needed, trials = [10, 1000], [], 0
        for h in horizons:
            sizes = [h * 2**k for k in range(-1, math.ceil(math.log2(h)) + 2)]  # from h/2 to beyond h²
            rates = _failures(run, HiddenAction(1 - 1 / h, h / 10), sizes, plan)
            needed.append(crossing(sizes, rates, DELTA))
            trials += len(sizes) * _trials(run)
        series = [
            Series.of("measured", horizons, needed),
            Series("a burn-in of h²", horizons, np.square(horizons), style="line"),
        ]
        return Findings(
            [fit_exponent("samples in h, at ε = h/10", horizons, needed, 1)],
            constants=[needed[-1].scaled(1 / h, f"samples ÷ h at h = {h}")],
            plots=[Plot("Samples of each pair, at ε = h/10", "h = 1/(1−γ)", "samples", series)],
            trials=trials,
        )

    def in_the_states() -> Findings:
        mdp, trials = _rich_and_poor(144), 300 if run.thorough else 100
        epsilon, best = mdp.h / 3, solve(mdp).V
        N, xi = round(mdp.h**3 / epsilon**2), perturbation_size(mdp, epsilon)
        policies = plan(mdp, samples=N, trials=trials, seed=seed_for(run, "states"), xi=xi).policy
        failures = sum((best - evaluate(mdp, policy).V).max() > epsilon for policy in policies)
        name, rate = f"failure rate with {N} samples of {mdp.S} states", proportion_interval(failures, trials)
        return Findings([], [compare(name, rate, "<=", DELTA)], trials=trials)

    return pooled(
        (part() for part in (in_the_horizon, in_the_states)),
        "The horizon is varied on two states, and one model with many states is run. The theorem lets ε "
        "reach h, where every policy is ε-optimal.",
    )
