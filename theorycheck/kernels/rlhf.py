"""Preference learning (Chi, Chen and Wei, Section 8): the likelihood (80) and the objective (88).

Rewards are linear, r[x, y] = ⟨φ(x, y), θ⟩. ``weight`` is −sign·α, so the objective is ℓ(r) + weight·J*(r),
taken at r less its mean under (ρ, π_cal). A weight of 0 is the MLE, and DPO.
"""

import math

from theorycheck.kernels.jit import kernel
from theorycheck.kernels.soft import tilt
from theorycheck.validation import Array

Problem = tuple[Array, Array, Array, Array, float, float]
"""``wins[x, y₊, y₋]``, ``pi_ref[x, y]``, ``pi_cal[x, y]``, ``rho[x]``, ``beta`` and ``weight``."""


@kernel
def chances(lead: float) -> tuple[float, float]:
    """σ(lead) and σ(−lead), each accurate in both tails."""
    odds = math.exp(-abs(lead))
    likely = 1 / (1 + odds)
    return (likely, odds * likely) if lead >= 0 else (odds * likely, likely)


@kernel
def likelihood(r: Array, wins: Array) -> float:
    """The negative log-likelihood (80)."""
    X, Y = r.shape
    total = 0.0
    for x in range(X):
        for y in range(Y):
            for z in range(Y):
                if wins[x, y, z] != 0:
                    deficit = r[x, z] - r[x, y]
                    total += wins[x, y, z] * (max(deficit, 0.0) + math.log1p(math.exp(-abs(deficit))))
    return total


@kernel
def objective(r: Array, problem: Problem, pi: Array) -> float:
    """The objective (88) at the calibrated shift of ``r``. ``pi`` is left holding π_r."""
    wins, pi_ref, pi_cal, rho, beta, weight = problem
    total = likelihood(r, wins)
    for x in range(len(r)):
        value = tilt(r, pi_ref, beta, x, pi)
        for y in range(r.shape[1]):
            value -= pi_cal[x, y] * r[x, y]
        total += weight * rho[x] * value
    return total
