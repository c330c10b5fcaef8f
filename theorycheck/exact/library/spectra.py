"""Eigenvalues, eigenvectors and singular values of one matrix."""

import functools
from typing import Any

import numpy as np
from flint import acb, acb_mat, arb, fmpq, fmpq_mat, fmpq_poly

from theorycheck.errors import Undecided
from theorycheck.exact.library.complexes import Complex
from theorycheck.exact.library.entries import entrywise, filled, only, root
from theorycheck.exact.library.matrices import balls, is_rational, rationals, solved
from theorycheck.exact.number import Exact, this_replay

_MOST_ROWS = 64  # a flint call cannot be interrupted, and factoring takes seconds beyond this
_GRID_BITS = 300  # how finely a matrix of balls is rounded to rationals, relative to its largest entry


def _with_conjugate(real: Exact, imag: Exact, modulus: Exact | None = None) -> list[Complex]:
    z = Complex(real, imag, modulus)
    return [z, Complex(real, -imag, abs(z))]


@functools.lru_cache(maxsize=256)
def _roots(coefficients: tuple[Any, ...], blurred: bool) -> list[Complex]:
    """The roots of a monic irreducible polynomial.

    The cache gives a root the same ball each time, so that the spectra of P and Pᵀ compare as equal.
    It keeps those of a ``blurred`` replay apart.
    """
    if len(coefficients) == 2:
        return [Complex.of(Exact(-coefficients[0]))]
    if len(coefficients) == 3:
        product, centre = coefficients[0], -coefficients[1] / 2
        if product > centre**2:
            return _with_conjugate(Exact(centre), root(Exact(product - centre**2)), root(Exact(product)))
    found = []
    for z, _ in fmpq_poly(list(coefficients)).complex_roots():  # flint marks a real root by an exact 0
        if z.imag.is_zero():
            found.append(Complex.of(Exact(z.real)))
        elif Exact(z.imag) > 0:
            found += _with_conjugate(Exact(z.real), Exact(z.imag))
    return found


def _rational_spectrum(matrix: Any) -> list[Complex]:
    only(matrix.nrows() <= _MOST_ROWS, f"the spectrum of a matrix with over {_MOST_ROWS} rows")
    found = []
    for factor, times in matrix.charpoly().factor()[1]:
        found += _roots(tuple((factor / factor.leading_coefficient()).coeffs()), this_replay.blurred) * times
    return found


def _ball_spectrum(a: Any) -> list[Complex]:
    only(len(a) <= _MOST_ROWS, f"the spectrum of a matrix with over {_MOST_ROWS} rows")
    try:
        isolated = acb_mat(balls(a)).eig()
    except ValueError:
        raise Undecided("the eigenvalues of an irrational matrix are too close to separate") from None
    found = []
    for z in isolated:
        # The conjugate is an eigenvalue too. If it can lie in no other ball, it is z itself.
        if [other is z for other in isolated if other.overlaps(z.conjugate())] == [True]:
            found.append(Complex.of(Exact(z.real)))
        elif Exact(z.imag) > 0:
            found += _with_conjugate(Exact(z.real), Exact(z.imag))
    return found


def spectrum(a: Any, guesses: np.ndarray) -> list[Complex]:
    """The eigenvalues, in the order in which a float routine gave its ``guesses``."""
    from scipy.optimize import linear_sum_assignment

    found = _rational_spectrum(rationals(a)) if is_rational(a) else _ball_spectrum(a)
    near = np.array([complex(z.real.floats(), z.imag.floats()) for z in found])
    return [found[i] for i in linear_sum_assignment(abs(guesses[:, None] - near))[1]]


def symmetric_spectrum(a: Any) -> Any:
    """The eigenvalues of a symmetric matrix, ascending."""
    if is_rational(a):
        return filled(sorted(z.real for z in _rational_spectrum(rationals(a))), (len(a),))
    # By Weyl's inequality no eigenvalue moves by more than the norm of a change, even a repeated one.
    entries = balls(a).entries()
    mantissa, exponent = max(x.abs_upper() for x in entries).man_exp()
    only(abs(exponent) < 10_000, "the spectrum of a matrix of this scale")
    step = fmpq(2) ** (int(exponent) + mantissa.bit_length() - _GRID_BITS)
    grid = np.array([(x / step).mid().floor().unique_fmpz() * step for x in entries]).reshape(a.shape)
    near = np.where(np.tri(len(a), dtype=bool), grid, grid.T).ravel().tolist()
    change = sum(abs(x - y) for x, y in zip(entries, near, strict=True)) * arb(0, 1)
    # Sorting the midpoints is enough: the k-th smallest is out by no more than the widest ball.
    centres = [arb(z.real.value) for z in _rational_spectrum(fmpq_mat(*a.shape, near))]
    change += max(x.rad() for x in centres) * arb(0, 1)
    return filled([x + change for x in sorted(x.mid() for x in centres)], (len(a),))


def singular_values(a: Any) -> Any:
    """The singular values, descending."""
    return entrywise(root)(symmetric_spectrum(a @ a.T if len(a) < a.shape[1] else a.T @ a))[::-1]


def unknown_units(shape: tuple[int, ...]) -> Any:
    """Entries of unit vectors that are not determined: balls that hold all of [−1, 1]."""
    return filled([arb(0, 1) for _ in np.ndindex(shape)], shape)


def eigenvector(a: Any, value: Complex, guess: np.ndarray) -> list[Complex]:
    """The unit eigenvector with the sign and phase of ``guess``, or `unknown_units` if there are others.

    LAPACK makes the largest entry real. With that entry fixed, all equations but one determine the rest.
    """
    n, real = len(a), bool(value.imag == 0)
    shifted = a - value.real * np.eye(n, dtype=int)
    left = np.linalg.svd(shifted.floats() - 1j * value.imag.floats() * np.eye(n))[0][:, -1]
    fixed = int(np.argmax(abs(guess.real) if real else np.where(guess.imag == 0, abs(guess), 0)))
    rows, columns = np.delete(np.arange(n), np.argmax(abs(left))), np.delete(np.arange(n), fixed)
    try:
        if n == 1:
            rest = []
        elif real:
            rest = [Complex.of(x) for x in solved(shifted[rows][:, columns], -shifted[rows][:, [fixed]]).flat]
        else:
            system = acb_mat(balls(shifted)) - acb(0, arb(value.imag.value)) * acb_mat(n, n) ** 0
            minor = acb_mat([[system[i, j] for j in columns.tolist()] for i in rows.tolist()])
            found = minor.solve(acb_mat([[-system[i, fixed]] for i in rows.tolist()]))
            rest = [Complex(Exact(z.real), Exact(z.imag)) for z in found.entries()]
    except (Undecided, ZeroDivisionError):
        return [Complex(x, Exact(0) if real else y) for x, y in unknown_units((n, 2))]
    rest.insert(fixed, Complex.of(1))
    length = root(sum((z.real * z.real + z.imag * z.imag for z in rest), Exact(0)))
    if guess[fixed].real < 0:
        length = -length
    return [Complex(z.real / length, z.imag / length) for z in rest]
