"""Each of the plain Hypothesis tests in properties/ fails on a broken variant of its claim."""

import functools
import runpy
from pathlib import Path

import pytest
from hypothesis import Phase, settings

import theorycheck as tc

FILE = Path(__file__).parents[1] / "properties" / "test_hypothesis.py"
BROKEN = {
    "test_the_bellman_operator_is_a_contraction": "γ² in place of γ",
    "test_ucb_vi_is_optimistic_when_its_bonus_covers_the_errors": "Q̂ = 0 at pairs never tried",
    "test_vi_lcb_is_pessimistic": "no penalty",
    "test_the_robust_dual_equals_the_primal_that_cvxpy_solves": "the radius measured in L1",
    "test_natural_policy_gradient_converges_like_one_over_t": "descent in place of ascent",
}


@pytest.fixture(scope="module")
def plain_tests():
    """Loaded with no shrinking, which would take most of the time."""
    with pytest.MonkeyPatch.context() as patch:
        quick = functools.partial(settings, phases=[Phase.generate], report_multiple_bugs=False)
        patch.setattr("hypothesis.settings", quick)
        return {name: test for name, test in runpy.run_path(str(FILE)).items() if name.startswith("test_")}


def test_none_is_left_out(plain_tests):
    assert plain_tests.keys() == BROKEN.keys()


@pytest.mark.parametrize("name", BROKEN)
def test_it_fails_on_a_broken_variant(name, plain_tests, monkeypatch):
    real = tc.catalogue

    def broken(id):
        [claim] = real(id)
        [variant] = [variant for variant in claim.variants if variant.name == BROKEN[name]]
        return [claim.changed(**variant.changes)]

    monkeypatch.setattr(tc, "catalogue", broken)
    with pytest.raises(AssertionError):
        plain_tests[name]()
