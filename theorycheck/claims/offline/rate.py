"""The sample complexity of VI-LCB, measured where the optimal action is the rarely sampled one."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from theorycheck.algorithms.offline import concentrability, offline_dataset, vi_lcb
from theorycheck.engine.claims import Run, Variant, experiment
from theorycheck.engine.rates import (
    Estimate,
    Findings,
    Plot,
    Series,
    compare,
    crossing,
    fit_exponent,
    proportion_interval,
)
from theorycheck.engine.seeds import next_seed
from theorycheck.mdp.model import MDP
from theorycheck.validation import Array

DELTA = 0.1
BASE = {"S": 2, "C*": 32, "1/(1−γ)": 5, "1/ε": 100}
SWEEPS = {
    "S": ((8, 16, 32), 1),
    "C*": ((32, 256, 2048), 1),
    "1/(1−γ)": ((5, 15, 45), 3),
    "1/ε": ((100, 400, 1600), 2),
}
AROUND = np.geomspace(0.75, 1.4, 5)


@dataclass(frozen=True)
class Task:
    """A model and its data. ρ is uniform on the first ``len(losses)`` states, where alone choices matter.

    ``losses[s, a]`` is what choosing a loses from s.
    """

    mdp: MDP
    behaviour: Array
    losses: Array

    def failures(self, N: float, epsilon: float, c_b: float, trials: int, rng: np.random.Generator) -> int:
        """On how many datasets of size N the policy of VI-LCB loses more than ε."""
        counts = offline_dataset(self.mdp, self.behaviour, int(N), trials=trials, seed=next_seed(rng))
        policy = vi_lcb(counts, self.mdp.r, self.mdp.gamma, delta=DELTA, c_b=c_b).policy
        states = np.arange(len(self.losses))
        return int((self.losses[states, policy[:, states]].mean(axis=1) > epsilon).sum())


def rare_optimum(S: int, C: float, h: float, epsilon: float) -> Task:
    """S − 1 states pay 1 until they fall into a sink. Action 1 is worth 3h/4, and action 0 is worth 2ε less.

    The data hold 1/C of the optimal policy's visits to action 1, and the rest go to action 0.
    """
    gamma, live = 1 - 1 / h, np.arange(S - 1)
    stay = (1 - 1 / (3 * h / 4 - np.array([2 * epsilon, 0]))) / gamma
    P, r, behaviour = np.zeros((S, 2, S)), np.zeros((S, 2)), np.zeros((S, 2))
    P[live, :, live], P[live, :, -1], P[-1, :, -1], r[live] = stay, 1 - stay, 1, 1
    behaviour[live], behaviour[-1, 0] = 3 / 4 / (S - 1) * np.array([1 - 1 / C, 1 / C]), 1 / 4
    return Task(MDP(P, r, gamma), behaviour, np.tile([2 * epsilon, 0], (S - 1, 1)))


def lucky_actions(N: float, A: int = 30) -> Task:
    """Action 0 leads to reward 1 for ever with probability ¾. The others, sampled about once each, with ¼."""
    P, r, behaviour = np.zeros((3, A, 3)), np.zeros((3, A)), np.zeros((3, A))
    P[0], P[0, 0], P[1, :, 1], P[2, :, 2], r[1] = (0, 1 / 4, 3 / 4), (0, 3 / 4, 1 / 4), 1, 1, 1
    behaviour[0, 1:], behaviour[:, 0] = 1 / N, (1 - (A - 1) / N) / 3
    return Task(MDP(P, r, 1 / 2), behaviour, (np.arange(A) > 0)[None] / 2)


def sample_size(
    S: int, C: float, h: float, accuracy: float, trials: int, rng: np.random.Generator
) -> Estimate:
    """The N at which VI-LCB fails w.p. 2δ, over the logarithm in (55). Bisection centres a grid."""
    epsilon, low, high = 1 / accuracy, 1e3, 1e17
    task = rare_optimum(S, C, h, epsilon)
    while high > 1.02 * low:
        N = math.sqrt(low * high)
        low, high = (N, high) if task.failures(N, epsilon, 144, 7, rng) > 3 else (low, N)
    rates = [proportion_interval(task.failures(N, epsilon, 144, trials, rng), trials) for N in high * AROUND]
    return crossing(high * AROUND, rates, 2 * DELTA).scaled(1 / math.log(high * S * h / DELTA))


@experiment(
    "offline.vi-lcb-rate",
    source="Tutorial, Theorem 5.4, (56)",
    assumptions=[r"$\gamma \ge 1/2$", r"$\tau \ge \log(N/(1-\gamma))/(1-\gamma)$", "$c_b = 144$"],
    variants=[
        Variant("the square of the horizon in place of its cube", theory={"N against 1/(1−γ)": 2}),
        Variant("1/ε in place of 1/ε²", theory={"N against 1/ε": 1}),
        Variant("no factor C*", theory={"N against C*": 0}),
        Variant("no factor S", theory={"N against S": 0}),
        Variant("no penalty, with many rarely sampled bad actions", c_b=0, sweeps={}),
    ],
)
def vi_lcb_rate(
    run: Run, c_b: float = 144, sweeps: Mapping[str, tuple[Sequence[int], int]] = SWEEPS
) -> Findings:
    r"""VI-LCB needs about S·C*/((1−γ)³ε²) samples

    If $N \ge c_1 S C^* \log(NS/((1-\gamma)\delta)) / ((1-\gamma)^3 \varepsilon^2)$, then with probability at
    least $1 - 2\delta$ the policy of VI-LCB obeys $V^*(\rho) - V^{\hat\pi}(\rho) \le \varepsilon$, however
    poorly the other actions are covered.
    """
    rng, trials = np.random.default_rng(run.seed), 1600 if run.thorough else 160
    exponents, plots, constants = [], [], []
    for name, (grid, theory) in sweeps.items():
        settings = [{**BASE, name: x}.values() for x in grid]
        sizes = [sample_size(S, C, h, accuracy, trials, rng) for S, C, h, accuracy in settings]
        exponents.append(fit_exponent(f"N against {name}", grid, sizes, theory))
        slope = Series(
            f"slope {theory}", grid, sizes[0].estimate * np.divide(grid, grid[0]) ** theory, style="line"
        )
        series = [Series.of("VI-LCB", grid, sizes), slope]
        plots.append(Plot(f"Samples needed against {name}", name, "N / log(NS/((1−γ)δ))", series))
        S, C, h, accuracy = settings[-1]
        task = rare_optimum(S, C, h, 1 / accuracy)
        C_star = concentrability(task.mdp, task.behaviour, (np.arange(S) < S - 1) / (S - 1))
        constants.append(
            sizes[-1].scaled(1 / (S * C_star * h**3 * accuracy**2), f"c₁ at {name} = {grid[-1]}")
        )
    lucky = proportion_interval(lucky_actions(1e7).failures(1e7, 0.25, c_b, trials, rng), trials)
    return Findings(
        exponents,
        [compare("failure rate among 29 actions with about one sample each", lucky, "<=", 2 * DELTA)],
        constants,
        plots,
        trials * (1 + len(AROUND) * sum(len(grid) for grid, _ in sweeps.values())),
        not_shown="The theorem covers every MDP and every ε up to 1/(1−γ). This is one family, at small "
        "ε, where the penalty decides the choice. The logarithm is divided out, not measured, and here the "
        "clipped coefficient is within a factor 3/2 of C*, so the two are not told apart.",
    )
