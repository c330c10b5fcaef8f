"""The regret of UCBVI and MVP: its growth in the number of episodes, and the absence of a burn-in."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from theorycheck.algorithms.online import Episodes, mvp, ucbvi
from theorycheck.claims.online.setting import coin_or_cash, dense_coins
from theorycheck.claims.online.shared import (
    DELTA,
    doubling_gaps,
    episodes_until,
    quantile_trials,
    root_growth,
    worst_regret,
)
from theorycheck.engine.claims import Run, Variant, experiment
from theorycheck.engine.rates import (
    Findings,
    Plot,
    Series,
    compare,
    fit_exponent,
    proportion_interval,
    quantile_interval,
)
from theorycheck.engine.seeds import next_seed
from theorycheck.notation import Formula
from theorycheck.validation import Array

C1, C3 = 1.5, 0.15
"""MVP's constants in these runs. The published ones, 51 and 60, learn only after millions of episodes."""

_TUNED = f"$c_1 = {C1}$ and $c_3 = {C3}$ in place of the published 51 and 60, which carries no guarantee"


def _in_episodes(
    run: Run, name: str, learn: Callable[..., Episodes], grid: Sequence[int], rest: str
) -> Findings:
    rng, trials = np.random.default_rng(run.seed), quantile_trials(run)

    def regrets(K: int, gap: float, n: int) -> Array:
        return learn(coin_or_cash(gap), episodes=K, trials=n, seed=next_seed(rng), every=K).regret[:, 0]

    gaps = {K: [-0.25, *doubling_gaps(6 / math.sqrt(K), 0.45)] for K in grid}
    points = [worst_regret(partial(regrets, K), gaps[K], trials) for K in grid]
    not_shown = f"Only the exponent in K is measured, at one δ, and with S = 3 and A = H = 2. {rest}"
    return root_growth(name, "K", grid, points, trials, not_shown)


@experiment(
    "online.ucbvi-regret",
    source="Tutorial, §4.3; the bonus is that of Azar, Osband and Munos",
    assumptions=[r"the published Bernstein bonus, with $\delta = 0.1$"],
    variants=[Variant("no bonus", scale=0)],
)
def ucbvi_regret(run: Run, scale: float = 1) -> Findings:
    r"""UCBVI's regret grows no faster than √K

    With probability at least $1 - \delta$, UCBVI has regret $\tilde O(\sqrt{SAH^3K} + H^3S^2A)$. The
    $1 - \delta$ quantile is measured on a choice between a coin and a sure reward, at the worst gap.
    """
    grid = (1500, 12_000, 96_000) if run.thorough else (1500, 12_000)
    rest = "The published bound exceeds HK at these K, so its constant is not tested."
    return _in_episodes(run, "UCBVI", partial(ucbvi, delta=DELTA, scale=scale, pooled=False), grid, rest)


@experiment(
    "online.mvp-regret",
    source="Tutorial, Theorem 4.1",
    assumptions=[r"$\delta = 0.1$", _TUNED],
    variants=[Variant("no bonus", scale=0), Variant("the data ignored: Q never leaves its cap", scale=1e6)],
)
def mvp_regret(run: Run, scale: float = 1) -> Findings:
    r"""MVP's regret grows no faster than √K

    With probability at least $1 - \delta$, MVP has regret at most a constant times
    $\min\{\sqrt{SAH^3K \log^5(SAHK/\delta)}, HK\}$. The $1 - \delta$ quantile is measured on a choice between
    a coin and a sure reward, at the worst gap.
    """
    grid = (500, 16_000, 256_000) if run.thorough else (500, 32_000)
    rest = (
        "With its logarithm, the theorem's first term is the smaller only past K = 10⁷, which is not reached."
    )
    return _in_episodes(run, "MVP", partial(mvp, delta=DELTA, c1=C1 * scale, c3=C3 * scale), grid, rest)


@experiment(
    "online.mvp-no-burn-in",
    source="Tutorial, Theorem 4.1 and (42)",
    assumptions=[r"$\delta = 0.1$", r"$c_1 = 0.75$ and $c_3 = 0.06$, which carry no guarantee"],
    variants=[
        Variant("no bonus", constants=lambda S: (0, 0)),
        Variant("a burn-in: the bonus's 1/n term grows with S", constants=lambda S: (0.75, 0.06 * S / 4)),
    ],
)
def mvp_no_burn_in(run: Run, constants: Formula = lambda S: (0.75, 0.06)) -> Findings:
    r"""MVP has no burn-in: a rough policy costs episodes in proportion to S

    With probability at least $1 - \delta$, the average regret is at most $\varepsilon$ after
    $\tilde O(SAH^3 / \varepsilon^2)$ episodes, even for $\varepsilon$ of the order of $H$. A term in $S^2$,
    like the one in UCBVI's bound, would show there. Here $A = H = 2$ and $\varepsilon = 0.1$, a move can
    reach every state, and the $1 - \delta$ quantile of that number of episodes grows no faster than $S$.
    """
    rng, trials = np.random.default_rng(run.seed), quantile_trials(run)
    grid, points, comparisons = (4, 16, 64) if run.thorough else (4, 20), [], []
    for S in grid:
        (c1, c3), K = constants(S), 600 * S
        played = mvp(dense_coins(S), episodes=K, trials=trials, seed=next_seed(rng), c1=c1, c3=c3, every=S)
        needed = episodes_until(played.regret, S, 0.1)
        points.append(quantile_interval(needed, 1 - DELTA, "episodes"))
        late = proportion_interval(int((needed == K).sum()), trials)
        comparisons.append(compare(f"runs still above ε after 600·S episodes, S = {S}", late, "<=", DELTA))
        if comparisons[-1].verdict == "refuted":  # such runs were cut short, and give no exponent
            return Findings(comparisons=comparisons, trials=trials * len(points))
    series = [
        Series.of("MVP", grid, points),
        Series("slope 1", grid, [points[0].estimate * S / grid[0] for S in grid], style="line"),
    ]
    return Findings(
        [fit_exponent("episodes in S", grid, points, 1, side="at most")],
        comparisons,
        [points[-1].scaled(1 / (2 * grid[-1]), f"episodes for each pair, S = {grid[-1]}")],
        [Plot("Episodes until the average regret stays below 0.1", "S", "90% quantile", series)],
        trials * len(grid),
        not_shown="A burn-in in A or H is not looked for. The 600 is an allowance from measurement. The "
        "published constants would need thousands of times as many episodes.",
    )
