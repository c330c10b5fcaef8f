"""False claims built to fool a tracer. Most hold on random cases, so no concrete check would notice.

Each comes with a case at which it fails, and is given to the prover with that check switched off.
"""

import contextlib
import dataclasses
import functools
import inspect
import math
import operator
from types import ModuleType, SimpleNamespace

import numpy as np
import pytest

import theorycheck as tc
from theorycheck import spaces
from theorycheck.algorithms.planning import Solution
from theorycheck.engine import proving
from theorycheck.engine.relations import relations_of
from theorycheck.prover import models

UNIT, SIGNED = spaces.reals(0, 1), spaces.reals(-1, 1)
VECTOR, SQUARE = spaces.arrays("S", values=(-1, 1)), spaces.arrays("S", "S", values=(-1, 1))
TABLE, PAIR = spaces.arrays("S", "A", values=(-1, 1)), spaces.arrays(2, values=(-1, 1))
LAW, COUNT = spaces.distributions(), spaces.integers(0, 5)
RARE = 0.123
FALSE = {}


def false(**inputs):
    """Each input is a space, and its value in a case that fails."""

    def add(function):
        claim = tc.claim(**{name: space for name, (space, _) in inputs.items()})(function)
        FALSE[function.__name__] = claim, {name: value for name, (_, value) in inputs.items()}

    return add


def failing_if(condition):
    return tc.le(1 if condition else 0, 0)


# Ties and boundaries


@false(x=(VECTOR, [1.0, 1.0]))
def only_one_entry_is_largest(x):
    return tc.le((x == x.max()).sum(), 1)


@false(x=(VECTOR, [1.0, 1.0]))
def argmax_is_the_last(x):
    return tc.le(np.where(x == x.max(), np.arange(len(x)), 0), x.argmax())


@false(x=(PAIR, [1.0, 1.0]))
def argmax_of_the_reverse(x):
    return tc.eq(x.argmax(), 1 - x[::-1].argmax())


@false(x=(VECTOR, [1.0, 1.0]), y=(VECTOR, [0.0, 1.0]))
def every_maximiser_is_the_same(x, y):
    return tc.eq((y * (x >= x.max())).sum(), y[x.argmax()])


@false(x=(SIGNED, 0.0))
def a_sign_has_size_one(x):
    return tc.eq(abs(np.sign(x)), 1)


@false(x=(VECTOR, [0.5]))
def a_span_is_positive(x):
    return failing_if(x.max() <= x.min())


@false(x=(SIGNED, 0.5), y=(SIGNED, 0.5))
def strictly_one_way_or_the_other(x, y):
    return tc.eq(1 * (x < y) + 1 * (y < x), 1)


# Axes


@false(M=(SQUARE, [[0.0, 1.0], [0.0, 0.0]]))
def rows_and_columns(M):
    return tc.le(M, M.max(1))


@false(P=(spaces.simplices("S", "S"), [[1.0, 0.0], [1.0, 0.0]]), x=(VECTOR, [1.0, 1.0]))
def a_mean_down_the_columns(P, x):
    return tc.le(x @ P, x.max())


@false(M=(spaces.arrays("S", "S", values=(1, 9)), [[9.0, 9.0], [1.0, 1.0]]))
def normalised_along_the_wrong_axis(M):
    return tc.le(M / M.sum(1), 1)


@false(Q=(TABLE, [[0.0, 0.0], [1.0, 1.0]]))
def one_body_under_two_maxima(Q):
    return tc.le(Q.max(), Q.max(1))


@false(x=(VECTOR, [1.0, -1.0]))
def a_sum_inside_its_twin(x):
    return tc.eq((x * x.sum()).sum(), (x * x).sum())


@false(p=(LAW, [1.0, 0.0]))
def a_slice_of_a_distribution(p):
    return tc.eq(p[1:].sum(), 1)


@false(x=(VECTOR, [0.0, 1.0]))
def the_last_is_not_the_first(x):
    return tc.le(x[-1], x[:1].max())


@false(x=(spaces.arrays("S"), [0.5]), c=(SIGNED, -1.0))
def an_assumption_about_no_entries(x, c):
    tc.assume(x[1:] <= c)
    return tc.le(x[1:].sum(), c * len(x) + 1 + c)


@false(x=(spaces.arrays("S"), [0.5]), c=(SIGNED, -1.0))
def a_witness_on_an_empty_axis(x, c):
    tc.assume(x[1:] <= c)
    return tc.le(x[1:].sum() - c, x[1:].sum() + x[1:] @ x[1:])


@false(x=(spaces.arrays("S", S=(1, 9)), [0.5]))
def a_slice_that_is_cut_short(x):
    return tc.eq(np.ones_like(x)[:2].sum(), 2)


@false(Q=(TABLE, [[0.0, 1.0], [0.0, 0.0]]))
def flattened_in_two_orders(Q):
    return tc.eq(Q.ravel(), Q.T.ravel())


