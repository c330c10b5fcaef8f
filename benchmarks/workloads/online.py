"""Episodes of UCBVI and MVP, each charged its exact regret, against NumPy and JAX."""

from collections.abc import Callable, Iterator
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from harness import Workload

from theorycheck.algorithms.online import mvp, ucbvi
from theorycheck.algorithms.optimism import mvp_rule, ucbvi_rule
from theorycheck.algorithms.planning import solve
from theorycheck.mdp.model import FiniteHorizonMDP

SCALE, C1, C3 = 0.002, 0.5, 0.06  # small enough that the learners leave their cap and change policy


def model(S: int, A: int, H: int) -> FiniteHorizonMDP:
    rng = np.random.default_rng(0)
    return FiniteHorizonMDP(rng.dirichlet(np.ones(S), (S, A)), rng.random((S, A)), H)


def jax_ucbvi(mdp: FiniteHorizonMDP, K: int) -> Callable[[], np.ndarray]:
    S, A, H, best = mdp.S, mdp.A, mdp.H, solve(mdp).V[0, 0]
    P, r, rows = jnp.array(mdp.P[0]), jnp.array(mdp.r[0]), jnp.arange(S)
    cdf, width = (
        jnp.cumsum(P, axis=-1)[..., :-1],
        ucbvi_rule(S, A, H, K, bonus="hoeffding", scale=SCALE).hoeffding,
    )

    def product(table, V):
        return table @ V if S > 32 else (table * V).sum(axis=-1)  # the faster form at each size

    def loss_of(policy):
        def step(V, pi):
            return r[rows, pi] + product(P[rows, pi], V), None

        return best - jax.lax.scan(step, jnp.zeros(S), policy, reverse=True)[0][0]

    def episode(carry, draws):
        counts, Q, before, loss = carry
        n = counts.sum(axis=-1)
        inverse = 1 / jnp.maximum(n, 1)
        boosted = jnp.where(n > 0, r + width * jnp.sqrt(inverse), H)

        def plan(V, previous):
            q = jnp.minimum(previous, boosted + product(counts, V) * inverse)
            return q.max(axis=-1), q

        def act(state, step):
            (s, counts), (pi, u) = state, step
            after = (cdf[s, pi[s]] <= u).sum()
            return (after, counts.at[s, pi[s], after].add(1)), None

        _, Q = jax.lax.scan(plan, jnp.zeros(S), Q, reverse=True)
        policy = Q.argmax(axis=-1)
        loss = jax.lax.cond((policy != before).any(), loss_of, lambda _: loss, policy)
        (_, counts), _ = jax.lax.scan(act, (0, counts), (policy, draws))
        return (counts, Q, policy, loss), loss

    @jax.jit
    def run(key):
        start = jnp.zeros((S, A, S)), jnp.full((H, S, A), float(H)), jnp.full((H, S), -1, int), jnp.zeros(())
        return jax.lax.scan(episode, start, jax.random.uniform(key, (K, H)))[1]

    return lambda: np.asarray(run(jax.random.key(0)))


def numpy_mvp(mdp: FiniteHorizonMDP, K: int, trials: int) -> np.ndarray:
    """All trials advance together, and only those with a fresh estimate plan again."""
    S, A, H, best = mdp.S, mdp.A, mdp.H, solve(mdp).V[0, 0]
    P, r, rule, rng = mdp.P[0], mdp.r[0], mvp_rule(S, A, H, K, c1=C1, c3=C3), np.random.default_rng(0)
    cdf, rows, steps, each = (
        P.cumsum(axis=-1)[..., :-1],
        np.arange(S),
        np.arange(H)[:, None],
        np.arange(trials),
    )
    batch, P_hat = np.zeros((2, H, trials, S, A, S))
    visits, inverse = np.zeros((H, trials, S, A), int), np.zeros((H, trials, S, A))
    policy, s, a = np.zeros((H, trials, S), int), np.zeros((H + 1, trials), int), np.zeros((H, trials), int)
    loss, regret, stale = np.zeros(trials), np.zeros((trials, K)), each
    for k in range(K):
        if len(stale):
            V, V_pi = np.zeros((2, len(stale), S))
            for t in reversed(range(H)):
                moments = P_hat[t, stale].reshape(-1, S * A, S) @ np.stack([V, V * V], axis=-1)
                mean, square, w = *np.moveaxis(moments, -1, 0).reshape(2, -1, S, A), inverse[t, stale]
                bonus = rule.bernstein * np.sqrt(np.maximum(square - mean**2, 0) * w) + rule.linear * w
                Q = np.where(w > 0, np.minimum(r + mean + bonus, H), H)
                V, pi = Q.max(axis=-1), Q.argmax(axis=-1)
                V_pi, policy[t, stale] = r[rows, pi] + (P[rows, pi] @ V_pi[..., None])[..., 0], pi
            loss[stale] = best - V_pi[:, 0]
        regret[:, k] = loss
        for t, u in enumerate(rng.random((H, trials, 1))):
            a[t] = policy[t, each, s[t]]
            s[t + 1] = (cdf[s[t], a[t]] <= u).sum(axis=-1)
        batch[steps, each, s[:-1], a, s[1:]] += 1
        n = visits[steps, each, s[:-1], a] = visits[steps, each, s[:-1], a] + 1
        t, i = np.nonzero(n & (n - 1) == 0)
        fresh, stale = (t, i, s[t, i], a[t, i]), np.unique(i)
        inverse[fresh] = 1 / ((n[t, i] + 1) // 2)
        P_hat[fresh], batch[fresh] = batch[fresh] * inverse[fresh][:, None], 0
    return regret


def similar_regret(rtol: float) -> Callable[..., None]:
    """The two sides draw different episodes, so only their mean regrets can agree."""
    return lambda run, regret: np.testing.assert_allclose(run.regret.mean(), regret.mean(), rtol=rtol)


def workloads() -> Iterator[Workload]:
    for S, A, H, K in [(10, 4, 10, 20_000), (3, 3, 3, 20_000), (7, 4, 7, 20_000), (140, 6, 10, 1000)]:
        mdp = model(S, A, H)
        yield Workload(
            f"UCBVI, {S} × {A}, H = {H}, {K:,} episodes",
            partial(ucbvi, mdp, episodes=K, bonus="hoeffding", scale=SCALE, ties="first"),
            {"JAX": jax_ucbvi(mdp, K)},
            similar_regret(0.25),
            4,
        )
    mdp, K, trials = model(10, 4, 10), 2000, 32
    yield Workload(
        f"MVP, 10 × 4, H = 10, {K:,} episodes, {trials} trials",
        partial(mvp, mdp, episodes=K, trials=trials, c1=C1, c3=C3, ties="first"),
        {"NumPy": partial(numpy_mvp, mdp, K, trials)},
        similar_regret(0.02),
        3,
    )
