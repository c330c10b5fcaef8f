"""What an experiment finds: exponents, comparisons with exact references, fitted constants and plots.

No finite run verifies a rate, so the best verdict here is "consistent". Every interval misses its target with
probability `LEVEL`. Those for proportions and bounded means are valid at any sample size; those for other
means, and for slopes, rest on a normal approximation that is widened for skew and heavy tails.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from theorycheck.errors import InputError
from theorycheck.validation import Array, as_array, as_count, as_real

LEVEL = 1e-9
"""The error probability of one interval: a false-alarm budget of 10⁻⁶, shared by at most 1,000 of them."""

_ROUNDING = 1e-9
_TINY, _HUGE = 1e-100, 1e100  # the ends of an interval that the data do not bound, on a logarithmic scale


@dataclass(frozen=True)
class Estimate:
    """A measured number and its interval. An exact number has ``low == estimate == high``."""

    name: str
    estimate: float
    low: float
    high: float

    def __post_init__(self) -> None:
        _make_floats(self, "estimate", "low", "high")
        if not self.low <= self.estimate <= self.high:
            raise InputError(f"{self.name}: {self.estimate} lies outside [{self.low}, {self.high}]")

    def scaled(self, factor: float, name: str | None = None) -> "Estimate":
        """The estimate of ``factor`` times this quantity."""
        low, high = sorted((factor * self.low, factor * self.high))
        return Estimate(name or self.name, factor * self.estimate, low, high)


@dataclass(frozen=True)
class Exponent(Estimate):
    """A fitted exponent against the ``theory``, which it should be "equal" to, "at most" or "at least".

    ``spacing`` is the distance to the nearest rival exponent: 1 for whole powers, ½ for half powers.
    """

    theory: float
    spacing: float = 1.0
    side: str = "equal"

    def __post_init__(self) -> None:
        super().__post_init__()
        _make_floats(self, "theory")
        vars(self)["spacing"] = as_real(self.spacing, "spacing", 0, open_lo=True)
        _check_choice(self.side, "side", ("equal", "at most", "at least"))

    @property
    def verdict(self) -> str:
        """Refuted if the interval misses theory ± spacing/2.

        Consistent if it lies inside that band, with the estimate inside the band's middle half.
        """
        below = math.inf if self.side == "at most" else self.spacing / 2
        above = math.inf if self.side == "at least" else self.spacing / 2
        estimate, low, high = (x - self.theory for x in (self.estimate, self.low, self.high))
        if high < -below or low > above:
            return "refuted"
        inside = -below <= low and high <= above and -below <= 2 * estimate <= above
        return "consistent" if inside else "inconclusive"


@dataclass(frozen=True)
class Comparison(Estimate):
    """An estimate against an exact floor (">="), ceiling ("<=") or value ("==")."""

    relation: str
    reference: float
    resolution: float | None = None
    """The largest violation that may go unseen. By default, half the size of the reference."""

    def __post_init__(self) -> None:
        super().__post_init__()
        _make_floats(self, "reference")
        _check_choice(self.relation, "relation", (">=", "<=", "=="))
        if self.resolution is not None:
            vars(self)["resolution"] = as_real(self.resolution, "resolution", 0)

    @property
    def verdict(self) -> str:
        """Refuted if the whole interval breaks the relation, inconclusive if it may hide a gross breach."""
        rounding = _ROUNDING * max(abs(self.reference), abs(self.estimate))
        signs = {">=": [-1], "<=": [1], "==": [-1, 1]}[self.relation]
        breaches = [sorted(sign * (end - self.reference) for end in (self.low, self.high)) for sign in signs]
        if any(least > rounding for least, _ in breaches):
            return "refuted"
        resolution = abs(self.reference) / 2 if self.resolution is None else self.resolution
        return "consistent" if all(most <= resolution + rounding for _, most in breaches) else "inconclusive"


@dataclass(frozen=True)
class Series:
    """One curve: measured "points" with optional intervals, an exact "line", or a "bound"."""

    label: str
    x: Sequence[float] | Array
    y: Sequence[float] | Array
    low: Sequence[float] | Array | None = None
    high: Sequence[float] | Array | None = None
    style: str = "points"

    def __post_init__(self) -> None:
        _check_choice(self.style, "style", ("points", "line", "bound"))
        if (self.low is None) != (self.high is None):
            raise InputError(f"{self.label}: give both low and high, or neither")
        shape = (len(self.x),)
        for name in ("x", "y") if self.low is None else ("x", "y", "low", "high"):
            vars(self)[name] = tuple(as_array(getattr(self, name), f"{self.label}: {name}", shape).tolist())

    @classmethod
    def of(cls, label: str, x: Sequence[float] | Array, points: Sequence[Estimate]) -> "Series":
        """Estimates as points with their intervals."""
        return cls(label, x, [p.estimate for p in points], [p.low for p in points], [p.high for p in points])


@dataclass(frozen=True)
class Plot:
    """The data of one figure. The report draws it."""

    title: str
    x_label: str
    y_label: str
    series: Sequence[Series]
    log_x: bool = True
    log_y: bool = True

    def __post_init__(self) -> None:
        vars(self)["series"] = tuple(self.series)


@dataclass(frozen=True)
class Findings:
    """What an experiment returns. The first two fields decide its verdict, and the rest are only shown.

    - ``exponents``: from `fit_exponent`.
    - ``comparisons``: from `compare`.
    - ``constants``: any other `Estimate` worth reporting.
    - ``plots``: each a `Plot` of some `Series`.
    - ``trials``: how many were run in all.
    - ``not_shown``: a sentence on what the experiment leaves untested.
    """

    exponents: Sequence[Exponent] = ()
    comparisons: Sequence[Comparison] = ()
    constants: Sequence[Estimate] = ()
    plots: Sequence[Plot] = ()
    trials: int = 0
    not_shown: str = ""

    def __post_init__(self) -> None:
        for name in ("exponents", "comparisons", "constants", "plots"):
            vars(self)[name] = tuple(getattr(self, name))
        vars(self)["trials"] = as_count(self.trials, "trials")

    @property
    def verdict(self) -> str:
        """The worst verdict of the exponents and comparisons. With none, nothing could have failed."""
        verdicts = {e.verdict for e in self.exponents} | {c.verdict for c in self.comparisons}
        if "refuted" in verdicts:
            return "refuted"
        return "consistent" if verdicts == {"consistent"} else "inconclusive"


@dataclass(frozen=True)
class Moments:
    """A sample's size, its mean, and the mean second, third and fourth powers of its deviations."""

    count: int
    mean: float
    second: float
    third: float
    fourth: float

    @classmethod
    def of(cls, x: Array) -> "Moments":
        """The moments of the samples ``x[trial]``."""
        second, third, fourth = (float(np.mean((x - x.mean()) ** k)) for k in (2, 3, 4))
        return cls(len(x), float(x.mean()), second, third, fourth)

    def interval(self, name: str = "mean", *, level: float = LEVEL) -> Estimate:
        """The interval of the mean. For rare events use `proportion_interval` or `bounded_interval`.

        Student's interval is too short for squared errors, whose sample variance is low when their mean is.
        So the degrees of freedom follow the kurtosis, and the long tail's side gets the Cornish–Fisher term.
        """
        from scipy.special import stdtrit

        n, mean = self.count, self.mean
        if self.second**2 == 0:
            return Estimate(name, mean, mean, mean)
        skew, kurtosis = self.third / self.second**1.5, self.fourth / self.second**2
        t = -stdtrit(2 * (n - 1) / (max(kurtosis, 3) - 1), level / 2)
        shift, error = skew * (2 * t**2 + 1) / (6 * math.sqrt(n)), math.sqrt(self.second / (n - 1))
        return Estimate(name, mean, mean - (t - min(shift, 0)) * error, mean + (t + max(shift, 0)) * error)


