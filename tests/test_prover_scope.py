"""A proof's scope says no more than was proved, and no proof is vacuous."""

import inspect
from types import SimpleNamespace

import numpy as np
import pytest

import theorycheck as tc
from theorycheck import spaces

UNIT, COUNT = spaces.reals(0, 1), spaces.integers(0, 5)
VECTOR, PAIR = spaces.arrays("S", values=(-1, 1)), spaces.arrays(2, values=(-1, 1))
LAW = spaces.distributions()


def test_assumptions_that_no_case_meets_prove_nothing():
    def vacuous(x):
        tc.assume(x.min() > x.max())
        return tc.le(1, 0)

    assert tc.prove(tc.claim(x=VECTOR)(vacuous)).verdict == "inconclusive"


@pytest.mark.parametrize(
    "condition",
    [lambda x: np.sqrt(x) ** 2 > x, lambda x: np.sqrt(x) ** 2 >= x + 1e-20],
    ids=["strict", "a tiny margin"],
)
def test_an_assumption_that_only_rounding_meets_proves_nothing(condition):
    def function(x, y):
        tc.assume(condition(x))
        return tc.le(y, 0.99999)

    assert "no case that meets the assumptions" in tc.prove(tc.claim(x=UNIT, y=UNIT)(function)).reason


def assumes_few_states(x):
    tc.assume(len(x) <= 3)
    return tc.le(x.sum(), 3)


def skips_many_states(x):
    if len(x) > 3:
        tc.assume(False)
    return tc.le(x.sum(), 3)


def says_nothing_of_many_states(x):
    return [] if len(x) > 3 else tc.le(x.sum(), 3)


@pytest.mark.parametrize(
    ("function", "space"),
    [
        (assumes_few_states, VECTOR),
        (skips_many_states, VECTOR),
        (says_nothing_of_many_states, VECTOR),
        (lambda x: tc.le(x.sum(), 6), spaces.arrays("S", S=(1, 6))),
        (lambda x: tc.le(x.sum(), 2), PAIR),
        (lambda x: tc.eq(x.max(), x.min()), spaces.arrays(1)),
        (lambda x: tc.eq(x.max(), x.min()), spaces.arrays("S", S=1)),
        (lambda x: tc.le(x.max() * 0.1, x), spaces.distributions(least=0.1)),
        (lambda x: tc.le(sum(x[s] for s in range(len(x))), len(x)), spaces.arrays("S", S=(1, 3))),
    ],
)
def test_a_proof_that_needs_a_bound_on_a_size_is_not_for_every_size(function, space):
    result = tc.prove(tc.claim(x=space)(function))
    assert result.verdict == "proved" and not result.every_size


def assuming(condition):
    def claim(k, n, x, gamma):
        tc.assume(holds := condition(k, n, x, gamma))
        return tc.ge(1 * holds, 1)

    return claim


def saying_nothing_unless(condition):
    def claim(k, n, x, gamma):
        holds = condition(k, n, x, gamma)
        return tc.ge(1 * holds, 1) if holds else []

    return claim


@pytest.mark.parametrize("form", [assuming, saying_nothing_unless])
@pytest.mark.parametrize(
    ("condition", "is_ceiling"),
    [
        (lambda k, n, x, gamma: k <= 3, True),
        (lambda k, n, x, gamma: k + n <= 6, True),
        (lambda k, n, x, gamma: k <= 10 * x, True),
        (lambda k, n, x, gamma: gamma**k >= x, True),
        (lambda k, n, x, gamma: k >= 2, False),
        (lambda k, n, x, gamma: k <= n, False),
        (lambda k, n, x, gamma: k * (1 - gamma) >= x, False),
        (lambda k, n, x, gamma: 1 / np.sqrt(k + 1) <= x, False),
        (lambda k, n, x, gamma: gamma**k <= x, False),
    ],
)
def test_a_ceiling_on_a_count_is_not_every_size_and_a_floor_is(form, condition, is_ceiling):
    result = tc.prove(tc.claim(k=COUNT, n=COUNT, x=UNIT, gamma=spaces.discounts(0, 0.9))(form(condition)))
    assert result.verdict == "proved" and result.every_size != is_ceiling


LARGE = spaces.arrays("S", values=(1, 2), S=(1, 50))
NAMED = {
    "x": VECTOR,
    "z": LARGE,
    "p": LAW,
    "q": LAW,
    "k": spaces.integers(0, 99),
    "n": spaces.integers(1, 99),
}
NAMED |= {"a": UNIT, "i": spaces.integers(0, "S")}


