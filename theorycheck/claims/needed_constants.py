"""How much of the safe bonus, and of the published penalty, is needed.

With those constants no sampled run of `online.optimism` or `offline.pessimism` ever fails. On two states the
chance of failure is an exact sum, so the constant can be lowered until it matters, and real runs held to it.
"""

import functools
import math
from collections.abc import Callable

import numpy as np

from theorycheck.algorithms.offline import offline_dataset, vi_lcb
from theorycheck.algorithms.online import ucb_vi
from theorycheck.algorithms.optimism import safe_alpha
from theorycheck.claims.offline.pessimism import falling_state
from theorycheck.claims.online.optimism import coin
from theorycheck.engine.claims import Run, Variant, experiment
from theorycheck.engine.rates import Estimate, Findings, Plot, Series, compare, proportion_interval
from theorycheck.engine.seeds import seed_for

RISK = 0.1
EPISODES, SAMPLES, GAMMA = 200, 10**6, 0.9


def _margin(
    run: Run, what: str, exact: Callable[[float], float], failures: Callable[..., int], claimed: float
) -> Findings:
    """``exact(share)`` is the chance of failure, and ``failures(share, trials, seed)`` counts real ones."""
    shares, low, high = [1.0], 1 / 64, 1.0
    while high > 1.02 * low:
        shares.append(share := math.sqrt(low * high))
        low, high = (share, high) if exact(share) > RISK else (low, share)
    small, trials = low / 1.5, 30_000 if run.thorough else 3000
    seen = proportion_interval(failures(small, trials, seed_for(run, what)), trials)
    shares = sorted([*shares, small])
    series = [
        Series("exact", shares, [exact(x) for x in shares], style="line"),
        Series.of("real runs", [small], [seen]),
        Series("allowed", [shares[0], 1], [RISK, RISK], style="bound"),
    ]
    return Findings(
        comparisons=[
            compare(f"exact chance of failure with {claimed:.0%} of the {what}", exact(claimed), "<=", RISK),
            compare(f"failures with {small:.1%} of the {what}", seen, "==", exact(small)),
        ],
        constants=[Estimate(f"the least share of the {what} that suffices", high, low, high)],
        plots=[Plot(f"A smaller {what}", f"share of the {what}", "chance of failure", series, log_y=False)],
        trials=trials,
        not_shown=f"This is one model and one sample size. The share of the {what} that suffices here is no "
        "guarantee for any other.",
    )


def _alpha(share: float) -> float:
    return share**2 * safe_alpha(2, 1, 2, EPISODES, RISK)


@functools.cache
def _ever_below(share: float) -> float:
    """The chance that V̂₀ < ½ in some episode on `coin` with p = ½.

    ``alive[a, c]`` is the chance of no failure yet, with a episodes that left the start on their first move
    and c that left it on their second.
    """
    root, alive, failed = math.sqrt(_alpha(share)), np.ones((1, 1)), 0.0
    for k in range(1, EPISODES):
        before, alive = alive, np.zeros((k + 1, k + 1))
        alive[:-1, :-1] += before / 4
        alive[:-1, 1:] += before / 4
        alive[1:, :-1] += before / 2
        a, c = np.ogrid[: k + 1, : k + 1]
        bonus, left = 2 * root / np.sqrt(2 * k - a), (a + c) / (2 * k - a)
        paying = np.where(a > 0, 1 + 2 * root / np.sqrt(np.maximum(a, 1)), 2 * max(1, root))
        below = 2 * bonus + left * (paying - bonus) < 1 / 2
        failed, alive[below] = failed + alive[below].sum(), 0
    return failed


@experiment(
    "online.optimism-margin",
    source="Lecture, optimism lemma; the model and the exact law are ours",
    assumptions=[r"$\alpha = \frac{1}{2} \log(SAH^2K/\delta)$, with $K = 200$ and $\delta = 0.1$"],
    variants=[
        Variant("a tenth of the bonus suffices", claimed=0.1),
        Variant("a learner whose bonus is half as large again", slip=1.5),
    ],
)
def optimism_margin(run: Run, claimed: float = 1, slip: float = 1) -> Findings:
    r"""UCB-VI loses optimism as often as the exact law says

    Let $H = 2$, and the start move to a paying state with probability one half. The chance that
    $\hat V < V^*$ in some episode is an exact sum, and is at most $\delta$. With a share of the bonus so
    small that failures are common, real runs of UCB-VI fail at the exact rate.
    """

    def failures(share: float, trials: int, seed: int) -> int:
        played = ucb_vi(
            coin(0.5), episodes=EPISODES, trials=trials, seed=seed, alpha=_alpha(slip * share), every=EPISODES
        )
        return int((played.margin < 0).sum())

    return _margin(run, "bonus", _ever_below, failures, claimed)


@functools.cache
def _above(share: float) -> float:
    """The chance that Q̂*_pe > V at the paying state. By monotonicity, it is that one backup raises V."""
    from scipy.stats import binom

    h, p = 1 / (1 - GAMMA), falling_state(GAMMA).P[0, 0, 0]
    V, k = 1 / (1 - GAMMA * p), 144 * share**2 * math.log(SAMPLES * h / (RISK / 2)) / SAMPLES
    stayed = np.arange(math.floor(p * SAMPLES), SAMPLES + 1) / SAMPLES
    penalty = np.maximum(np.sqrt(k * stayed * (1 - stayed)) * V, 2 * k * h) + 5 / SAMPLES
    return float(binom.sf(SAMPLES - np.count_nonzero(1 + GAMMA * stayed * V - penalty > V), SAMPLES, p))


@experiment(
    "offline.pessimism-margin",
    source="Tutorial, §5.3, implicit in Theorem 5.4; the model and the exact law are ours",
    assumptions=[r"$c_b = 144$, $\gamma = 0.9$, $N = 10^6$ and $\delta = 0.05$"],
    variants=[
        Variant("a fiftieth of the penalty suffices", claimed=0.02),
        Variant("a learner whose penalty is half as large again", slip=1.5),
    ],
)
def pessimism_margin(run: Run, claimed: float = 1, slip: float = 1) -> Findings:
    r"""VI-LCB overestimates as often as the exact law says

    Let one state pay 1 until it falls into a sink. The chance that $\hat Q > Q^*$ there is a binomial tail,
    and is at most $2\delta$. With $c_b = 144 x^2$, for a share $x$ of the penalty so small that failures are
    common, real runs of VI-LCB fail at the exact rate.
    """
    mdp = falling_state(GAMMA)

    def failures(share: float, trials: int, seed: int) -> int:
        counts = offline_dataset(mdp, [[1], [0]], SAMPLES, trials=trials, seed=seed)
        Q = vi_lcb(counts, mdp.r, GAMMA, delta=RISK / 2, c_b=144 * (slip * share) ** 2).Q
        return int((Q[:, 0, 0] > 1 / (1 - GAMMA * mdp.P[0, 0, 0])).sum())

    return _margin(run, "penalty", _above, failures, claimed)
