"""What the claims need from cvxpy and its solvers, which CI also checks at their lowest versions."""

import numpy as np
import pytest

import theorycheck as tc
from theorycheck.oracles.planning import lp_values


@pytest.mark.parametrize("p", [1e-7, 1e-9, 1e-11])
def test_the_linear_programme_keeps_a_rare_move(p):
    """HiGHS drops entries up to 1e-9, unless cvxpy passes it the options before the model."""
    gamma = 0.999
    mdp = tc.MDP([[[1 - p, p]], [[0, 1]]], [[0], [1]], gamma)
    value = gamma * p / (1 - gamma) / (1 - gamma * (1 - p))
    assert lp_values(mdp)[0] == pytest.approx(value, rel=1e-6, abs=0)
    claim = tc.catalogue("dp.linear-programme")[0]
    assert tc.replay(claim, {"mdp": mdp, "rho": np.array([1.0, 0.0])}).verdict == "held"
