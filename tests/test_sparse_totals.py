"""Total rewards, with γ = 1, against a linear programme, enumeration and closed forms."""

import contextlib
import itertools
import runpy
from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import linprog
from scipy.sparse import eye_array, kron

import theorycheck as tc
from theorycheck.algorithms.sparse import cycles, planning

from_moves = runpy.run_path(str(Path(__file__).with_name("sparse_support.py")))["from_moves"]


def by_programming(mdp):
    """The least V with V ≥ r + PV, and V ≥ 0 wherever rewards of 0 can go on for ever."""
    idle = np.ones(mdp.S, dtype=bool)
    for _ in range(mdp.S):
        idle = ((mdp.r == 0) & (mdp.P @ ~idle == 0)).any(axis=1)
    rows = (mdp.P - np.eye(mdp.S)[:, None]).reshape(-1, mdp.S)
    return linprog(np.ones(mdp.S), rows, -mdp.r.ravel(), bounds=[(0 if i else None, None) for i in idle]).x


@pytest.mark.parametrize(
    ("name", "start", "total"),
    [("FrozenLake-v1", 0, 14 / 17), ("FrozenLake8x8-v1", 0, 1), ("CliffWalking-v1", 36, -13)],
)
def test_total_rewards_where_some_policies_never_end(name, start, total):
    pytest.importorskip("gymnasium")
    mdp = tc.from_gymnasium(name, gamma=1)
    best = tc.solve(mdp)
    assert best.V[start] == pytest.approx(total, abs=1e-12)
    assert pytest.approx(by_programming(mdp), abs=1e-6) == best.V
    assert pytest.approx(best.V, abs=1e-12) == tc.evaluate(mdp, best.policy).V


def totals_by_enumeration(P, r):
    """For each deterministic policy, its mean reward, mean |reward| and total, from 2⁴⁰ lazy steps."""
    s = np.arange(len(r))
    for actions in itertools.product(range(r.shape[1]), repeat=len(r)):
        limit = (np.eye(len(r)) + P[s, actions]) / 2
        for _ in range(40):
            limit = limit @ limit
            limit /= limit.sum(axis=1, keepdims=True)
        paid = r[s, actions]
        yield limit @ paid, limit @ abs(paid), np.linalg.solve(np.eye(len(r)) - P[s, actions] + limit, paid)


def test_small_undiscounted_models_are_solved_or_rightly_refused():
    rng, outcomes = np.random.default_rng(0), []
    for _ in range(250):
        successors = rng.integers(4, size=(4, 2, rng.integers(1, 3)))
        r = rng.choice([0, 0, 0, -1, -1, -2, 1], (4, 2)).astype(float)
        if rng.random() < 0.7:
            successors[0], r[0] = 0, 0
        mdp = from_moves(successors, 1 / successors.shape[2], r, 1)
        gains, traffic, totals = map(np.array, zip(*totals_by_enumeration(mdp.P, r), strict=True))
        is_finite = traffic < 1e-9
        is_sound = is_finite.any(axis=0).all() and not (~is_finite & (gains > -1e-9)).any()
        try:
            best = tc.solve(mdp)
        except tc.InputError as error:
            assert not is_sound and "cycle" in str(error), (successors, r)
            outcomes.append(False)
            continue
        assert (gains < 1e-9).all() and is_finite.any(axis=0).all()
        assert pytest.approx(np.where(is_finite, totals, -np.inf).max(axis=0)) == best.V
        assert pytest.approx(best.V) == tc.evaluate(mdp, best.policy).V
        outcomes.append(True)
    assert 50 < sum(outcomes) < 200


