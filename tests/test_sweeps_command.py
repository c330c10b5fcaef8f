"""The sweep command in real processes: on threads, interrupted, and on a two-worker loopback Dask cluster."""

import contextlib
import json
import os
import signal
import socket
import subprocess
import sys
import time

import pytest
from typer.testing import CliRunner

from theorycheck import InputError
from theorycheck.cli import app

LEARNER = """
import os, pathlib, time

def f(samples):
    '''Random but repeatable. After 20 calls a process waits while the file "hold" exists.'''
    log = pathlib.Path(os.environ["CALLS"], str(os.getpid()))
    with log.open("a") as file:
        file.write(".")
    while log.stat().st_size > 20 and log.with_name("hold").exists():
        log.with_suffix(".held").touch()
        time.sleep(0.05)
    return [samples.rng.dirichlet(1 + samples.counts[0, :, 1])[::-1], [1, 0]]
"""

LOOPBACK_ONLY = """
import sys

def guard(event, args):
    if event in ("socket.connect", "socket.bind") and isinstance(args[1], tuple):
        if args[1][0] != "127.0.0.1":
            raise OSError(f"this test allows 127.0.0.1 alone, not {args[1]}")

sys.addaudithook(guard)
"""
COMMAND = "from theorycheck.cli import main; main()"
DASK = "from dask.__main__ import main; main()"
ARGUMENTS = "sweep generative-horizon --set h=9 --budgets 999,9000 --trials 150 --chunk 5 --learner mine.py:f"


def until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)


@pytest.fixture
def start(tmp_path):
    """Starts Python processes in a folder with the learner, and ends them after the test."""
    (tmp_path / "mine.py").write_text(LEARNER)
    environment = {**os.environ, "CALLS": str(tmp_path), "DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT": "10s"}
    with contextlib.ExitStack() as processes:

        def start(code, arguments):
            command = [sys.executable, "-P", "-c", LOOPBACK_ONLY + code, *arguments.split()]
            process = processes.enter_context(subprocess.Popen(command, cwd=tmp_path, env=environment))
            processes.callback(process.kill)
            return process

        yield start


def results(folder):
    return [(folder / name).read_bytes() for name in ("sweep.json", "sweep.csv", "checkpoint.json")]


def saved_trials(folder):
    path = folder / "checkpoint.json"
    return sum(int(sums[0]) for sums in json.loads(path.read_text())["sums"]) if path.exists() else 0


@pytest.mark.skipif(os.name == "nt", reason="sends a POSIX signal")
def test_ctrl_c_ends_a_stuck_run_and_a_rerun_resumes(start, tmp_path):
    assert start(COMMAND, f"{ARGUMENTS} --threads 1 --out one").wait(120) == 0
    (tmp_path / "hold").touch()
    prelude = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler); "
    run = start(prelude + COMMAND, f"{ARGUMENTS} --threads 2 --out two")
    until(lambda: (tmp_path / f"{run.pid}.held").exists() and saved_trials(tmp_path / "two"))
    run.send_signal(signal.SIGINT)
    assert run.wait(60) == 130
    (tmp_path / "hold").unlink()
    saved, rerun = saved_trials(tmp_path / "two"), start(COMMAND, f"{ARGUMENTS} --threads 2 --out two")
    assert rerun.wait(120) == 0
    assert (tmp_path / str(rerun.pid)).stat().st_size == 300 - saved
    assert results(tmp_path / "two") == results(tmp_path / "one")


def test_a_cluster_survives_a_killed_run_and_a_lost_worker(start, tmp_path):
    distributed = pytest.importorskip("distributed")
    local = "--host 127.0.0.1 --no-dashboard --dashboard-address 127.0.0.1:0"
    scheduler = start(DASK, f"scheduler {local} --port 0 --scheduler-file scheduler.json")
    assert start(COMMAND, f"{ARGUMENTS} --threads 1 --out one").wait(120) == 0
    until(lambda: (tmp_path / "scheduler.json").exists() and "}" in (tmp_path / "scheduler.json").read_text())
    address = json.loads((tmp_path / "scheduler.json").read_text())["address"]
    workers = [start(DASK, f"worker {address} {local} --nthreads 1 --no-nanny") for _ in range(2)]
    on_cluster = f"{ARGUMENTS} --scheduler {address} --out cluster"

    (tmp_path / "hold").touch()
    run = start(COMMAND, on_cluster)
    until(lambda: all((tmp_path / f"{worker.pid}.held").exists() for worker in workers))
    until(lambda: saved_trials(tmp_path / "cluster") == 40)
    with distributed.Client(address, set_as_default=False) as client:
        run.kill()
        until(lambda: not client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks)))
        rerun = start(COMMAND, on_cluster)
        until(lambda: all(client.processing().values()))
    workers[0].kill()
    (tmp_path / "hold").unlink()
    assert rerun.wait(120) == 0
    assert not (tmp_path / str(rerun.pid)).exists(), "the trials must run on the workers"
    assert results(tmp_path / "cluster") == results(tmp_path / "one")

    (tmp_path / "hold").touch()
    (held := tmp_path / f"{workers[1].pid}.held").unlink()
    orphan = start(COMMAND, f"{ARGUMENTS} --scheduler {address} --out orphan")
    until(held.exists)
    scheduler.kill()
    assert orphan.wait(120) == 2, "a lost scheduler must end the run, not hang it"


def invoke(arguments):
    return CliRunner().invoke(app, ["sweep", *arguments.split()], catch_exceptions=False)


def test_listing():
    assert "chi2-horizon" in invoke("").output


def test_exit_status_follows_the_verdict(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    right, wrong = (invoke(f"generative-horizon --over h=10,300 --theory {power}") for power in (3, 4))
    assert (right.exit_code, wrong.exit_code) == (0, 1)
    assert "theory 4: refuted" in wrong.output
    assert (tmp_path / "reports/sweeps/generative-horizon/scaling.png").exists()
    with pytest.raises(InputError, match="other settings: seed"):
        invoke("generative-horizon --over h=10,300 --seed 1")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--over h", "KEY=VALUE"),
        ("--set epsilon=small", "epsilon must be a number"),
        ("--budgets 1,x", "budget must be a whole number, not 'x'"),
        ("--threads 0", "--threads must"),
        ("--threads 2 --scheduler 127.0.0.1:1", "not both"),
        ("--learner missing.py:f", "missing.py"),
    ],
)
def test_bad_calls(arguments, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=message):
        invoke(f"generative-horizon {arguments}")


def test_an_absent_scheduler(tmp_path):
    dask = pytest.importorskip("dask")
    with socket.socket() as closed, dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}):
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match="cannot reach"):
            invoke(f"generative-horizon --scheduler 127.0.0.1:{closed.getsockname()[1]}")
