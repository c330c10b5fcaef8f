"""VPO against Newton's method in NumPy, with uniform ρ, π_ref and π_cal.

The peer is batched over prompts and trials. It takes full steps with no line search and no check of
curvature, which these well-behaved instances allow.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
from harness import Workload

from theorycheck.algorithms.preferences import vpo, vpo_online
from theorycheck.algorithms.rlhf import bradley_terry, preference_dataset

BETA, ROUNDS, BOUND = 1.0, 1000, 1.0


def softmax(r):
    weights = np.exp((r - r.max(axis=-1, keepdims=True)) / BETA)
    return weights / weights.sum(axis=-1, keepdims=True)


def newton(wins, phi, bias, theta, bound=None):
    """θ[batch, i] for wins[batch, x, y, z] and phi[x, y, i]. ``bias`` is −sign·α·ρ(x)."""
    X, Y, d = phi.shape
    flat, games, scores = phi.reshape(X * Y, d), wins + wins.swapaxes(-1, -2), wins.sum(axis=-1)
    while True:
        r = (theta @ flat.T).reshape(-1, X, Y)
        pi, odds = softmax(r), np.exp(r)
        chance = odds[..., None] / (odds[..., None] + odds[..., None, :])
        expected = games * chance
        g = (np.einsum("...z->...", expected) - scores + bias * (pi - 1 / Y)).reshape(-1, X * Y) @ flat
        links = expected * (1 - chance)
        if bias > 0:  # online, leaving out the concave term keeps the Hessian definite
            links += (bias / BETA * pi)[..., None] * pi[..., None, :]
        pulled = np.einsum("...z->...", links)[..., None] * phi - links @ phi
        H = flat.T @ pulled.reshape(-1, X * Y, d) + 1e-9 * np.eye(d)
        if bound is not None:
            free = (np.abs(theta) < bound) | (theta * g > 0)
            H, g = np.where(free[:, None] & free[..., None], H, np.eye(d)), g * free
        step = np.linalg.solve(H, g[..., None])[..., 0]
        theta = theta - step if bound is None else np.clip(theta - np.clip(step, -0.5, 0.5), -bound, bound)
        if np.einsum("bi,bi->b", g, step).max() < 1e-8:
            return theta


def numpy_offline(wins, phi, alpha):
    X, Y, _ = wins.shape
    if phi is None:
        return softmax(newton(wins[:, None], np.eye(Y)[None], alpha / X, np.zeros((X, Y))))
    return softmax(phi @ newton(wins[None], phi, alpha / X, np.zeros((1, phi.shape[-1])))[0])


def numpy_online(truth, phi, alpha, trials):
    """The gap of every round, [trial, t]."""
    rng, (X, Y, d), each = np.random.default_rng(0), phi.shape, np.arange(trials)
    wins, theta, gaps = np.zeros((trials, X, Y, Y)), np.zeros((trials, d)), np.zeros((trials, ROUNDS))
    log_best, chance = np.log(softmax(truth)), bradley_terry(truth)
    for t in range(ROUNDS):
        pi = softmax((theta @ phi.reshape(-1, d).T).reshape(trials, X, Y))
        gaps[:, t] = BETA / X * np.einsum("bxy,bxy->b", pi, np.log(pi) - log_best)
        x, u = rng.integers(X, size=trials), rng.random((3, trials))
        y, z = (pi[each, x].cumsum(axis=1)[:, :-1] < u[:2, :, None]).sum(axis=-1)
        won = u[2] < chance[x, y, z]
        wins[each, x, np.where(won, y, z), np.where(won, z, y)] += 1
        theta = newton(wins, phi, -alpha / X, theta, BOUND)
    return gaps


def same_late_gaps(ours, theirs):
    """The runs are random, so their mean gaps over the second half agree to a few standard errors."""
    late = [gaps[:, ROUNDS // 2 :].mean(axis=1) for gaps in (ours.gaps, theirs)]
    assert abs(late[0].mean() - late[1].mean()) < 5 * np.sqrt((late[0].var() + late[1].var()) / len(theirs))


def workloads() -> Iterator[Workload]:
    rng = np.random.default_rng(0)
    for X, Y, d in [(3, 3, None), (7, 4, 3), (100, 10, None), (100, 10, 20), (1000, 6, 8)]:
        phi = d and rng.normal(size=(X, Y, d)) / np.sqrt(d)
        truth = rng.normal(size=(X, Y)) / 2 if d is None else phi @ rng.uniform(-0.8, 0.8, d)
        wins = preference_dataset(truth, 20 * X * Y * Y)
        alpha = float(np.sqrt(wins.sum()))
        yield Workload(
            f"Offline VPO, {X} × {Y}, " + (f"{d} features" if d else "tabular"),
            partial(vpo, wins, BETA, alpha=alpha, features=phi),
            {"NumPy": partial(numpy_offline, wins.astype(float), phi, alpha)},
            lambda ours, theirs: np.testing.assert_allclose(ours.policy, theirs, atol=1e-7),
            target=3,
        )
    for X, Y, d, trials in [(3, 3, 2, 16), (10, 5, 4, 16)]:
        phi = rng.normal(size=(X, Y, d)) / np.sqrt(d)
        truth = phi @ rng.uniform(-0.8, 0.8, d)
        yield Workload(
            f"Online VPO, {X} × {Y}, {d} features, {trials} trials",
            partial(
                vpo_online, truth, BETA, rounds=ROUNDS, bound=BOUND, alpha=1, features=phi, trials=trials
            ),
            {"NumPy": partial(numpy_online, truth, phi, 1, trials)},
            same_late_gaps,
            target=3,
        )
