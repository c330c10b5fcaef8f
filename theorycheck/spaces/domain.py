"""All the inputs of one claim together. A case of it is a `Point`: its sizes, and one flat vector."""

import bisect
import functools
import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from theorycheck.errors import InputError
from theorycheck.kernels.moves import BOX, INTEGER, SIMPLEX, VERTEX, confine
from theorycheck.mdp.description import Described, Inputs, files_of, leaves, made, name_of
from theorycheck.spaces.composite import joined
from theorycheck.spaces.formulas import formula
from theorycheck.spaces.sizing import bounded, check_room, size_ranges, sizes_of
from theorycheck.spaces.space import Block, Sizes, Space, shared, spelt
from theorycheck.validation import Array, as_array

if TYPE_CHECKING:
    from theorycheck.exact.copying import Copier

_MOST_NUMBERS = 20_000_000  # a search keeps a few dozen cases at once
_MOST_COUNTED = 2_000_000  # combinations of sizes; each holds a case, so more could never be enumerated
_DISCOUNTS = (0, 0.9999)
_UNSEEN_DISCOUNT = (0.9, 0.9)  # where no input has a γ, values run from 0 to 10
_CHANCE_BY_SIZE = 0.6  # a block is moved with chance size^0.6, so that a kernel does not crowd out a scalar


