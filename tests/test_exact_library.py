"""Each exact counterpart against the library in floats, and against closed forms."""

import importlib
import math
import pkgutil
from fractions import Fraction

import numpy as np
import pytest

from theorycheck.errors import NotExact
from theorycheck.exact import library
from theorycheck.exact.array import ExactArray, exact_array
from theorycheck.exact.functions import exp
from theorycheck.exact.library.complexes import Complex
from theorycheck.exact.number import Exact

TABLE = {}
for module in pkgutil.iter_modules(library.__path__):
    TABLE |= getattr(importlib.import_module(f"{library.__name__}.{module.name}"), "COUNTERPARTS", {})

inf, nan = math.inf, math.nan


def exact(x):
    """Floats as the decimals that they are written as."""
    if isinstance(x, float):
        return Exact(Fraction(repr(float(x))) if math.isfinite(x) else x)
    if isinstance(x, np.ndarray) and x.dtype.kind == "f":
        return exact_array(np.array([exact(v) for v in x.ravel().tolist()], dtype=object).reshape(x.shape))
    return type(x)(map(exact, x)) if type(x) in (list, tuple) else x


def floats(x):
    if isinstance(x, Complex):
        return floats(x.real) + 1j * floats(x.imag)
    if isinstance(x, Exact | ExactArray):
        assert all(type(entry) is Exact for entry in np.asarray(x).flat)
        return x.floats()
    assert np.asarray(x).dtype.kind in "iub"
    return x


def agree(found, expected):
    if isinstance(expected, tuple | list):
        for mine, theirs in zip(found, expected, strict=True):
            agree(mine, theirs)
        return
    assert np.shape(floats(found)) == np.shape(expected)
    np.testing.assert_allclose(floats(found), expected, rtol=1e-10, atol=1e-12)


def run(name, *args, **options):
    return TABLE[name](*exact(args), **{key: exact(value) for key, value in options.items()})


def compare(name, *args, **options):
    with np.errstate(all="ignore"):
        expected = pkgutil.resolve_name(name)(*args, **options)
    agree(run(name, *args, **options), expected)


def call(name, *args, **options):
    return pytest.param(name, args, options, id=name)


def fractions(x):
    return [entry.fraction() for entry in np.asarray(x).flat]


def tiny(x):
    return all(entry.bound() < 1e-70 for entry in np.asarray(x).flat)


rng = np.random.default_rng(0)
A, B, STACK = (rng.normal(size=shape).round(2) for shape in [(4, 4), (4, 2), (2, 3, 3)])
V, POSITIVE = A[0], (A @ A.T + np.eye(4)).round(4) + np.triu(np.full((4, 4), 0.25), 1)
LOW_RANK = np.array([[1.0, 2, 3], [2, 4, 6], [1, 0, 1], [0, 2, 2]])
CYCLE = np.array([[0.5, 0.5, 0], [0, 0.5, 0.5], [0.5, 0, 0.5]])
BOTH = ("numpy.linalg.", "scipy.linalg.")

LINEAR_ALGEBRA = [
    *(
        call(p + f, m)
        for p in BOTH
        for f in ["inv", "det", "eigvals", "eigvalsh", "eigh"]
        for m in [A, CYCLE]
    ),
    *(call(p + "eig", m) for p in BOTH for m in [A, POSITIVE, A[:1, :1], B[:2]]),
    *(call(p + f, m) for p in BOTH for f in ["pinv", "svdvals"] for m in [A, B, B.T, LOW_RANK, 0 * B]),
    *(call(p + "solve", A, b) for p in BOTH for b in [V, B]),
    *(call(p + "cholesky", POSITIVE) for p in BOTH),
    *(call(p + "svd", B, compute_uv=False) for p in BOTH),
    *(call(p + "lstsq", a, b) for p in BOTH for a in [A, B] for b in [V, A]),
    call("numpy.linalg.lstsq", LOW_RANK, V, rcond=None),
    *(
        call("numpy.linalg." + f, STACK)
        for f in ["inv", "det", "slogdet", "eigvals", "eig", "eigh", "pinv", "cond", "matrix_rank"]
    ),
    *(call("numpy.linalg.solve", STACK, b) for b in [V[:3], STACK, B[:3]]),
    *(call("numpy.linalg.matrix_power", STACK, n) for n in [-2, 0, 1, 5]),
    *(call("numpy.linalg.matrix_rank", m) for m in [LOW_RANK, V, 0 * A]),
    call("numpy.linalg.matrix_rank", A, tol=1.0),
    call("numpy.linalg.matrix_rank", A, rtol=0.5),
    call("numpy.linalg.slogdet", LOW_RANK[:3]),
    call("numpy.linalg.cholesky", POSITIVE, upper=True),
    call("numpy.linalg.eigvalsh", A, "U"),
    call("scipy.linalg.eigvalsh", A, lower=False),
    call("scipy.linalg.expm", A),
    call("scipy.linalg.solve", A, V, transposed=True),
    *(
        call("scipy.linalg.solve", POSITIVE, V, lower=lower, assume_a=kind)
        for lower in [False, True]
        for kind in ["sym", "pos", "gen"]
    ),
    *(
        call("scipy.linalg.solve_triangular", A, V, trans, lower, unit)
        for trans, lower, unit in [(0, False, False), ("T", True, False), (1, False, True)]
    ),
    *(call(p + "norm", V, order) for p in BOTH for order in [None, 0, 1, 2, 3, 0.5, -1, inf, -inf]),
    *(
        case
        for order in [None, "fro", "nuc", 1, -1, 2, -2, inf, -inf]
        for case in [
            call("numpy.linalg.norm", B, order),
            call("numpy.linalg.norm", STACK, order, (2, 0), True),
            call("numpy.linalg.cond", A, order),
        ]
    ),
    call("numpy.linalg.norm", STACK, 1, -1),
    call("numpy.linalg.norm", -2.5),
    call("numpy.linalg.vector_norm", STACK, ord=1, keepdims=True),
    call("numpy.linalg.matrix_norm", STACK, ord=2, keepdims=True),
]