def pooled(parts: Iterable[Findings], not_shown: str) -> Findings:
    """The parts of one experiment together. Those after a refuted part cannot save it, and are not run."""
    done = []
    for part in parts:
        done.append(part)
        if part.verdict == "refuted":
            break
    return Findings(
        [exponent for part in done for exponent in part.exponents],
        [comparison for part in done for comparison in part.comparisons],
        [constant for part in done for constant in part.constants],
        [plot for part in done for plot in part.plots],
        sum(part.trials for part in done),
        not_shown,
    )


def compare(name: str, value: Estimate | float, relation: str, reference: float) -> Comparison:
    """A measurement held against an exact floor, ceiling or value.

    Args:
        name: What the report calls it.
        value: An `Estimate`, or an exact number.
        relation: ``">="``, ``"<="`` or ``"=="``, with ``value`` on its left.
        reference: The exact number on its right.
    """
    point = _as_estimate(value)
    return Comparison(name, point.estimate, point.low, point.high, relation, reference)


def mean_interval(samples: ArrayLike, name: str = "mean", *, level: float = LEVEL) -> Estimate:
    """The mean of independent samples, with the skew-corrected interval of `Moments.interval`.

    Args:
        samples: ``[trial]``, at least two.
        name: What the report calls it.
        level: The chance that the interval misses.
    """
    x = as_array(samples, "samples")
    if x.ndim != 1 or len(x) < 2:
        raise InputError(f"samples must be a list of at least two numbers, not an array of shape {x.shape}")
    return Moments.of(x).interval(name, level=level)


