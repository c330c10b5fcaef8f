"""A learner that chooses where to sample and when to stop, against the floor for all such learners."""

import dataclasses
import math
import operator
from collections.abc import Callable, Iterator

import numpy as np

from theorycheck.engine.claims import Run
from theorycheck.engine.rates import (
    Estimate,
    Findings,
    Plot,
    Series,
    compare,
    fit_exponent,
    mean_interval,
    proportion_interval,
)
from theorycheck.engine.seeds import seed_for
from theorycheck.instances.coins import Coins
from theorycheck.instances.floors import kl
from theorycheck.sweeps.summary import TARGET
from theorycheck.validation import Array

_EVIDENCE = 0.25  # nats in one batch of tosses: less would take longer to simulate, and more would overshoot


def sequential_test(coins: Coins, risk: float, trials: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """The tosses made, ``[trial]``, and whether some group was got wrong, ``[trial]``.

    The learner knows the two biases, which no real one does. In each group it tosses the coins that are at
    least half as likely to be the better one as the likeliest, until its guess errs with chance ``risk``.
    """
    lo, hi, arms, count = coins.lo, coins.hi, coins.arms, trials * coins.groups
    batch, heads_weigh, tails_weigh = math.ceil(_EVIDENCE / kl(lo, hi)), hi / lo, (1 - hi) / (1 - lo)
    # A lone coin gets a second hypothesis, "it is not the better one", which has no coin to toss.
    belief = np.ones((max(arms, 2), count))
    truth, undecided = rng.integers(len(belief), size=count), np.arange(count)
    tosses, wrong = np.zeros(count), np.zeros(count, bool)
    while len(undecided):
        arm, group = np.nonzero(belief[:arms] >= belief[:arms].max(axis=0) / 2)
        heads = rng.binomial(batch, np.where(arm == truth[undecided[group]], hi, lo))
        belief[arm, group] *= np.exp(heads * math.log(heads_weigh) + (batch - heads) * math.log(tails_weigh))
        tosses[undecided] += batch * np.bincount(group)
        belief /= belief.sum(axis=0)
        sure = belief.max(axis=0) >= 1 - risk
        wrong[undecided[sure]] = belief[:, sure].argmax(axis=0) != truth[undecided[sure]]
        belief, undecided = belief.compress(~sure, axis=1), undecided[~sure]
    return tosses.reshape(trials, -1).sum(axis=1), wrong.reshape(trials, -1).sum(axis=1) > 0


def adaptively(
    run: Run, coins: Coins, groups: str, counted: float = 1, risk: Callable[..., float] = operator.truediv
) -> Iterator[Findings]:
    """How the sequential test's samples grow with log(1/δ), with the groups, and with the arms of a group.

    ``groups`` is the symbol for their number. ``risk(δ, groups)`` is what each may err by, and ``counted`` is
    the share of its samples that the learner owns up to.
    """
    trials = 6000 if run.thorough else 1500

    def growth(
        name: str, x: list[float], tasks: list[tuple[Coins, float]], per_log: bool = False
    ) -> Findings:
        used, floors, comparisons, constants = [], [], [], []
        for task, delta in tasks:
            where = f"{groups} = {task.groups}, δ = {delta:g}" + (
                f", A = {task.arms}" if task.arms > 1 else ""
            )
            rng = np.random.default_rng(seed_for(run, where))
            tosses, wrong = sequential_test(task, risk(delta, task.groups), trials, rng)
            mean, floor = mean_interval(counted * tosses), task.adaptive_floor(delta)
            comparisons.append(compare(f"sequential samples against the floor, {where}", mean, ">=", floor))
            if delta >= TARGET:  # a smaller error is too rare to measure
                rate = proportion_interval(int(wrong.sum()), trials)
                comparisons.append(compare(f"sequential error, {where}", rate, "<=", delta))
            constants.append(mean.scaled(1 / floor, f"sequential samples ÷ the floor, {where}"))
            used.append(mean)
            floors.append(floor)
        fitted: list[Estimate] = used
        if per_log:
            fitted = [n.scaled(1 / math.log(t.groups / d)) for n, (t, d) in zip(used, tasks, strict=True)]
        series = [Series.of("sequential test", x, used), Series("adaptive floor", x, floors, style="bound")]
        return Findings(
            [fit_exponent(f"sequential samples{' ÷ logarithm' if per_log else ''} in {name}", x, fitted, 1)],
            comparisons,
            constants[-1:],
            [Plot("Sampling adaptively", name, "mean samples of all pairs", series)],
            trials * len(tasks),
        )

    one, deltas, sizes, arms = dataclasses.replace(coins, groups=1), [1e-3, 1e-12], [2, 16], [12, 72]
    yield growth("log(1/δ)", [-math.log(delta) for delta in deltas], [(one, delta) for delta in deltas])
    yield growth(
        groups, [*sizes], [(dataclasses.replace(one, groups=n), TARGET) for n in sizes], per_log=True
    )
    if coins.arms > 1:
        yield growth("A", [*arms], [(dataclasses.replace(one, arms=n), TARGET) for n in arms])