@pytest.mark.parametrize(
    ("rewards", "words"),
    [
        ([[0, 0], [0, 1], [0, 1]], "best total reward from state 1 is infinite.* 1 → 2 → 1"),
        ([[0, 0], [-5, 1], [-5, -1]], "state 1 is infinite or undefined: a best policy.* 1 → 2 → 1"),
        ([[-1, -1], [0, 0], [0, -1]], "from state 0 is infinite or undefined under every policy.* 0 → 0"),
    ],
)
def test_an_endless_total_names_a_state_and_its_cycle(rewards, words):
    mdp = from_moves(np.array([[0, 0], [0, 2], [0, 1]])[..., None], 1.0, rewards, 1)
    with pytest.raises(tc.InputError, match=words):
        tc.solve(mdp)
    with pytest.raises(tc.InputError, match="this policy's total reward"):
        tc.evaluate(mdp, [0, 1, 1])


@pytest.mark.parametrize("states", [9, 2001])
def test_gamblers_ruin_has_its_closed_form(states):
    s = np.arange(states)
    successors = np.stack([np.stack([s, s], 1), np.stack([s - 1, s + 1], 1)], 1)  # wait, or bet
    successors[[0, -1]] = s[[0, -1], None, None]
    won = (successors == states - 1).mean(axis=2) * (s < states - 1)[:, None]
    best = tc.solve(from_moves(successors, 0.5, won, 1))
    assert best.V[:-1] == pytest.approx(s[:-1] / (states - 1), abs=1e-10) and best.policy[1:-1].all()


@pytest.mark.parametrize("states", [3, 1000])
def test_a_rare_exit_is_not_mistaken_for_none(states):
    """A cycle that is left with probability 10⁻¹⁴ at each step, for a reward of 1."""
    onward = np.arange(1, states + 1) % (states - 1)
    successors = np.stack([onward, np.full(states, states - 1)], 1)[:, None]
    successors[-1] = states - 1
    mdp = from_moves(successors, [1 - 1e-14, 1e-14], 1e-14 * (np.arange(states) < states - 1), 1)
    assert tc.solve(mdp).V[:-1] == pytest.approx(1, abs=1e-9)


def two_drifts(states, cheap, dear):
    """A corridor that ends at 0. Action 0 drifts away, and takes 9^states steps; action 1 drifts to it."""
    s = np.arange(states)
    successors = np.tile(np.c_[s - 1, np.minimum(s + 1, s[-1])][:, None], (1, 2, 1))
    successors[0] = 0
    return from_moves(successors, [[0.1, 0.9], [0.9, 0.1]], np.outer(s > 0, [-cheap, -dear]), 1)


