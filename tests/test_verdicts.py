"""Claims of known truth on which machine numbers mislead. Each gets the verdict that it deserves."""

import enum
import logging
import math
import time
import types

import numpy as np
import pytest
import scipy.optimize
import scipy.spatial.distance
import scipy.special
import scipy.stats
from rich.console import Console

import theorycheck as tc
from theorycheck import spaces
from theorycheck.engine.results import Record
from theorycheck.errors import NotExact
from theorycheck.exact.markers import widen
from theorycheck.report import terminal
from theorycheck.validation import floats

UNIT, BYTE, LAW = spaces.reals(0, 1), spaces.integers(0, 255), spaces.distributions()
LOG = logging.getLogger(__name__)
HALF_AT = {0.9: 0.5}

_rng = np.random.default_rng(0)
MODEL = tc.MDP(_rng.dirichlet(np.ones(3), (3, 2)), 5000 * _rng.random((3, 2)), 0.9)
OPTIMUM = tc.solve(MODEL).V


class Kind(enum.Enum):
    SINGLE = 1
    DOUBLE = 2


def run(function, inputs, cases=300):
    return tc.check(tc.claim(**inputs)(function), cases=cases)


def each(rows):
    return pytest.mark.parametrize(("function", "inputs"), rows.values(), ids=rows)


def unlisted():
    """1, from a call that has no exact counterpart."""
    return scipy.special.jv(0, 0)


def hoeffding(n, t):
    below = sum(scipy.special.comb(n, j) for j in range(min(n + 1, math.ceil(n * (0.5 + t)))))
    return tc.le(1 - below / 2**n, np.exp(-2 * n * t * t))


def value_iteration(k):
    V = np.zeros(3)
    for _ in range(k):
        V = (MODEL.r + MODEL.gamma * MODEL.P @ V).max(1)
    return tc.le(abs(V - OPTIMUM).max(), MODEL.gamma**k * abs(OPTIMUM).max())


def same_spectrum(m):
    P = m.P[:, 0]
    return tc.eq(np.sort(abs(np.linalg.eigvals(P))), np.sort(abs(np.linalg.eigvals(P.T))))


def contraction_in_float32(m, U, V):
    def backup(V):
        return (m.r.astype(np.float32) + np.float32(m.gamma) * m.P.astype(np.float32) @ V.astype("f")).max(1)

    return tc.le(abs(backup(U) - backup(V)).max(), m.gamma * abs(U - V).max())


def programme(m):
    rows = (m.gamma * m.P - np.eye(m.S)[:, None]).reshape(-1, m.S)
    return scipy.optimize.linprog(np.ones(m.S), A_ub=rows, b_ub=-m.r.ravel(), bounds=(None, None)).x


def chi2_is_attained(m):
    solution = tc.robust_solve(m, 0.1, "chi2")
    return tc.eq(solution.Q.max(1), solution.V)


def least_positive(x):
    tc.assume((x > 0).any())
    return tc.eq(np.sort(np.where(x > 0, x, np.nan))[0], x[x > 0].min())


def occupancy(m, rho):
    return (1 - m.gamma) * np.linalg.solve((np.eye(m.S) - m.gamma * m.P[:, 0]).T, rho)


def forgot_the_reward(m, pi):
    V = tc.evaluate(m, pi).V
    return tc.eq(V, m.gamma * (pi * (m.P @ V)).sum(1))


def logged(x):
    start = time.perf_counter()
    np.testing.assert_allclose(x / 3 * 3, x, atol=1e-12)
    LOG.debug("x = %s", x)
    logging.getLogger("other").debug(f"{1000 * (time.perf_counter() - start):.1f} ms")
    return tc.le(x, 0.5)


