"""Solving sparse models at γ = 0.99 against QuantEcon and mdpsolver, each at several settings.

Every side starts from a model that it has already loaded. The peers stop at 10⁻⁸, and ours at 10⁻¹¹ of the
largest value, which is at most 10⁻⁹ here.
"""

import functools
from collections.abc import Iterator
from typing import Any

import mdpsolver
import numpy as np
from harness import Workload
from quantecon.markov import DiscreteDP
from scipy.sparse import coo_array

import theorycheck as tc

GAMMA, EPSILON = 0.99, 1e-8


def from_moves(successors: np.ndarray, p: np.ndarray, r: np.ndarray) -> Any:
    """The model with ``successors[s, a, k]``, whose probabilities are ``p``."""
    S, _, width = successors.shape
    cells = np.arange(r.size).repeat(width), successors.ravel()
    return tc.from_arrays(
        coo_array((np.broadcast_to(p, successors.shape).ravel(), cells), (r.size, S)), r, GAMMA
    )


def random(S: int, A: int, width: int) -> Any:
    rng = np.random.default_rng(1)
    successors = rng.integers(S, size=(S, A, width))
    return from_moves(successors, rng.dirichlet(np.ones(width), (S, A)), rng.random((S, A)))


def ring(S: int, A: int) -> Any:
    """Each move goes at most two states either way."""
    rng, successors = np.random.default_rng(1), (np.arange(S)[:, None, None] + np.arange(-2, 3)) % S
    return from_moves(successors.repeat(A, axis=1), rng.dirichlet(np.ones(5), (S, A)), rng.random((S, A)))


def grid(side: int, ahead: float, rewards: str) -> Any:
    """A move goes ahead with that probability, and otherwise to either side."""
    rng, S = np.random.default_rng(1), side * side
    i, j = np.divmod(np.arange(S), side)
    steps = ((0, -1), (1, 0), (0, 1), (-1, 0))
    moves = np.stack([(i + a).clip(0, side - 1) * side + (j + b).clip(0, side - 1) for a, b in steps], axis=1)
    successors = np.stack([np.roll(moves, turn, axis=1) for turn in (1, 0, -1)], axis=2)
    p, r, ends = np.array([(1 - ahead) / 2, ahead, (1 - ahead) / 2]), np.zeros((S, 4)), np.arange(S) == S - 1
    if rewards == "holes and a goal":
        r, ends = (successors == S - 1) @ p, ends | (rng.random(S) < 0.05)
    elif rewards == "a cost for each step":
        r -= 1
    else:
        r[rng.choice(S, 10)] = rng.random((10, 1))
    successors[ends], r[ends] = np.flatnonzero(ends)[:, None, None], 0
    return from_moves(successors, p, r)


def row(
    name: str, mdp: Any, settings: tuple[int, ...], target: float = 2, factoring: bool = False
) -> Workload:
    """``settings`` are the passes for each policy that the peers try."""
    problem = DiscreteDP(
        mdp.r.flatten(), mdp.transitions.copy(), GAMMA, *np.indices(mdp.r.shape).reshape(2, -1)
    )

    def quantecon(method: str, **options: Any) -> np.ndarray:
        return problem.solve(method, max_iter=10**6, **options).v

    peers = {
        f"QuantEcon mpi, k = {k}": functools.partial(quantecon, "mpi", epsilon=EPSILON, k=k) for k in settings
    }
    if factoring:
        peers["QuantEcon pi"] = functools.partial(quantecon, "pi")
    # mdpsolver takes Python lists, of several GB for the largest models, and minutes on a large grid.
    largest = 10**5 if "random" in name else 10**4
    if largest >= mdp.S:
        peers |= compiled(mdp, settings[-1])
    agree = functools.partial(np.testing.assert_allclose, rtol=0, atol=2 * EPSILON)
    return Workload(
        f"Sparse solve, {name}, {mdp.S:,} × {mdp.A}", lambda: tc.solve(mdp).V, peers, agree, target
    )


def compiled(mdp: Any, passes: int) -> dict[str, Any]:
    rows, model = mdp.transitions.tolil(), mdpsolver.model()
    p, columns = (x.reshape(mdp.r.shape).tolist() for x in (rows.data, rows.rows))
    model.mdp(discount=GAMMA, rewards=mdp.r.tolist(), tranMatProbs=p, tranMatColumns=columns)
    start = {"initPolicy": [0] * mdp.S, "initValueVector": [0.0] * mdp.S}  # or it resumes from its answer

    def run(update: str) -> Any:
        model.solve("mpi", tolerance=EPSILON, update=update, parIterLim=passes, parallel=False, **start)
        return model.getValueVector()

    return {f"mdpsolver, {update}": functools.partial(run, update) for update in ("standard", "gs")}


def workloads() -> Iterator[Workload]:
    for S, A, width in [(10**4, 10, 10), (50_000, 5, 5), (10**5, 4, 3), (10**6, 4, 3)]:
        yield row(f"{width} random successors", random(S, A, width), (5, 10, 20))
    for side in (100, 316, 1000):
        for ahead, rewards in [
            (1 / 3, "holes and a goal"),
            (1 / 3, "a cost for each step"),
            (0.8, "ten rewards"),
        ]:
            yield row(f"slippery grid, {rewards}", grid(side, ahead, rewards), (20, 100))
    for S, A in [(1000, 10), (10**4, 5), (10**5, 5)]:
        yield row("ring", ring(S, A), (100,), target=1, factoring=True)
