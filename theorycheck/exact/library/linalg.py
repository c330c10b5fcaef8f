"""``numpy.linalg`` and ``scipy.linalg``."""

import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from theorycheck.errors import NotExact
from theorycheck.exact.array import exact_array, exact_result
from theorycheck.exact.functions import log
from theorycheck.exact.library import spectra
from theorycheck.exact.library.complexes import Complex
from theorycheck.exact.library.entries import entrywise, filled, finite, objects, only, root, whole
from theorycheck.exact.library.matrices import (
    balls,
    is_rational,
    mirrored,
    rationals,
    solved,
    square,
    stacked,
)
from theorycheck.exact.number import Exact

_EPSILON = Fraction(1, 2**52)


class Slogdet(NamedTuple):
    sign: Any
    logabsdet: Any


class Eigenpairs(NamedTuple):
    eigenvalues: Any
    eigenvectors: Any


class Svd(NamedTuple):
    U: Any
    S: Any
    Vh: Any


def solve(a: Any, b: Any) -> Any:
    a, b = square(a), finite(b)
    return stacked(solved, a, b[:, None])[..., 0] if b.ndim == 1 else stacked(solved, a, b)


def _scipy_solve(
    a: Any,
    b: Any,
    lower: bool = False,
    *,
    check_finite: bool = True,
    assume_a: str | None = None,
    transposed: bool = False,
) -> Any:
    if assume_a in ("pos", "positive definite"):
        a = mirrored(a, lower)
        cholesky(a)
    elif assume_a in ("sym", "symmetric", "her", "hermitian"):
        a = mirrored(a, lower)
    else:
        only(assume_a in (None, "gen", "general"), f"solve with assume_a={assume_a!r}")
    return solve(square(a).swapaxes(-1, -2) if transposed else a, b)


def solve_triangular(
    a: Any,
    b: Any,
    trans: Any = 0,
    lower: bool = False,
    unit_diagonal: bool = False,
    *,
    check_finite: bool = True,
) -> Any:
    a = square(a)
    below = np.tri(a.shape[-1], k=-1 if unit_diagonal else 0, dtype=int)
    a = a * (below if lower else below.T)
    if unit_diagonal:
        a = a + np.eye(a.shape[-1], dtype=int)
    return solve(a if trans in (0, "N") else a.swapaxes(-1, -2), b)


def inv(a: Any) -> Any:
    return solve(a, np.eye(square(a).shape[-1], dtype=int))


def det(a: Any) -> Any:
    return stacked(lambda m: Exact((rationals(m) if is_rational(m) else balls(m)).det()), square(a))


def slogdet(a: Any) -> Slogdet:
    value = det(a)
    return Slogdet(entrywise(lambda x: int(x > 0) - int(x < 0))(value), entrywise(log)(abs(value)))


def matrix_power(a: Any, n: Any) -> Any:
    """The power has the type of ``a``: that of booleans says which states a walk reaches."""
    reals, n = square(a), whole(n)
    if n < 0:
        return matrix_power(inv(reals), -n)
    a = exact_result(np.asarray(a)) if np.asarray(a).dtype.kind in "ib" else reals
    if n == 1:
        return a  # NumPy makes no copy
    result = exact_result(np.broadcast_to(np.eye(a.shape[-1], dtype=int), a.shape).astype(a.dtype, order="C"))
    for bit in f"{n:b}":
        result = result @ result @ a if bit == "1" else result @ result
    return result


def expm(A: Any) -> Any:
    return stacked(lambda m: filled(balls(m).exp().entries(), m.shape), square(A))


def _lower_factor(a: Any) -> Any:
    """L√D from a = LDLᵀ, which stays rational until the last step."""
    rest, factor = a.copy(), filled([0] * a.size, a.shape)
    for j in range(len(a)):
        pivot, column = rest[j, j], rest[j:, j].copy()
        if pivot <= 0:
            raise NotExact("a matrix is not positive definite in exact arithmetic")
        factor[j:, j] = column / root(pivot)
        rest[j:, j:] = rest[j:, j:] - column[:, None] * column / pivot
    return factor


def cholesky(a: Any, /, *, upper: bool = False) -> Any:
    factor = stacked(_lower_factor, mirrored(a, not upper))
    return factor.swapaxes(-1, -2) if upper else factor


def eigvalsh(a: Any, UPLO: str = "L") -> Any:
    return stacked(spectra.symmetric_spectrum, mirrored(a, UPLO.upper() == "L"))


def _scipy_eigh(a: Any, *, lower: bool = True, eigvals_only: bool = False, check_finite: bool = True) -> Any:
    import scipy.linalg

    if eigvals_only:
        return eigvalsh(a, "L" if lower else "U")
    return tuple(_symmetric_pairs(a, lower, scipy.linalg.eigh(square(a).floats(), lower=lower)[1]))


def eigh(a: Any, UPLO: Any = "L") -> Eigenpairs:
    return _symmetric_pairs(a, UPLO.upper() == "L", np.linalg.eigh(square(a).floats(), UPLO)[1])