class Domain:
    """The product of some named spaces, with their shared sizes and discount reconciled."""

    def __init__(self, spaces: Mapping[str, Space]) -> None:
        self.spaces = dict(spaces)
        members = list(spaces.values())
        self.ranges = size_ranges(spaces)
        own = [bounded(block, self.ranges) for space in members for block in space.blocks]
        self.has_gamma = any(space.carries_gamma for space in members)
        gammas = [space.gamma for space in members]
        lo, hi = shared("gamma", gammas) or (_DISCOUNTS if self.has_gamma else _UNSEEN_DISCOUNT)
        self.episodic = "H" in self.ranges and not any(gammas) and not self.has_gamma
        self.blocks = [Block(BOX, (), lo if self.has_gamma else hi, hi), *own]
        largest = {axis: hi for axis, (_, hi) in self.ranges.items()}
        for block in own:
            if block.kind == SIMPLEX and block.lo * (width := block.shape(largest)[-1]) > 1:
                raise InputError(f"{width} probabilities cannot each be at least {block.lo:g}")
        if (size := sum(math.prod(block.shape(largest)) for block in own)) > _MOST_NUMBERS:
            raise InputError(f"a case could hold {size:,} numbers; the limit is {_MOST_NUMBERS:,}")
        self._layouts: dict[tuple[int, ...], Layout] = {}

    def layout(self, sizes: Sizes) -> "Layout":
        key = tuple(int(sizes[axis]) for axis in self.ranges)
        if key not in self._layouts:
            self._layouts[key] = Layout(self, dict(zip(self.ranges, key, strict=True)))
        return self._layouts[key]

    def point(self, inputs: Mapping[str, Any]) -> "Point":
        """The case with these inputs. Raises `InputError` if it lies outside the domain."""
        if inputs.keys() != self.spaces.keys():
            raise InputError(f"a case needs the inputs {list(self.spaces)}, not {list(inputs)}")
        sources = inputs.sources() if isinstance(inputs, Inputs) else inputs
        parts = []
        for name, space in self.spaces.items():
            try:
                parts.append(space.split(sources[name]))
            except (AttributeError, TypeError, ValueError) as error:
                raise InputError(f"{name} is not among {space}: {error}") from None
        tables, given, gamma = joined(parts)
        owners = ["gamma"]
        for name, space in self.spaces.items():
            owners += [
                f"{name}.{block.name}" if space.recipe and block.name else name for block in space.blocks
            ]
        arrays = [np.array(self.blocks[0].hi if gamma is None else gamma, dtype=float)]
        arrays += [as_array(table, owner) for table, owner in zip(tables, owners[1:], strict=True)]
        layout = self.layout(sizes_of(self.ranges, given, list(zip(self.blocks, arrays, strict=True))))
        for i, (block, shape) in enumerate(zip(self.blocks, layout.shapes, strict=True)):
            if block.kind == VERTEX:
                arrays[i] = arrays[i][..., None] == np.arange(shape[-1])
            arrays[i] = as_array(arrays[i], owners[i], shape)
        point = layout.pack(arrays)
        for owner, given_array, inside in zip(owners, arrays, point.arrays(), strict=True):
            if not np.allclose(given_array, inside, rtol=1e-11, atol=1e-14):
                raise InputError(f"{owner} is outside the claim's range")
        return point

    def count(self) -> float:
        """How many cases there are: infinite unless every input is discrete."""
        free = [block for block in self.blocks if block.lo < block.hi]
        if any(block.kind != INTEGER or block.axes for block in free):
            return math.inf
        if math.prod(map(len, self._bounding.values())) > _MOST_COUNTED:
            return math.inf
        # As Python's integers, which cannot overflow.
        grids = (grid.astype(object) for grid in np.ix_(*self._bounding.values()))
        spans = self._spans(dict(zip(self._bounding, grids, strict=True)), free)
        return int(np.sum(math.prod(hi - lo + 1 for lo, hi in spans), dtype=object))

    def everything(self, rng: np.random.Generator) -> Iterator["Point"]:
        """Every case of a finite domain, shuffled, so that a failure on a fair share of it shows early."""
        choices = itertools.product(*self._bounding.values())
        boxes = [
            self._spans(dict(zip(self._bounding, choice, strict=True)), self.blocks) for choice in choices
        ]
        counts = (math.prod(int(hi - lo) + 1 for lo, hi in box) for box in boxes)
        starts = [0, *itertools.accumulate(counts)]
        for index in rng.permutation(starts[-1]).tolist():
            box, values = bisect.bisect_right(starts, index) - 1, []
            index -= starts[box]
            for lo, hi in boxes[box]:
                index, offset = divmod(index, int(hi - lo) + 1)
                values.append(lo + offset)
            layout = self.layout(dict(zip(self.ranges, values, strict=False)))
            entries = zip(layout.shapes, values[len(self.ranges) :], strict=True)
            yield layout.pack([np.full(shape, x) for shape, x in entries])

    @functools.cached_property
    def _bounding(self) -> dict[str, range]:
        """The values of each size that some bound follows."""
        names = {name for block in self.blocks for bound in block.limits for name in bound.signs}
        return {axis: range(lo, hi + 1) for axis, (lo, hi) in self.ranges.items() if axis in names}

    def _spans(self, bounding: Mapping[str, Any], blocks: Sequence[Block]) -> list[tuple[Any, Any]]:
        """The range of each size and of each block, once the sizes that bounds follow are chosen."""
        sizes = [(bounding[axis],) * 2 if axis in bounding else span for axis, span in self.ranges.items()]
        return [*sizes, *(block.ends(bounding) for block in blocks)]

    def largest(self) -> "Point":
        """The case with every size and number at its upper end."""
        layout = self.layout({axis: hi for axis, (_, hi) in self.ranges.items()})
        ends = (layout.bounds(b, self.blocks[0].hi)[1] for b in range(len(self.blocks)))
        return layout.pack([np.full(shape, hi) for shape, hi in zip(layout.shapes, ends, strict=True)])

    @functools.cached_property
    def has_rounded_model(self) -> bool:
        """Whether a given model holds a number that is no simple fraction, and may have been rounded."""
        from theorycheck.exact.number import simple_fraction

        values = [part.constant for space in self.spaces.values() for part in space.within()]
        tables = [x for value in values if isinstance(value, Described) for x in leaves(value.description())]
        return not all(simple_fraction(float(x)) or not x for table in tables for x in np.unique(table))

    @functools.cached_property
    def files(self) -> set[str]:
        """The source files of the user's constructors and mapped functions."""
        recipes = (part.recipe for space in self.spaces.values() for part in space.within() if part.recipe)
        return {file for recipe in recipes for file in files_of(recipe.constructor)}

    def __str__(self) -> str:
        """The inputs and their shared ranges, in words."""
        parts = [f"{name}: {space}" for name, space in self.spaces.items()]
        parts += [f"{axis} {spelt(lo, hi)}" for axis, (lo, hi) in self.ranges.items()]
        if self.has_gamma:
            parts.append(f"γ {spelt(self.blocks[0].lo, self.blocks[0].hi)}")
        return "; ".join(parts) or "one case, with no inputs"


