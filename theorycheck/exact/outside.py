"""Floats that were made outside a replay, and may have been rounded there."""

import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from flint import arb

from theorycheck.exact.array import exact_array
from theorycheck.exact.data import exact_data
from theorycheck.exact.number import Exact, simple_fraction
from theorycheck.exact.widths import LAST_DIGITS

_SOLVER_ERROR = 1e-6  # what a solver or an ill-conditioned computation may lose


class Origin(NamedTuple):
    """Where a value was found.

    A ``stated`` value is part of the statement, as a keyword or an option is, so 0.1 there is 1/10.
    ``ours`` says that this package's own algorithms asked for it.
    """

    name: str
    stated: bool = False
    ours: bool = False


@dataclass
class Outside:
    """Reads outside floats for one replay, and lists in ``trusted`` the names of those that it took on trust.

    At face value, a simple fraction is itself and any other float is a ball around its last digits. When
    ``doubting``, the first is such a ball, and the second may be as wrong as a solver's answer. Nothing is
    certified or proved on a value that was taken on trust until a doubting replay agrees. Read
    ``as_data``, every float is the number that it spells, which can excuse a failure but certifies nothing.
    """

    doubting: bool = False
    as_data: bool = False
    trusted: list[str] = field(default_factory=list)

    def read(self, x: Any, origin: Origin) -> Any:
        """A float or a float array, as exact numbers. Zeros and infinities are themselves."""
        array = np.asarray(x)
        if self.as_data:
            return exact_data(array)
        numbers = [v for v in array.ravel().tolist() if v and math.isfinite(v)]
        simple = all(map(simple_fraction, numbers))
        if numbers and not (simple and origin.stated):
            self.trusted.append(origin.name)
        if simple and (origin.stated or not self.doubting):
            return exact_array(array, lambda v: Exact(simple_fraction(v) if math.isfinite(v) else v))
        share = float(np.finfo(array.dtype).eps) * (1 if simple else 2 * LAST_DIGITS)
        if self.doubting and not simple:
            share = max(share, _SOLVER_ERROR)
        # In a computed table a small entry may be all that is left of two large ones.
        least = 0.0 if simple else max(map(abs, numbers))

        def ball(v: float) -> Exact:
            return Exact(arb(v, share * max(abs(v), least)) if v and math.isfinite(v) else v)

        return exact_array(array, ball)
