"""Robust policy iteration on a stack of small models, with no return to Python between them."""

import numpy as np

from theorycheck.kernels.jit import kernel
from theorycheck.kernels.planning import iterate_against, values_and_sizes
from theorycheck.kernels.robust import chi2_backup, tv_backup
from theorycheck.kernels.robust_kl import kl_backup
from theorycheck.validation import Array

BACKUPS = (tv_backup, chi2_backup, kl_backup)
_TV, _CHI2 = BACKUPS.index(tv_backup), BACKUPS.index(chi2_backup)

Adversary = tuple[Array, int, float, float, Array, Array, Array]
"""The nominal kernel, the ball's place in `BACKUPS`, σ and eps; then scratch for a kernel, a Q and a V."""


@kernel(allocates=False)
def lower_records(V: Array, record: Array, eps: float) -> bool:
    """record ← min{record, V}, and whether any fell by more than rounding, so the adversary goes on."""
    fell = False
    for s in range(len(V)):
        if record[s] - V[s] > eps * abs(V[s]):
            fell = True
        record[s] = min(record[s], V[s])
    return fell


@kernel(inline=True)  # as a function of its own, it would have the three backups optimised once more
def _respond(
    adversary: Adversary, model: Array, r: Array, gamma: float, policy: Array, W: Array, V: Array, size: Array
) -> None:
    """Make ``model`` the worst for ``policy``, by the adversary's own improvements. Values only fall."""
    nominal, ball, sigma, eps, worst, Q, record = adversary
    for s in range(len(V)):
        record[s] = V[s]
    while True:
        if ball == _TV:
            tv_backup(nominal, r, gamma, sigma, V, Q, worst)
        elif ball == _CHI2:
            chi2_backup(nominal, r, gamma, sigma, V, Q, worst)
        else:
            kl_backup(nominal, r, gamma, sigma, V, Q, worst)
        values_and_sizes(model, r, gamma, policy, W, V, size)
        if not lower_records(V, record, eps):
            return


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
    V: Array,
    Q: Array,
    policy: Array,
) -> None:
    """V*, Q* and the lowest-numbered optimal actions of each kernel ``P[i]``, under ``BACKUPS[ball]``.

    The adversary writes the scratch ``worst[s, a, s']``, and ``model`` is a read-only view of it.
    """
    S, A = r.shape
    record = np.empty(S)
    for i in range(len(P)):
        for s in range(S):
            for a in range(A):
                for j in range(S):
                    worst[s, a, j] = P[i, s, a, j]
        adversary = P[i], ball, sigma, eps, worst, Q[i], record
        iterate_against(_respond, adversary, model, r, gamma, eps, V[i], Q[i], policy[i])
