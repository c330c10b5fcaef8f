"""The files beside a user's function, and sending them with it to workers that cannot import them."""

import contextlib
import functools
import inspect
import pickle
import sys
import sysconfig
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from theorycheck.errors import InputError


def neighbours(function: Any) -> dict[str, ModuleType]:
    """The loaded modules that were imported from the same folder as a callable, unless that is installed."""
    inner = inspect.unwrap(getattr(function, "func", function))
    code = inner if inspect.isroutine(inner) else type(inner).__call__
    home = getattr(code, "__globals__", None)
    if home is None:
        return {}
    folder = _import_folder(home) or Path.cwd()  # a notebook has no file
    libraries = [Path(sysconfig.get_path(name)).resolve() for name in ("stdlib", "purelib", "platlib")]
    if folder in libraries or folder.name in ("site-packages", "dist-packages"):
        return {}
    return {
        name: module
        for name, module in list(sys.modules.items())
        if type(module) is ModuleType
        and name == module.__name__
        and name.partition(".")[0] not in ("theorycheck", "__main__")
        and _import_folder(vars(module)) == folder
    }


def _import_folder(names: dict[str, Any]) -> Path | None:
    """The entry of ``sys.path`` that a module, given by its globals, came from."""
    file = names.get("__file__")
    if not isinstance(file, str) or not file.endswith(".py"):
        return None
    package = names.get("__package__")
    return _ancestor(file, package.count(".") + 1 if package else 0)


@functools.cache
def _ancestor(file: str, depth: int) -> Path | None:
    parents = Path(file).resolve().parents
    return parents[depth] if depth < len(parents) else None


class Portable:
    """A function that is pickled together with the code that it needs from ``modules``."""

    def __init__(self, function: Callable[..., Any], modules: dict[str, ModuleType]) -> None:
        self.function, self.modules = function, modules

    def __call__(self, *arguments: Any) -> Any:
        return self.function(*arguments)

    def __reduce__(self) -> tuple[Any, ...]:
        # It is unpacked when it is called, so that a failure is the task's and not the scheduler's.
        return functools.partial, (_unpack_and_call, self._pickled)

    @functools.cached_property
    def _pickled(self) -> bytes:
        import cloudpickle

        added = [
            m for name, m in self.modules.items() if name not in cloudpickle.list_registry_pickle_by_value()
        ]
        for module in added:
            cloudpickle.register_pickle_by_value(module)
        try:
            with contextlib.suppress(TypeError, pickle.PicklingError):
                return bytes(cloudpickle.dumps(self.function))
        finally:
            for module in added:
                cloudpickle.unregister_pickle_by_value(module)
        try:  # a global such as a lock cannot be sent, but a worker that can import its module rebuilds it
            return bytes(cloudpickle.dumps(self.function))
        except (TypeError, pickle.PicklingError) as error:
            raise InputError(f"the learner cannot be sent to a worker: {error}") from None


def _unpack_and_call(pickled: bytes, *arguments: Any) -> Any:
    try:
        return pickle.loads(pickled)(*arguments)
    except ImportError as error:
        raise InputError(
            f"a worker cannot import what the learner needs ({error}). Install it on every worker. "
            "A file beside the learner's is sent with it if it is imported at the top, not inside a function"
        ) from None