@each(
    {
        "fourth powers": (
            lambda T: tc.ge((np.arange(1, T + 1) ** 4).sum(), T**5 / 5),
            {"T": spaces.integers(1, 20_000)},
        ),
        "powers of two": (
            lambda H: tc.eq((2 ** np.arange(H)).sum(), 2**H - 1),
            {"H": spaces.integers(1, 100)},
        ),
        "hoeffding": (hoeffding, {"n": spaces.integers(60, 200), "t": spaces.reals(0, 0.5)}),
        "a model of the module's": (value_iteration, {"k": spaces.integers(300, 400)}),
        "a generator in assume": (
            lambda Q: tc.assume(row.max() <= 1 for row in Q) or tc.le(Q, 1),
            {"Q": spaces.q_functions(values=(0, 1.2))},
        ),
        "spectra": (same_spectrum, {"m": spaces.mdps()}),
        "float32": (
            contraction_in_float32,
            {"m": spaces.mdps(), "U": spaces.value_functions(), "V": spaces.value_functions()},
        ),
        "linprog": (lambda m: tc.eq(programme(m), tc.solve(m).V), {"m": spaces.mdps(states=(1, 3))}),
        "chi2": (chi2_is_attained, {"m": spaces.mdps(states=(1, 3), gamma=(0, 0.99))}),
        "two thirds": (lambda n: tc.eq(np.float32(2) / np.float32(n), 2 / n), {"n": spaces.integers(1, 9)}),
        "pinsker": (
            lambda p, q: tc.le(abs(p - q).sum() ** 2 / 2, scipy.special.rel_entr(p, q).sum()),
            {"p": LAW, "q": LAW},
        ),
        "a cast that wraps": (
            lambda a: tc.eq(np.array([a + 99]).astype(np.uint8), (a + 99) % 256),
            {"a": BYTE},
        ),
        "not of an array": (lambda a: tc.eq(~np.array([a], dtype=np.uint8), 255 - a), {"a": BYTE}),
        "not of a scalar": (lambda a: tc.eq(~(np.uint8(a) & 15), 255 - a % 16), {"a": BYTE}),
        "a shift": (lambda a: tc.eq(np.array([a], dtype="u1") << 4, a % 16 * 16), {"a": BYTE}),
        "a NaN sorts last": (least_positive, {"x": spaces.arrays(4, values=(-1, 1))}),
    }
)
def test_a_true_claim_holds(function, inputs):
    assert run(function, inputs).verdict == "held"


@each(
    {
        "overflow": (
            lambda H: tc.le(3 ** np.arange(H), 10**19),
            {"H": spaces.integers(1, 100), "exhaustive": True},
        ),
        "one is two": (
            lambda m, p: tc.eq(occupancy(m, p).sum(), 2),
            {"m": spaces.mdps(gamma=1 - 1e-7), "p": LAW},
        ),
        "large rewards": (
            lambda m, p: tc.eq(occupancy(m, p) - p, 0),
            {"m": spaces.mdps(rewards=(0, 1e6)), "p": LAW},
        ),
        "tiny rewards": (
            lambda m, pi: tc.eq(tc.solve(m).V - tc.evaluate(m, pi).V, 0),
            {"m": spaces.mdps(rewards=(0, 1e-10)), "pi": spaces.policies()},
        ),
        "off by one": (lambda n: tc.eq(sum(2**k for k in range(n)), 2**n), {"n": spaces.integers(60, 100)}),
        "a set": (
            lambda x, g: tc.le(x, 0.5 if g in {0.9, 0.99} else 1),
            {"x": UNIT, "g": spaces.choices(0.5, 0.9)},
        ),
        "a dict": (lambda x, g: tc.le(x, HALF_AT.get(g, 1)), {"x": UNIT, "g": spaces.choices(0.5, 0.9)}),
        "harmonic": (
            lambda T: tc.le(sum(1 / t for t in range(1, T + 1)), 8),
            {"T": spaces.integers(1, 5000)},
        ),
        "a given model near 1": (
            forgot_the_reward,
            {"m": spaces.fixed(tc.MDP(MODEL.P, MODEL.r / 5000, 1 - 1e-7)), "pi": spaces.policies()},
        ),
        "overflow beside a given model": (
            lambda m, H: tc.le(m.S ** np.arange(H), 10**19),
            {"m": spaces.fixed(MODEL), "H": spaces.integers(1, 100)},
        ),
        "a log, a timer and an assertion": (logged, {"x": UNIT}),
        "an enumeration": (lambda x: tc.le(x * Kind.DOUBLE.value, 1), {"x": UNIT}),
        "an infinite divergence": (
            lambda p, q: tc.le(scipy.special.rel_entr(p, q).sum(), 1000),
            {"p": LAW, "q": LAW},
        ),
    }
)
def test_a_false_claim_is_certified(function, inputs):
    result = run(function, inputs)
    assert (result.verdict, result.certified) == ("refuted", True)


