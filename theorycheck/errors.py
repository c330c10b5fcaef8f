"""The exceptions that theorycheck raises on purpose."""

from collections.abc import Sequence


class InputError(ValueError):
    """A wrong call or bad input. The message names the cause; the command line exits with status 2."""


class Inaccurate(ArithmeticError):
    """A solver could not vouch for its answer. The engine counts the case as undecided."""


class NotExact(BaseException):
    """An exact replay met something that works only in floating point.

    It derives from ``BaseException`` so that an ``except Exception`` in a claim cannot swallow it.
    """


class Undecided(NotExact):
    """Two balls overlap, so a comparison has no certain answer."""


class Endless(InputError):
    """A total reward is not finite. ``cause`` has a ``{}`` for the first state of the ``cycle`` at fault."""

    def __init__(self, cause: str, cycle: Sequence[int | str]) -> None:
        super().__init__(cause, cycle)
        self.cause, self.cycle = cause, cycle

    def __str__(self) -> str:
        states = list(map(str, self.cycle))
        shown = states if len(states) <= 8 else [*states[:6], "…", states[-1]]
        return (
            f"with gamma = 1, {self.cause.format(f'state {states[0]}')}, as on the cycle "
            f"{' → '.join([*shown, states[0]])}; use a gamma below 1, or let the episodes end"
        )