@pytest.mark.parametrize(("name", "args", "options"), LINEAR_ALGEBRA)
def test_linear_algebra_agrees_with_the_library(name, args, options):
    compare(name, *args, **options)


def test_rational_and_repeated_eigenvalues_are_rational():
    assert fractions(run("numpy.linalg.eigvalsh", np.full((3, 3), 0.1))) == [0, 0, Fraction(3, 10)]
    assert fractions(run("numpy.linalg.eigvals", np.array([[0.1, 1], [0, 0.1]]))) == [Fraction(1, 10)] * 2
    assert run("numpy.linalg.norm", np.array([[0.3, 0.4], [0.6, 0.8], [0.6, 0.8]]), 2) == Fraction(3, 2)
    assert fractions(np.sort(abs(run("numpy.linalg.eigvals", CYCLE)))) == [Fraction(1, 2), Fraction(1, 2), 1]


def test_a_matrix_and_its_transpose_have_equal_spectra():
    left, right = (np.sort(run("numpy.linalg.eigvals", m)) for m in (A, A.T))
    assert np.all(left.real == right.real)
    assert np.all(np.sort(abs(left)) == np.sort(abs(right)))


@pytest.mark.parametrize(
    "use",
    [
        *(np.abs, np.real, np.imag, np.sort, np.sort_complex, np.sum, np.prod, np.max, np.argmax, np.conj),
        lambda z: max(abs(z)),
        lambda z: 1 / (1 - z**3 * 2),
        lambda z: z[np.argsort(abs(z))[-1]].real - z / z[1],
    ],
)
def test_complex_eigenvalues_behave_as_numpys(use):
    assert np.iscomplexobj(np.linalg.eigvals(A))
    agree(use(run("numpy.linalg.eigvals", A)), use(np.linalg.eigvals(A)))


def test_spectra_of_irrational_matrices_are_tight_enclosures():
    e = exp(Exact(1))
    assert tiny(run("numpy.linalg.eigvalsh", e * exact(np.ones((3, 3)))) - e * np.array([0, 0, 3]))
    found = np.sort(run("numpy.linalg.eigvals", e * exact(CYCLE)))
    assert tiny(abs(found - np.sort(run("numpy.linalg.eigvals", CYCLE)) * e))


def test_only_determined_eigenvectors_are_known():
    values, vectors = run("numpy.linalg.eig", np.array([[0.2, 0.3, 0.5]] * 3).T)
    stationary = vectors[:, np.argmax(values)]
    assert tiny(stationary / stationary.sum() - exact(np.array([0.2, 0.3, 0.5])))
    with pytest.raises(NotExact):
        assert vectors[0, np.argmin(values)] > 0


@pytest.mark.parametrize(
    ("name", "args", "options"),
    [
        call("numpy.linalg.inv", LOW_RANK[:3]),
        call("numpy.linalg.cholesky", -POSITIVE),
        call("numpy.linalg.matrix_rank", np.diag([1, 1e-20])),
        call("numpy.linalg.pinv", np.diag([1, 0.01]), 0.1),
        call("numpy.linalg.det", np.diag([1, inf])),
        call("scipy.linalg.solve", A, V, assume_a="diagonal"),
    ],
)
def test_linear_algebra_refuses_what_is_not_determined(name, args, options):
    with pytest.raises(NotExact):
        run(name, *args, **options)
