"""The hard family for robust learning, in total variation and in χ² divergence."""

import pytest

from theorycheck.algorithms.robust import robust_evaluate, robust_solve
from theorycheck.claims import catalogue
from theorycheck.instances import HiddenAction, RobustPair

pytestmark = pytest.mark.theory

claims = catalogue("robust.tv-lower", "robust.chi2-lower")


@pytest.mark.parametrize(("divergence", "sigma"), [("tv", 0.2), ("chi2", 0.01), ("chi2", 1)])
def test_the_wrong_action_loses_twice_epsilon(divergence, sigma):
    mdp = RobustPair(0.9, 0.1, sigma, divergence).mdp(0)
    loss = robust_solve(mdp, sigma, divergence).V - robust_evaluate(mdp, [1, 0], sigma, divergence).V
    assert loss.max() == pytest.approx(0.2)


def test_total_variation_is_easier_than_no_robustness_and_chi2_is_harder():
    families = RobustPair(0.98, 0.1, 0.3), HiddenAction(0.98, 0.1), RobustPair(0.98, 0.1, 0.3, "chi2")
    tv, plain, chi2 = (family.samples_needed(1 / 8) for family in families)
    assert 5 * tv < plain < chi2 / 5
