"""The hard episodic families: the tree behind the minimax bound, and the chain that defeats uniform play."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from theorycheck.algorithms.online import Episodes, mvp, ucb_vi, uniform_play
from theorycheck.claims.online.setting import two_coins
from theorycheck.claims.online.shared import episodes_until
from theorycheck.engine.claims import Run, Variant, experiment
from theorycheck.engine.rates import (
    Comparison,
    Estimate,
    Exponent,
    Findings,
    Plot,
    Series,
    bounded_interval,
    compare,
    fit_exponent,
    mean_interval,
    proportion_interval,
    quantile_interval,
)
from theorycheck.engine.seeds import next_seed, seed_for
from theorycheck.instances.episodic import EpisodicTree, LectureChain
from theorycheck.instances.floors import best_arm_error
from theorycheck.mdp.model import FiniteHorizonMDP
from theorycheck.notation import Formula
from theorycheck.sweeps.learners import Learner
from theorycheck.validation import Array

_C1, _C3 = 0.75, 0.06
LEARNERS = {
    "tuned MVP": Learner("mvp", {"c1": _C1, "c3": _C3}),
    "UCB-VI": Learner("ucb-vi", {"alpha": 0.01}),
    "UCBVI": Learner("ucbvi"),
    "uniform play": Learner("uniform"),
}


def _floor(H: int, A: int, d: int, K: int) -> float:
    return EpisodicTree.hardest(H, A, d, K).floor(K)


def _floor_exponents() -> list[Exponent]:
    """The exact floor costs nothing, so its grids can be wide enough for the limiting exponents."""
    K, sizes, depths = 10**12, (300, 3000, 30_000), (6, 10, 14)
    episodes, pairs = [10**4, 10**6, 10**8], [2 * EpisodicTree(3000, 2, d, 0.1).S for d in depths]
    return [
        fit_exponent("floor in K", episodes, [_floor(9, 2, 2, n) for n in episodes], 0.5, spacing=0.5),
        fit_exponent("floor in H", sizes, [_floor(H, 2, 2, K) for H in sizes], 1.5, spacing=0.5),
        fit_exponent("floor in SA", pairs, [_floor(3000, 2, d, K) for d in depths], 0.5, spacing=0.5),
    ]


@functools.lru_cache(maxsize=16)  # a broken variant judges the same measurements
def _at_hardest(run: Run, name: str, tree: EpisodicTree, K: int) -> Estimate:
    trials = 4000 if run.thorough else 400
    missed = LEARNERS[name].outcomes(tree, K, trials, seed_for(run, name))
    return bounded_interval(missed.mean(), trials).scaled(tree.gap * K)


def _halving_trials(run: Run) -> int:
    return 200 if run.thorough else 48


@functools.lru_cache(maxsize=16)
def _halving(run: Run, tree: EpisodicTree, scale: float) -> Estimate:
    """The median number of episodes after which tuned MVP has missed the hidden move in only half."""
    rng, trials = np.random.default_rng(seed_for(run, repr(tree))), _halving_trials(run)
    every = math.ceil(tree.M / tree.epsilon**2 / 10)  # a run lasts 100·M/ε² episodes
    hidden, repeats = np.unique(tree.draw(rng, trials), return_counts=True)
    regret = [
        mvp(
            tree.mdp(i),
            episodes=1000 * every,
            trials=n,
            seed=next_seed(rng),
            c1=scale * _C1,
            c3=scale * _C3,
            every=every,
        ).regret
        for i, n in zip(hidden, repeats, strict=True)
    ]
    return quantile_interval(episodes_until(np.concatenate(regret), every, tree.gap / 2), 0.5, "episodes")


@experiment(
    "online.minimax-lower",
    source="Tutorial, (37); the family is that of Domingues, Ménard, Kaufmann and Valko",
    assumptions=[
        r"$A \ge 2$, $S \ge 6$ and $H \ge 3d$ for a tree of depth $d$; with one action there is no regret"
    ],
    variants=[
        Variant("the floor doubled", factor=2),
        Variant("MVP that ignores its data stays near the floor too", scale=1e6),
        Variant("H² in place of H^1.5", theory={"floor in H": 2}),
        Variant("SA in place of its root", theory={"floor in SA": 1}),
    ],
)
def minimax_lower(run: Run, factor: float = 1, scale: float = 1) -> Findings:
    r"""No learner beats a regret of order √(SAH³K)

    For $K \ge SAH$, every learner has expected regret $\Omega(\sqrt{SAH^3K})$ on some MDP. A tree hides one
    move, better by $\varepsilon$, among $M$ of the order of $SAH$. There an exact floor has these exponents,
    and no learner falls below it. The floor says that it takes of the order of $M / \varepsilon^2$ episodes
    to play that move in half of them. MVP with small constants chooses for itself where to spend its
    episodes, and the median number that it takes grows in proportion to $M$.
    """
    tree, K = EpisodicTree.hardest(6, 2, 2, 200), 200
    floor = factor * tree.floor(K)
    comparisons = [compare("the floor against the published bound", floor, ">=", tree.published_bound(K))]
    for name in LEARNERS:
        comparisons.append(compare(f"{name} against the floor", _at_hardest(run, name, tree, K), ">=", floor))

    trees = [EpisodicTree(6, A, 2, 0.4) for A in ((3, 6, 9) if run.thorough else (3, 6))]
    places, units, points = [tree.M for tree in trees], [tree.M / tree.epsilon**2 for tree in trees], []
    for tree, unit in zip(trees, units, strict=True):
        points.append(_halving(run, tree, scale))
        comparisons.append(
            compare(f"MVP's episodes over M/ε², M = {tree.M}", points[-1].scaled(1 / unit), "<=", 70)
        )
        if comparisons[-1].verdict == "refuted":  # such runs were cut short, and give no exponent
            return Findings(comparisons=comparisons, trials=len(points) * _halving_trials(run))
    series = [Series.of("tuned MVP", places, points), Series("M/ε²", places, units, style="line")]
    return Findings(
        [*_floor_exponents(), fit_exponent("MVP's episodes in M", places, points, 1)],
        comparisons,
        plots=[Plot("Episodes until half have played the hidden move", "places M", "median", series)],
        trials=len(trees) * _halving_trials(run) + len(LEARNERS) * (4000 if run.thorough else 400),
        not_shown="The exponents in K and H are the exact floor's, not a learner's, and M grows through A "
        "alone. The tuned constants carry no guarantee, and the factor of 70 is an allowance from "
        "measurement. At the gap that maximises the floor, all four learners play almost blindly.",
    )


@functools.cache
def _confusing_gap(K: int, delta: float) -> float:
    """The gap between two coins at which the best guess from K tosses of each errs with probability δ."""
    from scipy.optimize import brentq

    return brentq(lambda gap: best_arm_error(K, 0.5, 0.5 + gap) - delta, 0, 0.5, rtol=1e-6)


@experiment(
    "online.confidence-lower",
    source="Tutorial, (37) and the δ of Theorem 4.1; the argument is the standard one",
    variants=[
        Variant("the floor five times as high", factor=5),
        Variant("a learner that is told the better coin", told=True),
    ],
)
def confidence_lower(run: Run, factor: float = 1, told: bool = False) -> Findings:
    r"""Confidence costs regret: the 1 − δ quantile is at least of order √(K log(1/δ))

    Let two coins differ by the gap $g$ at which the best guess from $K$ tosses of each is wrong with
    probability $\delta$. However a learner spreads its $K$ episodes, it sees no more than that. So if either
    coin is as likely to be the better, its regret is at least $gK/2$ with probability at least $\delta$. This
    floor has the exponent 1/2 in $K$ and in $\log(1/\delta)$, and UCB-VI and MVP obey it at three $\delta$.
    """
    rng, K, trials = np.random.default_rng(run.seed), 100, 20_000 if run.thorough else 400
    learners = {
        "UCB-VI": functools.partial(ucb_vi, alpha=0.01, pooled=False),
        "tuned MVP": functools.partial(mvp, c1=_C1, c3=_C3),
    }
    comparisons = []
    for delta in (0.3, 0.2, 0.1):
        gap = factor * _confusing_gap(K, delta)
        mdp = two_coins(gap)
        if told:
            mdp = FiniteHorizonMDP(mdp.P, mdp.r, 2, allowed=[[False, True], [True, True]])
        for name, learn in learners.items():
            # Ties are broken at random, so it makes no difference which coin is the better.
            worse = learn(mdp, episodes=K, trials=trials, seed=next_seed(rng), every=K).counts[:, 0, 0, 0]
            often = proportion_interval(int((2 * worse.sum(axis=-1) >= K).sum()), trials)
            comparisons.append(compare(f"chance that {name} loses gK/2, δ = {delta}", often, ">=", delta))
    lengths, deltas = (10**3, 10**4, 10**5), np.array([1e-5, 1e-8, 1e-11])
    in_K = [n * _confusing_gap(n, 0.1) / 2 for n in lengths]
    in_delta = [10**4 * _confusing_gap(10**4, delta) / 2 for delta in deltas]
    series = [Series("exact floor, K = 10,000", -np.log(deltas), in_delta, style="bound")]
    return Findings(
        [
            fit_exponent("floor in K", lengths, in_K, 0.5, spacing=0.5),
            fit_exponent("floor in log(1/δ)", -np.log(deltas), in_delta, 0.5, spacing=0.5),
        ],
        comparisons,
        plots=[Plot("The regret that is reached with probability δ", "log(1/δ)", "regret", series)],
        trials=trials * len(comparisons),
        not_shown="The exponents are the exact floor's: no run can measure a chance of 10⁻¹¹. Theorem 4.1 "
        "has log(1/δ) to the power 5/2, so in δ the two bounds do not meet.",
    )


def first_rewards(learn: Callable[..., Episodes], chain: LectureChain, trials: int, seed: int) -> Array:
    """The episode of each trial's first reward. The runs are lengthened until every trial has one."""
    episodes = 64
    while True:
        paid = learn(chain.mdp(), episodes=episodes, trials=trials, seed=seed).returns > 0
        if paid.any(axis=1).all():
            return paid.argmax(axis=1) + 1
        episodes *= 3


