"""A claim's own loops: proved by induction where one turn says it all, and never where it does not."""

import functools
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pytest

import theorycheck as tc
from theorycheck import spaces
from theorycheck.engine import proving
from theorycheck.prover.loops import ONLY_UNROLLED

_TRUE, _FALSE = [], []
COUNT = spaces.integers(0, 100)
UNIT = spaces.reals(0, 1)
EPISODIC = spaces.finite_horizon_mdps(states=(1, 3), actions=(1, 2), horizon=(1, 70))
UNPROVED = "no proof of the claim was found"
SOLVES = "it solves for something that changes in each turn"
SHARED = "it writes to an array that shares its data"


def true(**inputs):
    return lambda function: _TRUE.append(tc.claim(**inputs)(function))


def false(obstacle, **inputs):
    """``obstacle`` is what must stop the prover, so that a refusal for any other cause fails the test."""
    return lambda function: _FALSE.append(
        pytest.param(tc.claim(**inputs)(function), obstacle, id=function.__name__)
    )


def sup(x):
    return abs(x).max()


@true(mdp=spaces.mdps(), Q=spaces.q_functions(), k=spaces.integers(0, 20))
def iterated_backups(mdp, Q, k):
    b = tc.solve(mdp).Q
    R = Q
    for _ in range(k):
        R = tc.bellman(mdp, R)
    return tc.le(sup(R - b), mdp.gamma**k * sup(Q - b))


@true(mdp=spaces.mdps(), k=spaces.integers(0, 200))
def value_iteration_from_zero(mdp, k):
    V = np.zeros(mdp.S)
    for _ in range(k):
        Q = mdp.r + mdp.gamma * mdp.P @ V
        V = Q.max(1)
    return tc.le(sup(V - tc.solve(mdp).V), mdp.gamma**k / (1 - mdp.gamma))


@true(mdp=spaces.mdps(), k=spaces.integers(0, 200))
def iterates_stay_below(mdp, k):
    V = np.zeros(mdp.S)
    for _ in range(k):
        V = (mdp.r + mdp.gamma * mdp.P @ V).max(1)
    return tc.le(V, tc.solve(mdp).V)


@true(mdp=spaces.finite_horizon_mdps())
def backward_induction(mdp):
    V = np.zeros(mdp.S)
    for t in reversed(range(mdp.H)):
        V = (mdp.r[t] + mdp.P[t] @ V).max(1)
    return tc.eq(V, tc.solve(mdp).V[0])


@true(mdp=spaces.finite_horizon_mdps(), b=spaces.arrays("H", "S", "A", values=(0, 1)))
def optimism(mdp, b):
    V = np.zeros((mdp.H + 1, mdp.S))
    Q = np.zeros((mdp.H, mdp.S, mdp.A))
    for h in range(mdp.H - 1, -1, -1):
        Q[h] = mdp.r[h] + b[h] + mdp.P[h] @ V[h + 1]
        V[h] = Q[h].max(axis=1)
    return tc.ge(V, tc.solve(mdp).V)


@true(mdp=spaces.finite_horizon_mdps())
def values_within_the_horizon(mdp):
    V = np.zeros((mdp.H + 1, mdp.S))
    for h in reversed(range(mdp.H)):
        V[h] = (mdp.r[h] + mdp.P[h] @ V[h + 1]).max(1)
    return tc.le(V[0], mdp.H)


@true(mdp=spaces.finite_horizon_mdps())
def greedy_policy_attains_its_values(mdp):
    V = np.zeros((mdp.H + 1, mdp.S))
    pi = np.zeros((mdp.H, mdp.S), dtype=int)
    for h in reversed(range(mdp.H)):
        Q = mdp.r[h] + mdp.P[h] @ V[h + 1]
        V[h] = Q.max(1)
        pi[h] = Q.argmax(1)
    return tc.eq(tc.evaluate(mdp, pi).V, V)


@true(k=spaces.integers(0, 200))
def gauss(k):
    total = 0
    for i in range(k + 1):
        total += i
    return tc.eq(total, k * (k + 1) / 2)


@true(g=spaces.reals(0, 0.99), k=spaces.integers(0, 200))
def geometric_series(g, k):
    x = 0.0
    for _ in range(k):
        x = 1 + g * x
    return tc.le(x, 1 / (1 - g))


@true(mdp=spaces.mdps(), U=spaces.value_functions(), W=spaces.value_functions(), k=spaces.integers(0, 100))
def two_runs_contract(mdp, U, W, k):
    d = sup(U - W)
    for _ in range(k):
        U = (mdp.r + mdp.gamma * mdp.P @ U).max(1)
        W = (mdp.r + mdp.gamma * mdp.P @ W).max(1)
    return tc.le(sup(U - W), mdp.gamma**k * d)