def normal_interval(mean: float, error: float, name: str = "mean", *, level: float = LEVEL) -> Estimate:
    """The interval of a mean with a known standard ``error`` and no skew."""
    from scipy.special import ndtri

    reach = -ndtri(level / 2) * as_real(error, "error", 0)
    return Estimate(name, mean, mean - reach, mean + reach)


def proportion_interval(count: int, trials: int, name: str = "rate", *, level: float = LEVEL) -> Estimate:
    """The chance of an event, with its Clopper–Pearson interval.

    Args:
        count: How often it was seen.
        trials: How many independent trials were run.
        name: What the report calls it.
        level: The chance that the interval misses.
    """
    from scipy.special import betainccinv, betaincinv

    count = as_count(count, "count")
    trials = as_count(trials, "trials", max(count, 1))
    low = betaincinv(count, trials - count + 1, level / 2) if count else 0.0
    high = betainccinv(count + 1, trials - count, level / 2) if count < trials else 1.0
    return Estimate(name, count / trials, low, high)


def bounded_interval(mean: float, trials: int, name: str = "mean", *, level: float = LEVEL) -> Estimate:
    """The mean of any law on [0, 1], with its Chernoff–Hoeffding interval.

    Args:
        mean: The average of the trials.
        trials: How many independent trials were run.
        name: What the report calls it.
        level: The chance that the interval misses.
    """
    from scipy.special import rel_entr

    mean, budget = as_real(mean, "mean", 0, 1), math.log(2 / level) / as_count(trials, "trials", 1)
    inside, outside = np.full(2, mean), np.array([0.0, 1.0])
    for _ in range(60):  # bisect kl(mean, ·) = budget on both sides, to the last bit
        middle = (inside + outside) / 2
        near = rel_entr(mean, middle) + rel_entr(1 - mean, 1 - middle) <= budget
        inside, outside = np.where(near, middle, inside), np.where(near, outside, middle)
    return Estimate(name, mean, *outside)


def quantile_interval(samples: ArrayLike, share: float, name: str = "quantile") -> Estimate:
    """A quantile, between two order statistics. That is valid for any law, and one outlier cannot widen it.

    Args:
        samples: ``[trial]``, independent. The median needs 31, and the 80% quantile 96.
        share: How much of the law lies below the quantile.
        name: What the report calls it.
    """
    from scipy.stats import binom

    x, share = as_array(samples, "samples"), as_real(share, "share", 0, 1)
    if x.ndim != 1:
        raise InputError(f"samples must be a list of numbers, not an array of shape {x.shape}")
    n, ranked = len(x), np.sort(x)
    low, high = int(binom.ppf(LEVEL / 2, n, share)) - 1, int(binom.isf(LEVEL / 2, n, share))
    if low < 0 or high >= n:
        raise InputError(f"{name}: {n} samples are too few to enclose the {share:g} quantile")
    return Estimate(name, ranked[int(n * share)], ranked[low], ranked[high])


