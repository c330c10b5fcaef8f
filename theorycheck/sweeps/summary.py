"""From a sweep's moments to its table and its findings."""

import functools
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from theorycheck.engine import rates
from theorycheck.engine.rates import Comparison, Estimate, Exponent, Findings, Moments, Plot, Series
from theorycheck.instances.episodic import EpisodicFamily, EpisodicTree
from theorycheck.instances.family import DecisionFamily, Family
from theorycheck.instances.offline import OfflinePair
from theorycheck.sweeps.learners import Hard

TARGET = 1 / 8
"""The error at which sample sizes are read off."""

SYMBOLS = {"epsilon": "ε", "sigma": "σ", "gamma": "γ", "lam": "λ"}


@functools.lru_cache(maxsize=256)
def natural_budget(family: Hard) -> int:
    """Where the floor is ⅛; the episodes for which a tree's ε is hardest; HA on the chain; or else 8h²."""
    if isinstance(family, DecisionFamily):
        return max(1, family.samples_needed(TARGET))
    if isinstance(family, EpisodicTree):
        return math.ceil(family.M / (8 * family.epsilon**2))
    return family.H * family.A if isinstance(family, EpisodicFamily) else round(8 * family.h**2)


@dataclass(frozen=True)
class Curve:
    """A learner's outcomes at rising ``budgets``, on the family whose swept parameter has this ``value``."""

    family: Hard
    value: float
    budgets: Sequence[int]
    moments: Sequence[Moments]

    @functools.cached_property
    def largest(self) -> list[float]:
        """What an outcome of 1 stands for: on an episodic family, the regret of missing every episode."""
        return [n * self.family.gap if isinstance(self.family, EpisodicFamily) else 1 for n in self.budgets]

    @functools.cached_property
    def points(self) -> list[Estimate]:
        """The mean error, regret or squared error at each budget."""
        if not isinstance(self.family, Family):
            return [m.interval() for m in self.moments]
        return [_share(m.mean, m.count).scaled(x) for m, x in zip(self.moments, self.largest, strict=True)]

    @functools.cached_property
    def exact(self) -> list[float]:
        """The floor at each budget or, on a family with none, the plug-in estimate's mean squared error."""
        reference = self.family.floor if isinstance(self.family, Family) else self.family.plug_in_mse
        return [reference(n) for n in self.budgets]

    def rows(self, parameter: str) -> list[dict[str, float]]:
        """One row of the table for each budget."""
        lead = {parameter: self.value} if parameter else {}
        exact = "floor" if isinstance(self.family, Family) else "plug_in"
        return [
            {
                **lead,
                "budget": n,
                "trials": m.count,
                "estimate": p.estimate,
                "low": p.low,
                "high": p.high,
                exact: x,
            }
            for n, m, p, x in zip(self.budgets, self.moments, self.points, self.exact, strict=True)
        ]


