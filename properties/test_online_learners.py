"""The online learners against plain Python that follows the papers, episode by episode."""

import math
from collections import Counter, defaultdict

import numpy as np
import pytest

from theorycheck.algorithms.online import mvp, ucb_vi, ucbvi, uniform_play
from theorycheck.algorithms.optimism import (
    doubling_visits,
    exploration_bonus,
    mvp_rule,
    ucb_vi_bonus,
    ucbvi_rule,
)
from theorycheck.instances.episodic import EpisodicTree, LectureChain
from theorycheck.mdp.model import FiniteHorizonMDP

pytestmark = pytest.mark.theory

K = 60


def model(S=3, A=2, H=3, steps=False, restricted=False):
    rng, lead = np.random.default_rng(S), (H,) * steps
    allowed = (
        (rng.random((S, A)) < 0.4) | (np.arange(A) == rng.integers(A, size=(S, 1))) if restricted else None
    )
    P, r = rng.dirichlet(np.full(S, 0.4), (*lead, S, A)), rng.random((*lead, S, A))
    return FiniteHorizonMDP(P, r, H, rng.dirichlet(np.ones(S)), allowed)


def scattered(mdp, places):
    """``mdp`` on the states ``places`` of a larger model, whose other states are never reached."""
    spread = np.eye(max(places) + 1)[places]
    source = spread.argmax(axis=0)
    return FiniteHorizonMDP(mdp.P[0, source] @ spread, mdp.r[0, source], mdp.H, mdp.rho @ spread)


MODELS = {
    "stationary": model(),
    "step-dependent": model(steps=True),
    "action-sets": model(4, 3, restricted=True),
    "ten-states": model(10, 2, 4),
    "forty-states": scattered(model(5, 2, 3), [0, 9, 17, 18, 39]),
    "smallest": model(1, 1, 1),
}


def mean(p, V):
    return sum(weight * V[y] for y, weight in p.items())


def variance(p, V):
    return sum(weight * (V[y] - mean(p, V)) ** 2 for y, weight in p.items())


def true_values(mdp, choices):
    """V[t][s] of the best action among ``choices(t, s)``."""
    V = [[0.0] * mdp.S]
    for t in reversed(range(mdp.H)):
        V.insert(
            0, [max(mdp.r[t, s, a] + mdp.P[t, s, a] @ V[0] for a in choices(t, s)) for s in range(mdp.S)]
        )
    return np.array(V)


def follow(mdp, run, backup, pooled, batch=lambda seen: seen):
    """Recompute each episode's plan from the episodes before it, and compare everything that was reported."""
    H, past, offered = mdp.H, run.history, [np.flatnonzero(row) for row in mdp.offered]
    best = true_values(mdp, lambda t, s: offered[s])
    seen, arrivals, Q = defaultdict(list), Counter(), defaultdict(lambda: H)
    for k, (states, actions) in enumerate(zip(past.states[0], past.actions[0], strict=True)):
        V = [0.0] * mdp.S
        for t in reversed(range(H)):
            ahead = [arrivals[t + 1, y] for y in range(mdp.S)]
            for s, a in np.argwhere(mdp.offered):
                data = batch(seen[0 if pooled else t, s, a])
                p = {y: n / len(data) for y, n in Counter(data).items()}
                Q[t, s, a] = backup(mdp.r[t, s, a], p, len(data), V, Q[t, s, a], ahead)
            V = [max(Q[t, s, a] for a in offered[s]) for s in range(mdp.S)]
            np.testing.assert_allclose(past.V[0, k, t], V, rtol=1e-9)
            np.testing.assert_allclose(
                [Q[t, s, a] for s, a in enumerate(past.policies[0, k, t])], V, rtol=1e-9
            )
        value = true_values(mdp, lambda t, s, k=k: [past.policies[0, k, t, s]])
        assert run.regret[0, k] == pytest.approx((best - value)[0, states[0]], abs=1e-12)
        assert run.returns[0, k] == pytest.approx(mdp.r[range(H), states[:-1], actions].sum())
        for t in range(H):
            seen[0 if pooled else t, states[t], actions[t]].append(states[t + 1])
            arrivals[t + 1, states[t + 1]] += 1
    counts = run.counts[0].reshape(-1, mdp.S, mdp.A, mdp.S)
    assert counts.sum() == K * H and len(counts) == (1 if pooled else H)
    assert all(counts[pair].tolist() == [data.count(y) for y in range(mdp.S)] for pair, data in seen.items())
    assert run.margin[0] == pytest.approx((past.V[0] - best[:H]).min())
    assert run.below_cap[0] == (past.V[0, range(K), 0, past.states[0, :, 0]] < H).sum() > 0
    assert mdp.offered[np.arange(mdp.S), past.policies].all()
    last = [Q[t, s, a] if mdp.offered[s, a] else -np.inf for t, s, a in np.ndindex(mdp.r.shape)]
    np.testing.assert_allclose(run.Q[0].ravel(), last, rtol=1e-9)


@pytest.mark.parametrize("cap, unvisited", [(False, None), (True, None), (False, 0.5)])
@pytest.mark.parametrize("name", MODELS)
def test_ucb_vi_follows_the_lecture(name, cap, unvisited):
    mdp, alpha = MODELS[name], 0.02

    def backup(r, p, n, V, *_):
        q = r + mdp.H * math.sqrt(alpha / n) + mean(p, V) if n else unvisited or mdp.H
        return min(q, mdp.H) if cap else q

    run = ucb_vi(mdp, episodes=K, alpha=alpha, cap=cap, unvisited=unvisited, history=True)
    follow(mdp, run, backup, mdp.stationary)


