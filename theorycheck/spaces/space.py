"""What a space is: blocks of numbers with named axes, and a way to build a claim's input from them."""

import dataclasses
import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from theorycheck.errors import InputError
from theorycheck.kernels.moves import SIMPLEX, VERTEX
from theorycheck.mdp.description import MAPPED, SOURCE, Axes, Description, Mapped, name_of
from theorycheck.spaces.formulas import Formula, formula
from theorycheck.validation import Array

Sizes = Mapping[str, int]
Parts = tuple[Sequence[Any], Sizes, float | None]


@dataclass(frozen=True)
class Block:
    """An array that the search may vary.

    ``kind`` is BOX or INTEGER (entries from ``lo`` to ``hi``), SIMPLEX (rows are distributions with
    entries at least ``lo``) or VERTEX (rows are point masses). An axis is a length, a shared size's name, or
    a formula of sizes such as ``"S+1"``. The bounds of a ``scaled`` block are in units of the horizon,
    1/(1−γ) or H. ``name`` is the block's path within its input, and is empty for a bare array.

    A bound that follows the sizes is the formula ``lo_size`` or ``hi_size``. The number beside it is then
    only an outer bound: infinite in a `Space`, and in a `Domain` the extreme over that domain's sizes.
    """

    kind: int
    axes: Axes
    lo: float = 0.0
    hi: float = 1.0
    scaled: bool = False
    name: str = field(default="", compare=False)
    lo_size: str = ""
    hi_size: str = ""

    def shape(self, sizes: Sizes) -> tuple[int, ...]:
        return tuple(formula(axis).at(sizes) if isinstance(axis, str) else axis for axis in self.axes)

    def ends(self, sizes: Mapping[str, Any]) -> tuple[Any, Any]:
        """The bounds at these sizes."""
        lo = formula(self.lo_size).at(sizes) if self.lo_size else self.lo
        return lo, formula(self.hi_size).at(sizes) if self.hi_size else self.hi

    @property
    def lengths(self) -> list[Formula]:
        """The axes that follow the sizes."""
        return [formula(axis) for axis in self.axes if isinstance(axis, str)]

    @property
    def limits(self) -> list[Formula]:
        """The bounds that follow the sizes."""
        return [formula(text) for text in (self.lo_size, self.hi_size) if text]

    @property
    def size_names(self) -> set[str]:
        """The sizes that its axes and bounds name."""
        return {name for part in (*self.lengths, *self.limits) for name in part.signs}


@dataclass(frozen=True, eq=False)
class Space:
    """The values that one input of a claim ranges over.

    ``build(arrays, sizes, gamma)`` makes the input from its blocks, in floats or exact numbers alike.
    ``split(value)`` undoes that: the arrays, any sizes that their shapes do not show, and γ if it is part
    of the value. ``sizes`` and ``gamma`` narrow the ranges that all inputs of a claim share (None leaves
    a size to the others), and ``carries_gamma`` says that the claim can see γ through this input. A
    ``given`` space hands out values that the user wrote down, rather than numbers from its blocks.

    A space whose ``build`` runs the user's code has a ``recipe``: that constructor, with a space for each
    field. It is never ``given`` itself, though its fields may be.
    """

    description: str
    blocks: tuple[Block, ...]
    build: Callable[[Sequence[Array], Sizes, Any], Any]
    split: Callable[[Any], Parts]
    sizes: Mapping[str, tuple[int, int] | None] = field(default_factory=dict)
    gamma: tuple[float, float] | None = None
    carries_gamma: bool = False
    given: bool = False
    recipe: Description | None = None

    def map(self, function: Callable[[Any], Any]) -> "Space":
        """The values ``function(x)`` for every ``x`` of this space.

        The search varies ``x``, and a case is stored by it. So ``examples`` and `replay` take ``x`` too.

        >>> from theorycheck import spaces
        >>> def symmetric(M):
        ...     return M + M.T
        >>> spaces.arrays("d", "d").map(symmetric)
        symmetric of (reals [d, d] from 0 to 1)
        """
        check_call(function, "map", [self], {})
        inner = self.build
        return dataclasses.replace(
            self,
            description=f"{name_of(function)} of ({self})",
            build=lambda arrays, sizes, gamma: function(inner(arrays, sizes, gamma)),
            split=lambda x: self.split(x.made_from if isinstance(x, Mapped) else x),
            given=False,
            recipe=recipe(MAPPED, function, {SOURCE: self}),
        )

    def described(self, arrays: Sequence[Array], sizes: Sizes, gamma: Any) -> Any:
        """As ``build``, but it runs none of the user's code: what that would make is left a `Description`."""
        if self.recipe is None:
            return self.build(arrays, sizes, gamma)
        fields, start = {}, 0
        for name, part in self.recipe.fields.items():
            fields[name] = part.described(arrays[start : start + len(part.blocks)], sizes, gamma)
            start += len(part.blocks)
        return self.recipe.with_fields(fields)

    @property
    def constant(self) -> Any:
        """The value of a fixed space, and None for any other."""
        return self.build((), {}, 0.0) if self.given and not self.blocks else None

    def within(self) -> Iterator["Space"]:
        """This space, and those that it is made from at any depth."""
        yield self
        for part in self.recipe.fields.values() if self.recipe else ():
            yield from part.within()

    def __repr__(self) -> str:
        return self.description


def recipe(tag: str, constructor: Callable[..., Any], fields: Mapping[str, Space]) -> Description:
    """The description that every value of a space shares, with a space in place of each field."""
    plain = {name: part for name, part in fields.items() if not (part.recipe or part.given)}
    tables = {name: part.blocks[0] for name, part in plain.items() if len(part.blocks) == 1}
    axes = {name: block.axes[:-1] if block.kind == VERTEX else block.axes for name, block in tables.items()}
    laws = tuple(name for name, block in tables.items() if block.kind == SIMPLEX)
    return Description(tag, constructor, fields, {name: axes[name] for name in axes if axes[name]}, laws)


def check_call(function: Any, caller: str, args: Sequence[Any], keywords: Mapping[str, Any]) -> None:
    """Raise `InputError` unless ``function`` takes such arguments."""
    if not callable(function):
        raise InputError(f"{caller} needs a class or a function, not {function!r}")
    try:
        inspect.signature(function).bind(*args, **keywords)
    except ValueError:  # much that is written in C has no signature
        return
    except TypeError as error:
        raise InputError(f"{caller} cannot call {name_of(function)}: {error}") from None


def shared(name: str, ranges: Sequence[tuple[Any, Any] | None]) -> tuple[Any, Any] | None:
    """What the ranges of one size, or of γ, have in common. None if none is given."""
    given = [bounds for bounds in ranges if bounds is not None]
    if not given:
        return None
    lo, hi = max(lo for lo, _ in given), min(hi for _, hi in given)
    if lo > hi:
        raise InputError(
            f"the inputs of a claim share {name}, but their ranges {given} have nothing in common"
        )
    return lo, hi


def spelt(lo: float | str, hi: float | str) -> str:
    """A range in words."""
    low, high = (end if isinstance(end, str) else f"{end:.15g}" for end in (lo, hi))
    return f"= {low}" if lo == hi else f"from {low} to {high}"
