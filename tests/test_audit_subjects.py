"""Subjects that hang, die, print or remember; wrong calls; the decorator and the command."""

import json
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest
import typer
from typer.testing import CliRunner

import theorycheck as tc
from theorycheck import audit
from theorycheck.audit.subject import Subject
from theorycheck.cli.audit import audit as command
from theorycheck.errors import InputError


def backup(P, r, gamma, Q):
    return r + gamma * P @ Q.max(1)


def cycles(P, r, gamma):
    """Policy iteration that moves on to any other action that is as good."""
    s, pi = np.arange(len(r)), np.zeros(len(r), int)
    while True:
        V = np.linalg.solve(np.eye(len(r)) - gamma * P[s, pi], r[s, pi])
        Q, other = r + gamma * P @ V, (pi + 1) % r.shape[1]
        pi, old = np.where(Q[s, other] == Q.max(1), other, Q.argmax(1)), pi
        if (pi == old).all():
            return V


@pytest.mark.parametrize("isolate", [True, False])
def test_a_cycle_between_tied_policies_is_stopped(isolate):
    threads = threading.active_count()
    result = audit.planner(cycles, timeout=1, isolate=isolate)
    assert (result.verdict, result.notes["failure"]) == ("refuted", "hung")
    assert result.counterexample["mdp"].r.tolist() == [[1, 1]]
    assert "only while actions tie" in result.notes["likely cause"]
    assert threading.active_count() <= threads


@pytest.mark.parametrize(
    "hangs", [lambda r, calls: r.min() > 0, lambda r, calls: calls == 3], ids=["positive", "third call"]
)
def test_ties_are_not_blamed_for_a_hang_that_they_do_not_cause(hangs):
    calls = []

    def subject(P, r, gamma):
        calls.append(r)
        if hangs(r, len(calls)):
            time.sleep(60)
        return r.max(1) / (1 - gamma)

    tied = {"mdp": tc.MDP([[[1], [1]]], [[1, 1]], 0.5)}
    result = audit.planner(subject, timeout=0.5, only=[tied] * 3, isolate=True)
    assert (result.notes["failure"], result.notes["likely cause"]) == ("hung", "")


@pytest.mark.skipif(sys.platform != "linux", reason="it forks")
@pytest.mark.parametrize("kind", ["hung", "returned", "crashed"])
def test_a_forked_helper_neither_holds_up_the_audit_nor_outlives_it(kind, tmp_path):
    def subject():
        helper = multiprocessing.get_context("fork").Process(target=time.sleep, args=[60])
        helper.start()
        (tmp_path / "pid").write_text(str(helper.pid))
        if kind == "hung":
            helper.join()
        if kind == "crashed":
            os._exit(3)

    running = Subject(subject, isolate=True)
    outcome = running([], 1 if kind == "hung" else 30)
    running.close()
    pid = int((tmp_path / "pid").read_text())
    if kind == "crashed":  # nothing leads to an orphan, and the audit did not wait for it
        assert is_alive(pid)
        os.kill(pid, signal.SIGKILL)
    deadline = time.monotonic() + 20
    while is_alive(pid) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert outcome.kind == kind and not is_alive(pid)


def is_alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


WORK = "import time\nwhile time.thread_time() < 0.6: pass"


def in_a_thread():
    with ThreadPoolExecutor() as pool:
        pool.submit(exec, WORK, {}).result()


def in_a_process():
    subprocess.run([sys.executable, "-c", WORK], check=True)


@pytest.mark.parametrize(
    ("work", "isolate"), [(in_a_thread, False), (in_a_thread, True), (in_a_process, True)]
)
def test_work_that_is_handed_on_does_not_make_a_subject_look_quick(work, isolate):
    """A subject that looks quick is refuted as soon as a hard model takes it too long."""
    running = Subject(work, isolate)
    outcome = running([], 30)
    running.close()
    assert outcome.kind == "returned" and outcome.seconds > 0.05


@pytest.mark.parametrize("isolate", [True, False])
def test_a_call_that_gets_little_of_the_processor_has_not_hung(isolate):
    def starved(P, r, gamma, Q):
        """Works for 0.2 s in all, with a tenth of a core, as on a busy machine."""
        for _ in range(100):
            end = time.thread_time() + 0.002
            while time.thread_time() < end:
                pass
            time.sleep(0.018)
        return backup(P, r, gamma, Q)

    assert audit.bellman(starved, timeout=0.5, cases=1, isolate=isolate).verdict == "held"


def test_a_quick_subject_that_hangs_on_a_large_model_does_not_hold():
    def subject(P, r, gamma, Q):
        while len(r) > 64:
            time.sleep(0.01)
        return backup(P, r, gamma, Q)

    assert audit.bellman(subject, timeout=1, isolate=False).notes["failure"] == "hung"


def test_a_hang_in_compiled_code_is_stopped():
    """In a thread, where it would go by default if no process could be started, it would never end."""
    result = audit.planner(lambda P, r, gamma: sum(range(10**15)), timeout=0.2, isolate=True)
    assert "it hung" in result.reason


