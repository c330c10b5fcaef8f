"""Planners with one fault each are caught, and honest ones are not accused."""

import sys

import numpy as np
import pytest

import theorycheck as tc
from theorycheck import audit


def policy_iteration(P, r, gamma, most=np.inf, better=None):
    s, pi, seen = np.arange(len(r)), np.zeros(len(r), int), set()
    while pi.tobytes() not in seen and len(seen) < most:
        seen.add(pi.tobytes())
        V = np.linalg.solve(np.eye(len(r)) - gamma * P[s, pi], r[s, pi])
        Q = r + gamma * P @ V
        gain = better(Q.max(1), Q[s, pi]) if better else Q.max(1) > Q[s, pi] + 1e-15 * abs(V).max()
        pi = np.where(gain, Q.argmax(1), pi)
    return V


def Q_of(P, r, gamma):
    return r + gamma * P @ policy_iteration(P, r, gamma)


def value_iteration(P, r, gamma, most=np.inf, stop=None, floor=-np.inf):
    V = np.zeros(len(r))
    while True:
        V, old, most = (r + gamma * (P @ V)).max(1, initial=floor), V, most - 1
        if most == 0 or (stop(V - old) if stop else gamma * abs(V - old).max() <= 1e-6 * (1 - gamma)):
            return V


def linear_programme(P, r, gamma):
    from scipy.optimize import linprog

    rows = (gamma * P - np.eye(len(r))[:, None]).reshape(r.size, -1)
    return linprog(np.ones(len(r)), rows, -r.ravel(), bounds=(None, None)).x


def in_place(P, r, gamma):
    """Sweeps in place, and stops on the span as if they were synchronous."""
    V = np.zeros(len(r))
    while True:
        old = V.copy()
        for s in range(len(r)):
            V[s] = (r[s] + gamma * P[s] @ V).max()
        if gamma * np.ptp(V - old) <= 1e-6 * (1 - gamma):
            return (r + gamma * P @ V).argmax(1)


def zero_span(P, r, gamma):
    _ = 1 / float(np.ptp(r.max(1)))
    return policy_iteration(P, r, gamma)


def overwrites(P, r, gamma):
    P *= gamma
    return policy_iteration(P, r, 1)


def terminal_earns(P, r, gamma):
    absorbing = (P[np.arange(len(r)), :, np.arange(len(r))] == 1).all(1) & ~r.any(1)
    return policy_iteration(P, np.where(absorbing[:, None], r.max(), r), gamma)


def pruned(P, least):
    P = np.where(least > P, 0, P)
    return P / P.sum(2, keepdims=True)


def solver(P=None, r=None, gamma=None, V=None):
    """Policy iteration, with its inputs or its output passed through the given functions."""

    def subject(*model):
        values = policy_iteration(*(f(x) if f else x for f, x in zip((P, r, gamma), model, strict=True)))
        return V(values) if V else values

    return subject


def single(x):
    return x.astype(np.float32)