def crossing(sizes: ArrayLike, points: Sequence[Any], target: float, name: str = "sample size") -> Estimate:
    """The size at which a falling curve reaches ``target``, interpolating linearly in the size's logarithm.

    The interval runs between the crossings of the points' lower and upper ends. Where the points do not
    bracket the target it is vast, so that whatever is fitted to it is inconclusive.

    Args:
        sizes: ``[i]``, positive and increasing.
        points: ``[i]``, the curve at each: an `Estimate`, an array of samples, or an exact number.
        target: The height to be reached.
        name: What the report calls it.
    """
    logs, (middle, lows, highs) = np.log(_grid(sizes, "sizes")), _columns(points, np.size(sizes))
    if (np.diff(logs) <= 0).any():
        raise InputError("sizes must increase")

    def after(i: int, curve: Array, before: float, beyond: float) -> float:
        """Where the curve falls through the target between points i − 1 and i."""
        if i in (0, len(curve)):
            return beyond if i else before
        return math.exp(np.interp(target, curve[[i, i - 1]], logs[[i, i - 1]]))

    def last_above(curve: Array) -> int:
        return int(np.flatnonzero(curve > target).max(initial=-1)) + 1

    first, last = math.exp(logs[0]), math.exp(logs[-1])
    return Estimate(
        name,
        after(last_above(middle), middle, first, last),
        after(last_above(lows), lows, _TINY, last),
        after(last_above(highs), highs, first, _HUGE),
    )


def fit_slope(x: ArrayLike, y: Any, name: str = "slope", *, errors: ArrayLike | None = None) -> Estimate:
    """The least-squares slope of log y against log x, from independent points.

    The points' own margins add in quadrature (Zou and Donner's method), so the interval covers sampling error
    only: the slope on a finite grid need not be the limiting exponent.

    Args:
        x: ``[i]``, two or more different positive numbers.
        y: ``[i]``, an independent measurement at each: an `Estimate`, an array of samples, or an exact
            number.
        name: What the report calls it.
        errors: ``[i]``, standard errors, where ``y`` holds means.
    """
    logs = np.log(_grid(x, "x"))
    if errors is not None:
        means = as_array(y, "y", logs.shape)
        y = list(map(normal_interval, means, as_array(errors, "errors", logs.shape)))
    columns = _columns(y, len(logs))
    if (columns[2] <= 0).any():
        raise InputError(f"{name}: y must be positive to have a logarithm, not {columns[0].tolist()}")
    weights = (logs - logs.mean()) / np.sum((logs - logs.mean()) ** 2)
    middle, *ends = np.log(np.maximum(columns, _TINY * columns[2]))
    moves = weights * (ends - middle)
    down, up = np.linalg.norm(moves.min(axis=0)), np.linalg.norm(moves.max(axis=0))
    slope = float(weights @ middle)
    return Estimate(name, slope, slope - float(down), slope + float(up))


def fit_exponent(
    name: str,
    x: ArrayLike,
    y: Any,
    theory: float,
    *,
    spacing: float = 1.0,
    side: str = "equal",
    errors: ArrayLike | None = None,
) -> Exponent:
    """The exponent p in y ∝ xᵖ, held against a theory.

    Args:
        name: What the report calls it, and a variant's ``theory`` too.
        x: ``[i]``, two or more different positive numbers.
        y: ``[i]``, an independent measurement at each: an `Estimate`, an array of samples, or an exact
            number.
        theory: The predicted p.
        spacing: The distance to the nearest rival exponent: 1 for whole powers, ½ for half powers.
        side: Whether p should be ``"equal"`` to the theory, ``"at most"`` or ``"at least"``.
        errors: ``[i]``, standard errors, where ``y`` holds means.
    """
    slope = fit_slope(x, y, name, errors=errors)
    return Exponent(name, slope.estimate, slope.low, slope.high, theory, spacing, side)


def _as_estimate(point: Any) -> Estimate:
    if isinstance(point, Estimate):
        return point
    return mean_interval(point) if np.ndim(point) else Estimate("exact", point, point, point)


def _columns(points: Sequence[Any], count: int) -> Array:
    """The points' estimates, lower ends and upper ends, as three rows."""
    if len(points) != count:
        raise InputError(f"expected {count} points, one for each grid value, not {len(points)}")
    return np.array([(p.estimate, p.low, p.high) for p in map(_as_estimate, points)]).T


def _grid(x: ArrayLike, name: str) -> Array:
    grid = as_array(x, name)
    if grid.ndim != 1 or len(set(grid)) < 2 or grid.min() <= 0:
        raise InputError(f"{name} must list at least two different positive numbers, not {grid.tolist()}")
    return grid


def _make_floats(record: Estimate, *names: str) -> None:
    for name in names:
        vars(record)[name] = as_real(getattr(record, name), f"{record.name}: {name}")


def _check_choice(value: str, name: str, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