@pytest.mark.parametrize(
    ("die", "words"),
    [(lambda: os._exit(3), "exit status 3"), (lambda: signal.raise_signal(signal.SIGFPE), "Floating")],
)
def test_a_dying_process_is_a_crash(die, words):
    result = audit.bellman(lambda P, r, gamma, Q: die(), isolate=True)
    assert (result.verdict, result.notes["failure"]) == ("refuted", "crashed")
    assert words in result.reason + result.notes["likely cause"]


@pytest.mark.parametrize("isolate", [True, False])
def test_printing_is_neither_a_fault_nor_shown(isolate, capfd):
    assert audit.bellman(lambda *x: print("sweep") or backup(*x), cases=20, isolate=isolate).verdict == "held"
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("key", "isolate"),
    [
        (lambda P, r, gamma: P.shape, True),
        (lambda P, r, gamma: P.shape, False),
        (lambda P, r, gamma: (P.tobytes(), r.tobytes()), True),
        (lambda P, r, gamma: (r.shape, r.tobytes(), gamma), True),
    ],
)
def test_a_stale_cache_is_shown_with_the_call_that_filled_it(key, isolate):
    cache = {}

    def subject(P, r, gamma, Q):
        return backup(*cache.setdefault(key(P, r, gamma), (P, r, gamma)), Q)

    def planner(P, r, gamma):
        return cache.setdefault(key(P, r, gamma), r.max(1) / (1 - gamma))

    result = audit.bellman(subject, isolate=True) if isolate else audit.planner(planner, states=1)
    assert (result.verdict, result.notes["test"].count("tc.MDP")) == ("refuted", 2)
    assert "keeps state" in result.notes["likely cause"]


def test_a_subject_that_cannot_be_copied_runs_here():
    lock = threading.Lock()
    assert audit.bellman(lambda *x: lock and backup(*x), cases=20).verdict == "held"
    with pytest.raises(InputError, match="isolate=False"):
        audit.bellman(lambda *x: lock and backup(*x), isolate=True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"epsilom": 1}, "did you mean epsilon"),
        ({"returns": "V"}, "returns must be one of"),
        ({"gamma": 1.5}, "gamma must lie in"),
        ({"states": (3, 2)}, "empty range"),
        ({"layout": "SA"}, "layout must be"),
        ({"only": [{"model": 1}]}, "needs the inputs"),
    ],
)
def test_a_wrong_option_is_named(options, message):
    with pytest.raises(InputError, match=message):
        audit.planner(cycles, **options)


def test_a_wrong_signature_is_a_wrong_call_and_not_a_refutation():
    with pytest.raises(InputError, match=r"calls fn\(P, r, gamma\)"):
        audit.planner(backup)


@audit.as_test(audit.bellman, cases=50)
def test_the_decorator_passes_a_correct_subject(P, r, gamma, Q):
    return backup(P, r, gamma, Q)


class TestInAClass:
    @audit.as_test(audit.bellman, cases=20)
    def test_the_decorator_takes_a_method(self, P, r, gamma, Q):
        return backup(P, r, gamma, Q)


def test_the_decorator_fails_a_wrong_subject():
    with pytest.raises(pytest.fail.Exception, match="expected"):
        audit.as_test(audit.bellman)(lambda P, r, gamma, Q: r)()


def test_the_command(tmp_path, monkeypatch):
    (tmp_path / "homework.py").write_text(
        "def estimate(counts): return counts / counts.sum(2, keepdims=True).clip(1)\n"
        "def greedy(P, r, gamma): return r.argmax(1)\n"
    )
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    app = typer.Typer()
    app.command()(command)

    def run(line):
        return CliRunner().invoke(app, line.split(), catch_exceptions=False)

    assert run("planner homework:greedy --returns policy --gamma 0 --option isolate=False").exit_code == 0
    wrong = run("planner homework.py:greedy --returns policy --gamma 0.5,0.9")
    assert wrong.exit_code == 1
    assert "def test_greedy_as_planner" in wrong.output
    grades = json.loads(run("grade-ucb-vi homework --json").output)
    assert (grades["score"], grades["max_score"]) == (1, 4)
    for line, message in [("planer homework:greedy", "planner"), ("planner homework:absent", "no function")]:
        with pytest.raises(InputError, match=message):
            run(line)


@pytest.mark.parametrize("isolate", [True, False])
def test_an_import_that_is_slow_or_fails_refutes_nothing(isolate, tmp_path, monkeypatch):
    name = f"slow_to_import_{isolate}"
    (tmp_path / f"{name}.py").write_text("import time\ntime.sleep(2.5)\n")
    monkeypatch.syspath_prepend(tmp_path)

    def needing(module):
        def subject(P, r, gamma, Q):
            __import__(module)
            return r + gamma * P @ Q.max(axis=1)

        return subject

    assert audit.bellman(needing(name), timeout=1, cases=5, isolate=isolate).verdict == "held"
    result = audit.bellman(needing("a_package_that_is_missing"), isolate=isolate)
    assert result.verdict == "error" and "a_package_that_is_missing" in result.reason