# Each fault: the subject, words that the result must contain, and the most states that its smallest case has.
VALUES = {
    "span stop": (lambda *m: value_iteration(*m, stop=lambda d: np.ptp(d) < 1e-12), "stopped early", 1),
    "iteration cap": (lambda *m: value_iteration(*m, most=250), "stopped early", 1),
    "small change": (lambda *m: value_iteration(*m, stop=lambda d: abs(d).max() < 1e-6), "stopped early", 1),
    "zero span": (zero_span, "ZeroDivisionError", 1),
    "not negative": (lambda *m: value_iteration(*m, floor=0), "not negative", 1),
    "one successor": (solver(P=lambda P: np.eye(len(P))[P.argmax(2)]), "likeliest successor", 2),
    "reads V at s": (solver(P=lambda P: 0 * P + np.eye(len(P))[:, None]), "current state", 2),
    "overwrites": (overwrites, "changed its input P", 1),
    "terminal earns": (terminal_earns, "expected", 2),
    "float32 answer": (solver(V=single), "float32", 1),
    "float32 kernel": (solver(P=lambda P: single(P).astype(float)), "expected", 2),
    "rounded": (solver(V=lambda V: V.round(4)), "rounds", 1),
    "drops 1e-8": (solver(P=lambda P: pruned(P, 1e-8)), "small probabilities", 2),
    "clipped rewards": (solver(r=lambda r: r.clip(-1, 1)), "clips rewards", 1),
    "clipped values": (solver(V=lambda V: V.clip(-1e10, 1e10)), "expected", 1),
    "gamma or default": (solver(gamma=lambda g: g or 0.9), "γ = 0.9 in place", 1),
    "gamma capped": (solver(gamma=lambda g: min(g, 0.999)), "γ = 0.999 in place", 1),
    "last action": (
        lambda P, r, g: (
            policy_iteration(P[:, :-1], r[:, :-1], g) if r.shape[1] > 2 else policy_iteration(P, r, g)
        ),
        "last action",
        1,
    ),
    "32 actions": (lambda P, r, g: policy_iteration(P[:, :32], r[:, :32], g), "expected", 2),
    "guessed layout": (
        solver(P=lambda P: P.swapaxes(0, 1) if len(P) == P.shape[1] else P),
        "layout='ASS'",
        2,
    ),
    "past 50 states": (solver(V=lambda V: np.where(np.arange(len(V)) < 50, V, 0)), "expected", 51),
    "20 improvements": (lambda *m: policy_iteration(*m, most=20), "expected", 64),
    "isclose": (
        lambda *m: policy_iteration(*m, better=lambda a, b: ~np.isclose(a, b, 1e-11, 0)),
        "expected",
        2,
    ),
    "rounded rewards": (solver(r=lambda r: r.round(8)), "expected", 1),
    "gives up on every huge reward": (solver(r=lambda r: r if abs(r).max() < 1e9 else None), "TypeError", 1),
    "drifts on long horizons": (
        lambda P, r, g: policy_iteration(P, r, g * (1 - 1e-9 * (len(r) > 10 and g > 0.99))),
        "expected",
        12,
    ),
    "column": (solver(V=lambda V: V[:, None]), "shape (1, 1), not", 1),
    "complex": (solver(V=lambda V: V + 0j), "not real numbers", 1),
    "nothing": (lambda P, r, gamma: None, "returned None", 1),
    "NaN": (solver(V=lambda V: V * (V.max() / V.max())), "nan", 1),
    "exit": (lambda P, r, g: policy_iteration(P, r, g) if len(r) < 3 else sys.exit(0), "SystemExit", 3),
}
POLICIES = {
    "in place": in_place,
    "myopic": lambda P, r, gamma: r.argmax(1),
    "isclose": lambda *m: np.isclose(Q := Q_of(*m), Q.max(1, keepdims=True)).argmax(1),
    "ties within epsilon": lambda *m: ((Q := Q_of(*m)) > Q.max(1, keepdims=True) - 1e-6).argmax(1),
    "float32": lambda *m: single(Q_of(*m)).argmax(1),
    "int8": lambda *m: Q_of(*m).argmax(1).astype(np.int8),
    "from 1": lambda *m: Q_of(*m).argmax(1) + 1,
    "drops 1e-8": lambda P, r, gamma: Q_of(pruned(P, 1e-8), r, gamma).argmax(1),
    "1000 sweeps": lambda P, r, gamma: (r + gamma * P @ value_iteration(P, r, gamma, 1000)).argmax(1),
}


@pytest.mark.parametrize("fault", VALUES)
def test_wrong_values_are_refuted_on_a_small_model(fault):
    subject, words, states = VALUES[fault]
    result = audit.planner(subject, isolate=False)
    assert result.verdict == "refuted"
    assert words in result.reason + result.notes["likely cause"]
    assert states >= result.counterexample["mdp"].S
    assert result.certified == (result.notes["failure"] == "wrong")


@pytest.mark.parametrize("fault", POLICIES)
def test_a_wrong_policy_is_refuted(fault):
    assert audit.planner(POLICIES[fault], returns="policy", isolate=False).verdict == "refuted"


@pytest.mark.parametrize("seed", range(3))
def test_policy_iteration_must_not_stop_when_its_values_barely_move(seed):
    def subject(P, r, gamma):
        old, most = np.inf, 1
        while not np.allclose(V := policy_iteration(P, r, gamma, most), old):
            old, most = V, most + 1
        return V

    assert audit.planner(subject, cases=50, seed=seed, isolate=False).verdict == "refuted"


def greedy(values):
    return lambda P, r, gamma: (r + gamma * P @ values(P, r, gamma)).argmax(1)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    ("values", "options"),
    [
        (solver(P=lambda P: (P + 1e-12) / (P + 1e-12).sum(2, keepdims=True)), {}),
        (solver(V=lambda V: single(V) if len(V) > 64 else V), {}),
        (solver(V=lambda V: V * (1 - 1e-5 * np.isclose(V, 1e4))), {"cases": 50}),  # one slip, at γ = 0.9999
        (solver(V=lambda V: V * (1 + 1e-10)), {}),
        (solver(V=lambda V: V * (1 - 1e-10)), {}),
        (solver(V=lambda V: V.round(5)), {"rewards": (0, 1), "gamma": (0, 0.9)}),
        (solver(V=lambda V: V.round(5)), {"rewards": (-2, -1), "gamma": (0, 0.9)}),
    ],
)
def test_a_slight_error_in_the_values_shows_in_the_policy(values, options, seed):
    result = audit.planner(greedy(values), returns="policy", seed=seed, isolate=False, **options)
    assert result.verdict == "refuted"
    assert "ignores" not in result.notes["likely cause"]


@pytest.mark.parametrize("rewards", [(0, 1), (-2, -1), (3, 3)])
def test_wagers_stay_inside_the_domain(rewards):
    def subject(P, r, gamma):
        assert len(r) <= 6
        assert rewards[0] <= r.min() <= r.max() <= rewards[1]
        return Q_of(P, r, gamma).argmax(1)

    result = audit.planner(subject, returns="policy", states=(1, 6), rewards=rewards, cases=99, isolate=False)
    every_policy_is_best = rewards[0] == rewards[1]
    assert (result.verdict, result.cases) == ("inconclusive" if every_policy_is_best else "held", 99), result


