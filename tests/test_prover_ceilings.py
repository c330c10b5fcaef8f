"""An assumption that leaves room for only so many entries is a bound on a size, however it is written."""

import inspect

import numpy as np
import pytest
from scipy.special import logsumexp, rel_entr, softmax

import theorycheck as tc
from theorycheck import spaces

LAW = spaces.distributions(least=0.01)
INPUTS = {"p": LAW, "q": LAW, "x": spaces.arrays("S"), "C": spaces.reals(1, 20)}


def assuming(sides):
    """The claim that repeats its assumption, so that a proof needs that and nothing about the size."""

    def function(**inputs):
        tc.assume(tc.le(*sides(**inputs)))
        return tc.le(*sides(**inputs))

    signature = function.__signature__ = inspect.signature(sides)
    return tc.claim(**{name: INPUTS[name] for name in signature.parameters})(function)


def is_met(sides, S):
    """Whether the assumption holds at the case that is kindest to each of those below."""
    case = {"p": np.full(S, 1 / S), "q": np.full(S, 1 / S), "x": np.zeros(S), "C": 20}
    small, large = sides(*(case[name] for name in inspect.signature(sides).parameters))
    return np.all(small <= large)


@pytest.mark.parametrize(
    "sides",
    [
        lambda p: (1 / p, 10),
        lambda p, C: (1 / p.min(), C),
        lambda p: ((1 / p).sum(), 20),
        lambda p: (1 / np.sqrt(p), 3),
        lambda p: (np.log(1 / p).max(), 2),
        lambda p, q: (q / p**2, 30),
        lambda p: (abs(p - 0.4).max(), 0.2),
        lambda p: ((p < 0.1).sum(), 0),
        lambda x: (np.exp(x).sum(), 5),
        lambda x: (logsumexp(x), 2),
        lambda x: (1 / softmax(x), 10),
        lambda x: (np.maximum(x, 1).sum(), 3),
        lambda x: ((x >= 0).sum(), 3),
    ],
)
def test_a_floor_within_a_function_is_not_every_size(sides):
    assert is_met(sides, 2) and not is_met(sides, 100)
    result = tc.prove(assuming(sides))
    assert result.verdict == "proved" and not result.every_size


@pytest.mark.parametrize(
    "sides",
    [
        lambda p, q, C: ((q / p).max(), C),
        lambda p, q: (abs(q / p - 1), 0.2),
        lambda p, q: (abs(np.log(q / p)).max(), 1),
        lambda p, q: (rel_entr(p, q).sum(), 1),
        lambda p, q: (((p - q) ** 2 / q).sum(), 1),
        lambda p, q, x: (abs((p - q) @ x), 1 / np.sqrt(1 + x[0])),
        lambda p, x: (p @ np.exp(x), 2),
        lambda x: (np.exp(x).mean(), 2),
    ],
)
def test_a_ratio_a_divergence_or_a_mean_leaves_every_size(sides):
    assert is_met(sides, 100_000)
    assert tc.prove(assuming(sides)).every_size


def test_a_range_that_follows_an_unrolled_horizon_is_given_once():
    claim = tc.claim(V=spaces.value_functions(), H=spaces.sizes("H", 1, 3))(
        lambda V, H: tc.le(V, len(list(range(H))))
    )
    assert tc.prove(claim).scope == "every S; H from 1 to 3; given only V ≤ the horizon"
