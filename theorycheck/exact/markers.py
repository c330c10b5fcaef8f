"""How a function says what it does differently in an exact replay. Nothing here loads flint."""

from collections.abc import Callable
from typing import Any, TypeVar

from theorycheck.errors import NotExact
from theorycheck.validation import is_exact

F = TypeVar("F", bound=Callable[..., Any])


def in_replay(replacement: Callable[..., Any]) -> Callable[[F], F]:
    """Mark a function for which a replay calls ``replacement``, as it is."""

    def mark(function: F) -> F:
        function.in_replay = replacement  # type: ignore[attr-defined]
        return function

    return mark


def floats_only(reason: str) -> Callable[[F], F]:
    """Mark a function that cannot be replayed exactly. ``reason`` goes into the result."""

    def refuse(*_: Any, **__: Any) -> None:
        raise NotExact(reason)

    return in_replay(refuse)


def stays_float(function: F) -> F:
    """Mark a function that a replay calls as it is, such as a first guess that is then checked exactly."""
    return in_replay(function)(function)


@in_replay(lambda: 0)
def roundoff() -> float:
    """The relative spacing of floats, or 0 in an exact replay."""
    return 2.0**-52


def widen(x: Any, radius: Any) -> Any:
    """``x`` in floats. In an exact replay, balls that hold everything within ``radius`` of ``x``."""
    if not is_exact(x):
        return x
    from flint import arb

    from theorycheck.exact.number import Exact

    return x + Exact(radius) * Exact(arb(0, 1))


def first_best(Q: Any) -> Any:
    """The argmax along the last axis. In a replay, balls that agree to a hundred digits count as tied."""
    if not is_exact(Q):
        return Q.argmax(axis=-1)
    return ((Q.max(axis=-1, keepdims=True) - Q) * 10**100 < 1).argmax(axis=-1)


def exactly(function: Callable[..., Any]) -> Callable[..., Any]:
    """``function`` computed without rounding, on rational readings of its arguments (0.1 is 1/10)."""
    from theorycheck.exact.data import exact_data
    from theorycheck.exact.lifting import lift
    from theorycheck.exact.number import replaying, this_replay

    def call(*args: Any, **options: Any) -> Any:
        args, options = tuple(map(exact_data, args)), {k: exact_data(v) for k, v in options.items()}
        with replaying(this_replay.steps):
            return lift(function)(*args, **options)

    return call
