"""Running a claim's own function on sympy symbols.

Only arithmetic is followed. A comparison, a conversion or a float that may have been rounded ends the
attempt, so the expressions that come out are what the function computes at every case of its spaces.
"""

import dataclasses
import operator
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any, NoReturn

import numpy as np

from theorycheck.engine.claims import Claim
from theorycheck.engine.relations import Relation, relations_of
from theorycheck.errors import NotExact
from theorycheck.kernels.moves import BOX


def symbolic_relations(claim: Claim) -> list[Relation]:
    """The claim's relations, between sympy expressions. Raises `NotExact` where it cannot be followed."""
    import sympy

    domain = claim.domain
    if any(lo < hi for lo, hi in domain.ranges.values()) or any(block.kind != BOX for block in domain.blocks):
        raise NotExact("only real inputs of a fixed size are followed")
    sizes = {axis: lo for axis, (lo, _) in domain.ranges.items()}
    written = [*claim.code.co_consts, *claim.keywords.values()]

    def unknown(name: str, lo: float) -> _Term:
        sign = {"positive": True} if lo > 0 else {"nonnegative": True} if lo == 0 else {}
        return _Term(sympy.Dummy(name, real=True, **sign), written)

    inputs, gamma = {}, unknown("gamma", 0)
    for name, space in claim.spaces.items():
        arrays = [np.empty(block.shape(sizes), dtype=object) for block in space.blocks]
        for block, array in zip(space.blocks, arrays, strict=True):
            for index in np.ndindex(array.shape):
                array[index] = unknown(name, block.lo)
        inputs[name] = space.build(arrays, sizes, gamma)
    side = np.frompyfunc(lambda entry: _expression(entry, written), 1, 1)
    return [
        dataclasses.replace(relation, lhs=side(relation.lhs), rhs=side(relation.rhs))
        for relation in relations_of(claim(**inputs))
    ]


def _expression(value: Any, written: Sequence[Any]) -> Any:
    """A float counts only if the claim spells it out and it is exactly what its digits say, as 0.5 is."""
    import sympy

    if isinstance(value, _Term):
        return value.expression
    if type(value) in (int, Fraction):
        return sympy.Rational(value)
    if type(value) is float and any(value is x for x in written) and Fraction(repr(value)) == value:
        return sympy.Rational(value)
    raise NotExact(f"{value!r} may have been rounded")


def _divide(top: Any, bottom: Any) -> Any:
    if bottom.is_zero is not False:  # sympy would cancel x / x
        raise NotExact(f"the divisor {bottom} may be zero")
    return top / bottom


def _power(base: Any, exponent: Any) -> Any:
    if not exponent.is_Integer or exponent < 0:
        raise NotExact("an exponent is not a natural number")
    return base**exponent


def _both_ways(operation: Callable[[Any, Any], Any]) -> tuple[Any, Any]:
    def forward(term: "_Term", other: Any) -> Any:
        if isinstance(other, np.ndarray):
            return NotImplemented  # NumPy calls again for each entry
        return _Term(operation(term.expression, _expression(other, term.written)), term.written)

    def backward(term: "_Term", other: Any) -> "_Term":
        return _Term(operation(_expression(other, term.written), term.expression), term.written)

    return forward, backward


class _Term:
    """A sympy expression that no code can branch on. A bare one answers ``x == 0`` with False."""

    def __init__(self, expression: Any, written: Sequence[Any]) -> None:
        self.expression, self.written = expression, written

    __add__, __radd__ = _both_ways(operator.add)
    __sub__, __rsub__ = _both_ways(operator.sub)
    __mul__, __rmul__ = _both_ways(operator.mul)
    __truediv__, __rtruediv__ = _both_ways(_divide)
    __pow__, __rpow__ = _both_ways(_power)

    def __neg__(self) -> "_Term":
        return _Term(-self.expression, self.written)

    def __abs__(self) -> "_Term":
        return _Term(abs(self.expression), self.written)

    def _refuse(self, *_: Any) -> NoReturn:
        raise NotExact("it compares or converts an input")

    __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = _refuse
    __bool__ = __hash__ = __float__ = __int__ = __index__ = __str__ = __format__ = _refuse