@true(mdp=spaces.finite_horizon_mdps())
def rows_changed_where_they_stand(mdp):
    gaps = mdp.r + 0
    for h in range(mdp.H):
        gaps[h] = gaps[h] - gaps[h].max(1, keepdims=True)
    return tc.le(gaps, 0)


@true(gamma=spaces.discounts(0, 0.99), k=COUNT)
def sum_of_powers(gamma, k):
    total = 0
    for i in range(k):
        total += gamma**i
    return tc.eq(total, (1 - gamma**k) / (1 - gamma))


@dataclass(frozen=True)
class Backup:
    weight: float

    @property
    def rest(self):
        return 1 - self.weight


@true(x=UNIT, weight=UNIT, k=COUNT)
def with_an_object_of_its_own(x, weight, k):
    backup = Backup(weight)
    for _ in range(k):
        x = backup.rest * x + backup.weight
    return tc.le(x, 1)


@true(x=UNIT, k=COUNT)
def with_an_exponential(x, k):
    for _ in range(k):
        x = np.exp(-x)
    return tc.ge(x, 0)


@true(x=spaces.arrays("S"), k=COUNT)
def an_integer_stays_one(x, k):
    place = 0
    for t in range(k):
        place = place + t
    return tc.le(x[place % len(x)], x.max())


@false(UNPROVED, mdp=EPISODIC)
def unwritten_rows_do_not_cancel(mdp):
    B = mdp.r + 0
    for h in range(mdp.H):
        B[h] = B[h] - B[h].mean()
    return tc.ge(B, 0)


@false(ONLY_UNROLLED, mdp=EPISODIC)
def far_rows_do_not_cancel(mdp):
    B = mdp.r + 0
    for h in range(mdp.H):
        B[h] = B[0] - B[0].mean()
    return tc.ge(B, 0)


@false(ONLY_UNROLLED, k=COUNT)
def counted_in_a_local_class(k):
    class Log:
        n = 0

    log = Log()
    for _ in range(k):
        log.n += 1
    return tc.le(log.n, 2)


@false(ONLY_UNROLLED, k=COUNT)
def counted_beside_the_items_of_a_list(k):
    class Log(list):
        n = 0

    log = Log()
    for _ in range(k):
        log.n += 1
    return tc.le(log.n, 2)


@false("a cache made inside the claim", k=COUNT)
def counted_behind_a_cache(k):
    seen = functools.cache(list)
    for _ in range(k):
        seen().append(1)
    return tc.le(len(seen()), 2)


@false(SOLVES, mdp=spaces.mdps(), pi=spaces.policies(deterministic=True), k=spaces.integers(2, 100))
def iterations_differ_by_turn(mdp, pi, k):
    before = now = 0
    for t in range(k):
        before, now = now, tc.policy_iteration(mdp, pi, steps=t).steps
    return tc.eq(before, now)


@false(
    "it writes to part of an array",
    mdp=spaces.finite_horizon_mdps(horizon=(1, 2)),
    pi=spaces.policies(deterministic=True),
)
def integers_are_actions_at_equal_sizes(mdp, pi):
    hot = np.zeros((mdp.S, mdp.A), dtype=int)
    hot[np.arange(mdp.S), pi] = 1
    tc.assume(mdp.A >= 2)
    return tc.eq(tc.evaluate(mdp, hot).V, tc.evaluate(mdp, pi).V)


@false(ONLY_UNROLLED, mdp=EPISODIC)
def a_view_sees_the_write(mdp):
    B = np.zeros((mdp.H, mdp.S, mdp.A))
    for h in range(mdp.H):
        row = B[h].T
        B[h] = mdp.r[h]
        seen = row.max()
    return tc.le(seen, 0)


@false(SOLVES, mdp=EPISODIC)
def a_stale_view_is_solved_for(mdp):
    B, W = np.zeros((mdp.H, mdp.S, mdp.A)), np.zeros((mdp.H, mdp.S))
    for h in range(mdp.H):
        row = B[h]
        B[h] = h
        W[h] = tc.solve(tc.MDP(mdp.P[0], row, 0.5)).V
        row = 0
    return tc.le(W[mdp.H - 1], W[0])


@false(ONLY_UNROLLED, mdp=EPISODIC)
def a_list_from_the_loop_extends_another(mdp):
    first = second = [0]
    for h in range(mdp.H):
        last = [h]
    first += last
    return tc.le(second[-1], 0)


