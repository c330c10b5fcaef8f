"""Rewriting compiled Python so that no float is born in it: not as a literal, nor by dividing integers."""

import functools
import math
from types import CodeType
from typing import Any

import numpy as np
from bytecode import BinaryOp, Bytecode, Instr

from theorycheck.exact.array import exact_array
from theorycheck.exact.number import Exact


class _Divisor:
    """``x @ _DIVISOR`` is ``x``, made exact if it is whole.

    It is an operator because the bytecode of a call differs between versions of Python.
    """

    __array_ufunc__ = None

    def __rmatmul__(self, x: Any) -> Any:
        whole = isinstance(x, int | np.integer) or (isinstance(x, np.ndarray) and x.dtype.kind in "iub")
        return exact_array(x) if whole else x


_DIVISOR = _Divisor()
_DIVISIONS = (BinaryOp.TRUE_DIVIDE, BinaryOp.INPLACE_TRUE_DIVIDE)


def literal(x: Any) -> Any:
    """A constant of a program, as a replay reads it."""
    if isinstance(x, CodeType):
        return _rewritten(x, x.co_filename)
    if type(x) is tuple:
        return tuple(map(literal, x))
    if x is _Divisor:
        return _DIVISOR
    return Exact.constant(x) if isinstance(x, float) and math.isfinite(x) else x


@functools.lru_cache(maxsize=2048)
def _rewritten(code: CodeType, _file: str) -> CodeType:
    """Code objects from different files can compare equal, so the file is part of the key."""
    program = Bytecode.from_code(code)
    divisions = [
        (i, step.location)
        for i, step in enumerate(program)
        if isinstance(step, Instr) and step.name == "BINARY_OP" and step.arg in _DIVISIONS
    ]
    for i, location in reversed(divisions):
        program[i:i] = [
            Instr("LOAD_CONST", _Divisor, location=location),  # type: ignore[arg-type]
            Instr("BINARY_OP", BinaryOp.MATRIX_MULTIPLY, location=location),
        ]
    code = program.to_code() if divisions else code
    return code.replace(co_consts=literal(code.co_consts))
