"""Q-learning, TD and sampling, beside NumPy and JAX. The peers' tables and compilation are not timed."""

from collections.abc import Iterator

import jax
import jax.numpy as jnp
import numpy as np
from harness import Workload

from theorycheck.algorithms.generative import sample_counts
from theorycheck.algorithms.q_learning import q_learning, td_learning
from theorycheck.mdp.model import MDP


def dense(S, A):
    rng = np.random.default_rng(0)
    return MDP(rng.dirichlet(np.ones(S), (S, A)), rng.random((S, A)), 0.9)


def vose(P):
    """For each row and column, the chance of keeping the column and the outcome otherwise."""
    keep, alias = P * P.shape[1], np.tile(np.arange(P.shape[1]), (len(P), 1))
    for mass, other in zip(keep, alias, strict=True):
        short, rich = list(np.flatnonzero(mass < 1)), list(np.flatnonzero(mass >= 1))
        while short and rich:
            taker = short.pop()
            other[taker] = rich[-1]
            mass[rich[-1]] -= 1 - mass[taker]
            if mass[rich[-1]] < 1:
                short.append(rich.pop())
    return keep.ravel(), alias.ravel()


def stepper(xp, mdp, trials):
    """One step on ``Q[s, a, trial]`` from uniform numbers: a chain of comparisons if small, else aliases."""
    S, A = mdp.S, mdp.A
    r, cdf = xp.asarray(mdp.r[..., None]), xp.asarray(mdp.P.cumsum(axis=-1)[..., None])
    keep, alias = map(xp.asarray, vose(mdp.P.reshape(-1, S)))
    rows, lanes = xp.arange(S * A).reshape(S, A, 1) * S, xp.arange(trials)

    def step(Q, u, eta):
        V = Q.max(axis=1)
        if S > 12:
            u = u * S
            column = u.astype(int)
            cell = rows + column
            v = V.ravel()[xp.where(u - column < keep[cell], column, alias[cell]) * trials + lanes]
        elif xp is np:
            v = V.ravel()[
                sum((u >= cdf[:, :, s]).view(np.uint8) for s in range(S - 1)) * np.intp(trials) + lanes
            ]
        else:
            v = V[0]
            for s in range(1, S):
                v = xp.where(u >= cdf[:, :, s - 1], V[s], v)
        return Q + eta * (r + mdp.gamma * v - Q)

    return step


def peers(mdp, steps, trials):
    shape, etas = (mdp.S, mdp.A, trials), 1 / (1 + (1 - mdp.gamma) * np.arange(1, steps + 1))
    numpy_step, jax_step = stepper(np, mdp, trials), stepper(jnp, mdp, trials)

    def with_numpy():
        rng, Q, u = np.random.Generator(np.random.SFC64(0)), np.zeros(shape), np.empty(shape)
        for eta in etas:
            Q = numpy_step(Q, rng.random(out=u), eta)
        return Q.max(axis=1).T

    @jax.jit
    def with_jax(key):
        def body(Q, inputs):
            return jax_step(Q, jax.random.uniform(inputs[0], shape), inputs[1]), None

        return jax.lax.scan(body, jnp.zeros(shape), (jax.random.split(key, steps), etas))[0].max(axis=1).T

    return {"NumPy": with_numpy, "JAX scan": lambda: np.asarray(with_jax(jax.random.key(0)))}


def same_values(ours, theirs):
    """The mean value of each state agrees within sampling error, or within 2% for a single trial."""
    noise = 6 * np.sqrt((ours.var(axis=0) + theirs.var(axis=0)) / len(ours))
    assert (
        abs(ours.mean(axis=0) - theirs.mean(axis=0)) <= (noise if len(ours) > 1 else 0.02 * ours[0])
    ).all()


def learning(S, A, steps, trials, target):
    mdp = dense(S, A)
    name, learn = ("TD", td_learning) if A == 1 else ("Q-learning", q_learning)
    return Workload(
        f"{name}, {S} × {A}, {steps:,} steps, {trials:,} trial{'s' * (trials > 1)}",
        lambda: learn(mdp, steps=steps, trials=trials).V,
        peers(mdp, steps, trials),
        same_values,
        target,
    )


def sampling(samples):
    mdp = dense(100, 10)

    def same_scatter(ours, theirs):
        scatter = [((counts - samples * mdp.P) ** 2).sum() for counts in (ours, theirs)]
        np.testing.assert_allclose(*scatter, rtol=0.06)

    return Workload(
        f"Empirical model, 100 × 10, N = {samples:,}",
        lambda: sample_counts(mdp, samples=samples)[0],
        {"NumPy multinomial": lambda: np.random.default_rng(0).multinomial(samples, mdp.P)},
        same_scatter,
        target=2,
    )


def workloads() -> Iterator[Workload]:
    for S, A in [(4, 2), (4, 1), (3, 3), (7, 4)]:
        yield learning(S, A, 1000, 1000, 7)
    for S, A in [(100, 10), (140, 6)]:
        yield learning(S, A, 10_000, 1, 6)
        yield learning(S, A, 300, 64, 4)
    yield sampling(100)
    yield sampling(10**6)
