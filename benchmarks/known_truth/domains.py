"""The reference's own reading of the spaces: it draws points from them, and reads stored points back."""

import itertools
import random
from collections.abc import Iterator
from dataclasses import dataclass, field
from fractions import Fraction
from types import SimpleNamespace as Names
from typing import Any

import numpy as np
from rational import MDP, array, divide, each

Point = dict[str, Any]
GRID = 1009  # a prime, so that a drawn number seldom lands on a claim's threshold


class OutsideError(Exception):
    """A stored point is not in the declared space."""


@dataclass
class Domain:
    kind: str  # "reals", "integers", "simplices", "choices" or "mdps"
    values: tuple[Any, ...] = (0, 1)
    axes: tuple[str, ...] = ()
    sizes: dict[str, tuple[int, int]] = field(default_factory=dict)
    gamma: tuple[Any, ...] = ()

    def draw(self, rng: random.Random, sizes: dict[str, int], corners: bool) -> Any:
        """A uniform point, or with ``corners`` one that has half of its entries at an end of their range."""

        def number(lo: Any, hi: Any, *, whole: bool = False) -> Any:
            if corners and rng.random() < 0.5:
                return rng.choice((lo, hi))
            return rng.randint(lo, hi) if whole else lo + (hi - lo) * Fraction(rng.randint(0, GRID), GRID)

        def distribution(n: int) -> Any:
            return np.diff(array([0, *sorted(number(0, 1) for _ in range(n - 1)), 1])) * Fraction(1)

        def table(axes: tuple[str, ...], simplex: bool = False) -> Any:
            if simplex and len(axes) == 1:
                return distribution(sizes[axes[0]])
            if axes:
                return array([table(axes[1:], simplex) for _ in range(sizes[axes[0]])])
            return number(*self.values, whole=self.kind == "integers")

        if self.kind == "choices":
            return rng.choice(self.values)
        if self.kind == "mdps":
            return MDP(table(("S", "A", "S"), simplex=True), table(self.axes), number(*self.gamma))
        return table(self.axes, simplex=self.kind == "simplices")

    def read(self, stored: dict[str, Any], sizes: dict[str, int]) -> Any:
        """The value that a result stores. ``sizes`` collects the lengths of the axes."""
        if self.kind == "mdps":
            P = Domain("simplices", axes=("S", "A", "S")).read({"value": stored["P"]}, sizes)
            r = Domain("reals", self.values, self.axes).read({"value": stored["r"]}, sizes)
            return MDP(P, r, Domain("reals", self.gamma).read({"value": stored["gamma"]}, sizes))
        value = each(Fraction)(array(stored["value"]))
        shape = tuple(sizes.setdefault(a, n) for a, n in zip(self.axes, np.shape(value), strict=True))
        # A limit such as 0.1 may fairly be read as the decimal or as the float.
        limits = [*self.values, *(Fraction(float(x)) for x in self.values)]
        inside = shape == np.shape(value) and min(limits) <= np.min(value) and np.max(value) <= max(limits)
        if self.kind == "choices":
            inside = value in self.values
        if self.kind == "simplices":
            inside = inside and np.all(value.sum(-1) == 1)
        if self.kind == "integers":
            inside = inside and np.all(value % 1 == 0)
        if not inside:
            raise OutsideError(f"{stored['value']} is not among the declared {self.kind}")
        return each(int)(value) if self.kind == "integers" else value


def _size_ranges(domains: dict[str, Domain]) -> dict[str, tuple[int, int]]:
    return {axis: ends for domain in domains.values() for axis, ends in domain.sizes.items()}


def draw(domains: dict[str, Domain], rng: random.Random, corners: bool = False) -> Point:
    sizes = {axis: rng.randint(*ends) for axis, ends in _size_ranges(domains).items()}
    return {name: domain.draw(rng, sizes, corners) for name, domain in domains.items()}


def every_point(domains: dict[str, Domain]) -> Iterator[Point]:
    """All points of a space of single integers and choices."""
    options = [
        d.values if d.kind == "choices" else range(d.values[0], d.values[1] + 1) for d in domains.values()
    ]
    for values in itertools.product(*options):
        yield dict(zip(domains, values, strict=True))


def read(domains: dict[str, Domain], stored: dict[str, Any]) -> Point:
    sizes: dict[str, int] = {}
    point = {name: domain.read(stored[name], sizes) for name, domain in domains.items()}
    for axis, (lo, hi) in _size_ranges(domains).items():
        if not lo <= sizes[axis] <= hi:
            raise OutsideError(f"the size {axis} is {sizes[axis]}")
    return point


SPACES = Names(
    reals=lambda *ends: Domain("reals", tuple(divide(array(ends), 1))),
    integers=lambda *ends: Domain("integers", ends),
    choices=lambda *options: Domain("choices", options),
    arrays=lambda *axes, values, whole=False, **sizes: Domain(
        "integers" if whole else "reals", values if whole else tuple(divide(array(values), 1)), axes, sizes
    ),
    simplices=lambda *axes, **sizes: Domain("simplices", (0, 1), axes, sizes),
    policies=lambda: Domain("simplices", (0, 1), ("S", "A")),
    mdps=lambda states, actions, gamma, rewards: Domain(
        "mdps", tuple(divide(array(rewards), 1)), ("S", "A"), {"S": states, "A": actions}, gamma
    ),
)
