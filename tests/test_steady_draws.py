"""Trials that do not replay are compared on the same draws, though a count's sampler jumps with its input."""

import math

import pytest
from scipy.special import struve

import theorycheck as tc
from theorycheck import spaces

COINS = {
    "multinomial": lambda rng, p: rng.multinomial(101, [p, 0.5, 0.5 - p])[1] > 50,
    "binomial": lambda rng, p: rng.binomial(101, 0.5 + p) > 50,
    "poisson": lambda rng, p: rng.poisson(p) + rng.random() > 0.5,
}


@pytest.mark.parametrize("name", COINS)
def test_a_fair_coin_is_refuted_at_an_input_of_zero(name):
    coin = COINS[name]

    @tc.claim(p=spaces.reals(0, 0.25))
    def seldom_heads(p):
        def trial(rng):
            heads = sum(int(coin(rng, p)) * 2**k for k in range(12))  # another stream gives another gap
            return tc.le(heads + 0 * struve(0, 1.0), 2047)

        return tc.whp(trial, delta=0.05)

    result = tc.replay(seldom_heads, {"p": 0.0})
    assert result.verdict == "refuted" and "exact arithmetic" not in result.reason


def test_rounding_after_a_count_is_still_not_refuted():
    @tc.claim(p=spaces.reals(0, 0.25))
    def identity(p):
        def trial(rng):
            x = p + math.sqrt(1 + rng.multinomial(101, [p, 0.5, 0.5 - p])[1]) + 0 * struve(0, 1.0)
            return tc.eq((x + 100) - 100 - x, 0)

        return tc.whp(trial, delta=0.05)

    assert tc.replay(identity, {"p": 0.0}).verdict != "refuted"
