"""The identities of policy optimisation, in sympy. Each function takes the keywords of its claim."""

import functools
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from theorycheck.claims.pg.shared import state_occupancy
from theorycheck.engine.relations import Relation, eq, ge
from theorycheck.notation import Formula

TWO_BY_TWO = "all MDPs with 2 states and 2 actions"


class _Solved(NamedTuple):
    """A symbolic model, as polynomials. Those after ``D`` = det(I − γP_π) are multiplied by it."""

    x: Any
    pi: Any
    rho: Any
    gamma: Any
    chain: Any
    r_pi: Any
    D: Any
    inverse: Any
    V: Any
    Q: Any

    def slope(self, x: Any) -> Any:
        """D²·∂V(ρ)/∂x, by the quotient rule."""
        top = self.rho @ self.V
        return top.diff(x) * self.D - top * self.D.diff(x)

    def against_horizon(self, h: Formula) -> Any:
        """What a claim puts for h, over the true 1/(1−γ), as a polynomial."""
        true = 1 / (1 - self.gamma.as_expr())
        return self.gamma.ring((h(SimpleNamespace(h=true)) / true).cancel())

    @property
    def visits(self) -> Any:
        """D·h·d(s)."""
        return self.rho @ self.inverse


@functools.cache
def _two_by_two(normalised: bool) -> _Solved:
    """The policy is (x, 1 − x) in each state if ``normalised``, and otherwise four free numbers."""
    from sympy import ZZ, ring

    _, gamma, start, *rest = ring("gamma,rho,p:4,r:4,x:4", ZZ)
    p, r, x = np.fromiter(rest, object).reshape(3, 2, 2)
    P, rho = np.stack([p, 1 - p], axis=2), np.fromiter([start, 1 - start], object)
    pi = np.stack([x[:, 0], 1 - x[:, 0]], axis=1) if normalised else x
    chain, r_pi = (pi[..., None] * P).sum(axis=1), (pi * r).sum(axis=1)
    (a, b), (c, d) = np.eye(2, dtype=int) - _times(gamma, chain)
    D, inverse = a * d - b * c, np.fromiter([d, -b, -c, a], object).reshape(2, 2)
    V = inverse @ r_pi
    return _Solved(x, pi, rho, gamma, chain, r_pi, D, inverse, V, _times(D, r) + _times(gamma, P @ V))


def _times(polynomial: Any, table: Any) -> Any:
    return np.frompyfunc(lambda entry: polynomial * entry, 1, 1)(table)


def _same(left: Any, right: Any, label: str) -> Relation:
    """Two polynomials, compared in their ring: writing them out as expressions is slow."""
    return eq((left - right).as_expr(), 0, label=label)


def direct_gradient(d: Formula) -> list[Relation]:
    m = _two_by_two(normalised=False)
    power = 0 if d is state_occupancy else 1  # the occupancy of a pair has a factor π
    return [
        _same(m.slope(m.x[s, a]), m.visits[s] * m.pi[s, a] ** power * m.Q[s, a], f"∂/∂π({s}, {a})")
        for s, a in np.ndindex(2, 2)
    ]


def gradient_theorem(h: Formula) -> list[Relation]:
    """Any normalised parameter acts through the x, so the chain rule extends this. π·∇log π is ∇π."""
    m = _two_by_two(normalised=True)
    return [
        _same(
            m.slope(x),
            m.against_horizon(h)
            * m.visits[s]
            * sum(m.pi[s, a].diff(x) * (m.Q[s, a] - baseline * m.V[s]) for a in range(2)),
            f"state {s}, with {baseline} times V as the baseline",
        )
        for s, x in enumerate(m.x[:, 0])
        for baseline in (0, 1)
    ]


def softmax_gradient(scale: Formula) -> list[Relation]:
    import sympy as sp

    m, theta = _two_by_two(normalised=True), sp.symbols("theta:2", real=True)
    h, eta = sp.symbols("h eta")
    first = sp.exp(theta[0]) / (sp.exp(theta[0]) + sp.exp(theta[1]))
    relations = [eq(first.diff(theta[a]), (-1) ** a * first * (1 - first), label="∂π/∂θ") for a in range(2)]
    for s, a in np.ndindex(2, 2):
        x, formula = m.x[s, 0], m.visits[s] * m.pi[s, a] * (m.Q[s, a] - m.V[s])
        rest = ((-1) ** a * x * (1 - x) * m.slope(x) - formula).as_expr()
        stray = (scale(h, eta) / h - 1) * formula.as_expr()
        relations.append(eq(rest, stray, label=f"∂/∂θ({s}, {a})"))
    return relations


