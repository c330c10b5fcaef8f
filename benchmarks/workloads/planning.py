"""Solving at γ = 0.99 against QuantEcon, mdpsolver, NumPy and JAX.

Every side starts from a model that it has already loaded, and returns V* and a policy. The iterative peers
stop at 10⁻⁸; ours goes on to rounding.
"""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import mdpsolver
import numpy as np
from harness import Workload
from quantecon.markov import DiscreteDP

from theorycheck.algorithms.batch import solve_batch
from theorycheck.algorithms.planning import solve
from theorycheck.mdp.model import MDP

GAMMA, EPSILON = 0.99, 1e-8
Peers = dict[str, Callable[[], np.ndarray]]


def dense(S: int, A: int, *batch: int) -> tuple[np.ndarray, np.ndarray]:
    """Dirichlet(1) rows and uniform rewards."""
    rng = np.random.default_rng(0)
    P = rng.exponential(size=(*batch, S, A, S))
    return P / P.sum(axis=-1, keepdims=True), rng.random((*batch, S, A))


def ring(S: int, A: int) -> MDP:
    """A slow-mixing ring: each move goes at most two states either way."""
    rng, P, states = np.random.default_rng(0), np.zeros((S, A, S)), np.arange(S)
    for shift, chance in zip(range(-2, 3), rng.dirichlet(np.ones(5), (S, A)).transpose(2, 0, 1), strict=True):
        P[states, :, (states + shift) % S] = chance
    return MDP(P, rng.random((S, A)), GAMMA)


def numpy_policy_iteration(P: np.ndarray, r: np.ndarray) -> np.ndarray:
    """Stacked linear solves on the models that are still changing."""
    n, S, A = r.shape
    V, live, policy, states = np.empty((n, S)), np.arange(n), r.argmax(2), np.arange(S)
    while len(live):
        pick = (np.arange(len(live))[:, None], states, policy)
        V[live] = values = np.linalg.solve(np.eye(S) - GAMMA * P[pick], r[pick][..., None])[..., 0]
        greedy = (r + GAMMA * (P.reshape(-1, S * A, S) @ values[..., None]).reshape(-1, S, A)).argmax(2)
        moved = (greedy != policy).any(1)
        live, policy, P, r = live[moved], greedy[moved], P[moved], r[moved]
    return V


@jax.jit
def jax_value_iteration(P: jax.Array, r: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Stopped on the span, and shifted to the middle of the bounds."""
    factor = GAMMA / (1 - GAMMA)

    def step(state: tuple[jax.Array, ...]) -> tuple[jax.Array, ...]:
        Q = r + GAMMA * (P @ state[0])
        return Q.max(1), Q.max(1) - state[0], Q

    first = (r.max(1), r.max(1), r)
    V, change, Q = jax.lax.while_loop(lambda state: factor * jnp.ptp(state[1]) > EPSILON, step, first)
    return V + factor * (change.max() + change.min()) / 2, Q.argmax(1)


def quantecon(problem: DiscreteDP) -> Peers:
    def run(*method: str, **options: Any) -> np.ndarray:
        return problem.solve(*method, max_iter=10**6, **options).v

    modified = {"QuantEcon mpi": functools.partial(run, "mpi", epsilon=EPSILON, k=5)}
    return {"QuantEcon pi": functools.partial(run, "pi"), **modified}


def peers(mdp: MDP, mixing: bool = True) -> Peers:
    found = quantecon(DiscreteDP(np.array(mdp.r), np.array(mdp.P), GAMMA))
    if mdp.S > 200:  # the others are far behind at this size, and take seconds to show it
        del found["QuantEcon pi" if mixing else "QuantEcon mpi"]
        if not mixing:
            return found
    else:
        model = mdpsolver.model()
        model.mdp(discount=GAMMA, rewards=mdp.r.tolist(), tranMatWithZeros=mdp.P.tolist())
        start = {"initPolicy": [0] * mdp.S, "initValueVector": [0.0] * mdp.S}  # or it resumes from its answer

        def compiled() -> np.ndarray:
            model.solve("mpi", tolerance=EPSILON, parallel=False, **start)
            return model.getValueVector()

        found["mdpsolver"] = compiled
        found["NumPy"] = lambda: numpy_policy_iteration(mdp.P[None], mdp.r[None])[0]
    P, r = jnp.asarray(mdp.P), jnp.asarray(mdp.r)
    return {**found, "JAX": lambda: np.asarray(jax_value_iteration(P, r)[0])}


def agree(ours: np.ndarray, theirs: np.ndarray) -> None:
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=2 * EPSILON)


def row(name: str, mdp: MDP, others: Peers, target: float | None) -> Workload:
    return Workload(f"Solve, {name}, {mdp.S} × {mdp.A}", lambda: solve(mdp).V, others, agree, target)


def workloads() -> Iterator[Workload]:
    for S, A in [(5, 3), (3, 3), (7, 4)]:
        mdp = MDP(*dense(S, A), GAMMA)
        yield row("one call", mdp, peers(mdp), 3)
    mdp = MDP(*dense(5, 3), GAMMA)
    yield row("against QuantEcon", mdp, quantecon(DiscreteDP(np.array(mdp.r), np.array(mdp.P), GAMMA)), 25)
    for S, A in [(5, 3), (3, 3), (7, 4)]:
        P, r = dense(S, A, 10_000)
        stacked = {"NumPy": functools.partial(numpy_policy_iteration, P, r)}
        name = f"Solve, a batch of 10,000, {S} × {A}"
        yield Workload(name, lambda P=P, r=r: solve_batch(P, r, GAMMA).V, stacked, agree, 5)
    for S, A in [(100, 10), (140, 6), (1000, 10)]:
        mdp = MDP(*dense(S, A), GAMMA)
        others = peers(mdp)
        yield row("dense", mdp, others, 4)
        name = f"Solve and read Q*, dense, {S} × {A}"
        yield Workload(name, lambda mdp=mdp: solve(mdp).Q.max(axis=1), others, agree)
        mdp = mdp.replace(r=np.repeat(mdp.r[:, :1], A, axis=1))
        yield row("rewards by state", mdp, peers(mdp), 2)
    for S, A in [(100, 10), (140, 6), (1000, 10)]:
        mdp = ring(S, A)
        yield row("slow-mixing ring", mdp, peers(mdp, mixing=False), 1)