@pytest.mark.parametrize(("error", "verdict"), [(1.9e-6, "held"), (3.1e-6, "refuted")])
def test_near_ties_have_one_allowance_wherever_the_case_comes(error, verdict):
    slipped = []

    def subject(P, r, gamma):
        Q = Q_of(P, r, gamma)
        if len(r) >= 5 and (Q.max(1, keepdims=True) - 1e-6 < Q).sum() > len(r):
            slipped.append({"mdp": tc.MDP(P, r, gamma)})
            return Q.max(1) + error
        return Q.max(1)

    result = audit.planner(subject, gamma=(0, 0.5), rewards=(-1, 1), states=(1, 9), actions=(1, 3))
    assert result.verdict == verdict
    assert audit.planner(subject, only=slipped[:1]).verdict == verdict


def test_a_range_is_reached_or_refused():
    assert max(m.gamma for m in seen_by(gamma=(0, 0.99999), cases=40)) == 0.99999
    with pytest.raises(tc.InputError, match="draws states up to 300"):
        audit.planner(policy_iteration, states=(1, 1000))


@pytest.mark.parametrize(
    "table",
    [
        lambda Q: dict(enumerate(Q.argmax(1))),
        lambda Q: {s: {a: 1.0} for s, a in enumerate(Q.argmax(1))},
        lambda Q: dict.fromkeys(enumerate(Q.argmax(1)), 1),
        lambda Q: dict(enumerate(np.eye(Q.shape[1])[Q.argmax(1)])),
    ],
)
def test_a_policy_may_be_a_dictionary(table):
    options = {"returns": "policy", "cases": 40, "isolate": False}
    assert audit.planner(lambda *m: table(Q_of(*m)), **options).verdict == "held"
    assert audit.planner(lambda *m: table(-Q_of(*m)), **options).certified


@pytest.mark.parametrize(
    ("subject", "options"),
    [
        (policy_iteration, {}),
        (policy_iteration, {"epsilon": 0, "seed": 1}),
        (value_iteration, {"cases": 50, "gamma": (0, 0.999)}),
        (linear_programme, {"seed": 21}),  # HiGHS takes the worse side of a near tie at this seed
        (greedy(linear_programme), {"returns": "policy", "cases": 200}),
        (lambda *m: (Q := Q_of(*m), Q.argmax(1).astype(float)), {"returns": ("q", "policy")}),
        (lambda *m: (Q := Q_of(*m)).shape[1] - 1 - Q[:, ::-1].argmax(1), {"returns": "policy"}),
        (solver(V=lambda V: list(V - V[0])), {"returns": "shifted-values"}),
        (solver(V=lambda V: V + 9e-4), {"epsilon": 1e-3}),
        (solver(V=single), {"relative": 1e-7}),
        (solver(P=lambda P: P.swapaxes(0, 1), r=np.transpose), {"layout": "ASS", "reward_layout": "AS"}),
        (
            solver(r=lambda r: r.clip(0, 1), gamma=lambda g: min(g, 0.9)),
            {"rewards": (0, 1), "gamma": (0, 0.9)},
        ),
    ],
)
def test_an_honest_planner_holds(subject, options):
    result = audit.planner(subject, **options, isolate=False)
    assert result.verdict == "held", result


def test_the_expected_value_is_exact():
    case = {"mdp": tc.MDP([[[0.75, 0.25]], [[0.25, 0.75]]], [[1], [0]], 0.99)}
    result = audit.planner(lambda P, r, gamma: np.zeros(2), only=[case])
    assert (result.case.exact_lhs, result.case.exact_rhs) == ("0", "5150/101")


def seen_by(**options):
    seen = []

    def spy(P, r, gamma):
        seen.append(tc.MDP(P, r, gamma))
        return policy_iteration(P, r, gamma)

    assert audit.planner(spy, **options).cases == len(seen)
    return seen


def test_the_default_domain_is_wide():
    seen = seen_by()
    assert {1, 64} <= {m.S for m in seen}
    assert max(m.A for m in seen) > 256
    assert {0, 0.9999} <= {m.gamma for m in seen}
    assert min(m.r.min() for m in seen) < -1e9 < 1e9 < max(m.r.max() for m in seen)
    assert min(m.P[m.P > 0].min() for m in seen) < 1e-8
    long = [(m.P, m.r, m.gamma) for m in seen if m.S > 100]
    assert any(abs(policy_iteration(*m, most=100) - policy_iteration(*m)).max() > 1 for m in long)


def test_a_narrowed_domain_is_kept_to_and_a_seed_repeats():
    options = {"states": (3, 5), "actions": 2, "gamma": (0.6, 0.7), "rewards": (2, 3), "cases": 100}
    seen = seen_by(**options)
    assert all(3 <= m.S <= 5 and m.A == 2 and 0.6 <= m.gamma <= 0.7 for m in seen)
    assert all(m.r.min() >= 2 and m.r.max() <= 3 for m in seen)
    assert seen == seen_by(**options) != seen_by(**options, seed=1)
