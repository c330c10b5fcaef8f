"""A policy's values and occupancy on the models of `sparse`, against SciPy and QuantEcon.

Every side starts from the loaded model and a policy, and stops at an error of 10⁻¹¹: of the largest value,
or in the sum over the occupancy.
"""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from harness import Workload
from scipy.sparse import csr_array, eye_array
from scipy.sparse.linalg import bicgstab, spsolve
from workloads.sparse import GAMMA, grid, random, ring

import theorycheck as tc

H, EPSILON = 1 / (1 - GAMMA), 1e-11
Method = Callable[[Any, np.ndarray], np.ndarray]


def chain(mdp: Any, policy: np.ndarray) -> tuple[Any, np.ndarray]:
    """P_π and r_π."""
    if policy.ndim == 1:
        pairs = np.arange(mdp.S) * mdp.A + policy
        return mdp.transitions[pairs], mdp.r.ravel()[pairs]
    weights = csr_array((policy.ravel(), np.arange(policy.size), np.arange(mdp.S + 1) * mdp.A))
    return weights @ mdp.transitions, (policy * mdp.r).sum(axis=1)


def value_loop(P: Any, r: np.ndarray) -> np.ndarray:
    """Successive approximation, which stops on the span of the change and then corrects the level."""
    V, size = r, H * np.abs(r).max()  # a bound on the largest value, so this stops no later than we do
    while True:
        V, before = r + GAMMA * (P @ V), V
        low, high = (change := V - before).min(), change.max()
        if (high - low) * GAMMA * H <= 2 * EPSILON * size:
            return V + GAMMA * H * (low + high) / 2


def occupancy_loop(P: Any, b: np.ndarray) -> np.ndarray:
    """The power method, which starts from a law and so has no error in its total."""
    d = H * b
    while True:
        d, before = b + GAMMA * (P @ d), d
        if np.abs(d - before).sum() * GAMMA * H <= EPSILON:
            return d


def krylov(P: Any, b: np.ndarray) -> np.ndarray:
    """BiCGSTAB, started again from its last point whenever it breaks down."""
    system, x, status = eye_array(len(b)) - GAMMA * P, None, -1
    for _ in range(5):
        if status < 0:
            x, status = bicgstab(system, b, x, rtol=EPSILON, maxiter=1000)
    return x


def factored(P: Any, b: np.ndarray) -> np.ndarray:
    """As QuantEcon's ``evaluate_policy`` does."""
    return spsolve(eye_array(len(b)) - GAMMA * P, b)


def agree(ours: np.ndarray, theirs: np.ndarray) -> None:
    """BiCGSTAB stops on its residual, which may leave H times that error, and more in one state."""
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-9 * np.abs(ours).max())


def rows(name: str, mdp: Any, policy: np.ndarray, can_factor: bool) -> Iterator[Workload]:
    rho = np.random.default_rng(3).dirichlet(np.ones(mdp.S))

    def values(method: Method) -> np.ndarray:
        return method(*chain(mdp, policy))

    def occupancy(method: Method) -> np.ndarray:
        d = method(chain(mdp, policy)[0].T, rho / H)
        return d[:, None] * (np.eye(mdp.A)[policy] if policy.ndim == 1 else policy)

    def peers(job: Callable[[Method], np.ndarray], loop: Method) -> dict[str, Callable[[], np.ndarray]]:
        methods = {"SciPy loop": loop, "BiCGSTAB": krylov} | ({"spsolve": factored} if can_factor else {})
        return {peer: functools.partial(job, method) for peer, method in methods.items()}

    where = f"{name}, {mdp.S:,} × {mdp.A}, {'best' if policy.ndim == 1 else 'random'} policy"
    yield Workload(
        f"Evaluate, {where}", lambda: tc.evaluate(mdp, policy).V, peers(values, value_loop), agree, 2
    )
    yield Workload(
        f"Occupancy, {where}",
        lambda: tc.occupancy(mdp, policy, rho),
        peers(occupancy, occupancy_loop),
        agree,
        2,
    )


def workloads() -> Iterator[Workload]:
    # The factors of a random model are dense.
    for name, mdp, can_factor in [
        ("10 random successors", random(10**4, 10, 10), False),
        ("3 random successors", random(10**5, 4, 3), False),
        ("slippery grid", grid(316, 1 / 3, "holes and a goal"), True),
        ("ring", ring(10**5, 5), True),
    ]:
        for policy in (tc.solve(mdp).policy, np.random.default_rng(2).dirichlet(np.ones(mdp.A), mdp.S)):
            yield from rows(name, mdp, policy, can_factor)
