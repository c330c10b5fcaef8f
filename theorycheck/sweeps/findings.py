"""Sweeps as parts of an experiment: sized for a run, with their findings pooled."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any

from theorycheck.engine.claims import Run
from theorycheck.engine.rates import Estimate, Exponent, Findings, fit_exponent
from theorycheck.engine.seeds import seed_for
from theorycheck.instances.family import DecisionFamily
from theorycheck.sweeps.learners import Hard
from theorycheck.sweeps.named import NAMED
from theorycheck.sweeps.run import sweep
from theorycheck.sweeps.summary import natural_budget

FIXED_SAMPLES = "The floors are for learners that sample every pair equally often, not for adaptive ones."


@functools.lru_cache(maxsize=64)  # a broken variant judges the same measurements
def scaling(run: Run, name: str, suffix: str = "", trials: int = 2000) -> Findings:
    """A named sweep, on every other grid point unless the run is thorough. ``suffix`` ends each name."""
    named = NAMED[name]
    found = sweep(
        name,
        over={named.parameter: named.values if run.thorough else named.values[::2]},
        theory=named.theory,
        trials=trials * (5 if run.thorough else 1),
        seed=seed_for(run, name),
    ).findings
    where = f" (the sweep {name})"
    return dataclasses.replace(
        found,
        exponents=[dataclasses.replace(e, name=e.name + suffix) for e in found.exponents],
        comparisons=[dataclasses.replace(c, name=c.name + where) for c in found.comparisons],
        plots=[dataclasses.replace(found.plots[-1], title=found.plots[-1].title + suffix)],
    )


@functools.lru_cache(maxsize=64)
def curve(
    run: Run, family: Hard, learner: str, where: str, rungs: Sequence[float], **options: Any
) -> Findings:
    """One learner's error against the floor, at multiples of the budget where the floor is ⅛."""
    budgets = [round(m * natural_budget(family)) for m in rungs]
    trials, seed = 5000 if run.thorough else 1000, seed_for(run, learner + where)
    found = sweep(family, learner, budgets=budgets, options=options, trials=trials, seed=seed).findings
    return dataclasses.replace(
        found,
        comparisons=[dataclasses.replace(c, name=f"{c.name} ({where})") for c in found.comparisons],
        plots=[dataclasses.replace(plot, title=f"{plot.title}, {where}") for plot in found.plots],
    )


def attained(findings: Findings) -> Findings:
    """The findings of a learner that is the best rule, whose error must equal the floor."""
    equal = [dataclasses.replace(c, relation="==") for c in findings.comparisons]
    return dataclasses.replace(findings, comparisons=equal)


def total_samples(name: str, sizes: Sequence[int], family: Callable[[int], DecisionFamily]) -> Exponent:
    """The exponent, 1 up to a logarithm, of the exact floor's samples of all pairs in their number."""
    return fit_exponent(name, sizes, [size * natural_budget(family(size)) for size in sizes], 1)


def sample_constant(name: str, family: DecisionFamily, unit: float) -> Estimate:
    """The budget at which the exact floor is ⅛, times ``unit``."""
    n = natural_budget(family)
    return Estimate(name, n, n, n).scaled(unit)


def pooled(*parts: Findings, floor: float, not_shown: str) -> Findings:
    """All the parts together. The parts' exact floors are multiplied by ``floor``, which a variant raises."""
    return Findings(
        [e for part in parts for e in part.exponents],
        [
            dataclasses.replace(c, reference=floor * c.reference) if "the floor" in c.name else c
            for part in parts
            for c in part.comparisons
        ],
        [c for part in parts for c in part.constants],
        [plot for part in parts for plot in part.plots],
        sum(part.trials for part in parts),
        not_shown,
    )