@functools.lru_cache(maxsize=32)
def _wait(run: Run, H: int, trials: int, learn: Any, **options: Any) -> Estimate:
    seed = seed_for(run, f"{H}{options}")
    return mean_interval(first_rewards(functools.partial(learn, **options), LectureChain(H, 3), trials, seed))


_Explorers = Sequence[tuple[str, dict[str, Any], int]]
_OPTIMISTS: _Explorers = (("UCB-VI", {}, 2), ("capped UCB-VI", {"cap": True}, 3))
"""Each learner's name, its options, and the degree in H of its wait."""


def _short_chains(run: Run) -> tuple[Sequence[int], int]:
    """The lengths that blind play can finish, and the trials on each."""
    return ((2, 4, 6, 7), 3000) if run.thorough else ((2, 4, 5), 1000)


def _long_chains(run: Run) -> tuple[Sequence[int], int]:
    return ((4, 8, 16, 24), 200) if run.thorough else ((4, 12), 100)


@experiment(
    "online.chain-exploration",
    source="Lecture, first and third examples",
    assumptions=["Three actions, random ties, and α = 1"],
    variants=[
        Variant(
            "no bonus, even at pairs never tried",
            learners=[("UCB-VI", {"alpha": 0, "unvisited": 0}, 2)],
            chains=lambda run: ((2, 6), 300),  # long ones would take for ever
        ),
        Variant("uniform play waits A^H episodes", idle=0),
    ],
)
def chain_exploration(
    run: Run,
    learners: _Explorers = _OPTIMISTS,
    chains: Formula = _long_chains,
    idle: int = 1,
) -> Findings:
    r"""Uniform play needs exponentially many episodes, UCB-VI polynomially many

    On the chain of $H$ states, uniform play waits $A^{H-1}$ episodes on average for its first reward. The
    wait of UCB-VI grows no faster than $H^2$, or than $H^3$ when $\hat Q$ is capped at $H$.
    """
    (short, many), (long, few) = _short_chains(run), chains(run)
    blind, exact = [_wait(run, H, many, uniform_play) for H in short], [3.0 ** (H - idle) for H in short]
    comparisons: list[Comparison] = [
        compare(f"uniform play's wait, H = {H}", wait, "==", mean)
        for H, wait, mean in zip(short, blind, exact, strict=True)
    ]
    exponents = [fit_exponent("uniform play's wait in A^H", [3**H for H in short], blind, 1, spacing=0.5)]
    series = [Series.of("uniform play", short, blind), Series("A^(H−1)", short, exact, style="line")]
    for name, options, degree in learners:
        waits = [_wait(run, H, few, ucb_vi, **options) for H in long]
        exponents.append(fit_exponent(f"{name}'s wait in H", long, waits, degree, side="at most"))
        series.append(Series.of(name, long, waits))
    return Findings(
        exponents,
        comparisons,
        plots=[Plot("Episodes until the chain's first reward", "H", "episodes", series)],
        trials=many * len(short) + few * len(long) * len(learners),
        not_shown="The degrees 2 and 3 are ours and are only measured; the lecture gives none. The count in "
        "online.chain-convergence implies degree 5. The growth in A is not measured.",
    )
