"""The lessons."""

from collections.abc import Iterable
from typing import Any


def lessons_for(claim_ids: Iterable[str]) -> list[dict[str, Any]]:
    """The lessons on any of these claims. None is written yet."""
    return []
