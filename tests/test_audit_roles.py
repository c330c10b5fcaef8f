"""Every role but the planner and the learners: a textbook implementation holds, and faulty ones do not."""

import functools
import json

import numpy as np
import pytest
from scipy.special import rel_entr

from theorycheck import audit


def backward(P, r, H, stages=slice(None), pick=np.max):
    P, r = (np.broadcast_to(x, (H, *x.shape[-n:]))[stages] for x, n in ((P, 3), (r, 2)))
    V, pi = np.zeros((H + 1, r.shape[1])), np.zeros((H, r.shape[1]), int)
    for t in reversed(range(H)):
        Q = r[t] + P[t] @ V[t + 1]
        V[t], pi[t] = pick(Q, axis=1), Q.argmax(1)
    return V, pi


def values(P, r, gamma, pi, transpose=False):
    pi = np.eye(r.shape[1])[pi] if pi.ndim == 1 else pi
    chain = np.einsum("sa,sat->st", pi, P)
    return np.linalg.solve(np.eye(len(r)) - gamma * (chain.T if transpose else chain), (pi * r).sum(1))


def finite_values(P, r, H, pi):
    V = np.zeros(pi.shape[1])
    for t in reversed(range(H)):
        V = (pi[t] * (r + P @ V)).sum(1)
    return V


def tv_backup(P, r, gamma, Q, sigma, support=False):
    """Moves mass sigma from the best states to the worst."""
    V = Q.max(1)
    order = np.argsort(-V)
    mass = P[..., order]
    taken = np.clip(sigma - (mass.cumsum(2) - mass), 0, mass)
    worst = np.where(P > 0, V, np.inf).min(2) if support else V.min()
    return r + gamma * ((mass - taken) @ V[order] + taken.sum(2) * worst)


def bisected(lo, hi, is_low):
    for _ in range(60):
        low = is_low(middle := (lo + hi) / 2)
        lo, hi = np.where(low, middle, lo), np.where(low, hi, middle)
    return lo


def chi2_backup(P, r, gamma, Q, sigma):
    """Maximises the dual, mean − √(σ·variance) of V cut off at a level, by the sign of its slope."""
    V = Q.max(1)

    def moments(level):
        cut = np.minimum(V - level[..., None], 0)
        mean = (P * cut).sum(2)
        return mean, (P * (cut - mean[..., None]) ** 2).sum(2)

    def rises(level):
        mean, variance = moments(level)
        return variance >= sigma * mean**2

    mean, variance = moments(level := bisected(0 * r + V.min(), 0 * r + V.max(), rises))
    return r + gamma * (level + mean - np.sqrt(sigma * variance))


def kl_backup(P, r, gamma, Q, sigma):
    """Tilts each row towards its worst successors until it reaches the edge of the ball."""
    V = Q.max(1)
    excess = np.where(P > 0, V - np.where(P > 0, V, np.inf).min(2, keepdims=True), 0) / (np.ptp(V) or 1)

    def tilted(log_rate):
        weights = P * np.exp(-np.exp(log_rate)[..., None] * excess)
        return weights / weights.sum(2, keepdims=True)

    def inside(log_rate):
        return rel_entr(tilted(log_rate), P).sum(2) < sigma

    return r + gamma * (tilted(bisected(0 * r - 40, 0 * r + 40, inside)) if sigma else P) @ V


def lcb_backup(counts, r, gamma, Q, c_b, delta, join=np.maximum, tail=5):
    n, N, h, V = counts.sum(2), counts.sum(), 1 / (1 - gamma), Q.max(1)
    P = counts / np.maximum(n, 1)[..., None]
    k = c_b * np.log(N * h / delta) / np.maximum(n, 1)
    variance = np.maximum(P @ V**2 - (P @ V) ** 2, 0)
    b = np.where(n > 0, np.minimum(join(np.sqrt(k * variance), 2 * k * h), h), h) + tail / N
    return np.maximum(r + gamma * P @ V - b, 0)


def softmax(theta, stable=True):
    weights = np.exp(theta - stable * theta.max(1, keepdims=True))
    return weights / weights.sum(1, keepdims=True)


def visits_and_Q(P, r, gamma, pi, rho):
    visits = np.linalg.solve(np.eye(len(r)) - gamma * np.einsum("sa,sat->ts", pi, P), rho)
    return visits[:, None], r + gamma * P @ values(P, r, gamma, pi)


def softmax_gradient(P, r, gamma, theta, rho, baseline=1, stable=True):
    visits, Q = visits_and_Q(P, r, gamma, pi := softmax(theta, stable), rho)
    return visits * pi * (Q - baseline * (pi * Q).sum(1, keepdims=True))


