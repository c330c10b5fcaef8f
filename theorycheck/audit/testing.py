"""An audit as a pytest test."""

from collections.abc import Callable
from types import MethodType
from typing import Any

from theorycheck.errors import InputError


def as_test(
    audit: Callable[..., Any], /, **options: Any
) -> Callable[[Callable[..., Any]], Callable[[], None]]:
    """Turn a subject into a test that fails unless ``audit(subject, **options)`` held.

    >>> @audit.as_test(audit.planner, returns="policy")
    ... def test_my_solver(P, r, gamma):
    ...     return my_solver(P, r, gamma).policy
    """
    if not getattr(audit, "__module__", "").startswith("theorycheck.audit"):
        raise InputError("as_test needs an audit, as in @audit.as_test(audit.planner)")

    def decorate(subject: Callable[..., Any]) -> Callable[[], None]:
        def test(*instance: Any) -> None:  # pytest passes one to a method of a test class
            import pytest

            result = audit(MethodType(subject, *instance) if instance else subject, **options)
            if result.verdict != "held":
                pytest.fail(str(result), pytrace=False)

        # Not functools.wraps: pytest would take the subject's parameters for fixtures.
        test.__name__, test.__doc__ = getattr(subject, "__name__", "test"), subject.__doc__
        test.__dict__["pytestmark"] = getattr(subject, "pytestmark", [])
        return test

    return decorate
