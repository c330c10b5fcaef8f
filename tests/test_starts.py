"""The first cases depend on the seed alone, whatever else the program does."""

import importlib
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import theorycheck as tc
from theorycheck import spaces
from theorycheck.engine.starts import generate
from theorycheck.spaces.domain import Domain

DOMAINS = [
    Domain({"p": spaces.distributions(states=(2, 700))}),
    Domain({"n": spaces.sizes("H", 128, 128), "x": spaces.reals(0, 1)}),
    Domain({"x": spaces.reals(0, 1)}),
    Domain({"mdp": spaces.mdps(states=(1, 20))}),
]


def test_the_constants_of_an_unrelated_module_change_nothing(tmp_path_factory, monkeypatch):
    def draws():
        return [[(p.layout.sizes, p.x.tolist()) for p in generate(domain, 100, 0)] for domain in DOMAINS]

    before, folder = draws(), tmp_path_factory.mktemp("local")
    blobs = [b"k" * n for n in range(1, 80)]
    (folder / "unrelated.py").write_text(f"BATCH = (128, 256, 512, 617)\nKEYS = {blobs}\n")
    monkeypatch.syspath_prepend(folder)
    importlib.import_module("unrelated")
    try:
        assert draws() == before
    finally:
        del sys.modules["unrelated"]


@pytest.mark.parametrize("span", [(9, 12), (2, 101), (2, 102), (100, 5000)])
def test_sizes_stay_in_their_range_and_reach_both_ends(span):
    sizes = [p.layout.sizes["H"] for p in generate(Domain({"H": spaces.sizes("H", *span)}), 600, 0)]
    assert (min(sizes), max(sizes)) == span


@settings(max_examples=3, deadline=None, database=None)
@given(st.floats(0.1, 0.9))
def test_a_check_runs_inside_a_users_given(c):
    claim = tc.claim(x=spaces.reals(0, 1))(lambda x: tc.le(x, c))
    assert tc.check(claim, cases=100).verdict == "refuted"
