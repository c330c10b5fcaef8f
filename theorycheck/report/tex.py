"""Text, numbers and formulas as LaTeX that needs no package. Nothing that a user typed becomes a command."""

import functools
import re
import unicodedata
from typing import Any
from xml.etree.ElementTree import Element

from theorycheck.report import formulas
from theorycheck.report.spelling import legible, script_mark
from theorycheck.report.wording import printable

# The commands of pylatexenc's table that LaTeX has with no package, in its default font encoding.
_TEXT_COMMANDS = re.compile(
    r"""[^a-zA-Z]|[cvuHdbr]|ss|ae|AE|oe|OE|aa|AA|[oOlLijSP]
    |text(backslash|asciicircum|asciitilde|bar|endash|emdash|quote(dbl)?(left|right)|section)""",
    re.VERBOSE,
)
_MATH_COMMANDS = re.compile(
    r"""ensuremath|[lc]dots|ell|hbar|aleph|mapsto
    |alpha|beta|[gG]amma|[dD]elta|(var)?(epsilon|theta|pi|rho|sigma|phi)|zeta|eta|iota|kappa|[lL]ambda|mu|nu
    |[xX]i|tau|[uU]psilon|chi|[pP]si|[oO]mega|Theta|Pi|Sigma|Phi
    |leq|geq|neq|approx|sim|simeq|asymp|equiv|propto|ll|gg|in|ni|notin|su[bp]set(eq)?|mid|perp|parallel
    |pm|mp|times|div|cdot|ast|star|circ|cup|cap|wedge|vee|oplus|otimes|odot|setminus|top|infty|partial|nabla
    |forall|exists|emptyset|sum|prod|int|langle|rangle|[lr](floor|ceil)
    |([lL]ong)?([rR]ight|[lL]eft(right)?)arrow""",
    re.VERBOSE,
)
_MATH = {"−": "-", "‖": r"\|", "|": "|", "′": r"\prime", "√": r"\surd", "·": r"\cdot", "⋅": r"\cdot"}
_MATH |= {"×": r"\times", "⊤": r"\top", "⋆": r"\star", "∑": r"\sum", "∏": r"\prod", "…": r"\ldots"}
_MATH |= {"⟨": r"\langle", "⟩": r"\rangle", "⌊": r"\lfloor", "⌋": r"\rfloor", "⌈": r"\lceil", "⌉": r"\rceil"}
_MATH |= {"≲": r"\stackrel{<}{\sim}", "≳": r"\stackrel{>}{\sim}", "ϵ": r"\epsilon", "ϕ": r"\phi"}
_MATH |= {"⇒": r"\Rightarrow", "⟹": r"\Longrightarrow", "⇔": r"\Leftrightarrow", "⟺": r"\iff"}
_MATH |= {"†": r"\dagger"}
_ACCENTS = {"\u0302": (r"\^", r"\hat"), "\u0303": (r"\~", r"\tilde"), "\u0304": (r"\=", r"\bar")}
_MATH_ACCENTS = {"^": r"\widehat", "~": r"\widetilde", "¯": r"\overline", "―": r"\overline", "˙": r"\dot"}
_DECIMAL = r"-?\d+(?:\.\d+)?(?:e[-+]?\d+)?"
_NUMBER = re.compile(
    rf"(\[(?:{_DECIMAL} )?\+/- {_DECIMAL}\]|(?<![\w./])(?:-?\d+/\d+|{_DECIMAL})(?![\w/]|\.\d))"
)
LONGEST = 40
"""The most characters that are kept together on a line."""


def text(words: str) -> str:
    """Any text. A character that plain LaTeX cannot set is spelt out."""
    line = unicodedata.normalize("NFC", re.sub(r"\s+", " ", printable(words)))
    pieces: list[str] = []
    run = 0
    for character in line:
        if character in _ACCENTS and pieces:
            in_text, in_math = _ACCENTS[character]
            is_math = pieces[-1].startswith(r"\ensuremath")
            pieces[-1] = (
                rf"\ensuremath{{{in_math}{{{pieces[-1]}}}}}" if is_math else f"{in_text}{{{pieces[-1]}}}"
            )
            continue
        run = 0 if character == " " else run + 1
        if run and run % LONGEST == 0:
            pieces.append(r"\allowbreak{}")
        pieces.append(_character(character))
    return "".join(pieces)


def data(words: str) -> str:
    """Text whose fractions, decimals and balls are set as mathematics."""
    return "".join(
        f"${number(part)}$" if i % 2 else text(part) for i, part in enumerate(_NUMBER.split(words))
    )


def prose(words: str) -> str:
    """Text with formulas between dollars. Each is written anew from its parse, or else shown as typed."""
    pieces = []
    for i, part in enumerate(formulas.FORMULA.split(words)):
        tree = formulas.parse(part) if i % 2 else None
        if tree is not None:
            pieces.append(f"${_formula(tree)} $")
        else:
            pieces.append(text(f"${part}$" if i % 2 else part))
    return "".join(pieces)


