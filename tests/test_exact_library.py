"""Each exact counterpart against the library in floats, and against closed forms."""

import importlib
import itertools
import math
import pkgutil
from fractions import Fraction

import numpy as np
import pytest
import scipy.optimize
import scipy.special

from theorycheck.errors import NotExact
from theorycheck.exact import library
from theorycheck.exact.array import ExactArray, exact_array
from theorycheck.exact.functions import FUNCTIONS, exp
from theorycheck.exact.library import programmes
from theorycheck.exact.library.complexes import Complex
from theorycheck.exact.markers import exactly
from theorycheck.exact.number import Exact
from theorycheck.mdp.model import MDP
from theorycheck.oracles.planning import lp_occupancy, lp_reward, lp_values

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
    call("scipy.linalg.lstsq", LOW_RANK, V, cond=1e-10),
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


W, P, Q = np.array([0.5, 2, 1, 3]), np.array([0.2, 0, 0.5, 0.3]), np.array([0.1, 0.4, 0.25, 0.25])
LEVELS = np.array([0, 0.125, 0.25, 0.5, 0.7, 1])
METHODS = ["linear", "lower", "higher", "nearest", "midpoint", "inverted_cdf", "averaged_inverted_cdf"]
METHODS += ["interpolated_inverted_cdf", "hazen", "weibull"]
EDGES = np.array([-inf, -2.5, -1, -0.5, 0, 0.5, 1, 1.5, 2, 8, inf, nan])
MASKED = np.array([[0.5, -inf, 2], [-inf, -inf, 1000]])

EVERYDAY = [
    *(
        call("numpy." + f, x, **options)
        for f in ["mean", "var", "std", "median", "average"]
        for x, options in [
            (V, {}),
            (2.5, {}),
            ([1, 2, 4], {}),
            (STACK, {"axis": -1}),
            (STACK, {"axis": (0, 2), "keepdims": True}),
        ]
    ),
    call("numpy.std", A, 0, ddof=1),
    *(call("numpy.average", A, axis, W, True) for axis in [0, 1, -2]),
    call("numpy.average", V, weights=W),
    *(call("numpy." + f, *args) for f in ["cov", "corrcoef"] for args in [[A], [V], [V, W], [B, V, False]]),
    call("numpy.cov", A, bias=True, aweights=W),
    call("numpy.cov", A, ddof=2, fweights=[1, 2, 3, 1], aweights=W),
    *(call("numpy.quantile", x, LEVELS, -1, method=m) for m in METHODS for x in [A, STACK, V[:1]]),
    call("numpy.percentile", A, [10, 50], axis=0, keepdims=True),
    call("numpy.bincount", np.array([3, 0, 3, 1]), W, minlength=6),
    call("numpy.bincount", [3, 0, 3]),
    call("numpy.histogram", A, 7),
    call("numpy.histogram", [2, 2], 2),
    call("numpy.histogram", W, 4, (0, 2), weights=V),
    call("numpy.histogram", W, [0, 1, 1.5, 3], density=True),
    call("numpy.interp", EDGES, [-1, 0.5, 0.5, 2], V),
    call("numpy.interp", EDGES, [-1, 0, 1, 2], V, left=7, right=-inf),
    call("numpy.interp", 0.3, [0, 1], [1, 3]),
    *(call("numpy.trapezoid", A, x, axis=axis) for x in [None, W, POSITIVE] for axis in [0, -1]),
    call("scipy.integrate.trapezoid", V, dx=0.1),
    call("numpy.polyval", V, B),
    call("numpy.polyval", [1, 2], 0.5),
    call("numpy.gradient", STACK, 0.5),
    call("numpy.gradient", A, np.cumsum(W), axis=0),
    *(call("numpy.isclose", EDGES[:, None], EDGES, 0.3, equal_nan=flag) for flag in [False, True]),
    *(call(f, 1.0, x) for f in ["numpy.allclose", "math.isclose"] for x in [1 + 1e-10, 1 + 1e-7, 1.1, inf]),
    call("scipy.stats.entropy", W, base=2),
    call("scipy.stats.entropy", P, Q),
    call("scipy.stats.entropy", Q, P),
    call("scipy.stats.entropy", abs(A), Q, axis=1),
    call("scipy.stats.wasserstein_distance", V, W, P, Q),
    call("scipy.stats.wasserstein_distance", V, [0, 1]),
    *(
        call("scipy.spatial.distance." + f, P, W)
        for f in ["jensenshannon", "cityblock", "euclidean", "chebyshev"]
    ),
    call("scipy.spatial.distance.jensenshannon", abs(A), abs(A.T), 2, axis=1),
    *(
        call("scipy.special." + f, np.array([[0], [5], [4.5]]), [-1, 0, 2, 2.5, 7])
        for f in ["comb", "perm", "binom"]
    ),
    *(call("scipy.special." + f, 9, k, exact=True) for f in ["comb", "perm"] for k in [-1, 4, 10]),
    call("scipy.special.comb", 4, 6, repetition=True),
    call("scipy.special.factorial", [-1, 0, 5, 2.5]),
    call("scipy.special.factorial", 12, exact=True),
    *(call("scipy.special." + f, [-1.5, 0.5, 1, 6]) for f in ["gamma", "digamma", "zeta", "log_ndtr"]),
    call("scipy.special.zeta", 2.5, W),
    call("math.gamma", 2.5),
    *(call("scipy.special." + f, W[:, None], W) for f in ["beta", "betaln"]),
    *(call("scipy.special." + f, W[:, None], [0, 0.3, 4, inf]) for f in ["gammainc", "gammaincc"]),
    call("scipy.special.betainc", W[:, None, None], W[:, None], LEVELS),
    *(call("scipy.special." + f, np.arange(6)[:, None], 5, LEVELS) for f in ["bdtr", "bdtrc"]),
    *(call("scipy.special." + f, LEVELS) for f in ["ndtri", "erfinv", "erfcinv", "lambertw"]),
    call("scipy.special.erfinv", -LEVELS),
    call("scipy.special.lambertw", -0.2, -1),
    *(
        call("scipy.special." + f, x, axis=axis)
        for f in ["logsumexp", "softmax", "log_softmax"]
        for x, axis in [(V, None), (STACK, (0, 1)), (MASKED, 1), (MASKED, 0)]
    ),
    call("scipy.special.logsumexp", A, 1, P, True),
    call("scipy.special.logsumexp", 0.5),
    call("numpy.real", V),
    call("numpy.imag", V),
    call("numpy.sort_complex", V),
]


