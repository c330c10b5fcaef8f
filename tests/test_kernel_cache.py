"""The kernels' cache on disk: whatever goes wrong with it costs a compilation, and never a wrong number."""

import errno
import importlib.util
import os
import subprocess
import sys

import llvmlite
import numba
import numpy as np
import pytest
from numba.core import caching, cpu, dispatcher, options

from theorycheck.kernels import jit

SOURCE = """
from theorycheck.kernels.jit import kernel

@kernel(allocates=False)
def doubled(x):
    return 2 * x[0]
"""
WHOLE, REAL = np.array([3]), np.array([0.25])

pytestmark = pytest.mark.skipif(numba.config.DISABLE_JIT, reason="nothing is compiled")


@pytest.fixture
def fresh(tmp_path, monkeypatch):
    """Gives the kernel as a new process would have it, with its cache in a folder of its own."""
    file = tmp_path / "small_kernel.py"
    file.write_text(SOURCE)
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))

    def forget():
        jit._fingerprint.cache_clear()
        jit._can_skip_counting.cache_clear()

    def load():
        forget()
        spec = importlib.util.spec_from_file_location("small_kernel", file)
        module = importlib.util.module_from_spec(spec)
        monkeypatch.setitem(sys.modules, "small_kernel", module)
        spec.loader.exec_module(module)
        return module.doubled

    yield load
    forget()


def hits(kernel):
    return sum(kernel.stats.cache_hits.values())


def full_disk(*_):
    raise OSError(errno.ENOSPC, "No space left on device")


def test_a_later_process_reuses_the_code_and_needs_no_lock(fresh, monkeypatch):
    def no_locks(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", no_locks)
    assert fresh()(WHOLE) == 6
    later = fresh()
    assert (later(WHOLE), hits(later)) == (6, 1)


@pytest.mark.skipif(numba.version_info.short > jit._LAST_KNOWN_NUMBA, reason="Numba loads in its own way")
def test_stored_code_runs_without_the_compilers_library_and_a_miss_then_compiles(tmp_path):
    (tmp_path / "small_kernel.py").write_text(SOURCE.replace("allocates=False", "").replace("x[0]", "x"))
    start = "import sys, numpy as np; from small_kernel import doubled; assert doubled(np.array([3])) == 6;"
    later = "assert 'numba.np.linalg' not in sys.modules; assert doubled(np.array([0.25])) == 0.5"
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    for code in (start, start + later):
        subprocess.run([sys.executable, "-c", code], cwd=tmp_path, env=environment, check=True)


@pytest.mark.parametrize("event", ["upgrade", "lost index"])
def test_a_failed_write_never_leaves_other_code_in_place(fresh, tmp_path, monkeypatch, event):
    assert fresh()(WHOLE) == 6
    if event == "upgrade":
        monkeypatch.setattr(numba, "__version__", "99.0")
    else:
        next(tmp_path.rglob("*.nbi")).unlink()
    with monkeypatch.context() as patch:
        patch.setattr(caching.IndexDataCacheFile, "_save_data", full_disk)
        assert fresh()(REAL) == 0.5
    assert fresh()(REAL) == 0.5
    healed = fresh()
    assert (healed(REAL), hits(healed)) == (0.5, 1)


@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
def test_a_damaged_file_is_replaced(fresh, tmp_path, pattern):
    fresh()(WHOLE)
    file = next(tmp_path.rglob(pattern))
    file.write_bytes(file.read_bytes()[:40])
    assert fresh()(WHOLE) == 6
    healed = fresh()
    assert (healed(WHOLE), hits(healed)) == (6, 1)


@pytest.mark.parametrize(
    ("owner", "name"),
    [
        (numba, "__version__"),
        (llvmlite, "__version__"),
        (np, "__version__"),
        (sys, "version"),
        (numba.config, "BOUNDSCHECK"),
        (numba.config, "OPT"),
    ],
)
def test_another_compiler_has_another_folder(fresh, monkeypatch, owner, name):
    before = fresh().stats.cache_path
    monkeypatch.setattr(owner, name, "99")
    assert fresh().stats.cache_path != before


def test_an_unwritable_folder_does_not_send_the_code_to_one_with_no_hash(fresh, tmp_path):
    (tmp_path / "cache").write_text("a file, so that no folder can be made")
    assert fresh()(WHOLE) == 6
    assert not list(tmp_path.rglob("*.nb?"))


@pytest.mark.parametrize("hook", ["enable_caching", "cache_path", "_cache_file", "_nrt"])
def test_a_numba_without_a_private_name_still_gives_the_answer(fresh, tmp_path, monkeypatch, hook):
    if hook == "_nrt":
        owner = next(c for c in cpu.CPUTargetOptions.__mro__ if "_nrt" in vars(c))
        assert isinstance(owner._nrt, options.TargetOptions.Mapping)
        monkeypatch.delattr(owner, "_nrt")
    elif hook == "_cache_file":
        monkeypatch.setattr(caching, "IndexDataCacheFile", lambda **_: object())
    else:
        monkeypatch.delattr(caching.Cache if hook == "cache_path" else dispatcher.Dispatcher, hook)
    assert fresh()(REAL) == 0.5
    assert bool(list(tmp_path.rglob("*.nbc"))) == (hook == "_nrt")
