"""What the generated claims call in NumPy, SciPy, ``math`` and the planners, written again on fractions.

Arrays hold Python integers and fractions, so nothing overflows or rounds. An irrational value is a fraction
that is good to mpmath's working precision. Nothing here imports theorycheck.
"""

import functools
import itertools
import math
from collections.abc import Callable
from fractions import Fraction
from types import SimpleNamespace as Names
from typing import Any

import mpmath
import numpy as np


class Unchanged:
    """Stands for every number type: NumPy reads it as the dtype ``object``, and a cast keeps its value."""

    def __new__(cls, x: Any) -> Any:
        return x


def array(x: Any, dtype: Any = None) -> Any:
    return np.array(x, dtype=object)


def each(function: Callable[..., Any], arguments: int = 1) -> Any:
    return np.frompyfunc(function, arguments, 1)


def to_mp(x: Any) -> Any:
    return mpmath.mpf(x.numerator) / x.denominator


def from_mp(x: Any) -> Fraction:
    return Fraction(*map(int, mpmath.libmp.to_rational(mpmath.mpf(x)._mpf_)))


def irrational(function: Callable[[Any], Any]) -> Any:
    return each(lambda x: from_mp(function(to_mp(x))))


def _root(x: Any) -> Fraction:
    guess = Fraction(math.isqrt(x.numerator), math.isqrt(x.denominator))
    return guess if guess**2 == x else from_mp(mpmath.sqrt(to_mp(x)))


def _power(x: Any, y: Any) -> Any:
    if y.denominator != 1:
        return from_mp(to_mp(x) ** to_mp(y))
    return x ** int(y) if y >= 0 else Fraction(x) ** int(y)


divide, power, sqrt = each(Fraction, 2), each(_power, 2), each(_root)
exp, log = irrational(mpmath.exp), irrational(mpmath.log)


def mean(x: Any, axis: int | None = None) -> Any:
    return divide(x.sum(axis), x.size if axis is None else x.shape[axis])


def solve(A: Any, b: Any) -> Any:
    """Gauss–Jordan elimination. A singular matrix raises ``ZeroDivisionError``."""
    rows = np.column_stack([array(A), array(b)])
    for i in range(len(rows)):
        pivot = i + int(abs(rows[i:, i]).argmax())
        rows[[i, pivot]] = rows[[pivot, i]]
        row = divide(rows[i], rows[i, i])
        rows = rows - np.outer(rows[:, i], row)
        rows[i] = row
    return rows[:, len(rows) :].reshape(np.shape(b))


def eye(n: int) -> Any:
    return array(np.eye(n, dtype=int))


def matrix(A: Any) -> Any:
    return mpmath.matrix(each(to_mp)(A).tolist())


def eigvalsh(A: Any) -> Any:
    return array(sorted(from_mp(x) for x in mpmath.eigsy(matrix(A), eigvals_only=True)))


def eigenvalue_moduli(A: Any) -> Any:
    """Stands for ``eigvals``, which the claims only use inside ``abs``."""
    return array([from_mp(abs(x)) for x in mpmath.eig(matrix(A))[0]])


def norm(x: Any, ord: Any = None) -> Any:
    if ord == 2 and x.ndim == 2:
        return sqrt(eigvalsh(x.T @ x)[-1])
    if ord == math.inf:
        return abs(x).max()
    return abs(x).sum() if ord == 1 else sqrt((x * x).sum())


def cholesky(A: Any) -> Any:
    L = 0 * A
    for i in range(len(A)):
        for j in range(i + 1):
            rest = A[i, j] - sum(L[i, :j] * L[j, :j])
            L[i, j] = sqrt(rest) if i == j else divide(rest, L[j, j])
    return L


def interp(x: Any, knots: Any, values: Any) -> Any:
    for i in range(len(knots) - 1):
        if knots[i] <= x < knots[i + 1]:
            return values[i] + (values[i + 1] - values[i]) * divide(x - knots[i], knots[i + 1] - knots[i])
    return values[0] if x < knots[0] else values[-1]


def cov(u: Any, v: Any, bias: bool) -> Any:
    centred = array([u - mean(u), v - mean(v)])
    return divide(centred @ centred.T, len(u) if bias else len(u) - 1)


def bincount(bins: Any, weights: Any, minlength: int = 0) -> Any:
    return array([sum(weights[bins == i]) for i in range(max(minlength, bins.max() + 1))])


def linprog(c: Any, A_ub: Any, b_ub: Any, bounds: tuple[None, None]) -> Names:
    """The best vertex of a bounded programme in free variables."""
    vertices = []
    for active in map(list, itertools.combinations(range(len(b_ub)), len(c))):
        try:
            x = solve(A_ub[active], b_ub[active])
        except ZeroDivisionError:
            continue
        if (A_ub @ x <= b_ub).all():
            vertices.append(x)
    best = min(vertices, key=lambda x: c @ x)
    return Names(x=best, fun=c @ best)


def _rel_entr(p: Any, q: Any) -> Any:
    if p == 0:
        return 0
    return math.inf if q == 0 else p * log(Fraction(p, q))


def entropy(p: Any, q: Any = None) -> Any:
    return -each(_rel_entr, 2)(p, 1).sum() if q is None else each(_rel_entr, 2)(p, q).sum()


def binomial_cdf(k: int, n: int, p: Any) -> Any:
    return sum(math.comb(n, j) * p**j * (1 - p) ** (n - j) for j in range(min(k, n) + 1))


def wasserstein(u: Any, v: Any) -> Any:
    """The area between two empirical distribution functions."""
    steps = itertools.pairwise(sorted([*u, *v]))
    return sum(abs(mean(array(u <= a) * 1) - mean(array(v <= a) * 1)) * (b - a) for a, b in steps)