def _symmetric_pairs(a: Any, lower: bool, guesses: np.ndarray) -> Eigenpairs:
    a = mirrored(a, lower)
    values = eigvalsh(a)
    return Eigenpairs(values, _eigenvectors(a, Complex.of(values), guesses))


def _real_if_possible(entries: list[Complex], shape: tuple[int, ...]) -> Any:
    array = Complex.gathered(entries, shape)
    return array.real if all(z.imag.is_rational and z.imag == 0 for z in entries) else array


def _eigenvalues(a: Any, guesses: np.ndarray) -> Any:
    found = [z for i in np.ndindex(a.shape[:-2]) for z in spectra.spectrum(a[i], guesses[i])]
    return _real_if_possible(found, guesses.shape)


def _eigenvectors(a: Any, values: Complex, guesses: np.ndarray) -> Any:
    found, columns = [], guesses.swapaxes(-1, -2)
    for index in np.ndindex(values.shape):
        found += spectra.eigenvector(a[index[:-1]], values[index], columns[index])
    return _real_if_possible([found[i] for i in np.arange(a.size).reshape(a.shape).mT.flat], a.shape)


def _eigenpairs(a: Any, routine: Callable[..., Any]) -> Eigenpairs:
    a = square(a)
    value_guesses, vector_guesses = routine(a.floats())
    values = _eigenvalues(a, value_guesses)
    return Eigenpairs(values, _eigenvectors(a, Complex.of(values), vector_guesses))


def eigvals(a: Any) -> Any:
    return _eigenvalues(square(a), np.linalg.eigvals(square(a).floats()))


def _scipy_eigvals(a: Any, *, check_finite: bool = True) -> Any:
    import scipy.linalg

    return _eigenvalues(square(a), scipy.linalg.eigvals(square(a).floats()))


def _scipy_eig(a: Any, *, check_finite: bool = True) -> Any:
    import scipy.linalg

    return tuple(_eigenpairs(a, scipy.linalg.eig))


def svdvals(x: Any, /) -> Any:
    return stacked(spectra.singular_values, finite(x))


def svd(a: Any, full_matrices: bool = True, compute_uv: bool = True) -> Any:
    """The singular values. The vectors are only known to have entries in [−1, 1]."""
    values = svdvals(a)
    if not compute_uv:
        return values
    *stack, m, n = np.shape(a)
    left, right = (m, n) if full_matrices else (min(m, n), min(m, n))
    return Svd(spectra.unknown_units((*stack, m, left)), values, spectra.unknown_units((*stack, right, n)))


def _rank(a: Any, rtol: Any, atol: Any = 0) -> int:
    """The rank, provided that the library's cut-off drops no singular value but 0."""
    values = spectra.singular_values(a)
    cut = atol + values[0] * (max(a.shape) * _EPSILON if rtol is None else rtol)
    if any(x <= cut and x != 0 for x in values):
        raise NotExact("the rank of a matrix depends on a cut-off for small singular values")
    return sum(bool(x > 0) for x in values)


def matrix_rank(A: Any, tol: Any = None, *, rtol: Any = None) -> Any:
    A = finite(A)
    if A.ndim < 2:
        return int(np.any(A != 0))
    if tol is None and rtol is None:
        ranks = objects(stacked(lambda m: _rank(m, None), A))
        return np.array([whole(x) for x in ranks.flat]).reshape(ranks.shape)[()]
    only(np.ndim(tol) == np.ndim(rtol) == 0 and (tol is None or rtol is None), "this tolerance for a rank")
    values = svdvals(A)
    return np.count_nonzero(values > (values[..., :1] * rtol if tol is None else tol), axis=-1)


def _pseudoinverse(a: Any, rank: int) -> Any:
    if rank == 0:
        return a.T.copy()
    if rank == a.shape[1]:
        return solved(a.T @ a, a.T)
    if rank == len(a):
        return solved(a @ a.T, a).T
    rows = filled(rationals(a).rref()[0].entries(), a.shape)[:rank]  # they span the row space
    return rows.T @ _pseudoinverse(a @ rows.T, rank)


def pinv(a: Any, rcond: Any = Fraction(1, 10**15), *, rtol: Any = None) -> Any:
    return _scipy_pinv(a, rtol=rcond if rtol is None else rtol)


def _scipy_pinv(a: Any, *, atol: Any = 0, rtol: Any = None, check_finite: bool = True) -> Any:
    return stacked(lambda m: _pseudoinverse(m, _rank(m, rtol, atol)), finite(a))


def lstsq(a: Any, b: Any, rcond: Any = None) -> tuple[Any, Any, int, Any]:
    a, b = finite(a), finite(b)
    only(a.ndim == 2, "least squares on a stack")
    rank = _rank(a, _EPSILON if rcond is not None and rcond < 0 else rcond)
    x = _pseudoinverse(a, rank) @ b
    misses = (b - a @ x).reshape(len(b), -1)
    squares = (misses * misses).sum(axis=0)
    return x, squares if rank == a.shape[1] < len(a) else squares[:0], rank, svdvals(a)


