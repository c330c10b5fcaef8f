"""A call that hangs or exhausts memory is stopped inside the caller's process, and nothing else is."""

import _thread
import ast
import bdb
import contextlib
import gc
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest

import theorycheck as tc
from theorycheck import spaces
from theorycheck.engine.supervision import limits
from theorycheck.engine.supervision.limits import Activity, Limits, Meter
from theorycheck.engine.supervision.stacks import stack_of


@pytest.fixture
def short(monkeypatch):
    for name in ("CALL", "FIRST_CALL", "LAST_CALL", "EXPERIMENT"):
        monkeypatch.setattr(limits, name, 0.4)
    gc.freeze()  # to sweep all that earlier tests left can take longer than that
    yield
    gc.unfreeze()


def spin():
    while True: pass  # fmt: skip  # noqa: E701


def swallow():
    while True:
        try:  # noqa: SIM105
            spin()
        except:  # noqa: E722
            pass


def swallow_at_every_level():
    while True:
        with contextlib.suppress(BaseException):
            while True:
                with contextlib.suppress(BaseException):
                    swallow()


def collect_errors():
    errors = []
    while True:
        try:
            spin()
        except BaseException as error:
            errors.append(error)


def give_up_quietly():
    with contextlib.suppress(BaseException):
        spin()


def deadlock():
    threading.Event().wait()


def stuck_above_a_half(stick):
    @tc.claim(x=spaces.reals(0, 1), variants=[tc.Variant("half", c=0.5)])
    def stuck(x, c=1):
        if x > 0.5:
            stick()
        return tc.le(x, c)

    return stuck


@pytest.mark.parametrize(
    "stick", [spin, swallow, swallow_at_every_level, collect_errors, give_up_quietly, deadlock]
)
def test_a_hang_is_stopped_with_its_case(short, stick):
    if stick is deadlock and sys.platform == "win32":
        pytest.skip("only a POSIX signal ends a wait")
    before = sys.gettrace(), threading.active_count(), [signal.getsignal(s) for s in signal.valid_signals()]
    result = tc.check(stuck_above_a_half(stick))
    assert result.verdict == "inconclusive" and result.tightest["x"] > 0.5
    assert "test_stops.py:" in result.reason and "was stopped after" in result.reason
    assert [variant.verdict for variant in result.variants] == ["inconclusive"]
    after = sys.gettrace(), threading.active_count(), [signal.getsignal(s) for s in signal.valid_signals()]
    assert after == before


def test_every_interface_stops_it_on_any_thread(short):
    claim = stuck_above_a_half(swallow)
    with ThreadPoolExecutor(1) as pool:
        results = [pool.submit(tc.sharpen, claim, seconds=0.1), pool.submit(tc.replay, claim, {"x": 0.75})]
    assert [future.result().verdict for future in results] == ["inconclusive"] * 2
    assert results[1].result().tightest == {"x": 0.75}
    assert "`while True: pass" in results[1].result().reason
    assert tc.replay(claim, {"x": 0.25}).verdict == "held"


def test_the_stored_case_is_the_one_that_the_call_received(short):
    seen = []

    @tc.claim(mdp=spaces.mdps())
    def stuck(mdp):
        if mdp.S > 2 and mdp.P.min() > 0:
            seen.append(mdp)
            spin()
        return tc.le(mdp.r, 1)

    stored = tc.check(stuck).tightest["mdp"]
    assert (stored.P == seen[0].P).all() and (stored.r == seen[0].r).all() and stored.gamma == seen[0].gamma


def test_an_endless_experiment_is_stopped(short):
    assert "was stopped after" in tc.check(tc.experiment("endless")(lambda run: spin())).reason


def test_a_growing_list_is_stopped(monkeypatch):
    monkeypatch.setattr(limits, "_SMALL", 0)
    monkeypatch.setattr(limits, "free_memory", lambda _: 50e6)

    def grow():
        kept = []
        while len(kept) < 600:
            kept.append(np.ones(125_000))
            time.sleep(0.002)

    result = tc.replay(stuck_above_a_half(grow), {"x": 0.75})
    assert result.verdict == "inconclusive" and "GB of memory" in result.reason


def test_a_refused_allocation_is_inconclusive():
    result = tc.check(stuck_above_a_half(lambda: np.empty(2**56)))  # more than any address space holds
    assert result.verdict == "inconclusive" and result.tightest["x"] > 0.5
    assert "memory" in result.reason.lower() and "np.empty(2**56)" in result.reason
    assert tc.check(tc.experiment("vast")(lambda run: np.empty(2**56))).verdict == "inconclusive"


