"""Rewriting compiled Python for a replay: its constants, its arithmetic, and a record of its branches.

What is inserted is always an operator on a constant, because the bytecode of a call differs between
versions of Python.
"""

import contextlib
import functools
import math
import operator
import sys
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from types import CodeType
from typing import Any, Literal

import numpy as np
from bytecode import BinaryOp, Bytecode, Instr

from theorycheck.errors import NotExact
from theorycheck.exact.operators import CHECKED, EXACT, admitted, is_same
from theorycheck.exact.state import this_replay
from theorycheck.exact.written import folded

Rewrite = Literal["branches", "exact", "checked"]
"""``branches`` are only recorded, ``exact`` mends constants and division, and ``checked`` trusts nothing."""

_NAMES = {
    "ADD": "add",
    "SUBTRACT": "sub",
    "MULTIPLY": "mul",
    "TRUE_DIVIDE": "truediv",
    "POWER": "pow",
    "MATRIX_MULTIPLY": "matmul",
    "FLOOR_DIVIDE": "floordiv",
    "REMAINDER": "mod",
    "LSHIFT": "lshift",
}
_OPERATORS = {BinaryOp[op]: name for op, name in _NAMES.items()}
_OPERATORS |= {BinaryOp[f"INPLACE_{op}"]: f"i{name}" for op, name in _NAMES.items()}


@dataclass(frozen=True, eq=False)
class _Apply:
    """``_Apply(f) @ x`` is ``f(x)``."""

    function: Callable[[Any], Any]

    def __matmul__(self, x: Any) -> Any:
        return self.function(x)


@dataclass(frozen=True, eq=False)
class _Operate:
    """``_Operate(f) @ (a, b)`` is ``f(a, b)``."""

    function: Callable[[Any, Any], Any]

    def __matmul__(self, operands: tuple[Any, Any]) -> Any:
        return self.function(*operands)


@dataclass(frozen=True, eq=False)
class _Constant:
    """A constant with floats in it, and its ``exact`` value where the source tells."""

    value: Any
    exact: Any


class _Trail(threading.local):
    branches: list["Branch"] | None = None


_trail = _Trail()


@dataclass(frozen=True)
class Branch:
    """A point just past a conditional jump, or at the start of an ``except``. ``-branch`` records a visit."""

    file: str
    line: int | None
    position: int
    handler: bool
    is_turn: bool
    """Whether it is a ``for`` statement that goes on to its next item."""

    def __neg__(self) -> None:
        if self.handler and isinstance(error := sys.exception(), NotExact):
            raise error  # a bare except must not carry on from a step that could not be replayed
        if _trail.branches is not None:
            _trail.branches.append(self)


@contextlib.contextmanager
def recording() -> Iterator[list[Branch]]:
    """The branches that rewritten code takes within."""
    before, branches = _trail.branches, list[Branch]()
    _trail.branches = branches
    try:
        yield branches
    finally:
        _trail.branches = before


def rewritten(code: CodeType, how: Rewrite, unwritten: Callable[[Any], Any]) -> CodeType:
    """``code`` for one replay. ``unwritten`` reads the constants whose source cannot be found."""

    def filled(constant: Any) -> Any:
        if isinstance(constant, CodeType):
            return rewritten(constant, how, unwritten)
        if isinstance(constant, _Constant):
            is_read = constant.exact is not None and not this_replay.blurred
            return constant.exact if is_read else unwritten(constant.value)
        return constant

    template = _template(code, code.co_filename, how)
    return template.replace(co_consts=tuple(map(filled, template.co_consts)))


def _holds_floats(x: Any) -> bool:
    if type(x) in (tuple, frozenset):
        return any(map(_holds_floats, x))
    return type(x) is complex or (type(x) is float and math.isfinite(x))


@functools.lru_cache(maxsize=4096)
def _template(code: CodeType, file: str, how: Rewrite) -> CodeType:
    """Code objects from different files can compare equal, so the file is part of the key."""
    program, steps = Bytecode.from_code(code), list[Any]()
    for position, step in enumerate(program):
        steps += _replacement(step, position, file, how) if isinstance(step, Instr) else [step]
    if len(steps) == len(program) and not any(map(_holds_floats, code.co_consts)):
        return code
    program[:] = steps
    return program.to_code()


def _replacement(step: Any, position: int, file: str, how: Rewrite) -> list[Any]:
    """The instructions that take the place of one."""
    at: Any = functools.partial(Instr, location=step.location)
    operators = {"branches": {}, "exact": EXACT, "checked": CHECKED}[how]

    def applied(constant: Any) -> list[Any]:
        return [at("LOAD_CONST", constant), at("SWAP", 2), at("BINARY_OP", BinaryOp.MATRIX_MULTIPLY)]

    def noted_if(is_misread: Callable[[Any], bool]) -> list[Any]:
        """Record a branch where an operand is one that a replay takes for another type."""
        branch = Branch(file, step.lineno, position, handler=False, is_turn=False)

        def note(x: Any) -> Any:
            if is_misread(x):
                operator.neg(branch)
            return x

        return applied(_Apply(note))

    if step.name == "UNARY_INVERT" and how != "exact":
        return [*noted_if(lambda x: type(x) is bool), step]  # Python's ~True is −2, and NumPy's is False
    if step.name == "BINARY_OP" and how == "branches" and BinaryOp(step.arg).name.startswith("INPLACE_"):
        # An array with no axes changes under all its names, but a replay has a number in its place.
        noted = noted_if(lambda x: isinstance(x, np.ndarray) and x.ndim == 0)
        return [at("COPY", 2), *noted, at("POP_TOP"), step]
    if step.name in ("LOAD_CONST", "RETURN_CONST") and how != "branches" and _holds_floats(step.arg):
        return [at(step.name, _Constant(step.arg, folded(step.arg, file, step.location)))]
    if step.name == "BINARY_OP" and _OPERATORS.get(step.arg) in operators:
        return [at("BUILD_TUPLE", 2), *applied(_Operate(operators[_OPERATORS[step.arg]]))]
    if step.name == "IS_OP" and how == "checked":
        negated = bool(step.arg)
        return [at("BUILD_TUPLE", 2), *applied(_Operate(lambda a, b: is_same(a, b) != negated))]
    if step.name in ("CALL", "CALL_KW", "CALL_FUNCTION_EX") and how == "checked":
        return [step, *applied(_Apply(admitted))]
    if how != "exact" and (step.is_cond_jump() or step.name == "PUSH_EXC_INFO"):
        branch = Branch(file, step.lineno, position, step.name == "PUSH_EXC_INFO", step.name == "FOR_ITER")
        return [step, at("LOAD_CONST", branch), at("UNARY_NEGATIVE"), at("POP_TOP")]
    return [step]