def npg(P, r, gamma, pi, eta):
    return softmax(np.log(pi) + eta * (r + gamma * P @ values(P, r, gamma, pi)) / (1 - gamma))


def dpo(chosen, rejected, ref_chosen, ref_rejected, beta, loss=lambda m: np.logaddexp(0, -m)):
    return loss(beta * ((chosen - rejected) - (ref_chosen - ref_rejected))).mean()


def estimate(counts, extra=0):
    return counts / np.maximum(counts.sum(2, keepdims=True) + extra, 1)


def bonus(visits, H, alpha):
    return H * np.sqrt(alpha / np.maximum(visits, 1))


def backup(P, r, b, H, cap=np.inf):
    Q, V = np.zeros((H, *r.shape)), np.zeros(len(r))
    for t in reversed(range(H)):
        Q[t] = np.minimum(r + b + P @ V, cap)
        V = Q[t].max(1)
    return Q


def ucb_vi(env, H, episodes, alpha, estimate=estimate, bonus=bonus, capped=False, step=lambda t: t):
    S, A = env.observation_space.n, env.action_space.n
    counts, r = np.zeros((S, A, S)), np.zeros((S, A))
    for _ in range(episodes):
        Q = backup(estimate(counts), r, bonus(counts.sum(2), H, alpha), H, H if capped else np.inf)
        s, _ = env.reset()
        for t in range(H):
            a = Q[step(t), s].argmax()
            successor, r[s, a], *_ = env.step(a)
            counts[s, a, successor] += 1
            s = successor
    return Q


def but(function, **changes):
    return functools.partial(function, **changes)


BOTH = {"returns": ("values", "policy")}
HONEST = [
    ("finite_planner", backward, BOTH),
    ("finite_planner", backward, {**BOTH, "stationary": False}),
    ("finite_planner", lambda *m: backward(*m)[0][0], {}),
    ("evaluator", values, {}),
    ("evaluator", values, {"policy": "deterministic"}),
    ("finite_evaluator", finite_values, {}),
    ("bellman", lambda P, r, gamma, Q: r + gamma * P @ Q.max(1), {}),
    ("bellman", lambda P, r, gamma, V: (r.T + gamma * P @ V).max(0), {"on": "values", "layout": "ASS"}),
    ("robust_bellman", tv_backup, {}),
    ("robust_bellman", chi2_backup, {"divergence": "chi2", "states": (1, 20), "actions": (1, 5)}),
    ("robust_bellman", kl_backup, {"divergence": "kl", "states": (1, 20), "actions": (1, 5)}),
    ("pessimistic_bellman", lcb_backup, {}),
    ("gradient", softmax_gradient, {}),
    ("gradient", lambda *x: np.multiply(*visits_and_Q(*x)), {"parameters": "direct"}),
    ("npg_step", npg, {}),
    ("dpo_loss", dpo, {}),
    ("ucb_vi_estimate", estimate, {}),
    ("ucb_vi_bonus", bonus, {}),
    ("ucb_vi_bonus", lambda visits, H, alpha: H * np.sqrt(alpha / visits), {}),
    ("ucb_vi_backup", backup, {}),
    ("ucb_vi_backup", lambda P, r, b, H: backup(P, r, b, H, H), {"cap": True}),
    ("ucb_vi", ucb_vi, {}),
    ("ucb_vi", but(ucb_vi, capped=True), {"cap": True}),
]
FAULTY = [
    ("finite_planner", lambda P, r, H: backward(P, r, H)[1][[0] * H], {"returns": "policy"}, "its policy"),
    (
        "finite_planner",
        but(backward, stages=slice(None, None, -1)),
        {**BOTH, "stationary": False},
        "expected",
    ),
    ("finite_planner", lambda P, r, H: backward(P, r, H + 1)[0][0], {}, "expected"),
    ("finite_planner", backward, {}, "list them all in `returns`"),
    ("evaluator", but(values, transpose=True), {}, "expected"),
    ("evaluator", lambda P, r, gamma, pi: values(P, r, gamma, pi.argmax(1)), {}, "expected"),
    ("evaluator", lambda P, r, g, pi: values(P, g * r, g, pi), {"policy": "deterministic"}, "first reward"),
    ("finite_evaluator", lambda P, r, H, pi: finite_values(P, r, H, pi[::-1]), {}, "expected"),
    ("bellman", lambda P, r, gamma, Q: r + gamma * (P @ Q).max(2), {}, "expected"),
    ("bellman", lambda P, r, gamma, Q: r + gamma * P @ Q.mean(1), {}, "mean over actions"),
    ("robust_bellman", lambda P, r, gamma, Q, sigma: tv_backup(P, r, gamma, Q, sigma / 2), {}, "L1"),
    ("robust_bellman", but(tv_backup, support=True), {}, "expected"),
    ("robust_bellman", tv_backup, {"divergence": "chi2"}, "expected"),
    ("robust_bellman", lambda *x: chi2_backup(*x[:4], min(x[4], 1)), {"divergence": "chi2"}, "expected"),
    ("robust_bellman", lambda *x: kl_backup(*x[:4], min(x[4], 1)), {"divergence": "kl"}, "expected"),
    ("bellman", lambda P, r, g, Q: r + g * P @ Q.max(1) + 0 * np.int32(int(r.max())), {}, "OverflowError"),
    ("npg_step", lambda P, r, g, pi, eta: npg(P, r, g, softmax(np.log(pi + 1e-8)), eta), {}, "expected"),
    ("pessimistic_bellman", but(lcb_backup, join=np.add), {}, "expected"),
    ("pessimistic_bellman", but(lcb_backup, join=lambda first, second: second), {}, "expected"),
    ("pessimistic_bellman", but(lcb_backup, tail=0), {}, "expected"),
    ("gradient", but(softmax_gradient, baseline=0), {}, "expected"),
    ("gradient", but(softmax_gradient, stable=False), {}, "nan"),
    ("gradient", lambda *x: (1 - x[2]) * softmax_gradient(*x), {}, "1/(1−γ) is missing"),
    (
        "npg_step",
        lambda P, r, gamma, pi, eta: npg(P, r, gamma, pi, eta * (1 - gamma)),
        {},
        "1/(1−γ) is missing",
    ),
    ("dpo_loss", lambda c, r, ref_c, ref_r, beta: dpo(c, r, 0, 0, beta), {}, "reference policy is ignored"),
    ("dpo_loss", but(dpo, loss=lambda m: np.log(1 + np.exp(-m))), {}, "inf"),
    ("dpo_loss", but(dpo, loss=lambda m: -np.log(1e-12 + np.exp(-np.logaddexp(0, -m)))), {}, "expected"),
    ("ucb_vi_estimate", but(estimate, extra=1), {}, "expected"),
    ("ucb_vi_estimate", lambda counts: counts / counts.sum(2, keepdims=True), {}, "nan"),
    ("ucb_vi_bonus", lambda visits, H, alpha: bonus(visits, 1, alpha), {}, "factor H is missing"),
    ("ucb_vi_bonus", lambda visits, H, alpha: bonus(visits**2, H, alpha), {}, "1/N"),
    ("ucb_vi_bonus", lambda visits, H, alpha: bonus(visits, H, alpha) * (visits > 0), {}, "expected"),
    ("ucb_vi_backup", lambda P, r, b, H: backup(P, r, 0, H), {}, "bonus is left out"),
    ("ucb_vi", but(ucb_vi, bonus=lambda visits, H, alpha: 0), {}, "never tried"),
    ("ucb_vi", but(ucb_vi, bonus=lambda visits, H, alpha: bonus(visits, 1, alpha)), {}, "Q̂"),
    ("ucb_vi", but(ucb_vi, estimate=but(estimate, extra=1)), {}, "Q̂"),
    ("ucb_vi", but(ucb_vi, step=lambda t: 0), {}, "never tried"),
]