class Layout:
    """Where each block lies in the flat vector, at given sizes."""

    def __init__(self, domain: Domain, sizes: dict[str, int]) -> None:
        self.domain, self.sizes = domain, sizes
        blocks = domain.blocks
        self.shapes = [block.shape(sizes) for block in blocks]
        starts = [0, *itertools.accumulate(map(math.prod, self.shapes))]
        self.slices = list(itertools.starmap(slice, itertools.pairwise(starts)))
        self.size = starts[-1]
        table, limits = [], []
        for b, (block, shape) in enumerate(zip(blocks, self.shapes, strict=True)):
            check_room(block, sizes)
            (lo, hi), width, size = block.ends(sizes), shape[-1] if shape else 1, math.prod(shape)
            table.append([block.kind, starts[b], size // width, width, _twin(blocks, b)])
            free = width > 1 if block.kind >= SIMPLEX else lo < hi
            H = sizes["H"] if block.scaled and domain.episodic else 1
            chance = size**_CHANCE_BY_SIZE if free else 0
            limits.append([lo * H, hi * H, block.scaled and not domain.episodic, chance])
        self.table, self.limits = np.array(table, dtype=np.int64), np.array(limits, dtype=float)
        self.limits[:, 3] = np.cumsum(self.limits[:, 3]) / (self.limits[:, 3].sum() or 1)
        cuts = iter(zip(self.slices[1:], self.shapes[1:], strict=True))
        self._plan = [(name, s.build, [next(cuts) for _ in s.blocks]) for name, s in domain.spaces.items()]
        self._descriptions = [(name, domain.spaces[name].described, own) for name, _, own in self._plan]

    def bounds(self, b: int, gamma: Any) -> tuple[Any, Any]:
        """The range of block ``b``. It is exact if ``gamma`` is."""
        lo, hi, scaled = self.limits[b, :3].tolist()
        return (lo / (1 - gamma), hi / (1 - gamma)) if scaled else (lo, hi)

    def pack(self, arrays: Sequence[Any], grid: int = 0) -> "Point":
        """The case nearest to these blocks."""
        return self.confined(np.concatenate([np.ravel(array) for array in arrays], dtype=float), grid)

    def confined(self, x: Array, grid: int = 0) -> "Point":
        """The case nearest to ``x``, which is overwritten."""
        confine(x, self.table, self.limits, grid)
        return Point(self, x)

    def inputs(self, x: Array, described: bool = False) -> dict[str, Any]:
        """A claim's arguments from a flat vector of floats or exact numbers. See `Space.described`."""
        x, sizes = x.view(), self.sizes
        x.setflags(write=False)
        gamma = x.item(0)
        return {
            name: build([x[cut].reshape(shape) for cut, shape in cuts], sizes, gamma)
            for name, build, cuts in (self._descriptions if described else self._plan)
        }


class Point(NamedTuple):
    """One case. ``x[0]`` is γ."""

    layout: Layout
    x: Array

    def arrays(self) -> list[Array]:
        return [self.x[cut].reshape(n) for cut, n in zip(self.layout.slices, self.layout.shapes, strict=True)]

    def inputs(self) -> dict[str, Any]:
        """The claim's arguments, in floats."""
        return self.layout.inputs(self.x)

    def described(self) -> dict[str, Any]:
        """The arguments in floats, without running the user's code: what that makes is a `Description`."""
        return self.layout.inputs(self.x, described=True)

    def exact(self) -> tuple["Point", dict[str, Any]]:
        """The float case nearest to the rational one, and that as `described`, exactly inside the domain."""
        x = self._rational(None)
        return Point(self.layout, x.floats()), self.layout.inputs(x, described=True)

    def replayed(self, lifter: "Copier") -> dict[str, Any]:
        """The arguments for an exact replay. A value that the claim gave is read as given."""
        from theorycheck.exact.operators import admitted

        def lifted(constructor: Any) -> Callable[..., Any]:
            copy = _stated(lifter, name_of(constructor), constructor)
            return lambda *args, **fields: admitted(copy(*args, **fields))

        exact, floats = self.layout.inputs(self._rational(lifter), described=True), self.described()
        return {
            name: made(_with_given(lifter, name, space, exact[name], floats[name]), lifted)
            for name, space in self.layout.domain.spaces.items()
        }

    def copied(self, copier: "Copier") -> dict[str, Any]:
        """The arguments in floats, made by the copier's copies of the user's code, as in `replayed`."""
        floats, spaces = self.described(), self.layout.domain.spaces
        return {
            name: made(
                _with_given(copier, name, spaces[name], x, x), lambda f: _stated(copier, name_of(f), f)
            )
            for name, x in floats.items()
        }

    def _rational(self, lifter: "Copier | None") -> Any:
        from theorycheck.exact import exact_data
        from theorycheck.exact.ranges import inside, on_simplex

        x, layout = exact_data(self.x), self.layout
        for b, (block, array) in enumerate(zip(layout.domain.blocks, self.arrays(), strict=True)):
            cut, ends = layout.slices[b], block.ends(layout.sizes)
            if block.kind >= SIMPLEX:
                x[cut] = on_simplex(x[cut].reshape(array.shape), array, block.lo).ravel()
            elif block.scaled:
                hi = exact_data(float(layout.limits[b, 1])) / (1 if layout.domain.episodic else 1 - x[0])
                x[cut] = np.where(array.ravel() >= hi.floats() * (1 - 1e-15), hi, x[cut])
            elif ends[0] < ends[1] and block.kind == BOX:
                x[cut] = inside(x[cut], array.ravel(), *ends)
            elif lifter is not None and block.kind == BOX and (b or layout.domain.has_gamma):
                x[cut] = _stated(lifter, "the value that a space fixes", float(ends[0]))
        return x

    def resized(self, axis: str, kept: Sequence[int], heir: int | None = None) -> "Point":
        """The case with only the ``kept`` indices along an axis, in that order; an index may repeat.

        Probability of a dropped index goes to ``heir`` (a position in ``kept``), or is spread in proportion.
        """
        arrays, sizes = [], self.layout.sizes
        for block, array in zip(self.layout.domain.blocks, self.arrays(), strict=True):
            for position, length in enumerate(block.axes):
                if not isinstance(length, str) or axis not in formula(length).signs:
                    continue
                indices = kept if length == axis else formula(length).kept(sizes, {axis: kept})
                array = array.take(indices, axis=position)
                if block.kind >= SIMPLEX and position == array.ndim - 1:
                    array[..., [index in indices[:i] for i, index in enumerate(indices)]] = 0
                    if heir is not None:
                        array[..., min(heir, len(indices) - 1)] += 1 - array.sum(axis=-1)
            if block.kind == INTEGER and block.lo == 0 and block.hi_size == f"{axis}-1":
                array = _relabelled(array, kept, heir)
            arrays.append(array)
        return self.layout.domain.layout({**sizes, axis: len(kept)}).pack(arrays)


def _relabelled(indices: Array, kept: Sequence[int], heir: int | None) -> Array:
    """Indices along a resized axis, so that each goes on naming the same state, action or step."""
    matches = indices[..., None] == np.asarray(kept)
    return np.where(matches.any(axis=-1), matches.argmax(axis=-1), indices if heir is None else heir)


def _stated(copier: "Copier", name: str, value: Any) -> Any:
    return copier.stated({name: value})[name]


def _with_given(copier: "Copier", name: str, space: Space, value: Any, floats: Any) -> Any:
    """``value``, with each part that the claim gave replaced by the copier's reading of it in ``floats``."""
    if space.recipe is not None:
        fields = {
            field: _with_given(copier, f"{name}.{field}", part, value.fields[field], floats.fields[field])
            for field, part in space.recipe.fields.items()
        }
        return value.with_fields(fields)
    return _stated(copier, name, floats) if space.given and not isinstance(floats, Described) else value


def _twin(blocks: Sequence[Block], b: int) -> int:
    """The next block, cyclically, that holds the same kind of thing as block ``b``."""
    if b == 0:
        return -1
    return next((c for c in [*range(b + 1, len(blocks)), *range(1, b)] if blocks[c] == blocks[b]), -1)
