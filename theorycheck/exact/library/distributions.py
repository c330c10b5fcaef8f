"""The distributions of ``scipy.stats``: their arguments, broadcasting, shift, scale and support."""

import inspect
import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any

from theorycheck.exact.functions import isinf, isnan, log
from theorycheck.exact.library import laws
from theorycheck.exact.library.entries import entrywise, finite, only, root, whole
from theorycheck.exact.number import Exact


class _Placed:
    """One law with its shift and scale."""

    def __init__(self, law: laws.Law, loc: Exact, scale: Exact) -> None:
        only(law.valid and scale > 0, "a distribution with invalid parameters")
        self.law, self.loc, self.scale = law, loc, scale
        self.low, self.high = law.support
        self.discrete = isinstance(law, laws.Discrete)
        if self.discrete:
            whole(loc)

    def _standard(self, x: Exact) -> Exact:
        only(not isnan(x), "a distribution at NaN")
        return (x - self.loc) / self.scale

    def density(self, x: Exact) -> Any:
        x = self._standard(x)
        only(not isinf(x), "a density at infinity")
        if x < self.low or x > self.high or (self.discrete and x != math.floor(x)):
            return 0
        return self.law.density(x) / self.scale

    def _tail(self, x: Exact, formula: Callable[[Exact], Any], below: int) -> Any:
        x = self._standard(x)
        if x >= self.high:
            return 1 - below
        if x < self.low or (x == self.low and not self.discrete):
            return below
        if isinstance(self.law, laws.Hypergeometric):
            whole(x)  # between integers, SciPy's is not the step function
        return formula(Exact(math.floor(x)) if self.discrete else x)

    def cdf(self, x: Exact) -> Any:
        return self._tail(x, self.law.cdf, below=0)

    def sf(self, x: Exact) -> Any:
        return self._tail(x, self.law.sf, below=1)

    def ppf(self, q: Exact) -> Any:
        only(0 <= q <= 1, "a quantile outside [0, 1]")
        if q == 0:
            x = self.low - 1 if self.discrete else self.low
        else:
            x = self.high if q == 1 else self.law.ppf(q)
        return self.loc + self.scale * x


class Frozen:
    """A distribution with its parameters given."""

    def __init__(self, law: Callable[..., laws.Law], *parameters: Any) -> None:
        self._law, self._parameters = law, [finite(x) for x in parameters]

    def _each(self, method: Callable[..., Any], *points: Any) -> Any:
        def one(*entries: Exact) -> Any:
            loc, scale, *shape = entries[len(points) :]
            return method(_Placed(self._law(*shape), loc, scale), *entries[: len(points)])

        return entrywise(one)(*points, *self._parameters)

    def pdf(self, x: Any) -> Any:
        return self._each(_Placed.density, x)

    def logpdf(self, x: Any) -> Any:
        return entrywise(log)(self.pdf(x))

    pmf, logpmf = pdf, logpdf

    def cdf(self, x: Any) -> Any:
        return self._each(_Placed.cdf, x)

    def logcdf(self, x: Any) -> Any:
        return entrywise(log)(self.cdf(x))

    def sf(self, x: Any) -> Any:
        return self._each(_Placed.sf, x)

    def logsf(self, x: Any) -> Any:
        return entrywise(log)(self.sf(x))

    def ppf(self, q: Any) -> Any:
        return self._each(_Placed.ppf, q)

    def isf(self, q: Any) -> Any:
        return self.ppf(1 - finite(q))

    def median(self) -> Any:
        return self.ppf(Fraction(1, 2))

    def mean(self) -> Any:
        return self._each(lambda placed: placed.loc + placed.scale * placed.law.mean)

    def var(self) -> Any:
        return self._each(lambda placed: placed.scale * placed.scale * placed.law.var)

    def std(self) -> Any:
        return entrywise(root)(self.var())


def _at_point(method: Callable[..., Any]) -> Callable[..., Any]:
    def unfrozen(family: "Family", *args: Any, **options: Any) -> Any:
        if not args:  # SciPy names the point k, x or q
            args = tuple(options.pop(name) for name in "kxq" if name in options)
        point, *parameters = args
        return method(family(*parameters, **options), point)

    return unfrozen


def _summary(method: Callable[..., Any]) -> Callable[..., Any]:
    return lambda family, *args, **options: method(family(*args, **options))


class Family:
    """A distribution such as ``scipy.stats.binom``. Calling it freezes its parameters."""

    def __init__(self, law: Callable[..., laws.Law], discrete: bool = False) -> None:
        self._law, self._shapes = law, inspect.signature(law).parameters
        kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
        placing = [inspect.Parameter("loc", kind, default=0)]
        if not discrete:
            placing.append(inspect.Parameter("scale", kind, default=1))
        self._signature = inspect.Signature([*self._shapes.values(), *placing])

    def __call__(self, *args: Any, **options: Any) -> Frozen:
        given = self._signature.bind(*args, **options).arguments
        return Frozen(
            self._law, given.get("loc", 0), given.get("scale", 1), *(given[x] for x in self._shapes)
        )

    pdf = pmf = _at_point(Frozen.pdf)
    logpdf = logpmf = _at_point(Frozen.logpdf)
    cdf, logcdf, ppf = map(_at_point, [Frozen.cdf, Frozen.logcdf, Frozen.ppf])
    sf, logsf, isf = map(_at_point, [Frozen.sf, Frozen.logsf, Frozen.isf])
    median, mean, var, std = map(_summary, [Frozen.median, Frozen.mean, Frozen.var, Frozen.std])


COUNTERPARTS: dict[str, Callable[..., Any]] = {
    "scipy.stats.bernoulli": Family(lambda p: laws.Binomial(Exact(1), p), discrete=True),
    "scipy.stats.beta": Family(laws.Beta),
    "scipy.stats.binom": Family(laws.Binomial, discrete=True),
    "scipy.stats.chi2": Family(lambda df: laws.Gamma(df / 2, 2)),
    "scipy.stats.expon": Family(lambda: laws.Gamma(Exact(1), 1)),
    "scipy.stats.gamma": Family(lambda a: laws.Gamma(a, 1)),
    "scipy.stats.geom": Family(laws.Geometric, discrete=True),
    "scipy.stats.hypergeom": Family(laws.Hypergeometric, discrete=True),
    "scipy.stats.norm": Family(laws.Normal),
    "scipy.stats.poisson": Family(laws.Poisson, discrete=True),
    "scipy.stats.t": Family(laws.Student),
    "scipy.stats.uniform": Family(laws.Uniform),
}
