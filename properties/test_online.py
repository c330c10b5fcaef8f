"""Online learning: the claims of both sources, and cases small enough to do by hand."""

import math
from fractions import Fraction
from functools import partial
from itertools import accumulate

import numpy as np
import pytest

from theorycheck.algorithms.online import mvp, ucb_vi, ucbvi, uniform_play
from theorycheck.algorithms.optimism import safe_alpha, ucb_vi_plan
from theorycheck.algorithms.planning import solve
from theorycheck.claims import catalogue
from theorycheck.claims.good_events import fewest_heads
from theorycheck.claims.online.setting import coin_or_cash, dense_coins, rare_coins, two_coins
from theorycheck.claims.online.shared import episodes_until
from theorycheck.engine.run import check
from theorycheck.mdp.model import FiniteHorizonMDP

pytestmark = pytest.mark.theory

claims = catalogue("online.*", "errata.e8-*", without=["online.*-lower", "online.chain-exploration"])


def test_fifty_unlucky_episodes_break_optimism():
    """N = 100 and b = 1/5, so V̂₀ = 2/5, below V*₀ = 1/2."""
    mdp = FiniteHorizonMDP([[[0.5, 0.5]], [[0, 1]]], [[0], [1]], 2)
    assert ucb_vi_plan(mdp, [[[100, 0]], [[0, 0]]]).V[0, 0] == pytest.approx(0.4)


def test_one_state_earns_a_bonus_at_every_step():
    """Episode k has N = Hk, so V̂₀ = H(r + H√(α/(Hk))); an untried pair is worth H√α."""
    run = ucb_vi(FiniteHorizonMDP([[[1]]], [[0.25]], 3), episodes=5, alpha=4, history=True)
    k = np.arange(1, 5)
    np.testing.assert_allclose(run.history.V[0, :, 0, 0], [6, *(3 * (0.25 + 3 * np.sqrt(4 / (3 * k))))])


def test_optimism_wears_off_at_a_terminal_state():
    """Staying pays 0.1 and quitting 0.3, so with H = 5 the best return is 0.7: quit at the last step."""
    mdp = FiniteHorizonMDP([[[1, 0], [0, 1]], [[0, 1], [0, 1]]], [[0.1, 0.3], [0, 0]], 5)
    returns = ucb_vi(mdp, episodes=20_000, alpha=0.01).returns[0, -1000:]
    assert np.median(returns) == pytest.approx(0.7)


def test_the_safe_alpha_spends_delta_on_a_union_bound():
    S, A, H, K = 3, 2, 4, 100
    assert (S * A) * H * (H * K) * math.exp(-2 * safe_alpha(S, A, H, K, 0.05)) == pytest.approx(0.05)


def test_uniform_play_loses_half_of_the_gap():
    np.testing.assert_allclose(uniform_play(two_coins(0.2), episodes=3).regret, 0.1)


@pytest.mark.parametrize(
    "learn",
    [
        lambda scale, **run: ucbvi(two_coins(0.25), scale=0.2 * scale, pooled=False, **run),
        lambda scale, **run: mvp(two_coins(0.25), c1=1.5 * scale, c3=0.15 * scale, **run),
    ],
    ids=["UCBVI", "MVP"],
)
def test_without_a_bonus_some_runs_never_find_the_better_coin(learn):
    greedy, optimistic = (
        learn(scale, episodes=4000, trials=200, every=2000).regret[:, 1] for scale in (0, 1)
    )
    assert (greedy == 500).sum() >= 5
    assert optimistic.max() < 500


def test_the_headline_check_fails_with_fifteen_per_cent_of_the_bonus():
    (optimism,) = catalogue("online.optimism")
    assert check(optimism.changed(scale=0.15, variants=())).verdict == "refuted"


@pytest.mark.parametrize(
    "learn, K", [(partial(ucbvi, pooled=False), 40_000), (mvp, 1_500_000)], ids=["UCBVI", "MVP"]
)
def test_the_published_bonuses_stay_optimistic_once_below_the_cap(learn, K):
    """With H = 6, a coin that is tossed at step 1 is worth half of the four steps that are left."""
    run = learn(rare_coins(6, 0.1, 0.5), episodes=K, trials=2, every=K)
    coins = run.Q[:, 1, 1:6]
    assert (coins >= 2).all() and (coins < 6).all()
    assert (run.margin >= 0).all()


@pytest.mark.parametrize("gap", [-0.25, 0.1])
def test_the_wrong_choice_between_coin_and_cash_loses_the_gap(gap):
    np.testing.assert_allclose(solve(coin_or_cash(gap)).Q[0, 0], [0.5, 0.5 + gap])
    np.testing.assert_allclose(solve(dense_coins(6)).Q[0], [[0.5, 0.1], [0.5, 0.9]] * 3)


@pytest.mark.parametrize("n, risk", [(1, 0.5), (1, 0.8), (40, 1e-9), (40, 1e-3), (300, 1e-20)])
def test_the_fewest_heads_are_those_of_a_sum_of_fractions(n, risk):
    p = Fraction(1, 4)
    below = accumulate(math.comb(n, k) * p**k * (1 - p) ** (n - k) for k in range(n))
    assert fewest_heads(n, 0.25, risk) == sum(tail <= risk for tail in below)


def test_a_lucky_start_does_not_count_as_having_learnt():
    """The running averages of the first run are 0, ½, ⅓, ¼ and ⅕. The second never gets below ½."""
    regret = np.array([[0, 10, 0, 0, 0], [10, 10, 10, 0, 0]])
    assert episodes_until(regret, every=10, epsilon=0.3).tolist() == [30, 50]


def test_a_bandit_whose_regret_has_the_exponent_two_thirds_does_not_pass(monkeypatch):
    """The regret is of order √(CT), so C ∝ T^⅓ makes it T^⅔."""
    monkeypatch.setattr("theorycheck.claims.online.bandits._safe_C", lambda A, T: T ** (1 / 3) / 2)
    (regret,) = catalogue("online.ucb-regret")
    assert check(regret.changed(variants=())).verdict != "consistent"
