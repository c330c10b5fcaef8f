"""What a claim returns: both sides of a relation, never a bool."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from theorycheck.errors import InputError
from theorycheck.mdp.checks import as_real, floats

Informative = bool | np.bool_ | Mapping[str, Any]


@dataclass(slots=True, eq=False)
class Relation:
    """``lhs sign rhs``, entry by entry. Made by `le`, `ge` and `eq`."""

    lhs: Any
    sign: str
    rhs: Any
    informative: Informative | None = None
    label: str = ""

    def __bool__(self) -> bool:
        raise InputError("a relation is not a bool: return it from the claim, or a list of several")

    def ordered(self) -> tuple[Any, Any]:
        """The side that should be smaller, then the other."""
        return (self.rhs, self.lhs) if self.sign == ">=" else (self.lhs, self.rhs)


def le(lhs: Any, rhs: Any, *, informative: Informative | None = None, label: str = "") -> Relation:
    """Claim that lhs ≤ rhs, for numbers or entry by entry.

    ``informative`` says whether this case could have failed; by default it could unless both sides are
    zero. A dictionary names several kinds of informative case, and each kind must then be reached.
    ``label`` tells this relation from the others that a claim returns.
    """
    return Relation(lhs, "<=", rhs, informative, label)


def ge(lhs: Any, rhs: Any, *, informative: Informative | None = None, label: str = "") -> Relation:
    """Claim that lhs ≥ rhs. See `le`."""
    return Relation(lhs, ">=", rhs, informative, label)


def eq(lhs: Any, rhs: Any, *, informative: Informative | None = None, label: str = "") -> Relation:
    """Claim that lhs = rhs. See `le`; by default every case is informative."""
    return Relation(lhs, "==", rhs, informative, label)


@dataclass(frozen=True)
class Chance:
    """A relation that may fail with probability at most ``delta``. Made by `whp`."""

    trial: Callable[..., Any]
    delta: float
    batched: bool


def whp(trial: Callable[..., Any], *, delta: float, batched: bool = False) -> Chance:
    """Claim that the relation returned by ``trial(rng)`` holds with probability at least 1 − ``delta``.

    ``rng`` is a NumPy generator, and must be the trial's only source of randomness. With ``batched``,
    ``trial(rng, n)`` runs n independent trials at once, and the first axis of its relation counts them.
    """
    if not callable(trial):
        raise InputError("whp needs a function trial(rng) that returns a relation")
    return Chance(trial, as_real(delta, "delta", 0, 1, open_lo=True, open_hi=True), batched)


class Unmet(BaseException):
    """A case does not meet the claim's assumptions, and misses them by ``distance`` (0 to 1)."""

    def __init__(self, distance: float) -> None:
        self.distance = distance


def assume(condition: Any) -> None:
    """Skip this case unless the condition holds (at every entry, for an array).

    Given a relation, as in ``assume(le(distance, 0.01))``, the search is also led towards cases that meet it.
    """
    if isinstance(condition, Relation):
        small, large = condition.ordered()
        if not np.all(small == large if condition.sign == "==" else small <= large):
            gap = np.asarray(floats(small - large), dtype=float)
            missed = float(np.abs(gap).sum() if condition.sign == "==" else gap.clip(min=0).sum())
            raise Unmet(missed / (1 + missed) if np.isfinite(missed) else 1.0)
    elif condition is not True and condition is not np.True_ and not np.all(condition):
        raise Unmet(1.0)


def relations_of(returned: Any) -> list[Relation]:
    """What a claim returned, as a list of relations."""
    if type(returned) is Relation:
        return [returned]
    if isinstance(returned, tuple | list) or hasattr(returned, "__next__"):
        items = list(returned)
        if all(type(item) is Relation for item in items):
            return items
        returned = next(item for item in items if type(item) is not Relation)
    raise InputError(
        f"it returned {'None' if returned is None else 'a ' + type(returned).__name__}; a claim returns both "
        "sides, as in `return tc.le(lhs, rhs)` (or tc.ge, tc.eq, or a list of them)"
    )


def aligned(small: Any, large: Any) -> tuple[np.ndarray, np.ndarray]:
    """Two sides as arrays of one shape. One may be stretched to the other's shape, but not both."""
    small, large = np.asanyarray(small), np.asanyarray(large)
    for side in (small, large):
        if side.dtype.kind not in "iufO":
            what = "a bool; give the two things compared" if side.dtype.kind == "b" else "not a real number"
            raise InputError(f"a side of the relation is {what}")
    if small.shape == large.shape:
        return small, large
    try:
        shape = np.broadcast_shapes(small.shape, large.shape)
    except ValueError:
        shape = None
    if shape is None or shape not in (small.shape, large.shape):
        raise InputError(f"the sides have shapes {small.shape} and {large.shape}, which do not match")
    return np.broadcast_to(small, shape, subok=True), np.broadcast_to(large, shape, subok=True)
