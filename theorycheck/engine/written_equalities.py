"""The sides of an equality that reached `assume` only as a bool, as in ``assume(np.allclose(a, b))``.

They are read from the call's source, and computed again in its frame. That only guides a search: an exact
replay still takes the condition as it is written.
"""

import ast
import collections
import functools
import itertools
import linecache
from types import CodeType, FrameType
from typing import Any

import numpy as np

from theorycheck.validation import is_exact

_COMPARERS = ("allclose", "isclose", "array_equal")
_TOLERANCES = ("rtol", "atol", "rel_tol", "abs_tol")
_SIZES = ("abs", "absolute", "norm")
_TOTALS = ("max", "sum")
_ROUNDING = 1e-5  # NumPy's default. A wider tolerance is part of the statement, and no way to write "equal"


def equated(caller: FrameType, exactly: bool) -> list[tuple[Any, Any]]:
    """The numbers that must be equal in the call that a frame is making. Empty unless it says no more."""
    code = _compiled(caller.f_code, caller.f_code.co_filename, caller.f_lasti)
    if code is None:
        return []
    if exactly:
        from theorycheck.exact import exact_data
        from theorycheck.exact.code import rewritten

        code = rewritten(code, "exact", exact_data)
    try:
        sides = eval(code, caller.f_globals, collections.ChainMap(caller.f_locals, caller.f_globals))
        return sides if all(_are_numbers(left, right) for left, right in sides) else []
    except Exception:  # a comprehension, for one, cannot see the frame's variables
        return []


def _are_numbers(left: Any, right: Any) -> bool:
    shapes = np.shape(left), np.shape(right)
    numeric = all(is_exact(side) or np.asarray(side).dtype.kind in "iuf" for side in (left, right))
    return numeric and np.broadcast_shapes(*shapes) in shapes


@functools.lru_cache(maxsize=1024)
def _compiled(code: CodeType, file: str, offset: int) -> CodeType | None:
    """Code for the list of pairs. Code from different files can be equal, so the file is in the key."""
    _, line, _, column = next(itertools.islice(code.co_positions(), offset // 2, None))
    try:
        tree = ast.parse("".join(linecache.getlines(file)))
    except SyntaxError:  # the file was edited since it was loaded
        return None
    for node in ast.walk(tree):
        if isinstance(node, ast.Call) and (node.end_lineno, node.end_col_offset) == (line, column):
            if _name(node) != "assume" or len(node.args) != 1 or not (pairs := _pairs(node.args[0])):
                return None
            listed = ast.List([ast.Tuple(list(pair), ast.Load()) for pair in pairs], ast.Load())
            return compile(ast.fix_missing_locations(ast.Expression(listed)), file, "eval")
    return None


def _pairs(node: ast.expr) -> list[tuple[ast.expr, ast.expr]]:
    """The sides of each equality, if a condition is nothing but equalities."""
    match node:
        case ast.Compare(ops=ops) if all(isinstance(op, ast.Eq) for op in ops):
            return list(itertools.pairwise([node.left, *node.comparators]))
        case ast.Compare(left, [ast.Lt() | ast.LtE()], [bound]) if _is_rounding(bound):
            inner = _measured(left)
            return [(inner, ast.Constant(0))] if inner else []
        case ast.BoolOp(ast.And(), parts):
            each = [_pairs(part) for part in parts]
            return list(itertools.chain(*each)) if all(each) else []
        case ast.BinOp(left, ast.BitAnd(), right):
            return _pairs(ast.BoolOp(ast.And(), [left, right]))
        case ast.Call(args=[left, right], keywords=keywords) if _name(node) in _COMPARERS:
            is_tight = all(word.arg in _TOLERANCES and _is_rounding(word.value) for word in keywords)
            return [(left, right)] if is_tight else []
        case ast.Call() if _name(node) == "all" and (inner := _operand(node)):
            return _pairs(inner)
    return []


def _measured(node: ast.expr) -> ast.expr | None:
    """x, in ``abs(x)``, ``abs(x).max()``, ``norm(x)`` and the like."""
    if not isinstance(node, ast.Call) or not (inner := _operand(node)):
        return None
    if _name(node) in _TOTALS:
        return _measured(inner)
    return inner if _name(node) in _SIZES else None


def _operand(call: ast.Call) -> ast.expr | None:
    """x, in ``f(x)`` or ``x.f()``."""
    if call.keywords or len(call.args) > 1:
        return None
    return call.args[0] if call.args else getattr(call.func, "value", None)


def _name(call: ast.Call) -> str:
    return str(getattr(call.func, "attr", getattr(call.func, "id", "")))


def _is_rounding(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and isinstance(node.value, int | float) and node.value <= _ROUNDING
