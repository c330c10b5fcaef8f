"""Builds the models of the sparse solvers' tests."""

import numpy as np
from scipy.sparse import coo_array

import theorycheck as tc


def from_moves(successors, p, r, gamma, **options):
    states, A, width = successors.shape
    rows = np.arange(states * A).repeat(width)
    p = np.broadcast_to(p, successors.shape).ravel()
    return tc.from_arrays(
        coo_array((p, (rows, successors.ravel())), (states * A, states)), r, gamma, **options
    )
