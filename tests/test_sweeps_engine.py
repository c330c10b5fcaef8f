"""Jobs in chunks: the same bits on any executor, and after any interruption."""

import dataclasses
import functools
import json
import shutil
import threading
import tracemalloc
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from pytest import approx

from theorycheck import InputError
from theorycheck.sweeps.fingerprint import fingerprint
from theorycheck.sweeps.jobs import Job, run_job

FIXTURE = Path(__file__).parent / "fixtures" / "sweep-checkpoint-format-1.json"


def sample(point, trials, seed):
    """Whole numbers that depend on the seed, and on no library's random stream."""
    return point + np.array([pow(seed + i, 3, 101) for i in range(trials)])


JOB = Job(sample, [0, 1e9], trials=50, chunk=8, seed=7, settings={"what": "cubes"})


class Counting(Executor):
    """Runs each call at once, and fails those whose numbers are listed."""

    def __init__(self, failing=()):
        self.calls, self.failing = 0, failing

    def submit(self, function, /, *args):
        future = Future()
        if self.calls in self.failing:
            future.set_exception(RuntimeError("lost"))
        else:
            future.set_result(function(*args))
        self.calls += 1
        return future


def test_moments_are_those_of_all_the_outcomes():
    seen = {0: [], 1e9: []}

    def recording(point, trials, seed):
        seen[point].extend(sample(0, trials, seed))
        return sample(point, trials, seed)

    for found, (point, x) in zip(
        run_job(dataclasses.replace(JOB, sample=recording)), seen.items(), strict=True
    ):
        central = [np.mean((x - np.mean(x)) ** k) for k in (2, 3, 4)]
        assert dataclasses.astuple(found) == approx((50, point + np.mean(x), *central), rel=1e-9)
    assert sorted(seen[0]) != sorted(seen[1e9])


def test_threads_and_order_change_no_bit():
    job = Job(lambda point, n, seed: np.random.default_rng(seed).lognormal(0, 3, n), "abc", 3000, 7)
    with ThreadPoolExecutor(1) as one, ThreadPoolExecutor(5) as five:
        assert run_job(job, executor=one) == run_job(job, executor=five) == run_job(job, executor=Counting())
    assert run_job(job) != run_job(dataclasses.replace(job, seed=1))


def test_a_rerun_does_only_the_missing_chunks(tmp_path):
    path, rest, again, told = tmp_path / "c.json", Counting(), Counting(), []
    with pytest.raises(RuntimeError, match="lost"):
        run_job(JOB, executor=Counting(failing={2, 5, 12, 13}), checkpoint=path)
    assert run_job(JOB, executor=rest, checkpoint=path, progress=lambda *a: told.append(a)) == run_job(JOB)
    assert run_job(JOB, executor=again, checkpoint=path) == run_job(JOB)
    assert (rest.calls, again.calls, told[0], told[-1]) == (4, 0, (80, 100), (100, 100))


def test_ctrl_c_does_not_wait_for_a_running_chunk(tmp_path):
    release, first = threading.Event(), threading.Lock()

    def stuck(point, trials, seed):
        assert first.acquire(blocking=False) or release.wait(60)
        return sample(point, trials, seed)

    def interrupt(done, total):
        if done:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run_job(dataclasses.replace(JOB, sample=stuck), checkpoint=tmp_path / "c.json", progress=interrupt)
    release.set()
    rest = Counting()
    assert run_job(JOB, executor=rest, checkpoint=tmp_path / "c.json") == run_job(JOB)
    assert rest.calls == JOB.chunks - 1


def test_a_format_1_checkpoint_opens(tmp_path):
    rest = Counting()
    assert run_job(JOB, executor=rest, checkpoint=shutil.copy(FIXTURE, tmp_path)) == run_job(JOB)
    assert rest.calls == 4


@pytest.mark.parametrize(
    "change", [{"seed": 8}, {"trials": 51}, {"chunk": 9}, {"points": [0, 1]}, {"settings": {"what": "else"}}]
)
def test_other_settings_are_refused_and_the_file_is_kept(change, tmp_path):
    path = Path(shutil.copy(FIXTURE, tmp_path))
    with pytest.raises(InputError, match=f"other settings: {next(iter(change.get('settings', change)))}"):
        run_job(dataclasses.replace(JOB, **change), checkpoint=path)
    assert path.read_bytes() == FIXTURE.read_bytes()


@pytest.mark.parametrize(
    "damage",
    [
        {"format": 2},
        {"started": 3},
        {"unfinished": []},
        {"sums": [["x"]]},
        {"sums": 3},
        {"job": []},
        "{",
        "[]",
    ],
)
def test_a_damaged_checkpoint_is_refused(damage, tmp_path):
    path = tmp_path / "c.json"
    path.write_text(
        damage if isinstance(damage, str) else json.dumps(json.loads(FIXTURE.read_text()) | damage)
    )
    with pytest.raises(InputError, match="cannot resume"):
        run_job(JOB, checkpoint=path)


def test_memory_is_flat_in_the_number_of_trials():
    def peak(chunks):
        tracemalloc.start()
        run_job(Job(lambda point, n, seed: np.zeros(n), [0], 100 * chunks, 100), executor=Counting())
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(3000) < 1.25 * peak(1100)


@pytest.mark.parametrize("outcomes", [[1, np.nan], [1], [0, 1e200]])
def test_unusable_outcomes_are_refused(outcomes):
    with pytest.raises(InputError, match="outcomes"):
        run_job(Job(lambda *_: outcomes, [0], 2, 2))


SOURCE = """
import functools
RATE = 0.5
class Agent:
    def __init__(self, k=6): self.k = k
    def __call__(self, x): return helper(x) in {"a", "b"}
def helper(x): return [x * RATE for _ in range(3)]
def make(k):
    def learner(x, scale=2): return Agent()(x) + k * learner(x)
    return learner
f = functools.partial(make(4), scale=9)
g = Agent(8)
"""


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        *(("f", old, old[:-1] + "7") for old in ("0.5", "range(3", "make(4", "scale=9", "k=6")),
        ("f", "x * RATE", "x + RATE"),
        ("g", "Agent(8", "Agent(7"),
        ("g", '"a"', '"c"'),
    ],
)
def test_a_fingerprint_follows_everything_that_the_code_uses(name, old, new):
    @functools.cache
    def digest(source):
        exec(source, space := {"__name__": "mine"})
        return fingerprint(space[name])

    assert (
        digest(SOURCE) == digest(f"# a comment\n{SOURCE}\nunrelated = 1") != digest(SOURCE.replace(old, new))
    )
