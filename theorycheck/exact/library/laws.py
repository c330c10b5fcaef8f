"""The formulas of common distributions, for scalars, before any shift or scale.

A law is asked for its density within its support, for its tails strictly inside it (a discrete law: at an
integer from the least value up to but without the greatest), and for quantiles strictly between 0 and 1.
"""

import bisect
import math
from fractions import Fraction
from typing import Any

from flint import arb

from theorycheck.errors import Undecided
from theorycheck.exact.functions import exp, ndtr
from theorycheck.exact.library import special
from theorycheck.exact.library.entries import only, root, whole
from theorycheck.exact.number import Exact

_NEWTON_STEPS = 4  # each doubles the 40 or more right bits of a float guess
_QUANTILE_WIDTH = Fraction(1, 2**300)


class Law:
    """A law has a ``support``, a ``mean`` and a ``var``, and says whether its parameters are ``valid``."""

    valid: Any = True
    support: Any = (0, math.inf)
    mean: Any
    var: Any

    def density(self, x: Exact) -> Any:
        raise NotImplementedError

    def cdf(self, x: Exact) -> Any:
        raise NotImplementedError

    def sf(self, x: Exact) -> Any:
        return 1 - self.cdf(x)

    def ppf(self, q: Exact) -> Any:
        raise NotImplementedError

    def _quantile_near(self, guess: float, q: Exact) -> Exact:
        """Refine a float quantile by Newton's method, then check that its ball brackets the true one."""
        only(self.support[0] < guess < self.support[1], "a quantile this close to the end of the support")
        x = Exact(Fraction(float(guess)))
        for _ in range(_NEWTON_STEPS):
            x -= (self.cdf(x) - q) / self.density(x)
            x = Exact(arb(x.value).mid())
        width = x * _QUANTILE_WIDTH
        if not self.cdf(x - width) < q < self.cdf(x + width):
            raise Undecided("a quantile could not be enclosed")
        return Exact(arb((x - width).value).union(arb((x + width).value)))


class Discrete(Law):
    def ppf(self, q: Exact) -> Any:
        """The least k whose cdf reaches q."""
        low, high = self.support

        def reaches(k: int) -> bool:
            return bool(k >= high or self.cdf(Exact(k)) >= q)

        span = 1
        while not reaches(low + span):
            span *= 2
        return low + bisect.bisect_left(range(low, low + span), True, key=reaches)


class Binomial(Discrete):
    def __init__(self, n: Exact, p: Exact) -> None:
        self.n, self.p = whole(n), p
        self.valid, self.support = n >= 0 and 0 <= p <= 1, (0, self.n)
        self.mean, self.var = n * p, n * p * (1 - p)

    def density(self, x: Exact) -> Any:
        return special.binomial_mass(whole(x), whole(x), self.n, self.p)

    def cdf(self, x: Exact) -> Any:
        return special.binomial_mass(0, whole(x), self.n, self.p)

    def sf(self, x: Exact) -> Any:
        return special.binomial_mass(whole(x) + 1, self.n, self.n, self.p)


class Poisson(Discrete):
    def __init__(self, mu: Exact) -> None:
        self.valid, self.mean, self.var = mu >= 0, mu, mu

    def density(self, x: Exact) -> Any:
        return exp(-self.mean) * self.mean**x / special.gamma(x + 1)

    def cdf(self, x: Exact) -> Any:
        return special.gammaincc(x + 1, self.mean)

    def sf(self, x: Exact) -> Any:
        return special.gammainc(x + 1, self.mean)


class Geometric(Discrete):
    support = (1, math.inf)

    def __init__(self, p: Exact) -> None:
        self.p, self.valid, self.mean, self.var = p, 0 < p <= 1, 1 / p, (1 - p) / (p * p)

    def density(self, x: Exact) -> Any:
        return self.sf(x - 1) * self.p

    def cdf(self, x: Exact) -> Any:
        return 1 - self.sf(x)

    def sf(self, x: Exact) -> Any:
        return (1 - self.p) ** x


