"""False claims built to fool a tracer. Most hold on random cases, so no concrete check would notice.

Each comes with a case at which it fails, and is given to the prover with that check switched off.
"""

import contextlib
import dataclasses
import functools
import math
import operator
from types import SimpleNamespace

import numpy as np
import pytest

import theorycheck as tc
from theorycheck import spaces
from theorycheck.algorithms.planning import Solution
from theorycheck.engine import proving
from theorycheck.engine.relations import relations_of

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


@false(x=(UNIT, RARE))
def asks_which_relation(x, relation=tc.le):
    return failing_if(x == RARE and relation == tc.le)


@false(x=(UNIT, RARE))
def asks_which_backup(x, backup=tc.bellman):
    return failing_if(x == RARE and backup in (tc.soft_bellman, tc.bellman))


@false(x=(UNIT, RARE))
def looks_up_a_reduction(x, reduce=np.max):
    return failing_if(x == RARE and {np.max: True}.get(reduce))


@false(x=(UNIT, RARE))
def asks_which_method(x):
    reduce = np.maximum.reduce
    return failing_if(x == RARE and reduce == np.maximum.reduce)


@false(x=(UNIT, RARE))
def asks_which_library(x, library=np):
    return failing_if(x == RARE and library == np)


@false(x=(UNIT, RARE))
def asks_which_type(x, dtype=np.float64):
    return failing_if(x == RARE and dtype != np.float32)


@false(x=(UNIT, RARE))
def asks_for_a_functions_name(x, reduce=np.max):
    return failing_if(x == RARE and reduce.__name__ == "max")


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


@false(x=(VECTOR, [RARE, RARE]))
def pythons_sum_from_false_is_logic(x):
    return tc.eq(1 * sum(x == RARE, False), (x == RARE).sum())


@false(c=(UNIT, RARE))
def zeros_of_no_type_are_reals(c):
    first = np.zeros(2, None)
    second = np.asarray(first, float)
    second += c == RARE
    return tc.le(first, 0)


@false(x=(spaces.arrays("S", S=(1, 200)), [1.0] * 128))
def a_power_of_booleans_has_eight_bits(x):
    ones = np.square(x > 0)
    return tc.ge(ones @ ones, 0)


@false(x=(spaces.arrays(1), [RARE]))
def a_conversion_of_one_entry_that_does_not_copy(x):
    y = np.float64(x) if x[0] == RARE else x[0]
    y += 1
    return tc.le(x, 1)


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


def test_pythons_sum_of_entries_may_be_empty():
    assert tc.prove(tc.claim(x=VECTOR)(lambda x: tc.eq(sum(x[1:]), x[1:].sum()))).every_size
