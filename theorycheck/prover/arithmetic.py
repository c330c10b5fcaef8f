"""NumPy's arithmetic, comparisons and reductions on tables."""

import functools
import inspect
import operator
from collections.abc import Callable, Sequence
from typing import Any

from theorycheck.prover import flattening, scalars, tensors
from theorycheck.prover.ledger import NeedsSize, current
from theorycheck.prover.numbers import maker_from
from theorycheck.prover.scalars import Condition, condition
from theorycheck.prover.tables import (
    PYTHON,
    Axis,
    Indices,
    Table,
    as_conditions,
    as_numbers,
    as_table,
    broadcast,
    build,
    entrywise,
    need,
    promoted,
    scalar,
    slot,
)
from theorycheck.prover.terms import ONE, ZERO, Poly, Untraceable, Variable, added, as_poly, is_positive


def numeric(function: Callable[..., Poly], real: bool = False) -> Callable[..., Table]:
    """A function of entries as one of tables.

    NumPy's arithmetic on booleans alone is logic, so is refused.
    """

    signature = inspect.signature(function)

    def apply(*operands: Any) -> Table:
        signature.bind(*operands)  # one more would be an array that NumPy fills
        tables, kind = promoted([as_table(x) for x in operands])
        if kind == "bool":
            raise Untraceable("it does arithmetic on booleans alone")
        return entrywise(function, tables, "real" if real else kind)

    return apply


add, subtract, negative = numeric(operator.add), numeric(operator.sub), numeric(operator.neg)
absolute, maximum, minimum = numeric(scalars.absolute), numeric(scalars.larger), numeric(scalars.smaller)
exp = numeric(scalars.exp, real=True)


def multiply(a: Any, b: Any) -> Table:
    a, b = as_table(a), as_table(b)
    if a.kind == b.kind == "bool":
        if not a.ndim and not b.ndim:  # Python's make an integer, and NumPy's a bool
            raise Untraceable("it does arithmetic on booleans alone")
        return both(a, b)
    if "bool" in (a.kind, b.kind):
        test, other = (a, b) if a.kind == "bool" else (b, a)
        return entrywise(lambda holds, x: scalars.cases(holds, x, ZERO), [test, other], other.kind)
    return numeric(operator.mul)(a, b)


def _need_nonzero(b: Table) -> None:
    """A divisor is taken to be positive, unless it is plainly negative."""
    need(
        entrywise(lambda x: Condition(-x if is_positive(-x) else x, True), [b], "bool"), "a positive divisor"
    )


def divide(a: Any, b: Any) -> Table:
    a, b = as_numbers(as_table(a)), as_numbers(as_table(b))
    _need_nonzero(b)
    is_total = all(x.height for x in b.entries()) and a.axes == broadcast([a.axes, b.axes])
    if is_total and all(is_positive(x, or_zero=True) for x in a.entries()):
        for index in a.slots:  # weights over their total are a distribution
            shares = entrywise(lambda x, y, i=index: tensors.total([i], x) == y, [a, b], "bool")
            if all(shares.entries()) and all(
                index in x.free and tensors.is_always_positive(x, or_zero=True) for x in a.entries()
            ):
                return entrywise(functools.partial(tensors.normalised, index), [a], "real")
    return entrywise(lambda x, y: x * y**-1, [a, b], "real")


def power(a: Any, b: Any) -> Table:
    """NumPy's function, which raises at a negative power of an integer."""
    result = _power(a, b)
    if result.kind != "real":
        need(greater_equal(b, 0), "a power of integers that is not negative")
    return result


def raised(a: Any, b: Any) -> Table:
    """``a ** b``. Between Python's integers it is a float just where b is negative."""
    if maker_from(a, b) != PYTHON:
        return power(a, b)
    result = _power(a, b)
    if result.kind == "int" and not all(test.truth for test in greater_equal(b, 0).entries()):
        result.kind = "mixed"
    return result


def _power(a: Any, b: Any) -> Table:
    a, b = as_table(a), as_table(b)
    if a.kind == "bool" and b.kind != "real":  # NumPy may make 8-bit integers of them, which soon overflow
        raise Untraceable("it does arithmetic on booleans alone")
    a, b = as_numbers(a), as_numbers(b)
    exponents = [x.number for x in b.entries()]
    natural = all(n is not None and n.denominator == 1 and n >= 0 for n in exponents)
    if all(n is not None and n.denominator == 1 for n in exponents):
        if not natural:
            _need_nonzero(a)
    elif any(n is not None and n < 0 for n in exponents) or all(map(is_positive, a.entries())):
        need(greater(a, 0), "a positive base")
    else:
        need(greater_equal(a, 0), "a base that is not negative")
        need(either(greater(a, 0), greater_equal(b, 0)), "a power of 0 that is defined")
    return entrywise(scalars.power, [a, b], promoted([a, b])[1])


