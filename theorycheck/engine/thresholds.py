"""A call of `assume` in its source, and which of the numbers that it compares with are for rounding.

Such a tolerance is small, and the same in every case: a literal, or a variable that no input goes into.
"""

import ast
import functools
from collections.abc import Iterator
from types import CodeType, FrameType

from theorycheck.errors import NotExact
from theorycheck.exact.tolerances import FOR_ROUNDING
from theorycheck.validation import floats

Tolerances = frozenset[ast.expr]

_ARITHMETIC = (ast.Constant, ast.Name, ast.Attribute, ast.BinOp, ast.UnaryOp)
_MOST_DEFINITIONS = 8  # in a chain, which ends one that goes in a circle


class Assumption:
    """The ``condition`` of one call, in the functions that enclose it, from the outermost."""

    def __init__(self, file: str, condition: ast.expr, functions: list[ast.FunctionDef | ast.Lambda]) -> None:
        self.file, self.condition, self._functions = file, condition, functions
        bounds = [bound for bound in _bounds(condition) if self._is_fixed(bound, _MOST_DEFINITIONS)]
        self._literals = frozenset(bound for bound in bounds if _is_small(getattr(bound, "value", None)))
        self._computed: dict[ast.expr, CodeType] = {
            bound: compile(ast.Expression(bound), file, "eval")
            for bound in bounds
            if not isinstance(bound, ast.Constant)
        }

    def tolerances(self, caller: FrameType) -> Tolerances:
        """The bounds that are small in this frame. A keyword may have another value than its default."""
        if not self._computed:
            return self._literals
        return self._literals | {
            bound for bound, code in self._computed.items() if _is_small(_value(code, caller))
        }

    def values(self, name: str) -> list[ast.expr]:
        """All that the functions set a variable to. Whatever is no plain assignment stands as a call."""
        plain, values = dict[ast.AST, ast.expr](), []
        for node in (node for function in self._functions[:1] for node in ast.walk(function)):
            plain |= _assigned(node)
            is_set = isinstance(node, ast.Name) and node.id == name and isinstance(node.ctx, ast.Store)
            if is_set or (isinstance(node, ast.arg) and node.arg == name):
                values.append(plain.get(node) or ast.Call(ast.Name("unknown", ast.Load()), [], []))
        return values

    def repeats(self, condition: ast.expr, small: Tolerances) -> bool:
        """Whether the rest of the function repeats a threshold, as a bound about a stopping rule does."""
        compared = (node for node in ast.walk(condition) if isinstance(node, ast.Compare))
        thresholds = [side for node in compared for side in (node.left, *node.comparators) if side in small]
        words = {word for threshold in thresholds for word in self._words(threshold)}
        functions = [function for function in self._functions if isinstance(function, ast.FunctionDef)]
        used = (node for function in functions[-1:] for line in function.body for node in self._used(line))
        return any(not words.isdisjoint(self._words(node)) for node in used if self._is_fixed(node, 1))

    def _words(self, node: ast.expr, depth: int = _MOST_DEFINITIONS) -> Iterator[str]:
        """The ways to write a threshold again: itself, its small literals and its variables."""
        if isinstance(node, ast.Constant):
            yield from [repr(node.value)] if _is_small(node.value) and node.value else []
            return
        yield ast.unparse(node)
        parts = (
            [node.left, node.right]
            if isinstance(node, ast.BinOp) and not isinstance(node.op, ast.Pow)
            else []
        )
        for part in self.values(node.id) if isinstance(node, ast.Name) and depth else parts:
            yield from self._words(part, depth - 1)

    def _used(self, node: ast.AST) -> Iterator[ast.expr]:
        """The expressions of a statement, other than those that assume or that define a constant."""
        values = _assigned(node).values()
        if _is_assume(node) or (values and all(self._is_fixed(value, _MOST_DEFINITIONS) for value in values)):
            return
        if isinstance(node, ast.expr):
            yield node
        for child in ast.iter_child_nodes(node):
            yield from self._used(child)

    def _is_fixed(self, expression: ast.expr, depth: int) -> bool:
        nodes = [node for node in ast.walk(expression) if isinstance(node, ast.expr)]
        values = [value for node in nodes if isinstance(node, ast.Name) for value in self.values(node.id)]
        is_arithmetic = all(isinstance(node, _ARITHMETIC) for node in nodes)
        return is_arithmetic and all(depth and self._is_fixed(value, depth - 1) for value in values)


@functools.lru_cache(maxsize=256)
def assumption_at(file: str, source: str, line: int | None, column: int | None) -> Assumption | None:
    """The call of `assume` that ends at a place, if there is one."""
    try:
        tree = ast.parse(source)
    except SyntaxError:  # the file was edited since it was loaded
        return None
    for node in ast.walk(tree):
        if isinstance(node, ast.Call) and (node.end_lineno, node.end_col_offset) == (line, column):
            if not _is_assume(node) or len(node.args) != 1:
                return None
            functions = (f for f in ast.walk(tree) if isinstance(f, ast.FunctionDef | ast.Lambda))
            return Assumption(file, node.args[0], [f for f in functions if node in ast.walk(f)])
    return None


def _bounds(condition: ast.expr) -> Iterator[ast.expr]:
    """What stands where a tolerance could."""
    for node in ast.walk(condition):
        match node:
            case ast.Compare(_, [ast.Lt() | ast.LtE()], [bound]) | ast.Compare(
                bound, [ast.Gt() | ast.GtE()], [_]
            ):
                yield bound
            case ast.keyword(value=bound):
                yield bound


def _assigned(node: ast.AST) -> dict[ast.AST, ast.expr]:
    """The targets of a statement with their values, or a function's arguments with their defaults."""
    match node:
        case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)) if len(targets) == len(values):
            return dict(zip(targets, values, strict=True))
        case ast.Assign(targets, value):
            return dict.fromkeys(targets, value)
        case ast.AnnAssign(target, _, ast.expr() as value):
            return {target: value}
        case ast.arguments():
            pairs = zip([*node.posonlyargs, *node.args][::-1], node.defaults[::-1], strict=False)
            keywords = zip(node.kwonlyargs, node.kw_defaults, strict=True)
            return {argument: default for argument, default in (*pairs, *keywords) if default}
    return {}


def _value(code: CodeType, caller: FrameType) -> object:
    """A bound in floats, or None if it has no value in this frame."""
    scope = caller.f_globals | caller.f_locals
    try:
        return floats(
            eval(code, scope | {name: floats(scope[name]) for name in code.co_names if name in scope})
        )
    except (Exception, NotExact):
        return None


def _is_small(value: object) -> bool:
    return isinstance(value, int | float) and value <= FOR_ROUNDING


def _is_assume(node: ast.AST) -> bool:
    return isinstance(node, ast.Call) and getattr(node.func, "attr", getattr(node.func, "id", "")) == "assume"
