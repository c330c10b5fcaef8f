"""The sides of an equality that reached `assume` only as a bool, as in ``assume(np.allclose(a, b))``.

They are read from the call's source, and computed again in its frame. A search is led to where they are
equal, and a certificate must meet both the condition as it is written and the equality.
"""

import ast
import collections
import functools
import itertools
import linecache
from collections.abc import Iterator
from types import CodeType, FrameType
from typing import Any

import numpy as np

from theorycheck.exact.tolerances import FOR_ROUNDING
from theorycheck.validation import is_exact

_TOLERANT = ("allclose", "isclose")
_COMPARERS = (*_TOLERANT, "array_equal")
_TOLERANCES = ("rtol", "atol", "rel_tol", "abs_tol")
_SIZES = ("abs", "absolute", "norm")
_TOTALS = ("max", "sum")
_ALIKE = 9  # a number within this factor of a threshold derives from it; unrelated tolerances differ by 10s


def equated(caller: FrameType, exactly: bool, partly: bool = False) -> list[tuple[Any, Any]]:
    """The numbers that must be equal in the call that a frame is making. Empty unless it says no more.

    With ``partly``, those that it equates by a small distance, whatever else it says.
    """
    code = (_compiled if exactly else _compiled_for_floats)(
        caller.f_code, caller.f_code.co_filename, caller.f_lasti, False, partly
    )
    if code is None:
        return []
    from theorycheck.exact.code import recording, rewritten

    if exactly:
        from theorycheck.exact import exact_data

        code = rewritten(code, "exact", exact_data)
    try:
        with recording():  # the branches of a helper that is called again are not the claim's
            sides = _evaluated(code, caller)
        return sides if all(_are_numbers(left, right) for left, right in sides) else []
    except Exception:  # a comprehension, for one, cannot see the frame's variables
        return []


def each_met(caller: FrameType) -> list[bool]:
    """For each pair that is `equated` in floats, whether the condition that compares it is true."""
    code = _compiled_for_floats(caller.f_code, caller.f_code.co_filename, caller.f_lasti, True)
    return [bool(np.all(truth)) for truth in _evaluated(code, caller)] if code else []


def _evaluated(code: CodeType, caller: FrameType) -> Any:
    return eval(code, caller.f_globals, collections.ChainMap(caller.f_locals, caller.f_globals))


def _are_numbers(left: Any, right: Any) -> bool:
    shapes = np.shape(left), np.shape(right)
    numeric = all(is_exact(side) or np.asarray(side).dtype.kind in "iuf" for side in (left, right))
    return numeric and np.broadcast_shapes(*shapes) in shapes


def has_threshold(caller: FrameType) -> bool:
    """Whether the call that a frame is making writes an equality as a small distance."""
    return _condition_at(caller.f_code, caller.f_lasti, partly=True) is not None


def allows_a_tolerance(file: str, line: int) -> bool:
    """Whether the assumption at a line is true of numbers that are only close."""
    return any(
        _thresholds(node) or (isinstance(node, ast.Call) and _name(node) in _TOLERANT)
        for call in _assumptions(_parsed("".join(linecache.getlines(file))))
        if call.lineno <= line <= (call.end_lineno or line)
        for node in ast.walk(call.args[0])
    )


def _compiled(code: CodeType, file: str, offset: int, truths: bool, partly: bool = False) -> CodeType | None:
    """Code for the list of pairs, or of the ``truths`` of their conditions."""
    if (condition := _condition_at(code, offset, partly)) is None:
        return None
    items = [test if truths else ast.Tuple([a, b], ast.Load()) for a, b, test in _pairs(condition)]
    listed = ast.List(items, ast.Load())
    return compile(ast.fix_missing_locations(ast.Expression(listed)), file, "eval")


# Code from different files can be equal, so the file is in the key. A replay's code can be no key at all,
# since a ball among its constants has no hash.
_compiled_for_floats = functools.lru_cache(maxsize=1024)(_compiled)


