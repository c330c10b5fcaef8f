"""Summaries of samples, and distances between distributions."""

import bisect
import itertools
import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from theorycheck.exact.array import exact_array, is_whole
from theorycheck.exact.functions import entr, log, rel_entr
from theorycheck.exact.library.entries import entrywise, filled, finite, objects, only, root, whole
from theorycheck.exact.library.linalg import vector_norm
from theorycheck.exact.library.python import Integer
from theorycheck.exact.number import Exact

_HALF = Fraction(1, 2)


def _axes(a: np.ndarray, axis: Any) -> tuple[int, ...]:
    return normalize_axis_tuple(range(a.ndim) if axis is None else axis, a.ndim)


def _total(a: Any, axis: Any, keepdims: bool = False) -> Any:
    return exact_array(objects(a).sum(axis=axis, keepdims=keepdims))


def mean(a: Any, axis: Any = None, dtype: Any = None, out: None = None, keepdims: bool = False) -> Any:
    only(out is None and np.dtype(dtype) in (object, float), "a mean with this dtype or out")
    a = objects(a)
    return _total(a, axis, keepdims) / math.prod(a.shape[i] for i in _axes(a, axis))


def var(
    a: Any, axis: Any = None, dtype: Any = None, out: None = None, ddof: Any = 0, keepdims: bool = False
) -> Any:
    a = objects(a)
    centred = exact_array(a) - mean(a, axis, dtype, out, keepdims=True)
    freedom = math.prod(a.shape[i] for i in _axes(a, axis)) - ddof
    return _total(centred * centred, axis, keepdims) / max(freedom, 0)


def std(
    a: Any, axis: Any = None, dtype: Any = None, out: None = None, ddof: Any = 0, keepdims: bool = False
) -> Any:
    return entrywise(root)(var(a, axis, dtype, out, ddof, keepdims))


def average(
    a: Any, axis: Any = None, weights: Any = None, returned: bool = False, *, keepdims: bool = False
) -> Any:
    a = objects(a)
    weights = objects(np.ones(a.shape, dtype=int) if weights is None else weights)
    if weights.shape != a.shape:
        only(np.ndim(axis) == 0 and axis is not None and weights.shape == (a.shape[axis],), "this weighting")
        weights = np.broadcast_to(weights.reshape(-1, *[1] * (a.ndim - 1 - axis % a.ndim)), a.shape)
    mass = _total(weights, axis, keepdims)
    if np.any(mass == 0):
        raise ZeroDivisionError("the weights sum to zero")
    result = _total(a * weights, axis, keepdims) / mass
    return (result, mass) if returned else result


def cov(
    m: Any,
    y: Any = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: Any = None,
    fweights: Any = None,
    aweights: Any = None,
) -> Any:
    blocks = [objects(block) for block in (m, y) if block is not None]
    # NumPy's versions read a single row differently when the variables are columns.
    only(all(b.ndim == 1 or (b.ndim == 2 and (rowvar or len(b) > 1)) for b in blocks), "cov of this shape")
    X = exact_array(np.vstack([b if rowvar else b.T for b in blocks]))
    ones = np.ones(X.shape[1], dtype=int)
    counts, trust = (exact_array(ones if w is None else w) for w in (fweights, aweights))
    weights = counts * trust
    if ddof is None:
        ddof = 0 if bias else 1
    freedom = weights.sum() - ddof * (weights * trust).sum() / weights.sum()
    centred = X - average(X, 1, weights, keepdims=True)
    return exact_array(objects((centred * weights) @ centred.T / max(freedom, 0)).squeeze())


def corrcoef(x: Any, y: Any = None, rowvar: bool = True) -> Any:
    c = objects(cov(x, y, rowvar))
    if c.ndim == 0:
        return c.item() / c.item()
    variances = c.diagonal()
    return exact_array(c) / entrywise(root)(variances[:, None] * variances)