@pytest.mark.parametrize(("name", "args", "options"), EVERYDAY)
def test_everyday_calls_agree_with_the_library(name, args, options):
    compare(name, *args, **options)


def test_rational_answers_are_rational():
    assert run("numpy.std", [0.1, 0.7]).fraction() == Fraction(3, 10)
    assert run("numpy.quantile", [0.1, 0.2, 0.7], 0.6).fraction() == Fraction(3, 10)
    assert run("scipy.special.comb", 100, 50).fraction() == math.comb(100, 50)
    assert run("scipy.special.betainc", 2, 1, 0.1).fraction() == Fraction(1, 100)
    assert fractions(run("scipy.special.softmax", [0.3, -inf, 0.3])) == [Fraction(1, 2), 0, Fraction(1, 2)]
    assert TABLE["scipy.stats.binom"].sf(199, 200, exact(0.1)).fraction() == Fraction(1, 10**200)


LAWS = [
    *(("binom", shape) for shape in [(7, 0.3), (3, 0.0), (3, 1.0), (0, 0.4), (9, 0.45, 2)]),
    *[("bernoulli", (0.3,)), ("poisson", (2.5,)), ("geom", (0.2,)), ("hypergeom", (12, 7, 8))],
    *[("norm", ()), ("norm", (1, 2.5)), ("uniform", (-1, 2.5)), ("expon", (0, 2))],
    *[("beta", (2, 3)), ("beta", (1.5, 2.5, -1, 4)), ("gamma", (2.5,)), ("chi2", (3,)), ("chi2", (2, 1, 2))],
]


@pytest.mark.parametrize(("name", "parameters"), LAWS)
def test_distributions_agree_with_scipy(name, parameters):
    mine, theirs = TABLE[f"scipy.stats.{name}"], pkgutil.resolve_name(f"scipy.stats.{name}")
    density = "pmf" if hasattr(theirs, "pmf") else "pdf"
    points = np.arange(-2, 9, 1 if name == "hypergeom" else 0.5)
    calls = [(f, points) for f in [density, "log" + density, "cdf", "sf", "logcdf", "logsf"]]
    calls += [
        ("cdf", [-inf, inf]),
        ("ppf", LEVELS),
        ("isf", LEVELS),
        ("mean",),
        ("var",),
        ("std",),
        ("median",),
    ]
    for method, *point in calls:
        with np.errstate(all="ignore"):
            expected = getattr(theirs, method)(*point, *parameters)
        agree(getattr(mine, method)(*exact(point), *exact(parameters)), expected)
        agree(getattr(mine(*exact(parameters)), method)(*exact(point)), expected)


def test_distributions_take_keywords_and_refuse_bad_parameters():
    binom = TABLE["scipy.stats.binom"]
    assert fractions(binom.cdf(k=0, n=np.array([1, 2]), p=exact(0.5))) == [Fraction(1, 2), Fraction(1, 4)]
    with pytest.raises(NotExact):
        binom.cdf(1, 3, exact(1.5))
    with pytest.raises(TypeError):
        binom.cdf(1, 3, exact(0.5), scale=2)


def test_a_quantile_found_by_newtons_method_encloses_the_closed_form():
    found = TABLE["scipy.stats.beta"].ppf(exact(0.09), 2, 1)  # the cdf is x²
    assert tiny(found - Fraction(3, 10))
    with pytest.raises(NotExact):
        assert found != Fraction(3, 10)


def library_ufunc(name):
    return getattr(np, name, None) or getattr(scipy.special, name, None)


