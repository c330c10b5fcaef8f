"""The sides of an equality that reached `assume` only as a bool, as in ``assume(np.allclose(a, b))``.

They are read from the call's source, and computed again in its frame. A search is led to where they are
equal, and a certificate must meet both the condition as it is written and the equality.
"""

import ast
import functools
import itertools
import linecache
from collections.abc import Sequence
from types import CodeType, FrameType
from typing import Any

import numpy as np

from theorycheck.engine.thresholds import Assumption, Tolerances, assumption_at
from theorycheck.validation import is_exact

_COMPARERS = ("allclose", "isclose", "array_equal")
_TOLERANCES = ("rtol", "atol", "rel_tol", "abs_tol")
_SIZES = ("abs", "absolute", "norm")
_TOTALS = ("max", "sum")
_SUMMARIES = (*_TOTALS, "amax", "mean", "float", "item")

Pair = tuple[ast.expr, ast.expr, ast.expr]


def equated(caller: FrameType, exactly: bool, partly: bool = False) -> list[tuple[Any, Any]]:
    """The numbers that must be equal in the call that a frame is making. Empty unless it says no more.

    With ``partly``, those that it equates by a small distance, whatever else it says.
    """
    call = _call_in(caller, exactly)
    if call is None or (code := _compiled(call, call.tolerances(caller), False, partly)) is None:
        return []
    from theorycheck.exact.code import recording, rewritten

    if exactly:
        from theorycheck.exact import exact_data

        code = rewritten(code, "exact", exact_data)
    try:
        with recording():  # the branches of a helper that is called again are not the claim's
            sides = _evaluated(code, caller)
        return sides if partly or all(_are_numbers(left, right) for left, right in sides) else []
    except Exception:  # what is computed a second time may raise, as a pop does
        return []


def each_met(caller: FrameType) -> list[bool]:
    """For each pair that is `equated` in floats, whether the condition that compares it is true."""
    call = _call_in(caller, exactly=False)
    code = call and _compiled(call, call.tolerances(caller), True, False)
    return [bool(np.all(truth)) for truth in _evaluated(code, caller)] if code else []


def _evaluated(code: CodeType, caller: FrameType) -> Any:
    return eval(code, caller.f_globals | caller.f_locals)  # a comprehension sees only globals


def _are_numbers(left: Any, right: Any) -> bool:
    shapes = np.shape(left), np.shape(right)
    numeric = all(is_exact(side) or np.asarray(side).dtype.kind in "iuf" for side in (left, right))
    return numeric and np.broadcast_shapes(*shapes) in shapes


def has_threshold(caller: FrameType) -> bool:
    """Whether the call that a frame is making writes an equality as a small distance."""
    call = _call_in(caller, exactly=True)
    return call is not None and _compiled(call, call.tolerances(caller), False, True) is not None


def _call_in(caller: FrameType, exactly: bool) -> Assumption | None:
    find = _call_at if exactly else _call_for_floats
    return find(caller.f_code, caller.f_code.co_filename, caller.f_lasti)


