"""The lecture's two UCB rules. It gives the rules and no rates, so the statements are the standard ones."""

import math
from functools import partial

import numpy as np

import theorycheck.spaces as spaces
from theorycheck.algorithms.bandits import linear_ucb, ucb
from theorycheck.claims.online.shared import (
    DELTA,
    doubling_gaps,
    quantile_trials,
    root_growth,
    worst_regret,
)
from theorycheck.engine.claims import Run, Variant, claim, experiment
from theorycheck.engine.rates import Findings
from theorycheck.engine.relations import Chance, Relation, assume, ge, le, whp
from theorycheck.engine.seeds import next_seed
from theorycheck.validation import Array

_SAFE_C = r"$C = \frac{1}{2} \log(AT/\delta)$, with $\delta = 0.1$; the lecture gives no formula"
_WRONG = [Variant("no bonus", scale=0), Variant("the data ignored: the bonus drowns them", scale=1e6)]


def _trials(run: Run) -> int:
    """A bandit's regret has a long tail, and with fewer runs its exponent's interval can reach ⅔."""
    return 3 * quantile_trials(run)


def _safe_C(A: int, T: int) -> float:
    """Hoeffding's inequality, with a union over the counts up to T and one side of each arm's mean."""
    return math.log(A * T / DELTA) / 2


@claim(
    "online.ucb-pulls",
    means=spaces.arrays("A", values=(0, 1), A=(2, 4)),
    source="Lecture, recap of UCB; the bound is the standard one",
    assumptions=[_SAFE_C, "Bernoulli rewards, and $T = 500$"],
    variants=[Variant("no bonus", scale=0), Variant("a bonus four times as wide", scale=4)],
    cases=100,
)
def ucb_pulls(means: Array, scale: float = 1) -> Chance:
    r"""UCB pulls a worse arm only logarithmically often

    Pull the arm with the largest $\hat\mu_a + \sqrt{C / N_a}$. With probability at least $1 - \delta$, each
    arm whose mean is $\Delta_a$ below the best is pulled at most $4C / \Delta_a^2 + 1$ times in $T$ steps. A
    case counts only if that is less than $T/2$ for some arm.
    """
    T, gaps = 500, means.max() - means
    C = _safe_C(len(means), T)
    assume(ge(gaps.max() ** 2 * (T / 2 - 1), 4 * C))

    def runs(rng: np.random.Generator, n: int) -> Relation:
        arms = ucb(means, steps=T, trials=n, seed=next_seed(rng), C=scale**2 * C).arms
        pulls = np.stack([np.count_nonzero(arms == a, axis=1) for a in range(len(means))], axis=1)
        return le((pulls - 1) * gaps**2, 4 * C)

    return whp(runs, delta=DELTA, batched=True)


@experiment(
    "online.ucb-regret",
    source="Lecture, recap of UCB; the rate is the standard one",
    assumptions=[_SAFE_C],
    variants=_WRONG,
)
def ucb_regret(run: Run, scale: float = 1) -> Findings:
    r"""UCB's regret grows no faster than √T

    With probability at least $1 - \delta$, the gaps of UCB's pulls add up to $\tilde O(\sqrt{AT})$. The
    $1 - \delta$ quantile is measured at the worst gap, on three coins: two have mean 0.2, and one is better.
    """
    rng, trials = np.random.default_rng(run.seed), _trials(run)
    grid = (500, 4000, 16_000) if run.thorough else (250, 8000)

    def regrets(T: int, gap: float, n: int) -> Array:
        C = scale**2 * _safe_C(3, T)
        return ucb([0.2, 0.2, 0.2 + gap], steps=T, trials=n, seed=next_seed(rng), C=C).regret.sum(axis=1)

    points = [worst_regret(partial(regrets, T), doubling_gaps(3 / math.sqrt(T), 0.3), trials) for T in grid]
    return root_growth("UCB", "T", grid, points, trials, "Only the exponent in T is measured, at one δ.")


@experiment(
    "online.linear-ucb-regret",
    source="Lecture, recap of UCB; the rate is the standard one",
    assumptions=[r"$A_a = I + \sum x x^\top$ over the pulls of $a$", "Gaussian noise of deviation 1/4"],
    variants=_WRONG,
)
def linear_ucb_regret(run: Run, scale: float = 1) -> Findings:
    r"""Linear UCB's regret grows no faster than √T

    See a context $x$, and pull the arm with the largest $\hat\theta_a^\top x + \sqrt{x^\top A_a^{-1} x}$. The
    90% quantile of the summed gaps is measured at the worst gap, with two arms and two contexts in the plane.
    Each arm is the better one in one context, so the learner has to tell the contexts apart.
    """
    rng, trials = np.random.default_rng(run.seed), _trials(run)
    grid, contexts = (250, 2000, 16_000) if run.thorough else (60, 3000), np.array([[1, 0], [0.6, 0.8]])

    def regrets(T: int, gap: float, n: int) -> Array:
        theta = np.linalg.solve(contexts, 0.4 + gap * np.eye(2)).T
        pulled = linear_ucb(theta, contexts, steps=T, trials=n, seed=next_seed(rng), noise=0.25, alpha=scale)
        return pulled.regret.sum(axis=1)

    points = [worst_regret(partial(regrets, T), doubling_gaps(1 / math.sqrt(T), 0.3), trials) for T in grid]
    not_shown = (
        "Only the exponent in T is measured. The lecture's bonus has no factor in front. That serves at this "
        "level of noise; the theorems need one that grows with the noise and with log T."
    )
    return root_growth("Linear UCB", "T", grid, points, trials, not_shown)
