"""The hard episodic families: the tree behind the minimax bound, and the chain that defeats uniform play."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from theorycheck.algorithms.online import Episodes, ucb_vi, uniform_play
from theorycheck.claims.online.rates import worst_regret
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
    fit_slope,
    mean_interval,
)
from theorycheck.engine.seeds import next_seed, seed_for
from theorycheck.instances.episodic import EpisodicTree, LectureChain
from theorycheck.notation import Formula
from theorycheck.sweeps.learners import Learner
from theorycheck.validation import Array

Shape = tuple[int, int, int, int]
"""A tree's H, A and d, and the number of episodes."""

LEARNERS = {
    "tuned MVP": Learner("mvp", {"c1": 0.75, "c3": 0.06}),
    "UCB-VI": Learner("ucb-vi", {"alpha": 0.01}),
    "UCBVI": Learner("ucbvi"),
    "uniform play": Learner("uniform"),
}
CEILING = 30
"""How many times the floor a tuned learner may lose. It is a measured allowance, not a theorem's constant."""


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


@functools.lru_cache(maxsize=32)
def _at_worst(run: Run, name: str, shape: Shape, trials: int) -> Estimate:
    (H, A, d, K), rng = shape, np.random.default_rng(seed_for(run, f"{name}{shape}"))

    def missed(gap: float, n: int) -> Array:
        return LEARNERS[name].outcomes(EpisodicTree(H, A, d, gap), K, n, next_seed(rng))

    tree = EpisodicTree.hardest(*shape)
    return worst_regret(missed, tree.G * K, 2.5 * math.sqrt(tree.M / K), trials)


@experiment(
    "online.minimax-lower",
    source="Tutorial, (37); the family is that of Domingues, Ménard, Kaufmann and Valko",
    assumptions=[
        r"$A \ge 2$, $S \ge 6$ and $H \ge 3d$ for a tree of depth $d$; with one action there is no regret"
    ],
    variants=[
        Variant("the floor doubled", factor=2),
        Variant("uniform play stays near the floor too", tuned="uniform play"),
        Variant("H² in place of H^1.5", theory={"floor in H": 2}),
        Variant("SA in place of its root", theory={"floor in SA": 1}),
    ],
)
def minimax_lower(run: Run, factor: float = 1, tuned: str = "tuned MVP") -> Findings:
    r"""No learner beats a regret of order √(SAH³K)

    For $K \ge SAH$, every learner has expected regret $\Omega(\sqrt{SAH^3K})$ on some MDP. On a tree that
    hides one better move, an exact floor has these exponents and no learner falls below it. The median regret
    of MVP with small constants, at the gap that is worst for it, stays within a constant factor of the floor.
    """
    tree, K = EpisodicTree.hardest(6, 2, 2, 200), 200
    floor = factor * tree.floor(K)
    comparisons = [compare("the floor against the published bound", floor, ">=", tree.published_bound(K))]
    for name in LEARNERS:
        comparisons.append(compare(f"{name} against the floor", _at_hardest(run, name, tree, K), ">=", floor))

    sweeps = {"K": {K: (6, 2, 2, K) for K in (12_000, 48_000, 192_000)}}
    if run.thorough and tuned == "tuned MVP":
        sweeps["H"] = {H: (H, 2, 2, 400_000) for H in (24, 48, 96)}
        sweeps["SA"] = {A * (A + 4): (6, A, 2, 400_000) for A in (4, 8, 16)}
    exponents, constants, plots, total = _floor_exponents(), [], [], 0
    for size, shapes in sweeps.items():
        x, trials = list(shapes), (200, 72, 48) if size == "K" else (32, 32, 32)
        points = [_at_worst(run, tuned, shape, n) for shape, n in zip(shapes.values(), trials, strict=True)]
        floors, total = [factor * _floor(*shape) for shape in shapes.values()], total + sum(trials)
        for value, point, least in zip(x, points, floors, strict=True):
            name = f"{tuned} ÷ the floor, {size} = {value:,}"
            comparisons.append(compare(name, point.scaled(1 / least), "<=", CEILING))
        if size == "K":
            exponents.append(fit_exponent(f"{tuned} in K", x, points, 0.5, spacing=0.5, side="at most"))
        else:
            constants.append(fit_slope(x, points, f"slope in {size} of {tuned}"))
            constants.append(fit_slope(x, floors, f"slope in {size} of the floor, on the same grid"))
        series = [Series.of(tuned, x, points), Series("exact floor", x, floors, style="bound")]
        plots.append(Plot(f"Regret on the tree, in {size}", size, "median regret at the worst gap", series))
    return Findings(
        exponents,
        comparisons,
        constants,
        plots,
        total + len(LEARNERS) * (4000 if run.thorough else 400),
        not_shown="The exponents in H and SA are the exact floor's, not a learner's. The thorough profile "
        "fits tuned MVP's too, and finds them about 0.2 above the floor's on the same grids: its ratio to "
        "the floor creeps up, as a logarithmic factor would make it, and these grids cannot tell that from a "
        "small power. The tuned constants carry no guarantee, and the factor of 30 is an allowance from "
        "measurement. At the gap that maximises the floor, all four learners play almost blindly.",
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
    return ((2, 4, 6, 7), 3000) if run.thorough else ((2, 4, 6), 1000)


def _long_chains(run: Run) -> tuple[Sequence[int], int]:
    return ((4, 8, 16, 24), 200) if run.thorough else ((4, 8, 16), 100)


@experiment(
    "online.chain-exploration",
    source="Lecture, first and third examples",
    assumptions=["Three actions, random ties, and α = 1"],
    variants=[
        Variant(
            "no bonus, even at pairs never tried",
            learners=[("UCB-VI", {"alpha": 0, "unvisited": 0}, 2)],
            chains=lambda run: (_short_chains(run)[0], 300),  # long ones would take for ever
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
