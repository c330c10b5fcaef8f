"""Policy optimisation against NumPy and JAX. Every side returns the values of all its iterates."""

import functools
from collections.abc import Callable, Iterator

import jax
import jax.numpy as jnp
import numpy as np
from harness import Workload

from theorycheck.algorithms.policy_gradient import npg, projected_pg, soft_npg, softmax_pg
from theorycheck.mdp.model import MDP

GAMMA, ETA, TAU = 0.99, 0.001, 0.1


def numpy_ascent(mdp: MDP, steps: int, rule: str, tau: float = 0.0) -> np.ndarray:
    """One LAPACK factorisation an iteration, shared by the values and the occupancy."""
    from scipy.linalg.lapack import dgetrf, dgetrs

    S, A = mdp.S, mdp.A
    G, r, identity = mdp.gamma * mdp.P, mdp.r, np.eye(S)
    flat, rho, ranks = G.reshape(S * A, S), np.full(S, 1 / S), np.arange(1, A + 1)
    theta, values = np.zeros((S, A)), np.empty((steps + 1, S))
    for t in range(steps + 1):
        if rule == "projected":
            level = ((np.sort(theta)[:, ::-1].cumsum(1) - 1) / ranks).max(1, keepdims=True)
            pi = np.maximum(theta - level, 0)
        else:
            theta -= theta.max(1, keepdims=True)
            pi = np.exp(theta)
            mass = pi.sum(1, keepdims=True)
            pi /= mass
        reward = r - tau * (theta - np.log(mass)) if tau else r
        lu, pivots, _ = dgetrf((identity - (pi[:, None] @ G)[:, 0]).T, overwrite_a=True)
        V = values[t] = dgetrs(lu, pivots, np.vecdot(pi, reward), trans=1)[0]
        Q = r + (flat @ V).reshape(S, A)
        if rule == "natural":
            theta = (1 - ETA * tau * mdp.h) * theta + ETA * mdp.h * Q if tau else theta + ETA * mdp.h * Q
        else:
            step = ETA * dgetrs(lu, pivots, rho)[0][:, None]
            theta = pi + step * Q if rule == "projected" else theta + step * pi * (Q - V[:, None])
    return values


@functools.partial(jax.jit, static_argnums=2)
def jax_npg(P: jax.Array, r: jax.Array, steps: int) -> jax.Array:
    def step(theta: jax.Array, _: None) -> tuple[jax.Array, jax.Array]:
        pi = jax.nn.softmax(theta)
        V = jnp.linalg.solve(jnp.eye(len(r)) - GAMMA * jnp.einsum("sa,saj->sj", pi, P), (pi * r).sum(1))
        return theta + ETA / (1 - GAMMA) * (r + GAMMA * P @ V - V[:, None]), V

    return jax.lax.scan(step, jnp.zeros_like(r), length=steps + 1)[1]


def model(S: int, A: int, ring: bool = False) -> MDP:
    """Dense Dirichlet rows, or a slow-mixing ring on which each move goes at most one state."""
    rng = np.random.default_rng(0)
    P = rng.exponential(size=(S, A, S))
    if ring:
        P *= ((np.arange(S)[:, None] - np.arange(S) + 1) % S <= 2)[:, None]
    return MDP(P / P.sum(2, keepdims=True), rng.random((S, A)), GAMMA)


def agree(ours, theirs) -> None:
    np.testing.assert_allclose(ours.V, theirs, rtol=1e-9)


def row(name: str, mdp: MDP, run: Callable, rule: str, target: float | None, **options: float) -> Workload:
    steps = 2000 if mdp.S < 50 else 200
    peers = {"NumPy": lambda: numpy_ascent(mdp, steps, rule, **options)}
    if run is npg:
        P, r = jnp.asarray(mdp.P), jnp.asarray(mdp.r)
        peers["JAX"] = lambda: jax_npg(P, r, steps).block_until_ready()
    title = f"{name}, {mdp.S} × {mdp.A}, {steps:,} steps"
    return Workload(title, lambda: run(mdp, steps=steps, eta=ETA, **options), peers, agree, target)


def workloads() -> Iterator[Workload]:
    for S, A, target in [(5, 3, 7), (3, 3, 7), (7, 4, 7), (100, 10, 2), (140, 6, 2)]:
        yield row("NPG", model(S, A), npg, "natural", target)
    yield row("NPG on a slow-mixing ring", model(100, 10, ring=True), npg, "natural", None)
    for mdp in model(5, 3), model(100, 10):
        yield row("Projected PG", mdp, projected_pg, "projected", 3)
        yield row("Softmax PG", mdp, softmax_pg, "softmax", 3)
        yield row("Entropy-regularised NPG", mdp, soft_npg, "natural", 3, tau=TAU)