def _scipy_lstsq(a: Any, b: Any, cond: Any = None, *, check_finite: bool = True) -> tuple[Any, Any, int, Any]:
    x, squares, rank, values = lstsq(a, b, _EPSILON if cond is None else cond)
    return x, squares[0] if squares.size and x.ndim == 1 else squares, rank, values


def vector_norm(x: Any, /, *, axis: Any = None, keepdims: bool = False, ord: Any = 2) -> Any:
    size, power = exact_array(objects(abs(x if isinstance(x, Complex) else exact_array(x)))), Exact(ord)
    over = {"axis": axis, "keepdims": keepdims}
    if abs(power) == math.inf:
        return size.max(**over) if power > 0 else size.min(**over)
    if power == 0:
        return exact_array(np.sum(size != 0, **over))
    if power == 1:
        return size.sum(**over)
    if power == 2:
        return entrywise(root)((size * size).sum(**over))
    return (size**power).sum(**over) ** (1 / power)


def matrix_norm(x: Any, /, *, keepdims: bool = False, ord: Any = "fro") -> Any:
    x = exact_array(x)
    if ord in ("fro", "f"):
        return vector_norm(x, axis=(-2, -1), keepdims=keepdims)
    if ord == "nuc":
        result = svdvals(x).sum(axis=-1)
    elif abs(ord) == 2:
        result = svdvals(x)[..., 0 if ord > 0 else -1]
    elif abs(ord) == 1 or abs(ord) == math.inf:
        sums = abs(x).sum(axis=-2 if abs(ord) == 1 else -1)
        result = sums.max(axis=-1) if ord > 0 else sums.min(axis=-1)
    else:
        raise ValueError(f"{ord!r} is not the order of a matrix norm")
    return exact_array(objects(result).reshape(x.shape[:-2] + ((1, 1) if keepdims else ())))


def norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    if not isinstance(x, Complex):
        x = exact_array(x)
    if ord is None:
        return vector_norm(x, axis=axis, keepdims=keepdims)
    axes = tuple(range(x.ndim)) if axis is None else tuple(map(int, np.atleast_1d(axis)))
    if len(axes) == 1:
        return vector_norm(x, axis=axes, keepdims=keepdims, ord=ord)
    if len(axes) != 2:
        raise ValueError("a norm of a given order is taken over one axis or two")
    result = matrix_norm(np.moveaxis(objects(x), axes, (-2, -1)), ord=ord)
    return exact_array(np.expand_dims(objects(result), axes)) if keepdims else result


def cond(x: Any, p: Any = None) -> Any:
    if p is None or p in (2, -2):
        order = 2 if p is None else p
        only(np.all(matrix_norm(x, ord=2) > 0), "the condition number of a zero matrix")
        return matrix_norm(x, ord=order) / matrix_norm(x, ord=-order)
    return matrix_norm(x, ord=p) * matrix_norm(inv(x), ord=p)


COUNTERPARTS: dict[str, Callable[..., Any]] = {
    "numpy.linalg.cholesky": cholesky,
    "numpy.linalg.cond": cond,
    "numpy.linalg.det": det,
    "numpy.linalg.eig": lambda a: _eigenpairs(a, np.linalg.eig),
    "numpy.linalg.eigh": eigh,
    "numpy.linalg.eigvals": eigvals,
    "numpy.linalg.eigvalsh": eigvalsh,
    "numpy.linalg.inv": inv,
    "numpy.linalg.lstsq": lstsq,
    "numpy.linalg.matrix_norm": matrix_norm,
    "numpy.linalg.matrix_power": matrix_power,
    "numpy.linalg.matrix_rank": matrix_rank,
    "numpy.linalg.norm": norm,
    "numpy.linalg.pinv": pinv,
    "numpy.linalg.slogdet": slogdet,
    "numpy.linalg.solve": solve,
    "numpy.linalg.svd": svd,
    "numpy.linalg.svdvals": svdvals,
    "numpy.linalg.vector_norm": vector_norm,
    "scipy.linalg.cholesky": lambda a, lower=False, *, check_finite=True: cholesky(a, upper=not lower),
    "scipy.linalg.det": lambda a, *, check_finite=True: det(a),
    "scipy.linalg.eig": _scipy_eig,
    "scipy.linalg.eigh": _scipy_eigh,
    "scipy.linalg.eigvals": _scipy_eigvals,
    "scipy.linalg.eigvalsh": lambda a, *, lower=True, check_finite=True: eigvalsh(a, "L" if lower else "U"),
    "scipy.linalg.expm": expm,
    "scipy.linalg.inv": lambda a, *, check_finite=True: inv(a),
    "scipy.linalg.lstsq": _scipy_lstsq,
    "scipy.linalg.norm": lambda a, ord=None, axis=None, keepdims=False: norm(a, ord, axis, keepdims),
    "scipy.linalg.pinv": _scipy_pinv,
    "scipy.linalg.solve": _scipy_solve,
    "scipy.linalg.solve_triangular": solve_triangular,
    "scipy.linalg.svd": svd,
    "scipy.linalg.svdvals": svdvals,
}
