"""What a claim keeps between calls, or changes after using it, does not get past the prover."""

import functools
import math
from types import ModuleType, SimpleNamespace

import numpy as np
import pytest

import theorycheck as tc
from theorycheck import spaces
from theorycheck.engine import proving
from theorycheck.prover import models

UNIT, COUNT = spaces.reals(0, 1), spaces.integers(0, 5)
VECTOR, PAIR = spaces.arrays("S", values=(-1, 1)), spaces.arrays(2, values=(-1, 1))


@pytest.fixture
def unchecked(monkeypatch):
    monkeypatch.setattr(proving, "check", lambda *_, **__: True)


CALLS, TOTAL = [], 0


def by_a_list(x):
    CALLS.append(0)
    return tc.le(x, 1 if len(CALLS) < 10**4 else 0)


def by_a_global(x):
    global TOTAL
    TOTAL += 1
    return tc.le(x, 1 if TOTAL < 10**4 else 0)


def by_a_closure():
    count = 0

    def counting(x):
        nonlocal count
        count += 1
        return tc.le(x, 1 if count < 10**4 else 0)

    return counting


def by_an_attribute(x, state=SimpleNamespace(count=0)):  # noqa: B008
    state.count += 1
    return tc.le(x, 1 if state.count < 10**4 else 0)


def by_an_array(x, count=np.zeros(1)):  # noqa: B008
    count += 1
    return tc.le(x, 1 if count[0] < 10**4 else 0)


STORE = ModuleType("store")
STORE.count = 0


def by_a_module(x):
    STORE.count += 1
    return tc.le(x, 1 if STORE.count < 10**4 else 0)


@pytest.mark.parametrize(
    "function", [by_a_module, by_a_list, by_a_global, by_a_closure(), by_an_attribute, by_an_array]
)
def test_a_claim_that_keeps_state_between_calls_is_not_proved(function):
    result = tc.prove(tc.claim(x=UNIT)(function))
    assert result.verdict == "inconclusive" and "between calls" in result.reason


def test_a_loop_that_keeps_state_in_one_of_our_classes_is_not_proved(monkeypatch, unchecked):
    for owner in (tc.MDP, models.Discounted):
        monkeypatch.setattr(owner, "turns", 0, raising=False)

    def counting(k):
        for _ in range(k):
            tc.MDP.turns += 1
        return tc.le(tc.MDP.turns, 3)

    assert "keeps between calls" in tc.prove(tc.claim(k=COUNT)(counting), seconds=1).reason


def test_a_patched_library_name_means_what_it_now_is(monkeypatch, unchecked):
    claim = tc.claim(x=UNIT)(lambda x: tc.le(math.log1p(x), x))
    assert tc.prove(claim).verdict == "proved"
    monkeypatch.setattr(math, "log1p", math.expm1)
    assert tc.prove(claim).verdict == "inconclusive"


@functools.cache
def cached_weights():
    return np.array([0.5, 0.5])


def test_a_cached_constant_is_no_state():
    assert tc.prove(tc.claim(x=PAIR)(lambda x: tc.le(cached_weights() @ x, x.max()))).verdict == "proved"


@pytest.mark.parametrize("held", [lambda V: V, lambda V: [V, V]], ids=["an array", "in a list"])
def test_a_side_that_is_changed_later_counts_as_it_was(held):
    @tc.claim(x=VECTOR)
    def always_small(x):
        V, relations = x * 8, []
        for _ in range(3):
            V /= 2
            relations.append(tc.le(held(V), 1))
        return relations

    assert tc.prove(always_small, seconds=1).verdict == "inconclusive"
    result = tc.check(always_small, cases=300)
    assert result.verdict == "refuted" and result.certified
