"""Drawing an audit's cases from its spaces, and narrowing those spaces as a caller asks."""

import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any

from theorycheck.audit.findings import Random
from theorycheck.kernels.moves import BOX, INTEGER
from theorycheck.spaces.domain import Domain, Point
from theorycheck.spaces.families import sample, uniform
from theorycheck.spaces.library import as_range
from theorycheck.spaces.space import Space, spelt
from theorycheck.validation import as_count, as_real

_SIZES = {"states": "S", "actions": "A", "horizon": "H"}
_GROWING = 0.1  # the share of the cases over which sizes grow, so that a first failure is a small one
_LARGEST_EVERY = 25  # faults that are tied to a size, such as a fixed buffer, need the very end of a range
_EVEN_EVERY = 5  # the families favour ties, zeros and ends, on which a wrong formula can be right by chance


def points(domain: Domain, count: int, rng: Random) -> Iterator[Point]:
    """``count`` cases of the domain, small ones first. The last has the largest sizes."""
    for i in range(count):
        reach = min(i / (_GROWING * count), 1)
        if reach == 1 and (count - 1 - i) % _LARGEST_EVERY == 0:
            yield sample(domain.layout({axis: hi for axis, (_, hi) in domain.ranges.items()}), rng)
        elif reach == 1 and i % _EVEN_EVERY == 0:
            yield uniform(domain, rng)
        else:
            # Every order of magnitude is as likely as any other.
            sizes = {
                axis: lo - 1 + int((hi - lo + 2) ** (reach * rng.random()))
                for axis, (lo, hi) in domain.ranges.items()
            }
            yield sample(domain.layout(sizes), rng)


def narrowable(domain: Domain) -> list[str]:
    """The names that `narrowed` takes: the sizes, the shared discount, and inputs that are plain numbers."""
    names = [*domain.ranges, *(word for word, axis in _SIZES.items() if axis in domain.ranges)]
    if domain.has_gamma:
        names.append("gamma")
    for name, space in domain.spaces.items():
        if len(space.blocks) == 1 and not (space.given or space.recipe):
            block = space.blocks[0]
            if block.kind in (BOX, INTEGER) and not (block.scaled or block.limits):
                names.append(name)
    return names


def narrowed(domain: Domain, ranges: Mapping[str, Any]) -> dict[str, Space]:
    """The spaces of a domain, with each named range cut down to a number or a pair ``(lo, hi)``."""
    spaces = dict(domain.spaces)
    first = next(iter(spaces))  # sizes and γ are shared, so a range given to one input binds all
    for name, given in ranges.items():
        if (axis := _SIZES.get(name, name)) in domain.ranges:
            sizes = {**spaces[first].sizes, axis: inside(given, name, *domain.ranges[axis], whole=True)}
            spaces[first] = dataclasses.replace(spaces[first], sizes=sizes)
        elif name == "gamma" and domain.has_gamma:
            gamma = inside(given, name, domain.blocks[0].lo, domain.blocks[0].hi, whole=False)
            spaces[first] = dataclasses.replace(spaces[first], gamma=gamma)
        else:
            (block,) = spaces[name].blocks
            lo, hi = inside(given, name, block.lo, block.hi, whole=block.kind == INTEGER)
            spaces[name] = dataclasses.replace(
                spaces[name],
                description=f"{spaces[name]}, narrowed: {spelt(lo, hi)}",
                blocks=(dataclasses.replace(block, lo=lo, hi=hi),),
            )
    return spaces


def inside(given: Any, name: str, least: float, most: float, *, whole: bool) -> tuple[Any, Any]:
    """A number or a pair as a range. One that reaches beyond ``least`` or ``most`` is refused."""

    def checked(x: Any, _: str) -> float:
        number = as_real(x, name, least, most)
        return as_count(number, name, int(least)) if whole else number

    return as_range(given, name, checked)