@pytest.mark.parametrize(("role", "subject", "options"), HONEST)
def test_a_textbook_implementation_holds(role, subject, options):
    result = getattr(audit, role)(subject, **options, isolate=False, cases=8 if role == "ucb_vi" else 120)
    assert result.verdict == "held", result


@pytest.mark.parametrize(("role", "subject", "options", "words"), FAULTY)
def test_a_fault_is_refuted_and_its_pasted_test_fails(role, subject, options, words):
    result = getattr(audit, role)(subject, **options, isolate=False)
    assert result.verdict == "refuted"
    assert words in result.reason + result.notes["likely cause"]
    replayable = role != "ucb_vi" and options.get("divergence") != "kl"
    assert result.certified == (result.notes["failure"] == "wrong" and replayable)
    json.dumps(result.to_json(), allow_nan=False)
    names = {"my_function": subject, "backward": backward, "tv_backup": tv_backup}
    exec(result.notes["test"], names)
    with pytest.raises(AssertionError, match="refuted"):
        list(names.values())[-1]()


def test_each_part_of_ucb_vi_is_scored():
    points = {"estimate": 2, "bonus": 3, "backup": 4, "whole": 1}
    grades = audit.grade_ucb_vi(
        estimate=estimate, bonus=lambda n, H, alpha: 0.0 * n, backup=bonus, points=points
    )
    assert json.loads(json.dumps(grades)) == grades
    assert (grades["score"], grades["max_score"]) == (2, 10)
    assert [test["verdict"] for test in grades["tests"]] == ["held", "refuted", "error", "error"]