def lfilter(b: Any, a: Any, x: Any) -> Any:
    """A filter of first order, with ``a[0] == 1``."""
    return array(list(itertools.accumulate(b[0] * x, lambda last, new: new - a[1] * last)))


def quad(f: Callable[[Any], Any], a: Any, b: Any) -> tuple[Any, int]:
    """Simpson's rule, which is exact on the cubics that the claims integrate."""
    return divide(b - a, 6) * (f(a) + 4 * f(divide(a + b, 2)) + f(b)), 0


def normal_quantile(level: Any) -> Fraction:
    return from_mp(mpmath.sqrt(2) * mpmath.erfinv(to_mp(2 * level - 1)))


class MDP:
    def __init__(self, P: Any, r: Any, gamma: Any) -> None:
        self.P, self.r, self.gamma, self.h = array(P), array(r), gamma, Fraction(1, 1 - gamma)
        self.S, self.A = self.r.shape


def _under(mdp: MDP, policy: Any) -> tuple[Any, Any]:
    """The policy as probabilities, and I − γP under it."""
    pi = eye(mdp.A)[policy] if policy.ndim == 1 else policy
    return pi, eye(mdp.S) - mdp.gamma * (pi[:, :, None] * mdp.P).sum(1)


def evaluate(mdp: MDP, policy: Any) -> Names:
    pi, system = _under(mdp, policy)
    V = solve(system, (pi * mdp.r).sum(1))
    return Names(V=V, Q=mdp.r + mdp.gamma * (mdp.P @ V))


def occupancy(mdp: MDP, policy: Any, rho: Any) -> Any:
    pi, system = _under(mdp, policy)
    return solve(system.T, (1 - mdp.gamma) * rho)[:, None] * pi


def optimum(mdp: MDP) -> Names:
    values = evaluate(mdp, mdp.r.argmax(1))
    while (values.Q.max(1) > values.V).any():
        values = evaluate(mdp, values.Q.argmax(1))
    return Names(V=values.V, Q=values.Q, policy=values.Q.argmax(1))


def bellman(mdp: MDP, Q: Any) -> Any:
    return mdp.r + mdp.gamma * (mdp.P @ Q.max(1))


# These only move, compare, add and multiply entries, so NumPy's own are exact on arrays of objects.
_GENERIC = """abs sum prod max min maximum minimum cumsum cumprod sort argsort dot outer diff roll flip where
    clip concatenate vstack stack trace diag einsum square indices repeat take_along_axis all inf"""
_TYPES = "float32 float64 int8 int16 int32 int64 uint8 uint16"

NUMPY = Names(
    **{name: getattr(np, name) for name in _GENERIC.split()},
    **dict.fromkeys(_TYPES.split(), Unchanged),
    array=array,
    asarray=array,
    arange=lambda *ends, dtype=None: array(range(*ends)),
    zeros=lambda shape, dtype=None: np.zeros(shape, object),
    ones=lambda shape, dtype=None: np.ones(shape, object),
    full=lambda shape, value, dtype=None: np.full(shape, value, object),
    linspace=lambda a, b, n: a + (b - a) * divide(array(range(n)), n - 1),
    eye=eye,
    mean=mean,
    var=lambda x: mean((x - mean(x)) ** 2),
    median=lambda x: interp(Fraction(len(x) - 1, 2), range(len(x)), sorted(x)),
    quantile=lambda x, level: interp(level * (len(x) - 1), range(len(x)), sorted(x)),
    power=power,
    sqrt=sqrt,
    exp=exp,
    log=log,
    log1p=lambda x: log(1 + x),
    expm1=lambda x: exp(x) - 1,
    tanh=irrational(mpmath.tanh),
    hypot=lambda x, y: sqrt(x * x + y * y),
    interp=interp,
    cov=cov,
    bincount=bincount,
    linalg=Names(
        solve=solve,
        inv=lambda A: solve(A, eye(len(A))),
        pinv=lambda A: solve(A.T @ A, A.T),  # the claims give it full column rank
        matrix_power=lambda A, n: functools.reduce(np.matmul, [A] * n),
        norm=norm,
        cholesky=cholesky,
        eigvalsh=eigvalsh,
        eigvals=eigenvalue_moduli,
    ),
)
MATH = Names(
    **{name: getattr(math, name) for name in ("comb", "factorial", "prod", "gcd", "isqrt", "inf")},
    sqrt=sqrt,
    exp=exp,
    log=log,
    fsum=sum,
    sin=irrational(mpmath.sin),
    cos=irrational(mpmath.cos),
)
SCIPY = Names(
    special=Names(
        comb=each(math.comb, 2),
        factorial=math.factorial,
        logsumexp=lambda x: log(exp(x).sum()),
        softmax=lambda x: divide(exp(x), exp(x).sum()),
        expit=lambda x: divide(1, 1 + exp(-x)),
        rel_entr=each(_rel_entr, 2),
    ),
    stats=Names(
        binom=Names(cdf=binomial_cdf),
        norm=Names(ppf=normal_quantile, cdf=irrational(mpmath.ncdf)),
        entropy=entropy,
        wasserstein_distance=wasserstein,
    ),
    linalg=Names(solve=solve),
    optimize=Names(linprog=linprog),
    integrate=Names(quad=quad),
    signal=Names(lfilter=lfilter),
    ndimage=Names(maximum=np.max),
    spatial=Names(distance=Names(cityblock=lambda u, v: abs(u - v).sum())),
)
JSON = Names(dumps=Unchanged, loads=Unchanged)
PLANNERS = {"MDP": MDP, "solve": optimum, "evaluate": evaluate, "occupancy": occupancy, "bellman": bellman}
