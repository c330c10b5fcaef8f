"""The sample complexity of VI-LCB: its exponents at small ε, and the absence of a burn-in at large ε."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np

from theorycheck.algorithms.offline import offline_dataset, vi_lcb
from theorycheck.claims.offline.setting import Task, close_call, lucky_actions, rare_optimum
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
from theorycheck.notation import Formula
from theorycheck.validation import Array

DELTA = 0.1
C1 = 50
_OUR_C1 = f"The tutorial gives no $c_1$. The {C1} that is tested is an allowance from measurement."
_ASSUMED = [r"$\gamma \ge 1/2$", r"$\tau = \lceil h \log(Nh) \rceil$", r"$c_b = 144$ and $\delta = 0.1$"]
_SMALL_EPSILON = {"S": 2, "C*": 4, "h": 4, "1/ε": 10**4}
_SWEEPS = {"S": ((3, 18), 1), "C*": ((4, 400), 1), "h": ((8, 80), 3), "1/ε": ((10**4, 10**6), 2)}
_AROUND = np.geomspace(0.0008, 0.02, 5)  # multiples of S·C*·h³/ε² that enclose the N which is needed
_Sweeps = Mapping[str, tuple[Sequence[int], int]]
_Failures = Callable[[Task, float, int], Estimate]


def _vi_lcb(counts: Array, mdp: MDP, c_b: float = 144) -> Array:
    return vi_lcb(counts, mdp.r, mdp.gamma, delta=DELTA, c_b=c_b).policy


def _commonest_action(counts: Array, mdp: MDP) -> Array:
    return counts.sum(axis=-1).argmax(axis=-1)


def _without_noise(counts: Array, mdp: MDP) -> Array:
    return _vi_lcb(np.rint(counts.sum(axis=-1, keepdims=True) * mdp.P), mdp)


def _after_a_burn_in(counts: Array, mdp: MDP) -> Array:
    """VI-LCB that distrusts a pair until it has c_b·h²·log N samples for each next state."""
    rare = counts.sum(axis=-1, keepdims=True) < 144 * mdp.h**2 * mdp.S * math.log(counts[0].sum())
    rare[:, -1] = False  # the sink's data change nothing, and leave the dataset not empty
    return _vi_lcb(np.where(rare, 0, counts), mdp)


def _failures(learn: Formula, rng: np.random.Generator, task: Task, N: float, trials: int) -> Estimate:
    """How often the learner's policy loses more than ε, on datasets of size N."""
    counts = offline_dataset(task.mdp, task.behaviour, math.ceil(N), trials=trials, seed=next_seed(rng))
    states = np.arange(len(task.losses))
    loss = task.losses[states, learn(counts, task.mdp)[:, states]].mean(axis=1)
    return proportion_interval(int((loss > task.epsilon).sum()), trials)


def _logarithm(task: Task, N: float) -> float:
    return math.log(N * task.mdp.S * task.mdp.h / DELTA)


def _promised(task: Task) -> float:
    """The N of (55), which has N on both sides. The iteration gains a digit at each turn."""
    N = unit = C1 * task.scale
    for _ in range(10):
        N = unit * _logarithm(task, N)
    return N


def _needed(failures: _Failures, task: Task, sizes: Array, trials: int) -> Estimate:
    """The N at which the learner fails with probability 2δ."""
    return crossing(sizes, [failures(task, N, trials) for N in sizes], 2 * DELTA)


def _plot(name: str, grid: Sequence[int], sizes: Sequence[Estimate], theory: int, y_label: str) -> Plot:
    line = sizes[0].estimate * np.divide(grid, grid[0]) ** theory
    series = [Series.of("VI-LCB", grid, sizes), Series(f"slope {theory}", grid, line, style="line")]
    return Plot(f"Samples needed against {name}", name, y_label, series)