def _condition_at(code: CodeType, offset: int, partly: bool) -> ast.expr | None:
    _, line, _, column = next(itertools.islice(code.co_positions(), offset // 2, None))
    return _condition("".join(linecache.getlines(code.co_filename)), line, column, partly)


@functools.lru_cache(maxsize=256)
def _condition(source: str, line: int | None, column: int | None, partly: bool) -> ast.expr | None:
    """What the call that ends at a place assumes, if that is nothing but equalities. See `equated`."""
    tree = _parsed(source)
    for call in _assumptions(tree):
        if (call.end_lineno, call.end_col_offset) == (line, column):
            parts = _small_distances(call.args[0]) if partly else call.args
            parts = [part for part in parts if _pairs(part) and not _is_in_the_statement(part, tree)]
            return ast.BoolOp(ast.And(), parts) if parts else None
    return None


def _parsed(source: str) -> ast.Module:
    try:
        return ast.parse(source)
    except SyntaxError:  # the file was edited since it was loaded
        return ast.parse("")


def _assumptions(tree: ast.Module) -> list[ast.Call]:
    calls = (node for node in ast.walk(tree) if isinstance(node, ast.Call))
    return [call for call in calls if _name(call) == "assume" and len(call.args) == 1]


def _small_distances(node: ast.expr) -> list[ast.expr]:
    """The conditions with a threshold, among those that must all be true."""
    match node:
        case ast.BoolOp(ast.And(), parts) | ast.List(parts) | ast.Tuple(parts):
            return [distance for part in parts for distance in _small_distances(part)]
        case ast.BinOp(left, ast.BitAnd(), right):
            return _small_distances(left) + _small_distances(right)
        case ast.Call() if _name(node) == "all" and (inner := _operand(node)):
            return _small_distances(inner)
    return [node] if _thresholds(node) else []


def _thresholds(condition: ast.AST) -> set[float]:
    return {
        bound.value
        for node in ast.walk(condition)
        if isinstance(node, ast.Compare) and not isinstance(node.ops[0], ast.Eq)
        for bound in node.comparators
        if isinstance(bound, ast.Constant) and isinstance(bound.value, int | float) and bound.value
    }


def _is_in_the_statement(condition: ast.expr, tree: ast.Module) -> bool:
    """Whether the rest of the function has a number like a threshold, as a bound on a stopping rule does."""
    if not (thresholds := _thresholds(condition)):
        return False
    functions = [f for f in ast.walk(tree) if isinstance(f, ast.FunctionDef) and condition in ast.walk(f)]
    stated = [number for f in functions[-1:] for line in f.body for number in _stated(line)]
    return any(size / _ALIKE < number < size * _ALIKE for size in thresholds for number in stated)


def _stated(node: ast.AST) -> Iterator[float]:
    """The literal numbers of a statement, outside its assumptions."""
    if isinstance(node, ast.Constant) and isinstance(node.value, int | float):
        yield node.value
    elif not (isinstance(node, ast.Call) and _name(node) == "assume"):
        for child in ast.iter_child_nodes(node):
            yield from _stated(child)


def _pairs(node: ast.expr) -> list[tuple[ast.expr, ast.expr, ast.expr]]:
    """The sides of each equality and what compares them, if a condition is nothing but equalities."""
    match node:
        case ast.Compare(ops=ops) if all(isinstance(op, ast.Eq) for op in ops):
            return [(a, b, node) for a, b in itertools.pairwise([node.left, *node.comparators])]
        case ast.Compare(left, [ast.Lt() | ast.LtE()], [bound]) if _is_rounding(bound):
            inner = _measured(left)
            return [(inner, ast.Constant(0), node)] if inner else []
        case ast.BoolOp(ast.And(), parts):
            each = [_pairs(part) for part in parts]
            return list(itertools.chain(*each)) if all(each) else []
        case ast.BinOp(left, ast.BitAnd(), right):
            return _pairs(ast.BoolOp(ast.And(), [left, right]))
        case ast.Call(args=[left, right], keywords=keywords) if _name(node) in _COMPARERS:
            is_tight = all(word.arg in _TOLERANCES and _is_rounding(word.value) for word in keywords)
            return [(left, right, node)] if is_tight else []
        case ast.Call() if _name(node) == "all" and (inner := _operand(node)):
            return _pairs(inner)
    return []


def _measured(node: ast.expr) -> ast.expr | None:
    """x, in ``abs(x)``, ``abs(x).max()``, ``norm(x)`` and the like."""
    if isinstance(node, ast.Call) and _name(node) == "norm" and node.args:
        options = [*node.args[1:], *(word.value for word in node.keywords if word.arg == "ord")]
        is_a_norm = not any(isinstance(option, ast.UnaryOp) for option in options)  # of order −∞ it is none
        return node.args[0] if is_a_norm else None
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
    return (
        isinstance(node, ast.Constant) and isinstance(node.value, int | float) and node.value <= FOR_ROUNDING
    )
