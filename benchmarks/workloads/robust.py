"""One robust backup at radius 0.2, against NumPy and JAX, and against one plain product P @ V."""

import functools
from collections.abc import Callable, Iterator

import jax
import jax.numpy as jnp
import numpy as np
from harness import Workload

from theorycheck.algorithms.robust import robust_bellman
from theorycheck.mdp.model import MDP

GAMMA, SIGMA = 0.99, 0.2


def tv_by_dual(P: np.ndarray, V: np.ndarray) -> np.ndarray:
    """Every candidate α in one matrix product."""
    return (P @ np.minimum.outer(V, V) - SIGMA * (V - V.min())).max(axis=1)


def tv_by_sort(P: np.ndarray, V: np.ndarray) -> np.ndarray:
    """One sort shared by all rows, then the mass left above each value."""
    order = np.argsort(-V)
    left = np.cumsum(P.take(order[:-1], axis=1), axis=1)
    return np.maximum(left, SIGMA, out=left) @ -np.diff(V[order]) + V.min() - SIGMA * np.ptp(V)


@jax.jit
def tv_by_scan(columns: jax.Array, r: jax.Array, Q: jax.Array) -> jax.Array:
    """A shared sort and one pass over the kernel, which is transposed beforehand and off the clock."""
    V = Q.max(axis=1)

    def step(state: tuple[jax.Array, jax.Array], j: jax.Array) -> tuple[tuple[jax.Array, jax.Array], None]:
        taken = jnp.minimum(state[0], columns[j])
        return (state[0] - taken, state[1] + (columns[j] - taken) * V[j]), None

    first = (jnp.full(r.size, SIGMA), jnp.full(r.size, SIGMA * V.min()))
    return r + GAMMA * jax.lax.scan(step, first, jnp.argsort(-V))[0][1].reshape(r.shape)


def chi2_by_active_sets(P: np.ndarray, V: np.ndarray) -> np.ndarray:
    """All rows drop their highest states together, with each round's moments from one matrix product."""
    x = V - V.mean()
    powers, kept, cut = np.stack([np.ones_like(x), x, x * x], axis=1), P, np.inf
    while True:
        mass, first, second = (kept @ powers).T
        mean, excess = first / mass, mass * (1 + SIGMA) - 1
        variance = np.maximum(second / mass - mean**2, 0)
        cut, before = mean + np.sqrt(variance / excess), cut
        if not (x.max() > cut).any() or (cut == before).all():
            return V.mean() + mean - np.sqrt(variance * excess)
        kept = P * (x <= cut[:, None] + 1e-12)


def kl_by_newton(P: np.ndarray, V: np.ndarray) -> np.ndarray:
    """Newton's method on all rows together, with no safeguard and only as far as the value needs."""
    x = V - V.min()
    powers = np.stack([np.ones_like(x), x, x * x], axis=1)
    _, mean, second = (P @ powers).T
    beta, tilted = np.sqrt(2 * SIGMA / (second - mean**2)), np.empty_like(P)
    while True:
        np.exp(np.multiply.outer(-beta, x, out=tilted), out=tilted)
        tilted *= P
        Z, first, second = (tilted @ powers).T
        mean, cost = first / Z, -np.log(Z)
        kl, curvature = cost - beta * mean, beta**2 * (second / Z - mean**2)
        step = np.log(SIGMA / kl) * kl / curvature
        if abs(step).max() < 1e-6:
            return V.min() + (cost - SIGMA) / beta
        beta *= np.exp(step)


def in_numpy(least: Callable[..., np.ndarray], mdp: MDP, Q: np.ndarray) -> np.ndarray:
    return mdp.r + GAMMA * least(mdp.P.reshape(-1, mdp.S), Q.max(axis=1)).reshape(Q.shape)


def workloads() -> Iterator[Workload]:
    agree = functools.partial(np.testing.assert_allclose, rtol=1e-10)
    for S, A in [(10, 4), (7, 4), (100, 10), (140, 6), (1000, 10)]:
        rng = np.random.default_rng(0)
        mdp = MDP(rng.dirichlet(np.ones(S), (S, A)), rng.random((S, A)), GAMMA)
        Q = rng.random((S, A)) * mdp.h
        ours, numpy = (
            functools.partial(robust_bellman, mdp, Q, SIGMA),
            functools.partial(functools.partial, in_numpy),
        )
        arrays = [jnp.asarray(x) for x in (mdp.P.reshape(-1, S).T.copy(), mdp.r, Q)]
        peers = {
            "NumPy, sorted": numpy(tv_by_sort, mdp, Q),
            "JAX": lambda x=arrays: np.asarray(tv_by_scan(*x)),
        }
        if S < 1000:
            peers["NumPy, dual"] = numpy(tv_by_dual, mdp, Q)
        yield Workload(f"Total-variation backup, {S} × {A}", ours, peers, agree, 3.5)
        if S >= 100:
            plain = {"one P @ V": numpy(np.matmul, mdp, Q)}
            yield Workload(
                f"The same, against a plain backup, {S} × {A}",
                ours,
                plain,
                np.testing.assert_array_less,
                1 / 1.5,
            )
        for name, divergence, least in [("χ²", "chi2", chi2_by_active_sets), ("KL", "kl", kl_by_newton)]:
            curved = functools.partial(ours, divergence)
            yield Workload(f"{name} backup, {S} × {A}", curved, {"NumPy": numpy(least, mdp, Q)}, agree, 3)
