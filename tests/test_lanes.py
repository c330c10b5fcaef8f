"""A long search on two cores: the same result as on one, and no trace of the second process."""

import dataclasses
import functools
import itertools
import logging
import mmap
import os
import sys
import threading
import time

import numpy as np
import psutil
import pytest

import theorycheck as tc
from theorycheck import spaces
from theorycheck.engine import lanes, refuter, search, spare_core
from theorycheck.engine.purity import state_of
from theorycheck.engine.spare_core import SpareCore

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")

VECTORS = spaces.arrays("n", values=(-1, 1), n=(2, 5))


def declared(function, cases=None):
    return tc.claim(x=VECTORS, y=VECTORS, cases=cases)(function)


@pytest.fixture
def check(monkeypatch):
    """Checks a claim in short rounds, as if a core were free or not. Also gives each fork's fate."""
    monkeypatch.setattr(lanes, "ROUND", 200)
    monkeypatch.setattr(refuter, "_SHORT_SEARCH", 1200)
    monkeypatch.setattr(search, "_PLAIN_CASES", 500)
    monkeypatch.setattr(spare_core, "_LATE", 10)
    received, before = spare_core._received, psutil.Process().children()

    def run(function, free, cases=2400):
        answered = []

        def noted(pipe):
            answered.append((answer := received(pipe)) is not None)
            return answer

        monkeypatch.setattr(spare_core, "_received", noted)
        monkeypatch.setattr(SpareCore, "is_free", lambda self: free)
        result = tc.check(declared(function, cases))
        assert set(psutil.Process().children()) <= set(before)
        return dataclasses.replace(result, seconds=0), answered

    return run


def loose(x, y):
    return [tc.le(abs(x.sum()), 1.5 * abs(x).sum()), tc.le(max(x * y) ** 3, 1.25)]


MISSES = []


@functools.cache
def cached(x):
    MISSES.append(x)
    return x


def caching(x, y):
    return tc.le(cached(x[0]), 1)


def orthogonal(x, y):
    tc.assume(tc.eq(x @ y, 0))
    return tc.le((x + y) @ (x + y), 1.1 * (x @ x + y @ y))


@pytest.mark.parametrize(("function", "cases"), [(loose, 2400), (orthogonal, 7000)])
def test_two_cores_give_the_result_of_one(check, function, cases):
    alone, no_forks = check(function, free=False, cases=cases)
    together, forks = check(function, free=True, cases=cases)
    assert no_forks == [] and any(forks)
    assert together.verdict in ("held", "proved")
    assert vars(together) | {"plots": ()} == vars(alone) | {"plots": ()}


def test_the_two_lanes_spend_the_cases_that_were_asked_for(check):
    assert check(loose, free=True, cases=2345)[0].cases == 2345


def test_a_short_check_never_forks(check):
    assert check(loose, free=True, cases=1000)[1] == []


def test_a_claim_that_keeps_its_cases_is_given_them_all(check):
    seen = []

    def remembering(x, y):
        seen.append(float(x[0]) if x.dtype == float else None)
        return tc.le(x.sum(), 6)

    check(remembering, free=False)
    alone, seen[:] = list(seen), []
    assert not any(check(remembering, free=True)[1])
    assert seen == alone


def test_a_claim_that_writes_a_file_writes_it_once(check, tmp_path):
    path = tmp_path / "cases.txt"

    def writing(x, y):
        with open(path, "a") as file:
            file.write("case\n")
        return tc.le(x.sum(), 6)

    check(writing, free=False)
    alone = path.read_text()
    path.unlink()
    assert not any(check(writing, free=True)[1])
    assert path.read_text() == alone


@pytest.mark.parametrize("trouble", ["stalls", "dies", "raises"])
def test_the_round_of_a_fork_in_trouble_is_run_again(check, monkeypatch, trouble):
    alone, _ = check(loose, free=False)
    home, real = os.getpid(), lanes._round

    def troubled(lane):
        if os.getpid() != home:
            {"stalls": lambda: time.sleep(30), "dies": lambda: os._exit(3), "raises": lambda: 1 / 0}[
                trouble
            ]()
        return real(lane)

    monkeypatch.setattr(lanes, "_round", troubled)
    monkeypatch.setattr(spare_core, "_LATE", 0.05)
    together, forks = check(loose, free=True)
    assert forks and not any(forks)
    assert (together.reason, together.case) == (alone.reason, alone.case)


