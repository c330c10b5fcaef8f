"""All the inputs of one claim together. A case of it is a `Point`: its sizes, and one flat vector."""

import functools
import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from theorycheck.errors import InputError
from theorycheck.kernels.moves import BOX, INTEGER, SIMPLEX, VERTEX, confine
from theorycheck.spaces.space import Block, Sizes, Space, spelt
from theorycheck.validation import Array, as_array

if TYPE_CHECKING:
    from theorycheck.exact.lifting import Lifter

_MOST_NUMBERS = 20_000_000  # a search keeps a few dozen cases at once
_DEFAULT_SIZES = {"S": (1, 6), "A": (1, 4), "H": (1, 5)}


class Domain:
    """The product of some named spaces, with their shared sizes and discount reconciled."""

    def __init__(self, spaces: Mapping[str, Space]) -> None:
        self.spaces = dict(spaces)
        members = list(spaces.values())
        own = [block for space in members for block in space.blocks]
        axes = {axis for block in own for axis in block.axes if isinstance(axis, str)}
        self.ranges: dict[str, tuple[int, int]] = {
            axis: _shared(
                axis, [space.sizes.get(axis) for space in members], _DEFAULT_SIZES.get(axis, (1, 4))
            )
            for axis in sorted(axes.union(*(space.sizes for space in members)), key=lambda a: (a != "S", a))
        }
        self.has_gamma = any(space.carries_gamma for space in members)
        gammas = [space.gamma for space in members]
        lo, hi = _shared("gamma", gammas, (0, 0.9999) if self.has_gamma else (0.9, 0.9))
        self.episodic = "H" in self.ranges and not any(gammas) and not self.has_gamma
        self.blocks = [Block(BOX, (), lo if self.has_gamma else hi, hi), *own]
        for block in own:
            last = block.axes[-1] if block.kind == SIMPLEX else 0
            if block.lo * (width := self.ranges[last][1] if isinstance(last, str) else last) > 1:
                raise InputError(f"{width} probabilities cannot each be at least {block.lo:g}")
        largest = {axis: hi for axis, (_, hi) in self.ranges.items()}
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
        arrays, owners, gammas = [], ["gamma"], set[Any]()
        sizes = {axis: lo for axis, (lo, _) in self.ranges.items()}
        for name, space in self.spaces.items():
            try:
                parts, given, gamma = space.split(inputs[name])
            except (AttributeError, ValueError) as error:
                raise InputError(f"{name} is not among {space}: {error}") from None
            gammas |= {gamma} - {None}
            sizes.update(given)
            for block, part in zip(space.blocks, parts, strict=True):
                arrays.append(as_array(part, name))
                owners.append(name)
                sizes.update({a: n for a, n in zip(block.axes, arrays[-1].shape, strict=False) if a in sizes})
                if block.kind == VERTEX:  # the actions that a policy names are all that shows their number
                    last = str(block.axes[-1])
                    sizes[last] = max(sizes[last], int(arrays[-1].max(initial=0)) + 1)
        for axis, (lo, hi) in self.ranges.items():
            if not lo <= sizes[axis] <= hi:
                raise InputError(f"{axis} = {sizes[axis]} is outside the claim's range, {lo} to {hi}")
        if len(gammas) > 1:
            raise InputError(f"the inputs of a claim share one gamma, not {sorted(gammas)}")
        layout = self.layout(sizes)
        arrays.insert(0, np.array(gammas.pop() if gammas else self.blocks[0].hi, dtype=float))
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
        spans = [*self.ranges.values(), *((block.lo, block.hi) for block in free)]
        return math.prod(hi - lo + 1 for lo, hi in spans)

    def everything(self, rng: np.random.Generator) -> Iterator["Point"]:
        """Every case of a finite domain, shuffled, so that a failure on a fair share of it shows early."""
        spans = [*self.ranges.values(), *((block.lo, block.hi) for block in self.blocks)]
        counts = [int(hi - lo) + 1 for lo, hi in spans]
        for index in rng.permutation(math.prod(counts)).tolist():
            values = []
            for (lo, _), count in zip(spans, counts, strict=True):
                index, offset = divmod(index, count)
                values.append(lo + offset)
            layout = self.layout(dict(zip(self.ranges, values, strict=False)))
            entries = zip(layout.shapes, values[len(self.ranges) :], strict=True)
            yield layout.pack([np.full(shape, x) for shape, x in entries])

    def largest(self) -> "Point":
        """The case with every size and number at its upper end."""
        layout = self.layout({axis: hi for axis, (_, hi) in self.ranges.items()})
        ends = (layout.bounds(b, self.blocks[0].hi)[1] for b in range(len(self.blocks)))
        return layout.pack([np.full(shape, hi) for shape, hi in zip(layout.shapes, ends, strict=True)])

    @functools.cached_property
    def has_rounded_model(self) -> bool:
        """Whether a given model holds a number that is no simple fraction, and may have been rounded."""
        from theorycheck.exact.number import simple_fraction

        inputs = self.largest().inputs()
        given = [inputs[name] for name, space in self.spaces.items() if space.given]
        tables = [
            table for x in given if hasattr(x, "trusted") for table in (x.P, x.r, getattr(x, "gamma", 0.0))
        ]
        return not all(simple_fraction(float(x)) or not x for table in tables for x in np.unique(table))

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
            width, size = shape[-1] if shape else 1, math.prod(shape)
            table.append([block.kind, starts[b], size // width, width, _twin(blocks, b)])
            free = width > 1 if block.kind >= SIMPLEX else block.lo < block.hi
            H = sizes["H"] if block.scaled and domain.episodic else 1
            limits.append(
                [block.lo * H, block.hi * H, block.scaled and not domain.episodic, free * size**0.6]
            )
        self.table, self.limits = np.array(table, dtype=np.int64), np.array(limits, dtype=float)
        self.limits[:, 3] = np.cumsum(self.limits[:, 3]) / (self.limits[:, 3].sum() or 1)
        cuts = iter(zip(self.slices[1:], self.shapes[1:], strict=True))
        self._plan = [(name, s.build, [next(cuts) for _ in s.blocks]) for name, s in domain.spaces.items()]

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

    def inputs(self, x: Array) -> dict[str, Any]:
        """A claim's arguments from a flat vector of floats or exact numbers."""
        x, sizes = x.view(), self.sizes
        x.setflags(write=False)
        gamma = x.item(0)
        return {
            name: build([x[cut].reshape(shape) for cut, shape in cuts], sizes, gamma)
            for name, build, cuts in self._plan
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

    def exact(self) -> tuple["Point", dict[str, Any]]:
        """The arguments in rationals, exactly inside the domain, and the float case nearest to them."""
        x = self._rational(None)
        return Point(self.layout, x.floats()), self.layout.inputs(x)

    def replayed(self, lifter: "Lifter") -> dict[str, Any]:
        """The arguments for an exact replay: as `exact`, but a value that the claim gave is read as given."""
        inputs, spaces = self.layout.inputs(self._rational(lifter)), self.layout.domain.spaces
        given = {name: value for name, value in self.inputs().items() if spaces[name].given}
        return inputs | lifter.stated({name: x for name, x in given.items() if not hasattr(x, "trusted")})

    def _rational(self, lifter: "Lifter | None") -> Any:
        from theorycheck.exact import exact_data
        from theorycheck.exact.ranges import inside, on_simplex

        x, layout = exact_data(self.x), self.layout
        for b, (block, array) in enumerate(zip(layout.domain.blocks, self.arrays(), strict=True)):
            cut = layout.slices[b]
            if block.kind >= SIMPLEX:
                x[cut] = on_simplex(x[cut].reshape(array.shape), array, block.lo).ravel()
            elif block.scaled:
                hi = exact_data(float(layout.limits[b, 1])) / (1 if layout.domain.episodic else 1 - x[0])
                x[cut] = np.where(array.ravel() >= hi.floats() * (1 - 1e-15), hi, x[cut])
            elif block.lo < block.hi and block.kind == BOX:
                x[cut] = inside(x[cut], array.ravel(), block.lo, block.hi)
            elif lifter is not None and block.kind == BOX and (b or layout.domain.has_gamma):
                x[cut] = lifter.stated({"the value that a space fixes": block.lo}).popitem()[1]
        return x

    def resized(self, axis: str, kept: Sequence[int], heir: int | None = None) -> "Point":
        """The case with only the ``kept`` indices along an axis, in that order; an index may repeat.

        Probability of a dropped index goes to ``heir`` (a position in ``kept``), or is spread in proportion.
        """
        arrays = []
        for block, array in zip(self.layout.domain.blocks, self.arrays(), strict=True):
            for position in (i for i, name in enumerate(block.axes) if name == axis):
                array = array.take(kept, axis=position)
            if block.kind >= SIMPLEX and block.axes[-1] == axis:
                array[..., [index in kept[:i] for i, index in enumerate(kept)]] = 0
                if heir is not None:
                    array[..., heir] += 1 - array.sum(axis=-1)
            arrays.append(array)
        return self.layout.domain.layout({**self.layout.sizes, axis: len(kept)}).pack(arrays)


def _twin(blocks: Sequence[Block], b: int) -> int:
    """The next block, cyclically, that holds the same kind of thing as block ``b``."""
    if b == 0:
        return -1
    return next((c for c in [*range(b + 1, len(blocks)), *range(1, b)] if blocks[c] == blocks[b]), -1)


def _shared(name: str, ranges: Sequence[Any], default: tuple[Any, Any]) -> tuple[Any, Any]:
    given = [bounds for bounds in ranges if bounds is not None] or [default]
    lo, hi = max(lo for lo, _ in given), min(hi for _, hi in given)
    if lo > hi:
        raise InputError(
            f"the inputs of a claim share {name}, but their ranges {given} have nothing in common"
        )
    return lo, hi
