"""Runs too large to hold, or too ill-conditioned to mean anything, are refused before they start."""

import pytest

import theorycheck as tc
from theorycheck.errors import InputError

MDP, VAST = tc.MDP([[[1.0]]], [[1.0]], 0.5), 10**12


@pytest.mark.parametrize(
    "call",
    [
        lambda: tc.model_based(MDP, samples=1, trials=VAST),
        lambda: tc.q_learning(MDP, steps=1, trials=VAST),
        lambda: tc.td_learning(MDP, steps=1, trials=VAST),
        lambda: tc.variance_reduced_q_learning(MDP, epochs=1, trials=VAST),
        lambda: tc.robust_model_based(MDP, 0.1, samples=1, trials=VAST),
        lambda: tc.vpo_online([[0, 1]], 1, rounds=1, bound=1, trials=VAST),
        lambda: tc.vpo_online([[0, 1]], 1, rounds=VAST, bound=1),
    ],
)
def test_a_vast_result_is_refused(call):
    with pytest.raises(InputError, match="ask for fewer"):
        call()


@pytest.mark.parametrize(("context", "ridge"), [(1, 1e-300), (1, 1e-13), (1e200, 1)])
def test_a_ridge_lost_in_rounding_is_refused(context, ridge):
    with pytest.raises(InputError, match="ridge"):
        tc.linear_ucb([[1]], [[context]], steps=1, ridge=ridge)
