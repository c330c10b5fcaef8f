"""The lemmas behind the proofs: the catalogue's claims, and the textbook cases that make them tight."""

import math

import numpy as np
import pytest
from scipy.stats import binom

import theorycheck as tc
from theorycheck.claims import catalogue, lemmas

pytestmark = pytest.mark.theory
claims = catalogue("lemma.*")

ONE_ACTION = np.ones((2, 1))


def test_a_small_leak_makes_the_simulation_lemma_tight():
    mdp, leak = tc.MDP(np.eye(2)[:, None], [[1], [0]], 0.9), 1e-4
    found = lemmas.simulation(mdp=mdp, P=np.array([[[1 - leak, leak]], [[0, 1]]]), pi=ONE_ACTION)
    assert found.lhs == pytest.approx(10 - 1 / (0.1 + 0.9 * leak))
    assert found.rhs == pytest.approx(90 * leak)


def test_two_close_arms_make_the_greedy_loss_tight():
    found = lemmas.greedy_loss(mdp=tc.MDP([[[1], [1]]], [[0, 1]], 0.9), Q=np.array([[9.5, 9.49]]))
    assert (found.lhs, found.rhs) == pytest.approx((10, 10.2))


def test_one_coin_toss_carries_the_whole_variance_of_the_return():
    mdp = tc.MDP([[[0, 0.5, 0.5]], [[0, 1, 0]], [[0, 0, 1]]], [[0], [1], [0]], 0.9)
    of_the_return, *_ = lemmas.total_variance(mdp=mdp, pi=np.ones((3, 1)))
    assert of_the_return.lhs == pytest.approx([9**2 / 4, 0, 0])


@pytest.mark.parametrize("p", [[0.7, 0, 0.3], [0.7, 0.1, 0.2]])
def test_the_tails_of_a_coin_are_binomial(p):
    n, delta, k = 61, 0.5, np.arange(62)
    L, spread = math.log(2 / delta), k * (n - k) / (n * (n - 1))
    widths = {
        lemmas.hoeffding: math.sqrt(L / (2 * n)),
        lemmas.bernstein: math.sqrt(0.42 * L / n) + 2 * L / (3 * n),
        lemmas.empirical_bernstein: np.sqrt(2 * spread * math.log(8) / n) + 7 * math.log(8) / 180,
    }
    for lemma, width in widths.items():
        tail = binom.pmf(k, n, 0.3)[abs(k / n - 0.3) > width].sum()
        assert lemma(p=np.array(p), middle=1.0, n=n, delta=delta).lhs == pytest.approx(tail)
