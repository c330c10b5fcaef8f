"""Axes and ranges that follow the shared sizes."""

import numpy as np
import pytest

import theorycheck as tc
from theorycheck import spaces
from theorycheck.engine.cases import decode, encode
from theorycheck.engine.climbs import climb
from theorycheck.engine.starts import generate
from theorycheck.spaces.domain import Domain
from theorycheck.spaces.families import uniform

DOMAIN = Domain(
    {
        "mdp": spaces.finite_horizon_mdps(states=(1, 3), actions=(1, 2), stationary=True),
        "leaky": spaces.simplices("S", "S + 1"),
        "twice": spaces.arrays("2*S"),
        "pairs": spaces.simplices("S*A", least=0.01),
        "gaps": spaces.arrays("H-1", values=("-H", "S*H")),
        "t": spaces.integers(0, "H"),
        "x": spaces.reals(0, "H"),
        "V": spaces.value_functions(values=(0, "H")),
        "s": spaces.integers(0, "S-1"),
    }
)


def assert_in_range(case):
    S, A, H = case["mdp"].S, case["mdp"].A, case["mdp"].H
    shapes = [case[name].shape for name in ("leaky", "twice", "pairs", "gaps")]
    assert shapes == [(S, S + 1), (2 * S,), (S * A,), (H - 1,)]
    assert (abs(case["leaky"].sum(1) - 1) < 1e-14).all() and (case["pairs"] >= 0.01).all()
    assert (case["gaps"] >= -H).all() and (case["gaps"] <= S * H).all() and (case["V"] <= H).all()
    assert case["t"] in range(H + 1) and 0 <= case["x"] <= H and case["s"] in range(S)


@pytest.mark.parametrize("grid", [0, 4])
def test_draws_moves_and_resizing_stay_in_range(grid):
    rng = np.random.default_rng(0)

    def wander(point):
        assert_in_range(point.inputs())
        return -1.0

    for point in [*generate(DOMAIN, 25, seed=0), uniform(DOMAIN, rng), DOMAIN.largest()]:
        climb(wander, point, rng, 100, grid=grid)
        for axis, kept in [
            ("S", [0]),
            ("S", [0, 0, 0]),
            ("A", [0, 0]),
            ("H", [1, 0]),
            ("H", [0, 1, 1, 0, 1]),
        ]:
            for heir in (None, 0):
                wander(point.resized(axis, kept, heir))


def test_exact_cases_lie_in_range_and_survive_storage():
    for point in generate(DOMAIN, 20, seed=1):
        nearest, case = point.exact()
        assert_in_range(case)
        again = DOMAIN.point(decode(encode(case)))
        assert again.layout is point.layout
        np.testing.assert_allclose(again.x, nearest.x, rtol=1e-11, atol=1e-15)


def test_dropping_a_state_drops_its_entries_and_keeps_an_index_on_its_state():
    domain = Domain(
        {
            "more": spaces.arrays("S+1", values=(0, 9)),
            "pairs": spaces.arrays("S*A", values=(0, 9), A=2),
            "twice": spaces.arrays("2*S", values=(0, 9)),
            "s": spaces.integers(0, "S-1"),
        }
    )
    point = domain.point({"more": range(4), "pairs": range(6), "twice": range(6), "s": 1})
    case = {name: np.asarray(x).tolist() for name, x in point.resized("S", [1, 2]).inputs().items()}
    assert case == {"more": [1, 2, 3], "pairs": [2, 3, 4, 5], "twice": [1, 2, 4, 5], "s": 0}


def test_every_case_is_counted_and_enumerated_once():
    domain = Domain(
        {
            "H": spaces.sizes("H", 2, 5),
            "S": spaces.sizes("S", 1, 2),
            "t": spaces.integers(1, "H-1"),
            "k": spaces.integers("H", "2*H"),
        }
    )
    wanted = [
        (H, S, t, k) for H in range(2, 6) for S in (1, 2) for t in range(1, H) for k in range(H, 2 * H + 1)
    ]
    found = [tuple(point.inputs().values()) for point in domain.everything(np.random.default_rng(0))]
    assert sorted(found) == wanted and domain.count() == len(wanted)


def test_a_bound_is_reached_and_never_passed():
    def before_the_end(H, t, slack=0):
        return tc.le(t + slack, H)

    steps = tc.claim(H=spaces.sizes("H", 1, 6), t=spaces.integers(0, "H"), exhaustive=True)(before_the_end)
    proved = tc.check(steps)
    assert proved.verdict == "proved" and "all 27 cases" in proved.scope and "from 0 to H" in proved.scope
    reals = tc.claim(H=spaces.sizes("H", 3, 6), t=spaces.reals(0, "H"))(before_the_end)
    assert tc.check(reals, cases=500).tightness == 1
    broken = tc.check(reals.changed(slack=1e-9), cases=500)
    assert broken.certified and broken.counterexample == {"H": 3, "t": 3}
    assert "outside" in tc.replay(reals, {"H": 3, "t": 3.5}).reason


def test_a_size_that_no_axis_shows_is_the_least_that_fits():
    domain = Domain({"p": spaces.simplices("S+1"), "t": spaces.integers(0, "H-1")})
    assert domain.point({"p": [0.5, 0.25, 0.25], "t": 3}).layout.sizes == {"S": 2, "H": 4}
    with pytest.raises(tc.InputError, match="t is outside"):
        domain.point({"p": [1, 0], "t": 5})
    with pytest.raises(tc.InputError, match="p must have shape"):
        domain.point({"p": [1], "t": 0})


def test_a_size_with_no_given_range_starts_where_nothing_is_empty():
    assert str(Domain({"x": spaces.arrays("H-1")})) == "x: reals [H-1] from 0 to 1; H from 2 to 5"


@pytest.mark.parametrize(
    ("make", "message"),
    [
        *((lambda a=axis: spaces.arrays(a), "an axis is a name") for axis in ("S/2", "S+", "", "3", "S**2")),
        (lambda: spaces.arrays("H-S"), "not a size, as 'H-S' does"),
        (lambda: spaces.reals(0, "S*S-S"), "both adds and subtracts"),
        (lambda: spaces.reals(0, "1/(1-gamma)"), "is not a size"),
        (lambda: spaces.integers(0.5, "H"), "whole number"),
        (lambda: spaces.sizes("S+1", 1, 2), "the name of one size"),
        (lambda: Domain({"x": spaces.arrays("H-1", H=(1, 3))}), "the axis H-1 is empty at H = 1"),
        (lambda: Domain({"x": spaces.integers("S", "H")}), "the range from S to H is empty"),
        (lambda: Domain({"x": spaces.reals(0, "gamma")}), "only a shared size, which gamma is not"),
        (lambda: Domain({"H": spaces.fixed(3), "t": spaces.integers(0, "H")}), "which H is not"),
        (lambda: Domain({"H": spaces.integers(1, 3), "t": spaces.integers(0, "H")}), "which H is not"),
    ],
)
def test_bad_formulas_name_the_cause(make, message):
    with pytest.raises(tc.InputError, match=message):
        make()
