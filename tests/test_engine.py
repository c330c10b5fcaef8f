"""Verdicts: each is earned, none is false, and a user's mistake is named at the user's line."""

import collections
import math
from fractions import Fraction

import numpy as np
import pytest
import scipy.special

import theorycheck as tc
from theorycheck import spaces
from theorycheck.engine.rates import Exponent, Findings
from theorycheck.errors import Inaccurate

UNIT = spaces.reals(0, 1)


@tc.claim(mdp=spaces.mdps(states=(2, 5), actions=(2, 3), gamma=(0.5, 0.95)), Q=spaces.q_functions())
def _greedy_loss(mdp, Q, c=1.9):
    best = tc.solve(mdp)
    loss = abs(best.V - tc.evaluate(mdp, Q.argmax(1)).V).max()
    return tc.le(loss, c * abs(Q - best.Q).max() / (1 - mdp.gamma))


def run(function, cases=1000, **options):
    return tc.check(tc.claim(**options)(function), cases=cases)


def numbers(data):
    if isinstance(data, dict):
        return [x for key, value in data.items() if key != "type" for x in numbers(value)]
    return [x for item in data for x in numbers(item)] if isinstance(data, list) else [Fraction(data)]


@pytest.mark.parametrize("seed", range(4))
def test_a_subtly_false_lemma_is_refuted_exactly_and_simply(seed):
    result = tc.check(_greedy_loss, seed=seed)
    assert (result.verdict, result.certified, result.ok) == ("refuted", True, False)
    assert result.counterexample["mdp"].P.shape == (2, 2, 2)
    assert max(x.denominator for x in numbers(result.case.inputs)) <= 100
    assert Fraction(result.case.exact_lhs) > Fraction(result.case.exact_rhs)
    relation = _greedy_loss(**result.counterexample)
    assert relation.lhs > relation.rhs


def test_the_true_constant_holds_and_is_found_sharp():
    result = tc.sharpen(_greedy_loss.changed(c=2), cases=20_000)
    assert result.verdict == "held"
    assert 0.99 < result.tightness < 1 + 1e-6
    relation = _greedy_loss(**result.tightest, c=2)
    assert relation.lhs / relation.rhs == pytest.approx(result.tightness, rel=1e-3)
    assert tc.sharpen(_greedy_loss, cases=20_000).tightness == pytest.approx(2 / 1.9, rel=0.01)


def test_a_budget_of_cases_is_repeatable():
    assert tc.check(_greedy_loss, seed=5) == tc.check(_greedy_loss, seed=5)
    assert tc.check(_greedy_loss.changed(c=2), cases=777).cases == 777


def test_a_budget_of_seconds_ends():
    assert tc.check(_greedy_loss.changed(c=2), seconds=0.3).verdict in ("proved", "held", "inconclusive")


def test_rounding_is_not_a_counterexample():
    result = run(lambda x: tc.le((x + 1e12) - 1e12, x), x=UNIT)
    assert result.verdict == "held"
    assert "rounding" in result.reason


def test_rounding_is_not_a_counterexample_where_replay_is_impossible():
    def noisy(x):
        y = scipy.special.jv(0, x)
        return tc.le(abs(y * 3 / 3 * 7 / 7 - y) * 1e16, 0.1)

    assert run(noisy, 300, x=UNIT).verdict == "suspect"


def test_a_float_only_claim_is_only_suspect():
    result = run(lambda x: tc.le(scipy.special.jv(0, x), 0.8), x=UNIT)
    assert (result.verdict, result.certified, result.ok) == ("suspect", False, False)
    assert result.counterexample is None and result.case.lhs > 0.8
    assert "no exact replay" in result.reason and "test_engine.py" in result.reason


def test_roots_and_logarithms_are_certified_in_balls():
    def pinsker(p, q):
        return tc.le(abs(p - q).sum(), np.sqrt(1.9 * max((p * np.log(p / q)).sum(), 0)))

    law = spaces.distributions(states=(2, 4), least=0.01)
    result = run(pinsker, 5000, p=law, q=law)
    assert result.certified and "+/-" in result.case.exact_rhs


def test_tiny_sides_still_have_teeth():
    assert run(lambda x: tc.le(1e-13 * x, 0.9e-13), x=UNIT).certified
    assert run(lambda x: tc.le(1e-13 * x, 1e-13), x=UNIT).verdict == "held"


