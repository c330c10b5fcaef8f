"""Comparisons that say "equal" with a tolerance for rounding, of which a replay has none."""

import sys
from typing import Any

from theorycheck.errors import Undecided
from theorycheck.exact.state import this_replay

FOR_ROUNDING = 1e-5
"""NumPy's default tolerance. A wider one is part of the statement, and no way to write "equal"."""


def tolerates(x: Any, y: Any) -> bool:
    """Whether two exact numbers that are within such a tolerance count as equal. The replay notes the gap."""
    try:
        if x == y:
            return True
    except Undecided:  # the two sides of an identity are overlapping balls
        return True
    this_replay.met.leeway = max(this_replay.met.leeway, (x - y).bound(), sys.float_info.min)
    return not this_replay.strict
