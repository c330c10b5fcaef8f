"""Lengths and bounds that follow the shared sizes: ``"S"``, ``"S+1"``, ``"2*S"``, ``"S*A"``, ``"H-1"``."""

import functools
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from theorycheck.errors import InputError


@dataclass(frozen=True)
class Formula:
    """A sum of signed products of sizes and whole numbers.

    No size is both added and subtracted, so the extremes lie where every size is at an end of its range.
    """

    text: str
    terms: tuple[tuple[int, tuple[str | int, ...]], ...]

    @functools.cached_property
    def signs(self) -> dict[str, int]:
        """The sizes that it names, each with 1 if the formula rises with it and −1 if it falls."""
        return {name: sign for sign, factors in self.terms for name in factors if isinstance(name, str)}

    def at(self, sizes: Mapping[str, Any]) -> Any:
        """Its value at these sizes, which may be arrays."""
        return sum(sign * math.prod(_lengths(factors, sizes)) for sign, factors in self.terms)

    def span(self, ranges: Mapping[str, tuple[int, int]]) -> tuple[int, int]:
        """Its least and its greatest value."""
        ends = {name: ranges[name][::sign] for name, sign in self.signs.items()}
        least, most = (self.at({name: pair[i] for name, pair in ends.items()}) for i in (0, 1))
        return least, most

    def kept(self, sizes: Mapping[str, int], kept: Mapping[str, Sequence[int]]) -> list[int]:
        """The indices that remain of an axis of this length, when some sizes keep only some of theirs.

        Terms lie one after another, and a product in row-major order: the last entry of ``"S+1"`` stays
        last, and ``"S*A"`` loses the pairs of a dropped state. What is subtracted comes off the end.
        """
        indices, start = [], 0
        for factors in (factors for sign, factors in self.terms if sign > 0):
            shape = _lengths(factors, sizes)
            term = np.arange(start, start + math.prod(shape)).reshape(shape)
            start += term.size
            for position, name in enumerate(factors):
                if isinstance(name, str) and name in kept:
                    term = term.take(kept[name], axis=position)
            indices += term.ravel().tolist()
        last = self.at(sizes) - 1
        length = self.at({**sizes, **{name: len(chosen) for name, chosen in kept.items()}})
        return [min(index, last) for index in indices[:length]]


@functools.cache
def formula(text: str) -> Formula:
    """The formula that a text spells. Raises `InputError` if it spells none."""
    pieces = [piece.strip() for piece in re.split(r"([+-])", text)]
    pieces = pieces[1:] if pieces[:2] == ["", "-"] else ["+", *pieces]
    terms = []
    for sign, product in zip(pieces[::2], pieces[1::2], strict=True):
        factors = [factor.strip() for factor in product.split("*")]
        if not all(factor.isidentifier() or re.fullmatch("[0-9]{1,15}", factor) for factor in factors):
            raise InputError(f"{text!r} is not a size such as 'S', or a formula such as 'S+1' or '2*S*A'")
        terms.append((1 if sign == "+" else -1, tuple(f if f.isidentifier() else int(f) for f in factors)))
    found = Formula("".join(text.split()), tuple(terms))
    if not found.signs:
        raise InputError(f"{text!r} names no size; write a number without quotes")
    for direction, names in found.terms:
        if any(found.signs[name] != direction for name in names if isinstance(name, str)):
            raise InputError(f"{text!r} both adds and subtracts one size, which a formula may not")
    return found


def _lengths(factors: Sequence[str | int], sizes: Mapping[str, Any]) -> list[Any]:
    return [sizes[factor] if isinstance(factor, str) else factor for factor in factors]