# Where each method looks in a sorted sample of n, counting from 0. Between two entries it interpolates.
_POSITIONS: dict[str, Callable[[int, Exact], Any]] = {
    "linear": lambda n, q: (n - 1) * q,
    "lower": lambda n, q: math.floor((n - 1) * q),
    "higher": lambda n, q: math.ceil((n - 1) * q),
    "nearest": lambda n, q: round((n - 1) * q),
    "midpoint": lambda n, q: (math.floor((n - 1) * q) + math.ceil((n - 1) * q)) * _HALF,
    "inverted_cdf": lambda n, q: math.ceil(n * q) - 1,
    "averaged_inverted_cdf": lambda n, q: (math.ceil(n * q) - 1 + math.floor(n * q)) * _HALF,
    "interpolated_inverted_cdf": lambda n, q: n * q - 1,
    "hazen": lambda n, q: n * q - _HALF,
    "weibull": lambda n, q: (n + 1) * q - 1,
}
_PICKING = ("lower", "higher", "nearest", "inverted_cdf")  # these give an entry, in its own type


def _at_position(ordered: list[Exact], position: Any) -> Exact:
    position = min(max(position, 0), len(ordered) - 1)
    low, high = math.floor(position), math.ceil(position)
    return ordered[low] if low == high else ordered[low] + (ordered[high] - ordered[low]) * (position - low)


def quantile(a: Any, q: Any, axis: Any = None, *, method: str = "linear", keepdims: bool = False) -> Any:
    keeps_integers = method in _PICKING and is_whole(np.asarray(a))
    a, q = objects(finite(a)), objects(finite(q))
    only(method in _POSITIONS and a.size, f"this quantile by the method {method!r}")
    if not all(0 <= level <= 1 for level in q.flat):
        raise ValueError("quantiles must lie in [0, 1]")
    axes = _axes(a, axis)
    shape = tuple(1 if i in axes else n for i, n in enumerate(a.shape) if keepdims or i not in axes)
    samples = [sorted(x) for x in np.moveaxis(a, axes, range(-len(axes), 0)).reshape(math.prod(shape), -1)]
    found = [_at_position(x, _POSITIONS[method](len(x), level)) for level in q.flat for x in samples]
    levels = filled(found, q.shape + shape)
    return Integer(levels) if keeps_integers else levels


def percentile(a: Any, q: Any, axis: Any = None, *, method: str = "linear", keepdims: bool = False) -> Any:
    return quantile(a, exact_array(q) / 100, axis, method=method, keepdims=keepdims)


def bincount(x: Any, /, weights: Any = None, minlength: int = 0) -> Any:
    counts = np.bincount(np.asarray(x), minlength=minlength)
    if weights is None:
        return counts
    totals = [Exact(0)] * len(counts)
    for index, weight in zip(np.asarray(x).tolist(), objects(weights), strict=True):
        totals[index] += weight
    return filled(totals, counts.shape)


def _even_edges(sample: np.ndarray, count: int, span: Any) -> Any:
    if span is None:
        span = (min(sample), max(sample)) if sample.size else (0, 1)
    low, high = objects(finite(span))
    if low == high:
        low, high = low - _HALF, high + _HALF
    return filled([low, *(low + (high - low) * i / count for i in range(1, count)), high], (count + 1,))


def histogram(
    a: Any, bins: Any = 10, range: Any = None, density: bool | None = None, weights: Any = None
) -> tuple[Any, Any]:
    only(not isinstance(bins, str), "a histogram that chooses its own bins")
    sample = objects(finite(a)).ravel()
    edges = _even_edges(sample, whole(bins), range) if np.ndim(bins) == 0 else exact_array(bins).copy()
    only(all(x <= y for x, y in itertools.pairwise(edges)), "a histogram with falling edges")
    inside = np.array([edges[0] <= x <= edges[-1] for x in sample], dtype=bool)
    places = np.array([bisect.bisect_right(edges[1:-1], x) for x in sample[inside]], dtype=int)
    counts = bincount(places, None if weights is None else objects(weights).ravel()[inside], len(edges) - 1)
    if weights is not None and is_whole(np.asarray(weights)):
        only(np.asarray(weights).dtype != bool, "a histogram with boolean weights")
        counts = Integer(counts)
    if density:
        counts = exact_array(counts) / (edges[1:] - edges[:-1]) / _total(counts, None)
    return counts, edges


