"""The one jit decorator: compiled on first use, cached on disk, and releasing the GIL.

Numba's own cache misses an edit to a callee in another file, and ignores bounds checking. Here the cache
folder is named by a hash of the kernel's file, of every kernel file that it imports, and of the compiler.
That takes some of Numba's private names. Where one is missing, the kernel is compiled in every process.
"""

import contextlib
import functools
import hashlib
import logging
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, overload

import llvmlite
import numba
import numpy as np
import platformdirs

F = TypeVar("F", bound=Callable[..., Any])

_FOLDER = Path(__file__).parent
_IMPORT = re.compile(r"^from theorycheck\.kernels\.(\w+) import", re.MULTILINE)
# The settings that change the machine code. Numba itself keeps the code for each processor apart.
_SETTINGS = (
    "BOUNDSCHECK",
    "OPT",
    "LOOP_VECTORIZE",
    "SLP_VECTORIZE",
    "ENABLE_AVX",
    "DISABLE_INTEL_SVML",
    "DEBUGINFO_DEFAULT",
)
# Code that is loaded without a symbol that it needs crashes, so a later Numba than this loads in its own way.
_LAST_KNOWN_NUMBA = (0, 68)


@overload
def kernel(function: F, /) -> F: ...
@overload
def kernel(*, vectorise: bool = False, inline: bool = False, allocates: bool = True) -> Callable[[F], F]: ...
def kernel(
    function: F | None = None, /, *, vectorise: bool = False, inline: bool = False, allocates: bool = True
) -> Any:
    """Compile a function of plain arrays and numbers.

    ``vectorise`` lets sums be reordered and fused; NaN and infinity keep their meaning.
    ``inline`` pastes the function into its callers. With ``vectorise`` LLVM does that, and not Numba, whose
    copy would follow the caller's rules for sums.
    ``allocates=False`` is for a function that neither makes nor returns an array. It is spared the atomic
    counting of references to its arguments, which can cost more than a short kernel does.
    """
    if function is None:
        return functools.partial(kernel, vectorise=vectorise, inline=inline, allocates=allocates)
    options = {
        "nogil": True,
        "error_model": "numpy",
        "fastmath": {"reassoc", "contract"} if vectorise else False,
        "inline": "always" if inline and not vectorise else "never",
        "forceinline": inline and vectorise,
    }
    if numba.config.DISABLE_JIT:
        return function
    if _can_skip_counting():
        options["_nrt"] = allocates
    compiled = numba.njit(function, **options)
    try:
        _cache(compiled, Path(function.__code__.co_filename))
    except (
        AttributeError,
        OSError,
        RuntimeError,
        TypeError,
    ):  # a private name changed, or nothing is writable
        return numba.njit(function, **options)  # afresh, since the first may have an unguarded cache
    return compiled


@functools.cache
def _can_skip_counting() -> bool:
    """Whether Numba has the private option ``_nrt``. It would refuse an unknown one only on compiling."""
    try:
        return hasattr(numba.njit(lambda: None, _nrt=False).targetdescr.options, "_nrt")
    except (AttributeError, KeyError, TypeError):
        return False


def _cache(compiled: Any, source: Path) -> None:
    previous = numba.config.CACHE_DIR
    folder = Path(previous or platformdirs.user_cache_dir("theorycheck"), _fingerprint(source))
    numba.config.CACHE_DIR = str(folder)
    try:
        compiled.enable_caching()
    finally:
        numba.config.CACHE_DIR = previous
    cache = compiled._cache
    if not Path(cache.cache_path).is_relative_to(folder):
        raise OSError("Numba fell back on a folder of its own, where an edit would go unnoticed")
    cache._cache_file = _LabelledEntries(cache._cache_file)
    if numba.version_info.short <= _LAST_KNOWN_NUMBA:
        _load_without_the_compiler(cache)


def _load_without_the_compiler(cache: Any) -> None:
    """Numba imports all that it can compile, and SciPy, before it reads a cache: a third of a second.

    Compiled code needs only the allocator, unless it hashes a string, which no kernel may do. On a miss, the
    compiler imports the rest by itself.
    """
    from numba.core.runtime import rtsys

    def load_overload(signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        return cache._load_overload(signature, context)

    cache.load_overload = load_overload


class _LabelledEntries:
    """Numba's store of one kernel's code, with each entry labelled by the key that it was compiled for.

    Numba writes its index before the code. After a failed write, or two at once, the index can point to the
    code of another signature, which would run and return garbage. The label turns that into a miss.
    """

    def __init__(self, store: Any) -> None:
        self._save, self._load, self.flush = store.save, store.load, store.flush

    def save(self, key: Any, code: Any) -> None:
        with contextlib.suppress(Exception):  # a full disk, or an index that cannot be read or replaced
            self._save(key, (key, code))

    def load(self, key: Any) -> Any:
        try:
            label, code = self._load(key) or (None, None)
        except Exception:  # unpickling a damaged file can raise anything
            label = code = None
            with contextlib.suppress(OSError):
                self.flush()
        if label == key:
            return code
        _announce()
        return None


@functools.cache
def _announce() -> None:
    logging.getLogger("theorycheck").warning("theorycheck: compiling kernels; later runs will reuse them")


@functools.cache
def _fingerprint(source: Path) -> str:
    text = source.read_text(encoding="utf-8")
    imported = [_fingerprint(_FOLDER / f"{name}.py") for name in _IMPORT.findall(text)]
    versions = sys.version, numba.__version__, llvmlite.__version__, np.__version__
    settings = [getattr(numba.config, name, None) for name in _SETTINGS]
    parts = text, imported, versions, settings, _can_skip_counting()
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]