@pytest.mark.parametrize("states", [100, 500, 600, 5000])
@pytest.mark.parametrize("cheap", [1e-3, 0.1, 1])
def test_a_cheap_way_that_all_but_never_ends_is_passed_over(states, cheap):
    """Far from the wall, a drift of 0.8 a step takes 1.25 steps for each state."""
    half = np.arange(states // 2)
    assert tc.solve(two_drifts(states, cheap, 1)).V[half] == pytest.approx(-1.25 * half, rel=1e-9)


@pytest.mark.parametrize("states", [500, 600])
def test_a_total_past_floats_is_refused_unless_nothing_is_paid(states):
    away = np.zeros(states, dtype=int)
    with pytest.raises(tc.InputError, match="floats cannot give its value"):
        tc.evaluate(two_drifts(states, 1, 1), away)
    assert not tc.solve(two_drifts(states, 0, 1)).V.any()


def test_a_cost_that_every_discount_puts_off_is_paid_at_once():
    """Waiting is free, and drifts away from a cost of 2 that it meets in the end. Quitting costs 1."""
    for states in (500, 600):
        s = np.arange(states)
        successors = np.stack([np.c_[s - 1, np.minimum(s + 1, s[-1])], np.zeros((states, 2), int)], axis=1)
        successors[0] = 0
        mdp = from_moves(successors, [0.4, 0.6], np.c_[-0.8 * (s == 1), -1.0 * (s > 0)], 1)
        assert tc.solve(mdp).V[1:] == pytest.approx(-1)


def spares(units, copies=1):
    """Each step alive pays 1. A unit fails with chance 2⁻¹², and action a mends one with chance 2^(a − 3)."""
    s, end = np.arange(units * copies), units * copies
    failed, onward = s % units, (s // units + 1) % copies * units  # the copies are met in turn
    moves = np.c_[np.where(failed < units - 1, onward + failed + 1, end), onward + (failed - 1).clip(0)]
    successors = np.r_[np.c_[moves, onward + failed], [[end] * 3]][:, None].repeat(2, axis=1)
    p = [[2**-12, mend, 1 - 2**-12 - mend] for mend in (1 / 8, 1 / 4)]
    return from_moves(successors, p, np.arange(end + 1) < end, 1)


@pytest.mark.parametrize("units", [3, 5, 8, 20])
def test_gains_that_floats_hide_add_up_over_a_long_life(units):
    """To lose a k-th unit takes t(k) = (1 + t(k − 1)/4)·2¹² steps."""
    life = sum(2**12 * (2 ** (10 * k) - 1) // (2**10 - 1) for k in range(1, units + 1))
    assert tc.solve(spares(units)).V[0] == pytest.approx(life, rel=1e-12)


def test_a_prize_that_takes_two_rare_steps_in_a_row_is_waited_for():
    """Quitting pays 1 at once. Waiting wins 3 in the end, after about 10¹⁸ steps."""
    P = [[[0, 0, 1], [1 - 1e-9, 1e-9, 0]], [[1 - 1e-9, 0, 1e-9]] * 2, [[0, 0, 1]] * 2]
    best = tc.solve(tc.from_arrays(P, [[1, 0], [3e-9, 3e-9], [0, 0]], 1))
    assert best.V[0] == pytest.approx(3) and best.policy[0] == 1


def test_a_way_out_that_is_rarer_than_rounding_is_more_than_waiting():
    P = [[[0, 0, 1], [1, 1e-20, 0]], [[0, 0, 1]] * 2, [[0, 0, 1]] * 2]
    assert tc.solve(tc.from_arrays(P, [[1, 0], [3, 3], [0, 0]], 1)).V[0] == 3


def test_hidden_gains_in_a_large_model_are_refused():
    with pytest.raises(tc.InputError, match="floats cannot give the best actions"):
        tc.solve(spares(8, copies=40))


@pytest.mark.parametrize(("prize", "wait"), [(1, -1e-12), (1e12, -1)])
def test_a_cycle_that_only_costs_is_never_taken_for_one_that_cancels(prize, wait):
    leave_or_wait = np.array([[1, 0], [1, 1]])[..., None]
    assert tc.solve(from_moves(leave_or_wait, 1.0, [[prize, wait], [0, 0]], 1)).V[0] == prize
    with pytest.raises(tc.InputError, match=r"state 0 is infinite.* 0 → 0"):
        tc.solve(from_moves(leave_or_wait, 1.0, [[prize, -wait / 1e6], [0, 0]], 1))


def test_a_distant_prize_is_found_in_a_few_evaluations(monkeypatch):
    """Quitting pays 1/2 at once, and the end of the corridor pays 1."""
    s, evaluations, values = np.arange(3000), [], planning.values
    monkeypatch.setattr(planning, "values", lambda *x: evaluations.append(1) or values(*x))
    successors = np.c_[np.minimum(s + 1, s[-1]), np.full_like(s, s[-1])][..., None]
    best = tc.solve(from_moves(successors, 1.0, np.c_[s == s[-2], (s < s[-1]) / 2], 1))
    assert (best.V[:-1] == 1).all() and len(evaluations) < 10


def against_the_stream(states, prize, penalty=0):
    """Quitting in state 0 pays 1. Swimming gains a state one time in three, and wins the prize in the end.

    The last state, which no other reaches, pays the penalty.
    """
    s, end = np.arange(states + 2), states
    swim = np.c_[(s - 1).clip(0), s + 1]
    successors = np.stack([np.where(s[:, None] == 0, end, swim), swim], axis=1)
    successors[end:] = end
    r = np.zeros((states + 2, 2))
    r[0, 0], r[end - 1], r[-1] = 1, prize / 3, penalty
    return from_moves(successors, [2 / 3, 1 / 3], r, 1)


@pytest.mark.parametrize("penalty", [0, -1e4, -1e9])
@pytest.mark.parametrize("states", [62, 70, 250, 300, 5000])
def test_a_far_longer_and_better_policy_is_found_or_the_model_refused(states, penalty):
    assert tc.solve(against_the_stream(states, 0.5, penalty)).V[0] == 1
    if states <= 250:
        assert tc.solve(against_the_stream(states, 1.5, penalty)).V[0] == pytest.approx(1.5)
    else:
        with pytest.raises(tc.InputError, match="floats cannot give"):
            tc.solve(against_the_stream(states, 1.5, penalty))


@pytest.mark.parametrize(("ruin", "win"), [(0, 1), (-1, 0)])
def test_a_gambler_with_all_but_no_hope_is_not_taken_to_linger(ruin, win):
    """The better table wins a stake with chance 0.4, so the goal is reached with (1.5ˢ − 1)/(1.5ⁿ − 1)."""
    s, p = np.arange(401), np.array([[0.6, 0.4], [0.65, 0.35]])
    successors = np.tile(np.c_[s - 1, s + 1][:, None], (1, 2, 1))
    r = (((successors == 0) * ruin + (successors == 400) * win) * p).sum(axis=2)
    successors[0], successors[400], r[[0, 400]] = 0, 400, 0
    reached = (1.5**s - 1) / (1.5**400 - 1)
    assert tc.solve(from_moves(successors, p, r, 1)).V[1:-1] == pytest.approx(ruin + reached[1:-1], abs=1e-12)


def test_a_fair_game_that_may_be_sat_out_needs_few_searches_for_cycles(monkeypatch):
    s, searches, search = np.arange(3001), [], cycles.connected_components
    monkeypatch.setattr(cycles, "connected_components", lambda *x, **y: searches.append(1) or search(*x, **y))
    successors = (s[:, None, None] + np.array([[0, 0], [-1, 1], [-2, 2]])).clip(0, 3000)
    allowed = np.minimum(s, 3000 - s)[:, None] >= np.arange(3)
    r = (successors == 3000).mean(axis=2) * (s < 3000)[:, None]
    V = tc.solve(from_moves(successors, 0.5, r, 1, allowed=allowed)).V
    assert V[:-1] == pytest.approx(s[:-1] / 3000) and len(searches) < 100


def test_a_fair_walk_in_two_lanes_needs_few_searches_for_cycles(monkeypatch):
    s, searches, search = np.arange(2002), [], cycles.connected_components
    monkeypatch.setattr(cycles, "connected_components", lambda *x, **y: searches.append(1) or search(*x, **y))
    successors, ends = np.stack([np.c_[s ^ 1, s ^ 1], np.c_[s - 2, s + 2]], axis=1), (s < 2) | (s >= 2000)
    successors[ends] = s[ends, None, None]
    V = tc.solve(from_moves(successors, 0.5, (successors >= 2000).mean(axis=2) * ~ends[:, None], 1)).V
    assert V[:2000] == pytest.approx(s[:2000] // 2 / 1000) and len(searches) < 100


@pytest.mark.parametrize("lead_in", [0, 1])
def test_a_total_near_zero_is_no_reason_to_refuse_a_short_episode(lead_in):
    successors = np.array([[1, 1], [2, 3], [4, 4], [4, 4], [4, 4]])[:, None]
    r = np.array([0, 0, 1, -1, 0]) + (0.1 + 0.2 - 0.3) * np.eye(5)[lead_in]
    assert pytest.approx([0, 0, 1, -1, 0], abs=1e-15) == tc.solve(from_moves(successors, 0.5, r, 1)).V


def test_gains_that_cancel_within_a_random_policy_are_refused():
    s = np.arange(46)
    successors = np.tile((np.c_[s - 1, np.minimum(s + 1, 45)] * (s > 0)[:, None])[:, None], (1, 2, 1))
    mdp = from_moves(successors, [0.25, 0.75], np.outer(s > 0, [7, -3]), 1)
    with pytest.raises(tc.InputError, match="gains cancel losses"):
        tc.evaluate(mdp, np.tile([0.3, 0.7], (46, 1)))


def test_a_costly_wait_whose_way_out_is_subnormal_is_passed_over():
    s = np.arange(301)
    successors = np.stack([np.c_[s + 1, s + 1], np.c_[s, s + 1]], axis=1).clip(max=300)
    r = np.outer(s < 300, [0, -1e-3]) + np.outer(s == 299, [1e9, 0])
    assert (tc.solve(from_moves(successors, [[0.5, 0.5], [1, 1e-315]], r, 1)).V[:-1] == 1e9).all()


@pytest.mark.parametrize("cap", [15, 35, 100, 600])
def test_gains_that_cancel_losses_give_the_total_or_are_refused(cap):
    """A fortune rises three times in four, up to a cap, and ends at 0. A step pays its mean change."""
    s = np.arange(cap + 1)
    successors = np.c_[s - 1, np.minimum(s + 1, cap)][:, None] * (s > 0)[:, None, None]
    mdp = from_moves(successors, [0.25, 0.75], successors @ [0.25, 0.75] - s[:, None], 1)
    for call in (tc.solve, lambda mdp: tc.evaluate(mdp, 0 * s)):
        if cap == 15:
            assert pytest.approx(-s) == call(mdp).V
        else:
            with pytest.raises(tc.InputError, match="floats cannot give its value"):
                call(mdp)


def with_rare_moves(rng, states):
    """Six states whose moves have chances down to 2⁻⁴⁵, three that pay and end, and others that are idle."""
    successors = np.tile(np.arange(states)[:, None, None], (1, 2, 3))
    p, r = np.tile([0.5, 0.25, 0.25], (states, 2, 1)), np.zeros((states, 2))
    successors[:6] = rng.integers([2, 6, 9], size=(6, 2, 3))
    successors[:6, 0][rng.random(6) < 0.3] = 6
    p[:6, :, 1:] = 2.0 ** -rng.choice([2, 10, 25, 30, 45], (6, 2, 2))
    p[:6, :, 0] = 1 - p[:6, :, 1:].sum(axis=2)
    successors[6:9], r[6:9] = 9, rng.choice([-1, 0, 1, 2, 3], (3, 1))
    return from_moves(successors, p, r, 1)


def test_a_large_model_is_refused_or_agrees_with_rational_arithmetic_on_its_small_part():
    answered = 0
    for seed in range(150):
        small, large = (with_rare_moves(np.random.default_rng(seed), states) for states in (10, 300))
        V = tc.solve(small).V
        with contextlib.suppress(tc.InputError):
            assert tc.solve(large).V[:10] == pytest.approx(V, abs=1e-4 * abs(V).max())
            answered += 1
    assert answered > 120


@pytest.mark.parametrize("frozen", [0.8, 0.9, 0.99])
def test_a_large_lake_is_solved_though_it_is_full_of_ties(frozen):
    lake = pytest.importorskip("gymnasium.envs.toy_text.frozen_lake")
    mdp = tc.from_gymnasium(lake.FrozenLakeEnv(desc=lake.generate_random_map(60, frozen, seed=0)), gamma=1)
    rows = mdp.transitions - kron(eye_array(mdp.S), np.ones((mdp.A, 1)))
    least = linprog(np.ones(mdp.S), rows, -mdp.r.ravel()).x
    assert pytest.approx(least, abs=1e-4) == tc.solve(mdp).V