def floor_divide(a: Any, b: Any) -> Table:
    """Only of integers that are known. An input among them is given each of its values in turn."""

    def quotient(x: Poly, y: Poly) -> Poly:
        if x.number is None or y.number is None:
            raise NeedsSize("it divides integers with a remainder", x, y)
        return as_poly(x.number // y.number)

    tables, kind = promoted([as_table(a), as_table(b)])
    if kind != "int":
        raise Untraceable("a real number is rounded to an integer")
    return entrywise(quotient, tables, kind)


def remainder(a: Any, b: Any) -> Table:
    """An integer that is wrapped round a size, as in ``state % S``, is just some index of that axis."""
    (a, b), kind = promoted([as_table(a), as_table(b)])
    if kind == "int" and all(n.number is None and is_positive(n) for n in b.entries()) and not b.ndim:
        return entrywise(scalars.wrapped, [a, b], kind)
    return subtract(a, multiply(floor_divide(a, b), b))


def sqrt(x: Any) -> Table:
    need(greater_equal(x, 0), "a root of no negative number")
    return numeric(scalars.root, real=True)(x)


def log(x: Any) -> Table:
    need(greater(x, 0), "a logarithm of a positive number")
    return numeric(scalars.log, real=True)(x)


def _comparison(test: Callable[[Poly], Condition]) -> Callable[[Any, Any], Table]:
    return lambda a, b: entrywise(lambda x, y: test(x - y), [as_numbers(as_table(x)) for x in (a, b)], "bool")


greater, greater_equal = _comparison(lambda x: condition(x, True)), _comparison(Condition)
less, less_equal = _comparison(lambda x: condition(-x, True)), _comparison(lambda x: Condition(-x))
equal = _comparison(lambda x: Condition(-scalars.absolute(x)))
not_equal = _comparison(lambda x: Condition(scalars.absolute(x), True))


def opposite(x: Any) -> Table:
    return entrywise(Condition.negated, [as_conditions(as_table(x))], "bool")


def _either(a: Condition, b: Condition) -> Condition:
    if a.truth is not None or b.truth is not None:
        return a if a.truth or b.truth is False else b
    if a.strict == b.strict:
        return Condition(scalars.larger(a.poly, b.poly), a.strict)
    return Condition(scalars.cases(a, ZERO, scalars.cases(b, ZERO, -ONE)))


def either(a: Any, b: Any) -> Table:
    return entrywise(_either, [as_conditions(as_table(x)) for x in (a, b)], "bool")


def both(a: Any, b: Any) -> Table:
    return opposite(either(opposite(a), opposite(b)))


def where(test: Any, then: Any, otherwise: Any) -> Table:
    options, kind = promoted([as_table(then), as_table(otherwise)])
    if kind == "bool":
        raise Untraceable("it chooses between booleans")
    return entrywise(scalars.cases, [as_conditions(as_table(test)), *options], kind).as_array()


def clip(a: Any, min: Any = None, max: Any = None) -> Table:
    lifted = numeric(lambda x: x)(a) if min is None else maximum(a, min)
    return lifted if max is None else minimum(lifted, max)


def positions(table: Table, axis: Any) -> list[int]:
    """The axes that a reduction's ``axis`` names."""
    if axis is None:
        return list(range(table.ndim))
    given = axis if isinstance(axis, tuple) else [axis]
    if bool in map(type, given):
        raise Untraceable("an axis is a bool")
    named = [operator.index(i) for i in given]
    if not all(-table.ndim <= i < table.ndim for i in named) or len({i % table.ndim for i in named}) < len(
        named
    ):
        raise Untraceable("an axis is out of range")
    return sorted(i % table.ndim for i in named)


Combine = Callable[[list[Variable], list[Any]], Any]


def reduced(table: Table, axis: Any, keepdims: bool, combine: Combine, kind: str) -> Table:
    """``combine(indices, entries)`` gets an index for each long axis, and the entries along the others."""
    if type(keepdims) not in (bool, int):
        raise Untraceable("keepdims is not a plain bool")
    over = positions(table, axis)
    kept = [i for i in range(table.ndim) if keepdims or i not in over]
    polys = [x.poly if table.kind == "bool" else x for x in table.entries()]
    running = {
        i: flattening.running_index(slot(table.ndim - i, n), polys)
        for i in over
        if isinstance(n := table.axes[i], Poly)
    }
    variables = [index for indices, _ in running.values() for index in indices]

    def entry(indices: Indices) -> Any:
        rows = [dict(zip(kept, indices, strict=True)) | {i: position for i, (_, position) in running.items()}]
        for i in over:
            if isinstance(n := table.axes[i], int):
                rows = [row | {i: as_poly(k)} for row in rows for k in range(n)]
        return combine(variables, [table.at([row[i] for i in range(table.ndim)]) for row in rows])

    return build([1 if i in over else table.axes[i] for i in kept], entry, kind)


def total(a: Any, axis: Any = None, *, keepdims: bool = False) -> Table:
    a = as_numbers(as_table(a))
    return reduced(a, axis, keepdims, lambda indices, entries: tensors.total(indices, added(entries)), a.kind)


def need_entries(table: Table, axis: Any) -> None:
    for i in positions(table, axis):
        current.ledger.need(Condition(as_poly(table.axes[i]) - 1), [], "an axis that is not empty")


def largest(a: Any, axis: Any = None, *, keepdims: bool = False) -> Table:
    a = as_table(a)
    if a.kind == "bool":
        return some(a, axis, keepdims=keepdims)
    need_entries(a, axis)

    def combine(indices: list[Variable], entries: list[Poly]) -> Poly:
        return functools.reduce(scalars.larger, [tensors.maximum(indices, entry) for entry in entries])

    return reduced(a, axis, keepdims, combine, a.kind)


def least(a: Any, axis: Any = None, *, keepdims: bool = False) -> Table:
    return negative(largest(negative(a), axis, keepdims=keepdims))


def some(a: Any, axis: Any = None, *, keepdims: bool = False) -> Table:
    a = as_conditions(as_table(a))
    need_entries(a, axis)

    def combine(indices: list[Variable], tests: list[Condition]) -> Condition:
        return functools.reduce(
            _either, [Condition(tensors.maximum(indices, t.poly), t.strict) for t in tests]
        )

    return reduced(a, axis, keepdims, combine, "bool")


def every(a: Any, axis: Any = None, *, keepdims: bool = False) -> Table:
    return opposite(some(opposite(a), axis, keepdims=keepdims))


def argmax(a: Any, axis: Any = None, *, keepdims: bool = False) -> Table:
    """The first index that attains the maximum, as NumPy's is."""
    a = as_numbers(as_table(a))
    if isinstance(axis, tuple):
        raise Untraceable("argmax is given a tuple of axes")
    if len(positions(a, axis)) != 1:
        raise NeedsSize("argmax runs over several axes at once")
    need_entries(a, axis)

    def combine(indices: list[Variable], entries: list[Poly]) -> Poly:
        if len(indices) > 1:
            raise NeedsSize("argmax runs over several axes at once")
        if indices:
            return tensors.argmax(indices[0], entries[0])
        best, place = entries[0], ZERO
        for k, entry in enumerate(entries[1:], 1):
            best, place = (
                scalars.larger(best, entry),
                scalars.cases(Condition(best - entry), place, as_poly(k)),
            )
        return place

    return reduced(a, axis, keepdims, combine, "int")


def count(a: Table, axis: Any = None) -> Table:
    """How many entries a reduction runs over."""
    return scalar(
        functools.reduce(operator.mul, (as_poly(a.axes[i]) for i in positions(a, axis)), ONE), "int"
    )


def mean(a: Any, axis: Any = None, *, keepdims: bool = False) -> Table:
    return divide(total(a, axis, keepdims=keepdims), count(as_table(a), axis))


def contracted(operands: Sequence[Any], labels: Sequence[Sequence[Any]], output: Sequence[Any]) -> Table:
    """The sum of products that ``einsum`` describes. Axes with one label must have one length."""
    tables, kind = promoted([as_table(x) for x in operands])
    lengths: dict[Any, Axis] = {}
    for table, names in zip(tables, labels, strict=True):
        for name, n in zip(names, table.axes, strict=True):
            if lengths.setdefault(name, n) != n:
                raise NeedsSize("two axes line up only at some sizes")
    if kind == "bool" or len(set(output)) < len(output):
        raise Untraceable("this product is not a sum of numbers")
    order = [*output, *(name for name in lengths if name not in output)]

    def entry(indices: Indices) -> Poly:
        at = dict(zip(order, indices, strict=True))
        factors = (
            table.at([at[name] for name in names]) for table, names in zip(tables, labels, strict=True)
        )
        return functools.reduce(operator.mul, factors)

    return total(build([lengths[name] for name in order], entry, kind), tuple(range(len(output), len(order))))


def matmul(a: Any, b: Any) -> Table:
    a, b = as_table(a), as_table(b)
    if not a.ndim or not b.ndim:
        raise Untraceable("@ is given a scalar")
    left = [*range(-a.ndim, -2), "row", "inner"][-a.ndim :]
    right = ["inner"] if b.ndim == 1 else [*range(-b.ndim, -2), "inner", "column"]
    ends = [name for name in ("row", "column") if name in left + right]
    return contracted([a, b], [left, right], [*range(-max(a.ndim, b.ndim), -2), *ends])
