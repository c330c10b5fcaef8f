"""The online learners as software: their parts, their seeds and their arguments."""

from fractions import Fraction

import numpy as np
import pytest

from theorycheck.algorithms.online import mvp, ucb_vi, ucbvi, uniform_play
from theorycheck.algorithms.optimism import (
    ucb_vi_backup,
    ucb_vi_estimate,
    ucb_vi_plan,
)
from theorycheck.errors import InputError, NotExact
from theorycheck.exact.markers import exactly
from theorycheck.mdp.model import MDP, FiniteHorizonMDP


def model(S=3, A=2, H=3, steps=False, restricted=False):
    rng, lead = np.random.default_rng(S), (H,) * steps
    allowed = (
        (rng.random((S, A)) < 0.4) | (np.arange(A) == rng.integers(A, size=(S, 1))) if restricted else None
    )
    P, r = rng.dirichlet(np.full(S, 0.4), (*lead, S, A)), rng.random((*lead, S, A))
    return FiniteHorizonMDP(P, r, H, rng.dirichlet(np.ones(S)), allowed)


MODELS = {
    "stationary": model(),
    "step-dependent": model(steps=True),
    "action-sets": model(4, 3, restricted=True),
    "ten-states": model(10, 2, 4),
    "smallest": model(1, 1, 1),
}


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("cap", [False, True])
def test_the_plan_from_fixed_counts_is_the_next_episodes(name, cap):
    mdp = MODELS[name]
    before, after = (ucb_vi(mdp, episodes=k, alpha=2, cap=cap) for k in (5, 6))
    plan = ucb_vi_plan(mdp, before.counts[0], alpha=2, cap=cap)
    np.testing.assert_allclose(plan.Q, after.Q[0])
    assert mdp.offered[np.arange(mdp.S), plan.policy].all()


@pytest.mark.parametrize("learner", [ucb_vi, ucbvi, mvp])
@pytest.mark.parametrize("name", MODELS)
def test_keeping_the_history_changes_nothing(name, learner):
    plain, kept = (learner(MODELS[name], episodes=20, trials=2, history=keep) for keep in (False, True))
    np.testing.assert_array_equal(plain.regret, kept.regret)
    assert plain.history is None and kept.history.actions.shape == (2, 20, MODELS[name].H)


def test_the_parts_replay_exactly():
    P = [[[0.5, 0.5], [1, 0]], [[0, 1], [0, 1]]]
    mdp = FiniteHorizonMDP(P, [[0, 0], [1, 1]], 2, allowed=[[1, 0], [1, 1]])
    counts = np.array([[[6, 3], [0, 0]], [[0, 0], [0, 4]]])
    assert exactly(ucb_vi_estimate)(counts)[0, 0, 1].fraction() == Fraction(1, 3)
    plan = exactly(ucb_vi_plan)(mdp, counts, alpha=0.25)
    assert plan.V[0, 0].fraction() == Fraction(1, 3) + Fraction(2, 3) / 3 + Fraction(1, 3) * 2
    assert plan.Q[0, 0, 1] == -np.inf
    with pytest.raises(NotExact):
        exactly(ucb_vi)(mdp, episodes=1)


@pytest.mark.parametrize("learner", [ucb_vi, ucbvi, mvp, uniform_play])
def test_results_depend_on_the_seed_and_the_trial_alone(learner, monkeypatch):
    mdp = MODELS["ten-states"]
    monkeypatch.setenv("THEORYCHECK_THREADS", "1")
    few = learner(mdp, episodes=3000, trials=2, seed=4)
    monkeypatch.setenv("THEORYCHECK_THREADS", "2")
    monkeypatch.setattr("theorycheck.algorithms.trials._CALL", 1e5)
    many = learner(mdp, episodes=3000, trials=20, seed=4, every=1000)
    np.testing.assert_array_equal(few.counts, many.counts[:2])
    np.testing.assert_allclose(few.regret.reshape(2, 3, 1000).sum(axis=-1), many.regret[:2])
    assert (few.counts[0] != few.counts[1]).any()
    assert (few.counts != learner(mdp, episodes=3000, trials=2, seed=5).counts).any()


SMALL = MODELS["stationary"]


@pytest.mark.parametrize(
    "call, message",
    [
        (lambda: ucb_vi(MDP([[[1]]], [[0]], 0.5), episodes=1), "FiniteHorizonMDP"),
        (lambda: ucb_vi(FiniteHorizonMDP([[[1]]], [[2]], 1), episodes=1), r"rewards in \[0, 1\]"),
        (lambda: ucb_vi(SMALL, episodes=0), "episodes"),
        (lambda: ucb_vi(SMALL, episodes=1, alpha=-1), "alpha"),
        (lambda: ucb_vi(SMALL, episodes=1, ties="best"), "ties"),
        (lambda: ucb_vi(MODELS["step-dependent"], episodes=1, pooled=True), "same at every step"),
        (lambda: ucb_vi(SMALL, episodes=1, pooled="a"), "pooled must be"),
        (lambda: ucb_vi_backup(SMALL, SMALL.P, SMALL.r * 1e308), "bonus is too large"),
        (lambda: ucbvi(SMALL, episodes=1, bonus="none"), "bonus"),
        (lambda: mvp(SMALL, episodes=1, delta=1), "delta"),
        (lambda: mvp(SMALL, episodes=10**12), "larger `every`"),
        (lambda: ucb_vi_estimate(np.full((2, 1, 2), 0.5)), "whole numbers"),
        (lambda: ucb_vi_plan(SMALL, np.ones((2, 2, 2))), "must have shape"),
        (lambda: ucb_vi_backup(SMALL, SMALL.P / 2, SMALL.r), "distribution"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(InputError, match=message):
        call()
