"""The lumped softmax chain against the full model."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from theorycheck.algorithms.planning import solve
from theorycheck.algorithms.policy_gradient import npg, softmax_pg
from theorycheck.errors import InputError
from theorycheck.instances.softmax_chain import SoftmaxChain

CHAINS = [SoftmaxChain.paper_form(0.98, 6, 0.002, 2, 2, 3), SoftmaxChain.small(2), SoftmaxChain.small(1, p=0)]


@pytest.mark.parametrize("chain", CHAINS)
def test_optimal_values_and_actions(chain):
    best = solve(chain.mdp())
    assert_allclose(best.V[: 2 * chain.H], chain.values())
    assert (best.policy[: 2 * chain.H] == 1).all()


@pytest.mark.parametrize("chain", CHAINS)
@pytest.mark.parametrize(("method", "eta"), [(softmax_pg, 5.0), (npg, 0.005)])
def test_lumping_changes_no_value_and_no_passage(chain, method, eta):
    mdp, lumped = chain.mdp(), chain.run(steps=2000, eta=eta, natural=method is npg)
    V = method(mdp, steps=int(max(lumped.T, *lumped.thresholds)), eta=eta).V
    assert_allclose(lumped.V, V[-1, : 2 * chain.H], rtol=1e-11)
    assert ((solve(mdp).V - V).max(axis=1) <= 0.15).argmax() == lumped.T
    assert (V[:, : chain.H] >= chain.tau).argmax(axis=0).tolist() == lumped.thresholds.tolist()


def test_a_run_that_ends_first_says_so():
    passage = CHAINS[0].run(steps=30, eta=1)
    assert np.isinf(passage.T)
    assert np.isinf(passage.thresholds).tolist() == [False, False, True, True, True, True]


def test_the_flow_is_the_limit_of_small_steps():
    flow, run = CHAINS[0].flow(), CHAINS[0].run(steps=10**6, eta=0.002)
    assert_allclose([flow.T, *flow.thresholds], 0.002 * np.array([run.T, *run.thresholds]), rtol=2e-4)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: SoftmaxChain.small(0), "m must be at least 1"),
        (lambda: SoftmaxChain.small(1, p=0.9), "not optimal at state 3"),
        (lambda: SoftmaxChain.paper_form(0.9, 20, 0, 1, 1, 1), "not optimal"),
        (lambda: SoftmaxChain.paper_form(0.99, 2, 0, 1, 1, 1), "H must be at least 3"),
        (lambda: SoftmaxChain.small(10**6).mdp(), "limit"),
        (lambda: SoftmaxChain.small(1).flow(accuracy=0), "accuracy"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
