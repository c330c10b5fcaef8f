"""The inputs that the RLHF claims share, as spaces and as sympy symbols."""

from typing import Any

import numpy as np

import theorycheck.spaces as spaces
from theorycheck.notation import log_or_zero
from theorycheck.spaces.space import Space
from theorycheck.validation import Array

SCOPE = "2 prompts and 3 answers, with any real rewards, any β > 0 and any positive policies"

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
    return mean(rho, p, log_or_zero(p / q))


class Symbols:
    """The quantities of Section 8 in sympy, each from its definition, in arrays of objects.

    A real reward is written β·log u with u > 0, which loses nothing and lets logarithms expand.
    """

    def __init__(self) -> None:
        import sympy

        self.log = np.frompyfunc(lambda x: sympy.expand_log(sympy.log(x)), 1, 1)
        self.exp = np.frompyfunc(lambda x: sympy.exp(sympy.expand(x)), 1, 1)
        self.expand = np.frompyfunc(sympy.expand, 1, 1)
        self.alpha, self.beta = sympy.symbols("alpha beta", positive=True)
        self.r, self.c = self.beta * self.log(self.table("u")), self.beta * self.log(self.table("v", (2, 1)))
        self.pi_ref, self.pi_cal, self.rho = self.table("ref"), self.law("cal"), self.law("rho", (2,))

    def table(self, name: str, shape: tuple[int, ...] = (2, 3)) -> Array:
        """Positive symbols."""
        import sympy

        return sympy.symarray(name, shape, positive=True)

    def law(self, name: str, shape: tuple[int, ...] = (2, 3)) -> Array:
        """Symbols that sum to 1 along the last axis."""
        p = self.table(name, shape)
        p[..., -1] = 1 - p[..., :-1].sum(axis=-1)
        return p

    def tilt(self, r: Array) -> tuple[Array, Array]:
        """π_r and Z(r, x) of (83)."""
        weights = self.pi_ref * self.exp(r / self.beta)
        Z = weights.sum(axis=1, keepdims=True)
        return weights / Z, Z

    def log_ratio(self, pi: Array) -> Array:
        """log π − log π_ref."""
        return self.log(pi) - self.log(self.pi_ref)

    def value(self, r: Array, pi: Array) -> Any:
        """J(r, π) of (81)."""
        import sympy

        terms = pi * self.expand(r - self.beta * self.log_ratio(pi))
        return (self.rho * [sympy.cancel(term) for term in terms.sum(axis=1)]).sum()

    def best_value(self, r: Array) -> Any:
        """J*(r) of (86), as J(r, π_r)."""
        return self.value(r, self.tilt(r)[0])

    def differences(self, r: Array) -> Array:
        """r(x, y) − r(x, y′), through which alone the likelihood (80) depends on r."""
        return self.expand(r[:, :, None] - r[:, None, :])
