"""A `Proof` is a note on what it was written for. Only the prover, on the claim's own code, proves it."""

import dataclasses

import numpy as np
import pytest
import sympy

import theorycheck as tc
from theorycheck import spaces

REAL = spaces.reals(-5, 5)
NEARLY_ONE = 1 - 1e-10


def symbolically():
    x, y = sympy.symbols("x y", real=True)
    return tc.le(2 * x * y, x**2 + y**2)


@tc.claim(x=REAL, y=REAL, proof=tc.Proof("all reals", symbolically), cases=200)
def _young(x, y, c=1.0):
    return tc.le(2 * x * y, c * (x**2 + y**2))


def test_a_proof_does_not_outlive_a_change_that_it_cannot_see():
    assert _young.changed(cases=100).proof is _young.proof
    assert tc.check(_young.changed(c=NEARLY_ONE)).verdict in ("held", "refuted")
    assert _young.changed(c=NEARLY_ONE).proof is _young.changed(x=spaces.reals(0, 9)).proof is None


def test_a_proof_that_takes_the_keyword_is_tried_on_its_new_value():
    def proof(c=1):
        x = sympy.Symbol("x", real=True)
        return tc.le(x**2, c * x**2)

    claim = tc.claim(x=REAL, proof=tc.Proof("all reals", proof), cases=200)(
        lambda x, c=1: tc.le(np.sin(x) ** 2, c * np.sin(x) ** 2)  # which the prover does not read
    )
    result = tc.check(claim.changed(c=2))
    assert result.verdict == "held" and "sympy establishes its proof for all reals" in result.reason
    assert not tc.check(claim.changed(c=1 - 1e-13)).ok


@pytest.mark.parametrize(
    ("function", "space"),
    [
        (lambda x, y: tc.le(x * y, 0.5 * x**2 + y**2 / 2), REAL),
        (lambda x, y: [tc.eq((x + y) * (x - y), x**2 - y**2), tc.ge(abs(x), 0)], REAL),
        (lambda x, y: tc.ge(x / y + y / x, 2), spaces.reals(1, 9)),
        (lambda x, y: tc.le((x @ y) ** 2, np.sum(x**2) * np.sum(y * y)), spaces.arrays(2, values=(-1, 1))),
    ],
)
def test_true_algebra_is_established_from_the_claim_itself(function, space):
    assert tc.prove(tc.claim(x=space, y=space)(function)).verdict == "proved"


def guarded(x, y):
    try:
        return tc.le(x * x, -1 if x > 4.999999 else x * x)
    except Exception:
        return tc.le(0, 1)


@pytest.mark.parametrize(
    "function",
    [
        lambda x, y, c=NEARLY_ONE: tc.le(2 * x * y, c * (x**2 + y**2)),
        lambda x, y, tiny=1e-20: tc.le(2 * x * y, (1 - tiny) * (x**2 + y**2)),
        lambda x, y: tc.le(2 * x * y + 1e-30, x**2 + y**2),
        lambda x, y: [tc.le(2 * x * y, x**2 + y**2), tc.ge(x, -4)],
        lambda x, y: tc.le(2 * x * y, -1 if x == 0.123 else x**2 + y**2),
        lambda x, y: tc.le(2 * x * y, -1 if x in {0.123} else x**2 + y**2),
        lambda x, y: tc.le(2 * x * y, x**2 + y**2 if x - 3 else -1),
        lambda x, y: tc.eq((x - 3) / (x - 3), 1),
        lambda x, y: tc.eq((x**0.5) ** 2, x),
        lambda x, y: tc.eq(x, y),
        lambda x, y: [],
        guarded,
    ],
)
def test_a_claim_that_fails_somewhere_is_not_established_by_a_true_proof(function):
    assert tc.prove(dataclasses.replace(_young, function=function)).verdict == "inconclusive"
