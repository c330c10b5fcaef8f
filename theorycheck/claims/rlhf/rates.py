"""The rates of VPO with linear rewards. The tutorial quotes them without their assumptions."""

import math

import numpy as np

from theorycheck.algorithms.preferences import vpo, vpo_online
from theorycheck.algorithms.rlhf import kl_value, optimal_kl_value, preference_dataset
from theorycheck.engine.claims import Run, Variant, experiment
from theorycheck.engine.rates import Estimate, Findings, Plot, Series, fit_exponent, mean_interval
from theorycheck.engine.seeds import next_seed
from theorycheck.validation import Array

# Two prompts and three answers. Only the last answer, which is the best, shows the second parameter.
FEATURES = np.array([[[1, 0], [-1, 0], [0, 1]], [[-0.5, 0], [0.5, 0], [0.5, 1]]]) / 2
REWARD = FEATURES @ [0.4, 0.8]
ASSUMPTIONS = [
    r"$r^* = \langle \phi, \theta^* \rangle$ with $\|\theta^*\|_\infty \le 1$",
    r"$\pi_{cal} = \pi_{ref}$",
]
ONE_PROBLEM = (
    "The tutorial does not give the theorem's assumptions, so those listed are ours. This is one problem "
    "with two features: the dependence on the dimension, the rewards' size and logarithms is not measured. "
)


def root_line(sizes: tuple[int, ...], last: Estimate, slope: float) -> Series:
    return Series(f"slope {slope}", sizes, last.estimate * np.divide(sizes, sizes[-1]) ** slope, style="line")


@experiment(
    "rlhf.vpo-online-rate",
    source="Tutorial, after (91)",
    assumptions=[*ASSUMPTIONS, r"$\alpha = \sqrt{T}$", r"$\beta = 1$"],
    variants=[Variant("α grows like T", growth=1.0)],
)
def online_rate(run: Run, growth: float = 0.5) -> Findings:
    r"""Online VPO has regret of order √T

    With linear rewards, $\sum_{t=1}^T (J^*(r^*) - J(r^*, \pi^{(t)})) = \tilde O(\sqrt{T})$.
    """
    rng, rounds = np.random.default_rng(run.seed), (40, 400, 4000)
    counts, regrets = [n * (10 if run.thorough else 1) for n in (400, 100, 100)], []
    for T, trials in zip(rounds, counts, strict=True):
        options = {"rounds": T, "trials": trials, "seed": next_seed(rng)}
        played = vpo_online(REWARD / 4, 1.0, alpha=T**growth, features=FEATURES, bound=1, **options)
        regrets.append(mean_interval(played.regret[:, -1]))
    series = [Series.of("VPO", rounds, regrets), root_line(rounds, regrets[-1], 0.5)]
    return Findings(
        [fit_exponent("regret against T", rounds, regrets, 0.5, spacing=0.5, side="at most")],
        constants=[regrets[-1].scaled(1 / math.sqrt(rounds[-1]), "regret / √T")],
        plots=[Plot("Regret of online VPO", "T", "mean regret", series)],
        trials=sum(counts),
        not_shown=ONE_PROBLEM + "Each update is a local minimiser of (91). At this β every answer keeps "
        "being drawn, so the run shows that optimism costs no more than √T, not that it is needed.",
    )


def mean_gap(
    N: int, scale: float, behaviour: Array | None, trials: int, rng: np.random.Generator
) -> Estimate:
    """J*(r*) − J(r*, π̂) of offline VPO, with the true reward and β both multiplied by ``scale``."""
    r, beta, policies = scale * REWARD, scale / 4, []
    for seed in rng.integers(2**62, size=trials):
        wins = preference_dataset(r, N, behaviour=behaviour, seed=seed)
        policies.append(vpo(wins, beta, alpha=math.sqrt(N), features=FEATURES, bound=1).policy)
    return mean_interval(optimal_kl_value(r, beta) - np.array([kl_value(r, pi, beta) for pi in policies]))


@experiment(
    "rlhf.vpo-offline-rate",
    source="Tutorial, after (92)",
    assumptions=[*ASSUMPTIONS, r"$\alpha = \sqrt{N}$", "the data compare every pair of answers"],
    variants=[
        Variant("1/N on every problem", theory={"gap against N, shrinking problem": -1}),
        Variant("the data never show the best answer", behaviour=np.array([[0.5, 0.5, 0]] * 2)),
    ],
)
def offline_rate(run: Run, behaviour: Array | None = None) -> Findings:
    r"""Offline VPO loses at most about 1/√N

    With linear rewards and enough coverage, $J^*(r^*) - J(r^*, \hat\pi) = \tilde O(1/\sqrt{N})$. One fixed
    problem is learnt faster. The rate is attained when $r^*$ and $\beta$ shrink like $1/\sqrt{N}$.
    """
    rng, sizes, trials = np.random.default_rng(run.seed), (10**3, 10**5, 10**7), 3000 if run.thorough else 300
    fixed = [mean_gap(N, 1, behaviour, trials, rng) for N in sizes]
    shrinking = [mean_gap(N, 10 / math.sqrt(N), behaviour, trials, rng) for N in sizes]
    series = [Series.of("fixed problem", sizes, fixed), Series.of("shrinking problem", sizes, shrinking)]
    return Findings(
        [
            fit_exponent("gap against N, fixed problem", sizes, fixed, -0.5, spacing=0.5, side="at most"),
            fit_exponent("gap against N, shrinking problem", sizes, shrinking, -0.5, spacing=0.5),
        ],
        constants=[shrinking[-1].scaled(math.sqrt(sizes[-1]), "gap·√N, shrinking problem")],
        plots=[Plot("Gap of offline VPO", "N", "mean gap", [*series, root_line(sizes, shrinking[-1], -0.5)])],
        trials=2 * len(sizes) * trials,
        not_shown=ONE_PROBLEM
        + "Coverage is complete here, so the run does not show that pessimism is needed.",
    )
