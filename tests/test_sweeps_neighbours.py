"""A learner that imports the file beside it: on workers that cannot, and after that file is edited."""

import sys

import pytest

import theorycheck as tc
from theorycheck.cli.loading import load_function
from theorycheck.sweeps.run import sweep

SMALL = {"fixed": {"h": 9}, "budgets": [999], "trials": 20, "chunk": 5}
HELPER = "def guess(samples):\n    return [({} * samples.counts[0, :, 1]).argmax(), 0]\n"
LEARNERS = """
import beside
from beside import guess

def by_module(samples):
    return beside.guess(samples)

def by_name(samples):
    return guess(samples)

def late(samples):
    import beside
    return beside.guess(samples)
"""


@pytest.fixture(scope="module")
def cluster():
    """One worker process on the loopback interface, started before the learner's folder is on the path."""
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "dashboard_address": None, "n_workers": 1, "threads_per_worker": 1}
    options["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(**options) as local,
        distributed.Client(local, set_as_default=False) as client,
    ):
        yield client.get_executor(pure=False)


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    (tmp_path / "learners.py").write_text(LEARNERS)

    def load(name, weight=1):
        (tmp_path / "beside.py").write_text(HELPER.format(weight))
        sys.modules.pop("beside", None)
        return load_function(f"{tmp_path / 'learners.py'}:{name}")

    yield load
    sys.modules.pop("beside", None)


@pytest.mark.parametrize("name", ["by_module", "by_name"])
def test_a_cluster_runs_the_neighbour_as_it_is_now(cluster, load, name):
    found = []
    for weight in (1, -1):
        learner = load(name, weight)
        found.append(sweep("generative-horizon", learner, **SMALL, executor=cluster).rows)
        assert found[-1] == sweep("generative-horizon", learner, **SMALL).rows
    assert found[0] != found[1]


def test_an_import_that_fails_on_a_worker_is_named(cluster, load):
    with pytest.raises(tc.InputError, match=r"a worker cannot import .*'beside'"):
        sweep("generative-horizon", load("late"), **SMALL, executor=cluster)


@pytest.mark.parametrize("name", ["by_module", "by_name"])
def test_a_checkpoint_is_refused_once_the_neighbour_changes(load, tmp_path, name):
    settings = {**SMALL, "checkpoint": tmp_path / "checkpoint.json"}
    first = sweep("generative-horizon", load(name), **settings)
    assert sweep("generative-horizon", load(name), **settings).rows == first.rows
    with pytest.raises(tc.InputError, match="other settings: learner's code"):
        sweep("generative-horizon", load(name, -1), **settings)


def test_a_deeply_nested_checkpoint_is_named(tmp_path):
    (tmp_path / "checkpoint.json").write_text("[" * 100_000)
    with pytest.raises(tc.InputError, match="not a sweep's checkpoint"):
        sweep("generative-horizon", **SMALL, checkpoint=tmp_path / "checkpoint.json")
