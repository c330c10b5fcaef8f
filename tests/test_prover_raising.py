"""A claim that raises on one of its cases is not proved."""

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
