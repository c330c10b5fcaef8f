"""A claim's Python values mean in a replay what they mean in floats, or else the replay stops.

Each function is true at ``most=1`` and false at ``most=0.75``, as can be read off its last lines.
"""

import collections
import itertools
import math
from fractions import Fraction

import numpy as np
import pytest

import theorycheck as tc
from theorycheck import spaces
from theorycheck.engine import certify
from theorycheck.engine.probe import Probe

pytestmark = pytest.mark.filterwarnings("ignore:the matrix subclass")

PAIR = spaces.arrays(2)
MASKED = np.ma.array([0.5, 0.5, 100], mask=[0, 0, 1])
MASKED_COUNTS = np.ma.array([1, 0, 100], mask=[0, 0, 1])
NILPOTENT = np.array([[0.0, 1.0], [0.0, 0.0]]).view(np.matrix)
Pair = collections.namedtuple("Pair", ["first", "second"])


def masked(x, most):
    return tc.le(x * MASKED.sum(), most)


def masked_counts(x, most):
    return tc.le(x * MASKED_COUNTS.sum(), most)


def matrix_product(x, most):
    return tc.le(x + (NILPOTENT * NILPOTENT).sum(), most)


def a_list_against_its_maximum(x, most):
    return tc.le(x + np.all(list(x) != x.max()), most)


def a_range_against_an_index(x, most):
    return tc.le(x + 1 - np.sum(range(2) == x.argmax()), most)


def a_list_against_a_distance(x, most):
    return tc.le(x + 1 - np.sum([0, 1] == abs(-x.argmax())), most)  # noqa: SIM300


def an_array_of_a_generator(x, most):
    tc.assume(np.array(entry <= 0.5 for entry in x).all())
    return tc.le(2 * x, most)


def rounded_in_place(x, most):
    y = 0.5 * x
    y.round(out=y)
    return tc.le(x + y, most)


def a_diagonal_of_integers_that_is_cleared(x, most):
    counts = np.ones((2, 2), dtype=int)
    np.einsum("ii->i", counts)[:] = 0
    return tc.le(x + np.trace(counts), most)


def a_comparison_by_identity(x, most):
    tc.assume((2 * float(x[0]) > 1) is not True)
    return tc.le(2 * x[0], most)


def all_of_a_generator(x, most):
    tc.assume(np.all(entry <= 0.5 for entry in x))
    return tc.le(2 * x, most)


def a_narrow_conversion(x, most):
    y = np.asarray(x, dtype=np.float32)
    y += 1
    return tc.le(x, most)


def a_narrow_cast(x, most):
    y = np.float32(x)
    y += 1
    return tc.le(x, most)


def a_copy_without_nans(x, most):
    y = np.nan_to_num(x)
    y += 1
    return tc.le(x, most)


def a_running_count(x, most):
    *_, count = itertools.accumulate(entry >= 0 for entry in x.tolist())
    return tc.le(x + 2 - count, most)


def reals_filled_with_an_integer(x, most):
    V = np.ones(2)
    V.fill(0)
    W = np.array(list(V))
    W[0] = 1 - x[0]
    return tc.le(1 - W[0] + x[0], 2 * x[0] * most)


def a_view_after_an_integer_diagonal(x, most):
    M = np.full((2, 2), 2.0)
    np.fill_diagonal(M, 0)
    np.ravel(M)[1] = x[0]
    return tc.le(M[0, 1], most)


def an_alias_after_a_flat_write(x, most):
    M = 2 * np.outer(x, x)
    M.flat[::3] = 0
    alias = np.asarray(M)
    alias /= 2
    return tc.le(M, most)


def an_assumption_under_a_bare_except(x, most):
    try:
        tc.assume(x[0] >= 0.5)
        y = 0.5 / x[0]
    except:  # noqa: E722
        y = 10
    return tc.le(y, most)


def a_named_tuple_that_changes_later(x, most):
    relation = tc.le(Pair(x, x), most)
    x += 1
    return relation


def a_deque_that_changes_later(x, most):
    relation = tc.le(collections.deque([x, x]), most)
    x += 1
    return relation


