"""The names that an experiment or a report is written with, and the script that pins counterexamples."""

import json
import pkgutil
import runpy
from pathlib import Path

import numpy as np
import pytest

import theorycheck as tc
from theorycheck import spaces


def at_most_half(x, bound=0.5):
    return tc.le(x, bound)


@pytest.fixture(scope="module")
def result():
    return tc.check(tc.claim(x=spaces.reals(0, 1))(at_most_half), seed=7)


def test_a_saved_report_loads_again(result, tmp_path):
    tc.save_report([result], tmp_path / "run")
    record = tc.Record.load(tmp_path / "run")
    assert record.seed == 7 and record.results[0].counterexample == result.counterexample
    assert (tmp_path / "run" / "counterexamples" / "at_most_half.json").exists()
    assert (tmp_path / "run" / "index.html").read_text(encoding="utf-8") == tc.html_report(result)
    assert "Seed 7" in tc.markdown_report(iter([result]))


@pytest.mark.parametrize("results", [[], "results.json", [1], None])
def test_a_report_of_anything_else_is_refused(results, tmp_path):
    with pytest.raises(tc.InputError, match="a report"):
        tc.save_report(results, tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_the_paths_under_the_public_names_still_import():
    from theorycheck.engine.results import Record
    from theorycheck.report.plots import draw

    assert (Record, draw) == (tc.Record, tc.draw)


def test_a_median_needs_31_samples():
    """All of n samples fall on one given side with probability 2⁻ⁿ, which is below 10⁻⁹/2 from n = 31."""
    median = tc.quantile_interval(np.arange(31), 0.5)
    assert (median.low, median.estimate, median.high) == (0, 15, 30)
    with pytest.raises(tc.InputError, match="too few"):
        tc.quantile_interval(np.arange(30), 0.5)


@pytest.mark.parametrize(("samples", "share"), [([], 0.5), (range(99), 0), (range(99), 1), ([[1, 2]], 0.5)])
def test_a_quantile_that_nothing_encloses_is_refused(samples, share):
    with pytest.raises(tc.InputError):
        tc.quantile_interval(list(samples), share)


def pinned(claim, folder):
    main = runpy.run_path(str(Path(__file__).parents[1] / "tools" / "pin.py"))["main"]
    main.__globals__.update(catalogue=lambda: [claim], PINS=folder)
    return main([]), json.loads((folder / f"{claim.id}.json").read_bytes())


def in_floats_only(x, bound=1):
    return tc.le(np.i0(x) - 1, bound)


def test_a_suspect_variant_is_pinned(tmp_path):
    claim = tc.claim(x=spaces.reals(0, 1), variants=[tc.Variant("small", bound=0.125)])(in_floats_only)
    assert tc.check(claim).variants[0].verdict == "suspect"
    status, pins = pinned(claim, tmp_path)
    assert status == 0 and list(pins) == ["small"]


def test_an_erratum_that_is_only_suspect_is_not_pinned(tmp_path):
    claim = tc.claim(x=spaces.reals(0, 1), expected="refuted")(in_floats_only).changed(bound=0.125)
    assert pinned(claim, tmp_path) == (1, {})


@pytest.mark.parametrize(
    "path",
    [
        "theorycheck.engine.lessons:Chain",
        "theorycheck.engine.lessons:Drop",
        "theorycheck.engine.lessons:Line",
        "theorycheck.engine.results:Record",
        "theorycheck.report.plots:draw",
    ],
)
def test_an_import_path_that_a_released_manual_gave_still_works(path):
    assert pkgutil.resolve_name(path) is getattr(tc, path.partition(":")[2])
