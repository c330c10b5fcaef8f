"""What a space is: blocks of numbers with named axes, and a way to build a claim's input from them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from theorycheck.validation import Array

Sizes = Mapping[str, int]
Parts = tuple[Sequence[Any], Sizes, float | None]


@dataclass(frozen=True)
class Block:
    """An array that the search may vary.

    ``kind`` is BOX or INTEGER (entries from ``lo`` to ``hi``), SIMPLEX (rows are distributions with
    entries at least ``lo``) or VERTEX (rows are point masses). An axis is a shared size's name, or a
    length. The bounds of a ``scaled`` block are in units of the horizon, 1/(1−γ) or H.
    """

    kind: int
    axes: tuple[str | int, ...]
    lo: float = 0.0
    hi: float = 1.0
    scaled: bool = False

    def shape(self, sizes: Sizes) -> tuple[int, ...]:
        return tuple(sizes[axis] if isinstance(axis, str) else axis for axis in self.axes)


@dataclass(frozen=True, eq=False)
class Space:
    """The values that one input of a claim ranges over.

    ``build(arrays, sizes, gamma)`` makes the input from its blocks, in floats or exact numbers alike.
    ``split(value)`` undoes that: the arrays, any sizes that their shapes do not show, and γ if it is part
    of the value. ``sizes`` and ``gamma`` narrow the ranges that all inputs of a claim share (None leaves
    a size to the others), and ``carries_gamma`` says that the claim can see γ through this input. A
    ``given`` space hands out values that the user wrote down, rather than numbers from its blocks.
    """

    description: str
    blocks: tuple[Block, ...]
    build: Callable[[Sequence[Array], Sizes, Any], Any]
    split: Callable[[Any], Parts]
    sizes: Mapping[str, tuple[int, int] | None] = field(default_factory=dict)
    gamma: tuple[float, float] | None = None
    carries_gamma: bool = False
    given: bool = False

    def __repr__(self) -> str:
        return self.description


def spelt(lo: float, hi: float) -> str:
    """A range in words."""
    return f"= {lo:.15g}" if lo == hi else f"from {lo:.15g} to {hi:.15g}"