def summarise(curves: Sequence[Curve], parameter: str, learner: str, theory: float | None) -> Findings:
    """The curves against their floors and, over a parameter, how the learner and the floor scale."""
    family, symbol = curves[0].family, SYMBOLS.get(parameter, parameter)
    budget, outcome, exact = _labels(family)
    series = []
    for curve in curves:
        where = f", {symbol} = {curve.value:g}" if parameter else ""
        series.append(Series.of(learner + where, curve.budgets, curve.points))
        series.append(Series(exact + where, curve.budgets, curve.exact, style="bound"))
    title = f"{learner} on the {_in_words(family)} family"
    plots = [Plot(title, budget, outcome, series, log_y=not isinstance(family, Family))]
    comparisons = _against_floors(curves, learner) if isinstance(family, Family) else []
    trials = sum(m.count for curve in curves for m in curve.moments)
    if not parameter:
        return Findings((), comparisons, (), plots, trials)
    x, (measure, found, reference) = [curve.value for curve in curves], _scaling(curves)
    name, floor = f"{learner} in {symbol}", f"{exact} in {symbol}"
    series = [Series(exact, x, reference, style="bound")]
    slopes = [rates.fit_slope(x, reference, floor)] if min(reference) > 0 else []
    if fitted := len(found) == len(x) and all(point.estimate > 0 for point in found):
        series.insert(0, Series.of(learner, x, found))
        slopes.insert(0, rates.fit_slope(x, found, name))
    elif theory is not None:
        slopes.insert(0, Estimate(f"{name} (not measured)", 0, -1e3, 1e3))
    plots.append(Plot(f"{title}: scaling in {symbol}", symbol, measure, series))
    unread = "" if fitted else "No slope was fitted: an error is 0, or does not cross ⅛ within the budgets."
    if theory is None:
        return Findings((), comparisons, slopes, plots, trials, unread)
    judged = 2 if isinstance(family, DecisionFamily) else 1  # only an exact floor shares the theory
    exponents = [Exponent(**vars(slope), theory=theory) for slope in slopes[:judged]]
    return Findings(exponents, comparisons, slopes[judged:], plots, trials, unread)


def _in_words(family: Hard) -> str:
    """The family's name for a reader: HiddenAction is "hidden-action", and QEstimation "Q-estimation"."""
    words = re.findall("[A-Z][^A-Z]*", type(family).__name__)
    return "-".join(word if len(word) == 1 else word.lower() for word in words)


def _labels(family: Hard) -> tuple[str, str, str]:
    """The names of the budget, of the mean outcome, and of the exact curve."""
    if isinstance(family, EpisodicFamily):
        return "episodes", "regret", "floor"
    if isinstance(family, OfflinePair):
        return "transitions in the dataset", "error probability", "exact floor"
    if isinstance(family, DecisionFamily):
        return "samples of each pair", "error probability", "exact floor"
    return "samples of each pair", "mean squared error", "exact plug-in error"


def _share(mean: float, trials: int) -> Estimate:
    return rates.bounded_interval(min(max(mean, 0.0), 1.0), trials)


def _bracketed(curve: Curve) -> bool:
    decides = isinstance(curve.family, DecisionFamily)
    return not decides or curve.points[0].estimate > TARGET >= curve.points[-1].estimate


def _scaling(curves: Sequence[Curve]) -> tuple[str, list[Estimate], list[float]]:
    """The number whose growth a sweep measures: its name, the learner's values and the exact ones."""
    if isinstance(curves[0].family, DecisionFamily):
        found = [rates.crossing(c.budgets, c.points, TARGET) for c in curves if _bracketed(c)]
        return "samples for error ⅛", found, [natural_budget(c.family) for c in curves]
    if isinstance(curves[0].family, EpisodicFamily):
        return "final regret", [c.points[-1] for c in curves], [c.exact[-1] for c in curves]
    found = [c.points[-1].scaled(c.budgets[-1]) for c in curves]
    return "T·MSE", found, [c.exact[-1] * c.budgets[-1] for c in curves]


def _against_floors(curves: Sequence[Curve], learner: str) -> list[Comparison]:
    """All trials pooled against the mean floor, and then any one point that falls below its own."""
    moments = [m for curve in curves for m in curve.moments]
    floor = np.mean(
        [x / most for curve in curves for x, most in zip(curve.exact, curve.largest, strict=True)]
    )
    pooled = _share(float(np.mean([m.mean for m in moments])), sum(m.count for m in moments))
    outcome = "share of episodes missed" if isinstance(curves[0].family, EpisodicFamily) else "error"
    singles = [
        rates.compare(f"{learner} against the floor, at a budget of {n:,}", point, ">=", exact)
        for curve in curves
        for n, point, exact in zip(curve.budgets, curve.points, curve.exact, strict=True)
    ]
    overall = rates.compare(f"{learner}: mean {outcome} against the floor", pooled, ">=", float(floor))
    return [overall, *(single for single in singles if single.verdict == "refuted")]
