"""Calls that a claim makes beside its mathematics: logs, timers and assertions."""

import logging
from collections.abc import Callable
from fractions import Fraction
from typing import Any

import numpy as np

from theorycheck.errors import NotExact
from theorycheck.exact.array import exact_array
from theorycheck.exact.library.numerics import allclose

_LEVELS = ("debug", "info", "warning", "error", "exception", "critical", "log")
_CLOCKS = ("monotonic", "perf_counter", "process_time", "time")


def _nothing(*_: Any, **__: Any) -> None:
    """A replay writes no log."""


class Logger:
    """Stands for any logger."""

    debug = info = warning = error = exception = critical = log = _nothing


class _Time:
    """A reading of a clock. It may be subtracted, scaled and printed, but it decides nothing."""

    def _same(self, *_: Any) -> "_Time":
        return self

    def _refuse(self, *_: Any) -> Any:
        raise NotExact("the result depends on a clock")

    def __format__(self, spec: str) -> str:
        return "a time"

    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __truediv__ = __round__ = _same
    __bool__ = __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = __hash__ = _refuse


def _asserting(holds: Callable[..., Any]) -> Callable[..., None]:
    def check(*args: Any, err_msg: str = "", verbose: bool = True, **options: Any) -> None:
        if not np.all(holds(*args, **options)):
            raise NotExact("this assertion fails in exact arithmetic")

    return check


def _close(actual: Any, desired: Any, rtol: Any = Fraction(1, 10**7), atol: Any = 0) -> bool:
    return allclose(actual, desired, rtol, atol, equal_nan=True)


def _almost_equal(actual: Any, desired: Any, decimal: int) -> Any:
    return abs(exact_array(actual) - exact_array(desired)) < Fraction(3, 2) / Fraction(10) ** int(decimal)


def stand_in(x: Any) -> Logger | None:
    """The counterpart of a logger. None for anything else."""
    return Logger() if isinstance(x, logging.Logger) else None


COUNTERPARTS: dict[str, Any] = {
    **{f"logging.{level}": _nothing for level in _LEVELS},
    **{f"time.{clock}": _Time for clock in _CLOCKS},
    "logging.getLogger": lambda name=None: Logger(),
    "warnings.warn": _nothing,
    "numpy.testing.assert_allclose": _asserting(_close),
    "numpy.testing.assert_almost_equal": _asserting(lambda a, b, decimal=7: _almost_equal(a, b, decimal)),
    "numpy.testing.assert_array_almost_equal": _asserting(
        lambda a, b, decimal=6: _almost_equal(a, b, decimal)
    ),
    "numpy.testing.assert_array_equal": _asserting(lambda a, b: exact_array(a) == exact_array(b)),
    "numpy.testing.assert_array_less": _asserting(lambda a, b: exact_array(a) < exact_array(b)),
    "numpy.testing.assert_equal": _asserting(lambda a, b: exact_array(a) == exact_array(b)),
}