@each(
    {
        "int8": (
            lambda x: tc.eq(np.array([x]).astype(np.int8), x),
            {"x": spaces.integers(0, 300), "exhaustive": True},
        ),
        "quantising": (
            lambda x: tc.le(abs(np.round(np.array([x]) * 200).astype(np.int8) / 200 - x), 1 / 400),
            {"x": spaces.reals(-1, 1)},
        ),
        "a borrowed dtype": (
            lambda a: tc.eq(np.array([a]).astype(np.zeros(1, np.int8).dtype), a),
            {"a": BYTE},
        ),
    }
)
def test_a_cast_that_wraps_is_never_dismissed(function, inputs):
    assert run(function, inputs).verdict == "suspect"


def test_overflow_before_a_call_that_does_not_replay_is_no_pass():
    result = run(
        lambda n: tc.le(np.prod(np.arange(1, n + 1)) * unlisted(), 1e19), {"n": spaces.integers(1, 60)}
    )
    assert result.verdict == "inconclusive" and "overflows" in result.reason


def test_a_faint_gap_in_a_tiny_range_is_no_pass_without_a_replay():
    inputs = {"u": spaces.arrays(2, values=(-1e-12, 1e-12))}
    assert run(lambda u: tc.eq((1 - 1e-10) * u.sum(), unlisted() * u.sum()), inputs).verdict == "suspect"


def test_an_infinity_from_dividing_by_zero_is_a_mistake():
    assert run(lambda p: tc.le((1 / p).sum(), 1e300), {"p": LAW}).verdict == "error"


def test_the_last_digits_of_a_given_model_refute_nothing():
    a, b = math.sin(1) ** 2 / 3, math.cos(1) ** 2 / 7
    circulant = np.array([np.roll([a, b, 1 - a - b], shift) for shift in range(3)])
    model = tc.MDP(circulant[:, None], np.array([[a], [b], [a + b]]), 0.9)
    inputs = {"m": spaces.fixed(model), "x": spaces.reals(1, 2)}
    result = run(lambda m, x: tc.eq(x * (m.r[0] + m.r[1]), x * m.r[2]), inputs)
    assert result.verdict == "held" and "last digits" in result.reason


def test_the_reason_names_what_was_dismissed():
    wraps = run(lambda n: tc.ge(np.power(2, n), 1), {"n": spaces.integers(60, 63)})
    assert "1 failure in floats was dismissed as integer overflow" in wraps.reason
    rounds = run(lambda x: tc.le(abs(np.float64(np.float32(x)) - x), 1e-9), {"x": spaces.reals(50, 100)})
    assert rounds.verdict == "held" and "failures in floats were dismissed as rounding" in rounds.reason


def test_the_terminal_marks_a_pass_in_floats_alone():
    results = [run(f, {"x": UNIT}) for f in (lambda x: tc.le(x, 2 * unlisted()), lambda x: tc.le(x, 2))]
    console = Console(width=100)
    with console.capture() as capture:
        console.print(terminal.table(Record(results=results)))
    assert capture.get().count("held in floats") == 1


def test_wide_balls_do_not_count_as_exact():
    inputs = {"m": spaces.mdps(gamma=1 - 1e-8)}
    result = run(lambda m: tc.le(widen(m.r, 10), 2), inputs)
    assert result.verdict == "held" and "held exactly" not in result.reason


# Relations that are thrown away


def statement(x):
    tc.le(x, 0.5)
    return tc.le(x, 1)


def comprehension(x):
    [tc.le(x, a * b) for a in (0.2, 0.5) for b in (1, 2) if b]
    return tc.le(x, 1)


def overwritten(x):
    relation = tc.le(x, 0.5)
    relation = tc.le(x, 1)
    return [relation]