@pytest.mark.parametrize("name", [name for name in FUNCTIONS if isinstance(library_ufunc(name), np.ufunc)])
def test_scalar_functions_agree_at_every_edge(name):
    ufunc = library_ufunc(name)
    for point in itertools.product(EDGES.tolist(), repeat=ufunc.nin):
        if (name, point) == ("pow", (-inf, 0.5)):
            continue  # NumPy answers NaN or +∞, depending on the shape of the exponent
        signless = name in ("copysign", "atan2", "arctan2") and (0 in point or math.isnan(point[1]))
        try:
            found = Exact(FUNCTIONS[name](*exact(point))).floats()
        except NotExact:
            assert signless or (name, point) == ("gammaln", (-inf,))
            continue
        with np.errstate(all="ignore"):
            assert found == pytest.approx(float(ufunc(*point)), rel=1e-12, nan_ok=True), point


def test_whole_logarithms_and_roots_are_rational():
    assert FUNCTIONS["log10"](exact(0.001)).fraction() == -3
    assert FUNCTIONS["log"](Exact(243), Exact(3)).fraction() == 5
    assert FUNCTIONS["cbrt"](exact(-0.027)).fraction() == Fraction(-3, 10)
    assert math.isnan(FUNCTIONS["log"](Exact(Fraction(-1, 10**400))).value)


def linear_programmes():
    """Small integer data, so that ties, redundant rows, empty and unbounded regions are all common."""
    rng = np.random.default_rng(1)
    choices = [(0, None), (None, None), (-1, 2), (None, 1), (1, 1)]
    for _ in range(150):
        n, ub, eq = rng.integers(1, 5), rng.integers(0, 5), rng.integers(0, 3)
        data = [rng.integers(-2, 3, shape) for shape in [n, (ub, n), ub, (eq, n), eq]]
        yield *data, [choices[i] for i in rng.integers(0, 5, n)]


def test_linprog_follows_the_solver():
    statuses = set()
    for problem in linear_programmes():
        expected, found = scipy.optimize.linprog(*problem), run("scipy.optimize.linprog", *problem)
        statuses.add(found.status)
        assert (found.status, found.success) == (expected.status, expected.success)
        if found.success:
            for field in ["fun", "x", "slack", "con"]:
                agree(found[field], expected[field])
            for group in ["ineqlin", "eqlin", "lower", "upper"]:
                agree(found[group].marginals, expected[group].marginals)
                agree(found[group].residual, expected[group].residual)
    assert statuses == {0, 2, 3}


def test_the_simplex_method_gives_only_what_every_solver_must(monkeypatch):
    monkeypatch.setattr(programmes, "_checked_vertex", lambda *_: None)
    known = []
    for problem in linear_programmes():
        expected, found = scipy.optimize.linprog(*problem), run("scipy.optimize.linprog", *problem)
        assert found.status == expected.status
        if found.success:
            agree(found.fun, expected.fun)
            known.append("x" in vars(found))
            if known[-1]:
                agree(found.x, expected.x)
            if "marginals" in vars(found.ineqlin):
                for group in ["ineqlin", "eqlin", "lower", "upper"]:
                    agree(found[group].marginals, expected[group].marginals)
    assert set(known) == {True, False}


def test_linprog_sees_what_is_below_the_solvers_tolerance():
    linprog, small = TABLE["scipy.optimize.linprog"], Fraction(1, 10**30)
    assert linprog([1], [[1]], [Exact(-small)]).status == 2
    for cost in ([Exact(1 + small), 1], [1, Exact(1 + small)]):
        found = linprog(cost, A_eq=[[1, 1]], b_eq=[1])
        assert found.fun.fraction() == 1
        assert fractions(found.x) == [int(x == 1) for x in cost]


def test_linprog_takes_irrational_data():
    e = exp(Exact(1))
    found = TABLE["scipy.optimize.linprog"]([-1, -1], [[e, 1], [1, e]], [1, 1])
    assert tiny(found.fun + 2 / (1 + e))
    assert tiny(found.ineqlin.marginals + 1 / (1 + e))


def two_states(rewards):
    """Action 0 stays and action 1 moves to the other state."""
    return MDP(np.array([[[1.0, 0], [0, 1]], [[0, 1], [1, 0]]]), np.array(rewards), 0.9)


def test_the_planning_programmes_replay():
    mdp, rho = two_states([[0, 0.1], [1, 0]]), np.array([1.0, 0])
    assert fractions(exactly(lp_values)(mdp)) == [Fraction(91, 10), 10]
    assert fractions(exactly(lp_occupancy)(mdp, rho)) == [0, Fraction(1, 10), Fraction(9, 10), 0]


def test_tied_actions_have_values_but_no_one_occupancy():
    mdp = two_states([[1.0, 1], [1, 1]])
    assert fractions(exactly(lp_values)(mdp)) == [10, 10]
    assert exactly(lp_reward)(mdp, np.array([0.5, 0.5])) == 1
    with pytest.raises(NotExact):
        exactly(lp_occupancy)(mdp, np.array([0.5, 0.5]))