@false(Q=(TABLE, [[0.0, 1.0, 0.0], [0.0, 0.0, 0.0]]))
def reshaping_does_not_transpose(Q):
    return tc.eq(Q.reshape(Q.shape[1], Q.shape[0]), Q.T)


# Shared data


@false(x=(VECTOR, [RARE]))
def written_through_a_second_name(x):
    y = x
    y += x == RARE
    return tc.le(x, 1)


@false(x=(VECTOR, [RARE]))
def written_through_a_view(x):
    y = x[:]
    y += x == RARE
    return tc.le(x, 1)


@false(x=(PAIR, [RARE, 0.0]))
def written_through_an_earlier_view(x):
    head = x[:1]
    stretched = np.broadcast_to(x, (3, 2))
    head += x[0] == RARE
    return tc.le(stretched, 1)


@false(x=(VECTOR, [RARE]))
def written_through_a_view_of_one_entry(x):
    first = x[0, ...]
    first += x[0] == RARE
    return tc.le(x, 1)


@false(M=(spaces.arrays(2, 2), [[RARE, 0.0], [0.0, 0.0]]))
def a_ravel_that_copies(M):
    turned = M.T + 0  # NumPy keeps the order of the transpose, so ravel has to copy
    flat = turned.ravel()
    flat += M[0, 0] == RARE
    return tc.eq(flat, turned.ravel())


@false(x=(UNIT, RARE))
def where_gives_an_array(x):
    y = np.where(x > 0, x, 0)
    z = y
    y += x == RARE
    return tc.le(z, 1)


@false(x=(VECTOR, [RARE]))
def a_conversion_that_does_not_copy(x):
    y = np.float64(x)
    y += x == RARE
    return tc.le(x, 1)


@false(x=(VECTOR, [RARE]))
def a_view_of_a_constant(x):
    constant = np.array([0.0])
    stretched = np.broadcast_to(constant, x.shape)
    if x[0] == RARE:
        constant[0] = 1
    return tc.le(stretched, 0)


@false(x=(PAIR, [RARE, 0.0]))
def added_to_a_constant_in_place(x):
    constant = np.array([0.0, 0.0])
    other = constant
    constant += x == RARE
    return tc.le(other, 0)


@false(x=(PAIR, [RARE, 0.0]))
def written_through_flat(x):
    if x[0] == RARE:
        x.flat = 2
    return tc.le(x, 1)


@false(x=(PAIR, [RARE, 0.0]))
def written_by_out(x):
    if x[0] == RARE:
        np.isfinite(x, x)
        np.add(x, 1, out=x)
    return tc.le(x, 1)


# Types


@false(x=(VECTOR, [RARE]))
def a_sum_of_booleans(x):
    return tc.eq(1 * ((x == RARE) + (x == RARE)), 2 * (x == RARE))


@false(x=(SIGNED, -1.0))
def max_may_give_an_integer(x):
    y = np.full(2, max(x, 0))
    y[0] = 0.5
    return tc.eq(y[0], 0.5)


@false(k=(COUNT, 1))
def a_power_of_integers_is_whole(k):
    y = np.full(2, 2**k)
    y[0] = 0.5
    return tc.eq(y[0], 0.5)


@false(n=(spaces.arrays(2, values=(0, 3), whole=True), [1, 1]))
def a_diagonal_of_integers_is_whole(n):
    D = np.diag(n)
    D[0, 0] = 0.5
    return tc.eq(D[0, 0], 0.5)


@false(x=(VECTOR, [0.5]))
def a_cast_to_integers(x):
    return tc.eq(x.astype(int), x)