@false(ONLY_UNROLLED, mdp=EPISODIC)
def none_within_a_variable_of_the_loop(mdp):
    for _ in range(mdp.H):
        box = (None,)
    return tc.le((box[0] is None) * mdp.H, 0)


@false("a number meets a list", x=UNIT)
def an_unread_number_repeats_a_list(x):
    first = second = [1]
    first *= np.allclose(x, x) + 1
    return tc.le(len(second), 1)


@false("does not read this (in `np.exp(", x=UNIT)
def an_unread_result_fills_an_array(x):
    W = np.zeros(2)
    np.exp(np.ones(2) * np.allclose(x, x), W)
    return tc.le(W, 0)


@false(UNPROVED, k=COUNT)
def false_only_when_long(k):
    total = 0
    for _ in range(1, k + 1):
        total += 1
    return tc.le(total, 90)


@false(ONLY_UNROLLED, k=COUNT)
def appended(k):
    seen = []
    for _ in range(k):
        seen.append(1)
    return tc.le(len(seen), 2)


def _call_often(function, k):
    for _ in range(k):
        function(1)


@false(ONLY_UNROLLED, k=COUNT)
def appended_through_a_method(k):
    seen = []
    _call_often(seen.append, k)
    return tc.le(len(seen), 2)


@false(ONLY_UNROLLED, k=COUNT)
def counted_in_an_attribute(k):
    state = SimpleNamespace(turns=0)
    for _ in range(k):
        state.turns += 1
    return tc.le(state.turns, 2)


@false(ONLY_UNROLLED, k=COUNT)
def counted_in_a_closure(k):
    turns = 0

    def tick():
        nonlocal turns
        turns += 1

    for _ in range(k):
        tick()
    return tc.le(turns, 2)


@false(ONLY_UNROLLED, k=COUNT)
def drawn_from_an_iterator(k):
    numbers, last = iter(range(1000)), 0
    for _ in range(k):
        last = next(numbers)
    return tc.le(last, 2)


@false(ONLY_UNROLLED, k=COUNT)
def in_a_comprehension(k):
    return tc.le(len([1 for _ in (0,) for _ in range(k)]), 2)


@false(ONLY_UNROLLED, k=COUNT)
def left_early(k):
    x = 1
    for _ in range(k):
        x = 0
        break
    return tc.le(x, 0)


@false(ONLY_UNROLLED, k=COUNT)
def first_turn_differs(k):
    x, previous = 0, None
    for _ in range(k):
        x += previous is None
        previous = x
    return tc.le(x, 0)


@false(ONLY_UNROLLED, k=COUNT)
def late_branch(k):
    x = 0
    for t in range(k):
        if t == 80:
            x = 1
    return tc.le(x, 0)


@false(UNPROVED, k=spaces.integers(1, 100))
def step_depends_on_the_count(k):
    x = 0.0
    for _ in range(k):
        x = x + k
    return tc.le(x, k * (k + 1) / 2)


@false(SHARED, V=spaces.value_functions(), k=COUNT)
def alias_after_no_turn(V, k):
    U = V + 0
    W = U
    for _ in range(k):
        W = W * 0
    W += 1
    return tc.eq(U, V)


@false(SHARED, V=spaces.value_functions(), k=COUNT)
def alias_changed_in_place(V, k):
    U = V + 0
    W = U
    for _ in range(k):
        W += 1
    return tc.eq(U, V)


@false(ONLY_UNROLLED, mdp=EPISODIC)
def reads_a_row_not_yet_written(mdp):
    V = np.zeros((mdp.H + 1, mdp.S))
    for h in range(mdp.H):
        V[h] = V[h + 1] + 1
    return tc.eq(V[0], mdp.H)


@false(ONLY_UNROLLED, mdp=EPISODIC)
def reads_every_row(mdp):
    V, seen = np.zeros((mdp.H + 1, mdp.S)), 0.0
    for h in reversed(range(mdp.H)):
        seen = V.max()
        V[h] = 1
    return tc.le(seen, 0)


@false(ONLY_UNROLLED, mdp=EPISODIC)
def second_name_for_the_filled_array(mdp):
    V = np.zeros((mdp.H, mdp.S))
    for h in range(mdp.H):
        V[h] = 1
        same = V
    return tc.le(same, 0)


def _add_one(table):
    table += 1


@false(SHARED, mdp=EPISODIC)
def changed_by_a_helper_too(mdp):
    V = np.zeros((mdp.H, mdp.S))
    for h in range(mdp.H):
        V[h] = 0
        _add_one(V)
    return tc.le(V, 1)


