"""The floor for adaptive learners, and the sequential test that is held against it."""

import numpy as np
import pytest

from theorycheck import InputError, instances
from theorycheck.engine.rates import mean_interval, proportion_interval
from theorycheck.instances.coins import Coins
from theorycheck.sweeps.sequential import sequential_test


def gamblers_ruin(lead):
    """The error and the mean tosses of stopping at this lead, on a coin of bias ⅓ or ⅔."""
    error = 1 / (1 + 2**lead)
    return error, 3 * lead * (1 - 2 * error)


@pytest.mark.parametrize("lead", [1, 3, 20])
def test_walds_test_attains_the_floor_on_one_coin(lead):
    error, tosses = gamblers_ruin(lead)
    assert Coins(1 / 3, 2 / 3).adaptive_floor(error) == pytest.approx(tosses)


@pytest.mark.parametrize("groups", [2, 50, 10**6])
def test_the_floor_of_many_coins_is_near_walds_test_on_each(groups):
    error, tosses = gamblers_ruin(30)
    floor = Coins(1 / 3, 2 / 3, groups).adaptive_floor(-np.expm1(groups * np.log1p(-error)))
    assert 0.99 * groups * tosses < floor <= groups * tosses


@pytest.mark.parametrize(("groups", "arms"), [(1, 1), (30, 1), (1, 2), (5, 40), (1, 5000)])
@pytest.mark.parametrize("delta", [0.45, 0.01])
def test_equal_sampling_never_beats_the_adaptive_floor(groups, arms, delta):
    coins = Coins(0.3, 0.35, groups, arms)
    assert coins.adaptive_floor(delta) <= groups * arms * instances.samples_needed(coins.floor, delta)


def test_the_floor_grows_with_the_arms_though_one_is_enough_to_be_sure():
    few, many = (Coins(0.3, 0.35, arms=arms).adaptive_floor(0.1) for arms in (10**4, 10**6))
    assert many / few == pytest.approx(100, rel=0.01)


def test_a_coin_that_never_fails_has_no_floor_and_a_guess_is_refused():
    assert instances.HiddenAction(0.5, 0.25).coins.adaptive_floor(0.1) < 1
    with pytest.raises(InputError, match="delta"):
        Coins(0.3, 0.35).adaptive_floor(0.5)


def test_the_sequential_test_is_the_gamblers_ruin_where_a_batch_is_two_tosses():
    """A lead of 4 is the first at which the guess errs less than one time in ten."""
    tosses, wrong = sequential_test(Coins(1 / 3, 2 / 3), 0.1, 40_000, np.random.default_rng(0))
    error, mean = gamblers_ruin(4)
    seen, rate = mean_interval(tosses), proportion_interval(wrong.sum(), len(wrong))
    assert seen.low < mean < seen.high and rate.low < error < rate.high


@pytest.mark.parametrize(
    "family",
    [
        instances.HiddenAction(0.9, 0.1, K=2, L=3),
        instances.ValueEstimation(0.9, 0.1, K=3),
        instances.QEstimation(0.9, 0.1, K=2, L=2),
        instances.RobustPair(0.9, 0.1, 0.3, K=2, L=3),
    ],
)
def test_the_coins_are_the_rows_in_which_a_familys_members_differ(family):
    P = np.stack([family.mdp(hidden).P for hidden in range(family.choices[0])])
    uncertain, coins = np.ptp(P, axis=0).any(axis=-1) & family.mdp().offered, family.coins
    assert uncertain.sum() == coins.groups * coins.arms
    for rows in P[:, uncertain].swapaxes(0, 1):
        assert any(np.allclose([x.min(), x.max()], [coins.lo, coins.hi]) for x in rows.T)