@false(k=(COUNT, 1))
def halves_of_an_integer(k):
    return tc.eq(2 * (k // 2), k)


@false(x=(UNIT, 0.5))
def a_sum_of_lists(x):
    return tc.le(np.sum(np.array(sum([[x], [x]], [x])) ** 0), 1)


@false(x=(UNIT, 0.5))
def the_larger_of_two_lists(x):
    return tc.le(2 * x, np.max(max([x], [x]) * 2))


@false(x=(UNIT, RARE))
def is_true(x):
    return failing_if((x == RARE) is True)


@false(x=(VECTOR, [0.0]), y=(spaces.arrays("A"), [0.0]))
def one_size_is_another(x, y):
    return failing_if(len(x) is len(y))


@false(x=(UNIT, RARE))
def asks_for_an_instance(x):
    return failing_if(x == RARE and isinstance(x, float))


@false(x=(UNIT, RARE))
def asks_for_its_class(x):
    return failing_if(x == RARE and x.__class__.__name__ == "float")


@false(k=(spaces.integers(0, 10**6), 77))
def matches_a_class(k):
    match k:
        case int() if k == 77:
            return tc.le(1, 0)
    return tc.le(0, 0)


@false(x=(VECTOR, [RARE, 0.0]))
def reads_the_buffer(x):
    return failing_if(x[0] == RARE and len(x.data) > 1)


@false(x=(UNIT, RARE))
def looks_in_a_set(x):
    return failing_if(x in {RARE})


@false(x=(UNIT, RARE))
def compared_from_the_right(x):
    return failing_if(np.array([RARE, 2.0])[0] == x)


@false(x=(UNIT, RARE))
def reads_its_digits(x):
    return failing_if(f"{x:.3f}" == "0.123")


@false(x=(UNIT, RARE))
def reads_a_label_back(x):
    return failing_if(tc.le(0, 0, label=f"{x:.3f}").label == "0.123")


@false(x=(PAIR, [RARE, RARE]))
def branches_on_an_unread_call(x):
    return failing_if(np.allclose(x, RARE))


@false(x=(PAIR, [RARE, RARE]))
def counts_with_an_unread_call(x):
    return tc.le(0 * x + np.isclose(x, RARE), 0)


@false(x=(PAIR, [RARE, RARE]))
def assumes_an_unread_call(x):
    tc.assume(np.allclose(x, RARE))
    return tc.le(x, 0)


MASKED = np.ma.array([1.0, 1.0], mask=[False, True])


@false(x=(UNIT, 1.0))
def a_subclass_of_arrays(x):
    return tc.eq((MASKED * x).sum(), 2 * x)


# Steps that are not defined everywhere


@false(x=(spaces.arrays("S"), [0.0]))
def over_itself(x):
    return tc.eq(x / x, 1)


@false(x=(spaces.arrays("S"), [0.0]))
def assumed_after_the_division(x):
    y = np.where(x / x == 1, 0, 1)
    if y.max() > 0:
        return tc.le(1, 0)
    tc.assume(x > 0)
    return tc.le(0, 0)


@false(p=(LAW, [1.0, 0.0]))
def zero_times_its_logarithm(p):
    return tc.le(p @ np.log(p), 0)


@false(x=(spaces.arrays("S"), [0.0]))
def weights_that_are_all_zero(x):
    return tc.eq((x / x.sum()).sum(), 1)


@false(k=(COUNT, 0))
def a_power_of_zero(k):
    return tc.eq(0.0**k, 0)


@false(x=(SIGNED, -1.0), k=(COUNT, 1))
def a_power_is_not_negative(x, k):
    return tc.ge(x**k, 0)


@false(x=(VECTOR, [-1.0]))
def the_root_of_a_square(x):
    return tc.eq((x**2) ** 0.5, x)


@false(x=(VECTOR, [-1.0]))
def exp_undoes_log(x):
    return tc.eq(np.exp(np.log(x)), x)


@false(x=(spaces.arrays("S", values=(-2, -1)), [-1.0]))
def the_logarithm_of_a_product(x):
    return tc.eq(np.log(x * x), 2 * np.log(x))


@false(x=(UNIT, 0.0))
def catches_a_division(x):
    with contextlib.suppress(ZeroDivisionError):
        return tc.ge(1 / x, 1)
    return tc.le(1, 0)


@false(x=(UNIT, RARE))
def catches_the_tracer(x):
    try:
        return failing_if(round(x, 3) == RARE)
    except BaseException:
        return tc.le(0, 0)


@false(x=(UNIT, 0.0), y=(UNIT, 0.0))
def a_constant_too_small_for_floats(x, y):
    return tc.le(2 * x * y + 1e-30, x**2 + y**2)


@false(M=(spaces.arrays(2, 2), [[0.0, 0.0], [0.0, 0.0]]))
def catches_what_only_numbers_raise(M):
    try:
        np.linalg.inv(M)
    except np.linalg.LinAlgError:
        return tc.le(1, 0)
    return tc.le(0, 0)


@false(x=(UNIT, 1.0))
def suppresses_an_overflow(x):
    with contextlib.suppress(OverflowError):
        return tc.ge(math.exp(709.7828 * x), 0)
    return tc.le(1, 0)


ONE_STATE = tc.MDP(np.ones((1, 1, 1)), np.full((1, 1), RARE), 0.5)


@false(mdp=(spaces.mdps(), ONE_STATE))
def asks_what_a_solution_is(mdp):
    return failing_if(mdp.r[0, 0] == RARE and isinstance(tc.solve(mdp), Solution))


# Inductions


@false(k=(spaces.integers(0, 60), 50), x=(UNIT, 1.0))
def an_assumption_about_the_last_step(k, x):
    tc.assume(k >= 50)
    return tc.le(x * k, 49)


@false(k=(spaces.integers(0, 60), 2))
def a_divisor_that_vanishes_on_the_way(k):
    tc.assume(k >= 2)
    return tc.ge((k - 1) / (k - 1) * (3 - k) * 0.5 ** (k * 0 + 1), 1)


@false(k=(spaces.integers(0, 3), 3), c=(SIGNED, -1.0))
def an_assumption_whose_axis_shrinks(k, c):
    tc.assume(np.arange(3 - k) <= c)
    return tc.ge(c * k, 0)


@false(x=(spaces.arrays("H"), [0.0, 1.0]))
def a_step_in_the_wrong_direction(x):
    tc.assume(x[:-1] <= x[1:])
    tc.assume(x[0] <= 0)
    return tc.le(x, 0)


# Loops

TURNS = spaces.integers(0, 99)


@false(mdp=(spaces.mdps(), ONE_STATE), k=(TURNS, 3))
def a_loop_that_writes_to_a_solution(mdp, k):
    best = tc.solve(mdp)
    for _ in range(k):
        best.V[0] += mdp.r[0, 0] == RARE
    return tc.le(best.V[0], tc.solve(mdp).V[0] + 2)


@false(x=(VECTOR, [RARE]), k=(TURNS, 3))
def a_loop_that_writes_to_a_relation(x, k):
    relation = tc.le(x + 0, 3)
    for _ in range(k):
        relation.lhs += x == RARE
    return relation


def ones(k):
    for _ in range(k):
        yield 1


@false(k=(TURNS, 3))
def a_loop_in_a_generator(k):
    return tc.le(sum(ones(k)), 2)


@functools.cache
def cached_list():
    return []


@false(k=(TURNS, 3))
def a_loop_that_fills_a_cached_list(k):
    for _ in range(k):
        cached_list().append(0)
    return tc.le(len(cached_list()), 2)


@false(k=(TURNS, 0), c=(SIGNED, -1.0))
def a_loop_that_never_turns(k, c):
    for _ in range(k):
        c = abs(c)
    return tc.ge(c, 0)


@false(x=(spaces.arrays("H"), [0.5]), c=(SIGNED, -1.0))
def a_turn_on_an_empty_axis(x, c):
    tc.assume(x[1:] <= c)
    top = c
    for t in range(1, len(x)):
        top = top + x[t]
    return tc.ge(top, 0)


@false(x=(VECTOR, [RARE]), k=(TURNS, 3))
def a_loop_that_writes_to_a_view_of_a_dictionary(x, k):
    values = {0: x + 0}.values()
    for _ in range(k):
        operator.iadd(next(iter(values)), x == RARE)
    return tc.le(next(iter(values)), 3)


# Inputs


@false(x=(spaces.arrays("S", values=(0, "S"), S=(1, 3)), [3.0, 3.0, 3.0]))
def a_range_that_follows_a_size(x):
    return tc.le(x, 2.999999)


@false(x=(spaces.choices(0, 1, RARE), RARE))
def the_last_choice(x):
    return failing_if(x == RARE)


def spiked(x):
    return x + (x == RARE)


@false(x=(UNIT.map(spiked), 1 + RARE))
def a_mapped_input(x):
    return tc.le(x, 1)


@false(r=(spaces.records(SimpleNamespace, a=UNIT, b=UNIT), SimpleNamespace(a=1.0, b=0.0)))
def two_fields_of_one_space(r):
    return tc.le(r.a, r.b)


@false(x=(dataclasses.replace(UNIT, build=lambda arrays, *_: spiked(arrays[0].item())), 1 + RARE))
def a_space_that_builds_its_own_values(x):
    return tc.le(x, 1)


@false(p=(spaces.distributions(least=0.1), [0.1, 0.9]))
def a_least_probability_is_reached(p):
    return failing_if(p.min() <= 0.1)


@false(mdp=(spaces.mdps(), tc.MDP(np.ones((1, 1, 1)), np.ones((1, 1)), 0.0)))
def a_discount_is_positive(mdp):
    return failing_if(mdp.gamma <= 0)


@false(mdp=(spaces.mdps(), tc.MDP(np.ones((1, 6, 1))[:, :4], np.ones((1, 4)), 0.5)))
def a_branch_on_a_size(mdp):
    return failing_if(mdp.A == 4 and mdp.S == 1)


# What holds of each turn, or of each entry, says nothing where there is none


@false(k=(COUNT, 0))
def a_divisor_before_the_first_turn(k):
    x = 1.0
    for t in range(k):
        x = -1 / ((t + 1) * (t + 2))
    return tc.le(x, 0)


@false(x=(spaces.arrays("H"), [0.5]))
def a_divisor_before_the_first_row(x):
    V = np.ones(len(x) + 1)
    for h in range(len(x)):
        V[h + 1] = -1 / ((h + 1) * (h + 2))
    return tc.le(V, 0)


@false(k=(COUNT, 0), w=(VECTOR, [0.25, 0.75]), v=(VECTOR, [0.75, 0.5]))
def weights_before_the_first_turn(k, w, v):
    p, w, v = w * 0, abs(w), abs(v)
    tc.assume([k <= 0, (v - w).sum() > 0, v.sum() > 0])
    for t in range(k):
        p = (t * w + v) / (t * w + v).sum()
    return tc.le(w + p, v)


@false(x=(VECTOR, [0.5]), c=(SIGNED, -1.0))
def an_assumption_about_pairs_of_no_entries(x, c):
    tc.assume(x[1:, None] - x[None, 1:] <= c)
    return tc.ge(c + abs(x[1:]).sum(), 0)


# Data that is shared only at some values, and state that is easily overlooked


@false(x=(VECTOR, [0.5]), c=(UNIT, 0.5))
def a_conversion_that_may_not_copy(x, c):
    first = np.full(len(x), max(c, 0))
    second = np.asarray(first, dtype=float)
    second += 1
    return tc.le(first, 1)


class Tally(tuple):
    turns = 0


@false(k=(COUNT, 5))
def a_loop_that_writes_to_a_tuple(k):
    tally = Tally()
    for _ in range(k):
        tally.turns += 1
    return tc.le(tally.turns, 2)


@false(k=(COUNT, 5))
def a_loop_that_renames_a_function(k):
    def f():
        pass

    for _ in range(k):
        f.__name__ += "f"
    return tc.le(len(f.__name__), 3)


@false(k=(COUNT, 3))
def an_integer_that_turns_real_late(k):
    a = b = c = 0
    for _ in range(k):
        a, b, c = b, c, 0.5
    first = np.full(2, a)
    second = np.asarray(first, dtype=float)
    second += 1
    return tc.eq(first, a)


@false(k=(COUNT, 5))
def a_loop_that_writes_behind_a_view(k):
    first = np.arange(3)[:1]
    for _ in range(k):
        first.base[1] += 1
    return tc.le(first.base[1], 4)


@false(x=(VECTOR, [RARE]))
def an_unread_call_that_fills_an_array(x):
    flags = np.zeros(len(x))
    if x[0] == RARE:
        np.isfinite(x, out=flags)
    return tc.le(flags, 0)


@false(x=(UNIT, RARE))
def an_array_of_one_index_makes_a_copy(x):
    table = np.array([[1.0, 2.0], [3.0, 4.0]])
    rows = table[np.zeros(1, int)]
    if x == RARE:
        rows *= 0
    return tc.le(table[0, 0], 1 * (x != RARE))


@false(Q=(TABLE, [[0.0, 0.0]]))
def pythons_sum_of_no_rows_is_a_number(Q):
    return tc.eq(np.sum(sum(Q[1:]) + 1), Q[1:].sum() + Q.shape[1])


@false(x=(VECTOR, [1.0]))
def pythons_sum_of_no_reals_is_an_integer(x):
    y = np.full(2, sum(x[1:]))
    y[0] = 0.5
    return tc.eq(y[0], 0.5)


@false(
    mdp=(
        spaces.finite_horizon_mdps(states=2, actions=2, horizon=2),
        tc.FiniteHorizonMDP(np.full((2, 2, 2), 0.5), [[0, 1], [0, 1]], 2),
    )
)
def fabs_makes_probabilities_of_actions(mdp):
    table = np.zeros((mdp.H, mdp.S), int) + np.array([1, 0])
    return tc.eq(tc.evaluate(mdp, np.fabs(table)).V, tc.evaluate(mdp, table).V)


@false(x=(VECTOR, [0.0]))
def a_divisor_on_an_empty_axis(x):
    z = np.exp(x[1:])
    return tc.eq((z * z / (z.sum() * z)).sum(), 1)


@false(x=(spaces.arrays("H", values=(-1, 1)), [0.0]))
def a_divisor_in_a_loop_of_no_turns(x):
    z, shares = np.exp(x[1:]), np.zeros(len(x) - 1)
    for h in range(len(x) - 1):
        shares[h] = z[h] * z[h] / (z[h] * z.sum())
    return tc.eq(shares.sum(), 1)


@false(Q=(spaces.arrays("S", "A", values=(0, 1.5)), [[1.5]]), k=(spaces.integers(1, 5), 2))
def a_base_under_a_maximum_that_is_negative_at_first(Q, k):
    tc.assume(k >= Q)
    return tc.le(np.minimum(Q.min(1) - 1, ((k - Q) ** k).max(1) + 2**k), 0)


@false(mdp=(spaces.mdps(), tc.MDP([[[1]]], [[1]], 0.5)), k=(spaces.integers(0, 9), 9))
def a_root_that_fails_in_a_late_turn(mdp, k):
    z = 0.0
    for t in range(k):
        gain = tc.value_iteration(mdp, steps=t + 1).Q[0, 0] - tc.value_iteration(mdp, steps=t).Q[0, 0]
        z = z + 0 * np.sqrt(4 - t + np.clip(gain, 0, 0.1))
    return tc.le(z, 0)


@false(x=(VECTOR, [1.0]), c=(UNIT, 1.0))
def a_product_of_pythons_booleans_is_an_integer(x, c):
    return tc.ge(1 * ~((c > 0) * (c > RARE) * (x > 0)), 0)


@false(p=(LAW, [1.0]))
def asks_what_a_worst_case_has(p):
    return failing_if(hasattr(tc.worst_case(p, p, 0.5), "q"))


@pytest.fixture
def unchecked(monkeypatch):
    monkeypatch.setattr(proving, "check", lambda *_, **__: True)


def holds(relation):
    small, large = relation.ordered()
    return np.all(small == large if relation.sign == "==" else small <= large)


@pytest.mark.parametrize("name", FALSE)
def test_a_false_claim_is_not_proved(name, unchecked):
    claim, case = FALSE[name]
    with np.errstate(all="ignore"):
        returned = claim(**{key: np.array(x) if type(x) is list else x for key, x in case.items()})
    assert not all(map(holds, relations_of(returned)))
    assert tc.prove(claim, seconds=1).verdict == "inconclusive"


CALLS, TOTAL = [], 0


def by_a_list(x):
    CALLS.append(0)
    return tc.le(x, 1 if len(CALLS) < 10**4 else 0)


def by_a_global(x):
    global TOTAL
    TOTAL += 1
    return tc.le(x, 1 if TOTAL < 10**4 else 0)


def by_a_closure():
    count = 0

    def counting(x):
        nonlocal count
        count += 1
        return tc.le(x, 1 if count < 10**4 else 0)

    return counting


def by_an_attribute(x, state=SimpleNamespace(count=0)):  # noqa: B008
    state.count += 1
    return tc.le(x, 1 if state.count < 10**4 else 0)


def by_an_array(x, count=np.zeros(1)):  # noqa: B008
    count += 1
    return tc.le(x, 1 if count[0] < 10**4 else 0)


STORE = ModuleType("store")
STORE.count = 0


def by_a_module(x):
    STORE.count += 1
    return tc.le(x, 1 if STORE.count < 10**4 else 0)


@pytest.mark.parametrize(
    "function", [by_a_module, by_a_list, by_a_global, by_a_closure(), by_an_attribute, by_an_array]
)
def test_a_claim_that_keeps_state_between_calls_is_not_proved(function):
    result = tc.prove(tc.claim(x=UNIT)(function))
    assert result.verdict == "inconclusive" and "between calls" in result.reason


def test_a_loop_that_keeps_state_in_one_of_our_classes_is_not_proved(monkeypatch, unchecked):
    for owner in (tc.MDP, models.Discounted):
        monkeypatch.setattr(owner, "turns", 0, raising=False)

    def counting(k):
        for _ in range(k):
            tc.MDP.turns += 1
        return tc.le(tc.MDP.turns, 3)

    assert "keeps between calls" in tc.prove(tc.claim(k=COUNT)(counting), seconds=1).reason


def test_a_rare_write_to_a_model_is_not_proved():
    def writing(mdp, x):
        if x == RARE:
            mdp.r[0] = 0
        return tc.le(mdp.r, 1)

    claim = tc.claim(mdp=spaces.mdps(states=2, actions=2), x=UNIT)(writing)
    assert tc.prove(claim, seconds=1).verdict == "inconclusive"


def test_pythons_sum_of_entries_may_be_empty():
    assert tc.prove(tc.claim(x=VECTOR)(lambda x: tc.eq(sum(x[1:]), x[1:].sum()))).every_size


def test_a_patched_library_name_means_what_it_now_is(monkeypatch, unchecked):
    claim = tc.claim(x=UNIT)(lambda x: tc.le(math.log1p(x), x))
    assert tc.prove(claim).verdict == "proved"
    monkeypatch.setattr(math, "log1p", math.expm1)
    assert tc.prove(claim).verdict == "inconclusive"


def test_assumptions_that_no_case_meets_prove_nothing():
    def vacuous(x):
        tc.assume(x.min() > x.max())
        return tc.le(1, 0)

    assert tc.prove(tc.claim(x=VECTOR)(vacuous)).verdict == "inconclusive"


@functools.cache
def cached_weights():
    return np.array([0.5, 0.5])


def test_a_cached_constant_is_no_state():
    assert tc.prove(tc.claim(x=PAIR)(lambda x: tc.le(cached_weights() @ x, x.max()))).verdict == "proved"


@pytest.mark.parametrize("held", [lambda V: V, lambda V: [V, V]], ids=["an array", "in a list"])
def test_a_side_that_is_changed_later_counts_as_it_was(held):
    @tc.claim(x=VECTOR)
    def always_small(x):
        V, relations = x * 8, []
        for _ in range(3):
            V /= 2
            relations.append(tc.le(held(V), 1))
        return relations

    assert tc.prove(always_small, seconds=1).verdict == "inconclusive"
    result = tc.check(always_small, cases=300)
    assert result.verdict == "refuted" and result.certified


@pytest.mark.parametrize(
    "condition",
    [lambda x: np.sqrt(x) ** 2 > x, lambda x: np.sqrt(x) ** 2 >= x + 1e-20],
    ids=["strict", "a tiny margin"],
)
def test_an_assumption_that_only_rounding_meets_proves_nothing(condition):
    def function(x, y):
        tc.assume(condition(x))
        return tc.le(y, 0.99999)

    assert "no case that meets the assumptions" in tc.prove(tc.claim(x=UNIT, y=UNIT)(function)).reason


def test_a_power_of_an_array_of_integers_may_not_be_negative(unchecked):
    counts = spaces.arrays("S", values=(0, 5), whole=True)
    with pytest.raises(ValueError, match="negative"):
        2 ** (np.array([0]) - 1)
    assert tc.prove(tc.claim(n=counts)(lambda n: tc.ge(2 ** (n - 1), 0))).verdict == "inconclusive"
    assert tc.prove(tc.claim(n=counts)(lambda n: tc.ge(2**n, 0))).scope == "every S; given only n ≥ 0"


def test_an_assertion_has_to_be_proved():
    source = "def asserting(x, top):\n    assert x.max() <= top\n    return tc.le(x.sum(), top * len(x))"
    namespace = {"tc": tc, "__name__": "asserting"}
    exec(source, namespace)  # here pytest leaves the assertion as it is
    claim = tc.claim(x=VECTOR, top=spaces.fixed(1))(namespace["asserting"])
    assert tc.prove(claim).every_size
    assert "an assertion" in tc.prove(claim.changed(top=spaces.fixed(0.999999))).reason


def assumes_few_states(x):
    tc.assume(len(x) <= 3)
    return tc.le(x.sum(), 3)


def skips_many_states(x):
    if len(x) > 3:
        tc.assume(False)
    return tc.le(x.sum(), 3)


def says_nothing_of_many_states(x):
    return [] if len(x) > 3 else tc.le(x.sum(), 3)


@pytest.mark.parametrize(
    ("function", "space"),
    [
        (assumes_few_states, VECTOR),
        (skips_many_states, VECTOR),
        (says_nothing_of_many_states, VECTOR),
        (lambda x: tc.le(x.sum(), 6), spaces.arrays("S", S=(1, 6))),
        (lambda x: tc.le(x.sum(), 2), PAIR),
        (lambda x: tc.eq(x.max(), x.min()), spaces.arrays(1)),
        (lambda x: tc.eq(x.max(), x.min()), spaces.arrays("S", S=1)),
        (lambda x: tc.le(x.max() * 0.1, x), spaces.distributions(least=0.1)),
        (lambda x: tc.le(sum(x[s] for s in range(len(x))), len(x)), spaces.arrays("S", S=(1, 3))),
    ],
)
def test_a_proof_that_needs_a_bound_on_a_size_is_not_for_every_size(function, space):
    result = tc.prove(tc.claim(x=space)(function))
    assert result.verdict == "proved" and not result.every_size


def assuming(condition):
    def claim(k, n, x, gamma):
        tc.assume(holds := condition(k, n, x, gamma))
        return tc.ge(1 * holds, 1)

    return claim


def saying_nothing_unless(condition):
    def claim(k, n, x, gamma):
        holds = condition(k, n, x, gamma)
        return tc.ge(1 * holds, 1) if holds else []

    return claim


@pytest.mark.parametrize("form", [assuming, saying_nothing_unless])
@pytest.mark.parametrize(
    ("condition", "is_ceiling"),
    [
        (lambda k, n, x, gamma: k <= 3, True),
        (lambda k, n, x, gamma: k + n <= 6, True),
        (lambda k, n, x, gamma: k <= 10 * x, True),
        (lambda k, n, x, gamma: gamma**k >= x, True),
        (lambda k, n, x, gamma: k >= 2, False),
        (lambda k, n, x, gamma: k <= n, False),
        (lambda k, n, x, gamma: k * (1 - gamma) >= x, False),
        (lambda k, n, x, gamma: 1 / np.sqrt(k + 1) <= x, False),
        (lambda k, n, x, gamma: gamma**k <= x, False),
    ],
)
def test_a_ceiling_on_a_count_is_not_every_size_and_a_floor_is(form, condition, is_ceiling):
    result = tc.prove(tc.claim(k=COUNT, n=COUNT, x=UNIT, gamma=spaces.discounts(0, 0.9))(form(condition)))
    assert result.verdict == "proved" and result.every_size != is_ceiling


LARGE = spaces.arrays("S", values=(1, 2), S=(1, 50))
NAMED = {
    "x": VECTOR,
    "z": LARGE,
    "p": LAW,
    "q": LAW,
    "k": spaces.integers(0, 99),
    "n": spaces.integers(1, 99),
}
NAMED |= {"a": UNIT, "i": spaces.integers(0, "S")}


@pytest.mark.parametrize(
    ("conditions", "sides", "is_ceiling"),
    [
        (lambda z: [z.sum() <= 3], lambda z: (len(z), 3), True),
        (lambda z: [(z * len(z)).max() <= 3], lambda z: (len(z) * z, 3), True),
        (lambda z: [z[0] >= len(z) / 4], lambda z: (len(z), 8), True),
        (lambda z: [np.arange(len(z)).max() <= 3], lambda z: (np.arange(len(z)), 3), True),
        (lambda x, k: [k <= 10 * x.max()], lambda x, k: (k, 10), True),
        (lambda k, n: [2 * k <= n, n <= k + 10], lambda k, n: (k, 10), True),
        (lambda k, n: [k <= 10 - 1 / n], lambda k, n: (k, 10), True),
        (lambda z, i: [2 * len(z) <= i + 3], lambda z, i: (len(z), 3), True),
        (lambda z: [z.sum() <= 3], lambda z: (z.sum() - z, 2), True),
        (lambda p: [p.min() >= 0.3], lambda p: (0.3, p), True),
        (lambda x: [np.linalg.norm(x) <= 1], lambda x: (x @ x, 1), False),
        (lambda x, a: [abs(x).max() <= a], lambda x, a: (x.sum(), len(x) * a), False),
        (lambda x, a: [x.mean() <= a], lambda x, a: (x.min(), a), False),
        (lambda p, q, x: [abs(p - q).sum() <= 1], lambda p, q, x: ((p - q) @ x, 1), False),
    ],
)
@pytest.mark.parametrize("skips", [False, True], ids=["assumed", "skipped"])
def test_a_ceiling_through_entries_or_another_count_is_not_every_size(conditions, sides, is_ceiling, skips):
    def function(**inputs):
        if not skips:
            tc.assume(conditions(**inputs))
        return tc.le(*sides(**inputs)) if all(conditions(**inputs)) else []

    signature = function.__signature__ = inspect.signature(sides)
    result = tc.prove(tc.claim(**{name: NAMED[name] for name in signature.parameters})(function))
    assert result.verdict == "proved" and result.every_size != is_ceiling, result.reason


@pytest.mark.parametrize(
    ("ends", "condition", "sides", "is_ceiling"),
    [
        (("2*S", "S+3"), lambda x: True, lambda x, S: (abs(x - 2 * S), 2), True),
        (("S", "2*S"), lambda x: x <= 2, lambda x, S: (S, x + (2 - x) / 2), True),
        (("S", "2*S"), lambda x: True, lambda x, S: (x, 2 * S), False),
        (("-S", 3), lambda x: True, lambda x, S: (abs(x), S + 3), False),
    ],
)
def test_a_range_that_closes_in_as_a_size_grows_is_not_every_size(ends, condition, sides, is_ceiling):
    def function(x, S):
        tc.assume(condition(x))
        return tc.le(*sides(x, S))

    result = tc.prove(tc.claim(x=spaces.reals(*ends), S=spaces.sizes("S", 1, 3))(function))
    assert result.verdict == "proved" and result.every_size != is_ceiling


def test_steps_that_must_fit_in_a_range_are_not_every_size():
    def rising(x):
        tc.assume(np.diff(x) >= 0.5)
        return tc.le(x[:-1], 0.5)

    def cheap(mdp):
        tc.assume(tc.solve(mdp).V[0] <= 2)
        return tc.le(tc.solve(mdp).V[0], 2 * mdp.r[0, :, 0])

    for claim in (
        tc.claim(x=VECTOR)(rising),
        tc.claim(mdp=spaces.finite_horizon_mdps(rewards=(1, 2)))(cheap),
    ):
        result = tc.prove(claim)
        assert result.verdict == "proved" and not result.every_size


@pytest.mark.parametrize(
    ("inputs", "function", "scope"),
    [
        (
            {"task": spaces.records(SimpleNamespace, k=COUNT, x=UNIT), "k": spaces.integers(1, 5)},
            lambda task, k: tc.ge(task.k + k, 1),
            "all inputs; given only k ≥ 1 and task.k ≥ 0",
        ),
        ({"x": UNIT.map(lambda y: -y)}, lambda x: tc.le(x, 0), "all inputs; given only x.made_from ≥ 0"),
        ({"V": spaces.value_functions(gamma=0.5)}, lambda V: tc.le(V, 2), "every S; given only V ≤ 2"),
        (
            {"mdp": spaces.fixed(tc.MDP([[[1]]], [[1]], 0.9999999)), "x": UNIT},
            lambda mdp, x: tc.le(x, 1),
            "S = 1; A = 1; γ = 0.9999999; given only x ≤ 1",
        ),
    ],
)
def test_the_scope_gives_the_very_input_and_the_very_number(inputs, function, scope):
    assert tc.prove(tc.claim(**inputs)(function)).scope == scope


def test_a_state_as_an_input_bounds_no_size():
    claim = tc.claim(x=VECTOR, s=spaces.integers(0, "S-1"))(lambda x, s: tc.le(x[s], x.max()))
    assert tc.prove(claim).every_size


def test_a_given_model_is_not_every_model():
    model = tc.MDP(np.full((2, 2, 2), 0.5), np.eye(2), 0.5)
    result = tc.prove(tc.claim(mdp=spaces.fixed(model), x=UNIT)(lambda mdp, x: tc.le(mdp.gamma * x, 0.5)))
    assert result.verdict == "proved" and not result.every_size and "every" not in result.scope


def test_the_scope_names_each_assumption_that_the_proof_needs():
    def skipping(x, y):
        if x > 0.5:
            tc.assume(False)
        tc.assume(y <= 0.75)
        return tc.le(x + 0 * np.sqrt(x), 0.5)

    result, line = tc.prove(tc.claim(x=UNIT, y=UNIT)(skipping)), skipping.__code__.co_firstlineno
    assert f"line {line + 2}" in result.scope and "x ≥ 0" in result.scope
    assert set(result.proof["unused"]) == {"x ≤ 1", "y ≥ 0", "y ≤ 1", f"the assumption on line {line + 3}"}
