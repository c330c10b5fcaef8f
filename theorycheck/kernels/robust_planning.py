"""Robust policy iteration on a stack of small models, with no return to Python between them."""

import numpy as np

from theorycheck.kernels.jit import kernel
from theorycheck.kernels.linear import backup
from theorycheck.kernels.planning import improve, myopic, raise_records, values_and_sizes
from theorycheck.kernels.robust import chi2_backup, tv_backup
from theorycheck.kernels.robust_kl import kl_backup
from theorycheck.mdp.checks import Array

BACKUPS = (tv_backup, chi2_backup, kl_backup)


@kernel
def solve_robustly(
    P: Array,
    r: Array,
    gamma: float,
    ball: int,
    sigma: float,
    eps: float,
    worst: Array,
    model: Array,
    values: Array,
    tables: Array,
    policies: Array,
) -> None:
    """V*, Q* and the lowest-numbered optimal actions of each kernel ``P[i]``, under ``BACKUPS[ball]``.

    Each policy meets the adversary's own policy iteration, under which values only fall. That writes the
    scratch ``worst[s, a, s']``, and ``model`` is a read-only view of it.
    """
    S, A = r.shape
    work = np.empty((S + 3, S))
    W, size, record, floor = work[:S], work[S], work[S + 1], work[S + 2]
    for i in range(len(P)):
        V, Q, policy, tolerance = values[i], tables[i], policies[i], eps
        myopic(r, policy)
        for s in range(S):
            record[s] = -np.inf
            for a in range(A):
                for j in range(S):
                    worst[s, a, j] = P[i, s, a, j]
        moved = True
        while moved:
            values_and_sizes(model, r, gamma, policy, W, V, size)
            for s in range(S):
                floor[s] = V[s]
            fell = True
            while fell:
                if ball == 0:
                    tv_backup(P[i], r, gamma, sigma, V, Q, worst)
                elif ball == 1:
                    chi2_backup(P[i], r, gamma, sigma, V, Q, worst)
                else:
                    kl_backup(P[i], r, gamma, sigma, V, Q, worst)
                values_and_sizes(model, r, gamma, policy, W, V, size)
                fell = False
                for s in range(S):
                    fell |= floor[s] - V[s] > eps * abs(V[s])
                    floor[s] = min(floor[s], V[s])
            if not raise_records(V, record):
                tolerance *= 2
            backup(model, r, gamma, V, Q)
            moved = improve(model, r, gamma, V, size, tolerance, Q, policy)
        for s in range(S):
            policy[s] = 0
        improve(model, r, gamma, V, size, tolerance, Q, policy)
