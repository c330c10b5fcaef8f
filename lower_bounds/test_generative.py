"""The families for a generative model: learning a policy, estimating Q*, and evaluating a policy."""

import pytest

import theorycheck as tc
from theorycheck.algorithms.generative import model_based, sample_counts
from theorycheck.claims import catalogue
from theorycheck.instances import HiddenAction

pytestmark = pytest.mark.theory

claims = catalogue(
    "generative.minimax-lower",
    "generative.myopic-loss",
    "errata.e6-*",
    "generative.estimation-lower",
    "generative.td-lower",
)


def test_the_plug_in_planner_is_the_rule_that_attains_the_floor():
    """It takes the action that stayed most often, which is the likelihood-ratio rule."""
    mdp, run = HiddenAction(0.9, 0.25, L=4).mdp(2), {"samples": 300, "trials": 500, "seed": 1}
    stays = sample_counts(mdp, **run)[:, 0, :, 0]
    assert (model_based(mdp, **run).policy[:, 0] == stays.argmax(axis=1)).all()


def test_one_member_alone_is_not_hard():
    """With the good action first, first-index ties beat the floor: the hypothesis must be random."""
    family = HiddenAction(0.9, 0.25, L=4)
    found = model_based(family.mdp(0), samples=100, trials=20_000)
    assert family.errors(0, found.policy).mean() < family.floor(100) - 0.05


def test_an_even_mixture_loses_more_than_epsilon():
    mdp = HiddenAction(0.9, 0.25).mdp()
    assert tc.solve(mdp).V[0] - tc.evaluate(mdp, [[0.5, 0.5], [1, 0]]).V[0] == pytest.approx(8 / 31)
