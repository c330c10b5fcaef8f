"""A result's written proof, as every format reads it."""

import re
from typing import NamedTuple

from theorycheck.engine.results import Result
from theorycheck.errors import InputError
from theorycheck.report.formulas import FORMULA, as_unicode

_SIGNS = {"<=": r"\le", ">=": r"\ge", "==": "=", ">": ">"}
_DEEPEST = 12
_UNBROKEN = 60  # characters of a formula in the running text
_SHORT = 12  # characters: a longer left side would push its whole chain to the right


class Line(NamedTuple):
    """Texts with LaTeX between dollars. ``right`` starts with its sign, and ``left`` may be empty."""

    number: int
    left: str
    right: str
    reason: str


class Paragraph(NamedTuple):
    """``depth`` counts the cases that it lies in. ``title`` is plain, and ``text`` may hold formulas."""

    depth: int
    title: str
    text: str
    lines: list[Line]


def paragraphs(result: Result) -> list[Paragraph]:
    """Empty if the prover did not prove it. Raises `InputError` if a stored proof is damaged."""
    try:
        return [
            Paragraph(
                min(max(int(item["depth"]), 0), _DEEPEST),
                str(item["title"]),
                str(item["text"]),
                [_line(**line) for line in item["lines"]],
            )
            for item in (result.proof or {}).get("paragraphs", ())
        ]
    except (AttributeError, KeyError, OverflowError, TypeError, ValueError) as error:
        raise InputError(f"a stored proof is damaged: {error}") from None


def unused(result: Result) -> list[str]:
    """The assumptions that the proof does without."""
    try:
        return list(map(str, (result.proof or {}).get("unused", ())))
    except (AttributeError, TypeError) as error:
        raise InputError(f"a stored proof is damaged: {error}") from None


def _line(number: int, left: str, sign: str, formula: str, reason: str, **_: object) -> Line:
    return Line(int(number), f"${left}$" if left else "", f"${{}} {_SIGNS[sign]} {formula}$", str(reason))


def plain(text: str, space: str = " ") -> str:
    """Text with its formulas in Unicode, spaced for long lines. ``space`` is what stands within a formula."""

    def convert(match: re.Match[str]) -> str:
        line = as_unicode(match[0]).replace(" ∣ ", "|").replace(", ", ",").replace("‖_∞", "‖∞")
        line = re.sub(r"_\{([sa])(′+)\}", lambda low: {"s": "ₛ", "a": "ₐ"}[low[1]] + low[2], line)
        line = re.sub(r"(?<=[^\s(\[{,^])−(?![^{]*\})", " − ", line)  # not within a subscript
        line = re.sub(r"\((\w) − (\w)\)", r"(\1−\2)", line)
        return line.replace(" ", space) if len(line) <= _UNBROKEN else line

    return FORMULA.sub(convert, text)


def is_short(left: str) -> bool:
    """Whether the lines of a chain can be aligned after this left side."""
    return len(as_unicode(left)) <= _SHORT
