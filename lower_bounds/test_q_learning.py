"""The four states on which Q-learning is slow, and the reward process that is hard for TD."""

import pytest

from theorycheck.algorithms.q_learning import q_learning, td_learning
from theorycheck.claims import catalogue
from theorycheck.engine.rates import compare, fit_slope, mean_interval
from theorycheck.instances import FourStates, RewardProcess

pytestmark = pytest.mark.theory

claims = catalogue("generative.q-learning-lower")


def test_two_identical_actions_bias_the_value_upwards():
    V = q_learning(FourStates(0.9).mdp(), steps=1000, trials=4000).V
    assert mean_interval(V[:, 2]).high < 7.6 < 8 < mean_interval(V[:, 1]).low  # both values are 7.5


@pytest.mark.parametrize("eta", [None, 0.001])
def test_the_absorbing_state_shows_steps_that_are_too_small(eta):
    family = FourStates(0.99)
    V = q_learning(family.mdp(), steps=5000, eta=eta).V
    assert family.h - V[0, 3] == pytest.approx(family.absorbing_error(5000, eta))


@pytest.mark.parametrize("lam", [0, 0.5, 1])
def test_td_has_its_exact_error(lam):
    process = RewardProcess(0.9, lam)
    errors = td_learning(process.mdp(), steps=1000, trials=4000).V[:, 0] - process.values()[0]
    assert compare("MSE", mean_interval(errors**2), "==", process.td_mse(1000)).verdict == "consistent"


def test_td_does_not_adapt_to_the_easiest_process():
    horizons, T = [10, 20, 40, 80, 160], 10**6
    processes = [RewardProcess(1 - 1 / h, lam=1) for h in horizons]
    assert fit_slope(horizons, [p.plug_in_limit for p in processes]).estimate == pytest.approx(1.05, abs=0.01)
    assert fit_slope(horizons, [p.td_mse(T) for p in processes]).estimate == pytest.approx(2.32, abs=0.01)
