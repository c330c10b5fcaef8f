"""VI-LCB against NumPy, from the counts to the table Q, with the iterations of Theorem 5.4."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from harness import Workload

from theorycheck.algorithms.offline import offline_dataset, vi_lcb
from theorycheck.mdp.model import MDP

GAMMA, SAMPLES_PER_PAIR = 0.9, 10**8


def numpy_vi_lcb(counts, r):
    """One product gives both moments. Actions lead, so that the maximum runs over whole rows."""
    (S, A), h = r.shape, 1 / (1 - GAMMA)
    table = counts.reshape(-1, S, A, S).transpose(0, 3, 2, 1).reshape(-1, S, A * S)
    visits = np.maximum(table.sum(axis=1), 1)
    N = visits.sum(axis=1, keepdims=True)
    P, k = table / visits[:, None], 144 * np.log(N * h / 0.1) / visits
    floor, base, powers = 2 * k * h, r.T.ravel() - 5 / N, np.zeros((len(P), 2, S))
    for _ in range(int(np.ceil(h * np.log(N.max() * h)))):
        moments = powers @ P
        mean = moments[:, 0]
        b = np.minimum(np.maximum(np.sqrt(k * np.abs(moments[:, 1] - mean * mean)), floor), h)
        Q = (base + GAMMA * mean - b).reshape(-1, A, S)
        V = np.maximum(Q.max(axis=1), 0, out=powers[:, 0])
        np.multiply(V, V, out=powers[:, 1])
    return np.maximum(Q, 0).transpose(0, 2, 1).reshape(counts.shape[:-1])


def workloads() -> Iterator[Workload]:
    rng = np.random.default_rng(0)
    for S, A, trials in [
        (3, 3, None),
        (7, 4, None),
        (4, 2, 1000),
        (100, 10, None),
        (140, 6, None),
        (500, 6, None),
    ]:
        mdp = MDP(rng.dirichlet(np.ones(S), (S, A)), rng.random((S, A)), GAMMA)
        counts = offline_dataset(mdp, np.full((S, A), 1 / (S * A)), SAMPLES_PER_PAIR * S * A, trials=trials)
        yield Workload(
            f"VI-LCB, {S} × {A}" + (f", {trials:,} datasets" if trials else ""),
            partial(vi_lcb, counts, mdp.r, GAMMA),
            {"NumPy": partial(numpy_vi_lcb, counts, mdp.r)},
            lambda ours, theirs: np.testing.assert_allclose(ours.Q, theirs, rtol=1e-9),
            target=3,
        )
