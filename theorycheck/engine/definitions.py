"""Finding where a function, a lambda or a class is written, as a tree with nothing that it does not need."""

import ast
import dis
import inspect
import linecache
import re
import textwrap
from collections.abc import Callable, Iterable, Iterator
from types import CodeType, FunctionType
from typing import Any

_NOT_OF_THE_BODY = ("RESUME", "RETURN_VALUE", "RETURN_CONST", "COPY_FREE_VARS", "MAKE_CELL")
_MEANT_FOR_DATACLASSES = re.compile(r"\b(ClassVar|InitVar|KW_ONLY)\b")


def function_tree(function: FunctionType, name: str, write: Callable[[Any], str]) -> ast.FunctionDef:
    """The definition under ``name``, with no decorators or annotations, and its defaults by ``write``."""
    if function.__code__.co_name == "<lambda>":
        found = _lambda(function.__code__)
        node = ast.parse(f"def f({ast.unparse(found.args)}): return ({ast.unparse(found.body)})").body[0]
    else:
        node = ast.parse(textwrap.dedent(inspect.getsource(function))).body[0]
    if not isinstance(node, ast.FunctionDef) or not name.isidentifier():
        raise TypeError(f"{name} has no definition of its own")

    def written(value: Any) -> ast.expr:
        return ast.parse(write(value), mode="eval").body

    node.name, node.decorator_list, keywords = name, [], function.__kwdefaults__ or {}
    node.args.defaults = list(map(written, function.__defaults__ or ()))
    node.args.kw_defaults = [
        written(keywords[a.arg]) if a.arg in keywords else None for a in node.args.kwonlyargs
    ]
    _drop_annotations(node)
    return node


def class_tree(cls: type, files: Iterable[str]) -> tuple[ast.ClassDef, set[str]]:
    """The definition of a class in one of ``files``, and the names that the functions around it bind."""
    found = [
        (node, around)
        for file in files
        for path, node, around in _classes(_parsed(file), "", set())
        if path == cls.__qualname__
    ]
    if len(found) != 1:
        raise ValueError(f"{cls.__name__} is written in {len(found)} places")
    node, around = found[0]
    _drop_annotations(node)
    return node, around


def global_names(code: CodeType) -> Iterator[str]:
    """The names that some code takes from outside."""
    steps = list(dis.get_instructions(code))
    yield from code.co_freevars
    bound = {"__name__", "__annotations__"}  # in a class body, before its first line
    for step in steps:
        if step.opname == "STORE_NAME":
            bound.add(step.argval)
        elif step.opname == "LOAD_GLOBAL" or (step.opname == "LOAD_NAME" and step.argval not in bound):
            yield step.argval
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from (name for name in global_names(inner) if name not in inner.co_freevars)


def _parsed(file: str) -> ast.Module:
    return ast.parse("".join(linecache.getlines(file)))


def _lambda(code: CodeType) -> ast.Lambda:
    """Of the lambdas that start on its line, the innermost whose body holds all of its instructions."""
    places = [s.positions for s in dis.get_instructions(code) if s.opname not in _NOT_OF_THE_BODY]
    starts: list[Any] = [(p.lineno, p.col_offset) for p in places if p and p.end_col_offset]
    found = [
        node
        for node in ast.walk(_parsed(code.co_filename))
        if isinstance(node, ast.Lambda) and node.lineno == code.co_firstlineno
        if all((node.body.lineno, node.body.col_offset) <= start < _end(node) for start in starts)
    ]
    if not found or (len(found) > 1 and not starts):
        raise ValueError("the source of a lambda cannot be found")
    return max(found, key=lambda node: node.col_offset)


def _end(node: ast.expr) -> tuple[Any, Any]:
    return node.end_lineno, node.end_col_offset


def _classes(tree: ast.AST, path: str, around: set[str]) -> Iterator[tuple[str, ast.ClassDef, set[str]]]:
    """Each class with its qualified name, and the names that the functions around it bind."""
    for node in ast.iter_child_nodes(tree):
        if isinstance(node, ast.ClassDef):
            yield path + node.name, node, around
            yield from _classes(node, f"{path}{node.name}.", around)
        elif isinstance(node, ast.FunctionDef):
            inside = list(ast.walk(node))
            bound = {n.id for n in inside if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
            bound |= {n.arg for n in inside if isinstance(n, ast.arg)}
            yield from _classes(node, f"{path}{node.name}.<locals>.", around | bound)
        else:
            yield from _classes(node, path, around)


def _drop_annotations(tree: ast.AST) -> None:
    """They would need imports of their own. A field keeps one, since that is what makes it a field."""
    for node in ast.walk(tree):
        if isinstance(node, ast.arg):
            node.annotation = None
        elif isinstance(node, ast.FunctionDef):
            node.returns = None
        elif isinstance(node, ast.AnnAssign) and not _MEANT_FOR_DATACLASSES.search(
            ast.unparse(node.annotation)
        ):
            node.annotation = ast.Name("object", ast.Load())