def _one_state() -> tuple[Any, ...]:
    """A policy on 3 actions, its Fisher matrix at occupancy 1, and a Q for it."""
    import sympy as sp

    x, y = sp.symbols("x y", positive=True)
    pi = sp.Matrix([x, y, 1 - x - y])
    scores = [sp.eye(3)[:, a] - pi for a in range(3)]
    fisher = sum((p * score * score.T for p, score in zip(pi, scores, strict=True)), sp.zeros(3))
    return pi, fisher.expand(), sp.Matrix(sp.symbols("Q:3"))


def npg_parameter_step(centre: Formula) -> list[Relation]:
    """F is block diagonal, and d(s) scales a block of F and of the gradient alike."""
    import sympy as sp

    pi, fisher, Q = _one_state()
    advantage = Q - pi.dot(Q) * sp.ones(3, 1)
    step = sp.Matrix(centre(np.array(advantage.T))).T
    return [
        eq(fisher * step, pi.multiply_elementwise(advantage), label="the step solves Fx = ∇V"),
        eq(fisher * sp.ones(3, 1), 0, label="constants are in F's null space"),
        eq(fisher[:2, :2].det(), sp.prod(pi), label="F has rank 2"),
        eq(sum(step), 0, label="the step is orthogonal to the null space"),
    ]


def npg_policy_step(h: Formula) -> list[Relation]:
    """The parameter step is ηh·(Q − c), for a c that depends on the state alone."""
    import sympy as sp

    (pi, _, Q), (eta, c), mdp = _one_state(), sp.symbols("eta c"), SimpleNamespace(h=sp.Symbol("h"))
    moved = [p * sp.exp(eta * mdp.h * (q - c)) for p, q in zip(pi, Q, strict=True)]
    weights = [p * sp.exp(eta * h(mdp) * q) for p, q in zip(pi, Q, strict=True)]
    return [eq(moved[a] * weights[0], weights[a] * moved[0], label=f"the odds of action {a}") for a in (1, 2)]


def soft_npg_step(h: Formula) -> list[Relation]:
    """With one state, Q_τ is r plus a constant, which moves no policy."""
    import sympy as sp

    (pi, fisher, r), (eta, tau), mdp = _one_state(), sp.symbols("eta tau"), SimpleNamespace(h=sp.Symbol("h"))
    logs, theta = pi.applyfunc(sp.log), sp.Matrix(sp.symbols("theta:3"))
    free = sp.Matrix(sp.symbols("pi:3"))
    value = mdp.h * free.dot(r - tau * free.applyfunc(sp.log))
    weights = pi.multiply_elementwise(theta.applyfunc(sp.exp))
    jacobian = (weights / sum(weights)).jacobian(theta).subs(dict.fromkeys(theta, 0))
    gradient = jacobian.T * value.diff(free).subs(dict(zip(free, pi, strict=True)))
    step = -eta * tau * h(mdp) * logs + eta * mdp.h * r
    return [eq((fisher * step - eta * gradient).expand(), 0, label="the step of (61) solves Fx = η∇V")]


def soft_npg_complexity(slower: Formula) -> list[Relation]:
    """With x = 1 − rate, rate^(L/x) ≤ e^(−L) because −x − log(1−x) starts at 0 and rises."""
    import sympy as sp

    x, u, lesser = sp.symbols("x u m", positive=True)
    spare, greater = -x - sp.log(1 - x), lesser + sp.Symbol("c", nonnegative=True)
    rate = sp.Max(1 - lesser, 1 - greater)
    return [
        eq(spare.subs(x, 0), 0, label="the start"),
        ge(spare.diff(x).subs(x, u / (1 + u)), 0, label="the slope on (0, 1)"),
        eq(
            1 / (1 - rate), 1 / (lesser if slower is max else greater), label="the slower rate sets the count"
        ),
    ]


def npg_lower_peak(share: Formula) -> list[Relation]:
    import sympy as sp

    delta, h, A, eta, T = sp.symbols("Delta h A eta T", positive=True)
    bound = h * delta / A * sp.exp(-eta * h * delta * T)
    return [
        eq(bound.diff(delta), (1 - eta * h * delta * T) * bound / delta, label="it rises, then falls"),
        eq(bound.subs(delta, 1 / (eta * h * T)), share(A) / (sp.E * eta * T), label="its peak"),
    ]
