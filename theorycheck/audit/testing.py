"""An audit as a pytest test."""

from collections.abc import Callable
from types import MethodType
from typing import Any

from theorycheck.audit.roles import Role
from theorycheck.errors import InputError


def as_test(
    audit: Callable[..., Any], /, **options: Any
) -> Callable[[Callable[..., Any]], Callable[[], None]]:
    """Turn a subject into a test that fails unless ``audit(subject, **options)`` held.

    >>> from theorycheck import audit
    >>> @audit.as_test(audit.bellman, cases=20)
    ... def test_my_backup(P, r, gamma, Q):
    ...     return r + gamma * P @ Q.max(axis=1)
    >>> test_my_backup()

    Args:
        audit: One of the built-in audits, or a `Role`.
        **options: Those of that audit.
    """
    if not getattr(audit, "__module__", "").startswith("theorycheck.audit") and not isinstance(audit, Role):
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