def test_a_slow_import_is_not_a_hang(short, tmp_path, monkeypatch):
    source = "import time\nend = time.process_time() + 1\nwhile time.process_time() < end: pass"
    (tmp_path / "slow_to_import.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    assert tc.replay(stuck_above_a_half(lambda: __import__("slow_to_import")), {"x": 0.75}).verdict == "held"


def test_hypothesis_reading_a_large_project_is_not_a_hang(short, tmp_path, monkeypatch):
    source, parse = f"slow_to_parse = {str(tmp_path)!r}, {time.time()}", ast.parse

    def slowly(text, *rest, **keywords):
        end = time.thread_time() + 1
        while text in (source, source.encode()) and time.thread_time() < end:
            pass
        return parse(text, *rest, **keywords)

    (tmp_path / "slow_to_parse.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(ast, "parse", slowly)
    __import__("slow_to_parse")
    assert tc.check(stuck_above_a_half(spin)).tightest["x"] > 0.5


def test_a_pause_in_a_debugger_is_not_a_hang(short):
    pauses = []

    class Debugger(bdb.Bdb):
        def user_line(self, frame):
            time.sleep(1)
            pauses.append(frame)
            self.set_continue()

    def pause():
        if not pauses:
            Debugger().set_trace()
        return pauses

    assert tc.replay(stuck_above_a_half(pause), {"x": 0.75}).verdict == "held" and pauses


def seconds_until_stopped(monkeypatch, share, given, *, calls=1, start=0, inside=False):
    """On a made-up clock, for a process that gets this share of a core. The call begins at ``start``."""
    now = 0
    clocks = SimpleNamespace(monotonic=lambda: now, thread_time=lambda: 0.05 * now)
    monkeypatch.setattr(limits, "time", clocks)
    process = SimpleNamespace(
        cpu_times=lambda: SimpleNamespace(user=share * now, system=0),
        memory_info=lambda: SimpleNamespace(rss=0),
    )
    meter = Meter(process, given, inside=inside)
    while now < start:
        now += 1
        assert not meter.excess(calls * now // start - 1, Activity.RUNNING)
    while not meter.excess(calls, Activity.RUNNING):
        now += 1
    return now


def test_the_meter_counts_processor_time_unless_a_call_waits(monkeypatch):
    assert seconds_until_stopped(monkeypatch, 1, Limits(30, 10)) == 31
    assert seconds_until_stopped(monkeypatch, 1, Limits(30, 10), calls=2) == 11
    assert seconds_until_stopped(monkeypatch, 1 / 16, Limits(30, 10), calls=2) == 161
    assert seconds_until_stopped(monkeypatch, 64, Limits(30, 10), calls=2) == 11
    assert seconds_until_stopped(monkeypatch, 0, Limits(30, 10), calls=2) == 11


def test_the_work_of_reading_the_meter_does_not_hide_a_deadlock(monkeypatch):
    """The reader takes a twentieth of a core. The call takes none, and then a little more than that."""
    assert seconds_until_stopped(monkeypatch, 0.05, Limits(10, 10), inside=True) == 11
    assert seconds_until_stopped(monkeypatch, 0.125, Limits(10, 10), inside=True) == 81


def test_a_call_may_use_the_rest_of_the_budget_or_many_times_the_mean(monkeypatch):
    assert seconds_until_stopped(monkeypatch, 1, Limits(10, 5, 60), calls=10**6, start=20) == 61
    assert seconds_until_stopped(monkeypatch, 1, Limits(10, 5, 60), calls=10**6, start=59) == 65
    # 200 calls took 99 s without the first, so 200 times their mean is passed 100 s later
    assert seconds_until_stopped(monkeypatch, 1, Limits(30, 10), calls=200, start=100) == 200


def test_ctrl_c_names_the_claim_and_its_case():
    def interrupt():
        _thread.interrupt_main()
        spin()

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    try:
        with pytest.raises(KeyboardInterrupt) as caught:
            tc.replay(stuck_above_a_half(interrupt), {"x": 0.75})
    finally:
        signal.signal(signal.SIGINT, previous)
    assert "running stuck" in caught.value.__notes__[0] and "0.75" in caught.value.__notes__[0]


def test_ctrl_c_in_a_constructor_does_not_run_it_again():
    calls = []

    def interrupted(x):
        calls.append(x)
        raise KeyboardInterrupt

    claim = tc.claim(y=spaces.reals(0, 1).map(interrupted))(lambda y: tc.le(y, 1))
    with pytest.raises(KeyboardInterrupt) as caught:
        tc.replay(claim, {"y": 0.75})
    assert calls == [0.75] and "interrupted(0.75)" in caught.value.__notes__[0]


def leave(*_):
    sys.exit(0)


def assume_the_impossible(*_):
    tc.assume(False)


@pytest.mark.parametrize("function", [leave, assume_the_impossible])
def test_leaving_an_experiment_or_a_proof_is_an_error_at_that_line(function):
    proved = tc.claim("proved", x=spaces.reals(0, 1), cases=50, proof=tc.Proof("all x", function))
    for claim in (tc.experiment("left")(lambda run: function()), proved(lambda x: tc.le(np.sin(x), 1))):
        result = tc.check(claim)
        assert result.verdict == "error"
        assert f"test_stops.py:{function.__code__.co_firstlineno + 1}:" in result.reason


def test_no_garbage_is_collected_while_another_threads_frames_are_read():
    """On Python 3.11 a collection at that moment corrupts memory."""
    deep, done, collections = threading.Event(), threading.Event(), []

    def descend(depth):
        return descend(depth - 1) if depth else deep.set() or done.wait()

    def note(phase, info):
        collections.append(phase)

    thread, threshold = threading.Thread(target=descend, args=[40]), gc.get_threshold()
    thread.start()
    deep.wait()
    gc.callbacks.append(note)
    gc.set_threshold(1)
    try:
        stack = stack_of(thread.ident)
    finally:
        gc.set_threshold(*threshold)
        gc.callbacks.remove(note)
        done.set()
    assert sum(place.file == __file__ for place in stack) == 41
    assert collections.count("start") < 10  # before and after; otherwise there is one for each frame
    assert gc.isenabled()
