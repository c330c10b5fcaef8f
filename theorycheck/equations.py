"""The mark that puts a function's defining equation beside it, for the prover.

The prover never runs a marked function. It calls the definition, with a `prover.solutions.Let` and then the
same arguments, as tables whose axes may have any length. Each proof checks the definitions that it used
against the function itself, on concrete models.
"""

from collections.abc import Callable
from typing import Any, TypeVar

F = TypeVar("F", bound=Callable[..., Any])


def defined_by(definition: Callable[..., Any]) -> Callable[[F], F]:
    """Mark a function with ``definition(let, *arguments)``, which says what it computes."""

    def mark(function: F) -> F:
        function.defined_by = definition, function  # type: ignore[attr-defined]
        return function

    return mark
