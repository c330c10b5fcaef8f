"""Sweeps as parts of an experiment, sized for a run."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

from theorycheck.engine.claims import Run
from theorycheck.engine.rates import Estimate, Findings, Moments, fit_exponent
from theorycheck.engine.seeds import seed_for
from theorycheck.instances.coins import Coins
from theorycheck.instances.family import CoinFamily, DecisionFamily
from theorycheck.instances.floors import samples_needed
from theorycheck.sweeps.learners import Hard, Learner
from theorycheck.sweeps.named import NAMED
from theorycheck.sweeps.run import changed, sweep
from theorycheck.sweeps.summary import SYMBOLS, TARGET, Curve, natural_budget, summarise


def scaling(run: Run, name: str, suffix: str = "", trials: int = 2000) -> Findings:
    """A named sweep, on every other grid point unless the run is thorough. ``suffix`` ends each name."""
    named = NAMED[name]
    values = named.values if run.thorough else named.values[::2]
    found = sweep(
        name,
        over={named.parameter: values},
        theory=named.theory,
        trials=trials * (5 if run.thorough else 1),
        seed=seed_for(run, name),
    ).findings
    exponents, where = list(found.exponents), f" (the sweep {name})"
    if isinstance(named.family, CoinFamily) and named.theory is not None:
        floors = [changed(named.family, {named.parameter: x}).coins.adaptive_floor(TARGET) for x in values]
        symbol = SYMBOLS.get(named.parameter, named.parameter)
        exponents.append(fit_exponent(f"adaptive floor in {symbol}", values, floors, named.theory))
    return dataclasses.replace(
        found,
        exponents=[dataclasses.replace(e, name=e.name + suffix) for e in exponents],
        comparisons=[dataclasses.replace(c, name=c.name + where) for c in found.comparisons],
        plots=[dataclasses.replace(found.plots[-1], title=found.plots[-1].title + suffix)],
    )


def curve(
    run: Run,
    family: Hard,
    learner: str,
    where: str,
    rungs: Sequence[float] = (0.25, 1, 4),
    draws: float = 1,
    **options: Any,
) -> Findings:
    """One learner's error against the floor, at multiples of the budget where the floor is ⅛.

    The learner reads ``draws`` times its budget, which is 1 unless a variant breaks it.
    """
    natural, trials = natural_budget(family), 5000 if run.thorough else 1000
    budgets = [round(m * natural) for m in rungs]
    player, moments = Learner(learner, options), []
    for n in budgets:
        seed = seed_for(run, f"{learner}, {where}, {n}")
        moments.append(Moments.of(player.outcomes(family, round(draws * n), trials, seed)))
    found = summarise([Curve(family, 1, budgets, moments)], "", learner, None)
    return dataclasses.replace(
        found,
        comparisons=[dataclasses.replace(c, name=f"{c.name} ({where})") for c in found.comparisons],
        plots=[dataclasses.replace(plot, title=f"{plot.title}, {where}") for plot in found.plots],
    )


def attained(findings: Findings) -> Findings:
    """The findings of a learner that is the best rule, whose error must equal the floor."""
    equal = [dataclasses.replace(c, relation="==") for c in findings.comparisons]
    return dataclasses.replace(findings, comparisons=equal)


def logarithm(coins: Coins, groups: str) -> Findings:
    """The exact floor's samples of each pair against log(groups/δ), as δ falls and as the groups grow."""
    deltas, sizes = (1e-3, 1e-12), (10**3, 10**9)
    by_delta = [samples_needed(coins.floor, delta) for delta in deltas]
    by_size = [samples_needed(dataclasses.replace(coins, groups=n).floor, TARGET) for n in sizes]
    return Findings(
        [
            fit_exponent("exact floor in log(1/δ)", [-math.log(delta) for delta in deltas], by_delta, 1),
            fit_exponent(
                f"exact floor in log({groups}/δ)", [math.log(n / TARGET) for n in sizes], by_size, 1
            ),
        ]
    )


def sample_constant(name: str, family: DecisionFamily, unit: float) -> Findings:
    """The budget at which the exact floor is ⅛, times ``unit``."""
    n = natural_budget(family)
    return Findings(constants=[Estimate(name, n, n, n).scaled(unit)])
