"""The runner of trials: its chunks, its threads and how it stops."""

import _thread
import signal
import threading

import pytest

from theorycheck.algorithms.trials import as_seed, one_thread, run_trials, threads
from theorycheck.errors import InputError


def record(part, spans):
    return part, list(spans)


@pytest.mark.parametrize(
    ("trials", "steps", "cost", "lanes"),
    [(1, 0, 1, 1), (1, 10**9, 10, 1), (1000, 10**5, 5, 32), (7, 3, 1e9, 1), (10**6, 1, 500, 8)],
)
def test_chunks_tile_the_work_for_any_number_of_threads(monkeypatch, trials, steps, cost, lanes):
    runs = []
    for count in "15":
        monkeypatch.setenv("THEORYCHECK_THREADS", count)
        runs.append(run_trials(record, trials=trials, steps=steps, cost=cost, lanes=lanes))
    assert runs[0] == runs[1]
    assert [0, *(part.stop for part, _ in runs[0])] == [*(part.start for part, _ in runs[0]), trials]
    for part, spans in runs[0]:
        assert part.start % lanes == 0
        assert [0, *(stop for _, stop in spans)] == [*(start for start, _ in spans), steps]
        assert all(
            (stop - start) * (part.stop - part.start) * cost <= max(1e8, cost) for start, stop in spans
        )


def test_a_tiny_job_starts_no_thread():
    assert run_trials(lambda *_: threading.get_ident(), trials=4, steps=10, cost=5) == [threading.get_ident()]


def test_pools_do_not_nest(monkeypatch):
    monkeypatch.setenv("THEORYCHECK_THREADS", "4")

    def stays_here(*_):
        used = run_trials(lambda *_: threading.get_ident(), trials=4, steps=1, cost=1e9)
        return set(used) == {threading.get_ident()}

    with one_thread():
        assert stays_here()
    assert not stays_here()
    assert all(run_trials(stays_here, trials=4, steps=1, cost=1e9))


def test_ctrl_c_ends_an_endless_trial():
    def job(part, spans):
        for start, _ in spans:
            if start == 0:
                _thread.interrupt_main()

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    try:
        with pytest.raises(KeyboardInterrupt):
            run_trials(job, trials=1, steps=2**62, cost=1e6)
    finally:
        signal.signal(signal.SIGINT, previous)


def test_an_error_in_one_chunk_stops_the_others(monkeypatch):
    monkeypatch.setenv("THEORYCHECK_THREADS", "2")

    def job(part, spans):
        for _ in spans:
            if part.start == 1:
                raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        run_trials(job, trials=2, steps=2**62, cost=1e6)


@pytest.mark.parametrize("text", ["0", "-1", "two", "1.5"])
def test_a_bad_thread_count_is_named(monkeypatch, text):
    monkeypatch.setenv("THEORYCHECK_THREADS", text)
    with pytest.raises(InputError, match="THEORYCHECK_THREADS"):
        threads()


@pytest.mark.parametrize("seed", [-1, 0.5, None, True, "0"])
def test_a_bad_seed_is_named(seed):
    with pytest.raises(InputError, match="seed"):
        as_seed(seed)