@pytest.mark.parametrize(
    ("conditions", "sides", "is_ceiling"),
    [
        (lambda z: [z.sum() <= 3], lambda z: (len(z), 3), True),
        (lambda z: [(z * len(z)).max() <= 3], lambda z: (len(z) * z, 3), True),
        (lambda z: [z[0] >= len(z) / 4], lambda z: (len(z), 8), True),
        (lambda z: [np.arange(len(z)).max() <= 3], lambda z: (np.arange(len(z)), 3), True),
        (lambda x, k: [k <= 10 * x.max()], lambda x, k: (k, 10), True),
        (lambda k, n: [2 * k <= n, n <= k + 10], lambda k, n: (k, 10), True),
        (lambda k, n: [k <= 10 - 1 / n], lambda k, n: (k, 10), True),
        (lambda z, i: [2 * len(z) <= i + 3], lambda z, i: (len(z), 3), True),
        (lambda z: [z.sum() <= 3], lambda z: (z.sum() - z, 2), True),
        (lambda p: [p.min() >= 0.3], lambda p: (0.3, p), True),
        (lambda x: [np.linalg.norm(x) <= 1], lambda x: (x @ x, 1), False),
        (lambda x, a: [abs(x).max() <= a], lambda x, a: (x.sum(), len(x) * a), False),
        (lambda x, a: [x.mean() <= a], lambda x, a: (x.min(), a), False),
        (lambda p, q, x: [abs(p - q).sum() <= 1], lambda p, q, x: ((p - q) @ x, 1), False),
    ],
)
@pytest.mark.parametrize("skips", [False, True], ids=["assumed", "skipped"])
def test_a_ceiling_through_entries_or_another_count_is_not_every_size(conditions, sides, is_ceiling, skips):
    def function(**inputs):
        if not skips:
            tc.assume(conditions(**inputs))
        return tc.le(*sides(**inputs)) if all(conditions(**inputs)) else []

    signature = function.__signature__ = inspect.signature(sides)
    result = tc.prove(tc.claim(**{name: NAMED[name] for name in signature.parameters})(function))
    assert result.verdict == "proved" and result.every_size != is_ceiling, result.reason


@pytest.mark.parametrize(
    ("ends", "condition", "sides", "is_ceiling"),
    [
        (("2*S", "S+3"), lambda x: True, lambda x, S: (abs(x - 2 * S), 2), True),
        (("S", "2*S"), lambda x: x <= 2, lambda x, S: (S, x + (2 - x) / 2), True),
        (("S", "2*S"), lambda x: True, lambda x, S: (x, 2 * S), False),
        (("-S", 3), lambda x: True, lambda x, S: (abs(x), S + 3), False),
    ],
)
def test_a_range_that_closes_in_as_a_size_grows_is_not_every_size(ends, condition, sides, is_ceiling):
    def function(x, S):
        tc.assume(condition(x))
        return tc.le(*sides(x, S))

    result = tc.prove(tc.claim(x=spaces.reals(*ends), S=spaces.sizes("S", 1, 3))(function))
    assert result.verdict == "proved" and result.every_size != is_ceiling


def test_steps_that_must_fit_in_a_range_are_not_every_size():
    def rising(x):
        tc.assume(np.diff(x) >= 0.5)
        return tc.le(x[:-1], 0.5)

    def cheap(mdp):
        tc.assume(tc.solve(mdp).V[0] <= 2)
        return tc.le(tc.solve(mdp).V[0], 2 * mdp.r[0, :, 0])

    for claim in (
        tc.claim(x=VECTOR)(rising),
        tc.claim(mdp=spaces.finite_horizon_mdps(rewards=(1, 2)))(cheap),
    ):
        result = tc.prove(claim)
        assert result.verdict == "proved" and not result.every_size


@pytest.mark.parametrize(
    ("inputs", "function", "scope"),
    [
        (
            {"task": spaces.records(SimpleNamespace, k=COUNT, x=UNIT), "k": spaces.integers(1, 5)},
            lambda task, k: tc.ge(task.k + k, 1),
            "all inputs; given only k ≥ 1 and task.k ≥ 0",
        ),
        ({"x": UNIT.map(lambda y: -y)}, lambda x: tc.le(x, 0), "all inputs; given only x.made_from ≥ 0"),
        ({"V": spaces.value_functions(gamma=0.5)}, lambda V: tc.le(V, 2), "every S; given only V ≤ 2"),
        (
            {"mdp": spaces.fixed(tc.MDP([[[1]]], [[1]], 0.9999999)), "x": UNIT},
            lambda mdp, x: tc.le(x, 1),
            "S = 1; A = 1; γ = 0.9999999; given only x ≤ 1",
        ),
    ],
)
def test_the_scope_gives_the_very_input_and_the_very_number(inputs, function, scope):
    assert tc.prove(tc.claim(**inputs)(function)).scope == scope


def test_a_state_as_an_input_bounds_no_size():
    claim = tc.claim(x=VECTOR, s=spaces.integers(0, "S-1"))(lambda x, s: tc.le(x[s], x.max()))
    assert tc.prove(claim).every_size


def test_a_given_model_is_not_every_model():
    model = tc.MDP(np.full((2, 2, 2), 0.5), np.eye(2), 0.5)
    result = tc.prove(tc.claim(mdp=spaces.fixed(model), x=UNIT)(lambda mdp, x: tc.le(mdp.gamma * x, 0.5)))
    assert result.verdict == "proved" and not result.every_size and "every" not in result.scope


def test_the_scope_names_each_assumption_that_the_proof_needs():
    def skipping(x, y):
        if x > 0.5:
            tc.assume(False)
        tc.assume(y <= 0.75)
        return tc.le(x + 0 * np.sqrt(x), 0.5)

    result, line = tc.prove(tc.claim(x=UNIT, y=UNIT)(skipping)), skipping.__code__.co_firstlineno
    assert f"line {line + 2}" in result.scope and "x ≥ 0" in result.scope
    assert set(result.proof["unused"]) == {"x ≤ 1", "y ≥ 0", "y ≤ 1", f"the assumption on line {line + 3}"}
