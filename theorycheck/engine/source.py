"""A claim's function as source that stands alone, with the imports, constants and helpers that it uses."""

import ast
import dis
import functools
import inspect
import sys
import textwrap
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

from theorycheck.engine.claims import Claim
from theorycheck.engine.literals import literal


def standalone(claim: Claim) -> str:
    """Statements that define the claim's function as ``lemma``, or "" if its source cannot be gathered."""
    found: dict[str, tuple[Any, str]] = {}
    try:
        name = getattr(claim.function, "__name__", "")
        _gather(name, claim.function, claim.function.__globals__, found)
        knobs = "".join(f", {key}={literal(value)}" for key, value in claim.knobs.items())
    except (AttributeError, OSError, SyntaxError, TypeError, ValueError):
        return ""
    texts = [text for _, text in found.values()]
    imports = {"import numpy as np", "import theorycheck as tc", *["import functools"] * bool(knobs)}
    imports |= {text for text in texts if text.startswith(("import ", "from "))}
    last = f"lemma = functools.partial({name}{knobs})" if knobs else f"lemma = {name}"
    return "\n\n\n".join(["\n".join(sorted(imports)), *(text for text in texts if text not in imports), last])


def _gather(name: str, value: Any, home: dict[str, Any], found: dict[str, tuple[Any, str]]) -> None:
    """Add the statement that binds ``name``, after those that it needs."""
    if name in found:
        if found[name][0] is not value:
            raise ValueError(f"{name} has two meanings")
        return
    found[name] = value, ""
    function = inspect.unwrap(value) if callable(value) and not isinstance(value, Claim) else value
    module, own = getattr(value, "__module__", ""), getattr(value, "__name__", "")
    if isinstance(value, ModuleType):
        text = f"import {own}" + f" as {name}" * (name != own)
    elif isinstance(function, FunctionType) and function.__globals__ is home:
        node = ast.parse(textwrap.dedent(inspect.getsource(function))).body[0]
        if not isinstance(node, ast.FunctionDef) or not name.isidentifier():
            raise TypeError("a lambda has no source of its own")
        scope = {**home, **inspect.getclosurevars(function).nonlocals}
        for used in dict.fromkeys(_names(function.__code__)):
            if used in scope:
                _gather(used, scope[used], home, found)
        text = ast.unparse(_bare(node, name, function))
    elif callable(value) and getattr(sys.modules.get(module), own, None) is value:
        text = f"from {module} import {own}" + f" as {name}" * (name != own)
    else:
        text = f"{name} = {literal(value)}"
    found[name] = found.pop(name)[0], text


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_freevars
    yield from (step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL")
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from (name for name in _names(inner) if name not in inner.co_freevars)


def _bare(node: ast.FunctionDef, name: str, function: FunctionType) -> ast.FunctionDef:
    """The definition with no decorators or annotations, and with its defaults written out."""
    parse = functools.partial(ast.parse, mode="eval")
    node.name, node.decorator_list, node.returns = name, [], None
    for argument in ast.walk(node.args):
        if isinstance(argument, ast.arg):
            argument.annotation = None
    keywords = function.__kwdefaults__ or {}
    node.args.defaults = [parse(literal(value)).body for value in function.__defaults__ or ()]
    node.args.kw_defaults = [
        parse(literal(keywords[a.arg])).body if a.arg in keywords else None for a in node.args.kwonlyargs
    ]
    return node