def _call_at(code: CodeType, file: str, offset: int) -> Assumption | None:
    _, line, _, column = next(itertools.islice(code.co_positions(), offset // 2, None))
    return assumption_at(file, "".join(linecache.getlines(file)), line, column)


# Code from different files can be equal, so the file is in the key. A replay's code can be no key at all,
# since a ball among its constants has no hash.
_call_for_floats = functools.lru_cache(maxsize=1024)(_call_at)


@functools.lru_cache(maxsize=1024)
def _compiled(call: Assumption, small: Tolerances, truths: bool, partly: bool) -> CodeType | None:
    """Code for the list of pairs, or of the ``truths`` of their conditions. See `equated`."""
    pairs = _small_distances(call.condition, call, small) if partly else _pairs(call.condition, small)
    if not partly and call.repeats(call.condition, small):
        return None
    items = [test if truths else ast.Tuple([a, b], ast.Load()) for a, b, test in pairs]
    listed = ast.fix_missing_locations(ast.Expression(ast.List(items, ast.Load())))
    return compile(listed, call.file, "eval") if items else None


def _small_distances(node: ast.expr, call: Assumption, small: Tolerances) -> list[Pair]:
    """Each distance that is held below a threshold, among the conditions that must all be true."""
    match node:
        case ast.BoolOp(ast.And(), parts) | ast.List(parts) | ast.Tuple(parts):
            return [pair for part in parts for pair in _small_distances(part, call, small)]
        case ast.BinOp(left, ast.BitAnd(), right):
            return _small_distances(left, call, small) + _small_distances(right, call, small)
        case ast.Call() if _name(node) == "all" and (inner := _operand(node)):
            return _small_distances(inner, call, small)
        case ast.GeneratorExp(item, loops) | ast.ListComp(item, loops):
            return [(_entries(a, loops), zero, node) for a, zero, _ in _small_distances(item, call, small)]
    distance = _held_below(node, small)
    if distance is None or not _is_distance(distance, call) or call.repeats(node, small):
        return []
    return [(distance, ast.Constant(0), node)]


def _entries(distance: ast.expr, loops: list[ast.comprehension]) -> ast.expr:
    """The entries of a distance, over all the turns of a comprehension."""
    entries = ast.Call(ast.Attribute(distance, "ravel", ast.Load()), [], [])
    turn = ast.comprehension(ast.Name("_entry", ast.Store()), entries, [], 0)
    return ast.ListComp(ast.Name("_entry", ast.Load()), [*loops, turn])


def _is_distance(node: ast.expr, call: Assumption, depth: int = 8) -> bool:
    """Whether an expression is a size, or a total of sizes. A variable stands for what it is set to."""
    parts: Sequence[ast.expr] = ()
    match node:
        case ast.Name(name):
            parts = call.values(name)
        case ast.Call() if _name(node) in _SIZES:
            return True
        case ast.Call(ast.Attribute(owner)) if _name(node) in _SUMMARIES and _is_distance(
            owner, call, depth - 1
        ):
            return True
        case ast.Call(args=[inner, *_]) if _name(node) in _SUMMARIES:
            parts = [inner]
        case ast.GeneratorExp(inner) | ast.ListComp(inner) | ast.BinOp(inner, ast.Div(), ast.Constant()):
            parts = [inner]
        case ast.BinOp(ast.Constant(), ast.Mult(), inner):
            parts = [inner]
    return depth > 0 and bool(parts) and all(_is_distance(part, call, depth - 1) for part in parts)


def _held_below(node: ast.expr, small: Tolerances) -> ast.expr | None:
    """x, in ``x < tolerance`` or ``tolerance > x``."""
    match node:
        case ast.Compare(x, [ast.Lt() | ast.LtE()], [bound]) | ast.Compare(
            bound, [ast.Gt() | ast.GtE()], [x]
        ):
            return x if bound in small else None
    return None


def _pairs(node: ast.expr, small: Tolerances) -> list[Pair]:
    """The sides of each equality and what compares them, if a condition is nothing but equalities."""
    match node:
        case ast.Compare(ops=ops) if all(isinstance(op, ast.Eq) for op in ops):
            return [(a, b, node) for a, b in itertools.pairwise([node.left, *node.comparators])]
        case ast.Compare() if distance := _held_below(node, small):
            inner = _measured(distance)
            return [(inner, ast.Constant(0), node)] if inner else []
        case ast.BoolOp(ast.And(), parts):
            each = [_pairs(part, small) for part in parts]
            return list(itertools.chain(*each)) if all(each) else []
        case ast.BinOp(left, ast.BitAnd(), right):
            return _pairs(ast.BoolOp(ast.And(), [left, right]), small)
        case ast.Call(args=[left, right], keywords=keywords) if _name(node) in _COMPARERS:
            is_tight = all(word.arg in _TOLERANCES and word.value in small for word in keywords)
            return [(left, right, node)] if is_tight else []
        case ast.Call() if _name(node) == "all" and (inner := _operand(node)):
            return _pairs(inner, small)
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