@pytest.mark.parametrize(
    "relation",
    [lambda gap: tc.le(gap, 0), lambda gap: tc.ge(5 - gap, 5), lambda gap: [tc.eq(1, 1), tc.le([0, gap], 0)]],
)
def test_a_small_pocket_is_found_however_the_relation_is_written(relation):
    result = run(lambda x: relation(0.01 - abs(x - 0.37).sum()), 20_000, x=spaces.arrays(4))
    assert result.certified


@pytest.mark.parametrize("kind", [tuple, list, collections.deque])
def test_an_assumed_relation_between_sequences_holds_entry_by_entry(kind):
    def second_is_small(a, b, most):
        tc.assume(tc.le(kind([a, b]), kind([0.5, 0.5])))
        return tc.le(b, most)

    assert run(second_is_small, a=UNIT, b=UNIT, most=spaces.reals(0.5, 1)).ok
    assert run(second_is_small, a=UNIT, b=UNIT, most=spaces.reals(0.25, 1)).verdict in ("refuted", "suspect")


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: tc.assume(tc.le({x}, {x, 2})), "is a set"),
        (lambda x: tc.le(tc.exactly(lambda y: y * y)(x), x), "leave out tc.exactly"),
    ],
)
def test_a_side_that_floats_cannot_compare_is_named(function, message):
    result = run(function, x=UNIT)
    assert result.verdict == "error" and message in result.reason


def test_a_relation_in_assume_leads_the_search():
    def narrow(x):
        tc.assume(tc.le(abs(x - 0.37), 0.01))
        return tc.le(x.sum(), 6 * 0.375)

    assert run(narrow, 20_000, x=spaces.arrays(6)).certified


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: tc.assume(x > 2), "met the assumptions"),
        (lambda x: tc.le(0 * x, 0), "informative"),
        (lambda x: [], "informative"),
        (lambda x: tc.le(x, 1, informative=x > 2), "informative"),
        (lambda x: tc.le(x, 1, informative={"low": x < 0.5, "absent": x > 2}), "absent"),
    ],
)
def test_a_check_that_could_not_fail_is_inconclusive(function, message):
    result = run(function, x=UNIT)
    assert result.verdict == "inconclusive" and not result.ok
    assert message in result.reason


def test_an_inaccurate_solver_is_inconclusive():
    def flaky(x):
        if x > 0.1:
            raise Inaccurate("optimal_inaccurate")
        return tc.le(x, 1)

    assert run(flaky, x=UNIT).verdict == "inconclusive"


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: x <= 1, "returned a bool"),
        (lambda x: None, "returned None"),
        (lambda x: tc.le(x < 2, 1), "is a bool"),
        (lambda x: tc.le(x, math.nan), "not finite"),
        (lambda x: tc.le([x, math.inf], 1), "not finite"),
        (lambda x: tc.le(1 / x, 1e300), "ZeroDivisionError"),
        (lambda x: tc.le(np.ones(3), np.ones((3, 1))), "do not match"),
        (lambda x: tc.le(x, 1) and tc.le(0, x), "not a bool"),
        (lambda x: exit(3), "SystemExit"),
    ],
)
def test_a_mistake_is_an_error_at_the_users_line(function, message):
    result = run(function, x=UNIT)
    assert result.verdict == "error" and result.counterexample is None
    assert message in result.reason
    assert f"test_engine.py:{function.__code__.co_firstlineno}:" in result.reason


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"y": UNIT}, "unknown input 'y'"),
        ({}, "'x' has no space"),
        ({"x": (0, 1)}, "must be a space"),
        ({"x": spaces.mdps}, "must be a space"),
        ({"x": UNIT, "exhaustive": True}, "exhaustive needs"),
    ],
)
def test_a_wrong_declaration_is_refused_at_the_users_line(options, message):
    with pytest.raises(tc.InputError, match=rf"test_engine.py:\d+.*{message}"):
        tc.claim(**options)(lambda x: tc.le(x, 1))


def test_a_claim_may_change_its_arrays():
    def scribbles(Q):
        before = Q.max()
        Q *= 0
        return tc.le(before, 9)

    assert run(scribbles, Q=spaces.q_functions()).counterexample["Q"].max() > 9