@false(ONLY_UNROLLED, mdp=EPISODIC)
def exhausted_iterator(mdp):
    steps, total = reversed(range(mdp.H)), 0
    for _ in steps:
        total += 1
    for _ in steps:
        total += 1
    return tc.eq(total, 2 * mdp.H)


@false(UNPROVED, mdp=EPISODIC)
def wrong_direction(mdp):
    V = np.zeros(mdp.S)
    for h in range(mdp.H):
        V = (mdp.r[h] + mdp.P[h] @ V).max(1)
    return tc.eq(V, tc.solve(mdp).V[0])


@false(SOLVES, mdp=spaces.mdps(), k=spaces.integers(1, 100))
def solved_anew_in_each_turn(mdp, k):
    r = mdp.r
    for _ in range(k):
        V = tc.solve(tc.MDP(mdp.P, r, mdp.gamma)).V
        r = r * 0
    return tc.eq(V, tc.solve(mdp).V)


def counting_in(holder):
    def function(x, k):
        kept = holder()
        kept.turns = 0
        for _ in range(k):
            kept.turns += 1
        return tc.le(kept.turns * x, 50)

    return function


false(ONLY_UNROLLED, x=UNIT, k=COUNT)(counting_in(lambda: functools.partial(abs)))
false(ONLY_UNROLLED, x=UNIT, k=COUNT)(counting_in(lambda: staticmethod(abs)))


@false(ONLY_UNROLLED, x=UNIT, k=COUNT)
def counting_in_a_slice(x, k):
    kept = slice([0])
    for _ in range(k):
        kept.stop[0] += 1
    return tc.le(kept.stop[0] * x, 50)


@false(ONLY_UNROLLED, x=UNIT, k=COUNT)
def turning_a_shape(x, k):
    kept = np.array([[1, 2]])
    for _ in range(k):
        kept.shape = kept.shape[::-1]
    return tc.le(len(kept) * x, 1)


@pytest.mark.parametrize("claim", _TRUE, ids=lambda claim: claim.id)
def test_a_loop_is_proved_for_every_length(claim):
    result = tc.prove(claim)
    assert result.verdict == "proved" and result.every_size, result.reason
    assert "from" not in result.scope


@pytest.mark.parametrize(("claim", "obstacle"), _FALSE)
def test_a_false_claim_has_no_proof_even_before_the_check_on_cases(claim, obstacle, monkeypatch):
    assert tc.check(claim, cases=300).verdict == "refuted"
    monkeypatch.setattr(proving, "check", lambda *_, **__: True)
    result = tc.prove(claim, seconds=3)
    assert result.verdict == "inconclusive" and obstacle in result.reason


def improved_by_the_library(mdp, pi):
    return tc.evaluate(mdp, pi).Q.argmax(1)


def improved_by_hand(mdp, pi):
    states = np.arange(mdp.S)
    V = np.linalg.solve(np.eye(mdp.S) - mdp.gamma * mdp.P[states, pi], mdp.r[states, pi])
    return (mdp.r + mdp.gamma * mdp.P @ V).argmax(1)


@pytest.mark.parametrize("improved", [improved_by_the_library, improved_by_hand])
def test_policy_iteration_is_unrolled_or_says_why_not(improved):
    @tc.claim(mdp=spaces.mdps(), pi=spaces.policies(deterministic=True), k=COUNT)
    def never_worse(mdp, pi, k):
        first = tc.evaluate(mdp, pi).V
        for _ in range(k):
            pi = improved(mdp, pi)
        return tc.ge(tc.evaluate(mdp, pi).V, first)

    reason = tc.prove(never_worse).reason
    assert SOLVES in reason and "101 declared values are more than the 64" in reason
    assert "k from 0 to 1" in tc.prove(never_worse.changed(k=spaces.integers(0, 1))).scope


def test_a_loop_with_a_list_is_unrolled_at_the_declared_counts():
    @tc.claim(x=UNIT, k=spaces.integers(1, 4))
    def powers(x, k):
        seen = [x]
        for _ in range(k):
            seen.append(seen[-1] * x)
        return tc.le(seen[-1], x)

    result = tc.prove(powers)
    assert result.verdict == "proved" and "k from 1 to 4" in result.scope and not result.every_size


def test_an_assumption_on_a_count_of_turns_bounds_the_size():
    @tc.claim(k=COUNT)
    def few(k):
        turns = 0
        for _ in range(k):
            turns += 1
        tc.assume(turns <= 50)
        return tc.le(turns, 60)

    result = tc.prove(few)
    assert result.verdict == "proved" and not result.every_size