@pytest.mark.parametrize("bonus", ["hoeffding", "bernstein"])
@pytest.mark.parametrize("name", MODELS)
def test_ucbvi_follows_the_paper(name, bonus):
    mdp, scale = MODELS[name], 0.003
    H, A, S = mdp.H, mdp.A, mdp.S * (1 if mdp.stationary else mdp.H)
    L = math.log(5 * S * A * K * H / 0.1)

    def backup(r, p, n, V, previous, ahead):
        if n == 0:
            return H
        W = [min(100**2 * H**3 * S**2 * A * L**2 / m, H**2) if m else H**2 for m in ahead]
        b = math.sqrt(8 * L * variance(p, V) / n) + 14 * H * L / (3 * n) + math.sqrt(8 * mean(p, W) / n)
        b = 7 * H * L / math.sqrt(n) if bonus == "hoeffding" else b
        return min(previous, H, r + mean(p, V) + scale * b)

    follow(mdp, ucbvi(mdp, episodes=K, bonus=bonus, scale=scale, history=True), backup, mdp.stationary)


def test_the_lookahead_term_shrinks_with_the_visits_to_the_next_state():
    n, mdp = 10**7, FiniteHorizonMDP([[[1.0]]], [[0.0]], 1)
    L = math.log(5 * (n + 1) / 0.9)
    expected = 14 * L / (3 * n) + math.sqrt(8 * (100 * L) ** 2 / n / n)
    assert n / 2 > (100 * L) ** 2
    assert ucbvi(mdp, episodes=n + 1, delta=0.9, every=n).Q.item() == pytest.approx(expected)


@pytest.mark.parametrize("name", MODELS)
def test_mvp_follows_the_paper(name):
    mdp, c1, c3 = MODELS[name], 0.05, 0.005
    L = math.log(200 * mdp.S * mdp.A * mdp.H**2 * K**2 / 0.1)

    def backup(r, p, n, V, *_):
        return (
            min(r + mean(p, V) + c1 * math.sqrt(variance(p, V) * L / n) + c3 * mdp.H * L / n, mdp.H)
            if n
            else mdp.H
        )

    def batch(seen):
        power = 2 ** int(math.log2(len(seen))) if seen else 0
        return seen[power // 2 : power]

    run = mvp(mdp, episodes=K, c1=c1, c3=c3, history=True)
    follow(mdp, run, backup, False, batch)
    assert run.refreshes[0] == int(math.log2(run.counts.sum(axis=-1).max())) + 1


def test_golden_bonuses():
    sizes = 6, 2, 9, 1000
    assert exploration_bonus(mvp_rule(*sizes), 512, 4) == pytest.approx(54.095213, abs=1e-6)
    assert exploration_bonus(ucbvi_rule(*sizes, bonus="hoeffding"), 512) == pytest.approx(43.160927, abs=1e-6)
    assert exploration_bonus(ucbvi_rule(*sizes), 512, 4, 81) == pytest.approx(3.380953, abs=1e-6)
    assert ucb_vi_bonus([[0, 1], [4, 16]], 5, alpha=4).tolist() == [[10, 10], [5, 2.5]]
    assert doubling_visits(9) == [1, 2, 4, 8]


def test_golden_run_on_the_chain():
    run = ucb_vi(LectureChain(5, 2).mdp(), episodes=8000, unvisited=1e6, ties="first", history=True)
    assert run.returns[0].argmax() + 1 == 9
    assert run.regret.sum() == 202
    assert (run.history.V[0, :, 0, 0] < 5).argmax() + 1 == 63


@pytest.mark.parametrize("cap, means", [(False, [16, 24, 39]), (True, [56, 122, 327])])
def test_golden_waits_for_the_first_reward(cap, means):
    runs = [ucb_vi(LectureChain(H, 3).mdp(), episodes=500, trials=40, cap=cap) for H in (6, 8, 12)]
    np.testing.assert_allclose([run.returns.argmax(axis=1).mean() + 1 for run in runs], means, rtol=0.15)


def test_published_constants_play_the_tree_blindly():
    tree = EpisodicTree(9, 2, 2, 0.1)
    runs = [ucbvi(tree.mdp(hidden), episodes=2000, bonus="hoeffding", seed=hidden) for hidden in range(12)]
    assert np.mean([run.regret for run in runs]) / tree.gap == pytest.approx(11 / 12, abs=0.015)


@pytest.mark.parametrize("learner", [ucb_vi, mvp, uniform_play])
@pytest.mark.parametrize("name", ["step-dependent", "action-sets"])
def test_transitions_and_returns_follow_the_model(learner, name):
    mdp, episodes = MODELS[name], 20_000
    run = learner(mdp, episodes=episodes)
    counts = run.counts[0]
    n, P = counts.sum(axis=-1, keepdims=True), mdp.P if counts.ndim == 4 else mdp.P[0]
    assert (abs(counts - n * P) <= 5 * np.sqrt(n * P * (1 - P)) + 2).all()
    assert not counts[..., ~mdp.offered, :].any()
    best = mdp.rho @ true_values(mdp, lambda t, s: np.flatnonzero(mdp.offered[s]))[0]
    assert (run.returns + run.regret).mean() == pytest.approx(best, abs=2.5 * mdp.H / math.sqrt(episodes))


def test_ties():
    mdp = FiniteHorizonMDP(np.ones((1, 5, 1)), np.zeros((1, 5)), 2, allowed=[[0, 1, 1, 1, 0]])
    first, last, random = (
        ucb_vi(mdp, episodes=1, trials=1500, ties=ties, history=True).history.actions.ravel()
        for ties in ("first", "last", "random")
    )
    assert set(first) == {1} and set(last) == {3}
    np.testing.assert_allclose(np.bincount(random), [0, 1000, 1000, 1000], rtol=0.12)