def test_a_surviving_variant_spoils_the_result():
    variants = [
        tc.Variant("smaller", c=0.9),
        tc.Variant("wider", x=spaces.reals(0, 2)),
        tc.Variant("idle", c=2),
    ]
    result = run(lambda x, c=1: tc.le(x, c), x=UNIT, variants=variants)
    assert [v.verdict for v in result.variants] == ["refuted", "refuted", "held"]
    assert result.verdict == "held" and not result.ok


def test_enumeration_proves_only_what_exact_arithmetic_settles():
    n = spaces.integers(1, 30)
    assert run(lambda n: tc.eq(n * (1 / n), 1), n=n).verdict == "held"
    proved = run(lambda n: tc.eq(n * (1 / n), 1), n=n, exhaustive=True)
    assert proved.verdict == "proved" and "all 30 cases" in proved.scope
    assert run(lambda n: tc.le(1 + 1e-20 * n, 1), n=n, exhaustive=True).certified
    assert run(lambda n: tc.le(n, 29), n=n, exhaustive=True).counterexample == {"n": 30}


@pytest.mark.parametrize(("shift", "verdict"), [(0, "held"), (1, "inconclusive")])
def test_a_symbolic_proof_must_go_through(shift, verdict):
    def proof():
        import sympy

        x = sympy.Symbol("x", real=True)
        return tc.le(2 * x + shift, x**2 + 1)

    def unread(x):
        return tc.le(2 * np.sin(x), np.sin(x) ** 2 + 1)

    assert run(unread, x=UNIT, proof=tc.Proof("all reals", proof)).verdict == verdict


def test_an_experiment_is_at_best_consistent():
    @tc.experiment(variants=[tc.Variant("cubic", theory={"slope": 3})])
    def rate(run):
        return Findings([Exponent("slope", 4.05, 3.9, 4.2, 4)])

    result = tc.check(rate)
    assert (result.verdict, result.variants[0].verdict, result.ok) == ("consistent", "refuted", True)


def l1_deviation(p, n, union=False):
    radius = np.sqrt(2 * np.log((2 ** len(p) - 2 if union else 1) / 0.05) / n)
    return tc.whp(lambda rng: tc.le(abs(rng.multinomial(n, p) / n - p).sum(), radius), delta=0.05)


def test_a_probabilistic_claim_is_refuted_by_sweeping_sizes_up():
    inputs = {"p": spaces.distributions(states=(2, 20)), "n": spaces.fixed(1000)}
    result = run(l1_deviation, 300, **inputs)
    assert result.verdict == "refuted" and not result.certified
    assert len(result.counterexample["p"]) > 3
    assert tc.check(tc.claim(**inputs)(l1_deviation).changed(union=True), cases=100).verdict == "held"


@pytest.mark.parametrize(("top", "verdict"), [(0.05, "held"), (0.08, "refuted")])
def test_a_probabilistic_claim_is_judged_at_its_boundary(top, verdict):
    def coin(p):
        return tc.whp(lambda rng, n: tc.le(p, rng.random(n)), delta=0.05, batched=True)

    assert run(coin, p=spaces.reals(0, top)).verdict == verdict


def test_a_saved_counterexample_replays(tmp_path):
    result = tc.check(_greedy_loss)
    result.save(tmp_path / "case.json")
    (stored,) = tc.load_results(tmp_path / "case.json")
    assert stored == result
    assert tc.replay(_greedy_loss, stored.counterexample).certified
    assert tc.replay(_greedy_loss.changed(c=2), stored.counterexample).verdict == "held"
    narrowed = _greedy_loss.changed(mdp=spaces.mdps(states=(3, 5)))
    assert tc.replay(narrowed, stored.counterexample).verdict == "inconclusive"


SHARE = 0.9


def _largest(mdp, policy, scale=SHARE):
    return scale * max(abs(v) for v in tc.evaluate(mdp, policy).V)


def test_an_exported_test_stands_alone():
    slack = np.array([0.25])

    @tc.claim(mdp=spaces.mdps(), pi=spaces.policies(deterministic=True), n=spaces.integers(1, 3))
    def too_small(mdp: tc.MDP, pi, n, *, c=1):
        return tc.le(_largest(mdp, pi), c * math.sqrt(n) * SHARE * mdp.h + slack)

    source, names = tc.check(too_small.changed(c=0.5)).to_pytest(), {}
    assert "test_engine" not in source
    exec(source, names)
    with pytest.raises(AssertionError, match="certified in exact arithmetic"):
        names["test_too_small"]()
    exec(source.replace("c=0.5", "c=1"), names)
    names["test_too_small"]()