def number(written: str) -> str:
    """A stored fraction, decimal or ball, for mathematics mode."""
    if not _NUMBER.fullmatch(written):
        return rf"\mbox{{{text(written)}}}"
    if written.startswith("["):
        middle, radius = written.strip("[]").split("+/- ")
        return rf"{number(middle.strip() or '0')} \pm {number(radius)}"
    if (fraction := re.fullmatch(r"(-?)(\d+)/(\d+)", written)) and len(written) <= LONGEST:
        return rf"{fraction[1]}\frac{{{fraction[2]}}}{{{fraction[3]}}}"
    digits, _, exponent = written.partition("e")
    if len(digits) > LONGEST:
        digits = re.sub(r"(\d{10})", r"\1\\allowbreak ", digits)
    return rf"{digits} \times 10^{{{int(exponent)}}}" if exponent else digits


@functools.cache
def _encoder() -> Any:
    from pylatexenc.latexencode import UnicodeToLatexEncoder

    return UnicodeToLatexEncoder(unknown_char_warning=False)


@functools.cache
def _character(character: str) -> str:
    """One character, for text mode."""
    name, plain = unicodedata.name(character, ""), unicodedata.normalize("NFKC", character)
    if character in _MATH:
        return rf"\ensuremath{{{_MATH[character]}}}"
    if mark := script_mark(character):
        return rf"\ensuremath{{{{}}{mark}{{{_symbols(plain)}}}}}"
    if plain != character and re.search("SCRIPT CAPITAL|DOUBLE-STRUCK|BOLD", name):
        return rf"\ensuremath{{\math{'cal' if 'SCRIPT CAPITAL' in name else 'bf'}{{{_symbols(plain)}}}}}"
    if len(parts := unicodedata.normalize("NFD", character)) == 2 and parts[1] == "\u0338":
        return rf"\ensuremath{{\not {_symbols(parts[0])}}}"
    encoded = str(_encoder().unicode_to_latex(character))
    commands = re.findall(r"\\([a-zA-Z]+|.)", encoded)
    if encoded.isascii() and not unicodedata.combining(character):
        if character.isascii() or all(map(_TEXT_COMMANDS.fullmatch, commands)):
            return encoded
        if all(map(_MATH_COMMANDS.fullmatch, commands)):
            return encoded if commands[0] == "ensuremath" else rf"\ensuremath{{{encoded}}}"
    spelt = legible(character, "ascii")
    return f"[U+{ord(character):04X}]" if spelt.startswith("\\") else text(spelt)


def _symbols(characters: str) -> str:
    """Characters for mathematics mode."""
    pieces = []
    for character in characters:
        if re.fullmatch(r"[a-zA-Z0-9=+\-*/()\[\],.;:!]", character):
            pieces.append(character)
        elif math := re.fullmatch(r"\\ensuremath\{(.*)\}", written := text(character)):
            pieces.append(math[1] + " ")
        else:
            pieces.append(written if character in "{}" else rf"\mbox{{{written}}}")
    return "".join(pieces)


def _formula(node: Element) -> str:
    tag, word, parts = node.tag, node.text or "", [_formula(child) for child in node]
    if tag == "mover" and len(node) == 2 and node[1].text in _MATH_ACCENTS:
        return f"{_MATH_ACCENTS[node[1].text]}{{{parts[0]}}}"
    if tag in formulas.SCRIPTED and len(parts) > 1:
        marks = "^" if tag in ("msup", "mover") else "_^"
        base = parts[0] if parts[0].startswith(r"\mathop") and not len(node[0]) else f"{{{parts[0]}}}"
        return base + "".join(f"{mark}{{{part}}}" for mark, part in zip(marks, parts[1:], strict=False))
    if tag == "mfrac" and len(parts) == 2:
        if node.get("linethickness") == "0":
            return rf"{{{parts[0]} \atop {parts[1]}}}"
        return rf"\frac{{{parts[0]}}}{{{parts[1]}}}"
    if tag == "mroot" and len(parts) == 2:
        return rf"\sqrt[{{{parts[1]}}}]{{{parts[0]}}}"
    if tag == "msqrt":
        return rf"\sqrt{{{''.join(parts)}}}"
    if tag == "mtable":
        return array([[_formula(cell) for cell in row] for row in node])
    if tag in ("mspace", "mphantom"):
        return r"\,"
    if tag == "mtext":
        return rf"\mbox{{{text(word)}}}"
    if word.endswith("\u0338"):
        return rf"\not {_symbols(word[:-1])}"
    if len(word) > 1 and word.isalpha():  # log, max, …
        return rf"\mathop{{\mathrm{{{_symbols(word)}}}}}\nolimits "
    if node.get("mathvariant") == "normal" and word.isalpha():
        return rf"\mathrm{{{_symbols(word)}}}"
    return _symbols(word) + "".join(parts)


def array(rows: list[list[str]]) -> str:
    """Cells of mathematics, in columns."""
    body = r" \\ ".join("{}" + " & ".join(row) for row in rows)
    return rf"\begin{{array}}{{{'c' * max([1, *map(len, rows)])}}} {body} \end{{array}}"
