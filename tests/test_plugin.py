"""Under pytest a claim is an ordinary test: marks, fixtures, classes, selection and reruns."""

import re
import shlex
import subprocess
import sys

import pytest

HEADER = """
import functools, os, unittest, warnings
import pytest
import theorycheck as tc

unit = functools.partial(tc.claim, x=tc.spaces.reals(0, 1), cases=30)
"""

ORDINARY = """
pytestmark = pytest.mark.usefixtures("from_the_module")
ready = set()

def setup_module():
    ready.add("module")

def setup_function():
    ready.add("function")

def teardown_function():
    ready.discard("function")

@pytest.fixture
def from_the_module():
    ready.add("pytestmark")

@pytest.fixture(autouse=True)
def automatic():
    ready.add("autouse")

@pytest.fixture
def limit(monkeypatch):
    monkeypatch.setenv("LIMIT", "1")

@pytest.mark.usefixtures("limit")
@unit()
def fixtures(x):
    assert ready == {"module", "function", "pytestmark", "autouse"}
    return tc.le(x, int(os.environ["LIMIT"]))

@pytest.mark.filterwarnings("ignore")
@unit()
def false_below_a_mark(x):
    return tc.le(x, 0.5)

@pytest.mark.filterwarnings("error:mine")
@unit()
def warns(x):
    warnings.warn("mine")
    return tc.le(x, 1)

@pytest.mark.skip
@unit(variants=tc.Variant("half", c=0.5))
def skipped_above(x, c=0):
    return tc.le(x, c)

@unit()
@pytest.mark.skipif(True, reason="no")
def skipped_below(x):
    return tc.le(x, 0)

@pytest.mark.xfail(strict=True)
@unit()
def known(x, c=0.5):
    return tc.le(x, c)

copy = known.changed(c=0.25)
nameless = pytest.mark.slow(unit()(lambda x: tc.le(x, 0)))

@pytest.mark.parametrize("c", [0.5, 2])
@unit(variants=[tc.Variant("none", c=0)])
def scaled(x, c=1):
    return tc.le(x, c)

def steps(x):
    return [tc.Line("", "x", x), tc.Line("=", "x+1", x + 1)]

chain = tc.Chain(steps, {"x": tc.spaces.reals(0, 1)})

class TestInside:
    def setup_method(self):
        self.limit = 1

    @unit(variants=[tc.Variant("half", c=0.5)])
    def method(self, x, c=1):
        return tc.le(x, c * self.limit)

    @unit()
    def plain(x):
        return tc.le(x, 0.5)

    @staticmethod
    @pytest.mark.slow
    @unit()
    def static(x):
        return tc.le(x, 1)
"""


@pytest.fixture
def run(tmp_path):
    (tmp_path / "pytest.ini").write_text("[pytest]\nmarkers = slow\n")
    (tmp_path / "sub").mkdir()

    def run(*words, source=None):
        if source:
            (tmp_path / "sub/test_it.py").write_text(HEADER + source, encoding="utf-8")
        command = [sys.executable, "-m", "pytest", "-v", "--strict-markers", *words]
        return subprocess.run(command, cwd=tmp_path / "sub", capture_output=True, encoding="utf-8").stdout

    return run


def outcomes(output):
    return dict(re.findall(r"^test_it.py::(.*?) (PASSED|FAILED|SKIPPED|XFAIL|ERROR)", output, re.MULTILINE))


def test_marks_fixtures_and_classes_work_as_for_any_test(run):
    assert outcomes(run(source=ORDINARY)) == {
        "fixtures": "PASSED",
        "false_below_a_mark": "FAILED",
        "warns": "FAILED",
        "skipped_above": "SKIPPED",
        "skipped_above[half]": "SKIPPED",
        "skipped_below": "SKIPPED",
        "known": "XFAIL",
        "known-2": "FAILED",
        "<lambda>": "FAILED",
        "scaled[0.5]": "FAILED",
        "scaled[2]": "PASSED",
        "scaled[0.5-none]": "PASSED",
        "scaled[2-none]": "PASSED",
        "steps": "FAILED",
        "TestInside::method": "PASSED",
        "TestInside::method[half]": "PASSED",
        "TestInside::plain": "FAILED",
        "TestInside::static": "PASSED",
    }
    assert outcomes(run("-m", "slow and theory")).keys() == {"<lambda>", "TestInside::static"}
    assert outcomes(run("-k", "copy or half or signature")).keys() == {
        "known-2",
        "skipped_above[half]",
        "TestInside::method[half]",
    }


def test_failed_variants_are_rerun_whatever_their_names(run):
    source = """
names = ["plain", "a[0]::b", "it's γ/2 $x", "two\\nlines", "a0b"]

@unit("bound[1]::a", variants=[tc.Variant("half", c=0.5), *(tc.Variant(name, c=2) for name in names)])
def bound(x, c=1):
    return tc.le(x, c)
"""
    first = run(source=source)
    assert "5 failed, 2 passed" in first
    again = run("--lf")
    assert "5 failed" in again and "passed" not in again
    commands = set(re.findall(r"^Rerun: pytest (.*)", first, re.MULTILINE))
    rerun = run(*(word for command in commands for word in shlex.split(command)))
    assert "5 failed in" in rerun


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("both = pytest.mark.slow([unit()(lambda x: tc.le(x, 0))])", "both hides the claim"),
        (
            "@(lambda f: functools.wraps(f)(lambda x: f(x)))\n@unit()\ndef f(x): return tc.le(x, 0)",
            "f hides the claim",
        ),
        ("class Old(unittest.TestCase):\n f = unit()(lambda x: tc.le(x, 0))", "make it a plain class"),
        ("f = pytest.mark.parametrize('d', [1])(unit()(lambda x: tc.le(x, 1)))", "uses no argument 'd'"),
    ],
)
def test_a_claim_that_cannot_run_is_an_error(run, source, message):
    output = run(source=source)
    assert message in output and "1 error" in output


def test_only_the_users_assertions_are_rewritten(run, tmp_path):
    marked = "import pytest\npytest.register_assert_rewrite('theorycheck.engine')"  # as an installation is
    (tmp_path / "conftest.py").write_text(marked)
    source = """
from theorycheck.engine import relations

def test_rewriting():
    assert "@pytest_ar" in globals() and "@pytest_ar" not in vars(relations)
"""
    assert outcomes(run(source=source)) == {"test_rewriting": "PASSED"}