def _ties(N):
    P = (N + 1) / (N + 1).sum(-1, keepdims=True)
    return tc.eq(np.searchsorted(P[0, 0].cumsum(), 1), len(N) - 1)


def _pinsker(p, q):
    return tc.le(abs(p - q).sum() / 2, np.sqrt((p * np.log(p / q)).sum() / 2))


@pytest.mark.parametrize(
    ("function", "inputs"),
    [
        (lambda n: tc.le(np.power(2, n - 1), np.power(2, n)), {"n": spaces.integers(1, 100)}),
        (lambda N: tc.ge((N + 1).prod(), 1), {"N": spaces.datasets(states=2)}),
        (lambda n: tc.eq(math.floor(1 / len(range(n)) * n), 1), {"n": spaces.integers(1, 60)}),
        (lambda n: tc.eq(math.floor(math.log(10**n, 10)), n), {"n": spaces.integers(0, 30)}),
        (_ties, {"N": spaces.datasets(most=20)}),
        (lambda x: tc.eq(scipy.special.logit(scipy.special.expit(x)), x), {"x": spaces.reals(-25, 25)}),
        (_pinsker, dict.fromkeys("pq", spaces.distributions(least=0.01))),
    ],
)
def test_a_true_lemma_that_machine_numbers_break_still_holds(function, inputs):
    assert run(function, **inputs).verdict == "held"


@pytest.mark.parametrize(
    ("function", "inputs"),
    [
        (lambda m: tc.le((tc.solve(m).V > 1 / (1 - 0.99)).sum(), 0), {"m": spaces.mdps(gamma=0.99)}),
        (lambda p: tc.assume(p.sum() > 1) or tc.le(1, 0), {"p": spaces.distributions()}),
        (lambda x: tc.whp(lambda rng: tc.le(x, 0.9), delta=0.2), {"x": UNIT}),
        (lambda x: tc.whp(lambda rng: tc.le(x, 2), delta=0.2), {"x": UNIT}),
    ],
)
def test_what_cannot_be_decided_is_inconclusive(function, inputs):
    assert run(function, 300, **inputs).verdict == "inconclusive"


@pytest.mark.parametrize(
    ("function", "inputs"),
    [
        (lambda n: tc.le(0.5**n, 1e3 * 0.45**n), {"n": spaces.integers(1, 200)}),
        (lambda x: [tc.le(x, 2), tc.le(2e-10 * x, 1e-10 * x)], {"x": UNIT}),
        (lambda x: tc.ge(np.cbrt(x), 0), {"x": spaces.reals(-1, -0.1)}),
    ],
)
def test_a_faint_violation_is_certified_and_replays(function, inputs):
    result = run(function, **inputs)
    assert result.certified
    assert tc.replay(tc.claim(**inputs)(function), result.counterexample).certified


def test_a_claim_with_its_own_randomness_is_an_error():
    rng = np.random.default_rng(0)
    result = run(lambda x: tc.le(rng.normal(), 3), x=UNIT)
    assert result.verdict == "error" and "tc.whp" in result.reason


def test_probabilities_keep_their_teeth_beside_large_values():
    def visits(mdp, pi, rho):
        return tc.ge(tc.occupancy(mdp, pi, rho).sum(1), 1.05 * (1 - mdp.gamma) * rho)

    mdp = spaces.mdps(gamma=0.9999, rewards=(0, 1e4))
    assert run(visits, mdp=mdp, pi=spaces.policies(), rho=spaces.distributions()).certified


def test_machine_integers_prove_nothing():
    result = run(lambda n: tc.le(np.power(2, n), 2**62), n=spaces.integers(1, 100), exhaustive=True)
    assert result.certified and result.counterexample["n"] > 62


def test_a_replay_that_would_never_end_is_stopped(monkeypatch):
    def halves(x):
        y = x + 1
        while y > 0:
            y /= 2
        return tc.le(x, 0.5)

    monkeypatch.setattr("theorycheck.engine.certify.MOST_STEPS", 5000)
    result = run(halves, 50, x=UNIT)
    assert (result.verdict, result.certified) == ("suspect", False) and "too many" in result.reason