@pytest.mark.parametrize("function", [statement, comprehension, overwritten])
def test_a_dropped_relation_is_an_error_at_its_line(function):
    result = run(function, {"x": UNIT})
    assert result.verdict == "error"
    assert f":{function.__code__.co_firstlineno + 1}: this relation is never checked" in result.reason


def mapped(x):
    relations = []
    relations.extend(map(tc.le, [x, x], [1, 2]))
    return relations


def either(x):
    a, b = tc.le(x, 0.5), tc.ge(x, 0.5)
    return a if x < 0.5 else b


def replaced_on_one_path(x):
    relation = tc.le(x, 0.5)
    if x > 0.5:
        relation = tc.le(x, 1)
    return relation


def picked(x):
    return {True: tc.le(x, 0.5), False: tc.ge(x, 0.5)}[bool(x < 0.5)]


def borrowed(x):
    others = [either(y) for y in (x, x / 2)]
    return tc.le(others[0].lhs, 2 * either(x).rhs)


@pytest.mark.parametrize("function", [mapped, either, replaced_on_one_path, picked, borrowed])
def test_a_relation_that_is_used_is_not_dropped(function):
    assert run(function, {"x": UNIT}).verdict == "held"


# With high probability


def often(trials, delta=0.05):
    return tc.whp(trials, delta=delta, batched=True)


def centred(mu, one=lambda: 1):
    def trials(rng, k):
        x = rng.normal(mu, 1, (k, 4))
        return tc.eq((x - x.mean(1, keepdims=True)).sum(1) * one(), 0)

    return often(trials)


def doubling(n, one=lambda: 1):
    return often(lambda rng, k: tc.ge(2 ** rng.binomial(n, 0.8, k) * one(), 1))


def variance(r):
    def trial(rng):
        x = rng.choice(r, 5)
        return tc.ge((x**2).mean() - x.mean() ** 2, 0)

    return tc.whp(trial, delta=0.2)


def frequencies(m, one=lambda: 1):
    p = m.P[0, 0]
    return often(lambda rng, k: tc.le(abs(rng.multinomial(7, p, size=k) / 7 - p).max(1), 0.01 * one()))


def l1_deviation(p, n):
    bound = np.sqrt(2 * (len(p) * np.log(2) + np.log(20)) / n)
    return often(lambda rng, k: tc.le(abs(rng.multinomial(n, p, size=k) / n - p).sum(1), bound))


NEAR_ONE = {"m": spaces.mdps(gamma=1 - 1e-7, states=(2, 4))}


@each(
    {
        "a long horizon": (frequencies, NEAR_ONE),
        "a long horizon, in floats": (lambda m: frequencies(m, unlisted), NEAR_ONE),
        "a large input": (
            lambda c: often(lambda rng, k: [tc.le(c[0] * rng.random(k), c[0]), tc.le(rng.random(k), 0.5)]),
            {"c": spaces.arrays(2, values=(0, 1e9))},
        ),
        "hidden by overflow": (
            lambda n: often(lambda rng, k: tc.le(2 ** rng.binomial(n, 0.8, k), 1e19)),
            {"n": spaces.integers(1, 100)},
        ),
        "an offset": (
            lambda mu: often(lambda rng, k: tc.le(rng.normal(mu, 0.01, k), mu)),
            {"mu": spaces.reals(1e8, 1e9)},
        ),
        "a one-sided quantile": (
            lambda s: often(lambda rng, k: tc.le(abs(rng.normal(0, s, k)), 3.0902 * s), 0.001),
            {"s": spaces.reals(1, 2)},
        ),
    }
)
def test_trials_that_really_fail_refute(function, inputs):
    assert run(function, inputs, 40).verdict == "refuted"


@each(
    {
        "rounding": (centred, {"mu": spaces.reals(1e7, 1e8)}),
        "overflow": (doubling, {"n": spaces.integers(80, 100)}),
        "cancellation": (variance, {"r": spaces.arrays(3, values=(1, 1e12))}),
        "l1": (l1_deviation, {"p": spaces.distributions(states=(2, 20)), "n": spaces.integers(10, 1000)}),
    }
)
def test_trials_that_fail_only_in_floats_do_not_refute(function, inputs):
    assert run(function, inputs, 40).verdict == "held"


