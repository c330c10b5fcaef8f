"""The shared sizes of a claim: the range of each, and their values in a given case."""

import dataclasses
import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from numbers import Real

from theorycheck.errors import InputError
from theorycheck.kernels.moves import VERTEX
from theorycheck.spaces.formulas import formula
from theorycheck.spaces.space import Block, Sizes, Space, shared, spelt
from theorycheck.validation import Array

Ranges = Mapping[str, tuple[int, int]]

_DEFAULTS = {"S": (1, 6), "A": (1, 4), "H": (1, 5)}
_OTHER_DEFAULT = (1, 4)
_MOST_GUESSES = 100_000  # at sizes that a case shows only through formulas; about a second


def size_ranges(spaces: Mapping[str, Space]) -> dict[str, tuple[int, int]]:
    """The range of each size. One that nobody gave starts where every axis and range has an entry."""
    blocks = [block for space in spaces.values() for block in space.blocks]
    named = set().union(*(block.size_names for block in blocks), *(space.sizes for space in spaces.values()))
    _check_names(spaces, blocks)
    ranges = {}
    for axis in sorted(named, key=lambda a: (a != "S", a)):
        lo, hi = _DEFAULTS.get(axis, _OTHER_DEFAULT)
        alone = [block for block in blocks if any(_empty_parts(block, {axis: lo}))]
        roomy = (n for n in range(lo, hi + 1) if not any(any(_empty_parts(b, {axis: n})) for b in alone))
        given = shared(axis, [space.sizes.get(axis) for space in spaces.values()])
        ranges[axis] = given or (next(roomy, lo), hi)
    for block in blocks:
        names = sorted(block.size_names)
        for corner in itertools.product(*(ranges[name] for name in names)):
            check_room(block, dict(zip(names, corner, strict=True)))
    return ranges


def check_room(block: Block, sizes: Sizes) -> None:
    """Raise `InputError` if a block has an empty axis or range at these sizes."""
    for part in _empty_parts(block, sizes):
        where = ", ".join(f"{name} = {sizes[name]}" for name in sorted(block.size_names))
        raise InputError(f"{part} is empty at {where}; give the sizes ranges that leave this out")


def _empty_parts(block: Block, sizes: Sizes) -> Iterator[str]:
    """The axes and the range that are empty, of those that these sizes decide."""
    for axis in block.lengths:
        if axis.signs.keys() <= sizes.keys() and axis.at(sizes) < 1:
            yield f"the axis {axis.text}"
    if block.limits and all(bound.signs.keys() <= sizes.keys() for bound in block.limits):
        lo, hi = block.ends(sizes)
        if lo > hi:
            yield f"the range {spelt(block.lo_size or lo, block.hi_size or hi)}"


def _check_names(spaces: Mapping[str, Space], blocks: Sequence[Block]) -> None:
    """A name in a formula is a size. Taken for anything else, it would vary on its own unnoticed."""
    axes = [axis for block in blocks for axis in block.lengths]
    declared = {*_DEFAULTS, *(name for axis in axes for name in axis.signs)}
    declared.update(*(space.sizes for space in spaces.values()))
    recipes = [part.recipe for space in spaces.values() for part in space.within() if part.recipe]
    inputs = [*spaces.items(), *(item for recipe in recipes for item in recipe.fields.items())]
    numbers = {name for name, space in inputs if len(space.blocks) == 1 and not space.blocks[0].axes}
    numbers |= {name for name, space in inputs if isinstance(space.constant, Real)}
    formulas = [axis for axis in axes if not axis.text.isidentifier()]
    for used in (*formulas, *(bound for block in blocks for bound in block.limits)):
        for name in used.signs:
            if name in numbers or name not in declared:
                raise InputError(
                    f"{used.text!r} can follow only a shared size, which {name} is not; "
                    f"declare it as {name}=spaces.sizes({name!r}, lo, hi)"
                )


def bounded(block: Block, ranges: Ranges) -> Block:
    """The block with the tightest outer bounds that hold at all of these sizes."""
    lo = formula(block.lo_size).span(ranges)[0] if block.lo_size else block.lo
    hi = formula(block.hi_size).span(ranges)[1] if block.hi_size else block.hi
    if block.limits and max(-lo, hi) > 2**53:
        raise InputError(f"the range {spelt(block.lo_size or lo, block.hi_size or hi)} reaches beyond 2**53")
    return dataclasses.replace(block, lo=lo, hi=hi)


def sizes_of(ranges: Ranges, given: Sizes, tables: Sequence[tuple[Block, Array]]) -> dict[str, int]:
    """The sizes of a case with these arrays. One that no axis shows is the least that fits them."""
    shown = dict(given)
    for block, array in tables:
        for axis, n in zip(block.axes, array.shape, strict=False):
            if axis in ranges:
                shown.setdefault(str(axis), n)
    sizes = {axis: lo for axis, (lo, _) in ranges.items()} | shown
    for block, array in tables:
        if block.kind == VERTEX and (last := str(block.axes[-1])) not in shown:
            sizes[last] = max(sizes[last], int(array.max(initial=0)) + 1)  # the actions that a policy names
    for axis, (lo, hi) in ranges.items():
        if not lo <= sizes[axis] <= hi:
            raise InputError(f"{axis} = {sizes[axis]} is outside the claim's range, {lo} to {hi}")
    tables = [(block, array) for block, array in tables if block.kind != VERTEX]
    hidden = sorted(set().union(*(block.size_names for block, _ in tables)) - shown.keys())
    spans = [range(sizes[axis], ranges[axis][1] + 1)[:_MOST_GUESSES] for axis in hidden]
    guesses = (sizes | dict(zip(hidden, guess, strict=True)) for guess in itertools.product(*spans))
    for guess in itertools.islice(guesses, _MOST_GUESSES):
        if all(_fits(block, array, guess) for block, array in tables):
            return guess
    if math.prod(map(len, spans)) >= _MOST_GUESSES:
        raise InputError(f"the case does not show {hidden[0]}; make it an input with spaces.sizes(…)")
    return sizes  # none fits, and the caller will find which input is at fault


def _fits(block: Block, array: Array, sizes: Sizes) -> bool:
    if array.shape != block.shape(sizes):
        return False
    lo, hi = block.ends(sizes)
    return not block.limits or bool(lo <= array.min() and array.max() <= hi)