def a_fraction_in_an_assumption(x, most):
    tc.assume(tc.le(float(x[0]), Fraction(1, 3)))
    return tc.le(3 * x[0], most)


def a_threshold_beside_a_condition(x, most):
    tc.assume(abs(x[0] - x[1]) < 1e-9 and x[0] > 0.1)
    return tc.le(x, most * x[::-1])


def a_threshold_in_a_list(x, most):
    tc.assume([abs(x[0] - x[1]) < 1e-9, x[0] > 0.1])
    return tc.le(x, most * x[::-1])


def a_threshold_on_a_norm(x, most):
    tc.assume(np.linalg.norm(x - x[::-1], np.inf) < 1e-9)
    return tc.le(x, most * x[::-1])


REFUSED = [
    masked,
    masked_counts,
    matrix_product,
    a_list_against_its_maximum,
    a_range_against_an_index,
    a_comparison_by_identity,
    a_list_against_a_distance,
    all_of_a_generator,
    an_array_of_a_generator,
    a_narrow_conversion,
    a_narrow_cast,
    a_running_count,
]
REPLAYED = [
    a_copy_without_nans,
    rounded_in_place,
    a_diagonal_of_integers_that_is_cleared,
    reals_filled_with_an_integer,
    a_view_after_an_integer_diagonal,
    an_alias_after_a_flat_write,
    an_assumption_under_a_bare_except,
    a_named_tuple_that_changes_later,
    a_deque_that_changes_later,
    a_fraction_in_an_assumption,
    a_threshold_beside_a_condition,
    a_threshold_in_a_list,
    a_threshold_on_a_norm,
]


def checked(function, most):
    return tc.check(tc.claim(x=PAIR, most=spaces.fixed(most))(function), cases=600)


@pytest.mark.parametrize("function", REFUSED + REPLAYED)
def test_a_true_claim_is_not_refuted(function):
    fails_in_floats = function in (all_of_a_generator, an_array_of_a_generator)  # a generator is always true
    assert checked(function, 1).verdict == ("suspect" if fails_in_floats else "held")


@pytest.mark.parametrize("function", REFUSED + REPLAYED)
def test_its_false_twin_still_fails(function):
    result = checked(function, 0.75)
    assert result.certified if function in REPLAYED else result.verdict in ("suspect", "refuted")


def test_a_relation_that_a_generator_returns_is_not_passed_over():
    @tc.claim(x=spaces.reals(0, 1))
    def both(x):
        yield tc.le(x, 1)
        return tc.le(x, 0.5)

    assert tc.prove(both).verdict == "inconclusive"
    result = tc.check(both, cases=100)
    assert result.verdict == "error" and "both yields and returns" in result.reason


def test_a_masked_side_is_refused():
    @tc.claim(x=spaces.reals(0, 1))
    def hidden(x):
        def trials(rng, n):
            return tc.le(np.ma.masked_greater(x * rng.random(n), 0.5), 0.5)

        return tc.whp(trials, delta=0.1, batched=True)

    result = tc.check(hidden, cases=100)
    assert result.verdict == "error" and "give a plain array" in result.reason


def test_a_case_that_misses_an_assumed_tuple_is_skipped_exactly():
    @tc.claim(n=spaces.integers(0, 9), exhaustive=True)
    def at_most_five(n):
        tc.assume(tc.le((n / 10, n), (0.5, 9)))
        return tc.le(n, 5)

    assert "Checked in all 10 cases" in tc.check(at_most_five).reason


def _through_a_second_name(x):
    total = np.array(x)
    same = total
    same += 1
    return tc.ge(total, x + 0.5)


def _counting_pythons_bools(x):
    return tc.ge(int(isinstance(float(x) < 2, bool)), 0.5 + x / 4)


def _counting_comparisons(x):
    tally = collections.Counter()
    for _ in range(3):
        tally.update({"below": float(x) < 2})
    return tc.ge(tally["below"], 2 + x / 2)


def _misread_on_half_the_range(x):
    total = np.array(x)
    same = total
    same += 1
    return tc.ge(total, 0.5)


def _relying_on_a_type(x):
    return tc.ge(x + (x.__class__.__name__ == "float"), 1)