@each(
    {
        "rounding": (lambda mu: centred(mu, unlisted), {"mu": spaces.reals(1e7, 1e8)}),
        "overflow": (lambda n: doubling(n, unlisted), {"n": spaces.integers(80, 100)}),
    }
)
def test_such_trials_are_suspect_if_they_do_not_replay(function, inputs):
    assert run(function, inputs, 40).verdict == "suspect"


# Everyday calls

HOLDER = types.SimpleNamespace(helper=lambda x: np.sqrt(x) / 3)
CALLS = {
    "linprog": lambda m, P: programme(m).sum(),
    "eigvals": lambda m, P: abs(np.linalg.eigvals(P)).max(),
    "eigvalsh": lambda m, P: np.linalg.eigvalsh(P + P.T)[-1],
    "2-norm": lambda m, P: np.linalg.norm(P, 2),
    "pinv": lambda m, P: np.linalg.pinv(P).sum(),
    "cholesky": lambda m, P: np.linalg.cholesky(P @ P.T + np.eye(m.S)).sum(),
    "interp": lambda m, P: np.interp(P[0, 0], [0, 1], [1, 2]),
    "quantile": lambda m, P: np.quantile(P, 0.9),
    "cov": lambda m, P: np.cov(P).sum() + 1,
    "bincount": lambda m, P: np.bincount(np.arange(m.S), weights=P[0]).sum(),
    "indices": lambda m, P: np.indices((m.S, m.A)).sum(),
    "binom": lambda m, P: scipy.stats.binom.cdf(2, 5, P[0, 0]),
    "entropy": lambda m, P: scipy.stats.entropy(P[0]),
    "wasserstein": lambda m, P: scipy.stats.wasserstein_distance(P[0], m.r[:, 0]),
    "an attribute": lambda m, P: HOLDER.helper(P[0, 0]),
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_an_everyday_call_keeps_its_certificate(call):
    assert run(lambda m: tc.le(call(m, m.P[:, 0]), 0.01), {"m": spaces.mdps(states=(2, 3))}, 100).certified


X = np.array([0.7, -0.3, 0.5])


@pytest.mark.parametrize(
    "call",
    [
        lambda x: np.digitize(x, [0, 0.5]),
        lambda x: np.digitize(x, [0, 0.5], right=True),
        lambda x: np.cross(x, [1, 2, 4]),
        lambda x: np.nanmean(np.where(x > 0, x, np.nan)),
        lambda x: np.nan_to_num(np.array([np.nan, np.inf, -np.inf, x[0]]), nan=1, posinf=2, neginf=3),
        lambda x: scipy.spatial.distance.cdist([x, x * x], [x, 2 * x, -x]),
        lambda x: scipy.spatial.distance.cdist([x, x * x], [-x], "sqeuclidean"),
        lambda x: scipy.stats.t.cdf(x, 3) + scipy.stats.t.pdf(x, 2.5) + scipy.stats.t.ppf(abs(x), 4),
        lambda x: np.vectorize(lambda v: 1 if v > 0 else 0)(x) << 1,
        lambda x: np.sort(np.outer(x, x), axis=0),
        lambda x: np.sort(np.outer(x, x), axis=None),
        lambda x: max(x[0], x[1] * np.nan, np.sqrt(x[2])),
    ],
)
def test_a_replayed_call_agrees_with_floats(call):
    np.testing.assert_allclose(floats(tc.exactly(call)(X)), call(X), rtol=1e-9)


@pytest.mark.parametrize(
    "call",
    [
        *(np.sort, np.argsort, np.argmax, np.argmin, np.unique),
        lambda x: np.partition(list(x), 1),
        lambda x: np.searchsorted([0, 1], x),
        lambda x: x.argmax(),
        lambda x: x.argsort(),
        lambda x: x.sort(),
        lambda x: np.vectorize(lambda v: 0 if v > 0.6 else v)(x[:2]),
        lambda x: time.perf_counter() > 0 or x,
    ],
)
def test_what_a_replay_would_get_wrong_is_refused(call):
    with pytest.raises(NotExact):
        tc.exactly(lambda x: call(x))(np.array([0.7, 0.2, np.nan]))
