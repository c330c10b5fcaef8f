"""The episodic tree and the lecture's chain."""

import numpy as np
import pytest

from theorycheck.algorithms.online import mvp, ucb_vi, uniform_play
from theorycheck.claims import catalogue
from theorycheck.instances import EpisodicTree

pytestmark = pytest.mark.theory

claims = catalogue("online.*-lower", "online.chain-exploration")

TREE = EpisodicTree(9, 2, 2, 0.1)


def test_an_episode_loses_the_gap_exactly_when_it_misses_the_hidden_move():
    run = mvp(TREE.mdp(7), episodes=3000, c1=0.5, c3=0.06, history=True)
    t, s, a = TREE.key_move(7)
    found = (run.history.states[0, :, t] == s) & (run.history.actions[0, :, t] == a)
    assert 0 < found.mean() < 1
    np.testing.assert_allclose(run.regret[0], TREE.gap * ~found, atol=1e-12)


def test_blind_play_finds_the_hidden_move_once_in_M():
    regret = [uniform_play(TREE.mdp(hidden), episodes=1).regret.item() for hidden in range(TREE.M)]
    assert np.mean(regret) == pytest.approx(TREE.gap * 11 / 12)


def test_the_floor_is_for_the_average_over_the_hypotheses():
    """A rule that always tries one move first can beat it on the member that hides that move."""
    tree = EpisodicTree.hardest(9, 2, 2, 1000)
    runs = [ucb_vi(tree.mdp(i), episodes=1000, alpha=0, unvisited=0, ties="first") for i in range(tree.M)]
    regret = [run.regret.sum() for run in runs]
    assert min(regret) < tree.floor(1000) < np.mean(regret)


def test_with_one_action_there_is_no_regret():
    model = TREE.mdp(0)
    single = type(model)(model.P[:, :, :1], model.r[:, :, :1], model.H)
    assert not mvp(single, episodes=1000).regret.any()
