"""The one jit decorator: compiled on first use, cached on disk, and releasing the GIL.

Numba's own cache misses an edit to a callee in another file, and ignores bounds checking. Here the cache
folder is named by a hash of the kernel's file, of every kernel file that it imports, and of that setting.
"""

import contextlib
import functools
import hashlib
import logging
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, overload

import numba
import platformdirs

F = TypeVar("F", bound=Callable[..., Any])

_FOLDER = Path(__file__).parent
_IMPORT = re.compile(r"^from theorycheck\.kernels\.(\w+) import", re.MULTILINE)


@overload
def kernel(function: F, /) -> F: ...
@overload
def kernel(*, vectorise: bool = False, inline: bool = False, allocates: bool = True) -> Callable[[F], F]: ...
def kernel(
    function: F | None = None, /, *, vectorise: bool = False, inline: bool = False, allocates: bool = True
) -> Any:
    """Compile a function of plain arrays and numbers.

    ``vectorise`` lets sums be reordered and fused; NaN and infinity keep their meaning.
    ``inline`` pastes the function into its callers.
    ``allocates=False`` is for a function that neither makes nor returns an array. It is spared the atomic
    counting of references to its arguments, which can cost more than a short kernel does.
    """
    if function is None:
        return functools.partial(kernel, vectorise=vectorise, inline=inline, allocates=allocates)
    compiled = numba.njit(
        function,
        nogil=True,
        error_model="numpy",
        fastmath={"reassoc", "contract"} if vectorise else False,
        inline="always" if inline else "never",
        _nrt=allocates,
    )
    if not numba.config.DISABLE_JIT:
        _cache(compiled, Path(function.__code__.co_filename))
    return compiled


def _cache(compiled: Any, source: Path) -> None:
    previous = numba.config.CACHE_DIR
    folder = Path(previous or platformdirs.user_cache_dir("theorycheck"), _fingerprint(source))
    numba.config.CACHE_DIR = str(folder)
    try:
        compiled.enable_caching()
    except RuntimeError:  # no folder is writable, so every process compiles
        return
    finally:
        numba.config.CACHE_DIR = previous
    cache = compiled._cache
    save, load = cache.save_overload, cache.load_overload

    def save_alone(*args: Any) -> None:
        """Two processes that save different signatures at once can cross their entries."""
        from filelock import FileLock

        with contextlib.suppress(OSError), FileLock(Path(cache.cache_path, "lock")):
            save(*args)

    def load_or_announce(*args: Any) -> Any:
        found = load(*args)
        if found is None:
            _announce()
        return found

    cache.save_overload, cache.load_overload = save_alone, load_or_announce


@functools.cache
def _announce() -> None:
    logging.getLogger("theorycheck").warning("theorycheck: compiling kernels; later runs will reuse them")


@functools.cache
def _fingerprint(source: Path) -> str:
    text = source.read_text(encoding="utf-8")
    imported = [_fingerprint(_FOLDER / f"{name}.py") for name in _IMPORT.findall(text)]
    return hashlib.sha256(repr((text, imported, numba.config.BOUNDSCHECK)).encode()).hexdigest()[:16]
