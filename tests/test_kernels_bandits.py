"""The bandit rules as software: their seeds and their arguments."""

import numpy as np
import pytest

from theorycheck.algorithms.bandits import linear_ucb, ucb
from theorycheck.errors import InputError

MEANS = np.array([0.2, 0.7, 0.5])
THETA = np.array([[1.0, 0.0], [0.0, 1.0], [0.6, 0.6]])
CONTEXTS = np.array([[1.0, 0.1], [0.2, 1.0], [0.7, 0.7]])


def test_a_trial_does_not_depend_on_the_others(monkeypatch):
    def runs(trials):
        options = {"steps": 5000, "trials": trials, "seed": 3}
        return ucb(MEANS, **options).rewards[0], linear_ucb(THETA, CONTEXTS, **options).rewards[0]

    alone = runs(1)
    monkeypatch.setattr("theorycheck.algorithms.trials._CALL", 1e5)
    np.testing.assert_array_equal(alone, runs(30))


@pytest.mark.parametrize(
    "call, message",
    [
        (lambda: ucb([], steps=1), "means"),
        (lambda: ucb([1.5], steps=1), "means"),
        (lambda: ucb(MEANS, steps=1, C=-1), "C must"),
        (lambda: linear_ucb(THETA, np.ones((2, 3)), steps=1), "shapes"),
        (lambda: linear_ucb(THETA, CONTEXTS, steps=1, ridge=0), "ridge"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(InputError, match=message):
        call()
