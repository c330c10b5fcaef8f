"""The bandit on which natural policy gradient converges like 1/T."""

import numpy as np
import pytest

from theorycheck.algorithms.policy_gradient import npg
from theorycheck.claims import catalogue
from theorycheck.errors import InputError
from theorycheck.instances import NPGBandit

pytestmark = pytest.mark.theory

claims = catalogue("pg.npg-lower*", "pg.npg-one-state", "errata.e3-*")


@pytest.mark.parametrize(("T", "gap"), [(0, 0.75), (10, 0.524633114), (50, 0.019813337), (100, 1.3618124e-4)])
def test_the_closed_form_and_a_real_run_give_the_reference_gaps(T, gap):
    bandit = NPGBandit(0.9, 4, 0.1)
    assert bandit.gap(steps=T, eta=0.1) == pytest.approx(gap, rel=1e-7)
    assert 1 - npg(bandit.mdp(), steps=T, eta=0.1).V[-1, 0] == pytest.approx(gap, rel=1e-7)


def test_the_worst_gap_is_omega_over_eta_t():
    worst = NPGBandit.worst(0.9, 4, steps=50, eta=0.1)
    assert worst.omega == pytest.approx(0.603545740)
    assert worst.gap(steps=50, eta=0.1) == pytest.approx(0.603545740 / 5)


@pytest.mark.parametrize("T", [0, 1, 50])
def test_no_bandit_is_worse_than_the_worst(T):
    gaps = [NPGBandit(0.9, 4, delta).gap(steps=T, eta=0.1) for delta in np.geomspace(0.01, 1, 500)]
    worst = NPGBandit.worst(0.9, 4, steps=T, eta=0.1).gap(steps=T, eta=0.1)
    assert max(gaps) <= worst <= 1.0001 * max(gaps)


@pytest.mark.parametrize(("bits", "T", "scaled"), [(4, 10, 3.56), (10, 71, 30.5), (20, 314, 145.5)])
def test_at_the_printed_step_the_rate_depends_on_the_number_of_arms(bits, T, scaled):
    gap = NPGBandit(0.5, 2**bits, 1).gap(steps=T, eta=1 / (4 * np.log(2**bits)))
    assert T * gap / 4 == pytest.approx(scaled, rel=2e-3)


@pytest.mark.parametrize(
    ("arguments", "name"), [((1, 2, 1), "gamma"), ((0, 1, 1), "A"), ((0, 2, 0), "delta")]
)
def test_bad_parameters_are_named(arguments, name):
    with pytest.raises(InputError, match=name):
        NPGBandit(*arguments)
