"""The exceptions that theorycheck raises on purpose."""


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
