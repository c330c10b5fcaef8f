"""The commands survive a claim that hangs or crashes, keep the other results, and leave no process behind."""

import os
import signal
import subprocess
import sys
import time

import psutil
import pytest

import theorycheck as tc

pytestmark = pytest.mark.skipif(os.name == "nt", reason="sends POSIX signals")

COMMAND = (
    "import signal; signal.signal(signal.SIGINT, signal.default_int_handler); "  # a background job ignores it
    "from theorycheck.cli import main; main()"
)
HEADER = """
import ctypes, os, pathlib, time
import numba, numpy as np
import theorycheck as tc
from theorycheck.engine.supervision import limits

unit = tc.spaces.reals(0, 1)

def true(name):
    return tc.claim(name, x=unit, cases=50)(lambda x: tc.le(x, 1))

@numba.njit
def cycle(x):
    while x > 0.5:
        x = 1.5 - x
    return x
"""
TROUBLE = """
limits.CALL = limits.FIRST_CALL = 1
first = true("first")

@tc.claim(mdp=tc.spaces.mdps(), variants=[tc.Variant("half", c=0.5)])
def compiled(mdp, c=1):
    x = 0.75 if mdp.S == 3 and mdp.r[2, 0] > 0.5 else 0.25
    return tc.le(cycle(x), c)

@tc.claim(x=unit, cases=50, variants=[tc.Variant("exits", c=0), tc.Variant("half", c=0.5)])
def variant_exits(x, c=1):
    if c == 0 and x > 0.5:
        os._exit(0)
    return tc.le(x, c or 1)

@tc.claim(x=unit)
def segfault(x):
    if x > 0.5:
        ctypes.string_at(0)
    return tc.le(x, 1)

@tc.claim(x=unit)
def python_loop(x):
    while x > 0.5:
        x = max(x, 0.5)
    return tc.le(x, 1)

@tc.claim(x=unit)
def false(x):
    return tc.le(x, 0.5)
"""
ENDLESS = """
limits.CALL = limits.FIRST_CALL = 1000

def endless(x):
    cycle(0.0)
    if x > 0.5:
        pathlib.Path(f"{os.getpid()}.stuck").touch()
        cycle(0.75)
    return tc.le(x, 1)

claims = [true("first"), *(tc.claim(name, x=unit)(endless) for name in ("a", "b")), true("last")]
"""


@pytest.fixture
def start(tmp_path):
    started = []

    def start(source, *options):
        (tmp_path / "lemmas.py").write_text(HEADER + source)
        command = [sys.executable, "-c", COMMAND, "check", "lemmas.py", "--out", "run", *options]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "encoding": "utf-8"}
        started.append(subprocess.Popen(command, cwd=tmp_path, start_new_session=True, **pipes))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()


def until(condition):
    deadline = time.monotonic() + 240
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def results(folder):
    return {result.id: result for result in tc.load_results(folder / "run")}


@pytest.mark.parametrize("jobs", ["1", "2"])
def test_hangs_and_crashes_cost_one_result_each(start, tmp_path, jobs):
    run = start(TROUBLE, "--jobs", jobs)
    output = run.communicate(timeout=200)[0]
    assert run.returncode == 1 and "Traceback" not in output, output
    found = results(tmp_path)
    assert found["first"].ok and found["false"].certified and found["variant_exits"].as_expected

    compiled = found["compiled"]
    assert compiled.verdict == compiled.variants[0].verdict == "inconclusive"
    assert compiled.tightest["mdp"].S == 3 and compiled.tightest["mdp"].r[2, 0] > 0.5
    assert "`return tc.le(cycle(x), c)`" in compiled.reason

    exits, half = found["variant_exits"].variants
    assert (exits.name, exits.verdict, half.verdict) == ("exits", "error", "refuted")
    assert "status 0" in exits.reason and exits.tightest["x"] > 0.5
    assert found["segfault"].verdict == "error" and "`ctypes.string_at(0)`" in found["segfault"].reason
    assert found["python_loop"].verdict == "inconclusive"
    assert found["segfault"].tightest["x"] > 0.5 and found["python_loop"].tightest["x"] > 0.5


def test_compiled_code_that_fills_memory_is_killed(tmp_path, start, monkeypatch):
    small = "from theorycheck.engine.supervision import limits; limits.free_memory = lambda _: 1e8; "
    monkeypatch.setitem(globals(), "COMMAND", small + COMMAND)
    source = """
@numba.njit
def grow(x):
    kept = [np.ones(1)]
    while x > 0.5 and len(kept) < 600:
        kept.append(np.ones(125_000))
    return cycle(0.75 if x > 0.5 else x)

claims = [tc.claim("grows", x=unit)(lambda x: tc.le(grow(x), 1)), true("last")]
"""
    start(source).communicate(timeout=200)
    found = results(tmp_path)
    assert found["grows"].verdict == "inconclusive" and "GB of memory" in found["grows"].reason
    assert found["grows"].tightest["x"] > 0.5 and found["last"].ok


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_a_signal_leaves_no_worker_and_keeps_what_it_can(start, tmp_path, name):
    run, number = start(ENDLESS, "--jobs", "2"), signal.Signals[name]
    until(lambda: len(list(tmp_path.glob("*.stuck"))) == 2)
    workers = [psutil.Process(int(file.stem)) for file in tmp_path.glob("*.stuck")]
    (os.killpg if name == "SIGINT" else os.kill)(run.pid, number)  # a terminal signals the whole group
    output = run.communicate(timeout=120)[0]

    def ended(worker):
        try:
            return worker.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    until(lambda: all(map(ended, workers)))
    if name != "SIGKILL":
        assert run.returncode == 128 + number and "Traceback" not in output, output
        assert "Interrupted during" in output and "Not started: 1 of 4" in output
        found = results(tmp_path)
        assert found["first"].ok and found["last"].verdict == "inconclusive"
        assert all(found[id].tightest["x"] > 0.5 and "interrupted" in found[id].reason for id in "ab")


def test_a_file_that_crashes_as_it_loads_is_bad_input(start):
    run = start("os._exit(3)")
    assert "while loading the claims, the process exited with status 3" in run.communicate(timeout=120)[0]
    assert run.returncode == 2


def test_an_edit_during_the_run_loses_no_finished_result(start, tmp_path):
    source = """
def edits(x):
    pathlib.Path("lemmas.py").write_text("half a line (")
    os._exit(1)

claims = [true("first"), tc.claim(x=unit)(edits), true("last")]
"""
    start(source).communicate(timeout=120)
    first, edits, last = results(tmp_path).values()
    assert first.ok and edits.verdict == "error"
    assert last.verdict == "inconclusive" and "would not load again" in last.reason


def test_a_file_runs_once_and_what_it_writes_is_kept(start, tmp_path):
    source = """
log = open("log", "a")
log.write("loaded ")

@tc.claim(x=unit, cases=50)
def logs(x):
    log.write(".")
    return tc.le(x, 1)
"""
    start(source).communicate(timeout=120)
    text = (tmp_path / "log").read_text()
    assert text.count("loaded") == 1 and text.count(".") >= results(tmp_path)["logs"].cases > 0
