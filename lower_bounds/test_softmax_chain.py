"""The chain on which softmax policy gradient blows up. Reference times are from a separate implementation."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from theorycheck.algorithms.policy_gradient import npg, softmax_pg
from theorycheck.claims import catalogue
from theorycheck.instances import SoftmaxChain

pytestmark = pytest.mark.theory

claims = catalogue("pg.softmax-lower")

FORTY_STATES = SoftmaxChain.paper_form(0.98, 6, 0.002, m=2, b1=2, b2=3)


def test_the_full_and_the_lumped_model_give_the_reference_times():
    V, lumped = softmax_pg(FORTY_STATES.mdp(), steps=704, eta=1).V, FORTY_STATES.run(steps=1000, eta=1)
    assert V.shape[1] == 40
    assert_allclose(V[[0, 100], 5], [0.450575645, 0.451383540], atol=1e-9)
    assert [*lumped.thresholds, lumped.T] == [20, 25, 31, 85, 190, 314, 704]
    assert_allclose(lumped.V, V[-1, :12], rtol=1e-11)


@pytest.mark.parametrize(
    ("m", "S", "trapped", "control"),
    [(100, 2219, 1202, 1188), (1000, 22_019, 11_354, 6632), (3000, 66_019, 99_215, 17_925)],
)
def test_real_iterations_pull_away_from_the_control(m, S, trapped, control):
    chains = SoftmaxChain.small(m), SoftmaxChain.small(m, p=0)
    assert [chain.S for chain in chains] == [S, S]
    assert [chain.run(steps=10**6, eta=10).T for chain in chains] == [trapped, control]


@pytest.mark.parametrize("m", [1, 10])
def test_npg_needs_80_steps_at_any_size(m):
    chain = SoftmaxChain.small(m)
    errors = (chain.values() - npg(chain.mdp(), steps=80, eta=0.005).V[:, :20]).max(axis=1)
    assert errors[79] > 0.15 >= errors[80]
    assert SoftmaxChain.small(10**12 * m).run(steps=100, eta=0.005, natural=True).T == 80


def test_under_the_proofs_conditions_the_time_is_doubly_exponential_in_the_length():
    chain = SoftmaxChain.paper_form(0.99, 14, 0.01 / 2016, m=10**13, b1=10**8, b2=10**14)
    digits = np.log10(chain.flow().thresholds[5::2])
    assert_allclose(digits, [21.91, 30.68, 44.04, 64.11, 94.26], atol=0.005)
    assert_allclose(np.diff(digits)[1:] / np.diff(digits)[:-1], 1.5, atol=0.03)


@pytest.mark.parametrize(("m", "trapped", "control"), [(10**6, 9.35, 8.20), (10**9, 31.68, 11.20)])
def test_the_flow_gives_the_reference_times(m, trapped, control):
    times = [SoftmaxChain.paper_form(0.98, 10, p, m, m, 10 * m).flow().T for p in (0.002, 0)]
    assert_allclose(np.log10(times), [trapped, control], atol=0.005)
