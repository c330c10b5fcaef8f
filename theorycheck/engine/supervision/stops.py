"""What a result says of a call that never returned: the line that it had reached, and its case."""

import linecache
from collections.abc import Iterable
from typing import Any

from theorycheck.engine.cases import Case, encode
from theorycheck.engine.claims import Claim, shown
from theorycheck.spaces.domain import Point


def stopped(claim: Claim, what: str, stack: Iterable[tuple[str, int]], point: Point | None) -> dict[str, Any]:
    """The fields of the result. ``stack`` has files and lines, innermost first. The claim is not called."""
    reason = f"{claim.location}: {what}."
    for file, number in stack:
        if file == claim.code.co_filename or file in claim.domain.files:
            line = linecache.getline(file, number).strip()
            reason = f"{shown(file)}:{number}: {what}." + (f" It had reached `{line}`." if line else "")
            break
    # In floats, to the last digit: a cycle between tied actions often ends if the rounding changes.
    # It keeps no constructor, since that may be what never returned.
    case = None if point is None else Case(encode(point.described()))
    return {"verdict": "inconclusive", "reason": reason, "case": case, "notes": {"stopped": True}}
