"""The inputs that the RLHF claims share, and two means over them."""

from typing import Any

import numpy as np

import theorycheck.spaces as spaces
from theorycheck.notation import log_or_zero
from theorycheck.spaces.space import Space
from theorycheck.validation import Array

BETA = spaces.reals(0.1, 5)
PROMPTS = spaces.simplices("X", least=0.01, X=(1, 3))
SHIFTS = spaces.arrays("X", values=(-5, 5), X=(1, 3))


def rewards(most: float = 5) -> Space:
    return spaces.arrays("X", "Y", values=(-most, most), X=(1, 3), Y=(2, 4))


def policies(least: float = 0.001) -> Space:
    return spaces.simplices("X", "Y", least=least, X=(1, 3), Y=(2, 4))


def comparisons(least: int = 0, most: int = 20) -> Space:
    return spaces.arrays("X", "Y", "Y", values=(least, most), whole=True, X=(1, 3), Y=(2, 4))


def mean(rho: Array, pi: Array, f: Array) -> Any:
    """E f(x, y) for x ~ ρ and y ~ π(·|x)."""
    return (rho * (pi * f).sum(axis=1)).sum()


def divergence(rho: Array, p: Array, q: Array) -> Any:
    """E_ρ KL(p‖q), for a positive q."""
    return mean(rho, p, log_or_zero(p) - np.log(q))