@pytest.mark.parametrize(
    "function",
    [
        _through_a_second_name,
        _counting_pythons_bools,
        _counting_comparisons,
        _misread_on_half_the_range,
        _relying_on_a_type,
    ],
)
def test_a_wide_failure_that_floats_never_show_is_no_certificate(function):
    result = tc.check(tc.claim(x=spaces.reals(0, 1))(function), cases=300)
    assert not result.certified and result.verdict in ("held", "suspect")


def _a_second_name_in_a_false_claim(n):
    total = np.array(n / 10)
    same = total
    same += 1
    return tc.le(total, 1)


def _an_inverted_bool_in_a_false_claim(n):
    return tc.ge(n / 10 + ~(n / 10 > 2), 0)  # ~False is −1


def _an_inverted_bool_in_an_assumption(n):
    tc.assume(~(n / 10 > 0.45))  # always true, as neither −1 nor −2 is 0
    return tc.le(n, 4)


def _a_second_name_beside_a_tie(n):
    total = np.array(n / 10)
    same = total
    same += 1
    return tc.le(total + np.where(n / 10 == n * 0.1, 0, 0), 1)


def _an_inverted_bool_beside_a_tie(n):
    return tc.ge(n / 10 + ~(n / 10 > 2) + np.where(n / 10 == n * 0.1, 0, 0), 0)


def _asking_for_a_type(n):
    return tc.le(n / 10 + ((n / 10).__class__.__name__ == "float"), 1)


@pytest.mark.parametrize(
    "function",
    [
        _a_second_name_in_a_false_claim,
        _an_inverted_bool_in_a_false_claim,
        _an_inverted_bool_in_an_assumption,
        _a_second_name_beside_a_tie,
        _an_inverted_bool_beside_a_tie,
        _asking_for_a_type,
    ],
)
def test_a_failure_in_floats_that_rounding_cannot_explain_is_not_dismissed(function):
    assert tc.check(tc.claim(n=spaces.integers(1, 9), exhaustive=True)(function)).verdict == "suspect"


ONE = 49 * (1 / 49)


@pytest.mark.parametrize(
    "side",
    [
        lambda n: np.floor(n * (1 / 49) * 49),
        lambda n: int(n * ONE),
        lambda n: int(np.cbrt((3 * n) ** 3)) / 3,
        lambda n: int(math.log(10**n, 10)),
        lambda n: int(np.linalg.det(np.diag([n, 1]))),
        lambda n: (n + 1e20) - 1e20,
        lambda n: n * 1e-200 * 1e-200 * 1e200 * 1e200,
        lambda n: np.float32(n + 2**30) - np.float32(2**30),
        lambda n: np.array([n], dtype=np.uint8) * 100 // 100,
    ],
)
def test_a_wide_failure_that_rounding_explains_is_no_obstacle_to_a_proof(side):
    @tc.claim(n=spaces.integers(1, 9), exhaustive=True)
    def same(n):
        return tc.eq(side(n), n)

    assert tc.check(same).verdict == "proved"


def test_a_case_that_floats_assume_away_with_its_neighbours_is_no_certificate():
    @tc.claim(x=spaces.reals(0, 1))
    def shifted(x):
        total = np.array(x)
        same = total
        same += 1
        tc.assume(total < 1.5)
        return tc.le(x, 0.5)

    assert not tc.check(shifted, cases=300).certified


def test_a_tie_that_floats_miss_keeps_its_certificate():
    @tc.claim(x=spaces.reals(0, 1))
    def never_three_tenths(x):
        return tc.le(np.where(3 * x == 0.3, 1, 0), 0.5)  # 3 · 0.1 is not 0.3 in floats

    assert tc.replay(never_three_tenths, {"x": 0.1}).certified


def test_an_exact_number_in_floats_contradicts_no_replay():
    @tc.claim(x=spaces.reals(0, 1))
    def mixed(x):
        return tc.le(x + tc.exactly(abs)(x), 0)

    point = mixed.domain.point({"x": 0.3})
    assert certify._contradiction(Probe(mixed), point, certify.ExactRun("holds")) == 0
