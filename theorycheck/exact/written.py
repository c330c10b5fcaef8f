"""What a program's source says of a float that Python has already rounded.

The compiler folds ``1 / (1 - 0.99)`` into one float, and a module computes its constants as it loads. A
replay goes back to the text of each. The text may be out of date, so it counts only if it gives that float.
"""

import ast
import functools
import linecache
import operator
from collections import Counter
from collections.abc import Iterator
from fractions import Fraction
from types import CodeType
from typing import Any

from theorycheck.errors import NotExact
from theorycheck.exact.number import Exact, replaying, this_replay
from theorycheck.exact.operators import EXACT

_OPERATORS = {
    ast.Add: "add",
    ast.Sub: "sub",
    ast.Mult: "mul",
    ast.Div: "truediv",
    ast.Pow: "pow",
    ast.FloorDiv: "floordiv",
    ast.Mod: "mod",
    ast.LShift: "lshift",
    ast.USub: "neg",
    ast.UAdd: "pos",
}
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Lambda)


def folded(constant: Any, file: str, span: Any) -> Any:
    """A constant of compiled code, from the text that its instruction spans. None if that fails."""
    if span is None or None in (span.lineno, span.end_lineno, span.col_offset, span.end_col_offset):
        return None
    first, last, start, end = span.lineno, span.end_lineno, span.col_offset, span.end_col_offset
    lines = [line.encode() for line in linecache.getlines(file)[first - 1 : last]]
    try:
        lines[-1] = lines[-1][:end]
        text = f"({b''.join(lines)[start:].decode().removeprefix('return')})"
        node = ast.parse(text, mode="eval").body
        again = _evaluated(node, text, exactly=False)
        if (frozenset(again) if type(constant) is frozenset else again) != constant:
            return None
        with replaying(this_replay.steps):  # the value is kept for later replays, so it is never blurred
            value = _evaluated(node, text, exactly=True)
        return frozenset(value) if type(constant) is frozenset else value
    except (ArithmeticError, LookupError, NotExact, SyntaxError, TypeError, ValueError):
        return None


def _evaluated(node: Any, text: str, exactly: bool) -> Any:
    if isinstance(node, ast.Constant):
        if not exactly or type(node.value) is not float:
            return node.value
        typed = Fraction(str(ast.get_source_segment(text, node)).replace("_", ""))
        if typed != Fraction(f"{node.value:.14e}"):
            raise ValueError("a number of more than 15 digits was pasted from a rounded result")
        return Exact(typed)
    if isinstance(node, ast.Tuple | ast.List | ast.Set | ast.Dict):
        items = node.keys if isinstance(node, ast.Dict) else node.elts
        return tuple(_evaluated(item, text, exactly) for item in items)
    if not isinstance(node, ast.BinOp | ast.UnaryOp):
        raise TypeError("not a constant")
    name = _OPERATORS[type(node.op)]
    operands = [node.left, node.right] if isinstance(node, ast.BinOp) else [node.operand]
    apply: Any = EXACT[name] if exactly and name in EXACT else getattr(operator, name)
    return apply(*(_evaluated(operand, text, exactly) for operand in operands))


def definition(file: str, name: str) -> CodeType | None:
    """A function of no arguments for the one statement of a module that sets ``name``, if there is one."""
    return _definition(file, "".join(linecache.getlines(file)), name)


def default(code: CodeType, name: str) -> CodeType | None:
    """A function of no arguments for the default that a function's source gives its argument ``name``."""
    file = code.co_filename
    return _default(file, "".join(linecache.getlines(file)), code.co_name, code.co_firstlineno, name)


@functools.lru_cache(maxsize=1024)
def _definition(file: str, source: str, name: str) -> CodeType | None:
    body = _parsed(source).body
    if _stores(source)[name] != 1:
        return None
    for statement in body:
        if isinstance(statement, ast.Assign | ast.AnnAssign) and statement.value:
            for target in statement.targets if isinstance(statement, ast.Assign) else [statement.target]:
                if isinstance(target, ast.Name) and target.id == name:
                    return _as_function(statement.value, file)
                names = [getattr(part, "id", None) for part in getattr(target, "elts", ())]
                if name in names and None not in names:
                    items = ast.Tuple([ast.Starred(statement.value, ast.Load())], ast.Load())
                    return _as_function(
                        ast.Subscript(items, ast.Constant(names.index(name)), ast.Load()), file
                    )
    return None


@functools.lru_cache(maxsize=1024)
def _default(file: str, source: str, function: str, line: int, name: str) -> CodeType | None:
    found = [
        node for node in _functions(source).get(line, ()) if getattr(node, "name", "<lambda>") == function
    ]
    if len(found) != 1:
        return None
    arguments = found[0].args
    positional = [*arguments.posonlyargs, *arguments.args]
    pairs = [*zip(positional[::-1], arguments.defaults[::-1], strict=False)]
    pairs += zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True)
    return next((_as_function(value, file) for given, value in pairs if given.arg == name and value), None)


def _as_function(expression: ast.expr, file: str) -> CodeType:
    function = ast.Lambda(ast.arguments([], [], None, [], [], None, []), expression)
    code = compile(ast.fix_missing_locations(ast.Expression(function)), file, "eval")
    return next(constant for constant in code.co_consts if isinstance(constant, CodeType))


@functools.lru_cache(maxsize=64)
def _parsed(source: str) -> ast.Module:
    try:
        return ast.parse(source)
    except (SyntaxError, ValueError):  # the file is being edited
        return ast.Module([], [])


@functools.lru_cache(maxsize=64)
def _stores(source: str) -> Counter[str]:
    """How often the module's own statements set each name, or a part of its value."""
    stores = Counter[str]()
    for node in _outside_functions(_parsed(source)):
        if isinstance(getattr(node, "ctx", None), ast.Store):
            while isinstance(node, ast.Subscript | ast.Attribute):
                node = node.value
            stores[getattr(node, "id", "")] += 1
    return stores


def _outside_functions(node: ast.AST) -> Iterator[ast.AST]:
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, _SCOPES):
            yield child
            yield from _outside_functions(child)


@functools.lru_cache(maxsize=64)
def _functions(source: str) -> dict[int, list[Any]]:
    """A module's functions by their first line, which is that of the first decorator."""
    found: dict[int, list[Any]] = {}
    for node in ast.walk(_parsed(source)):
        if isinstance(node, ast.FunctionDef | ast.Lambda):
            found.setdefault([*getattr(node, "decorator_list", ()), node][0].lineno, []).append(node)
    return found
