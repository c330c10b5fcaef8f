"""The writer of Python source: what it writes reads back as the same value, to the bit."""

import numpy as np
import pytest

import theorycheck as tc
from theorycheck.engine.literals import literal

RNG = np.random.default_rng(0)
RING = np.eye(5)[[[1, 0], [2, 1], [3, 2], [4, 3], [0, 4]]]


def read_back(value):
    return eval(literal(value), {"np": np, "tc": tc})


@pytest.mark.parametrize(
    "value",
    [
        *(1 / 3, -2 / 7, 0.1 + 0.2, 1e-300, 10.0, -np.inf, 2**70, True, None, "it's\n'''"),
        *((1,), (), {"a": [1.5, (2, 3)]}, {1, 2}),
        tc.MDP(RNG.dirichlet(np.ones(3), (3, 2)), RNG.normal(size=(3, 2)), 2 / 3, [[1, 1], [1, 0], [0, 1]]),
        tc.MDP(RING, np.full((5, 2), 100.0), 0),
        tc.FiniteHorizonMDP(RING, RNG.random((3, 5, 2)), 3, rho=np.full(5, 0.2)),
    ],
    ids=lambda value: type(value).__name__,
)
def test_values_read_back(value):
    assert type(read_back(value)) is type(value) and read_back(value) == value


@pytest.mark.parametrize(
    "array",
    [RNG.random((2, 3)), np.array([np.nan, np.inf, 1]), np.zeros((0, 3)), np.float32([0.1]), RING > 0],
    ids=["reals", "not finite", "empty", "single precision", "bools"],
)
def test_arrays_keep_their_shape_and_type(array):
    np.testing.assert_array_equal(read_back(array), array, strict=True)


def test_it_is_written_to_be_read():
    assert literal([1 / 3, 0.25]) == "[1 / 3, 0.25]"
    assert "P=np.eye(5)[[[1, 0], " in literal(tc.MDP(RING, np.zeros((5, 2)), 0.5))


def test_anything_else_is_refused():
    with pytest.raises(ValueError, match="object cannot be written"):
        literal([object()])
