"""The hard pair for offline learning."""

import pytest

from theorycheck.algorithms.offline import concentrability
from theorycheck.claims import catalogue
from theorycheck.instances import OfflinePair
from theorycheck.sweeps.run import sweep

pytestmark = pytest.mark.theory

claims = catalogue("offline.minimax-lower", "offline.hard-pair-coverage")

PAIR = OfflinePair(0.9, 0.1, S=4, C=4)


def test_the_unclipped_coefficient_is_larger():
    assert concentrability(PAIR.mdp(), PAIR.behaviour, PAIR.rho) == pytest.approx(9.6096, abs=1e-4)


def test_more_data_can_make_vi_lcb_worse():
    """With the published penalty, state 0 looks worse than state 1 for a while, so leaving looks best."""
    few, more, plenty = sweep(PAIR, "vi-lcb", budgets=[10**4, 10**6, 10**7], trials=1000).rows
    assert plenty["high"] < few["low"] < few["high"] < more["low"]