@experiment(
    "offline.vi-lcb-rate",
    source="Tutorial, Theorem 5.4, (56)",
    assumptions=_ASSUMED,
    remark=_OUR_C1,
    variants=[
        Variant("no penalty", learn=partial(_vi_lcb, c_b=0), sweeps={}),
        Variant("the transitions ignored: take the commonest action", learn=_commonest_action, sweeps={}),
        Variant("expected counts in place of a sample", learn=_without_noise, sweeps={}),
        Variant("h² in place of h³", theory={"N against h": 2}),
        Variant("1/ε in place of 1/ε²", theory={"N against 1/ε": 1}),
    ],
)
def vi_lcb_rate(run: Run, learn: Formula = _vi_lcb, sweeps: _Sweeps = _SWEEPS) -> Findings:
    r"""VI-LCB needs about S·C*/((1−γ)³ε²) samples

    Let $h = 1/(1-\gamma)$. If $N \ge c_1 S C^* h^3 \log(NSh/\delta) / \varepsilon^2$, then with probability
    at least $1 - 2\delta$ the policy of VI-LCB obeys $V^*(\rho) - V^{\hat\pi}(\rho) \le \varepsilon$. This is
    tested with $c_1 = 50$ where the best action is rarely sampled, and where bad ones are. The exponents are
    those of the $N$ at which it fails with probability $2\delta$ between two equally sampled actions. There
    the penalties cancel, and it is the noise in the data that takes so many samples to overcome.
    """
    failures, trials = (
        partial(_failures, learn, np.random.default_rng(run.seed)),
        10_000 if run.thorough else 2000,
    )
    exponents, plots = [], []
    for name, (grid, theory) in sweeps.items():
        sizes = []
        for x in grid:
            S, C, h, accuracy = {**_SMALL_EPSILON, name: x}.values()
            task = close_call(S, C, h, 1 / accuracy)
            sizes.append(_needed(failures, task, task.scale * _AROUND, trials))
        exponents.append(fit_exponent(f"N against {name}", grid, sizes, theory))
        plots.append(_plot(name, grid, sizes, theory, "N"))

    close, rare = close_call(2, 4, 4, 1e-4), rare_optimum(2, 32, 5, 0.01)
    lucky = lucky_actions(1 / _promised(lucky_actions(0)))
    promised = {"the best action is rare": rare, "29 bad actions have about one sample each": lucky}
    comparisons = [
        compare(
            f"failure rate at the N of (55), where {where}",
            failures(task, _promised(task), trials),
            "<=",
            2 * DELTA,
        )
        for where, task in promised.items()
    ]
    few = failures(close, 0.0001 * close.scale, trials)
    return Findings(
        exponents,
        [
            *comparisons,
            compare("failure rate with too few samples, where the noise decides", few, ">=", 2 * DELTA),
        ],
        plots=plots,
        trials=trials * (3 + len(_AROUND) * sum(len(grid) for grid, _ in sweeps.values())),
        not_shown="The theorem covers every MDP, and these are three families. The logarithm is not "
        "measured, nor the dependence on δ. The clipped coefficient is not told apart from C*. For ε of the "
        "order of h, see offline.vi-lcb-no-burn-in.",
    )


@experiment(
    "offline.vi-lcb-no-burn-in",
    source="Tutorial, Theorem 5.4, and the implications after Theorem 5.5",
    assumptions=_ASSUMED,
    remark=_OUR_C1,
    variants=[
        Variant("a burn-in: a pair is ignored until its samples grow with S·h²", learn=_after_a_burn_in),
        Variant("the transitions ignored: take the commonest action", learn=_commonest_action),
    ],
)
def vi_lcb_no_burn_in(run: Run, learn: Formula = _vi_lcb) -> Findings:
    r"""VI-LCB has no burn-in: the same bound serves when ε is of the order of h

    At $\varepsilon = h/8$, the bound (55) is a multiple of $S C^* h$, up to its logarithm. A burn-in, such as
    a term in $S^2$ or $h^2$, would exceed it. Where the best action is rarely sampled, the $N$ at which
    VI-LCB fails with probability $2\delta$, over that logarithm, grows no faster than $S$ or $h$, and stays
    below (55) with $c_1 = 50$.
    """
    failures, trials = (
        partial(_failures, learn, np.random.default_rng(run.seed)),
        1000 if run.thorough else 110,
    )
    sweeps = {"S": {S: rare_optimum(S, 32, 4, 4 / 8) for S in (4, 32)}}
    sweeps["h"] = {h: rare_optimum(2, 32, h, h / 8) for h in (4, 64)}
    exponents, comparisons, constants, plots = [], [], [], []
    for name, tasks in sweeps.items():
        sizes = []
        for x, task in tasks.items():
            N = _promised(task)
            where = f"{name} = {x}"
            comparisons.append(
                compare(f"failure rate at the N of (55), {where}", failures(task, N, trials), "<=", 2 * DELTA)
            )
            needed = _needed(failures, task, N * np.geomspace(1 / 8, 1, 6), trials)
            sizes.append(needed.scaled(1 / _logarithm(task, needed.estimate)))
            constants.append(sizes[-1].scaled(1 / task.scale, f"the c₁ needed at {where}"))
        exponents.append(fit_exponent(f"N against {name}", list(tasks), sizes, 1, side="at most"))
        plots.append(_plot(name, list(tasks), sizes, 1, "N / log(NSh/δ)"))
    return Findings(
        exponents,
        comparisons,
        constants,
        plots,
        trials * 7 * 4,
        not_shown="This is one family. At such ε the penalty decides the policy, and not the noise: what is "
        "measured is that neither of its terms, nor its cap, asks for more samples than (55) grants.",
    )