def _normalised(p: Any, axis: Any) -> Any:
    return exact_array(p) / _total(p, axis, keepdims=True)


def _in_base(nats: Any, base: Any) -> Any:
    return nats if base is None else nats / log(Exact(base))


def entropy(pk: Any, qk: Any = None, base: Any = None, axis: Any = 0, *, keepdims: bool = False) -> Any:
    if qk is None:
        terms = entrywise(entr)(_normalised(pk, axis))
    else:
        p, q = np.broadcast_arrays(objects(pk), objects(qk))
        terms = entrywise(rel_entr)(_normalised(p, axis), _normalised(q, axis))
    return _in_base(_total(terms, axis, keepdims), base)


def jensenshannon(p: Any, q: Any, base: Any = None, *, axis: int = 0, keepdims: bool = False) -> Any:
    only(base is None or base > 1, "a Jensen–Shannon distance in this base")
    p, q = _normalised(p, axis), _normalised(q, axis)
    both = sum(_total(entrywise(rel_entr)(side, (p + q) / 2), axis, keepdims) for side in (p, q))
    return entrywise(root)(_in_base(both, base) / 2)


def _atoms(values: Any, weights: Any) -> list[tuple[Exact, Exact]]:
    values = objects(finite(values))
    weights = objects(np.ones(values.shape, dtype=int) if weights is None else finite(weights))
    if values.ndim != 1 or any(w < 0 for w in weights) or not sum(weights) > 0:
        raise ValueError(
            "a distribution needs a vector of values, and non-negative weights with a positive sum"
        )
    return list(zip(values, _normalised(weights, 0), strict=True))


def wasserstein_distance(u_values: Any, v_values: Any, u_weights: Any = None, v_weights: Any = None) -> Exact:
    """The area between the two distribution functions."""
    atoms = _atoms(u_values, u_weights) + [(x, -mass) for x, mass in _atoms(v_values, v_weights)]
    area = excess = Exact(0)
    for (x, mass), (following, _) in itertools.pairwise(sorted(atoms, key=lambda atom: atom[0])):
        excess += mass
        area += abs(excess) * (following - x)
    return area


def _distance(order: Any) -> Callable[[Any, Any], Exact]:
    def distance(u: Any, v: Any) -> Exact:
        only(np.ndim(u) == np.ndim(v) == 1, "a distance between arrays that are not vectors")
        return vector_norm(exact_array(u) - exact_array(v), ord=order)

    return distance


def cdist(XA: Any, XB: Any, metric: str = "euclidean") -> Any:
    orders = {"euclidean": 2, "cityblock": 1, "chebyshev": math.inf}
    only(metric in orders or metric == "sqeuclidean", "a matrix of distances in this metric")
    differences = finite(XA)[:, None] - finite(XB)[None]
    if metric == "sqeuclidean":
        return _total(differences * differences, -1)
    return vector_norm(differences, ord=orders[metric], axis=-1)


COUNTERPARTS: dict[str, Callable[..., Any]] = {
    "numpy.average": average,
    "numpy.bincount": bincount,
    "numpy.corrcoef": corrcoef,
    "numpy.cov": cov,
    "numpy.histogram": histogram,
    "numpy.mean": mean,
    "numpy.median": lambda a, axis=None, *, keepdims=False: quantile(a, _HALF, axis, keepdims=keepdims),
    "numpy.percentile": percentile,
    "numpy.quantile": quantile,
    "numpy.std": std,
    "numpy.var": var,
    "scipy.spatial.distance.cdist": cdist,
    "scipy.spatial.distance.chebyshev": _distance(math.inf),
    "scipy.spatial.distance.cityblock": _distance(1),
    "scipy.spatial.distance.euclidean": _distance(2),
    "scipy.spatial.distance.jensenshannon": jensenshannon,
    "scipy.stats.entropy": entropy,
    "scipy.stats.wasserstein_distance": wasserstein_distance,
}