def test_an_interruption_ends_the_fork():
    before = psutil.Process().children()
    with pytest.raises(KeyboardInterrupt), SpareCore().ahead(lambda: time.sleep(30) or b""):
        raise KeyboardInterrupt
    assert set(psutil.Process().children()) <= set(before)


def test_a_fork_that_is_interrupted_at_once_does_not_run_its_callers_code(monkeypatch, tmp_path):
    home = os.getpid()

    def interrupted(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(spare_core, "_serve", interrupted)
    try:
        with SpareCore().ahead(bytes) as answer:
            assert answer() is None
    finally:
        if os.getpid() != home:
            (tmp_path / "escaped").touch()
            os._exit(0)
    assert not (tmp_path / "escaped").exists()


def test_what_the_first_lane_changes_is_seen_by_the_second(check, monkeypatch):
    rounds, home, real = [], os.getpid(), lanes._round

    def changing(lane):
        if os.getpid() == home:
            rounds.append(None)
        return real(lane)

    def counting(x, y):
        return tc.le(x.sum(), 6 + len(rounds))

    monkeypatch.setattr(lanes, "_round", changing)
    assert not any(check(counting, free=True)[1])
    assert rounds


def test_state_behind_a_cache_is_compared():
    before = state_of(declared(caching))
    cached(len(MISSES))
    assert None is not before != state_of(declared(caching))


def test_a_claim_that_prints_or_logs_has_no_state_to_compare():
    log = logging.getLogger("a user's")

    def printing(x):
        print(x)
        return tc.le(x, 1)

    def logged(x):
        log.info("%s", x)
        return tc.le(x, 1)

    assert [state_of(tc.claim(x=spaces.reals(0, 1))(f)) for f in (printing, logged)] == [None, None]
    assert state_of(declared(loose)) == state_of(declared(loose)) is not None


@pytest.fixture
def core(monkeypatch):
    """A spare core on an idle machine, which does not see the threads of the test runner."""
    idle_machine = ((second, second, second, second) for second in itertools.count())
    everyone, runners = threading.enumerate, set(threading.enumerate())
    monkeypatch.setattr(spare_core, "_clocks", lambda: next(idle_machine))
    monkeypatch.setattr(threading, "enumerate", lambda: list(set(everyone()) - runners))
    monkeypatch.setattr(sys, "gettrace", lambda: None)
    monkeypatch.setenv("THEORYCHECK_THREADS", "2")
    return SpareCore()


def test_one_thread_means_no_spare_core(core, monkeypatch):
    assert core.is_free()
    monkeypatch.setenv("THEORYCHECK_THREADS", "1")
    assert not core.is_free()


def test_a_users_thread_means_no_spare_core_though_it_is_idle(core):
    done = threading.Event()
    thread = threading.Thread(target=done.wait)
    thread.start()
    try:
        assert not core.is_free()
    finally:
        done.set()
        thread.join()
    assert core.is_free()


def test_the_thread_that_watches_a_claim_leaves_the_core_free(core):
    answers = []

    def asking(x, y):
        answers.append(core.is_free())
        return tc.le(x.sum(), 6)

    tc.replay(declared(asking), {"x": [0, 0], "y": [0, 0]})
    assert answers and all(answers)


@pytest.mark.parametrize("view", [lambda mapped: mapped, np.asarray])
def test_a_claim_that_writes_to_a_mapped_file_is_not_forked(check, tmp_path, view):
    calls = view(np.memmap(tmp_path / "calls", dtype=np.int64, mode="w+", shape=1))

    def counting(x, y):
        calls[0] += 1
        return tc.le(x.sum(), 6)

    check(counting, free=False)
    alone, calls[0] = calls[0], 0
    assert check(counting, free=True)[1] == []
    assert calls[0] == alone


def test_a_fork_cannot_write_to_shared_memory():
    with mmap.mmap(-1, 1) as shared:
        with SpareCore().ahead(lambda: bytes(shared.write(b"x"))) as answer:
            assert answer() is None
        assert shared[0] == 0
