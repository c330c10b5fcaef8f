"""A claim that raises on one of its cases is not proved."""

import math
import re

import numpy as np
import pytest

import theorycheck as tc
from theorycheck import spaces
from theorycheck.engine import proving

UNIT, VECTOR = spaces.reals(0, 1), spaces.arrays("S", values=(-1, 1))
RARE = 0.123


@pytest.fixture
def unchecked(monkeypatch):
    monkeypatch.setattr(proving, "check", lambda *_, **__: True)


SIZES = {"S": (1, 2), "A": (1, 2)}
HALVES = np.full((2, 2, 2), 0.5)
INPUTS = {  # each with a value at which the misuses raise
    "c": (UNIT, RARE),
    "k": (spaces.integers(0, 2), 0),
    "x": (spaces.arrays("S", S=SIZES["S"]), np.zeros(2)),
    "n": (spaces.arrays("S", values=(0, 2), whole=True, S=SIZES["S"]), np.zeros(2, int)),
    "M": (spaces.arrays("S", "S", S=SIZES["S"]), np.zeros((2, 2))),
    "Q": (spaces.arrays("S", "A", **SIZES), np.zeros((2, 1))),
    "mdp": (spaces.mdps(states=SIZES["S"], actions=SIZES["A"]), tc.MDP(HALVES[:, :1], np.zeros((2, 1)), 0.5)),
}

# A misuse, and then the nearest step that never raises.
STEPS = """
math.exp(x) ¦ math.exp(x[0])
math.fabs([c, c]) ¦ np.fabs([c, c])
math.pow(x[:1], [2]) ¦ math.pow(n[0] + 1, -1)
abs([c, c]) ¦ abs(np.array([c, c]))
pow([c, c], 2) ¦ pow(x, 2)
abs(c).max() ¦ np.abs(c).max()
(c > 0).any() ¦ (c > x[0]).any()
mdp.gamma.item() ¦ (mdp.gamma * x.sum()).item()
max(x[0], 0.5).item() ¦ np.maximum(x[0], 0.5).item()
c[None] ¦ x[0][None]
len(x).shape ¦ x[0].shape
x[0].dot(x) ¦ np.dot(x[0], x)
tc.kl_value(Q, 0 * Q + 1 / Q.shape[1], 1).max() ¦ tc.kl_policy(Q, 1).max()
2 ** (n[0] - 1) ¦ 2 ** (k - 1)
np.power(2, k - 1) ¦ np.power(2.0, k - 1)
np.full(2, max(c, 1)) ** -1 ¦ max(c, 1) ** -1
np.sign(x > 0) ¦ np.sign(x)
np.clip(x, 0) ¦ x.clip(0)
Q.sum(True) ¦ Q.sum(1)
np.stack([x, x], 2) ¦ np.stack([x, x], -2)
x.transpose(0, 0) ¦ M.transpose(1, 0)
x[:k].reshape(-1, k) ¦ x.reshape(-1, len(x))
x @= x ¦ x = x @ x
np.linalg.inv(M) ¦ np.linalg.inv(np.eye(len(x)) - mdp.P[:, 0] / 2)
np.linalg.det(Q) ¦ np.linalg.det(M)
np.allclose(Q.T, np.ones((3, 3))) ¦ np.allclose(Q.T, x, atol=c)
np.allclose(x, 0, tol=1) ¦ np.allclose(x, 0, atol=1)
math.isclose(x, 0) ¦ math.isclose(x[0], 0, abs_tol=c)
math.isclose(c, 0).any() ¦ np.isclose(c, 0).any()
not np.isclose(x, 0) ¦ not np.isclose(x, 0).all()
np.flatnonzero(x)[0] ¦ np.unique(x)[0]
np.flatnonzero(x).max() ¦ np.flatnonzero(x).size
np.argsort(x)[2] ¦ np.argsort(x)[-1]
2 ** (np.count_nonzero(x, 0) - 1) ¦ np.count_nonzero(x) / len(x)
tc.assume(tc.le(x[:, None] + 1, x)) ¦ tc.assume(tc.le(x[:, None], M + 1))
relation.lhs, relation.rhs = 0 * x[:, None], x ¦ relation.lhs, relation.rhs = 0 * x[:, None], M
relation.informative = (x > 0).any ¦ relation.informative = {"some": (x > 0).any()}
tc.le(x, -1) ¦ tc.assume(tc.eq(x, x) for _ in range(2))
min(1 / 0, 1) ¦ min(1 / 2, 1)
mdp.gamma = 0 ¦ mdp.replace(gamma=0)
tc.evaluate(mdp, np.full(mdp.S, -1)) ¦ tc.evaluate(mdp, np.full(mdp.S, 0))
tc.value_iteration(mdp, steps=-1) ¦ tc.value_iteration(mdp, steps=1)
tc.worst_case(mdp.P[0], 0 * mdp.P[0], 0.5) ¦ tc.worst_case(mdp.P[0, 0], 0 * mdp.P[0, 0], 0.5)
tc.soft_solve(mdp, True) ¦ tc.soft_solve(mdp, 1)
tc.robust_value_iteration(mdp, -1, steps=0) ¦ tc.robust_value_iteration(mdp, 0.5, steps=0)
tc.MDP(mdp.P[:, 1:], mdp.r[:, 1:], 0.5) ¦ tc.MDP(mdp.P[:, :1], mdp.r[:, :1], 0.5)
tc.FiniteHorizonMDP(mdp.P, mdp.r[None], 2) ¦ tc.FiniteHorizonMDP(mdp.P, mdp.r, 2)
"""
MISUSES, USES = zip(*(line.split(" ¦ ") for line in STEPS.strip().splitlines()), strict=True)


