"""Python's numbers and NumPy's. A table with no axes stands for either, and each refuses other steps."""

import functools
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from theorycheck.exact.copying import Namespace
from theorycheck.prover.tables import NUMPY, PYTHON, Table, as_table
from theorycheck.prover.terms import Untraceable
from theorycheck.prover.unread import Unread


def as_number(x: Any) -> Table:
    """What a function of ``math`` takes."""
    if (table := as_table(x)).ndim:
        raise Untraceable("an array is used as one number")
    return table


def made_by(maker: str, result: Any) -> Any:
    """Note whose number a new result is."""
    table = result.like if isinstance(result, Unread) else result
    if type(table) is Table:
        table.maker = maker
    return result


def giving(maker: str, function: Callable[..., Any]) -> Callable[..., Any]:
    """A function whose results are always of one maker."""
    return functools.wraps(function)(lambda *args, **options: made_by(maker, function(*args, **options)))


def maker_from(*operands: Any) -> str:
    """Whose number an operator gives: NumPy's, as soon as one operand is."""
    tables = (x.like if isinstance(x, Unread) else as_table(x) for x in operands)
    makers = {NUMPY if table.ndim else table.maker for table in tables}
    return NUMPY if NUMPY in makers else PYTHON if makers == {PYTHON} else ""


class OfArrays:
    """An attribute of arrays. A claim may ask a number for it only if that is NumPy's, and those have it."""

    def __init__(self, name: str, attribute: Any) -> None:
        self.name, self.attribute = name, attribute

    def __get__(self, x: Any, owner: type) -> Any:
        table = x.like if isinstance(x, Unread) else x
        if x is not None and not table.axes and not (table.maker == NUMPY and hasattr(np.float64, self.name)):
            namespace = sys._getframe(1).f_globals
            if isinstance(namespace, Namespace) and not namespace.ours:
                raise Untraceable("it treats a number as an array, and Python's numbers are none")
        return self.attribute.__get__(x, owner)