class Hypergeometric(Discrete):
    def __init__(self, M: Exact, n: Exact, N: Exact) -> None:
        self.total, self.marked, self.drawn = M, n, N
        self.valid = M > 0 and 0 <= n <= M and 0 <= N <= M
        self.support = (max(0, whole(N) + whole(n) - whole(M)), whole(min(n, N)))
        self.mean = N * n / M
        self.var = self.mean * (M - n) * (M - N) / (M * (M - 1))

    def density(self, x: Exact) -> Any:
        ways = special.binom(self.marked, x) * special.binom(self.total - self.marked, self.drawn - x)
        return ways / special.binom(self.total, self.drawn)

    def cdf(self, x: Exact) -> Any:
        return sum(self.density(Exact(k)) for k in range(self.support[0], whole(x) + 1))


class Normal(Law):
    support, mean, var = (-math.inf, math.inf), 0, 1

    def density(self, x: Exact) -> Any:
        return exp(-x * x / 2) / root(2 * Exact(arb.pi()))

    def cdf(self, x: Exact) -> Any:
        return ndtr(x)

    def sf(self, x: Exact) -> Any:
        return ndtr(-x)

    def ppf(self, q: Exact) -> Any:
        return special.ndtri(q)


class Uniform(Law):
    support, mean, var = (0, 1), Fraction(1, 2), Fraction(1, 12)

    def density(self, x: Exact) -> Any:
        return 1

    def cdf(self, x: Exact) -> Any:
        return x

    def ppf(self, q: Exact) -> Any:
        return q


class Beta(Law):
    support = (0, 1)

    def __init__(self, a: Exact, b: Exact) -> None:
        self.a, self.b, self.valid = a, b, a > 0 and b > 0
        self.mean, self.var = a / (a + b), a * b / ((a + b) ** 2 * (a + b + 1))

    def density(self, x: Exact) -> Any:
        return x ** (self.a - 1) * (1 - x) ** (self.b - 1) / special.beta(self.a, self.b)

    def cdf(self, x: Exact) -> Any:
        return special.betainc(self.a, self.b, x)

    def sf(self, x: Exact) -> Any:
        return special.betainc(self.b, self.a, 1 - x)

    def ppf(self, q: Exact) -> Any:
        from scipy.special import betaincinv

        return self._quantile_near(betaincinv(self.a.floats(), self.b.floats(), q.floats()), q)


class Student(Law):
    support = (-math.inf, math.inf)

    def __init__(self, df: Exact) -> None:
        self.df, self.valid = df, df > 0
        self.mean = 0 if df > 1 else math.inf
        self.var = df / (df - 2) if df > 2 else math.inf if df > 1 else math.nan

    def density(self, x: Exact) -> Any:
        scale = root(self.df) * special.beta(self.df / 2, Exact(1) / 2)
        return (1 + x * x / self.df) ** (-(self.df + 1) / 2) / scale

    def cdf(self, x: Exact) -> Any:
        tail = special.betainc(self.df / 2, Exact(1) / 2, self.df / (self.df + x * x)) / 2
        return tail if x < 0 else 1 - tail

    def sf(self, x: Exact) -> Any:
        return self.cdf(-x)

    def ppf(self, q: Exact) -> Any:
        from scipy.special import stdtrit

        if 2 * q <= 1:
            return 0 if 2 * q == 1 else -self.ppf(1 - q)
        return self._quantile_near(stdtrit(self.df.floats(), q.floats()), q)


class Gamma(Law):
    def __init__(self, shape: Exact, scale: int) -> None:
        self.shape, self.scale, self.valid = shape, scale, shape > 0
        self.mean, self.var = shape * scale, shape * scale**2

    def density(self, x: Exact) -> Any:
        x /= self.scale
        return x ** (self.shape - 1) * exp(-x) / special.gamma(self.shape) / self.scale

    def cdf(self, x: Exact) -> Any:
        return special.gammainc(self.shape, x / self.scale)

    def sf(self, x: Exact) -> Any:
        return special.gammaincc(self.shape, x / self.scale)

    def ppf(self, q: Exact) -> Any:
        from scipy.special import gammaincinv

        return self._quantile_near(self.scale * gammaincinv(self.shape.floats(), q.floats()), q)
