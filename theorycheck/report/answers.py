"""Marking the answer to an exercise. ``templates/answers.js`` does so in the page, from these tables."""

import ast
import math
import operator
import re
import unicodedata
from collections.abc import Callable
from typing import Any

HINT = "Give a number, a fraction or a formula, such as 0.25, 25%, 1/4 or 2^-2."
REPLIES = {
    "right": "✓ Right.",
    "rounded": "✗ Close, but too roughly rounded: give more digits.",
    "wrong": "✗ Not yet.",
    "unread": HINT,
}

SPELLINGS = [
    (r"\$|\\left|\\right|\\[,;!]", ""),  # LaTeX's wrapping and spacing
    (r"\\[dt]?frac\{([^{}]*)\}\{((?:[^{}]|\{[^{}]*\})*)\}", r" ((\1)/(\2))"),
    (r"(\d) \(\((\d+)\)/\((\d+)\)\)\s*$", r"\1 \2/\3"),  # 12\frac{1}{2} is a mixed number
    (r"\\(?:cdot|times)", "*"),
    (r"\\approx", "≈"),
    (r"\\(sqrt|exp|log|ln|%)", r"\1"),
    (r"^\s*(?:[a-zα-ω][a-z*^_]{0,5}\s*)?[=≈~]|\.\s*$", ""),  # k = 44.
    (r"(\d)\s+(?:backups|episodes|steps)\s*$", r"\1"),
    (r"(\d*?) ?(\d)⁄(\d+)", r"(0\1+\2/\3)"),  # 12½, once Unicode has taken it apart
    (r"^\s*(\d+) (\d+)/(\d+)\s*$", r"\1+\2/\3"),  # 12 1/2
    (r"(?<![\d.,])([1-9]\d{0,2})[, '’_](\d{3})(?!\d)", r"\1\2"),  # 1,024
    (r"(\d),(\d)", r"\1.\2"),  # 0,5
    (r"(?<![\d.])0+(\d)", r"\1"),
    (r"[−–]", "-"),
    (r"[×·⋅x](?!p)", "*"),
    (r"÷", "/"),
    (r"\^", "**"),
    (r"\{", "("),
    (r"\}", ")"),
    (r"√\s*([\d.]+)", r"sqrt(\1)"),
    (r"√", "sqrt"),
    (r"([\d)])\s*(sqrt|exp|log|ln|\()", r"\1*\2"),
    (r"\s*(?:%|per ?cent)", "e-2"),
]
"""Patterns and their replacements, in order, that turn ordinary spellings into Python's arithmetic."""

_LONGEST = 200  # characters
_TOKENS = re.compile(r"(?:[-+*/().\d\s]|sqrt|exp|log|ln|ceil|e)+", re.ASCII)
_DECIMAL = re.compile(r"-?(\d*\.?\d*)(?:e[-+]?\d+)?")
_OPERATIONS: dict[Any, Callable[..., float]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: math.pow,
    ast.UAdd: operator.pos,
    ast.USub: operator.neg,
    "sqrt": math.sqrt,
    "exp": math.exp,
    "log": math.log,
    "ln": math.log,
    "ceil": math.ceil,
}


def mark(text: str, answer: float) -> str:
    """The key in `REPLIES` of what an answer deserves.

    It must be exact. Only where the true answer has over four digits may a decimal round it, to two or more.
    """
    text = _in_python(text[: _LONGEST + 1])
    try:
        if len(text) > _LONGEST or not _TOKENS.fullmatch(text):
            return "unread"
        given = _value(ast.parse(text, mode="eval").body)
    except (ArithmeticError, LookupError, SyntaxError, ValueError):
        return "unread"
    if not math.isfinite(given):
        return "unread"
    if _are_equal(given, answer):
        return "right"
    decimal = _DECIMAL.fullmatch(text)
    digits = len(decimal[1].replace(".", "").lstrip("0")) if decimal else 0
    either_way = (answer * (1 - 1e-12), answer * (1 + 1e-12))  # a half may be rounded up or down
    if not digits or not any(_are_equal(given, float(f"{x:.{digits}g}")) for x in either_way):
        return "wrong"
    return "right" if digits >= 2 and not _are_equal(answer, float(f"{answer:.4g}")) else "rounded"


def _in_python(text: str) -> str:
    text = unicodedata.normalize("NFKC", re.sub("[⁻⁰¹²³⁴-⁹]+", r"^\g<0>", text)).lower()
    for pattern, replacement in SPELLINGS:
        text = re.sub(pattern, replacement, text)
    return text.strip()


def _value(node: ast.expr) -> float:
    match node:
        case ast.Constant(value=int() | float() as number):
            return float(number)
        case ast.Name(id="e"):
            return math.e
        case ast.UnaryOp(op, operand):
            return _OPERATIONS[type(op)](_value(operand))
        case ast.BinOp(left, op, right):
            return _OPERATIONS[type(op)](_value(left), _value(right))
        case ast.Call(ast.Name(name), [argument], []):
            return _OPERATIONS[name](_value(argument))
    raise ValueError("not arithmetic")


def _are_equal(a: float, b: float) -> bool:
    return abs(a - b) <= 1e-9 * abs(b)