def rarely_taking(step):
    """A true claim with a step in a branch that no random case takes, and a case that takes it."""
    names = [name for name in INPUTS if name == "c" or re.search(rf"(?<![\w.]){name}\b", step)]
    lines = ["relation = tc.le(c, 1)", f"if c == {RARE}: {step}", "return relation"]
    namespace = {"np": np, "math": math, "tc": tc, "__name__": "steps"}
    exec("\n    ".join([f"def rare({', '.join(names)}):", *lines]), namespace)
    claim = tc.claim(**{name: INPUTS[name][0] for name in names})(namespace["rare"])
    return claim, {name: INPUTS[name][1] for name in names}


@pytest.mark.parametrize("step", MISUSES)
def test_a_step_that_raises_in_a_rare_branch_is_not_proved(step):
    claim, case = rarely_taking(step)
    assert tc.check(claim.with_options(examples=[case]), cases=1).verdict == "error"
    assert tc.prove(claim, seconds=1).verdict == "inconclusive"


@pytest.mark.parametrize("step", USES)
def test_a_step_that_never_raises_costs_no_proof(step):
    claim, case = rarely_taking(step)
    claim(**case)
    result = tc.prove(claim, seconds=1)
    assert result.every_size, result.reason


def test_a_divisor_that_vanishes_at_one_declared_size_is_not_proved():
    def by_state(x, c):
        share = min(1 / (len(list(x)) - 1), 1) if c == RARE else 0
        return tc.le(share, 1)

    claim = tc.claim(x=spaces.arrays("S", S=(2, 3)), c=UNIT)(by_state)
    assert tc.prove(claim).scope == "S from 2 to 3"
    assert "divides by zero" in tc.prove(claim.changed(x=spaces.arrays("S", S=(1, 3)))).reason


def test_a_rare_write_to_a_model_is_not_proved():
    def writing(mdp, x):
        if x == RARE:
            mdp.r[0] = 0
        return tc.le(mdp.r, 1)

    claim = tc.claim(mdp=spaces.mdps(states=2, actions=2), x=UNIT)(writing)
    assert tc.prove(claim, seconds=1).verdict == "inconclusive"


def test_a_power_of_an_array_of_integers_may_not_be_negative(unchecked):
    counts = spaces.arrays("S", values=(0, 5), whole=True)
    with pytest.raises(ValueError, match="negative"):
        2 ** (np.array([0]) - 1)
    assert tc.prove(tc.claim(n=counts)(lambda n: tc.ge(2 ** (n - 1), 0))).verdict == "inconclusive"
    assert tc.prove(tc.claim(n=counts)(lambda n: tc.ge(2**n, 0))).scope == "every S; given only n ≥ 0"


def test_an_assertion_has_to_be_proved():
    source = "def asserting(x, top):\n    assert x.max() <= top\n    return tc.le(x.sum(), top * len(x))"
    namespace = {"tc": tc, "__name__": "asserting"}
    exec(source, namespace)  # here pytest leaves the assertion as it is
    claim = tc.claim(x=VECTOR, top=spaces.fixed(1))(namespace["asserting"])
    assert tc.prove(claim).every_size
    assert "an assertion" in tc.prove(claim.changed(top=spaces.fixed(0.999999))).reason
