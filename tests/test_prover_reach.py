"""A scope names only what the proof ranges over, and a call is read only in the forms that NumPy takes."""

import numpy as np
import pytest
from scipy.special import logsumexp

import theorycheck as tc
from theorycheck import spaces

UNIT, VECTOR = spaces.reals(0, 1), spaces.arrays("S", values=(-1, 1))
RARE = 0.123


def after_some_backups(mdp, k):
    """False from k = 4 on, where V reaches 1 + γ + γ² + γ³."""
    V = np.zeros(mdp.S)
    for _ in range(k):
        V = (mdp.r + mdp.gamma * mdp.P @ V).max(1)
    return tc.le(V, 3)


def test_a_few_choices_of_a_count_are_not_every_size():
    claim = tc.claim(mdp=spaces.mdps(), k=spaces.choices(1, 2, 3))(after_some_backups)
    result = tc.prove(claim)
    assert result.verdict == "proved" and not result.every_size
    assert "k in {1, 2, 3}" in result.scope
    assert tc.check(claim.changed(k=spaces.choices(4))).certified


@pytest.mark.parametrize(
    ("space", "entries"),
    [
        (spaces.choices(2, 4), lambda w: np.ones(w)),
        (spaces.fixed(np.ones(4)), lambda w: w),
        (spaces.fixed([1, 1]), np.array),
    ],
)
def test_a_given_length_is_not_every_size(space, entries):
    result = tc.prove(tc.claim(w=space, c=UNIT)(lambda w, c: tc.le((c * entries(w)).sum(), 4)))
    assert result.verdict == "proved" and not result.every_size


@pytest.mark.parametrize("options", [(1, -1), (False, True), (0.5, 1.0)])
def test_a_sign_a_switch_or_a_factor_is_no_count(options):
    claim = tc.claim(x=VECTOR, c=spaces.choices(*options))(lambda x, c: tc.le(c * x, 1))
    assert tc.prove(claim).every_size


def with_its_own_discount(mdp, gamma=0.9):
    """False at any larger discount, as V reaches 1/(1 − γ)."""
    return tc.le(tc.solve(mdp.replace(gamma=gamma)).V, 10)


def with_its_own_horizon(mdp):
    return tc.le(tc.solve(tc.FiniteHorizonMDP(mdp.P[0], mdp.r[0], 3)).V, 3)


@pytest.mark.parametrize(
    ("function", "inputs", "scope"),
    [
        (with_its_own_discount, {}, "every S and A; given only mdp.r ≤ 1"),
        (
            with_its_own_discount,
            {"gamma": spaces.choices(0.5, 0.9)},
            "every S and A; gamma in {0.5, 0.9}; given only mdp.r ≤ 1",
        ),
        (
            with_its_own_horizon,
            {"mdp": spaces.finite_horizon_mdps(stationary=True)},
            "every S and A; given only mdp.r ≤ 1",
        ),
        (
            lambda mdp: tc.le(tc.solve(mdp).V, mdp.h),
            {},
            "every S and A; every γ in [0, 1); given only mdp.r ≤ 1",
        ),
        (
            lambda mdp: tc.ge(tc.solve(mdp).V[:, None], tc.solve(mdp).Q),
            {},
            "every S and A; every γ in [0, 1)",
        ),
        (
            lambda mdp: tc.ge(tc.solve(mdp).V[0], 0),
            {"mdp": spaces.finite_horizon_mdps(stationary=True)},
            "every S, A and H; given only mdp.r ≥ 0",
        ),
    ],
)
def test_the_scope_has_every_discount_or_horizon_only_if_the_claim_reads_it(function, inputs, scope):
    assert tc.prove(tc.claim(**{"mdp": spaces.mdps()} | inputs)(function)).scope == scope


# A step that fails, and then the nearest one that does not.
STEPS = """
x.clip(a_min=0) ¦ x.clip(min=0)
x.clip(0, min=0) ¦ np.clip(x, a_min=0, a_max=None)
M.argmax((1,)) ¦ M.max((1,))
M.argmin(axis=(0,)) ¦ M.argmin(axis=0)
x.sum(keepdims=None) ¦ x.sum(keepdims=1)
x.mean(keepdims=c) ¦ x.mean(keepdims=True)
np.linalg.norm(M[None], axis=(0, 1, 2)) ¦ np.linalg.norm(M[None], axis=(1, 2))
np.tensordot(M, M, ([0, 0], [1, 0])) ¦ np.tensordot(M, M, ([0, 1], [1, 0]))
np.take_along_axis(x, [0], 0) ¦ np.take_along_axis(x, np.array([0]), 0)
np.eye(x.shape) ¦ np.eye(*x.shape)
x[: M.argmax(1)[:1]] ¦ x[: M.argmax(1)[0]]
assert not logsumexp(c, keepdims=True).ndim ¦ logsumexp(x, keepdims=True)
assert np.einsum("i,j->j", x == x, x * 0 + 1, optimize=True)[0] == len(x) ¦ np.einsum("i,j->j", x == x, x)
max(-x[0], c).max() ¦ max(x).max()
min(c, x[0]).item() ¦ min(x[0], x[-1]).item()
sum(x[2:]).max() ¦ sum(x).max()
sum([c, c]).max() ¦ sum([c, x[0]]).max()
sum([], c).max() ¦ sum([], x[0]).max()
float(x[0]).max() ¦ np.float64(c).max()
max(M.argmax(1) + 1) ** -1 ¦ max(M.argmax(1) + 1) ** -1.0
"""
MISUSES, USES = zip(*(line.split(" ¦ ") for line in STEPS.strip().splitlines()), strict=True)


def rarely_taking(step):
    """A claim with a step in a branch that no random case takes, and a case that takes it."""
    namespace = {"np": np, "tc": tc, "logsumexp": logsumexp, "__name__": "steps"}
    exec(f"def rare(c, x, M):\n    if c == {RARE}: {step}\n    return tc.le(c, 1)", namespace)
    inputs = {"c": UNIT, "x": spaces.arrays("S", S=(1, 3)), "M": spaces.arrays("S", "S")}
    return tc.claim(**inputs)(namespace["rare"]), {"c": RARE, "x": np.ones(2), "M": np.ones((2, 2))}


@pytest.mark.parametrize("step", MISUSES)
def test_a_form_that_numpy_reads_otherwise_is_not_proved(step):
    claim, case = rarely_taking(step)
    if "optimize" in step and np.einsum("i,j->j", np.ones(2, bool), np.ones(1), optimize=True) == 2:
        pytest.skip("this NumPy converts booleans before it sums them")
    with pytest.raises((TypeError, ValueError, AttributeError, AssertionError)):
        claim(**case)
    assert tc.prove(claim, seconds=1).verdict == "inconclusive"


@pytest.mark.parametrize("step", USES)
def test_the_nearest_form_that_numpy_takes_is_proved(step):
    claim, case = rarely_taking(step)
    claim(**case)
    result = tc.prove(claim, seconds=1)
    assert result.every_size, result.reason
